//! What was trained on what, in words that stand beside a score.

use rssm::Field;

use super::Spec;
use crate::config::Config;
use crate::guide::GuideKind;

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
