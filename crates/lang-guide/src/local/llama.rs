//! The Llama architecture, for many sequences of different lengths at once.
//!
//! candle-transformers' Llama keeps one position for a whole batch and returns only the last logits, so it can
//! neither share a prefix among questions nor score a given answer. Here the new tokens of all sequences are the rows
//! of one matrix, so the weights are read once a step, and only attention is done sequence by sequence. A row's
//! result does not depend on the other rows.

use candle_core::quantized::QMatMul;
use candle_core::{D, DType, Device, Result, Tensor, bail};
use candle_nn::ops::{rms_norm, softmax_last_dim};
use candle_nn::rotary_emb::{rope, rope_i};
use rayon::prelude::*;

use super::architecture::Architecture;
use super::weight::{Weight, bits_of, on_device};
use crate::files::{Stored, Weights};
use crate::stop::Stop;

/// A batch bounds the memory that contexts take. They are in f32, and would soon outweigh a model in fewer bits.
const BATCH: usize = 32;
const SMALL_BATCH: usize = 3;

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
    /// The query, key and value projections.
    qkv: [Weight; 3],
    qkv_bias: Option<Tensor>,
    /// The norms of each head's query and key.
    head_norms: Option<[Tensor; 2]>,
    output: Weight,
    mlp_norm: Tensor,
    gate: Weight,
    up: Weight,
    down: Weight,
}

pub(super) struct Llama {
    /// How many sequences go through the model together.
    pub batch: usize,
    shape: Architecture,
    embedding: QMatMul,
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

/// Takes a model's weights from its files, with their shapes checked.
struct Loader<'a> {
    weights: Weights<'a>,
    bits: u8,
    device: &'a Device,
}

impl Loader<'_> {
    fn take(&mut self, name: &str, dims: &[usize]) -> Result<Stored> {
        match self.weights.take(name)? {
            Stored { tensor, .. } if tensor.dims() != dims => bail!("{name} is {:?}, not {dims:?}", tensor.dims()),
            Stored { tensor, .. } if !matches!(tensor.dtype(), DType::F32 | DType::F16 | DType::BF16) => {
                bail!("{name} is quantised, which only a GGUF file may be")
            }
            weight => Ok(weight),
        }
    }

    fn vector(&mut self, name: &str, size: usize) -> Result<Tensor> {
        self.take(name, &[size])?.into_f32(self.device)
    }

    fn matrix(&mut self, name: &str, dims: [usize; 2]) -> Result<Weight> {
        let (weight, bits) = self.on_cpu(name, dims)?;
        Weight::new(weight, bits, self.device)
    }

    /// A matrix of floats, and the bits that it is to be held in.
    fn on_cpu(&mut self, name: &str, dims: [usize; 2]) -> Result<(Tensor, u8)> {
        let weight = self.take(name, &dims)?;
        let bits = bits_of(&weight, self.bits);
        Ok((weight.tensor, bits))
    }

    fn layer(&mut self, index: usize, shape: &Architecture) -> Result<Layer> {
        let name = |part: &str| format!("model.layers.{index}.{part}");
        let width = shape.hidden_size;
        let inner = shape.intermediate_size;
        let queries = shape.num_attention_heads * shape.head_dim();
        let keys = shape.kv_heads() * shape.head_dim();
        let parts = [("q", queries), ("k", keys), ("v", keys)];
        let [q, k, v] =
            parts.map(|(part, rows)| self.matrix(&name(&format!("self_attn.{part}_proj.weight")), [rows, width]));
        let biases = self.weights.has(&name("self_attn.q_proj.bias")).then(|| {
            let biases = parts.map(|(part, rows)| self.vector(&name(&format!("self_attn.{part}_proj.bias")), rows));
            Tensor::cat(&biases.into_iter().collect::<Result<Vec<_>>>()?, 0)
        });
        let head_norms = shape.has_head_norms().then(|| {
            let [q, k] =
                ["q", "k"].map(|part| self.vector(&name(&format!("self_attn.{part}_norm.weight")), shape.head_dim()));
            Ok::<_, candle_core::Error>([q?, k?])
        });
        Ok(Layer {
            head_norms: head_norms.transpose()?,
            qkv: [q?, k?, v?],
            qkv_bias: biases.transpose()?,
            attention_norm: self.vector(&name("input_layernorm.weight"), width)?,
            output: self.matrix(&name("self_attn.o_proj.weight"), [width, queries])?,
            mlp_norm: self.vector(&name("post_attention_layernorm.weight"), width)?,
            gate: self.matrix(&name("mlp.gate_proj.weight"), [inner, width])?,
            up: self.matrix(&name("mlp.up_proj.weight"), [inner, width])?,
            down: self.matrix(&name("mlp.down_proj.weight"), [width, inner])?,
        })
    }
}

