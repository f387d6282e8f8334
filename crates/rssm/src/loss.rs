//! LanGoal's Eq. 2 and 3.

use std::collections::BTreeMap;

use candle_core::Tensor;
use fused_nn::{Inputs, Noise, Pass};

use crate::{Error, Result, State, WorldModel};

/// `B` sequences of `T` steps, as `T * B` rows with time first. Sequences may cross episodes.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Sequences {
    /// The `B` states just before the sequences.
    pub start: State,
    /// The action that led to each observation, one-hot.
    pub actions: Tensor,
    /// The observations.
    pub observations: Inputs,
    /// The reward that came with each observation, or NaN where it is not known.
    pub rewards: Vec<f32>,
    /// Whether each observation begins an episode.
    pub first: Vec<bool>,
    /// Whether the episode ended there for good. A time limit does not count.
    pub terminal: Vec<bool>,
    /// For a model with language: the embedding of the goal in force.
    pub goals: Option<Tensor>,
    /// For a model with language: `u8` `[T * B, 1]`, the caption of the last `reached_span` steps. A regressed v_inv
    /// also takes their `f32` embeddings.
    pub captions: Option<Tensor>,
    /// The heads' extra input, if the language has one.
    pub context: Option<Tensor>,
}

impl Sequences {
    /// Sequences without language, in which no episode begins or ends.
    pub fn new(start: State, actions: Tensor, observations: Inputs, rewards: Vec<f32>) -> Self {
        let first = vec![false; rewards.len()];
        let terminal = first.clone();
        Self { start, actions, observations, rewards, first, terminal, goals: None, captions: None, context: None }
    }
}

/// The result of [`WorldModel::loss`].
#[derive(Debug)]
#[non_exhaustive]
pub struct Loss {
    /// Eq. 3, averaged over the rows.
    pub total: Tensor,
    /// The mean of each term before its weight, and of the KL before its floor.
    pub terms: BTreeMap<&'static str, f32>,
    /// The posterior state of every row, without gradients.
    pub states: State,
    /// The same with gradients, for an auxiliary loss.
    pub tracked: State,
}

/// The posterior scan's results, `T * B` rows each.
struct Filtered {
    deter: Tensor,
    stoch: Tensor,
    probs: Tensor,
}

impl WorldModel {
    fn filter(&self, data: &Sequences, embeddings: &Tensor, noise: &Noise, pass: &Pass) -> Result<Filtered> {
        let batch = data.start.deter.dim(0)?;
        let keep = self.keep(&data.first)?;
        let mut seen = self.seen(&data.start.observation, pass)?;
        let mut deters = vec![data.start.deter.clone()];
        let mut stochs = vec![data.start.stoch.clone()];
        let mut probs = Vec::new();
        for (t, first) in data.first.chunks(batch).enumerate() {
            let at_t = |x: &Tensor| pass.rows(x, t * batch..(t + 1) * batch);
            let keep = keep.as_ref().filter(|_| first.contains(&true)).map(at_t).transpose()?;
            let action = at_t(&data.actions)?;
            let embedding = at_t(embeddings)?;
            deters.push(self.advance((&deters[t], &stochs[t]), &action, seen.as_ref(), keep.as_ref(), pass)?);
            probs.push(self.posterior(&deters[t + 1], &embedding, seen.as_ref(), keep.as_ref(), pass)?);
            stochs.push(self.latents.sample(&probs[t], noise, pass)?);
            seen = seen.map(|_| embedding);
        }
        Ok(Filtered { deter: pass.stack(&deters[1..])?, stoch: pass.stack(&stochs[1..])?, probs: pass.stack(&probs)? })
    }

