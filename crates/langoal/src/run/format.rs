//! The files of a checkpoint, in today's format.
//!
//! Format 2 stores every field under its name: `state.cbor` is CBOR, and the rest is JSON or safetensors. A field that
//! is added later needs a `#[serde(default)]` that means what the program did before. Any other change needs a new
//! version, and a step in [`migrate`].

use std::path::Path;

use fused_nn::NamedTensors;
use serde::{Deserialize, Serialize};

use crate::training::TrainerState;
use crate::{Error, Result, files, migrate};

/// The version of a checkpoint's manifest.
pub const VERSION: u32 = 2;
pub const STATE: &str = "state.cbor";
pub const TENSORS: &str = "optimizer.safetensors";
pub const GUIDE: &str = "guide.bin";
pub const REPLAY_EXTENSION: &str = "safetensors";

/// `state.cbor`.
#[derive(Serialize, Deserialize)]
pub struct State {
    /// The bytes of `stats.jsonl` and of `metrics.jsonl`.
    pub log_lengths: [u64; 2],
    pub trainer: TrainerState,
}

impl State {
    pub fn encode(&self) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        ciborium::into_writer(self, &mut bytes)
            .map_err(|error| Error::Config(format!("cannot write a checkpoint: {error}")))?;
        Ok(bytes)
    }

    /// The state and the tensors of the checkpoint in `folder`, of format `version`. `read` gives its files by name.
    pub fn read(version: u32, folder: &Path, read: impl Fn(&str) -> Result<Vec<u8>>) -> Result<(Self, NamedTensors)> {
        let mut tensors = files::parse_tensors(&read(TENSORS)?, folder)?;
        let bytes = match version {
            1 => {
                migrate::state(&read(migrate::STATE_1)?, &mut tensors).map_err(|error| Error::damaged(folder, error))?
            }
            _ => read(STATE)?,
        };
        let state = ciborium::from_reader(&bytes[..]).map_err(|error| Error::damaged(folder, error))?;
        Ok((state, tensors))
    }
}

/// The columns in a file of replay. A run that was resumed from format 1 has files of both kinds.
pub fn replay_columns(path: &Path, bytes: &[u8]) -> Result<NamedTensors> {
    if path.extension().is_some_and(|extension| extension == migrate::REPLAY_EXTENSION_1) {
        migrate::replay_columns(bytes).map_err(|error| Error::damaged(path, error))
    } else {
        files::parse_tensors(bytes, path)
    }
}
