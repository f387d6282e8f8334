//! Frames as grids of codes, from a codebook that is learned from the frames alone.
//!
//! No label says what a code means. A tile gets a code when it is first seen in a frame without noise, and the way
//! that a picture of the agent faces is learned from the way that the map scrolls.

use obs_space::geometry::{MOVES, neighbour};
use obs_space::{Field, Space};
use serde::{Deserialize, Serialize};

use crate::patterns::Patterns;
use crate::{Error, Result};

/// The code of a tile that is flat, or lost in noise.
const UNKNOWN: u8 = 0;
/// The code of the centre, where the agent stands.
const AGENT: u8 = 1;
const FIRST_LEARNED: usize = 2;
/// The most pictures of the agent.
const AVATARS: usize = 32;
/// The contrasts that part the levels of light.
const LIGHT: [f32; 3] = [0.45, 0.75, 0.95];
/// So many votes settle a heading.
const ENOUGH_VOTES: u32 = 32;
/// A picture of the agent faces no way if it has under one vote in so many steps. A sleeper's gets a few from noise.
const MOST_STEPS_A_VOTE: u32 = 50;

/// The layout of an RGB image that shows a scrolling map around the agent, one sprite to a tile.
///
/// The agent then learns a codebook of the tiles from its frames, and its world model predicts codes instead of
/// pixels. Tiles must differ in pattern, not only in overall colour or brightness.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Tiling {
    /// The side of a tile in pixels. The first tile is at the top left of the image.
    pub side: usize,
    /// Tiles across the map, with the agent in the middle.
    pub columns: usize,
    /// Tiles down the map.
    pub rows: usize,
    /// HUD cells: tiles after the map, in reading order, that each show one value, such as an item's count.
    pub gauges: usize,
    /// The most pictures that one gauge can show, from 2 to 256. By default 10.
    #[serde(default = "default_gauge_levels")]
    pub gauge_levels: usize,
    /// A frame without colour may be a coloured one that was turned grey, as in sleep, so its tiles get no codes of
    /// their own. On by default.
    #[serde(default = "default_turns_grey")]
    pub turns_grey: bool,
}

fn default_gauge_levels() -> usize {
    10
}

fn default_turns_grey() -> bool {
    true
}

impl Tiling {
    /// A map of `columns` by `rows` tiles of `side` pixels, followed by `gauges` more.
    pub fn new(side: usize, columns: usize, rows: usize, gauges: usize) -> Self {
        Self { side, columns, rows, gauges, gauge_levels: default_gauge_levels(), turns_grey: default_turns_grey() }
    }

    /// Checks that `space` is one RGB image that holds the tiles.
    pub fn check(&self, space: &Space) -> Result<()> {
        let Self { side, columns, rows, gauges, gauge_levels, .. } = *self;
        Error::within("gauge_levels", gauge_levels, 2, 256)?;
        let fits = [side, columns, rows].iter().all(|size| (2..=128).contains(size))
            && gauges <= 128
            && matches!(space.fields(), [(_, Field::Image { width, height, channels: 3 })]
                if side * columns <= *width && side * (rows + gauges.div_ceil(columns)) <= *height);
        Error::require(fits, || {
            format!("{self:?} needs sizes of 2 to 128, and a space of just one RGB image that holds the tiles")
        })
    }
}

/// The pictures of tiles that have been seen, which turns a frame into a grid of their codes.
///
#[doc = include_str!("codebook.md")]
#[derive(Clone, Serialize, Deserialize)]
pub struct Codebook {
    tiling: Tiling,
    /// The image's width and height.
    size: [usize; 2],
    classes: usize,
    scenery: Patterns,
    avatars: Patterns,
    /// For each avatar, how often the view had just moved each way.
    votes: Vec<[u32; 4]>,
    /// For each avatar, the steps that those votes were taken over.
    #[serde(default)]
    polled: Vec<u32>,
    /// For each gauge, its pictures in the order in which they were first seen.
    gauges: Vec<Vec<Vec<u8>>>,
    /// The codes of a gauge are classes, and not counts.
    #[serde(default)]
    categorical_gauges: bool,
}

/// One frame, read.
pub struct Reading {
    /// The fields of [`Codebook::space`].
    pub codes: Vec<u8>,
    avatar: Option<usize>,
    /// The first tile that deserves a code of its own, by its place in the frame.
    new: Option<usize>,
}

impl Codebook {
    /// An empty codebook of 4 to 256 `classes`, for the image of `space`.
    pub fn new(tiling: Tiling, space: &Space, classes: usize) -> Result<Self> {
        tiling.check(space)?;
        Error::within("tile_codes", classes, 4, 256)?;
        Ok(Self {
            tiling,
            size: space.image().map_or([0, 0], |image| [image.width, image.height]),
            classes,
            scenery: Patterns::default(),
            avatars: Patterns::default(),
            votes: Vec::new(),
            polled: Vec::new(),
            gauges: vec![Vec::new(); tiling.gauges],
            categorical_gauges: true,
        })
    }

