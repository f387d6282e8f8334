//! The game of Crafter, wired in.

mod domain;
mod env;
mod guide;
pub mod rules;
mod scene;
mod script;
mod wording;

pub use domain::domain;
pub use env::{picture, task, textures};
pub use guide::{guide, guides};
pub use scene::scene;
pub use script::ScriptedPlayer;
