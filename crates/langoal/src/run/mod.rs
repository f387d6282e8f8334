//! Training in a folder, which can be stopped at any moment and resumed.

mod best;
mod checkpoint;
mod folder;
mod format;
mod identity;
mod log;
mod store;
mod transcript;

use std::fs::{self, File};
use std::ops::{ControlFlow, Range};
use std::path::{Path, PathBuf};

use fused_nn::NamedTensors;

use crate::agent::{Agent, DESCRIPTION, WEIGHTS};
use crate::config::{Config, Settings};
use crate::goals::SharedGuide;
use crate::task::{Episode, Evaluation, Task};
use crate::training::{Iteration, Trainer};
use crate::{Error, Result, files};
pub use checkpoint::Checkpoint;
use folder::{ANSWERS, LOGS};
use format::{GUIDE, STATE, TENSORS};
pub use identity::Identity;
use log::Log;
pub use log::decode_cut;
use store::{Manifest, Segment};
use transcript::Transcript;

/// A [`Trainer`] with a folder for its config, logs and checkpoints.
///
/// A run that is killed and opened again writes the same logs as one that is left alone.
///
#[doc = include_str!("folder.md")]
pub struct Run {
    folder: PathBuf,
    trainer: Trainer,
    /// `stats.jsonl` and `metrics.jsonl`.
    logs: [Log; 2],
    transcript: Transcript,
    segments: Vec<Segment>,
    /// The step of the last checkpoint, and whether anything has happened since.
    saved: (u64, bool),
    warnings: Vec<String>,
    _lock: File,
}

/// What a checkpoint holds of a run.
struct Restored {
    trainer: Trainer,
    log_lengths: [u64; 2],
    segments: Vec<Segment>,
    /// The pieces of replay that could not be read, each with the cause.
    lost: Vec<(Segment, Error)>,
}

/// The run of the checkpoint in `folder`. Only if it `may_lose_replay` does it go on without a damaged piece.
fn restore(
    task: &Task,
    config: &Config,
    guide: Option<&SharedGuide>,
    [run, folder]: [&Path; 2],
    manifest: Manifest,
    may_lose_replay: bool,
) -> Result<Restored> {
    let (state, tensors) = format::State::read(manifest.version, folder, |name| manifest.read(folder, name))?;
    let guide_state = manifest.read(folder, GUIDE)?;
    for name in [DESCRIPTION, WEIGHTS] {
        manifest.read(folder, name)?;
    }
    let agent = Agent::read(folder, config.backend()?)?.resumed(task, config)?;
    let mut trainer = Trainer::around(task, agent, guide.cloned())?;
    let mut lost = Vec::new();
    let mut read = |segment: &Segment| match segment.columns(run) {
        Err(error) if may_lose_replay && is_gone(&error) => {
            lost.push((segment.clone(), error));
            Ok((segment.first, Default::default()))
        }
        columns => columns.map(|columns| (segment.first, columns)),
    };
    let segments = |of_values: bool| manifest.replay.iter().filter(move |segment| segment.of_values == of_values);
    if let Some(replay) = &mut trainer.replay {
        replay.load(&tensors, segments(false).map(&mut read))?;
    }
    if let Some(values) = &mut trainer.learner.values {
        values.replay.load(&tensors, segments(true).map(&mut read))?;
    }
    trainer.restore(state.trainer, &tensors)?;
    trainer.restore_guide(&guide_state)?;
    // Without a piece the chunks have new numbers, so the next checkpoint writes them all again.
    let segments = if lost.is_empty() { manifest.replay } else { Vec::new() };
    Ok(Restored { trainer, log_lengths: state.log_lengths, segments, lost })
}

