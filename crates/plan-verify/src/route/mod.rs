//! The steps that are missing between a state and a goal.

mod backward;
mod forward;
mod scope;

use std::fmt;

use serde::{Deserialize, Serialize};

use self::forward::Failure;
use crate::name::spoken;
use crate::{Domain, Error, Recipe, State};

const MAX_STEPS: usize = 1_000;

/// One step on the way to a goal.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
#[non_exhaustive]
pub enum Step {
    /// Achieve a goal of the domain.
    Achieve {
        /// Its name.
        goal: String,
    },
    /// Go to a station that no goal can build from here.
    Find {
        /// The station.
        station: String,
    },
    /// Come by an item that no goal can give from here.
    Obtain {
        /// The item.
        item: String,
        /// How many more.
        count: u32,
    },
    /// Let the count of an item fall.
    Lower {
        /// The item.
        item: String,
        /// It must end up under this.
        below: u32,
    },
}

impl fmt::Display for Step {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Achieve { goal } => write!(f, "{}", spoken(goal)),
            Self::Find { station } => write!(f, "(find {})", spoken(station)),
            Self::Obtain { item, count } => write!(f, "(obtain {count} {})", spoken(item)),
            Self::Lower { item, below } => write!(f, "(let {} fall under {below})", spoken(item)),
        }
    }
}

impl Domain {
    /// Steps that lead from `state` to `goal`, which is the last of them. Each is feasible after those before it.
    ///
    /// A route of the domain's own goals is found if there is one within the limits: 1,000 steps, and 100,000 states
    /// searched, fewer in a large domain. Failing that, the route asks the world for what no goal supplies, and failing
    /// that for what the goals cannot supply from here. It is short, but not always the shortest.
    ///
    /// The error is [`Error::SearchLimit`] if a limit was reached first, and [`Error::NoRoute`] if there is none.
    pub fn steps_to(&self, goal: &str, state: &State) -> Result<Vec<Step>, Error> {
        let target = self.require("target", goal)?;
        let goal = self.goals()[target].name.clone();
        let quick = backward::search(self, target, state);
        let mut limit_reached = None;
        for helped in [false, true] {
            let is_allowed = |step: &Step| matches!(step, Step::Achieve { .. }) || helped && !self.supplies(step);
            if let Some(steps) = quick.as_ref().filter(|steps| steps.iter().all(is_allowed)) {
                return Ok(steps.clone());
            }
            match forward::search(self, target, state, helped) {
                Ok(steps) => return Ok(steps),
                Err(Failure::Limit { what, limit }) => limit_reached = limit_reached.or(Some((what, limit))),
                Err(Failure::Exhausted) => {}
            }
        }
        match limit_reached {
            Some((what, limit)) => Err(Error::SearchLimit { goal, what, limit }),
            None => quick.ok_or(Error::NoRoute { goal }),
        }
    }

    /// Whether some goal does what this step asks of the world.
    fn supplies(&self, step: &Step) -> bool {
        let does = |recipe: &Recipe| match step {
            Step::Achieve { .. } => true,
            Step::Find { station } => recipe.builds.contains(station) && !self.spec.natural.contains(station),
            Step::Obtain { item, .. } => recipe.gives.contains_key(item),
            Step::Lower { item, .. } => recipe.uses.contains_key(item),
        };
        self.ways.iter().flatten().any(does)
    }
}
