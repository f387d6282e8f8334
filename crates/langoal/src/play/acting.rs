//! Acting: the manager's goal states and the worker's actions.

use candle_core::Tensor;
use fused_nn::{Generator, Noise};
use hier_policy::{ActOptions, Renew, Step};
use rand::Rng;
use rand::seq::IndexedRandom;

use super::Player;
use crate::prior::Percept;
use crate::task::Spec;
use crate::{Action, Error, Result};

/// What a player did last.
#[derive(Clone)]
pub(crate) struct LastAct {
    /// With continuous ones in `[-1, 1]`.
    pub actions: Vec<Action>,
    /// The latent manager's goal states.
    pub manager_goal: Option<Tensor>,
    pub step: Option<Step>,
}

impl Player {
    /// An action for each row.
    pub fn act(&mut self) -> Result<Vec<Action>> {
        let step = self.decide()?;
        let random = |mask: &Vec<bool>| random_action(&self.agent.spec, mask, &mut self.rng);
        let actions = match &step {
            Some(step) => self.agent.actions(step, &self.perception.maps)?,
            None => self.perception.masks.iter().map(random).collect(),
        };
        self.last = LastAct { actions, manager_goal: step.as_ref().and_then(Step::goal).cloned(), step };
        Ok(self.last.actions.iter().map(|action| self.agent.scaled(action)).collect())
    }

    /// The policy's step behind the last [`act`](Self::act), for a [`hier_policy::Rollout`].
    pub fn last_step(&self) -> Option<&Step> {
        self.last.step.as_ref()
    }

    /// What the policy would do now, if there is one. Only the random generator changes.
    pub(crate) fn decide(&mut self) -> Result<Option<Step>> {
        let rows = self.rows();
        let Self { agent, perception, tracker, protocol, .. } = self;
        let Some(policy) = &agent.networks.policy else { return Ok(None) };
        Error::require(perception.inputs.rows() > 0, || "a player must observe before it acts".into())?;

        let mask = perception.mask_inputs(agent)?;
        let reported: Vec<u64> = tracker.state.rows.iter().map(|row| row.done).collect();
        let goals: Vec<u16> = (0..rows).map(|row| tracker.goal_caption(row, &agent.knowledge)).collect();
        let embeddings = agent.vocabulary().map(|own| (0..rows).flat_map(|row| own.summary(tracker.goals(row))));
        let embeddings = embeddings.map(|values| agent.backend().matrix(values.collect(), rows)).transpose()?;
        let percept = Percept {
            directions: &self.sources.missions.directions,
            action_mask: mask.as_ref(),
            reported: &reported,
            ..perception.percept()
        };
        let view = agent.worker_view(percept, embeddings, &goals)?;

        let mut renews = (0..rows).map(|row| tracker.renews(row));
        let renewed_rows = agent.column(renews.clone())?;
        let mut options = ActOptions::default();
        options.goal = self.last.manager_goal.as_ref();
        options.greedy = protocol.greedy;
        options.guidance_scale = protocol.guidance_scale;
        options.renew = if renews.any(|renews| renews) { Renew::Rows(&renewed_rows) } else { Renew::Keep };
        let noise = Noise::new(rows * policy.draws(), &mut self.rng, agent.backend())?;
        Ok(Some(policy.step(&view, options, &noise)?))
    }
}

/// Any action that `mask` allows. An empty one allows all.
fn random_action(spec: &Spec, mask: &[bool], rng: &mut Generator) -> Action {
    if spec.is_continuous() {
        return Action::Continuous((0..spec.actions).map(|_| rng.random_range(-1.0..=1.0)).collect());
    }
    let allowed: Vec<usize> = (0..mask.len()).filter(|&action| mask[action]).collect();
    Action::Discrete(allowed.choose(rng).copied().unwrap_or_else(|| rng.random_range(0..spec.actions as u32) as usize))
}
