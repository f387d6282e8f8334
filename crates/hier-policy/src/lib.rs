#![doc = include_str!("../README.md")]
#![forbid(unsafe_code)]

mod actor_critic;
mod autoencoder;
mod config;
mod learner;
pub mod maths;
mod policy;
mod rollout;
mod training;

pub use config::{GoalConfig, LevelConfig, PolicyConfig, Schedule};
pub use fused_nn::{Error, Result};
pub use policy::{Control, Policy, PolicyShape, Renew, Step, View};
pub use rollout::{Experience, Rollout};
pub use training::{Metrics, PolicyTrainer};
