//! DreamerV3's optimizer, with state that can be saved.

use std::sync::Arc;

use candle_core::{DType, Device, Tensor};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::{
    Backend, Error, Grads, NamedTensors, Params, Result, host,
    kernels::{add_outer_products, math, vectorized},
    lookup::add_table_gradient,
    params::{Param, find},
    pass::Part,
};

const BETA1: f32 = 0.9;
const BETA2: f32 = 0.999;
const EPSILON: f32 = 1e-8;
/// The least norm that clipping assumes of a parameter, so that one at zero can move.
const LEAST_NORM: f32 = 1e-3;
/// Numbers updated by one task.
const CHUNK: usize = 1 << 15;

/// Settings of an [`Optimizer`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct OptimizerConfig {
    /// The learning rate.
    pub rate: f32,
    /// The number of steps over which the rate rises from zero.
    pub warmup: u32,
    /// Each tensor's gradient is clipped to this fraction of the tensor's own norm.
    pub clip: f32,
}

impl Default for OptimizerConfig {
    fn default() -> Self {
        Self { rate: 1e-3, warmup: 20, clip: 0.3 }
    }
}

impl OptimizerConfig {
    /// Checks the ranges, with an error that begins with the key at fault.
    pub fn check(&self) -> Result<()> {
        let Self { rate, clip, .. } = *self;
        Error::require(rate >= 0.0 && rate.is_finite(), || format!("rate ({rate}) must be finite and not negative"))?;
        Error::require(clip > 0.0, || format!("clip ({clip}) must be positive"))
    }
}

struct Slot {
    param: Arc<Param>,
    momentum: Tensor,
    squares: Tensor,
    /// The fused path's gradient, kept so that its memory is reused.
    grad: Vec<f32>,
}

/// The constants of one step.
#[derive(Clone, Copy)]
struct Step {
    rate: f32,
    unbias_squares: f32,
    clip: f32,
    /// The factor on every parameter, which is below one under weight decay.
    kept: f32,
}

/// Clips each gradient, divides it by its running RMS, then applies momentum (LaProp with adaptive clipping).
pub struct Optimizer {
    config: OptimizerConfig,
    slots: Vec<Slot>,
    steps: u32,
    prefix: String,
    backend: Backend,
    weight_decay: f32,
}

impl Optimizer {
    /// An optimizer for the parameters that are in the scope `params` now.
    pub fn new(params: &Params, config: &OptimizerConfig) -> Result<Self> {
        config.check()?;
        let slot = |param: Arc<Param>| {
            Ok(Slot { momentum: param.var.zeros_like()?, squares: param.var.zeros_like()?, param, grad: Vec::new() })
        };
        let slots = params.list().into_iter().map(slot).collect::<Result<_>>()?;
        let prefix = params.prefix().into();
        let backend = params.backend().clone();
        Ok(Self { config: config.clone(), slots, steps: 0, prefix, backend, weight_decay: 0.0 })
    }

    /// Adds decoupled weight decay, as in AdamW: each step shrinks the parameters by `decay` times its rate.
    pub fn with_weight_decay(self, decay: f32) -> Self {
        Self { weight_decay: decay, ..self }
    }

