//! A replay as named columns, to store.

use std::collections::BTreeSet;

use candle_core::{Device, Tensor, WithDType};
use fused_nn::{NamedTensors, to_vec};

use super::{Action, Chunk, Replay, Transition};
use crate::{Error, Result};

/// What comes before a reward stream's name in its column's.
const STREAM: &str = "reward.";
const FIRST_CHUNK: &str = "replay.first_chunk";
const START_DETER: &str = "replay.deter";
const START_CLASSES: &str = "replay.classes";

/// Adds a flat column, unless it is empty.
fn put<T: WithDType>(columns: &mut NamedTensors, name: &str, values: impl Iterator<Item = T>) -> Result<()> {
    let values: Vec<T> = values.collect();
    if !values.is_empty() {
        let count = values.len();
        columns.insert(name.into(), Tensor::from_vec(values, count, &Device::Cpu)?);
    }
    Ok(())
}

/// A column of any length. One that is absent is empty.
fn any<T: WithDType>(columns: &NamedTensors, name: &str) -> Result<Vec<T>> {
    columns.get(name).map_or(Ok(Vec::new()), to_vec)
}

fn get<T: WithDType>(columns: &NamedTensors, name: &str, count: usize) -> Result<Vec<T>> {
    let values = any(columns, name)?;
    Error::same_shape(&format!("the replay's column `{name}`"), &[values.len()], &[count])?;
    Ok(values)
}

fn transitions(columns: &NamedTensors) -> Result<Vec<Transition>> {
    let rewards: Vec<f32> = any(columns, "reward")?;
    let rows = rewards.len();
    let actions: Vec<u32> = get(columns, "action", rows)?;
    let continuous: Vec<f32> = any(columns, "continuous_action")?;
    let dims = continuous.len() / rows.max(1);
    let first: Vec<u8> = get(columns, "is_first", rows)?;
    let last: Vec<u8> = get(columns, "is_last", rows)?;
    let terminal: Vec<u8> = get(columns, "is_terminal", rows)?;
    let events: Vec<i64> = get(columns, "events", rows)?;
    let captions: Vec<u8> = get(columns, "caption", rows)?;
    let free_captions: Vec<i64> = any(columns, "free_caption")?;
    let goals: Vec<u32> = get(columns, "goal", rows)?;
    let spent: Vec<i64> = get(columns, "spent", 2 * rows)?;
    let recall: Vec<i64> = get(columns, "recall", rows)?;
    let transition = |row: usize| Transition {
        action: match dims {
            0 => Action::Discrete(actions[row] as usize),
            _ => Action::Continuous(continuous[row * dims..][..dims].into()),
        },
        reward: rewards[row],
        first: first[row] > 0,
        last: last[row] > 0,
        terminal: terminal[row] > 0,
        events: events[row] as u64,
        caption: captions[row],
        free_caption: free_captions.get(row).and_then(|&id| id.try_into().ok()),
        goal: goals[row] as u16,
        spent: u128::from(spent[2 * row] as u64) | u128::from(spent[2 * row + 1] as u64) << 64,
        recall: recall[row] as u64,
    };
    Ok((0..rows).map(transition).collect())
}

