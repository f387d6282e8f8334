//! Named, seeded parameters in a fixed order.

use std::{
    collections::HashMap,
    sync::{
        Arc, Mutex, PoisonError,
        atomic::{AtomicBool, Ordering},
    },
};

use candle_core::{Tensor, Var};
use rand::Rng;
use rand_distr::StandardNormal;

use crate::{Backend, Error, Matrix, Pass, Result, generator, host, kernels::vectorized};

/// Tensors by name, as `candle_core::safetensors` reads and writes them.
pub type NamedTensors = HashMap<String, Tensor>;

/// How a parameter's first values are chosen.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Init {
    /// All are this.
    Constant(f32),
    /// Normal with this standard deviation, cut at two deviations.
    Normal(f32),
}

/// One trainable tensor.
pub(crate) struct Param {
    pub name: String,
    pub var: Var,
    count: usize,
    /// A `[blocks, inputs, outputs]` weight packed for the forward and the backward product, once each is used.
    packed: [Mutex<Option<Packed>>; 2],
    /// Another optimizer may change the value unseen, so each pass packs it anew.
    is_shared: AtomicBool,
}

struct Packed {
    blocks: Arc<Vec<Matrix>>,
    /// The pass that it was packed for.
    pass: u64,
}

impl Param {
    /// The value for stock operations: tracked only if the pass learns.
    pub fn tensor(&self, pass: &Pass) -> Tensor {
        if pass.learns() { self.var.as_tensor().clone() } else { self.var.as_detached_tensor() }
    }

    pub fn packed(&self, transposed: bool, pass: u64) -> Result<Arc<Vec<Matrix>>> {
        let mut slot = self.packed[usize::from(transposed)].lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(own) = slot.as_ref().filter(|own| own.pass == pass || !self.is_shared.load(Ordering::Relaxed)) {
            return Ok(own.blocks.clone());
        }
        let mut blocks = Vec::new();
        self.pack(&mut blocks, transposed)?;
        Ok(slot.insert(Packed { blocks: Arc::new(blocks), pass }).blocks.clone())
    }

    /// Brings the packed forms up to date with the value.
    pub fn changed(&self) -> Result<()> {
        for (slot, transposed) in self.packed.iter().zip([false, true]) {
            if let Some(own) = slot.lock().unwrap_or_else(PoisonError::into_inner).as_mut() {
                self.pack(Arc::make_mut(&mut own.blocks), transposed)?;
            }
        }
        Ok(())
    }

    fn pack(&self, blocks: &mut Vec<Matrix>, transposed: bool) -> Result<()> {
        let (count, inputs, outputs) = self.var.dims3()?;
        blocks.resize_with(count, Matrix::default);
        for (block, values) in blocks.iter_mut().zip(host::read(&self.var)?.chunks_exact(inputs * outputs)) {
            if transposed {
                block.pack_columns(values, outputs);
            } else {
                block.pack_rows(values.chunks_exact(outputs), outputs);
            }
        }
        Ok(())
    }

    fn set(&self, value: &Tensor) -> Result<()> {
        self.var.set(&value.to_device(self.var.device())?)?;
        self.changed()
    }
}

/// A trainable tensor of your own layer, from [`Params::declare`].
#[derive(Clone)]
pub struct Parameter(Arc<Param>);

impl Parameter {
    /// The value, for stock candle operations. In a training pass their gradients reach the optimizer.
    pub fn tensor(&self, pass: &Pass) -> Tensor {
        self.0.tensor(pass)
    }

    /// Replaces the value by one of the same shape, as for a running statistic that no gradient moves.
    pub fn set(&self, value: &Tensor) -> Result<()> {
        self.0.set(value)
    }
}

/// A store of parameters, or a named scope of one. Clones share the store.
///
/// A parameter's first value depends only on the seed and its full name.
#[derive(Clone)]
pub struct Params {
    all: Arc<Mutex<Vec<Arc<Param>>>>,
    prefix: String,
    /// `None` when only counting.
    seed: Option<u64>,
    backend: Backend,
}

impl Params {
    /// An empty store.
    pub fn new(seed: u64, backend: Backend) -> Self {
        Self { all: Arc::default(), prefix: String::new(), seed: Some(seed), backend }
    }

    /// A store that allocates nothing, to [`count`](Self::count) a model's size. Its layers cannot run.
    pub fn counting() -> Self {
        Self { seed: None, ..Self::new(0, Backend::fused()) }
    }

    /// The scope `name` within this one.
    pub fn scope(&self, name: impl std::fmt::Display) -> Self {
        Self { prefix: format!("{}{name}.", self.prefix), ..self.clone() }
    }

    /// Where the parameters live.
    pub fn backend(&self) -> &Backend {
        &self.backend
    }

    /// How many numbers this scope holds.
    pub fn count(&self) -> usize {
        self.list().iter().fold(0, |total, param| total.saturating_add(param.count))
    }

    /// This scope's tensors by full name. They share memory with the parameters, so copy them to keep a past value.
    pub fn tensors(&self) -> NamedTensors {
        self.list().iter().map(|param| (param.name.clone(), param.var.as_detached_tensor())).collect()
    }

