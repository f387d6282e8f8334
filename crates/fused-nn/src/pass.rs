//! One forward pass and its gradients.
//!
//! candle's backward pays a zero fill and an add for every edge, and cannot defer a weight's gradient to the end
//! of a scan. So fused operations go on a tape here. Their results are [leaves](crate::leaf) to candle, which
//! therefore still differentiates any stock operation applied between them; the tape joins the two.

use std::cell::RefCell;
use std::collections::HashMap;
use std::hash::{BuildHasherDefault, Hasher};
use std::sync::atomic::{AtomicU64, Ordering};

use candle_core::{Device, Tensor, TensorId};

use crate::{
    Backend, Error, Result, host,
    kernels::{math, vectorized},
    leaf,
    lookup::Active,
    params::Param,
};

/// Tensors' ids are a counter, so one product spreads them.
#[derive(Default)]
pub(crate) struct IdHasher(u64);

impl Hasher for IdHasher {
    fn finish(&self) -> u64 {
        self.0.wrapping_mul(0x9e37_79b9_7f4a_7c15)
    }

    fn write(&mut self, bytes: &[u8]) {
        self.0 = bytes.iter().rev().fold(self.0, |id, &byte| id.rotate_left(8) ^ u64::from(byte));
    }
}

type ById<T> = HashMap<TensorId, T, BuildHasherDefault<IdHasher>>;

/// A share of one parameter's gradient.
#[derive(Clone)]
pub(crate) enum Part {
    Tensor(Tensor),
    Values(Vec<f32>),
    /// `xᵀ dy`, left for the optimizer to take over all steps and shards in one product.
    Product {
        x: Tensor,
        dy: Vec<f32>,
    },
    /// The same for a sparse `x`.
    Rows {
        x: Active,
        dy: Vec<f32>,
    },
}

/// The gradients of one [`Pass`], for an [`Optimizer`](crate::Optimizer).
#[derive(Clone, Default)]
pub struct Grads {
    pub(crate) parts: ById<Vec<Part>>,
}

impl Grads {
    /// The gradient of an input that is a `candle_core::Var`.
    pub fn of(&self, input: &Tensor) -> Result<Option<Tensor>> {
        self.of_id(input.id())
    }

    pub(crate) fn of_id(&self, id: TensorId) -> Result<Option<Tensor>> {
        let mut total: Option<Tensor> = None;
        for part in self.parts.get(&id).into_iter().flatten() {
            if let Part::Tensor(part) = part {
                total = Some(total.map_or_else(|| Ok(part.clone()), |total| total + part)?);
            }
        }
        Ok(total)
    }
}

type Backward = Box<dyn FnOnce(Vec<f32>, &mut Sink) -> Result<()>>;

/// Where an operation's backward leaves its gradients.
#[derive(Default)]
pub(crate) struct Sink {
    /// For each tensor on the tape, its gradient so far; empty for none.
    pending: ById<Vec<f32>>,
    grads: Grads,
}

impl Sink {
    pub fn input(&mut self, x: &Tensor, grad: Vec<f32>) {
        match self.pending.get_mut(&x.id()) {
            Some(total) if total.is_empty() => *total = grad,
            Some(total) => vectorized!(math::add(total, &grad)),
            None => {}
        }
    }

    /// The gradient of `x` so far, to add to; `None` if it needs none.
    pub fn total(&mut self, x: &Tensor) -> Option<&mut [f32]> {
        let total = self.pending.get_mut(&x.id())?;
        total.resize(x.elem_count(), 0.0);
        Some(total)
    }

    pub fn param(&mut self, param: &Param, part: Part) {
        self.grads.parts.entry(param.var.id()).or_default().push(part);
    }

    /// Lets candle carry the gradient of `scalar` back to the tape's results and to other variables.
    fn through_candle(&mut self, scalar: &Tensor) -> Result<()> {
        for (id, grad) in &leaf::gradients(scalar)? {
            let id = *id;
            match self.pending.get_mut(&id) {
                Some(total) if total.is_empty() => *total = host::to_vec(grad)?,
                Some(total) => math::add(total, &host::to_vec(grad)?),
                None => self.grads.parts.entry(id).or_default().push(Part::Tensor(grad.detach())),
            }
        }
        Ok(())
    }
}

#[derive(Default)]
struct Tape {
    steps: Vec<(TensorId, Backward)>,
    sink: Sink,
}

impl Tape {
    fn unwind(mut self) -> Result<Grads> {
        for (id, backward) in self.steps.into_iter().rev() {
            match self.sink.pending.remove(&id) {
                Some(grad) if !grad.is_empty() => backward(grad, &mut self.sink)?,
                _ => {}
            }
        }
        Ok(self.sink.grads)
    }
}

