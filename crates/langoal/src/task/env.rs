//! What the trainer needs of an environment.

use rssm::Observation;

use super::{Rendering, Spec};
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

    /// A flag for each discrete action that says whether it may be taken now, if not all may.
    ///
    /// No agent takes another action. If an episode's first step has a mask, the agent learns them for its imagination.
    fn allowed(&self) -> Option<Vec<bool>> {
        None
    }

    /// A picture to show in place of the observation, when an episode is watched.
    fn render(&self) -> Result<Option<Rendering>> {
        Ok(None)
    }

    /// More fields of bytes for a [`Recording`](crate::Recording) to keep beside the observation, and for a
    /// [`StepFunction`](crate::StepFunction). No agent reads them.
    fn info(&self) -> Result<Observation> {
        Ok(Observation::new())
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
    /// A step with `reward`, which ends the episode for good if `terminated`.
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
    /// Which actions are [allowed](Env::allowed) next, if not all are.
    pub allowed: Option<Vec<bool>>,
    /// In training: the action's intrinsic rewards, in the order of their names.
    pub(crate) intrinsic: Vec<f32>,
    /// In training: what the task's captioner made of the action.
    pub(crate) caption: Option<String>,
}

impl TimeStep {
    /// A step without a scene.
    pub fn new(observation: Observation, outcome: Option<Outcome>) -> Self {
        Self { observation, outcome, scene: None, allowed: None, intrinsic: Vec::new(), caption: None }
    }

    /// What `env` shows now, with its scene.
    pub fn of(env: &dyn Env, outcome: Option<Outcome>) -> Result<Self> {
        Ok(Self { scene: Some(env.scene()), allowed: env.allowed(), ..Self::new(env.observe()?, outcome) })
    }

    /// Whether the episode ends here.
    pub fn is_last(&self) -> bool {
        self.outcome.as_ref().is_some_and(Outcome::is_last)
    }
}
