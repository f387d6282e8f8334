//! What an environment shows, and what can be done in it.

use grid_world::{Cell, Conventions, Tiling};
use rssm::{Action, Frame, Observation, Space};
use serde::{Deserialize, Serialize};

use super::Outcome;
use crate::{Error, Result};

pub(crate) const MOVEMENTS: [&str; 4] = ["move left", "move right", "move up", "move down"];
const NOTHING: &str = "no operation";

/// The fixed facts of an [`Env`](crate::Env).
///
/// A field of the observation holds up to 16,384 ids, or 4,194,304 numbers or bytes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Spec {
    /// The fields of every observation.
    pub space: Space,
    /// The number of discrete actions, or the dimensions of a continuous one: 1 to 4,096.
    pub actions: usize,
    /// The names of up to 64 deeds: the events that a step can bring about, such as the achievement `collect_wood`.
    /// Goals are compared with them, and the score counts them. An environment with no guide needs none.
    pub deeds: Vec<String>,
    /// How the image is made of tiles, if it is.
    pub tiling: Option<Tiling>,
    /// For continuous actions, the least and the most of each dimension. Empty for discrete ones.
    #[serde(default)]
    pub bounds: Vec<[f32; 2]>,
    /// A name for each discrete action, or none. `move left`, `move right`, `move up` and `move down` (or `go west`
    /// and so on) are the moves on a grid, and a goal favours the action that has its name.
    #[serde(default)]
    pub action_names: Vec<String>,
    /// Whether [`Outcome::moved`] is reported, so that "move left" and its like are captions. On by default.
    #[serde(default = "enabled")]
    pub movement: bool,
    /// The things on a grid that the agent keeps paths to, as scenes name them. By default, the domain's stations.
    #[serde(default)]
    pub objects: Vec<String>,
    /// How the grid's headings and scenes are read.
    #[serde(default)]
    pub conventions: Conventions,
    /// For a grid of things with attributes: what each class shows. A guided agent then follows each scene's mission,
    /// such as "pick up the red ball". A deed is named by a verb and a kind, as `pick_up_ball`, and a categorical field
    /// named `carried` shows the class in the agent's hand.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub cells: Vec<Cell>,
    /// How a binding converts its environment's observations and actions. It is only stored and compared here.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub interface: Option<String>,
}

fn enabled() -> bool {
    true
}

impl Spec {
    /// An environment with discrete `actions`, and without deeds or tiles.
    pub fn new(space: Space, actions: usize) -> Self {
        Self {
            space,
            actions,
            deeds: Vec::new(),
            tiling: None,
            bounds: Vec::new(),
            action_names: Vec::new(),
            movement: true,
            objects: Vec::new(),
            conventions: Conventions::default(),
            cells: Vec::new(),
            interface: None,
        }
    }

    /// An environment whose action is a number within each of `bounds`.
    pub fn continuous(space: Space, bounds: &[[f32; 2]]) -> Self {
        Self { bounds: bounds.into(), movement: false, ..Self::new(space, bounds.len()) }
    }

    /// Whether actions are continuous.
    pub fn is_continuous(&self) -> bool {
        !self.bounds.is_empty()
    }

    pub(crate) fn check(&self) -> Result<()> {
        let Self { actions, deeds, bounds, action_names, .. } = self;
        self.space.check()?;
        Error::require((1..=4096).contains(actions), || {
            format!("an environment must have 1 to 4096 actions, not {actions}")
        })?;
        Error::require(deeds.len() <= 64, || format!("{} deeds are more than 64", deeds.len()))?;
        Error::require(bounds.is_empty() || bounds.len() == *actions, || {
            format!("{} bounds do not fit an action of {actions} dimensions", bounds.len())
        })?;
        for (dim, [low, high]) in bounds.iter().enumerate() {
            Error::require((high - low).is_finite() && low < high, || {
                format!("the bounds of action dimension {dim} ({low} to {high}) must be finite, and in that order")
            })?;
        }
        Error::require(action_names.is_empty() || (action_names.len() == *actions && bounds.is_empty()), || {
            format!("action_names must name each of {actions} discrete actions, or be empty")
        })?;
        let grid = self.space.fields().iter().find(|(_, field)| matches!(field, rssm::Field::Grid { .. }));
        Error::require(
            self.cells.is_empty() || grid.and_then(|(_, grid)| grid.classes()) == Some(self.cells.len()),
            || format!("the {} cells must name each class of the observation's first grid", self.cells.len()),
        )?;
        Ok(self.tiling.map_or(Ok(()), |tiling| tiling.check(&self.space))?)
    }

    /// Refuses an environment other than the one that `self` was stored for. It may have named its actions or
    /// its objects since.
    pub(crate) fn require_same(&self, mut now: Self) -> Result<()> {
        if self.action_names.is_empty() {
            now.action_names.clear();
        }
        if self.objects.is_empty() {
            now.objects.clear();
        }
        Error::require(*self == now, || "the run was trained on another environment".into())
    }

    /// Refuses an action of the wrong kind, out of bounds or NaN, with an [`Error::Action`].
    pub fn check_action(&self, action: &Action) -> Result<()> {
        let problem = match action {
            Action::Discrete(index) if !self.is_continuous() => {
                (*index >= self.actions).then(|| format!("{index} is not below the {} actions", self.actions))
            }
            Action::Continuous(values) if self.is_continuous() && values.len() == self.actions => {
                let mut dims = values.iter().zip(&self.bounds).enumerate();
                let outside = dims.find(|(_, (value, [low, high]))| !(low..=high).contains(value));
                outside.map(|(dim, (value, [low, high]))| format!("dimension {dim} is {value}, not {low} to {high}"))
            }
            _ if self.is_continuous() => Some(format!("the environment takes {} continuous numbers", self.actions)),
            _ => Some("the environment takes a discrete action".into()),
        };
        problem.map_or(Ok(()), |problem| Err(Error::Action(problem)))
    }

    /// The texts for what can happen: the deeds, the movements, and "no operation".
    pub(crate) fn captions(&self) -> Vec<String> {
        let others = MOVEMENTS.into_iter().filter(|_| self.movement).chain([NOTHING]).map(String::from);
        self.deeds.iter().map(|deed| deed.replace('_', " ")).chain(others).collect()
    }

    /// Checks `observation` and packs it as networks read it.
    pub(crate) fn pack(&self, observation: &Observation) -> Result<Frame> {
        Frame::pack(&self.space, observation).map_err(|error| match error {
            rssm::Error::Shape { what, expected, found } => Error::Shape { field: what, expected, found },
            other => Error::env(other.to_string()),
        })
    }

    /// Checks `outcome`, and gives a bit for each of its deeds.
    pub(crate) fn deed_bits(&self, outcome: &Outcome) -> Result<u64> {
        if !(outcome.reward as f32).is_finite() {
            return Err(Error::env(format!("a step gave the reward {:e}, which no f32 holds", outcome.reward)));
        }
        let known = self.deeds.len();
        match outcome.deeds.iter().find(|&&deed| deed >= known) {
            Some(deed) => Err(Error::env(format!("a step did deed {deed}, but the spec names {known} deeds"))),
            None => Ok(outcome.deeds.iter().fold(0, |bits, deed| bits | 1 << deed)),
        }
    }
}
