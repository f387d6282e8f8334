//! Sentence embeddings as the verifier's similarity measure.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use candle_core::Device;
use plan_verify::{Similarity, SimilarityError};

use crate::centre::{Centre, encode};
use crate::{MiniLm, TextEncoder, cosine};

/// The cosine of two texts' embeddings, for [`plan_verify::Verifier::with_similarity`] and
/// [`with_cosine_rule`](plan_verify::Verifier::with_cosine_rule). Embeddings are centred as for
/// [`cosines`](crate::cosines). Clones share the encoder.
#[derive(Clone)]
pub struct EmbeddingSimilarity {
    encoder: Arc<dyn TextEncoder>,
    centre: OnceLock<crate::Result<Centre>>,
    /// Candidates come from a domain, so they are few and recur. Proposals are not kept.
    candidates: Arc<Mutex<HashMap<String, Vec<f32>>>>,
}

impl EmbeddingSimilarity {
    /// The least cosine at which MiniLM takes an unknown word for a known one. Below it, words of one kind
    /// pass for each other.
    pub const WORD_THRESHOLD: f32 = 0.8;

    /// The measure of this encoder.
    pub fn new(encoder: Arc<dyn TextEncoder>) -> Self {
        Self { encoder, centre: OnceLock::new(), candidates: Arc::default() }
    }

    /// The measure of a sentence encoder on the CPU, by its hub name or from a folder.
    pub fn load(model: &str) -> Result<Self, crate::Error> {
        Ok(Self::new(Arc::new(MiniLm::load(model, &Device::Cpu)?)))
    }
}

impl Similarity for EmbeddingSimilarity {
    fn compare(&self, text: &str, candidates: &[String]) -> Result<Vec<f32>, SimilarityError> {
        let mut known = self.candidates.lock().unwrap_or_else(PoisonError::into_inner);
        let mut texts: Vec<&str> =
            candidates.iter().filter(|text| !known.contains_key(*text)).map(String::as_str).collect();
        texts.push(text);
        let centre = self.centre.get_or_init(|| Centre::of(&*self.encoder, &[])).as_ref().map_err(Clone::clone)?;
        let mut vectors: Vec<_> =
            encode(&*self.encoder, &texts)?.into_iter().map(|vector| centre.remove_from(vector)).collect();
        let own = vectors.pop().unwrap_or_default();
        known.extend(texts.into_iter().map(str::to_owned).zip(vectors));
        Ok(candidates.iter().map(|candidate| cosine(&own, &known[candidate])).collect())
    }
}
