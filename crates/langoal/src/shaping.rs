//! Reward shaping from a task's domain.

use plan_verify::{Domain, State};

use crate::GroundingConfig;

/// `Φ = vital_reward * Σ √level - item_reward * Σ max(0, needed - held)`, over the vitals and the items that
/// unreached goals still need.
///
/// A step is paid `Φ(s') - Φ(s)`. That sums to zero around any cycle of states, so it cannot be farmed.
pub(crate) fn potential(domain: &Domain, state: &State, config: &GroundingConfig) -> f32 {
    let lacking: u32 = domain
        .still_needed(state)
        .iter()
        .map(|(item, needed)| needed.saturating_sub(state.count(item)))
        .fold(0, u32::saturating_add);
    let vitality: f32 = domain.vitals().map(|(vital, _)| (state.count(vital) as f32).sqrt()).sum();
    config.vital_reward * vitality - config.item_reward * lacking as f32
}
