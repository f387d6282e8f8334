//! A small network that predicts class ids from what the agent perceives.

use candle_core::Tensor;
use fused_nn::{Categorical, Codes, Grads, InputShape, Inputs, Mlp, Params, Pass, Stem, to_vec};

use crate::Result;

const HIDDEN: usize = 96;

/// It gives one of `classes` in each of some slots.
pub(crate) struct Classifier {
    pub params: Params,
    stem: Stem,
    rest: Mlp,
    codes: Codes,
    distribution: Categorical,
}

impl Classifier {
    pub fn new(params: Params, inputs: &InputShape, slots: usize, classes: usize) -> Result<Self> {
        Ok(Self {
            stem: Stem::new(&params.scope("stem"), inputs, HIDDEN)?,
            rest: Mlp::new(&params, HIDDEN, HIDDEN, 1)?.with_output(&params, slots * classes, 0.1)?,
            codes: Codes::new(vec![1.0; slots], classes, None, params.backend())?,
            distribution: Categorical::new(classes, 0.0, params.backend())?,
            params,
        })
    }

    fn logits(&self, inputs: &Inputs, pass: &Pass) -> Result<Tensor> {
        Ok(self.rest.forward(&self.stem.forward(inputs, pass)?, pass)?)
    }

    /// For each row, slot and class.
    pub fn probabilities(&self, inputs: &Inputs) -> Result<Vec<f32>> {
        let pass = &Pass::inference(self.params.backend());
        Ok(to_vec(&self.distribution.probs(&self.logits(inputs, pass)?, pass)?)?)
    }

    /// The gradients of the mean cross-entropy against `targets`, a row of ids for each of `inputs`, and that mean.
    pub fn gradients(&self, inputs: &Inputs, targets: Vec<u8>) -> Result<(Grads, f32)> {
        let pass = Pass::training(self.params.backend());
        let targets = self.params.backend().matrix(targets, inputs.rows())?;
        let loss = self.codes.loss(&self.logits(inputs, &pass)?, None, &targets, &pass)?.mean_all()?;
        let mean = loss.to_scalar()?;
        Ok((pass.backward(&loss)?, mean))
    }
}
