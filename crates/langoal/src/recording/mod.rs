//! Episodes in the npz layout of the Python `crafter` package's recorder.

mod archive;
mod fill;

use std::io::Cursor;
use std::path::Path;

use ndarray::{ArrayD, IxDyn};
use ndarray_npy::{NpzWriter, WritableElement};
use plan_verify::State;

use crate::play::Player;
use crate::task::{Outcome, Spec, Task, TimeStep, VecEnv};
use crate::{Action, Error, Field, Observation, Result, files};
use archive::Archive;
pub(crate) use fill::fill_replay;

/// The array whose change from row to row is [`Outcome::moved`], if a file has it.
const POSITION: &str = "player_pos";

/// What comes before an item's name in the arrays that count it, if a file has any.
const INVENTORY: &str = "ainventory_";

/// About what a step, and each field of its observation, take in memory besides their values.
const STEP_BYTES: usize = 512;

/// One episode, as a compressed npz file holds it: a row for the reset, and one for each step.
///
/// | array | row `t` holds |
/// |---|---|
/// | each field of the observation, such as `image` | what was seen |
/// | `action`, `reward`, `done` | the action that led there, and what came of it |
/// | `discount` | zero if the episode ended for good, and otherwise one |
/// | `achievement_NAME` | how often the deed has been done so far |
/// | each field of [`Env::info`](crate::Env::info) | whatever else the environment tells |
///
/// Row 0 is zero in all but the observation and any image.
#[derive(Clone, Debug, PartialEq)]
pub struct Recording {
    spec: Spec,
    steps: Vec<TimeStep>,
    /// One for each step but the first.
    actions: Vec<Action>,
    /// One for each step, or none if the episode was loaded.
    infos: Vec<Observation>,
    /// For an episode that was loaded: each item that its file counts, with the count at each step.
    inventory: Vec<(String, Vec<usize>)>,
    /// For an episode that was loaded: about how much memory it takes.
    bytes: usize,
}

/// Plays `episodes` held-out worlds with the one-row `player`.
pub(crate) fn record(
    mut player: Player,
    task: &Task,
    episodes: u64,
    mut keep: impl FnMut(Recording) -> Result<()>,
) -> Result<()> {
    let mut envs = VecEnv::for_evaluation(task, 1, episodes, player.agent.config.seed)?;
    while !envs.is_done() {
        let spec = player.agent.spec.clone();
        let mut recording = Recording {
            spec,
            steps: Vec::new(),
            actions: Vec::new(),
            infos: Vec::new(),
            inventory: Vec::new(),
            bytes: 0,
        };
        let mut steps = envs.reset()?;
        while let [Some(step)] = &steps[..] {
            player.observe(&steps)?;
            recording.steps.push(TimeStep::new(step.observation.clone(), step.outcome.clone()));
            recording.infos.push(envs.info(0)?);
            if step.is_last() {
                break;
            }
            let actions = player.act()?;
            steps = envs.step(&actions)?;
            recording.actions.extend(actions);
        }
        keep(recording)?;
    }
    Ok(())
}

impl Recording {
    /// The reset, and then each step.
    pub fn steps(&self) -> &[TimeStep] {
        &self.steps
    }

    /// The actions: number `t` led from step `t` to step `t + 1`.
    pub fn actions(&self) -> &[Action] {
        &self.actions
    }

    /// Reads an episode of the environment of `spec`. It may take 1 GiB in memory.
    ///
    /// A file that is damaged or does not fit `spec` is an [`Error::Damaged`] that names the array at fault.
    pub fn load(path: impl AsRef<Path>, spec: &Spec) -> Result<Self> {
        Self::load_within(path.as_ref(), spec, archive::MOST_BYTES)
    }

    fn load_within(path: &Path, spec: &Spec, room: usize) -> Result<Self> {
        let file = std::fs::File::open(path).map_err(Error::io("read", path))?;
        let read = Archive::new(file, room).and_then(|mut archive| Self::read(&mut archive, spec));
        read.map_err(|reason| Error::damaged(path, reason))
    }

