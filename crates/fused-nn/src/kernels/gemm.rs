//! Matrix products against weights that are packed once and used many times.
//!
//! A general library repacks the weights on every call, which costs as much as the product itself at the 16 rows
//! of a recurrent step, and sums in an order that changes with the shapes. Here every result is one chain of
//! multiply-adds in index order.
#![allow(unsafe_code)]

use std::ops::Range;

use pulp::{Simd, WithSimd};
use rayon::prelude::*;

/// Columns in a panel: one cache line.
pub(super) const PANEL: usize = 16;
/// Rows of a panel that stay in the first-level cache together.
const DEPTH: usize = 320;
/// Rows of the left operand that stay in the second-level cache together.
const ROWS: usize = 96;
/// Columns of `x` transposed at once for a weight gradient; a multiple of every tile height.
const STRIP: usize = 12;

#[derive(Clone, Copy, Default)]
#[repr(C, align(64))]
pub(super) struct Line(pub [f32; PANEL]);

/// The right operand of a product, laid out for the kernel.
#[derive(Clone, Default)]
pub struct Matrix {
    pub(super) lines: Vec<Line>,
    pub(super) depth: usize,
    pub(super) columns: usize,
}

/// Adjacent columns of a [`Matrix`].
#[derive(Clone, Copy)]
pub(crate) struct Columns<'a> {
    lines: &'a [Line],
    depth: usize,
    pub count: usize,
}

/// The left operand: element `(row, k)` is `values[row * row_stride + k * step]`.
#[derive(Clone, Copy)]
pub(crate) struct Operand<'a> {
    pub values: &'a [f32],
    pub rows: usize,
    pub row_stride: usize,
    pub step: usize,
}

impl Matrix {
    /// The matrix whose columns are the runs of `depth` in `columns`.
    pub fn from_columns(columns: &[f32], depth: usize) -> Self {
        let mut matrix = Self::default();
        matrix.pack_columns(columns, depth.max(1));
        matrix
    }

    /// The dot product of every whole row of `rows` with every column, row by row.
    pub fn multiply(&self, rows: &[f32]) -> Vec<f32> {
        let count = rows.len() / self.depth.max(1);
        let mut out = vec![0.0; count * self.columns];
        self.add_product(
            Operand { values: rows, rows: count, row_stride: self.depth, step: 1 },
            &mut out,
            self.columns,
        );
        out
    }

    pub(super) fn resize(&mut self, depth: usize, columns: usize) {
        if (depth, columns) != (self.depth, self.columns) {
            self.lines.clear();
            self.lines.resize(depth * columns.div_ceil(PANEL), Line::default());
            self.depth = depth;
            self.columns = columns;
        }
    }

    pub(crate) fn pack_rows<'a>(&mut self, rows: impl ExactSizeIterator<Item = &'a [f32]>, columns: usize) {
        let depth = rows.len();
        self.resize(depth, columns);
        super::vectorized!(for (k, row) in rows.enumerate() {
            let (whole, rest) = row.as_chunks::<PANEL>();
            for (panel, values) in whole.iter().enumerate() {
                self.lines[panel * depth + k].0 = *values;
            }
            if !rest.is_empty() {
                self.lines[whole.len() * depth + k].0[..rest.len()].copy_from_slice(rest);
            }
        });
    }

    pub(crate) fn pack_columns(&mut self, columns: &[f32], depth: usize) {
        self.resize(depth, columns.len() / depth);
        for (panel, columns) in self.lines.chunks_exact_mut(depth).zip(columns.chunks(depth * PANEL)) {
            if columns.len() == depth * PANEL {
                let columns: [&[f32]; PANEL] = std::array::from_fn(|j| &columns[j * depth..][..depth]);
                for (k, line) in panel.iter_mut().enumerate().take(depth) {
                    line.0 = std::array::from_fn(|j| columns[j][k]);
                }
            } else {
                for (j, column) in columns.chunks_exact(depth).enumerate() {
                    panel.iter_mut().zip(column).for_each(|(line, value)| line.0[j] = *value);
                }
            }
        }
    }

    /// The columns in runs of `panels` panels.
    pub(crate) fn split(&self, panels: usize) -> impl Iterator<Item = Columns<'_>> {
        self.lines.chunks(panels * self.depth.max(1)).enumerate().map(move |(index, lines)| {
            let count = (self.columns - index * panels * PANEL).min(panels * PANEL);
            Columns { lines, depth: self.depth, count }
        })
    }

    fn whole(&self) -> Columns<'_> {
        Columns { lines: &self.lines, depth: self.depth, count: self.columns }
    }

    /// `out += left * self`, with the rows of `out` `stride` apart.
    pub(crate) fn add_product(&self, left: Operand, out: &mut [f32], stride: usize) {
        self.whole().add_product(left, out, stride);
    }
}

