//! Small RGBA images, and the canvas that they are drawn on.

/// A texture.
#[derive(Clone, Debug, PartialEq)]
pub struct Image {
    /// `[width, height]`.
    pub size: [usize; 2],
    /// Rows first.
    pub pixels: Vec<[u8; 4]>,
}

impl Image {
    /// Pillow's nearest-neighbour resize.
    pub fn resized(&self, size: [usize; 2]) -> Self {
        let [columns, rows] = [0, 1].map(|axis| samples(self.size[axis], size[axis]));
        let pixels = rows.iter().flat_map(|y| columns.iter().map(move |x| self.pixels[y * self.size[0] + x]));
        Self { size, pixels: pixels.collect() }
    }

    /// The same colours with no transparency.
    pub fn opaque(mut self) -> Self {
        self.pixels.iter_mut().for_each(|pixel| pixel[3] = u8::MAX);
        self
    }
}

/// The source index of each of `to` pixels. Pillow adds the stride up, and its rounding decides the ties.
fn samples(from: usize, to: usize) -> Vec<usize> {
    let stride = from as f64 / to as f64;
    let centres = std::iter::successors(Some(stride * 0.5), |centre| Some(centre + stride));
    centres.take(to).map(|centre| (centre as usize).min(from - 1)).collect()
}

/// A caller's RGB buffer, rows first. Positions and sizes are `[x, y]` in pixels.
pub struct Canvas<'a> {
    pub pixels: &'a mut [[u8; 3]],
    pub width: usize,
}

impl Canvas<'_> {
    pub fn rows(&mut self, [x, y]: [usize; 2], [width, height]: [usize; 2]) -> impl Iterator<Item = &mut [[u8; 3]]> {
        self.pixels[y * self.width..].chunks_mut(self.width).take(height).map(move |row| &mut row[x..x + width])
    }

    /// Draws an image over what is there.
    pub fn draw(&mut self, at: [usize; 2], image: &Image) {
        for (row, source) in self.rows(at, image.size).zip(image.pixels.chunks(image.size[0].max(1))) {
            for (pixel, &[red, green, blue, alpha]) in row.iter_mut().zip(source) {
                match alpha {
                    0 => {}
                    u8::MAX => *pixel = [red, green, blue],
                    _ => *pixel = [(red, 0), (green, 1), (blue, 2)].map(|(over, at)| blend(over, pixel[at], alpha)),
                }
            }
        }
    }

    pub fn copy(&mut self, from: [usize; 2], to: [usize; 2], [width, height]: [usize; 2]) {
        for row in 0..height {
            let start = (from[1] + row) * self.width + from[0];
            self.pixels.copy_within(start..start + width, (to[1] + row) * self.width + to[0]);
        }
    }
}

/// In single precision and truncated, as the reference does it.
fn blend(over: u8, under: u8, alpha: u8) -> u8 {
    let [over, under, alpha] = [over, under, alpha].map(|value| f32::from(value) / 255.0);
    (255.0 * (alpha * over + (1.0 - alpha) * under)) as u8
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_shortcuts_for_clear_and_solid_pixels_equal_the_blend() {
        for value in 0..=u8::MAX {
            assert_eq!((blend(value, 77, u8::MAX), blend(77, value, 0)), (value, value));
        }
    }
}
