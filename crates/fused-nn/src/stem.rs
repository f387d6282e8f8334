//! A network's first layer, over any mix of class ids, numbers and an image.

use std::ops::Range;

use candle_core::Tensor;

use crate::{ConvEncoder, Error, Features, ImageShape, Linear, Lookup, NormSilu, Params, Pass, Result};

/// What a [`Stem`] reads.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct InputShape {
    /// The features of the class ids; empty for none.
    pub features: Features,
    /// How many numbers.
    pub dense: usize,
    /// The image, and the channels of its first convolution.
    pub image: Option<(ImageShape, usize)>,
}

/// A batch of inputs, one to a row.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Inputs {
    /// Class ids, `u8`.
    pub codes: Option<Tensor>,
    /// Numbers, `f32`.
    pub dense: Option<Tensor>,
    /// An image, `u8`.
    pub image: Option<Tensor>,
}

impl Inputs {
    /// Inputs from their parts.
    pub fn new(codes: Option<Tensor>, dense: Option<Tensor>, image: Option<Tensor>) -> Self {
        Self { codes, dense, image }
    }

    fn parts(&self) -> [&Option<Tensor>; 3] {
        [&self.codes, &self.dense, &self.image]
    }

    fn map(&self, change: impl Fn(&Tensor) -> candle_core::Result<Tensor>) -> Result<Self> {
        let [codes, dense, image] = self.parts().map(|part| part.as_ref().map(&change).transpose());
        Ok(Self { codes: codes?, dense: dense?, image: image? })
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.parts().into_iter().flatten().next().and_then(|part| part.dims().first().copied()).unwrap_or(0)
    }

    /// A range of the rows.
    pub fn slice(&self, range: Range<usize>) -> Result<Self> {
        self.map(|part| part.narrow(0, range.start, range.len()))
    }

    /// The given rows, in the given order.
    pub fn select(&self, rows: &[u32]) -> Result<Self> {
        self.map(|part| part.contiguous()?.index_select(&Tensor::new(rows, part.device())?, 0))
    }

    /// Batches one above the other.
    pub fn stack<'a>(batches: impl IntoIterator<Item = &'a Self> + Clone) -> Result<Self> {
        let [codes, dense, image] = [0, 1, 2].map(|at| {
            let parts: Vec<_> = batches.clone().into_iter().filter_map(|batch| batch.parts()[at].as_ref()).collect();
            (!parts.is_empty()).then(|| Tensor::cat(&parts, 0)).transpose()
        });
        Ok(Self { codes: codes?, dense: dense?, image: image? })
    }

    /// These inputs with more numbers after their own.
    pub fn with(&self, more: &[&Tensor], pass: &Pass) -> Result<Self> {
        let parts: Vec<_> = self.dense.iter().chain(more.iter().copied()).collect();
        Ok(Self { dense: (!parts.is_empty()).then(|| pass.concat(&parts)).transpose()?, ..self.clone() })
    }
}

/// Projects each kind of input, adds the results, and applies RMS norm and SiLU.
pub struct Stem {
    codes: Option<Lookup>,
    dense: Option<Linear>,
    image: Option<(ConvEncoder, Linear)>,
    norm: NormSilu,
}

fn given<'a>(part: &'a Option<Tensor>, name: &str) -> Result<&'a Tensor> {
    part.as_ref().ok_or_else(|| Error::Setting(format!("the inputs have no {name}")))
}

impl Stem {
    /// A layer from `shape` to `outputs` columns.
    pub fn new(params: &Params, shape: &InputShape, outputs: usize) -> Result<Self> {
        let image = |(image, depth)| {
            let encoder = ConvEncoder::new(&params.scope("conv"), image, depth)?;
            Linear::new(&params.scope("image"), encoder.width(), outputs).map(|linear| (encoder, linear))
        };
        Ok(Self {
            codes: (shape.features.width() > 0).then(|| Lookup::new(params, &shape.features, outputs)).transpose()?,
            dense: (shape.dense > 0).then(|| Linear::new(params, shape.dense, outputs)).transpose()?,
            image: shape.image.map(image).transpose()?,
            norm: NormSilu::new(params, outputs)?,
        })
    }

    /// `[N, outputs]`.
    pub fn forward(&self, inputs: &Inputs, pass: &Pass) -> Result<Tensor> {
        if let (None, Some(linear), None) = (&self.codes, &self.dense, &self.image) {
            return linear.forward_into(&self.norm, given(&inputs.dense, "numbers")?, pass);
        }
        let mut parts = Vec::new();
        if let Some(lookup) = &self.codes {
            parts.push(lookup.forward(given(&inputs.codes, "class ids")?, pass)?);
        }
        if let Some(linear) = &self.dense {
            parts.push(linear.forward(given(&inputs.dense, "numbers")?, pass)?);
        }
        if let Some((encoder, linear)) = &self.image {
            parts.push(linear.forward(&encoder.forward(given(&inputs.image, "image")?, pass)?, pass)?);
        }
        let last = parts.pop().ok_or_else(|| Error::Setting("a network needs at least one input".into()))?;
        self.norm.forward(&parts.iter().try_fold(last, |total, part| pass.add(&total, part))?, pass)
    }
}
