//! The cells that an agent has seen in an episode, and the shortest paths over them.

use obs_space::geometry::MOVES;
use serde::{Deserialize, Serialize};

use crate::terrain::Terrain;

/// The map wraps around after this many cells each way.
const SIDE: usize = 128;
/// Paths that cost more are not searched.
const MOST_COST: u8 = 40;
/// A mobile thing is taken to have gone this many steps after it was last seen.
const STALE_AFTER: u16 = 6;
/// One more than the highest cost of a cell.
const BUCKETS: usize = 4;
/// The index of "up" among the moves.
pub(crate) const UP: usize = 2;

/// The shortest known way to something.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Path {
    /// The first move.
    pub first: u8,
    pub cost: u8,
}

/// One episode's memory of a grid world, centred on where it began.
#[derive(Clone, Serialize, Deserialize)]
pub struct EpisodeMap {
    classes: Vec<u8>,
    /// The clock at which each cell was last seen; zero for never.
    seen_at: Vec<u16>,
    clock: u16,
    position: usize,
    /// The latest heading that was known.
    pub(crate) facing: usize,
    /// The ids of the latest observation; empty before the first.
    pub(crate) codes: Vec<u8>,
    /// To the nearest of each object.
    pub(crate) paths: Vec<Option<Path>>,
    /// To the nearest cell that was never seen.
    pub(crate) frontier: Option<Path>,
    /// How many cells the latest observation showed for the first time.
    pub(crate) discovered: u32,
}

impl Default for EpisodeMap {
    fn default() -> Self {
        Self {
            classes: vec![0; SIDE * SIDE],
            seen_at: vec![0; SIDE * SIDE],
            clock: 0,
            position: 0,
            facing: UP,
            codes: Vec::new(),
            paths: Vec::new(),
            frontier: None,
            discovered: 0,
        }
    }
}

fn shifted(cell: usize, (dx, dy): (isize, isize)) -> usize {
    (cell / SIDE).wrapping_add_signed(dy) % SIDE * SIDE + cell.wrapping_add_signed(dx) % SIDE
}

impl EpisodeMap {
    /// How many cells the latest observation showed for the first time in the episode.
    pub fn discovered(&self) -> u32 {
        self.discovered
    }

    /// Starts a step, in which the agent made the move `moved`, if any.
    pub(crate) fn advance(&mut self, moved: Option<usize>) {
        self.clock = self.clock.checked_add(1).unwrap_or(1);
        self.position = moved.map_or(self.position, |way| shifted(self.position, MOVES[way]));
        self.discovered = 0;
    }

    /// Makes the agent's cell the map's centre, and the way that it faces "up".
    pub(crate) fn recentre(&mut self) {
        self.position = 0;
        self.facing = UP;
    }

    /// Where the cell at `place` from the agent lies from where the episode began. If the view turns, the agent
    /// faced up then.
    pub fn relative_to_start(&self, place: (isize, isize)) -> (isize, isize) {
        let cell = shifted(self.position, place);
        let signed = |at: usize| ((at + SIDE / 2) % SIDE) as isize - (SIDE / 2) as isize;
        (signed(cell % SIDE), signed(cell / SIDE))
    }

    pub(crate) fn forget(&mut self) {
        self.seen_at.fill(0);
    }

    /// Notes the class at `offset` from the agent. One that is not `legible` leaves what is known there.
    pub(crate) fn see(&mut self, offset: (isize, isize), class: u8, legible: bool) {
        let cell = shifted(self.position, offset);
        let is_new = self.seen_at[cell] == 0;
        self.discovered += u32::from(is_new);
        if legible || is_new {
            self.classes[cell] = class;
            self.seen_at[cell] = self.clock;
        }
    }

    pub(crate) fn is_unseen(&self, offset: (isize, isize)) -> bool {
        self.seen_at[shifted(self.position, offset)] == 0
    }

    fn is_stale(&self, cell: usize) -> bool {
        self.clock.wrapping_sub(self.seen_at[cell]) > STALE_AFTER
    }

    /// The class at `offset`, unless it was never seen or has probably moved on.
    pub(crate) fn class_at(&self, offset: (isize, isize), terrain: &Terrain) -> Option<u8> {
        let cell = shifted(self.position, offset);
        let class = self.classes[cell];
        let has_gone = self.is_stale(cell) && terrain.classes[usize::from(class)].is_mobile();
        (self.seen_at[cell] > 0 && !has_gone).then_some(class)
    }

    /// Finds the paths of an agent that sees `ids` beside the grid, by Dijkstra's algorithm, with a bucket queue. Of equal paths, the one straight ahead wins.
    pub(crate) fn survey(&mut self, terrain: &Terrain, ids: &[u8]) {
        let object = |name: Option<usize>| name.filter(|&name| name < terrain.objects);
        let facts: Vec<_> =
            terrain.classes.iter().map(|class| (class.cost(ids), object(class.name), class.is_mobile())).collect();
        self.paths.clear();
        self.paths.resize(terrain.objects, None);
        self.frontier = None;
        let mut best = [u8::MAX; SIDE * SIDE];
        best[self.position] = 0;
        let mut buckets: [Vec<(usize, Option<u8>)>; BUCKETS] = std::array::from_fn(|_| Vec::with_capacity(64));
        buckets[0].push((self.position, None));
        for cost in 0..MOST_COST {
            let mut bucket = std::mem::take(&mut buckets[usize::from(cost) % BUCKETS]);
            for (cell, first) in bucket.drain(..) {
                if best[cell] < cost {
                    continue;
                }
                for way in (0..MOVES.len()).map(|turn| (self.facing + turn) % MOVES.len()) {
                    let next = shifted(cell, MOVES[way]);
                    let path = Path { first: first.unwrap_or(way as u8), cost: cost + 1 };
                    if next == self.position {
                        continue;
                    }
                    if self.seen_at[next] == 0 {
                        self.frontier.get_or_insert(path);
                        continue;
                    }
                    let (step, object, mobile) = facts[usize::from(self.classes[next])];
                    if let Some(object) = object.filter(|_| !(mobile && self.is_stale(next))) {
                        self.paths[object].get_or_insert(path);
                    }
                    if let Some(total) = step.map(|step| cost + step).filter(|&total| total < best[next]) {
                        best[next] = total;
                        buckets[usize::from(total) % BUCKETS].push((next, Some(path.first)));
                    }
                }
            }
            // No step costs nothing, so the bucket is still empty, and its memory can serve again.
            buckets[usize::from(cost) % BUCKETS] = bucket;
        }
    }
}
