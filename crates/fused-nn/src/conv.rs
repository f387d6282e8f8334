//! Strided convolutions on channels-last images, each a rearrangement of pixels around one product.

use std::sync::Arc;

use candle_core::{DType, Tensor};
use serde::{Deserialize, Serialize};

use crate::{
    Dense, Error, Linear, NormSilu, Params, Pass, Result, host,
    kernels::{math, vectorized},
};

const KERNEL: usize = 4;
const TAPS: usize = KERNEL * KERNEL;

/// The size of an image stored row by row, with a pixel's channels together.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ImageShape {
    /// Rows.
    pub height: usize,
    /// Columns.
    pub width: usize,
    /// Values a pixel.
    pub channels: usize,
}

impl ImageShape {
    /// The number of values in an image.
    pub fn values(&self) -> usize {
        self.height * self.width * self.channels
    }

    /// This shape, then that after each of up to four halvings, which stop at 4 pixels or an odd side.
    fn pyramid(self, depth: usize) -> Vec<Self> {
        let mut levels = vec![self];
        for level in 0..4 {
            let Self { height, width, .. } = levels[level];
            if height % 2 == 1 || width % 2 == 1 || height.min(width) <= 4 {
                break;
            }
            levels.push(Self { height: height / 2, width: width / 2, channels: depth << level });
        }
        levels
    }
}

/// The 4×4 windows at stride 2 of one image size.
#[derive(Clone)]
struct Windows {
    /// For each window and tap, its pixel; one past the last for the zero padding.
    pixels: Arc<[u32]>,
    index: Tensor,
    shape: ImageShape,
}

impl Windows {
    fn new(shape: ImageShape, params: &Params) -> Result<Self> {
        let ImageShape { height, width, .. } = shape;
        let pixel = |at: usize| {
            let window = at / TAPS;
            let tap = at % TAPS;
            let y = (window / (width / 2) * 2 + tap / KERNEL).wrapping_sub(1);
            let x = (window % (width / 2) * 2 + tap % KERNEL).wrapping_sub(1);
            (if y < height && x < width { y * width + x } else { height * width }) as u32
        };
        let pixels: Arc<[u32]> = (0..height * width / 4 * TAPS).map(pixel).collect();
        Ok(Self { index: Tensor::new(&pixels[..], params.backend().device())?, pixels, shape })
    }

    /// Images to windows if `unfold`, else its transpose: windows summed into images.
    fn rearrange(&self, from: &[f32], unfold: bool) -> Vec<f32> {
        let channels = self.shape.channels;
        let image = self.shape.values();
        let windows = self.pixels.len() * channels;
        let (from_width, to_width) = if unfold { (image, windows) } else { (windows, image) };
        let mut to = vec![0.0; from.len() / from_width * to_width];
        vectorized!(for (to, from) in to.chunks_exact_mut(to_width).zip(from.chunks_exact(from_width)) {
            // The taps in one row of a window are adjacent pixels, less the padding at either end.
            for (row, pixels) in self.pixels.as_chunks::<KERNEL>().0.iter().enumerate() {
                let is_inside = |pixel: u32| (pixel as usize) * channels < image;
                if !is_inside(pixels[1]) {
                    continue;
                }
                let first = usize::from(!is_inside(pixels[0]));
                let end = KERNEL - usize::from(!is_inside(pixels[KERNEL - 1]));
                let tap = (row * KERNEL + first) * channels;
                let pixel = pixels[first] as usize * channels;
                let (to_at, from_at) = if unfold { (tap, pixel) } else { (pixel, tap) };
                math::add(&mut to[to_at..][..(end - first) * channels], &from[from_at..]);
            }
        });
        to
    }

    fn forward(&self, x: &Tensor, unfold: bool, pass: &Pass) -> Result<Tensor> {
        let rows = x.dim(0)?;
        let channels = self.shape.channels;
        let pixels = self.shape.height * self.shape.width;
        if !pass.fused() {
            let x = x.reshape((rows, (), channels))?;
            let y = if unfold {
                x.pad_with_zeros(1, 0, 1)?.contiguous()?.index_select(&self.index, 1)?
            } else {
                let zeros = Tensor::zeros((rows, pixels + 1, channels), DType::F32, x.device())?;
                zeros.index_add(&self.index, &x, 1)?.narrow(1, 0, pixels)?
            };
            return Ok(y.reshape((rows, ()))?);
        }
        let windows = self.clone();
        let kept = x.clone();
        pass.derive(self.rearrange(&host::read(x)?, unfold), rows, &[x], move |grad, sink| {
            sink.input(&kept, windows.rearrange(&grad, !unfold));
            Ok(())
        })
    }
}

/// Convolutions that halve an image up to four times, doubling the channels from `depth`.
pub struct ConvEncoder {
    layers: Vec<(Windows, Dense)>,
    shape: ImageShape,
    width: usize,
}

impl ConvEncoder {
    /// An encoder for images of `shape`.
    pub fn new(params: &Params, shape: ImageShape, depth: usize) -> Result<Self> {
        let levels = shape.pyramid(depth);
        let layer = |(i, pair): (usize, &[ImageShape])| {
            Ok((
                Windows::new(pair[0], params)?,
                Dense::new(&params.scope(i), TAPS * pair[0].channels, pair[1].channels)?,
            ))
        };
        let layers = levels.windows(2).enumerate().map(layer).collect::<Result<_>>()?;
        Ok(Self { layers, shape, width: levels[levels.len() - 1].values() })
    }

    /// The number of columns that come out.
    pub fn width(&self) -> usize {
        self.width
    }

    /// `u8` images `[N, values]` to `[N, width]`.
    pub fn forward(&self, images: &Tensor, pass: &Pass) -> Result<Tensor> {
        Error::same_shape("the images", images.dims(), &[images.dim(0)?.max(1), self.shape.values()])?;
        let x = images.to_dtype(DType::F32)?.affine(1.0 / 255.0, -0.5)?;
        self.layers.iter().try_fold(x, |x, (windows, dense)| dense.forward(&windows.forward(&x, true, pass)?, pass))
    }
}

/// The mirror image of [`ConvEncoder`], from a vector to an image.
pub struct ConvDecoder {
    input: Linear,
    layers: Vec<(NormSilu, Linear, Windows)>,
}

impl ConvDecoder {
    /// A decoder from `inputs` columns to images of `shape`.
    pub fn new(params: &Params, inputs: usize, shape: ImageShape, depth: usize) -> Result<Self> {
        let levels = shape.pyramid(depth);
        let layer = |(i, pair): (usize, &[ImageShape])| {
            let params = params.scope(i);
            let from = pair[1].channels;
            // Four windows overlap on each pixel, so half the usual scale keeps the variance.
            let linear = Linear::scaled(&params, from, TAPS * pair[0].channels, 0.5)?;
            Ok((NormSilu::new(&params, from)?, linear, Windows::new(pair[0], &params)?))
        };
        let input = Linear::new(&params.scope("input"), inputs, levels[levels.len() - 1].values())?;
        Ok(Self { input, layers: levels.windows(2).enumerate().rev().map(layer).collect::<Result<_>>()? })
    }

    /// `[N, inputs]` to `[N, values]`, where -0.5 is black and 0.5 is white.
    pub fn forward(&self, x: &Tensor, pass: &Pass) -> Result<Tensor> {
        self.layers.iter().try_fold(self.input.forward(x, pass)?, |x, (norm, linear, windows)| {
            windows.forward(&linear.forward(&norm.forward(&x, pass)?, pass)?, false, pass)
        })
    }
}
