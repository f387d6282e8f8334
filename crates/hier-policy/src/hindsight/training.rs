//! Q(λ) for all goals at once.

use std::ops::Range;

use fused_nn::{Grads, Inputs, NamedTensors, Optimizer, Pass, generator, to_vec};

use super::layout::{Layout, sigmoid};
use super::{Action, Hindsight};
use crate::{Error, Metrics, Result};

/// The transitions that one thread takes at a time. Their activations stay in the cache.
const SHARD: usize = 96;

/// `B` windows of `T` transitions each, replayed or imagined. Everything is time first: transition `t * B + b` leads
/// from that row of `inputs` to the row `B` later.
#[derive(Clone, Debug, Default)]
pub struct Windows {
    /// `(T + 1) * B` observations.
    pub inputs: Inputs,
    /// For each observation, whether each discrete action is allowed there. It is empty if all always are.
    pub action_masks: Vec<bool>,
    /// Each transition's action.
    pub actions: Vec<Action>,
    /// For each transition, the probability that it reached each goal.
    pub reached: Vec<f32>,
    /// The probability that the episode did not terminate. At a time limit it is one.
    pub continues: Vec<f32>,
    /// Each transition's weight in the loss. Zero marks the reset between two episodes, which no return crosses.
    pub weights: Vec<f32>,
}

impl Windows {
    /// Sets the weights of imagined windows: `weight` times the probability that the episode has lasted so long.
    pub fn weigh_imagined(&mut self, weight: f32) {
        let batch = self.batch();
        self.weights = vec![weight; self.continues.len()];
        for index in batch..self.continues.len() {
            self.weights[index] = self.weights[index - batch] * self.continues[index - batch];
        }
    }

    /// `B`.
    fn batch(&self) -> usize {
        self.inputs.rows().saturating_sub(self.actions.len())
    }

    fn check(&self, layout: &Layout) -> Result<()> {
        let (rows, count) = (self.inputs.rows(), self.actions.len());
        Error::require(count > 0 && count.is_multiple_of(self.batch()), || {
            format!("{rows} observations and {count} actions are not windows of one length")
        })?;
        let lengths = [self.reached.len(), self.continues.len(), self.weights.len()];
        Error::same_shape(
            "the windows' reached, continues and weights",
            &lengths,
            &[count * layout.goals, count, count],
        )?;
        if !self.action_masks.is_empty() {
            Error::same_shape("the windows' masks", &[self.action_masks.len()], &[rows * layout.mask_width()])?;
        }
        let are_probabilities = self.reached.iter().chain(&self.continues).all(|p| (0.0..=1.0).contains(p));
        Error::require(are_probabilities, || "the windows' reached and continues must be from 0 to 1".into())?;
        self.weights.iter().try_for_each(|&weight| Error::within("a transition's weight", weight, 0.0, 1e6))?;
        self.actions.iter().try_for_each(|action| layout.check(action))
    }
}

/// The optimizer of one [`Hindsight`].
pub struct HindsightTrainer {
    optimizer: Optimizer,
    /// A factor on the learning rate, for decaying it.
    pub rate_scale: f32,
}

impl HindsightTrainer {
    /// A trainer for `network`.
    pub fn new(network: &Hindsight) -> Result<Self> {
        let optimizer = Optimizer::new(&network.params, &network.config.optimizer)?;
        Ok(Self { optimizer: optimizer.with_weight_decay(network.config.weight_decay), rate_scale: 1.0 })
    }