impl Replay {
    /// The chunks from number `from` on, as flat columns. They never change, so each need be stored only once.
    ///
    /// | column | for each step |
    /// |---|---|
    /// | `action`, `continuous_action` | the index (`u32`); if any action is continuous, its numbers (`f32`) |
    /// | `reward`, `is_first`, `is_last`, `is_terminal` | `f32`; flags as `u8` |
    /// | `reward.NAME` | each [stream](Self::set_stream) (`f32`) |
    /// | `events`, `recall`, `spent` | bits, as one, one and two `i64`, the low half first |
    /// | `caption`, `goal` | `u8`, `u32` |
    /// | `free_caption` | if any step has one: `i64`, with -1 for none |
    /// | `codes`, `dense` | a [`Frame`](crate::Frame)'s values |
    /// | `image`, `image_bytes` | a zstd frame (`u8`), and its length (`u32`) |
    pub fn columns(&self, from: u64) -> Result<NamedTensors> {
        let chunks = || self.chunks.iter().skip(from.saturating_sub(self.first) as usize);
        let rows = || chunks().flat_map(|chunk| &chunk.transitions);
        let index = |row: &Transition| if let Action::Discrete(index) = row.action { index as u32 } else { 0 };
        fn numbers(row: &Transition) -> &[f32] {
            if let Action::Continuous(numbers) = &row.action { numbers } else { &[] }
        }
        let dims = rows().map(|row| numbers(row).len()).max().unwrap_or(0);
        let padded = rows().flat_map(|row| (0..dims).map(move |dim| numbers(row).get(dim).copied().unwrap_or(0.0)));
        let images = || chunks().flat_map(|chunk| &chunk.images);

        let mut columns = NamedTensors::new();
        put(&mut columns, "action", rows().map(index))?;
        put(&mut columns, "continuous_action", padded)?;
        put(&mut columns, "reward", rows().map(|row| row.reward))?;
        for name in chunks().flat_map(|chunk| chunk.streams.keys()).collect::<BTreeSet<_>>() {
            let rewards =
                chunks().flat_map(|chunk| (0..chunk.transitions.len()).map(|row| chunk.stream_reward(name, row)));
            put(&mut columns, &format!("{STREAM}{name}"), rewards)?;
        }
        put(&mut columns, "is_first", rows().map(|row| u8::from(row.first)))?;
        put(&mut columns, "is_last", rows().map(|row| u8::from(row.last)))?;
        put(&mut columns, "is_terminal", rows().map(|row| u8::from(row.terminal)))?;
        put(&mut columns, "events", rows().map(|row| row.events as i64))?;
        put(&mut columns, "caption", rows().map(|row| row.caption))?;
        if rows().any(|row| row.free_caption.is_some()) {
            put(&mut columns, "free_caption", rows().map(|row| row.free_caption.map_or(-1, i64::from)))?;
        }
        put(&mut columns, "goal", rows().map(|row| u32::from(row.goal)))?;
        put(&mut columns, "spent", rows().flat_map(|row| [row.spent as i64, (row.spent >> 64) as i64]))?;
        put(&mut columns, "recall", rows().map(|row| row.recall as i64))?;
        put(&mut columns, "codes", chunks().flat_map(|chunk| &chunk.codes).copied())?;
        put(&mut columns, "dense", chunks().flat_map(|chunk| &chunk.dense).copied())?;
        put(&mut columns, "image", images().flat_map(|image| image.iter().copied()))?;
        put(&mut columns, "image_bytes", images().map(|image| image.len() as u32))?;
        Ok(columns)
    }

    /// What changes as the replay is used: the number of its oldest chunk, and the state at each window's start.
    pub fn tensors(&self) -> Result<NamedTensors> {
        let starts = || self.chunks.iter().map(|chunk| &chunk.starts);
        let mut tensors = NamedTensors::new();
        put(&mut tensors, FIRST_CHUNK, std::iter::once(self.first as i64))?;
        put(&mut tensors, START_DETER, starts().flat_map(|starts| &starts.deter).map(|&x| x as u8))?;
        put(&mut tensors, START_CLASSES, starts().flat_map(|starts| &starts.classes).map(|&x| u32::from(x)))?;
        Ok(tensors)
    }

