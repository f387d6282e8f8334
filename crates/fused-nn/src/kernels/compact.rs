//! Weights in 8 or 16 bits, which are widened a few rows at a time for the ordinary kernel.

use super::gemm::{Line, PANEL};
use super::{Matrix, Operand};

/// So many adjacent weights of a column share a scale, as in GGUF's Q8_0.
const GROUP: usize = 32;
/// The rows that are widened together. They stay in the cache until they are used.
const CHUNK: usize = 8 * GROUP;

#[derive(Clone)]
enum Levels {
    Bytes(Vec<[i8; PANEL]>),
    Words(Vec<[i16; PANEL]>),
}

/// A [`Matrix`] whose weights are rounded to whole multiples of a scale. The other operand and the sums are not rounded.
#[derive(Clone)]
pub struct CompactMatrix {
    /// By panel, and then by row.
    levels: Levels,
    /// By panel, and then by group.
    scales: Vec<[f32; PANEL]>,
    depth: usize,
    columns: usize,
}

/// The levels from `-most` to `most` and the scales of `matrix`.
#[inline(always)]
fn rounded<T>(matrix: &Matrix, most: f32, narrow: impl Fn(f32) -> T) -> (Vec<[T; PANEL]>, Vec<[f32; PANEL]>) {
    let mut levels = Vec::with_capacity(matrix.lines.len());
    let mut scales = Vec::with_capacity(matrix.columns.div_ceil(PANEL) * matrix.depth.div_ceil(GROUP));
    for group in matrix.lines.chunks(matrix.depth).flat_map(|panel| panel.chunks(GROUP)) {
        let mut largest = [0f32; PANEL];
        for line in group {
            largest.iter_mut().zip(line.0).for_each(|(largest, value)| *largest = largest.max(value.abs()));
        }
        let inverse = largest.map(|largest| most / largest.max(1e-30));
        for line in group {
            levels.push(std::array::from_fn(|column| narrow((line.0[column] * inverse[column]).round_ties_even())));
        }
        scales.push(largest.map(|largest| largest / most));
    }
    (levels, scales)
}

#[inline(always)]
fn widen<T: Copy + Into<f32>>(levels: &[[T; PANEL]], scales: &[[f32; PANEL]], lines: &mut [Line]) {
    for ((lines, levels), scale) in lines.chunks_mut(GROUP).zip(levels.chunks(GROUP)).zip(scales) {
        let scale = *scale;
        for (line, &levels) in lines.iter_mut().zip(levels) {
            let mut values = scale;
            for (value, level) in values.iter_mut().zip(levels) {
                *value *= level.into();
            }
            // Without this the compiler vectorises across lines, with gathers.
            line.0 = std::hint::black_box(values);
        }
    }
}

impl CompactMatrix {
    /// `matrix` in 8 `bits` a weight, or else in 16.
    pub fn new(matrix: &Matrix, bits: u8) -> Self {
        let (levels, scales) = super::vectorized!(if bits == 8 {
            let (levels, scales) = rounded(matrix, i8::MAX.into(), |level| level as i8);
            (Levels::Bytes(levels), scales)
        } else {
            let (levels, scales) = rounded(matrix, i16::MAX.into(), |level| level as i16);
            (Levels::Words(levels), scales)
        });
        Self { levels, scales, depth: matrix.depth, columns: matrix.columns }
    }

    /// As [`Matrix::multiply`].
    pub fn multiply(&self, rows: &[f32]) -> Vec<f32> {
        let count = rows.len() / self.depth.max(1);
        let mut out = vec![0.0; count * self.columns];
        let mut wide = Matrix::default();
        for first in (0..self.depth).step_by(CHUNK).filter(|_| count > 0) {
            let depth = CHUNK.min(self.depth - first);
            wide.resize(depth, self.columns);
            super::vectorized!(for (panel, lines) in wide.lines.chunks_exact_mut(depth).enumerate() {
                let row = panel * self.depth + first;
                let scales = &self.scales[panel * self.depth.div_ceil(GROUP) + first / GROUP..];
                match &self.levels {
                    Levels::Bytes(levels) => widen(&levels[row..], scales, lines),
                    Levels::Words(levels) => widen(&levels[row..], scales, lines),
                }
            });
            let left = Operand { values: &rows[first..], rows: count, row_stride: self.depth, step: 1 };
            wide.add_product(left, &mut out, self.columns);
        }
        out
    }
}

#[cfg(test)]
mod tests {
    use rand::Rng;

    use super::*;

    proptest::proptest! {
        #![proptest_config(proptest::prelude::ProptestConfig::with_cases(32))]
        #[test]
        fn a_product_is_within_the_rounding_of_its_weights(rows in 1usize..20, depth in 1usize..600, columns in 1usize..40) {
            let mut rng = crate::generator(0, "compact");
            let mut draw = |n| (0..n).map(|_| rng.random_range(-1.0..1.0)).collect::<Vec<f32>>();
            let left = draw(rows * depth);
            let right = Matrix::from_columns(&draw(columns * depth), depth);
            for (bits, levels) in [(8, 127.0), (16, 32767.0)] {
                let compact = CompactMatrix::new(&right, bits);
                let product = compact.multiply(&left);
                let bound = 1.5 * (depth as f32).sqrt() / levels + 1e-5;
                proptest::prop_assert!(product.iter().zip(right.multiply(&left)).all(|(a, b)| (a - b).abs() < bound));
                proptest::prop_assert_eq!(&compact.multiply(&left[..depth])[..], &product[..columns]);
            }
        }
    }
}
