#![doc = include_str!("../README.md")]
#![forbid(unsafe_code)]

mod belief;
mod config;
mod decoder;
mod heads;
mod loss;
mod model;
mod planning;
mod prior;
mod replay;
mod stored;
mod training;
mod trajectory;

pub use belief::Belief;
pub use config::RssmConfig;
pub use fused_nn::{Error, Result};
pub use heads::{Language, Outcomes};
pub use loss::{Loss, Sequences};
pub use model::{Encoder, State, WorldModel};
pub use obs_space::{Field, Frame, Observation, Space};
pub use planning::Cem;
pub use replay::{Action, Replay, ReplayConfig, ReplayShape, Transition};
pub use training::{Batch, ModelTrainer, Posterior};
pub use trajectory::{Prediction, Trajectory};
