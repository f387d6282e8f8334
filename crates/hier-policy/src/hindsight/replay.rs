//! Past steps, kept compactly, and the choice of windows among them.

use std::collections::VecDeque;
use std::ops::Range;

use candle_core::{Device, Tensor, WithDType};
use fused_nn::{Backend, Generator, Inputs, NamedTensors, to_vec};
use rand::Rng;

use super::layout::Layout;
use super::{Action, Hindsight, HindsightConfig, Windows};
use crate::{Error, Result};

/// The most steps by which a window that leads up to a goal begins before it.
const LEAD: f32 = 16.0;
/// A step's bits: two flags, then one for each goal, then one for each action that is not allowed.
const FIRST: usize = 0;
const TERMINAL: usize = 1;
const GOALS: usize = 2;
const STORED_CHUNKS: &str = "hindsight_replay.chunks";

/// What led to an observation.
///
/// An episode's last observation is a step like any other, and the next episode's first follows it. So an episode that
/// is not `terminal` there was cut by a time limit, and its values bootstrap.
#[derive(Clone, Debug, Default)]
pub struct Transition {
    /// The action taken at the previous observation, or none if this one begins an episode.
    pub action: Option<Action>,
    /// The goals that the action reached.
    pub reached: Vec<usize>,
    /// The episode has ended for good.
    pub terminal: bool,
}

/// One step of every row.
#[derive(Default)]
struct Chunk {
    bits: Vec<u8>,
    actions: Vec<f32>,
    codes: Vec<u8>,
    dense: Vec<f32>,
    /// Each compressed alone, so that a window is read without the rest.
    images: Vec<Vec<u8>>,
}

/// The entries of each row in a [`Chunk`]'s lists, and the values of an image.
#[derive(Clone, Copy)]
struct Widths {
    bits: usize,
    actions: usize,
    codes: usize,
    dense: usize,
    image: usize,
}

/// The steps of a fixed number of parallel environments, for one [`Hindsight`].
///
/// Images are compressed.
pub struct HindsightReplay {
    config: HindsightConfig,
    layout: Layout,
    backend: Backend,
    rows: usize,
    widths: Widths,
    /// How many chunks have been dropped.
    first: u64,
    chunks: VecDeque<Chunk>,
    /// For each goal, the steps that reached it, as `chunk * rows + row`.
    reached_at: Vec<VecDeque<u64>>,
    chunk_bytes: usize,
    /// The steps before the next chunk were lost, so it does not follow from the last.
    follows_gap: bool,
}

fn zstd_failed(error: std::io::Error) -> Error {
    candle_core::Error::from(error).into()
}

fn is_set(bits: &[u8], bit: usize) -> bool {
    bits[bit / 8] >> (bit % 8) & 1 == 1
}

fn row_of<T>(values: &[T], row: usize, width: usize) -> &[T] {
    &values[row * width..][..width]
}

/// The `count` values of a tensor that need not be there if that is zero.
fn read<T: WithDType>(what: &str, tensor: Option<&Tensor>, count: usize) -> Result<Vec<T>> {
    let values = tensor.filter(|_| count > 0).map_or(Ok(Vec::new()), to_vec)?;
    Error::same_shape(what, &[values.len()], &[count])?;
    Ok(values)
}

impl Chunk {
    fn bytes(&self) -> usize {
        let images: usize = self.images.iter().map(|image| size_of_val(image) + image.len()).sum();
        size_of::<Self>() + self.bits.len() + 4 * self.actions.len() + self.codes.len() + 4 * self.dense.len() + images
    }
}

impl HindsightReplay {
    /// An empty replay for `rows` environments.
    pub fn new(network: &Hindsight, rows: usize) -> Result<Self> {
        Error::within("rows", rows, 1, 1 << 16)?;
        let Hindsight { layout, shape, .. } = network;
        let widths = Widths {
            bits: (GOALS + layout.goals + layout.mask_width()).div_ceil(8),
            actions: layout.factors,
            codes: if shape.inputs.features.width() > 0 { shape.inputs.features.slots() } else { 0 },
            dense: shape.inputs.dense,
            image: shape.inputs.image.map_or(0, |(image, _)| image.values()),
        };
        Ok(Self {
            config: network.config.clone(),
            layout: *layout,
            backend: network.params.backend().clone(),
            rows,
            widths,
            first: 0,
            chunks: VecDeque::new(),
            reached_at: vec![VecDeque::new(); layout.goals],
            chunk_bytes: 0,
            follows_gap: false,
        })
    }

