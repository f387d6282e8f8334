//! A GGUF file, read as the files that transformers would have saved.

use std::collections::HashSet;
use std::fs::File;
use std::io::{Cursor, Read};
use std::path::{Path, PathBuf};

use candle_core::quantized::gguf_file::{Content, Value};
use candle_core::quantized::tokenizer::TokenizerFromGguf;
use candle_core::{Device, Error, Result, bail};
use serde_json::{from_value, json};
use tokenizers::pre_tokenizers::{byte_level::ByteLevel, digits::Digits, sequence::Sequence};
use tokenizers::{DecoderWrapper, NormalizerWrapper, Tokenizer};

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
/// The most bytes before the weights. A large vocabulary takes a sixth of it.
const MOST_HEADER_BYTES: u64 = 64 << 20;

/// Reads all but the weights.
fn content(path: &Path) -> Result<Content> {
    let mut header = Vec::new();
    File::open(path)?.take(MOST_HEADER_BYTES).read_to_end(&mut header)?;
    // candle divides by the alignment as it reads, and would panic at zero. The key is followed by a type and a value.
    let alignments = header.windows(28).filter_map(|entry| entry.strip_prefix(b"\0\0\0general.alignment"));
    for entry in alignments {
        if !matches!(*entry, [4, 0, 0, 0, a, b, c, d] if u32::from_le_bytes([a, b, c, d]).is_power_of_two()) {
            bail!("its general.alignment is no power of two");
        }
    }
    Content::read(&mut Cursor::new(header)).map_err(|error| match error.to_string().split_once("dtype for tensor ") {
        Some((_, kind)) => Error::msg(format!(
            "it has weights of ggml type {}, and the IQ, TQ and FP4 types are not supported: use a file such as Q4_K_M \
             or Q8_0, or serve it with llama.cpp",
            kind.lines().next().unwrap_or(kind)
        )),
        None => error,
    })
}

pub(super) struct Gguf {
    path: PathBuf,
    /// With the weights under their names in transformers.
    content: Content,
}

impl Gguf {
    pub fn open(path: &Path) -> Result<Self> {
        let mut content = content(path)?;
        let renamed = |name: &str| {
            let parts = name.split('.').map(|part| NAMES.iter().find(|own| own.0 == part).map_or(part, |own| own.1));
            parts.collect::<Vec<_>>().join(".")
        };
        content.tensor_infos = content.tensor_infos.into_iter().map(|(name, info)| (renamed(&name), info)).collect();
        Ok(Self { path: path.into(), content })
    }

    fn text(&self, key: &str) -> Option<&str> {
        Some(self.content.metadata.get(key)?.to_string().ok()?)
    }

    fn count(&self, key: &str) -> Option<u64> {
        self.content.metadata.get(key)?.to_u64().ok()
    }

    fn list(&self, key: &str) -> &[Value] {
        self.content.metadata.get(key).and_then(|value| value.to_vec().ok()).map_or(&[], Vec::as_slice)
    }

    fn token(&self, role: &str) -> Option<&String> {
        let id = self.count(&format!("tokenizer.ggml.{role}_token_id"))?;
        self.list("tokenizer.ggml.tokens").get(id as usize)?.to_string().ok()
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
        if self.text("tokenizer.ggml.model") == Some("llama") {
            return self.sentence_pieces();
        }
        match self.text(PRE_TOKENIZER).unwrap_or("default") {
            "qwen2" => self.byte_pairs([]),
            // Llama 3 takes a word that is in its vocabulary whole, even if no merges lead to it.
            kind @ ("llama3" | "llama-v3" | "llama-bpe" | "smaug-bpe") => self.byte_pairs([
                ("pre", Value::String("llama3".into())),
                ("ignore_merges", Value::Bool(kind != "smaug-bpe")),
            ]),
            "smollm" => {
                let mut tokenizer = self.byte_pairs([])?;
                let steps = vec![Digits::new(true).into(), ByteLevel::new(false, true, true).into()];
                tokenizer.with_pre_tokenizer(Some(Sequence::new(steps)));
                Ok(tokenizer)
            }
            kind => {
                bail!(
                    "its tokenizer is {kind:?}, not SentencePiece, llama-bpe, qwen2 or smollm: serve it with llama.cpp"
                )
            }
        }
    }

    /// candle's tokenizer, with these `changes` to the keys under `tokenizer.ggml`.
    fn byte_pairs<const N: usize>(&self, changes: [(&str, Value); N]) -> Result<Tokenizer> {
        let mut metadata = self.content.metadata.clone();
        metadata.extend(changes.map(|(key, value)| (format!("tokenizer.ggml.{key}"), value)));
        Tokenizer::from_gguf(&Content { metadata, tensor_infos: Default::default(), ..self.content })
    }

    /// SentencePiece joins the two neighbours that make the piece with the best score, which a list of merges can say.
    fn sentence_pieces(&self) -> Result<Tokenizer> {
        let [tokens, scores] = ["tokens", "scores"].map(|key| self.list(&format!("tokenizer.ggml.{key}")));
        if tokens.len() != scores.len() {
            bail!("its tokenizer has {} pieces and {} scores", tokens.len(), scores.len());
        }
        let scored = |(piece, score): (&'_ Value, &Value)| Ok((piece.to_string()?.clone(), score.to_f32()?));
        let mut pieces = tokens.iter().zip(scores).map(scored).collect::<Result<Vec<_>>>()?;
        pieces.retain(|(piece, _)| !piece.contains(' ') && piece.len() <= 256);
        pieces.sort_by(|a, b| b.1.total_cmp(&a.1));
        let known: HashSet<&str> = pieces.iter().map(|(piece, _)| piece.as_str()).collect();
        let halves =
            pieces.iter().flat_map(|(piece, _)| piece.char_indices().skip(1).map(|(at, _)| piece.split_at(at)));
        let merges = halves.filter(|(left, right)| known.contains(left) && known.contains(right));
        let mut tokenizer = self.byte_pairs([
            ("model", Value::String("gpt2".into())),
            ("merges", Value::Array(merges.map(|(left, right)| Value::String(format!("{left} {right}"))).collect())),
            ("byte_fallback", Value::Bool(true)),
        ])?;
        let replace = |old: &str, new: &str| json!({"type": "Replace", "pattern": {"String": old}, "content": new});
        let has_prefix =
            !matches!(self.content.metadata.get("tokenizer.ggml.add_space_prefix"), Some(Value::Bool(false)));
        let prefix = json!({"type": "Prepend", "prepend": if has_prefix { "▁" } else { "" }});
        let normalizer = json!({"type": "Sequence", "normalizers": [prefix, replace(" ", "▁")]});
        let decoder = json!({"type": "Sequence", "decoders": [replace("▁", " "), {"type": "ByteFallback"}]});
        tokenizer
            .with_normalizer(from_value::<Option<NormalizerWrapper>>(normalizer).map_err(Error::msg)?)
            .map_err(Error::msg)?;
        tokenizer.with_decoder(from_value::<Option<DecoderWrapper>>(decoder).map_err(Error::msg)?);
        tokenizer.with_pre_tokenizer(None::<Sequence>);
        Ok(tokenizer)
    }

    pub fn names(&self) -> impl Iterator<Item = &String> {
        self.content.tensor_infos.keys()
    }

    pub fn weight(&self, name: &str) -> Result<Stored> {
        let weight = self.content.tensor(&mut File::open(&self.path)?, name, &Device::Cpu)?;
        Ok(Stored { tensor: weight.dequantize(&Device::Cpu)?, in_gguf: Some(weight.dtype()) })
    }
}
