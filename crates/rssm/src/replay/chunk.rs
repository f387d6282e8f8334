//! The steps of a replay, as they are held in memory.

use std::collections::BTreeMap;

use fused_nn::{Inputs, to_vec};
use serde::{Deserialize, Serialize};

use crate::{Error, Frame, Result, RssmConfig, Space, State, WorldModel};

/// What an agent does in a step.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Action {
    /// One of a number of actions.
    Discrete(usize),
    /// A number for each dimension.
    Continuous(Box<[f32]>),
}

impl Default for Action {
    fn default() -> Self {
        Self::Discrete(0)
    }
}

/// What led to an observation. An episode's first observation has one too, with `first` set and any action.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Transition {
    /// The action taken at the previous observation.
    pub action: Action,
    /// The reward for it.
    pub reward: f32,
    /// The observation begins an episode.
    pub first: bool,
    /// The observation ends an episode.
    pub last: bool,
    /// It ends the episode for good. A time limit does not.
    pub terminal: bool,
    /// A bit for each event that the action brought about.
    pub events: u64,
    /// With language: the caption of the last `reached_span` steps.
    pub caption: u8,
    /// For a caption in free text: its id, which is like a goal's. A regressed v_inv learns that embedding instead.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub free_caption: Option<u16>,
    /// With language: the id of the goal in force at the observation.
    pub goal: u16,
    /// With language: a bit for each caption whose goals are no longer rewarded in this episode.
    pub spent: u128,
    /// With recall: a bit for each event that the agent recalls at the observation.
    pub recall: u64,
}

impl Transition {
    /// The start of an episode.
    pub fn first() -> Self {
        Self { first: true, ..Self::default() }
    }

    /// An `action` that earned `reward`, and ended the episode for good if `terminal`.
    pub fn new(action: Action, reward: f32, terminal: bool) -> Self {
        Self { action, reward, terminal, last: terminal, ..Self::default() }
    }
}

/// Model states in a quarter of their size.
#[derive(Default)]
pub(super) struct Latents {
    pub deter: Vec<i8>,
    pub classes: Vec<u16>,
}

impl Latents {
    pub fn push(&mut self, state: &State, classes: usize) -> Result<()> {
        self.deter.extend(to_vec::<f32>(&state.deter)?.iter().map(|x| (x * 127.0 + 0.5f32.copysign(*x)) as i8));
        let class = |one_hot: &[f32]| one_hot.iter().position(|x| *x > 0.5).unwrap_or(0) as u16;
        self.classes.extend(to_vec::<f32>(&state.stoch)?.chunks_exact(classes).map(class));
        Ok(())
    }

    fn row(&self, row: usize, config: &RssmConfig) -> (&[i8], &[u16]) {
        (&self.deter[row * config.deter..][..config.deter], &self.classes[row * config.latents..][..config.latents])
    }

    pub fn push_row(&mut self, source: &Self, row: usize, config: &RssmConfig) {
        let (deter, classes) = source.row(row, config);
        self.deter.extend(deter);
        self.classes.extend(classes);
    }

    pub fn set_row(&mut self, target: usize, source: &Self, row: usize, config: &RssmConfig) {
        let (deter, classes) = source.row(row, config);
        self.deter[target * config.deter..][..config.deter].copy_from_slice(deter);
        self.classes[target * config.latents..][..config.latents].copy_from_slice(classes);
    }

    pub fn into_state(self, observation: Inputs, model: &WorldModel) -> Result<State> {
        let classes = model.config.classes;
        let rows = self.deter.len() / model.config.deter;
        let deter = self.deter.iter().map(|&x| f32::from(x) / 127.0).collect();
        let mut stoch = vec![0f32; self.classes.len() * classes];
        for (one_hot, class) in stoch.chunks_exact_mut(classes).zip(self.classes) {
            one_hot[usize::from(class)] = 1.0;
        }
        Ok(State::new(model.backend.matrix(deter, rows)?, model.backend.matrix(stoch, rows)?, observation))
    }
}

/// Rewards beside the environment's, by name.
pub(super) type Streams = BTreeMap<String, Vec<f32>>;

/// `rollout + 1` steps of every environment, time first. The last step is also the first of the next chunk.
#[derive(Default)]
pub(super) struct Chunk {
    pub transitions: Vec<Transition>,
    /// A stream is zero beyond its end.
    pub streams: Streams,
    pub codes: Vec<u8>,
    pub dense: Vec<f32>,
    /// Each compressed alone, so that a window is read without the rest.
    pub images: Vec<Box<[u8]>>,
    /// The state at the start of each window.
    pub starts: Latents,
}

fn zstd_failed(error: std::io::Error) -> Error {
    candle_core::Error::from(error).into()
}

impl Chunk {
    pub fn push(&mut self, transitions: &[Transition], frames: &[Frame], streams: &Streams) -> Result<()> {
        for (name, rewards) in streams {
            let stream = self.streams.entry(name.clone()).or_default();
            stream.resize(self.transitions.len(), 0.0);
            stream.extend(rewards);
        }
        self.transitions.extend_from_slice(transitions);
        for frame in frames {
            self.codes.extend(&frame.codes);
            self.dense.extend(&frame.dense);
            if !frame.image.is_empty() {
                self.images.push(zstd::bulk::compress(&frame.image, 1).map_err(zstd_failed)?.as_slice().into());
            }
        }
        Ok(())
    }

    pub fn stream_reward(&self, name: &str, row: usize) -> f32 {
        self.streams.get(name).and_then(|stream| stream.get(row)).copied().unwrap_or(0.0)
    }

    /// The environment's reward and every stream's.
    pub fn total_reward(&self, row: usize, [offset, scale]: [f32; 2]) -> f32 {
        let Transition { reward, first, .. } = self.transitions[row];
        let task = if first { reward } else { (reward - offset) * scale };
        let unit = |name: &str| if name.starts_with("intrinsic/") { scale } else { 1.0 };
        task + self.streams.iter().filter_map(|(name, stream)| Some(stream.get(row)? * unit(name))).sum::<f32>()
    }

    pub fn shrink_to_fit(&mut self) {
        self.streams.values_mut().for_each(Vec::shrink_to_fit);
        self.transitions.shrink_to_fit();
        self.codes.shrink_to_fit();
        self.dense.shrink_to_fit();
    }

    /// Appends the observation of `row` to `frames`.
    pub fn append_frame(&self, row: usize, space: &Space, frames: &mut Frame) -> Result<()> {
        let [codes, dense] = [self.codes.len(), self.dense.len()].map(|total| total / self.transitions.len());
        frames.codes.extend(&self.codes[row * codes..][..codes]);
        frames.dense.extend(&self.dense[row * dense..][..dense]);
        if let Some(image) = self.images.get(row) {
            let bytes = space.image().map_or(0, |image| image.values());
            frames.image.extend(zstd::bulk::decompress(image, bytes).map_err(zstd_failed)?);
        }
        Ok(())
    }
}
