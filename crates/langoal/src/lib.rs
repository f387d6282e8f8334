#![doc = include_str!("../README.md")]
#![forbid(unsafe_code)]

// From the bottom up: a module imports only those before it, which a test checks.
mod error;

mod files;

mod migrate;

mod config;

mod task;

mod knowledge;

mod prior;

mod hindsight;

mod grounded;

mod agent;

mod perception;

mod goals;

mod missions;

mod play;

mod method;

mod evaluation;

mod recording;

mod training;

mod run;

#[cfg(feature = "crafter")]
pub mod crafter;

pub use agent::Agent;
pub use candle_core::Device;
pub use config::{
    AgentKind, Config, DomainSource, EvalConfig, GroundingConfig, HindsightSettings, LanguageConfig, Obs, Preset,
    Settings, TrainConfig,
};
pub use error::{Error, Result};
pub use evaluation::{Compliance, Imagined, Moment, Obedience, Trials};
pub use files::write_atomically;
pub use goals::{GoalRules, GoalTracker, Tracked};
pub use grid_world::{Cell, Conventions, Metric, Tiling};
pub use hier_policy::PolicyConfig;
pub use knowledge::Goal;
pub use lang_guide::guide::{self, EmbeddingSimilarity, Scene};
pub use lang_guide::{TextEncoder, url_without_secrets};
pub use method::{Collected, Learner};
pub use perception::Perception;
pub use play::{Actor, Player};
pub use recording::Recording;
pub use rssm::{Action, Field, Observation, Replay, ReplayConfig, RssmConfig, Space};
pub use run::{Checkpoint, Identity, Run, decode_cut};
pub use task::{Env, Episode, Evaluation, ModelUse, Outcome, Rendering, Scores, Spec, Task, TimeStep, VecEnv, figure};
pub use task::{FunctionNames, FunctionResult, Shown, Step, StepFunction};
pub use training::{Estimate, Iteration, Progress, Trainer, Workload};
pub use {fused_nn, hier_policy, lang_guide, plan_verify, rssm};
