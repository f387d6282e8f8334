//! What a trainer reports.

use std::collections::{BTreeMap, VecDeque};
use std::fmt;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use super::Trainer;
use crate::task::{Episode, Evaluation, Scores, figure};

/// How many of the latest episodes show the progress.
const RECENT: usize = 100;

/// What came of one call to [`Trainer::iterate`].
///
#[doc = include_str!("metrics.md")]
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Iteration {
    /// The environment steps so far.
    pub step: u64,
    /// The episodes that ended, in order. One that ended beyond the budget is held back until the budget grows.
    pub episodes: Vec<Episode>,
    /// Means since the last iteration, such as `model/loss_reward`, and the guide's totals under `guide/`.
    pub metrics: BTreeMap<String, f64>,
    /// The agent on validation worlds, if this iteration has passed a multiple of `eval.every`.
    pub evaluation: Option<Evaluation>,
}

/// How training stands. It displays as one line.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Progress {
    /// The environment steps so far.
    pub step: u64,
    /// The budget.
    pub steps: u64,
    /// The last hundred training episodes.
    pub recent: Scores,
    /// The goal of the first environment that has one.
    pub goal: Option<String>,
    /// The time since this process began to train.
    pub elapsed: Duration,
    /// The time left at the pace since a language model was last asked. There is none while it is being asked, as most
    /// requests come in a run's first steps.
    pub remaining: Option<Duration>,
    /// The requests made of a language model.
    requests: u64,
}

/// The point from which the pace of training is measured.
pub(super) struct Pace {
    since: Instant,
    step: u64,
    requests: u64,
}

impl Pace {
    pub fn from_now(step: u64, requests: u64) -> Self {
        Self { since: Instant::now(), step, requests }
    }
}

/// Displays a duration as `m:ss`, `h:mm:ss` or days.
pub(super) struct Clock(pub Duration);

impl fmt::Display for Clock {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0.as_secs() {
            seconds @ ..3600 => write!(f, "{}:{:02}", seconds / 60, seconds % 60),
            seconds @ ..172_800 => write!(f, "{}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60),
            seconds => write!(f, "{} days", seconds / 86_400),
        }
    }
}

impl fmt::Display for Progress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { step, steps, recent, .. } = self;
        write!(f, "step {}/{steps}  {}", step.min(steps), Clock(self.elapsed))?;
        match self.remaining {
            Some(left) => write!(f, "  ETA {}", Clock(left))?,
            None if self.requests > 0 => write!(f, "  requests {}", self.requests)?,
            None => {}
        }
        if recent.episodes > 0 {
            write!(f, "  reward {}", figure(recent.reward, 2))?;
            recent.success.values().take(1).try_for_each(|_| write!(f, "  score {:.1}", recent.score))?;
        }
        self.goal.iter().try_for_each(|goal| write!(f, "  goal: {:.40}", goal.escape_debug().to_string()))
    }
}

/// What has been measured and not yet reported, and the latest episodes.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct MetricMeans {
    /// Each metric's sum and count.
    pub sums: BTreeMap<String, (f64, u32)>,
    pub recent: VecDeque<Episode>,
}

impl MetricMeans {
    pub fn add(&mut self, metrics: impl IntoIterator<Item = (String, f32)>) {
        for (key, value) in metrics {
            let (sum, count) = self.sums.entry(key).or_default();
            *sum += f64::from(value);
            *count += 1;
        }
    }
}

impl Trainer {
    /// Hands over the episodes that ended within the budget.
    pub(crate) fn release_episodes(&mut self) -> Vec<Episode> {
        let budget = self.config().steps;
        let ended = &mut self.envs.state.ended;
        let within = ended.partition_point(|ended| ended.step <= budget);
        let episodes: Vec<_> = ended.drain(..within).map(|ended| ended.episode).collect();
        let recent = &mut self.means.recent;
        recent.extend(episodes.iter().cloned());
        recent.drain(..recent.len().saturating_sub(RECENT));
        episodes
    }

    pub(super) fn close_iteration(&mut self, evaluation: Option<Evaluation>) -> Iteration {
        let requests = self.guide_requests();
        if requests != self.pace.requests {
            self.pace = Pace::from_now(self.step(), requests);
        }
        let episodes = self.release_episodes();
        let sums = std::mem::take(&mut self.means.sums);
        let mut metrics: BTreeMap<_, _> =
            sums.into_iter().map(|(key, (sum, count))| (key, sum / f64::from(count))).collect();
        for warning in self.player.guide().map(|guide| guide.lock().warnings()).unwrap_or_default() {
            self.warn(warning);
        }
        let recent = self.progress().recent;
        let goals = std::mem::take(&mut self.player.tracker.state.counts);
        let recorded = self.agent().recorded_steps;
        let measures = [
            ("recorded_steps", recorded > 0, recorded as f64),
            ("episode/reward", recent.episodes > 0, recent.reward),
            ("episode/length", recent.episodes > 0, recent.length),
            ("episode/score", recent.episodes > 0 && !recent.success.is_empty(), recent.score),
            ("goal/reached", goals.set > 0, goals.reached as f64 / goals.set as f64),
            ("goal/similar", goals.set > 0, goals.similar as f64 / goals.set as f64),
        ];
        metrics.extend(measures.into_iter().filter(|measure| measure.1).map(|(key, _, value)| (key.into(), value)));
        if let Some(Evaluation { plain, .. }) = &evaluation {
            metrics.extend([("eval/reward".into(), plain.reward), ("eval/length".into(), plain.length)]);
            metrics.extend((!plain.success.is_empty()).then(|| ("eval/score".into(), plain.score)));
        }
        evaluation.iter().flat_map(Evaluation::warning).for_each(|warning| self.warn(warning));
        let counts = self.player.guide().into_iter().flat_map(|guide| guide.lock().counts());
        metrics.extend(counts.map(|(key, value)| (format!("guide/{key}"), value)));
        Iteration { step: self.step(), episodes, metrics, evaluation }
    }

    /// How training stands.
    pub fn progress(&self) -> Progress {
        let step = self.step();
        let steps = self.config().steps;
        let seconds_per_step = self.pace.since.elapsed().as_secs_f64() / step.saturating_sub(self.pace.step) as f64;
        Progress {
            step,
            steps,
            recent: Scores::of(&self.means.recent, &self.agent().spec.deeds),
            goal: (0..self.player.rows()).find_map(|row| self.player.goals(row).first().map(|&goal| goal.to_owned())),
            elapsed: self.began.elapsed(),
            remaining: Duration::try_from_secs_f64(seconds_per_step * steps.saturating_sub(step) as f64).ok(),
            requests: self.pace.requests,
        }
    }
}
