//! The linear layer, dense or in blocks.

use std::sync::Arc;

use candle_core::Tensor;
use rayon::prelude::*;

use crate::{
    Error, Matrix, NormSilu, Params, Pass, Result, host,
    kernels::{Operand, math, vectorized},
    params::{Init, Param},
    pass::Part,
};

/// The fewest rows and multiply-adds that are worth another thread.
const TASK_ROWS: usize = 48;
const TASK_WORK: usize = 1 << 23;
/// With too few rows to share: the fewest multiply-adds that are shared by columns, and the panels in a task.
const COLUMN_WORK: usize = 1 << 21;
const TASK_PANELS: usize = 4;

/// `x W + b`.
///
/// A row may hold several runs of `inputs` columns, such as the cells of a grid; each is mapped alike.
#[derive(Clone)]
pub struct Linear {
    weight: Arc<Param>,
    bias: Arc<Param>,
    inputs: usize,
    outputs: usize,
    blocks: usize,
}

impl Linear {
    /// A layer whose outputs start with about the variance of its inputs.
    pub fn new(params: &Params, inputs: usize, outputs: usize) -> Result<Self> {
        Self::build(params, inputs, outputs, 1, 1.0)
    }

    /// A layer whose first weights are multiplied by `scale`; output layers start at or near zero.
    pub fn scaled(params: &Params, inputs: usize, outputs: usize, scale: f32) -> Result<Self> {
        Self::build(params, inputs, outputs, 1, scale)
    }

    /// A block-diagonal layer: each of `blocks` slices of the input feeds only its own slice of the output.
    pub fn in_blocks(params: &Params, inputs: usize, outputs: usize, blocks: usize) -> Result<Self> {
        Self::build(params, inputs, outputs, blocks, 1.0)
    }

    fn build(params: &Params, inputs: usize, outputs: usize, blocks: usize, scale: f32) -> Result<Self> {
        Error::require(blocks > 0 && inputs.is_multiple_of(blocks) && outputs.is_multiple_of(blocks), || {
            format!("widths {inputs} and {outputs} must be multiples of blocks ({blocks})")
        })?;
        let shape = [blocks, inputs / blocks, outputs / blocks];
        let weight = params.create("weight", &shape, Init::Normal(scale / (shape[1] as f32).sqrt()))?;
        Ok(Self { weight, bias: params.create("bias", &[outputs], Init::Constant(0.0))?, inputs, outputs, blocks })
    }

    /// `[N, runs * inputs]` to `[N, runs * outputs]`.
    pub fn forward(&self, x: &Tensor, pass: &Pass) -> Result<Tensor> {
        let (x, rows, runs) = host::runs_of(&self.weight.name, x, self.inputs)?;
        if !pass.fused() {
            let count = rows * runs;
            let weight = self.weight.tensor(pass);
            let y = if self.blocks == 1 {
                x.reshape((count, self.inputs))?.matmul(&weight.squeeze(0)?)?
            } else {
                let x = x.reshape((count, self.blocks, ()))?.transpose(0, 1)?.contiguous()?;
                x.matmul(&weight)?.transpose(0, 1)?.reshape((count, self.outputs))?
            };
            return Ok(y.broadcast_add(&self.bias.tensor(pass))?.reshape((rows, ()))?);
        }
        self.fused(&x, rows, None, pass)
    }

    /// [`forward`](Self::forward) and then `norm`, which the fused path runs as one operation.
    pub(crate) fn forward_into(&self, norm: &NormSilu, x: &Tensor, pass: &Pass) -> Result<Tensor> {
        if !pass.fused() {
            return norm.forward(&self.forward(x, pass)?, pass);
        }
        let (x, rows, _) = host::runs_of(&self.weight.name, x, self.inputs)?;
        self.fused(&x, rows, Some(norm), pass)
    }

