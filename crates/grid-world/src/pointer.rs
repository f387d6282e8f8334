//! The way to a goal's objects.

use std::collections::{HashSet, VecDeque};

use obs_space::geometry::MOVES;

use crate::map::{EpisodeMap, Path};
use crate::{Navigator, Place, ViewOptions};

/// A place between several objects is looked for within this many steps.
const MOST_STEPS: u8 = 12;

/// An object, and the way to where it can be used. Objects are indices into [`Terrain::objects`](crate::Terrain::objects).
#[derive(Clone, Copy, Debug, serde::Serialize, serde::Deserialize)]
pub struct Pointer {
    pub(crate) object: usize,
    /// One cell, in place of the nearest of the object.
    pub(crate) place: Option<Place>,
    /// It counts one step beyond the last move, as the object itself is not walked on.
    pub(crate) path: Option<Path>,
}

impl Pointer {
    /// Whether a way there is known.
    pub fn has_path(self) -> bool {
        self.path.is_some()
    }
}

impl Navigator {
    /// The pointer to the nearest of `object`, which the agent is to face.
    pub fn pointer_to(&self, map: &EpisodeMap, object: usize) -> Pointer {
        Pointer { object, place: None, path: map.paths.get(object).copied().flatten() }
    }

    /// The pointer to the nearest cell that has all of `objects` within [reach](crate::Conventions::reach), if the
    /// agent knows one nearby that it can walk to.
    pub fn pointer_between(&self, map: &EpisodeMap, objects: &[usize]) -> Option<Pointer> {
        let &object = objects.first().filter(|_| objects.iter().all(|&own| self.distance(map, own).is_some()))?;
        let class = |offset| map.class_at(offset, &self.terrain).map(|class| &self.terrain.classes[usize::from(class)]);
        let reach = isize::from(self.conventions.reach);
        let has_near = |(x, y): (isize, isize), object: usize| {
            let mut around = (-reach..=reach).flat_map(|dy| (-reach..=reach).map(move |dx| (x + dx, y + dy)));
            around.any(|offset| class(offset).is_some_and(|class| class.name == Some(object)))
        };
        let mut queue = VecDeque::from([((0, 0), Path { first: map.facing as u8, cost: 1 })]);
        let mut visited = HashSet::from([(0, 0)]);
        while let Some(((x, y), path)) = queue.pop_front().filter(|(_, path)| path.cost <= MOST_STEPS) {
            if objects.iter().all(|&object| has_near((x, y), object)) {
                return Some(Pointer { object, place: None, path: Some(path) });
            }
            for (way, (dx, dy)) in MOVES.into_iter().enumerate() {
                let next = (x + dx, y + dy);
                if class(next).is_some_and(|class| class.is_walkable()) && visited.insert(next) {
                    let first = if path.cost == 1 { way as u8 } else { path.first };
                    queue.push_back((next, Path { first, cost: path.cost + 1 }));
                }
            }
        }
        None
    }

    /// The policy's action along the `pointer`'s path: a move, or the action that clears what is in the way.
    /// There is none once the agent is there.
    pub fn action_towards(&self, map: &EpisodeMap, pointer: Pointer, options: ViewOptions) -> Option<usize> {
        let path = pointer.path?;
        self.move_along(map, path, options).or_else(|| {
            let obstacle = map.class_at(MOVES[usize::from(path.first)], &self.terrain).filter(|_| path.cost > 1)?;
            let action = self.terrain.classes[usize::from(obstacle)].clearing.action()?;
            Some(self.own_action(map.facing, action, options))
        })
    }

    fn move_along(&self, map: &EpisodeMap, path: Path, options: ViewOptions) -> Option<usize> {
        let way = usize::from(path.first);
        let is_open = map.class_at(MOVES[way], &self.terrain).is_none_or(|class| self.terrain.is_walkable(class));
        let faces_it = (self.heading.is_none() && self.turns().is_none()) || way == map.facing;
        if faces_it && (path.cost == 1 || !is_open) {
            return None;
        }
        self.step_towards(map, way, options)
    }
}
