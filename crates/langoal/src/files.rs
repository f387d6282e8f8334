//! Reading files of bounded size, and writing them whole or not at all.

use std::fs::{self, File};
use std::io::{Read, Write};
use std::path::Path;

use candle_core::Device;
use fused_nn::NamedTensors;
use serde::de::DeserializeOwned;

use crate::{Error, Result};

/// The most bytes of a file of tensors, state or replay.
pub const MOST_STORED: u64 = 64 << 30;
/// The most bytes of a stored JSON file.
const MOST_JSON: u64 = 256 << 20;

pub fn read(path: &Path, most: u64) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    File::open(path).and_then(|file| file.take(most + 1).read_to_end(&mut bytes)).map_err(Error::io("read", path))?;
    if bytes.len() as u64 > most {
        Err(Error::damaged(path, format!("it is over {} MiB", most >> 20)))
    } else {
        Ok(bytes)
    }
}

/// Reads a JSON object after checking its `version`, since another version may have other fields.
pub fn read_json<T: DeserializeOwned>(path: &Path, version: u32) -> Result<T> {
    let stored: serde_json::Value =
        serde_json::from_slice(&read(path, MOST_JSON)?).map_err(|error| Error::damaged(path, error))?;
    match stored["version"].as_u64() {
        Some(found) if found > version.into() => Err(Error::Config(format!(
            "{} has format version {found}, and this program reads up to version {version}; use a newer one",
            path.display()
        ))),
        _ => serde_json::from_value(stored).map_err(|error| Error::damaged(path, error)),
    }
}

pub fn read_tensors(path: &Path, device: &Device) -> Result<NamedTensors> {
    candle_core::safetensors::load_buffer(&read(path, MOST_STORED)?, device)
        .map_err(|error| Error::damaged(path, error))
}

pub fn write(path: &Path, bytes: &[u8]) -> Result<()> {
    let mut partial = path.as_os_str().to_owned();
    partial.push(".partial");
    let written = File::create(&partial).and_then(|mut file| file.write_all(bytes).and_then(|()| file.sync_all()));
    let outcome = written.and_then(|()| fs::rename(&partial, path));
    if outcome.is_err() {
        // On a full disk the part would take up what little room is left.
        let _ = fs::remove_file(&partial);
    }
    outcome.map_err(Error::io("write", path))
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
