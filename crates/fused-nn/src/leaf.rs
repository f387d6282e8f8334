//! The results of fused operations, as candle's own backward sees them.
//!
//! It ends there. Under [`Pass::backward`](crate::Pass::backward) it hands the gradient to the tape, and under a plain
//! `Tensor::backward` it fails, since everything before the result would silently get no gradient.

use std::cell::RefCell;
use std::sync::{Mutex, PoisonError};

use candle_core::{CpuStorage, CustomOp1, Device, Layout, Shape, Tensor, TensorId, Var, bail};

use crate::Result;

thread_local! {
    /// A variable for every leaf to hang from, so that candle tracks it.
    static ANCHOR: Var = Var::new(0f32, &Device::Cpu).expect("a scalar fits in memory");
    /// While a pass runs candle's backward: the gradients that have reached leaves.
    static REACHED: RefCell<Option<Vec<(TensorId, Tensor)>>> = const { RefCell::new(None) };
}

struct Leaf {
    /// Taken by the forward.
    values: Mutex<Vec<f32>>,
    rows: usize,
    is_recorded: bool,
}

impl CustomOp1 for Leaf {
    fn name(&self) -> &'static str {
        "fused"
    }

    fn cpu_fwd(&self, _: &CpuStorage, _: &Layout) -> candle_core::Result<(CpuStorage, Shape)> {
        let values = std::mem::take(&mut *self.values.lock().unwrap_or_else(PoisonError::into_inner));
        let shape = (self.rows, values.len() / self.rows).into();
        Ok((CpuStorage::F32(values), shape))
    }

    fn bwd(&self, _: &Tensor, result: &Tensor, grad: &Tensor) -> candle_core::Result<Option<Tensor>> {
        if !self.is_recorded {
            bail!("a fused layer ran in an inference pass, which has no gradients: use `Pass::training`, or detach");
        }
        REACHED.with_borrow_mut(|reached| {
            let Some(reached) = reached else {
                bail!("`Tensor::backward` cannot pass a fused layer: use `Pass::backward`, and `Grads::to_store`");
            };
            reached.push((result.id(), grad.clone()));
            Ok(None)
        })
    }
}

/// `values` as a tracked matrix of `rows` rows.
pub(crate) fn new(values: Vec<f32>, rows: usize, is_recorded: bool) -> Result<Tensor> {
    Ok(ANCHOR.with(|anchor| anchor.apply_op1(Leaf { values: values.into(), rows, is_recorded }))?)
}

/// The gradient of `scalar` at each leaf and each variable.
pub(crate) fn gradients(scalar: &Tensor) -> Result<Vec<(TensorId, Tensor)>> {
    // A thread that waits within a stock operation may run another pass meanwhile.
    let outer = REACHED.replace(Some(Vec::new()));
    let store = scalar.backward();
    let mut reached = REACHED.replace(outer).unwrap_or_default();
    let store = store?;
    reached.extend(store.get_ids().filter_map(|&id| Some((id, store.get_id(id)?.clone()))));
    Ok(reached)
}
