//! Eq. 11: training one level on its samples.

use candle_core::Tensor;
use fused_nn::{Generator, Grads, NamedTensors, Optimizer, Params, Pass};
use rand::seq::SliceRandom;

use crate::{
    Error, Result, Schedule,
    actor_critic::{ActorCritic, Critic},
    maths,
    rollout::Samples,
};

/// The rate of the moving average S.
const RANGE_RATE: f32 = 0.01;
/// The most rows in one thread's share of a minibatch, so that its activations stay in the cache.
const SHARD: usize = 128;

/// Means over the rows of one call to [`Learner::learn`].
pub(crate) struct Learned {
    pub entropy: f32,
    pub value_loss: f32,
    pub value: f32,
    pub target: f32,
}

/// What a level needs only while it trains.
pub(crate) struct Learner {
    name: &'static str,
    optimizer: Optimizer,
    /// The slow critic, its parameters, and those that it follows.
    slow: Option<(Critic, Params, Params)>,
    /// S for each value head.
    ranges: Vec<f32>,
    pub entropy_bonus: f32,
}

impl Learner {
    /// The learner of `level`, which is the scope `name` of `policy`.
    pub fn new(policy: &Params, name: &'static str, level: &ActorCritic) -> Result<Self> {
        let (params, config) = (policy.scope(name), &level.config);
        let mut slow = None;
        if config.slow_critic > 0.0 {
            let (own, fast) =
                (Params::new(0, params.backend().clone()).scope(name).scope("slow"), params.scope("critic"));
            let critic = Critic::new(&own, config, &level.shape, level.weights.len())?;
            own.follow(&fast, 1.0)?;
            slow = Some((critic, own, fast));
        }
        let (optimizer, ranges) = (Optimizer::new(&params, &config.optimizer)?, vec![0.0; level.weights.len()]);
        Ok(Self { name, optimizer, slow, ranges, entropy_bonus: config.entropy })
    }

