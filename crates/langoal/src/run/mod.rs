//! Training in a folder, which can be stopped at any moment and resumed.

mod checkpoint;
mod folder;
mod log;
mod store;

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::agent::{DESCRIPTION, WEIGHTS};
use crate::training::replay::Chunk;
use crate::{Config, Episode, Error, Evaluation, Result, Settings, Task, Trainer, files};
pub use checkpoint::Checkpoint;
pub(crate) use checkpoint::newest_agent;
use folder::{ANSWERS, FINAL, LOGS};
use log::Log;
use store::{Manifest, Segment};

const OPTIMIZER: &str = "optimizer.safetensors";
const STATE: &str = "state.bin";
const GUIDE: &str = "guide.bin";

/// A [`Trainer`] with a folder for its config, logs and checkpoints.
///
/// A run that is killed and opened again writes the same logs as one that is left alone.
pub struct Run {
    folder: PathBuf,
    trainer: Trainer,
    /// `stats.jsonl` and `metrics.jsonl`.
    logs: [Log; 2],
    segments: Vec<Segment>,
    /// The step of the last checkpoint, and whether anything has happened since.
    saved: (u64, bool),
    warnings: Vec<String>,
    _lock: File,
}

fn encode(value: &impl Serialize) -> Result<Vec<u8>> {
    postcard::to_stdvec(value).map_err(|error| Error::Config(format!("cannot write a checkpoint: {error}")))
}

fn decode<T: DeserializeOwned>(bytes: &[u8], folder: &Path) -> Result<T> {
    postcard::from_bytes(bytes).map_err(|error| Error::damaged(folder, error))
}

/// Brings `trainer` to a checkpoint, and returns the logs' lengths there. Every file is checked before it is changed.
fn restore(trainer: &mut Trainer, run: &Path, folder: &Path, manifest: &Manifest) -> Result<[u64; 2]> {
    let (lengths, state) = decode(&manifest.read(folder, STATE)?, folder)?;
    manifest.read(folder, DESCRIPTION)?;
    let (guide, mut tensors) = (manifest.read(folder, GUIDE)?, fused_nn::NamedTensors::new());
    for name in [WEIGHTS, OPTIMIZER] {
        // Parsing on the CPU keeps a device's error from being taken for damage.
        let loaded = candle_core::safetensors::load_buffer(&manifest.read(folder, name)?, &crate::Device::Cpu);
        for (key, tensor) in loaded.map_err(|error| Error::damaged(folder, error))? {
            tensors.insert(key, tensor.to_device(trainer.agent().backend().device())?);
        }
    }
    let mut chunks = Vec::new();
    for segment in &manifest.replay {
        chunks.extend((segment.first..).zip(decode::<Vec<Chunk>>(&segment.read(run)?, folder)?));
    }
    // config.toml may have been edited since, and a checkpoint means nothing under other sizes.
    let (config, spec) = crate::Agent::described(folder)?;
    config.allows(trainer.agent().config())?;
    Error::require(spec == *trainer.agent().spec(), || "the run was trained on another environment".into())?;
    trainer.restore(state, &tensors, &guide, chunks.into_iter()).map(|()| lengths)
}

impl Run {
    /// The config for training in `folder`: `settings` over the run that is there, or else over a preset.
    ///
    /// A setting that a run cannot change once it has begun is refused by name.
    pub fn config(folder: impl AsRef<Path>, settings: &Settings) -> Result<Config> {
        folder::begun_with(folder.as_ref())?.map_or_else(|| settings.config(), |saved| settings.resume(&saved))
    }

    /// Whether training has left anything in `folder`, so that [`config`](Self::config) starts from its settings.
    pub fn has_begun(folder: impl AsRef<Path>) -> bool {
        folder::has_begun(folder.as_ref())
    }

