//! A JSON Lines file that is kept in step with a checkpoint, which records its length.

use std::fs::{File, OpenOptions};
use std::io::Write;
use std::path::{Path, PathBuf};

use serde::de::IgnoredAny;

use super::folder;
use crate::{Error, Result, files};

pub struct Log {
    path: PathBuf,
    file: File,
}

/// A log's text, divided at a checkpoint.
#[derive(Debug, Default, PartialEq)]
struct Split {
    /// The whole lines within the checkpoint's length, as they were written.
    kept: String,
    /// Later lines, and a torn last one.
    rest: String,
}

impl Split {
    /// Lines are measured as they were written, so line ends or blank lines from an editor do not move the cut.
    fn at(length: u64, text: &str) -> Self {
        let mut split = Self::default();
        let mut lines = text.lines().map(str::trim).filter(|line| !line.is_empty()).peekable();
        while let Some(line) = lines.next() {
            let torn = lines.peek().is_none() && serde_json::from_str::<IgnoredAny>(line).is_err();
            let fits = split.rest.is_empty() && ((split.kept.len() + line.len()) as u64) < length;
            let part = if fits && !torn { &mut split.kept } else { &mut split.rest };
            part.push_str(line);
            part.push('\n');
        }
        split
    }
}

/// As [`plan_verify::decode`], for bytes that may end in the middle of a character, as a log does whose writer was killed.
pub fn decode_cut(bytes: &[u8]) -> std::result::Result<String, plan_verify::Error> {
    let cut = str::from_utf8(bytes).err().filter(|error| error.error_len().is_none());
    plan_verify::decode(&bytes[..cut.map_or(bytes.len(), |cut| cut.valid_up_to())])
}

impl Log {
    /// Opens the run's log `name` as it was when it had `length` bytes. What it holds beyond that is set aside.
    pub fn open(run: &Path, name: &str, length: u64, warnings: &mut Vec<String>) -> Result<Self> {
        let path = run.join(name);
        let file = OpenOptions::new().create(true).append(true).open(&path).map_err(Error::io("write", &path))?;
        let bytes = files::read(&path, files::MOST_STORED)?;
        let text = decode_cut(&bytes).map_err(|error| Error::damaged(&path, error))?;
        let Split { kept, rest } = Split::at(length, &text);
        if (kept.len() as u64) < length {
            warnings.push(format!("{} has lost lines that were written before the checkpoint", path.display()));
        }
        if !rest.is_empty() {
            let aside = folder::place_aside(run, name)?;
            files::write(&aside, rest.as_bytes())?;
            warnings.push(format!(
                "{}: {} line(s) that are torn or that no checkpoint accounts for were moved to {}",
                path.display(),
                rest.lines().count(),
                aside.display()
            ));
        }
        if bytes == kept.as_bytes() {
            return Ok(Self { path, file });
        }
        drop(file);
        files::write(&path.canonicalize().map_err(Error::io("write", &path))?, kept.as_bytes())?;
        let file = OpenOptions::new().append(true).open(&path).map_err(Error::io("write", &path))?;
        Ok(Self { path, file })
    }

    pub fn append(&mut self, lines: impl AsRef<[u8]>) -> Result<()> {
        self.file.write_all(lines.as_ref()).map_err(Error::io("write", &self.path))
    }

    /// The file's length, once all of it is on the disk.
    pub fn length(&self) -> Result<u64> {
        let metadata = self.file.sync_data().and_then(|()| self.file.metadata());
        Ok(metadata.map_err(Error::io("write", &self.path))?.len())
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn any_cut_and_any_line_end_keep_just_the_checkpoint_s_whole_lines(
            steps in proptest::collection::vec(any::<u32>(), 0..6),
            saved in 0..6usize,
            line_end in "\n|\r\n|\n\n| \r\n",
            cut in 0..120usize,
        ) {
            let lines: Vec<_> = steps.iter().map(|step| format!("{{\"step\": {step}}}")).collect();
            let written = |count: usize| lines.iter().take(count).map(|line| format!("{line}\n")).collect::<String>();
            let mut text: String = lines.iter().map(|line| format!("{line}{line_end}")).collect();
            text.truncate(cut);

            let Split { kept, rest } = Split::at(written(saved).len() as u64, &text);
            prop_assert_eq!(&kept, &written(saved.min(text.matches('}').count())));
            prop_assert_eq!((kept + &rest).replace(['\n', ' '], ""), text.replace(['\r', '\n', ' '], ""));
        }
    }
}
