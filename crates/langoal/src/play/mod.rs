//! An agent at play, in real episodes and inside its world model.

mod actor;
mod alone;
mod collect;
mod errands;
mod experiments;
mod imagination;
mod inspect;
mod masks;
mod orders;
mod perception;
mod player;
mod rewards;
mod skills;
mod snapshot;
mod source;
mod state;
mod textures;
mod trials;

pub use actor::Actor;
pub use collect::Collected;
pub(crate) use collect::check_stop;
pub(crate) use imagination::imagine;
pub use inspect::Imagined;
pub(crate) use orders::SharedReader;
pub use perception::Perception;
pub use player::Player;
pub(crate) use source::SharedGuide;
pub(crate) use state::PlayerState;
