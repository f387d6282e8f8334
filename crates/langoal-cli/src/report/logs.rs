//! What the trainer writes beside the episodes: `metrics.jsonl` and `final.json`.

use std::collections::BTreeMap;
use std::path::Path;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::files::{FileError, SMALL, read_json, read_lines};
use crate::numbers;

const FINAL_VERSION: u64 = 1;

/// The numbers on one line of `metrics.jsonl`, without the step.
pub type Metrics = BTreeMap<String, f64>;

/// Hands each line of a run's `metrics.jsonl` to `take`, with its step. Returns the first torn line, if any.
pub fn read_metrics(run: &Path, mut take: impl FnMut(u64, Metrics)) -> Result<Option<usize>, FileError> {
    read_lines(&run.join("metrics.jsonl"), |mut line: Map<String, Value>| {
        let step = line.remove("step").and_then(|step| numbers::real(&step)).filter(|step| *step >= 0.0);
        let step = step.ok_or("expected a `step` that is a number, 0 or more")?;
        take(step as u64, line.into_iter().filter_map(|(key, value)| Some((key, numbers::real(&value)?))).collect());
        Ok(())
    })
}

/// How a set of episodes went.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Outcome {
    pub episodes: u64,
    /// Crafter's score, in percent. A task without achievements has none.
    pub score: Option<f64>,
    pub reward: f64,
    pub length: f64,
    /// The share of the guide's goals that were reached, from 0 to 1.
    pub reached_goal: Option<f64>,
    /// The percentage of episodes that unlocked each achievement.
    pub success: BTreeMap<String, f64>,
}

/// The finished policy on fresh worlds.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Final {
    pub step: u64,
    pub plain: Outcome,
    /// With the test-time techniques, for agents that have them.
    pub test_time: Option<Outcome>,
}

impl Final {
    /// Reads a run's `final.json`, which is there once training has finished.
    pub fn read(run: &Path) -> Result<Option<Self>, FileError> {
        let path = run.join("final.json");
        if !path.exists() {
            return Ok(None);
        }
        let stored = read_json(&path, SMALL, "an evaluation")?;
        let mut result: Self = versioned(stored, FINAL_VERSION).map_err(|reason| FileError::invalid(&path, reason))?;
        for outcome in [&mut result.plain].into_iter().chain(&mut result.test_time) {
            outcome.score = outcome.score.filter(|_| !outcome.success.is_empty());
        }
        Ok(Some(result))
    }
}

/// Reads a stored object after checking its version, since another version may have other fields.
pub fn versioned<T: serde::de::DeserializeOwned>(stored: Value, version: u64) -> Result<T, String> {
    if stored["version"] != version {
        return Err(format!("the format's version is {}, and this program reads version {version}", stored["version"]));
    }
    serde_json::from_value(stored).map_err(|error| error.to_string())
}
