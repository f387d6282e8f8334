//! Reinforcement learning guided by a language model: LanGoal and LLMV-AgE.
