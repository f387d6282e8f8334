//! Past steps, to train the world model on.
//!
//! Steps are kept in chunks that never change. Each environment's steps in a chunk are cut into windows, and each
//! window keeps the model's state at its start, which is refreshed whenever the window before it is trained on.

mod chunk;
mod columns;

use std::collections::VecDeque;

use fused_nn::{Generator, Inputs};
use rand::Rng;
use serde::{Deserialize, Serialize};

use crate::{Error, Frame, Result, RssmConfig, Sequences, Space, State, WorldModel};
pub use chunk::{Action, Transition};
use chunk::{Chunk, Latents, Streams};

/// How much a [`Replay`] keeps, and what it favours.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ReplayConfig {
    /// The most steps kept. The oldest go first.
    pub capacity: u64,
    /// The steps that count as recent.
    pub recent: u64,
    /// The fraction of sequences drawn from the recent steps.
    pub recent_share: f32,
    /// The fraction drawn by choosing an event and then a sequence in which it happened, which favours rare events.
    pub deed_share: f32,
    /// The fraction drawn from the sequences with a reward from the environment, so that a sparse reward is learned.
    pub reward_share: f32,
}

impl Default for ReplayConfig {
    fn default() -> Self {
        Self { capacity: 1_000_000, recent: 512, recent_share: 0.1, deed_share: 0.2, reward_share: 0.1 }
    }
}

impl ReplayConfig {
    /// Checks the ranges, with an error that begins with the key at fault.
    pub fn check(&self) -> Result<()> {
        let Self { recent_share, deed_share, reward_share, .. } = *self;
        Error::within("capacity", self.capacity, 1, 1_000_000_000_000)?;
        Error::within("recent", self.recent, 1, 1_000_000_000_000)?;
        Error::within("recent_share", recent_share, 0.0, 1.0)?;
        Error::within("deed_share", deed_share, 0.0, 1.0)?;
        Error::within("reward_share", reward_share, 0.0, 1.0)?;
        Error::require(recent_share + deed_share + reward_share <= 1.0 + 1e-6, || {
            format!(
                "recent_share ({recent_share}), deed_share ({deed_share}) and reward_share ({reward_share}) must add up \
                 to at most 1"
            )
        })
    }
}

/// The sizes of what goes into a [`Replay`] and what comes out.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct ReplayShape {
    /// Environments that step side by side.
    pub envs: usize,
    /// Steps of each in a chunk; a multiple of `length`. Steps can be drawn once their chunk is whole.
    pub rollout: usize,
    /// Sequences in a batch.
    pub batch: usize,
    /// Steps in a sequence.
    pub length: usize,
}

impl ReplayShape {
    /// Chunks of `envs` by `rollout` steps, and batches of `batch` by `length`.
    pub fn new(envs: usize, rollout: usize, batch: usize, length: usize) -> Self {
        Self { envs, rollout, batch, length }
    }
}

/// A window's number: by chunk, then by place in the chunk, then by environment.
pub(crate) type Window = u64;

/// A prioritised replay of sequences for one [`WorldModel`].
pub struct Replay {
    /// An offset and a scale: the reward head learns `(reward - offset) * scale` of the environment's stored rewards.
    pub reward_units: [f32; 2],
    config: ReplayConfig,
    shape: ReplayShape,
    model: RssmConfig,
    space: Space,
    /// How many chunks have been dropped.
    first: u64,
    chunks: VecDeque<Chunk>,
    /// The chunk that is being filled.
    open: Chunk,
    next_streams: Streams,
    /// For each event, the windows in which it happened.
    by_event: Vec<VecDeque<Window>>,
    /// The windows with a reward from the environment.
    rewarded: VecDeque<Window>,
}

impl Replay {
    /// An empty replay.
    pub fn new(config: &ReplayConfig, shape: ReplayShape, model: &WorldModel) -> Result<Self> {
        config.check()?;
        let ReplayShape { envs, rollout, batch, length } = shape;
        Error::require([envs, rollout, batch, length].iter().all(|size| *size > 0) && rollout % length == 0, || {
            format!("{shape:?} needs sizes above zero, and a rollout that is a multiple of the length")
        })?;
        Ok(Self {
            reward_units: [0.0, 1.0],
            config: config.clone(),
            shape,
            model: model.config.clone(),
            space: model.space.clone(),
            first: 0,
            chunks: VecDeque::new(),
            open: Chunk::default(),
            next_streams: Streams::new(),
            by_event: vec![VecDeque::new(); u64::BITS as usize],
            rewarded: VecDeque::new(),
        })
    }