    fn read(archive: &mut Archive, spec: &Spec) -> Result<Self, String> {
        let room = archive.room();
        archive.check("reward", &[])?;
        archive.reserve(STEP_BYTES + size_of::<usize>() * spec.deeds.len() + size_of::<f32>() * spec.actions)?;
        for (name, field) in spec.space.fields() {
            archive.check(name, &field.shape())?;
            let width = if let Field::Vector { .. } = field { size_of::<f32>() } else { 1 };
            archive.reserve(STEP_BYTES + width * field.values())?;
        }
        let outcomes = read_outcomes(archive, spec)?;
        let mut observations = vec![Observation::new(); archive.rows()];
        for (name, field) in spec.space.fields() {
            let shape = field.shape();
            let so_far = observations.into_iter();
            observations = if let Field::Vector { size } = *field {
                let numbers: Vec<f32> = archive.numbers(name, &shape)?.into_iter().map(|x| x as f32).collect();
                so_far.zip(numbers.chunks(size)).map(|(own, row)| own.with_numbers(name, row)).collect()
            } else {
                so_far
                    .zip(archive.byte_rows(name, &shape)?)
                    .map(|(own, row)| own.with_bytes(name, &shape, row))
                    .collect()
            };
        }
        for (row, observation) in observations.iter().enumerate() {
            let packed = rssm::Frame::pack(&spec.space, observation);
            packed.map_err(|error| format!("row {row}: {error}"))?;
        }
        let outcomes = std::iter::once(None).chain(outcomes.into_iter().map(Some));
        let steps = observations.into_iter().zip(outcomes).map(|(seen, outcome)| TimeStep::new(seen, outcome));
        Ok(Self {
            spec: spec.clone(),
            steps: steps.collect(),
            actions: read_actions(archive, spec)?,
            infos: Vec::new(),
            inventory: read_inventory(archive)?,
            bytes: room - archive.room(),
        })
    }

    /// What is held at `step`, if the file tells. Row 0 holds no counts.
    fn held_at(&self, step: usize) -> Option<State> {
        let count = |counts: &[usize]| counts[step].try_into().unwrap_or(u32::MAX);
        let with_item = |state: State, (item, counts): &(String, Vec<usize>)| state.with_item(item, count(counts));
        (step > 0 && !self.inventory.is_empty()).then(|| self.inventory.iter().fold(State::new(), with_item))
    }

    /// Writes the episode, in place of any file at `path`.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        let mut writer = Writer { npz: NpzWriter::new_compressed(Cursor::new(Vec::new())), rows: self.steps.len() };
        for (name, field) in self.spec.space.fields() {
            let observations = self.steps.iter().map(|step| &step.observation);
            if let Field::Vector { .. } = field {
                writer.add(
                    name,
                    &field.shape(),
                    observations.filter_map(|own| own.numbers(name)).flatten().copied(),
                )?;
            } else {
                writer.add(name, &field.shape(), observations.filter_map(|own| own.bytes(name)).flatten().copied())?;
            }
        }
        self.write_outcomes(&mut writer)?;
        for (name, shape) in self.infos.first().into_iter().flat_map(Observation::shapes) {
            let zeroed = if shape.len() < 3 { shape.iter().product() } else { 0 };
            let values = self.infos.iter().filter_map(|info| info.bytes(name)).flatten().copied().skip(zeroed);
            let values = std::iter::repeat_n(0, zeroed).chain(values);
            // The reference keeps maps and images as bytes, and counts and positions as NumPy's default integers.
            if shape.len() < 2 {
                writer.add(name, shape, values.map(i64::from))?
            } else {
                writer.add(name, shape, values)?
            }
        }
        files::write(path.as_ref(), &writer.npz.finish().map_err(unwritable)?.into_inner())
    }

    fn write_outcomes(&self, writer: &mut Writer) -> Result<()> {
        if self.spec.is_continuous() {
            let numbers =
                |action: &Action| if let Action::Continuous(values) = action { values.to_vec() } else { vec![] };
            let first = std::iter::repeat_n(0.0, self.spec.actions);
            writer.add("action", &[self.spec.actions], first.chain(self.actions.iter().flat_map(numbers)))?;
        } else {
            let index = |action: &Action| if let Action::Discrete(index) = action { *index as i64 } else { 0 };
            writer.add("action", &[], std::iter::once(0).chain(self.actions.iter().map(index)))?;
        }
        let outcomes = || self.steps.iter().map(|step| step.outcome.as_ref());
        writer.add("reward", &[], outcomes().map(|outcome| outcome.map_or(0.0, |own| own.reward)))?;
        writer.add("done", &[], self.steps.iter().map(TimeStep::is_last))?;
        writer.add("discount", &[], outcomes().map(|outcome| outcome.map_or(0.0, |own| f64::from(!own.terminated))))?;
        for (deed, name) in self.spec.deeds.iter().enumerate() {
            let counts = outcomes().scan(0, |count, outcome| {
                *count += i64::from(outcome.is_some_and(|own| own.deeds.contains(&deed)));
                Some(*count)
            });
            writer.add(&format!("achievement_{name}"), &[], counts)?;
        }
        Ok(())
    }
}

