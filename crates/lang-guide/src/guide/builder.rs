//! From a domain and a config to a guide.

use std::sync::Arc;

use candle_core::Device;
use plan_verify::{CorrectionConfig, Corrector, Goal, Verifier};

use super::cues::Hint;
use super::model::options;
use super::nearest::NearestGuide;
use super::prompts::Prompter;
use super::random::RandomGuide;
use super::rules::{MakePlanner, RuleGuide};
use super::wording::SceneDescriber;
use super::{Fallback, Guide, GuideConfig, GuideError, GuideKind, ModelGuide, Scene};
use crate::Conversation;

/// What the guides need to know of a task. It builds the guide of any [`GuideKind`].
#[derive(Clone)]
pub struct GuideBuilder {
    verifier: Verifier,
    pub(super) setting: String,
    low: Option<u32>,
    planner: Option<Arc<MakePlanner>>,
}

impl GuideBuilder {
    /// The guides for the verifier's domain.
    pub fn new(verifier: Verifier) -> Self {
        Self { verifier, setting: String::new(), low: None, planner: None }
    }

    /// Tells a language model what the task is, in a sentence or two.
    pub fn setting(mut self, setting: &str) -> Self {
        self.setting = setting.into();
        self
    }

    /// Tells a language model that a vital is low at or under `level`. Otherwise the domain's bound for it holds,
    /// or else 3.
    pub fn low_vitals(mut self, level: u32) -> Self {
        self.low = Some(level);
        self
    }

    /// Sets the planner that is the `rules` guide and the fallback. It gives up to so many goals for a scene, best first.
    ///
    /// Without one, `rules` takes the next step on the verifier's route to the nearest unreached goal. If that step's
    /// object is out of view, the goal is given all the same, to be pursued as a search.
    ///
    /// `make` makes it for a verifier's rules, and is called again whenever they change.
    pub fn planner<P>(mut self, make: impl Fn(&Verifier) -> P + Send + Sync + 'static) -> Self
    where
        P: Fn(&Scene, usize) -> Vec<String> + Send + Sync + 'static,
    {
        self.planner = Some(Arc::new(move |verifier| Arc::new(make(verifier))));
        self
    }

    /// The verifier that judges the goals.
    pub fn verifier(&self) -> &Verifier {
        &self.verifier
    }

    /// What a model would be asked about `scene`: the question and, if the domain has both feasible and infeasible
    /// goals there, the correction that follows an infeasible one. No model is loaded.
    pub fn preview(&self, config: &GuideConfig, scene: &Scene) -> Result<Vec<Conversation>, GuideError> {
        let domain = self.verifier.domain();
        let state = scene.state();
        let view = SceneDescriber::new(domain, config.exact, self.low).view(domain, scene, &state);
        let prompter = Prompter::new(config, &self.setting, domain.goals())?;
        let mut corrector = Corrector::new(&self.verifier, &state, &CorrectionConfig::default());
        let infeasible = domain.goals().iter().map(Goal::phrase).find(|goal| !view.feasible.contains(goal));
        corrector.answer(&infeasible);
        let hint = infeasible.and(corrector.cue()).map(|cue| Hint::new(config.cues, domain, cue, &view, &state));
        let correction = hint.map(|hint| prompter.ask(&view, Some(&hint)));
        let mut question = prompter.ask(&view, None)?;
        prompter.offer(&mut question, &options(domain, &state, &view, config.verify));
        [Ok(question)].into_iter().chain(correction.filter(|_| !config.choose)).collect()
    }

    /// The guide that `config` describes. `seed` is for its random choices, and `device` is where a local model runs.
    pub fn build(&self, config: &GuideConfig, seed: u64, device: &Device) -> Result<Box<dyn Guide>, GuideError> {
        config.validate()?;
        let rules = || Box::new(RuleGuide::new(self.verifier.clone(), self.planner.clone(), config.goals));
        match config.kind {
            GuideKind::Rules => Ok(rules()),
            GuideKind::Random => Ok(Box::new(RandomGuide::new(self.verifier.clone(), config.goals, seed))),
            GuideKind::Nearest => Ok(Box::new(NearestGuide::new(self.verifier.clone(), config.goals, seed))),
            GuideKind::Own => Err(GuideError::Config("guide.kind is own, but the task brings no such guide".into())),
            GuideKind::Local | GuideKind::OpenAi => {
                let guide = ModelGuide::new(self.verifier.clone(), &self.setting, config, seed, device)?
                    .with_low_vitals(self.low);
                Ok(Box::new(match config.fallback {
                    Fallback::None => guide,
                    Fallback::Rules => guide.with_fallback(rules()),
                }))
            }
        }
    }
}
