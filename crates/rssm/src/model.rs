//! LanGoal's Eq. 1: observing, imagining and decoding.

use candle_core::{DType, Tensor};
use fused_nn::{Backend, BlockGru, Categorical, Dense, Inputs, Mlp, Noise, Params, Pass, Scaler, Stem};

use crate::{
    Action, Error, Language, Outcomes, Result, RssmConfig, Space, decoder::Decoder, heads::Heads, prior::Prior,
};

/// A count that moves by one barely changes an observation's embedding, so the posterior reads the change with
/// this input gain. Stored weights depend on it.
const CHANGE_GAIN: f64 = 3.0;

/// A batch of model states, one to a row.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct State {
    /// The recurrent state h.
    pub deter: Tensor,
    /// The latents s, one-hot.
    pub stoch: Tensor,
    /// What was seen here: real after observing, and decoded in imagination if the model copies.
    pub observation: Inputs,
}

impl State {
    /// A state from its parts.
    pub fn new(deter: Tensor, stoch: Tensor, observation: Inputs) -> Self {
        Self { deter, stoch, observation }
    }

    /// The given rows, in the given order.
    pub fn select(&self, rows: &[u32]) -> Result<Self> {
        let index = Tensor::new(rows, self.deter.device())?;
        let pick = |part: &Tensor| part.contiguous()?.index_select(&index, 0);
        Ok(Self::new(pick(&self.deter)?, pick(&self.stoch)?, self.observation.select(rows)?))
    }

    /// Batches one above the other.
    pub fn stack(states: &[Self]) -> Result<Self> {
        let stack = |part: fn(&Self) -> &Tensor| Tensor::cat(&states.iter().map(part).collect::<Vec<_>>(), 0);
        let observation = Inputs::stack(states.iter().map(|state| &state.observation))?;
        Ok(Self::new(stack(|state| &state.deter)?, stack(|state| &state.stoch)?, observation))
    }
}

/// Embeds a batch of observations, whose numbers are standardised, as `[rows, hidden]`.
///
/// A function will do, and may use any candle operation. Its gradients reach whatever it read.
pub trait Encoder: Fn(&Inputs, &Pass) -> Result<Tensor> + Send + Sync + 'static {}

impl<F: Fn(&Inputs, &Pass) -> Result<Tensor> + Send + Sync + 'static> Encoder for F {}

/// A recurrent state-space model with categorical latents.
///
/// Actions are one-hot rows, or continuous in `[-1, 1]`. Each latent that is sampled uses one draw of the [`Noise`] given.
pub struct WorldModel {
    pub(crate) config: RssmConfig,
    pub(crate) scaler: Option<Scaler>,
    encoder: Box<dyn Encoder>,
    /// The encoder is not the built-in one.
    pub(crate) has_own_encoder: bool,
    pub(crate) params: Params,
    pub(crate) decoder: Decoder,
    pub(crate) heads: Heads,
    pub(crate) latents: Categorical,
    input: Dense,
    cell: BlockGru,
    pub(crate) prior: Prior,
    posterior: Mlp,
    pub(crate) backend: Backend,
    pub(crate) space: Space,
    pub(crate) actions: usize,
    /// How many events a belief recalls.
    pub(crate) recall: usize,
}

impl WorldModel {
    /// A model of observations in `space` under `actions` discrete actions, or continuous ones of that many dimensions.
    pub fn new(
        params: &Params,
        config: &RssmConfig,
        space: &Space,
        actions: usize,
        language: Option<&Language>,
    ) -> Result<Self> {
        config.check()?;
        let encoding = space.encoding(config.egocentric, config.conv_depth)?;
        Self::build(params, config, space, actions, language, || {
            let stem = Stem::new(&params.scope("encoder"), &encoding, config.hidden)?;
            Ok(Box::new(move |inputs: &Inputs, pass: &Pass| stem.forward(inputs, pass)))
        })
    }

    /// As [`new`](Self::new), with an `encoder` of your own. Build its layers in `params`, with
    /// [`Params::var_builder`] if they are candle-nn's, and they are trained and saved with the rest.
    pub fn with_encoder(
        params: &Params,
        config: &RssmConfig,
        space: &Space,
        actions: usize,
        language: Option<&Language>,
        encoder: impl Encoder,
    ) -> Result<Self> {
        config.check()?;
        let model = Self::build(params, config, space, actions, language, || Ok(Box::new(encoder)))?;
        Ok(Self { has_own_encoder: true, ..model })
    }

