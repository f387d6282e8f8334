//! Kurt Spencer's original OpenSimplex noise in three dimensions.
//!
//! A sample sums the ramps of the lattice points around it. Which points those are depends only on where the
//! sample lies in its lattice cell, so the 27 possible sets are tabulated and summed without a branch. Offsets are
//! subtracted and ramps added in the order of the `opensimplex` package: terrain compares noise with zero at points
//! where it is zero but for rounding.
//!
//! A sketch goes the other way round: each lattice point adds its ramp to a whole grid of samples, in single
//! precision. That is far faster, and within [`SKETCH_ERROR`] of the exact value.

mod stencil;

use std::ops::Range;

use stencil::{LANES, Stencil};

const STRETCH: f64 = -1.0 / 6.0;
const SQUISH: f64 = 1.0 / 3.0;
const NORM: f64 = 103.0;
/// The square of the distance at which a lattice point's ramp fades out.
const REACH: f64 = 2.0;

/// No sketched value is further than this from the exact one. Most of the gap is the faint ramps that the exact
/// noise leaves out.
pub const SKETCH_ERROR: f64 = 3e-4;

/// The samples of a sketch that are worked on at once. Its columns are padded to a multiple of this.
pub const RUN: usize = 4;

/// One seeded field of noise, with values between -1 and 1.
pub struct Noise {
    shuffle: [u8; 256],
    gradients: [[f64; 3]; 256],
}

impl Noise {
    pub fn new(seed: u32) -> Self {
        let advance =
            |state: i64| state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        let mut state = advance(advance(advance(i64::from(seed))));
        let mut left: [u8; 256] = std::array::from_fn(|i| i as u8);
        let mut shuffle = [0; 256];
        for last in (0..256).rev() {
            state = advance(state);
            let count = last as i64 + 1;
            let pick = ((state.rem_euclid(count) + 31) % count) as usize;
            shuffle[last] = left[pick];
            left[pick] = left[last];
        }
        Self { shuffle, gradients: shuffle.map(gradient) }
    }

    pub fn at(&self, point: [f64; 3]) -> f64 {
        let stretch = (point[0] + point[1] + point[2]) * STRETCH;
        let skewed = point.map(|value| value + stretch);
        let cell = skewed.map(floor);
        let squish = f64::from(cell[0] + cell[1] + cell[2]) * SQUISH;
        let stencil = Stencil::around([0, 1, 2].map(|axis| skewed[axis] - f64::from(cell[axis])));

        let mut deltas = [[0.0; LANES]; 3];
        for (axis, deltas) in deltas.iter_mut().enumerate() {
            let from_origin = point[axis] - (f64::from(cell[axis]) + squish);
            for (lane, delta) in deltas.iter_mut().enumerate() {
                *delta = from_origin - stencil.early[axis][lane] - stencil.squish[lane] - stencil.late[axis][lane];
            }
        }
        let [dx, dy, dz] = &deltas;
        let mut weights = [0.0; LANES];
        for (lane, weight) in weights.iter_mut().enumerate() {
            let reach = REACH - dx[lane] * dx[lane] - dy[lane] * dy[lane] - dz[lane] * dz[lane];
            let squared = if reach > 0.0 { reach * reach } else { 0.0 };
            *weight = squared * squared;
        }
        let mut sum = 0.0;
        for (lane, [x, y, z]) in stencil.offsets.into_iter().enumerate() {
            let [gx, gy, gz] = self.gradient([cell[0] + x, cell[1] + y, cell[2] + z]);
            sum += weights[lane] * (gx * dx[lane] + gy * dy[lane] + gz * dz[lane]);
        }
        sum / NORM
    }

    /// Estimates the noise at `[x * pitch[0], y * pitch[1], depth]` for each `x` of `columns`, a column after
    /// another. `y` counts from 0, for as many rows as fill `out`.
    pub fn sketch(&self, pitch: [f64; 2], depth: f64, columns: Range<i32>, out: &mut [[f32; RUN]]) {
        out.fill([0.0; RUN]);
        let runs = out.len() / columns.len();
        let radius = REACH.sqrt();
        let low = [f64::from(columns.start) * pitch[0] - radius, -radius, depth - radius];
        let high =
            [f64::from(columns.end) * pitch[0] + radius, (runs * RUN) as f64 * pitch[1] + radius, depth + radius];
        for (lattice, [x, y, z]) in lattice_points(low, high) {
            let [gx, gy, gz] = self.gradient(lattice).map(|slope| (slope / NORM) as f32);
            let dz = (depth - z) as f32;
            let disc = REACH - (depth - z) * (depth - z);
            let span = |centre: f64, pitch: f64| {
                floor((centre - disc.max(0.0).sqrt()) / pitch) + 1..floor((centre + disc.max(0.0).sqrt()) / pitch) + 1
            };
            let xs = span(x, pitch[0]);
            let ys = span(y, pitch[1]);
            let xs = xs.start.max(columns.start)..xs.end.min(columns.end);
            let first_dx = (f64::from(xs.start) * pitch[0] - x) as f32;
            for run in ys.start.max(0) as usize / RUN..(ys.end.max(0) as usize).div_ceil(RUN).min(runs) {
                let first_dy = ((run * RUN) as f64 * pitch[1] - y) as f32;
                let mut reach = [0.0; RUN];
                let mut ramp = [0.0; RUN];
                for lane in 0..RUN {
                    let dy = first_dy + lane as f32 * pitch[1] as f32;
                    reach[lane] = disc as f32 - dy * dy;
                    ramp[lane] = gy * dy + gz * dz;
                }
                let mut dx = first_dx;
                for column in xs.clone() {
                    let values = &mut out[(column - columns.start) as usize * runs + run];
                    for lane in 0..RUN {
                        let reach = reach[lane] - dx * dx;
                        let reach = if reach > 0.0 { reach } else { 0.0 };
                        values[lane] += (reach * reach) * (reach * reach) * (ramp[lane] + gx * dx);
                    }
                    dx += pitch[0] as f32;
                }
            }
        }
    }