    /// This codebook with each gauge's codes as counts. They are in the order of first appearance, which is the order
    /// of the count itself where that moves by one at a time.
    pub fn with_ordered_gauges(self) -> Self {
        Self { categorical_gauges: false, ..self }
    }

    /// The code of a tile that is flat, or lost in noise.
    pub const UNKNOWN: u8 = UNKNOWN;

    /// Whether a codebook from a file is whole, and has the layout of the empty one `blank`.
    pub fn fits(&self, blank: &Self) -> bool {
        let mut tiles = self.scenery.tiles().iter().chain(self.avatars.tiles()).chain(self.gauges.iter().flatten());
        let layout = |book: &Self| (book.tiling, book.size, book.classes, book.gauges.len());
        layout(self) == layout(blank)
            && tiles.all(|tile| tile.len() == self.tile_len())
            && self.scenery.tiles().len() + FIRST_LEARNED <= self.classes
            && self.gauges.iter().all(|gauge| gauge.len() <= self.tiling.gauge_levels)
            && self.votes.len() == self.avatars.tiles().len()
    }

    /// The fields that a frame is read as: `map`, `heading`, `light` and, if there are any, `gauges`.
    pub fn space(&self) -> Space {
        let Tiling { columns: width, rows: height, gauges, .. } = self.tiling;
        let classes = self.classes;
        let space = Space::new()
            .with("map", Field::Grid { width, height, classes, heading: Some("heading".into()) })
            .with("heading", Field::Categorical { slots: 1, classes: MOVES.len() + 1 })
            .with("light", Field::Counts { slots: 1, levels: LIGHT.len() + 1 });
        match (gauges, self.categorical_gauges) {
            (0, _) => space,
            (slots, true) => space.with("gauges", Field::Categorical { slots, classes: self.tiling.gauge_levels }),
            (slots, false) => space.with("gauges", Field::Counts { slots, levels: self.tiling.gauge_levels }),
        }
    }

    fn cells(&self) -> usize {
        self.tiling.columns * self.tiling.rows
    }

    fn centre(&self) -> usize {
        self.tiling.rows / 2 * self.tiling.columns + self.tiling.columns / 2
    }

    fn tile_len(&self) -> usize {
        3 * self.tiling.side * self.tiling.side
    }

    /// Where each row of each tile lies in an image.
    fn spans(&self) -> impl Iterator<Item = std::ops::Range<usize>> {
        let Tiling { side, columns, gauges, .. } = self.tiling;
        (0..self.cells() + gauges).flat_map(move |tile| {
            let corner = tile / columns * side * self.size[0] + tile % columns * side;
            (0..side).map(move |y| 3 * (corner + y * self.size[0])).map(move |start| start..start + 3 * side)
        })
    }

    /// The tiles one after another.
    fn cut(&self, image: &[u8]) -> Vec<u8> {
        let mut tiles = Vec::with_capacity(image.len());
        self.spans().for_each(|span| tiles.extend_from_slice(&image[span]));
        tiles
    }

    fn heading(&self, avatar: usize) -> usize {
        let votes = self.votes[avatar];
        let least = self.polled.get(avatar).map_or(0, |steps| steps / MOST_STEPS_A_VOTE);
        (0..MOVES.len()).filter(|&way| votes[way] > least).max_by_key(|&way| votes[way]).unwrap_or(MOVES.len())
    }