    /// Adds one step of every row: what led to its observation, the observation, and the actions allowed there.
    pub fn push(&mut self, transitions: &[Transition], inputs: &Inputs, action_mask: Option<&Tensor>) -> Result<()> {
        let Self { layout, rows, widths, .. } = *self;
        Error::same_shape("the rows of transitions and inputs", &[transitions.len(), inputs.rows()], &[rows; 2])?;
        let masks = layout.read_mask(action_mask, rows)?;
        let mut bits = vec![0u8; rows * widths.bits];
        let mut actions = vec![0.0; rows * widths.actions];
        for (row, Transition { action, reached, terminal }) in transitions.iter().enumerate() {
            action.iter().try_for_each(|action| layout.check(action))?;
            reached.iter().try_for_each(|&goal| Error::within("a reached goal", goal, 0, layout.goals - 1))?;
            let mut set = |bit: usize, on: bool| bits[row * widths.bits + bit / 8] |= u8::from(on) << (bit % 8);
            set(FIRST, action.is_none());
            set(TERMINAL, *terminal);
            reached.iter().for_each(|goal| set(GOALS + goal, action.is_some()));
            for (choice, is_allowed) in layout.mask_row(&masks, row).iter().enumerate() {
                set(GOALS + layout.goals + choice, !is_allowed);
            }
            match action {
                Some(Action::Discrete(index)) => actions[row] = *index as f32,
                Some(Action::Continuous(own)) => actions[row * own.len()..][..own.len()].copy_from_slice(own),
                None => {}
            }
        }
        let dense: Vec<f32> = read("the inputs' numbers", inputs.dense.as_ref(), rows * widths.dense)?;
        Error::require(dense.iter().all(|x| x.is_finite()), || "the inputs hold NaN or infinity".into())?;
        let pixels: Vec<u8> = read("the inputs' image", inputs.image.as_ref(), rows * widths.image)?;
        let compress = |image| Ok(zstd::bulk::compress(image, 1).map_err(zstd_failed)?.as_slice().into());
        let images = pixels.chunks(widths.image.max(1)).map(compress).collect::<Result<_>>()?;
        let codes = read("the inputs' class ids", inputs.codes.as_ref(), rows * widths.codes)?;
        self.add(Chunk { bits, actions, codes, dense, images });
        Ok(())
    }

    fn add(&mut self, mut chunk: Chunk) {
        if std::mem::take(&mut self.follows_gap) {
            chunk.bits.chunks_mut(self.widths.bits).for_each(|bits| bits[0] |= 1 << FIRST);
        }
        for (step, bits) in (self.chunks().end * self.rows as u64..).zip(chunk.bits.chunks(self.widths.bits)) {
            let reached = self.reached_at.iter_mut().enumerate().filter(|(goal, _)| is_set(bits, GOALS + goal));
            reached.for_each(|(_, steps)| steps.push_back(step));
        }
        self.chunk_bytes += chunk.bytes();
        self.chunks.push_back(chunk);
        while self.bytes() as f64 > f64::from(self.config.capacity_mb) * 1e6
            && self.chunks.len() > self.config.window + 1
        {
            self.chunk_bytes -= self.chunks.pop_front().map_or(0, |chunk| chunk.bytes());
            self.first += 1;
            for steps in &mut self.reached_at {
                steps.drain(..steps.partition_point(|&step| step < self.first * self.rows as u64));
            }
        }
    }

    /// The memory that the steps take.
    pub fn bytes(&self) -> usize {
        self.chunk_bytes + self.reached_at.iter().map(|steps| steps.len() * size_of::<u64>()).sum::<usize>()
    }

