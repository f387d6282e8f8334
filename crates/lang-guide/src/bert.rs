//! BERT's encoder, for one text at a time.

use candle_core::{Device, Module, Result, Tensor, bail};
use candle_nn::ops::softmax_last_dim;
use candle_nn::{Activation, Embedding, LayerNorm, Linear, VarBuilder, embedding, layer_norm, linear};
use serde::Deserialize;

/// The `config.json` of a BERT model.
#[derive(Deserialize)]
pub(crate) struct Config {
    vocab_size: usize,
    pub hidden_size: usize,
    num_hidden_layers: usize,
    pub num_attention_heads: usize,
    intermediate_size: usize,
    hidden_act: Activation,
    pub max_position_embeddings: usize,
    type_vocab_size: usize,
    layer_norm_eps: f64,
    position_embedding_type: Option<String>,
}

struct Layer {
    query: Linear,
    key: Linear,
    value: Linear,
    attention_output: Linear,
    attention_norm: LayerNorm,
    intermediate: Linear,
    output: Linear,
    output_norm: LayerNorm,
}

pub(crate) struct Bert {
    words: Embedding,
    positions: Tensor,
    first_segment: Tensor,
    embedding_norm: LayerNorm,
    layers: Vec<Layer>,
    heads: usize,
    activation: Activation,
}

impl Bert {
    pub fn load(weights: VarBuilder, config: &Config) -> Result<Self> {
        if let Some(kind) = config.position_embedding_type.as_ref().filter(|&kind| kind != "absolute") {
            bail!("its position_embedding_type is {kind}, not absolute");
        }
        // A model with a head keeps its encoder under this name.
        let has_head = weights.contains_tensor("bert.embeddings.word_embeddings.weight");
        let weights = if has_head { weights.pp("bert") } else { weights };
        let width = config.hidden_size;
        let inner = config.intermediate_size;
        let norm = |weights| layer_norm(width, config.layer_norm_eps, weights);
        let layer = |index: usize| {
            let weights = weights.pp(format!("encoder.layer.{index}"));
            Ok(Layer {
                query: linear(width, width, weights.pp("attention.self.query"))?,
                key: linear(width, width, weights.pp("attention.self.key"))?,
                value: linear(width, width, weights.pp("attention.self.value"))?,
                attention_output: linear(width, width, weights.pp("attention.output.dense"))?,
                attention_norm: norm(weights.pp("attention.output.LayerNorm"))?,
                intermediate: linear(width, inner, weights.pp("intermediate.dense"))?,
                output: linear(inner, width, weights.pp("output.dense"))?,
                output_norm: norm(weights.pp("output.LayerNorm"))?,
            })
        };
        let tables = weights.pp("embeddings");
        Ok(Self {
            words: embedding(config.vocab_size, width, tables.pp("word_embeddings"))?,
            positions: tables.get((config.max_position_embeddings, width), "position_embeddings.weight")?,
            first_segment: tables.get((config.type_vocab_size, width), "token_type_embeddings.weight")?.get(0)?,
            embedding_norm: norm(tables.pp("LayerNorm"))?,
            layers: (0..config.num_hidden_layers).map(layer).collect::<Result<_>>()?,
            heads: config.num_attention_heads,
            activation: config.hidden_act,
        })
    }

    pub fn device(&self) -> &Device {
        self.positions.device()
    }

    /// The final state of each token, `[tokens, width]`.
    pub fn forward(&self, ids: &Tensor) -> Result<Tensor> {
        let tokens = ids.dim(0)?;
        let x =
            (self.words.forward(ids)?.broadcast_add(&self.first_segment)? + self.positions.narrow(0, 0, tokens)?)?;
        let mut x = self.embedding_norm.forward(&x)?;
        for layer in &self.layers {
            let by_head =
                |part: &Linear| part.forward(&x)?.reshape((tokens, self.heads, ()))?.transpose(0, 1)?.contiguous();
            let queries = by_head(&layer.query)?;
            let scores = (queries.matmul(&by_head(&layer.key)?.t()?)? / (queries.dim(2)? as f64).sqrt())?;
            let attended =
                softmax_last_dim(&scores)?.matmul(&by_head(&layer.value)?)?.transpose(0, 1)?.flatten_from(1)?;
            x = layer.attention_norm.forward(&(layer.attention_output.forward(&attended)? + x)?)?;
            let hidden = self.activation.forward(&layer.intermediate.forward(&x)?)?;
            x = layer.output_norm.forward(&(layer.output.forward(&hidden)? + x)?)?;
        }
        Ok(x)
    }
}
