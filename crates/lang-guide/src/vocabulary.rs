//! The captions and goals that have been met, with their embeddings.

use serde::{Deserialize, Serialize};

use crate::centre::{Centre, dot, encode};
use crate::{Error, Result, TextEncoder, cosine, guidance_reward};

/// Past this many texts, a new goal counts as the nearest known one.
const MOST_TEXTS: usize = 8192;
/// A goal is cut to this many bytes.
const LONGEST_TEXT: usize = 256;

/// Texts with their embeddings: a fixed list of captions, and then every goal that was met. An id is a text's place.
///
/// Embeddings are centred as for [`cosines`](crate::cosines).
#[derive(Clone, Serialize, Deserialize)]
pub struct Vocabulary {
    /// How many of the texts are captions.
    captions: usize,
    #[serde(default)]
    centre: Centre,
    /// An orthonormal basis of the captions' span, or nothing if embeddings are kept whole. Coordinates in it are
    /// far shorter than an embedding, and have the same dot product with every caption.
    basis: Vec<Vec<f32>>,
    texts: Vec<String>,
    embeddings: Vec<Vec<f32>>,
}

impl Vocabulary {
    /// A vocabulary of 1 to 128 `captions`, of which the last stands for "nothing happened" and for "no goal".
    ///
    /// With `compress`, an embedding is kept as its coordinates in the span of the captions.
    pub fn new(captions: &[String], encoder: &dyn TextEncoder, compress: bool) -> Result<Self> {
        if !(1..=128).contains(&captions.len()) {
            return Err(Error::Config(format!("a vocabulary has 1 to 128 captions, not {}", captions.len())));
        }
        let texts = captions.to_vec();
        let whole = encode(encoder, &texts)?;
        let centre = Centre::of(encoder, &whole)?;
        let whole: Vec<_> = whole.into_iter().map(|vector| centre.remove_from(vector)).collect();
        let mut basis: Vec<Vec<f32>> = Vec::new();
        for mut rest in whole.iter().filter(|_| compress).cloned() {
            for axis in &basis {
                let along = dot(&rest, axis);
                rest.iter_mut().zip(axis).for_each(|(x, axis)| *x -= along * axis);
            }
            let length = dot(&rest, &rest).sqrt();
            basis.extend((length > 1e-2).then(|| rest.iter().map(|x| x / length).collect()));
        }
        let mut vocabulary = Self { captions: texts.len(), centre, basis, texts, embeddings: Vec::new() };
        vocabulary.embeddings = whole.into_iter().map(|vector| vocabulary.project(vector)).collect();
        Ok(vocabulary)
    }

    /// Whether a vocabulary from a file is whole, and has these `captions`.
    pub fn fits(&self, captions: &[String]) -> bool {
        self.captions == captions.len()
            && self.texts.starts_with(captions)
            && (self.captions()..=MOST_TEXTS).contains(&self.texts.len())
            && self.embeddings.len() == self.texts.len()
            && self.embeddings.iter().all(|vector| !vector.is_empty() && vector.len() == self.width())
    }

    fn project(&self, vector: Vec<f32>) -> Vec<f32> {
        if self.basis.is_empty() { vector } else { self.basis.iter().map(|axis| dot(axis, &vector)).collect() }
    }

    /// The number of captions, which have the first ids.
    pub fn captions(&self) -> usize {
        self.captions
    }

    /// The last caption, which also stands for no goal.
    pub fn nothing(&self) -> u16 {
        self.captions() as u16 - 1
    }

    /// The numbers in an embedding.
    pub fn width(&self) -> usize {
        self.embeddings[0].len()
    }

    /// The text of an id that this vocabulary gave.
    pub fn text(&self, id: u16) -> &str {
        &self.texts[usize::from(id)]
    }

    /// Every text's embedding, by id.
    pub fn embeddings(&self) -> &[Vec<f32>] {
        &self.embeddings
    }

    /// The embedding of an id that this vocabulary gave.
    pub fn embedding(&self, id: u16) -> &[f32] {
        &self.embeddings[usize::from(id)]
    }

    /// The captions' embeddings, one after another.
    pub fn caption_table(&self) -> Vec<f32> {
        self.embeddings[..self.captions()].concat()
    }

    /// The cosine between a goal and a caption.
    pub fn likeness(&self, goal: u16, caption: u16) -> f32 {
        dot(self.embedding(goal), self.embedding(caption))
    }

    /// r_LLM for `caption` under `goal`.
    pub fn reward(&self, goal: u16, caption: u16, threshold: f32) -> f32 {
        guidance_reward(self.likeness(goal, caption), threshold)
    }

    /// The caption that is most like `goal`.
    pub fn class(&self, goal: u16) -> u16 {
        let captions = 0..self.captions() as u16;
        let nearest = || captions.clone().max_by(|&a, &b| self.likeness(goal, a).total_cmp(&self.likeness(goal, b)));
        if captions.contains(&goal) { goal } else { nearest().unwrap_or(goal) }
    }

    /// What a policy reads of its goals: the mean of their embeddings.
    pub fn summary(&self, goals: &[u16]) -> Vec<f32> {
        match goals {
            [] => self.embedding(self.nothing()).into(),
            _ => {
                let total = |at: usize| goals.iter().map(|&goal| self.embedding(goal)[at]).sum::<f32>();
                (0..self.width()).map(|at| total(at) / goals.len() as f32).collect()
            }
        }
    }

    /// The id of a text that was met before.
    pub fn find(&self, text: &str) -> Option<u16> {
        let text = &text[..text.floor_char_boundary(LONGEST_TEXT)];
        self.texts.iter().position(|known| known == text).map(|id| id as u16)
    }

    /// The id of `text` as another wording of `caption`, with the same embedding.
    pub fn alias(&mut self, text: &str, caption: u16) -> u16 {
        if let Some(id) = self.find(text).or((self.texts.len() == MOST_TEXTS).then_some(caption)) {
            return id;
        }
        self.texts.push(text[..text.floor_char_boundary(LONGEST_TEXT)].into());
        self.embeddings.push(self.embedding(caption).into());
        self.texts.len() as u16 - 1
    }

    /// The id of `text`, which is embedded if it is new.
    pub fn intern(&mut self, text: &str, encoder: &dyn TextEncoder) -> Result<u16> {
        if let Some(id) = self.find(text) {
            return Ok(id);
        }
        let text = &text[..text.floor_char_boundary(LONGEST_TEXT)];
        let vector = self.project(self.centre.remove_from(encode(encoder, &[text])?.remove(0)));
        if vector.len() != self.width() {
            return Err(Error::Config("the text encoder is not the vocabulary's own".into()));
        }
        if self.texts.len() == MOST_TEXTS {
            let likeness = self.embeddings.iter().map(|known| cosine(known, &vector)).zip(0..);
            return Ok(likeness.max_by(|a, b| a.0.total_cmp(&b.0)).map_or(0, |(_, id)| id));
        }
        self.texts.push(text.into());
        self.embeddings.push(vector);
        Ok(self.texts.len() as u16 - 1)
    }
}
