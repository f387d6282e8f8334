//! Following an agent through a grid world from its observations and its own actions alone.

use obs_space::geometry::{MOVES, neighbour};
use obs_space::{Field, Space};

use crate::map::{EpisodeMap, UP};
use crate::terrain::{MOST_NAMES, Terrain};
use crate::view::Turn;
use crate::{Conventions, Error, Result};

/// The last word of the name of each move, in the order of [`MOVES`].
const MOVE_WORDS: [[&str; 2]; 4] = [["left", "west"], ["right", "east"], ["up", "north"], ["down", "south"]];
/// The same for a view that turns: to the left, to the right, and a step ahead.
const TURN_WORDS: [[&str; 2]; 3] = [["left"; 2], ["right"; 2], ["forward", "ahead"]];
/// The widest grid that can be followed: a view must fit on the map with room to spare.
const MOST_SIDE: usize = 31;
/// The most ids beside the grid that are tried as conditions of clearing a cell.
const MOST_CONDITIONS: usize = 64;

/// Keeps [`EpisodeMap`]s of the first grid of a [`Space`], and learns its [`Terrain`].
///
#[doc = include_str!("learning.md")]
#[derive(Clone)]
pub struct Navigator {
    pub(crate) space: Space,
    /// The grid's first column in the codes.
    pub(crate) first: usize,
    pub(crate) width: usize,
    pub(crate) height: usize,
    pub(crate) classes: usize,
    /// The heading's column in the codes.
    pub(crate) heading: Option<usize>,
    /// The action for each of [`MOVES`], if all four are named.
    pub(crate) moves: Option<[usize; 4]>,
    /// The action for each of [`TURN_WORDS`], if all three are named.
    turns: Option<[usize; 3]>,
    /// For each class, the first of its kind.
    pub(crate) kin: Vec<u8>,
    /// The column in the codes of what is carried.
    pub(crate) carried: Option<usize>,
    /// The class that stands for a cell which could not be read.
    pub(crate) illegible: Option<u8>,
    pub(crate) conventions: Conventions,
    pub(crate) terrain: Terrain,
    finds_paths: bool,
}

/// What one step showed, to [learn](Navigator::learn) from.
pub struct GridTransition {
    before: Vec<u8>,
    pub(crate) action: usize,
    /// The latest heading that was known before the step.
    pub(crate) facing: usize,
    /// The move that the action may have made, within the view.
    way: Option<usize>,
    /// The action was a move, and the heading shows that it was carried out.
    attempted: bool,
    moved: bool,
    /// The two frames leave no doubt about `moved`.
    evident: bool,
}

impl Navigator {
    /// A navigator for `space`, or `None` if it has no grid of 3 to 31 cells a side with under 256 classes.
    ///
    /// Actions whose names end in left, right, up and down, or in west, east, north and south, are the moves.
    /// `objects` are the names of what can be pointed at, up to 256, as scenes give them. An empty name is a spare
    /// place, which the next new name in a scene takes.
    pub fn new(space: &Space, action_names: &[String], objects: &[String], illegible: Option<u8>) -> Option<Self> {
        let (_, field, first) = space.coded().find(|(_, field, _)| matches!(field, Field::Grid { .. }))?;
        let Field::Grid { width, height, classes, .. } = *field else { return None };
        if classes > usize::from(u8::MAX) || [width, height].iter().any(|side| !(3..=MOST_SIDE).contains(side)) {
            return None;
        }
        let named = |words: [&str; 2], verbs: &[&str]| {
            action_names.iter().position(|name| {
                let name = name.to_lowercase();
                let mut parts = name.rsplit([' ', '_', '-']);
                let direction = parts.next().is_some_and(|last| words.contains(&last));
                direction && parts.next().is_none_or(|verb| verbs.contains(&verb))
            })
        };
        let verbs = ["move", "go", "walk", "step", "turn"];
        let moves: Option<Vec<usize>> = MOVE_WORDS.into_iter().map(|words| named(words, &verbs[..4])).collect();
        let turns: Option<Vec<usize>> = TURN_WORDS.into_iter().map(|words| named(words, &verbs)).collect();
        Some(Self {
            space: space.clone(),
            first,
            width,
            height,
            classes,
            heading: space.heading_of(field),
            moves: moves.and_then(|moves| moves.try_into().ok()),
            turns: turns.and_then(|turns| turns.try_into().ok()),
            kin: (0..classes as u8).collect(),
            carried: None,
            illegible,
            conventions: Conventions::default(),
            finds_paths: true,
            terrain: Terrain::new(classes, &objects[..objects.len().min(MOST_NAMES)]),
        })
    }

