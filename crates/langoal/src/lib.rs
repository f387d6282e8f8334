#![doc = include_str!("../README.md")]
#![forbid(unsafe_code)]

mod agent;
mod config;
#[cfg(feature = "crafter")]
pub mod crafter;
mod diagnose;
mod env;
mod error;
mod evaluate;
mod files;
mod format;
mod goals;
mod label;
mod obedience;
mod perception;
mod player;
mod recording;
mod run;
mod scores;
mod shaping;
mod task;
mod training;
mod vec_env;
mod watch;

pub use agent::{Actor, Agent};
pub use candle_core::Device;
pub use config::{AgentKind, Config, EvalConfig, GroundingConfig, LanguageConfig, Obs, Preset, Settings, TrainConfig};
pub use env::{Env, Outcome, Spec, TimeStep};
pub use error::{Error, Result};
pub use files::write_atomically;
pub use goals::{GoalRules, GoalTracker, Tracked};
pub use hier_policy::PolicyConfig;
pub use lang_guide::guide::{self, EmbeddingSimilarity, Scene};
pub use lang_guide::{TextEncoder, url_without_secrets};
pub use obedience::{Compliance, Obedience, Trials};
pub use perception::Perception;
pub use player::Player;
pub use recording::Recording;
pub use rssm::grid::Tiling;
pub use rssm::{Action, Field, Observation, Replay, ReplayConfig, RssmConfig, Space};
pub use run::{Checkpoint, Run};
pub use scores::{Episode, Evaluation, Scores};
pub use task::Task;
pub use training::{Estimate, Iteration, Learner, Progress, Trainer, Workload};
pub use vec_env::VecEnv;
pub use watch::Moment;
pub use {fused_nn, hier_policy, lang_guide, plan_verify, rssm};
