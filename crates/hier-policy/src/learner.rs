//! Eq. 11, with PPO's clipping: training one level on its samples.

use candle_core::Tensor;
use fused_nn::{Generator, Grads, Inputs, NamedTensors, Optimizer, Params, Pass, to_vec};
use rand::seq::SliceRandom;

use crate::actor_critic::{ActorCritic, Critic};
use crate::samples::Samples;
use crate::{Error, Metrics, Result, Schedule, maths};

/// The rate of the moving average S.
const RANGE_RATE: f32 = 0.01;
/// The least S where it is a standard deviation, as in Director.
const LEAST_DEVIATION: f32 = 0.01;
/// A minibatch is cut into this many shards for threads, within the bounds below.
const SHARDS: usize = 4;
/// The rows of a shard. Fewer multiply slowly, and the activations of more do not stay in the cache.
const LEAST_SHARD: usize = 32;
const MOST_SHARD: usize = 128;

/// Sums of the means over minibatches.
#[derive(Clone, Copy, Default)]
struct Diagnostics {
    entropy: f32,
    policy_loss: f32,
    value_loss: f32,
    approx_kl: f32,
    clip_fraction: f32,
}

impl std::ops::AddAssign for Diagnostics {
    fn add_assign(&mut self, other: Self) {
        self.entropy += other.entropy;
        self.policy_loss += other.policy_loss;
        self.value_loss += other.value_loss;
        self.approx_kl += other.approx_kl;
        self.clip_fraction += other.clip_fraction;
    }
}

/// A copy of the critic that follows it slowly, and regularises it.
struct SlowCritic {
    critic: Critic,
    params: Params,
    followed: Params,
}

/// What a level needs only while it trains.
pub(crate) struct Learner {
    name: &'static str,
    params: Params,
    pub optimizer: Optimizer,
    slow: Option<SlowCritic>,
    /// For each value head, the moving average of its returns' spread, which starts at zero.
    return_ranges: Vec<f32>,
    /// The same average of one. Dividing by it gives S without the bias of that start.
    range_mass: f32,
    entropy_bonus: f32,
    /// Gradients from elsewhere, for the next step.
    pub added: Vec<Grads>,
}

impl Learner {
    /// The learner of `level`, which is the scope `name` of `parent`.
    pub fn new(parent: &Params, name: &'static str, level: &ActorCritic) -> Result<Self> {
        let params = parent.scope(name);
        let heads = level.streams.head_weights().len();
        let mut slow = None;
        if level.config.slow_critic > 0.0 {
            let own = Params::new(0, params.backend().clone()).scope(name).scope("slow");
            let critic = Critic::new(&own, &level.config, &level.shape, heads)?;
            let followed = params.scope("critic");
            own.follow(&followed, 1.0)?;
            slow = Some(SlowCritic { critic, params: own, followed });
        }
        let optimizer = Optimizer::new(&params, &level.config.optimizer)?;
        Ok(Self {
            name,
            params,
            optimizer,
            slow,
            return_ranges: vec![0.0; heads],
            range_mass: 0.0,
            entropy_bonus: level.config.entropy,
            added: Vec::new(),
        })
    }

    /// Each block's advantages: every head's, divided by the spread S of its returns, then weighted and summed.
    fn advantages(&mut self, level: &ActorCritic, blocks: &[&Samples]) -> Vec<Vec<f32>> {
        let by_deviation = level.config.scale_by_deviation;
        for (head, range) in self.return_ranges.iter_mut().enumerate() {
            let mut returns: Vec<f32> = blocks.iter().flat_map(|block| &block.returns[head]).copied().collect();
            let spread =
                if by_deviation { maths::variance(&returns).sqrt() } else { maths::percentile_range(&mut returns) };
            *range += RANGE_RATE * (spread - *range);
        }
        self.range_mass += RANGE_RATE * (1.0 - self.range_mass);
        let least = if by_deviation { LEAST_DEVIATION } else { 1.0 };
        let weights = level.streams.head_weights();
        let factors: Vec<f32> = weights
            .iter()
            .zip(&self.return_ranges)
            .map(|(w, range)| w / (range / self.range_mass).max(least))
            .collect();
        let of_block = |block: &&Samples| {
            let of_head =
                |row: usize, head: usize| factors[head] * (block.returns[head][row] - block.values[head][row]);
            (0..block.weights.len()).map(|row| (0..factors.len()).map(|head| of_head(row, head)).sum()).collect()
        };
        let mut advantages: Vec<Vec<f32>> = blocks.iter().map(of_block).collect();
        if level.config.standardize {
            let weights = || blocks.iter().flat_map(|block| &block.weights);
            let total = weights().sum::<f32>().max(1e-6);
            let mean_of = |term: &dyn Fn(f32) -> f32| {
                advantages.iter().flatten().zip(weights()).map(|(a, weight)| term(*a) * weight).sum::<f32>() / total
            };
            let mean = mean_of(&|a| a);
            let deviation = mean_of(&|a| (a - mean).powi(2)).sqrt().max(1e-4);
            advantages.iter_mut().flatten().for_each(|a| *a = (*a - mean) / deviation);
        }
        advantages
    }