impl Columns<'_> {
    /// As [`Matrix::add_product`].
    pub fn add_product(self, left: Operand, out: &mut [f32], stride: usize) {
        if left.rows == 0 || self.depth == 0 || self.count == 0 {
            return;
        }
        // The kernel's pointer arithmetic rests on these two checks.
        assert!((left.rows - 1) * left.row_stride + (self.depth - 1) * left.step < left.values.len());
        assert!((left.rows - 1) * stride + self.count <= out.len());
        pulp::Arch::new().dispatch(Product { left, right: self, out, stride });
    }
}

struct Product<'a> {
    left: Operand<'a>,
    right: Columns<'a>,
    out: &'a mut [f32],
    stride: usize,
}

impl WithSimd for Product<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        match S::F32_LANES {
            16 => self.run::<S, 12, 1>(simd),
            8 => self.run::<S, 6, 2>(simd),
            4 => self.run::<S, 6, 4>(simd),
            _ => self.run::<S, 2, PANEL>(simd),
        }
    }
}

/// Where a column of tiles lies: its rows, its part of the depth, and its first panel.
struct Band {
    rows: Range<usize>,
    depth: Range<usize>,
    panel: usize,
}

impl Product<'_> {
    /// Covers the result with tiles. One panel is `VECTORS` registers wide, and its tiles have up to `HEIGHT` rows.
    #[inline(always)]
    fn run<S: Simd, const HEIGHT: usize, const VECTORS: usize>(mut self, simd: S) {
        assert_eq!(VECTORS * S::F32_LANES, PANEL);
        let rows = self.left.rows;
        let Columns { depth, count, .. } = self.right;
        let depth_block = depth.div_ceil(depth.div_ceil(DEPTH));
        for first in (0..rows).step_by(ROWS) {
            for k in (0..depth).step_by(depth_block) {
                let mut band =
                    Band { rows: first..rows.min(first + ROWS), depth: k..depth.min(k + depth_block), panel: 0 };
                while band.panel * PANEL < count {
                    // Where a panel is one register, a tile of one panel would load an operand for every multiply-add.
                    band.panel += match count / PANEL - band.panel {
                        4.. if VECTORS == 1 => self.band::<S, 6, 4>(simd, &band),
                        2.. if VECTORS == 1 => self.band::<S, 8, 2>(simd, &band),
                        _ => self.band::<S, HEIGHT, VECTORS>(simd, &band),
                    };
                }
            }
        }
    }

    /// Covers a band that is `VECTORS` registers wide, and returns its width in panels.
    #[inline(always)]
    fn band<S: Simd, const HEIGHT: usize, const VECTORS: usize>(&mut self, simd: S, band: &Band) -> usize {
        let mut row = band.rows.start;
        while row < band.rows.end {
            row += match band.rows.end - row {
                // Two equal tiles keep the multipliers busy, where a tall and a short one would not.
                8 if HEIGHT == 6 => self.tile::<S, 4, VECTORS>(simd, band, row),
                16 if HEIGHT == 12 => self.tile::<S, 8, VECTORS>(simd, band, row),
                left if left >= HEIGHT => self.tile::<S, HEIGHT, VECTORS>(simd, band, row),
                8.. if HEIGHT == 12 => self.tile::<S, 8, VECTORS>(simd, band, row),
                4.. => self.tile::<S, 4, VECTORS>(simd, band, row),
                2.. => self.tile::<S, 2, VECTORS>(simd, band, row),
                _ => self.tile::<S, 1, VECTORS>(simd, band, row),
            };
        }
        VECTORS * S::F32_LANES / PANEL
    }

    /// Adds one tile's product to the result and returns its height.
    #[inline(always)]
    fn tile<S: Simd, const HEIGHT: usize, const VECTORS: usize>(&mut self, simd: S, band: &Band, row: usize) -> usize {
        let Operand { values, row_stride, step, .. } = self.left;
        let depth = self.right.depth;
        let panels = VECTORS * S::F32_LANES / PANEL;
        let lines = &self.right.lines[band.panel * depth..][..panels * depth];
        let column = band.panel * PANEL;
        let width = PANEL.min(self.right.count - column);
        let corner = row * self.stride + column;
        // A tile at the right edge is summed in a full-width copy.
        let mut edge = std::mem::MaybeUninit::<[Line; HEIGHT]>::uninit();
        let (out, stride) = if width == PANEL {
            (self.out[corner..].as_mut_ptr(), self.stride)
        } else {
            let edge = edge.write([Line::default(); HEIGHT]);
            for (i, line) in edge.iter_mut().enumerate() {
                line.0[..width].copy_from_slice(&self.out[corner + i * self.stride..][..width]);
            }
            (edge.as_mut_ptr().cast::<f32>(), PANEL)
        };
        // SAFETY: `run` and `band` keep `row + HEIGHT` within the rows and `band.depth` within the depth, and
        // `add_product` checked that both operands hold that much. `VECTORS` registers are exactly one line of each
        // of the `panels` in `lines`. A tile of several panels has only whole ones, so `out` is as wide in each row.
        unsafe {
            let mut sums = [[simd.splat_f32s(0.0); VECTORS]; HEIGHT];
            for (i, sums) in sums.iter_mut().enumerate() {
                *sums = out.add(i * stride).cast::<[S::f32s; VECTORS]>().read_unaligned();
            }
            let mut left = values.as_ptr().add(row * row_stride + band.depth.start * step);
            for k in band.depth.clone() {
                let mut right = [simd.splat_f32s(0.0); VECTORS];
                for (panel, right) in right.chunks_exact_mut(VECTORS / panels).enumerate() {
                    let line = lines.as_ptr().add(panel * depth + k);
                    if row == band.rows.start {
                        prefetch(line.wrapping_add(panels * depth));
                    }
                    right.copy_from_slice(std::slice::from_raw_parts(line.cast(), right.len()));
                }
                for (i, sums) in sums.iter_mut().enumerate() {
                    let factor = simd.splat_f32s(*left.add(i * row_stride));
                    for (sum, right) in sums.iter_mut().zip(&right) {
                        *sum = simd.mul_add_e_f32s(factor, *right, *sum);
                    }
                }
                left = left.wrapping_add(step);
            }
            for (i, sums) in sums.iter().enumerate() {
                out.add(i * stride).cast::<[S::f32s; VECTORS]>().write_unaligned(*sums);
            }
        }
        if width < PANEL {
            for i in 0..HEIGHT {
                // SAFETY: `out` points at the initialised `edge`, which has `HEIGHT` lines.
                let line = unsafe { std::slice::from_raw_parts(out.add(i * PANEL), width) };
                self.out[corner + i * self.stride..][..width].copy_from_slice(line);
            }
        }
        HEIGHT
    }
}

