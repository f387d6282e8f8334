//! Reinforcement learning guided by a language model: LanGoal and LLMV-AgE.

#[cfg(feature = "crafter")]
pub mod crafter;
mod scene;

pub use scene::Scene;