    /// Trains on `blocks`, which together are one batch. The metrics' names begin with the level's.
    pub fn learn(
        &mut self,
        level: &ActorCritic,
        blocks: &[&Samples],
        schedule: &Schedule,
        rate_scale: f32,
        rng: &mut Generator,
    ) -> Result<Metrics> {
        schedule.check()?;
        let advantages = self.advantages(level, blocks);
        let backend = self.params.backend().clone();
        let rows = blocks.iter().map(|block| block.weights.len()).sum::<usize>() / schedule.minibatches;
        let shard = if backend.is_fused() { rows.div_ceil(SHARDS).clamp(LEAST_SHARD, MOST_SHARD) } else { usize::MAX };
        let mut orders: Vec<Vec<u32>> = blocks.iter().map(|block| (0..block.weights.len() as u32).collect()).collect();
        let mut totals = Diagnostics::default();
        let steps = schedule.epochs * schedule.minibatches;
        for step in 0..steps {
            let minibatch = step % schedule.minibatches;
            if minibatch == 0 && schedule.minibatches > 1 {
                orders.iter_mut().for_each(|order| order.shuffle(rng));
            }
            // A minibatch takes an equal fraction of every block, so the blocks are never joined.
            let mut shards = Vec::new();
            for (block, order) in orders.iter().enumerate() {
                let [start, end] = [minibatch, minibatch + 1].map(|part| part * order.len() / schedule.minibatches);
                shards.extend(order[start..end].chunks(shard).map(|rows| (block, rows)));
            }
            let count: usize = shards.iter().map(|(_, rows)| rows.len()).sum();
            Error::require(count > 0, || format!("{} minibatches are more than the rows", schedule.minibatches))?;
            let results = backend.sharded(shards.len(), 1, rng, |range, _| {
                let of_shard = |&(block, rows): &(usize, &[u32])| {
                    self.gradients(level, blocks[block], &advantages[block], rows, count)
                };
                shards[range].iter().map(of_shard).collect::<Result<Vec<_>>>()
            })?;
            let (mut grads, diagnostics): (Vec<Grads>, Vec<Diagnostics>) = results.into_iter().flatten().unzip();
            grads.append(&mut self.added);
            self.optimizer.step(&grads, rate_scale)?;
            diagnostics.into_iter().for_each(|part| totals += part);
        }
        let entropy = level.head.normalize_entropy(totals.entropy / steps as f32);
        if level.config.entropy_target > 0.0 {
            self.entropy_bonus = maths::adapt(self.entropy_bonus, level.config.entropy_target / entropy, 100.0);
        }
        if let Some(slow) = &self.slow {
            slow.params.follow(&slow.followed, level.config.slow_critic.into())?;
        }
        let mut metrics = batch_metrics(level, blocks);
        metrics.insert("entropy".into(), entropy);
        metrics.insert("loss_policy".into(), totals.policy_loss / steps as f32);
        metrics.insert("loss_value".into(), totals.value_loss / steps as f32);
        metrics.insert("approx_kl".into(), totals.approx_kl / steps as f32);
        metrics.insert("clip_fraction".into(), totals.clip_fraction / steps as f32);
        if level.config.entropy_target > 0.0 || self.name == "manager" {
            metrics.insert("entropy_bonus".into(), self.entropy_bonus);
        }
        Ok(metrics.into_iter().map(|(key, value)| (format!("{}/{key}", self.name), value)).collect())
    }

    /// The critic's targets for `returns`, plus the slow copy's own values at `features`. They are zero for a head
    /// with no weight, which therefore does not train the trunk.
    pub fn value_targets(
        &self,
        level: &ActorCritic,
        features: &Inputs,
        returns: &[f32],
        rows: usize,
    ) -> Result<Tensor> {
        let backend = self.params.backend();
        let mut targets = level.bins.targets(returns, rows)?;
        if let Some(slow) = &self.slow {
            let slow_logits = slow.critic.forward(features, &Pass::inference(backend))?;
            targets = (targets + level.bins.targets(&level.bins.means(&slow_logits)?, rows)?)?;
        }
        let weights = level.streams.head_weights();
        if weights.contains(&0.0) {
            let counts = weights.iter().flat_map(|&weight| vec![f32::from(weight != 0.0); level.config.bins]);
            targets = targets.broadcast_mul(&backend.matrix(counts.collect(), 1)?)?;
        }
        Ok(targets)
    }

