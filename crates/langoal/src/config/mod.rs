//! Every setting of a run.

mod checks;
mod domain;
mod keys;
mod names;
mod presets;
mod settings;

use std::path::PathBuf;

use candle_core::Device;
use fused_nn::{Backend, OptimizerConfig};
use hier_policy::hindsight::HindsightConfig;
use hier_policy::{PolicyConfig, Schedule};
use rssm::{ReplayConfig, RssmConfig};
use serde::{Deserialize, Serialize};

use crate::guide::GuideConfig;
use crate::{Error, Result};
pub use domain::DomainSource;
pub use names::{AgentKind, Obs, Preset};
pub use settings::Settings;

const VERSION: u32 = 1;

/// A run's `config.toml`. Start from [`Config::new`], or from [`Settings`] for what users type.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Config {
    /// The version of the format.
    pub version: u32,
    /// The preset that the other keys started from.
    pub preset: Preset,
    /// Which parts of the method are used.
    pub agent: AgentKind,
    /// Where a guided agent's rules come from.
    pub domain: DomainSource,
    /// What the agent sees of Crafter.
    pub obs: Obs,
    /// A folder of Crafter textures, in place of the built-in tiles.
    pub textures: Option<PathBuf>,
    /// Other rules for Crafter, as YAML. [`Settings`] takes a file's name and puts its changes to the usual rules here.
    pub game: Option<String>,
    /// Crafter's `rules` guide orders a nap as soon as the player can sleep, while that is short and safe.
    pub early_sleep: bool,
    /// A folder of recorded episodes, or one file, that a new run's replay begins with.
    pub recordings: Option<PathBuf>,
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
    /// Learning to follow goals from what each step reached.
    pub hindsight: HindsightSettings,
    /// What ties goals to a grid.
    pub grounding: GroundingConfig,
    /// Who sets the goals.
    pub guide: GuideConfig,
    /// How goals are read and rewarded.
    pub language: LanguageConfig,
    /// The final protocol.
    pub eval: EvalConfig,
}

/// The `[train]` table.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TrainConfig {
    /// Environments played side by side.
    pub envs: usize,
    /// Steps of each between rounds of learning; a multiple of `interval` and `length`.
    pub rollout: usize,
    /// H: the steps between the guide's goals, and between the manager's.
    pub interval: usize,
    /// The replay ratio: replayed steps for each environment step.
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
    /// Sequences or rollouts in one shard of a batch. Smaller shards keep more threads busy, and give another run.
    pub shard: usize,
    /// A rollout is played while the updates for the one before it run, so it acts on weights that lack those.
    pub overlap: bool,
    /// The policy's learning rates fall to a fifth over this many steps; zero keeps them.
    pub decay_steps: u64,
    /// The size of the codebook for an image that is made of tiles; zero for convolutions on its pixels.
    pub tile_codes: usize,
    /// The worker learns from fresh real steps, by PPO.
    pub worker_real: bool,
    /// The worker learns in imagination.
    pub worker_imagined: bool,
    /// Where it learns from both, the weight of its loss in imagination.
    pub imagined_weight: f32,
    /// The weight of DreamerV3's critic loss on replayed sequences, whose gradient also shapes the latents.
    pub replay_critic: f32,
    /// How it learns from each real rollout.
    pub real: Schedule,
    /// How it learns from each imagined batch.
    pub imagined: Schedule,
    /// The world model's optimizer.
    pub optimizer: OptimizerConfig,
}

/// The `[hindsight]` table. It needs an environment that reports deeds.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct HindsightSettings {
    /// An action's logit loses this plus a learned gate for each step that the values say it wastes; zero for no
    /// values. A continuous action's mean starts at the values' best, whatever this is.
    pub prior: f32,
    /// The logit of the action whose name is most like the goal's gets this plus a learned gate; zero for none.
    pub names: f32,
    /// For the first so many things that scenes name, being at one and nearing it are goals too. A deed's worker wants
    /// those of the things that it is always done at.
    pub things: usize,
    /// Half of the replayed windows are mirrored, for a turned view of a world in which left and right are alike.
    pub mirror: bool,
    /// The input gain of the world model's state to the values; zero if they do not read it.
    pub state_scale: f32,
    /// The weight of imagined steps, captioned by v_inv, in the values' loss; zero for none.
    pub imagined_weight: f32,
    /// The weight of a loss that teaches the latent manager, for each replayed deed, the state in which it happened as
    /// its goal state; zero for none. It needs no values.
    pub manager: f32,
    /// The network, its replay and its training.
    pub values: HindsightConfig,
}

/// The `[grounding]` table. By default all is off. A part that the task cannot support is left out.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct GroundingConfig {
    /// The worker reads where the nearest object of its goal is. It needs a grid and a domain.
    pub pointer: bool,
    /// The view and the moves are turned so that the agent faces up. It needs a grid with a heading, and named moves.
    pub turn: bool,
    /// The agent keeps a map of its episode, reads the paths on it, and tells its guide what it remembers.
    pub memory: bool,
    /// This plus a learned gate is added to the logit of the action that the goal calls for; zero for none.
    pub action_prior: f32,
    /// A new goal is set as soon as one is reached, in training too.
    pub renew_when_reached: bool,
    /// The shaping reward for each item that unreached goals still need. It needs a domain.
    pub item_reward: f32,
    /// The shaping reward for a rise of one in the square root of a vital. It needs a domain.
    pub vital_reward: f32,
    /// The reward for each cell that is new to the episode's map. It needs `memory`.
    pub discovery_reward: f32,
}

