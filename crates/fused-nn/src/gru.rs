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
        let [resets, candidates, mut updates] = split(&host::read(&gates)?, block);
        for (updates, offset) in updates.chunks_exact_mut(block).zip(self.offsets.0.iter().cycle()) {
            updates.iter_mut().for_each(|update| *update += offset);
        }
        vectorized!(step(&mut next, &resets, &candidates, &updates));
        let kept = (state.clone(), gates.clone());
        pass.derive(next, rows, &[&state, &gates], move |mut grad, sink| {
            let [mut resets, mut candidates, mut updates] = [resets, candidates, updates];
            let state: &[f32] = &host::read(&kept.0)?;
            vectorized!(step_back(&mut grad, state, &mut resets, &mut candidates, &mut updates));
            let mut gates = Vec::with_capacity(3 * grad.len());
            for at in (0..grad.len()).step_by(block) {
                [&resets, &candidates, &updates].iter().for_each(|gate| gates.extend_from_slice(&gate[at..at + block]));
            }
            sink.input(&kept.0, grad);
            sink.input(&kept.1, gates);
            Ok(())
        })
    }
}

/// Each gate of all blocks in one run. A block alone is too short for vector code.
fn split(gates: &[f32], block: usize) -> [Vec<f32>; 3] {
    [0, 1, 2].map(|gate| {
        let mut own = Vec::with_capacity(gates.len() / 3);
        gates.chunks_exact(3 * block).for_each(|gates| own.extend_from_slice(&gates[gate * block..][..block]));
        own
    })
}

#[inline(always)]
fn step(state: &mut [f32], resets: &[f32], candidates: &[f32], updates: &[f32]) {
    for (((state, reset), candidate), update) in state.iter_mut().zip(resets).zip(candidates).zip(updates) {
        let candidate = math::tanh(math::sigmoid(*reset) * candidate);
        *state = math::sigmoid(*update).mul_add(candidate - *state, *state);
    }
}

/// Replaces `grad` with the old state's gradient, and each gate with its own.
#[inline(always)]
fn step_back(grad: &mut [f32], state: &[f32], resets: &mut [f32], candidates: &mut [f32], updates: &mut [f32]) {
    for ((((grad, state), reset), raw), update) in grad.iter_mut().zip(state).zip(resets).zip(candidates).zip(updates) {
        let r = math::sigmoid(*reset);
        let u = math::sigmoid(*update);
        let candidate = math::tanh(r * *raw);
        let inner = *grad * u * (1.0 - candidate * candidate);
        *update = *grad * (candidate - state) * u * (1.0 - u);
        *reset = inner * *raw * r * (1.0 - r);
        *raw = inner * r;
        *grad *= 1.0 - u;
    }
}
