#![doc = include_str!("../README.md")]
#![forbid(unsafe_code)]

pub mod features;
pub mod geometry;
mod observation;
mod space;

pub use fused_nn::{Error, Result};
pub use observation::{Frame, Observation};
pub use space::{Field, Space};