    /// The codes of `image`.
    ///
    /// # Panics
    /// If the image is smaller than that of the codebook's space.
    pub fn read(&self, image: &[u8]) -> Reading {
        let bytes = self.cut(image);
        let cells = self.cells();
        let centre = self.centre();
        let tiles: Vec<&[u8]> = bytes.chunks_exact(self.tile_len()).collect();
        // By day most tiles have an exact twin. That saves work, and tells a frame without noise.
        let mut distinct: Vec<&[u8]> = Vec::new();
        let mut kinds = Vec::with_capacity(cells);
        for tile in &tiles[..cells] {
            let twin = distinct.iter().position(|other| other[..8] == tile[..8] && other == tile);
            kinds.push(twin.unwrap_or(distinct.len()));
            distinct.extend(twin.is_none().then_some(tile));
        }
        let found = self.scenery.find(&distinct);
        let avatar = self.avatars.find(&[tiles[centre]])[0];
        let greyed = self.tiling.turns_grey && self.scenery.has_colour() && !found.iter().any(|tile| tile.coloured);
        let clean = 2 * distinct.len() <= cells;

        let mut new = None;
        let mut codes = Vec::with_capacity(tiles.len() + 2);
        let room = self.scenery.tiles().len() + FIRST_LEARNED < self.classes;
        let mut gain = 0.0;
        for (cell, tile) in kinds.iter().map(|&kind| found[kind]).enumerate() {
            // Some pictures of the agent are only ever seen in grey.
            let learnable = match cell == centre {
                true => avatar.misfit && self.votes.len() < AVATARS,
                false => tile.misfit && room && !greyed,
            };
            new = new.or((clean && learnable).then_some(cell));
            codes.push(tile.index.map_or(UNKNOWN, |index| (index + FIRST_LEARNED) as u8));
            gain += tile.gain;
        }
        codes[centre] = AGENT;
        gain /= codes.iter().filter(|&&code| code > AGENT).count().max(1) as f32;
        codes.push(avatar.index.map_or(MOVES.len(), |avatar| self.heading(avatar)) as u8);
        codes.push(LIGHT.iter().filter(|&&level| gain > level).count() as u8);
        for (at, (known, &tile)) in self.gauges.iter().zip(&tiles[cells..]).enumerate() {
            let exact = known.iter().position(|other| other == tile);
            new = new.or((exact.is_none() && known.len() < self.tiling.gauge_levels).then_some(cells + at));
            let distance = |other: &[u8]| other.iter().zip(tile).map(|(a, b)| u32::from(a.abs_diff(*b))).sum::<u32>();
            codes.push(exact.or_else(|| (0..known.len()).min_by_key(|&at| distance(&known[at]))).unwrap_or(0) as u8);
        }
        Reading { codes, avatar: avatar.index, new }
    }

    /// Learns from `image`, which was read as `reading` and followed the codes `before`, and gives its final codes.
    pub fn learn(&mut self, image: &[u8], mut reading: Reading, before: Option<&[u8]>) -> Vec<u8> {
        // The reading may be older than what another environment's frame has just taught.
        if reading.new.is_some() {
            reading = self.read(image);
        }
        while let Some(at) = reading.new {
            let tile = &self.cut(image)[at * self.tile_len()..][..self.tile_len()];
            if let Some(gauge) = at.checked_sub(self.cells()) {
                self.gauges[gauge].push(tile.into());
            } else if at == self.centre() {
                self.avatars.add(tile);
                self.votes.push([0; 4]);
            } else {
                self.scenery.add(tile);
            }
            reading = self.read(image);
        }
        if let (Some(avatar), Some(before)) = (reading.avatar, before)
            && self.votes[avatar].iter().all(|&votes| votes < ENOUGH_VOTES)
        {
            self.polled.resize(self.votes.len(), 0);
            self.polled[avatar] = self.polled[avatar].saturating_add(1);
            if let Some(way) = self.scrolled(before, &reading.codes) {
                self.votes[avatar][way] += 1;
            }
        }
        reading.codes
    }

    /// The way that the view moved, if the map shows that beyond doubt.
    fn scrolled(&self, before: &[u8], after: &[u8]) -> Option<usize> {
        let Tiling { columns, rows, .. } = self.tiling;
        let changes = |offset: (isize, isize)| {
            let differs = |cell: usize| {
                let old = *before.get(neighbour(columns, rows, cell, offset)?)?;
                (old > AGENT && after[cell] > AGENT && old != after[cell]).then_some(())
            };
            (0..self.cells()).filter_map(differs).count()
        };
        let mut ranked: Vec<_> = MOVES.into_iter().chain([(0, 0)]).map(changes).zip(0..).collect();
        ranked.sort_unstable();
        let (least, way) = ranked[0];
        (way < MOVES.len() && least <= 1 && ranked[1].0 >= least + 4).then_some(way)
    }

    /// An image of `codes`, with each tile as it was first seen.
    pub fn draw(&self, codes: &[u8]) -> Vec<u8> {
        let cells = self.cells();
        let side = self.tiling.side;
        let avatars = (0..self.votes.len()).rev().filter(|&avatar| self.heading(avatar) == usize::from(codes[cells]));
        let avatar = avatars.max_by_key(|&avatar| self.votes[avatar].iter().max());
        let scenery = codes[..cells].iter().map(|&code| match code {
            UNKNOWN => None,
            AGENT => self.avatars.tiles().get(avatar.unwrap_or(0)),
            code => self.scenery.tiles().get(usize::from(code) - FIRST_LEARNED),
        });
        let gauges = self.gauges.iter().zip(&codes[cells + 2..]).map(|(known, &code)| known.get(usize::from(code)));
        let mut image = vec![0; 3 * self.size[0] * self.size[1]];
        let grey = vec![127; self.tile_len()];
        let rows = scenery.chain(gauges).flat_map(|tile| tile.unwrap_or(&grey).chunks_exact(3 * side));
        self.spans().zip(rows).for_each(|(span, row)| image[span].copy_from_slice(row));
        image
    }
}
