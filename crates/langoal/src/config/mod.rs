//! Every setting of a run.

mod names;
mod presets;
mod settings;

use std::path::PathBuf;

use candle_core::Device;
use fused_nn::{Backend, OptimizerConfig};
use hier_policy::{PolicyConfig, Schedule};
use rssm::RssmConfig;
use serde::{Deserialize, Serialize};

use crate::guide::GuideConfig;
use crate::{Error, Result};
pub use names::{AgentKind, Obs, Preset};
pub use settings::Settings;

const VERSION: u32 = 1;

/// A run's `config.toml`. Start from [`Config::new`], or from [`Settings`] for what users type.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Config {
    /// The version of the format.
    pub version: u32,
    /// The preset that the other keys started from.
    pub preset: Preset,
    /// Which parts of the method are used.
    pub agent: AgentKind,
    /// What the agent sees of Crafter.
    pub obs: Obs,
    /// A folder of Crafter textures, in place of the built-in tiles.
    pub textures: Option<PathBuf>,
    /// The source of all randomness.
    pub seed: u64,
    /// The budget of environment steps.
    pub steps: u64,
    /// The threads to use; zero for one a core. Results do not depend on it.
    pub threads: usize,
    /// `cpu`, `cuda`, `cuda:N` or `metal`.
    pub device: String,
    /// On the CPU, whether to use the fused kernels instead of the stock operations that GPUs run.
    pub fused: bool,
    /// The steps between checkpoints.
    pub checkpoint_every: u64,
    /// The training loop.
    pub train: TrainConfig,
    /// What the world model is trained on.
    pub replay: ReplayConfig,
    /// The world model.
    pub model: RssmConfig,
    /// The manager and the worker.
    pub policy: PolicyConfig,
    /// Who sets the goals.
    pub guide: GuideConfig,
    /// How goals are read and paid for.
    pub language: LanguageConfig,
    /// The final protocol.
    pub eval: EvalConfig,
}

/// The `[train]` table.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct TrainConfig {
    /// Environments played side by side.
    pub envs: usize,
    /// Steps of each between rounds of learning; a multiple of `interval` and `length`.
    pub rollout: usize,
    /// H: the steps between the guide's goals, and between the manager's.
    pub interval: usize,
    /// Replayed steps for each environment step.
    pub ratio: f32,
    /// If above zero, the ratio falls as 1 / √(1 + step / this), since early updates teach the most.
    pub ratio_fade: u64,
    /// Sequences in a batch of replay.
    pub batch: usize,
    /// Steps in each.
    pub length: usize,
    /// States of each batch that imagination starts from.
    pub starts: usize,
    /// Steps that are imagined; a multiple of `interval`.
    pub horizon: usize,
    /// Updates of the world model before its imagination is first learned from.
    pub imagine_after: u64,
    /// Sequences or rollouts in one thread's share. Smaller shares keep more threads busy, and give another run.
    pub shard: usize,
    /// The policy's learning rates fall to a fifth over this many steps; zero keeps them.
    pub decay_steps: u64,
    /// The size of the codebook for an image that is made of tiles; zero for convolutions on its pixels.
    pub tile_codes: usize,
    /// The worker learns from fresh real steps, by PPO.
    pub worker_real: bool,
    /// The worker learns in imagination.
    pub worker_imagined: bool,
    /// How it learns from each real rollout.
    pub real: Schedule,
    /// How it learns from each imagined batch.
    pub imagined: Schedule,
    /// The world model's optimizer.
    pub optimizer: OptimizerConfig,
}

/// The `[replay]` table.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct ReplayConfig {
    /// The most steps kept. The oldest go first.
    pub capacity: u64,
    /// The steps that count as recent.
    pub recent: u64,
    /// The share of sequences drawn from the recent steps.
    pub recent_share: f32,
    /// The share drawn by choosing a deed and then a sequence in which it was done, which favours rare deeds.
    pub deed_share: f32,
}