    fn fused(&self, x: &Tensor, rows: usize, norm: Option<&NormSilu>, pass: &Pass) -> Result<Tensor> {
        let count = x.elem_count() / self.inputs;
        let mut y = host::read::<f32>(&self.bias.var)?.repeat(count);
        add_block_products(&self.weight.packed(false, pass.id())?, &host::read(x)?, &mut y, count);
        let size = count * self.inputs * self.outputs / self.blocks;
        pass.backend().count(size * (1 + usize::from(pass.learns() && x.track_op())));
        let mut normalized = None;
        if let Some(norm) = norm {
            let own;
            (y, own) = norm.apply(y, pass)?;
            normalized = pass.learns().then(|| (norm.clone(), own));
        }
        if !pass.learns() {
            return pass.constant(y, rows, &[x]);
        }
        let (layer, kept, pass_id) = (self.clone(), x.clone(), pass.id());
        pass.record(y, rows, &[x], move |mut dy, sink| {
            normalized.iter().try_for_each(|(norm, own)| norm.reverse(own, &mut dy, sink))?;
            if let Some(dx) = sink.total(&kept) {
                add_block_products(&layer.weight.packed(true, pass_id)?, &dy, dx, count);
            }
            let mut bias = vec![0.0; layer.outputs];
            vectorized!(math::add_rows(&mut bias, &dy));
            sink.param(&layer.bias, Part::Values(bias));
            sink.param(&layer.weight, Part::Product { x: kept, dy });
            Ok(())
        })
    }
}

fn add_block_products(blocks: &[Matrix], x: &[f32], y: &mut [f32], rows: usize) {
    let inputs = x.len() / rows;
    let outputs = y.len() / rows;
    let work = rows * inputs * outputs / blocks.len();
    // Every result is summed alone, so sharing a large product among threads changes none.
    if rows >= 2 * TASK_ROWS && work >= 2 * TASK_WORK {
        let half = (rows / 2).next_multiple_of(TASK_ROWS);
        let (x1, x2) = x.split_at(half * inputs);
        let (y1, y2) = y.split_at_mut(half * outputs);
        rayon::join(|| add_block_products(blocks, x1, y1, half), || add_block_products(blocks, x2, y2, rows - half));
        return;
    }
    let left =
        |block: usize| Operand { values: &x[block * inputs / blocks.len()..], rows, row_stride: inputs, step: 1 };
    if rows < TASK_ROWS && work >= COLUMN_WORK && rayon::current_num_threads() > 1 {
        return add_by_columns(blocks, left, y, outputs);
    }
    for (index, block) in blocks.iter().enumerate() {
        block.add_product(left(index), &mut y[index * outputs / blocks.len()..], outputs);
    }
}

/// For few rows: each thread takes some of the columns, and so reads only its share of the weights.
fn add_by_columns<'a>(blocks: &[Matrix], left: impl Fn(usize) -> Operand<'a>, y: &mut [f32], outputs: usize) {
    let mut tasks = Vec::new();
    let mut first = 0;
    for (index, block) in blocks.iter().enumerate() {
        for columns in block.split(TASK_PANELS) {
            let own = first..first + columns.count;
            let sums = y.chunks_exact(outputs).map(|row| &row[own.clone()]).collect::<Vec<_>>().concat();
            first = own.end;
            tasks.push((left(index), columns, own, sums));
        }
    }
    tasks.par_iter_mut().for_each(|(left, columns, _, sums)| columns.add_product(*left, sums, columns.count));
    for (_, columns, own, sums) in tasks {
        for (row, sums) in y.chunks_exact_mut(outputs).zip(sums.chunks_exact(columns.count)) {
            row[own.clone()].copy_from_slice(sums);
        }
    }
}

#[cfg(test)]
mod tests {
    use rand::Rng;

    use super::*;

    #[test]
    fn sharing_a_product_by_columns_changes_no_bit() {
        let [rows, depth, columns] = [5, 37, 83];
        let mut rng = crate::generator(0, "columns");
        let mut draw = |count| (0..count).map(|_| rng.random_range(-1.0..1.0)).collect::<Vec<f32>>();
        let blocks = [(); 2].map(|()| Matrix::from_columns(&draw(depth * columns), depth));
        let x = draw(rows * 2 * depth);
        let mut whole = draw(rows * 2 * columns);
        let mut shared = whole.clone();
        add_block_products(&blocks, &x, &mut whole, rows);
        let left = |block: usize| Operand { values: &x[block * depth..], rows, row_stride: 2 * depth, step: 1 };
        add_by_columns(&blocks, left, &mut shared, 2 * columns);
        assert_eq!(shared, whole);
    }
}
