#![doc = include_str!("../README.md")]
#![forbid(unsafe_code)]

mod batch;
mod config;
mod creatures;
mod error;
mod events;
mod game;
mod names;
mod noise;
mod player;
mod population;
mod random;
mod render;
pub mod rules;
mod score;
mod snapshot;
mod stats;
mod terrain;
mod view;
mod world;

pub use batch::{Batch, Observations, Outcomes};
pub use config::Config;
pub use error::Error;
pub use events::{AchievementSet, Events, Step};
pub use game::Game;
pub use names::{Achievement, Action, Cell, Creature, Direction, Item, Material};
pub use render::{Picture, Renderer, Textures};
pub use rules::Rules;
pub use score::{Summary, score};
pub use stats::{EpisodeStats, StatsWriter};
pub use view::{Sighting, SymbolicView};
