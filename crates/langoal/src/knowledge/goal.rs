//! A goal as an agent holds it.

use std::fmt;

use plan_verify::Name;

/// Something to bring about, such as "collect 3 wood". It displays as such a phrase.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Goal {
    /// What is to be done.
    pub verb: Name,
    /// What it is done to. It may be empty.
    pub object: Name,
    /// How many more times it must happen.
    pub count: u32,
    /// Its text in the vocabulary.
    pub(crate) id: u16,
    /// The deed that achieves it, if any does.
    pub(crate) deed: Option<usize>,
}

impl Goal {
    /// Whether it has happened as often as was asked.
    pub fn is_reached(&self) -> bool {
        self.count == 0
    }

    /// Counts a step with the bits `deeds`, which the environment reported or the agent perceived.
    pub(crate) fn advance(&mut self, deeds: u64) {
        if self.deed.is_some_and(|deed| deeds >> deed & 1 == 1) {
            self.count = self.count.saturating_sub(1);
        }
    }
}

impl fmt::Display for Goal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let count = if self.count > 1 { format!(" {}", self.count) } else { String::new() };
        f.pad(format!("{}{count} {}", self.verb, self.object).trim_end())
    }
}
