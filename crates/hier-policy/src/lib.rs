#![doc = include_str!("../README.md")]
#![forbid(unsafe_code)]

mod action_critic;
mod actor_critic;
mod autoencoder;
mod config;
mod experience;
mod head;
pub mod hindsight;
mod learner;
mod likeliest;
pub mod maths;
mod off_policy;
mod policy;
mod replayed;
mod rollout;
mod samples;
mod segments;
mod skills;
mod training;
mod view;

pub use autoencoder::GoalAutoencoder;
pub use config::{ActionCriticConfig, GoalConfig, LevelConfig, PolicyConfig, Schedule};
pub use experience::Experience;
pub use fused_nn::{Error, Result};
pub use off_policy::Transitions;
pub use policy::{Policy, Step};
pub use replayed::Replayed;
pub use rollout::{Rollout, Source};
pub use skills::{Choice, SkillManager, SkillTrainer};
pub use training::{Metrics, PolicyTrainer};
pub use view::{ActOptions, PolicyShape, Renew, View};
