#![doc = include_str!("../README.md")]
#![forbid(unsafe_code)]

// What `rssm` and `grid-world` share of the encoder's inputs. It is no part of the stable interface.
#[doc(hidden)]
pub mod features;
#[doc(hidden)]
pub mod geometry;
mod observation;
mod space;

pub use fused_nn::{Error, Result};
pub use observation::{Frame, Observation};
pub use space::{Field, Space};
