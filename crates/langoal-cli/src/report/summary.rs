//! One run in a few kilobytes. Every table and plot is drawn from summaries alone, so saved ones redraw them exactly.

use std::collections::BTreeMap;
use std::path::{Component, Path};
use std::sync::LazyLock;

use regex::Regex;
use serde::{Deserialize, Serialize};

use super::curve::Curve;
use super::episodes::Episodes;
use super::logs::{Final, Metrics, Outcome, versioned};
use super::settings::{self, MACHINE_KEYS, count, plain};
use super::training::Training;
use crate::files::{FileError, read_lines};

/// The first field of a saved summary, which tells a file of them from a `stats.jsonl`.
pub const FORMAT: &str = "langoal-results";
const VERSION: u64 = 1;

/// All that a report needs of one run.
#[derive(Debug, Serialize, Deserialize)]
pub struct Summary {
    format: String,
    version: u64,
    /// The end of the run's path, such as `langoal/seed-0`.
    pub name: String,
    pub seed: Option<u64>,
    /// The steps that the run was meant to take.
    pub budget: u64,
    /// The steps that it has taken.
    pub steps: u64,
    pub complete: bool,
    /// Its config, without the seed and the machine's keys. A bare `stats.jsonl` has none.
    pub settings: BTreeMap<String, String>,
    pub pooled: Option<Outcome>,
    /// The mean reward of the episodes that ended in the last tenth of their steps.
    pub late_reward: Option<f64>,
    #[serde(rename = "final")]
    pub evaluation: Option<Final>,
    /// The guide's counters at the end.
    pub guide: Metrics,
    pub curves: BTreeMap<String, Curve>,
}

impl Summary {
    /// Reads a file of episodes that comes with nothing else, as the reference's does.
    pub fn of_stats(stats: &Path, name: String, budget: u64, warnings: &mut Vec<String>) -> Result<Self, FileError> {
        let episodes = Episodes::read(stats, budget)?;
        warnings.extend(episodes.torn.map(|line| torn(stats, line)));
        Ok(Self {
            format: FORMAT.into(),
            version: VERSION,
            name,
            seed: None,
            budget,
            steps: episodes.steps,
            complete: episodes.fill_budget,
            settings: BTreeMap::new(),
            pooled: episodes.pooled,
            late_reward: episodes.late_reward,
            evaluation: None,
            guide: Metrics::new(),
            curves: episodes.curves,
        })
    }

    /// Reads the folder of a run that `train` wrote.
    pub fn of_run(run: &Path, name: String, warnings: &mut Vec<String>) -> Result<Self, FileError> {
        let mut settings = settings::read(run)?;
        let budget = settings.get("steps").and_then(count);
        let budget =
            budget.ok_or_else(|| FileError::invalid(&run.join("config.toml"), "expected a count in `steps`"))?;
        let mut summary = Self::of_stats(&run.join("stats.jsonl"), name, budget, warnings)?;
        summary.seed = settings.remove("seed").as_ref().and_then(count);
        settings.retain(|key, _| key != "version" && !MACHINE_KEYS.contains(&key.as_str()));
        summary.settings =
            settings.into_iter().map(|(key, value)| (key.clone(), portable(&key, plain(&value)))).collect();
        // One from before the budget was raised says nothing about this run's end.
        summary.evaluation = Final::read(run)?.filter(|result| result.step >= budget);

        let metrics = run.join("metrics.jsonl");
        if metrics.exists() {
            let training = Training::read(run, budget)?;
            warnings.extend(training.torn.map(|line| torn(&metrics, line)));
            // The episodes that parallel environments leave unfinished are not in stats.jsonl, so the log decides.
            summary.steps = summary.steps.max(training.step);
            summary.complete = training.step >= budget;
            summary.guide = training.guide;
            summary.curves.extend(training.curves.into_iter().filter(|(_, curve)| !curve.is_empty()));
            if let Some(pooled) = &mut summary.pooled {
                pooled.reached_goal = training.reached_goal;
            }
        }
        if let Some(result) = &summary.evaluation {
            (summary.steps, summary.complete) = (summary.steps.max(result.step), true);
        }
        Ok(summary)
    }

    /// Reads a file that [`Summary::save`] wrote.
    pub fn load(path: &Path) -> Result<Vec<Self>, FileError> {
        let mut summaries: Vec<Self> = Vec::new();
        if let Some(line) = read_lines(path, |line| versioned(line, VERSION).map(|summary| summaries.push(summary)))? {
            return Err(FileError::invalid(path, format!("the file is cut short in line {line}")));
        }
        for summary in &mut summaries {
            summary.name = name_without_secrets(&summary.name);
        }
        Ok(summaries)
    }

    /// One line of JSON for each run.
    pub fn save<'a>(summaries: impl Iterator<Item = &'a Self>) -> serde_json::Result<String> {
        summaries.map(|summary| Ok(serde_json::to_string(summary)? + "\n")).collect()
    }

    pub fn setting(&self, key: &str) -> Option<&str> {
        self.settings.get(key).map(String::as_str)
    }

    /// Whether both are seeds of one setting. Bare files of episodes are, if they lie side by side.
    pub fn is_sibling_of(&self, other: &Self) -> bool {
        (&self.settings, self.budget) == (&other.settings, other.budget)
            && (!self.settings.is_empty() || self.folder() == other.folder())
    }

    /// Whether both are the same seed of one setting.
    pub fn is_twin_of(&self, other: &Self) -> bool {
        self.is_sibling_of(other) && self.seed == other.seed && (self.seed.is_some() || self.name == other.name)
    }

    /// The part of the name that the run's siblings share.
    pub fn folder(&self) -> &str {
        self.name.rsplit_once('/').map_or("", |(folder, _)| folder)
    }
}

fn torn(path: &Path, line: usize) -> String {
    format!("{}, line {line}: a record that is cut short was left out", path.display())
}

/// Version 0.1.0 named a sweep's folders after whole URLs, with `-` for every sign. This keeps only their checksums.
pub fn name_without_secrets(name: &str) -> String {
    static URL: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"(?i)(guide\.url=)[^/\\\s]*_([0-9a-f]{8})\b").expect("the pattern is valid"));
    URL.replace_all(name, "$1$2").into_owned()
}

/// The last `parts` names in a path, joined by slashes on every system.
pub fn tail(path: &Path, parts: usize) -> String {
    let names = path.components().filter(|part| matches!(part, Component::Normal(_)));
    let names: Vec<_> = names.map(|part| part.as_os_str().to_string_lossy()).collect();
    names[names.len().saturating_sub(parts)..].join("/")
}

/// Reports get published, so a URL loses its secrets, and an absolute path all but its last two names.
fn portable(key: &str, value: String) -> String {
    if settings::is_url(key, &value) {
        crate::output::url_without_secrets(&value)
    } else if Path::new(&value).is_absolute() {
        tail(Path::new(&value), 2)
    } else {
        value
    }
}
