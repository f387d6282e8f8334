//! Acting in one environment that the caller drives.

use std::marker::PhantomData;

use fused_nn::generator;
use lang_guide::TextEncoder;

use super::Player;
use crate::agent::Agent;
use crate::knowledge::Goal;
use crate::task::{Outcome, TimeStep};
use crate::{Action, Error, Observation, Result};

/// An [`Agent`] at play in one episode, from observations alone. A [`Player`] takes a batch, and a guide.
///
/// Without an order, an agent that [can](Agent::can_play_alone) chooses its own goals.
///
/// It owns all that it needs, so keep it as an `Actor<'static>`.
pub struct Actor<'a> {
    player: Player,
    /// An order that takes effect at the next observation.
    waiting: Option<Goal>,
    has_begun: bool,
    /// Released programs name the lifetime.
    lifetime: PhantomData<&'a ()>,
}

impl Agent {
    /// A player at the start of an episode. Its actions are drawn with `seed`.
    pub fn actor(&self, seed: u64) -> Actor<'static> {
        Player::build(self.clone(), 1, generator(seed, "actor"), false).into_actor()
    }
}

impl Player {
    /// This player, which must have one row and no guide, as an [`Actor`].
    pub fn into_actor(self) -> Actor<'static> {
        let player = self.clone().on_its_own().unwrap_or_else(|_| self.with_own_judgement());
        Actor { player, waiting: None, has_begun: false, lifetime: PhantomData }
    }
}

impl Actor<'_> {
    /// The agent.
    pub fn agent(&self) -> &Agent {
        self.player.agent()
    }

    /// Forgets the episode and its goal. The next observation is the first of a new one.
    pub fn reset(&mut self) {
        self.waiting = None;
        self.has_begun = false;
    }

    /// Sets the goal of a guided agent, such as `collect wood`, until the next call or the episode's end.
    ///
    /// If the agent's task has a domain, the verifier reads the order: "drink some water" is understood, and "do not
    /// collect wood" is refused. Otherwise a goal that is no deed and was not met in training needs an `encoder`.
    pub fn follow(&mut self, goal: &str, encoder: Option<&dyn TextEncoder>) -> Result<()> {
        self.waiting = Some(self.player.read_order(goal, encoder)?);
        Ok(())
    }

    /// The order in force. Its count falls whenever the agent [sees it happen](Player::with_own_judgement).
    pub fn order(&self) -> Option<&Goal> {
        self.waiting.as_ref().or(self.player.order(0).filter(|_| self.has_begun))
    }

    /// The action to take on seeing `observation`, of whichever kind the environment takes.
    pub fn next_action(&mut self, observation: &Observation) -> Result<Action> {
        let outcome = self.has_begun.then(Outcome::default);
        self.player.observe(&[Some(TimeStep::new(observation.clone(), outcome))])?;
        self.has_begun = true;
        if let Some(goal) = self.waiting.take() {
            self.player.give_standing_order(0, goal);
        }
        Ok(self.player.act()?.swap_remove(0))
    }

    /// The discrete action to take on seeing `observation`.
    pub fn act(&mut self, observation: &Observation) -> Result<usize> {
        match self.next_action(observation)? {
            Action::Discrete(action) => Ok(action),
            _ => Err(Error::Action("this agent's actions are continuous: call `act_continuous`".into())),
        }
    }

    /// The continuous action to take on seeing `observation`, within the spec's bounds.
    pub fn act_continuous(&mut self, observation: &Observation) -> Result<Vec<f32>> {
        match self.next_action(observation)? {
            Action::Continuous(values) => Ok(values.into()),
            _ => Err(Error::Action("this agent's actions are discrete: call `act`".into())),
        }
    }

    /// The probability that the last [`act`](Self::act) gave each action. With a turned view, "up" is straight ahead.
    pub fn probabilities(&self) -> Result<Vec<f32>> {
        Ok(self.player.last_step().map(|step| fused_nn::to_vec(step.distribution())).transpose()?.unwrap_or_default())
    }
}
