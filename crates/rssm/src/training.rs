//! Training a world model on its replay.

use std::collections::BTreeMap;

use candle_core::Tensor;
use fused_nn::{Generator, Grads, NamedTensors, Noise, Optimizer, OptimizerConfig, Params, Pass};
use rand::seq::SliceRandom;

use crate::{Error, Replay, Result, Sequences, State, Transition, WorldModel};

/// The optimizer of one [`WorldModel`].
pub struct ModelTrainer {
    optimizer: Optimizer,
    shard: usize,
}

/// One thread's part of a batch: `rows` sequences, time first.
struct Shard {
    rows: usize,
    data: Sequences,
    states: State,
    transitions: Vec<Transition>,
}

/// The sequences that an update trained on, with their posterior states.
pub struct Batch {
    /// The update's losses, such as `model/loss_reward`.
    pub metrics: BTreeMap<String, f32>,
    shards: Vec<Shard>,
    grads: Vec<Grads>,
}

/// Some replayed sequences while they are trained on, time first.
#[non_exhaustive]
pub struct Posterior<'a> {
    /// How many sequences there are.
    pub sequences: usize,
    /// The state of every step. A loss on it reaches the model's parameters.
    pub states: &'a State,
    /// What led to each state.
    pub transitions: &'a [Transition],
    /// The reward for that, with every stream's; NaN where it is not known.
    pub rewards: &'a [f32],
}

impl ModelTrainer {
    /// A trainer for the model in `params`, which gives each thread `shard` sequences at a time.
    pub fn new(params: &Params, config: &OptimizerConfig, shard: usize) -> Result<Self> {
        Ok(Self { optimizer: Optimizer::new(params, config)?, shard })
    }

    /// Takes one step on Eq. 3 with a batch from `replay`, and refreshes the replay's stored states.
    ///
    /// For a model with language, `goals` holds the embedding of each [`Transition::goal`]. Long sequences need the
    /// stacks of a [`fused_nn::thread_pool`].
    pub fn update(
        &mut self,
        model: &WorldModel,
        replay: &mut Replay,
        goals: &[Vec<f32>],
        rng: &mut Generator,
    ) -> Result<Batch> {
        self.update_with(model, replay, goals, rng, |_, _, _| Ok((None, ()))).map(|(batch, _)| batch)
    }

    /// As [`update`](Self::update), with an auxiliary loss on the posterior states, such as a critic's, that shapes them
    /// too. It is a mean over the steps. Its gradients for other parameters are in [`Batch::take_gradients`].
    ///
    /// `auxiliary_loss` is called for each shard of the batch, and what else it returns is handed back.
    pub fn update_with<T: Send, E: From<Error> + From<candle_core::Error> + Send>(
        &mut self,
        model: &WorldModel,
        replay: &mut Replay,
        goals: &[Vec<f32>],
        rng: &mut Generator,
        auxiliary_loss: impl Fn(&Posterior, &Pass, &mut Generator) -> Result<(Option<Tensor>, T), E> + Sync,
    ) -> Result<(Batch, Vec<T>), E> {
        let backend = &model.backend;
        let windows = replay.sample(rng)?;
        model.scaler.iter().try_for_each(|scaler| scaler.update(&replay.numbers(&windows)))?;
        let results = backend.sharded(windows.len(), self.shard, rng, |range, rng| -> Result<_, E> {
            let rows = range.len();
            let share = rows as f32 / windows.len() as f32;
            let (data, transitions) = replay.sequences(&windows[range], model, goals)?;
            let pass = Pass::training(backend);
            let noise = Noise::new(transitions.len() * model.config.latents, rng, backend)?;
            let loss = model.loss(&data, &noise, &pass)?;
            let mut terms = loss.terms;
            let mut total = loss.total;
            let posterior =
                Posterior { sequences: rows, states: &loss.tracked, transitions: &transitions, rewards: &data.rewards };
            let (auxiliary, product) = auxiliary_loss(&posterior, &pass, rng)?;
            if let Some(auxiliary) = auxiliary {
                terms.insert("loss_further", auxiliary.to_scalar()?);
                total = (total + auxiliary)?;
            }
            let grads = pass.backward(&(total * f64::from(share))?)?;
            terms.insert("clipped_rewards", model.heads.bins.clipped_share(&data.rewards));
            terms.values_mut().for_each(|value| *value *= share);
            Ok((grads, (terms, Shard { rows, data, states: loss.states, transitions }, product)))
        })?;
        let (grads, results): (Vec<_>, Vec<_>) = results.into_iter().unzip();
        let mut batch = Batch { metrics: BTreeMap::new(), shards: Vec::new(), grads };
        batch.metrics.insert("model/gradient_norm".into(), self.optimizer.step(&batch.grads, 1.0)?);
        let mut ends = Vec::new();
        let mut products = Vec::new();
        for (terms, shard, product) in results {
            products.push(product);
            for (name, value) in terms {
                *batch.metrics.entry(format!("model/{name}")).or_default() += value;
            }
            let count = shard.transitions.len() as u32;
            ends.push(shard.states.select(&(count - shard.rows as u32..count).collect::<Vec<_>>())?);
            batch.shards.push(shard);
        }
        replay.refresh(&windows, &State::stack(&ends)?)?;
        Ok((batch, products))
    }

