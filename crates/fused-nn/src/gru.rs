//! DreamerV3's recurrent cell.

use candle_core::Tensor;

use crate::{
    Error, Linear, NormSilu, Params, Pass, Result, host,
    kernels::{math, vectorized},
    norm::composed_sigmoid,
};

/// A GRU whose state is cut into blocks. Each block sees its own slice of the state and the whole input.
pub struct BlockGru {
    from_input: Linear,
    from_state: Linear,
    norm: NormSilu,
    gates: Linear,
    block: usize,
    /// What each block adds to its update gate's logit, as a list and as `[1, blocks, 1]`.
    offsets: (Vec<f32>, Tensor),
}

/// The offset of a block that starts out keeping most of its state, and of one that starts out replacing it.
const KEEPING: f32 = -1.0;
const FRESH: f32 = 3.0;

impl BlockGru {
    /// A cell with a state of `width` columns, a multiple of `blocks`.
    pub fn new(params: &Params, inputs: usize, width: usize, blocks: usize) -> Result<Self> {
        Ok(Self {
            from_input: Linear::new(&params.scope("from_input"), inputs, width)?,
            from_state: Linear::in_blocks(&params.scope("from_state"), width, width, blocks)?,
            norm: NormSilu::new(params, width)?,
            gates: Linear::in_blocks(&params.scope("gates"), width, 3 * width, blocks)?,
            block: width / blocks,
            offsets: (vec![KEEPING; blocks], Tensor::full(KEEPING, (1, blocks, 1), params.backend().device())?),
        })
    }

    /// Has the first `count` blocks start out replacing their state at each step, so that they show what just happened.
    pub fn with_fresh_blocks(mut self, count: usize) -> Result<Self> {
        let (offsets, tensor) = &mut self.offsets;
        offsets.iter_mut().take(count).for_each(|offset| *offset = FRESH);
        *tensor = Tensor::from_slice(offsets, tensor.shape(), tensor.device())?;
        Ok(self)
    }

    /// The next state: `u * tanh(σ(reset) * candidate) + (1 - u) * state`, with `u = σ(update - 1)`,
    /// or `σ(update + 3)` in a fresh block.
    pub fn forward(&self, state: &Tensor, input: &Tensor, pass: &Pass) -> Result<Tensor> {
        let mixed = pass.add(&self.from_input.forward(input, pass)?, &self.from_state.forward(state, pass)?)?;
        let gates = self.gates.forward(&self.norm.forward(&mixed, pass)?, pass)?;
        let block = self.block;
        let (state, rows, blocks) = host::runs_of("the recurrent state", state, block)?;
        Error::same_shape("the gates", gates.dims(), &[rows, 3 * blocks * block])?;
        if !pass.fused() {
            let gates = gates.reshape((rows, blocks, 3, block))?;
            let gate = |index| gates.narrow(2, index, 1)?.reshape((rows, ()));
            let candidate = (composed_sigmoid(&gate(0)?)? * gate(1)?)?.tanh()?;
            let update = composed_sigmoid(
                &gates.narrow(2, 2, 1)?.squeeze(2)?.broadcast_add(&self.offsets.1)?.reshape((rows, ()))?,
            )?;
            return Ok((&state + (update * (candidate - &state)?)?)?);
        }
        let mut next = host::read::<f32>(&state)?.to_vec();
        let values: &[f32] = &host::read(&gates)?;
        let offsets = self.offsets.0.clone();
        let blocks = next.chunks_exact_mut(block).zip(values.chunks_exact(3 * block));
        vectorized!(for ((next, gates), offset) in blocks.zip(offsets.iter().cycle()) {
            step(next, gates, *offset);
        });
        let kept = (state.clone(), gates.clone());
        pass.derive(next, rows, &[&state, &gates], move |mut grad, sink| {
            let state: &[f32] = &host::read(&kept.0)?;
            let mut gates: Vec<f32> = host::to_vec(&kept.1)?;
            let blocks = grad.chunks_exact_mut(block).zip(state.chunks_exact(block)).zip(offsets.iter().cycle());
            vectorized!(for (((grad, state), offset), gates) in blocks.zip(gates.chunks_exact_mut(3 * block)) {
                step_back(grad, state, gates, *offset);
            });
            sink.input(&kept.0, grad);
            sink.input(&kept.1, gates);
            Ok(())
        })
    }
}

#[inline(always)]
fn step(state: &mut [f32], gates: &[f32], offset: f32) {
    let n = state.len();
    for (((state, reset), candidate), update) in state.iter_mut().zip(gates).zip(&gates[n..]).zip(&gates[2 * n..]) {
        let candidate = math::tanh(math::sigmoid(*reset) * candidate);
        *state = math::sigmoid(update + offset).mul_add(candidate - *state, *state);
    }
}

/// Replaces `grad` with the old state's gradient and `gates` with their own.
#[inline(always)]
fn step_back(grad: &mut [f32], state: &[f32], gates: &mut [f32], offset: f32) {
    let (resets, rest) = gates.split_at_mut(state.len());
    let (candidates, updates) = rest.split_at_mut(state.len());
    for ((((grad, state), reset), raw), update) in grad.iter_mut().zip(state).zip(resets).zip(candidates).zip(updates) {
        let r = math::sigmoid(*reset);
        let u = math::sigmoid(*update + offset);
        let candidate = math::tanh(r * *raw);
        let inner = *grad * u * (1.0 - candidate * candidate);
        *update = *grad * (candidate - state) * u * (1.0 - u);
        *reset = inner * *raw * r * (1.0 - r);
        *raw = inner * r;
        *grad *= 1.0 - u;
    }
}
