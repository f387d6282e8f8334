//! Checkpoints of format 1.
//!
//! `state.bin` and the replay are postcard, which stores fields by position alone. Never change these types.

use std::collections::{BTreeMap, VecDeque};

use candle_core::{Device, Tensor, WithDType};
use ciborium::{Value, cbor};
use fused_nn::{Generator, NamedTensors};
use serde::{Deserialize, Serialize};

pub const STATE_1: &str = "state.bin";
pub const REPLAY_EXTENSION_1: &str = "bin";

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

#[derive(Deserialize)]
struct State {
    log_lengths: [u64; 2],
    play: Play,
    updates: u64,
    rng: Generator,
    sums: BTreeMap<String, (f64, u32)>,
    recent: VecDeque<Episode>,
    first_chunk: u64,
    latents: Vec<Latents>,
}

#[derive(Deserialize)]
struct Play {
    lanes: Vec<Lane>,
    /// `agent.json` holds the same.
    _senses: (Option<Codebook>, Option<Vocabulary>),
    step: u64,
    /// Set, reached and similar.
    goal_counts: [u64; 3],
    /// With its number and its last step.
    ended: Vec<(Episode, u64, u64)>,
    deed_counts: Vec<u64>,
    ticks: u64,
    begun: u64,
    seeds: Generator,
    rng: Generator,
}

type Tiles = Vec<Vec<u8>>;
/// The tiling, the image's size, the classes, the scenery, the avatars, their votes, and the gauges.
type Codebook = ([usize; 4], [usize; 2], usize, Tiles, Tiles, Vec<[u32; 4]>, Vec<Tiles>);
/// The number of deeds, the basis, the texts, and their embeddings.
type Vocabulary = (usize, Vec<Vec<f32>>, Vec<String>, Vec<Vec<f32>>);

#[derive(Deserialize)]
struct Lane {
    row: Row,
    /// Codes, numbers and the image.
    frame: (Vec<u8>, Vec<f32>, Vec<u8>),
    goals: Vec<u16>,
    age: usize,
    since: Events,
    recent: Vec<Events>,
    paid: Vec<u16>,
    renew: bool,
    number: u64,
    seed: u64,
    actions: Vec<u16>,
    reward: f64,
    counts: Vec<u32>,
}

#[derive(Clone, Copy, Deserialize)]
struct Row {
    action: u16,
    reward: f32,
    _guidance: f32,
    deeds: u64,
    caption: u16,
    first: bool,
    last: bool,
    terminal: bool,
    goal: u16,
    recall: u64,
    spent: u128,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
struct Events {
    deeds: u64,
    moved: [i32; 2],
}

#[derive(Serialize, Deserialize)]
struct Episode {
    length: u64,
    reward: f64,
    deeds: Vec<u32>,
}

#[derive(Deserialize)]
struct Latents {
    deter: Vec<i8>,
    classes: Vec<u16>,
}

#[derive(Deserialize)]
struct Chunk {
    rows: Vec<Row>,
    codes: Vec<u8>,
    dense: Vec<f32>,
    images: Vec<Vec<u8>>,
}

impl Lane {
    fn slot(&self) -> Result<Value> {
        let actions: Vec<_> = self.actions.iter().map(|&action| rssm::Action::Discrete(action.into())).collect();
        Ok(cbor!({
            "running" => !self.row.last, "number" => self.number, "seed" => self.seed,
            "actions" => actions, "reward" => self.reward, "deeds" => self.counts,
        })?)
    }

    fn frame(&self) -> rssm::Frame {
        let mut frame = rssm::Frame::of_codes(self.frame.0.clone());
        frame.dense.clone_from(&self.frame.1);
        frame.image.clone_from(&self.frame.2);
        frame
    }

    fn goal_state(&self) -> Result<Value> {
        let segment = cbor!({ "goals" => self.goals, "steps" => self.age, "events" => self.since })?;
        Ok(cbor!({
            "segment" => segment, "window" => segment, "recent" => self.recent,
            "paid" => self.paid, "renews" => self.renew, "done" => 0,
        })?)
    }