    /// Each block's advantages: every head's, divided by its max(1, S), then weighted and summed.
    fn advantages(&mut self, level: &ActorCritic, blocks: &[&Samples]) -> Vec<Vec<f32>> {
        let streams = level.weights.len();
        for (stream, range) in self.ranges.iter_mut().enumerate() {
            let returns = blocks.iter().flat_map(|block| block.returns.iter().skip(stream).step_by(streams));
            *range += RANGE_RATE * (maths::percentile_range(&mut returns.copied().collect::<Vec<_>>()) - *range);
        }
        let factors: Vec<f32> = level.weights.iter().zip(&self.ranges).map(|(w, range)| w / range.max(1.0)).collect();
        let of_row =
            |(returns, values): (&[f32], &[f32])| (0..streams).map(|k| factors[k] * (returns[k] - values[k])).sum();
        let of_block =
            |block: &&Samples| block.returns.chunks(streams).zip(block.values.chunks(streams)).map(of_row).collect();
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

    pub fn learn(
        &mut self,
        level: &ActorCritic,
        params: &Params,
        blocks: &[&Samples],
        (schedule, rate_scale): (&Schedule, f32),
        rng: &mut Generator,
    ) -> Result<Learned> {
        let (advantages, backend) = (self.advantages(level, blocks), params.backend());
        let mut orders: Vec<Vec<u32>> = blocks.iter().map(|block| (0..block.weights.len() as u32).collect()).collect();
        let (mut totals, mut steps) = ([0.0; 2], 0.0);
        for index in 0..schedule.epochs * schedule.minibatches {
            let part = index % schedule.minibatches;
            if part == 0 && schedule.minibatches > 1 {
                orders.iter_mut().for_each(|order| order.shuffle(rng));
            }
            // A minibatch takes an equal share of every block, so the blocks are never joined.
            let mut shares = Vec::new();
            for (block, order) in orders.iter().enumerate() {
                let rows =
                    &order[part * order.len() / schedule.minibatches..(part + 1) * order.len() / schedule.minibatches];
                shares
                    .extend(rows.chunks(if backend.is_fused() { SHARD } else { usize::MAX }).map(|rows| (block, rows)));
            }
            let count: usize = shares.iter().map(|share| share.1.len()).sum();
            Error::require(count > 0, || format!("{} minibatches are more than the rows", schedule.minibatches))?;
            let results = backend.sharded(shares.len(), 1, rng, |range, _| {
                let of_share = |&(block, rows): &(usize, &[u32])| {
                    self.gradients(level, blocks[block], &advantages[block], (rows, count), Pass::training(backend))
                };
                shares[range].iter().map(of_share).collect::<Result<Vec<_>>>()
            })?;
            let (grads, sums): (Vec<Grads>, Vec<Vec<f32>>) = results.into_iter().flatten().unzip();
            self.optimizer.step(&grads, rate_scale)?;
            sums.iter().for_each(|sums| totals = [totals[0] + sums[0], totals[1] + sums[1]]);
            steps += 1.0;
        }
        let entropy = totals[0] / steps / level.most_entropy;
        if level.config.entropy_target > 0.0 {
            self.entropy_bonus = maths::adapt(self.entropy_bonus, level.config.entropy_target / entropy, 100.0);
        }
        if let Some((_, slow, fast)) = &self.slow {
            slow.follow(fast, level.config.slow_critic.into())?;
        }
        let rows: usize = blocks.iter().map(|block| block.weights.len()).sum();
        let first_head = |part: fn(&Samples) -> &Vec<f32>| {
            blocks.iter().flat_map(|block| part(block).iter().step_by(level.weights.len())).sum::<f32>() / rows as f32
        };
        let (value, target) = (first_head(|block| &block.values), first_head(|block| &block.returns));
        Ok(Learned { entropy, value_loss: totals[1] / steps, value, target })
    }

    /// The gradients from `rows` of a minibatch of `count`, with their share of its mean entropy and value loss.
    fn gradients(
        &self,
        level: &ActorCritic,
        block: &Samples,
        advantages: &[f32],
        (rows, count): (&[u32], usize),
        pass: Pass,
    ) -> Result<(Grads, Vec<f32>)> {
        let (backend, config, streams) = (pass.backend(), &level.config, level.weights.len());
        let column = |all: &[f32]| backend.matrix(rows.iter().map(|&row| all[row as usize]).collect(), rows.len());
        let inputs = block.inputs.select(rows)?;
        let actions = block.actions.index_select(&Tensor::new(rows, backend.device())?, 0)?;
        let (logits, value_logits) = level.forward(&inputs, &pass)?;

        let probs = level.distribution.probs(&logits, &pass)?;
        let log_probs = level.distribution.log_prob(&probs, &actions, &pass)?;
        let entropy = level.distribution.entropy(&probs, &pass)?;
        let actor = maths::clipped_loss(&log_probs, &column(&block.log_probs)?, &column(advantages)?, config.clip)?;

        let returns = rows.iter().flat_map(|&row| &block.returns[row as usize * streams..][..streams]);
        let mut targets = level.bins.encode(&returns.copied().collect::<Vec<_>>());
        if let Some((slow, ..)) = &self.slow {
            let slow_values = level.bins.means(&slow.forward(&inputs, &Pass::inference(backend))?)?;
            targets.iter_mut().zip(level.bins.encode(&slow_values)).for_each(|(target, slow)| *target += slow);
        }
        let critic = level.bins.loss(&value_logits, targets, &pass)?;

        let loss = (actor - (&entropy * f64::from(self.entropy_bonus))?)? + (&critic * f64::from(config.value_weight))?;
        let loss = (loss? * (column(&block.weights)? / count as f64)?)?;
        let sums = (Tensor::cat(&[entropy.detach().sum(0)?, critic.detach().sum(0)?], 0)? / count as f64)?.to_vec1()?;
        Ok((pass.backward(&loss)?, sums))
    }

    pub fn tensors(&self) -> Result<NamedTensors> {
        let mut state = self.optimizer.tensors()?;
        state.extend(self.slow.iter().flat_map(|slow| slow.1.tensors()));
        let scales = self.ranges.iter().copied().chain([self.entropy_bonus]);
        state.insert(format!("{}.scales", self.name), Tensor::from_iter(scales, &candle_core::Device::Cpu)?);
        Ok(state)
    }

    pub fn load(&mut self, saved: &NamedTensors) -> Result<()> {
        let mut scales = saved_numbers(saved, &format!("{}.scales", self.name), self.ranges.len() + 1)?;
        self.entropy_bonus = scales.pop().unwrap_or_default();
        self.ranges = scales;
        self.slow.iter().try_for_each(|slow| slow.1.load(saved))?;
        self.optimizer.load(saved)
    }
}

pub(crate) fn saved_numbers(saved: &NamedTensors, name: &str, count: usize) -> Result<Vec<f32>> {
    let tensor = saved.get(name).ok_or_else(|| Error::Missing(name.into()))?;
    Error::same_shape(name, tensor.dims(), &[count])?;
    Ok(tensor.to_vec1()?)
}
