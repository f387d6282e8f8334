//! The networks of one level: an actor, and a value head for each reward.

use candle_core::Tensor;
use fused_nn::{Categorical, InputShape, Inputs, Linear, Mlp, Noise, Params, Pass, Stem, TwoHot};

use crate::{LevelConfig, Result};

/// A first layer and a residual stack on it.
pub(crate) struct Trunk {
    stem: Stem,
    rest: Option<Mlp>,
}

impl Trunk {
    fn new(params: &Params, config: &LevelConfig, shape: &InputShape) -> Result<Self> {
        let rest = || Mlp::new(params, config.hidden, config.hidden, config.layers - 1);
        let stem = Stem::new(&params.scope("stem"), shape, config.hidden)?;
        Ok(Self { stem, rest: (config.layers > 1).then(rest).transpose()? })
    }

    fn forward(&self, inputs: &Inputs, pass: &Pass) -> Result<Tensor> {
        let first = self.stem.forward(inputs, pass)?;
        let Some(rest) = &self.rest else { return Ok(first) };
        pass.add(&rest.forward(&first, pass)?, &first)
    }
}

pub(crate) struct Critic {
    trunk: Trunk,
    head: Linear,
}

impl Critic {
    pub fn new(params: &Params, config: &LevelConfig, shape: &InputShape, streams: usize) -> Result<Self> {
        let trunk = Trunk::new(params, config, shape)?;
        Ok(Self { trunk, head: Linear::scaled(&params.scope("values"), config.hidden, streams * config.bins, 0.0)? })
    }

    pub fn forward(&self, inputs: &Inputs, pass: &Pass) -> Result<Tensor> {
        self.head.forward(&self.trunk.forward(inputs, pass)?, pass)
    }
}

/// What a level did in one step, kept to learn from.
#[derive(Clone, Debug)]
pub(crate) struct Decision {
    pub inputs: Inputs,
    pub action: Tensor,
    pub probs: Tensor,
    pub log_prob: Tensor,
    pub value_logits: Tensor,
}

pub(crate) struct ActorCritic {
    pub config: LevelConfig,
    pub shape: InputShape,
    /// The weight of each value head's advantage.
    pub weights: Vec<f32>,
    pub distribution: Categorical,
    pub bins: TwoHot,
    pub most_entropy: f32,
    critic: Critic,
    own_trunk: Option<Trunk>,
    actor: Linear,
}

impl ActorCritic {
    /// A level whose action is `groups` choices among `classes`.
    pub fn new(
        params: &Params,
        config: &LevelConfig,
        shape: InputShape,
        (groups, classes): (usize, usize),
        weights: Vec<f32>,
    ) -> Result<Self> {
        let actor = params.scope("actor");
        Ok(Self {
            config: config.clone(),
            distribution: Categorical::new(classes, config.unimix, params.backend())?,
            bins: TwoHot::new(config.bins, config.bin_range, params.backend())?,
            most_entropy: groups as f32 * (classes.max(2) as f32).ln(),
            critic: Critic::new(&params.scope("critic"), config, &shape, weights.len())?,
            own_trunk: (!config.shared).then(|| Trunk::new(&actor, config, &shape)).transpose()?,
            actor: Linear::scaled(&actor, config.hidden, groups * classes, 0.01)?,
            shape,
            weights,
        })
    }

    /// The logits of the action and of the values.
    pub fn forward(&self, inputs: &Inputs, pass: &Pass) -> Result<(Tensor, Tensor)> {
        let hidden = self.critic.trunk.forward(inputs, pass)?;
        let own = self.own_trunk.as_ref().map(|trunk| trunk.forward(inputs, pass)).transpose()?;
        Ok((self.actor.forward(own.as_ref().unwrap_or(&hidden), pass)?, self.critic.head.forward(&hidden, pass)?))
    }

    pub fn value_logits(&self, inputs: &Inputs, pass: &Pass) -> Result<Tensor> {
        self.critic.forward(inputs, pass)
    }

    /// Samples an action from the logits as `adjust` leaves them.
    pub fn decide(
        &self,
        inputs: Inputs,
        noise: &Noise,
        pass: &Pass,
        adjust: impl FnOnce(Tensor) -> Result<Tensor>,
    ) -> Result<Decision> {
        let (logits, value_logits) = self.forward(&inputs, pass)?;
        let probs = self.distribution.probs(&adjust(logits)?, pass)?;
        let action = self.distribution.sample(&probs, noise, pass)?;
        let log_prob = self.distribution.log_prob(&probs, &action, pass)?;
        Ok(Decision { inputs, action, probs, log_prob, value_logits })
    }
}
