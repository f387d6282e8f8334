//! `transcript.jsonl`: a line for each exchange with a language model during training.

use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::folder::TRANSCRIPT;
use super::log::{Log, decode_cut};
use crate::training::Trainer;
use crate::{Error, Result, files};

pub struct Transcript {
    run: PathBuf,
    /// A run that asks no model has no file.
    log: Option<Log>,
}

impl Transcript {
    /// Opens the file as it was at the trainer's checkpoint. Later lines are set aside, as they will be written again.
    pub fn open(run: &Path, trainer: &Trainer, warnings: &mut Vec<String>) -> Result<Self> {
        #[derive(Deserialize)]
        struct Line {
            requests: u64,
        }
        let path = run.join(TRANSCRIPT);
        if !path.exists() {
            return Ok(Self { run: run.into(), log: None });
        }
        let text =
            decode_cut(&files::read(&path, files::MOST_STORED)?).map_err(|error| Error::damaged(&path, error))?;
        let made = trainer.guide_requests();
        let is_later = |line: &str| serde_json::from_str::<Line>(line).map_or(true, |line| line.requests > made);
        let lines = text.lines().map(str::trim).filter(|line| !line.is_empty());
        let length = lines.take_while(|line| !is_later(line)).map(|line| line.len() as u64 + 1).sum();
        Ok(Self { run: run.into(), log: Some(Log::open(run, TRANSCRIPT, length, warnings)?) })
    }

    /// Appends the exchanges since the last call.
    pub fn update(&mut self, trainer: &mut Trainer) -> Result<()> {
        let mut lines = Vec::new();
        for mut exchange in trainer.take_exchanges() {
            exchange.step.get_or_insert(trainer.step());
            lines.extend(files::json(&exchange)?);
            lines.push(b'\n');
        }
        if lines.is_empty() {
            return Ok(());
        }
        let log = match &mut self.log {
            Some(log) => log,
            None => self.log.insert(Log::open(&self.run, TRANSCRIPT, 0, &mut Vec::new())?),
        };
        log.append(lines)
    }
}
