//! The goals of a batch of real episodes.

use std::collections::VecDeque;

use lang_guide::Vocabulary;
use serde::{Deserialize, Serialize};

use super::{Captioner, Events, GoalRules, Novelty};
use crate::Result;
use crate::knowledge::Knowledge;
use crate::task::{Spec, TimeStep};

/// What a [`GoalTracker`] makes of one step.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Tracked {
    /// A bit for each deed of the step.
    pub deeds: u64,
    /// The id of the caption of the last [`span`](GoalRules::span) steps.
    pub caption: u16,
    /// The id of the free text behind that caption, if the task's captioner gave one.
    pub(crate) text: Option<u16>,
    /// r_LLM.
    pub reward: f32,
    /// A bonus for each deed that is new to the episode, which is larger the fewer recent episodes had it.
    pub novelty: f32,
}

/// The built-in caption that `goal` is a wording of, if there is one.
fn built_in(goal: u16, vocabulary: &Vocabulary, rules: &GoalRules) -> Option<u16> {
    Some(vocabulary.class(goal)).filter(|&class| class == goal || vocabulary.reward(goal, class, rules.threshold) > 0.0)
}

/// Some steps of one row, and the goals in force at their start.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Segment {
    pub goals: Vec<u16>,
    pub steps: usize,
    pub events: Events,
    /// The caption of a step in free text has been like a goal that is no built-in caption.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    is_told: bool,
}

impl Segment {
    fn add(&mut self, events: Events, vocabulary: Option<&Vocabulary>, rules: &GoalRules) {
        self.steps += 1;
        self.events = self.events.and(events);
        if let Some((text, vocabulary)) = events.text.zip(vocabulary) {
            let mut goals = self.goals.iter().filter(|&&goal| built_in(goal, vocabulary, rules).is_none());
            self.is_told |= goals.any(|&goal| vocabulary.likeness(goal, text) > rules.caption_threshold);
        }
    }

    /// Whether one of the goals itself has happened.
    fn reached(&self, vocabulary: &Vocabulary) -> bool {
        self.is_told
            || self
                .goals
                .iter()
                .any(|&goal| self.events.deeds().any(|deed| deed == usize::from(vocabulary.class(goal))))
    }

    /// The best cosine between a goal and the caption of the steps.
    fn similarity(&self, captioner: &Captioner, vocabulary: &Vocabulary) -> f32 {
        let caption = captioner.caption(self.events);
        self.goals.iter().map(|&goal| vocabulary.likeness(goal, caption)).fold(0.0, f32::max)
    }
}

/// One episode's goals.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct GoalState {
    /// Since the goals were last renewed.
    pub segment: Segment,
    /// Since the last multiple of the interval. Success is counted on this clock, however early goals end.
    pub window: Segment,
    /// The steps that a caption covers.
    pub recent: VecDeque<Events>,
    /// The class of each goal that has been rewarded in full, once for each time.
    #[serde(rename = "paid")]
    pub rewarded: Vec<u16>,
    /// A segment begins at this step.
    pub renews: bool,
    /// A bit for each deed of the episode so far.
    pub done: u64,
}

impl GoalState {
    fn is_exhausted(&self, class: u16, rules: &GoalRules) -> bool {
        rules.payouts > 0 && self.rewarded.iter().filter(|&&rewarded| rewarded == class).count() >= rules.payouts
    }

    /// The best reward for any of the `captions`, which each have a threshold, under any of the goals.
    fn reward(&mut self, captions: &[(u16, f32)], vocabulary: &Vocabulary, rules: &GoalRules) -> f32 {
        let offer = |&goal: &u16| {
            let rewards = captions.iter().map(|&(caption, threshold)| vocabulary.reward(goal, caption, threshold));
            let reward = rewards.reduce(f32::max).filter(|&reward| reward > 0.0)?;
            // A goal that only free text can tell is a class of its own.
            let class =
                built_in(goal, vocabulary, rules).or(Some(goal)).filter(|&class| class != vocabulary.nothing())?;
            Some((if self.is_exhausted(class, rules) { reward * rules.repeat_share } else { reward }, class))
        };
        let best = self.segment.goals.iter().filter_map(offer).max_by(|a, b| a.0.total_cmp(&b.0));
        let Some((reward, class)) = best else { return 0.0 };
        if rules.payouts > 0 && !self.is_exhausted(class, rules) {
            self.rewarded.push(class);
        }
        reward
    }
}

