//! Reads the text files of a run, within size limits, and replaces files atomically.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;

use crate::failure::Failure;

/// The most that a settings file, or one line of a log, may hold.
const LIMIT: u64 = 1 << 20;
const BYTE_ORDER_MARK: &str = "\u{feff}";

/// A file that cannot be used, and why.
#[derive(Debug, thiserror::Error)]
pub enum FileError {
    #[error("cannot read {}: {source}", path.display())]
    Read { path: PathBuf, source: io::Error },
    #[error("cannot write {}: {source}", path.display())]
    Write { path: PathBuf, source: io::Error },
    #[error("{}: {reason}", path.display())]
    Invalid { path: PathBuf, reason: String },
    #[error("{}, line {line}: {reason}", path.display())]
    Line { path: PathBuf, line: usize, reason: String },
}

impl FileError {
    pub fn read(path: &Path) -> impl Fn(io::Error) -> Self {
        move |source| Self::Read { path: path.into(), source }
    }

    pub fn write(path: &Path) -> impl Fn(io::Error) -> Self {
        move |source| Self::Write { path: path.into(), source }
    }

    pub fn invalid(path: &Path, reason: impl ToString) -> Self {
        Self::Invalid { path: path.into(), reason: reason.to_string() }
    }
}

impl From<FileError> for Failure {
    fn from(error: FileError) -> Self {
        let message = crate::output::printable(&error.to_string());
        if matches!(error, FileError::Write { .. }) { Self::Other(message) } else { Self::Input(message) }
    }
}

/// Reads a small text file, as any editor saves it.
pub fn read_text(path: &Path) -> Result<String, FileError> {
    let mut bytes = Vec::new();
    File::open(path).and_then(|file| file.take(LIMIT + 1).read_to_end(&mut bytes)).map_err(FileError::read(path))?;
    if bytes.len() as u64 > LIMIT {
        return Err(FileError::invalid(path, "the file is larger than 1 MiB"));
    }
    plan_verify::decode(&bytes).map_err(|error| FileError::invalid(path, error))
}

/// Reads a small TOML file.
pub fn read_toml<T: DeserializeOwned>(path: &Path) -> Result<T, FileError> {
    let text = read_text(path)?;
    toml::from_str(&text).map_err(|error| {
        let before = &text.as_bytes()[..error.span().map_or(0, |span| span.start)];
        let line = 1 + before.iter().filter(|&&byte| byte == b'\n').count();
        FileError::Line { path: path.into(), line, reason: error.message().trim().to_owned() }
    })
}

/// Hands each line of a JSON Lines file to `take`, whose complaint is reported with the line's number.
///
/// Returns whether the last line was torn, as a writer that is running or was killed leaves it. That line is skipped.
pub fn read_lines<T: DeserializeOwned>(
    path: &Path,
    mut take: impl FnMut(T) -> Result<(), String>,
) -> Result<bool, FileError> {
    let mut reader = BufReader::new(File::open(path).map_err(FileError::read(path))?);
    let mut buffer = Vec::new();
    for line in 1.. {
        let fault = |reason| FileError::Line { path: path.into(), line, reason };
        buffer.clear();
        match reader.by_ref().take(LIMIT + 1).read_until(b'\n', &mut buffer).map_err(FileError::read(path))? as u64 {
            0 => break,
            length if length > LIMIT => return Err(fault("the line is longer than 1 MiB".into())),
            _ => {}
        }
        let text = buffer.strip_prefix(BYTE_ORDER_MARK.as_bytes()).unwrap_or(&buffer).trim_ascii();
        if text.is_empty() {
            continue;
        }
        match serde_json::from_slice::<serde_json::Value>(text) {
            Ok(value) => take(T::deserialize(value).map_err(|error| fault(error.to_string()))?).map_err(fault)?,
            Err(error) if error.is_eof() && !buffer.ends_with(b"\n") => return Ok(true),
            Err(error) => {
                return Err(fault(format!("expected one JSON object a line (fault at column {})", error.column())));
            }
        }
    }
    Ok(false)
}

/// Writes a file so that a reader, or a crash, meets either all of the old contents or all of the new.
pub fn replace(path: &Path, contents: &[u8]) -> Result<(), FileError> {
    // Renaming over a link, a pipe or a device such as /dev/stdout would replace it, not write to it.
    if path.symlink_metadata().is_ok_and(|found| !found.is_file()) {
        return fs::write(path, contents).map_err(FileError::write(path));
    }
    let draft = path.with_file_name(format!(".draft-{}", std::process::id()));
    let write = || {
        fs::create_dir_all(path.parent().unwrap_or(path))?;
        let mut file = File::create(&draft)?;
        file.write_all(contents)?;
        file.sync_all()?;
        fs::rename(&draft, path)
    };
    write().map_err(|source| {
        let _ = fs::remove_file(&draft);
        FileError::write(path)(source)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_log_cut_at_any_byte_gives_its_whole_lines() {
        let line = "{\"step\": 12, \"é\\n\": -1.5e-3, \"gap\": null}";
        let (log, file) = ([line, line].join("\n"), tempfile::NamedTempFile::new().unwrap());
        for end in line.len()..=log.len() {
            fs::write(&file, &log.as_bytes()[..end]).unwrap();
            let mut lines = 0;
            let count = |_: serde_json::Value| {
                lines += 1;
                Ok(())
            };
            let torn = read_lines(file.path(), count).unwrap();
            assert_eq!((lines, torn), (1 + usize::from(end == log.len()), end > line.len() + 1 && end < log.len()));
        }
    }
}
