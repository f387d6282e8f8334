//! The game of Crafter, wired in.

mod domain;
mod env;
mod game;
mod guide;
pub mod rules;
mod scene;
mod script;
mod wording;

pub use domain::{domain, domain_for};
pub use env::{picture, task, textures};
pub use game::game;
pub(crate) use game::game_setting;
pub use guide::guides;
pub use scene::scene;
pub use script::ScriptedPlayer;
