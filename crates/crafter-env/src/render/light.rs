//! Dusk, night and sleep. Every rounding is the reference's, or Pillow's.

use super::image::Canvas;
use crate::game::NIGHT;
use crate::random::Random;

const NIGHT_TINT: [i32; 3] = [0, 16, 64];
const SLEEP_TINT: [i32; 3] = [0, 0, 16];
/// Night noise is a grey between these.
const STATIC: [f64; 2] = [32.0, 127.0];
const VIGNETTE_WIDTH: f64 = 0.5;
/// The pixels lit at a time. In the standard observation, a tile and a column of the map both have 49.
const RUN: usize = 56;

/// How the map is lit.
#[derive(Clone, Copy)]
pub struct Light {
    pub daylight: f64,
    pub sleeping: bool,
}

/// A [`Run`] with an array for each channel, the form in which the compiler vectorises lighting. Spare places hold
/// earlier pixels, which are lit again and dropped.
type Channels = [[i32; RUN]; 3];

impl Light {
    /// Lights a rectangle without noise.
    pub fn apply(self, canvas: &mut Canvas<'_>, at: [usize; 2], size: [usize; 2]) {
        let mut plain = [[0; RUN]; 3];
        let mut lit = [[0; RUN]; 3];
        Run::each(
            at,
            size,
            #[inline(always)]
            |run| {
                run.gather(canvas, &mut plain);
                self.shade(&plain, &plain, &mut lit);
                run.scatter(canvas, &lit);
            },
        );
    }

    /// Lights a rectangle with noise that thickens towards its edges.
    pub fn apply_with_noise(
        self,
        canvas: &mut Canvas<'_>,
        at: [usize; 2],
        size: [usize; 2],
        mut vignette: &[f64],
        mut random: Random,
    ) {
        let strength = 2.0 * (NIGHT - self.daylight);
        let mut plain = [[0; RUN]; 3];
        let mut noisy = [[0; RUN]; 3];
        let mut lit = [[0; RUN]; 3];
        let mut weights = [0.0; RUN];
        let mut draws = [0.0; RUN];
        Run::each(
            at,
            size,
            #[inline(always)]
            |run| {
                let count = run.size[0] * run.size[1];
                weights[..count].copy_from_slice(&vignette[..count]);
                vignette = &vignette[count..];
                random.fill(&mut draws[..count]);
                run.gather(canvas, &mut plain);
                for i in 0..RUN {
                    let cover = strength * weights[i];
                    let grey = cover * (STATIC[0] + (STATIC[1] - STATIC[0]) * draws[i]);
                    for channel in 0..3 {
                        noisy[channel][i] = truncate((1.0 - cover) * f64::from(plain[channel][i]) + grey);
                    }
                }
                self.shade(&plain, &noisy, &mut lit);
                run.scatter(canvas, &lit);
            },
        );
    }

    /// Mixes `plain` with the washed-out, blue version of `dark`.
    #[inline(always)]
    fn shade(self, plain: &Channels, dark: &Channels, lit: &mut Channels) {
        for i in 0..RUN {
            let grey = luma(dark, i);
            for channel in 0..3 {
                lit[channel][i] = desaturate(dark[channel][i], grey) + NIGHT_TINT[channel];
            }
        }
        let night_share = 0.5 * (1.0 - self.daylight);
        for (lit, &plain) in lit.as_flattened_mut().iter_mut().zip(plain.as_flattened()) {
            *lit = truncate(self.daylight * f64::from(plain) + night_share * f64::from(*lit));
        }
        if self.sleeping {
            for i in 0..RUN {
                let grey = luma(lit, i);
                for channel in 0..3 {
                    lit[channel][i] = (grey + SLEEP_TINT[channel]) >> 1;
                }
            }
        }
    }
}

/// Up to [`RUN`] pixels of a rectangle: some whole columns, or a part of one.
#[derive(Clone, Copy)]
struct Run {
    at: [usize; 2],
    size: [usize; 2],
}

