//! Which deeds have always come before which.

use serde::{Deserialize, Serialize};

use crate::task::Outcome;

/// What an agent without a domain knows of the way to an order.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Precedence {
    /// For each deed that has been done: a bit for each that was done earlier in every such episode.
    earlier: Vec<Option<u64>>,
    /// A bit for each deed of each environment's episode so far.
    done: Vec<u64>,
}

impl Precedence {
    /// Takes in a step of the environment `row`. Without an `outcome` an episode begins there.
    pub fn observe(&mut self, row: usize, outcome: Option<&Outcome>) {
        self.done.resize(self.done.len().max(row + 1), 0);
        let Some(outcome) = outcome else { return self.done[row] = 0 };
        let before = self.done[row];
        for &deed in outcome.deeds.iter().filter(|&&deed| deed < u64::BITS as usize) {
            self.earlier.resize(self.earlier.len().max(deed + 1), None);
            *self.earlier[deed].get_or_insert(before) &= before;
            self.done[row] |= 1 << deed;
        }
    }

    /// Whether `first` was done in every episode before `second` was.
    pub fn comes_before(&self, first: usize, second: usize) -> bool {
        let earlier = self.earlier.get(second).copied().flatten().unwrap_or(0);
        earlier.checked_shr(first as u32).is_some_and(|bits| bits & 1 == 1)
    }
}