    /// The state, to save beside the model's parameters.
    pub fn tensors(&self) -> Result<NamedTensors> {
        self.optimizer.tensors()
    }

    /// Restores the state from [`tensors`](Self::tensors).
    pub fn load(&mut self, saved: &NamedTensors) -> Result<()> {
        self.optimizer.load(saved)
    }
}

impl Batch {
    /// The update's gradients, for the optimizer of whatever else an [auxiliary loss](ModelTrainer::update_with) read.
    pub fn take_gradients(&mut self) -> Vec<Grads> {
        std::mem::take(&mut self.grads)
    }

    /// Each shard's sequences with their `T + 1` states, of which the first are those that they start from.
    pub fn sequences(&self) -> Result<Vec<(State, &Sequences)>> {
        let with_start = |Shard { data, states, .. }: &Shard| State::stack(&[data.start.clone(), states.clone()]);
        self.shards.iter().map(|shard| Ok((with_start(shard)?, &shard.data))).collect()
    }

    /// `count` random states to imagine from, with their transitions, or `None` if every state is terminal.
    pub fn starts(&self, count: usize, rng: &mut Generator) -> Result<Option<(State, Vec<Transition>)>> {
        self.draw(count, |transition| !transition.terminal, rng)
    }

    /// The same among the states whose transitions are `wanted`. Each is drawn once before any is drawn twice.
    pub fn draw(
        &self,
        count: usize,
        wanted: impl Fn(&Transition) -> bool,
        rng: &mut Generator,
    ) -> Result<Option<(State, Vec<Transition>)>> {
        let transitions: Vec<&Transition> = self.shards.iter().flat_map(|shard| &shard.transitions).collect();
        let mut rows: Vec<u32> = (0..transitions.len() as u32).filter(|&at| wanted(transitions[at as usize])).collect();
        if rows.is_empty() {
            return Ok(None);
        }
        rows.shuffle(rng);
        let chosen: Vec<u32> = rows.into_iter().cycle().take(count).collect();
        let states = State::stack(&self.shards.iter().map(|shard| shard.states.clone()).collect::<Vec<_>>())?;
        Ok(Some((states.select(&chosen)?, chosen.iter().map(|&at| transitions[at as usize].clone()).collect())))
    }

    /// Blocks of recurrent states, each with the states `span` steps later in the same episode.
    ///
    /// A `span` beyond the sequences' length is cut to it.
    pub fn pairs(&self, span: usize) -> Result<Vec<[Tensor; 2]>> {
        let mut blocks = Vec::new();
        for Shard { rows, data, states, transitions } in &self.shards {
            let span = span.min(transitions.len() / rows);
            let in_one_episode = |&end: &usize| (0..span).all(|back| !transitions[end - back * rows].first);
            let ends: Vec<usize> = (span.saturating_sub(1) * rows..transitions.len()).filter(in_one_episode).collect();
            if ends.is_empty() {
                continue;
            }
            // With the start states on top, the state of transition `i` is row `i + rows`.
            let all = Tensor::cat(&[&data.start.deter, &states.deter], 0)?;
            let select = |back: usize| {
                let indices = ends.iter().map(|end| (end + rows - back * rows) as u32);
                all.index_select(&Tensor::from_iter(indices, all.device())?, 0)
            };
            blocks.push([select(span)?, select(0)?]);
        }
        Ok(blocks)
    }
}
