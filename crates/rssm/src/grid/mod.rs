//! Worlds that are seen as a grid around the agent, or as a picture of one.
//!
//! A [`Codebook`] turns frames into grids. A [`Navigator`] keeps an [`EpisodeMap`] from grids and the agent's own
//! actions, learns the [`Terrain`] as it goes, and gives a policy inputs that point at the object of its goal.

mod codebook;
mod map;
mod navigator;
mod patterns;
mod terrain;
#[cfg(test)]
mod tests;
mod view;

pub use codebook::{Codebook, Reading, Tiling};
pub use map::EpisodeMap;
pub use navigator::{Navigator, Stride};
pub use terrain::Terrain;
pub use view::ViewOptions;

/// The steps of a grid's view, in the order of a heading's first four classes: left, right, up, down.
pub(crate) const MOVES: [(isize, isize); 4] = [(-1, 0), (1, 0), (0, -1), (0, 1)];

/// The steps from the centre of a grid to each of its cells.
pub(crate) fn distances(width: usize, height: usize) -> impl Iterator<Item = usize> {
    (0..width * height).map(move |cell| (cell % width).abs_diff(width / 2) + (cell / width).abs_diff(height / 2))
}

/// The entry of `table` for a cell `distance` steps away, where the first entry is for adjacent cells.
pub(crate) fn by_distance(table: &[f32], distance: usize) -> f32 {
    table[distance.clamp(1, table.len()) - 1]
}

/// The cell at `offset` from `cell`, if it is in the grid.
pub(crate) fn neighbour(width: usize, height: usize, cell: usize, offset: (isize, isize)) -> Option<usize> {
    let x = (cell % width).checked_add_signed(offset.0)?;
    let y = (cell / width).checked_add_signed(offset.1)?;
    (x < width && y < height).then_some(y * width + x)
}
