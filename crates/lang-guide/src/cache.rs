//! Answers on disk: a header, then one JSON line for each, only ever appended.

use std::collections::HashMap;
use std::fs::{self, File, OpenOptions};
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Error, Result, Usage};

const HEADER: &str = r#"{"format":"lang-guide answers","version":1}"#;

/// A line of the file. The model and the question are there only for people.
#[derive(Serialize, Deserialize)]
pub(crate) struct Entry {
    pub key: String,
    #[serde(default)]
    pub model: String,
    #[serde(default)]
    pub question: String,
    pub answer: Answer,
    #[serde(default)]
    pub usage: Usage,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(untagged)]
pub(crate) enum Answer {
    Text(String),
    Scores(Vec<f64>),
}

/// The answers that models have given, for use through [`Cached`](crate::Cached).
///
/// Any number of processes may share a file. The first answer to a question stands for all of them, and a damaged
/// line, such as one torn by a crash, costs only its own answer.
#[derive(Default)]
pub struct AnswerCache {
    answers: HashMap<String, (Answer, Usage)>,
    log: Option<Log>,
}

struct Log {
    path: PathBuf,
    file: File,
    writable: bool,
    /// The end of the last whole line that was read.
    read_to: u64,
}

impl AnswerCache {
    /// A cache that ends with the process.
    pub fn in_memory() -> Self {
        Self::default()
    }

    /// Opens a cache file, creating it and its folder if need be. Any other kind of file is refused and left alone.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let folder = path.parent().map_or(Ok(()), fs::create_dir_all);
        Self::from_file(
            path,
            folder.and_then(|()| OpenOptions::new().read(true).append(true).create(true).open(path)),
            true,
        )
    }

    /// Opens an existing cache file and never writes to it. New answers are kept in memory.
    pub fn open_read_only(path: impl AsRef<Path>) -> Result<Self> {
        Self::from_file(path.as_ref(), File::open(&path), false)
    }

    /// How many answers it held when it last read or wrote.
    pub fn len(&self) -> usize {
        self.answers.len()
    }

    /// Whether it holds no answer.
    pub fn is_empty(&self) -> bool {
        self.answers.is_empty()
    }

    fn from_file(path: &Path, file: io::Result<File>, writable: bool) -> Result<Self> {
        let bad = |cause: io::Error| Error::BadCache { path: path.to_owned(), reason: cause.to_string() };
        let mut log = Log { path: path.to_owned(), file: file.map_err(bad)?, writable, read_to: 0 };
        let mut answers = HashMap::new();
        log.locked(|log| log.check_header().and_then(|()| log.read_new(&mut answers))).map_err(bad)?;
        Ok(Self { answers, log: Some(log) })
    }

    pub(crate) fn get(&self, key: &str) -> Option<&(Answer, Usage)> {
        self.answers.get(key)
    }

    /// Takes in what other processes have written, then stores those of `entries` that are still new.
    pub(crate) fn sync(&mut self, entries: Vec<Entry>) -> Result<()> {
        let answers = &mut self.answers;
        let written = self.log.as_mut().map_or(Ok(()), |log| {
            let result = log.locked(|log| {
                let torn = log.read_new(answers)?;
                log.append(entries.iter().filter(|entry| !answers.contains_key(&entry.key)), torn)
            });
            result.map_err(|cause| Error::CacheIo { path: log.path.clone(), reason: cause.to_string() })
        });
        // An answer that is not on disk must not be used, or a replay would miss it.
        written?;
        for entry in entries {
            answers.entry(entry.key).or_insert((entry.answer, entry.usage));
        }
        Ok(())
    }
}

impl Log {
    fn locked<T>(&mut self, work: impl FnOnce(&mut Self) -> io::Result<T>) -> io::Result<T> {
        if self.writable { self.file.lock() } else { self.file.lock_shared() }?;
        let result = work(self);
        self.file.unlock()?;
        result
    }

    fn check_header(&mut self) -> io::Result<()> {
        if !self.file.metadata()?.is_file() {
            return Err(io::Error::other("it is not a file"));
        }
        let mut first = Vec::new();
        BufReader::new((&self.file).take(256)).read_until(b'\n', &mut first)?;
        // An empty file, or one whose header was torn.
        if let Some(rest) = HEADER.as_bytes().strip_prefix(first.as_slice()) {
            return if self.writable { self.file.write_all(&[rest, b"\n"].concat()) } else { Ok(()) };
        }
        let header: Value = serde_json::from_slice(&first).unwrap_or_default();
        match (header["format"].as_str(), header["version"].as_u64()) {
            (Some("lang-guide answers"), Some(1)) => Ok(()),
            (Some("lang-guide answers"), Some(version)) => {
                Err(io::Error::other(format!("its format is version {version}, and this build reads version 1")))
            }
            _ => Err(io::Error::other("it is some other kind of file")),
        }
    }

    /// Reads to the end, and tells whether the last line lacks its newline.
    fn read_new(&mut self, answers: &mut HashMap<String, (Answer, Usage)>) -> io::Result<bool> {
        self.file.seek(SeekFrom::Start(self.read_to))?;
        let mut reader = BufReader::new(&self.file);
        let mut line = Vec::new();
        while reader.read_until(b'\n', &mut line)? > 0 {
            if let Ok(entry) = serde_json::from_slice::<Entry>(&line) {
                answers.entry(entry.key).or_insert((entry.answer, entry.usage));
            }
            if !line.ends_with(b"\n") {
                return Ok(true);
            }
            self.read_to += line.len() as u64;
            line.clear();
        }
        Ok(false)
    }

    fn append<'a>(&mut self, entries: impl Iterator<Item = &'a Entry>, torn: bool) -> io::Result<()> {
        let mut lines = Vec::new();
        for entry in entries {
            serde_json::to_writer(&mut lines, entry)?;
            lines.push(b'\n');
        }
        if lines.is_empty() || !self.writable {
            return Ok(());
        }
        if torn {
            lines.insert(0, b'\n');
        }
        self.file.write_all(&lines)?;
        self.file.sync_data()
    }
}