    /// This navigator for a world with other conventions than the default ones.
    pub fn with_conventions(self, conventions: Conventions) -> Self {
        let Some([column, row]) = conventions.eye.map(|eye| eye.map(usize::from)) else {
            return Self { conventions, ..self };
        };
        let turns = self.turns.filter(|_| column < self.width && row < self.height);
        Self { conventions, heading: None, moves: None, turns, ..self }
    }

    /// This navigator without its search for paths, so that it only follows the view.
    pub fn without_paths(self) -> Self {
        Self { finds_paths: false, ..self }
    }

    /// The actions that turn left, turn right and step ahead, if the view turns with the agent.
    pub(crate) fn turns(&self) -> Option<[usize; 3]> {
        self.turns.filter(|_| self.conventions.eye.is_some())
    }

    /// Whether a heading or named moves tell which way the view may have scrolled.
    pub fn can_follow(&self) -> bool {
        self.heading.is_some() || self.moves.is_some() || self.turns().is_some()
    }

    /// What has been learned so far.
    pub fn terrain(&self) -> &Terrain {
        &self.terrain
    }

    /// This navigator with a stored terrain in place of its own.
    pub fn with_terrain(self, terrain: Terrain) -> Result<Self> {
        Error::require(terrain.is_whole(self.classes), || "the terrain does not fit the grid".into())?;
        Ok(Self { terrain, ..self })
    }

