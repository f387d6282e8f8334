//! The rules as data. [`Rules`] are those that can be changed, and the constants hold in every game.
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

/// What a placing action puts on the faced tile.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Placed {
    /// The tile becomes this material.
    Material(Material),
    /// A plant starts to grow on the tile.
    Plant,
}

impl Placed {
    /// The name of the material, or `plant`.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Material(material) => material.name(),
            Self::Plant => Creature::Plant.name(),
        }
    }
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

impl Placing {
    /// [`on`](Self::on), in the order in which the reference lists grounds.
    pub fn grounds(&self) -> Vec<Material> {
        let usual = [Material::Grass, Material::Sand, Material::Path, Material::Water, Material::Lava];
        let mut grounds = self.on.clone();
        grounds.sort_by_key(|ground| usual.iter().position(|usual| usual == ground));
        grounds
    }
}

fn achievement_of_collecting(item: Item) -> Option<Achievement> {
    let is_for_item = |achievement: &Achievement| achievement.name().strip_prefix("collect_") == Some(item.name());
    Achievement::ALL.into_iter().find(is_for_item)
}

fn sorted<T: Clone + Ord>(list: &[T]) -> Vec<T> {
    let mut list = list.to_vec();
    list.sort();
    list.dedup();
    list
}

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
