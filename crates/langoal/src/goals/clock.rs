//! When a goal ends and is paid for, alike in play and in imagination.

use crate::config::Config;

/// How a [`GoalTracker`](crate::GoalTracker) renews goals and pays for them.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct GoalRules {
    /// H: the most steps that a goal lasts.
    pub interval: usize,
    /// Goals are renewed on one clock for all rows, and at an episode's start. Otherwise each row has its own.
    pub shared_clock: bool,
    /// A goal ends with the span in which it has happened.
    pub ends_when_reached: bool,
    /// Adaptive goal reset: a goal ends once the caption of its steps has a cosine with it above this.
    pub ends_when_similar: Option<f32>,
    /// The steps that a caption covers. Rewards are paid once for each such span.
    pub span: usize,
    /// A caption pays its cosine with a goal if that is above this.
    pub threshold: f32,
    /// How often a goal pays in full in an episode; zero for every time.
    pub payouts: usize,
    /// The share that it pays after that.
    pub repeat_share: f32,
}

impl GoalRules {
    /// The rules of `config`, with a clock for each row and without test-time techniques.
    pub fn of(config: &Config) -> Self {
        Self {
            interval: config.train.interval,
            shared_clock: false,
            ends_when_reached: config.grounding.renew_when_reached && config.agent.is_guided(),
            ends_when_similar: None,
            span: config.caption_span(),
            threshold: config.language.threshold,
            payouts: config.language.payouts,
            repeat_share: config.language.repeat_share,
        }
    }

    /// Whether a span is complete, and is paid for, when a goal is `age` steps old.
    pub(crate) fn ends_span(&self, age: usize) -> bool {
        age.is_multiple_of(self.span)
    }

    /// Whether a goal that is `age` steps old ends on its own clock. One that `is_reached` lasts until its span is paid.
    pub(crate) fn ends_goal(&self, age: usize, is_reached: bool) -> bool {
        age >= self.interval || (self.ends_when_reached && is_reached && self.ends_span(age))
    }
}