    #[inline]
    fn gradient(&self, [x, y, z]: [i32; 3]) -> [f64; 3] {
        let hash = self.shuffle[usize::from(x as u8)];
        let hash = self.shuffle[usize::from(hash.wrapping_add(y as u8))];
        self.gradients[usize::from(hash.wrapping_add(z as u8))]
    }
}

/// The lattice points in a box, with their positions. Those whose coordinates have the same sum are shifted alike.
fn lattice_points(low: [f64; 3], high: [f64; 3]) -> impl Iterator<Item = ([i32; 3], [f64; 3])> {
    let sums = floor(low.iter().sum::<f64>() / 2.0)..=floor(high.iter().sum::<f64>() / 2.0);
    sums.flat_map(move |sum| {
        let shift = f64::from(sum) * SQUISH;
        let first = low.map(|side| floor(side - shift) + 1);
        let last = high.map(|side| floor(side - shift));
        (first[2]..=last[2]).flat_map(move |z| {
            let xs = first[0].max(sum - z - last[1])..=last[0].min(sum - z - first[1]);
            xs.map(move |x| [x, sum - z - x, z]).map(move |point| (point, point.map(|side| f64::from(side) + shift)))
        })
    })
}

/// `f64::floor` is a library call on baseline x86-64.
#[inline]
fn floor(value: f64) -> i32 {
    let truncated = value as i32;
    truncated - i32::from(value < f64::from(truncated))
}

/// One of the 24 signed arrangements of (11, 4, 4).
fn gradient(hash: u8) -> [f64; 3] {
    let long_axis = usize::from(hash % 3);
    let octant = hash % 24 / 3;
    let negative = [octant & 1 == 0, octant & 2 != 0, octant & 4 != 0];
    [0, 1, 2].map(|axis| if axis == long_axis { 11.0 } else { 4.0 } * if negative[axis] { -1.0 } else { 1.0 })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn cube(range: Range<i32>) -> impl Iterator<Item = [i32; 3]> {
        let side = range.len() as i32;
        (0..side.pow(3)).map(move |i| [i / side / side, i / side % side, i % side].map(|step| range.start + step))
    }

    #[test]
    fn samples_have_the_bits_of_the_python_package() {
        let noise = Noise::new(2_147_483_646);
        let points = cube(-20..20).map(|[x, y, z]| [f64::from(x) / 7.0, f64::from(y) / 5.0, f64::from(z) / 3.0]);
        let bytes: Vec<u8> = points.flat_map(|point| (noise.at(point) + 0.0).to_le_bytes()).collect();
        // Recorded from opensimplex 0.4.5.1.
        assert_eq!(crc32fast::hash(&bytes), 1_857_898_111);
    }

    /// This holds for every seed, as it takes the steepest ramp at each point that a stencil leaves out.
    #[test]
    fn what_the_stencils_leave_out_is_well_within_the_error_of_a_sketch() {
        let steepest = (11.0f64 * 11.0 + 2.0 * 4.0 * 4.0).sqrt() / NORM;
        let left_out = |step: [i32; 3]| {
            let inside = step.map(|step| f64::from(step) / 48.0);
            let used = Stencil::around(inside).offsets;
            let ramps = cube(-1..3).filter(|offset| *offset != [0; 3] && !used.contains(offset)).map(|offset| {
                let skewed = [0, 1, 2].map(|axis| inside[axis] - f64::from(offset[axis]));
                let squared: f64 = skewed.iter().map(|side| (side + skewed.iter().sum::<f64>() * SQUISH).powi(2)).sum();
                (REACH - squared).max(0.0).powi(4) * squared.sqrt() * steepest
            });
            ramps.sum::<f64>()
        };
        let worst = cube(0..49).map(left_out).fold(0.0, f64::max);
        assert!(worst > 0.0 && worst < SKETCH_ERROR / 2.0, "{worst}");
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(0), ..Default::default() })]

        #[test]
        fn a_sketch_is_close_to_the_exact_noise(
            seed: u32,
            pitch in [1.0 / 15.0..2.0 / 3.0, 1.0 / 15.0..2.0 / 3.0],
            depth in 0..9u8,
            left in 0..1000i32,
            (width, runs) in prop_oneof![(1..40i32, 1..12usize), (1..3, 200..257usize)],
        ) {
            let noise = Noise::new(seed);
            let mut sketch = vec![[1.0; RUN]; width as usize * runs];
            noise.sketch(pitch, depth.into(), left..left + width, &mut sketch);
            for (index, &value) in sketch.as_flattened().iter().enumerate() {
                let x = left as usize + index / (runs * RUN);
                let y = index % (runs * RUN);
                let exact = noise.at([x as f64 * pitch[0], y as f64 * pitch[1], depth.into()]);
                prop_assert!((f64::from(value) - exact).abs() < SKETCH_ERROR / 2.0, "{value} and {exact} at {x}, {y}");
            }
        }
    }
}