    /// Takes one step along the sum of `grads`, with the rate multiplied by `scale`, and returns the gradient's norm.
    ///
    /// If any gradient is not finite, nothing changes and the error names its parameter.
    pub fn step(&mut self, grads: &[Grads], scale: f32) -> Result<f32> {
        let backend = &self.backend;
        let fused = backend.is_fused();
        let count = self.steps.saturating_add(1);
        let (squares, tensors): (Vec<f32>, Vec<Tensor>) = if fused {
            let square = |slot: &mut Slot| {
                gather(&slot.param, grads, &mut slot.grad, backend)?;
                Ok(vectorized!(math::dot(&slot.grad, &slot.grad)))
            };
            (self.slots.par_iter_mut().with_max_len(1).map(square).collect::<Result<_>>()?, Vec::new())
        } else {
            let tensors = self.slots.iter().map(|slot| total(&slot.param, grads)).collect::<Result<Vec<_>>>()?;
            let squares = tensors.iter().map(|grad| grad.sqr()?.sum_all()).collect::<Result<Vec<_>, _>>()?;
            (Tensor::stack(&squares, 0)?.to_vec1()?, tensors)
        };
        if let Some((slot, _)) = self.slots.iter().zip(&squares).find(|(_, square)| !square.is_finite()) {
            return Err(Error::NotFinite(slot.param.name.clone()));
        }
        let unbias = |decay: f32| 1.0 / (1.0 - f64::from(decay).powi(count.min(1 << 20) as i32)) as f32;
        let warm = (count as f32 / self.config.warmup.max(1) as f32).min(1.0);
        let rate = self.config.rate * scale * warm;
        let kept = (1.0 - rate * self.weight_decay).max(0.0);
        let step = Step { rate: rate * unbias(BETA1), unbias_squares: unbias(BETA2), clip: self.config.clip, kept };
        if fused {
            let slots = self.slots.par_iter().zip(&squares).with_max_len(1);
            slots.try_for_each(|(slot, square)| slot.apply_fused(step, square.sqrt()))?;
        } else {
            let mut slots = self.slots.iter_mut().zip(&tensors).zip(&squares);
            slots.try_for_each(|((slot, grad), square)| slot.apply_composed(step, grad, square.sqrt()))?;
        }
        self.steps = count;
        Ok(squares.iter().sum::<f32>().sqrt())
    }

    /// How many steps it has taken.
    pub fn steps(&self) -> u32 {
        self.steps
    }

    /// The sum of `grads` for each parameter, by name, to inspect.
    pub fn gradients(&self, grads: &[Grads]) -> Result<NamedTensors> {
        let named = |Slot { param, .. }: &Slot| Ok((param.name.clone(), gradient(param, grads, &self.backend)?));
        self.slots.iter().map(named).collect()
    }

    /// The state, to save beside the parameters. The tensors share memory with the optimizer.
    pub fn tensors(&self) -> Result<NamedTensors> {
        let mut state = NamedTensors::from([(format!("{}steps", self.prefix), Tensor::new(self.steps, &Device::Cpu)?)]);
        for slot in &self.slots {
            state.insert(format!("{}.momentum", slot.param.name), slot.momentum.clone());
            state.insert(format!("{}.squares", slot.param.name), slot.squares.clone());
        }
        Ok(state)
    }

    /// Restores the state from [`tensors`](Self::tensors).
    pub fn load(&mut self, saved: &NamedTensors) -> Result<()> {
        let name = format!("{}steps", self.prefix);
        self.steps = saved.get(&name).ok_or(Error::Missing(name))?.to_dtype(DType::U32)?.to_scalar()?;
        for Slot { param, momentum, squares, .. } in &mut self.slots {
            for (state, kind) in [(momentum, "momentum"), (squares, "squares")] {
                let value = find(saved, &format!("{}.{kind}", param.name), param.var.dims())?;
                *state = value.to_device(param.var.device())?.force_contiguous()?;
            }
        }
        Ok(())
    }
}

fn parts<'a>(param: &'a Param, grads: &'a [Grads]) -> impl Iterator<Item = &'a Part> {
    grads.iter().filter_map(|grads| grads.parts.get(&param.var.id())).flatten()
}

fn total(param: &Param, grads: &[Grads]) -> Result<Tensor> {
    let shares = grads.iter().filter_map(|grads| grads.of(&param.var).transpose());
    shares.reduce(|a, b| Ok((a? + b?)?)).unwrap_or_else(|| Ok(param.var.zeros_like()?))
}

/// The sum of `grads` for `param`.
pub(crate) fn gradient(param: &Param, grads: &[Grads], backend: &Backend) -> Result<Tensor> {
    if !backend.is_fused() {
        return total(param, grads);
    }
    let mut values = Vec::new();
    gather(param, grads, &mut values, backend)?;
    Ok(Tensor::from_vec(values, param.var.shape(), &Device::Cpu)?)
}

