//! The benchmark's rules, as constants.

use crate::Material::{Furnace, Grass, Lava, Path, Sand, Table, Water};
use crate::{Achievement, Action, Creature, Item, Material};

/// What [`Action::Do`] takes from the faced tile.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Collect {
    /// The faced material.
    pub from: Material,
    /// The tool that must be held. A better one does not stand in for it.
    pub tool: Option<Item>,
    /// The item of which the player gets one.
    pub gives: Item,
    /// The chance of getting it.
    pub probability: f64,
    /// What the tile becomes.
    pub leaves: Material,
    /// What success counts towards.
    pub achievement: Achievement,
}

/// Everything that can be collected.
pub const COLLECT: &[Collect] = &[
    collect(Material::Tree, None, Item::Wood, Grass, Achievement::CollectWood),
    collect(Material::Stone, Some(Item::WoodPickaxe), Item::Stone, Path, Achievement::CollectStone),
    collect(Material::Coal, Some(Item::WoodPickaxe), Item::Coal, Path, Achievement::CollectCoal),
    collect(Material::Iron, Some(Item::StonePickaxe), Item::Iron, Path, Achievement::CollectIron),
    collect(Material::Diamond, Some(Item::IronPickaxe), Item::Diamond, Path, Achievement::CollectDiamond),
    collect(Water, None, Item::Drink, Water, Achievement::CollectDrink),
    Collect { probability: 0.1, ..collect(Grass, None, Item::Sapling, Grass, Achievement::CollectSapling) },
];

const fn collect(from: Material, tool: Option<Item>, gives: Item, leaves: Material, counts: Achievement) -> Collect {
    Collect { from, tool, gives, probability: 1.0, leaves, achievement: counts }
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

/// How to put something on the faced tile, which nobody may stand on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Place {
    /// The action that does it.
    pub action: Action,
    /// What appears.
    pub puts: Placed,
    /// The items used up.
    pub uses: &'static [(Item, u8)],
    /// The faced tile must be one of these.
    pub on: &'static [Material],
    /// What success counts towards.
    pub achievement: Achievement,
}

/// Everything that can be placed.
pub const PLACE: &[Place] = &[
    Place {
        action: Action::PlaceStone,
        puts: Placed::Material(Material::Stone),
        uses: &[(Item::Stone, 1)],
        on: &[Grass, Sand, Path, Water, Lava],
        achievement: Achievement::PlaceStone,
    },
    Place {
        action: Action::PlaceTable,
        puts: Placed::Material(Table),
        uses: &[(Item::Wood, 2)],
        on: &[Grass, Sand, Path],
        achievement: Achievement::PlaceTable,
    },
    Place {
        action: Action::PlaceFurnace,
        puts: Placed::Material(Furnace),
        uses: &[(Item::Stone, 4)],
        on: &[Grass, Sand, Path],
        achievement: Achievement::PlaceFurnace,
    },
    Place {
        action: Action::PlacePlant,
        puts: Placed::Plant,
        uses: &[(Item::Sapling, 1)],
        on: &[Grass],
        achievement: Achievement::PlacePlant,
    },
];

/// How to craft a tool.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Make {
    /// The action that does it.
    pub action: Action,
    /// The item of which the player gets one.
    pub gives: Item,
    /// The items used up.
    pub uses: &'static [(Item, u8)],
    /// Each of these must be among the eight tiles around the player.
    pub near: &'static [Material],
    /// What success counts towards.
    pub achievement: Achievement,
}

const WOODEN: &[(Item, u8)] = &[(Item::Wood, 1)];
const STONY: &[(Item, u8)] = &[(Item::Wood, 1), (Item::Stone, 1)];
const FORGED: &[(Item, u8)] = &[(Item::Wood, 1), (Item::Coal, 1), (Item::Iron, 1)];

/// Everything that can be crafted.
pub const MAKE: &[Make] = &[
    make(Action::MakeWoodPickaxe, Item::WoodPickaxe, WOODEN, &[Table], Achievement::MakeWoodPickaxe),
    make(Action::MakeStonePickaxe, Item::StonePickaxe, STONY, &[Table], Achievement::MakeStonePickaxe),
    make(Action::MakeIronPickaxe, Item::IronPickaxe, FORGED, &[Table, Furnace], Achievement::MakeIronPickaxe),
    make(Action::MakeWoodSword, Item::WoodSword, WOODEN, &[Table], Achievement::MakeWoodSword),
    make(Action::MakeStoneSword, Item::StoneSword, STONY, &[Table], Achievement::MakeStoneSword),
    make(Action::MakeIronSword, Item::IronSword, FORGED, &[Table, Furnace], Achievement::MakeIronSword),
];

const fn make(
    action: Action,
    gives: Item,
    uses: &'static [(Item, u8)],
    near: &'static [Material],
    achievement: Achievement,
) -> Make {
    Make { action, gives, uses, near, achievement }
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
pub const SWORDS: &[(Item, u8)] = &[(Item::WoodSword, 2), (Item::StoneSword, 3), (Item::IronSword, 5)];

/// A plant is ripe once it has grown for more than this many steps near the player.
pub const PLANT_GROWTH: u32 = 300;

/// The food that [`Action::Do`] takes from a ripe plant, which then grows again.
pub const PLANT_FOOD: u8 = 4;
