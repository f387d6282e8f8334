//! Where and how layers run.

use std::{
    ops::Range,
    sync::{
        Arc, Once,
        atomic::{AtomicU64, Ordering},
    },
};

use candle_core::{Device, Tensor, WithDType};
use rand::{Rng, SeedableRng};
use rayon::prelude::*;

use crate::{Error, Generator, Result};

/// The device named `cpu`, `cuda`, `cuda:N` or `metal`. If the build lacks it, the error names the cargo feature.
pub fn open_device(name: &str) -> Result<Device> {
    let name = name.trim().to_lowercase();
    let (kind, ordinal) = name.split_once(':').unwrap_or((&name, "0"));
    let require_feature =
        |built| Error::require(built, || format!("this build cannot use {kind}: build it with `--features {kind}`"));
    let opened = match (kind, ordinal.parse::<u16>()) {
        ("cpu", Ok(0)) => Ok(Device::Cpu),
        ("cuda", Ok(ordinal)) => {
            require_feature(candle_core::utils::cuda_is_available())?;
            // `Device::new_cuda` gives each thread its own stream, so a checkpoint could overtake an update.
            Device::new_cuda_with_stream(ordinal.into())
        }
        ("metal", Ok(ordinal)) => {
            require_feature(candle_core::utils::metal_is_available())?;
            // candle panics at an ordinal beyond the machine's devices.
            #[cfg(feature = "metal")]
            {
                let count = candle_metal_kernels::metal::Device::all().len();
                Error::require(usize::from(ordinal) < count, || {
                    format!("cannot open {name}: Metal has {count} device(s)")
                })?;
            }
            Device::new_metal(ordinal.into())
        }
        _ => return Err(Error::Setting(format!("device {name:?} is not one of: cpu, cuda, cuda:N, metal"))),
    };
    opened.map_err(|error| Error::Setting(format!("cannot open {name}: {error}")))
}

/// A device, and the choice between our kernels and stock candle operations.
#[derive(Clone, Debug)]
pub struct Backend {
    device: Device,
    fused: bool,
    multiply_adds: Arc<AtomicU64>,
}

impl Backend {
    /// Fused kernels on the CPU.
    pub fn fused() -> Self {
        // glibc returns large blocks to the system when they are freed, so every update would fault its
        // activations in again. Freeing one larger block raises its thresholds; other allocators ignore this.
        static KEEP_HEAP: Once = Once::new();
        KEEP_HEAP.call_once(|| drop(std::hint::black_box(Vec::<u8>::with_capacity(31 << 20))));
        Self { device: Device::Cpu, fused: true, multiply_adds: Arc::default() }
    }

    /// Stock candle operations on any device. The tests hold the fused kernels to these.
    pub fn composed(device: Device) -> Self {
        Self { device, fused: false, multiply_adds: Arc::default() }
    }

    /// The faster choice for `device`.
    pub fn for_device(device: Device) -> Self {
        if device.is_cpu() { Self::fused() } else { Self::composed(device) }
    }

    /// Where tensors live.
    pub fn device(&self) -> &Device {
        &self.device
    }

    /// Whether the fused kernels are used.
    pub fn is_fused(&self) -> bool {
        self.fused
    }

    /// The multiply-adds that the fused layers of this backend and its clones have done so far, backward passes
    /// included. A sum of rows counts only its non-zero features.
    pub fn multiply_adds(&self) -> u64 {
        self.multiply_adds.load(Ordering::Relaxed)
    }

    pub(crate) fn count(&self, multiply_adds: usize) {
        self.multiply_adds.fetch_add(multiply_adds as u64, Ordering::Relaxed);
    }

    /// `values` as a matrix of `rows` rows on the device.
    pub fn matrix<T: WithDType>(&self, values: Vec<T>, rows: usize) -> Result<Tensor> {
        let width = values.len() / rows.max(1);
        crate::Error::same_shape("a matrix's data", &[values.len()], &[rows * width])?;
        Ok(Tensor::from_vec(values, (rows, width), &self.device)?)
    }

    /// Runs `work`, and then frees the objects that Metal keeps until its thread's autorelease pool is drained.
    ///
    /// Wrap each turn of a long loop in it. On other devices it only runs `work`.
    pub fn autoreleased<T>(&self, work: impl FnOnce() -> T) -> T {
        #[cfg(feature = "metal")]
        if self.device.is_metal() {
            return objc2::rc::autoreleasepool(|_| work());
        }
        work()
    }

    /// Runs `first` and `second`, which must not depend on each other, side by side in the current rayon pool.
    /// The composed path runs them in turn, which bounds its memory.
    pub fn join<A: Send, B: Send>(
        &self,
        first: impl FnOnce() -> A + Send,
        second: impl FnOnce() -> B + Send,
    ) -> (A, B) {
        if self.fused { rayon::join(first, second) } else { (first(), second()) }
    }

    /// Runs `work` on slices of a batch of `rows`, in the current rayon pool, and returns the results in order.
    ///
    /// The slices and their generators depend only on `rows`, `size` and `rng`, so results are the same on any
    /// number of threads. The composed path takes one slice at a time, which bounds its memory; its operations do
    /// their own threading.
    pub fn sharded<T: Send, E: Send>(
        &self,
        rows: usize,
        size: usize,
        rng: &mut Generator,
        work: impl Fn(Range<usize>, &mut Generator) -> Result<T, E> + Sync,
    ) -> Result<Vec<T>, E> {
        let size = size.max(1);
        let shards: Vec<_> =
            (0..rows).step_by(size).map(|at| (at..rows.min(at.saturating_add(size)), rng.random())).collect();
        let run = |(range, seed)| work(range, &mut Generator::seed_from_u64(seed));
        if self.fused { shards.into_par_iter().map(run).collect() } else { shards.into_iter().map(run).collect() }
    }
}
