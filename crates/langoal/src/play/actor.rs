//! Acting in environments that the caller drives.

use std::sync::Arc;

use fused_nn::generator;
use lang_guide::TextEncoder;

use super::Player;
use crate::agent::Agent;
use crate::guide::FreeFormReader;
use crate::knowledge::Goal;
use crate::task::{Outcome, TimeStep};
use crate::{Action, Error, Observation, Result};

/// An [`Agent`] at play in episodes that the caller drives: one, unless it is given [more](Self::resize).
///
/// Without an order, an agent that [can](Agent::can_play_alone) chooses its own goals.
pub struct Actor {
    pub(super) player: Player,
    pub(super) rows: Vec<Row>,
}

/// One episode.
#[derive(Clone, Default)]
pub(super) struct Row {
    /// An order that takes effect at the next observation.
    pub waiting: Option<Goal>,
    pub has_begun: bool,
    /// A frame has shown that the agent knows its tiles.
    pub has_known_textures: bool,
}

impl Agent {
    /// A player at the start of an episode. Its actions are drawn with `seed`.
    pub fn actor(&self, seed: u64) -> Actor {
        Player::build(self.clone(), 1, generator(seed, "actor"), false).into_actor()
    }
}

impl Player {
    /// This player as an [`Actor`], with its rows and its guide. Where a step has no scene, the guide is shown the
    /// one that the agent perceives, if it [can](Agent::can_play_alone).
    pub fn into_actor(self) -> Actor {
        let alone = self.guide().is_none().then(|| self.clone().on_its_own().ok()).flatten();
        let player = alone.unwrap_or_else(|| self.with_own_judgement());
        Actor { rows: vec![Row::default(); player.rows()], player }
    }
}

impl Actor {
    /// The agent.
    pub fn agent(&self) -> &Agent {
        self.player.agent()
    }

    /// The player inside, which shows its [goals](Player::goals) and [values](Player::values), and
    /// [imagines](Player::imagine).
    pub fn player(&self) -> &Player {
        &self.player
    }

    /// Lets a language model read the orders that the word rules cannot. Without one, the guide's does.
    pub fn set_reader(&mut self, reader: FreeFormReader, encoder: Option<Arc<dyn TextEncoder>>) {
        self.player.sources.reader = Some(Arc::new((reader.into(), encoder)));
    }

    /// Forgets every episode and its goal. The next observation is the first of a new one.
    pub fn reset(&mut self) {
        self.rows.fill(Row::default());
    }

    /// Plays 1 to 4,096 `rows` side by side. If their number changes, all begin anew, under any order that the first
    /// has been given since it last acted.
    pub fn resize(&mut self, rows: usize) -> Result<()> {
        fused_nn::Error::within("rows", rows, 1, 4096)?;
        if rows != self.rows.len() {
            let Player { agent, rng, sources, protocol, .. } = self.player.clone();
            self.player = Player::build(agent, rows, rng, false).with_shared_guide(sources.guide);
            self.player.protocol = protocol;
            self.player.sources.reader = sources.reader;
            self.player.sources.encoder = sources.encoder;
            self.rows = vec![Row { waiting: self.rows[0].waiting.take(), ..Row::default() }; rows];
        }
        Ok(())
    }

    /// Whether the worker takes its likeliest action from now on, instead of drawing one.
    pub fn set_greedy(&mut self, greedy: bool) {
        self.player.protocol.greedy = greedy;
    }

    /// Sets the goal of a guided agent, such as `collect wood`, until the next call or the episode's end.
    ///
    /// If the agent's task has a domain, the verifier reads the order: "drink some water" is understood, and "do not
    /// collect wood" is refused. Otherwise a goal that is no deed and was not met in training needs an `encoder`.
    /// An agent that has scenes, or reads its own, first does what the verifier finds missing on the way to the goal.
    pub fn follow(&mut self, goal: &str, encoder: Option<&dyn TextEncoder>) -> Result<()> {
        (0..self.rows.len()).try_for_each(|row| self.follow_in(row, goal, encoder))
    }

    /// As [`follow`](Self::follow), for one `row`.
    pub fn follow_in(&mut self, row: usize, goal: &str, encoder: Option<&dyn TextEncoder>) -> Result<()> {
        self.player.require_row(row)?;
        self.rows[row].waiting = Some(self.player.read_order(goal, encoder)?);
        Ok(())
    }

    /// The first row's order. Its count falls whenever the agent [sees it happen](Player::with_own_judgement).
    pub fn order(&self) -> Option<&Goal> {
        let row = self.rows.first()?;
        row.waiting.as_ref().or(self.player.order(0).filter(|_| row.has_begun))
    }

    /// An action for each row, on seeing its step. A step without an outcome begins a new episode there.
    ///
    /// An agent that has learned a codebook of tiles refuses frames with other textures.
    pub fn next_actions(&mut self, steps: Vec<TimeStep>) -> Result<Vec<Action>> {
        Error::require(steps.len() == self.rows.len(), || {
            format!("{} steps were given for {} rows", steps.len(), self.rows.len())
        })?;
        let mut shown = Vec::new();
        for (row, mut step) in self.rows.iter_mut().zip(steps) {
            step.outcome = step.outcome.filter(|_| row.has_begun);
            if step.outcome.is_none() || !row.has_known_textures {
                row.has_known_textures = self.player.agent.check_textures(&step.observation)?;
            }
            Error::require(step.allowed.is_some() || !self.player.agent.needs_masks || step.is_last(), || {
                "this agent was trained under action masks, and would take illegal actions without one: give each step \
                 its mask, as `TimeStep::allowed` or in Python as info[\"action_mask\"]"
                    .into()
            })?;
            shown.push(Some(step));
        }
        self.player.observe(&shown)?;
        for (index, row) in self.rows.iter_mut().enumerate() {
            row.has_begun = true;
            if let Some(goal) = row.waiting.take() {
                self.player.give_orders(index, vec![goal], true)?;
            }
        }
        self.require_goals()?;
        self.player.act()
    }

    /// Refuses to play a guided agent without the goals that it was scored with.
    fn require_goals(&self) -> Result<()> {
        let Player { agent, protocol, .. } = &self.player;
        let has_orders = (0..self.rows.len()).all(|row| self.player.order(row).is_some());
        let is_told = has_orders || self.player.guide().is_some() || agent.follows_missions();
        let lack = match protocol.own_scenes {
            _ if is_told || agent.vocabulary().is_none() || agent.spec.is_crafter() => return Ok(()),
            true if agent.missions_met.len() < 2 => return Ok(()),
            true => "whose goals depend on each episode's mission",
            false => "and cannot choose goals itself",
        };
        Err(Error::Config(format!("this agent was trained under a guide, {lack}: give it a guide or an order")))
    }

    /// The action to take on seeing `observation`, of whichever kind the environment takes.
    pub fn next_action(&mut self, observation: &Observation) -> Result<Action> {
        Ok(self.next_actions(vec![TimeStep::new(observation.clone(), Some(Outcome::default()))])?.swap_remove(0))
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
