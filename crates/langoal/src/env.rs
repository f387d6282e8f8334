//! What the trainer needs of an environment.

use rssm::grid::Tiling;
use rssm::{Action, Frame, Observation, Space};
use serde::{Deserialize, Serialize};

use crate::{Error, Result, Scene};

/// A world to act in. Implement [`step`](Self::step) for discrete actions, or [`step_continuous`](Self::step_continuous).
///
/// An episode should depend only on its seed and its actions. A checkpoint then needs nothing else to bring the
/// environment back, and a resumed run is exact. Any other environment resumes with new episodes.
pub trait Env: Send {
    /// What it shows and what can be done in it. This must never change.
    fn spec(&self) -> Spec;

    /// Begins an episode.
    fn reset(&mut self, seed: u64) -> Result<()>;

    /// Takes an action below [`Spec::actions`]. It is never called after an episode's end.
    fn step(&mut self, _action: usize) -> Result<Outcome> {
        Err(Error::env("its spec has discrete actions, so it must implement `step`"))
    }

    /// Takes an action within [`Spec::bounds`]. It is never called after an episode's end.
    fn step_continuous(&mut self, _action: &[f32]) -> Result<Outcome> {
        Err(Error::env("its spec has continuous actions, so it must implement `step_continuous`"))
    }

    /// What the agent sees now.
    fn observe(&self) -> Result<Observation>;

    /// What a guide is shown now. It is asked for only if the agent is guided, or names its grid's cells.
    fn scene(&self) -> Scene {
        Scene::default()
    }

    /// More fields of bytes for a [`Recording`](crate::Recording) to keep beside the observation. No agent reads them.
    fn info(&self) -> Result<Observation> {
        Ok(Observation::new())
    }
}

/// The fixed facts of an [`Env`].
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
        Ok(self.tiling.map_or(Ok(()), |tiling| tiling.check(&self.space))?)
    }

    /// Refuses an environment other than the one that `self` was stored for. It may have named its actions since.
    pub(crate) fn require_same(&self, mut now: Self) -> Result<()> {
        if self.action_names.is_empty() {
            now.action_names.clear();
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
            return Err(Error::env(format!("a step paid the reward {}", outcome.reward)));
        }
        let known = self.deeds.len();
        match outcome.deeds.iter().find(|&&deed| deed >= known) {
            Some(deed) => Err(Error::env(format!("a step did deed {deed}, but the spec names {known} deeds"))),
            None => Ok(outcome.deeds.iter().fold(0, |bits, deed| bits | 1 << deed)),
        }
    }
}

/// What came of an action.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Outcome {
    /// The reward.
    pub reward: f64,
    /// The episode ended for good: nothing could follow.
    pub terminated: bool,
    /// The episode was cut short, as by a time limit.
    pub truncated: bool,
    /// What was brought about, as indices into [`Spec::deeds`].
    pub deeds: Vec<usize>,
    /// How far the agent moved right and down, for captions such as "move left".
    pub moved: [i32; 2],
}

impl Outcome {
    /// A step that pays `reward`, and ends the episode for good if `terminated`.
    pub fn new(reward: f64, terminated: bool) -> Self {
        Self { reward, terminated, ..Self::default() }
    }

    /// Whether the episode ended, for good or not.
    pub fn is_last(&self) -> bool {
        self.terminated || self.truncated
    }
}

/// What an environment shows after a reset or an action.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct TimeStep {
    /// What the agent sees.
    pub observation: Observation,
    /// What came of the action; `None` at the start of an episode.
    pub outcome: Option<Outcome>,
    /// What a guide is shown. An agent without one needs none.
    pub scene: Option<Scene>,
}

impl TimeStep {
    /// A step without a scene.
    pub fn new(observation: Observation, outcome: Option<Outcome>) -> Self {
        Self { observation, outcome, scene: None }
    }

    /// What `env` shows now, with its scene.
    pub fn of(env: &dyn Env, outcome: Option<Outcome>) -> Result<Self> {
        Ok(Self { observation: env.observe()?, outcome, scene: Some(env.scene()) })
    }

    /// Whether the episode ends here.
    pub fn is_last(&self) -> bool {
        self.outcome.as_ref().is_some_and(Outcome::is_last)
    }
}