/// Sums the shares of `param`'s gradient into `out`, in a fixed order.
fn gather(param: &Param, grads: &[Grads], out: &mut Vec<f32>, backend: &Backend) -> Result<()> {
    out.clear();
    out.resize(param.var.elem_count(), 0.0);
    let mut products = Vec::new();
    for part in parts(param, grads) {
        match part {
            Part::Tensor(grad) => math::add(out, &host::to_vec(grad)?),
            Part::Values(grad) => vectorized!(math::add(out, grad)),
            Part::Rows { x, dy } => add_table_gradient(x, dy, out),
            Part::Product { x, dy } => products.push((host::read::<f32>(x)?, dy)),
        }
    }
    if !products.is_empty() {
        let (blocks, inputs, outputs) = param.var.dims3()?;
        let products: Vec<(&[f32], &[f32])> = products.iter().map(|(x, dy)| (&x[..], &dy[..])).collect();
        backend.count(products.iter().map(|(x, _)| x.len() * outputs).sum());
        add_outer_products(&products, out, [blocks, inputs, outputs]);
    }
    Ok(())
}

impl Slot {
    fn apply_fused(&self, step: Step, norm: f32) -> Result<()> {
        let own: f32 = {
            let values: &[f32] = &host::read(&self.param.var)?;
            vectorized!(math::dot(values, values)).sqrt()
        };
        let shrink = (step.clip * own.max(LEAST_NORM) / norm.max(f32::MIN_POSITIVE)).min(1.0);
        host::edit(&self.param.var, |values| {
            host::edit(&self.momentum, |momentum| {
                host::edit(&self.squares, |squares| {
                    if values.len() <= CHUNK {
                        vectorized!(update(values, &self.grad, momentum, squares, shrink, step));
                        return Ok(());
                    }
                    let state = momentum.par_chunks_mut(CHUNK).zip(squares.par_chunks_mut(CHUNK));
                    values.par_chunks_mut(CHUNK).zip(self.grad.par_chunks(CHUNK)).zip(state).for_each(
                        |((values, grad), (momentum, squares))| {
                            vectorized!(update(values, grad, momentum, squares, shrink, step));
                        },
                    );
                    Ok(())
                })
            })
        })?;
        self.param.changed()
    }

    fn apply_composed(&mut self, step: Step, grad: &Tensor, norm: f32) -> Result<()> {
        let value = self.param.var.as_detached_tensor();
        let limit = (value.sqr()?.sum_all()?.sqrt()?.maximum(LEAST_NORM)? * f64::from(step.clip))?;
        let grad = grad.broadcast_mul(&(limit / f64::from(norm.max(1e-20)))?.minimum(1f32)?)?;
        self.squares = ((&self.squares * f64::from(BETA2))? + (grad.sqr()? * f64::from(1.0 - BETA2))?)?;
        let scaled = (grad / ((&self.squares * f64::from(step.unbias_squares))?.sqrt()? + f64::from(EPSILON))?)?;
        self.momentum = ((&self.momentum * f64::from(BETA1))? + (scaled * f64::from(1.0 - BETA1))?)?;
        Ok(self.param.var.set(&((value * f64::from(step.kept))? - (&self.momentum * f64::from(step.rate))?)?)?)
    }
}

#[inline(always)]
fn update(values: &mut [f32], grad: &[f32], momentum: &mut [f32], squares: &mut [f32], shrink: f32, step: Step) {
    // The state of a row that is rarely used decays towards subnormal numbers, which are very slow.
    let flush = |x: f32| if x.abs() < 1e-30 { 0.0 } else { x };
    for (((value, grad), momentum), square) in values.iter_mut().zip(grad).zip(momentum).zip(squares) {
        let grad = grad * shrink;
        *square = flush(BETA2.mul_add(*square, (1.0 - BETA2) * grad * grad));
        let scaled = grad / ((*square * step.unbias_squares).sqrt() + EPSILON);
        *momentum = flush(BETA1.mul_add(*momentum, (1.0 - BETA1) * scaled));
        *value = momentum.mul_add(-step.rate, *value * step.kept);
    }
}
