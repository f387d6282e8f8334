//! Tests of `fused-nn` through its public interface.

mod distributions;
mod gradients;
mod training;

use candle_core::{Device, Tensor};
use fused_nn::{Backend, generator, to_vec};
use rand::Rng;

fn backends() -> [Backend; 2] {
    [Backend::fused(), Backend::composed(Device::Cpu)]
}

fn random(rows: usize, width: usize, name: &str) -> Tensor {
    let mut rng = generator(1, name);
    Backend::fused().matrix((0..rows * width).map(|_| rng.random_range(-1f32..1.0)).collect(), rows).unwrap()
}

fn ids(rows: usize, width: usize, classes: u8, name: &str) -> Tensor {
    let mut rng = generator(1, name);
    Backend::fused().matrix((0..rows * width).map(|_| rng.random_range(0..classes)).collect(), rows).unwrap()
}

#[track_caller]
fn assert_close(found: &Tensor, expected: &[f32], what: &str) {
    let found = to_vec::<f32>(found).unwrap();
    assert_eq!(found.len(), expected.len(), "{what}");
    for (found, expected) in found.iter().zip(expected) {
        assert!((found - expected).abs() <= 2e-4 * expected.abs().max(1.0), "{what}: {found} is not {expected}");
    }
}
