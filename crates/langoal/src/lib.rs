#![doc = include_str!("../README.md")]
#![forbid(unsafe_code)]

mod agent;
mod arena;
mod captioner;
mod codebook;
mod config;
#[cfg(feature = "crafter")]
pub mod crafter;
mod diagnose;
mod env;
mod error;
mod evaluate;
mod files;
mod lane;
mod observation;
mod run;
mod scores;
mod training;
mod vocabulary;
mod watch;

pub use agent::{Actor, Agent};
pub use candle_core::Device;
pub use config::{AgentKind, Config, EvalConfig, LanguageConfig, Obs, Preset, ReplayConfig, Settings, TrainConfig};
pub use env::{Env, Outcome, Spec, Task, Tiling};
pub use error::{Error, Result};
pub use files::write_atomically;
pub use lang_guide::guide::{self, EmbeddingSimilarity, Scene};
pub use lang_guide::{TextEncoder, url_without_secrets};
pub use observation::Observation;
pub use rssm::{Field, Space};
pub use run::{Checkpoint, Run};
pub use scores::{Episode, Evaluation, Scores};
pub use training::{Estimate, Iteration, Progress, Trainer, Workload};
pub use watch::Moment;
