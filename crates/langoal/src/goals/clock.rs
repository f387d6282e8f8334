//! When a goal ends and is rewarded, alike in play and in imagination.

use crate::agent::Agent;
use crate::config::Config;

/// How a [`GoalTracker`](crate::GoalTracker) renews goals and rewards them.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct GoalRules {
    /// H: the most steps that a goal lasts.
    pub interval: usize,
    /// Goals are renewed on one clock for all rows, and at an episode's start. Otherwise each row has its own.
    pub shared_clock: bool,
    /// A goal ends with the span in which it has happened.
    pub ends_when_reached: bool,
    /// The steps that a caption covers. r_LLM is given once for each such span.
    pub span: usize,
    /// r_LLM is the cosine of a caption and a goal, if that is above this.
    pub threshold: f32,
    /// The same for a caption in free text.
    pub(crate) caption_threshold: f32,
    /// How often a goal is rewarded in full in an episode; zero for every time.
    pub payouts: usize,
    /// The fraction of its reward after that.
    pub repeat_share: f32,
    /// v_inv reads free text, so a goal that is like no built-in caption can be reached too.
    pub(crate) free_text: bool,
}

impl GoalRules {
    /// The rules of `config`, with a clock for each row.
    pub fn of(config: &Config) -> Self {
        Self {
            interval: config.train.interval,
            shared_clock: false,
            ends_when_reached: config.grounding.renew_when_reached && config.agent.is_guided(),
            span: config.caption_span(),
            threshold: config.language.threshold,
            caption_threshold: config.language.caption_threshold,
            payouts: config.language.payouts,
            repeat_share: config.language.repeat_share,
            free_text: false,
        }
    }

    /// These rules for v_inv's readings. One that is regressed on captions in free text is judged as they are.
    pub(crate) fn in_imagination_of(self, agent: &Agent) -> Self {
        let free_text = agent.functions.captioner && agent.config.model.regress_language;
        Self { free_text, threshold: if free_text { self.caption_threshold } else { self.threshold }, ..self }
    }

    /// Whether a span is complete, and is rewarded, when a goal is `age` steps old.
    pub(crate) fn ends_span(&self, age: usize) -> bool {
        age.is_multiple_of(self.span)
    }

    /// Whether a goal that is `age` steps old ends on its own clock. One that `is_reached` lasts until its span is rewarded.
    pub(crate) fn ends_goal(&self, age: usize, is_reached: bool) -> bool {
        age >= self.interval || (self.ends_when_reached && is_reached && self.ends_span(age))
    }
}
