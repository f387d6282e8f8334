//! Tests of `fused-nn` through its public interface.

mod backend;
mod distributions;
mod gradients;
mod interop;
mod training;

use candle_core::{Device, Tensor};
use fused_nn::{Backend, generator, open_device, to_vec};
use rand::Rng;

/// The fused kernels, and the stock operations: on a GPU if the build and the machine have one.
fn backends() -> [Backend; 2] {
    let gpu = ["cuda", "metal"].into_iter().find_map(|name| open_device(name).ok());
    [Backend::fused(), Backend::composed(gpu.unwrap_or(Device::Cpu))]
}

fn random(backend: &Backend, rows: usize, width: usize, name: &str) -> Tensor {
    let mut rng = generator(1, name);
    backend.matrix((0..rows * width).map(|_| rng.random_range(-1f32..1.0)).collect(), rows).unwrap()
}

fn ids(backend: &Backend, rows: usize, width: usize, classes: u8, name: &str) -> Tensor {
    let mut rng = generator(1, name);
    backend.matrix((0..rows * width).map(|_| rng.random_range(0..classes)).collect(), rows).unwrap()
}

#[track_caller]
fn assert_close(found: &Tensor, expected: &[f32], what: &str) {
    let found = to_vec::<f32>(found).unwrap();
    assert_eq!(found.len(), expected.len(), "{what}");
    for (found, expected) in found.iter().zip(expected) {
        assert!((found - expected).abs() <= 2e-4 * expected.abs().max(1.0), "{what}: {found} is not {expected}");
    }
}
