//! The captions and goals that an agent has met, with their embeddings.

use lang_guide::{TextEncoder, cosine};
use serde::{Deserialize, Serialize};

use crate::{Error, Result};

/// The captions that follow the deeds.
const OTHER_CAPTIONS: [&str; 5] = ["move left", "move right", "move up", "move down", "no operation"];
/// Past this many texts, a new goal counts as the nearest known one.
const MOST_TEXTS: usize = 8192;
/// A goal is cut to this many bytes.
const LONGEST_TEXT: usize = 256;

/// A text's place in the vocabulary. The deeds come first, in their own order.
pub(crate) type TextId = u16;

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Vocabulary {
    deeds: usize,
    /// An orthonormal basis of the captions' span, or nothing if embeddings are kept whole. Coordinates in it are
    /// far shorter than an embedding, and have the same dot product with every caption.
    basis: Vec<Vec<f32>>,
    texts: Vec<String>,
    embeddings: Vec<Vec<f32>>,
}

pub(crate) fn dot(a: &[f32], b: &[f32]) -> f32 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

fn encode(encoder: &dyn TextEncoder, texts: &[&str]) -> Result<Vec<Vec<f32>>> {
    let vectors = encoder.encode(texts)?;
    let is_unit = |vector: &Vec<f32>| vector.len() == encoder.dim() && (dot(vector, vector) - 1.0).abs() < 0.01;
    Error::require(vectors.len() == texts.len() && vectors.iter().all(is_unit), || {
        format!("the text encoder must give one unit vector of {} numbers for each text", encoder.dim())
    })?;
    Ok(vectors)
}

impl Vocabulary {
    pub fn new(deeds: &[String], encoder: &dyn TextEncoder, compress: bool) -> Result<Self> {
        let names = deeds.iter().map(|deed| deed.replace('_', " "));
        let texts: Vec<String> = names.chain(OTHER_CAPTIONS.map(String::from)).collect();
        let whole = encode(encoder, &texts.iter().map(String::as_str).collect::<Vec<_>>())?;
        let mut basis: Vec<Vec<f32>> = Vec::new();
        for mut rest in whole.iter().filter(|_| compress).cloned() {
            for axis in &basis {
                let along = dot(&rest, axis);
                rest.iter_mut().zip(axis).for_each(|(x, axis)| *x -= along * axis);
            }
            let length = dot(&rest, &rest).sqrt();
            basis.extend((length > 1e-2).then(|| rest.iter().map(|x| x / length).collect()));
        }
        let mut vocabulary = Self { deeds: deeds.len(), basis, texts, embeddings: Vec::new() };
        vocabulary.embeddings = whole.into_iter().map(|vector| vocabulary.project(vector)).collect();
        Ok(vocabulary)
    }

    /// Whether a vocabulary from a file is whole, and is for this many deeds.
    pub fn fits(&self, deeds: usize) -> bool {
        self.deeds == deeds
            && (self.captions()..=MOST_TEXTS).contains(&self.texts.len())
            && self.embeddings.len() == self.texts.len()
            && self.embeddings.iter().all(|vector| !vector.is_empty() && vector.len() == self.width())
    }

    fn project(&self, vector: Vec<f32>) -> Vec<f32> {
        if self.basis.is_empty() { vector } else { self.basis.iter().map(|axis| dot(axis, &vector)).collect() }
    }

    /// The number of captions, which have the first ids.
    pub fn captions(&self) -> usize {
        self.deeds + OTHER_CAPTIONS.len()
    }

    /// "no operation", which also stands for no goal.
    pub fn nothing(&self) -> TextId {
        self.captions() as TextId - 1
    }

    pub fn width(&self) -> usize {
        self.embeddings[0].len()
    }

    pub fn text(&self, id: TextId) -> &str {
        &self.texts[usize::from(id)]
    }

    pub fn embedding(&self, id: TextId) -> &[f32] {
        &self.embeddings[usize::from(id)]
    }

    /// The captions' embeddings, one after another.
    pub fn caption_table(&self) -> Vec<f32> {
        self.embeddings[..self.captions()].concat()
    }

    /// The cosine between a goal and a caption.
    pub fn likeness(&self, goal: TextId, caption: TextId) -> f32 {
        dot(self.embedding(goal), self.embedding(caption))
    }

    /// The caption that is most like `goal`.
    pub fn class(&self, goal: TextId) -> TextId {
        let captions = 0..self.captions() as TextId;
        let nearest = || captions.clone().max_by(|&a, &b| self.likeness(goal, a).total_cmp(&self.likeness(goal, b)));
        if captions.contains(&goal) { goal } else { nearest().unwrap_or(goal) }
    }

    /// What a policy reads of its goals: the mean of their embeddings.
    pub fn summary(&self, goals: &[TextId]) -> Vec<f32> {
        match goals {
            [] => self.embedding(self.nothing()).into(),
            _ => {
                let total = |at: usize| goals.iter().map(|&goal| self.embedding(goal)[at]).sum::<f32>();
                (0..self.width()).map(|at| total(at) / goals.len() as f32).collect()
            }
        }
    }

    /// The id of a text that was met before.
    pub fn find(&self, text: &str) -> Option<TextId> {
        let text = &text[..text.floor_char_boundary(LONGEST_TEXT)];
        self.texts.iter().position(|known| known == text).map(|id| id as TextId)
    }

    /// The id of `text`, which is embedded if it is new.
    pub fn intern(&mut self, text: &str, encoder: &dyn TextEncoder) -> Result<TextId> {
        if let Some(id) = self.find(text) {
            return Ok(id);
        }
        let text = &text[..text.floor_char_boundary(LONGEST_TEXT)];
        let vector = self.project(encode(encoder, &[text])?.remove(0));
        Error::require(vector.len() == self.width(), || "the text encoder is not the agent's own".into())?;
        if self.texts.len() == MOST_TEXTS {
            let likeness = self.embeddings.iter().map(|known| cosine(known, &vector)).zip(0..);
            return Ok(likeness.max_by(|a, b| a.0.total_cmp(&b.0)).map_or(0, |(_, id)| id));
        }
        self.texts.push(text.into());
        self.embeddings.push(vector);
        Ok(self.texts.len() as TextId - 1)
    }
}
