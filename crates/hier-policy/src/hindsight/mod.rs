//! Goal-conditioned action values, learned in hindsight.
//!
//! A step reports which goals it reached, whichever was asked for, so every replayed step teaches every goal.
//! `Q(s, a, g)` is the expected `γⁿ`, where `n` counts the steps after `a` until `g` is reached. One network gives it
//! for all actions and goals, as the sigmoid of a goal's value plus an action's advantage. It is trained by
//! cross-entropy on Q(λ) returns, with no target network.
//!
//! [`Hindsight::evaluate`] gives [`Values`], which act alone or advise a [`Policy`](crate::Policy). A
//! [`HindsightReplay`] keeps the steps, and a [`HindsightTrainer`] learns from its [`Windows`].

mod config;
mod implied;
mod layout;
mod network;
mod replay;
mod training;
mod values;

pub use config::{HindsightConfig, HindsightShape};
pub use implied::ImpliedGoals;
pub use layout::Action;
pub use network::Hindsight;
pub use replay::{HindsightReplay, Transition};
pub use training::{HindsightTrainer, Windows};
pub use values::{Advice, Values};
