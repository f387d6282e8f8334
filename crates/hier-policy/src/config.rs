//! The policy's settings.

use fused_nn::{OptimizerConfig, TwoHot};
use serde::{Deserialize, Serialize};

use crate::{Error, Result};

/// One actor and its critic.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct LevelConfig {
    /// Width of the hidden layers.
    pub hidden: usize,
    /// Number of hidden layers.
    pub layers: usize,
    /// The actor and the critic share their hidden layers.
    pub shared: bool,
    /// Bins of each value head.
    pub bins: usize,
    /// The outermost bins are at ±symexp of this.
    pub bin_range: f32,
    /// The fraction of the uniform distribution mixed into the actor's.
    pub unimix: f32,
    /// The entropy bonus η, or its first value if there is a target.
    pub entropy: f32,
    /// If above zero, η adapts to hold the entropy at this fraction of its maximum.
    pub entropy_target: f32,
    /// This level's factor on [`PolicyConfig::task_weight`], and on the weights of the guide's and any other rewards.
    /// At zero a worker is rewarded for its goal alone.
    pub external_weight: f32,
    /// Each stream's advantages are divided by the running deviation of its returns, as in Director, so that a faint
    /// stream counts as much as a strong one. Otherwise only ranges above one are scaled down, as in DreamerV3.
    pub scale_by_deviation: bool,
    /// Standardises each batch's advantages.
    pub standardize: bool,
    /// PPO's clipping range.
    pub clip: f32,
    /// The weight of the critic's loss.
    pub value_weight: f32,
    /// The rate at which a slow copy, which regularises the critic, follows it; zero for no copy.
    pub slow_critic: f32,
    /// The optimizer.
    pub optimizer: OptimizerConfig,
}

impl Default for LevelConfig {
    fn default() -> Self {
        Self {
            hidden: 64,
            layers: 2,
            shared: false,
            bins: 41,
            bin_range: 8.0,
            unimix: 0.01,
            entropy: 3e-3,
            entropy_target: 0.0,
            external_weight: 1.0,
            scale_by_deviation: false,
            standardize: false,
            clip: 0.2,
            value_weight: 1.0,
            slow_critic: 0.02,
            optimizer: OptimizerConfig { rate: 2e-3, ..OptimizerConfig::default() },
        }
    }
}

/// Critics that read a continuous action, for [learning off-policy](crate::PolicyTrainer::train_off_policy).
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ActionCriticConfig {
    /// The critics in the ensemble; zero for none.
    pub members: usize,
    /// Width of each one's hidden layers, and of the actor's.
    pub hidden: usize,
    /// Number of hidden layers.
    pub layers: usize,
    /// λ of their returns, which follow the stored actions uncorrected.
    pub lambda: f32,
    /// The actor's entropy bonus, in units of the largest reward. It replaces the worker's own.
    pub entropy: f32,
    /// The rate at which the target networks follow them.
    pub follow: f32,
    /// Their optimizer, and the actor's in place of the worker's own.
    pub optimizer: OptimizerConfig,
}

impl Default for ActionCriticConfig {
    fn default() -> Self {
        Self {
            members: 0,
            hidden: 128,
            layers: 2,
            lambda: 0.7,
            entropy: 0.1,
            follow: 0.03,
            optimizer: OptimizerConfig::default(),
        }
    }
}

/// The goal autoencoder of Eq. 4.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct GoalConfig {
    /// The autoencoder is conditioned on the state in which a code is chosen, so a code stands for a reachable future
    /// of that state, and the worker reads `goal - state`. Without this, a code stands for one state, as in Eq. 4.
    pub relative: bool,
    /// Rows of a goal code.
    pub latents: usize,
    /// Classes in each row.
    pub classes: usize,
    /// Width of the hidden layers.
    pub hidden: usize,
    /// Hidden layers of the encoder, and of the decoder.
    pub layers: usize,
    /// β adapts to hold the code's KL from the uniform prior at this many nats.
    pub kl_target: f32,
    /// The optimizer.
    pub optimizer: OptimizerConfig,
}

impl Default for GoalConfig {
    fn default() -> Self {
        Self {
            relative: false,
            latents: 4,
            classes: 8,
            hidden: 64,
            layers: 2,
            kl_target: 5.0,
            optimizer: OptimizerConfig::default(),
        }
    }
}

/// How one batch of experience is learned from.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Schedule {
    /// Passes over the batch. With one pass and one minibatch, PPO's loss has the gradient of Eq. 11.
    pub epochs: usize,
    /// Optimizer steps in each pass.
    pub minibatches: usize,
    /// λ of Eq. 10.
    pub lambda: f32,
}

impl Default for Schedule {
    fn default() -> Self {
        Self { epochs: 1, minibatches: 1, lambda: 0.95 }
    }
}

