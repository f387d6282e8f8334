//! An agent at play, in real episodes and inside its world model.

mod actor;
mod alone;
mod collect;
mod experiments;
mod imagination;
mod perception;
mod player;
mod rewards;
mod skills;
mod source;
mod state;
mod trials;

pub use actor::Actor;
pub use collect::Collected;
pub(crate) use collect::check_stop;
pub(crate) use imagination::imagine;
pub use perception::Perception;
pub use player::Player;
pub(crate) use source::SharedGuide;
pub(crate) use state::PlayerState;