    /// The gradients from `rows` of a minibatch of `count` rows, and their part of its diagnostics.
    fn gradients(
        &self,
        level: &ActorCritic,
        block: &Samples,
        advantages: &[f32],
        rows: &[u32],
        count: usize,
    ) -> Result<(Grads, Diagnostics)> {
        let backend = self.params.backend();
        let config = &level.config;
        let pass = Pass::training(backend);
        let column = |all: &[f32]| backend.matrix(rows.iter().map(|&row| all[row as usize]).collect(), rows.len());
        let decisions = block.decisions.select(rows)?;
        let (logits, value_logits) = level.forward(&decisions.inputs, &pass)?;

        let distribution = level.head.distribution(&logits, &pass)?;
        let log_probs = level.head.log_prob(&distribution, &decisions.actions, &pass)?;
        let entropy = level.head.entropy(&distribution, &pass)?;
        let old_log_probs = column(&block.decisions.log_probs)?;
        let policy_loss = maths::clipped_loss(&log_probs, &old_log_probs, &column(advantages)?, config.clip)?;

        let returns = rows.iter().flat_map(|&row| block.returns.iter().map(move |head| head[row as usize]));
        let targets =
            self.value_targets(level, &decisions.inputs.features, &returns.collect::<Vec<_>>(), rows.len())?;
        let value_loss = level.bins.cross_entropy(&value_logits, &targets, &pass)?;

        let actor_loss = (&policy_loss - (&entropy * f64::from(self.entropy_bonus))?)?;
        let loss = (actor_loss + (&value_loss * f64::from(config.value_weight))?)?;
        let loss = (loss * (column(&block.weights)? / count as f64)?)?;

        let sums = [&entropy, &policy_loss, &value_loss].map(|term| term.detach().sum(0));
        let sums = Tensor::cat(&sums.into_iter().collect::<Result<Vec<_>, _>>()?, 0)?;
        let means: Vec<f32> = (sums / count as f64)?.to_vec1()?;
        let mut diagnostics =
            Diagnostics { entropy: means[0], policy_loss: means[1], value_loss: means[2], ..Diagnostics::default() };
        for (new, old) in to_vec::<f32>(&log_probs)?.into_iter().zip(decisions.log_probs) {
            let ratio = (new - old).exp();
            diagnostics.approx_kl += (ratio - 1.0 - (new - old)) / count as f32;
            diagnostics.clip_fraction += f32::from((ratio - 1.0).abs() > config.clip) / count as f32;
        }
        Ok((pass.backward(&loss)?, diagnostics))
    }

    pub fn tensors(&self) -> Result<NamedTensors> {
        let mut state = self.optimizer.tensors()?;
        state.extend(self.slow.iter().flat_map(|slow| slow.params.tensors()));
        let scales = self.return_ranges.iter().copied().chain([self.entropy_bonus]);
        state.insert(format!("{}.scales", self.name), Tensor::from_iter(scales, &candle_core::Device::Cpu)?);
        state.insert(format!("{}.range_mass", self.name), Tensor::new(&[self.range_mass], &candle_core::Device::Cpu)?);
        Ok(state)
    }

    pub fn load(&mut self, saved: &NamedTensors) -> Result<()> {
        let mut scales = saved_numbers(saved, &format!("{}.scales", self.name), self.return_ranges.len() + 1)?;
        self.entropy_bonus = scales.pop().unwrap_or_default();
        self.return_ranges = scales;
        // Averages that were stored without their mass were used uncorrected.
        let mass = format!("{}.range_mass", self.name);
        self.range_mass = if saved.contains_key(&mass) { saved_numbers(saved, &mass, 1)?[0] } else { 1.0 };
        self.slow.iter().try_for_each(|slow| slow.params.load(saved))?;
        self.optimizer.load(saved)
    }
}

/// What the batch shows before any step is taken. Where several value heads count, each has metrics under its stream's
/// name, and the plain names are for the first of those with the most weight.
fn batch_metrics(level: &ActorCritic, blocks: &[&Samples]) -> Metrics {
    let mean = |values: &[f32]| values.iter().sum::<f32>() / values.len().max(1) as f32;
    let weights = level.streams.head_weights();
    let main = (0..weights.len()).rev().max_by(|&a, &b| weights[a].abs().total_cmp(&weights[b].abs())).unwrap_or(0);
    let heads: Vec<usize> = (0..weights.len()).filter(|&head| head == main || weights[head] != 0.0).collect();
    let mut metrics = Metrics::new();
    let mut all_returns = Vec::new();
    for &head in &heads {
        let values: Vec<f32> = blocks.iter().flat_map(|block| &block.values[head]).copied().collect();
        let returns: Vec<f32> = blocks.iter().flat_map(|block| &block.returns[head]).copied().collect();
        let explained = maths::explained_variance(&values, &returns);
        for (key, value) in [("value", mean(&values)), ("return", mean(&returns)), ("explained_variance", explained)] {
            metrics.extend((head == main).then(|| (key.into(), value)));
            metrics.extend((heads.len() > 1).then(|| (format!("{key}_{}", level.streams.named[head].0), value)));
        }
        all_returns.extend(returns);
    }
    metrics.insert("clipped_returns".into(), level.bins.clipped_share(&all_returns));
    for (stream, (name, _)) in level.streams.named.iter().enumerate() {
        let means: Vec<f32> = blocks.iter().map(|block| block.mean_rewards[stream]).collect();
        metrics.insert(format!("reward_{name}"), mean(&means));
    }
    metrics
}

pub(crate) fn saved_numbers(saved: &NamedTensors, name: &str, count: usize) -> Result<Vec<f32>> {
    let tensor = saved.get(name).ok_or_else(|| Error::Missing(name.into()))?;
    Error::same_shape(name, tensor.dims(), &[count])?;
    Ok(tensor.to_vec1()?)
}