    /// A batch, or `None` until a whole window has been pushed. Recent steps are likelier than old ones.
    pub fn sample(&self, rng: &mut Generator) -> Result<Option<Windows>> {
        let Some(latest) = self.chunks.len().checked_sub(self.config.window + 1) else { return Ok(None) };
        let reached: Vec<_> = self.reached_at.iter().filter(|steps| !steps.is_empty()).collect();
        let rows = self.rows as u64;
        let draw = |_| {
            let back = rng.random::<f32>().powi(2);
            if !reached.is_empty() && rng.random::<f32>() < self.config.goal_share {
                let steps = reached[rng.random_range(0..reached.len() as u64) as usize];
                let step = steps[rng.random_range(0..steps.len() as u64) as usize];
                let arrival = (step / rows - self.first) as usize;
                (arrival.saturating_sub(1 + (back * LEAD) as usize).min(latest), (step % rows) as usize)
            } else {
                (latest.saturating_sub((back * (latest + 1) as f32) as usize), rng.random_range(0..rows) as usize)
            }
        };
        self.windows(&(0..self.config.batch).map(draw).collect::<Vec<_>>()).map(Some)
    }

    /// The windows that begin at `starts`, each the index of a chunk and a row.
    fn windows(&self, starts: &[(usize, usize)]) -> Result<Windows> {
        let Self { layout, widths, .. } = *self;
        let at_time = |t| starts.iter().map(move |&(chunk, row)| (&self.chunks[chunk + t], row));
        let steps: Vec<(&Chunk, usize)> = (0..=self.config.window).flat_map(at_time).collect();
        let mut windows = Windows::default();
        let mut codes = Vec::with_capacity(steps.len() * widths.codes);
        let mut dense = Vec::with_capacity(steps.len() * widths.dense);
        let mut image = Vec::with_capacity(steps.len() * widths.image);
        for (index, &(chunk, row)) in steps.iter().enumerate() {
            codes.extend_from_slice(row_of(&chunk.codes, row, widths.codes));
            dense.extend_from_slice(row_of(&chunk.dense, row, widths.dense));
            if let Some(compressed) = chunk.images.get(row) {
                image.extend(zstd::bulk::decompress(compressed, widths.image).map_err(zstd_failed)?);
            }
            let bits = row_of(&chunk.bits, row, widths.bits);
            windows.action_masks.extend((0..layout.mask_width()).map(|at| !is_set(bits, GOALS + layout.goals + at)));
            if index >= starts.len() {
                windows.actions.push(match row_of(&chunk.actions, row, widths.actions) {
                    numbers if layout.continuous => Action::Continuous(numbers.into()),
                    index => Action::Discrete(index[0] as usize),
                });
                windows.reached.extend((0..layout.goals).map(|goal| f32::from(is_set(bits, GOALS + goal))));
                windows.continues.push(f32::from(!is_set(bits, TERMINAL)));
                windows.weights.push(f32::from(!is_set(bits, FIRST)));
            }
        }
        windows.inputs = Inputs::new(
            (widths.codes > 0).then(|| self.backend.matrix(codes, steps.len())).transpose()?,
            (widths.dense > 0).then(|| self.backend.matrix(dense, steps.len())).transpose()?,
            (widths.image > 0).then(|| self.backend.matrix(image, steps.len())).transpose()?,
        );
        Ok(windows)
    }
}

/// Adds a flat column, unless it is empty.
fn put<T: WithDType>(columns: &mut NamedTensors, name: &str, values: impl Iterator<Item = T>) -> Result<()> {
    let column = Tensor::from_iter(values, &Device::Cpu)?;
    columns.extend((column.elem_count() > 0).then(|| (name.into(), column)));
    Ok(())
}

fn get<T: WithDType>(columns: &NamedTensors, name: &str, count: usize) -> Result<Vec<T>> {
    read(&format!("the hindsight replay's column `{name}`"), columns.get(name), count)
}

/// Checkpoints.
impl HindsightReplay {
    /// The numbers of the chunks that are kept. Each [`push`](Self::push) adds one, and the first ever is number 0.
    pub fn chunks(&self) -> Range<u64> {
        self.first..self.first + self.chunks.len() as u64
    }