/// Whether a file is damaged or missing. One that is only unreadable now may still be whole.
fn is_gone(error: &Error) -> bool {
    match error {
        Error::Io { source, .. } => source.kind() == std::io::ErrorKind::NotFound,
        other => matches!(other, Error::Damaged { .. }),
    }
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
        Self::open_as(folder, task, config, &Identity::default())
    }

    /// As [`open`](Self::open), with a label or the environment's arguments. A run that has others is refused.
    pub fn open_as(folder: impl AsRef<Path>, task: &Task, config: &Config, identity: &Identity) -> Result<Self> {
        // The working folder may change while the run trains. Its other paths are read, or opened for good, below.
        let run = &std::path::absolute(&folder).map_err(Error::io("open", folder.as_ref()))?;
        config.validate()?;
        folder::refuse_cache_among_own_files(run, config)?;
        let lock = folder::lock(run)?;
        let before = folder::begun_with(run)?;
        match &before {
            Some(before) => before.allows(config)?,
            None => folder::refuse_foreign_config(run)?,
        }
        best::refuse_foreign_agent(run, config, before.as_ref())?;
        let stored = Identity::read(run)?;
        let mut guided = config.clone();
        if config.guide.kind.is_model() {
            guided.guide.cache.get_or_insert_with(|| run.join(ANSWERS));
        }
        config.open_device()?;
        let guide = SharedGuide::of(task, &guided)?;
        let newest = |may_lose_replay| {
            store::newest(run, |checkpoint, manifest| {
                restore(task, config, guide.as_ref(), [run, checkpoint], manifest, may_lose_replay)
            })
        };
        // An older checkpoint with all its replay resumes exactly, so that is tried first.
        let found = match newest(false) {
            Err(Error::Damaged { .. }) => newest(true)?,
            found => found?,
        };
        let (Restored { trainer, log_lengths: lengths, segments, lost }, skipped) = match found {
            Some(found) => (found.content, found.skipped),
            None => {
                let trainer = Trainer::start(task, config, guide)?;
                (Restored { trainer, log_lengths: [0; 2], segments: Vec::new(), lost: Vec::new() }, Vec::new())
            }
        };
        let identity = identity.resuming(if before.is_some() { stored } else { Identity::default() })?;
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
        for (segment, cause) in &lost {
            segment.set_aside(run)?;
            warnings.push(format!("training goes on without a piece of the replay: {cause}"));
        }
        let [stats, metrics] = [0, 1].map(|at| Log::open(run, LOGS[at], lengths[at], &mut warnings));
        let logs = [stats?, metrics?];
        let transcript = Transcript::open(run, &trainer, &mut warnings)?;
        folder::store_config(run, config, before.as_ref(), &mut warnings)?;
        identity.store(run, trainer.agent())?;
        if !trainer.is_done() {
            folder::retire_evaluation(run, trainer.step())?;
        }
        // If a log has lost lines, a new checkpoint records its true length. The old one would count later lines twice.
        let lines_lost = [logs[0].length()?, logs[1].length()?] != lengths;
        let saved = (trainer.step(), lines_lost || !lost.is_empty());
        let mut opened = Self { folder: run.into(), trainer, logs, transcript, segments, saved, warnings, _lock: lock };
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
    /// If the [stop flag](Trainer::stop_flag) is raised, or the guide, the environment or a function of the task fails, the last whole
    /// iteration is saved before the error is returned. After any other error the last checkpoint stands, and the run must be opened again.
    pub fn train(&mut self, mut report: impl FnMut(&Trainer)) -> Result<Evaluation> {
        self.train_with(|trainer, _| {
            report(trainer);
            ControlFlow::Continue(())
        })
    }

    /// As [`train`](Self::train), with a `callback` that is shown each iteration's metrics, and can end training early.
    ///
    /// The run is then saved and evaluated where it stands, in `final-step-N.json`, and can be resumed.
    pub fn train_with(
        &mut self,
        mut callback: impl FnMut(&Trainer, &Iteration) -> ControlFlow<()>,
    ) -> Result<Evaluation> {
        let every = self.trainer.agent().config().checkpoint_every;
        let held_back = self.trainer.release_episodes();
        self.log_episodes(&held_back)?;
        while !self.trainer.is_done() {
            self.saved.1 = true;
            let outcome = self.trainer.iterate();
            self.transcript.update(&mut self.trainer)?;
            let iteration = match outcome {
                Err(error) if error.is_resumable() => return self.save().and(Err(error)),
                outcome => outcome?,
            };
            if let Some(evaluation) = &iteration.evaluation {
                best::keep(&self.folder, self.trainer.agent(), evaluation)?;
            }
            self.log_episodes(&iteration.episodes)?;
            let metrics = iteration.metrics.iter().filter(|(_, value)| value.is_finite());
            // The networks measure in single precision, so further digits would be noise.
            let metrics = metrics.map(|(key, &value)| {
                let value = if value.fract() == 0.0 { value.to_string() } else { (value as f32).to_string() };
                format!(", {}: {value}", serde_json::Value::from(key.as_str()))
            });
            self.logs[1].append(format!("{{\"step\": {}{}}}\n", iteration.step, metrics.collect::<String>()))?;
            if iteration.step / every > self.saved.0 / every {
                self.save()?;
            }
            if callback(&self.trainer, &iteration).is_break() {
                break;
            }
        }
        self.save()?;
        let evaluation = self.trainer.evaluate()?;
        folder::store_evaluation(&self.folder, &evaluation)?;
        if !self.trainer.is_done() {
            folder::retire_evaluation(&self.folder, evaluation.step)?;
        }
        Ok(evaluation)
    }

    fn log_episodes(&mut self, episodes: &[Episode]) -> Result<()> {
        let deeds = &self.trainer.agent().spec().deeds;
        self.logs[0].append(episodes.iter().map(|episode| episode.line(deeds)).collect::<String>())
    }

    fn save(&mut self) -> Result<()> {
        let trainer = &self.trainer;
        if !self.saved.1 || trainer.step() == 0 {
            return Ok(());
        }
        let mut contents = Vec::from(trainer.agent().files()?);
        // Each replay's new chunks go into one file, and the files of those that it has dropped are let go.
        let mut store =
            |of_values: bool, chunks: Range<u64>, columns: &dyn Fn(u64) -> fused_nn::Result<NamedTensors>| {
                self.segments.retain(|segment| segment.of_values != of_values || segment.end > chunks.start);
                let last = self.segments.iter().rfind(|segment| segment.of_values == of_values);
                let first = last.map_or(chunks.start, |segment| segment.end);
                if first < chunks.end {
                    let bytes = files::tensor_bytes(&columns(first)?)?;
                    self.segments.push(Segment::write(&self.folder, of_values, first..chunks.end, &bytes)?);
                }
                Ok::<_, Error>(())
            };
        if let Some(replay) = &trainer.replay {
            store(false, replay.chunks(), &|first| replay.columns(first))?;
        }
        if let Some(values) = &trainer.learner.values {
            store(true, values.replay.chunks(), &|first| values.replay.columns(first))?;
        }
        let log_lengths = [self.logs[0].length()?, self.logs[1].length()?];
        contents.push((TENSORS, files::tensor_bytes(&trainer.tensors()?)?));
        contents.push((STATE, format::State { log_lengths, trainer: trainer.state() }.encode()?));
        contents.push((GUIDE, trainer.guide_state()));
        store::save(&self.folder, trainer.step(), &contents, &self.segments)?;
        self.saved = (trainer.step(), false);
        Ok(())
    }
}