fn read_outcomes(archive: &mut Archive, spec: &Spec) -> Result<Vec<Outcome>, String> {
    let rewards = archive.numbers("reward", &[])?;
    let discounts = archive.numbers("discount", &[])?;
    // Without a time limit the reference's `done` is None or True, which NumPy pickles.
    let (source, done) = if archive.has("done") && !archive.is_pickled("done")? {
        ("`done` is set", archive.numbers("done", &[])?)
    } else {
        ("`discount` is zero", discounts.iter().map(|&discount| f64::from(discount == 0.0)).collect())
    };
    let last = archive.rows() - 1;
    if let Some(row) = (1..last).find(|&row| done[row] != 0.0) {
        return Err(format!("{source} in row {row} of {last}, but a file holds one episode"));
    }
    let mut outcomes: Vec<Outcome> = rewards[1..].iter().map(|&reward| Outcome::new(reward, false)).collect();
    outcomes[last - 1].terminated = done[last] != 0.0 && discounts[last] == 0.0;
    outcomes[last - 1].truncated = !outcomes[last - 1].terminated;
    for (deed, name) in spec.deeds.iter().enumerate() {
        // Crafter's dataset of human play has the second spelling.
        let [usual, old] = ["achievement", "achivement"].map(|prefix| format!("{prefix}_{name}"));
        let counts = archive.numbers(if archive.has(&old) && !archive.has(&usual) { &old } else { &usual }, &[])?;
        for (outcome, pair) in outcomes.iter_mut().zip(counts.windows(2)) {
            outcome.deeds.extend((pair[1] > pair[0]).then_some(deed));
        }
    }
    if archive.has(POSITION) {
        let positions = archive.numbers(POSITION, &[2])?;
        // Row 0 holds no position, so the first step's move is not known.
        for (outcome, at) in outcomes.iter_mut().zip(positions.windows(4).step_by(2)).skip(1) {
            outcome.moved = [at[2] - at[0], at[3] - at[1]].map(|change| change.clamp(-1.0, 1.0) as i32);
        }
    }
    Ok(outcomes)
}

/// These arrays are optional, so a file in which one is no count has none.
fn read_inventory(archive: &mut Archive) -> Result<Vec<(String, Vec<usize>)>, String> {
    let items = archive.names_after(INVENTORY).into_iter();
    archive.reserve(size_of::<usize>() * items.len())?;
    let counted =
        items.map(|item| archive.whole_numbers(&format!("{INVENTORY}{item}"), &[]).map(|counts| (item, counts)));
    Ok(counted.collect::<Result<_, _>>().unwrap_or_default())
}

fn read_actions(archive: &mut Archive, spec: &Spec) -> Result<Vec<Action>, String> {
    let actions: Vec<Action> = if spec.is_continuous() {
        let numbers = archive.numbers("action", &[spec.actions])?;
        numbers.chunks(spec.actions).map(|row| Action::Continuous(row.iter().map(|&x| x as f32).collect())).collect()
    } else {
        archive.whole_numbers("action", &[])?.into_iter().map(Action::Discrete).collect()
    };
    for (row, action) in actions.iter().enumerate().skip(1) {
        spec.check_action(action).map_err(|error| format!("`action` in row {row}: {error}"))?;
    }
    Ok(actions[1..].into())
}

struct Writer {
    npz: NpzWriter<Cursor<Vec<u8>>>,
    rows: usize,
}

impl Writer {
    /// Adds an array whose rows have `shape`.
    fn add<T: WritableElement>(&mut self, name: &str, shape: &[usize], values: impl Iterator<Item = T>) -> Result<()> {
        let array = ArrayD::from_shape_vec(IxDyn(&[&[self.rows], shape].concat()), values.collect());
        let array = array.map_err(|_| unwritable(format!("`{name}` does not keep its shape {shape:?}")))?;
        self.npz.add_array(name, &array).map_err(unwritable)
    }
}

fn unwritable(cause: impl std::fmt::Display) -> Error {
    Error::Config(format!("cannot write a recording: {cause}"))
}
