//! Learning continuous actions off-policy: the critics by Q(λ), and the actor along their gradient.

use candle_core::Tensor;
use fused_nn::{Generator, Grads, Inputs, NamedTensors, Noise, Optimizer, Parameter, Params, Pass, to_vec};

use crate::action_critic::ActionCritic;
use crate::maths::{Transition, lambda_returns};
use crate::{Error, Metrics, Policy, PolicyTrainer, Result, View};

/// The critics give values in units of so many of the largest reward.
const REWARDS_IN_UNIT: f32 = 8.0;
/// The weight of the squared mean before its tanh, which would otherwise saturate and get no gradient.
const SATURATION_PENALTY: f64 = 1e-3;
/// A target lies this far from the critics' mean towards their least.
const PESSIMISM: f32 = 0.5;

/// `B` sequences of `T` transitions under any policy. The lists hold `T * B` entries, time first.
#[derive(Clone, Debug)]
pub struct Transitions {
    /// What the policy reads at each of the `T + 1` steps.
    pub view: View,
    /// The actions taken, in `[-1, 1]`.
    pub actions: Tensor,
    /// Their rewards, or NaN for a transition that is not to be learned from, such as the reset between two episodes.
    pub rewards: Vec<f32>,
    /// Whether the episode ended there for good. A time limit does not count.
    pub terminal: Vec<bool>,
}

impl Transitions {
    /// `B`.
    fn checked_batch(&self, policy: &Policy) -> Result<usize> {
        policy.shape.check(&self.view)?;
        let count = self.rewards.len();
        Error::same_shape("the transitions' actions", self.actions.dims(), &[count, policy.shape.actions])?;
        Error::same_shape("the transitions' flags", &[self.terminal.len()], &[count])?;
        let rows = self.view.rows()?;
        Error::require(count > 0 && rows > count && count.is_multiple_of(rows - count), || {
            format!("a view of {rows} rows is not one step longer than {count} transitions")
        })?;
        Ok(rows - count)
    }

    /// Q(λ) in rewards of `unit`, with the value of the state after each transition. It is NaN where the reward is.
    fn returns(&self, next_values: &[f32], batch: usize, unit: f32, gamma: f32, lambda: f32) -> Vec<f32> {
        let count = self.rewards.len();
        let mut returns = vec![0.0; count];
        for row in 0..batch {
            let transition = |at: usize| Transition {
                reward: self.rewards[at] / unit,
                discount: if self.terminal[at] { 0.0 } else { gamma },
                next_value: next_values[at],
                cut: self.rewards.get(at + batch).is_none_or(|next| next.is_nan()),
            };
            let transitions: Vec<Transition> = (row..count).step_by(batch).map(transition).collect();
            for (t, value) in lambda_returns(&transitions, lambda).into_iter().enumerate() {
                returns[t * batch + row] = value;
            }
        }
        returns
    }
}

/// What the critics need only while they train.
pub(crate) struct OffPolicyTrainer {
    target: ActionCritic,
    optimizer: Optimizer,
}

/// One block's part of an update.
struct Part {
    actor: Grads,
    critics: Grads,
    /// Of the entropy, the return and the squared error.
    sums: [f32; 3],
}

impl OffPolicyTrainer {
    pub fn new(policy: &Policy, critic: &ActionCritic) -> Result<Self> {
        let config = &policy.config.action_critic;
        let params = Params::new(0, policy.params.backend().clone()).scope("action_critic").scope("target");
        let target = ActionCritic::new(params, config, &policy.worker.shape, policy.shape.actions)?;
        target.params.follow(&critic.params, 1.0)?;
        Ok(Self { target, optimizer: Optimizer::new(&critic.params, &config.optimizer)? })
    }

    /// The actor's gradients at `features`, where each row counts by its `share`. With them come the target critics'
    /// value of an action that it draws there, and its entropy.
    fn improve(
        &self,
        policy: &Policy,
        features: &Inputs,
        shares: &[f32],
        rng: &mut Generator,
    ) -> Result<(Grads, Vec<f32>, Vec<f32>)> {
        let (level, config, backend) = (&policy.worker, &policy.config.action_critic, policy.params.backend());
        let pass = Pass::training(backend);
        let outputs = level.actor_outputs(features, &pass)?;
        let distribution = level.head.distribution(&outputs, &pass)?;
        let noise = Noise::new(shares.len() * level.head.draws(), rng, backend)?;
        let actions = level.head.sample(&distribution, &noise, &pass)?.clamp(-1f32, 1f32)?;
        let values = self.target.forward(features, &actions, &pass)?;
        let entropy = level.head.entropy(&distribution, &pass)?;
        let gain = ((values.mean_keepdim(1)? * f64::from(REWARDS_IN_UNIT))? + (&entropy * f64::from(config.entropy))?)?;
        let saturation = outputs.narrow(1, 0, policy.shape.actions)?.sqr()?.sum_keepdim(1)?;
        let loss = (((saturation * SATURATION_PENALTY)? - gain)? * backend.matrix(shares.to_vec(), shares.len())?)?;
        let cautious = |row: &[f32]| {
            let mean = row.iter().sum::<f32>() / row.len() as f32;
            mean + PESSIMISM * (row.iter().copied().fold(mean, f32::min) - mean)
        };
        let values = to_vec::<f32>(&values)?.chunks(config.members).map(cautious).collect();
        Ok((pass.backward(&loss)?, values, to_vec(&entropy)?))
    }

