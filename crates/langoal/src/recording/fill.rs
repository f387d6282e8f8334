//! Filling a new run's replay from recorded episodes.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::rc::{Rc, Weak};

use plan_verify::State;
use rssm::{Replay, Space};

use super::{Recording, archive};
use crate::agent::Agent;
use crate::play::Player;
use crate::task::Task;
use crate::{Error, Observation, Result, Tiling};

/// How many of the task's first frames a recording's tiles are looked for in.
const PROBES: u64 = 16;

/// `path` if it is a file, or else the npz files in it and its subfolders, by name.
fn list(path: &Path) -> Result<Vec<PathBuf>> {
    if path.is_file() {
        return Ok(vec![path.into()]);
    }
    let mut files = Vec::new();
    let mut folders = BTreeSet::from([path.to_owned()]);
    // Links can lead to a folder twice, or in a circle.
    let mut seen = HashSet::new();
    while let Some(folder) = folders.pop_first() {
        if !seen.insert(folder.canonicalize().map_err(Error::io("read", &folder))?) {
            continue;
        }
        let entries = std::fs::read_dir(&folder).and_then(|entries| entries.collect::<Result<Vec<_>, _>>());
        // macOS leaves a hidden `._NAME` beside each file in an archive.
        let is_shown = |entry: &std::fs::DirEntry| !entry.file_name().as_encoded_bytes().starts_with(b".");
        for entry in entries.map_err(Error::io("read", &folder))?.into_iter().filter(is_shown) {
            let entry = entry.path();
            if entry.is_dir() {
                folders.insert(entry);
            } else if entry.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("npz")) {
                files.push(entry);
            }
        }
    }
    files.sort();
    Error::require(!files.is_empty(), || format!("recordings: {} holds no .npz file", path.display()))?;
    Ok(files)
}

/// The pixels of each of the map's tiles in an observation that fits `space`.
fn tiles(observation: &Observation, space: &Space, tiling: Tiling) -> HashSet<Vec<u8>> {
    let (name, field) = &space.fields()[0];
    let lines: Vec<&[u8]> = observation.bytes(name).unwrap_or_default().chunks(3 * field.shape()[1]).collect();
    let bytes = 3 * tiling.side;
    let tile = |band: &[&[u8]], column: usize| {
        band.iter().flat_map(|line| &line[column * bytes..][..bytes]).copied().collect()
    };
    let bands = lines.chunks(tiling.side).take(tiling.rows);
    bands.flat_map(|band| (0..tiling.columns).map(move |column| tile(band, column))).collect()
}

/// Hands out the episodes of `files` in order, and then starts again.
struct Source<'a> {
    files: Vec<PathBuf>,
    agent: &'a Agent,
    /// For an image of tiles: those that the task's episodes begin with.
    known_tiles: HashSet<Vec<u8>>,
    /// The episodes that rows are taking in, by their place in `files`. Rows that repeat one share it.
    open: HashMap<usize, Weak<Recording>>,
    handed_out: usize,
    /// The steps of the distinct episodes so far.
    steps: u64,
}

/// An episode that one row of the replay is taking in.
struct Playback {
    recording: Rc<Recording>,
    next_step: usize,
    /// The deeds so far.
    done: BTreeSet<usize>,
    is_repeat: bool,
}

impl<'a> Source<'a> {
    fn new(path: &Path, task: &Task, agent: &'a Agent) -> Result<Self> {
        let mut known_tiles = HashSet::new();
        if let Some(tiling) = agent.spec.tiling {
            let mut env = task.env()?;
            for seed in 0..PROBES {
                env.reset(seed)?;
                let observation = env.observe()?;
                agent.spec.pack(&observation)?;
                known_tiles.extend(tiles(&observation, &agent.spec.space, tiling));
            }
        }
        Ok(Self { files: list(path)?, agent, known_tiles, open: HashMap::new(), handed_out: 0, steps: 0 })
    }

    fn load(&mut self, index: usize) -> Result<Rc<Recording>> {
        if let Some(recording) = self.open.get(&index).and_then(Weak::upgrade) {
            return Ok(recording);
        }
        self.open.retain(|_, recording| recording.strong_count() > 0);
        let taken: usize = self.open.values().filter_map(Weak::upgrade).map(|recording| recording.bytes).sum();
        let spec = &self.agent.spec;
        let file = &self.files[index];
        let recording = Rc::new(Recording::load_within(file, spec, archive::MOST_BYTES - taken)?);
        let first = &recording.steps[0].observation;
        if spec.tiling.is_some_and(|tiling| tiles(first, &spec.space, tiling).is_disjoint(&self.known_tiles)) {
            let reason = "its first frame has no tile of this task's; set `textures` to those it was recorded with";
            return Err(Error::damaged(file, reason));
        }
        self.open.insert(index, Rc::downgrade(&recording));
        Ok(recording)
    }

    fn next(&mut self) -> Result<Playback> {
        let recording = self.load(self.handed_out % self.files.len())?;
        let is_repeat = self.handed_out >= self.files.len();
        self.handed_out += 1;
        self.steps += if is_repeat { 0 } else { recording.actions.len() as u64 };
        Ok(Playback { recording, next_step: 0, done: BTreeSet::new(), is_repeat })
    }
}

impl Playback {
    fn is_over(&self) -> bool {
        self.next_step == self.recording.steps.len()
    }

    /// What is held and has been done at the next step, if the file tells.
    fn state(&self) -> Option<State> {
        let deeds = self.done.iter().map(|&deed| &self.recording.spec.deeds[deed]);
        Some(deeds.fold(self.recording.held_at(self.next_step)?, |state, deed| state.with_achieved(deed)))
    }
}

/// Lets `agent` watch the episodes in `path`, learning its codebook and terrain, and keeps them in `replay`.
///
/// A replay takes all its rows at once, so a row that has run out of episodes repeats some until every row is done.
pub(crate) fn fill_replay(path: &Path, task: &Task, agent: &mut Agent, replay: &mut Replay) -> Result<()> {
    let mut source = Source::new(path, task, agent)?;
    let mut player = Player::for_training(agent.clone());
    let mut rows = (0..player.rows()).map(|_| source.next()).collect::<Result<Vec<_>>>()?;
    for pushed in 0.. {
        let mut steps = Vec::new();
        let mut potentials = Vec::new();
        for (index, action) in player.last.actions.iter_mut().enumerate().take(rows.len()) {
            if rows[index].is_over() {
                // The old episode is closed before the next is opened.
                rows.remove(index);
                rows.insert(index, source.next()?);
            }
            let row = &mut rows[index];
            if let Some(before) = row.next_step.checked_sub(1) {
                *action = agent.normalized(&row.recording.actions[before]);
            }
            let step = row.recording.steps[row.next_step].clone();
            row.done.extend(step.outcome.iter().flat_map(|outcome| &outcome.deeds));
            steps.push(Some(step));
            potentials.push(player.shaping.potential(&agent.knowledge, || row.state()));
            row.next_step += 1;
        }
        player.observe_with(&steps, &potentials)?;
        player.store(replay)?;
        let is_all_in =
            source.handed_out >= source.files.len() && rows.iter().all(|row| row.is_repeat || row.is_over());
        if is_all_in && pushed % agent.config.train.rollout == 0 {
            break;
        }
    }
    let recorded_steps = source.steps;
    *agent = Agent { recorded_steps, ..player.agent };
    Ok(())
}
