//! How far a run has come, read from its folder.

use std::fmt;

use super::grid::Run;
use crate::report::logs::{Final, read_metrics};
use crate::report::settings::{self, MACHINE_KEYS, Settings, count, plain};

/// The state of a run's folder.
#[derive(Debug, PartialEq)]
pub enum Status {
    New,
    /// Begun, with the last step that it logged. It may be running now.
    Started(u64),
    /// Begun with another value for this setting than the sweep now gives. `train` decides whether it may change.
    Changed(String),
    Finished,
}

impl Status {
    /// Files that cannot be read count as unfinished work, so that `train` mends them or says what is wrong.
    pub fn of(run: &Run) -> Self {
        let Ok(stored) = settings::read(&run.dir) else { return Self::New };
        let given = as_train_reads(run).unwrap_or_else(|| run.settings.clone());
        let mut fixed = given.iter().filter(|(key, _)| *key != "steps" && !MACHINE_KEYS.contains(&key.as_str()));
        if let Some((key, _)) = fixed.find(|(key, value)| stored.get(*key).map(plain) != Some(plain(value))) {
            return Self::Changed(key.clone());
        }
        let wanted = run.settings.get("steps").or(stored.get("steps")).and_then(count);
        if let (Ok(Some(result)), Some(wanted)) = (Final::read(&run.dir), wanted)
            && result.step >= wanted
        {
            return Self::Finished;
        }
        let mut last = 0;
        let _ = read_metrics(&run.dir, |step, _| last = step);
        Self::Started(last)
    }
}

/// The run's settings as `config.toml` spells them, if `train` accepts them.
fn as_train_reads(run: &Run) -> Option<Settings> {
    let given = run.settings.iter().fold(langoal::Settings::new(), |all, (key, value)| all.with(key, plain(value)));
    let mut read = settings::flatten(given.config().ok()?.to_toml().ok()?.parse().ok()?).ok()?;
    let spelt =
        |given: &String| given.trim().to_lowercase().replace('-', "_").trim_start_matches("crafter.").to_owned();
    read.retain(|key, _| run.settings.keys().any(|given| spelt(given) == *key));
    Some(read)
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::New => write!(f, "new"),
            Self::Started(step) => write!(f, "at step {step}"),
            Self::Changed(key) => write!(f, "changed: {key}"),
            Self::Finished => write!(f, "finished"),
        }
    }
}
