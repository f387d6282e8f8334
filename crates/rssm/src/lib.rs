#![doc = include_str!("../README.md")]
#![forbid(unsafe_code)]

mod belief;
mod config;
mod decoder;
mod features;
pub mod grid;
mod heads;
mod loss;
mod model;
mod observation;
mod prior;
mod replay;
mod space;
mod training;

pub use belief::Belief;
pub use config::RssmConfig;
pub use fused_nn::{Error, Result};
pub use heads::{Language, Outcomes};
pub use loss::{Loss, Sequences};
pub use model::{State, WorldModel};
pub use observation::{Frame, Observation};
pub use replay::{Action, Replay, ReplayConfig, ReplayShape, Transition};
pub use space::{Field, Space};
pub use training::{Batch, ModelTrainer};
