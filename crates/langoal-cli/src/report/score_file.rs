//! The files in which Crafter's authors publish their scores: a JSON list of runs, each with a list for every key.

use std::collections::BTreeMap;
use std::path::Path;

use serde::Deserialize;
use serde_json::Value;

use super::episodes::{Episodes, Record};
use crate::files::{self, FileError};
use crate::numbers;

const MAX_BYTES: u64 = 256 << 20;

#[derive(Deserialize)]
#[serde(expecting = "a run with `method`, `length`, `reward` and `achievement_` lists")]
struct Run {
    task: Option<String>,
    method: String,
    seed: Option<Value>,
    #[serde(flatten)]
    columns: BTreeMap<String, Value>,
}

/// Whether a file that starts with `head` is a list of runs, whatever the order of their keys.
pub fn recognises(head: &str) -> bool {
    head.trim_start().starts_with('[') && ["\"method\"", "\"achievement_"].iter().any(|key| head.contains(key))
}

/// Each run's name, which is `TASK-METHOD/seed-N`, and its episodes.
pub fn read(path: &Path, budget: u64) -> Result<Vec<(String, Episodes)>, FileError> {
    let runs: Vec<Run> = files::read_json(path, MAX_BYTES, "a file of published scores")?;
    if runs.is_empty() {
        return Err(FileError::invalid(path, "the list holds no runs"));
    }
    let read_run = |(index, run): (usize, Run)| {
        let seed = run.seed.as_ref().and_then(numbers::whole).unwrap_or(index as u64);
        let task = run.task.as_ref().map(|task| format!("{task}-")).unwrap_or_default();
        let name = format!("{task}{}/seed-{seed}", run.method);
        match run.episodes(budget) {
            Ok(episodes) => Ok((name, episodes)),
            Err(reason) => Err(FileError::invalid(path, format!("{name}: {reason}"))),
        }
    };
    runs.into_iter().enumerate().map(read_run).collect()
}

impl Run {
    fn episodes(&self, budget: u64) -> Result<Episodes, String> {
        let count = self.columns.get("length").and_then(Value::as_array).ok_or("expected a list in `length`")?.len();
        let mut columns = Vec::new();
        for (key, values) in self.columns.iter().filter(|(key, _)| Episodes::reads(key)) {
            let values = values.as_array().filter(|values| values.len() == count);
            columns
                .push((key, values.ok_or_else(|| format!("`{key:.80}` must list {count} values, as `length` does"))?));
        }
        let mut episodes = Episodes::new(budget);
        for index in 0..count {
            let record: Record = columns.iter().map(|&(key, values)| (key.clone(), values[index].clone())).collect();
            episodes.add(record).map_err(|reason| format!("episode {}: {reason}", index + 1))?;
        }
        Ok(episodes)
    }
}
