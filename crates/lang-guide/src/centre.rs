//! Centring the embeddings of an encoder that finds all texts alike, so that one threshold suits every encoder.

use serde::{Deserialize, Serialize};

use crate::{Error, Result, TextEncoder, cosine};

/// Texts with nothing in common.
const UNRELATED: [&str; 10] = [
    "collect wood",
    "defeat zombie",
    "drink water",
    "eat plant",
    "make iron sword",
    "move left",
    "no operation",
    "place table",
    "read a book",
    "wake up",
];
/// An encoder is centred if no two samples have a cosine below this. all-MiniLM-L6-v2's least is near 0, and e5's 0.7.
const HIGH_FLOOR: f32 = 0.2;

/// What an encoder's embeddings have in common, or nothing if unrelated texts already have cosines near zero.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Centre(Vec<f32>);

/// The embeddings of `texts`, checked.
pub(crate) fn encode(encoder: &dyn TextEncoder, texts: &[impl AsRef<str>]) -> Result<Vec<Vec<f32>>> {
    let vectors = encoder.encode(&texts.iter().map(AsRef::as_ref).collect::<Vec<_>>())?;
    let is_unit = |vector: &Vec<f32>| vector.len() == encoder.dim() && (dot(vector, vector) - 1.0).abs() < 0.01;
    if vectors.len() != texts.len() || !vectors.iter().all(is_unit) {
        let width = encoder.dim();
        return Err(Error::Config(format!(
            "the text encoder must give one unit vector of {width} numbers for each text"
        )));
    }
    Ok(vectors)
}

pub(crate) fn dot(a: &[f32], b: &[f32]) -> f32 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

impl Centre {
    /// The mean of some of `encoder`'s `vectors` and of its embeddings of unrelated texts, if they are all alike.
    pub fn of(encoder: &dyn TextEncoder, vectors: &[Vec<f32>]) -> Result<Self> {
        let are_alike = |all: &[Vec<f32>]| all.iter().all(|a| all.iter().all(|b| dot(a, b) > HIGH_FLOOR));
        if !are_alike(vectors) {
            return Ok(Self::default());
        }
        let mut samples = Vec::new();
        // A small vocabulary gives every text that it does not know the same embedding.
        for vector in vectors.iter().cloned().chain(encode(encoder, &UNRELATED)?) {
            if !samples.contains(&vector) {
                samples.push(vector);
            }
        }
        if samples.len() < 2 || !are_alike(&samples) {
            return Ok(Self::default());
        }
        let mean = |at: usize| samples.iter().map(|sample| sample[at]).sum::<f32>() / samples.len() as f32;
        Ok(Self((0..encoder.dim()).map(mean).collect()))
    }

    /// The unit vector from the centre towards `vector`.
    pub fn remove_from(&self, vector: Vec<f32>) -> Vec<f32> {
        if self.0.len() != vector.len() {
            return vector;
        }
        let rest: Vec<f32> = vector.iter().zip(&self.0).map(|(own, common)| own - common).collect();
        let length = dot(&rest, &rest).sqrt().max(1e-12);
        rest.iter().map(|x| x / length).collect()
    }
}

/// For each of `texts`, its cosine with each of `others`. If `encoder` finds even unrelated texts alike, as e5 does, its
/// embeddings are centred first.
pub fn cosines(
    encoder: &dyn TextEncoder,
    texts: &[impl AsRef<str>],
    others: &[impl AsRef<str>],
) -> Result<Vec<Vec<f32>>> {
    let others = encode(encoder, others)?;
    let centre = Centre::of(encoder, &others)?;
    let others: Vec<_> = others.into_iter().map(|vector| centre.remove_from(vector)).collect();
    let row = |own: Vec<f32>| others.iter().map(|other| cosine(&own, other)).collect();
    Ok(encode(encoder, texts)?.into_iter().map(|vector| row(centre.remove_from(vector))).collect())
}
