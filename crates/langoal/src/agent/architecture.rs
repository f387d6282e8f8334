//! A config's keys, resolved once for an environment.

use std::fmt;

use rssm::Space;
use serde::{Deserialize, Serialize};

use crate::config::{AgentKind, Config};
use crate::task::Spec;

/// What a policy reads besides the recurrent state and its goals.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum PolicyInput {
    /// The observation: real when acting, and decoded in imagination.
    Observation,
    /// The observation's class ids, which decode exactly, and the latents for the rest.
    IdsAndLatents,
    /// The latents.
    Latents,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum ManagerKind {
    None,
    /// The paper's: codes of the goal autoencoder.
    Latent,
    /// A choice among the domain's useful goals.
    Skills,
}

/// Stored with the weights, so that they keep their meaning when the rules for resolving change.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Architecture {
    pub policy_input: PolicyInput,
    pub manager: ManagerKind,
    /// The agent remembers which deeds its v_inv has named.
    pub recall: bool,
    /// A head on the percept learns the guide's goals, so that the agent can do without it.
    #[serde(default)]
    pub goal_head: bool,
    /// A head on the percept learns the environment's action masks, for imagination.
    #[serde(default)]
    pub mask_head: bool,
    /// `model.standardize` is by the numbers' own moments, and for every network. Otherwise it is by those of their
    /// symlogs, and for the world model alone.
    #[serde(default)]
    pub standardizes_all: bool,
    /// The worker learns off-policy, along the gradient of `policy.action_critic`.
    #[serde(default)]
    pub action_critic: bool,
}

impl Architecture {
    /// `space` is the observation as the networks get it.
    pub fn new(config: &Config, spec: &Spec, space: &Space) -> Self {
        let has_only_ids = space.dense() == 0 && space.image().is_none();
        let action_critic = spec.is_continuous() && config.can_learn_off_policy();
        // A decoded vector or image is a mean, unlike the real ones that the policy would then act on.
        let policy_input = match config.agent.has_world_model() {
            false => PolicyInput::Observation,
            true if config.hindsight.prior > 0.0 => PolicyInput::Observation,
            true if action_critic && space.image().is_none() => PolicyInput::Observation,
            true if !config.model.copy => PolicyInput::Latents,
            true if has_only_ids || !config.imagines() => PolicyInput::Observation,
            true if space.codes() > 0 => PolicyInput::IdsAndLatents,
            true => PolicyInput::Latents,
        };
        let manager = match config.agent {
            AgentKind::Langoal | AgentKind::Director => ManagerKind::Latent,
            AgentKind::LangoalSkills => ManagerKind::Skills,
            _ => ManagerKind::None,
        };
        let recall = config.can_recall() && config.language.recall && !spec.deeds.is_empty();
        // Missions need no guide, and nor does an agent on Crafter that reads its own scenes and finds its own paths.
        let needs_guide = spec.cells.is_empty() && !(spec.is_crafter() && config.grounding.pointer && recall);
        let goal_head = config.agent.is_guided() && needs_guide;
        Self { policy_input, manager, recall, goal_head, mask_head: false, standardizes_all: true, action_critic }
    }
}

impl fmt::Display for PolicyInput {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Observation => "the observation",
            Self::IdsAndLatents => "the observation's ids, and the latents",
            Self::Latents => "the latents",
        })
    }
}

impl fmt::Display for ManagerKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::None => "none",
            Self::Latent => "sets goal states through the goal autoencoder",
            Self::Skills => "chooses among the useful goals",
        })
    }
}