/// The context that every layer runs in. Take gradients with [`Pass::backward`].
///
/// `Tensor::backward` cannot pass a fused layer, and is an error there.
pub struct Pass {
    id: u64,
    backend: Backend,
    tape: Option<RefCell<Tape>>,
}

impl Pass {
    fn new(backend: &Backend, tape: Option<RefCell<Tape>>) -> Self {
        static COUNT: AtomicU64 = AtomicU64::new(0);
        Self { id: COUNT.fetch_add(1, Ordering::Relaxed), backend: backend.clone(), tape }
    }

    /// A pass that records nothing.
    pub fn inference(backend: &Backend) -> Self {
        Self::new(backend, None)
    }

    /// A pass that can be differentiated.
    pub fn training(backend: &Backend) -> Self {
        Self::new(backend, Some(RefCell::default()))
    }

    /// Where the pass runs.
    pub fn backend(&self) -> &Backend {
        &self.backend
    }

    /// The gradients of the sum of `loss`.
    pub fn backward(self, loss: &Tensor) -> Result<Grads> {
        let mut tape = self.into_tape()?;
        // Summing a scalar allocates no bytes for its shape, which some CUDA drivers refuse.
        let total = if loss.rank() == 0 { loss.clone() } else { loss.sum_all()? };
        tape.sink.through_candle(&total)?;
        tape.unwind()
    }

    /// The gradients of a loss whose `slopes` with respect to the elements of `output` were worked out on the host.
    pub fn backward_from(self, output: &Tensor, slopes: Vec<f32>) -> Result<Grads> {
        Error::same_shape("the slopes of an output", &[slopes.len()], &[output.elem_count()])?;
        let mut tape = self.into_tape()?;
        if tape.sink.pending.contains_key(&output.id()) {
            tape.sink.input(output, slopes);
        } else {
            let slopes = Tensor::from_vec(slopes, output.shape(), output.device())?;
            tape.sink.through_candle(&(output * slopes)?.sum_all()?)?;
        }
        tape.unwind()
    }

    fn into_tape(self) -> Result<Tape> {
        self.tape.map(RefCell::into_inner).ok_or_else(|| Error::Setting("an inference pass has no gradients".into()))
    }

    pub(crate) fn id(&self) -> u64 {
        self.id
    }

    /// Whether the pass can be differentiated.
    pub fn learns(&self) -> bool {
        self.tape.is_some()
    }

    pub(crate) fn fused(&self) -> bool {
        self.backend.is_fused()
    }

    /// The result of a fused operation with parameters: `values` as `rows` rows, computed from `inputs`.
    pub(crate) fn record(
        &self,
        values: Vec<f32>,
        rows: usize,
        inputs: &[&Tensor],
        backward: impl FnOnce(Vec<f32>, &mut Sink) -> Result<()> + 'static,
    ) -> Result<Tensor> {
        let Some(tape) = &self.tape else { return self.constant(values, rows, inputs) };
        let Tape { steps, sink } = &mut *tape.borrow_mut();
        for &input in inputs.iter().filter(|input| input.track_op()) {
            sink.pending.entry(input.id()).or_insert_with(|| {
                let stock = input.clone();
                let resume = move |grad, sink: &mut Sink| {
                    sink.through_candle(&(&stock * Tensor::from_vec(grad, stock.shape(), &Device::Cpu)?)?.sum_all()?)
                };
                steps.push((input.id(), Box::new(resume)));
                Vec::new()
            });
        }
        let result = leaf::new(values, rows, true)?;
        sink.pending.insert(result.id(), Vec::new());
        steps.push((result.id(), Box::new(backward)));
        Ok(result)
    }

    /// A result that is not recorded. If a gradient could have reached `inputs`, asking for it is an error.
    pub(crate) fn constant(&self, values: Vec<f32>, rows: usize, inputs: &[&Tensor]) -> Result<Tensor> {
        if inputs.iter().any(|input| input.track_op()) {
            return leaf::new(values, rows, false);
        }
        self.backend.matrix(values, rows)
    }

    /// As [`Pass::record`] for an operation without parameters, whose result is constant if its inputs are.
    pub(crate) fn derive(
        &self,
        values: Vec<f32>,
        rows: usize,
        inputs: &[&Tensor],
        backward: impl FnOnce(Vec<f32>, &mut Sink) -> Result<()> + 'static,
    ) -> Result<Tensor> {
        if inputs.iter().any(|input| input.track_op()) {
            self.record(values, rows, inputs, backward)
        } else {
            self.backend.matrix(values, rows)
        }
    }
}