    /// Starts a run in `folder`, or resumes the one there from its newest checkpoint that is whole.
    ///
    /// A language model's answers go to `answers.jsonl` in the folder, unless `guide.cache` names another file.
    /// Lines of the logs that no checkpoint accounts for are moved to `set-aside/`, with a [warning](Self::warnings).
    pub fn open(folder: impl AsRef<Path>, task: &Task, config: &Config) -> Result<Self> {
        let run = folder.as_ref();
        config.validate()?;
        folder::refuse_cache_among_own_files(run, config)?;
        let lock = folder::lock(run)?;
        let before = folder::begun_with(run)?;
        match &before {
            Some(before) => before.allows(config)?,
            None => folder::refuse_foreign_config(run)?,
        }
        let mut guided = config.clone();
        if config.guide.kind.is_model() {
            guided.guide.cache.get_or_insert_with(|| run.join(ANSWERS));
        }
        let mut trainer = Trainer::with_guide_of(task, config, &guided)?;
        let found = store::newest(run, |checkpoint, manifest| {
            restore(&mut trainer, run, checkpoint, &manifest).map(|lengths| (lengths, manifest.replay))
        })?;
        let ((lengths, segments), skipped) = found.map(|found| (found.content, found.skipped)).unwrap_or_default();
        let done = trainer.step().min(before.as_ref().map_or(0, |before| before.steps));
        Error::require(config.steps >= done, || {
            format!("steps ({}) is below the {done} that the run has taken", config.steps)
        })?;

        // Every refusal lies behind, so the folder may change now.
        let mut warnings = Vec::new();
        store::remove_partial_writes(run);
        for (damaged, warning) in skipped {
            let name = format!("damaged-{}", damaged.file_name().unwrap_or_default().display());
            fs::rename(&damaged, folder::unused(damaged.with_file_name(name))).map_err(Error::io("move", &damaged))?;
            warnings.push(warning);
        }
        let [stats, metrics] = [0, 1].map(|at| Log::open(run, LOGS[at], lengths[at], &mut warnings));
        let logs = [stats?, metrics?];
        folder::store_config(run, config, before.as_ref(), &mut warnings)?;
        if !trainer.is_done() {
            folder::retire_evaluation(run, trainer.step())?;
        }
        // If a log has lost lines, a new checkpoint records its true length. The old one would count later lines twice.
        let lines_lost = [logs[0].length()?, logs[1].length()?] != lengths;
        let saved = (trainer.step(), lines_lost);
        let mut opened = Self { folder: run.into(), trainer, logs, segments, saved, warnings, _lock: lock };
        opened.save()?;
        Ok(opened)
    }

    /// The trainer.
    pub fn trainer(&self) -> &Trainer {
        &self.trainer
    }

    /// What a user should know of the opening, such as that a damaged checkpoint was passed over.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    /// Trains to the end of the budget, calling `report` after each iteration, then evaluates and writes `final.json`.
    ///
    /// If the [stop flag](Trainer::stop_flag) is raised or the guide fails, the run is saved before the error is
    /// returned. After any other error the last checkpoint stands, and the run must be opened again.
    pub fn train(&mut self, mut report: impl FnMut(&Trainer)) -> Result<Evaluation> {
        let every = self.trainer.agent().config().checkpoint_every;
        let held_back = self.trainer.release_episodes();
        self.log_episodes(&held_back)?;
        while !self.trainer.is_done() {
            self.saved.1 = true;
            let iteration = match self.trainer.iterate() {
                Err(error @ (Error::Stopped | Error::Guide(_))) => return self.save().and(Err(error)),
                outcome => outcome?,
            };
            self.log_episodes(&iteration.episodes)?;
            let metrics = iteration.metrics.into_iter().filter(|(_, value)| value.is_finite());
            // The networks measure in single precision, so further digits would be noise.
            let metrics = metrics.map(|(key, value)| {
                let value = if value.fract() == 0.0 { value.to_string() } else { (value as f32).to_string() };
                format!(", {}: {value}", serde_json::Value::from(key))
            });
            self.logs[1].append(&format!("{{\"step\": {}{}}}\n", iteration.step, metrics.collect::<String>()))?;
            if iteration.step / every > self.saved.0 / every {
                self.save()?;
            }
            report(&self.trainer);
        }
        self.save()?;
        let evaluation = self.trainer.evaluate()?;
        files::write(&self.folder.join(FINAL), &[files::json(&evaluation)?, b"\n".into()].concat())?;
        Ok(evaluation)
    }

    fn log_episodes(&mut self, episodes: &[Episode]) -> Result<()> {
        let deeds = &self.trainer.agent().spec().deeds;
        self.logs[0].append(&episodes.iter().map(|episode| episode.line(deeds)).collect::<String>())
    }

    fn save(&mut self) -> Result<()> {
        let (trainer, replay) = (&self.trainer, &self.trainer.replay);
        if !self.saved.1 || trainer.step() == 0 {
            return Ok(());
        }
        let mut contents = Vec::from(trainer.agent().files()?);
        self.segments.retain(|segment| segment.end > replay.first);
        let first = self.segments.last().map_or(replay.first, |segment| segment.end);
        if first < replay.end() {
            let chunks: Vec<&Chunk> = replay.chunks.range((first - replay.first) as usize..).collect();
            self.segments.push(Segment::write(&self.folder, first, replay.end(), &encode(&chunks)?)?);
        }
        let lengths = [self.logs[0].length()?, self.logs[1].length()?];
        contents.push((OPTIMIZER, files::tensor_bytes(&trainer.tensors()?)?));
        contents.extend([(STATE, encode(&(lengths, trainer.state()))?), (GUIDE, trainer.guide_state())]);
        store::save(&self.folder, trainer.step(), &contents, &self.segments)?;
        self.saved = (trainer.step(), false);
        Ok(())
    }
}
