//! An agent at play in a batch of episodes. Training, evaluation, `watch` and [`Actor`](crate::Actor) all act through it.

use std::collections::BTreeMap;
use std::sync::Arc;

use candle_core::Tensor;
use fused_nn::{Generator, Noise, generator};
use hier_policy::{ActOptions, Choice, Renew, Step};
use lang_guide::TextEncoder;
use plan_verify::{Trial, Verifier};
use rand::Rng;
use rssm::{Belief, Replay, Transition};

use super::Perception;
use super::errands::{ErrandState, Interpreted};
use super::orders::{Orders, SharedReader};
use super::rewards::Rewards;
use super::skills::Offer;
use super::source::SharedGuide;
use super::trials::TrialState;
use crate::agent::{Agent, Bearing, Percept};
use crate::goals::{GoalRules, GoalTracker, Tracked};
use crate::guide::Guide;
use crate::task::TimeStep;
use crate::{Action, Error, Result};

/// An [`Agent`] with its memory of a batch of episodes, and optionally a guide.
///
/// Call [`observe`](Self::observe) and [`act`](Self::act) in turn. Clones share the weights and the guide.
#[derive(Clone)]
pub struct Player {
    pub(crate) agent: Agent,
    pub(crate) perception: Perception,
    pub(crate) goals: GoalTracker,
    pub(crate) guide: Option<SharedGuide>,
    pub(super) orders: Vec<Orders>,
    pub(crate) reader: Option<SharedReader>,
    /// For each row, if the agent [runs errands](Agent::runs_errands).
    pub(super) errands: Vec<ErrandState>,
    pub(super) bearings: Vec<Bearing>,
    pub(super) interpreted: Interpreted,
    pub(super) trains: bool,
    pub(crate) shapes_rewards: bool,
    /// Deeds are those that the agent's v_inv names, and not those that the environment reports.
    judges_itself: bool,
    /// Scenes are those that the agent perceives, and not those that the environment gives.
    pub(super) reads_own_scenes: bool,
    /// λ of classifier-free guidance.
    pub(super) guidance_scale: f32,
    pub(super) greedy: bool,
    /// Each row's action mask; empty if it never had one.
    pub(super) allowed: Vec<Vec<bool>>,
    pub(crate) rng: Generator,
    /// What led to each row's latest observation.
    pub(crate) transitions: Vec<Transition>,
    /// What the goal tracker made of it.
    pub(crate) tracked: Vec<Tracked>,
    /// What it was paid.
    pub(super) rewards: Vec<Rewards>,
    /// The shaping potential there, if it is known.
    pub(super) potentials: Vec<Option<f32>>,
    /// The last actions, with continuous ones in `[-1, 1]`.
    pub(crate) actions: Vec<Action>,
    /// The latent manager's goal states.
    pub(super) manager_goal: Option<Tensor>,
    last_step: Option<Step>,
    /// The skill manager's choice at the latest observation.
    pub(crate) choice: Option<Choice>,
    /// What it had to choose from.
    pub(super) offer: Option<Offer>,
    /// For each row, if the agent is learning its rules.
    pub(super) trial_states: Vec<TrialState>,
    /// The trials of the rollout under way.
    pub(super) trials: Vec<Trial>,
    /// The deeds whose rules are guesses, each with the segments that it may still be given in this rollout.
    pub(super) experiments: BTreeMap<usize, u32>,
}

impl Player {
    /// A player of `rows` episodes under the plain protocol. Its actions are drawn as an evaluation's with `seed`.
    pub fn new(agent: &Agent, rows: usize, seed: u64) -> Self {
        Self::build(agent.clone(), rows, generator(seed, "test actions"), false)
    }

    /// A player of the config's `train.envs` episodes, whose [agent](Self::agent) learns its codebook, terrain and
    /// vocabulary from them, and whose rewards are shaped.
    pub fn for_training(agent: Agent) -> Self {
        let rows = agent.config.train.envs;
        let rng = generator(agent.config.seed, "train actions");
        Self::build(agent, rows, rng, true)
    }

