//! Vector code, with the instruction set chosen at run time.
//!
//! Every sum is taken in an order that depends on neither the vector width, the batch nor the thread count.

mod compact;
mod gemm;
pub(crate) mod math;

pub use compact::CompactMatrix;
pub use gemm::Matrix;
pub(crate) use gemm::{Operand, add_outer_products};

/// The bound makes the closure an `FnOnce` itself. Any other kind is called through a shim, which an incremental build
/// does not inline, and the block would then be compiled for the baseline instruction set.
#[inline(always)]
pub(crate) fn dispatch<T>(block: impl FnOnce() -> T) -> T {
    pulp::Arch::new().dispatch(block)
}

/// Runs a block compiled for the widest instruction set of this processor. What it calls must be `#[inline(always)]`.
macro_rules! vectorized {
    ($body:expr) => {
        $crate::kernels::dispatch(
            #[inline(always)]
            || $body,
        )
    };
}
pub(crate) use vectorized;
