//! Guides: what tells an agent which goals to pursue.
//!
//! [`GuideBuilder`] makes the guide of any [`GuideKind`] for a [`plan_verify::Domain`]. A [`Guide`] is shown
//! [`Scene`]s and answers with goals. [`ModelGuide`] asks a language model, and has the verifier correct it.
//!
//! ```
//! use candle_core::Device;
//! use lang_guide::guide::{GuideBuilder, GuideConfig, Scene};
//! use plan_verify::{Domain, Verifier};
//!
//! let domain = Domain::from_toml(
//!     r#"stations = ["key", "door"]
//!        goals = [
//!            { name = "open door", near = ["door"], tools = ["key"] },
//!            { name = "take key", near = ["key"], gives = { key = 1 } },
//!        ]"#,
//! )?;
//! let mut guide = GuideBuilder::new(Verifier::new(domain)).build(&GuideConfig::default(), 0, &Device::Cpu)?;
//! let mut scene = Scene::default();
//! scene.nearby = vec![("door".into(), 1), ("key".into(), 4)];
//! assert_eq!(guide.advise(&[scene])?, [["take key"]]);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod builder;
mod config;
mod counts;
mod cues;
mod free_form;
mod hints;
mod kinds;
mod memory;
mod mission;
mod model;
mod nearest;
mod prompts;
mod random;
mod routes;
mod rules;
mod scene;
mod similarity;
mod student;
mod transcript;
mod wording;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use plan_verify::Verifier;

pub use builder::GuideBuilder;
pub use config::GuideConfig;
pub use free_form::{FreeFormGoal, FreeFormReader};
pub use kinds::{Cues, Fallback, GuideKind};
pub use mission::{clauses, goal_asked_for};
pub use model::ModelGuide;
pub use prompts::Prompts;
pub use scene::Scene;
pub use similarity::EmbeddingSimilarity;
pub use transcript::{Exchange, Offer, Round};

/// Whatever chooses goals for an agent.
pub trait Guide: Send {
    /// Up to k goals for each scene, possibly none. All environments that ask on a step ask in one call.
    ///
    /// Verified goals are worded as the domain names them (`collect wood`), and others as the model wrote them.
    /// After an error the guide can be saved, and asked the same again.
    fn advise(&mut self, scenes: &[Scene]) -> Result<Vec<Vec<String>>, GuideError>;

    /// The index of the goal that `request` asks for. A guide without a language model reads none.
    fn read(&mut self, _request: FreeFormGoal) -> Result<Option<usize>, GuideError> {
        Ok(None)
    }

    /// Totals since the start of the run. The guides of this crate give these:
    ///
    /// | key | counts |
    /// |---|---|
    /// | `questions` | scenes advised on |
    /// | `source_rules`, `_random`, `_nearest`, `_model`, `_cache`, `_ranked`, `_student`, `_fallback`, `_none` | questions, by where their goals came from |
    /// | `proposed`, `valid`, `feasible` | the goals of first answers; an answer with none is one invalid goal |
    /// | `final_proposed`, `final_valid`, `final_feasible` | the same for last answers, after any corrections |
    /// | `corrected` | questions whose first answer failed and a later one passed |
    /// | `unanswered` | requests that were declined or cut short; the key is absent until one is |
    /// | `spot_checks`, `student_agreed` | answers to scenes that were picked whatever the student thought, and those that it foresaw |
    /// | `budget_used`, `budget_prompt_tokens`, `budget_completion_tokens` | requests made and their tokens, whether the model or the cache file answered |
    /// | `calls`, `prompt_tokens`, `completion_tokens` | what the model itself was asked |
    ///
    /// The last row, `source_model` and `source_cache` depend on what the cache file held. The rest is reproducible.
    fn counts(&self) -> BTreeMap<String, f64> {
        BTreeMap::new()
    }

    /// What has gone wrong so far without ending the run, such as an outage that the fallback covers. The list only
    /// grows, by one line for each kind of trouble, and is not saved.
    fn warnings(&self) -> Vec<String> {
        Vec::new()
    }

    /// All that a new guide with the same settings needs to carry on from here.
    fn save(&self) -> Vec<u8> {
        Vec::new()
    }

    /// Carries on from what [`save`](Self::save) gave.
    fn restore(&mut self, _state: &[u8]) -> Result<(), GuideError> {
        Ok(())
    }

    /// While `flag` is raised, a slow [`advise`](Self::advise) should end early, with an error that
    /// [`is_stopped`](GuideError::is_stopped).
    fn stop_on(&mut self, _flag: Arc<AtomicBool>) {}

    /// Gives the guide other rules for the same goals, from its next answer on. A guide that reads no rules ignores it.
    fn set_verifier(&mut self, _verifier: &Verifier) {}

    /// Tells the guide at which step of the run the next scenes are met, for its transcript.
    fn set_step(&mut self, _step: u64) {}

    /// The exchanges with a model since the last call, oldest first. [`restore`](Self::restore) drops those that came
    /// after the state was saved. A guide keeps only the latest 4,096 that nobody has taken.
    fn take_exchanges(&mut self) -> Vec<Exchange> {
        Vec::new()
    }
}

/// Why a guide could not be built or asked.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum GuideError {
    /// A setting is wrong.
    #[error("{0}")]
    Config(String),
    /// A saved state is damaged, or is another guide's.
    #[error("cannot restore the guide: {0}")]
    State(String),
    /// The language model or its cache failed.
    #[error(transparent)]
    Model(#[from] crate::Error),
    /// A guide from outside this crate failed.
    #[error(transparent)]
    Other(Box<dyn std::error::Error + Send + Sync>),
}

impl GuideError {
    /// Whether the flag of [`Guide::stop_on`] ended the call.
    pub fn is_stopped(&self) -> bool {
        matches!(self, Self::Model(crate::Error::Stopped))
    }

    /// Whether a setting or a file must change. Otherwise it is an outage, and the same call may succeed later.
    pub fn is_input(&self) -> bool {
        match self {
            Self::Config(_) | Self::State(_) => true,
            Self::Model(error) => error.is_input(),
            Self::Other(_) => false,
        }
    }
}
