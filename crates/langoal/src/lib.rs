//! Reinforcement learning guided by a language model: LanGoal and LLMV-AgE.

#[cfg(feature = "crafter")]
pub mod crafter;
pub mod guide;
mod scene;
mod similarity;

pub use scene::Scene;
pub use similarity::EmbeddingSimilarity;
