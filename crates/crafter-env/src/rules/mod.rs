//! The rules as data. The constants are the benchmark's, and [`Rules`] are those of one game.
//!
//! ```
//! use crafter_env::{Config, Game, Item, Rules};
//!
//! let rules: Rules = "{items: {wood: {initial: 3}}, creatures: {zombie: 0}}".parse()?;
//! assert_eq!(rules.warning().unwrap(), "these rules make 1 achievement(s) unreachable: defeat_zombie");
//! assert_eq!(Game::with_rules(Config::default(), rules, 0)?.count(Item::Wood), 3);
//! # Ok::<(), crafter_env::Error>(())
//! ```

mod reach;
mod read;
mod usual;
mod write;
mod yaml;

use std::sync::LazyLock;

pub use usual::*;

use crate::{Achievement, Action, Creature, Item, Material};

/// The recipes, the starting inventory and the creatures' rates. The default is the benchmark's.
///
/// They are read from YAML in the layout of the reference's `data.yaml`, by [`load`](Self::load) or [`str::parse`].
/// A table that lacks any of that file's eight sections holds only changes to the usual rules. Rules display as such
/// a table on one line, and equal rules display alike.
///
#[doc = include_str!("layout.md")]
#[derive(Clone, Debug, PartialEq)]
pub struct Rules {
    max: [u8; Item::COUNT],
    initial: [u8; Item::COUNT],
    collect: Vec<Collecting>,
    place: Vec<Placing>,
    make: Vec<Making>,
    rates: [f64; Creature::COUNT],
}

/// What [`Action::Do`] takes from the faced tile: an entry of `collect`.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Collecting {
    /// The faced material.
    pub from: Material,
    /// The items that must be held. They are kept.
    pub require: Vec<(Item, u8)>,
    /// The items that the player gets.
    pub receive: Vec<(Item, u8)>,
    /// The chance of getting them.
    pub probability: f64,
    /// What the tile becomes, whether or not the player gets them.
    pub leaves: Material,
}

/// How to put something on the faced tile: an entry of `place`.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Placing {
    /// The action that does it.
    pub action: Action,
    /// What appears.
    pub puts: Placed,
    /// The items used up.
    pub uses: Vec<(Item, u8)>,
    /// The faced tile must be one of these.
    pub on: Vec<Material>,
    /// What success counts towards.
    pub achievement: Achievement,
}

/// How to craft a tool: an entry of `make`.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Making {
    /// The action that does it.
    pub action: Action,
    /// The tool.
    pub item: Item,
    /// How many of it the player gets.
    pub gives: u8,
    /// The items used up.
    pub uses: Vec<(Item, u8)>,
    /// Each of these must be among the nine tiles under and around the player.
    pub near: Vec<Material>,
    /// What success counts towards.
    pub achievement: Achievement,
}

impl Collecting {
    /// What success counts towards: `collect_` and the name of each item received.
    pub fn achievements(&self) -> impl Iterator<Item = Achievement> {
        self.receive.iter().filter_map(|&(item, _)| achievement_of_collecting(item))
    }
}

fn achievement_of_collecting(item: Item) -> Option<Achievement> {
    COLLECT.iter().find(|rule| rule.gives == item).map(|rule| rule.achievement)
}

fn sorted<T: Clone + Ord>(list: &[T]) -> Vec<T> {
    let mut list = list.to_vec();
    list.sort();
    list.dedup();
    list
}

static USUAL: LazyLock<Rules> = LazyLock::new(|| {
    let collect = |rule: &Collect| Collecting {
        from: rule.from,
        require: rule.tool.iter().map(|&tool| (tool, 1)).collect(),
        receive: vec![(rule.gives, 1)],
        probability: rule.probability,
        leaves: rule.leaves,
    };
    let place = |&Place { action, puts, uses, on, achievement }: &Place| Placing {
        action,
        puts,
        uses: sorted(uses),
        on: sorted(on),
        achievement,
    };
    let make = |&Make { action, gives: item, uses, near, achievement }: &Make| Making {
        action,
        item,
        gives: 1,
        uses: sorted(uses),
        near: sorted(near),
        achievement,
    };
    let mut collect: Vec<_> = COLLECT.iter().map(collect).collect();
    collect.sort_by_key(|rule| rule.from);
    Rules {
        max: [Item::MAX; Item::COUNT],
        initial: Item::ALL.map(|item| if item.is_vital() { Item::MAX } else { 0 }),
        collect,
        place: PLACE.iter().map(place).collect(),
        make: MAKE.iter().map(make).collect(),
        rates: [1.0; Creature::COUNT],
    }
});

impl Default for Rules {
    fn default() -> Self {
        USUAL.clone()
    }
}

impl Rules {
    /// Whether these are the benchmark's rules, under which alone scores are comparable with published ones.
    pub fn is_usual(&self) -> bool {
        *self == *USUAL
    }

    /// The most of an item that the player can hold, which is at most [`Item::MAX`].
    pub fn max(&self, item: Item) -> u8 {
        self.max[item.index()]
    }

    /// How many of an item the player starts with.
    pub fn initial(&self, item: Item) -> u8 {
        self.initial[item.index()]
    }

    /// A rule for each material that can be collected.
    pub fn collect(&self) -> &[Collecting] {
        &self.collect
    }

    /// A rule for each placing action.
    pub fn place(&self) -> &[Placing] {
        &self.place
    }

    /// A rule for each tool.
    pub fn make(&self) -> &[Making] {
        &self.make
    }

    /// The factor on a creature's chance to appear, in a new world and later.
    pub fn rate(&self, creature: Creature) -> f64 {
        self.rates[creature.index()]
    }
}
