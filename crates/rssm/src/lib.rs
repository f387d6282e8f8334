#![doc = include_str!("../README.md")]
#![forbid(unsafe_code)]

mod config;
mod decoder;
mod heads;
mod loss;
mod model;
mod prior;
mod space;

pub use config::RssmConfig;
pub use fused_nn::{Error, Result};
pub use heads::{Language, Outcomes};
pub use loss::{Loss, Sequences};
pub use model::{State, WorldModel};
pub use space::{Field, Space};
