//! Observations as environments give them, and packed as networks read them.

use fused_nn::{Backend, Inputs, to_vec};
use serde::{Deserialize, Serialize};

use crate::{Error, Field, Result, Space};

#[derive(Clone, Debug, PartialEq)]
enum Values {
    Numbers(Vec<f32>),
    Bytes(Vec<u8>),
}

/// A value for each field of a [`Space`], in any order.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Observation {
    fields: Vec<(String, Vec<usize>, Values)>,
}

impl Observation {
    /// An observation with no fields yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a [`Field::Vector`]. Networks read its symlog, so it needs no scaling.
    pub fn with_numbers(mut self, name: &str, values: impl Into<Vec<f32>>) -> Self {
        let values = values.into();
        self.fields.push((name.into(), vec![values.len()], Values::Numbers(values)));
        self
    }

    /// Adds a field of ids, counts or pixels, with the outermost dimension first.
    pub fn with_bytes(mut self, name: &str, shape: &[usize], values: impl Into<Vec<u8>>) -> Self {
        self.fields.push((name.into(), shape.into(), Values::Bytes(values.into())));
        self
    }

    /// The values of a vector field.
    pub fn numbers(&self, name: &str) -> Option<&[f32]> {
        if let Some((.., Values::Numbers(values))) = self.field(name) { Some(values) } else { None }
    }

    /// The values of any other field.
    pub fn bytes(&self, name: &str) -> Option<&[u8]> {
        if let Some((.., Values::Bytes(values))) = self.field(name) { Some(values) } else { None }
    }

    /// The name and shape of each field.
    pub fn shapes(&self) -> impl Iterator<Item = (&str, &[usize])> {
        self.fields.iter().map(|(name, shape, _)| (name.as_str(), shape.as_slice()))
    }

    fn field(&self, name: &str) -> Option<&(String, Vec<usize>, Values)> {
        self.fields.iter().find(|field| field.0 == name)
    }
}

/// One observation in the three parts of [`Inputs`].
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Frame {
    /// The categorical, count and grid fields, in order.
    pub codes: Vec<u8>,
    /// The symlog of the vector fields, in order.
    pub dense: Vec<f32>,
    /// The image.
    pub image: Vec<u8>,
}

impl Frame {
    /// A frame of class ids alone.
    pub fn of_codes(codes: Vec<u8>) -> Self {
        Self { codes, ..Self::default() }
    }

    /// Checks `observation` against `space`, with an error that names the field at fault.
    pub fn pack(space: &Space, observation: &Observation) -> Result<Self> {
        let mut frame = Self::default();
        for (name, field) in space.fields() {
            let wrong = |problem: &str| Error::Setting(format!("the observation's field `{name}` {problem}"));
            let (_, shape, values) = observation.field(name).ok_or_else(|| wrong("is missing"))?;
            let count = match values {
                Values::Numbers(values) => values.len(),
                Values::Bytes(values) => values.len(),
            };
            let expected = field.shape();
            if *shape != expected || count != field.values() {
                let found = if *shape == expected { vec![count] } else { shape.clone() };
                return Err(Error::Shape { what: name.clone(), expected, found });
            }
            match (field, values) {
                (Field::Vector { .. }, Values::Numbers(values)) => {
                    if let Some(value) = values.iter().find(|value| !value.is_finite()) {
                        return Err(wrong(&format!("holds {value}")));
                    }
                    frame.dense.extend(values.iter().map(|x| x.abs().ln_1p().copysign(*x)));
                }
                (Field::Vector { .. }, _) => return Err(wrong("must be given with `with_numbers`")),
                (_, Values::Numbers(_)) => return Err(wrong("must be given with `with_bytes`")),
                (_, Values::Bytes(values)) => match field.classes() {
                    Some(classes) if values.iter().any(|&id| usize::from(id) >= classes) => {
                        let most = values.iter().max().unwrap_or(&0);
                        return Err(wrong(&format!("holds {most}, but its values must be below {classes}")));
                    }
                    Some(_) => frame.codes.extend(values),
                    None => frame.image.clone_from(values),
                },
            }
        }
        Error::require(observation.fields.len() == space.fields().len(), || {
            let names: Vec<_> = observation.fields.iter().map(|field| &field.0).collect();
            format!("the observation has the fields {names:?}, which are more than its space has")
        })?;
        Ok(frame)
    }

    /// Checks that the parts have the lengths of `space`'s.
    pub fn check(&self, space: &Space) -> Result<()> {
        let expected = [space.codes(), space.dense(), space.image().map_or(0, |image| image.values())];
        Error::same_shape("a frame's parts", &[self.codes.len(), self.dense.len(), self.image.len()], &expected)
    }

    /// The inverse of [`pack`](Self::pack).
    pub fn unpack(&self, space: &Space) -> Observation {
        let mut codes = self.codes.iter().copied();
        let mut dense = self.dense.iter();
        space.fields().iter().fold(Observation::new(), |observation, (name, field)| match field {
            Field::Vector { size } => {
                let values = dense.by_ref().take(*size).map(|x| x.abs().exp_m1().copysign(*x));
                observation.with_numbers(name, values.collect::<Vec<_>>())
            }
            Field::Image { .. } => observation.with_bytes(name, &field.shape(), &self.image[..]),
            _ => observation.with_bytes(name, &field.shape(), codes.by_ref().take(field.values()).collect::<Vec<_>>()),
        })
    }

    /// `frames` on the device, a row each.
    pub fn batch(frames: &[Self], backend: &Backend) -> Result<Inputs> {
        let mut all = Self::default();
        for frame in frames {
            all.codes.extend(&frame.codes);
            all.dense.extend(&frame.dense);
            all.image.extend(&frame.image);
        }
        all.into_inputs(frames.len(), backend)
    }

    /// The values of `rows` appended frames, on the device.
    pub fn into_inputs(self, rows: usize, backend: &Backend) -> Result<Inputs> {
        Ok(Inputs::new(
            (!self.codes.is_empty()).then(|| backend.matrix(self.codes, rows)).transpose()?,
            (!self.dense.is_empty()).then(|| backend.matrix(self.dense, rows)).transpose()?,
            (!self.image.is_empty()).then(|| backend.matrix(self.image, rows)).transpose()?,
        ))
    }

    /// The values of a batch of one row.
    pub fn from_inputs(inputs: &Inputs) -> Result<Self> {
        Ok(Self {
            codes: inputs.codes.as_ref().map(to_vec).transpose()?.unwrap_or_default(),
            dense: inputs.dense.as_ref().map(to_vec).transpose()?.unwrap_or_default(),
            image: inputs.image.as_ref().map(to_vec).transpose()?.unwrap_or_default(),
        })
    }
}