    /// Gives the step that is pushed next a named reward beside the environment's, such as a shaping, for every
    /// environment. Streams are stored apart, and the reward head learns their sum with the environment's reward.
    /// NaN stands for a reward that is not known, and that step teaches the reward head nothing. A stream named
    /// `intrinsic/…` is in the environment's units, and is scaled as its reward is.
    pub fn set_stream(&mut self, name: &str, rewards: &[f32]) -> Result<()> {
        Error::same_shape(name, &[rewards.len()], &[self.shape.envs])?;
        self.next_streams.insert(name.into(), rewards.into());
        Ok(())
    }

    /// Adds one step of every environment: what led to its observation, the observation, and the posterior there.
    pub fn push(&mut self, transitions: &[Transition], frames: &[Frame], state: &State) -> Result<()> {
        let streams = &std::mem::take(&mut self.next_streams);
        let envs = self.shape.envs;
        let rows = [transitions.len(), frames.len(), state.deter.dim(0)?];
        Error::same_shape("the rows of transitions, frames and states", &rows, &[envs; 3])?;
        frames.iter().try_for_each(|frame| frame.check(&self.space))?;
        if self.open.transitions.len() == envs * self.shape.rollout {
            // This step ends one chunk, and is the step before the first window of the next.
            self.open.push(transitions, frames, streams)?;
            let chunk = std::mem::take(&mut self.open);
            self.add(chunk);
        }
        if (self.open.transitions.len() / envs).is_multiple_of(self.shape.length) {
            self.open.starts.push(state, self.model.classes)?;
        }
        self.open.push(transitions, frames, streams)
    }

    /// Drops the steps of the chunk that is being filled. The next one pushed begins a chunk.
    pub fn restart_chunk(&mut self) {
        self.open = Chunk::default();
    }

    /// The numbers of the whole chunks that are kept. The first chunk ever added is number 0.
    pub fn chunks(&self) -> std::ops::Range<u64> {
        self.first..self.first + self.chunks.len() as u64
    }

    fn windows_per_chunk(&self) -> u64 {
        (self.shape.envs * self.shape.rollout / self.shape.length) as u64
    }

    /// The index of a window's chunk, and the window's place there.
    fn locate(&self, window: Window) -> (usize, usize) {
        ((window / self.windows_per_chunk() - self.first) as usize, (window % self.windows_per_chunk()) as usize)
    }

    /// The chunk and row of a window's step. Step zero is the one before the window.
    fn row(&self, window: Window, step: usize) -> (&Chunk, usize) {
        let (chunk, place) = self.locate(window);
        let ReplayShape { envs, length, .. } = self.shape;
        (&self.chunks[chunk], (place / envs * length + step) * envs + place % envs)
    }

    fn add(&mut self, mut chunk: Chunk) {
        let start = self.chunks().end * self.windows_per_chunk();
        chunk.shrink_to_fit();
        self.chunks.push_back(chunk);
        for window in start..start + self.windows_per_chunk() {
            let rows = (1..=self.shape.length).map(|step| self.row(window, step));
            let is_rewarded = rows.clone().any(|(chunk, row)| chunk.transitions[row].reward != 0.0);
            let events = rows.fold(0, |events, (chunk, row)| events | chunk.transitions[row].events);
            self.rewarded.extend(is_rewarded.then_some(window));
            for (_, windows) in self.by_event.iter_mut().enumerate().filter(|(event, _)| events >> event & 1 == 1) {
                windows.push_back(window);
            }
        }
        let most_chunks = (self.config.capacity / (self.shape.envs * self.shape.rollout) as u64).max(1);
        if self.chunks.len() as u64 > most_chunks {
            self.chunks.pop_front();
            self.first += 1;
            let oldest = self.first * self.windows_per_chunk();
            for windows in self.by_event.iter_mut().chain([&mut self.rewarded]) {
                windows.drain(..windows.partition_point(|&window| window < oldest));
            }
        }
    }

    /// Chooses a batch.
    pub(crate) fn sample(&self, rng: &mut Generator) -> Result<Vec<Window>> {
        Error::require(!self.chunks.is_empty(), || {
            format!("the replay has no whole chunk yet: push {} steps first", self.shape.rollout + 1)
        })?;
        let ReplayConfig { recent, recent_share, deed_share, reward_share, .. } = self.config;
        let oldest = self.chunks().start * self.windows_per_chunk();
        let end = self.chunks().end * self.windows_per_chunk();
        let oldest_recent = end.saturating_sub(recent.div_ceil(self.shape.length as u64)).max(oldest);
        let happened: Vec<_> = self.by_event.iter().filter(|windows| !windows.is_empty()).collect();
        let draw = |_| match rng.random::<f32>() {
            share if share < recent_share => rng.random_range(oldest_recent..end),
            share if share < recent_share + deed_share && !happened.is_empty() => {
                let windows = happened[rng.random_range(0..happened.len() as u32) as usize];
                windows[rng.random_range(0..windows.len() as u64) as usize]
            }
            share if share >= 1.0 - reward_share && !self.rewarded.is_empty() => {
                self.rewarded[rng.random_range(0..self.rewarded.len() as u64) as usize]
            }
            _ => rng.random_range(oldest..end),
        };
        Ok((0..self.shape.batch).map(draw).collect())
    }

