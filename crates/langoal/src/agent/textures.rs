//! Telling frames that are drawn with other tiles than the agent has learned.

use std::collections::HashSet;

use grid_world::Tiling;

use super::Agent;
use crate::{Error, Observation, Result};

/// A tile whose brightness correlates so well with a known one's is that tile, under any light.
const LEAST_CORRELATION: f32 = 0.9;
/// A tile whose brightness varies less than this has no pattern to compare.
const LEAST_DEVIATION: f32 = 1.0;

/// The brightness of each tile of the map, with the agent's own left out.
fn tiles(image: &[u8], width: usize, tiling: Tiling) -> Vec<Vec<u16>> {
    let Tiling { side, columns, rows, .. } = tiling;
    let pixels = image.as_chunks::<3>().0;
    let tile = |cell: usize| {
        let corner = cell / columns * side * width + cell % columns * side;
        let pixel = |at: usize| pixels[corner + at / side * width + at % side];
        (0..side * side).map(|at| pixel(at).map(u16::from).iter().sum()).collect()
    };
    (0..columns * rows).filter(|&cell| cell != rows / 2 * columns + columns / 2).map(tile).collect()
}

/// A tile's brightness with a mean of zero and a length of one, unless it is flat.
fn pattern(tile: &[u16]) -> Option<Vec<f32>> {
    let count = tile.len() as f32;
    let mean = tile.iter().copied().map(f32::from).sum::<f32>() / count;
    let centred = || tile.iter().map(|&value| f32::from(value) - mean);
    let length = centred().map(|x| x * x).sum::<f32>().sqrt();
    (length > 3.0 * LEAST_DEVIATION * count.sqrt()).then(|| centred().map(|x| x / length).collect())
}

impl Agent {
    /// Refuses a frame that shows none of the codebook's tiles. It returns whether the frame settles the matter,
    /// which one that is blank or lost in noise does not.
    pub(crate) fn check_textures(&self, observation: &Observation) -> Result<bool> {
        let (Some(codebook), Some(tiling), Some(shape)) = (&self.codebook, self.spec.tiling, self.spec.space.image())
        else {
            return Ok(true);
        };
        let image = self.spec.pack(observation)?.image;
        let seen = tiles(&image, shape.width, tiling);
        let read = tiles(&codebook.draw(&codebook.read(&image).codes), shape.width, tiling);
        let is_noisy = 2 * seen.iter().collect::<HashSet<_>>().len() > seen.len();
        let correlations = seen.iter().zip(&read).filter_map(|(seen, read)| {
            let read = pattern(read).unwrap_or_default();
            Some(pattern(seen)?.iter().zip(read).map(|(a, b)| a * b).sum::<f32>())
        });
        let correlations: Vec<f32> = correlations.collect();
        if is_noisy || 2 * correlations.len() < seen.len() {
            return Ok(false);
        }
        Error::require(correlations.iter().any(|&correlation| correlation > LEAST_CORRELATION), || {
            let own = match (&self.config.textures, self.spec.is_crafter()) {
                (Some(folder), true) => format!(", which are those in {}", folder.display()),
                (None, true) => ", which are the built-in ones: in Python, use `textures=\"built-in\"`".into(),
                (_, false) => String::new(),
            };
            format!("this frame is drawn with other textures than the agent was trained on{own}")
        })?;
        Ok(true)
    }
}
