//! From a domain and a config to a guide.

use std::sync::Arc;

use candle_core::Device;
use plan_verify::Verifier;

use super::random::RandomGuide;
use super::rules::{Planner, RuleGuide};
use super::{Fallback, Guide, GuideConfig, GuideError, GuideKind, ModelGuide, Scene};

/// What the guides need to know of a task. It builds the guide of any [`GuideKind`].
#[derive(Clone)]
pub struct GuideBuilder {
    verifier: Verifier,
    setting: String,
    planner: Option<Arc<Planner>>,
}

impl GuideBuilder {
    /// The guides for the verifier's domain.
    pub fn new(verifier: Verifier) -> Self {
        Self { verifier, setting: String::new(), planner: None }
    }

    /// Tells a language model what the task is, in a sentence or two.
    pub fn setting(mut self, setting: &str) -> Self {
        self.setting = setting.into();
        self
    }

    /// Makes `planner` the `rules` guide and the fallback. It gives up to so many goals for a scene, best first.
    ///
    /// Without one, `rules` takes the next step on the verifier's route to the nearest unreached goal. If that step's
    /// object is out of view, the goal is given all the same, to be pursued as a search.
    pub fn planner(mut self, planner: impl Fn(&Scene, usize) -> Vec<String> + Send + Sync + 'static) -> Self {
        self.planner = Some(Arc::new(planner));
        self
    }

    /// The guide that `config` describes. `seed` is for its random choices, and `device` is where a local model runs.
    pub fn build(&self, config: &GuideConfig, seed: u64, device: &Device) -> Result<Box<dyn Guide>, GuideError> {
        config.validate()?;
        let rules = || Box::new(RuleGuide::new(self.verifier.clone(), self.planner.clone(), config.goals));
        match config.kind {
            GuideKind::Rules => Ok(rules()),
            GuideKind::Random => Ok(Box::new(RandomGuide::new(self.verifier.clone(), config.goals, seed))),
            GuideKind::Local | GuideKind::OpenAi => {
                let guide = ModelGuide::new(self.verifier.clone(), &self.setting, config, seed, device)?;
                Ok(Box::new(match config.fallback {
                    Fallback::None => guide,
                    Fallback::Rules => guide.with_fallback(rules()),
                }))
            }
        }
    }
}
