//! Predicting rows of class ids, optionally by copying from an earlier row.

use std::sync::Arc;

use candle_core::{DType, Tensor};

use crate::{
    Backend, Error, Pass, Result,
    categorical::composed_log_softmax,
    host,
    kernels::{math, vectorized},
};

/// The ways in which each slot can be copied from the previous row.
///
/// In way `m`, slot `s` favours the class `previous[source] + step`, where `(source, step)` is
/// `sources[s * ways + m]`, by `strength` times that way's gate.
#[derive(Clone, Debug)]
pub struct Copies {
    sources: Vec<Option<(usize, i32)>>,
    ways: usize,
    shared: bool,
    strength: f32,
}

impl Copies {
    /// With `shared`, one set of `ways` gates serves all slots; otherwise each slot has its own.
    pub fn new(sources: Vec<Option<(usize, i32)>>, ways: usize, shared: bool, strength: f32) -> Self {
        Self { sources, ways, shared, strength }
    }
}

struct Layout {
    slots: usize,
    classes: usize,
    weights: Vec<f32>,
    copies: Option<Copies>,
}

/// The cross-entropy and the best guess for `slots` class ids a row.
pub struct Codes {
    layout: Arc<Layout>,
    weights: Tensor,
    /// For the composed form: the source slots, the steps (out of range for no source) and `0..classes`.
    plan: Option<[Tensor; 3]>,
}

/// The previous row's ids `[N, slots]` and the gates `[N, ways]` or `[N, slots * ways]`.
type Copied<'a> = Option<(&'a Tensor, &'a Tensor)>;

fn on_host(copied: &Option<(Tensor, Tensor)>) -> Result<(Vec<u8>, Vec<f32>)> {
    let Some((previous, gates)) = copied else { return Ok(Default::default()) };
    Ok((host::to_vec(previous)?, host::to_vec(gates)?))
}

impl Layout {
    /// Calls `visit(logit, gate, strength)` with the indices, within a row, that each copy joins.
    #[inline(always)]
    fn each_copy(&self, previous: &[u8], mut visit: impl FnMut(usize, usize, f32)) {
        let Some(copies) = &self.copies else { return };
        for (slot, sources) in copies.sources.chunks_exact(copies.ways).enumerate() {
            let gates = if copies.shared { 0 } else { slot * copies.ways };
            for (way, source) in sources.iter().enumerate() {
                let Some((source, step)) = *source else { continue };
                let class = (i32::from(previous[source]) + step) as usize;
                if class < self.classes {
                    visit(slot * self.classes + class, gates + way, copies.strength);
                }
            }
        }
    }

    /// Adds to `logits` the copies of row `at`, if there are any.
    #[inline(always)]
    fn add_copies(&self, logits: &mut [f32], at: usize, previous: &[u8], gates: &[f32]) {
        if !gates.is_empty() {
            let gates = &gates[at * self.gates()..];
            self.each_copy(&previous[at * self.slots..], |logit, gate, by| logits[logit] += by * gates[gate]);
        }
    }

    fn gates(&self) -> usize {
        self.copies.as_ref().map_or(0, |copies| if copies.shared { copies.ways } else { copies.sources.len() })
    }
}

impl Codes {
    /// One slot for each of `weights`, which scale the slots' losses, with up to 256 `classes`.
    pub fn new(weights: Vec<f32>, classes: usize, copies: Option<Copies>, backend: &Backend) -> Result<Self> {
        let slots = weights.len();
        Error::require(slots > 0 && (1..=256).contains(&classes), || {
            format!("{slots} slots of {classes} classes: there must be a slot, and 1 to 256 classes")
        })?;
        let mut plan = None;
        if let Some(Copies { sources, ways, .. }) = &copies {
            let fits = *ways > 0 && sources.len() == slots * ways && sources.iter().flatten().all(|s| s.0 < slots);
            Error::require(fits, || format!("copies must name {ways} sources among {slots} slots for each slot"))?;
            let index: Vec<u32> = sources.iter().map(|s| s.map_or(0, |s| s.0 as u32)).collect();
            let steps: Vec<f32> = sources.iter().map(|s| s.map_or(-1e3, |s| s.1 as f32)).collect();
            let ids: Vec<f32> = (0..classes).map(|class| class as f32).collect();
            plan = Some([backend.matrix(index, 1)?.squeeze(0)?, backend.matrix(steps, 1)?, backend.matrix(ids, 1)?]);
        }
        let on_device = backend.matrix(weights.clone(), 1)?;
        Ok(Self { layout: Arc::new(Layout { slots, classes, weights, copies }), weights: on_device, plan })
    }

    /// How many gates a row needs; zero without copies.
    pub fn gates(&self) -> usize {
        self.layout.gates()
    }

    fn check(&self, logits: &Tensor, copied: Copied) -> Result<(usize, Option<(Tensor, Tensor)>)> {
        let rows = logits.dim(0)?.max(1);
        Error::same_shape("the codes' logits", logits.dims(), &[rows, self.layout.slots * self.layout.classes])?;
        let Some((previous, gates)) = copied.filter(|_| self.plan.is_some()) else { return Ok((rows, None)) };
        Error::same_shape("the previous codes", previous.dims(), &[rows, self.layout.slots])?;
        Error::same_shape("the copy gates", gates.dims(), &[rows, self.gates()])?;
        Ok((rows, Some((previous.contiguous()?, gates.contiguous()?))))
    }

