//! An agent in words.

use rssm::Field;

use super::{Agent, PolicyInput};

impl Agent {
    /// The agent, task, observation, guide, preset and seed, with any recorded steps, to stand beside any score.
    pub fn describe(&self) -> String {
        let mut setting = self.config.describe_on(&self.spec);
        if !self.config.takes_task_rules() {
            setting += if self.config.learns_rules() { ", learned rules" } else { ", rules from a file" };
        }
        if self.follows_missions() && self.config.guide.kind.is_model() {
            setting += ", with goals from a scripted procedure: the model only reads missions in unknown words";
        }
        if self.config.learns_rules() && self.config.language.hints {
            setting += " with a language model's hints";
        }
        if !self.functions.is_empty() {
            setting += &format!(", trained with {}", self.functions.describe().join(" and "));
        }
        match self.recorded_steps {
            0 => setting,
            steps => format!("{setting}, also trained on {steps} recorded steps"),
        }
    }

    /// The parts of the grounding that are active, and why any that the config asks for is not.
    pub fn describe_grounding(&self) -> String {
        let asked = &self.config.grounding;
        let is_guided = self.vocabulary().is_some();
        let grounding = self.grounding.as_ref();
        let has_grid = self.space().fields().iter().any(|(_, field)| matches!(field, Field::Grid { .. }));
        let reasons = [
            (!has_grid, "the observation has no grid"),
            (self.spec.is_continuous(), "actions are continuous"),
            (self.architecture.policy_input == PolicyInput::Latents, "the policy reads only latents"),
            (true, "it takes a grid of 3 to 31 cells a side and under 256 classes, with a heading or named moves"),
        ];
        let no_map = reasons.into_iter().find(|(holds, _)| *holds && grounding.is_none()).map(|(_, reason)| reason);
        let no_rules = self.domain().is_none().then_some("the task has no domain");
        let no_turn = grounding.filter(|own| !own.navigator.can_turn()).map(|_| "it takes a heading and named moves");
        let parts = [
            ("pointer", asked.pointer && is_guided, no_map.or(no_rules)),
            ("turned view", asked.turn, no_map.or(no_turn)),
            ("episode map", asked.memory, no_map),
            ("action prior", asked.action_prior > 0.0 && is_guided, no_map),
            ("shaping", asked.item_reward + asked.vital_reward > 0.0 && is_guided, no_rules),
            ("missions", !self.spec.cells.is_empty() && is_guided, no_map.or(no_rules)),
        ];
        let with = |reason| {
            let names = parts.iter().filter(|(_, is_asked, own)| *is_asked && *own == reason).map(|(name, ..)| *name);
            Some(names.collect::<Vec<_>>().join(", ")).filter(|names| !names.is_empty())
        };
        let off = [no_map, no_rules, no_turn].into_iter().flatten();
        let off: String =
            off.filter_map(|reason| Some(format!("; off, as {reason}: {}", with(Some(reason))?))).collect();
        with(None).unwrap_or("none".into()) + &off
    }

    /// What the config came to in this environment, as labelled lines.
    pub(crate) fn summary(&self) -> Vec<(&'static str, String)> {
        let Self { config, architecture, .. } = self;
        let list = |parts: &[(bool, &str)]| {
            let present: Vec<&str> = parts.iter().filter(|(present, _)| *present).map(|(_, name)| *name).collect();
            if present.is_empty() { "none".into() } else { present.join(", ") }
        };
        let has_policy = self.networks.policy.is_some();
        let space = self.space();
        let encoder = [
            (self.codebook.is_some(), "tile codes"),
            (space.codes() > 0 && config.model.egocentric, "egocentric features of ids"),
            (space.codes() > 0 && !config.model.egocentric, "one-hot ids"),
            (space.dense() > 0 && config.model.standardize, "standardised vectors"),
            (space.dense() > 0 && !config.model.standardize, "symlog of vectors"),
            (space.image().is_some(), "convolutions"),
        ];
        let recall = if architecture.recall { ", with the recall of deeds" } else { "" };
        let sources = [
            (config.train.worker_real, "real steps"),
            (config.imagines() && config.train.worker_imagined && !architecture.action_critic, "imagination"),
            (architecture.action_critic, "replay, through an action critic"),
        ];
        let priors = [(self.networks.values.is_some(), "hindsight values"), (self.names.is_some(), "names")];
        if !has_policy {
            return Vec::new();
        }
        vec![
            ("encoder", list(&encoder)),
            ("policy", format!("reads {}{recall}; learns from {}", architecture.policy_input, list(&sources))),
            ("manager", architecture.manager.to_string()),
            ("priors", list(&priors)),
            ("grounding", self.describe_grounding()),
        ]
    }
}
