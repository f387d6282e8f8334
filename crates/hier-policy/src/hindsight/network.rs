//! The network.

use candle_core::Tensor;
use fused_nn::{Inputs, Linear, Params, Pass, to_vec};

use super::layout::Layout;
use super::{HindsightConfig, HindsightShape, Values};
use crate::Result;
use crate::actor_critic::Trunk;

/// The network that gives `Q(s, a, g)` for all actions and goals at once.
pub struct Hindsight {
    pub(super) config: HindsightConfig,
    pub(super) shape: HindsightShape,
    pub(super) layout: Layout,
    pub(super) params: Params,
    trunk: Trunk,
    head: Linear,
}

impl Hindsight {
    /// A network with its parameters in `params`, a scope that holds nothing else.
    pub fn new(params: &Params, config: &HindsightConfig, shape: &HindsightShape) -> Result<Self> {
        let layout = Layout::new(config, shape)?;
        Ok(Self {
            config: config.clone(),
            shape: shape.clone(),
            layout,
            params: params.clone(),
            trunk: Trunk::new(params, &shape.inputs, config.hidden, config.layers)?,
            head: Linear::scaled(&params.scope("values"), config.hidden, layout.width(), 0.01)?,
        })
    }

    /// The values in each row of `inputs`. `action_mask` is as in a [`View`](crate::View::action_mask).
    pub fn evaluate(&self, inputs: &Inputs, action_mask: Option<&Tensor>) -> Result<Values<'_>> {
        let masks = self.layout.read_mask(action_mask, inputs.rows())?;
        let outputs = self.forward(inputs, &Pass::inference(self.params.backend()))?;
        Ok(Values::new(self, to_vec(&outputs)?, masks))
    }

    pub(super) fn forward(&self, inputs: &Inputs, pass: &Pass) -> Result<Tensor> {
        self.head.forward(&self.trunk.forward(inputs, pass)?, pass)
    }
}