/// The `[language]` table.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct LanguageConfig {
    /// The sentence encoder: a hub name or a folder.
    pub encoder: String,
    /// r_LLM is the cosine of a caption and a goal, if that is above this.
    pub threshold: f32,
    /// The same for a caption from the task's own captioner, whose words differ from the goals'.
    pub caption_threshold: f32,
    /// How often a goal is rewarded in full in an episode; zero for every time, as the papers print it.
    pub payouts: usize,
    /// The fraction of its reward that a goal earns after that.
    pub repeat_share: f32,
    /// Keeps only the part of an embedding that lies in the span of the captions. Every reward stays the same.
    pub compress: bool,
    /// The share of goals that are hidden from the manager, to train Eq. 8's empty branch.
    pub hide: f32,
    /// The agent remembers which deeds its own v_inv has named in this episode, and reads that.
    /// It applies only with `model.reached_span = 1` and without `model.regress_language`.
    pub recall: bool,
    /// Under learned rules, `guide.model` is asked once what each goal needs, and what it names is tried first.
    pub hints: bool,
}

/// The `[eval]` table.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct EvalConfig {
    /// Episodes on fresh worlds.
    pub episodes: usize,
    /// The steps between evaluations during training, whose best agent a run exports to `best/`; zero for none.
    pub every: u64,
    /// An episode that has not ended after so many steps is cut, with a warning, and no further one begins.
    pub max_steps: usize,
    /// The worker takes its likeliest action instead of drawing one.
    pub greedy: bool,
    /// λ of classifier-free guidance (Eq. 8), a test-time technique.
    pub guidance_scale: f32,
    /// Adaptive goal reset, the other one: a caption with a cosine above this ends its goal early.
    pub reset_threshold: f32,
}

impl TrainConfig {
    /// The updates to have made by environment step `step`: the integral of the replay ratio.
    pub(crate) fn updates_by(&self, step: u64) -> f64 {
        let step = step as f64;
        let fade = self.ratio_fade as f64;
        let weighted_steps = if fade == 0.0 { step } else { 2.0 * fade * ((1.0 + step / fade).sqrt() - 1.0) };
        f64::from(self.ratio) * weighted_steps / (self.batch * self.length) as f64
    }
}

impl Config {
    /// The complete config as TOML, which [`Settings::with_file`] reads back. A URL loses its secrets.
    pub fn to_toml(&self) -> Result<String> {
        toml::to_string(&self.without_secrets())
            .map_err(|error| Error::Config(format!("cannot write the config: {error}")))
    }

    /// The device that `device` names. If the build lacks it, the error names the cargo feature.
    pub fn open_device(&self) -> Result<Device> {
        Ok(fused_nn::open_device(&self.device)?)
    }

    /// The agent, observation, guide, preset and seed, to stand beside any score.
    pub fn describe(&self) -> String {
        let Self { agent, obs, preset, seed, .. } = self;
        let guide = if agent.is_guided() { self.guide.describe() } else { "none".into() };
        let game = self.game.as_deref().map(|game| Self::game_label(game) + ", ").unwrap_or_default();
        format!("{game}agent {agent}, observation {obs}, guide {guide}, preset {preset}, seed {seed}")
    }

    /// The words that stand beside a score under this value of [`game`](Self::game), with its checksum.
    pub fn game_label(game: &str) -> String {
        format!("other rules {:08x}", crc32fast::hash(game.as_bytes()))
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

    /// Whether v_inv names the deed of each step, which the recall of deeds needs.
    pub(crate) fn can_recall(&self) -> bool {
        self.agent.has_world_model() && self.model.reached_span == 1 && !self.model.regress_language
    }

    /// Whether the agent learns its rules.
    pub(crate) fn learns_rules(&self) -> bool {
        self.agent.is_guided() && self.domain == DomainSource::Learned
    }

    /// Whether the agent's rules are those of its task, and not its own.
    pub(crate) fn takes_task_rules(&self) -> bool {
        !self.agent.is_guided() || self.domain == DomainSource::Given
    }

    /// Whether the hindsight values learn from imagined steps.
    pub(crate) fn imagines_for_values(&self) -> bool {
        self.hindsight.prior > 0.0 && self.hindsight.imagined_weight > 0.0
    }

    /// Whether anything learns in imagination.
    pub(crate) fn imagines(&self) -> bool {
        self.agent.has_world_model()
            && (self.policy.hierarchy || self.train.worker_imagined || self.imagines_for_values())
    }

    /// Whether `train.replay_critic` applies: the worker has one reward, learns in imagination, and reads only states.
    pub(crate) fn critic_learns_from_replay(&self) -> bool {
        let reads_more = self.model.copy || (self.language.recall && self.can_recall());
        self.agent == AgentKind::Dreamer && self.train.worker_imagined && !reads_more
    }

    /// Whether `policy.action_critic` applies to continuous actions: it stands in for imagination with one reward.
    pub(crate) fn can_learn_off_policy(&self) -> bool {
        let reads_more = self.hindsight.prior > 0.0 || (self.language.recall && self.can_recall());
        self.policy.action_critic.members > 0
            && self.agent == AgentKind::Dreamer
            && !self.train.worker_real
            && !reads_more
    }

    /// The episodes that an evaluation plays side by side.
    pub fn evaluation_rows(&self) -> usize {
        self.eval.episodes.min(self.train.envs)
    }
}