    /// Takes one step on the sum of the mean losses of `batches`, such as a replayed and an imagined one. The result
    /// does not depend on the number of threads.
    ///
    /// The metrics are the first batch's mean `hindsight/value` and absolute `hindsight/error`, over all goals.
    pub fn update(&mut self, network: &Hindsight, batches: &[Windows]) -> Result<Metrics> {
        Error::require(!batches.is_empty(), || "an update needs a batch of windows".into())?;
        let backend = network.params.backend();
        let mut shards = Vec::new();
        for (index, windows) in batches.iter().enumerate() {
            windows.check(&network.layout)?;
            let batch = windows.batch();
            let count = if backend.is_fused() { windows.actions.len().div_ceil(SHARD) } else { 1 };
            let size = batch.div_ceil(count);
            shards.extend((0..batch).step_by(size).map(|start| (index, start..batch.min(start + size))));
        }
        let results = backend.sharded(shards.len(), 1, &mut generator(0, "unused"), |shard, _| {
            let (index, columns) = shards[shard.start].clone();
            gradients(network, &batches[index], columns)
        })?;
        let (grads, means): (Vec<Grads>, Vec<[f32; 2]>) = results.into_iter().unzip();
        self.optimizer.step(&grads, self.rate_scale)?;
        let of_first = &means[..shards.partition_point(|(index, _)| *index == 0)];
        let [value, error] = [0, 1].map(|term| of_first.iter().map(|means| means[term]).sum());
        Ok(Metrics::from([("hindsight/value".into(), value), ("hindsight/error".into(), error)]))
    }

    /// The state, to save beside the network's parameters.
    pub fn tensors(&self) -> Result<NamedTensors> {
        self.optimizer.tensors()
    }

    /// Restores the state from [`tensors`](Self::tensors).
    pub fn load(&mut self, saved: &NamedTensors) -> Result<()> {
        self.optimizer.load(saved)
    }
}

/// The gradients from the windows in `columns`, and their part of the mean value and error.
fn gradients(network: &Hindsight, windows: &Windows, columns: Range<usize>) -> Result<(Grads, [f32; 2])> {
    let Hindsight { layout, config, params, .. } = network;
    let (goals, width) = (layout.goals, layout.width());
    let (batch, count, own) = (windows.batch(), windows.actions.len(), columns.len());
    let rows = (0..count + batch).step_by(batch).flat_map(|start| columns.clone().map(move |b| (start + b) as u32));
    let rows: Vec<u32> = rows.collect();
    let (starts, ends) = rows.split_at(rows.len() - own);

    // A window's last observation is only bootstrapped from, so it needs no backward pass.
    let pass = Pass::training(params.backend());
    let trained = network.forward(&windows.inputs.select(starts)?, &pass)?;
    let last = network.forward(&windows.inputs.select(ends)?, &Pass::inference(params.backend()))?;
    let outputs: Vec<f32> = to_vec(&trained)?;
    let mask_of = |row: u32| layout.mask_row(&windows.action_masks, row as usize);
    let mut next_logits = layout.best_logits(&outputs[own * width..], |row| mask_of(starts[own + row]));
    next_logits.extend(layout.best_logits(&to_vec(&last)?, |row| mask_of(ends[row])));

    let mut slopes = vec![0.0; outputs.len()];
    let mut returns = vec![0.0; own * goals];
    let mut errors = vec![0.0; goals];
    let mut sums = [0.0; 2];
    for (row, index) in starts.iter().map(|&index| index as usize).enumerate().rev() {
        let weight = windows.weights[index] / count as f32;
        let goes_on = windows.weights.get(index + batch).is_some_and(|&next| next > 0.0);
        let lambda = if goes_on { config.lambda } else { 0.0 };
        let discount = config.discount * windows.continues[index];
        let returns = &mut returns[row % own * goals..][..goals];
        let outcomes = windows.reached[index * goals..].iter().zip(&next_logits[row * goals..]);
        for (target, (reached, &next)) in returns.iter_mut().zip(outcomes) {
            let future = (1.0 - lambda) * sigmoid(next) + lambda * *target;
            *target = reached + (1.0 - reached) * discount * future;
        }
        // The cross-entropy's slope in the logit is the value less its target.
        let action = &windows.actions[index];
        layout.action_logits(&outputs[row * width..], action, &mut errors);
        for (error, target) in errors.iter_mut().zip(&*returns) {
            let value = sigmoid(*error);
            *error = weight * (value - target);
            sums[0] += weight * value;
            sums[1] += error.abs();
        }
        layout.each_block(action, |column, by| {
            slopes[row * width + column..].iter_mut().zip(&errors).for_each(|(slope, error)| *slope = by * error);
        });
    }
    Ok((pass.backward_from(&trained, slopes)?, sums.map(|sum| sum / goals as f32)))
}
