//! Tensors in main memory, seen as slices without a copy.

use std::{cell::RefCell, marker::PhantomData, ops::Deref, ops::Range};

use candle_core::{CpuStorage, InplaceOp1, Layout, Storage, Tensor, WithDType};

use crate::{Error, Result};

struct Borrowed<G, T> {
    guard: G,
    range: Range<usize>,
    element: PhantomData<T>,
}

impl<G: Deref<Target = Storage>, T: WithDType> Deref for Borrowed<G, T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        match &*self.guard {
            Storage::Cpu(storage) => storage.as_slice().map_or(&[], |all| &all[self.range.clone()]),
            _ => &[],
        }
    }
}

/// The elements of a contiguous CPU tensor.
pub(crate) fn read<T: WithDType>(tensor: &Tensor) -> Result<impl Deref<Target = [T]> + '_> {
    let (guard, layout) = tensor.storage_and_layout();
    match layout.contiguous_offsets() {
        Some((start, end)) if tensor.device().is_cpu() && tensor.dtype() == T::DTYPE => {
            Ok(Borrowed { guard, range: start..end, element: PhantomData })
        }
        _ => Err(Error::Setting(format!("expected a contiguous {:?} tensor on the CPU, got {tensor:?}", T::DTYPE))),
    }
}

/// Edits an `f32` CPU tensor that owns its whole storage.
pub(crate) fn edit(tensor: &Tensor, change: impl FnMut(&mut [f32]) -> Result<()>) -> Result<()> {
    struct Edit<F>(RefCell<F>);
    impl<F: FnMut(&mut [f32]) -> Result<()>> InplaceOp1 for Edit<F> {
        fn name(&self) -> &'static str {
            "edit"
        }

        fn cpu_fwd(&self, storage: &mut CpuStorage, _: &Layout) -> candle_core::Result<()> {
            let CpuStorage::F32(values) = storage else { candle_core::bail!("parameters are f32") };
            (self.0.borrow_mut())(values).map_err(candle_core::Error::wrap)
        }
    }
    Ok(tensor.inplace_op1(&Edit(RefCell::new(change)))?)
}

/// A tensor's elements in row-major order, from any device.
pub fn to_vec<T: WithDType>(tensor: &Tensor) -> Result<Vec<T>> {
    Ok(tensor.detach().flatten_all()?.to_vec1()?)
}

/// `x` as a contiguous matrix whose rows are whole runs of `run` columns, with its number of rows and of runs a row.
pub(crate) fn runs_of(what: &str, x: &Tensor, run: usize) -> Result<(Tensor, usize, usize)> {
    let (rows, width) = x.dims2()?;
    if rows == 0 || width == 0 || !width.is_multiple_of(run) {
        Error::same_shape(what, x.dims(), &[rows.max(1), run])?;
    }
    Ok((x.contiguous()?, rows, width / run))
}
