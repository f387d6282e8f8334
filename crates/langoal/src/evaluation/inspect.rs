//! What a player has in mind: its values, its manager's goals, and what it expects to happen.

use std::collections::BTreeMap;

use candle_core::Tensor;
use fused_nn::{Inputs, Noise, generator, to_vec};
use rand::Rng;
use rssm::{State, WorldModel};

use crate::method::imagine;
use crate::play::Player;
use crate::{Action, Error, Observation, Result};

/// The most steps of [`Player::imagine`].
const MOST_STEPS: usize = 1024;

/// One step inside the world model.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Imagined {
    /// What the agent would do.
    pub action: Action,
    /// What it expects to see then.
    pub observation: Observation,
    /// The reward that it expects, with any shaping that it was trained under.
    pub reward: f32,
    /// The probability that the episode does not end here.
    pub continues: f32,
}

impl Player {
    /// The discounted return that the critic expected of each row at the last [`act`](Self::act), by reward stream.
    pub fn values(&self) -> Result<BTreeMap<String, Vec<f32>>> {
        let (Some(policy), Some(step)) = (&self.agent.networks.policy, self.last_step()) else {
            return Ok(BTreeMap::new());
        };
        let mut values = policy.values(step)?;
        let [offset, scale] = self.agent.reward_units();
        let offsets = if offset == 0.0 { 0.0 } else { offset / (1.0 - self.agent.config.policy.discount) };
        values.get_mut("task").into_iter().flatten().for_each(|value| *value = *value / scale + offsets);
        Ok(values)
    }

    /// Each row's goal state at the last [`act`](Self::act), decoded by the world model. It is empty without a latent
    /// manager.
    pub fn manager_goals(&self) -> Result<Vec<Observation>> {
        let (Some(model), Some(goals)) = (&self.agent.networks.model, &self.last.manager_goal) else {
            return Ok(Vec::new());
        };
        // With the same draws at every step, a goal looks the same for as long as it stands.
        let noise = Noise::new(self.rows() * model.draws(), &mut generator(0, "goals"), self.agent.backend())?;
        let decoded = model.decode(&model.complete(goals, &noise)?, &self.perception.inputs)?;
        (0..self.rows()).map(|row| self.agent.show(&decoded.slice(row..row + 1)?)).collect()
    }

    /// Plays 1 to 1,024 `steps` inside the world model, from the latest observation of `row`. The player is unchanged.
    ///
    /// Every action is drawn anew. The first goal is the one in force, and later ones are those that the model expects.
    pub fn imagine(&self, row: usize, steps: usize) -> Result<Vec<Imagined>> {
        let kind = self.agent.config.agent;
        let model = self.agent.networks.model.as_ref();
        let model = model.ok_or_else(|| Error::Config(format!("the {kind} agent has no world model to imagine in")))?;
        let belief = self.perception.belief();
        let belief = belief.ok_or_else(|| Error::Config("an agent must observe before it imagines".into()))?;
        self.require_row(row)?;
        fused_nn::Error::within("steps", steps, 1, MOST_STEPS)?;

        // The action at each state is seen with it, so the last state needs one step more.
        let mut agent = self.agent.clone();
        agent.config.train.horizon = (steps + 1).next_multiple_of(agent.config.train.interval);
        let rng = &mut generator(self.rng.clone().random(), "imagined");
        let start = belief.state.select(&[row as u32])?;
        let mut visited = Vec::new();
        let visit = |state: &State, action: &Tensor| visited.push((state.clone(), action.clone()));
        // An order may have come since the observation.
        let mut transition = self.transitions[row].clone();
        transition.goal = self.tracker.first_goal(row);
        let rollout = imagine(&agent, start, &[transition], rng, visit)?.rollout;
        let imagined = |t: usize| {
            Ok(Imagined {
                action: self.read_action(&visited[t].1)?,
                observation: self.predicted(model, &visited[t + 1].0, &visited[t].0.observation)?,
                reward: self.agent.task_reward(rollout.rewards[t]),
                continues: rollout.continues[t],
            })
        };
        (0..steps).map(imagined).collect()
    }

    /// The observation that the model expects at the one-row `state`. A copying model has decoded it already.
    pub(crate) fn predicted(&self, model: &WorldModel, state: &State, previous: &Inputs) -> Result<Observation> {
        let copies = self.agent.config.model.copy;
        self.agent.show(&if copies { state.observation.clone() } else { model.decode(state, previous)? })
    }

    /// The environment's action for one row of the world model's inputs.
    fn read_action(&self, inputs: &Tensor) -> Result<Action> {
        let values: Vec<f32> = to_vec(inputs)?;
        Ok(match self.agent.spec.is_continuous() {
            true => self.agent.scaled(&Action::Continuous(values.into())),
            false => Action::Discrete(values.iter().position(|&flag| flag > 0.5).unwrap_or(0)),
        })
    }
}
