//! Critics that read a continuous action.

use candle_core::Tensor;
use fused_nn::{InputShape, Inputs, Linear, Params, Pass};

use crate::actor_critic::Trunk;
use crate::{ActionCriticConfig, Result};

/// The input gain of the action, which is a few inputs among many. Stored weights depend on it.
const ACTION_GAIN: f64 = 2.0;

/// An ensemble of Q(s, a).
pub(crate) struct ActionCritic {
    pub params: Params,
    members: Vec<(Trunk, Linear)>,
}

impl ActionCritic {
    pub fn new(params: Params, config: &ActionCriticConfig, features: &InputShape, actions: usize) -> Result<Self> {
        let mut shape = features.clone();
        shape.dense += actions;
        let member = |index| {
            let params = params.scope(index);
            let trunk = Trunk::new(&params, &shape, config.hidden, config.layers)?;
            Ok((trunk, Linear::scaled(&params.scope("value"), config.hidden, 1, 0.0)?))
        };
        Ok(Self { members: (0..config.members).map(member).collect::<Result<_>>()?, params })
    }

    /// `[rows, members]`.
    pub fn forward(&self, features: &Inputs, actions: &Tensor, pass: &Pass) -> Result<Tensor> {
        let inputs = features.with(&[&(actions * ACTION_GAIN)?], pass)?;
        let values = self.members.iter().map(|(trunk, head)| head.forward(&trunk.forward(&inputs, pass)?, pass));
        pass.concat(&values.collect::<Result<Vec<_>>>()?)
    }
}
