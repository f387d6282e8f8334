//! What a guide counts, and how it stores its state.

use std::collections::BTreeMap;

use plan_verify::Verdict;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::GuideError;
use crate::Usage;

/// Where a question's goals came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Source {
    Rules,
    Model,
    Cache,
    Ranked,
    Student,
    Fallback,
    None,
}

/// In the order of [`Source`].
const SOURCES: [&str; 7] = ["rules", "model", "cache", "ranked", "student", "fallback", "none"];

impl Source {
    pub fn name(self) -> &'static str {
        SOURCES[self as usize]
    }
}

/// The verifier's view of some answers: how many goals were proposed, valid and feasible.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(super) struct VerdictCounts {
    first: [u64; 3],
    last: [u64; 3],
    corrected: u64,
}

impl VerdictCounts {
    /// Sums up the rounds of one question.
    pub fn of(transcript: &[Vec<Verdict>]) -> Self {
        let count = |verdicts: &Vec<Verdict>| {
            let valid = verdicts.iter().filter(|verdict| verdict.is_valid()).count();
            let feasible = verdicts.iter().filter(|verdict| verdict.feasible).count();
            [verdicts.len().max(1), valid, feasible].map(|count| count as u64)
        };
        let [first, last] = [transcript.first(), transcript.last()].map(|round| round.map(count).unwrap_or_default());
        Self { first, last, corrected: u64::from(first[2] == 0 && last[2] > 0) }
    }
}

/// The totals behind [`Guide::counts`](super::Guide::counts).
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Counts {
    sources: [u64; SOURCES.len()],
    judged: VerdictCounts,
    pub budget_used: u64,
    pub usage: Usage,
}

impl Counts {
    /// Counts one question.
    pub fn add(&mut self, source: Source, judged: VerdictCounts) {
        self.sources[source as usize] += 1;
        for i in 0..3 {
            self.judged.first[i] += judged.first[i];
            self.judged.last[i] += judged.last[i];
        }
        self.judged.corrected += judged.corrected;
    }

    pub fn questions(&self) -> u64 {
        self.sources.iter().sum()
    }

    /// Counts a question that was answered with so many useful goals, which are valid and feasible by definition.
    pub fn add_useful(&mut self, goals: usize) {
        let counts = [goals as u64; 3];
        let source = if goals == 0 { Source::None } else { Source::Rules };
        self.add(source, VerdictCounts { first: counts, last: counts, corrected: 0 });
    }

    /// The stored counts have one slot for goals that no model chose, which here is called `source`.
    pub fn to_map_as(&self, source: &str) -> BTreeMap<String, f64> {
        let mut counts = self.to_map();
        let chosen = counts.insert("source_rules".into(), 0.0).unwrap_or(0.0);
        counts.insert(source.into(), chosen);
        counts
    }

    pub fn to_map(&self) -> BTreeMap<String, f64> {
        let totals = [
            ("questions", self.questions()),
            ("corrected", self.judged.corrected),
            ("budget_used", self.budget_used),
            ("calls", self.usage.calls),
            ("prompt_tokens", self.usage.prompt_tokens),
            ("completion_tokens", self.usage.completion_tokens),
        ];
        let first = ["proposed", "valid", "feasible"].into_iter().zip(self.judged.first);
        let last = ["final_proposed", "final_valid", "final_feasible"].into_iter().zip(self.judged.last);
        let sources = SOURCES.map(|source| format!("source_{source}")).into_iter().zip(self.sources);
        let named = totals.into_iter().chain(first).chain(last).map(|(name, count)| (name.to_owned(), count));
        named.chain(sources).map(|(name, count)| (name, count as f64)).collect()
    }
}

/// `format` names the kind of guide and the version of its state.
pub(super) fn save_state(format: &str, state: &impl Serialize) -> Vec<u8> {
    postcard::to_stdvec(&(format, state)).expect("a guide's state is plain data")
}

pub(super) fn load_state<T: DeserializeOwned>(format: &str, bytes: &[u8]) -> Result<T, GuideError> {
    match postcard::take_from_bytes::<&str>(bytes) {
        Ok((found, rest)) if found == format => {
            postcard::from_bytes(rest).map_err(|cause| GuideError::State(format!("its state is damaged ({cause})")))
        }
        _ => Err(GuideError::State(format!("the saved state is not that of a {format}"))),
    }
}
