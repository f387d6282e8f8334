//! The latents that the model expects before it has seen the observation.
//!
//! A posterior marks a rare event, such as a blow from a creature, in several latents at once. If each were drawn on
//! its own they would almost never agree, and the event would vanish from imagination. So the prior is
//! autoregressive: the latents are drawn in stages, each conditioned on the earlier draws.

use candle_core::Tensor;
use fused_nn::{Categorical, Linear, Noise, NormSilu, Params, Pass};

use crate::{Result, RssmConfig};

struct Stage {
    /// Adds the draw of the stage before to the hidden layer.
    conditioning: Option<Linear>,
    output: Linear,
}

pub(crate) struct Prior {
    hidden: Linear,
    norm: NormSilu,
    stages: Vec<Stage>,
}

/// The input gain of a one-hot draw, so that it weighs as much as the whole state. Stored weights depend on it.
const DRAW_GAIN: f64 = 4.0;

impl Prior {
    pub fn new(params: &Params, config: &RssmConfig) -> Result<Self> {
        let count = config.prior_stages.min(config.latents);
        let width =
            |index: usize| config.classes * (config.latents / count + usize::from(index < config.latents % count));
        let stage = |index: usize| {
            let params = params.scope(index);
            // "told" is the layer's name in stored weights.
            let conditioning =
                (index > 0).then(|| Linear::scaled(&params.scope("told"), width(index - 1), config.hidden, 0.05));
            Ok(Stage {
                conditioning: conditioning.transpose()?,
                output: Linear::new(&params, config.hidden, width(index))?,
            })
        };
        Ok(Self {
            hidden: Linear::new(params, config.deter, config.hidden)?,
            norm: NormSilu::new(params, config.hidden)?,
            stages: (0..count).map(stage).collect::<Result<_>>()?,
        })
    }

    /// Runs the stages. `draw` is given each one's logits, and returns its latents.
    fn scan(&self, deter: &Tensor, pass: &Pass, mut draw: impl FnMut(Tensor) -> Result<Tensor>) -> Result<Vec<Tensor>> {
        let mut hidden = self.hidden.forward(deter, pass)?;
        let mut drawn: Vec<Tensor> = Vec::new();
        for stage in &self.stages {
            if let Some((conditioning, last)) = stage.conditioning.as_ref().zip(drawn.last()) {
                hidden = pass.add(&hidden, &conditioning.forward(&(last * DRAW_GAIN)?, pass)?)?;
            }
            drawn.push(draw(stage.output.forward(&self.norm.forward(&hidden, pass)?, pass)?)?);
        }
        Ok(drawn)
    }

    /// One-hot latents for `deter`.
    pub fn sample(&self, deter: &Tensor, latents: &Categorical, noise: &Noise, pass: &Pass) -> Result<Tensor> {
        pass.concat(&self.scan(deter, pass, |logits| latents.sample(&latents.probs(&logits, pass)?, noise, pass))?)
    }

    /// The logits of every latent, given that the earlier stages drew as in `stoch`.
    pub fn logits(&self, deter: &Tensor, stoch: &Tensor, pass: &Pass) -> Result<Tensor> {
        let stoch = stoch.detach();
        let mut all = Vec::new();
        let mut end = 0;
        self.scan(deter, pass, |logits| {
            let width = logits.dim(1)?;
            all.push(logits);
            end += width;
            Ok(stoch.narrow(1, end - width, width)?.contiguous()?)
        })?;
        pass.concat(&all)
    }
}
