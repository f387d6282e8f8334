//! Standardising an observation's numbers, so that their units do not matter.

use candle_core::Tensor;
use fused_nn::{Backend, Init, Inputs, Parameter, Params, Pass, to_vec};

use crate::Result;

/// The statistics are plain means over this many batches, and moving averages afterwards.
const MOST_BATCHES: f64 = 1000.0;
/// A number that varies less is taken for a constant.
const LEAST_DEVIATION: f64 = 1e-6;
/// Standardised numbers are held within this many deviations.
const LIMIT: f32 = 20.0;

/// The running mean and deviation of each number's symlog. They are saved with the weights, and get no gradient.
pub(crate) struct Scaler {
    backend: Backend,
    mean: Parameter,
    deviation: Parameter,
    batches: Parameter,
}

impl Scaler {
    pub fn new(params: &Params, width: usize) -> Result<Self> {
        Ok(Self {
            backend: params.backend().clone(),
            mean: params.declare("mean", &[1, width], Init::Constant(0.0))?,
            deviation: params.declare("deviation", &[1, width], Init::Constant(1.0))?,
            batches: params.declare("batches", &[1, 1], Init::Constant(0.0))?,
        })
    }

    fn value(&self, parameter: &Parameter) -> Tensor {
        parameter.tensor(&Pass::inference(&self.backend))
    }

    pub fn standardize(&self, inputs: &Inputs) -> Result<Inputs> {
        let [mean, deviation] = [&self.mean, &self.deviation].map(|own| self.value(own));
        let scale = |x: &Tensor| x.broadcast_sub(&mean)?.broadcast_div(&deviation)?.clamp(-LIMIT, LIMIT);
        Ok(Inputs::new(inputs.codes.clone(), inputs.dense.as_ref().map(scale).transpose()?, inputs.image.clone()))
    }

    /// The inverse of [`standardize`](Self::standardize).
    pub fn restore(&self, inputs: Inputs) -> Result<Inputs> {
        let [mean, deviation] = [&self.mean, &self.deviation].map(|own| self.value(own));
        let dense = inputs.dense.map(|x| x.broadcast_mul(&deviation)?.broadcast_add(&mean));
        Ok(Inputs::new(inputs.codes, dense.transpose()?, inputs.image))
    }

    /// Takes in a batch of `rows`.
    pub fn update(&self, rows: &[&[f32]]) -> Result<()> {
        let mut means: Vec<f32> = to_vec(&self.value(&self.mean))?;
        let mut deviations: Vec<f32> = to_vec(&self.value(&self.deviation))?;
        let batches = (f64::from(to_vec::<f32>(&self.value(&self.batches))?[0]) + 1.0).min(MOST_BATCHES);
        let rate = 1.0 / batches;
        for (column, (mean, deviation)) in means.iter_mut().zip(&mut deviations).enumerate() {
            let values = || rows.iter().map(|row| f64::from(row[column]));
            let own_mean = values().sum::<f64>() / rows.len() as f64;
            let own_variance = values().map(|x| (x - own_mean).powi(2)).sum::<f64>() / rows.len() as f64;
            let shift = own_mean - f64::from(*mean);
            let variance = (1.0 - rate) * (f64::from(*deviation).powi(2) + rate * shift * shift) + rate * own_variance;
            *mean = (f64::from(*mean) + rate * shift) as f32;
            *deviation = variance.sqrt().max(LEAST_DEVIATION) as f32;
        }
        self.mean.set(&self.backend.matrix(means, 1)?)?;
        self.deviation.set(&self.backend.matrix(deviations, 1)?)?;
        self.batches.set(&self.backend.matrix(vec![batches as f32], 1)?)
    }
}
