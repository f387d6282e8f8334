//! The situations that a run has had answered, and the search for the nearest.
//!
//! Neighbours come from here and not from the cache file, which other runs and a killed self also write to.

use serde::{Deserialize, Serialize};

use super::counts::VerdictCounts;

/// How much farther an answer is if it was news there and is already reached here.
const STALE: u32 = 4;

/// A situation as a set of facts, a bit for each.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Facts(Vec<u64>);

/// A situation's facts as the memory knew them when it was looked up.
pub(super) struct Key {
    known: Facts,
    /// How many of its facts no answer has.
    unknown: u32,
}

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
    pub judged: VerdictCounts,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Memory {
    /// The fact of each bit.
    facts: Vec<String>,
    answers: Vec<Answer>,
}

impl Memory {
    pub fn key(&self, facts: &[String]) -> Key {
        let mut key = Key { known: Facts::default(), unknown: 0 };
        for fact in facts {
            let Some(bit) = self.facts.iter().position(|known| known == fact) else {
                key.unknown += 1;
                continue;
            };
            let words = &mut key.known.0;
            words.resize(words.len().max(bit / 64 + 1), 0);
            words[bit / 64] |= 1 << (bit % 64);
        }
        key
    }

    /// Gives each new fact a bit. Only answered situations get here, so the budget bounds the memory.
    pub fn learn(&mut self, facts: &[String]) -> Facts {
        for fact in facts {
            if !self.facts.contains(fact) {
                self.facts.push(fact.clone());
            }
        }
        self.key(facts).known
    }

    /// Forgets the situations that got no goal, so that they are asked about again.
    pub fn forget_failures(&mut self) {
        self.answers.retain(|answer| !answer.goals.is_empty());
    }

    pub fn insert(&mut self, answer: Answer) {
        self.answers.push(answer);
    }

    pub fn get(&self, key: &Key) -> Option<&Answer> {
        self.answers.iter().find(|answer| key.unknown == 0 && answer.facts == key.known)
    }

    /// The nearest answer with a goal that `accepts` passes, and its distance. The oldest wins a tie.
    pub fn nearest(&self, key: &Key, unreached: &[String], accepts: impl Fn(&str) -> bool) -> Option<(u32, &Answer)> {
        let mut best: Option<(u32, &Answer)> = None;
        for answer in &self.answers {
            let to_beat = best.map_or(u32::MAX, |best| best.0);
            let mut distance = answer.facts.distance(&key.known) + key.unknown;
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
