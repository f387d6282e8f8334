#![doc = include_str!("../README.md")]
#![forbid(unsafe_code)]

mod belief;
mod config;
mod decoder;
mod heads;
mod loss;
mod model;
mod prior;
mod replay;
mod scaler;
mod training;

pub use belief::Belief;
pub use config::RssmConfig;
pub use fused_nn::{Error, Result};
pub use heads::{Language, Outcomes};
pub use loss::{Loss, Sequences};
pub use model::{State, WorldModel};
pub use obs_space::{Field, Frame, Observation, Space};
pub use replay::{Action, Replay, ReplayConfig, ReplayShape, Transition};
pub use scaler::Scaler;
pub use training::{Batch, ModelTrainer, Posterior};
