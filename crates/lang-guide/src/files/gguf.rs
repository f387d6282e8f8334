//! A GGUF file, read as the files that transformers would have saved.

use std::fs::File;
use std::io::BufReader;
use std::path::{Path, PathBuf};

use candle_core::quantized::gguf_file::{Content, Value};
use candle_core::quantized::tokenizer::TokenizerFromGguf;
use candle_core::{Device, Result, bail};
use serde_json::json;
use tokenizers::Tokenizer;
use tokenizers::pre_tokenizers::{byte_level::ByteLevel, digits::Digits, sequence::Sequence};

use super::weights::Stored;

/// Each part of a weight's name in a GGUF file, and in transformers.
const NAMES: [(&str, &str); 15] = [
    ("token_embd", "model.embed_tokens"),
    ("output_norm", "model.norm"),
    ("output", "lm_head"),
    ("blk", "model.layers"),
    ("attn_norm", "input_layernorm"),
    ("attn_q", "self_attn.q_proj"),
    ("attn_k", "self_attn.k_proj"),
    ("attn_v", "self_attn.v_proj"),
    ("attn_q_norm", "self_attn.q_norm"),
    ("attn_k_norm", "self_attn.k_norm"),
    ("attn_output", "self_attn.o_proj"),
    ("ffn_norm", "post_attention_layernorm"),
    ("ffn_gate", "mlp.gate_proj"),
    ("ffn_up", "mlp.up_proj"),
    ("ffn_down", "mlp.down_proj"),
];
const PRE_TOKENIZER: &str = "tokenizer.ggml.pre";

pub(super) struct Gguf {
    path: PathBuf,
    /// With the weights under their names in transformers.
    content: Content,
}

impl Gguf {
    pub fn open(path: &Path) -> Result<Self> {
        let mut content = Content::read(&mut BufReader::new(File::open(path)?))?;
        let renamed = |name: &str| {
            let parts = name.split('.').map(|part| NAMES.iter().find(|own| own.0 == part).map_or(part, |own| own.1));
            parts.collect::<Vec<_>>().join(".")
        };
        content.tensor_infos = content.tensor_infos.into_iter().map(|(name, info)| (renamed(&name), info)).collect();
        let mut gguf = Self { path: path.into(), content };
        if matches!(gguf.text(PRE_TOKENIZER), Some("llama-bpe" | "smaug-bpe")) {
            gguf.content.metadata.insert(PRE_TOKENIZER.into(), Value::String("llama3".into()));
        }
        Ok(gguf)
    }

    fn text(&self, key: &str) -> Option<&str> {
        Some(self.content.metadata.get(key)?.to_string().ok()?)
    }

    fn count(&self, key: &str) -> Option<u64> {
        self.content.metadata.get(key)?.to_u64().ok()
    }

    fn token(&self, role: &str) -> Option<&String> {
        let id = self.count(&format!("tokenizer.ggml.{role}_token_id"))?;
        self.content.metadata.get("tokenizer.ggml.tokens")?.to_vec().ok()?.get(id as usize)?.to_string().ok()
    }

    /// What a JSON file of this name would hold.
    pub fn json(&self, file: &str) -> Option<serde_json::Value> {
        let kind = self.text("general.architecture").unwrap_or_default();
        let count = |key: &str| self.count(&format!("{kind}.{key}"));
        let number = |key: &str| self.content.metadata.get(&format!("{kind}.{key}"))?.to_f32().ok();
        let embedding = self.content.tensor_infos.get("model.embed_tokens.weight");
        let scaling = self.text(&format!("{kind}.rope.scaling.type")).filter(|&scaling| scaling != "none");
        match file {
            "config.json" => Some(json!({
                "model_type": kind,
                "vocab_size": embedding.and_then(|info| info.shape.dims().first()),
                "hidden_size": count("embedding_length"),
                "intermediate_size": count("feed_forward_length"),
                "num_hidden_layers": count("block_count"),
                "num_attention_heads": count("attention.head_count"),
                "num_key_value_heads": count("attention.head_count_kv"),
                "head_dim": count("attention.key_length"),
                "max_position_embeddings": count("context_length"),
                "rms_norm_eps": number("attention.layer_norm_rms_epsilon"),
                "rope_theta": number("rope.freq_base"),
                "rope_scaling": scaling.map(|scaling| json!({ "rope_type": scaling })),
                "rope_interleaved": matches!(kind, "llama" | "smollm3"),
                "eos_token_id": [self.count("tokenizer.ggml.eos_token_id"), self.count("tokenizer.ggml.eot_token_id")],
            })),
            "tokenizer_config.json" => Some(json!({
                "chat_template": self.text("tokenizer.chat_template"),
                "bos_token": self.token("bos"),
                "eos_token": self.token("eos"),
            })),
            _ => None,
        }
    }

    pub fn tokenizer(&self) -> Result<Tokenizer> {
        let kind = self.text(PRE_TOKENIZER).unwrap_or("default");
        if !["llama3", "qwen2", "smollm"].contains(&kind) {
            bail!("its tokenizer is {kind:?}, not llama-bpe, qwen2 or smollm: serve it with llama.cpp");
        }
        let mut tokenizer = Tokenizer::from_gguf(&self.content)?;
        if kind == "smollm" {
            let steps = vec![Digits::new(true).into(), ByteLevel::new(false, true, true).into()];
            tokenizer.with_pre_tokenizer(Some(Sequence::new(steps)));
        }
        Ok(tokenizer)
    }

    pub fn names(&self) -> impl Iterator<Item = &String> {
        self.content.tensor_infos.keys()
    }

    pub fn weight(&self, name: &str) -> Result<Stored> {
        Ok(Stored::Quantized(self.content.tensor(&mut File::open(&self.path)?, name, &Device::Cpu)?))
    }
}
