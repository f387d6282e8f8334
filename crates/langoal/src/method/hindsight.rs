//! Teaching the action values of every goal from what each step reached, whichever goal was asked for.

use candle_core::Tensor;
use fused_nn::{Generator, Inputs, generator, to_vec};
use hier_policy::hindsight::{Action, Hindsight, HindsightReplay, HindsightTrainer, Transition, Windows};
use hier_policy::{Metrics, Step};

use super::Collected;
use super::imagine::Trajectories;
use crate::Result;
use crate::agent::Agent;

pub(crate) struct ValueLearner {
    pub replay: HindsightReplay,
    pub trainer: HindsightTrainer,
    pub rng: Generator,
}

/// The actions of `step` in the policy's frame of reference, which is that of the values' inputs too.
fn actions(agent: &Agent, step: &Step) -> Result<Vec<Action>> {
    if agent.spec.is_continuous() {
        let rows: Vec<Vec<f32>> = step.action().clamp(-1f32, 1f32)?.to_vec2()?;
        return Ok(rows.into_iter().map(Action::Continuous).collect());
    }
    Ok(to_vec::<u32>(&step.action().argmax(1)?)?.into_iter().map(|index| Action::Discrete(index as usize)).collect())
}

impl ValueLearner {
    pub fn new(agent: &Agent, network: &Hindsight) -> Result<Self> {
        Ok(Self {
            replay: HindsightReplay::new(network, agent.config.train.envs)?,
            trainer: HindsightTrainer::new(network)?,
            rng: generator(agent.config.seed, "hindsight"),
        })
    }

    /// Keeps the steps of a fresh rollout, and makes the updates that they call for.
    pub fn learn(&mut self, agent: &Agent, network: &Hindsight, collected: &Collected) -> Result<Metrics> {
        let steps = |replay: &HindsightReplay| replay.chunks().end * agent.config.train.envs as u64;
        let before = steps(&self.replay);
        for (t, seen) in collected.seen.iter().enumerate() {
            let mut transitions = vec![Transition::default(); seen.transitions.len()];
            if t > 0 {
                let taken = actions(agent, &collected.rollout.steps[t - 1])?;
                for (row, (own, action)) in seen.transitions.iter().zip(taken).enumerate() {
                    let reached = seen.reached[row].clone();
                    transitions[row] =
                        Transition { action: (!own.first).then_some(action), reached, terminal: own.terminal };
                }
            }
            // A rollout begins with the last observation of the one before.
            if t > 0 || before == 0 {
                self.replay.push(&transitions, &seen.value_inputs, seen.action_mask.as_ref())?;
            }
        }
        let mut metrics = Metrics::new();
        for _ in 0..agent.config.hindsight.values.updates(before..steps(&self.replay)) {
            metrics = self.update(agent, network, Vec::new())?;
        }
        Ok(metrics)
    }

    /// One update on a batch of replay, and on any `imagined` windows.
    pub fn update(&mut self, agent: &Agent, network: &Hindsight, imagined: Vec<Windows>) -> Result<Metrics> {
        let Some(mut replayed) = self.replay.sample(&mut self.rng)? else { return Ok(Metrics::new()) };
        agent.mirror(&mut replayed)?;
        let mut batches: Vec<Windows> = [replayed].into_iter().chain(imagined).collect();
        for windows in &mut batches {
            windows.inputs = agent.standardized(&windows.inputs)?;
        }
        Ok(self.trainer.update(network, &batches)?)
    }
}

/// Imagined steps as windows that v_inv has captioned, with `weight` in the loss.
pub(super) fn imagined_windows(agent: &Agent, imagined: &Trajectories, weight: f32) -> Result<Windows> {
    let Trajectories { rollout, reached, value_inputs } = imagined;
    let mut windows = Windows {
        inputs: Inputs::stack(value_inputs.iter().map(|(inputs, _)| inputs))?,
        reached: to_vec(&Tensor::cat(reached, 0)?.narrow(1, 0, agent.spec.deeds.len())?.clamp(0f32, 1f32)?)?,
        continues: rollout.continues.iter().map(|chance| chance.min(1.0)).collect(),
        ..Windows::default()
    };
    for step in &rollout.steps[..reached.len()] {
        windows.actions.extend(actions(agent, step)?);
    }
    for mask in value_inputs.iter().flat_map(|(_, mask)| mask) {
        windows.action_masks.extend(to_vec::<f32>(mask)?.into_iter().map(|flag| flag > 0.5));
    }
    windows.weigh_imagined(weight);
    Ok(windows)
}
