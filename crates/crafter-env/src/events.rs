//! What a step reports.

use std::fmt;

use crate::{Achievement, Direction};

/// The outcome of one action.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Step {
    /// A tenth of the change in health, plus 1 if anything was unlocked.
    pub reward: f64,
    /// The player died.
    pub terminated: bool,
    /// The player reached the time limit alive.
    pub truncated: bool,
    /// What the player did.
    pub events: Events,
}

impl Step {
    /// Whether the episode ended, either way.
    pub fn done(&self) -> bool {
        self.terminated || self.truncated
    }
}

/// What the player did in a step.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Events {
    /// The achievements whose count rose, repeats included. A count rises by one a step at most.
    pub achieved: AchievementSet,
    /// Those of `achieved` that are new in this episode.
    pub unlocked: AchievementSet,
    /// The way that the player moved, if onto another tile. A turn on the spot is no move.
    pub moved: Option<Direction>,
}

/// A set of achievements, in a machine word.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct AchievementSet(u32);

impl AchievementSet {
    /// Whether it holds this one.
    pub fn contains(self, achievement: Achievement) -> bool {
        self.0 >> achievement.index() & 1 == 1
    }

    /// Adds one.
    pub fn insert(&mut self, achievement: Achievement) {
        self.0 |= 1 << achievement.index();
    }

    /// How many it holds.
    pub fn len(self) -> usize {
        self.0.count_ones() as usize
    }

    /// Whether it holds none.
    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    /// Its members, in the order of [`Achievement::ALL`].
    pub fn iter(self) -> impl Iterator<Item = Achievement> {
        Achievement::ALL.into_iter().filter(move |&achievement| self.contains(achievement))
    }
}

impl FromIterator<Achievement> for AchievementSet {
    fn from_iter<I: IntoIterator<Item = Achievement>>(achievements: I) -> Self {
        let mut set = Self::default();
        achievements.into_iter().for_each(|achievement| set.insert(achievement));
        set
    }
}

impl fmt::Debug for AchievementSet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.iter()).finish()
    }
}