/// The `[language]` table.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct LanguageConfig {
    /// The sentence encoder: a hub name or a folder.
    pub encoder: String,
    /// A caption pays its cosine with a goal if that is above this.
    pub threshold: f32,
    /// How often a goal pays in an episode; zero for every time, as the papers print it.
    pub payouts: usize,
    /// Keeps only the part of an embedding that lies in the span of the captions. Every reward stays the same.
    pub compress: bool,
    /// The share of imagined goals that are hidden from the manager, to train Eq. 8's empty branch.
    pub hide: f32,
    /// The agent remembers which deeds its own v_inv has named in this episode, and reads that.
    /// It applies only with `model.reached_span = 1` and without `model.regress_language`.
    pub recall: bool,
}

/// The `[eval]` table.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct EvalConfig {
    /// Episodes on fresh worlds.
    pub episodes: usize,
    /// λ of classifier-free guidance (Eq. 8), a test-time technique.
    pub guidance_scale: f32,
    /// Adaptive goal reset, the other one: a caption with a cosine above this ends its goal early.
    pub reset_threshold: f32,
}

fn within<T: PartialOrd + std::fmt::Display>(key: &str, value: T, least: T, most: T) -> Result<()> {
    Error::require(least <= value && value <= most, || format!("{key} ({value}) must be from {least} to {most}"))
}

fn multiple((key, value): (&str, usize), (of_key, of): (&str, usize)) -> Result<()> {
    Error::require(value.is_multiple_of(of), || format!("{key} ({value}) must be a multiple of {of_key} ({of})"))
}

impl Config {
    /// Checks the loop's settings, with an error that names the key at fault. A network checks its own as it is built.
    pub fn validate(&self) -> Result<()> {
        let Self { version, agent, train, replay, language, eval, .. } = self;
        Error::require(*version == VERSION, || {
            format!("the config's version is {version}, and this program reads version {VERSION}")
        })?;
        // TOML has no larger integer.
        within("seed", self.seed, 0, i64::MAX as u64)?;
        let steps = [
            ("steps", self.steps, 1),
            ("checkpoint_every", self.checkpoint_every, 1),
            ("train.decay_steps", train.decay_steps, 0),
            ("train.ratio_fade", train.ratio_fade, 0),
            ("train.imagine_after", train.imagine_after, 0),
            ("replay.capacity", replay.capacity, 1),
            ("replay.recent", replay.recent, 1),
        ];
        steps.into_iter().try_for_each(|(key, value, least)| within(key, value, least, 1_000_000_000_000))?;
        let sizes = [
            ("threads", self.threads, 0, 1024),
            ("train.envs", train.envs, 1, 4096),
            ("train.rollout", train.rollout, 1, 65_536),
            ("train.interval", train.interval, 1, 1024),
            ("train.batch", train.batch, 1, 65_536),
            ("train.length", train.length, 1, 4096),
            ("train.starts", train.starts, 1, 1 << 20),
            ("train.horizon", train.horizon, 1, 1024),
            ("train.shard", train.shard, 1, 65_536),
            ("language.payouts", language.payouts, 0, 100),
            ("eval.episodes", eval.episodes, 1, 1_000_000),
        ];
        sizes.into_iter().try_for_each(|(key, value, least, most)| within(key, value, least, most))?;
        if train.tile_codes > 0 {
            within("train.tile_codes", train.tile_codes, 4, 256)?;
        }
        let shares = [
            ("train.ratio", train.ratio, 1e4),
            ("replay.recent_share", replay.recent_share, 1.0),
            ("replay.deed_share", replay.deed_share, 1.0 - replay.recent_share + 1e-6),
            ("language.threshold", language.threshold, 1.0),
            ("language.hide", language.hide, 1.0),
            ("eval.guidance_scale", eval.guidance_scale, 100.0),
            ("eval.reset_threshold", eval.reset_threshold, 1.0),
        ];
        shares.into_iter().try_for_each(|(key, value, most)| within(key, value, 0.0, most))?;
        train.real.check().map_err(Error::in_table("train.real"))?;
        train.imagined.check().map_err(Error::in_table("train.imagined"))?;
        multiple(("train.rollout", train.rollout), ("train.interval", train.interval))?;
        Error::require(self.policy.hierarchy == (*agent == AgentKind::Langoal), || {
            "policy.hierarchy follows from the agent: langoal has a manager, and langoal-flat has none".into()
        })?;
        Error::require(train.worker_real || train.worker_imagined && agent.has_world_model(), || {
            "the worker would never learn: turn train.worker_real on".into()
        })?;
        if train.worker_real {
            within("train.real.minibatches", train.real.minibatches, 1, train.envs * train.rollout)?;
        }
        if agent.has_world_model() {
            multiple(("train.rollout", train.rollout), ("train.length", train.length))?;
            multiple(("train.horizon", train.horizon), ("train.interval", train.interval))?;
            let rows = train.shard.min(train.starts) * train.horizon;
            within("train.imagined.minibatches", train.imagined.minibatches, 1, rows)?;
        }
        if agent.has_world_model() && agent.is_guided() {
            within("model.reached_span", self.model.reached_span, 1, train.length)?;
            multiple(("train.interval", train.interval), ("model.reached_span", self.model.reached_span))?;
            Error::require(self.guide.goals == 1, || format!("guide.goals must be 1 for the {agent} agent"))?;
        }
        if agent.is_guided() {
            self.guide.validate()?;
        }
        Ok(())
    }

