//! An environment's picture of itself, for people.

use crate::{Error, Result};

/// The most pixels along a side.
const MOST_SIDE: usize = 1 << 14;

/// A picture from [`Env::render`](crate::Env::render).
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Rendering {
    size: [usize; 2],
    pixels: Vec<[u8; 3]>,
}

impl Rendering {
    /// A picture of 1 to 16,384 pixels a side, from their red, green and blue, rows first.
    pub fn new([width, height]: [usize; 2], rgb: &[u8]) -> Result<Self> {
        if ![width, height].iter().all(|side| (1..=MOST_SIDE).contains(side)) || rgb.len() != 3 * width * height {
            let bytes = rgb.len();
            let problem =
                format!("{bytes} bytes are no picture of {width}×{height}, with 1 to {MOST_SIDE} pixels a side");
            return Err(Error::env(problem));
        }
        Ok(Self { size: [width, height], pixels: rgb.as_chunks().0.into() })
    }

    /// The width and the height.
    pub fn size(&self) -> [usize; 2] {
        self.size
    }

    /// The pixels, rows first.
    pub fn pixels(&self) -> &[[u8; 3]] {
        &self.pixels
    }

    /// This picture with a longer side of `side` pixels. Each is the mean of those that it covers.
    pub fn fitted(&self, side: usize) -> Self {
        let [width, height] = self.size;
        let size = self.size.map(|own| (own * side.min(MOST_SIDE) / width.max(height)).max(1));
        let covered =
            |at: usize, old: usize, new: usize| at * old / new..((at + 1) * old / new).max(at * old / new + 1);
        let pixel = |at: usize| {
            let columns = covered(at % size[0], width, size[0]);
            let rows = covered(at / size[0], height, size[1]);
            let count = rows.len() * columns.len();
            let pixels = rows.flat_map(|row| &self.pixels[row * width..][columns.clone()]);
            let sums = pixels.fold([0; 3], |sums, pixel| [0, 1, 2].map(|at| sums[at] + usize::from(pixel[at])));
            sums.map(|sum| (sum / count) as u8)
        };
        Self { size, pixels: (0..size[0] * size[1]).map(pixel).collect() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_thin_line_survives_shrinking_and_an_enlarged_picture_stays_sharp() -> Result<()> {
        let line = Rendering::new([4, 2], &[[0; 3], [200; 3], [0; 3], [0; 3]].repeat(2).concat())?;
        assert_eq!(line.fitted(2).pixels(), [[100; 3], [0; 3]]);
        assert_eq!(line.fitted(8).fitted(4), line);
        assert!(Rendering::new([4, 2], &[0; 23]).is_err());
        Ok(())
    }
}
