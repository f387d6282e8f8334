//! A user's functions of each training step: intrinsic rewards, and a captioner.

use std::sync::Arc;

use ciborium::Value;
use serde::{Deserialize, Serialize};

use super::{Env, Outcome, Task, TimeStep};
use crate::{Action, Error, Observation, Result, Scene};

const MOST_REWARDS: usize = 16;
const LONGEST_NAME: usize = 40;
const MOST_STATE: usize = 1 << 30;
const CAPTIONER: &str = "the captioner";

/// What a [`StepFunction`] returns. An error saves the run and ends it with an [`Error::Function`].
pub type FunctionResult<T> = Result<T, Box<dyn std::error::Error + Send + Sync>>;

/// One training step of one environment.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Step {
    /// The seed of its episode, which tells that from the others.
    pub episode: u64,
    /// What the environment showed before the action.
    pub before: Shown,
    /// The action, within the environment's own bounds.
    pub action: Action,
    /// What came of it.
    pub outcome: Outcome,
    /// What the environment showed after it.
    pub after: Shown,
}

/// All that an environment shows at one moment.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Shown {
    /// [`Env::observe`].
    pub observation: Observation,
    /// [`Env::scene`].
    pub scene: Scene,
    /// [`Env::info`]. Crafter gives `semantic`, `player_pos` and the inventory.
    pub info: Observation,
}

impl Shown {
    pub(super) fn of(env: &dyn Env) -> Result<Self> {
        Ok(Self { observation: env.observe()?, scene: env.scene(), info: env.info()? })
    }
}

/// An [intrinsic reward](Task::with_reward) or a [captioner](Task::with_captioner).
///
/// Any `Fn(&Step) -> FunctionResult<T>` is one. Implement it for a function that has state, such as visit counts, or that
/// works on a batch. Each trainer calls a clone of its own, in the same order on any number of threads.
pub trait StepFunction<T>: Send {
    /// A result for each of `steps`, which are of different environments.
    fn call(&mut self, steps: &[Step]) -> FunctionResult<Vec<T>>;

    /// Its state, of up to 1 GiB. It is taken after each rollout, and checkpoints keep it.
    fn save(&self) -> FunctionResult<Vec<u8>> {
        Ok(Vec::new())
    }

    /// Goes back to a saved state, when a run resumes or a rollout is taken back.
    fn restore(&mut self, _state: &[u8]) -> FunctionResult<()> {
        Ok(())
    }
}

impl<T, F: Fn(&Step) -> FunctionResult<T> + Send> StepFunction<T> for F {
    fn call(&mut self, steps: &[Step]) -> FunctionResult<Vec<T>> {
        steps.iter().map(self).collect()
    }
}

pub(super) type MakeFunction<T> = Arc<dyn Fn() -> Box<dyn StepFunction<T>> + Send + Sync>;

/// Which functions an agent was trained with.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct FunctionNames {
    /// The intrinsic rewards, in alphabetical order.
    pub rewards: Vec<String>,
    /// Whether it had a captioner of the user's.
    pub captioner: bool,
}

impl FunctionNames {
    /// Each in words, such as `the intrinsic reward novelty`.
    pub fn describe(&self) -> Vec<String> {
        let rewards = self.rewards.iter().map(|name| format!("the intrinsic reward {name}"));
        rewards.chain(self.captioner.then(|| "a custom captioner".into())).collect()
    }

    pub(crate) fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// Refuses to train further with other functions.
    pub(crate) fn require_same(&self, now: &Self) -> Result<()> {
        let list = |names: &Self| match names.is_empty() {
            true => "no intrinsic reward or captioner".into(),
            false => names.describe().join(" and "),
        };
        Error::require(self == now, || {
            format!(
                "the run was trained with {}, and is now given {}; give it the same, or train in another folder",
                list(self),
                list(now)
            )
        })
    }
}

impl Task {
    /// Adds an intrinsic reward, which every learner gets with the environment's, in the same units.
    ///
    /// It is called only in training, is logged as `intrinsic/NAME`, and is in no reported return. A run refuses to
    /// resume without it. A task has up to 16, whose names are 1 to 40 ASCII letters, digits, `_` and `-`. A second one
    /// of the same name replaces the first.
    pub fn with_reward(mut self, name: &str, reward: impl StepFunction<f32> + Clone + Sync + 'static) -> Self {
        self.rewards.insert(name.into(), Arc::new(move || Box::new(reward.clone())));
        self
    }

