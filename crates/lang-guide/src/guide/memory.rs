//! The questions that a run has had answered.
//!
//! They come from here and not from the cache file, which other runs and a killed self also write to.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::counts::VerdictCounts;

/// A hash of the facts of a question, in any order.
pub(super) type Key = [u8; 16];
pub(super) type Memory = BTreeMap<Key, Answer>;

pub(super) fn key(mut facts: Vec<String>) -> Key {
    facts.sort_unstable();
    facts.dedup();
    let digest = Sha256::digest(facts.join("\0"));
    std::array::from_fn(|byte| digest[byte])
}

/// What came of asking.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Answer {
    pub goals: Vec<String>,
    /// Whether the student has learned from it.
    pub is_taught: bool,
    pub ranked: bool,
    pub judged: VerdictCounts,
}