    pub(crate) fn build(agent: Agent, rows: usize, rng: Generator, trains: bool) -> Self {
        let mut rules = GoalRules::of(&agent.config);
        // On one clock, the guide gets its questions in large batches.
        rules.shared_clock = trains && !rules.ends_when_reached;
        let errands = if agent.runs_errands() { rows } else { 0 };
        let has_trials = trains && agent.config.learns_rules() && errands == 0;
        Self {
            reader: None,
            errands: vec![ErrandState::default(); errands],
            bearings: vec![Bearing::default(); errands],
            interpreted: Interpreted::new(),
            perception: Perception::new(&agent, rows, trains),
            goals: GoalTracker::new(&agent.spec, rules, rows),
            trial_states: vec![TrialState::default(); if has_trials { rows } else { 0 }],
            trials: Vec::new(),
            experiments: BTreeMap::new(),
            greedy: agent.config.eval.greedy && !trains,
            allowed: vec![Vec::new(); rows],
            agent,
            guide: None,
            orders: vec![Orders::default(); rows],
            trains,
            judges_itself: false,
            reads_own_scenes: false,
            shapes_rewards: trains,
            guidance_scale: 0.0,
            rng,
            transitions: vec![Transition::default(); rows],
            tracked: vec![Tracked::default(); rows],
            rewards: vec![Rewards::default(); rows],
            potentials: vec![None; rows],
            actions: vec![Action::default(); rows],
            manager_goal: None,
            last_step: None,
            choice: None,
            offer: None,
        }
    }

    /// Lets `guide` set the goals, from each step's scene. A goal that the agent has never met needs the `encoder`.
    pub fn with_guide(self, guide: Box<dyn Guide>, encoder: Option<Arc<dyn TextEncoder>>) -> Self {
        self.with_shared_guide(Some(SharedGuide::new(guide, encoder)))
    }

    pub(crate) fn with_shared_guide(self, guide: Option<SharedGuide>) -> Self {
        let own_rules = self.agent.knowledge.rules().filter(|_| !self.agent.config.takes_task_rules());
        if let (Some(guide), Some(rules)) = (&guide, own_rules) {
            guide.lock().set_verifier(rules);
        }
        Self { guide, ..self }
    }

    /// Turns on LanGoal's test-time techniques: adaptive goal reset, and classifier-free guidance for a manager.
    pub fn with_test_time_techniques(mut self) -> Self {
        self.goals.rules.ends_when_similar = Some(self.agent.config.eval.reset_threshold);
        self.guidance_scale = self.agent.config.eval.guidance_scale;
        self
    }

    /// Lets the agent judge its goals by the deeds that its own v_inv names, so that steps need report none.
    /// An agent without the recall of deeds (`language.recall`) names none, and is left as it is.
    pub fn with_own_judgement(self) -> Self {
        Self { judges_itself: self.agent.architecture.recall, ..self }
    }

    /// Whether the worker takes its likeliest action instead of drawing one. By default `eval.greedy` says.
    pub fn with_greedy(self, greedy: bool) -> Self {
        Self { greedy, ..self }
    }

    /// The agent.
    pub fn agent(&self) -> &Agent {
        &self.agent
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.transitions.len()
    }

    /// What led to each row's latest observation. In training the rewards are shaped.
    pub fn transitions(&self) -> &[Transition] {
        &self.transitions
    }

    /// The policy's step behind the last [`act`](Self::act), for a [`hier_policy::Rollout`].
    pub fn last_step(&self) -> Option<&Step> {
        self.last_step.as_ref()
    }

    /// Takes in each row's step, or `None` for a row that is idle, and renews the goals that are due.
    pub fn observe(&mut self, steps: &[Option<TimeStep>]) -> Result<()> {
        self.observe_with(steps, &self.potentials_of(steps))
    }

    /// As [`observe`](Self::observe), with each row's shaping potential given, where it is known.
    pub(crate) fn observe_with(&mut self, steps: &[Option<TimeStep>], potentials: &[Option<f32>]) -> Result<()> {
        self.observe_masks(steps)?;
        self.begin_trials();
        if self.agent.networks.policy.is_some() {
            self.perception.observe(&mut self.agent, steps, &self.actions, &mut self.rng)?;
        }
        self.end_trials(steps);
        let belief = self.perception.belief();
        let recall = belief.map(Belief::recall_bits).transpose()?;
        let perceived = belief.filter(|_| self.judges_itself).map(Belief::event_bits).transpose()?;
        // An errand's goal is about one thing, which a caption does not tell.
        let vocabulary = self.agent.vocabulary().filter(|_| self.errands.is_empty());
        let tracked = self.goals.advance_by(steps, perceived.as_deref(), vocabulary)?;
        for (row, tracked) in tracked.into_iter().enumerate().filter(|(row, _)| steps[*row].is_some()) {
            self.tracked[row] = tracked;
        }
        self.renew_goals(steps)?;
        self.pay(steps, potentials);
        for (row, step) in steps.iter().enumerate() {
            let Some(step) = step else { continue };
            let mut transition = Transition::first();
            if let Some(outcome) = &step.outcome {
                transition = Transition::new(self.actions[row].clone(), self.rewards[row].total(), outcome.terminated);
                transition.last = outcome.is_last();
                transition.events = self.tracked[row].deeds;
                transition.caption = self.tracked[row].caption as u8;
            }
            transition.goal = self.goals.first_goal(row);
            transition.spent = self.goals.spent(row);
            transition.recall = recall.as_ref().map_or(0, |recall| recall[row]);
            self.transitions[row] = transition;
        }
        Ok(())
    }

