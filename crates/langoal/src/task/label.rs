//! What was trained on what, in words that stand beside a score.

use rssm::Field;

use super::{Evaluation, Spec};
use crate::config::Config;
use crate::guide::{Fallback, GuideConfig, GuideKind};
use crate::play::SharedGuide;

impl Spec {
    /// Whether this is Crafter, which it cannot be without the feature `crafter`.
    #[cfg(not(feature = "crafter"))]
    pub fn is_crafter(&self) -> bool {
        false
    }

    /// The kinds and shapes of an observation's fields, such as `grid 7×9 + counts 16`.
    pub fn describe_observation(&self) -> String {
        let describe = |(_, field): &(String, Field)| {
            let kind = match field {
                Field::Image { .. } => "image",
                Field::Grid { .. } => "grid",
                Field::Counts { .. } => "counts",
                Field::Categorical { .. } => "ids",
                _ => "vector",
            };
            format!("{kind} {}", field.shape().iter().map(usize::to_string).collect::<Vec<_>>().join("×"))
        };
        self.space.fields().iter().map(describe).collect::<Vec<_>>().join(" + ")
    }
}

impl Evaluation {
    /// Corrects the guide in the setting, if its goals did not all come from the model that `config` names.
    pub(crate) fn with_sources(mut self, config: &GuideConfig, guide: Option<&SharedGuide>) -> Self {
        let Some(guide) = guide.map(SharedGuide::lock) else { return self };
        let planned = config.describe();
        let mut actual = config.describe_given(&guide.counts());
        // The counts are those of training. A warning is all that an evaluation leaves behind.
        if actual == planned && config.fallback != Fallback::None && !guide.warnings().is_empty() {
            actual += ", with the rules fallback for some answers in the evaluation";
        }
        let counts = guide.counts();
        let count = |key: &str| counts.get(key).copied().unwrap_or(0.0);
        let chosen: f64 = ["source_model", "source_cache", "source_ranked"].map(count).iter().sum();
        self.chosen_by_model =
            (config.kind.is_model() && count("questions") > 0.0).then(|| chosen / count("questions"));
        self.setting = self.setting.replacen(&planned, &actual, 1);
        self
    }
}

impl Config {
    /// As [`describe`](Self::describe), for any environment: `obs` and the `rules` guide describe only Crafter.
    pub fn describe_on(&self, spec: &Spec) -> String {
        if spec.is_crafter() {
            return self.describe();
        }
        let Self { agent, preset, seed, .. } = self;
        let observation = spec.describe_observation();
        let guide = match self.guide.kind {
            _ if !agent.is_guided() => "none".into(),
            // The task makes its own guide, and no setting says what that is.
            GuideKind::Rules => "the task's own".into(),
            _ => self.guide.describe(),
        };
        format!("own task, agent {agent}, observation {observation}, guide {guide}, preset {preset}, seed {seed}")
    }
}
