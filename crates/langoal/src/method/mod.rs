//! LanGoal's Algorithm 1. Every agent is a setting of it.
//!
//! ```text
//! while acting:                                                   act.rs
//!     step the environment, and update the posterior s            Eq. 1
//!     every H steps: v = the guide's goal, z ~ manager(s, v)      Eq. 5
//!     a ~ worker(s, z)                                            Eq. 5
//! while training:                                                 learn.rs
//!     update the world model on a batch of replay                 Eq. 2, 3
//!     update the goal autoencoder on its states                   Eq. 4
//!     imagine trajectories from them                              imagine.rs
//!     predict r, r_LLM, r_goal and r_expl                         rewards.rs, Eq. 6
//!     update the manager on segments, and the worker on steps     Eq. 7, 9 to 11
//! ```
//!
//! Beside the paper, `hindsight.rs` teaches every goal's action values from each real step, `relabel.rs` teaches the
//! manager which goal states stand for a goal, and `heads.rs` teaches the agent to expect its guide's goals and its
//! environment's masks. An unguided flat agent with continuous actions can learn them by `off_policy.rs` instead.
//!
//! The equations themselves are in `rssm` (1 to 3) and `hier-policy` (4 to 11). Nothing here knows where goals come
//! from, or what advises the worker's action.
#![doc = include_str!("alignment.md")]

mod act;
mod heads;
mod hindsight;
mod imagine;
mod learn;
mod off_policy;
mod relabel;
mod replayed;
mod rewards;

pub use act::Collected;
pub(crate) use act::check_stop;
pub(crate) use imagine::imagine;
pub use learn::Learner;
#[cfg(test)]
pub(crate) use rewards::ExpectedGuidance;