/// Of the windows that began with a goal: how many there were, and in how many it happened or a caption was like it.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(crate) struct GoalCounts {
    pub set: u64,
    pub reached: u64,
    pub similar: u64,
}

/// All of a [`GoalTracker`] but its rules.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct TrackerState {
    pub rows: Vec<GoalState>,
    pub captioner: Captioner,
    pub novelty: Novelty,
    /// The calls to [`GoalTracker::advance`] so far.
    pub ticks: u64,
    pub counts: GoalCounts,
}

/// Keeps the goals of a batch of episodes. Goals and captions are ids of a [`Vocabulary`] that begins with the
/// environment's captions, as an [agent's](crate::Agent::vocabulary) does.
#[derive(Clone)]
pub struct GoalTracker {
    pub(crate) rules: GoalRules,
    spec: Spec,
    pub(crate) state: TrackerState,
    /// Of each row's latest step.
    pub(crate) latest: Vec<Tracked>,
}

impl GoalTracker {
    /// A tracker for `rows` episodes of the environment of `spec`.
    pub fn new(spec: &Spec, rules: GoalRules, rows: usize) -> Self {
        let state = TrackerState {
            rows: vec![GoalState::default(); rows],
            captioner: Captioner::new(spec),
            novelty: Novelty::default(),
            ticks: 0,
            counts: GoalCounts::default(),
        };
        Self { rules, spec: spec.clone(), state, latest: vec![Tracked::default(); rows] }
    }

    /// Takes in a step of each row, and decides which rows [renew](Self::renews) their goals.
    ///
    /// The bits of each row's `perceived` deeds take the place of the reported ones. Without a vocabulary there are
    /// no goals and no rewards.
    pub fn advance(
        &mut self,
        steps: &[Option<TimeStep>],
        perceived: Option<&[u64]>,
        vocabulary: Option<&Vocabulary>,
    ) -> Result<&[Tracked]> {
        self.advance_captioned(steps, perceived, vocabulary, &[])
    }

