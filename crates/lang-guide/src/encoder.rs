//! Sentence embeddings.

use candle_core::{DType, Device, Tensor};
use candle_nn::VarBuilder;
use candle_transformers::models::bert::{BertModel, Config};
use tokenizers::{Tokenizer, TruncationParams};

use crate::files::ModelFiles;
use crate::stop::Stop;
use crate::{Error, Result};

/// Where sentence-transformers cuts a text for this model.
const MAX_TOKENS: usize = 256;
/// Spares the tokenizer megabytes that would be cut anyway.
const MAX_BYTES: usize = 64 * 1024;

/// Turns texts into unit vectors whose cosines measure likeness of meaning.
pub trait TextEncoder: Send + Sync {
    /// The length of every vector.
    fn dim(&self) -> usize;

    /// One unit vector for each text. It must not depend on the other texts.
    fn encode(&self, texts: &[&str]) -> Result<Vec<Vec<f32>>>;
}

/// all-MiniLM-L6-v2, or another BERT sentence encoder with mean pooling.
///
/// On one machine's CPU a text gives the same bits whatever the thread count and the rest of the batch. Texts are cut
/// at 256 tokens.
pub struct MiniLm {
    model: BertModel,
    tokenizer: Tokenizer,
    dim: usize,
}

impl MiniLm {
    /// The hub name of the encoder that LanGoal uses.
    pub const DEFAULT: &str = "sentence-transformers/all-MiniLM-L6-v2";

    /// Loads a model from a folder or by its hub name. A model in the Hugging Face cache needs no request.
    pub fn load(model: &str, device: &Device) -> Result<Self> {
        let files = ModelFiles::new(model, Stop::default())?;
        let config: Config = files.json("config.json")?;
        if config.num_attention_heads == 0 || config.max_position_embeddings < 3 {
            return Err(files.unusable("config.json gives it no attention heads or no positions"));
        }
        let mut tokenizer = files.tokenizer()?;
        let max_length = MAX_TOKENS.min(config.max_position_embeddings);
        tokenizer
            .with_truncation(Some(TruncationParams { max_length, ..TruncationParams::default() }))
            .map_err(|cause| files.unusable(cause))?;
        let weights = VarBuilder::from_tensors(files.weights(device)?, DType::F32, device);
        let model = BertModel::load(weights, &config).map_err(|cause| files.unusable(cause))?;
        Ok(Self { model, tokenizer, dim: config.hidden_size })
    }

    fn encode_one(&self, text: &str) -> Result<Vec<f32>> {
        let text = &text[..text.floor_char_boundary(MAX_BYTES)];
        let encoding = self.tokenizer.encode(text, true).map_err(Error::compute)?;
        let ids = Tensor::new(encoding.get_ids(), &self.model.device)?.unsqueeze(0)?;
        let tokens = self.model.forward(&ids, &ids.zeros_like()?, None)?.squeeze(0)?.to_vec2::<f32>()?;
        // The mean's divisor cancels in the normalisation.
        let sum: Vec<f64> = (0..self.dim).map(|i| tokens.iter().map(|token| f64::from(token[i])).sum()).collect();
        let norm = sum.iter().map(|x| x * x).sum::<f64>().sqrt().max(1e-12);
        Ok(sum.iter().map(|x| (x / norm) as f32).collect())
    }
}

impl TextEncoder for MiniLm {
    fn dim(&self) -> usize {
        self.dim
    }

    fn encode(&self, texts: &[&str]) -> Result<Vec<Vec<f32>>> {
        // One at a time: padding changes the shapes of the products, and with them the rounding.
        texts.iter().map(|text| self.encode_one(text)).collect()
    }
}
