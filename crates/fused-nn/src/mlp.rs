//! Hidden layers and stacks of them.

use candle_core::Tensor;

use crate::{Linear, NormSilu, Params, Pass, Result};

/// A hidden layer: linear, RMS norm, SiLU.
pub struct Dense {
    linear: Linear,
    norm: NormSilu,
}

impl Dense {
    /// A layer from `inputs` to `outputs` columns.
    pub fn new(params: &Params, inputs: usize, outputs: usize) -> Result<Self> {
        Ok(Self { linear: Linear::new(params, inputs, outputs)?, norm: NormSilu::new(params, outputs)? })
    }

    /// `[N, runs * inputs]` to `[N, runs * outputs]`.
    pub fn forward(&self, x: &Tensor, pass: &Pass) -> Result<Tensor> {
        self.linear.forward_into(&self.norm, x, pass)
    }
}

/// Hidden layers of one width, optionally closed by a linear output.
pub struct Mlp {
    layers: Vec<Dense>,
    output: Option<Linear>,
    width: usize,
}

impl Mlp {
    /// `layers` hidden layers. With none, the input passes through.
    pub fn new(params: &Params, inputs: usize, hidden: usize, layers: usize) -> Result<Self> {
        let layer = |i| Dense::new(&params.scope(i), if i == 0 { inputs } else { hidden }, hidden);
        let width = if layers == 0 { inputs } else { hidden };
        Ok(Self { layers: (0..layers).map(layer).collect::<Result<_>>()?, output: None, width })
    }

    /// Adds a linear output whose first weights are multiplied by `scale`.
    pub fn with_output(self, params: &Params, outputs: usize, scale: f32) -> Result<Self> {
        let output = Linear::scaled(&params.scope("output"), self.width, outputs, scale)?;
        Ok(Self { output: Some(output), width: outputs, ..self })
    }

    /// The number of columns that come out.
    pub fn width(&self) -> usize {
        self.width
    }

    /// `[N, inputs]` to `[N, width]`.
    pub fn forward(&self, x: &Tensor, pass: &Pass) -> Result<Tensor> {
        let hidden = self.layers.iter().try_fold(x.clone(), |x, layer| layer.forward(&x, pass))?;
        match &self.output {
            Some(output) => output.forward(&hidden, pass),
            None => Ok(hidden),
        }
    }
}