    /// As [`advance`](Self::advance), with each row's caption in free text and the built-in one that it counts as.
    pub(crate) fn advance_captioned(
        &mut self,
        steps: &[Option<TimeStep>],
        perceived: Option<&[u64]>,
        vocabulary: Option<&Vocabulary>,
        texts: &[Option<[u16; 2]>],
    ) -> Result<&[Tracked]> {
        let Self { rules, spec, latest, state: TrackerState { rows, captioner, novelty, ticks, counts } } = self;
        fused_nn::Error::same_shape("the steps of a batch", &[steps.len()], &[rows.len()])?;
        for (index, ((row, step), tracked)) in rows.iter_mut().zip(steps).zip(&mut *latest).enumerate() {
            let Some(step) = step else { continue };
            *tracked = Tracked::default();
            let Some(outcome) = &step.outcome else {
                *row = GoalState::default();
                continue;
            };
            let deeds = perceived.map_or_else(|| spec.deed_bits(outcome), |perceived| Ok(perceived[index]))?;
            let events = match texts.get(index) {
                Some(&Some([text, caption])) => captioner.events_of(text, caption),
                _ => Events { deeds, moved: outcome.moved, text: None },
            };
            captioner.count(events);
            tracked.novelty = novelty.bonus(events.deeds & !row.done);
            row.done |= events.deeds;
            if outcome.is_last() {
                novelty.add_episode(row.done, spec.deeds.len());
            }
            if row.window.steps == 0 {
                row.window.goals.clone_from(&row.segment.goals);
            }
            row.window.add(events, vocabulary, rules);
            row.segment.add(events, vocabulary, rules);
            row.recent.push_back(events);
            row.recent.drain(..row.recent.len().saturating_sub(rules.span));
            tracked.deeds = events.deeds;
            tracked.caption = captioner.caption(row.recent.iter().fold(Events::default(), |all, step| all.and(*step)));
            let alike = row.recent.iter().filter(|&&step| captioner.caption(step) == tracked.caption);
            tracked.text = alike.rev().find_map(|step| step.text);
        }

        let is_shared_end = ticks.is_multiple_of(rules.interval as u64);
        for ((row, step), tracked) in rows.iter_mut().zip(steps).zip(&mut *latest) {
            row.renews = false;
            let Some(step) = step else { continue };
            let ends_window = if rules.shared_clock { is_shared_end } else { row.window.steps >= rules.interval };
            if ends_window || step.is_last() {
                let window = std::mem::take(&mut row.window);
                if let Some(vocabulary) = vocabulary.filter(|_| !window.goals.is_empty()) {
                    counts.set += 1;
                    counts.reached += u64::from(window.reached(vocabulary));
                    counts.similar +=
                        u64::from(window.is_told || window.similarity(captioner, vocabulary) > rules.threshold);
                }
            }
            let age = row.segment.steps;
            let is_reached = vocabulary.is_some_and(|vocabulary| row.segment.reached(vocabulary));
            row.renews =
                step.outcome.is_none() || rules.ends_goal(age, is_reached) || (rules.shared_clock && is_shared_end);
            // Spans are rewarded end to end, since a sliding window would reward one deed many times.
            let ends_span = age > 0 && (rules.ends_span(age) || row.renews || step.is_last());
            if let Some(vocabulary) = vocabulary.filter(|_| ends_span) {
                let unrewarded = row.recent.iter().rev().take((age - 1) % rules.span + 1);
                let mut captions: Vec<_> =
                    unrewarded.clone().filter_map(|step| Some((step.text?, rules.caption_threshold))).collect();
                let rest = unrewarded.filter(|step| step.text.is_none()).copied().reduce(Events::and);
                captions.extend(rest.map(|events| (captioner.caption(events), rules.threshold)));
                tracked.reward = row.reward(&captions, vocabulary, rules);
            }
            if row.renews {
                row.segment.steps = 0;
                row.segment.events = Events::default();
                row.segment.is_told = false;
            }
        }
        *ticks += 1;
        Ok(latest)
    }

    /// Whether a segment begins in `row` at the latest step, so that its goals are to be set anew.
    pub fn renews(&self, row: usize) -> bool {
        self.state.rows[row].renews
    }

    /// The goals in force in `row`, best first.
    pub fn goals(&self, row: usize) -> &[u16] {
        &self.state.rows[row].segment.goals
    }

    /// Begins a segment in `row` under `goals`.
    pub fn set_goals(&mut self, row: usize, goals: Vec<u16>) {
        self.state.rows[row].segment = Segment { goals, ..Segment::default() };
        self.state.rows[row].renews = true;
    }

    /// Ends the segment in `row` before its time.
    pub(crate) fn end_segment(&mut self, row: usize) {
        self.set_goals(row, self.goals(row).into());
    }

    /// The caption that the first goal of `row` counts as.
    pub(crate) fn goal_caption(&self, row: usize, knowledge: &Knowledge) -> u16 {
        knowledge.caption_of(self.first_goal(row), self.rules.threshold)
    }

    /// The first goal of `row`, or the id of "no operation".
    pub(crate) fn first_goal(&self, row: usize) -> u16 {
        self.goals(row).first().copied().unwrap_or(self.state.captioner.nothing())
    }

    /// A bit for each caption whose goals are no longer rewarded in full in `row`'s episode.
    pub(crate) fn exhausted(&self, row: usize) -> u128 {
        let row = &self.state.rows[row];
        row.rewarded
            .iter()
            .filter(|&&class| class < self.state.captioner.nothing() && row.is_exhausted(class, &self.rules))
            .fold(0, |bits, class| bits | 1 << class)
    }

    /// Of the windows of [`interval`](GoalRules::interval) steps that began with a goal, the share in which it happened.
    pub fn reached_share(&self) -> Option<f64> {
        let GoalCounts { set, reached, .. } = self.state.counts;
        (set > 0).then(|| reached as f64 / set as f64)
    }
}
