//! The world model's settings.

use serde::{Deserialize, Serialize};

use crate::{Error, Result};

/// Sizes and loss weights of a [`WorldModel`](crate::WorldModel).
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct RssmConfig {
    /// Width of the recurrent state; a multiple of `blocks`.
    pub deter: usize,
    /// Blocks of the GRU.
    pub blocks: usize,
    /// How many of them start out replacing their state at each step, and so show what just happened.
    pub fresh_blocks: usize,
    /// The input gain of the action, to balance it against the GRU's hundreds of other inputs.
    pub action_scale: f32,
    /// Number of categorical latents.
    pub latents: usize,
    /// Classes of each latent.
    pub classes: usize,
    /// The prior is autoregressive over up to this many groups of latents.
    pub prior_stages: usize,
    /// The fraction of the uniform distribution mixed into each latent.
    pub unimix: f32,
    /// Width of every hidden layer.
    pub hidden: usize,
    /// Hidden layers of the decoder for all but images.
    pub decoder_layers: usize,
    /// Hidden layers under the reward, continue and language heads.
    pub head_layers: usize,
    /// Channels of the first convolution, for images.
    pub conv_depth: usize,
    /// Standardises each number of a vector by its running mean and deviation, so that its units do not matter.
    pub standardize: bool,
    /// Weights a grid's cells by their distance from the centre, and adds the faced cell and what is adjacent.
    pub egocentric: bool,
    /// The GRU reads the previous observation, the posterior reads what has changed since, and the decoder edits it
    /// instead of drawing anew.
    pub copy: bool,
    /// The logit that a fully open gate adds to the copied class.
    pub copy_strength: f32,
    /// Width of the vector from which each grid cell's class is decoded.
    pub cell_width: usize,
    /// Bins of the reward head.
    pub bins: usize,
    /// The outermost bins are at ±symexp of this.
    pub bin_range: f32,
    /// Predicts goals and captions as embeddings by squared error, as Eq. 2 is printed, instead of classifying.
    pub regress_language: bool,
    /// Steps between the two states from which v_inv names what was reached.
    pub reached_span: usize,
    /// The floor under each KL term, in nats.
    pub free_nats: f32,
    /// Another floor for the term that trains the prior. A prior that stops at a high one imagines noise.
    pub dynamics_free_nats: Option<f32>,
    /// β₁ of Eq. 3, which pulls the prior to the posterior.
    pub dynamics_weight: f32,
    /// β₂ of Eq. 3, which pulls the posterior to the prior.
    pub representation_weight: f32,
    /// The weight of the observation's loss. A larger one makes the latents hold finer detail.
    pub observation_weight: f32,
    /// The weight of the reward, continue and v_inv losses.
    pub head_weight: f32,
}

impl Default for RssmConfig {
    fn default() -> Self {
        Self {
            deter: 64,
            blocks: 4,
            fresh_blocks: 0,
            action_scale: 4.0,
            latents: 8,
            classes: 8,
            prior_stages: 1,
            unimix: 0.01,
            hidden: 64,
            decoder_layers: 2,
            head_layers: 1,
            conv_depth: 8,
            standardize: true,
            egocentric: false,
            copy: true,
            copy_strength: 8.0,
            cell_width: 8,
            bins: 41,
            bin_range: 8.0,
            regress_language: false,
            reached_span: 1,
            free_nats: 0.2,
            dynamics_free_nats: None,
            dynamics_weight: 1.0,
            representation_weight: 0.1,
            observation_weight: 10.0,
            head_weight: 1.0,
        }
    }
}

impl RssmConfig {
    /// The width of the stochastic state.
    pub fn stoch(&self) -> usize {
        self.latents * self.classes
    }

    /// These settings with DreamerV3's plain encoder, decoder, prior and bins, for observations that are no grid.
    pub fn plain(self) -> Self {
        Self {
            fresh_blocks: 0,
            action_scale: 1.0,
            prior_stages: 1,
            unimix: 0.01,
            egocentric: false,
            copy: false,
            bins: 255,
            bin_range: 20.0,
            free_nats: 1.0,
            dynamics_free_nats: Some(0.5),
            head_weight: 1.0,
            ..self
        }
    }

    /// Checks the ranges, with an error that begins with the key at fault.
    pub fn check(&self) -> Result<()> {
        let sizes = [
            ("deter", self.deter, 1 << 20),
            ("blocks", self.blocks, 1024),
            ("latents", self.latents, 4096),
            ("classes", self.classes, 4096),
            ("prior_stages", self.prior_stages, 4096),
            ("hidden", self.hidden, 1 << 20),
            ("decoder_layers", self.decoder_layers, 64),
            ("head_layers", self.head_layers, 64),
            ("conv_depth", self.conv_depth, 4096),
            ("cell_width", self.cell_width, 4096),
            ("reached_span", self.reached_span, 1024),
        ];
        for (name, size, most) in sizes {
            Error::within(name, size, 1, most)?;
        }
        let weights = [
            ("action_scale", self.action_scale),
            ("copy_strength", self.copy_strength),
            ("free_nats", self.free_nats),
            ("dynamics_free_nats", self.dynamics_free_nats.unwrap_or(0.0)),
            ("dynamics_weight", self.dynamics_weight),
            ("representation_weight", self.representation_weight),
            ("observation_weight", self.observation_weight),
            ("head_weight", self.head_weight),
        ];
        for (name, weight) in weights {
            Error::within(name, weight, 0.0, 1e6)?;
        }
        fused_nn::TwoHot::check(self.bins, self.bin_range)?;
        Error::require((0.0..1.0).contains(&self.unimix), || format!("unimix ({}) must be in [0, 1)", self.unimix))?;
        Error::require(self.deter.is_multiple_of(self.blocks), || {
            format!("deter ({}) must be a multiple of blocks ({})", self.deter, self.blocks)
        })
    }
}