/// Asks for a line of the next band. With few rows, a product would otherwise wait for weights that exceed the cache.
#[inline(always)]
fn prefetch(line: *const Line) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch is a hint, which never faults, and every x86-64 processor has it.
    unsafe {
        std::arch::x86_64::_mm_prefetch(line.cast(), std::arch::x86_64::_MM_HINT_T1);
    }
    let _ = line;
}

/// `out += Σ xᵀ dy` over pairs of rows `(x, dy)`, in order. `out` is `[x.len(), columns]`.
pub(crate) fn add_outer_products<'a>(
    mut pairs: impl Iterator<Item = (&'a [f32], &'a [f32])>,
    out: &mut [f32],
    columns: usize,
) {
    const CHUNK: usize = 256;
    let mut right = Matrix::default();
    let mut chunk = Vec::with_capacity(CHUNK);
    loop {
        chunk.clear();
        chunk.extend(pairs.by_ref().take(CHUNK));
        if chunk.is_empty() {
            return;
        }
        right.pack_rows(chunk.iter().map(|pair| pair.1), columns);
        out.par_chunks_mut(STRIP * columns).enumerate().with_min_len(4).for_each(|(index, out)| {
            let rows = out.len() / columns;
            let mut strip = [[0.0; STRIP]; CHUNK];
            for (to, (x, _)) in strip.iter_mut().zip(&chunk) {
                let x = &x[index * STRIP..];
                match x.first_chunk() {
                    Some(whole) => *to = *whole,
                    None => to[..rows].copy_from_slice(x),
                }
            }
            right.add_product(Operand { values: strip.as_flattened(), rows, row_stride: 1, step: STRIP }, out, columns);
        });
    }
}

#[cfg(test)]
mod tests {
    use rand::Rng;

    use super::*;

    proptest::proptest! {
        #![proptest_config(proptest::prelude::ProptestConfig::with_cases(48))]
        #[test]
        fn every_tiling_gives_the_plain_sum(rows in 1usize..110, depth in 1usize..400, columns in 1usize..130) {
            let mut rng = crate::generator(0, "gemm");
            let mut draw = |n| (0..n).map(|_| rng.random_range(-1.0..1.0)).collect::<Vec<f32>>();
            let a = draw(rows * depth);
            let b = draw(columns * depth);
            let chain = |a: &[f32], b: &[f32]| a.iter().zip(b).fold(0.0, |sum, (a, b)| a.mul_add(*b, sum));
            let plain: Vec<f32> = a.chunks(depth).flat_map(|a| b.chunks(depth).map(|b| chain(a, b))).collect();
            let right = Matrix::from_columns(&b, depth);
            let left = Operand { values: &a, rows, row_stride: depth, step: 1 };
            let mut results = [right.multiply(&a), vec![0.0; plain.len()], vec![0.0; plain.len()], vec![0.0; plain.len()]];
            let [_, scalar, neon_shaped, avx512_shaped] = &mut results;
            Product { left, right: right.whole(), out: scalar, stride: columns }.with_simd(pulp::Scalar);
            Product { left, right: right.whole(), out: neon_shaped, stride: columns }.with_simd(pulp::Scalar128b);
            Product { left, right: right.whole(), out: avx512_shaped, stride: columns }.with_simd(pulp::Scalar512b);
            for result in results {
                proptest::prop_assert!(result.iter().zip(&plain).all(|(a, b)| (a - b).abs() < 1e-4));
            }
        }
    }
}
