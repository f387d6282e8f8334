//! The benchmark's rules.

use std::sync::LazyLock;

use super::{Collecting, Making, Placed, Placing, Rules, sorted};
use crate::Material::{Furnace, Grass, Lava, Path, Sand, Table, Water};
use crate::{Achievement, Action, Creature, Item, Material};

/// Each list is in the order in which a table of rules is read, so that equal rules compare equal.
pub(super) static USUAL: LazyLock<Rules> = LazyLock::new(|| {
    let wooden = [(Item::Wood, 1)];
    let stony = [(Item::Wood, 1), (Item::Stone, 1)];
    let forged = [(Item::Wood, 1), (Item::Coal, 1), (Item::Iron, 1)];
    let land = [Grass, Sand, Path];
    let anywhere = [Grass, Sand, Path, Water, Lava];
    let stone = Placed::Material(Material::Stone);
    Rules {
        max: [Item::MAX; Item::COUNT],
        initial: Item::ALL.map(|item| if item.is_vital() { Item::MAX } else { 0 }),
        collect: vec![
            collect(Water, None, Item::Drink, Water),
            Collecting { probability: 0.1, ..collect(Grass, None, Item::Sapling, Grass) },
            collect(Material::Stone, Some(Item::WoodPickaxe), Item::Stone, Path),
            collect(Material::Tree, None, Item::Wood, Grass),
            collect(Material::Coal, Some(Item::WoodPickaxe), Item::Coal, Path),
            collect(Material::Iron, Some(Item::StonePickaxe), Item::Iron, Path),
            collect(Material::Diamond, Some(Item::IronPickaxe), Item::Diamond, Path),
        ],
        place: vec![
            place(Action::PlaceStone, stone, (Item::Stone, 1), &anywhere),
            place(Action::PlaceTable, Placed::Material(Table), (Item::Wood, 2), &land),
            place(Action::PlaceFurnace, Placed::Material(Furnace), (Item::Stone, 4), &land),
            place(Action::PlacePlant, Placed::Plant, (Item::Sapling, 1), &[Grass]),
        ],
        make: vec![
            make(Action::MakeWoodPickaxe, Item::WoodPickaxe, &wooden, &[Table]),
            make(Action::MakeStonePickaxe, Item::StonePickaxe, &stony, &[Table]),
            make(Action::MakeIronPickaxe, Item::IronPickaxe, &forged, &[Table, Furnace]),
            make(Action::MakeWoodSword, Item::WoodSword, &wooden, &[Table]),
            make(Action::MakeStoneSword, Item::StoneSword, &stony, &[Table]),
            make(Action::MakeIronSword, Item::IronSword, &forged, &[Table, Furnace]),
        ],
        rates: [1.0; Creature::COUNT],
    }
});

fn collect(from: Material, tool: Option<Item>, gives: Item, leaves: Material) -> Collecting {
    let require = tool.into_iter().map(|tool| (tool, 1)).collect();
    Collecting { from, require, receive: vec![(gives, 1)], probability: 1.0, leaves }
}

fn place(action: Action, puts: Placed, uses: (Item, u8), on: &[Material]) -> Placing {
    Placing { action, puts, uses: vec![uses], on: sorted(on), achievement: achievement_of(action) }
}

fn make(action: Action, item: Item, uses: &[(Item, u8)], near: &[Material]) -> Making {
    Making { action, item, gives: 1, uses: sorted(uses), near: sorted(near), achievement: achievement_of(action) }
}

fn achievement_of(action: Action) -> Achievement {
    Achievement::from_name(action.name()).expect("placing and crafting have achievements of the same names")
}

/// A creature that [`Action::Do`] hurts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Fight {
    /// The faced creature.
    pub creature: Creature,
    /// The damage that kills it.
    pub health: u8,
    /// The food that killing it gives.
    pub food: u8,
    /// What killing it counts towards.
    pub achievement: Achievement,
}

/// Everything that can be fought. No weapon is needed: a bare hand does 1 damage.
pub const FIGHT: &[Fight] = &[
    Fight { creature: Creature::Cow, health: 3, food: 6, achievement: Achievement::EatCow },
    Fight { creature: Creature::Zombie, health: 5, food: 0, achievement: Achievement::DefeatZombie },
    Fight { creature: Creature::Skeleton, health: 3, food: 0, achievement: Achievement::DefeatSkeleton },
];

/// The damage of each sword. The best one held counts.
pub(crate) const SWORDS: &[(Item, u8)] = &[(Item::WoodSword, 2), (Item::StoneSword, 3), (Item::IronSword, 5)];

/// A plant is ripe once it has grown for more than this many steps near the player.
pub(crate) const PLANT_GROWTH: u32 = 300;

/// The food that [`Action::Do`] takes from a ripe plant, which then grows again.
pub const PLANT_FOOD: u8 = 4;
