//! Seeded randomness. It is all drawn on the host, because candle's CPU generator cannot be seeded.

use std::cell::Cell;

use candle_core::Tensor;
use rand::{Rng, SeedableRng};

use crate::{Backend, Result};

/// A small generator whose state can be saved with serde.
pub type Generator = rand_pcg::Pcg64Mcg;

/// The stream called `name` of `seed`. Streams are independent, so adding one changes no other.
pub fn generator(seed: u64, name: &str) -> Generator {
    let fnv = |hash: u64, byte: u8| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3);
    Generator::seed_from_u64(seed.to_le_bytes().into_iter().chain(name.bytes()).fold(0xcbf2_9ce4_8422_2325, fnv))
}

/// Uniform draws moved to the device at once, so that a scan samples with no transfer.
pub struct Noise {
    values: Tensor,
    used: Cell<usize>,
}

impl Noise {
    /// Draws `count` numbers in `[0, 1)`.
    pub fn new(count: usize, rng: &mut impl Rng, backend: &Backend) -> Result<Self> {
        let values: Vec<f32> = (0..count.max(1)).map(|_| rng.random()).collect();
        Ok(Self { values: Tensor::from_vec(values, count.max(1), backend.device())?, used: Cell::new(0) })
    }

    pub(crate) fn take(&self, count: usize) -> Result<Tensor> {
        Ok(self.values.narrow(0, self.used.replace(self.used.get() + count), count)?)
    }
}