impl Run {
    /// Covers a rectangle down each column in turn, which is the order of the noise. Whatever is inlined into `work`
    /// gets the processor's widest vectors. Those round as narrow ones do, so the pixels are the same.
    #[inline(always)]
    fn each([left, top]: [usize; 2], [width, height]: [usize; 2], work: impl FnMut(Self)) {
        let columns = (RUN / height).max(1);
        pulp::Arch::new().dispatch(
            #[inline(always)]
            || {
                // Moving makes this closure `FnOnce`. Otherwise it is called through a shim, which is not inlined.
                let mut work = work;
                for x in (0..width).step_by(columns) {
                    for y in (0..height).step_by(RUN) {
                        work(Self { at: [left + x, top + y], size: [columns.min(width - x), RUN.min(height - y)] });
                    }
                }
            },
        );
    }

    #[inline(always)]
    fn gather(self, canvas: &Canvas<'_>, [red, green, blue]: &mut Channels) {
        self.visit(canvas.width, |place, index| {
            let pixel = canvas.pixels[index];
            red[place] = pixel[0].into();
            green[place] = pixel[1].into();
            blue[place] = pixel[2].into();
        });
    }

    #[inline(always)]
    fn scatter(self, canvas: &mut Canvas<'_>, [red, green, blue]: &Channels) {
        self.visit(canvas.width, |place, index| {
            canvas.pixels[index] = [red[place] as u8, green[place] as u8, blue[place] as u8];
        });
    }

    /// Gives each pixel's place in the run and its index in a canvas of this width.
    #[inline(always)]
    fn visit(self, stride: usize, mut pixel: impl FnMut(usize, usize)) {
        let [columns, rows] = self.size;
        for x in 0..columns {
            let mut index = self.at[1] * stride + self.at[0] + x;
            for place in x * rows..RUN.min((x + 1) * rows) {
                pixel(place, index);
                index += stride;
            }
        }
    }
}

/// The whole part of a small value that is not negative. A cast would check its range, and not vectorise.
#[inline]
fn truncate(value: f64) -> i32 {
    // From here up, doubles are whole numbers, held in the low bits.
    const WHOLE: f64 = (1u64 << 52) as f64;
    let rounded = value + WHOLE;
    (rounded.to_bits() - u64::from(rounded - WHOLE > value)) as i32
}

/// ITU-R 601 in 16-bit fixed point.
#[inline]
fn luma([red, green, blue]: &Channels, i: usize) -> i32 {
    (19_595 * red[i] + 38_470 * green[i] + 7_471 * blue[i] + 0x8000) >> 16
}

/// Keeps 40% of a channel's distance from grey.
#[inline]
fn desaturate(value: i32, grey: i32) -> i32 {
    i32::from((3 * grey + 2 * value) as u16 / 5)
}

/// The weight of night noise at each pixel, a column after another: 0 in the middle and nearly 1 in the corners.
pub fn vignette(size: [usize; 2]) -> Vec<f64> {
    let [xs, ys] = size.map(|count| {
        let stride = 2.0 / (count.max(2) - 1) as f64;
        (0..count).map(|i| if i > 0 && i + 1 == count { 1.0 } else { i as f64 * stride - 1.0 }).collect::<Vec<_>>()
    });
    let weight = |x: f64, y: f64| 1.0 - (-0.5 * (x * x + y * y) / (VIGNETTE_WIDTH * VIGNETTE_WIDTH)).exp();
    xs.iter().flat_map(|&x| ys.iter().map(move |&y| weight(x, y))).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn desaturating_in_integers_equals_pillow_s_blend() {
        for (value, grey) in (0..256).flat_map(|value| (0..256).map(move |grey| (value, grey))) {
            assert_eq!(desaturate(value, grey), (grey as f32 + 0.4 * (value - grey) as f32) as i32);
        }
    }

    #[test]
    fn truncating_equals_a_cast_at_the_edges() {
        for value in (1..=512).map(|halves| f64::from(halves) / 2.0) {
            for value in [value.next_down(), value, value.next_up()] {
                assert_eq!(truncate(value), value as i32);
            }
        }
    }
}
