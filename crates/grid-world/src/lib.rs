#![doc = include_str!("../README.md")]
#![forbid(unsafe_code)]

mod clearing;
mod codebook;
mod conventions;
mod map;
mod navigator;
mod patterns;
mod pointer;
mod readout;
mod sight;
mod terrain;
#[cfg(test)]
mod tests;
mod view;

pub use codebook::{Codebook, Reading, Tiling};
pub use conventions::{Conventions, Metric};
pub use fused_nn::{Error, Result};
pub use map::EpisodeMap;
pub use navigator::{Navigator, Stride};
pub use pointer::Pointer;
pub use terrain::Terrain;
pub use view::ViewOptions;