impl Llama {
    pub fn new(shape: Architecture, weights: Weights, bits: u8, device: &Device) -> Result<Self> {
        if weights.names().any(|name| name.ends_with("o_proj.bias") || name.ends_with("down_proj.bias")) {
            bail!("its output projections have biases, which are not supported");
        }
        let is_tied = shape.tie_word_embeddings.unwrap_or(!weights.has("lm_head.weight"));
        let mut loader = Loader { weights, bits, device };
        // The largest weight comes first, while there is room to convert it.
        let dims = [shape.vocab_size, shape.hidden_size];
        let (table, bits) = loader.on_cpu("model.embed_tokens.weight", dims)?;
        let embedding = on_device(&table, bits, device)?;
        let head = if is_tied { Weight::new(table, bits, device)? } else { loader.matrix("lm_head.weight", dims)? };
        let layers = (0..shape.num_hidden_layers).map(|index| loader.layer(index, &shape)).collect::<Result<_>>()?;
        let norm = loader.vector("model.norm.weight", shape.hidden_size)?;
        let mut frequencies = shape.frequencies();
        // A GGUF file holds Llama 3's scaling as a divisor for each frequency.
        if loader.weights.has("rope_freqs.weight") {
            let divisors = loader.vector("rope_freqs.weight", frequencies.len())?.to_vec1::<f32>()?;
            frequencies.iter_mut().zip(divisors).for_each(|(frequency, divisor)| *frequency /= divisor);
        }
        // A weight that is left over belongs to a part that would be skipped in silence.
        if let Some(name) = loader.weights.names().find(|&name| name != "lm_head.weight" && !name.ends_with("inv_freq"))
        {
            bail!("it has the weight {name}, for which a Llama has no place");
        }
        Ok(Self {
            batch: if bits == 32 { BATCH } else { SMALL_BATCH },
            frequencies,
            shape,
            embedding,
            layers,
            norm,
            head,
        })
    }

    pub fn max_tokens(&self) -> usize {
        self.shape.max_tokens()
    }

    fn device(&self) -> &Device {
        self.norm.device()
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
        let mut x = self.embedding.embedding(&Tensor::new(ids.as_slice(), self.device())?)?;
        for (index, layer) in self.layers.iter().enumerate() {
            stop.check()?;
            let normed = rms_norm(&x, &layer.attention_norm, eps)?;
            let [q, k, v] = layer.qkv.each_ref().map(|weight| weight.apply(&normed));
            let mut qkv = Tensor::cat(&[q?, k?, v?], 1)?;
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
        let logits = self.head.apply(&Tensor::cat(states, 0)?)?.to_vec2::<f32>()?;
        if !logits.iter().flatten().all(|logit| logit.is_finite()) {
            bail!("its logits hold NaN or an infinity");
        }
        Ok(logits)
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
        let mut rotated = all.narrow(0, 0, heads + kv_heads)?.contiguous()?;
        if let Some([of_queries, of_keys]) = &self.layers[layer].head_norms {
            let normed =
                |first, count, norm| rms_norm(&rotated.narrow(0, first, count)?, norm, self.shape.rms_norm_eps);
            rotated = Tensor::cat(&[normed(0, heads, of_queries)?, normed(heads, kv_heads, of_keys)?], 0)?;
        }
        if self.shape.has_rope(layer) {
            let rope = if self.shape.rope_interleaved { rope_i } else { rope };
            rotated = rope(&rotated.unsqueeze(0)?, &span.cos, &span.sin)?.squeeze(0)?;
        }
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
