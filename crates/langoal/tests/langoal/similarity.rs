//! Embeddings as the verifier's similarity measure.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use lang_guide::TextEncoder;
use langoal::EmbeddingSimilarity;
use plan_verify::Similarity;

/// Puts short texts on one axis and long ones on the other, and counts the texts.
#[derive(Default)]
struct ByLength(AtomicUsize);

impl TextEncoder for ByLength {
    fn dim(&self) -> usize {
        2
    }

    fn encode(&self, texts: &[&str]) -> lang_guide::Result<Vec<Vec<f32>>> {
        self.0.fetch_add(texts.len(), Ordering::Relaxed);
        Ok(texts.iter().map(|text| if text.len() < 5 { vec![1.0, 0.0] } else { vec![0.0, 1.0] }).collect())
    }
}

#[test]
fn candidates_are_embedded_once() {
    let encoder = Arc::new(ByLength::default());
    let similarity = EmbeddingSimilarity::new(encoder.clone());
    let candidates = ["cow".to_owned(), "zombie".to_owned()];
    assert_eq!(similarity.compare("pig", &candidates).unwrap(), [1.0, 0.0]);
    let so_far = encoder.0.load(Ordering::Relaxed);
    assert_eq!(similarity.compare("creeper", &candidates).unwrap(), [0.0, 1.0]);
    assert_eq!(encoder.0.load(Ordering::Relaxed), so_far + 1);
}
