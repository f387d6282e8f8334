//! A linear layer over class ids, computed as a sum of rows instead of a product with one-hot vectors.

use std::sync::Arc;

use candle_core::{DType, Tensor};
use rayon::prelude::*;

use crate::{
    Error, Params, Pass, Result, host,
    kernels::{math, vectorized},
    params::{Init, Param},
    pass::Part,
};

const NO_FEATURE: u32 = u32::MAX;

/// One rule that turns the id in a slot into a feature.
#[derive(Clone, Debug)]
pub struct Term {
    slot: usize,
    features: Vec<u32>,
    value: f32,
    condition: Option<(usize, u8)>,
}

impl Term {
    /// Adds `value` to feature `features[id]`, if there is one for the id in `slot`.
    pub fn new(slot: usize, value: f32, features: impl IntoIterator<Item = Option<usize>>) -> Self {
        let features = features.into_iter().take(256).map(|at| at.map_or(NO_FEATURE, |at| at as u32)).collect();
        Self { slot, features, value, condition: None }
    }

    /// Makes the term apply only while `slot` holds `id`.
    pub fn when(self, slot: usize, id: u8) -> Self {
        Self { condition: Some((slot, id)), ..self }
    }
}

/// A sparse feature vector defined on rows of `slots` class ids.
#[derive(Clone, Debug, Default)]
pub struct Features {
    slots: usize,
    width: usize,
    terms: Vec<Term>,
}

/// The non-zero features of some rows.
#[derive(Clone)]
pub(crate) struct Active {
    entries: Vec<(u32, f32)>,
    ends: Vec<usize>,
}

impl Active {
    fn rows(&self) -> impl Iterator<Item = &[(u32, f32)]> {
        [0].iter().chain(&self.ends).zip(&self.ends).map(|(&start, &end)| &self.entries[start..end])
    }
}

impl Features {
    /// The sum of `terms`, which must read slots below `slots`.
    pub fn new(slots: usize, terms: Vec<Term>) -> Result<Self> {
        let fits = |term: &Term| term.slot < slots && term.condition.is_none_or(|(slot, _)| slot < slots);
        Error::require(terms.iter().all(fits), || format!("a term reads beyond the {slots} slots"))?;
        let used = terms.iter().flat_map(|term| &term.features).filter(|at| **at != NO_FEATURE);
        Ok(Self { slots, width: used.max().map_or(0, |at| *at as usize + 1), terms })
    }

    /// The length of the feature vector.
    pub fn width(&self) -> usize {
        self.width
    }

    /// The number of class ids in a row.
    pub fn slots(&self) -> usize {
        self.slots
    }

    fn active(&self, codes: &[u8]) -> Active {
        let rows = codes.len() / self.slots;
        let mut entries = vec![(0, 0.0); rows * self.terms.len()];
        let mut ends = Vec::with_capacity(rows);
        let mut end = 0;
        for row in codes.chunks_exact(self.slots) {
            for term in &self.terms {
                let feature = term.features.get(usize::from(row[term.slot])).copied().unwrap_or(NO_FEATURE);
                entries[end] = (feature, term.value);
                end += usize::from((feature != NO_FEATURE) & term.condition.is_none_or(|(slot, id)| row[slot] == id));
            }
            ends.push(end);
        }
        entries.truncate(end);
        Active { entries, ends }
    }
}

/// The tables of the composed form, one column for each term.
struct Plan {
    slots: Tensor,
    offsets: Tensor,
    /// `[terms * 256]`: each term's feature and value for every id.
    features: Tensor,
    values: Tensor,
    condition_slots: Tensor,
    condition_ids: Tensor,
    unconditional: Tensor,
}

/// `features(codes) W`.
pub struct Lookup {
    features: Features,
    weight: Arc<Param>,
    outputs: usize,
    plan: Plan,
}

