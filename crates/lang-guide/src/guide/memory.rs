//! The situations that a run has had answered, and the search for the nearest.
//!
//! Neighbours come from here and not from the cache file, which other runs and a killed self also write to.

use serde::{Deserialize, Serialize};

use super::counts::Judged;
use crate::Situation;

/// How much farther an answer is if it was news there and is already reached here.
const STALE: u32 = 4;

/// A situation as a set of facts, a bit for each.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Facts(Vec<u64>);

impl Facts {
    /// How many facts hold in one and not in the other.
    fn distance(&self, other: &Self) -> u32 {
        let word = |facts: &Self, i: usize| facts.0.get(i).copied().unwrap_or(0);
        (0..self.0.len().max(other.0.len())).map(|i| (word(self, i) ^ word(other, i)).count_ones()).sum()
    }
}

/// What came of asking about a situation.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Answer {
    pub facts: Facts,
    pub goals: Vec<String>,
    /// Whether one of the goals was unreached.
    pub was_news: bool,
    pub ranked: bool,
    pub judged: Judged,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Memory {
    /// The fact of each bit.
    facts: Vec<String>,
    answers: Vec<Answer>,
}

impl Memory {
    pub fn facts(&mut self, situation: &Situation) -> Facts {
        let Situation { status, inventory, nearby, unreached, .. } = situation;
        let mut words = Vec::new();
        for (kind, phrases) in [("is", status), ("has", inventory), ("sees", nearby), ("lacks", unreached)] {
            for fact in phrases.iter().map(|phrase| format!("{kind} {phrase}")) {
                let bit = self.facts.iter().position(|known| *known == fact).unwrap_or_else(|| {
                    self.facts.push(fact);
                    self.facts.len() - 1
                });
                words.resize(words.len().max(bit / 64 + 1), 0);
                words[bit / 64] |= 1 << (bit % 64);
            }
        }
        Facts(words)
    }

    pub fn insert(&mut self, answer: Answer) {
        self.answers.push(answer);
    }

    pub fn get(&self, facts: &Facts) -> Option<&Answer> {
        self.answers.iter().find(|answer| answer.facts == *facts)
    }

    /// The nearest answer with a goal that `accepts` passes, and its distance. The oldest wins a tie.
    pub fn nearest(
        &self,
        facts: &Facts,
        unreached: &[String],
        accepts: impl Fn(&str) -> bool,
    ) -> Option<(u32, &Answer)> {
        let mut best: Option<(u32, &Answer)> = None;
        for answer in &self.answers {
            let to_beat = best.map_or(u32::MAX, |best| best.0);
            let mut distance = answer.facts.distance(facts);
            if distance >= to_beat || !answer.goals.iter().any(|goal| accepts(goal)) {
                continue;
            }
            if answer.was_news && !answer.goals.iter().any(|goal| unreached.contains(goal) && accepts(goal)) {
                distance += STALE;
            }
            if distance < to_beat {
                best = Some((distance, answer));
            }
        }
        best
    }
}
