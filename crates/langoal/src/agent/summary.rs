//! An agent in words.

use super::Agent;

impl Agent {
    /// The agent, task, observation, guide, preset and seed, with any recorded steps, to stand beside any score.
    pub fn describe(&self) -> String {
        let mut setting = self.config.describe_on(&self.spec);
        if !self.config.takes_task_rules() {
            setting += if self.config.learns_rules() { ", learned rules" } else { ", rules from a file" };
        }
        if self.config.learns_rules() && self.config.language.hints {
            setting += " with a language model's hints";
        }
        match self.recorded_steps {
            0 => setting,
            steps => format!("{setting}, also trained on {steps} recorded steps"),
        }
    }

    /// What the config came to in this environment, as labelled lines.
    pub(crate) fn summary(&self) -> Vec<(&'static str, String)> {
        let Self { config, architecture, .. } = self;
        let list = |parts: &[(bool, &str)]| {
            let present: Vec<&str> = parts.iter().filter(|(present, _)| *present).map(|(_, name)| *name).collect();
            if present.is_empty() { "none".into() } else { present.join(", ") }
        };
        let options = self.grounding.as_ref().map(|grounding| grounding.options).unwrap_or_default();
        let can_turn = self.grounding.as_ref().is_some_and(|grounding| grounding.navigator.can_turn());
        let has_policy = self.networks.policy.is_some();
        let space = self.space();
        let encoder = [
            (self.codebook.is_some(), "tile codes"),
            (space.codes() > 0 && config.model.egocentric, "egocentric features of ids"),
            (space.codes() > 0 && !config.model.egocentric, "one-hot ids"),
            (space.dense() > 0, "symlog of vectors"),
            (space.image().is_some(), "convolutions"),
        ];
        let grounding = [
            (options.pointer, "pointer"),
            (options.turn && can_turn, "turned view"),
            (options.paths, "episode map"),
            (self.action_prior() > 0.0, "action prior"),
            (self.shapes_rewards(), "shaping"),
        ];
        let recall = if architecture.recall { ", with the recall of deeds" } else { "" };
        let sources = [
            (config.train.worker_real, "real steps"),
            (config.imagines() && config.train.worker_imagined, "imagination"),
        ];
        if !has_policy {
            return Vec::new();
        }
        vec![
            ("encoder", list(&encoder)),
            ("policy", format!("reads {}{recall}; learns from {}", architecture.policy_input, list(&sources))),
            ("manager", architecture.manager.to_string()),
            ("grounding", list(&grounding)),
        ]
    }
}