impl Lookup {
    /// A layer from `features` to `outputs` columns.
    pub fn new(params: &Params, features: &Features, outputs: usize) -> Result<Self> {
        // Few features are active at once, so a larger vocabulary must not shrink the first weights further.
        let deviation = 1.0 / (features.width.min(1024) as f32).sqrt();
        let weight = params.create("table", &[features.width, outputs], Init::Normal(deviation))?;
        let device = params.backend().device();
        let terms = &features.terms;
        let by_id =
            || terms.iter().flat_map(|t| (0..256).map(move |id| (t, t.features.get(id).filter(|f| **f != NO_FEATURE))));
        let plan = Plan {
            slots: Tensor::from_iter(terms.iter().map(|t| t.slot as u32), device)?,
            offsets: Tensor::from_iter((0..terms.len() as u32).map(|at| at * 256), device)?,
            features: Tensor::from_iter(by_id().map(|(_, feature)| feature.copied().unwrap_or(0)), device)?,
            values: Tensor::from_iter(by_id().map(|(t, feature)| feature.map_or(0.0, |_| t.value)), device)?,
            condition_slots: Tensor::from_iter(terms.iter().map(|t| t.condition.map_or(0, |c| c.0 as u32)), device)?,
            condition_ids: Tensor::from_iter(terms.iter().map(|t| t.condition.map_or(0, |c| u32::from(c.1))), device)?,
            unconditional: Tensor::from_iter(terms.iter().map(|t| u8::from(t.condition.is_none())), device)?,
        };
        Ok(Self { features: features.clone(), weight, outputs, plan })
    }

    /// `u8` `[N, slots]` to `[N, outputs]`.
    pub fn forward(&self, codes: &Tensor, pass: &Pass) -> Result<Tensor> {
        let rows = codes.dim(0)?.max(1);
        Error::same_shape("the class ids", codes.dims(), &[rows, self.features.slots])?;
        let codes = codes.contiguous()?;
        if !pass.fused() {
            let plan = &self.plan;
            let codes = codes.to_dtype(DType::U32)?;
            let at = codes.index_select(&plan.slots, 1)?.broadcast_add(&plan.offsets)?.flatten_all()?;
            let met = codes.index_select(&plan.condition_slots, 1)?.broadcast_eq(&plan.condition_ids)?;
            let applies = met.broadcast_maximum(&plan.unconditional)?.to_dtype(DType::F32)?;
            let values = (plan.values.index_select(&at, 0)?.reshape((rows, ()))? * applies)?;
            let features = plan.features.index_select(&at, 0)?.reshape((rows, ()))?;
            let dense = Tensor::zeros((rows, self.features.width), DType::F32, codes.device())?;
            return Ok(dense.scatter_add(&features, &values, 1)?.matmul(&self.weight.tensor(pass))?);
        }
        let active = self.features.active(&host::read(&codes)?);
        let table: &[f32] = &host::read(&self.weight.var)?;
        let mut y = vec![0.0; rows * self.outputs];
        vectorized!(for (y, entries) in y.chunks_exact_mut(self.outputs).zip(active.rows()) {
            math::sum_rows(y, table, entries);
        });
        pass.backend().count(active.entries.len() * self.outputs * (1 + usize::from(pass.learns())));
        let weight = self.weight.clone();
        pass.record(y, rows, &[], move |dy, sink| {
            sink.param(&weight, Part::Rows { x: active, dy });
            Ok(())
        })
    }
}

/// `out += xᵀ dy`. Sorting the entries by feature makes each row of `out` a sum of rows of `dy`.
pub(crate) fn add_table_gradient(x: &Active, dy: &[f32], out: &mut [f32]) {
    const TASK: usize = 64;
    let width = dy.len() / x.ends.len();
    let mut starts = vec![0; out.len() / width + 2];
    x.entries.iter().for_each(|entry| starts[entry.0 as usize + 2] += 1);
    (1..starts.len()).for_each(|at| starts[at] += starts[at - 1]);
    let mut sorted = vec![(0, 0.0); x.entries.len()];
    for (row, entries) in x.rows().enumerate() {
        for &(feature, value) in entries {
            let next = &mut starts[feature as usize + 1];
            sorted[*next] = (row as u32, value);
            *next += 1;
        }
    }
    out.par_chunks_mut(TASK * width).enumerate().for_each(|(task, out)| {
        vectorized!(for (out, span) in out.chunks_exact_mut(width).zip(starts[task * TASK..].windows(2)) {
            if span[0] < span[1] {
                math::sum_rows(out, dy, &sorted[span[0]..span[1]]);
            }
        });
    });
}