    /// `[N, slots, classes]`, with the copies added.
    fn composed_logits(&self, logits: &Tensor, copied: &Option<(Tensor, Tensor)>) -> Result<Tensor> {
        let rows = logits.dim(0)?;
        let Layout { slots, classes, copies, .. } = &*self.layout;
        let logits = logits.reshape((rows, *slots, *classes))?;
        let (Some((previous, gates)), Some(copies), Some([index, steps, ids])) = (copied, copies, &self.plan) else {
            return Ok(logits);
        };
        let favoured = previous.to_dtype(DType::F32)?.index_select(index, 1)?.broadcast_add(steps)?;
        let one_hot = favoured.reshape((rows, *slots, copies.ways, 1))?.broadcast_eq(ids)?.to_dtype(DType::F32)?;
        let gates = (gates.reshape((rows, (), copies.ways, 1))? * f64::from(copies.strength))?;
        Ok((logits + one_hot.broadcast_mul(&gates)?.sum(2)?)?)
    }

    /// The likeliest ids, as `u8` `[N, slots]`.
    pub fn mode(&self, logits: &Tensor, copied: Copied, pass: &Pass) -> Result<Tensor> {
        let (rows, copied) = self.check(logits, copied)?;
        if !pass.fused() {
            return Ok(self.composed_logits(logits, &copied)?.argmax(2)?.to_dtype(DType::U8)?);
        }
        let layout = &*self.layout;
        let logits = logits.contiguous()?;
        let (previous, gates) = on_host(&copied)?;
        let logits: &[f32] = &host::read(&logits)?;
        let width = layout.slots * layout.classes;
        let mut row = vec![0.0; width];
        let mut ids = vec![0u8; rows * layout.slots];
        vectorized!(for (at, ids) in ids.chunks_exact_mut(layout.slots).enumerate() {
            row.copy_from_slice(&logits[at * width..][..width]);
            layout.add_copies(&mut row, at, &previous, &gates);
            for (id, slot) in ids.iter_mut().zip(row.chunks_exact(layout.classes)) {
                *id = math::argmax(slot) as u8;
            }
        });
        pass.backend().matrix(ids, rows)
    }

    /// The weighted cross-entropy against `targets` (`u8` `[N, slots]`), summed over the slots, as `[N, 1]`.
    pub fn loss(&self, logits: &Tensor, copied: Copied, targets: &Tensor, pass: &Pass) -> Result<Tensor> {
        let (rows, copied) = self.check(logits, copied)?;
        let layout = self.layout.clone();
        let slots = self.layout.slots;
        let classes = self.layout.classes;
        Error::same_shape("the target codes", targets.dims(), &[rows, slots])?;
        if !pass.fused() {
            let logs = composed_log_softmax(&self.composed_logits(logits, &copied)?, classes)?;
            let picked = logs.gather(&targets.to_dtype(DType::U32)?.reshape(((), 1))?, 1)?.reshape((rows, slots))?;
            return Ok(picked.broadcast_mul(&self.weights)?.sum_keepdim(1)?.neg()?);
        }
        let logits = logits.contiguous()?;
        let targets = host::to_vec::<u8>(targets)?;
        Error::require(targets.iter().all(|&id| usize::from(id) < classes), || {
            format!("a target is not one of the {classes} classes")
        })?;
        // Each row of logits becomes its own gradient while it is in the cache.
        let values = host::read::<f32>(&logits)?;
        let width = slots * classes;
        let (previous, gates) = on_host(&copied)?;
        let mut slopes = Vec::with_capacity(rows * width);
        let mut losses = vec![0.0; rows];
        vectorized!(for (at, loss) in losses.iter_mut().enumerate() {
            slopes.extend_from_slice(&values[at * width..][..width]);
            layout.add_copies(&mut slopes[at * width..], at, &previous, &gates);
            *loss = row_loss(&mut slopes[at * width..], &targets[at * slots..], &layout.weights, classes);
        });
        let gates = copied.as_ref().map(|copied| copied.1.clone());
        let inputs = [&logits].into_iter().chain(&gates).collect::<Vec<_>>();
        let kept = logits.clone();
        pass.derive(losses, rows, &inputs, move |grad, sink| {
            vectorized!(for (slopes, grad) in slopes.chunks_exact_mut(slots * classes).zip(&grad) {
                math::scale(slopes, *grad);
            });
            if let Some((previous, gates)) = &copied
                && let Some(total) = sink.total(gates)
            {
                let previous = host::read::<u8>(previous)?;
                let rows = total.chunks_exact_mut(layout.gates()).zip(slopes.chunks_exact(slots * classes));
                for ((total, slopes), previous) in rows.zip(previous.chunks_exact(slots)) {
                    layout.each_copy(previous, |at, gate, by| total[gate] += by * slopes[at]);
                }
            }
            sink.input(&kept, slopes);
            Ok(())
        })
    }
}

/// Returns one row's loss and leaves its gradient in `logits`.
#[inline(always)]
fn row_loss(logits: &mut [f32], targets: &[u8], weights: &[f32], classes: usize) -> f32 {
    math::subtract_max(logits, classes);
    let mut loss = 0.0;
    for ((slot, target), weight) in logits.chunks_exact(classes).zip(targets).zip(weights) {
        loss -= weight * slot[usize::from(*target)];
    }
    math::exp_all(logits);
    for ((slot, target), weight) in logits.chunks_exact_mut(classes).zip(targets).zip(weights) {
        let total = math::sum(slot);
        loss += weight * math::ln(total);
        math::scale(slot, weight / total);
        slot[usize::from(*target)] -= weight;
    }
    loss
}
