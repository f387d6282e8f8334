//! The Llama architecture, for many sequences of different lengths at once.
//!
//! candle-transformers' Llama keeps one position for a whole batch and returns only the last logits, so it can
//! neither share a prefix among questions nor score a given answer. Here the new tokens of all sequences are the rows
//! of one matrix, so the weights are read once a step, and only attention is done sequence by sequence. A row's
//! result does not depend on the other rows.

use std::collections::HashMap;

use candle_core::{D, DType, Device, Result, Tensor, bail};
use candle_nn::ops::{rms_norm, softmax_last_dim};
use candle_nn::rotary_emb::rope;
use rayon::prelude::*;

use super::architecture::Architecture;
use super::weight::Weight;
use crate::stop::Stop;

/// The keys and values of one layer, each `[kv_heads, tokens, head_dim]`.
type KeysValues = (Tensor, Tensor);

/// What the model remembers of the tokens that it has read. A clone shares the tensors.
#[derive(Clone, Default)]
pub(super) struct Context {
    /// For each layer, a prefix that is never copied again.
    shared: Vec<KeysValues>,
    /// For each layer, what came after it.
    own: Vec<KeysValues>,
    len: usize,
}

impl Context {
    /// Sets aside all that was read as the prefix of every clone.
    pub fn into_prefix(self) -> Self {
        Self { shared: self.own, own: Vec::new(), len: self.len }
    }
}

struct Layer {
    attention_norm: Tensor,
    /// The query, key and value projections, stacked.
    qkv: Weight,
    qkv_bias: Option<Tensor>,
    output: Weight,
    mlp_norm: Tensor,
    gate: Weight,
    up: Weight,
    down: Weight,
}

pub(super) struct Llama {
    shape: Architecture,
    embedding: Tensor,
    layers: Vec<Layer>,
    norm: Tensor,
    head: Weight,
    frequencies: Vec<f32>,
}

/// Where one sequence's new tokens lie among the rows, and what their attention needs.
struct Span {
    start: usize,
    len: usize,
    cos: Tensor,
    sin: Tensor,
    mask: Option<Tensor>,
}

impl Llama {
    pub fn new(shape: Architecture, mut weights: HashMap<String, Tensor>) -> Result<Self> {
        let has_head = weights.contains_key("lm_head.weight");
        let has_bias = weights.contains_key("model.layers.0.self_attn.q_proj.bias");
        if weights.keys().any(|name| name.ends_with("o_proj.bias") || name.ends_with("down_proj.bias")) {
            bail!("its output projections have biases, which are not supported");
        }
        let mut take = |name: &str, dims: &[usize]| match weights.remove(name) {
            Some(tensor) if tensor.dims() != dims => bail!("{name} is {:?}, not {dims:?}", tensor.dims()),
            Some(tensor) if !matches!(tensor.dtype(), DType::F32 | DType::F16 | DType::BF16) => {
                bail!("{name} is quantised, which is not supported")
            }
            Some(tensor) => tensor.to_dtype(DType::F32),
            None => bail!("its weights lack {name}"),
        };
        let width = shape.hidden_size;
        let inner = shape.intermediate_size;
        let queries = shape.num_attention_heads * shape.head_dim();
        let keys = shape.kv_heads() * shape.head_dim();
        let mut layers = Vec::new();
        for i in 0..shape.num_hidden_layers {
            let mut take = |name: &str, dims: &[usize]| take(&format!("model.layers.{i}.{name}"), dims);
            let mut stacked = |kind: &str, columns: &[usize]| {
                let parts = [("q", queries), ("k", keys), ("v", keys)]
                    .map(|(part, rows)| take(&format!("self_attn.{part}_proj.{kind}"), &[&[rows], columns].concat()));
                Tensor::cat(&parts.into_iter().collect::<Result<Vec<_>>>()?, 0)
            };
            layers.push(Layer {
                qkv: Weight::new(stacked("weight", &[width])?)?,
                qkv_bias: has_bias.then(|| stacked("bias", &[])).transpose()?,
                attention_norm: take("input_layernorm.weight", &[width])?,
                output: Weight::new(take("self_attn.o_proj.weight", &[width, queries])?)?,
                mlp_norm: take("post_attention_layernorm.weight", &[width])?,
                gate: Weight::new(take("mlp.gate_proj.weight", &[inner, width])?)?,
                up: Weight::new(take("mlp.up_proj.weight", &[inner, width])?)?,
                down: Weight::new(take("mlp.down_proj.weight", &[width, inner])?)?,
            });
        }
        let embedding = take("model.embed_tokens.weight", &[shape.vocab_size, width])?;
        let is_tied = shape.tie_word_embeddings.unwrap_or(!has_head);
        let head = if is_tied { embedding.clone() } else { take("lm_head.weight", &[shape.vocab_size, width])? };
        let norm = take("model.norm.weight", &[width])?;
        // A weight that is left over belongs to a part that would be skipped in silence.
        if let Some(name) = weights.keys().filter(|name| *name != "lm_head.weight" && !name.ends_with("inv_freq")).min()
        {
            bail!("it has the weight {name}, for which a Llama has no place");
        }
        Ok(Self { frequencies: shape.frequencies(), shape, embedding, layers, norm, head: Weight::new(head)? })
    }

    pub fn max_tokens(&self) -> usize {
        self.shape.max_tokens()
    }

