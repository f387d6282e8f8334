//! When goals are renewed, what each step is captioned, and what it is paid (r_LLM).

mod captions;
mod clock;
mod expected;
mod novelty;
#[cfg(test)]
mod tests;
mod tracker;

pub(crate) use captions::{Captioner, Events};
pub use clock::GoalRules;
pub(crate) use expected::{ExpectedPayouts, nearest_caption};
pub(crate) use novelty::Novelty;
pub(crate) use tracker::{GoalCounts, GoalState, Segment, TrackerState};
pub use tracker::{GoalTracker, Tracked};
