//! Eq. 4: states compressed into short codes, which are the manager's actions.

use candle_core::Tensor;
use fused_nn::{Categorical, Mlp, Noise, Params, Pass};

use crate::{GoalConfig, Result};

/// Compresses goal states into categorical codes, and decodes a code to a goal state.
///
/// With [`GoalConfig::relative`] both directions are conditioned on the state `from` in which the goal is set.
pub struct GoalAutoencoder {
    encoder: Mlp,
    decoder: Mlp,
    codes: Categorical,
    /// The entropy of the uniform prior.
    prior_entropy: f64,
    relative: bool,
    /// The mean of all codes, as one row.
    blank: Tensor,
}

/// The input gain of the conditioning state, which has many more non-zero entries than a one-hot code.
/// Stored weights depend on it.
const ORIGIN_GAIN: f64 = 0.25;

impl GoalAutoencoder {
    /// An autoencoder of states with `state` columns.
    pub fn new(params: &Params, config: &GoalConfig, state: usize) -> Result<Self> {
        config.check()?;
        let code = config.latents * config.classes;
        let network = |name, inputs, outputs, scale| {
            let params = params.scope(name);
            Mlp::new(&params, inputs, config.hidden, config.layers)?.with_output(&params, outputs, scale)
        };
        let origin = if config.relative { state } else { 0 };
        Ok(Self {
            relative: config.relative,
            blank: params.backend().matrix(vec![1.0 / config.classes as f32; code], 1)?,
            encoder: network("encoder", state + origin, code, 1.0)?,
            decoder: network("decoder", code + origin, state, 0.1)?,
            codes: Categorical::new(config.classes, 0.01, params.backend())?,
            prior_entropy: config.latents as f64 * (config.classes as f64).ln(),
        })
    }

    /// The goal state that `code` stands for when it is chosen in the state `from`.
    pub fn decode(&self, code: &Tensor, from: &Tensor, pass: &Pass) -> Result<Tensor> {
        let inputs = if self.relative { pass.concat(&[code, &(from * ORIGIN_GAIN)?])? } else { code.clone() };
        self.decoder.forward(&inputs, pass)
    }

    /// The goal of the mean code: what is expected of the states `from` whatever is chosen.
    pub(crate) fn decode_blank(&self, from: &Tensor, pass: &Pass) -> Result<Tensor> {
        self.decode(&self.blank.broadcast_as((from.dim(0)?, self.blank.dim(1)?))?.contiguous()?, from, pass)
    }

    /// Each state `to` after a round trip, and its code's KL from the prior as `[N, 1]`. A row takes `latents` draws.
    pub fn reconstruct(&self, from: &Tensor, to: &Tensor, noise: &Noise, pass: &Pass) -> Result<(Tensor, Tensor)> {
        let inputs = if self.relative { pass.concat(&[to, from])? } else { to.clone() };
        let probs = self.codes.probs(&self.encoder.forward(&inputs, pass)?, pass)?;
        let rebuilt = self.decode(&self.codes.sample(&probs, noise, pass)?, from, pass)?;
        Ok((rebuilt, self.codes.entropy(&probs, pass)?.affine(-1.0, self.prior_entropy)?))
    }
}