/// Settings of a [`Policy`](crate::Policy).
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct PolicyConfig {
    /// A manager sets goals for the worker. Without one, the worker acts alone.
    pub hierarchy: bool,
    /// The worker's γ for each step of the environment.
    pub discount: f32,
    /// The manager's.
    pub manager_discount: f32,
    /// The worker reads the guide's goal too. Without a hierarchy it always does.
    pub worker_reads_guide: bool,
    /// The input gain of the state, to balance it against sparse observations.
    pub state_scale: f32,
    /// The input gain of the guide's goal.
    pub guide_scale: f32,
    /// The input gain of the manager's goal.
    pub goal_scale: f32,
    /// The weight of the environment's reward.
    pub task_weight: f32,
    /// The weight of r_LLM.
    pub guidance_weight: f32,
    /// The weight of the worker's r_goal.
    pub goal_weight: f32,
    /// The weight of the manager's r_expl.
    pub explore_weight: f32,
    /// r_goal is the step's gain in similarity. The similarity itself would also reward staying alive, so that a
    /// worker with no other reward would shun every end of an episode. The worker then reads `goal - state`.
    pub goal_progress: bool,
    /// As printed in Eq. 6: the weighted rewards are added and share one value head.
    pub sum_rewards: bool,
    /// As printed in Eq. 6: r_goal is a plain cosine.
    pub cosine_goal_reward: bool,
    /// As printed in Eq. 6: r_expl is the distance from the manager's goal to the outcome.
    pub explore_by_goal_distance: bool,
    /// The worker.
    pub worker: LevelConfig,
    /// The manager.
    pub manager: LevelConfig,
    /// The goal autoencoder.
    pub goals: GoalConfig,
    /// For a flat policy with continuous actions and no guide.
    pub action_critic: ActionCriticConfig,
}

impl Default for PolicyConfig {
    fn default() -> Self {
        Self {
            hierarchy: true,
            discount: 0.99,
            manager_discount: 0.997,
            worker_reads_guide: false,
            state_scale: 1.0,
            guide_scale: 3.0,
            goal_scale: 1.0,
            task_weight: 1.0,
            guidance_weight: 1.0,
            goal_weight: 1.0,
            explore_weight: 0.1,
            goal_progress: true,
            sum_rewards: false,
            cosine_goal_reward: false,
            explore_by_goal_distance: false,
            worker: LevelConfig::default(),
            manager: LevelConfig {
                entropy: 0.015,
                entropy_target: 0.5,
                scale_by_deviation: true,
                standardize: true,
                optimizer: OptimizerConfig::default(),
                ..LevelConfig::default()
            },
            goals: GoalConfig::default(),
            action_critic: ActionCriticConfig::default(),
        }
    }
}

impl Schedule {
    /// Checks the ranges, with an error that begins with the key at fault.
    pub fn check(&self) -> Result<()> {
        Error::within("epochs", self.epochs, 1, 1000)?;
        Error::within("minibatches", self.minibatches, 1, 100_000)?;
        Error::within("lambda", self.lambda, 0.0, 1.0)
    }
}

impl LevelConfig {
    fn check(&self) -> Result<()> {
        Error::within("hidden", self.hidden, 1, 1 << 20)?;
        Error::within("layers", self.layers, 1, 64)?;
        TwoHot::check(self.bins, self.bin_range)?;
        Error::require((0.0..1.0).contains(&self.unimix), || format!("unimix ({}) must be in [0, 1)", self.unimix))?;
        Error::within("entropy", self.entropy, 0.0, 100.0)?;
        Error::within("entropy_target", self.entropy_target, 0.0, 1.0)?;
        Error::within("external_weight", self.external_weight, 0.0, 1e6)?;
        Error::within("clip", self.clip, 0.001, 100.0)?;
        Error::within("value_weight", self.value_weight, 0.0, 1e6)?;
        Error::within("slow_critic", self.slow_critic, 0.0, 1.0)?;
        self.optimizer.check().map_err(|error| error.in_table("optimizer"))
    }
}

impl GoalConfig {
    pub(crate) fn check(&self) -> Result<()> {
        Error::within("latents", self.latents, 1, 1024)?;
        Error::within("classes", self.classes, 2, 1024)?;
        Error::within("hidden", self.hidden, 1, 1 << 20)?;
        Error::within("layers", self.layers, 0, 64)?;
        Error::within("kl_target", self.kl_target, 0.0, 1e6)?;
        self.optimizer.check().map_err(|error| error.in_table("optimizer"))
    }
}

impl ActionCriticConfig {
    fn check(&self) -> Result<()> {
        Error::within("members", self.members, 0, 64)?;
        Error::within("hidden", self.hidden, 1, 1 << 20)?;
        Error::within("layers", self.layers, 1, 64)?;
        Error::within("lambda", self.lambda, 0.0, 1.0)?;
        Error::within("entropy", self.entropy, 0.0, 100.0)?;
        Error::within("follow", self.follow, 0.0, 1.0)?;
        self.optimizer.check().map_err(|error| error.in_table("optimizer"))
    }
}

impl PolicyConfig {
    /// Checks the ranges, with an error that begins with the key at fault.
    pub fn check(&self) -> Result<()> {
        Error::within("discount", self.discount, 0.0, 1.0)?;
        Error::within("manager_discount", self.manager_discount, 0.0, 1.0)?;
        let factors = [
            ("state_scale", self.state_scale),
            ("guide_scale", self.guide_scale),
            ("goal_scale", self.goal_scale),
            ("task_weight", self.task_weight),
            ("guidance_weight", self.guidance_weight),
            ("goal_weight", self.goal_weight),
            ("explore_weight", self.explore_weight),
        ];
        factors.into_iter().try_for_each(|(key, value)| Error::within(key, value, 0.0, 1e6))?;
        self.worker.check().map_err(|error| error.in_table("worker"))?;
        self.manager.check().map_err(|error| error.in_table("manager"))?;
        self.action_critic.check().map_err(|error| error.in_table("action_critic"))?;
        self.goals.check().map_err(|error| error.in_table("goals"))
    }
}
