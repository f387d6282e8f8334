//! Past steps, to train the world model on.
//!
//! Each rollout is a chunk that never changes. A lane's steps are cut into windows of `train.length`, and each
//! window keeps the model's state at its start, which is refreshed whenever the window before it is trained on.

use std::collections::VecDeque;

use candle_core::Tensor;
use fused_nn::{Generator, Inputs, to_vec};
use rand::Rng;
use rssm::{Sequences, State};
use serde::{Deserialize, Serialize};

use crate::captioner::members;
use crate::lane::{Lane, Row};
use crate::observation::Frame;
use crate::{Agent, Config, Error, Result};

/// The `rollout + 1` ticks of every lane, time first. The last tick is also the first of the next chunk.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Chunk {
    rows: Vec<Row>,
    codes: Vec<u8>,
    dense: Vec<f32>,
    /// Each compressed alone, so that a window is read without the rest.
    images: Vec<Box<[u8]>>,
}

/// States in a quarter of their size.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Latents {
    deter: Vec<i8>,
    classes: Vec<u16>,
}

/// A window's number: by chunk, then by place in the rollout, then by lane.
pub(crate) type Window = u64;

pub(crate) struct Replay {
    config: Config,
    /// How many chunks have been dropped.
    pub first: u64,
    pub chunks: VecDeque<Chunk>,
    /// For each chunk, the start of each window.
    pub latents: VecDeque<Latents>,
    /// For each deed, the windows in which it was done.
    by_deed: Vec<VecDeque<Window>>,
}

fn broken(error: std::io::Error) -> Error {
    Error::Network(candle_core::Error::from(error).into())
}

impl Chunk {
    pub fn push(&mut self, lanes: &[Lane]) -> Result<()> {
        for Lane { row, frame, .. } in lanes {
            self.rows.push(*row);
            self.codes.extend(&frame.codes);
            self.dense.extend(&frame.dense);
            if !frame.image.is_empty() {
                self.images.push(zstd::bulk::compress(&frame.image, 1).map_err(broken)?.as_slice().into());
            }
        }
        Ok(())
    }
}

impl Latents {
    pub fn push(&mut self, state: &State, classes: usize) -> Result<()> {
        self.deter.extend(to_vec::<f32>(&state.deter)?.iter().map(|x| (x * 127.0 + 0.5f32.copysign(*x)) as i8));
        let hot = |group: &[f32]| group.iter().position(|x| *x > 0.5).unwrap_or(0) as u16;
        self.classes.extend(to_vec::<f32>(&state.stoch)?.chunks_exact(classes).map(hot));
        Ok(())
    }
}

/// A row of `width` zeros and ones for each mask.
pub(crate) fn flags(masks: impl ExactSizeIterator<Item = u64>, width: usize, agent: &Agent) -> Result<Tensor> {
    let rows = masks.len();
    Ok(agent
        .backend()
        .matrix(masks.flat_map(|mask| (0..width).map(move |bit| (mask >> bit & 1) as f32)).collect(), rows)?)
}

/// The embedding of each row's goal, for a guided agent.
pub(crate) fn goals(rows: &[Row], agent: &Agent) -> Result<Option<Tensor>> {
    let values =
        agent.senses.words.as_ref().map(|words| rows.iter().flat_map(|row| words.embedding(row.goal)).copied());
    Ok(values.map(|values| agent.backend().matrix(values.collect(), rows.len())).transpose()?)
}

fn one_hot(ids: impl ExactSizeIterator<Item = u16>, classes: usize) -> Vec<f32> {
    let mut values = vec![0.0; ids.len() * classes];
    ids.enumerate().for_each(|(at, id)| values[at * classes + usize::from(id)] = 1.0);
    values
}

impl Replay {
    pub fn new(config: &Config, deeds: usize) -> Self {
        let (chunks, latents) = Default::default();
        Self { config: config.clone(), first: 0, chunks, latents, by_deed: vec![VecDeque::new(); deeds] }
    }

    /// The windows of a chunk.
    fn per_chunk(&self) -> u64 {
        (self.config.train.envs * self.config.train.rollout / self.config.train.length) as u64
    }

    /// How many chunks were ever added.
    pub fn end(&self) -> u64 {
        self.first + self.chunks.len() as u64
    }

    /// A window's chunk, and its place there.
    fn locate(&self, window: Window) -> (usize, usize) {
        ((window / self.per_chunk() - self.first) as usize, (window % self.per_chunk()) as usize)
    }

    /// The chunk and row of a window's step. Step zero is the one before the window.
    fn row(&self, window: Window, step: usize) -> (&Chunk, usize) {
        let ((chunk, at), train) = (self.locate(window), &self.config.train);
        (&self.chunks[chunk], (at / train.envs * train.length + step) * train.envs + at % train.envs)
    }

