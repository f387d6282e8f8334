//! The guides for Crafter.

use plan_verify::Verifier;

use super::rules::Planner;
use crate::config::Config;
use crate::guide::GuideBuilder;

/// Crafter's domain, its description for a language model, and its tuned planner as `rules`.
pub fn guides() -> GuideBuilder {
    guides_for(Verifier::new(super::domain()), false)
}

fn without_planner(verifier: Verifier) -> GuideBuilder {
    GuideBuilder::new(verifier)
        .setting("You guide the player of Crafter, a 2D survival game much like Minecraft.")
        .low_vitals(3)
}

/// The tuned planner knows the game, so an agent with rules of its own does not get it.
pub(super) fn guides_under(verifier: Verifier, config: &Config) -> GuideBuilder {
    if config.takes_task_rules() { guides_for(verifier, config.early_sleep) } else { without_planner(verifier) }
}

fn guides_for(verifier: Verifier, early_sleep: bool) -> GuideBuilder {
    without_planner(verifier).planner(move |verifier| {
        let planner = Planner::for_rules(verifier.clone()).with_early_sleep(early_sleep);
        move |scene: &_, goals| planner.plan(scene, goals)
    })
}