    fn transition(&self) -> rssm::Transition {
        let row = self.row;
        let mut transition = rssm::Transition::new(rssm::Action::Discrete(row.action.into()), row.reward, row.terminal);
        transition.first = row.first;
        transition.last = row.last;
        transition.events = row.deeds;
        transition.caption = row.caption as u8;
        transition.goal = row.goal;
        transition.spent = row.spent;
        transition.recall = row.recall;
        transition
    }
}

fn put<T: WithDType>(tensors: &mut NamedTensors, name: &str, values: impl Iterator<Item = T>) -> Result<()> {
    let values: Vec<T> = values.collect();
    if !values.is_empty() {
        tensors.insert(name.into(), Tensor::new(values, &Device::Cpu)?);
    }
    Ok(())
}

/// `state.cbor` from `state.bin`. `tensors` get today's names, and the replay's stored states.
pub fn state(bytes: &[u8], tensors: &mut NamedTensors) -> Result<Vec<u8>> {
    let State { log_lengths, play, updates, rng, sums, recent, first_chunk, latents } = postcard::from_bytes(bytes)?;
    for part in ["deter", "stoch", "recall", "goal"] {
        if let Some(tensor) = tensors.remove(&format!("mind.{part}")) {
            tensors.insert(format!("player.{part}"), tensor);
        }
    }
    put(tensors, "replay.first_chunk", std::iter::once(first_chunk as i64))?;
    put(tensors, "replay.deter", latents.iter().flat_map(|latents| &latents.deter).map(|&x| x as u8))?;
    put(tensors, "replay.classes", latents.iter().flat_map(|latents| &latents.classes).map(|&x| u32::from(x)))?;

    let lanes = || play.lanes.iter();
    let [set, reached, similar] = play.goal_counts;
    let ended = |(episode, number, step): &(Episode, u64, u64)| cbor!({ "episode" => episode, "number" => number, "step" => step });
    let ended = play.ended.iter().map(ended).collect::<std::result::Result<Vec<_>, _>>()?;
    let slots = lanes().map(Lane::slot).collect::<Result<Vec<_>>>()?;
    let envs = cbor!({
        "slots" => slots, "steps" => play.step, "begun" => play.begun, "seeds" => play.seeds, "ended" => ended,
    })?;
    let rows = lanes().map(Lane::goal_state).collect::<Result<Vec<_>>>()?;
    let goals = cbor!({
        "rows" => rows,
        "captioner" => { "counts" => play.deed_counts, "movement" => true },
        "novelty" => { "shares" => [] },
        "ticks" => play.ticks,
        "counts" => { "set" => set, "reached" => reached, "similar" => similar },
    })?;
    let frames: Vec<_> = lanes().map(Lane::frame).collect();
    let transitions: Vec<_> = lanes().map(Lane::transition).collect();
    let potentials = vec![0f32; frames.len()];
    let player = cbor!({
        "frames" => frames, "maps" => [], "goals" => goals, "transitions" => transitions,
        "potentials" => potentials, "rng" => play.rng,
    })?;
    let trainer = cbor!({
        "envs" => envs, "player" => player, "updates" => updates, "learner_rng" => rng,
        "tally" => { "sums" => sums, "recent" => recent },
    })?;
    let mut bytes = Vec::new();
    ciborium::into_writer(&cbor!({ "log_lengths" => log_lengths, "trainer" => trainer })?, &mut bytes)?;
    Ok(bytes)
}

/// Today's columns from a file of replay.
pub fn replay_columns(bytes: &[u8]) -> Result<NamedTensors> {
    let chunks: Vec<Chunk> = postcard::from_bytes(bytes)?;
    let rows = || chunks.iter().flat_map(|chunk| &chunk.rows);
    let images = || chunks.iter().flat_map(|chunk| &chunk.images);
    let mut columns = NamedTensors::new();
    put(&mut columns, "action", rows().map(|row| u32::from(row.action)))?;
    put(&mut columns, "reward", rows().map(|row| row.reward))?;
    put(&mut columns, "is_first", rows().map(|row| u8::from(row.first)))?;
    put(&mut columns, "is_last", rows().map(|row| u8::from(row.last)))?;
    put(&mut columns, "is_terminal", rows().map(|row| u8::from(row.terminal)))?;
    put(&mut columns, "events", rows().map(|row| row.deeds as i64))?;
    put(&mut columns, "caption", rows().map(|row| row.caption as u8))?;
    put(&mut columns, "goal", rows().map(|row| u32::from(row.goal)))?;
    put(&mut columns, "spent", rows().flat_map(|row| [row.spent as i64, (row.spent >> 64) as i64]))?;
    put(&mut columns, "recall", rows().map(|row| row.recall as i64))?;
    put(&mut columns, "codes", chunks.iter().flat_map(|chunk| &chunk.codes).copied())?;
    put(&mut columns, "dense", chunks.iter().flat_map(|chunk| &chunk.dense).copied())?;
    put(&mut columns, "image", images().flatten().copied())?;
    put(&mut columns, "image_bytes", images().map(|image| image.len() as u32))?;
    Ok(columns)
}
