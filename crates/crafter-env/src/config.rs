//! The options of a game.

use serde::{Deserialize, Serialize};

use crate::{Error, Item};

/// The reference's options, with its defaults. Pairs are `[width, height]`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    /// The world in tiles, from 1 to 1,024 a side.
    pub area: [usize; 2],
    /// The screen in tiles, up to 128 a side. Its last rows hold the inventory; see [`grid`](Self::grid).
    /// Creatures stand still at twice its longer side from the player, or further.
    pub view: [usize; 2],
    /// The pixel observation, from a pixel a tile up to 4,096 a side. It changes the game whatever is observed,
    /// because each pixel of the map takes a random draw at night.
    pub size: [usize; 2],
    /// Whether steps report their reward. Episode statistics count it either way.
    pub reward: bool,
    /// The time limit in steps, or 0 for none.
    pub length: u32,
}

impl Default for Config {
    fn default() -> Self {
        Self { area: [64, 64], view: [9, 9], size: [64, 64], reward: true, length: 10_000 }
    }
}

impl Config {
    /// Checks the limits of every field.
    ///
    /// # Errors
    /// [`Error::Size`] names the first value that is outside its limits.
    pub fn validate(&self) -> Result<(), Error> {
        Error::check_size("the area's width", self.area[0], 1, 1024)?;
        Error::check_size("the area's height", self.area[1], 1, 1024)?;
        Error::check_size("the view's width", self.view[0], 1, 128)?;
        Error::check_size("the view's height", self.view[1], self.inventory_rows() + 1, 128)?;
        Error::check_size("the image's width", self.size[0], self.view[0], 4096)?;
        Error::check_size("the image's height", self.size[1], self.view[1], 4096)
    }

    /// The part of the view that shows the map: `[9, 7]` by default.
    pub fn grid(&self) -> [usize; 2] {
        [self.view[0], self.view[1].saturating_sub(self.inventory_rows())]
    }

    /// The bytes that [`Game::write_symbolic`](crate::Game::write_symbolic) writes: 82 by default.
    pub fn symbolic_len(&self) -> usize {
        let [columns, rows] = self.grid();
        columns.saturating_mul(rows).saturating_add(Item::COUNT + 3)
    }

    fn inventory_rows(&self) -> usize {
        Item::COUNT.div_ceil(self.view[0].max(1))
    }

    /// The pixels of a tile.
    pub(crate) fn unit(&self) -> [usize; 2] {
        [self.size[0] / self.view[0], self.size[1] / self.view[1]]
    }

    /// The pixels of the part that shows the map.
    pub(crate) fn map_pixels(&self) -> [usize; 2] {
        let grid = self.grid();
        let unit = self.unit();
        [grid[0] * unit[0], grid[1] * unit[1]]
    }
}
