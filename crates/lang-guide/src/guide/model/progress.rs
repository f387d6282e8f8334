//! What a model's guide saves, and what of it holds under other settings.

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::guide::counts::{Counts, load_state, save_state};
use crate::guide::memory::Memory;
use crate::guide::{GuideConfig, GuideError};

const FORMAT: &str = "language-model guide, version 2";
const FORMAT_1: &str = "language-model guide, version 1";

/// Stored by position: a new field needs a new format.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Progress {
    pub memory: Memory,
    pub counts: Counts,
    /// How many more calls of `advise` go straight to the fallback.
    pub resting: u32,
    /// How many the last outage began with.
    pub last_rest: u32,
    /// The requests that were declined or cut short.
    pub unanswered: u64,
}

/// The first four fields of [`Progress`], and the fallback's state.
type Version1 = (Memory, Counts, u32, u32, Option<Vec<u8>>);

/// What the remembered answers were given under.
#[derive(Serialize, Deserialize)]
pub(super) struct Conditions {
    /// A hash of all that words the prompts.
    wording: [u8; 32],
    /// Version 1 knew no other wording.
    has_default_wording: bool,
    /// The model and its settings.
    model: String,
}

impl Conditions {
    pub fn new(config: &GuideConfig, setting: &str, model: String) -> Self {
        let templates = config.prompts.templates().map(|(_, text)| text.trim());
        let wording = Sha256::digest(serde_json::json!([templates, setting, config.exact]).to_string()).into();
        Self { wording, has_default_wording: config.prompts.are_default() && !config.exact, model }
    }
}

impl Progress {
    pub fn save(&self, conditions: &Conditions, fallback: Option<Vec<u8>>) -> Vec<u8> {
        save_state(FORMAT, &(self, conditions, fallback))
    }

    /// The progress and the fallback's state. Answers to other prompts are forgotten. So are the failures of a model
    /// with other settings, such as fewer tokens.
    pub fn load(bytes: &[u8], now: &Conditions) -> Result<(Self, Option<Vec<u8>>), GuideError> {
        if let Ok((memory, counts, resting, last_rest, fallback)) = load_state::<Version1>(FORMAT_1, bytes) {
            let memory = if now.has_default_wording { memory } else { Memory::default() };
            return Ok((Self { memory, counts, resting, last_rest, unanswered: 0 }, fallback));
        }
        let (mut progress, then, fallback): (Self, Conditions, _) = load_state(FORMAT, bytes)?;
        if then.wording != now.wording {
            progress.memory = Memory::default();
        } else if then.model != now.model {
            progress.memory.forget_failures();
        }
        Ok((progress, fallback))
    }
}