    /// Replaces the content by what was stored: [`tensors`](Self::tensors), and each set of
    /// [`columns`](Self::columns) with the number of its first chunk, in order.
    ///
    /// An empty set stands for one that is lost. The chunks that remain then close up towards the end of
    /// [`chunks`](Self::chunks).
    pub fn load<E: From<Error>>(
        &mut self,
        tensors: &NamedTensors,
        parts: impl Iterator<Item = Result<(u64, NamedTensors), E>>,
    ) -> Result<(), E> {
        let first = get::<i64>(tensors, FIRST_CHUNK, 1)?[0] as u64;
        let mut chunks = Vec::new();
        let mut has_lost_some = false;
        for part in parts {
            let (number, columns) = part?;
            has_lost_some |= columns.is_empty();
            let numbered = (number..).zip(self.split(&columns)?);
            chunks.extend(numbered.filter_map(|(number, chunk)| Some((number.checked_sub(first)? as usize, chunk))));
        }
        let [deter_len, classes_len] =
            [self.model.deter, self.model.latents].map(|width| width * self.windows_per_chunk() as usize);
        let stored = tensors.get(START_DETER).map_or(0, |states| states.elem_count() / deter_len);
        let deter: Vec<u8> = get(tensors, START_DETER, stored * deter_len)?;
        let classes: Vec<u32> = get(tensors, START_CLASSES, stored * classes_len)?;
        let is_in_order = chunks.is_sorted_by(|a, b| a.0 < b.0) && chunks.iter().all(|(index, _)| *index < stored);
        Error::require(is_in_order && (has_lost_some || chunks.len() == stored), || {
            "the replay's columns do not fit its stored states".into()
        })?;
        Error::require(classes.iter().all(|&class| (class as usize) < self.model.classes), || {
            "the replay's stored states are those of another model".into()
        })?;
        self.first = first + (stored - chunks.len()) as u64;
        self.chunks.clear();
        self.by_event.iter_mut().chain([&mut self.rewarded]).for_each(|windows| windows.clear());
        self.restart_chunk();
        for (index, mut chunk) in chunks {
            chunk.starts.deter = deter[index * deter_len..][..deter_len].iter().map(|&x| x as i8).collect();
            chunk.starts.classes = classes[index * classes_len..][..classes_len].iter().map(|&x| x as u16).collect();
            self.add(chunk);
        }
        Ok(())
    }

    /// The chunks of `columns`, without their stored states.
    fn split(&self, columns: &NamedTensors) -> Result<Vec<Chunk>> {
        let transitions = transitions(columns)?;
        let rows = transitions.len();
        let per_chunk = self.shape.envs * (self.shape.rollout + 1);
        Error::require(rows.is_multiple_of(per_chunk), || format!("{rows} steps are not whole chunks of {per_chunk}"))?;
        let codes: Vec<u8> = get(columns, "codes", rows * self.space.codes())?;
        let dense: Vec<f32> = get(columns, "dense", rows * self.space.dense())?;
        let lengths: Vec<u32> = get(columns, "image_bytes", self.space.image().map_or(0, |_| rows))?;
        let bytes: Vec<u8> = get(columns, "image", lengths.iter().map(|&length| length as usize).sum())?;
        let names = columns.keys().filter_map(|column| Some((column.strip_prefix(STREAM)?, column)));
        let streams = names.map(|(name, column)| Ok((name, get::<f32>(columns, column, rows)?)));
        let streams: Vec<_> = streams.collect::<Result<_>>()?;
        let mut end = 0;
        let mut images = lengths.iter().map(|&length| {
            end += length as usize;
            Box::from(&bytes[end - length as usize..end])
        });
        let [codes_len, dense_len] = [self.space.codes(), self.space.dense()].map(|width| width * per_chunk);
        let chunk = |(index, transitions): (usize, &[Transition])| Chunk {
            transitions: transitions.into(),
            streams: streams
                .iter()
                .map(|(name, all)| ((*name).into(), all[index * per_chunk..][..per_chunk].into()))
                .collect(),
            codes: codes[index * codes_len..][..codes_len].into(),
            dense: dense[index * dense_len..][..dense_len].into(),
            images: images.by_ref().take(per_chunk).collect(),
            ..Chunk::default()
        };
        Ok(transitions.chunks(per_chunk).enumerate().map(chunk).collect())
    }
}
