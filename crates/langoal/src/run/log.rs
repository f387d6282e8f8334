//! A file of lines that a checkpoint can be in step with.

use std::fs::{File, OpenOptions};
use std::io::Write;
use std::path::PathBuf;

use crate::{Error, Result};

pub struct Log {
    path: PathBuf,
    file: File,
}

impl Log {
    /// Opens the file and cuts it back to `length`, dropping the lines that a resumed run will write again.
    pub fn open(path: PathBuf, length: u64, warnings: &mut Vec<String>) -> Result<Self> {
        let file = OpenOptions::new().create(true).append(true).open(&path).map_err(Error::io("write", &path))?;
        let log = Self { path, file };
        if log.length()? < length {
            warnings.push(format!("{} has lost lines that were written before the checkpoint", log.path.display()));
        } else {
            // A file that is open to append cannot be cut on every system.
            let file = OpenOptions::new().write(true).open(&log.path);
            file.and_then(|file| file.set_len(length)).map_err(Error::io("write", &log.path))?;
        }
        Ok(log)
    }

    pub fn append(&mut self, lines: &str) -> Result<()> {
        self.file.write_all(lines.as_bytes()).map_err(Error::io("write", &self.path))
    }

    /// The file's length, once all of it is on the disk.
    pub fn length(&self) -> Result<u64> {
        let metadata = self.file.sync_data().and_then(|()| self.file.metadata());
        Ok(metadata.map_err(Error::io("write", &self.path))?.len())
    }
}
