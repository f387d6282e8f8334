//! The situations in which actions are taken, and the conditions that they may meet.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// The counts of an item that situations tell apart.
pub(super) const LEVELS: [u32; 4] = [1, 2, 4, 8];
/// A table ignores new situations beyond this many.
const MOST_SITUATIONS: usize = 50_000;

/// The places of the ones in `set`.
pub(super) fn members(set: u64) -> impl Iterator<Item = usize> {
    (0..u64::BITS as usize).filter(move |&place| has(set, place))
}

pub(super) fn has(set: u64, place: usize) -> bool {
    set >> place & 1 == 1
}

pub(super) fn set_of(places: impl IntoIterator<Item = usize>) -> u64 {
    places.into_iter().fold(0, |set, place| set | 1 << place)
}

/// Sets of items, things and goals, with a bit for each.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) struct Situation {
    pub faced: Option<usize>,
    /// For each of the [`LEVELS`], the items of which so many are held.
    pub held: [u64; LEVELS.len()],
    /// The items of which fewer are held than have ever been.
    pub short: u64,
    pub near: u64,
    pub done: u64,
    /// Only in a method's failures: the things that were no further away than at one of its successes.
    #[serde(default)]
    pub within: u64,
}

impl Situation {
    /// What the two have in common, with the faced thing of this one.
    pub fn and(self, other: &Self) -> Self {
        Self {
            faced: self.faced,
            held: std::array::from_fn(|level| self.held[level] & other.held[level]),
            short: self.short & other.short,
            near: self.near & other.near,
            done: self.done & other.done,
            within: self.within & other.within,
        }
    }

    /// How many of `item` are held at least.
    pub fn count(&self, item: usize) -> u32 {
        LEVELS
            .into_iter()
            .zip(self.held)
            .filter(|&(_, held)| has(held, item))
            .map(|(count, _)| count)
            .max()
            .unwrap_or(0)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum Condition {
    /// An item, and an index into [`LEVELS`].
    Holds(usize, usize),
    /// Fewer of the item than its limit.
    Short(usize),
    Near(usize),
    /// One of a set of things is faced.
    Faces(u64),
    After(usize),
    /// A thing that serves from further away than is near.
    Within(usize),
}

impl Condition {
    pub fn is_met(self, situation: &Situation) -> bool {
        match self {
            Self::Holds(item, level) => has(situation.held[level], item),
            Self::Short(item) => has(situation.short, item),
            Self::Near(thing) => has(situation.near, thing),
            Self::Within(thing) => has(situation.within, thing),
            Self::Faces(things) => situation.faced.is_some_and(|thing| has(things, thing)),
            Self::After(goal) => has(situation.done, goal),
        }
    }
}

/// How often something was tried in each situation.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(from = "Vec<(Situation, u64)>", into = "Vec<(Situation, u64)>")]
pub(super) struct Tries(BTreeMap<Situation, u64>);

impl From<Vec<(Situation, u64)>> for Tries {
    fn from(entries: Vec<(Situation, u64)>) -> Self {
        let mut tries = Self::default();
        entries.into_iter().for_each(|(situation, times)| tries.add(situation, times));
        tries
    }
}

impl From<Tries> for Vec<(Situation, u64)> {
    fn from(tries: Tries) -> Self {
        tries.iter().collect()
    }
}

impl Tries {
    pub fn add(&mut self, situation: Situation, times: u64) {
        if self.0.len() < MOST_SITUATIONS || self.0.contains_key(&situation) {
            let total = self.0.entry(situation).or_default();
            *total = total.saturating_add(times);
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = (Situation, u64)> {
        self.0.iter().map(|(situation, times)| (*situation, *times))
    }

    /// The tries that met all of `conditions`.
    pub fn meeting(&self, conditions: &[Condition]) -> u64 {
        let met = self.0.iter().filter(|(situation, _)| conditions.iter().all(|condition| condition.is_met(situation)));
        met.map(|(_, times)| times).sum()
    }
}
