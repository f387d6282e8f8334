//! Episode records, in the format of the reference's `stats.jsonl`.

use std::fmt;
use std::fs::{File, OpenOptions};
use std::io::{BufRead, BufReader, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use serde::de::{self, IgnoredAny, MapAccess, Visitor};
use serde::ser::SerializeMap;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::{Achievement, AchievementSet, Error};

const PREFIX: &str = "achievement_";
const MAX_LINE: usize = 64 << 10;

/// One episode. It displays as the line that the reference writes for it, and serde sees the same keys.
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

    /// Every episode of a `stats.jsonl` file. Blank lines and unknown keys are skipped.
    ///
    /// # Errors
    /// [`Error::Io`], or [`Error::Stats`] for the first line that is no episode or is over 64 KiB.
    pub fn read_all(path: impl AsRef<Path>) -> Result<Vec<Self>, Error> {
        let failed = |source| Error::Io { path: path.as_ref().to_owned(), source };
        let mut reader = BufReader::new(File::open(&path).map_err(failed)?);
        let mut episodes = Vec::new();
        let mut bytes = Vec::new();
        for line in 1.. {
            bytes.clear();
            match reader.by_ref().take(MAX_LINE as u64 + 1).read_until(b'\n', &mut bytes).map_err(failed)? {
                0 => break,
                1..=MAX_LINE => {}
                _ => return Err(Error::Stats { line, reason: "it is over 64 KiB".to_owned() }),
            }
            let text = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes).trim_ascii();
            if !text.is_empty() {
                episodes.push(parse(text, line)?);
            }
        }
        Ok(episodes)
    }
}

fn parse(text: &[u8], line: usize) -> Result<EpisodeStats, Error> {
    // The parser sees one line at a time, so its own line number would mislead.
    let reason = |error: serde_json::Error| error.to_string().replace("at line 1 column", "at column");
    serde_json::from_slice(text).map_err(|error| Error::Stats { line, reason: reason(error) })
}

impl std::str::FromStr for EpisodeStats {
    type Err = Error;

    fn from_str(line: &str) -> Result<Self, Error> {
        parse(line.as_bytes(), 1)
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

impl Serialize for EpisodeStats {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(Some(2 + Achievement::COUNT))?;
        map.serialize_entry("length", &self.length)?;
        map.serialize_entry("reward", &self.reward)?;
        for (achievement, count) in Achievement::ALL.iter().zip(self.achievements) {
            map.serialize_entry(&format!("{PREFIX}{achievement}"), &count)?;
        }
        map.end()
    }
}

impl<'de> Deserialize<'de> for EpisodeStats {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Fields)
    }
}

struct Fields;

impl<'de> Visitor<'de> for Fields {
    type Value = EpisodeStats;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object with `length`, `reward` and 22 `achievement_` counts")
    }

    fn visit_map<M: MapAccess<'de>>(self, mut map: M) -> Result<EpisodeStats, M::Error> {
        let mut length = None;
        let mut reward = None;
        let mut counts = [None; Achievement::COUNT];
        while let Some(key) = map.next_key::<String>()? {
            match (key.as_str(), key.strip_prefix(PREFIX).and_then(Achievement::from_name)) {
                ("length", _) => length = Some(map.next_value()?),
                ("reward", _) => reward = Some(map.next_value()?),
                (_, Some(achievement)) => counts[achievement.index()] = Some(map.next_value()?),
                (_, None) => _ = map.next_value::<IgnoredAny>()?,
            }
        }
        let length = length.ok_or_else(|| de::Error::missing_field("length"))?;
        let reward = reward.ok_or_else(|| de::Error::missing_field("reward"))?;
        match counts.iter().position(Option::is_none) {
            Some(index) => Err(de::Error::custom(format_args!("missing field `{PREFIX}{}`", Achievement::ALL[index]))),
            None => Ok(EpisodeStats { length, reward, achievements: counts.map(Option::unwrap_or_default) }),
        }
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
