//! How far a run has come, and whether it is still the run that the sweep describes.

use std::collections::BTreeSet;
use std::fmt;

use langoal::{Config, Identity};

use super::grid::Run;
use crate::Program;
use crate::files::{self, FileError};
use crate::report::logs::{Final, read_metrics};
use crate::report::settings::{self, MACHINE_KEYS, Settings, count, plain};

/// The file in a run's folder that lists the keys which a sweep has set, a line each.
const SWEPT_KEYS: &str = ".swept-keys";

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

impl Run {
    /// Files that cannot be read count as unfinished work, so that `train` mends them or says what is wrong.
    ///
    /// A key that has been taken out of the sweep is set to its default, since `train` would keep the run's value.
    pub fn inspect(&mut self, program: &Program) -> Status {
        let Ok(stored) = settings::read(&self.dir) else { return Status::New };
        let (config, wanted) = self.as_new_run(program).unzip();
        let wanted = wanted.unwrap_or_else(|| self.settings.clone());
        let differs = |key: &String| stored.get(key).map(plain) != wanted.get(key).map(plain);
        let given = self.keys();
        // Without its URL, a run would turn to another server.
        for key in self.swept_keys().difference(&given).filter(|key| *key != "guide.url" && differs(key)) {
            self.settings.insert(key.clone(), wanted.get(key).cloned().unwrap_or("".into()));
        }
        if let Some(key) = self.keys().into_iter().find(differs) {
            return Status::Changed(key);
        }
        // The run holds a copy of its domain file, so the file itself may be gone.
        let has_other_domain = |config| Identity::read(&self.dir)?.has_other_domain(&(program.task)(&config)?, &config);
        if config.map(has_other_domain).is_some_and(|changed| changed.unwrap_or(false)) {
            return Status::Changed("domain".into());
        }
        let steps = self.settings.get("steps").or(stored.get("steps")).and_then(count);
        if let (Ok(Some(result)), Some(steps)) = (Final::read(&self.dir), steps)
            && result.step >= steps
        {
            return Status::Finished;
        }
        let mut last = 0;
        let _ = read_metrics(&self.dir, |step, _| last = step);
        Status::Started(last)
    }

    /// Notes in the run's folder which keys the sweep sets.
    pub fn record_keys(&self) -> Result<(), FileError> {
        let lines: String = self.keys().union(&self.swept_keys()).map(|key| format!("{key}\n")).collect();
        files::replace(&self.dir.join(SWEPT_KEYS), lines.as_bytes())
    }

    fn swept_keys(&self) -> BTreeSet<String> {
        let text = files::read_text(&self.dir.join(SWEPT_KEYS), files::SMALL).unwrap_or_default();
        text.lines().map(String::from).collect()
    }

    /// The keys that say what the run learns, as `config.toml` spells them.
    fn keys(&self) -> BTreeSet<String> {
        let spelt =
            |key: &String| key.trim().to_lowercase().replace('-', "_").trim_start_matches("crafter.").to_owned();
        self.settings.keys().map(spelt).filter(|key| key != "steps" && !MACHINE_KEYS.contains(&key.as_str())).collect()
    }

    /// The config that the run would begin with today, also by key, if `train` accepts its settings.
    fn as_new_run(&self, program: &Program) -> Option<(Config, Settings)> {
        let given =
            self.settings.iter().fold(program.defaults.clone(), |all, (key, value)| all.with(key, plain(value)));
        let config = given.config().ok()?;
        let keys = settings::flatten(config.to_toml().ok()?.parse().ok()?).ok()?;
        Some((config, keys))
    }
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