    fn device(&self) -> &Device {
        self.embedding.device()
    }

    /// Reads at least one more token into each context, and returns their final states, each `[tokens, width]`.
    pub fn read(&self, batch: &mut [(&mut Context, &[u32])], stop: &Stop) -> crate::Result<Vec<Tensor>> {
        let mut ids = Vec::new();
        let mut spans = Vec::new();
        for (context, tokens) in batch.iter() {
            spans.push(self.span(ids.len(), tokens.len(), context.len)?);
            ids.extend_from_slice(tokens);
        }
        let eps = self.shape.rms_norm_eps;
        let mut x = self.embedding.index_select(&Tensor::new(ids.as_slice(), self.device())?, 0)?;
        for (index, layer) in self.layers.iter().enumerate() {
            stop.check()?;
            let mut qkv = layer.qkv.apply(&rms_norm(&x, &layer.attention_norm, eps)?)?;
            if let Some(bias) = &layer.qkv_bias {
                qkv = qkv.broadcast_add(bias)?;
            }
            // A GPU's work is queued from one thread.
            let least_share = if self.device().is_cpu() { 1 } else { spans.len() };
            let sequences = batch.par_iter_mut().zip(&spans).with_min_len(least_share);
            let attended = sequences.map(|((context, _), span)| self.attend(&qkv, span, context, index));
            let attended = Tensor::cat(&attended.collect::<Result<Vec<_>>>()?, 0)?;
            x = (x + layer.output.apply(&attended)?)?;

            let normed = rms_norm(&x, &layer.mlp_norm, eps)?;
            let hidden = Weight::gated(&layer.gate, &layer.up, &normed)?;
            x = (x + layer.down.apply(&hidden)?)?;
        }
        for (context, tokens) in batch {
            context.len += tokens.len();
        }
        let x = rms_norm(&x, &self.norm, eps)?;
        spans.iter().map(|span| Ok(x.narrow(0, span.start, span.len)?)).collect()
    }

    /// The logits of the next token after each row of `states`.
    pub fn logits(&self, states: &[Tensor]) -> Result<Vec<Vec<f32>>> {
        self.head.apply(&Tensor::cat(states, 0)?)?.to_vec2()
    }

    fn span(&self, start: usize, len: usize, position: usize) -> Result<Span> {
        let angles = (position..position + len).flat_map(|at| self.frequencies.iter().map(move |f| at as f32 * f));
        let angles = Tensor::from_iter(angles, self.device())?.reshape((len, self.frequencies.len()))?;
        let total = position + len;
        let mask = (len > 1).then(|| {
            let row = |at: usize| (0..total).map(move |seen| if seen > at { f32::NEG_INFINITY } else { 0.0 });
            Tensor::from_iter((position..total).flat_map(row), self.device())?.reshape((len, total))
        });
        Ok(Span { start, len, cos: angles.cos()?, sin: angles.sin()?, mask: mask.transpose()? })
    }

    /// One sequence's attention in one layer, `[tokens, heads × head_dim]`. Its keys and values join the context.
    fn attend(&self, qkv: &Tensor, span: &Span, context: &mut Context, layer: usize) -> Result<Tensor> {
        let heads = self.shape.num_attention_heads;
        let kv_heads = self.shape.kv_heads();
        let dim = self.shape.head_dim();
        let all =
            qkv.narrow(0, span.start, span.len)?.reshape((span.len, heads + 2 * kv_heads, dim))?.transpose(0, 1)?;
        let rotated = rope(&all.narrow(0, 0, heads + kv_heads)?.contiguous()?.unsqueeze(0)?, &span.cos, &span.sin)?;
        let rotated = rotated.squeeze(0)?;
        // The query heads that share a key head become more rows against it, so keys are never repeated.
        let queries = (rotated.narrow(0, 0, heads)? / (dim as f64).sqrt())?.reshape((kv_heads, (), dim))?;
        let keys = rotated.narrow(0, heads, kv_heads)?.force_contiguous()?;
        let values = all.narrow(0, heads + kv_heads, kv_heads)?.force_contiguous()?;
        match context.own.get_mut(layer) {
            Some(own) => *own = (Tensor::cat(&[&own.0, &keys], 1)?, Tensor::cat(&[&own.1, &values], 1)?),
            None => context.own.push((keys, values)),
        }

        let parts: Vec<&KeysValues> = context.shared.get(layer).into_iter().chain(context.own.get(layer)).collect();
        let scores = parts.iter().map(|(keys, _)| queries.matmul(&keys.t()?)).collect::<Result<Vec<_>>>()?;
        let mut scores = Tensor::cat(&scores, D::Minus1)?;
        if let Some(mask) = &span.mask {
            scores = scores.reshape((heads, span.len, ()))?.broadcast_add(mask)?.reshape(scores.shape())?;
        }
        let weights = softmax_last_dim(&scores)?;
        let mut mixed = queries.zeros_like()?;
        let mut offset = 0;
        for (_, values) in parts {
            mixed = (mixed + weights.narrow(D::Minus1, offset, values.dim(1)?)?.contiguous()?.matmul(values)?)?;
            offset += values.dim(1)?;
        }
        mixed.reshape((heads, span.len, dim))?.transpose(0, 1)?.reshape((span.len, heads * dim))
    }
}