    /// Adds the latest step to `replay`, which must be the [agent's own](Agent::replay).
    pub fn store(&self, replay: &mut Replay) -> Result<()> {
        let step = self.replay_step();
        step.ok_or_else(|| Error::Config("only what a world model has observed can be stored".into()))?.store(replay)
    }

    /// Gives the agent and its guide other rules.
    pub(crate) fn set_rules(&mut self, rules: Verifier) {
        self.guide.iter().for_each(|guide| guide.lock().set_verifier(&rules));
        self.agent.knowledge.set_rules(&self.agent.spec, rules);
        // The step from one potential to another's is no progress, and is not paid.
        self.potentials.fill(None);
    }

    /// The caption that the first goal of `row` counts as.
    pub(super) fn goal_caption(&self, row: usize) -> u16 {
        self.agent.knowledge.caption_of(self.goals.first_goal(row), self.goals.rules.threshold)
    }

    pub(super) fn goal_embeddings(&self) -> Result<Option<Tensor>> {
        let Some(vocabulary) = self.agent.vocabulary() else { return Ok(None) };
        let embeddings = (0..self.rows()).flat_map(|row| vocabulary.summary(self.goals.goals(row)));
        Ok(Some(self.agent.backend().matrix(embeddings.collect(), self.rows())?))
    }

    /// An action for each row.
    pub fn act(&mut self) -> Result<Vec<Action>> {
        self.last_step = self.decide()?;
        self.actions = match &self.last_step {
            Some(step) => self.agent.actions(step, &self.perception.maps)?,
            None => (0..self.rows())
                .map(|row| self.random_allowed(row).unwrap_or_else(|| random_action(&self.agent, &mut self.rng)))
                .collect(),
        };
        self.manager_goal = self.last_step.as_ref().and_then(Step::goal).cloned();
        Ok(self.actions.iter().map(|action| self.agent.scaled(action)).collect())
    }

    /// What the policy would do now, if there is one. Only the random generator changes.
    pub(crate) fn decide(&mut self) -> Result<Option<Step>> {
        let Some(policy) = &self.agent.networks.policy else { return Ok(None) };
        let rows = self.rows();
        Error::require(self.perception.inputs.rows() > 0, || "a player must observe before it acts".into())?;
        let captions: Vec<u16> = (0..rows).map(|row| self.goal_caption(row)).collect();
        let percept = Percept { bearings: &self.bearings, ..self.perception.percept() };
        let mut view = self.agent.view(percept, self.goal_embeddings()?, Some(&captions))?;
        view.action_mask = self.mask_inputs()?;
        let renews = (0..rows).map(|row| self.goals.renews(row));
        let mask = self.agent.column(renews.clone())?;
        let mut control = ActOptions::default();
        control.goal = self.manager_goal.as_ref();
        control.greedy = self.greedy;
        control.guidance_scale = self.guidance_scale;
        control.renew = if renews.into_iter().any(|renews| renews) { Renew::Rows(&mask) } else { Renew::Keep };
        let noise = Noise::new(rows * policy.draws(), &mut self.rng, self.agent.backend())?;
        Ok(Some(policy.step(&view, control, &noise)?))
    }
}

fn random_action(agent: &Agent, rng: &mut Generator) -> Action {
    if agent.spec.is_continuous() {
        Action::Continuous((0..agent.spec.actions).map(|_| rng.random_range(-1.0..=1.0)).collect())
    } else {
        Action::Discrete(rng.random_range(0..agent.spec.actions as u32) as usize)
    }
}
