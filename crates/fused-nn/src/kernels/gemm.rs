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
/// A right operand of no more numbers is not prefetched.
const CACHED: usize = 1 << 12;
/// A weight gradient reads rows of up to this width where they lie. Wider ones would share few sets of the cache.
const NARROW: usize = 384;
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

/// The right operand: row `k` of panel `p` is the [`PANEL`] numbers from `values[p * panel_stride + k * step]` on.
#[derive(Clone, Copy)]
pub(crate) struct Columns<'a> {
    values: &'a [f32],
    panel_stride: usize,
    step: usize,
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
                self.lines[whole.len() * depth + k].0 = std::array::from_fn(|at| rest.get(at).copied().unwrap_or(0.0));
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
            Columns::packed(lines, self.depth, count)
        })
    }

    fn whole(&self) -> Columns<'_> {
        Columns::packed(&self.lines, self.depth, self.columns)
    }

    /// `out += left * self`, with the rows of `out` `stride` apart.
    pub(crate) fn add_product(&self, left: Operand, out: &mut [f32], stride: usize) {
        self.whole().add_product(left, out, stride);
    }
}

impl<'a> Columns<'a> {
    fn packed(lines: &'a [Line], depth: usize, count: usize) -> Self {
        // SAFETY: a line is exactly `PANEL` numbers, with no padding.
        let values = unsafe { std::slice::from_raw_parts(lines.as_ptr().cast(), lines.len() * PANEL) };
        Self { values, panel_stride: depth * PANEL, step: PANEL, depth, count }
    }

    /// As [`Matrix::add_product`].
    pub fn add_product(self, left: Operand, out: &mut [f32], stride: usize) {
        if left.rows == 0 || self.depth == 0 || self.count == 0 {
            return;
        }
        // The kernel's pointer arithmetic rests on these checks.
        assert!(
            (self.count - 1) / PANEL * self.panel_stride + (self.depth - 1) * self.step + PANEL <= self.values.len()
        );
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
        let Columns { panel_stride, step: right_step, .. } = self.right;
        let panels = VECTORS * S::F32_LANES / PANEL;
        let column = band.panel * PANEL;
        // Only a tile of one panel can be cut by the right edge.
        let width = (panels * PANEL).min(self.right.count - column);
        let is_whole = width == panels * PANEL;
        let within = |vector: usize| width.min(vector * S::F32_LANES)..width.min((vector + 1) * S::F32_LANES);
        let out = &mut self.out[row * self.stride + column..];
        let stride = self.stride;
        // SAFETY: `run` and `band` keep `row + HEIGHT` within the rows, `band.depth` within the depth and the tile's
        // panels within the columns, and `add_product` checked that all three operands hold that much. `VECTORS`
        // registers are exactly one row of each of the `panels`.
        unsafe {
            let mut sums = [[simd.splat_f32s(0.0); VECTORS]; HEIGHT];
            for (i, sums) in sums.iter_mut().enumerate() {
                if is_whole || panels > 1 {
                    *sums = out.as_ptr().add(i * stride).cast::<[S::f32s; VECTORS]>().read_unaligned();
                } else {
                    for (vector, sum) in sums.iter_mut().enumerate() {
                        *sum = simd.partial_load_f32s(&out[i * stride..][within(vector)]);
                    }
                }
            }
            let mut left = values.as_ptr().add(row * row_stride + band.depth.start * step);
            let mut line = self.right.values.as_ptr().add(band.panel * panel_stride + band.depth.start * right_step);
            // Small operands are in the cache already.
            let prefetches = row == band.rows.start && self.right.values.len() > CACHED;
            for _ in band.depth.clone() {
                let mut right = [simd.splat_f32s(0.0); VECTORS];
                for (panel, right) in right.chunks_exact_mut(VECTORS / panels).enumerate() {
                    let line = line.add(panel * panel_stride);
                    if prefetches {
                        prefetch(line.wrapping_add(panels * panel_stride));
                    }
                    for (vector, right) in right.iter_mut().enumerate() {
                        *right = line.cast::<S::f32s>().add(vector).read_unaligned();
                    }
                }
                for (i, sums) in sums.iter_mut().enumerate() {
                    let factor = simd.splat_f32s(*left.add(i * row_stride));
                    for (sum, right) in sums.iter_mut().zip(&right) {
                        *sum = simd.mul_add_e_f32s(factor, *right, *sum);
                    }
                }
                left = left.wrapping_add(step);
                line = line.wrapping_add(right_step);
            }
            for (i, sums) in sums.iter().enumerate() {
                if is_whole || panels > 1 {
                    out.as_mut_ptr().add(i * stride).cast::<[S::f32s; VECTORS]>().write_unaligned(*sums);
                } else {
                    for (vector, sum) in sums.iter().enumerate() {
                        simd.partial_store_f32s(&mut out[i * stride..][within(vector)], *sum);
                    }
                }
            }
        }
        HEIGHT
    }
}

/// Asks for a line of the next band. With few rows, a product would otherwise wait for weights that exceed the cache.
#[inline(always)]
fn prefetch(line: *const f32) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch is a hint, which never faults, and every x86-64 processor has it.
    unsafe {
        std::arch::x86_64::_mm_prefetch(line.cast(), std::arch::x86_64::_MM_HINT_T1);
    }
    let _ = line;
}

/// `out += Σ xᵀ dy` over `products` of matrices `(x, dy)`, in order. `out` is `[blocks, inputs, outputs]`.
pub(crate) fn add_outer_products(
    products: &[(&[f32], &[f32])],
    out: &mut [f32],
    [blocks, inputs, outputs]: [usize; 3],
) {
    const CHUNK: usize = 128;
    let [x_width, dy_width] = [blocks * inputs, blocks * outputs];
    if x_width.max(dy_width) > NARROW {
        return out.par_chunks_mut(inputs * outputs).enumerate().for_each(|(block, out)| {
            let rows = products.iter().flat_map(|(x, dy)| x.chunks(x_width).zip(dy.chunks(dy_width)));
            let pairs = rows.map(|(x, dy)| (&x[block * inputs..][..inputs], &dy[block * outputs..][..outputs]));
            add_wide_products(pairs, out, outputs);
        });
    }
    let mut packed = Matrix::default();
    for (x, dy) in products.iter().flat_map(|(x, dy)| x.chunks(CHUNK * x_width).zip(dy.chunks(CHUNK * dy_width))) {
        for (block, out) in out.chunks_mut(inputs * outputs).enumerate() {
            let left = Operand { values: &x[block * inputs..], rows: inputs, row_stride: 1, step: x_width };
            let right = if outputs.is_multiple_of(PANEL) {
                let depth = dy.len() / dy_width;
                Columns { values: &dy[block * outputs..], panel_stride: PANEL, step: dy_width, depth, count: outputs }
            } else {
                packed.pack_rows(dy.chunks(dy_width).map(|row| &row[block * outputs..][..outputs]), outputs);
                packed.whole()
            };
            right.add_product(left, out, outputs);
        }
    }
}

/// The same for one block, over pairs of rows, which are copied together first.
fn add_wide_products<'a>(mut pairs: impl Iterator<Item = (&'a [f32], &'a [f32])>, out: &mut [f32], columns: usize) {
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