    /// The loss on `data`, using `latents` draws of `noise` for each row.
    pub fn loss(&self, data: &Sequences, noise: &Noise, pass: &Pass) -> Result<Loss> {
        let config = &self.config;
        let batch = data.start.deter.dim(0)?;
        let rows = data.rewards.len();
        Error::require(batch > 0 && rows > 0 && rows.is_multiple_of(batch), || {
            format!("{rows} rewards are not a whole number of steps of {batch} sequences")
        })?;
        let lengths = [data.observations.rows(), data.actions.dim(0)?, data.first.len(), data.terminal.len()];
        Error::same_shape("the rows of observations, actions, first and terminal", &lengths, &[rows; 4])?;

        let observations = self.standardized(&data.observations)?;
        let Filtered { deter, stoch, probs } = self.filter(data, &self.encode(&observations, pass)?, noise, pass)?;
        let features = pass.concat(&[&deter, &stoch])?;
        let hidden = self.heads.hidden(&features, data.context.as_ref(), pass)?;
        let prior = self.latents.probs(&self.prior.logits(&deter, &stoch, pass)?, pass)?;
        // The prior chases the posterior in one term and the posterior the prior in the other.
        let dynamics = self.latents.kl(&probs.detach(), &prior, pass)?;
        let representation = self.latents.kl(&probs, &prior.detach(), pass)?;
        let dynamics_floor = config.dynamics_free_nats.unwrap_or(config.free_nats);
        let previous = if config.copy { previous_observations(data, batch)? } else { Inputs::default() };
        let mut terms = vec![
            (
                "loss_observation",
                config.observation_weight,
                self.decoder.loss(&features, &previous, &observations, pass)?,
            ),
            ("loss_reward", config.head_weight, self.heads.reward_loss(&hidden, &data.rewards, pass)?),
            ("loss_continue", config.head_weight, self.heads.continue_loss(&hidden, &data.terminal, pass)?),
            ("loss_dynamics", config.dynamics_weight, dynamics.maximum(dynamics_floor)?),
            ("loss_representation", config.representation_weight, representation.maximum(config.free_nats)?),
            ("kl", 0.0, dynamics.detach()),
        ];
        if let Some(language) = &self.heads.language {
            let (Some(goals), Some(captions)) = (&data.goals, &data.captions) else {
                return Err(Error::Setting("a model with language needs goals and captions".into()));
            };
            terms.push(("loss_goal", 1.0, language.goal_loss(&hidden, goals, pass)?));
            let span = config.reached_span;
            Error::require(span * batch <= rows, || {
                format!("sequences of {} steps are shorter than reached_span ({span})", rows / batch)
            })?;
            let later = (span - 1) * batch..rows;
            let earlier = pass.rows(&pass.stack(&[&data.start.deter, &deter])?, 0..later.len())?;
            let pairs = pass.concat(&[earlier, pass.rows(&features, later.clone())?])?;
            let loss = language.reached_loss(&pairs, &pass.rows(captions, later.clone())?, pass)?;
            let in_episode = |row: usize| f32::from((0..span).all(|back| !data.first[row - back * batch]));
            let mask = pass.backend().matrix(later.clone().map(in_episode).collect(), later.len())?;
            terms.push(("loss_reached", config.head_weight, (loss * mask)?));
        }

        let means = Tensor::stack(&terms.iter().map(|term| term.2.mean_all()).collect::<Result<Vec<_>, _>>()?, 0)?;
        let weights = Tensor::from_iter(terms.iter().map(|term| term.1), means.device())?;
        Ok(Loss {
            terms: terms.iter().map(|term| term.0).zip(means.to_vec1()?).collect(),
            total: (means * weights)?.sum_all()?,
            states: State::new(deter.detach(), stoch.detach(), data.observations.clone()),
            tracked: State::new(deter, stoch, Inputs::default()),
        })
    }
}

/// What each row's decoder edits. An episode's first frame has no past, and gets itself.
fn previous_observations(data: &Sequences, batch: usize) -> Result<Inputs> {
    let ids = |observation: &Inputs| Inputs::new(observation.codes.clone(), None, None);
    let rows = data.first.iter().enumerate().map(|(row, first)| (if *first { row + batch } else { row }) as u32);
    Inputs::stack(&[ids(&data.start.observation), ids(&data.observations)])?.select(&rows.collect::<Vec<_>>())
}
