//! Dusk, night and sleep. Every rounding is the reference's, or Pillow's.

use super::image::Canvas;
use crate::game::NIGHT;
use crate::random::Random;

const NIGHT_TINT: [u8; 3] = [0, 16, 64];
const SLEEP_TINT: [u8; 3] = [0, 0, 16];
const NIGHT_SATURATION: f32 = 0.4;
/// Night noise is a grey between these.
const STATIC: [f64; 2] = [32.0, 127.0];
const VIGNETTE_WIDTH: f64 = 0.5;

/// How the map is lit.
#[derive(Clone, Copy)]
pub struct Light {
    pub daylight: f64,
    pub sleeping: bool,
}

impl Light {
    /// Lights a rectangle without noise.
    pub fn apply(self, canvas: &mut Canvas<'_>, at: [usize; 2], size: [usize; 2]) {
        for pixel in canvas.rows(at, size).flatten() {
            *pixel = self.shade(*pixel, *pixel);
        }
    }

    /// Lights a rectangle with noise that thickens towards its edges. The noise is drawn a column after another.
    pub fn apply_with_noise(
        self,
        canvas: &mut Canvas<'_>,
        at: [usize; 2],
        size: [usize; 2],
        vignette: &[f64],
        mut random: Random,
    ) {
        let strength = 2.0 * (NIGHT - self.daylight);
        let mut draws = [0.0; 64];
        for (x, column) in vignette.chunks(size[1]).enumerate() {
            let mut pixels = canvas.pixels[at[1] * canvas.width + at[0] + x..].iter_mut().step_by(canvas.width);
            for weights in column.chunks(draws.len()) {
                random.fill(&mut draws[..weights.len()]);
                for ((weight, draw), pixel) in weights.iter().zip(draws).zip(&mut pixels) {
                    let (cover, grey) = (strength * weight, STATIC[0] + (STATIC[1] - STATIC[0]) * draw);
                    *pixel =
                        self.shade(*pixel, pixel.map(|value| ((1.0 - cover) * f64::from(value) + cover * grey) as u8));
                }
            }
        }
    }

    /// Mixes a pixel with the washed-out, blue version of `dark`.
    #[inline]
    fn shade(self, pixel: [u8; 3], dark: [u8; 3]) -> [u8; 3] {
        let grey = f32::from(luma(dark));
        let lit = [0, 1, 2].map(|channel| {
            let washed = (grey + NIGHT_SATURATION * (f32::from(dark[channel]) - grey)) as u8;
            let night = 0.5 * f64::from(u16::from(washed) + u16::from(NIGHT_TINT[channel]));
            (self.daylight * f64::from(pixel[channel]) + (1.0 - self.daylight) * night) as u8
        });
        if self.sleeping { SLEEP_TINT.map(|tint| luma(lit).midpoint(tint)) } else { lit }
    }
}

/// ITU-R 601 in 16-bit fixed point.
#[inline]
fn luma(pixel: [u8; 3]) -> u8 {
    let [red, green, blue] = pixel.map(u32::from);
    ((19_595 * red + 38_470 * green + 7_471 * blue + 0x8000) >> 16) as u8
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
