#![doc = include_str!("../README.md")]
#![forbid(unsafe_code)]

mod cells;
mod clearing;
mod codebook;
mod conventions;
mod map;
mod navigator;
mod patterns;
mod pointer;
mod readout;
mod route;
mod sight;
mod terrain;
#[cfg(test)]
mod tests;
mod view;

pub use cells::Cell;
pub use codebook::{Codebook, Reading, Tiling};
pub use conventions::{Conventions, Metric};
pub use fused_nn::{Error, Result};
pub use map::EpisodeMap;
pub use navigator::{GridTransition, Navigator};
pub use pointer::Pointer;
pub use route::{Place, Route};
pub use terrain::Terrain;
pub use view::ViewOptions;
