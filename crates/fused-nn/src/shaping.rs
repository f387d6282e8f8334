//! Joining, slicing and simple arithmetic on matrices, without the padded gradients of candle's `cat` and `narrow`.

use std::ops::Range;

use candle_core::{DType, Tensor};

use crate::{
    Error, Pass, Result, host,
    kernels::{math, vectorized},
};

fn contiguous<T: AsRef<Tensor>>(parts: &[T]) -> Result<Vec<Tensor>> {
    Ok(parts.iter().map(|part| part.as_ref().contiguous()).collect::<Result<_, _>>()?)
}

impl Pass {
    fn can_fuse<T: AsRef<Tensor>>(&self, parts: &[T]) -> bool {
        let fits = |part: &Tensor| part.dtype() == DType::F32 && part.rank() == 2 && part.elem_count() > 0;
        self.fused() && parts.len() > 1 && parts.iter().all(|part| fits(part.as_ref()))
    }

    /// Matrices side by side.
    pub fn concat<T: AsRef<Tensor>>(&self, parts: &[T]) -> Result<Tensor> {
        if !self.can_fuse(parts) {
            return Ok(Tensor::cat(parts, 1)?);
        }
        let parts = contiguous(parts)?;
        let rows = parts[0].dims()[0];
        let width: usize = parts.iter().map(|part| part.dims()[1]).sum();
        let mut joined = vec![0.0; rows * width];
        let mut at = 0;
        for part in &parts {
            let own = part.dims()[1];
            Error::same_shape("a matrix to join", part.dims(), &[rows, own])?;
            for (to, row) in joined.chunks_exact_mut(width).zip(host::read(part)?.chunks_exact(own)) {
                to[at..at + own].copy_from_slice(row);
            }
            at += own;
        }
        let kept = parts.clone();
        self.derive(joined, rows, &parts.iter().collect::<Vec<_>>(), move |grad, sink| {
            let mut at = 0;
            for part in &kept {
                let own = part.dims()[1];
                if let Some(total) = sink.total(part) {
                    vectorized!(for (to, row) in total.chunks_exact_mut(own).zip(grad.chunks_exact(width)) {
                        math::add(to, &row[at..]);
                    });
                }
                at += own;
            }
            Ok(())
        })
    }

    /// Matrices one above the other.
    pub fn stack<T: AsRef<Tensor>>(&self, parts: &[T]) -> Result<Tensor> {
        if !self.can_fuse(parts) {
            return Ok(Tensor::cat(parts, 0)?);
        }
        let parts = contiguous(parts)?;
        let width = parts[0].dims()[1];
        let mut joined = Vec::with_capacity(parts.iter().map(|part| part.elem_count()).sum());
        for part in &parts {
            Error::same_shape("a matrix to stack", part.dims(), &[part.dims()[0], width])?;
            joined.extend_from_slice(&host::read(part)?);
        }
        let rows = joined.len() / width;
        let kept = parts.clone();
        self.derive(joined, rows, &parts.iter().collect::<Vec<_>>(), move |grad, sink| {
            let mut at = 0;
            for part in &kept {
                if let Some(total) = sink.total(part) {
                    vectorized!(math::add(total, &grad[at..]));
                }
                at += part.elem_count();
            }
            Ok(())
        })
    }

    /// Some rows of a matrix.
    pub fn rows(&self, x: &Tensor, range: Range<usize>) -> Result<Tensor> {
        if !self.fused() || !x.track_op() || range.is_empty() {
            return Ok(x.narrow(0, range.start, range.len())?);
        }
        let x = x.contiguous()?;
        let width = x.dims2()?.1;
        let values = host::to_vec(&x.detach().narrow(0, range.start, range.len())?)?;
        let kept = x.clone();
        self.derive(values, range.len(), &[&x], move |grad, sink| {
            if let Some(total) = sink.total(&kept) {
                vectorized!(math::add(&mut total[range.start * width..], &grad));
            }
            Ok(())
        })
    }

    /// The sum of two matrices of one shape.
    pub fn add(&self, a: &Tensor, b: &Tensor) -> Result<Tensor> {
        if !self.can_fuse(&[a, b]) {
            return Ok((a + b)?);
        }
        Error::same_shape("a matrix to add", b.dims(), a.dims())?;
        let a = a.contiguous()?;
        let b = b.contiguous()?;
        let mut total = host::read::<f32>(&a)?.to_vec();
        let other: &[f32] = &host::read(&b)?;
        vectorized!(math::add(&mut total, other));
        let kept = (a.clone(), b.clone());
        self.derive(total, a.dims()[0], &[&a, &b], move |grad, sink| {
            sink.input(&kept.0, grad.clone());
            sink.input(&kept.1, grad);
            Ok(())
        })
    }

    /// Multiplies each row of `x` by its entry of the constant column `factors`.
    pub fn scale_rows(&self, x: &Tensor, factors: &Tensor) -> Result<Tensor> {
        let (rows, width) = x.dims2()?;
        Error::same_shape("the rows' factors", factors.dims(), &[rows, 1])?;
        if !self.can_fuse(&[x, factors]) {
            return Ok(x.broadcast_mul(&factors.detach())?);
        }
        let x = x.contiguous()?;
        let factors = host::to_vec::<f32>(factors)?;
        let scaled = move |mut values: Vec<f32>| {
            vectorized!(for (row, factor) in values.chunks_exact_mut(width).zip(&factors) {
                math::scale(row, *factor);
            });
            values
        };
        let kept = x.clone();
        self.derive(scaled(host::to_vec(&x)?), rows, &[&x], move |grad, sink| {
            sink.input(&kept, scaled(grad));
            Ok(())
        })
    }

    /// The dot product of every row of `x` with every row of `table`, without gradients.
    pub fn project(&self, x: &Tensor, table: &Tensor) -> Result<Tensor> {
        let (rows, width) = x.dims2()?;
        Error::same_shape("the table to project on", table.dims(), &[table.dim(0)?, width])?;
        if !self.can_fuse(&[x, table]) {
            return Ok(x.detach().matmul(&table.detach().t()?)?);
        }
        let table = crate::Matrix::from_columns(&host::to_vec(table)?, width);
        self.backend().matrix(table.multiply(&host::read(&x.contiguous()?)?), rows)
    }

    /// `‖x - target‖²` for each row, as `[N, 1]`. The target is constant.
    pub fn squared_error(&self, x: &Tensor, target: &Tensor) -> Result<Tensor> {
        Error::same_shape("the target", target.dims(), x.dims())?;
        if !self.can_fuse(&[x, target]) {
            return Ok((x - target.detach())?.sqr()?.sum_keepdim(1)?);
        }
        let (rows, width) = x.dims2()?;
        let x = x.contiguous()?;
        let target = target.contiguous()?;
        let mut errors: Vec<f32> =
            host::read::<f32>(&x)?.iter().zip(&*host::read(&target)?).map(|(a, b): (_, &f32)| a - b).collect();
        let mut sums = vec![0.0; rows];
        vectorized!(for (sum, errors) in sums.iter_mut().zip(errors.chunks_exact(width)) {
            *sum = math::dot(errors, errors);
        });
        let kept = x.clone();
        self.derive(sums, rows, &[&x], move |grad, sink| {
            errors.chunks_exact_mut(width).zip(grad).for_each(|(errors, grad)| math::scale(errors, 2.0 * grad));
            sink.input(&kept, errors);
            Ok(())
        })
    }
}
