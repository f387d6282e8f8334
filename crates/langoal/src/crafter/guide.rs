//! The guides for Crafter.

use candle_core::Device;
use plan_verify::Verifier;

use super::rules::Planner;
use crate::guide::{Guide, GuideBuilder, GuideConfig, GuideError};

/// Crafter's domain, its description for a language model, and its tuned planner as `rules`.
pub fn guides() -> GuideBuilder {
    guides_for(Verifier::new(super::domain()), false)
}

pub(super) fn guides_for(verifier: Verifier, early_sleep: bool) -> GuideBuilder {
    GuideBuilder::new(verifier)
        .setting("You guide the player of Crafter, a 2D survival game much like Minecraft.")
        .low_vitals(3)
        .planner_from(move |verifier| {
            let planner = Planner::for_rules(verifier.clone()).with_early_sleep(early_sleep);
            move |scene: &_, goals| planner.plan(scene, goals)
        })
}

/// The guide that `config` describes. `seed` is for its random choices, and `device` is where a local model runs.
pub fn guide(config: &GuideConfig, seed: u64, device: &Device) -> Result<Box<dyn Guide>, GuideError> {
    guides().build(config, seed, device)
}