    /// Sets every parameter of this scope from `saved`, or none if one is missing or of another shape.
    pub fn load(&self, saved: &NamedTensors) -> Result<()> {
        let list = self.list();
        let values = list.iter().map(|p| find(saved, &p.name, p.var.dims())).collect::<Result<Vec<_>>>()?;
        list.iter().zip(values).try_for_each(|(param, value)| param.set(&value.force_contiguous()?))
    }

    /// Moves this scope `rate` of the way to `other`, which was built the same way. This is how a slow copy follows.
    pub fn follow(&self, other: &Self, rate: f64) -> Result<()> {
        let slow = self.list();
        let fast = other.list();
        Error::same_shape("the followed parameters", &[fast.len()], &[slow.len()])?;
        for (slow, fast) in slow.iter().zip(fast) {
            if self.backend.is_fused() {
                Error::same_shape(&fast.name, fast.var.dims(), slow.var.dims())?;
                let [kept, taken] = [(1.0 - rate) as f32, rate as f32];
                let fast: Vec<f32> = host::to_vec(&fast.var)?;
                host::edit(&slow.var, |values| {
                    vectorized!(for (slow, fast) in values.iter_mut().zip(&fast) {
                        *slow = *slow * kept + fast * taken;
                    });
                    Ok(())
                })?;
                slow.changed()?;
                continue;
            }
            slow.set(&((slow.var.as_detached_tensor() * (1.0 - rate))? + (fast.var.as_detached_tensor() * rate)?)?)?;
        }
        Ok(())
    }

    /// Adds a parameter to this scope. It is seeded, saved and optimised like those of the built-in layers.
    pub fn declare(&self, name: &str, shape: &[usize], init: Init) -> Result<Parameter> {
        self.create(name, shape, init).map(Parameter)
    }

    /// This scope's variables, for an optimizer of candle-nn, which takes its gradients from [`Grads::to_store`](crate::Grads::to_store).
    ///
    /// From then on every pass prepares the weights anew, which slows passes of a few rows.
    pub fn vars(&self) -> Vec<Var> {
        let share = |param: &Arc<Param>| {
            param.is_shared.store(true, Ordering::Relaxed);
            param.var.clone()
        };
        self.list().iter().map(share).collect()
    }

    /// What the names in this scope begin with.
    pub fn prefix(&self) -> &str {
        &self.prefix
    }

    pub(crate) fn list(&self) -> Vec<Arc<Param>> {
        let all = self.all.lock().unwrap_or_else(PoisonError::into_inner);
        all.iter().filter(|param| param.name.starts_with(&self.prefix)).cloned().collect()
    }

    pub(crate) fn create(&self, name: &str, shape: &[usize], init: Init) -> Result<Arc<Param>> {
        let name = format!("{}{name}", self.prefix);
        let count = shape.iter().fold(1usize, |count, size| count.saturating_mul(*size));
        Error::require(count > 0, || format!("`{name}` would have the empty shape {shape:?}"))?;
        let mut all = self.all.lock().unwrap_or_else(PoisonError::into_inner);
        Error::require(all.iter().all(|param| param.name != name), || format!("`{name}` exists already"))?;
        let var = match (self.seed, init) {
            (None, _) => Var::from_vec(vec![0f32], 1, self.backend.device())?,
            (_, Init::Constant(value)) => Var::from_vec(vec![value; count], shape, self.backend.device())?,
            (Some(seed), Init::Normal(deviation)) => {
                // Cutting the tails shrinks the deviation by this factor.
                let scale = deviation / 0.879_6;
                let draws = generator(seed, &name).sample_iter(StandardNormal).filter(|x: &f32| x.abs() <= 2.0);
                let mut values = Vec::with_capacity(count);
                values.extend(draws.take(count).map(|x| x * scale));
                Var::from_vec(values, shape, self.backend.device())?
            }
        };
        all.push(Arc::new(Param { name, var, count, packed: Default::default(), is_shared: false.into() }));
        Ok(all[all.len() - 1].clone())
    }
}

/// The saved `f32` tensor `name`, checked to have `shape`.
pub(crate) fn find(saved: &NamedTensors, name: &str, shape: &[usize]) -> Result<Tensor> {
    let tensor = saved.get(name).ok_or_else(|| Error::Missing(name.into()))?;
    Error::same_shape(name, tensor.dims(), shape)?;
    Ok(tensor.to_dtype(candle_core::DType::F32)?)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Optimizer, OptimizerConfig};

    #[test]
    fn a_declared_parameter_is_trained_and_saved() -> Result<()> {
        let params = Params::new(0, Backend::fused());
        let offset = params.scope("own").declare("offset", &[1, 2], Init::Constant(1.0))?;
        let mut optimizer = Optimizer::new(&params, &OptimizerConfig { rate: 0.02, ..OptimizerConfig::default() })?;
        for _ in 0..400 {
            let pass = Pass::training(params.backend());
            let loss = (offset.tensor(&pass) - 2.0)?.sqr()?;
            optimizer.step(&[pass.backward(&loss)?], 1.0)?;
        }
        assert!(host::to_vec::<f32>(&params.tensors()["own.offset"])?.iter().all(|x| (x - 2.0).abs() < 0.05));
        Ok(())
    }
}