    pub fn add(&mut self, mut chunk: Chunk, latents: Latents) {
        let (start, train) = (self.end() * self.per_chunk(), &self.config.train);
        chunk.rows.shrink_to_fit();
        chunk.codes.shrink_to_fit();
        chunk.dense.shrink_to_fit();
        self.chunks.push_back(chunk);
        self.latents.push_back(latents);
        for window in start..start + self.per_chunk() {
            let rows = (1..=train.length).map(|step| self.row(window, step)).map(|(chunk, row)| chunk.rows[row].deeds);
            members(rows.fold(0, |all, deeds| all | deeds)).for_each(|deed| self.by_deed[deed].push_back(window));
        }
        if self.chunks.len() as u64 > (self.config.replay.capacity / (train.envs * train.rollout) as u64).max(1) {
            (_, _, self.first) = (self.chunks.pop_front(), self.latents.pop_front(), self.first + 1);
            let oldest = self.first * self.per_chunk();
            self.by_deed.iter_mut().for_each(|list| _ = list.drain(..list.partition_point(|&window| window < oldest)));
        }
    }

    /// Chooses a batch.
    pub fn sample(&self, rng: &mut Generator) -> Vec<Window> {
        let Config { train, replay, .. } = &self.config;
        let (oldest, end) = (self.first * self.per_chunk(), self.end() * self.per_chunk());
        let recent = end.saturating_sub(replay.recent.div_ceil(train.length as u64)).max(oldest);
        let done: Vec<_> = self.by_deed.iter().filter(|list| !list.is_empty()).collect();
        let draw = |_| match rng.random::<f32>() {
            share if share < replay.recent_share => rng.random_range(recent..end),
            share if share < replay.recent_share + replay.deed_share && !done.is_empty() => {
                let list = done[rng.random_range(0..done.len() as u32) as usize];
                list[rng.random_range(0..list.len() as u64) as usize]
            }
            _ => rng.random_range(oldest..end),
        };
        (0..train.batch).map(draw).collect()
    }

    fn observations(&self, places: &[(&Chunk, usize)], agent: &Agent) -> Result<Inputs> {
        let (mut frames, pixels) = (Frame::default(), agent.spec.space.image().map_or(0, |image| image.values()));
        for &(chunk, row) in places {
            let (codes, dense) = (chunk.codes.len() / chunk.rows.len(), chunk.dense.len() / chunk.rows.len());
            frames.codes.extend(&chunk.codes[row * codes..][..codes]);
            frames.dense.extend(&chunk.dense[row * dense..][..dense]);
            if let Some(image) = chunk.images.get(row) {
                frames.image.extend(zstd::bulk::decompress(image, pixels).map_err(broken)?);
            }
        }
        frames.into_inputs(places.len(), agent.backend())
    }

    /// The steps of `windows`, time first, for the world model and as rows.
    pub fn sequences(&self, windows: &[Window], agent: &Agent) -> Result<(Sequences, Vec<Row>)> {
        let (Config { train, model, .. }, backend, batch) = (&self.config, agent.backend(), windows.len());
        let at_step = |step| windows.iter().map(move |&window| self.row(window, step));
        let places: Vec<_> = (0..=train.length).flat_map(at_step).collect();
        let all: Vec<Row> = places.iter().map(|&(chunk, row)| chunk.rows[row]).collect();
        let (rows, mut start) = (&all[batch..], Latents::default());
        for (chunk, at) in windows.iter().map(|&window| self.locate(window)) {
            start.deter.extend(&self.latents[chunk].deter[at * model.deter..][..model.deter]);
            start.classes.extend(&self.latents[chunk].classes[at * model.latents..][..model.latents]);
        }
        let start = State::new(
            backend.matrix(start.deter.iter().map(|&x| f32::from(x) / 127.0).collect(), batch)?,
            backend.matrix(one_hot(start.classes.into_iter(), model.classes), batch)?,
            self.observations(&places[..batch], agent)?,
        );
        let actions = backend.matrix(one_hot(rows.iter().map(|row| row.action), agent.spec.actions), rows.len())?;
        let rewards = rows.iter().map(|row| row.reward).collect();
        let mut data = Sequences::new(start, actions, self.observations(&places[batch..], agent)?, rewards);
        (data.first, data.terminal) = rows.iter().map(|row| (row.first, row.terminal)).unzip();
        data.goals = goals(rows, agent)?;
        data.captions = Some(backend.matrix(rows.iter().map(|row| row.caption as u8).collect(), rows.len())?);
        // A deed pays the first time, so the heads need the memory from before the step.
        let recalled = all.iter().zip(rows).map(|(before, row)| if row.first { 0 } else { before.recall });
        if agent.recalls() {
            let (deeds, after) = (agent.spec.deeds.len(), rows.iter().map(|row| row.recall));
            data.context = Some(agent.context(&flags(recalled, deeds, agent)?, &flags(after, deeds, agent)?)?);
        }
        Ok((data, rows.to_vec()))
    }

    /// Stores the states at the ends of `windows` as the starts of the windows that follow them.
    pub fn refresh(&mut self, windows: &[Window], ends: &Latents) {
        let (deter, latents) = (self.config.model.deter, self.config.model.latents);
        for (index, window) in windows.iter().enumerate() {
            let (chunk, at) = self.locate(window + self.config.train.envs as u64);
            if let Some(stored) = self.latents.get_mut(chunk) {
                stored.deter[at * deter..][..deter].copy_from_slice(&ends.deter[index * deter..][..deter]);
                stored.classes[at * latents..][..latents].copy_from_slice(&ends.classes[index * latents..][..latents]);
            }
        }
    }
}