    /// Captions each training step of a guided agent in free text. A step that gets `None` keeps the built-in caption.
    ///
    /// r_LLM is the cosine of the caption's embedding with the goal's, where that is above
    /// `language.caption_threshold`. The step counts as the deed that is nearest to its caption by the same test, or as
    /// none, in place of those that the environment reports. v_inv learns that deed, or under `model.regress_language`
    /// the embedding itself. Scores count only the environment's deeds. A run refuses to resume without the captioner.
    ///
    /// Embeddings are kept whole, whatever `language.compress` says. A caption is cut to 256 bytes, and after 8,192
    /// distinct captions and goals a new one counts as the nearest known one.
    pub fn with_captioner(self, captioner: impl StepFunction<Option<String>> + Clone + Sync + 'static) -> Self {
        Self { captioner: Some(Arc::new(move || Box::new(captioner.clone()))), ..self }
    }

    /// The names of its functions, checked.
    pub(crate) fn function_names(&self) -> Result<FunctionNames> {
        let count = self.rewards.len();
        Error::require(count <= MOST_REWARDS, || format!("{count} intrinsic rewards are more than {MOST_REWARDS}"))?;
        for name in self.rewards.keys() {
            let is_plain = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte));
            Error::require(is_plain && (1..=LONGEST_NAME).contains(&name.len()), || {
                format!(
                    "an intrinsic reward's name must be 1 to {LONGEST_NAME} ASCII letters, digits, _ and -, not {:?}",
                    format!("{name:.60}")
                )
            })?;
        }
        Ok(FunctionNames { rewards: self.rewards.keys().cloned().collect(), captioner: self.captioner.is_some() })
    }
}

/// A function with what errors call it.
struct Named<T>(String, Box<dyn StepFunction<T>>);

impl<T> Named<T> {
    fn error(&self, cause: impl Into<Box<dyn std::error::Error + Send + Sync>>) -> Error {
        Error::Function { name: self.0.clone(), source: cause.into() }
    }

    fn call(&mut self, steps: &[Step]) -> Result<Vec<T>> {
        let results = self.1.call(steps).map_err(|cause| self.error(cause))?;
        if results.len() != steps.len() {
            return Err(self.error(format!("it gave {} results for {} steps", results.len(), steps.len())));
        }
        Ok(results)
    }

    fn save(&self) -> Result<Value> {
        let state = self.1.save().map_err(|cause| self.error(cause))?;
        if state.len() > MOST_STATE { Err(self.error("its state is over 1 GiB")) } else { Ok(Value::Bytes(state)) }
    }

    fn restore(&mut self, state: Option<&Value>) -> Result<()> {
        let state = state.and_then(Value::as_bytes).ok_or_else(|| self.error("the checkpoint lacks its state"))?;
        self.1.restore(state).map_err(|cause| self.error(cause))
    }
}

/// One trainer's copies of a task's functions.
#[derive(Default)]
pub(super) struct Functions {
    rewards: Vec<Named<f32>>,
    captioner: Option<Named<Option<String>>>,
}

impl Functions {
    pub fn of(task: &Task) -> Self {
        let reward = |(name, make): (_, &MakeFunction<f32>)| Named(format!("the intrinsic reward {name}"), make());
        Self {
            rewards: task.rewards.iter().map(reward).collect(),
            captioner: task.captioner.as_ref().map(|make| Named(CAPTIONER.into(), make())),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.rewards.is_empty() && self.captioner.is_none()
    }

    /// Gives the `shown` steps that follow an action their rewards and captions. `steps` are those in full.
    pub fn apply(&mut self, steps: &[Step], shown: &mut [Option<TimeStep>]) -> Result<()> {
        if steps.is_empty() {
            return Ok(());
        }
        let mut taken: Vec<_> = shown.iter_mut().flatten().filter(|step| step.outcome.is_some()).collect();
        for function in &mut self.rewards {
            for (step, reward) in taken.iter_mut().zip(function.call(steps)?) {
                if !reward.is_finite() {
                    return Err(function.error(format!("it gave {reward}, which is not a finite number")));
                }
                step.intrinsic.push(reward);
            }
        }
        if let Some(function) = &mut self.captioner {
            taken.iter_mut().zip(function.call(steps)?).for_each(|(step, caption)| step.caption = caption);
        }
        Ok(())
    }

    pub fn save(&self) -> Result<Vec<Value>> {
        self.rewards.iter().map(Named::save).chain(self.captioner.iter().map(Named::save)).collect()
    }

    pub fn restore(&mut self, states: &[Value]) -> Result<()> {
        let mut states = states.iter();
        self.rewards.iter_mut().try_for_each(|function| function.restore(states.next()))?;
        self.captioner.iter_mut().try_for_each(|function| function.restore(states.next()))
    }
}
