//! Which goals come with which.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// A goal implies another if that was reached in at least this fraction of the steps that reached it.
const LEAST_FRACTION: f64 = 0.9;

/// Learns which goals are reached whenever another is, as being at the stove is whenever a pan is heated.
///
/// The implied goal is usually far more frequent, so its values are good long before the rare goal's. Wanting both
/// leads the agent to where the rare one can be learned.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ImpliedGoals {
    /// For each goal, how many steps reached it together with each goal, itself included.
    together: BTreeMap<usize, BTreeMap<usize, u64>>,
}

impl ImpliedGoals {
    /// Counts the goals that one step `reached`.
    pub fn observe(&mut self, reached: &[usize]) {
        for &goal in reached {
            let counts = self.together.entry(goal).or_default();
            reached.iter().for_each(|&other| *counts.entry(other).or_default() += 1);
        }
    }

    /// The other goals that `goal` implies, or `None` if it has never been reached.
    pub fn of(&self, goal: usize) -> Option<Vec<usize>> {
        let counts = self.together.get(&goal)?;
        let least = LEAST_FRACTION * *counts.get(&goal)? as f64;
        let implied = counts.iter().filter(|&(&other, &count)| other != goal && count as f64 >= least);
        Some(implied.map(|(&other, _)| other).collect())
    }
}