    fn build(
        params: &Params,
        config: &RssmConfig,
        space: &Space,
        actions: usize,
        language: Option<&Language>,
        encoder: impl FnOnce() -> Result<Box<dyn Encoder>>,
    ) -> Result<Self> {
        let RssmConfig { deter, hidden, .. } = *config;
        let stoch = config.stoch();
        let recall = language.map_or(0, |language| language.recall);
        Error::within("the recalled events", recall, 0, 64)?;
        let seen = if config.copy { hidden } else { 0 };
        let posterior = &params.scope("posterior");
        Ok(Self {
            config: config.clone(),
            scaler: (config.standardize && space.dense() > 0)
                .then(|| Scaler::new(&params.scope("scaler"), space.dense()))
                .transpose()?,
            encoder: encoder()?,
            has_own_encoder: false,
            params: params.clone(),
            decoder: Decoder::new(&params.scope("decoder"), config, space)?,
            heads: Heads::new(&params.scope("heads"), config, language)?,
            latents: Categorical::new(config.classes, config.unimix, params.backend())?,
            input: Dense::new(&params.scope("input"), deter + stoch + actions + seen, hidden)?,
            cell: BlockGru::new(&params.scope("cell"), hidden, deter, config.blocks)?
                .with_fresh_blocks(config.fresh_blocks)?,
            prior: Prior::new(&params.scope("prior"), config)?,
            posterior: Mlp::new(posterior, deter + hidden + seen, hidden, 1)?.with_output(posterior, stoch, 1.0)?,
            backend: params.backend().clone(),
            space: space.clone(),
            actions,
            recall,
        })
    }

