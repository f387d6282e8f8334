//! An agent at play in real episodes.

mod acting;
mod actor;
mod player;
mod replay;
mod snapshot;
mod sources;
mod state;
mod trials;

pub use actor::Actor;
pub use player::Player;
pub(crate) use replay::ReplayStep;
pub(crate) use state::PlayerState;
