//! The game's vocabulary. Every list is in the reference's order and uses its names.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::Error;

/// Declares a closed list of named things, with conversions to and from names and indices.
macro_rules! vocabulary {
    ($(#[$doc:meta])* $kind:ident, $noun:literal { $($variant:ident = $name:literal,)+ }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        #[repr(u8)]
        pub enum $kind {
            $(#[doc = concat!("`", $name, "`")] #[serde(rename = $name)] $variant,)+
        }

        impl $kind {
            /// How many there are.
            pub const COUNT: usize = [$($name),+].len();

            /// All of them, in the order of [`index`](Self::index).
            pub const ALL: [Self; Self::COUNT] = [$(Self::$variant),+];

            /// The name, in lower case with underscores.
            pub const fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name,)+
                }
            }

            /// The one with exactly this [`name`](Self::name).
            pub fn from_name(name: &str) -> Option<Self> {
                Self::ALL.into_iter().find(|value| value.name() == name)
            }

            /// The position in [`ALL`](Self::ALL).
            pub const fn index(self) -> usize {
                self as usize
            }

            /// The one at this position in [`ALL`](Self::ALL).
            ///
            /// # Errors
            /// [`Error::OutOfRange`] from [`COUNT`](Self::COUNT) upwards.
            pub fn from_index(index: usize) -> Result<Self, Error> {
                match Self::ALL.get(index) {
                    Some(&value) => Ok(value),
                    None => Err(Error::OutOfRange { kind: $noun, index, count: Self::COUNT }),
                }
            }
        }

        impl fmt::Display for $kind {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(self.name())
            }
        }
    };
}

vocabulary! {
    /// What the player can do in a step.
    Action, "action" {
        Noop = "noop",
        MoveLeft = "move_left",
        MoveRight = "move_right",
        MoveUp = "move_up",
        MoveDown = "move_down",
        Do = "do",
        Sleep = "sleep",
        PlaceStone = "place_stone",
        PlaceTable = "place_table",
        PlaceFurnace = "place_furnace",
        PlacePlant = "place_plant",
        MakeWoodPickaxe = "make_wood_pickaxe",
        MakeStonePickaxe = "make_stone_pickaxe",
        MakeIronPickaxe = "make_iron_pickaxe",
        MakeWoodSword = "make_wood_sword",
        MakeStoneSword = "make_stone_sword",
        MakeIronSword = "make_iron_sword",
    }
}

vocabulary! {
    /// What a tile of the map is made of.
    Material, "material" {
        Water = "water",
        Grass = "grass",
        Stone = "stone",
        Path = "path",
        Sand = "sand",
        Tree = "tree",
        Lava = "lava",
        Coal = "coal",
        Iron = "iron",
        Diamond = "diamond",
        Table = "table",
        Furnace = "furnace",
    }
}

vocabulary! {
    /// What stands on a tile, other than the player. Arrows and plants count: they take turns too.
    Creature, "creature" {
        Cow = "cow",
        Zombie = "zombie",
        Skeleton = "skeleton",
        Arrow = "arrow",
        Plant = "plant",
    }
}

vocabulary! {
    /// A slot of the inventory: four vitals, six resources and six tools.
    Item, "item" {
        Health = "health",
        Food = "food",
        Drink = "drink",
        Energy = "energy",
        Sapling = "sapling",
        Wood = "wood",
        Stone = "stone",
        Coal = "coal",
        Iron = "iron",
        Diamond = "diamond",
        WoodPickaxe = "wood_pickaxe",
        StonePickaxe = "stone_pickaxe",
        IronPickaxe = "iron_pickaxe",
        WoodSword = "wood_sword",
        StoneSword = "stone_sword",
        IronSword = "iron_sword",
    }
}

vocabulary! {
    /// The 22 things that the benchmark scores.
    Achievement, "achievement" {
        CollectCoal = "collect_coal",
        CollectDiamond = "collect_diamond",
        CollectDrink = "collect_drink",
        CollectIron = "collect_iron",
        CollectSapling = "collect_sapling",
        CollectStone = "collect_stone",
        CollectWood = "collect_wood",
        DefeatSkeleton = "defeat_skeleton",
        DefeatZombie = "defeat_zombie",
        EatCow = "eat_cow",
        EatPlant = "eat_plant",
        MakeIronPickaxe = "make_iron_pickaxe",
        MakeIronSword = "make_iron_sword",
        MakeStonePickaxe = "make_stone_pickaxe",
        MakeStoneSword = "make_stone_sword",
        MakeWoodPickaxe = "make_wood_pickaxe",
        MakeWoodSword = "make_wood_sword",
        PlaceFurnace = "place_furnace",
        PlacePlant = "place_plant",
        PlaceStone = "place_stone",
        PlaceTable = "place_table",
        WakeUp = "wake_up",
    }
}

vocabulary! {
    /// A way to face or move, as seen on the screen.
    Direction, "direction" {
        Left = "left",
        Right = "right",
        Up = "up",
        Down = "down",
    }
}

vocabulary! {
    /// What one cell of the symbolic view shows: whoever stands there, or else the material.
    ///
    /// The indices up to [`Plant`](Self::Plant) are those of the reference's `semantic` map, which has no
    /// index of its own for a ripe plant.
    Cell, "cell" {
        Outside = "outside",
        Water = "water",
        Grass = "grass",
        Stone = "stone",
        Path = "path",
        Sand = "sand",
        Tree = "tree",
        Lava = "lava",
        Coal = "coal",
        Iron = "iron",
        Diamond = "diamond",
        Table = "table",
        Furnace = "furnace",
        Player = "player",
        Cow = "cow",
        Zombie = "zombie",
        Skeleton = "skeleton",
        Arrow = "arrow",
        Plant = "plant",
        RipePlant = "ripe_plant",
    }
}

impl Item {
    /// The most of any item that the player can hold.
    pub const MAX: u8 = 9;

    /// Whether this is health, food, drink or energy, which start full.
    pub const fn is_vital(self) -> bool {
        matches!(self, Self::Health | Self::Food | Self::Drink | Self::Energy)
    }
}

impl Material {
    /// Whether every creature can stand on it. The player can also step into lava, and dies there.
    pub const fn is_walkable(self) -> bool {
        matches!(self, Self::Grass | Self::Path | Self::Sand)
    }
}

impl Direction {
    /// The change in `[x, y]` of one move. `x` grows to the right and `y` downwards.
    pub const fn offset(self) -> [i32; 2] {
        match self {
            Self::Left => [-1, 0],
            Self::Right => [1, 0],
            Self::Up => [0, -1],
            Self::Down => [0, 1],
        }
    }

    /// The action that turns this way, and moves if the tile is free.
    pub const fn action(self) -> Action {
        Action::ALL[Action::MoveLeft.index() + self.index()]
    }
}

impl Cell {
    /// The material, if nobody stands on it.
    pub fn material(self) -> Option<Material> {
        Material::ALL.get(self.index().checked_sub(Self::Water.index())?).copied()
    }

    /// The creature, if there is one. A plant is [`Creature::Plant`] whether ripe or not.
    pub fn creature(self) -> Option<Creature> {
        Creature::ALL.get(self.min(Self::Plant).index().checked_sub(Self::Cow.index())?).copied()
    }
}

impl From<Material> for Cell {
    fn from(material: Material) -> Self {
        Self::ALL[Self::Water.index() + material.index()]
    }
}

impl From<Creature> for Cell {
    fn from(creature: Creature) -> Self {
        Self::ALL[Self::Cow.index() + creature.index()]
    }
}
