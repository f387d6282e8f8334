//! Episode records, in the format of the reference's `stats.jsonl`.

use std::fmt;
use std::fs::{File, OpenOptions};
use std::io::{Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::{Achievement, AchievementSet, Error};

const PREFIX: &str = "achievement_";

/// One episode. It displays as the line that the reference writes for it, and is parsed from such a line.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct EpisodeStats {
    /// Its steps.
    pub length: u32,
    /// The sum of its rewards, to one decimal.
    pub reward: f64,
    /// How often each achievement was reached, by [`Achievement::index`].
    pub achievements: [u32; Achievement::COUNT],
}

impl EpisodeStats {
    /// A record with the reward rounded to one decimal.
    pub fn new(length: u32, reward: f64, achievements: [u32; Achievement::COUNT]) -> Self {
        Self { length, reward: (reward * 10.0).round() / 10.0, achievements }
    }

    /// The achievements reached at least once.
    pub fn unlocked(&self) -> AchievementSet {
        Achievement::ALL.into_iter().filter(|achievement| self.achievements[achievement.index()] > 0).collect()
    }
}

impl std::str::FromStr for EpisodeStats {
    type Err = Error;

    /// Unknown keys are skipped.
    fn from_str(line: &str) -> Result<Self, Error> {
        let record: Value = serde_json::from_str(line).map_err(|error| Error::Stats { reason: error.to_string() })?;
        let lacks = |key: &str| Error::Stats { reason: format!("`{key}` is missing or out of range") };
        let count = |key: &str| record[key].as_u64().and_then(|count| count.try_into().ok()).ok_or_else(|| lacks(key));
        let mut achievements = [0; Achievement::COUNT];
        for achievement in Achievement::ALL {
            achievements[achievement.index()] = count(&format!("{PREFIX}{achievement}"))?;
        }
        Ok(Self {
            length: count("length")?,
            reward: record["reward"].as_f64().ok_or_else(|| lacks("reward"))?,
            achievements,
        })
    }
}

impl fmt::Display for EpisodeStats {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, r#"{{"length": {}, "reward": {:.1}"#, self.length, self.reward)?;
        for (achievement, count) in Achievement::ALL.iter().zip(self.achievements) {
            write!(f, r#", "{PREFIX}{achievement}": {count}"#)?;
        }
        f.write_str("}")
    }
}

/// Appends episodes to a `stats.jsonl` file, a whole line at a time.
#[derive(Debug)]
pub struct StatsWriter {
    file: File,
    path: PathBuf,
}

impl StatsWriter {
    /// Opens the file for appending, and creates it and its folder if needed.
    ///
    /// # Errors
    /// [`Error::Io`] if the system refuses.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, Error> {
        let path = path.as_ref().to_owned();
        match open_at_line_start(&path) {
            Ok(file) => Ok(Self { file, path }),
            Err(source) => Err(Error::Io { path, source }),
        }
    }

    /// Appends one episode, unbuffered.
    ///
    /// # Errors
    /// [`Error::Io`] if the system refuses.
    pub fn write(&mut self, episode: &EpisodeStats) -> Result<(), Error> {
        let line = format!("{episode}\n");
        self.file.write_all(line.as_bytes()).map_err(|source| Error::Io { path: self.path.clone(), source })
    }
}

/// Ends an unfinished last line first, which would otherwise swallow the next episode.
fn open_at_line_start(path: &Path) -> std::io::Result<File> {
    path.parent().map(std::fs::create_dir_all).transpose()?;
    let mut file = OpenOptions::new().create(true).read(true).append(true).open(path)?;
    if file.metadata()?.len() > 0 {
        let mut last = [0];
        file.seek(SeekFrom::End(-1))?;
        file.read_exact(&mut last)?;
        if last != *b"\n" {
            file.write_all(b"\n")?;
        }
    }
    Ok(file)
}
