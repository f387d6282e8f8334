//! What each class of cell is and does, learned from play.

use serde::{Deserialize, Serialize};

use crate::clearing::Clearing;
use crate::readout::Readouts;

/// The most names that are matched with classes. Later ones are ignored.
pub(crate) const MOST_NAMES: usize = 256;
/// The cost of a path through a cell that must be cleared first: turn, clear, step.
const CLEARING_COST: u8 = 3;

/// How often something held, out of how often it was tested.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(crate) struct Trials {
    held: u32,
    pub tested: u32,
}

impl Trials {
    pub fn add(&mut self, held: bool) {
        if self.tested == u32::MAX {
            self.held /= 2;
            self.tested /= 2;
        }
        self.held += u32::from(held);
        self.tested += 1;
    }

    pub fn exceeds(self, percent: u64) -> bool {
        100 * u64::from(self.held) > percent * u64::from(self.tested)
    }
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Class {
    /// A step towards such a cell moved the agent, and it lived.
    pub walked: Trials,
    /// The faced cell became one that can be walked on.
    pub cleared: Trials,
    #[serde(default)]
    pub clearing: Clearing,
    /// A cell out of the agent's reach held another class a step later.
    pub changed: Trials,
    /// The frames that showed it.
    frames: u64,
    /// For each name, the frames in which the scene gave that name the distance of this class's nearest cell.
    matches: Vec<u64>,
    /// The name that it goes by.
    pub name: Option<usize>,
}

impl Class {
    pub fn is_walkable(&self) -> bool {
        self.walked.exceeds(50)
    }

    /// Whether it moves about, as a creature does, so that a remembered position goes stale.
    pub fn is_mobile(&self) -> bool {
        self.changed.exceeds(12)
    }

    /// The cost of a path through it for an agent that sees `ids` beside the grid, or `None` if it blocks the way.
    pub fn cost(&self, ids: &[u8]) -> Option<u8> {
        if self.is_walkable() || self.is_mobile() {
            return Some(1);
        }
        (self.cleared.exceeds(1) && self.clearing.obstacle(ids).is_none()).then_some(CLEARING_COST)
    }
}

/// Statistics of each class of a grid: whether it can be walked on or cleared, whether it moves, and its name.
#[derive(Clone, Serialize, Deserialize)]
pub struct Terrain {
    pub(crate) classes: Vec<Class>,
    /// The objects that can be pointed at, and then every other name that a scene has used.
    pub(crate) names: Vec<String>,
    pub(crate) objects: usize,
    /// For each name, the scenes that used it.
    mentions: Vec<u64>,
    #[serde(default)]
    pub(crate) readouts: Option<Readouts>,
}

impl Terrain {
    pub(crate) fn new(classes: usize, objects: &[String]) -> Self {
        let classes = vec![Class::default(); classes];
        Self {
            classes,
            names: objects.into(),
            objects: objects.len(),
            mentions: vec![0; objects.len()],
            readouts: None,
        }
    }

    pub(crate) fn is_whole(&self, classes: usize) -> bool {
        let names = self.names.len();
        let is_whole = |class: &Class| class.matches.len() <= names && class.name.is_none_or(|name| name < names);
        self.classes.len() == classes
            && self.objects <= names
            && names <= MOST_NAMES
            && self.mentions.len() == names
            && self.classes.iter().all(is_whole)
    }

    /// The names of the objects that can be pointed at.
    pub fn objects(&self) -> &[String] {
        &self.names[..self.objects]
    }

    /// The name that scenes give to cells of `class`, if that has been learned.
    pub fn name(&self, class: u8) -> Option<&str> {
        Some(&self.names[self.classes.get(usize::from(class))?.name?])
    }

    /// Whether cells of `class` have been found to be walkable.
    pub fn is_walkable(&self, class: u8) -> bool {
        self.classes.get(usize::from(class)).is_some_and(Class::is_walkable)
    }

    pub(crate) fn name_index(&mut self, name: &str) -> Option<usize> {
        let plain = |byte: u8| if byte == b' ' { b'_' } else { byte.to_ascii_lowercase() };
        let is_same =
            |known: &String| known.len() == name.len() && known.bytes().map(plain).eq(name.bytes().map(plain));
        self.names.iter().position(is_same).or_else(|| {
            if let Some(spare) = self.names.iter().position(String::is_empty) {
                self.names[spare] = name.into();
                return Some(spare);
            }
            (self.names.len() < MOST_NAMES).then(|| {
                self.names.push(name.into());
                self.mentions.push(0);
                self.names.len() - 1
            })
        })
    }

    /// Matches the names of a scene with the classes of its frame, by the distance to the nearest of each.
    ///
    /// A class takes the name that agrees with it in most of its frames. Of equal ones it takes the rarest, so a class
    /// is usually named right at first sight.
    pub(crate) fn match_names(&mut self, nearest: &[Option<u32>], nearby: &[(String, u32)]) {
        let mut named = Vec::with_capacity(nearby.len());
        for (name, distance) in nearby {
            if let Some(index) = self.name_index(name) {
                self.mentions[index] += 1;
                named.push((index, *distance));
            }
        }
        for (class, nearest) in self.classes.iter_mut().zip(nearest) {
            let Some(nearest) = nearest else { continue };
            class.frames += 1;
            class.matches.resize(self.names.len(), 0);
            for &(index, _) in named.iter().filter(|(_, distance)| distance == nearest) {
                class.matches[index] += 1;
            }
            let rank = |&index: &usize| (class.matches[index], std::cmp::Reverse(self.mentions[index]));
            class.name =
                (0..self.names.len()).max_by_key(rank).filter(|&index| 2 * class.matches[index] > class.frames);
        }
    }
}
