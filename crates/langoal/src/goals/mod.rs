//! Where goals come from, when they end, and how each real step is captioned and rewarded under them.

mod captions;
mod clock;
mod expected;
mod experiments;
mod guide;
mod novelty;
mod orders;
mod reset;
mod skills;
mod source;
#[cfg(test)]
mod tests;
mod tracker;

use captions::{Captioner, Events};
pub use clock::GoalRules;
pub(crate) use expected::expected_goals;
pub(crate) use experiments::Experiments;
pub(crate) use guide::{Reader, SharedGuide, SharedReader};
use novelty::Novelty;
pub(crate) use orders::Orders;
pub(crate) use reset::AdaptiveReset;
pub(crate) use skills::{Offer, SkillChoice};
pub(crate) use source::{GoalSource, Protocol, Request, Situation};
pub(crate) use tracker::TrackerState;
pub use tracker::{GoalTracker, Tracked};
