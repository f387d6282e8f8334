//! The settings that are chosen by name.

use std::str::FromStr;

use serde::{Deserialize, Serialize};
use strum::{Display, VariantArray};

use crate::{Error, Result};

/// A named set of sizes and schedules.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, Display, VariantArray)]
#[serde(rename_all = "kebab-case", try_from = "String")]
#[strum(serialize_all = "kebab-case")]
#[non_exhaustive]
pub enum Preset {
    /// Minutes on two cores.
    #[default]
    Quick,
    /// A million steps on two cores.
    Cpu,
    /// LanGoal's equations and its Table 3. It needs a GPU.
    Paper,
    /// `quick` for a task other than Crafter, with hindsight values under a guide.
    General,
    /// DreamerV3's and Director's algorithms at a size for two cores, learning in imagination alone.
    Dreamer,
    /// For missions on a grid of things with attributes, with rules that are learned.
    Missions,
    /// Crafter with hindsight values, and no map, path search or shaping.
    Hindsight,
    /// LanGoal's own mechanism at a size for two cores, with no grounding, hindsight values or verifier.
    PaperSmall,
}

/// Which parts of the method an agent uses.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, Display, VariantArray)]
#[serde(rename_all = "kebab-case", try_from = "String")]
#[strum(serialize_all = "kebab-case")]
#[non_exhaustive]
pub enum AgentKind {
    /// A world model, a manager and a worker, and a guide.
    #[default]
    Langoal,
    /// The same without the manager.
    LangoalFlat,
    /// A world model and a worker.
    Dreamer,
    /// PPO towards a guide's k verified goals.
    LlmvAge,
    /// The same without the verifier.
    Ellm,
    /// PPO without a guide.
    Ppo,
    /// Uniform actions.
    Random,
    /// As `langoal`, with a manager that chooses among the domain's useful goals.
    LangoalSkills,
    /// A world model, and a manager and a worker, without a guide.
    Director,
}

/// What an agent sees of Crafter.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, Display, VariantArray)]
#[serde(rename_all = "kebab-case", try_from = "String")]
#[strum(serialize_all = "kebab-case")]
#[non_exhaustive]
pub enum Obs {
    /// The 64×64 frame.
    #[default]
    Pixels,
    /// The cells in view, the inventory, the heading and the light.
    Symbolic,
}

impl AgentKind {
    /// Whether it learns a world model.
    pub fn has_world_model(self) -> bool {
        matches!(self, Self::Langoal | Self::LangoalFlat | Self::LangoalSkills | Self::Dreamer | Self::Director)
    }

    /// Whether a manager sets goal states for its worker.
    pub(crate) fn has_latent_manager(self) -> bool {
        matches!(self, Self::Langoal | Self::Director)
    }

    /// Whether it follows a guide.
    pub fn is_guided(self) -> bool {
        matches!(self, Self::Langoal | Self::LangoalFlat | Self::LangoalSkills | Self::LlmvAge | Self::Ellm)
    }
}

/// The variant called `name`, in any case and with `_` for `-`.
fn by_name<T: VariantArray + ToString + Copy>(name: &str) -> Result<T> {
    let wanted = name.trim().to_lowercase().replace('_', "-");
    let names: Vec<String> = T::VARIANTS.iter().map(T::to_string).collect();
    let found = names.iter().position(|known| *known == wanted).map(|index| T::VARIANTS[index]);
    found.ok_or_else(|| Error::Config(format!("{name:?} is not one of: {}", names.join(", "))))
}

/// The conversions from and to text, with this crate's error.
macro_rules! conversions {
    ($($kind:ident),+) => {$(
        impl FromStr for $kind {
            type Err = Error;

            fn from_str(name: &str) -> Result<Self> {
                by_name(name)
            }
        }

        impl TryFrom<String> for $kind {
            type Error = Error;

            fn try_from(name: String) -> Result<Self> {
                by_name(&name)
            }
        }

        impl From<$kind> for String {
            fn from(choice: $kind) -> Self {
                choice.to_string()
            }
        }
    )+};
}

conversions!(Preset, AgentKind, Obs);