    fn grid<'a>(&self, codes: &'a [u8]) -> &'a [u8] {
        &codes[self.first..][..self.width * self.height]
    }

    pub(crate) fn beside_grid(&self, codes: &[u8]) -> Vec<u8> {
        let after = &codes[self.first + self.width * self.height..];
        codes[..self.first].iter().chain(after).take(MOST_CONDITIONS).copied().collect()
    }

    /// The agent's cell in the view.
    pub(crate) fn centre(&self) -> usize {
        let eye = self.conventions.eye.filter(|_| self.turns.is_some());
        let [column, row] = eye.map_or([self.width / 2, self.height / 2], |eye| eye.map(usize::from));
        row * self.width + column
    }

    /// Where a cell of the view lies from the agent.
    fn offset(&self, cell: usize) -> (isize, isize) {
        let x = (cell % self.width) as isize - (self.centre() % self.width) as isize;
        let y = (cell / self.width) as isize - (self.centre() / self.width) as isize;
        (x, y)
    }

    pub(crate) fn heading_in(&self, codes: &[u8]) -> Option<usize> {
        self.heading.map(|slot| usize::from(codes[slot])).filter(|&heading| heading < MOVES.len())
    }

    /// Which way the agent faces within the view, if that is known.
    pub(crate) fn facing_in(&self, codes: &[u8]) -> Option<usize> {
        if self.turns().is_some() { Some(UP) } else { self.heading_in(codes) }
    }

    /// Whether the latest observation in `map` shows an agent that is [asleep](Conventions::sleeps).
    pub fn is_dormant(&self, map: &EpisodeMap) -> bool {
        self.conventions.sleeps
            && self.heading.is_some()
            && !map.codes.is_empty()
            && self.heading_in(&map.codes).is_none()
    }

    /// The class of the cell at `offset` from `cell`, unless it is outside the view, the agent's own or illegible.
    pub(crate) fn legible(&self, codes: &[u8], cell: usize, offset: (isize, isize)) -> Option<u8> {
        let cell = neighbour(self.width, self.height, cell, offset).filter(|&cell| cell != self.centre())?;
        Some(self.grid(codes)[cell]).filter(|&class| Some(class) != self.illegible)
    }

    /// Each cell's class before and after a step that scrolled the view by `offset`, with its place afterwards.
    fn overlap<'a>(
        &'a self,
        before: &'a [u8],
        after: &'a [u8],
        offset: (isize, isize),
    ) -> impl Iterator<Item = (usize, u8, u8)> + 'a {
        let pair = move |cell| Some((cell, self.legible(before, cell, offset)?, self.legible(after, cell, (0, 0))?));
        (0..self.width * self.height).filter_map(pair)
    }

    /// Whether the view scrolled. Where the frames cannot tell, as on open ground, the terrain decides.
    fn transition(&self, before: Vec<u8>, facing: usize, after: &[u8], action: usize) -> GridTransition {
        let heading = self.heading_in(after);
        let way = self.moves.map_or(heading, |moves| moves.iter().position(|&own| own == action));
        let attempted = self.moves.is_some() && way.is_some() && (self.heading.is_none() || heading == way);
        let ahead = self.turns().map(|[.., forward]| action == forward);
        let way = ahead.map_or(way, |is_ahead| is_ahead.then_some(UP));
        let attempted = ahead.unwrap_or(attempted);
        let mut transition = GridTransition { before, action, facing, way, attempted, moved: false, evident: false };
        let Some(way) = way else { return transition };
        let mismatches =
            |offset| self.overlap(&transition.before, after, offset).filter(|(_, old, new)| old != new).count();
        let [still, scrolled] = [(0, 0), MOVES[way]].map(mismatches);
        // A creature's step alone makes two mismatches.
        transition.evident = still.abs_diff(scrolled) >= if still.min(scrolled) == 0 { 2 } else { 3 };
        // Walls hide much of a view that turns, so less must do.
        transition.evident |= self.turns().is_some() && (still == 0) != (scrolled == 0);
        let ahead = self.legible(&transition.before, self.centre(), MOVES[way]);
        let expected = attempted && ahead.is_some_and(|class| self.terrain.is_walkable(class));
        transition.moved = if transition.evident { scrolled < still } else { expected };
        transition
    }

    /// Adds an observation's `codes` to `map`. `action` led to it; with `None` it begins an episode.
    ///
    /// Without `remember`, the map holds only this view.
    pub fn observe(
        &self,
        map: &mut EpisodeMap,
        codes: &[u8],
        action: Option<usize>,
        remember: bool,
    ) -> Result<Option<GridTransition>> {
        Error::same_shape("the codes of an observation", &[codes.len()], &[self.space.codes()])?;
        Error::require(self.grid(codes).iter().all(|&class| usize::from(class) < self.classes), || {
            format!("a grid's ids must be below {}", self.classes)
        })?;
        let before = std::mem::replace(&mut map.codes, codes.into());
        let transition = action
            .filter(|_| before.len() == codes.len())
            .map(|action| self.transition(before, map.facing, codes, action));
        if let Some([left, right, _]) = self.turns() {
            match [left, right].iter().position(|&turn| Some(turn) == action) {
                _ if transition.is_none() => map.recentre(),
                Some(side) => map.facing = Turn(map.facing).world_move(side),
                None => {}
            }
        }
        let turn = Turn(if self.turns().is_some() { map.facing } else { UP });
        map.advance(
            transition
                .as_ref()
                .filter(|transition| transition.moved)
                .and_then(|transition| Some(turn.world_move(transition.way?))),
        );
        if transition.is_none() || !remember {
            map.forget();
        }
        map.facing = self.heading_in(codes).unwrap_or(map.facing);
        // A hidden cell in a view that turns is still to be explored.
        let is_shown = |class: u8| self.turns().is_none() || Some(class) != self.illegible;
        for (cell, &class) in
            self.grid(codes).iter().enumerate().filter(|&(cell, &class)| cell != self.centre() && is_shown(class))
        {
            map.see(turn.to_world(self.offset(cell)), class, Some(class) != self.illegible);
        }
        if transition.is_none() || !remember {
            map.discovered = 0;
        }
        if self.finds_paths {
            map.survey(&self.terrain, &self.beside_grid(codes));
        }
        Ok(transition)
    }

    /// Learns what can be walked on, what can be cleared and what moves, from the `transition` that led to `map`.
    pub fn learn(&mut self, map: &EpisodeMap, transition: &GridTransition, died: bool) {
        let GridTransition { before, action, way, attempted, moved, evident, .. } = transition;
        let ahead = |codes: &[u8], way: usize| self.legible(codes, self.centre(), MOVES[way]).map(usize::from);
        let walked = way.filter(|_| *evident && (*attempted || *moved)).and_then(|way| ahead(before, way));
        let has_turned = self.turns().is_some() && transition.facing != map.facing;
        let facing = if self.turns().is_some() { UP } else { map.facing };
        let is_same_cell = !moved && !has_turned && self.facing_in(before) == Some(facing);
        let faced = ahead(before, facing).zip(ahead(&map.codes, facing)).filter(|_| is_same_cell);
        let offset = way.filter(|_| *moved).map_or((0, 0), |way| MOVES[way]);
        let is_far = |cell: usize| crate::Metric::Manhattan.distance(self.offset(cell)) > 1;
        let out_of_reach = self.overlap(before, &map.codes, offset).filter(|(cell, ..)| !has_turned && is_far(*cell));
        let out_of_reach: Vec<_> = out_of_reach.collect();

        let ids = self.beside_grid(before);
        let classes = &mut self.terrain.classes;
        if let Some(class) = walked {
            let kin = classes.iter_mut().zip(&self.kin).filter(|(_, kind)| **kind == self.kin[class]);
            kin.for_each(|(class, _)| class.walked.add(*moved && !died));
        }
        if let Some((old, new)) = faced {
            let cleared = old != new && classes[new].is_walkable();
            classes[old].cleared.add(cleared);
            classes[old].clearing.learn(*action, &ids, cleared);
        }
        for (_, old, new) in out_of_reach {
            classes[usize::from(old)].changed.add(old != new);
        }
    }

    /// Learns the classes' names from a scene of `map`'s latest view: each name with the steps to its nearest cell.
    pub fn learn_names(&mut self, map: &EpisodeMap, nearby: &[(String, u32)]) {
        let nearest = self.nearest_classes(map);
        if !nearest.is_empty() {
            self.terrain.match_names(&nearest, nearby);
        }
    }

    /// For each class, the distance to its nearest cell in `map`'s latest view. Empty before the first view.
    pub(crate) fn nearest_classes(&self, map: &EpisodeMap) -> Vec<Option<u32>> {
        if map.codes.is_empty() {
            return Vec::new();
        }
        let mut nearest = vec![None; self.classes];
        for cell in 0..self.width * self.height {
            if let Some(class) = self.legible(&map.codes, cell, (0, 0)) {
                let distance = self.conventions.metric.distance(self.offset(cell)) as u32;
                let least = nearest[usize::from(class)].get_or_insert(distance);
                *least = distance.min(*least);
            }
        }
        nearest
    }

    /// The cost of the shortest known path to the nearest of `object`, an index into [`Terrain::objects`].
    pub fn distance(&self, map: &EpisodeMap, object: usize) -> Option<u32> {
        Some(map.paths.get(object).copied()??.cost.into())
    }
}
