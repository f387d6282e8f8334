//! How a class of cell is cleared, and when it cannot be.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::terrain::Trials;

/// An id rules clearing out after so many tries, while at most this fraction of them have worked.
const LEAST_TRIES: u32 = 8;
const MOST_PERCENT: u64 = 5;

/// The conditions are the observation's ids beside the grid, such as the count of a tool. So no rules are needed.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Clearing {
    /// How often each action has cleared such a cell.
    by_action: BTreeMap<usize, u64>,
    /// For each slot and each id there, how often the usual action has worked.
    by_id: Vec<BTreeMap<u8, Trials>>,
}

impl Clearing {
    /// The action that has cleared such cells most often.
    pub fn action(&self) -> Option<usize> {
        self.by_action.iter().max_by_key(|(_, count)| **count).map(|(action, _)| *action)
    }

    /// The slot whose id among `ids` rules clearing out on the most evidence, if any does.
    pub fn obstacle(&self, ids: &[u8]) -> Option<usize> {
        let trials = self.by_id.iter().zip(ids).enumerate().filter_map(|(slot, (all, id))| Some((slot, *all.get(id)?)));
        let ruled_out = trials.filter(|(_, trials)| trials.tested >= LEAST_TRIES && !trials.exceeds(MOST_PERCENT));
        ruled_out.max_by_key(|(_, trials)| trials.tested).map(|(slot, _)| slot)
    }

    /// Learns that `action`, taken while facing such a cell and seeing `ids`, has `cleared` it or not.
    pub fn learn(&mut self, action: usize, ids: &[u8], cleared: bool) {
        if cleared {
            *self.by_action.entry(action).or_default() += 1;
        }
        if self.action() != Some(action) {
            return;
        }
        // A failure that one id already explains is no evidence against the others.
        let cause = self.obstacle(ids).filter(|_| !cleared);
        self.by_id.resize_with(ids.len(), BTreeMap::new);
        for (slot, &id) in ids.iter().enumerate().filter(|(slot, _)| cause.is_none_or(|cause| cause == *slot)) {
            self.by_id[slot].entry(id).or_default().add(cleared);
        }
    }
}
