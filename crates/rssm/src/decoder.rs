//! From a state back to an observation.

use std::ops::Range;

use candle_core::{DType, Tensor};
use fused_nn::{Categorical, Codes, ConvDecoder, Copies, Inputs, Linear, Mlp, Params, Pass};
use obs_space::geometry::{MOVES, by_distance, distances, neighbour};

use crate::{Error, Field, Result, RssmConfig, Space};

/// The changes that a count can copy with.
const COUNT_STEPS: [i32; 5] = [0, 1, -1, 2, -2];

/// The decoder of one field of ids.
struct CodeHead {
    columns: Range<usize>,
    /// One layer, or for a grid two: a short vector for each cell, then that cell's logits.
    layers: Vec<Linear>,
    gates: Option<(Linear, Categorical)>,
    codes: Codes,
}

/// Where each slot of `field` can be copied from: the sources, the ways, and whether all slots share the gates.
fn copy_sources(field: &Field) -> (Vec<Option<(usize, i32)>>, usize, bool) {
    let slots = 0..field.values();
    match *field {
        // The view stays or scrolls by one cell, as a whole.
        Field::Grid { width, height, .. } => {
            let moved = |cell| MOVES.map(|offset| neighbour(width, height, cell, offset));
            let sources = slots.flat_map(|cell| [Some(cell)].into_iter().chain(moved(cell)));
            (sources.map(|source| source.map(|source| (source, 0))).collect(), 1 + MOVES.len(), true)
        }
        Field::Counts { .. } => {
            let sources = slots.flat_map(|slot| COUNT_STEPS.map(|step| Some((slot, step))).into_iter().chain([None]));
            (sources.collect(), COUNT_STEPS.len() + 1, false)
        }
        _ => (slots.flat_map(|slot| [Some((slot, 0)), None]).collect(), 2, false),
    }
}

impl CodeHead {
    fn new(params: &Params, config: &RssmConfig, field: &Field, first: usize) -> Result<Self> {
        let slots = field.values();
        let classes = field.classes().unwrap_or(1);
        let weights = match *field {
            Field::Grid { width, height, .. } if config.egocentric => {
                distances(width, height).map(|steps| by_distance(&[4.0, 1.5, 0.5, 0.25, 0.15, 0.1], steps)).collect()
            }
            _ => vec![if config.egocentric { 2.0 } else { 1.0 }; slots],
        };
        let layers = if matches!(field, Field::Grid { .. }) {
            let cells = Linear::new(&params.scope("cells"), config.hidden, slots * config.cell_width)?;
            vec![cells, Linear::new(params, config.cell_width, classes)?]
        } else {
            vec![Linear::new(params, config.hidden, slots * classes)?]
        };
        let (sources, ways, shared) = copy_sources(field);
        let copies = config.copy.then(|| Copies::new(sources, ways, shared, config.copy_strength));
        let codes = Codes::new(weights, classes, copies, params.backend())?;
        let mut gates = None;
        if config.copy {
            let linear = Linear::scaled(&params.scope("gates"), config.hidden, codes.gates(), 0.1)?;
            gates = Some((linear, Categorical::new(ways, 0.0, params.backend())?));
        }
        Ok(Self { columns: first..first + slots, layers, gates, codes })
    }

    fn own(&self, observation: &Inputs) -> Result<Tensor> {
        Ok(part(&observation.codes, "class ids")?.narrow(1, self.columns.start, self.columns.len())?)
    }

    /// The logits, and what to copy from with the gates.
    fn predict(&self, hidden: &Tensor, previous: &Inputs, pass: &Pass) -> Result<(Tensor, Option<(Tensor, Tensor)>)> {
        let logits = self.layers.iter().try_fold(hidden.clone(), |x, layer| layer.forward(&x, pass))?;
        let Some((linear, ways)) = &self.gates else { return Ok((logits, None)) };
        Ok((logits, Some((self.own(previous)?, ways.probs(&linear.forward(hidden, pass)?, pass)?))))
    }
}

fn part<'a>(part: &'a Option<Tensor>, name: &str) -> Result<&'a Tensor> {
    part.as_ref().ok_or_else(|| Error::Setting(format!("the observation has no {name}")))
}

pub(crate) struct Decoder {
    trunk: Mlp,
    codes: Vec<CodeHead>,
    dense: Option<Linear>,
    image: Option<ConvDecoder>,
}

impl Decoder {
    pub fn new(params: &Params, config: &RssmConfig, space: &Space) -> Result<Self> {
        let inputs = config.deter + config.stoch();
        let layers = if space.codes() + space.dense() > 0 { config.decoder_layers } else { 0 };
        let head = |(name, field, first)| CodeHead::new(&params.scope("field").scope(name), config, field, first);
        let dense = || Linear::new(&params.scope("dense"), config.hidden, space.dense());
        let image = |shape| ConvDecoder::new(&params.scope("image"), inputs, shape, config.conv_depth);
        Ok(Self {
            trunk: Mlp::new(params, inputs, config.hidden, layers)?,
            codes: space.coded().map(head).collect::<Result<_>>()?,
            dense: (space.dense() > 0).then(dense).transpose()?,
            image: space.image().map(image).transpose()?,
        })
    }

    /// The likeliest observation.
    pub fn mode(&self, features: &Tensor, previous: &Inputs, pass: &Pass) -> Result<Inputs> {
        let hidden = self.trunk.forward(features, pass)?;
        let mut codes = Vec::new();
        for head in &self.codes {
            let (logits, copied) = head.predict(&hidden, previous, pass)?;
            codes.push(head.codes.mode(&logits, copied.as_ref().map(|(ids, gates)| (ids, gates)), pass)?);
        }
        let image = |decoder: &ConvDecoder| -> Result<Tensor> {
            Ok(decoder.forward(features, pass)?.affine(255.0, 128.0)?.clamp(0f32, 255f32)?.to_dtype(DType::U8)?)
        };
        Ok(Inputs::new(
            (!codes.is_empty()).then(|| Tensor::cat(&codes, 1)).transpose()?,
            self.dense.as_ref().map(|linear| linear.forward(&hidden, pass)).transpose()?,
            self.image.as_ref().map(image).transpose()?,
        ))
    }

    /// L_x of Eq. 2 for each row: squared errors for numbers and pixels, cross-entropies for ids.
    pub fn loss(&self, features: &Tensor, previous: &Inputs, target: &Inputs, pass: &Pass) -> Result<Tensor> {
        let hidden = self.trunk.forward(features, pass)?;
        let mut losses = Vec::new();
        for head in &self.codes {
            let (logits, copied) = head.predict(&hidden, previous, pass)?;
            let copied = copied.as_ref().map(|(ids, gates)| (ids, gates));
            losses.push(head.codes.loss(&logits, copied, &head.own(target)?, pass)?);
        }
        if let Some(linear) = &self.dense {
            losses.push(pass.squared_error(&linear.forward(&hidden, pass)?, part(&target.dense, "numbers")?)?);
        }
        if let Some(decoder) = &self.image {
            let pixels = part(&target.image, "image")?.to_dtype(DType::F32)?.affine(1.0 / 255.0, -0.5)?;
            losses.push(pass.squared_error(&decoder.forward(features, pass)?, &pixels)?);
        }
        Ok(pass.concat(&losses)?.sum_keepdim(1)?)
    }
}
