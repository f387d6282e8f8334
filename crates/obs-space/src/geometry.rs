//! The cells of a grid that has the agent in its centre.

/// The steps of a grid's view, in the order of a heading's first four classes: left, right, up, down.
pub const MOVES: [(isize, isize); 4] = [(-1, 0), (1, 0), (0, -1), (0, 1)];

/// The steps from the centre of a grid to each of its cells.
pub fn distances(width: usize, height: usize) -> impl Iterator<Item = usize> {
    (0..width * height).map(move |cell| (cell % width).abs_diff(width / 2) + (cell / width).abs_diff(height / 2))
}

/// The entry of `table` for a cell `distance` steps away, where the first entry is for adjacent cells.
pub fn by_distance(table: &[f32], distance: usize) -> f32 {
    table[distance.clamp(1, table.len()) - 1]
}

/// The cell at `offset` from `cell`, if it is in the grid.
pub fn neighbour(width: usize, height: usize, cell: usize, offset: (isize, isize)) -> Option<usize> {
    let x = (cell % width).checked_add_signed(offset.0)?;
    let y = (cell / width).checked_add_signed(offset.1)?;
    (x < width && y < height).then_some(y * width + x)
}
