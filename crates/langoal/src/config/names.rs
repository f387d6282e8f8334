//! The settings that are chosen by name.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::Error;

macro_rules! choice {
    ($(#[$doc:meta])* $kind:ident { $($(#[$about:meta])* $variant:ident = $name:literal,)+ }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
        #[serde(try_from = "String", into = "String")]
        #[non_exhaustive]
        pub enum $kind {
            $($(#[$about])* $variant,)+
        }

        impl fmt::Display for $kind {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(match self { $(Self::$variant => $name),+ })
            }
        }

        impl FromStr for $kind {
            type Err = Error;

            fn from_str(name: &str) -> Result<Self, Error> {
                match name.trim().to_lowercase().replace('_', "-").as_str() {
                    $($name => Ok(Self::$variant),)+
                    _ => Err(Error::Config(format!("{name:?} is not one of: {}", [$($name),+].join(", ")))),
                }
            }
        }

        impl TryFrom<String> for $kind {
            type Error = Error;

            fn try_from(name: String) -> Result<Self, Error> {
                name.parse()
            }
        }

        impl From<$kind> for String {
            fn from(choice: $kind) -> Self {
                choice.to_string()
            }
        }
    };
}

choice! {
    /// A named set of sizes and schedules.
    Preset {
        /// Minutes on two cores.
        #[default]
        Quick = "quick",
        /// A million steps on two cores.
        Cpu = "cpu",
        /// LanGoal's Table 3. It needs a GPU.
        Paper = "paper",
    }
}

choice! {
    /// Which parts of the method an agent uses.
    AgentKind {
        /// A world model, a manager and a worker, and a guide.
        #[default]
        Langoal = "langoal",
        /// The same without the manager.
        LangoalFlat = "langoal-flat",
        /// A world model and a worker.
        Dreamer = "dreamer",
        /// PPO towards a guide's k verified goals.
        LlmvAge = "llmv-age",
        /// The same without the verifier.
        Ellm = "ellm",
        /// PPO without a guide.
        Ppo = "ppo",
        /// Uniform actions.
        Random = "random",
    }
}

choice! {
    /// What an agent sees of Crafter.
    Obs {
        /// The 64×64 frame.
        #[default]
        Pixels = "pixels",
        /// The cells in view, the inventory, the heading and the light.
        Symbolic = "symbolic",
    }
}

impl AgentKind {
    /// Whether it learns a world model.
    pub fn has_world_model(self) -> bool {
        matches!(self, Self::Langoal | Self::LangoalFlat | Self::Dreamer)
    }

    /// Whether it follows a guide.
    pub fn is_guided(self) -> bool {
        matches!(self, Self::Langoal | Self::LangoalFlat | Self::LlmvAge | Self::Ellm)
    }
}
