//! The `config.json` of a Llama-family model.

use std::f32::consts::TAU;

use serde::Deserialize;
use serde_json::{Value, json};

use crate::Result;
use crate::files::ModelFiles;

#[derive(Deserialize)]
pub(super) struct Architecture {
    pub vocab_size: usize,
    pub hidden_size: usize,
    pub intermediate_size: usize,
    pub num_hidden_layers: usize,
    pub num_attention_heads: usize,
    pub rms_norm_eps: f32,
    num_key_value_heads: Option<usize>,
    head_dim: Option<usize>,
    max_position_embeddings: usize,
    sliding_window: Option<usize>,
    rope_theta: Option<f32>,
    use_sliding_window: Option<bool>,
    pub tie_word_embeddings: Option<bool>,
    rope_scaling: Option<Rope>,
    /// What transformers 5 calls `rope_scaling`. It keeps theta in it.
    rope_parameters: Option<Rope>,
    /// Adjacent dimensions of a head turn together, and not those half a head apart.
    #[serde(default)]
    pub rope_interleaved: bool,
    /// For SmolLM3: zero for each layer that leaves out rope, or else every how many layers one does.
    no_rope_layers: Option<Vec<u8>>,
    no_rope_layer_interval: Option<usize>,
    #[serde(default)]
    eos_token_id: Value,
    model_type: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Rope {
    rope_type: String,
    r#type: String,
    rope_theta: Option<f32>,
    factor: f32,
    low_freq_factor: f32,
    high_freq_factor: f32,
    original_max_position_embeddings: f32,
}

impl Rope {
    fn is_complete(&self) -> bool {
        self.factor > 0.0 && self.high_freq_factor > self.low_freq_factor && self.original_max_position_embeddings > 0.0
    }

    fn kind(&self) -> &str {
        if self.rope_type.is_empty() { &self.r#type } else { &self.rope_type }
    }
}

impl Architecture {
    pub fn load(files: &ModelFiles) -> Result<Self> {
        let config: Value = files.json("config.json")?;
        let kind = &config["model_type"];
        if !matches!(kind.as_str(), Some("llama" | "mistral" | "qwen2" | "qwen3" | "smollm3")) {
            return Err(
                files.unusable(format!("its model_type is {kind}, not llama, mistral, qwen2, qwen3 or smollm3"))
            );
        }
        let only = [
            ("/hidden_act", json!("silu")),
            ("/partial_rotary_factor", json!(1.0)),
            ("/rope_parameters/partial_rotary_factor", json!(1.0)),
            ("/quantization_config", Value::Null),
        ];
        for (key, supported) in only {
            let is_supported = |value: &Value| *value == supported || *value == 1 || *value == "swish";
            if let Some(value) = config.pointer(key).filter(|value| !value.is_null() && !is_supported(value)) {
                let key = &key[1..];
                return Err(files.unusable(format!(
                    "config.json sets {key}, and {value:.60} is not supported: serve it with llama.cpp"
                )));
            }
        }
        let mut shape: Self =
            serde_json::from_value(config).map_err(|cause| files.unusable(format!("config.json: {cause}")))?;
        if let Some(parameters) = shape.rope_parameters.take() {
            shape.rope_theta = parameters.rope_theta.or(shape.rope_theta);
            shape.rope_scaling.get_or_insert(parameters);
        }
        // Llama has no window, and Qwen2 uses its own only when told to.
        let has_window = shape.use_sliding_window.unwrap_or(shape.model_type == "mistral");
        shape.sliding_window = shape.sliding_window.filter(|_| has_window);
        let sensible = |size: usize| (1..=1 << 16).contains(&size);
        let heads_fit = sensible(shape.num_attention_heads)
            && sensible(shape.kv_heads())
            && sensible(shape.head_dim())
            && shape.num_attention_heads.is_multiple_of(shape.kv_heads())
            && shape.head_dim().is_multiple_of(2);
        if !heads_fit {
            return Err(files.unusable("the numbers and the width of the heads in config.json do not fit together"));
        }
        match shape.rope_scaling.as_ref().map(Rope::kind) {
            Some("llama3") if shape.rope_scaling.as_ref().is_some_and(|rope| !rope.is_complete()) => {
                Err(files.unusable("its llama3 rope scaling lacks a factor or the original length"))
            }
            None | Some("" | "default" | "llama3") => Ok(shape),
            Some(kind) => Err(files.unusable(format!("its rope scaling is {kind}, and only llama3 is supported"))),
        }
    }

    pub fn has_rope(&self, layer: usize) -> bool {
        let by_interval = || !(layer + 1).is_multiple_of(self.no_rope_layer_interval.unwrap_or(4));
        let listed = self.no_rope_layers.as_ref().and_then(|layers| layers.get(layer));
        self.model_type != "smollm3" || listed.map_or_else(by_interval, |&flag| flag != 0)
    }

    /// Whether each head's query and key are normalised.
    pub fn has_head_norms(&self) -> bool {
        self.model_type == "qwen3"
    }

    pub fn kv_heads(&self) -> usize {
        self.num_key_value_heads.unwrap_or(self.num_attention_heads)
    }

    pub fn head_dim(&self) -> usize {
        self.head_dim.unwrap_or(self.hidden_size / self.num_attention_heads)
    }

    /// The longest text. Within its window, sliding attention is plain attention.
    pub fn max_tokens(&self) -> usize {
        self.max_position_embeddings.min(self.sliding_window.unwrap_or(usize::MAX))
    }

    /// The tokens that end a reply, by `config.json` and by `generation_config.json`.
    pub fn end_tokens(&self, files: &ModelFiles) -> Result<Vec<u32>> {
        let generation = files.optional_json("generation_config.json")?;
        let ids = [&self.eos_token_id, &generation["eos_token_id"]]
            .into_iter()
            .flat_map(|ids| ids.as_array().map_or(std::slice::from_ref(ids), Vec::as_slice));
        Ok(ids.filter_map(|id| id.as_u64()?.try_into().ok()).collect())
    }

    /// The angle by which each pair of a head's dimensions turns from one position to the next.
    pub fn frequencies(&self) -> Vec<f32> {
        let rope = self.rope_scaling.as_ref();
        let theta = self.rope_theta.or(rope.and_then(|rope| rope.rope_theta)).unwrap_or(10_000.0);
        let dim = self.head_dim();
        let plain = (0..dim).step_by(2).map(|i| theta.powf(i as f32 / dim as f32).recip());
        let Some(rope) = rope.filter(|rope| rope.kind() == "llama3") else { return plain.collect() };
        // Llama 3 slows the slow pairs by `factor`, keeps the fast ones, and blends those between.
        let scaled = |frequency: f32| {
            let turns = rope.original_max_position_embeddings * frequency / TAU;
            let kept =
                ((turns - rope.low_freq_factor) / (rope.high_freq_factor - rope.low_freq_factor)).clamp(0.0, 1.0);
            frequency * (kept + (1.0 - kept) / rope.factor)
        };
        plain.map(scaled).collect()
    }
}
