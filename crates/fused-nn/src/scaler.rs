//! Standardising an observation's numbers, so that their units do not matter.

use candle_core::Tensor;

use crate::kernels::{math, vectorized};
use crate::{Backend, Error, Init, Inputs, Parameter, Params, Pass, Result, to_vec};

/// The statistics are plain means over this many batches, and moving averages afterwards.
const MOST_BATCHES: f64 = 1000.0;
/// A number that varies by less than this fraction of its size is taken for a constant.
const LEAST_DEVIATION: f64 = 1e-6;
/// Standardised numbers are held within this.
const LIMIT: f32 = 20.0;

/// The running mean and deviation of each number of an observation, which is given as its
/// symlog. They are saved with the weights, and get no gradient.
#[derive(Clone)]
pub struct Scaler {
    backend: Backend,
    mean: Parameter,
    deviation: Parameter,
    batches: Parameter,
    /// The moments are those of the symlogs themselves.
    of_symlogs: bool,
    /// A number that is z deviations from its mean becomes `range * asinh(gain * z)`, which tames outliers.
    range: f32,
    gain: f32,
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

    /// This scaler for stored moments that are those of the symlogs themselves.
    pub fn of_symlogs(self) -> Self {
        Self { of_symlogs: true, ..self }
    }

    fn values(&self, parameter: &Parameter) -> Result<Vec<f32>> {
        to_vec(&parameter.tensor(&Pass::inference(&self.backend)))
    }

    /// `inputs` after `change(numbers, means, deviations)` on all the numbers that it has moments of.
    fn map(&self, inputs: &Inputs, change: impl Fn(&mut [f32], &[f32], &[f32])) -> Result<Inputs> {
        let (means, deviations) = (self.values(&self.mean)?, self.values(&self.deviation)?);
        let changed = |dense: &Tensor| {
            let (rows, width) = dense.dims2()?;
            let mut numbers: Vec<f32> = to_vec(dense)?;
            let count = means.len().min(width);
            let mut own = numbers.chunks(width).map(|row| &row[..count]).collect::<Vec<_>>().concat();
            change(&mut own, &means[..count].repeat(rows), &deviations[..count].repeat(rows));
            for (row, own) in numbers.chunks_mut(width).zip(own.chunks(count)) {
                row[..count].copy_from_slice(own);
            }
            self.backend.matrix(numbers, rows)
        };
        Ok(Inputs::new(inputs.codes.clone(), inputs.dense.as_ref().map(changed).transpose()?, inputs.image.clone()))
    }

    /// `inputs` in deviations from the mean. Any numbers after the observation's stay as they are.
    pub fn standardize(&self, inputs: &Inputs) -> Result<Inputs> {
        let Self { of_symlogs, range, gain, .. } = *self;
        self.map(inputs, |numbers, means, deviations| {
            vectorized!(for ((x, mean), deviation) in numbers.iter_mut().zip(means).zip(deviations) {
                let score = (if of_symlogs { *x } else { math::symexp(*x) } - mean) / deviation;
                *x = if of_symlogs { score } else { range * math::asinh(gain * score) }.clamp(-LIMIT, LIMIT);
            });
        })
    }

    /// The inverse of [`standardize`](Self::standardize).
    pub fn restore(&self, inputs: &Inputs) -> Result<Inputs> {
        let restored = |x: f32, mean: f32, deviation: f32| {
            if self.of_symlogs {
                return x * deviation + mean;
            }
            let number = (x.clamp(-LIMIT, LIMIT) / self.range).sinh() / self.gain * deviation + mean;
            number.abs().min(f32::MAX).ln_1p().copysign(number)
        };
        self.map(inputs, |numbers, means, deviations| {
            numbers.iter_mut().zip(means).zip(deviations).for_each(|((x, &mean), &own)| *x = restored(*x, mean, own));
        })
    }

    /// Takes in a batch of `rows`.
    pub fn update(&self, rows: &[&[f32]]) -> Result<()> {
        let (mut means, mut deviations) = (self.values(&self.mean)?, self.values(&self.deviation)?);
        let width = means.len();
        Error::require(!rows.is_empty() && rows.iter().all(|row| row.len() == width), || {
            format!("a scaler takes at least one row, of {width} numbers")
        })?;
        let batches = (f64::from(self.values(&self.batches)?[0]) + 1.0).min(MOST_BATCHES);
        let rate = 1.0 / batches;
        let mut numbers = rows.concat();
        if !self.of_symlogs {
            vectorized!(for x in &mut numbers {
                *x = math::symexp(*x);
            });
        }
        for (column, (mean, deviation)) in means.iter_mut().zip(&mut deviations).enumerate() {
            let values: Vec<f64> = numbers.chunks(width).map(|row| row[column].into()).collect();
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
