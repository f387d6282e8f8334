//! An agent at play in a batch of episodes. Training, evaluation, `watch` and [`Actor`](crate::Actor) all act through it.

mod advice;
mod state;

use std::sync::Arc;

use candle_core::Tensor;
use fused_nn::{Generator, Noise, generator};
use hier_policy::{Choice, Control, Renew, Step};
use lang_guide::TextEncoder;
use rand::Rng;
use rayon::prelude::*;
use rssm::{Replay, Transition};

use crate::guide::Guide;
use crate::task::Adviser;
use crate::{Action, Agent, Error, GoalRules, GoalTracker, Perception, Result, TimeStep, Tracked};
pub(crate) use state::PlayerState;

/// An [`Agent`] with its memory of a batch of episodes, and optionally a guide.
///
/// Call [`observe`](Self::observe) and [`act`](Self::act) in turn. Clones share the weights and the guide.
#[derive(Clone)]
pub struct Player {
    pub(crate) agent: Agent,
    pub(crate) perception: Perception,
    pub(crate) goals: GoalTracker,
    pub(crate) adviser: Option<Adviser>,
    trains: bool,
    pub(crate) shapes_rewards: bool,
    /// λ of classifier-free guidance.
    guidance_scale: f32,
    pub(crate) rng: Generator,
    /// What led to each row's latest observation.
    pub(crate) transitions: Vec<Transition>,
    /// What the goal tracker made of it.
    pub(crate) tracked: Vec<Tracked>,
    /// The shaping potential there.
    potentials: Vec<f32>,
    /// The last actions, with continuous ones in `[-1, 1]`.
    pub(crate) actions: Vec<Action>,
    /// The latent manager's goal states.
    manager_goal: Option<Tensor>,
    last_step: Option<Step>,
    /// The skill manager's choice at the latest observation.
    pub(crate) choice: Option<Choice>,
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
        Self {
            perception: Perception::new(&agent, rows, trains),
            goals: GoalTracker::new(&agent.spec, rules, rows),
            agent,
            adviser: None,
            trains,
            shapes_rewards: trains,
            guidance_scale: 0.0,
            rng,
            transitions: vec![Transition::default(); rows],
            tracked: vec![Tracked::default(); rows],
            potentials: vec![0.0; rows],
            actions: vec![Action::default(); rows],
            manager_goal: None,
            last_step: None,
            choice: None,
        }
    }

    /// Lets `guide` set the goals, from each step's scene. A goal that the agent has never met needs the `encoder`.
    pub fn with_guide(self, guide: Box<dyn Guide>, encoder: Option<Arc<dyn TextEncoder>>) -> Self {
        self.with_adviser(Some(Adviser::new(guide, encoder)))
    }

    pub(crate) fn with_adviser(self, adviser: Option<Adviser>) -> Self {
        Self { adviser, ..self }
    }

    /// Turns on LanGoal's test-time techniques: adaptive goal reset, and classifier-free guidance for a manager.
    pub fn with_test_time_techniques(mut self) -> Self {
        self.goals.rules.ends_when_similar = Some(self.agent.config.eval.reset_threshold);
        self.guidance_scale = self.agent.config.eval.guidance_scale;
        self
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
        if self.agent.networks.policy.is_some() {
            self.perception.observe(&mut self.agent, steps, &self.actions, &mut self.rng)?;
        }
        let tracked = self.goals.advance(steps, self.agent.vocabulary.as_ref())?;
        self.renew_goals(steps)?;
        let shaping = self.shaping(steps);
        let recall = self.perception.belief().map(|belief| belief.recall_bits()).transpose()?;
        for (row, step) in steps.iter().enumerate() {
            let Some(step) = step else { continue };
            let mut transition = Transition::first();
            if let Some(outcome) = &step.outcome {
                transition = Transition::new(self.actions[row].clone(), outcome.reward as f32, outcome.terminated);
                transition.reward += shaping[row];
                transition.last = outcome.is_last();
                transition.events = tracked[row].deeds;
                transition.caption = tracked[row].caption as u8;
            }
            transition.goal = self.goals.first_goal(row);
            transition.spent = self.goals.spent(row);
            transition.recall = recall.as_ref().map_or(0, |recall| recall[row]);
            self.transitions[row] = transition;
            self.tracked[row] = tracked[row];
        }
        Ok(())
    }

    /// What training adds to each row's reward: the change in the domain's potential, and a bonus for new cells.
    fn shaping(&mut self, steps: &[Option<TimeStep>]) -> Vec<f32> {
        let mut rewards = vec![0.0; steps.len()];
        if !self.shapes_rewards {
            return rewards;
        }
        let config = &self.agent.config.grounding;
        if let Some(verifier) = self.agent.verifier.as_ref().filter(|_| self.agent.shapes_rewards()) {
            rewards.par_iter_mut().zip(&mut self.potentials).zip(steps).for_each(|((reward, potential), step)| {
                if let Some(scene) = step.as_ref().and_then(|step| step.scene.as_ref()) {
                    let now = crate::shaping::potential(verifier.domain(), &scene.state(), config);
                    *reward = now - std::mem::replace(potential, now);
                }
            });
        }
        for (reward, map) in rewards.iter_mut().zip(&self.perception.maps) {
            *reward += config.discovery_reward * map.discovered() as f32;
        }
        rewards
    }

    /// Adds the latest step to `replay`, which must be the [agent's own](Agent::replay).
    pub fn store(&self, replay: &mut Replay) -> Result<()> {
        let belief = self.perception.belief();
        let belief =
            belief.ok_or_else(|| Error::Config("only what a world model has observed can be stored".into()))?;
        Ok(replay.push(&self.transitions, self.perception.frames(), &belief.state)?)
    }

    /// An action for each row.
    pub fn act(&mut self) -> Result<Vec<Action>> {
        self.last_step = self.decide()?;
        self.actions = match &self.last_step {
            Some(step) => self.agent.actions(step, &self.perception.maps)?,
            None => (0..self.rows()).map(|_| random_action(&self.agent, &mut self.rng)).collect(),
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
        let view = self.agent.view(self.perception.percept(), self.goal_embeddings()?, Some(&captions))?;
        let renews = (0..rows).map(|row| self.goals.renews(row));
        let mask = self.agent.column(renews.clone())?;
        let mut control = Control::default();
        control.goal = self.manager_goal.as_ref();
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
