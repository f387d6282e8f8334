//! Vector code, with the instruction set chosen at run time.
//!
//! Every sum is taken in an order that depends on neither the vector width, the batch nor the thread count.

mod gemm;
pub(crate) mod math;

pub use gemm::Matrix;
pub(crate) use gemm::{Operand, add_outer_products};

/// Runs a block compiled for the widest instruction set of this processor. What it calls must be `#[inline(always)]`.
macro_rules! vectorized {
    ($body:expr) => {
        pulp::Arch::new().dispatch(
            #[inline(always)]
            || $body,
        )
    };
}
pub(crate) use vectorized;
