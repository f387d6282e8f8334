//! The way to any cell on an episode's map, through what can be cleared.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashSet};

use obs_space::geometry::MOVES;

use crate::map::Path;
use crate::view::Turn;
use crate::{EpisodeMap, Navigator, Pointer, ViewOptions};

/// The steps that clearing a cell counts for.
const CLEARING_COST: u32 = 10;
/// Dearer routes are not searched.
const MOST_COST: u32 = 250;
/// A class is taken to be walkable until it has been tried so often.
const LEAST_TRIES: u32 = 3;
/// The cells around one, in a ring that begins with a side.
const RING: [Place; 8] = [(0, -1), (1, -1), (1, 0), (1, 1), (0, 1), (-1, 1), (-1, 0), (-1, -1)];

/// A cell's columns to the right of the agent and rows below it, as the map is turned.
pub type Place = (isize, isize);

/// The cheapest known way to face a cell.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Route {
    /// Where it ends.
    pub end: Place,
    /// The first cell on the way that must be cleared.
    pub obstacle: Option<Place>,
    /// What a policy reads of it.
    pub pointer: Pointer,
}

/// A route so far, which has just turned `way` and has `end` ahead or underfoot. Cheaper ones sort first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Leg {
    cost: u32,
    is_unfinished: bool,
    end: Place,
    way: usize,
    cells: u8,
    first: Option<usize>,
    obstacle: Option<Place>,
}

impl Navigator {
    /// The class at `place`, unless it was never seen or has probably moved on.
    pub fn class_at(&self, map: &EpisodeMap, place: Place) -> Option<u8> {
        map.class_at(place, &self.terrain)
    }

    /// The place that the agent faces.
    pub fn ahead(&self, map: &EpisodeMap) -> Place {
        MOVES[map.facing]
    }

    /// The class there.
    pub fn faced(&self, map: &EpisodeMap) -> Option<u8> {
        self.class_at(map, MOVES[map.facing])
    }

    /// Whether cells of `class` can be walked on, or have hardly been tried.
    pub fn may_walk_on(&self, class: u8) -> bool {
        self.terrain
            .classes
            .get(usize::from(class))
            .is_some_and(|own| own.is_walkable() || own.walked.tested < LEAST_TRIES)
    }

    /// Whether the walkable cells beside `place` stay connected around it if it is blocked.
    pub fn can_be_passed(&self, map: &EpisodeMap, (x, y): Place) -> bool {
        let is_open = |place| place == (0, 0) || self.class_at(map, place).is_some_and(|class| self.may_walk_on(class));
        let open = RING.map(|(dx, dy)| is_open((x + dx, y + dy)));
        let begins_a_run = |side: &usize| open[*side] && !(open[(side + 7) % 8] && open[(side + 6) % 8]);
        (0..8).step_by(2).filter(begins_a_run).count() <= 1
    }

    /// The route to the nearest cell that `is_end` accepts, by its place and any known class. It leads through the
    /// classes that the agent `can_clear`, if going round them is much longer.
    pub fn route(
        &self,
        map: &EpisodeMap,
        is_end: impl Fn(Place, Option<u8>) -> bool,
        can_clear: impl Fn(u8) -> bool,
    ) -> Option<Route> {
        let start =
            Leg { cost: 0, is_unfinished: true, end: (0, 0), way: map.facing, cells: 0, first: None, obstacle: None };
        let mut legs = BinaryHeap::from([Reverse(start)]);
        let mut visited = HashSet::new();
        while let Some(Reverse(leg)) = legs.pop().filter(|leg| leg.0.cost <= MOST_COST) {
            if !leg.is_unfinished {
                let path = Path { first: leg.first? as u8, cost: leg.cells };
                let pointer = Pointer { object: usize::MAX, place: Some(leg.end), path: Some(path) };
                return Some(Route { end: leg.end, obstacle: leg.obstacle, pointer });
            }
            if !visited.insert((leg.end, leg.way)) {
                continue;
            }
            for (way, (dx, dy)) in MOVES.into_iter().enumerate() {
                let end = (leg.end.0 + dx, leg.end.1 + dy);
                if end == (0, 0) {
                    continue;
                }
                let cost = leg.cost + 1 + self.turns_between(leg.way, way);
                let next = Leg { cost, end, way, cells: leg.cells + 1, first: leg.first.or(Some(way)), ..leg };
                match self.class_at(map, end) {
                    class if is_end(end, class) => legs.push(Reverse(Leg { is_unfinished: false, ..next })),
                    Some(class) if self.may_walk_on(class) => legs.push(Reverse(next)),
                    Some(class) if can_clear(class) => {
                        legs.push(Reverse(Leg {
                            cost: cost + CLEARING_COST,
                            obstacle: leg.obstacle.or(Some(end)),
                            ..next
                        }));
                    }
                    _ => {}
                }
            }
        }
        None
    }

    /// The actions that it takes only to turn.
    fn turns_between(&self, from: usize, to: usize) -> u32 {
        let (x, y) = MOVES[from];
        match self.turns() {
            Some(_) if MOVES[to] == (-x, -y) => 2,
            Some(_) => u32::from(from != to),
            None => 0,
        }
    }

    /// Whether the agent faces the end of `route`.
    pub fn has_arrived(&self, map: &EpisodeMap, route: &Route) -> bool {
        route.end == MOVES[map.facing]
    }

    /// The policy's move along `route`. At its end, that is a step into the cell that is faced.
    pub fn step_along(&self, map: &EpisodeMap, route: &Route, options: ViewOptions) -> Option<usize> {
        self.step_towards(map, route.pointer.path?.first.into(), options)
    }

    /// The policy's action that turns or moves the agent `way`.
    pub(crate) fn step_towards(&self, map: &EpisodeMap, way: usize, options: ViewOptions) -> Option<usize> {
        let Some([left, right, forward]) = self.turns() else {
            return Some(self.own_action(map.facing, self.moves?[way], options));
        };
        Some([left, right, forward, left][usize::from(Turn(map.facing).own_move(way as u8))])
    }
}