    /// The complete config as TOML, which [`Settings::with_file`] reads back. A URL loses its secrets.
    pub fn to_toml(&self) -> Result<String> {
        toml::to_string(&self.without_secrets())
            .map_err(|error| Error::Config(format!("cannot write the config: {error}")))
    }

    /// The device that `device` names. If the build lacks it, the error names the cargo feature.
    pub fn open_device(&self) -> Result<Device> {
        let name = self.device.trim().to_lowercase();
        let (kind, ordinal) = name.split_once(':').unwrap_or((&name, "0"));
        let (built, open): (bool, fn(usize) -> candle_core::Result<Device>) = match (kind, ordinal.parse::<u16>()) {
            ("cpu", Ok(0)) => return Ok(Device::Cpu),
            ("cuda", Ok(_)) => (candle_core::utils::cuda_is_available(), Device::new_cuda),
            ("metal", Ok(_)) => (candle_core::utils::metal_is_available(), Device::new_metal),
            _ => return Err(Error::Config(format!("device {name:?} is not one of: cpu, cuda, cuda:N, metal"))),
        };
        Error::require(built, || format!("this build cannot use {kind}: build it with `--features {kind}`"))?;
        open(ordinal.parse().unwrap_or(0)).map_err(|error| Error::Config(format!("cannot open {name}: {error}")))
    }

    /// The agent, observation, guide, preset and seed, to stand beside any score.
    pub fn describe(&self) -> String {
        let Self { agent, obs, preset, seed, .. } = self;
        let guide = if agent.is_guided() { self.guide.describe() } else { "none".into() };
        format!("agent {agent}, observation {obs}, guide {guide}, preset {preset}, seed {seed}")
    }

    /// People put keys into URLs, and a key is never written.
    pub(crate) fn without_secrets(&self) -> Self {
        let mut config = self.clone();
        config.guide.url = self.guide.url.as_deref().map(lang_guide::url_without_secrets);
        config
    }

    pub(crate) fn backend(&self) -> Result<Backend> {
        let device = self.open_device()?;
        Ok(if self.fused { Backend::for_device(device) } else { Backend::composed(device) })
    }

    /// The steps that a caption covers.
    pub(crate) fn caption_span(&self) -> usize {
        if self.agent.has_world_model() { self.model.reached_span } else { 1 }
    }

    pub(crate) fn recalls(&self) -> bool {
        let has_v_inv = self.agent.has_world_model() && self.agent.is_guided();
        has_v_inv && self.language.recall && self.model.reached_span == 1 && !self.model.regress_language
    }
}
