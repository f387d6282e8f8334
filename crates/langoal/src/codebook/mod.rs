//! Frames as grids of codes, from a codebook that is learned from the frames alone.
//!
//! No label says what a code means. A tile gets a code when it is first seen in a frame without noise, and the way
//! that a picture of the agent faces is learned from the way that the map scrolls.

mod patterns;

use rssm::{Field, Space};
use serde::{Deserialize, Serialize};

use crate::Tiling;
use patterns::Patterns;

/// The code of a tile that is flat, or lost in noise.
const UNKNOWN: u8 = 0;
/// The code of the centre, where the agent stands.
const AGENT: u8 = 1;
const FIRST_LEARNED: usize = 2;
/// The most pictures of the agent.
const AVATARS: usize = 32;
/// The most readings of a gauge.
const LEVELS: usize = 10;
/// The contrasts that part the levels of light.
const LIGHT: [f32; 3] = [0.45, 0.75, 0.95];
/// The moves of the view, in the order of a heading's classes. The fifth class is for no known heading.
const MOVES: [(isize, isize); 4] = [(-1, 0), (1, 0), (0, -1), (0, 1)];
/// So many votes settle a heading.
const ENOUGH_VOTES: u32 = 32;

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Codebook {
    tiling: Tiling,
    /// The image's width and height.
    size: [usize; 2],
    classes: usize,
    scenery: Patterns,
    avatars: Patterns,
    /// For each avatar, how often the view had just moved each way.
    votes: Vec<[u32; 4]>,
    /// For each gauge, its pictures in the order in which they were first seen.
    gauges: Vec<Vec<Vec<u8>>>,
}

/// One frame, read.
pub(crate) struct Reading {
    /// The fields of [`Codebook::space`].
    pub codes: Vec<u8>,
    avatar: Option<usize>,
    /// The first tile that deserves a code of its own, by its place in the frame.
    new: Option<usize>,
}

impl Codebook {
    pub fn new(tiling: Tiling, size: [usize; 2], classes: usize) -> Self {
        let (scenery, avatars, gauges) = (Patterns::default(), Patterns::default(), vec![Vec::new(); tiling.gauges]);
        Self { tiling, size, classes, scenery, avatars, votes: Vec::new(), gauges }
    }

    /// Whether a codebook from a file is whole, and has the layout of the empty one `blank`.
    pub fn fits(&self, blank: &Self) -> bool {
        let mut tiles = self.scenery.tiles().iter().chain(self.avatars.tiles()).chain(self.gauges.iter().flatten());
        let layout = |book: &Self| (book.tiling, book.size, book.classes, book.gauges.len());
        layout(self) == layout(blank)
            && tiles.all(|tile| tile.len() == self.tile_len())
            && self.scenery.tiles().len() + FIRST_LEARNED <= self.classes
            && self.gauges.iter().all(|gauge| gauge.len() <= LEVELS)
            && self.votes.len() == self.avatars.tiles().len()
    }

    pub fn space(&self) -> Space {
        let (Tiling { columns: width, rows: height, gauges, .. }, classes) = (self.tiling, self.classes);
        let space = Space::new()
            .with("map", Field::Grid { width, height, classes, heading: Some("heading".into()) })
            .with("heading", Field::Categorical { slots: 1, classes: MOVES.len() + 1 })
            .with("light", Field::Counts { slots: 1, levels: LIGHT.len() + 1 });
        if gauges == 0 { space } else { space.with("gauges", Field::Counts { slots: gauges, levels: LEVELS }) }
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
        (0..MOVES.len()).filter(|&way| votes[way] > 0).max_by_key(|&way| votes[way]).unwrap_or(MOVES.len())
    }