    pub fn tensors(&self) -> Result<NamedTensors> {
        Ok(self.optimizer.tensors()?.into_iter().chain(self.target.params.tensors()).collect())
    }

    pub fn load(&mut self, saved: &NamedTensors) -> Result<()> {
        self.target.params.load(saved)?;
        self.optimizer.load(saved)
    }
}

/// Raises the critics' `unit` to fit `rewards`, and returns it.
fn fit_unit(unit: &Parameter, rewards: impl Iterator<Item = f32>, pass: &Pass) -> Result<f32> {
    let fitted = rewards.map(|reward| reward.abs() * REWARDS_IN_UNIT).fold(to_vec(&unit.tensor(pass))?[0], f32::max);
    unit.set(&pass.backend().matrix(vec![fitted], 1)?).map(|()| fitted)
}

impl PolicyTrainer {
    /// Takes one step of the [action critics](crate::ActionCriticConfig) and one of the worker. `blocks` together are
    /// one batch.
    pub fn train_off_policy(
        &mut self,
        policy: &Policy,
        blocks: &[Transitions],
        rng: &mut Generator,
    ) -> Result<Metrics> {
        let (Some(trainer), Some((critic, unit))) = (&mut self.off_policy, &policy.action_critic) else {
            return Err(Error::Setting("learning off-policy needs a policy with an action critic".into()));
        };
        let (config, backend) = (&policy.config.action_critic, policy.params.backend());
        let known = || blocks.iter().flat_map(|block| &block.rewards).copied().filter(|reward| !reward.is_nan());
        Error::require(known().all(f32::is_finite), || "a reward is infinite".into())?;
        let unit = fit_unit(unit, known(), &Pass::inference(backend))?;
        let share = 1.0 / known().count().max(1) as f32;
        let parts = backend.sharded(blocks.len(), 1, rng, |at, rng| -> Result<Part> {
            let block = &blocks[at.start];
            let (batch, count) = (block.checked_batch(policy)?, block.rewards.len());
            let shares: Vec<f32> = block.rewards.iter().map(|own| if own.is_nan() { 0.0 } else { share }).collect();
            let features = block.view.inputs(&policy.config, None, None, &Pass::inference(backend))?;
            let pass = Pass::training(backend);
            let values = critic.forward(&features.slice(0..count)?, &block.actions, &pass)?;
            let later = features.slice(batch..batch + count)?;
            let (actor, next_values, entropies) = trainer.improve(policy, &later, &shares, rng)?;
            let returns = block.returns(&next_values, batch, unit, policy.config.discount, config.lambda);

            let mut slopes: Vec<f32> = to_vec(&values)?;
            let mut sums = [0.0; 3];
            for ((row, target), entropy) in slopes.chunks_mut(config.members).zip(returns).zip(entropies) {
                if target.is_nan() {
                    row.fill(0.0);
                    continue;
                }
                let terms = [entropy, target * unit, (row[0] - target).powi(2)];
                sums = std::array::from_fn(|at| sums[at] + share * terms[at]);
                row.iter_mut().for_each(|value| *value = (*value - target) * share);
            }
            Ok(Part { actor, critics: pass.backward_from(&values, slopes)?, sums })
        })?;
        let [entropy, value, loss] = [0, 1, 2].map(|at| parts.iter().map(|part| part.sums[at]).sum::<f32>());
        let (actor, critics): (Vec<_>, Vec<_>) = parts.into_iter().map(|part| (part.actor, part.critics)).unzip();
        trainer.optimizer.step(&critics, self.rate_scale)?;
        trainer.target.params.follow(&critic.params, config.follow.into())?;
        self.worker.optimizer.step(&actor, self.rate_scale)?;
        let entropy = policy.worker.head.normalize_entropy(entropy);
        Ok([("entropy", entropy), ("return", value), ("loss_value", loss)]
            .map(|(key, own)| (format!("worker/{key}"), own))
            .into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A time limit after the second transition, a reset, and an end for good.
    #[test]
    fn returns_bootstrap_at_a_time_limit_and_never_cross_an_episode() -> Result<()> {
        let transitions = Transitions {
            view: View::default(),
            actions: Tensor::new(0f32, &candle_core::Device::Cpu)?,
            rewards: vec![1.0, 2.0, f32::NAN, 4.0],
            terminal: vec![false, false, false, true],
        };
        let returns = transitions.returns(&[10.0, 20.0, 30.0, 40.0], 1, 1.0, 0.5, 1.0);
        assert_eq!([returns[0], returns[1], returns[3]], [1.0 + 0.5 * 12.0, 2.0 + 0.5 * 20.0, 4.0]);
        assert!(returns[2].is_nan());
        Ok(())
    }
}
