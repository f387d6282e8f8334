//! Recognising a tile under any light, by the shape of its brightness and of its colour.
//!
//! Dimming, tinting and washing out change a tile's mean and contrast, so the mean is removed and the contrast is
//! fitted. Brightness and colour are fitted apart: grey noise spoils only the first, and a grey filter only the second.

use fused_nn::Matrix;
use serde::{Deserialize, Serialize};

/// The variance that rounding to bytes leaves in a value.
const ROUNDING: f32 = 0.15;
/// A noiseless tile is new if the best fit leaves this much variance in a value, and this fraction of the tile's own.
const MISFIT: (f32, f32) = (1.0, 0.002);
/// A match must leave less than this fraction of the cost of no match, which noise alone rarely achieves.
const CONVINCING: f32 = 0.7;

/// The best fit to one tile.
#[derive(Clone, Copy)]
pub struct Match {
    /// The known tile, unless this one is flat or lost in noise.
    pub index: Option<usize>,
    /// The tile's contrast relative to the known one's.
    pub gain: f32,
    /// More is left unexplained than rounding accounts for.
    pub misfit: bool,
    /// The colour varies within the tile.
    pub coloured: bool,
}

/// The known tiles, as RGB bytes.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(from = "Vec<Vec<u8>>", into = "Vec<Vec<u8>>")]
pub struct Patterns {
    tiles: Vec<Vec<u8>>,
    /// Their unit patterns of brightness and of colour.
    units: [Matrix; 2],
    /// The lengths that were divided out.
    lengths: [Vec<f32>; 2],
}

/// The mean-free brightness of each tile, and its two colour differences.
fn planes<'a>(tiles: impl Iterator<Item = &'a [u8]>) -> [Vec<f32>; 2] {
    let mut brightness = Vec::new();
    let mut colour = Vec::new();
    let centre = |values: &mut [f32]| {
        let mean = sum(values, |x| x) / values.len() as f32;
        values.iter_mut().for_each(|x| *x -= mean);
    };
    for tile in tiles {
        let pixels = tile.as_chunks::<3>().0;
        let start = brightness.len();
        brightness.extend(pixels.iter().map(|p| p.map(f32::from)).map(|[r, g, b]| 0.299 * r + 0.587 * g + 0.114 * b));
        for channel in [0, 2] {
            let from = colour.len();
            colour.extend(pixels.iter().zip(&brightness[start..]).map(|(p, grey)| f32::from(p[channel]) - grey));
            centre(&mut colour[from..]);
        }
        centre(&mut brightness[start..]);
    }
    [brightness, colour]
}

/// Sums in eight lanes, which the compiler vectorises.
fn sum(values: &[f32], term: impl Fn(f32) -> f32) -> f32 {
    let (whole, rest) = values.as_chunks::<8>();
    let mut lanes = [0.0; 8];
    whole.iter().for_each(|values| (0..8).for_each(|i| lanes[i] += term(values[i])));
    lanes.into_iter().chain(rest.iter().map(|x| term(*x))).sum()
}

impl From<Vec<Vec<u8>>> for Patterns {
    fn from(tiles: Vec<Vec<u8>>) -> Self {
        let mut patterns = Self::default();
        for (part, mut plane) in planes(tiles.iter().map(Vec::as_slice)).into_iter().enumerate() {
            let width = (plane.len() / tiles.len().max(1)).max(1);
            for pattern in plane.chunks_exact_mut(width) {
                // What varies no more than rounding is no pattern, and must not be magnified into one.
                let energy = sum(pattern, |x| x * x);
                let length = if energy > 2.0 * ROUNDING * width as f32 { energy.sqrt() } else { f32::INFINITY };
                pattern.iter_mut().for_each(|x| *x /= length);
                patterns.lengths[part].push(length);
            }
            patterns.units[part] = Matrix::from_columns(&plane, width);
        }
        Self { tiles, ..patterns }
    }
}

impl From<Patterns> for Vec<Vec<u8>> {
    fn from(patterns: Patterns) -> Self {
        patterns.tiles
    }
}

impl Patterns {
    pub fn tiles(&self) -> &[Vec<u8>] {
        &self.tiles
    }

    pub fn has_colour(&self) -> bool {
        self.lengths[1].iter().any(|length| length.is_finite())
    }

    pub fn add(&mut self, tile: &[u8]) {
        self.tiles.push(tile.into());
        *self = Self::from(std::mem::take(&mut self.tiles));
    }

    /// The best fit to each of `tiles`, which are as large as the known ones.
    pub fn find(&self, tiles: &[&[u8]]) -> Vec<Match> {
        let planes = planes(tiles.iter().copied());
        let known = self.tiles.len();
        let widths = planes.each_ref().map(|plane| plane.len() / tiles.len());
        let dots = [0, 1].map(|part| if known > 0 { self.units[part].multiply(&planes[part]) } else { Vec::new() });
        let floors = widths.map(|width| ROUNDING * width as f32);
        let best_fit = |tile: usize| {
            let energies = [0, 1].map(|part| sum(&planes[part][tile * widths[part]..][..widths[part]], |x| x * x));
            let cost = |left: [f32; 2]| (left[0] + floors[0]) * (left[1] + floors[1]);
            let mut least = CONVINCING * cost(energies);
            let mut index = None;
            let mut unexplained = energies;
            for at in 0..known {
                let left =
                    [0, 1].map(|part| (energies[part] - dots[part][tile * known + at].max(0.0).powi(2)).max(0.0));
                if cost(left) < least {
                    least = cost(left);
                    index = Some(at);
                    unexplained = left;
                }
            }
            let tolerated = |part: usize| MISFIT.0 * widths[part] as f32 + MISFIT.1 * energies[part];
            Match {
                index,
                gain: index.map_or(0.0, |at| dots[0][tile * known + at] / self.lengths[0][at]),
                misfit: (0..2).any(|part| unexplained[part] > tolerated(part)),
                coloured: energies[1] > 2.0 * floors[1],
            }
        };
        (0..tiles.len()).map(best_fit).collect()
    }
}
