//! Eq. 4: states compressed into short codes, which are the manager's actions.

use candle_core::Tensor;
use fused_nn::{Categorical, Mlp, Noise, Params, Pass};

use crate::{GoalConfig, Result};

pub(crate) struct GoalAutoencoder {
    encoder: Mlp,
    decoder: Mlp,
    codes: Categorical,
    /// The entropy of the uniform prior.
    prior_entropy: f64,
}

impl GoalAutoencoder {
    pub fn new(params: &Params, config: &GoalConfig, state: usize) -> Result<Self> {
        let code = config.latents * config.classes;
        let network = |name, inputs, outputs, scale| {
            let params = params.scope(name);
            Mlp::new(&params, inputs, config.hidden, config.layers)?.with_output(&params, outputs, scale)
        };
        Ok(Self {
            encoder: network("encoder", state, code, 1.0)?,
            decoder: network("decoder", code, state, 0.1)?,
            codes: Categorical::new(config.classes, 0.01, params.backend())?,
            prior_entropy: config.latents as f64 * (config.classes as f64).ln(),
        })
    }

    pub fn decode(&self, code: &Tensor, pass: &Pass) -> Result<Tensor> {
        self.decoder.forward(code, pass)
    }

    /// Each state after a round trip, and its code's KL from the prior as `[N, 1]`.
    pub fn reconstruct(&self, states: &Tensor, noise: &Noise, pass: &Pass) -> Result<(Tensor, Tensor)> {
        let probs = self.codes.probs(&self.encoder.forward(states, pass)?, pass)?;
        let rebuilt = self.decode(&self.codes.sample(&probs, noise, pass)?, pass)?;
        Ok((rebuilt, self.codes.entropy(&probs, pass)?.affine(-1.0, self.prior_entropy)?))
    }
}
