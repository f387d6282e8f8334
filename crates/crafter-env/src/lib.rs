//! The Crafter benchmark, bit for bit.
#![forbid(unsafe_code)]

mod error;
mod names;
pub mod rules;

pub use error::Error;
pub use names::{Achievement, Action, Cell, Creature, Direction, Item, Material};
