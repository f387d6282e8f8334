//! What the player sees, as symbols and as text.

use crate::world::{Pos, distance, plus};
use crate::{Cell, Direction, Error, Game, Item, game};

/// The screen as symbols. It lacks only the ground under whoever stands on a tile, and the headings of arrows.
///
/// Any values can be [drawn](crate::Renderer::draw_symbolic), so a model's prediction can be put in one.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct SymbolicView {
    /// The cells of [`Config::grid`](crate::Config::grid), rows first, with the player in the middle.
    pub cells: Vec<Cell>,
    /// The count of every item, by [`Item::index`].
    pub inventory: [u8; Item::COUNT],
    /// The way that the player faces.
    pub facing: Direction,
    /// Whether the player sleeps.
    pub sleeping: bool,
    /// From 0 at midnight to 1 at noon.
    pub daylight: f64,
}

impl SymbolicView {
    /// A view of these cells at noon, with an empty inventory and a player who is awake and faces down.
    pub fn new(cells: Vec<Cell>) -> Self {
        Self { cells, inventory: [0; Item::COUNT], facing: Direction::Down, sleeping: false, daylight: 1.0 }
    }
}

/// Something in view.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Sighting {
    /// What it is.
    pub cell: Cell,
    /// `[x, y]` from the player: right and down are positive.
    pub offset: [i32; 2],
    /// The moves to its tile if nothing were in the way. A neighbour is at 1.
    pub distance: u32,
}

impl Game {
    /// The offsets from the player of the cells in view, rows first.
    fn offsets_in_view(&self) -> impl Iterator<Item = Pos> + use<> {
        let [columns, rows] = self.config.grid().map(|side| side as i32);
        (0..rows).flat_map(move |y| (0..columns).map(move |x| [x - columns / 2, y - rows / 2]))
    }

    /// The cells of [`Config::grid`](crate::Config::grid), rows first. It allocates nothing.
    pub fn cells_in_view(&self) -> impl Iterator<Item = Cell> {
        self.offsets_in_view().map(|offset| self.cell(plus(self.position(), offset)))
    }

    /// The screen as symbols.
    pub fn symbolic(&self) -> SymbolicView {
        SymbolicView {
            cells: self.cells_in_view().collect(),
            inventory: *self.inventory(),
            facing: self.facing(),
            sleeping: self.is_sleeping(),
            daylight: self.daylight(),
        }
    }

    /// Writes the symbolic view as bytes, without allocating: the [`Cell::index`] of each cell in view (rows first),
    /// the 16 inventory counts, the [`Direction::index`] faced, 1 if asleep, and the daylight from 0 to 255.
    ///
    /// # Errors
    /// [`Error::Shape`] unless `out` has [`Config::symbolic_len`](crate::Config::symbolic_len) bytes.
    pub fn write_symbolic(&self, out: &mut [u8]) -> Result<(), Error> {
        Error::check_shape("the symbolic buffer", &[out.len()], &[self.config.symbolic_len()])?;
        let (cells, rest) = out.split_at_mut(out.len() - Item::COUNT - 3);
        self.cells_in_view().enumerate().for_each(|(index, cell)| cells[index] = cell as u8);
        rest[..Item::COUNT].copy_from_slice(self.inventory());
        let daylight = (self.daylight() * 255.0 + 0.5) as u8;
        rest[Item::COUNT..].copy_from_slice(&[self.facing() as u8, self.is_sleeping().into(), daylight]);
        Ok(())
    }

    /// The tile in front of the player, on which `do` and the placing actions work.
    pub fn faced(&self) -> Cell {
        self.cell(self.player.faced())
    }

    /// Every material and creature in view, rows first. The player and the outside are left out.
    pub fn sightings(&self) -> impl Iterator<Item = Sighting> {
        let cells = self.offsets_in_view().zip(self.cells_in_view());
        cells.filter(|(_, cell)| !matches!(cell, Cell::Outside | Cell::Player)).map(|(offset, cell)| Sighting {
            cell,
            offset,
            distance: distance(offset, [0, 0]),
        })
    }

    /// The nearest of each kind in view, by distance and then by [`Cell::index`].
    pub fn nearest(&self) -> Vec<Sighting> {
        let mut nearest = [None::<Sighting>; Cell::COUNT];
        for sighting in self.sightings() {
            let best = &mut nearest[sighting.cell.index()];
            if best.is_none_or(|best| sighting.distance < best.distance) {
                *best = Some(sighting);
            }
        }
        let mut nearest: Vec<_> = nearest.into_iter().flatten().collect();
        nearest.sort_by_key(|sighting| sighting.distance);
        nearest
    }

    /// The screen as five lines of English: what is in view, the faced tile, the inventory, the vitals and the time.
    pub fn describe(&self) -> String {
        let seen = list(self.nearest().iter().map(describe_sighting));
        let faced = match self.faced() {
            Cell::Outside => "the edge of the world".to_owned(),
            cell => words(cell.name()),
        };
        let held = Item::ALL.into_iter().filter(|&item| !item.is_vital() && self.count(item) > 0);
        let held = list(held.map(|item| format!("{} {}", self.count(item), words(item.name()))));
        let vitals = Item::ALL.into_iter().filter(|item| item.is_vital());
        let vitals = list(vitals.map(|item| format!("{item} {}/{}", self.count(item), self.rules.max(item))));
        let time = if self.daylight() < game::NIGHT { "night" } else { "day" };
        let state = match (self.count(Item::Health), self.is_sleeping()) {
            (0, _) => "dead",
            (_, true) => "asleep",
            (_, false) => "awake",
        };
        let facing = self.facing();
        format!(
            "You see: {seen}.\nYou face {faced} ({facing}).\nYou have: {held}.\nYour status: {vitals}.\n\
             It is {time}, and you are {state}."
        )
    }
}

/// Such as `tree (2 left, 1 up)`.
fn describe_sighting(&Sighting { cell, offset: [x, y], .. }: &Sighting) -> String {
    let legs = [(-x, Direction::Left), (x, Direction::Right), (-y, Direction::Up), (y, Direction::Down)];
    let legs = legs.into_iter().filter(|&(moves, _)| moves > 0).map(|(moves, way)| format!("{moves} {way}"));
    format!("{} ({})", words(cell.name()), list(legs))
}

fn words(name: &str) -> String {
    name.replace('_', " ")
}

fn list(parts: impl Iterator<Item = String>) -> String {
    parts.reduce(|list, part| list + ", " + &part).unwrap_or_else(|| "nothing".to_owned())
}
