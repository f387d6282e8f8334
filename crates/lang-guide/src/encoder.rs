//! Sentence embeddings.

use candle_core::{DType, Device, Tensor};
use candle_nn::VarBuilder;
use tokenizers::{Tokenizer, TruncationParams};

use crate::bert::{Bert, Config};
use crate::files::ModelFiles;
use crate::stop::Stop;
use crate::{Error, Result};

/// Where a text is cut, unless the model says otherwise.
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

/// all-MiniLM-L6-v2, or another BERT sentence encoder that pools by the mean, the maximum or the first token.
/// A model whose files ask for anything else is refused.
///
/// On one machine's CPU a text gives the same bits whatever the thread count and the rest of the batch. Texts are cut
/// at the model's `max_seq_length`, or else at 256 tokens.
pub struct MiniLm {
    model: Bert,
    tokenizer: Tokenizer,
    dim: usize,
    pooling: Pooling,
    lowercases: bool,
}

/// How the vectors of a text's tokens become one.
#[derive(Clone, Copy)]
enum Pooling {
    Mean,
    Max,
    FirstToken,
}

impl Pooling {
    /// What sentence-transformers' files ask for. A plain BERT has none, and is pooled by the mean.
    fn load(files: &ModelFiles) -> Result<Self> {
        let mut folder = "1_Pooling";
        let modules = files.decisive_json("modules.json")?;
        for module in modules.as_array().into_iter().flatten() {
            let path = module["path"].as_str().filter(|path| !path.contains(['/', '\\', '.']));
            match (module["type"].as_str().and_then(|name| name.rsplit('.').next()), path) {
                (Some("Pooling"), Some(path)) => folder = path,
                (Some("Transformer" | "Normalize"), _) => {}
                _ => return Err(files.unusable(format!("modules.json has {}, which is not supported", module["type"]))),
            }
        }
        let config = files.decisive_json(&format!("{folder}/config.json"))?;
        let chosen = config.as_object().into_iter().flatten().filter_map(|(key, value)| match key.as_str() {
            "pooling_mode" if !value.is_null() => Some(value.as_str().unwrap_or("of several kinds")),
            _ => key.strip_prefix("pooling_mode_").filter(|_| *value == true),
        });
        // Normalising undoes a division by the length or by its root.
        match chosen.collect::<Vec<_>>()[..] {
            [] | ["mean" | "mean_tokens" | "mean_sqrt_len_tokens"] => Ok(Self::Mean),
            ["max" | "max_tokens"] => Ok(Self::Max),
            ["cls" | "cls_token"] => Ok(Self::FirstToken),
            ref other => Err(files.unusable(format!("its pooling is {}, not mean, max or cls", other.join(" and ")))),
        }
    }
}

impl MiniLm {
    /// The hub name of the encoder that LanGoal uses.
    pub const DEFAULT: &str = "sentence-transformers/all-MiniLM-L6-v2";

    /// Loads a model from a folder or by its hub name. A model that is whole in the Hugging Face cache needs no request.
    pub fn load(model: &str, device: &Device) -> Result<Self> {
        let files = ModelFiles::new(model, Stop::default())?;
        let config: serde_json::Value = files.json("config.json")?;
        if let Some(kind) = config["model_type"].as_str().filter(|&kind| kind != "bert") {
            return Err(files.unusable(format!("its model_type is {kind:?}, not bert")));
        }
        let config: Config =
            serde_json::from_value(config).map_err(|cause| files.unusable(format!("config.json: {cause}")))?;
        let pooling = if model == Self::DEFAULT { Pooling::Mean } else { Pooling::load(&files)? };
        let options = files.optional_json("sentence_bert_config.json")?;
        if let Some(name) = files.optional_json("config_sentence_transformers.json")?["default_prompt_name"].as_str() {
            return Err(files.unusable(format!("its default_prompt_name is {name:?}, and prompts are not supported")));
        }
        if config.num_attention_heads == 0 || config.max_position_embeddings < 3 {
            return Err(files.unusable("config.json gives it no attention heads or no positions"));
        }
        let mut tokenizer = files.tokenizer()?;
        let max_length = options["max_seq_length"].as_u64().map_or(MAX_TOKENS, |length| length as usize);
        let max_length = max_length.clamp(3, config.max_position_embeddings);
        tokenizer
            .with_truncation(Some(TruncationParams { max_length, ..TruncationParams::default() }))
            .map_err(|cause| files.unusable(cause))?;
        let mut stored = files.weights()?;
        let names: Vec<String> = stored.names().map(String::from).collect();
        let tensor = |name: String| Ok((name.clone(), stored.take(&name)?.into_f32(device)?));
        let tensors = names.into_iter().map(tensor).collect::<candle_core::Result<_>>();
        let weights = VarBuilder::from_tensors(tensors.map_err(|cause| files.unusable(cause))?, DType::F32, device);
        let model = Bert::load(weights, &config).map_err(|cause| files.unusable(cause))?;
        Ok(Self { model, tokenizer, dim: config.hidden_size, pooling, lowercases: options["do_lower_case"] == true })
    }

    fn encode_one(&self, text: &str) -> Result<Vec<f32>> {
        let text = &text[..text.floor_char_boundary(MAX_BYTES)];
        let text = if self.lowercases { &text.to_lowercase() } else { text };
        let encoding = self.tokenizer.encode(text, true).map_err(Error::compute)?;
        let ids = Tensor::new(encoding.get_ids(), self.model.device())?;
        let tokens = self.model.forward(&ids)?.to_vec2::<f32>()?;
        let pool = |i: usize| {
            let mut values = tokens.iter().map(|token| f64::from(token[i]));
            match self.pooling {
                // The mean's divisor cancels in the normalisation.
                Pooling::Mean => values.sum(),
                Pooling::Max => values.fold(f64::NEG_INFINITY, f64::max),
                Pooling::FirstToken => values.next().unwrap_or(0.0),
            }
        };
        let pooled: Vec<f64> = (0..self.dim).map(pool).collect();
        let norm = pooled.iter().map(|x| x * x).sum::<f64>().sqrt().max(1e-12);
        Ok(pooled.iter().map(|x| (x / norm) as f32).collect())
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
