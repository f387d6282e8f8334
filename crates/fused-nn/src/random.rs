//! Seeded randomness. It is all drawn on the host, because candle's CPU generator cannot be seeded.

use std::cell::{Cell, RefCell};

use candle_core::{Device, Tensor};
use rand::{Rng, SeedableRng};

use crate::{Backend, Error, Result};

/// A small generator whose state can be saved with serde.
pub type Generator = rand_pcg::Pcg64Mcg;

/// The stream called `name` of `seed`. Streams are independent, so adding one changes no other.
pub fn generator(seed: u64, name: &str) -> Generator {
    let fnv = |hash: u64, byte: u8| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3);
    Generator::seed_from_u64(seed.to_le_bytes().into_iter().chain(name.bytes()).fold(0xcbf2_9ce4_8422_2325, fnv))
}

/// The least draws that [`Noise::endless`] moves to the device at once.
const BLOCK: usize = 1 << 12;

/// Uniform draws in `[0, 1)`, moved to the device in blocks, so that a scan samples with few transfers.
pub struct Noise {
    values: RefCell<Tensor>,
    used: Cell<usize>,
    source: Option<RefCell<Generator>>,
}

impl Noise {
    /// As many draws as are taken.
    pub fn endless(rng: &mut impl Rng, backend: &Backend) -> Result<Self> {
        let mut source = Generator::from_rng(rng);
        Ok(Self { source: Some(source.clone().into()), used: 1.into(), ..Self::new(1, &mut source, backend)? })
    }

    /// Exactly `count` draws, in one block.
    pub fn new(count: usize, rng: &mut impl Rng, backend: &Backend) -> Result<Self> {
        Ok(Self { values: draw(count.max(1), rng, backend.device())?.into(), used: Cell::new(0), source: None })
    }

    pub(crate) fn take(&self, count: usize) -> Result<Tensor> {
        let mut values = self.values.borrow_mut();
        let held = values.elem_count();
        if self.used.get() + count > held {
            let Some(source) = &self.source else {
                return Err(Error::Setting(format!(
                    "the noise's {held} draws are used up; `Noise::endless` has no end"
                )));
            };
            *values = draw(count.max(BLOCK), &mut *source.borrow_mut(), values.device())?;
            self.used.set(0);
        }
        Ok(values.narrow(0, self.used.replace(self.used.get() + count), count)?)
    }
}

fn draw(count: usize, rng: &mut impl Rng, device: &Device) -> Result<Tensor> {
    Ok(Tensor::from_iter((0..count).map(|_| rng.random::<f32>()), device)?)
}