    fn observations(&self, places: &[(&Chunk, usize)], model: &WorldModel) -> Result<Inputs> {
        let mut frames = Frame::default();
        places.iter().try_for_each(|&(chunk, row)| chunk.append_frame(row, &self.space, &mut frames))?;
        frames.into_inputs(places.len(), &model.backend)
    }

    /// The numbers of every observation in `windows`.
    pub(crate) fn numbers(&self, windows: &[Window]) -> Vec<&[f32]> {
        let width = self.space.dense();
        let places = windows.iter().flat_map(|&window| (1..=self.shape.length).map(move |step| self.row(window, step)));
        places.map(|(chunk, row)| &chunk.dense[row * width..][..width]).collect()
    }

    /// The steps of `windows`, time first, for the world model and as transitions.
    pub(crate) fn sequences(
        &self,
        windows: &[Window],
        model: &WorldModel,
        goals: &[Vec<f32>],
    ) -> Result<(Sequences, Vec<Transition>)> {
        let backend = &model.backend;
        let batch = windows.len();
        let at_step = |step| windows.iter().map(move |&window| self.row(window, step));
        let places: Vec<_> = (0..=self.shape.length).flat_map(at_step).collect();
        let with_before: Vec<&Transition> = places.iter().map(|&(chunk, row)| &chunk.transitions[row]).collect();
        let transitions = &with_before[batch..];
        let rows = transitions.len();

        let mut starts = Latents::default();
        for (chunk, place) in windows.iter().map(|&window| self.locate(window)) {
            starts.push_row(&self.chunks[chunk].starts, place, &self.model);
        }
        let start = starts.into_state(self.observations(&places[..batch], model)?, model)?;
        let actions = model.action_inputs(transitions.iter().map(|transition| &transition.action))?;
        let rewards = places[batch..].iter().map(|&(chunk, row)| chunk.total_reward(row, self.reward_units)).collect();
        let mut data = Sequences::new(start, actions, self.observations(&places[batch..], model)?, rewards);
        data.first = transitions.iter().map(|transition| transition.first).collect();
        data.terminal = transitions.iter().map(|transition| transition.terminal).collect();
        if model.heads.language.is_some() {
            let mut embeddings = Vec::new();
            for Transition { goal, .. } in transitions {
                let embedding = goals.get(usize::from(*goal));
                embeddings.extend(embedding.ok_or_else(|| Error::Setting(format!("goal {goal} has no embedding")))?);
            }
            data.goals = Some(backend.matrix::<f32>(embeddings, rows)?);
            data.captions = Some(backend.matrix(transitions.iter().map(|own| own.caption).collect(), rows)?);
            if self.model.regress_language && transitions.iter().any(|own| own.free_caption.is_some()) {
                let texts = transitions.iter().map(|own| own.free_caption.unwrap_or(own.caption.into()));
                let embeddings = texts.filter_map(|text| goals.get(usize::from(text))).flatten().copied();
                data.captions = Some(backend.matrix::<f32>(embeddings.collect(), rows)?);
            }
        }
        // An event is rewarded only the first time, so the heads need the recall from before the step.
        let before = with_before.iter().zip(transitions).map(|(before, own)| if own.first { 0 } else { before.recall });
        let after = transitions.iter().map(|own| own.recall);
        if let (Some(before), Some(after)) = (model.recall_of(before)?, model.recall_of(after)?) {
            data.context = Some(model.context(&before, &after)?);
        }
        Ok((data, transitions.iter().copied().cloned().collect()))
    }

    /// Stores the states at the ends of `windows` as the starts of the windows that follow them.
    pub(crate) fn refresh(&mut self, windows: &[Window], ends: &State) -> Result<()> {
        let mut latents = Latents::default();
        latents.push(ends, self.model.classes)?;
        for (row, window) in windows.iter().enumerate() {
            let (chunk, place) = self.locate(window + self.shape.envs as u64);
            if let Some(chunk) = self.chunks.get_mut(chunk) {
                chunk.starts.set_row(place, &latents, row, &self.model);
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests;