    /// The chunks from number `from` on, as flat columns. They never change, so each need be stored only once.
    ///
    /// | column | for each step |
    /// |---|---|
    /// | `bits` | whole bytes, lowest bit first: first, terminal, each goal reached, each discrete action not allowed |
    /// | `action` | its index, or its numbers (`f32`) |
    /// | `codes`, `dense` | the inputs (`u8`, `f32`) |
    /// | `image`, `image_bytes` | a zstd frame (`u8`), and its length (`u32`) |
    pub fn columns(&self, from: u64) -> Result<NamedTensors> {
        let chunks = || self.chunks.iter().skip(from.saturating_sub(self.first) as usize);
        let images = || chunks().flat_map(|chunk| &chunk.images);
        let mut columns = NamedTensors::new();
        put(&mut columns, "bits", chunks().flat_map(|chunk| &chunk.bits).copied())?;
        put(&mut columns, "action", chunks().flat_map(|chunk| &chunk.actions).copied())?;
        put(&mut columns, "codes", chunks().flat_map(|chunk| &chunk.codes).copied())?;
        put(&mut columns, "dense", chunks().flat_map(|chunk| &chunk.dense).copied())?;
        put(&mut columns, "image", images().flatten().copied())?;
        put(&mut columns, "image_bytes", images().map(|image| image.len() as u32))?;
        Ok(columns)
    }

    /// What changes as the replay is used: the range of its [`chunks`](Self::chunks).
    pub fn tensors(&self) -> Result<NamedTensors> {
        let Range { start, end } = self.chunks();
        Ok(NamedTensors::from([(STORED_CHUNKS.into(), Tensor::new(&[start as i64, end as i64], &Device::Cpu)?)]))
    }

    /// Replaces the content by what was stored: [`tensors`](Self::tensors), and each set of
    /// [`columns`](Self::columns) with the number of its first chunk, in order.
    ///
    /// An empty set stands for one that is lost. The chunks that remain then close up towards the end of
    /// [`chunks`](Self::chunks), and no window crosses the gap.
    pub fn load<E: From<Error>>(
        &mut self,
        tensors: &NamedTensors,
        parts: impl Iterator<Item = Result<(u64, NamedTensors), E>>,
    ) -> Result<(), E> {
        let stored: Vec<i64> = get(tensors, STORED_CHUNKS, 2)?;
        let stored = stored[0].max(0) as u64..stored[1].max(0) as u64;
        let mut chunks = Vec::new();
        let mut has_lost_some = false;
        for part in parts {
            let (number, columns) = part?;
            has_lost_some |= columns.is_empty();
            chunks.extend((number..stored.end).zip(self.split(&columns)?).filter(|(own, _)| *own >= stored.start));
        }
        let is_whole = chunks.len() as u64 == stored.end.saturating_sub(stored.start);
        Error::require(chunks.is_sorted_by(|a, b| a.0 < b.0) && (is_whole || has_lost_some), || {
            format!("the hindsight replay's columns are not its chunks {stored:?}")
        })?;
        self.first = stored.end - chunks.len() as u64;
        self.chunks.clear();
        self.chunk_bytes = 0;
        self.reached_at.iter_mut().for_each(VecDeque::clear);
        let mut expected = stored.start;
        for (number, chunk) in chunks {
            self.follows_gap = number != expected;
            expected = number + 1;
            self.add(chunk);
        }
        self.follows_gap = expected != stored.end;
        Ok(())
    }

    fn split(&self, columns: &NamedTensors) -> Result<Vec<Chunk>> {
        let Self { rows, widths, .. } = *self;
        let count = columns.get("action").map_or(0, Tensor::elem_count).div_ceil(rows * widths.actions);
        let steps = count * rows;
        let bits: Vec<u8> = get(columns, "bits", steps * widths.bits)?;
        let actions: Vec<f32> = get(columns, "action", steps * widths.actions)?;
        let codes: Vec<u8> = get(columns, "codes", steps * widths.codes)?;
        let dense: Vec<f32> = get(columns, "dense", steps * widths.dense)?;
        let lengths: Vec<u32> = get(columns, "image_bytes", if widths.image > 0 { steps } else { 0 })?;
        let bytes: Vec<u8> = get(columns, "image", lengths.iter().map(|&length| length as usize).sum())?;
        let mut bytes = bytes.into_iter();
        let mut images = lengths.iter().map(|&length| bytes.by_ref().take(length as usize).collect());
        let chunk = |index| Chunk {
            bits: row_of(&bits, index, rows * widths.bits).into(),
            actions: row_of(&actions, index, rows * widths.actions).into(),
            codes: row_of(&codes, index, rows * widths.codes).into(),
            dense: row_of(&dense, index, rows * widths.dense).into(),
            images: images.by_ref().take(rows).collect(),
        };
        Ok((0..count).map(chunk).collect())
    }
}
