//! The latest observation in the words that scenes have taught.

use obs_space::geometry::MOVES;

use crate::{EpisodeMap, Navigator};

impl Navigator {
    fn name_at(&self, map: &EpisodeMap, offset: (isize, isize)) -> Option<&str> {
        self.terrain.name(self.legible(&map.codes, self.centre(), offset)?)
    }

    /// The name of each kind of thing in view and the distance to the nearest, nearest first.
    pub fn nearby(&self, map: &EpisodeMap) -> Vec<(String, u32)> {
        let classes = self.nearest_classes(map).into_iter().enumerate();
        let mut named: Vec<(u32, &str)> =
            classes.filter_map(|(class, distance)| Some((distance?, self.terrain.name(class as u8)?))).collect();
        named.sort_unstable();
        let mut nearby: Vec<(String, u32)> = Vec::new();
        for (distance, name) in named {
            if nearby.iter().all(|(known, _)| known != name) {
                nearby.push((name.into(), distance));
            }
        }
        nearby
    }

    /// Whether a thing of this `name` is seen within [reach](crate::Conventions::reach).
    pub fn is_within_reach(&self, map: &EpisodeMap, name: &str) -> bool {
        let reach = isize::from(self.conventions.reach);
        let mut offsets = (-reach..=reach).flat_map(|y| (-reach..=reach).map(move |x| (x, y)));
        !map.codes.is_empty() && offsets.any(|offset| self.name_at(map, offset) == Some(name))
    }

    /// The name of the thing that `action` is aimed at: the one that a move goes towards, or else the one that is faced.
    pub fn aimed_at(&self, map: &EpisodeMap, action: usize) -> Option<&str> {
        if map.codes.is_empty() {
            return None;
        }
        let moved = self.moves.and_then(|moves| moves.iter().position(|&own| own == action));
        self.name_at(map, MOVES[moved.or_else(|| self.facing_in(&map.codes))?])
    }

    /// The actions that move left, right, up and down, if all four are named.
    pub fn moves(&self) -> Option<[usize; 4]> {
        self.moves
    }

    /// Learns which ids beside the grid of `map`'s latest view show a scene's `vitals` and `inventory`.
    pub fn learn_counts(&mut self, map: &EpisodeMap, vitals: &[(String, u32)], inventory: &[(String, u32)]) {
        if !map.codes.is_empty() {
            let ids = self.beside_grid(&map.codes);
            self.terrain.readouts.get_or_insert_default().learn(&ids, vitals, inventory);
        }
    }

    /// Whether it has [learned to read counts](Self::learn_counts).
    pub fn reads_counts(&self) -> bool {
        self.terrain.readouts.is_some()
    }

    /// The vitals in `map`'s latest view, and the other items. A count whose display it has never met is left out.
    pub fn counts(&self, map: &EpisodeMap) -> [Vec<(String, u32)>; 2] {
        let Some(readouts) = self.terrain.readouts.as_ref().filter(|_| !map.codes.is_empty()) else {
            return Default::default();
        };
        let ids = self.beside_grid(&map.codes);
        [readouts.read(&ids, true), readouts.read(&ids, false)]
    }
}
