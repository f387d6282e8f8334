//! Gathers the seeds of each setting, and takes means across them.

use std::collections::BTreeMap;

use crafter_env::Achievement;
use serde::Serialize;

use super::curve::Spread;
use super::label::{differing, label, short_count};
use super::logs::Outcome;
use super::summary::Summary;

const UNGUIDED: [&str; 3] = ["dreamer", "ppo", "random"];

/// Runs that differ only in their seed.
#[derive(Debug)]
pub struct Group {
    pub label: String,
    /// Never empty.
    pub runs: Vec<Summary>,
}

/// A way to score a run.
#[derive(Clone, Copy, PartialEq)]
pub enum Protocol {
    /// All training episodes that ended within the budget.
    Pooled,
    /// The finished policy on fresh worlds.
    Final,
    /// The same, with the test-time techniques.
    TestTime,
}

/// An [`Outcome`] across seeds.
#[derive(Serialize)]
pub struct Scores {
    pub seeds: Vec<Option<u64>>,
    pub episodes: Spread,
    pub score: Spread,
    pub reward: Spread,
    pub length: Spread,
    pub reached_goal: Option<Spread>,
    pub success: BTreeMap<Achievement, Spread>,
}

impl Protocol {
    pub fn outcome(self, run: &Summary) -> Option<&Outcome> {
        match self {
            Self::Pooled => run.pooled.as_ref(),
            Self::Final => Some(&run.evaluation.as_ref()?.plain),
            Self::TestTime => run.evaluation.as_ref()?.test_time.as_ref(),
        }
    }
}

/// Sorts runs into groups, in the order in which they come.
pub fn gather(runs: Vec<Summary>, warnings: &mut Vec<String>) -> Vec<Group> {
    let mut groups: Vec<Vec<Summary>> = Vec::new();
    for run in runs {
        let Some(group) = groups.iter_mut().find(|group| run.is_sibling_of(&group[0])) else {
            groups.push(vec![run]);
            continue;
        };
        // A seed counted twice would shrink the spread.
        match group.iter_mut().find(|other| run.is_twin_of(other)) {
            Some(twin) => {
                let ahead = (run.steps, run.evaluation.is_some()) > (twin.steps, twin.evaluation.is_some());
                let dropped = if ahead { std::mem::replace(twin, run) } else { run };
                warnings.push(format!("{} has the settings and seed of {} and was left out", dropped.name, twin.name));
            }
            None => group.push(run),
        }
    }
    groups.iter_mut().for_each(|runs| runs.sort_by_key(|run| run.seed));
    let firsts: Vec<_> = groups.iter().map(|runs| &runs[0]).collect();
    let labels: Vec<_> = firsts.iter().map(|first| label(first, &firsts)).collect();
    labels.into_iter().zip(groups).map(|(label, runs)| Group { label, runs }).collect()
}

/// The settings that are not the same in all groups that have any.
pub fn differing_settings(groups: &[Group]) -> Vec<&str> {
    differing(&groups.iter().map(|group| &group.runs[0]).filter(|run| !run.settings.is_empty()).collect::<Vec<_>>())
}

impl Group {
    pub fn setting(&self, key: &str) -> Option<&str> {
        self.runs[0].setting(key)
    }

    pub fn budget(&self) -> u64 {
        self.runs[0].budget
    }

    /// Whether the means are of complete runs.
    pub fn complete(&self) -> bool {
        self.runs.iter().any(|run| run.complete)
    }

    /// The runs in the means: the complete ones, or all while none is complete.
    pub fn counted(&self) -> impl Iterator<Item = &Summary> {
        let complete = self.complete();
        self.runs.iter().filter(move |run| run.complete == complete)
    }

    /// The label, flagged if the figures are of incomplete runs.
    pub fn title(&self) -> String {
        format!("{}{}", self.label, if self.complete() { "" } else { " (incomplete)" })
    }

    pub fn spread(&self, figure: impl Fn(&Summary) -> Option<f64>) -> Option<Spread> {
        Spread::of(self.counted().filter_map(figure))
    }

    pub fn scores(&self, protocol: Protocol) -> Option<Scores> {
        let over = |figure: &dyn Fn(&Outcome) -> Option<f64>| self.spread(|run| figure(protocol.outcome(run)?));
        let success = |kind: Achievement| Some((kind, over(&|outcome| outcome.success.get(kind.name()).copied())?));
        Some(Scores {
            seeds: self.counted().filter(|run| protocol.outcome(run).is_some()).map(|run| run.seed).collect(),
            episodes: over(&|outcome| Some(outcome.episodes as f64))?,
            score: over(&|outcome| Some(outcome.score))?,
            reward: over(&|outcome| Some(outcome.reward))?,
            length: over(&|outcome| Some(outcome.length))?,
            reached_goal: over(&|outcome| outcome.reached_goal),
            success: Achievement::ALL.into_iter().filter_map(success).collect(),
        })
    }

    /// A curve across seeds, by step.
    pub fn curve(&self, key: &str) -> Vec<(u64, Spread)> {
        let mut values: BTreeMap<u64, Vec<f64>> = BTreeMap::new();
        for (step, value) in self.counted().filter_map(|run| run.curves.get(key)).flat_map(|c| c.points(self.budget()))
        {
            values.entry(step).or_default().push(value);
        }
        values.into_iter().filter_map(|(step, values)| Some((step, Spread::of(values)?))).collect()
    }

    /// One of the guide's counters at the end of training.
    pub fn guide_total(&self, counter: &str) -> Option<Spread> {
        self.spread(|run| run.guide.get(counter).copied())
    }

    /// One of the guide's counters as a share of another.
    pub fn guide_rate(&self, counter: &str, of: &str) -> Option<Spread> {
        self.spread(|run| Some(run.guide.get(counter)? / run.guide.get(of).filter(|count| **count > 0.0)?))
    }

    /// Whether one of the guide's counters ever moved.
    pub fn has_counted(&self, counter: &str) -> bool {
        self.guide_total(counter).is_some_and(|total| total.mean > 0.0)
    }

    pub fn observation(&self) -> String {
        match (self.setting("obs"), self.setting("textures")) {
            (Some("pixels"), None) => "pixels (own tiles)".into(),
            (Some("pixels"), Some(folder)) => format!("pixels ({folder})"),
            (Some(other), _) => other.into(),
            (None, _) => "not recorded".into(),
        }
    }

    pub fn guide(&self) -> String {
        let Some(agent) = self.setting("agent") else { return "not recorded".into() };
        let guided = self.has_counted("questions") || !UNGUIDED.contains(&agent);
        let source = match self.setting("guide.kind").filter(|_| guided) {
            None => return "none".into(),
            Some("rules") => "rules (not an LLM)".into(),
            Some(kind) => format!("{kind} {}", self.setting("guide.model").unwrap_or("(the default model)")),
        };
        let fallback = if self.has_counted("source_fallback") { ", at times rules" } else { "" };
        source + fallback + if self.setting("guide.verify") == Some("false") { ", unverified" } else { "" }
    }

    /// What a figure of this group must be read with.
    pub fn conditions(&self) -> String {
        let n = self.counted().count();
        let size = format!("{} steps · {n} seed{}", short_count(self.budget()), if n == 1 { "" } else { "s" });
        if self.runs[0].settings.is_empty() {
            return format!("observation and guide not recorded · {size}");
        }
        format!("{} · guide: {} · {size}", self.observation(), self.guide())
    }
}
