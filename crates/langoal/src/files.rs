//! Reading files of bounded size, and writing them whole or not at all.

use std::fs::File;
use std::io::{self, Read, Write};
use std::path::Path;

use candle_core::Device;
use fused_nn::NamedTensors;
use serde::de::DeserializeOwned;

use crate::{Error, Result};

/// The most bytes of a file of tensors, state or replay.
pub const MOST_STORED: u64 = 64 << 30;
/// The most bytes of a stored JSON file.
const MOST_JSON: u64 = 256 << 20;
/// How the name of a file or folder starts while it is being written.
pub const PARTIAL: &str = ".langoal-partial-";

pub fn read(path: &Path, most: u64) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    File::open(path).and_then(|file| file.take(most + 1).read_to_end(&mut bytes)).map_err(Error::io("read", path))?;
    if bytes.len() as u64 > most {
        Err(Error::damaged(path, format!("it is over {} MiB", most >> 20)))
    } else {
        Ok(bytes)
    }
}

pub fn read_json<T: DeserializeOwned>(path: &Path, version: u32) -> Result<T> {
    parse_json(&read(path, MOST_JSON)?, path, version)
}

/// Reads the JSON object of the file `path` after checking its `version`, since a later one may have other fields.
pub fn parse_json<T: DeserializeOwned>(bytes: &[u8], path: &Path, version: u32) -> Result<T> {
    let stored: serde_json::Value = serde_json::from_slice(bytes).map_err(|error| Error::damaged(path, error))?;
    match stored["version"].as_u64() {
        Some(found) if found > version.into() => Err(Error::Config(format!(
            "{} has format version {found}, and this program reads up to version {version}; use a newer one",
            path.display()
        ))),
        _ => serde_json::from_value(stored).map_err(|error| Error::damaged(path, error)),
    }
}

/// Parsing on the CPU keeps a device's error from being taken for damage.
pub fn parse_tensors(bytes: &[u8], path: &Path) -> Result<NamedTensors> {
    candle_core::safetensors::load_buffer(bytes, &Device::Cpu).map_err(|error| Error::damaged(path, error))
}

/// Writes a file so that a reader, or a crash, meets either all of its old contents or all of the new.
///
/// The folder must exist. A link at `path` is replaced, not followed.
pub fn write_atomically(path: impl AsRef<Path>, bytes: &[u8]) -> io::Result<()> {
    let path = std::path::absolute(path)?;
    // `File::create_new` gives the usual permissions, where a temporary file's would be private.
    let mut partial =
        tempfile::Builder::new().prefix(PARTIAL).make_in(path.parent().unwrap_or(&path), |at| File::create_new(at))?;
    partial.as_file_mut().write_all(bytes)?;
    partial.as_file().sync_all()?;
    partial.persist(&path)?;
    Ok(())
}

pub fn write(path: &Path, bytes: &[u8]) -> Result<()> {
    write_atomically(path, bytes).map_err(Error::io("write", path))
}

pub fn json(value: &impl serde::Serialize) -> Result<Vec<u8>> {
    serde_json::to_vec(value).map_err(|error| Error::Config(format!("cannot write JSON: {error}")))
}

pub fn tensor_bytes(tensors: &NamedTensors) -> Result<Vec<u8>> {
    Ok(safetensors::serialize(tensors, None).map_err(candle_core::Error::from)?)
}

/// Makes a folder's new entries survive a power cut, where the system can.
pub fn sync_folder(path: &Path) {
    let _ = File::open(path).and_then(|folder| folder.sync_all());
}