    pub fn read(&self, image: &[u8]) -> Reading {
        let (bytes, cells, centre) = (self.cut(image), self.cells(), self.centre());
        let tiles: Vec<&[u8]> = bytes.chunks_exact(self.tile_len()).collect();
        // By day most tiles have an exact twin. That saves work, and tells a frame without noise.
        let (mut distinct, mut kinds) = (Vec::<&[u8]>::new(), Vec::with_capacity(cells));
        for tile in &tiles[..cells] {
            let twin = distinct.iter().position(|other| other[..8] == tile[..8] && other == tile);
            kinds.push(twin.unwrap_or(distinct.len()));
            distinct.extend(twin.is_none().then_some(tile));
        }
        let (found, avatar) = (self.scenery.find(&distinct), self.avatars.find(&[tiles[centre]])[0]);
        let greyed = self.scenery.has_colour() && !found.iter().any(|tile| tile.coloured);
        let clean = 2 * distinct.len() <= cells;

        let mut new = None;
        let mut codes = Vec::with_capacity(tiles.len() + 2);
        let (room, mut gain) = (self.scenery.tiles().len() + FIRST_LEARNED < self.classes, 0.0);
        for (cell, tile) in kinds.iter().map(|&kind| found[kind]).enumerate() {
            // The sleeping agent's own picture is only ever seen in grey.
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
            new = new.or((exact.is_none() && known.len() < LEVELS).then_some(cells + at));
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
            && let Some(way) = self.scrolled(before, &reading.codes)
        {
            self.votes[avatar][way] += 1;
        }
        reading.codes
    }

    /// The way that the view moved, if the map shows that beyond doubt.
    fn scrolled(&self, before: &[u8], after: &[u8]) -> Option<usize> {
        let Tiling { columns, rows, .. } = self.tiling;
        let changes = |(dx, dy): (isize, isize)| {
            let differs = |cell: usize| {
                let (x, y) = ((cell % columns).checked_add_signed(dx)?, (cell / columns).checked_add_signed(dy)?);
                let old = *before.get(y * columns + x).filter(|_| x < columns && y < rows)?;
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
        let (cells, side) = (self.cells(), self.tiling.side);
        let avatars = (0..self.votes.len()).rev().filter(|&avatar| self.heading(avatar) == usize::from(codes[cells]));
        let avatar = avatars.max_by_key(|&avatar| self.votes[avatar].iter().max());
        let scenery = codes[..cells].iter().map(|&code| match code {
            UNKNOWN => None,
            AGENT => self.avatars.tiles().get(avatar.unwrap_or(0)),
            code => self.scenery.tiles().get(usize::from(code) - FIRST_LEARNED),
        });
        let gauges = self.gauges.iter().zip(&codes[cells + 2..]).map(|(known, &code)| known.get(usize::from(code)));
        let (mut image, grey) = (vec![0; 3 * self.size[0] * self.size[1]], vec![127; self.tile_len()]);
        let rows = scenery.chain(gauges).flat_map(|tile| tile.unwrap_or(&grey).chunks_exact(3 * side));
        self.spans().zip(rows).for_each(|(span, row)| image[span].copy_from_slice(row));
        image
    }
}

#[cfg(all(test, feature = "crafter"))]
mod tests {
    use std::collections::BTreeMap;

    use crafter_env::{Config, Game, Renderer, Textures};

    use super::*;
    use crate::crafter::ScriptedPlayer;

    /// The share of cases in which a code's commonest meaning is the true one.
    #[derive(Default)]
    struct Purity(BTreeMap<(usize, u8), BTreeMap<usize, u32>>);

    impl Purity {
        fn add(&mut self, slot: usize, code: u8, truth: usize) {
            *self.0.entry((slot, code)).or_default().entry(truth).or_default() += 1;
        }

        fn share(&self) -> f64 {
            let right: u32 = self.0.values().filter_map(|meanings| meanings.values().max()).sum();
            f64::from(right) / f64::from(self.0.values().flat_map(BTreeMap::values).sum::<u32>())
        }
    }

    /// Set `CRAFTER_ASSETS` to a folder of textures to measure those, and pass `--nocapture` for the figures.
    #[test]
    fn codes_learned_without_labels_tell_what_the_game_holds() -> Result<(), crafter_env::Error> {
        let textures = std::env::var_os("CRAFTER_ASSETS").map_or(Ok(Textures::built_in()), Textures::load)?;
        let renderer = Renderer::new(&Config::default(), &textures)?;
        let (mut book, mut image) = (Codebook::new(Tiling::new(7, 9, 7, 16), [64, 64], 48), vec![0; 64 * 64 * 3]);
        let [mut day, mut near_at_night, mut night, mut gauges] = <[Purity; 4]>::default();
        let (mut headings, mut awake) = (0, 0);
        for seed in 0..30 {
            let (mut game, player, mut before) = (Game::new(Config::default(), seed)?, ScriptedPlayer::new(), None);
            while !game.is_over() && game.steps() < 400 {
                renderer.draw(&game, &mut image)?;
                let codes = book.learn(&image, book.read(&image), before.as_deref());
                for (at, cell) in game.cells_in_view().enumerate().filter(|_| !game.is_sleeping()) {
                    if game.daylight() >= 0.5 { &mut day } else { &mut night }.add(0, codes[at], cell.index());
                    if game.daylight() < 0.5 && [22, 30, 32, 40].contains(&at) {
                        near_at_night.add(0, codes[at], cell.index());
                    }
                }
                (0..16).for_each(|item| gauges.add(item, codes[65 + item], game.inventory()[item].into()));
                awake += u32::from(!game.is_sleeping());
                headings += u32::from(!game.is_sleeping() && usize::from(codes[63]) == game.facing().index());
                before = Some(codes);
                game.step(player.act(&game))?;
            }
        }
        let shares = [&day, &near_at_night, &night, &gauges].map(Purity::share);
        let (headings, codes) = (f64::from(headings) / f64::from(awake), book.scenery.tiles().len());
        println!("day, adjacent at night, night, gauges: {shares:.4?}; heading {headings:.4}; {codes} codes");
        assert!(shares.iter().zip([0.999, 0.98, 0.7, 1.0]).all(|(share, least)| *share >= least) && headings > 0.98);

        let game = Game::new(Config::default(), 0)?;
        renderer.draw(&game, &mut image)?;
        let codes = book.read(&image).codes;
        assert_eq!(book.read(&book.draw(&codes)).codes[..64], codes[..64]);
        Ok(())
    }
}