    /// `actions` as the model reads them, a row each.
    pub fn action_inputs<'a>(&self, actions: impl ExactSizeIterator<Item = &'a Action>) -> Result<Tensor> {
        let rows = actions.len();
        let mut values = vec![0f32; rows * self.actions];
        for (row, action) in values.chunks_exact_mut(self.actions.max(1)).zip(actions) {
            match action {
                Action::Discrete(index) if *index < row.len() => row[*index] = 1.0,
                Action::Continuous(numbers) if numbers.len() == row.len() => row.copy_from_slice(numbers),
                _ => {
                    return Err(Error::Setting(format!("{action:?} does not fit a model of {} actions", self.actions)));
                }
            }
        }
        self.backend.matrix(values, rows)
    }

    /// The draws of noise that [`imagine`](Self::imagine) takes for each row and step.
    pub fn draws(&self) -> usize {
        self.config.latents
    }

    /// The zero state, to precede `observation` as the first of its episodes.
    pub fn initial(&self, observation: &Inputs) -> Result<State> {
        let zeros = |width| Tensor::zeros((observation.rows(), width), DType::F32, self.backend.device());
        Ok(State::new(zeros(self.config.deter)?, zeros(self.config.stoch())?, observation.clone()))
    }

    /// The sequence model. `seen` embeds the previous observation; rows where `keep` is zero start afresh.
    pub(crate) fn advance(
        &self,
        (deter, stoch): (&Tensor, &Tensor),
        action: &Tensor,
        seen: Option<&Tensor>,
        keep: Option<&Tensor>,
        pass: &Pass,
    ) -> Result<Tensor> {
        let masked = |x: &Tensor| keep.map_or_else(|| Ok(x.clone()), |keep| pass.scale_rows(x, keep));
        let action = &(action * f64::from(self.config.action_scale))?;
        let input = masked(&pass.concat(&[deter, stoch, action].into_iter().chain(seen).collect::<Vec<_>>())?)?;
        self.cell.forward(&masked(deter)?, &self.input.forward(&input, pass)?, pass)
    }

    /// The latents' probabilities for the observation with this `embedding`. `seen` and `keep` are as in `advance`.
    pub(crate) fn posterior(
        &self,
        deter: &Tensor,
        embedding: &Tensor,
        seen: Option<&Tensor>,
        keep: Option<&Tensor>,
        pass: &Pass,
    ) -> Result<Tensor> {
        let change = |seen: &Tensor| {
            let ones = Tensor::ones((deter.dim(0)?, 1), DType::F32, deter.device())?;
            let difference = pass.add(embedding, &pass.scale_rows(seen, &ones.neg()?)?)?;
            pass.scale_rows(&difference, &(keep.unwrap_or(&ones) * CHANGE_GAIN)?)
        };
        let change = seen.map(change).transpose()?;
        let inputs = pass.concat(&[deter, embedding].into_iter().chain(&change).collect::<Vec<_>>())?;
        self.latents.probs(&self.posterior.forward(&inputs, pass)?, pass)
    }

    /// What standardises the observation's numbers under [`RssmConfig::standardize`]. The model's trainer updates it.
    pub fn scaler(&self) -> Option<&Scaler> {
        self.scaler.as_ref()
    }

    /// This model for stored weights whose [scaler](Self::scaler) has the moments of the numbers' symlogs.
    pub fn with_symlog_moments(mut self) -> Self {
        self.scaler = self.scaler.map(Scaler::of_symlogs);
        self
    }

    /// `observation` in the units that the encoder reads and the decoder gives.
    pub(crate) fn standardized(&self, observation: &Inputs) -> Result<Inputs> {
        self.scaler.as_ref().map_or_else(|| Ok(observation.clone()), |scaler| scaler.standardize(observation))
    }

    pub(crate) fn encode(&self, standardized: &Inputs, pass: &Pass) -> Result<Tensor> {
        let embedding = (self.encoder)(standardized, pass)?;
        Error::same_shape("the encoder's output", embedding.dims(), &[standardized.rows(), self.config.hidden])?;
        // candle-nn's layers always record, and a state would keep its whole episode's graph.
        Ok(if pass.learns() { embedding } else { embedding.detach() })
    }

    fn embed(&self, observation: &Inputs, pass: &Pass) -> Result<Tensor> {
        self.encode(&self.standardized(observation)?, pass)
    }

    /// The embedding of a previous observation, if the GRU reads it.
    pub(crate) fn seen(&self, observation: &Inputs, pass: &Pass) -> Result<Option<Tensor>> {
        self.config.copy.then(|| self.embed(observation, pass)).transpose()
    }

    /// A column that is zero in the rows marked `first`, or `None` if none is.
    pub(crate) fn keep(&self, first: &[bool]) -> Result<Option<Tensor>> {
        let column = || self.backend.matrix(first.iter().map(|first| f32::from(!first)).collect(), first.len());
        first.contains(&true).then(column).transpose()
    }

    /// The state after `action` led to `observation`. Rows marked `first` begin an episode and forget the past.
    pub fn observe(
        &self,
        state: &State,
        action: &Tensor,
        observation: &Inputs,
        first: &[bool],
        noise: &Noise,
    ) -> Result<State> {
        let pass = &Pass::inference(&self.backend);
        let seen = self.seen(&state.observation, pass)?;
        let keep = self.keep(first)?;
        let deter = self.advance((&state.deter, &state.stoch), action, seen.as_ref(), keep.as_ref(), pass)?;
        let probs = self.posterior(&deter, &self.embed(observation, pass)?, seen.as_ref(), keep.as_ref(), pass)?;
        Ok(State::new(deter, self.latents.sample(&probs, noise, pass)?, observation.clone()))
    }

    /// A state that might follow `action`.
    pub fn predict(&self, state: &State, action: &Tensor, noise: &Noise) -> Result<State> {
        let pass = &Pass::inference(&self.backend);
        let seen = self.seen(&state.observation, pass)?;
        let deter = self.advance((&state.deter, &state.stoch), action, seen.as_ref(), None, pass)?;
        let stoch = self.prior.sample(&deter, &self.latents, noise, pass)?;
        let mut next = State::new(deter, stoch, Inputs::default());
        if self.config.copy {
            next.observation = self.decode(&next, &state.observation)?;
        }
        Ok(next)
    }

    /// Rolls `steps` steps forward from `start` under `policy`, which is shown the states so far and returns an
    /// action for the last. The result begins with `start`. Nothing is recorded for gradients.
    pub fn imagine<E: From<Error>>(
        &self,
        start: State,
        steps: usize,
        noise: &Noise,
        mut policy: impl FnMut(&[State]) -> Result<Tensor, E>,
    ) -> Result<Vec<State>, E> {
        let mut states = vec![start];
        for step in 0..steps {
            let action = policy(&states)?;
            states.push(self.predict(&states[step], &action, noise)?);
        }
        Ok(states)
    }

    /// The likeliest observation at `state`. A copying model edits `previous`; any other ignores it.
    pub fn decode(&self, state: &State, previous: &Inputs) -> Result<Inputs> {
        let pass = &Pass::inference(&self.backend);
        let decoded = self.decoder.mode(&pass.concat(&[&state.deter, &state.stoch])?, previous, pass)?;
        match &self.scaler {
            Some(scaler) => scaler.restore(&decoded),
            None => Ok(decoded),
        }
    }

    /// The state with this `deter` and the latents that the prior draws, to look at a goal through the decoder.
    pub fn complete(&self, deter: &Tensor, noise: &Noise) -> Result<State> {
        let pass = &Pass::inference(&self.backend);
        Ok(State::new(deter.clone(), self.prior.sample(deter, &self.latents, noise, pass)?, Inputs::default()))
    }

    fn hidden(&self, state: &State, context: Option<&Tensor>, pass: &Pass) -> Result<Tensor> {
        self.heads.hidden(&pass.concat(&[&state.deter, &state.stoch])?, context, pass)
    }

    /// The reward and continuation on arriving at `state`. This moves data to the host, so call it after a scan.
    pub fn outcomes(&self, state: &State, context: Option<&Tensor>) -> Result<Outcomes> {
        let pass = &Pass::inference(&self.backend);
        self.heads.outcomes(&self.hidden(state, context, pass)?, pass)
    }

    /// v: the embedding of a goal that the guide might set at `state`. Uses up to one draw a row.
    pub fn goal(&self, state: &State, context: Option<&Tensor>, noise: &Noise) -> Result<Tensor> {
        let pass = &Pass::inference(&self.backend);
        self.heads.language()?.goal(&self.hidden(state, context, pass)?, noise, pass)
    }

    /// v_inv: what was done between two states `reached_span` steps apart, as a probability for each caption, or
    /// as a unit embedding under `regress_language`.
    pub fn reached(&self, earlier: &State, later: &State) -> Result<Tensor> {
        let pass = &Pass::inference(&self.backend);
        self.heads.language()?.reached(&pass.concat(&[&earlier.deter, &later.deter, &later.stoch])?, pass)
    }
}
