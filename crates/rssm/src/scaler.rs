//! Standardising an observation's numbers, so that their units do not matter.

use candle_core::Tensor;
use fused_nn::{Backend, Init, Inputs, Parameter, Params, Pass, to_vec};

use crate::Result;

/// The statistics are plain means over this many batches, and moving averages afterwards.
const MOST_BATCHES: f64 = 1000.0;
/// A number that varies by less than this fraction of its size is taken for a constant.
const LEAST_DEVIATION: f64 = 1e-6;
/// Standardised numbers are held within this.
const LIMIT: f32 = 20.0;

/// The running mean and deviation of each number of an observation, which a [`Frame`](crate::Frame) holds as its
/// symlog. They are saved with the weights, and get no gradient.
#[derive(Clone)]
pub struct Scaler {
    backend: Backend,
    mean: Parameter,
    deviation: Parameter,
    batches: Parameter,
    /// The moments are those of the symlogs themselves.
    pub(crate) of_symlogs: bool,
    /// A number that is z deviations from its mean becomes `range * asinh(gain * z)`, which tames outliers.
    range: f32,
    gain: f32,
}

fn symexp(x: f32) -> f32 {
    x.abs().exp_m1().copysign(x)
}

impl Scaler {
    /// A scaler of `width` numbers, which has seen none.
    pub fn new(params: &Params, width: usize) -> Result<Self> {
        Ok(Self {
            backend: params.backend().clone(),
            mean: params.declare("mean", &[1, width], Init::Constant(0.0))?,
            deviation: params.declare("deviation", &[1, width], Init::Constant(1.0))?,
            batches: params.declare("batches", &[1, 1], Init::Constant(0.0))?,
            of_symlogs: false,
            range: 2.0,
            gain: 0.5,
        })
    }

    /// A scaler with the same moments that magnifies small deviations, such as the last steps to a target.
    pub fn sharpened(&self) -> Self {
        Self { range: 1.0, gain: 5.0, ..self.clone() }
    }

    fn values(&self, parameter: &Parameter) -> Result<Vec<f32>> {
        to_vec(&parameter.tensor(&Pass::inference(&self.backend)))
    }

    fn measured(&self, symlog: f32) -> f32 {
        if self.of_symlogs { symlog } else { symexp(symlog) }
    }

    /// `inputs` with `change(number, mean, deviation)` for each number that it has moments of.
    fn map(&self, inputs: &Inputs, change: impl Fn(f32, f32, f32) -> f32) -> Result<Inputs> {
        let (means, deviations) = (self.values(&self.mean)?, self.values(&self.deviation)?);
        let changed = |dense: &Tensor| {
            let (rows, width) = dense.dims2()?;
            let mut numbers: Vec<f32> = to_vec(dense)?;
            for row in numbers.chunks_mut(width) {
                for ((x, &mean), &deviation) in row.iter_mut().zip(&means).zip(&deviations) {
                    *x = change(*x, mean, deviation);
                }
            }
            self.backend.matrix(numbers, rows)
        };
        Ok(Inputs::new(inputs.codes.clone(), inputs.dense.as_ref().map(changed).transpose()?, inputs.image.clone()))
    }

    /// `inputs` in deviations from the mean. Any numbers after the observation's stay as they are.
    pub fn standardize(&self, inputs: &Inputs) -> Result<Inputs> {
        self.map(inputs, |x, mean, deviation| {
            let score = (self.measured(x) - mean) / deviation;
            if self.of_symlogs { score } else { self.range * (self.gain * score).asinh() }.clamp(-LIMIT, LIMIT)
        })
    }

    /// The inverse of [`standardize`](Self::standardize).
    pub(crate) fn restore(&self, inputs: &Inputs) -> Result<Inputs> {
        self.map(inputs, |x, mean, deviation| {
            if self.of_symlogs {
                return x * deviation + mean;
            }
            let number = (x.clamp(-LIMIT, LIMIT) / self.range).sinh() / self.gain * deviation + mean;
            number.abs().min(f32::MAX).ln_1p().copysign(number)
        })
    }

    /// Takes in a batch of `rows`.
    pub fn update(&self, rows: &[&[f32]]) -> Result<()> {
        let (mut means, mut deviations) = (self.values(&self.mean)?, self.values(&self.deviation)?);
        let batches = (f64::from(self.values(&self.batches)?[0]) + 1.0).min(MOST_BATCHES);
        let rate = 1.0 / batches;
        for (column, (mean, deviation)) in means.iter_mut().zip(&mut deviations).enumerate() {
            let values: Vec<f64> = rows.iter().map(|row| self.measured(row[column]).into()).collect();
            let own_mean = values.iter().sum::<f64>() / rows.len() as f64;
            let own_variance = values.iter().map(|x| (x - own_mean).powi(2)).sum::<f64>() / rows.len() as f64;
            let shift = own_mean - f64::from(*mean);
            let variance = (1.0 - rate) * (f64::from(*deviation).powi(2) + rate * shift * shift) + rate * own_variance;
            *mean = (f64::from(*mean) + rate * shift) as f32;
            let size = if self.of_symlogs { 1.0 } else { f64::from(mean.abs()).max(LEAST_DEVIATION) };
            *deviation = variance.sqrt().max(LEAST_DEVIATION * size) as f32;
        }
        self.mean.set(&self.backend.matrix(means, 1)?)?;
        self.deviation.set(&self.backend.matrix(deviations, 1)?)?;
        self.batches.set(&self.backend.matrix(vec![batches as f32], 1)?)
    }
}
