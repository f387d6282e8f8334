//! Reinforcement learning guided by a language model: LanGoal and LLMV-AgE.

mod scene;

pub use scene::Scene;
