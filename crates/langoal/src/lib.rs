//! Reinforcement learning guided by a language model: LanGoal and LLMV-AgE.

#[cfg(feature = "crafter")]
pub mod crafter;
pub mod guide;
mod scene;

pub use scene::Scene;
