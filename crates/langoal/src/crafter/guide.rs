//! The guides for Crafter.

use std::collections::BTreeMap;

use candle_core::Device;
use plan_verify::Verifier;

use super::rules::Planner;
use crate::Scene;
use crate::guide::{Counts, Fallback, Guide, GuideConfig, GuideError, GuideKind, Judged, ModelGuide, Source};
use crate::guide::{load_state, save_state};

const SETTING: &str = "You guide the player of Crafter, a 2D survival game much like Minecraft.";
const STATE_FORMAT: &str = "rule-based guide, version 1";

/// The guide that `config` describes. `seed` is for a local model's sampling, and `device` is where it runs.
pub fn guide(config: &GuideConfig, seed: u64, device: &Device) -> Result<Box<dyn Guide>, GuideError> {
    config.validate()?;
    let verifier = Verifier::new(super::domain());
    let rules = RuleGuide {
        planner: Planner::new(),
        verifier: verifier.clone(),
        goals: config.goals,
        counts: Counts::default(),
    };
    if config.kind == GuideKind::Rules {
        return Ok(Box::new(rules));
    }
    let guide = ModelGuide::new(verifier, SETTING, config, seed, device)?;
    Ok(Box::new(match config.fallback {
        Fallback::None => guide,
        Fallback::Rules => guide.with_fallback(Box::new(rules)),
    }))
}

/// The planner as a guide. Its goals are judged like a model's, so that its counts are measured too.
struct RuleGuide {
    planner: Planner,
    verifier: Verifier,
    goals: usize,
    counts: Counts,
}

impl Guide for RuleGuide {
    fn advise(&mut self, scenes: &[Scene]) -> Result<Vec<Vec<String>>, GuideError> {
        let advise = |scene: &Scene| {
            let goals = self.planner.plan(scene, self.goals);
            if goals.is_empty() {
                self.counts.add(Source::None, Judged::default());
            } else {
                self.counts.add(Source::Rules, Judged::of(&[self.verifier.check_each(&goals, &scene.state())]));
            }
            goals
        };
        Ok(scenes.iter().map(advise).collect())
    }

    fn counts(&self) -> BTreeMap<String, f64> {
        self.counts.to_map()
    }

    fn save(&self) -> Vec<u8> {
        save_state(STATE_FORMAT, &self.counts)
    }

    fn restore(&mut self, state: &[u8]) -> Result<(), GuideError> {
        self.counts = load_state(STATE_FORMAT, state)?;
        Ok(())
    }
}
