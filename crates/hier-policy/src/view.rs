//! What a policy is given: its shape once, and a view and options at each step.

use candle_core::Tensor;
use fused_nn::{InputShape, Inputs, Pass};

use crate::{Error, PolicyConfig, Result};

/// What a policy reads and does.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct PolicyShape {
    /// The number of discrete actions, or the dimensions of a continuous one.
    pub actions: usize,
    /// Actions are drawn from a Gaussian whose mean lies in (-1, 1), instead of being one-hot.
    pub continuous: bool,
    /// The observation; it may be empty.
    pub observation: InputShape,
    /// The width of the state, in which the manager's goals live; zero for none.
    pub state: usize,
    /// The embedding that stands for no goal from the guide, and so its width; empty for no guide.
    pub no_goal: Vec<f32>,
    /// The fixed strength of each of [`View::action_priors`]. Each has a learned gate, which is added to it.
    pub action_priors: Vec<f32>,
    /// The name and weight of each reward stream besides the task's and the guide's. Each gets a value head.
    pub streams: Vec<(String, f32)>,
}

impl PolicyShape {
    /// A policy with `actions` discrete actions and no inputs yet.
    pub fn new(actions: usize) -> Self {
        Self {
            actions,
            continuous: false,
            observation: InputShape::default(),
            state: 0,
            no_goal: Vec::new(),
            action_priors: Vec::new(),
            streams: Vec::new(),
        }
    }

    /// The inputs of a network that reads the observation, the state and `more` numbers.
    pub(crate) fn inputs(&self, more: usize) -> InputShape {
        let mut inputs = self.observation.clone();
        inputs.dense += self.state + more;
        inputs
    }

    pub(crate) fn check(&self, view: &View) -> Result<()> {
        Error::require(view.action_mask.is_none() || !self.continuous, || "a mask needs discrete actions".into())?;
        Error::same_shape("the view's action priors", &[view.action_priors.len()], &[self.action_priors.len()])?;
        for prior in &view.action_priors {
            Error::same_shape("an action prior", prior.dims(), &[view.rows()?, self.actions])?;
        }
        let parts = [
            ("a state", view.state.is_some(), self.state > 0),
            ("a guide's goal", view.guide.is_some(), !self.no_goal.is_empty()),
        ];
        parts.into_iter().try_for_each(|(part, given, wanted)| {
            Error::require(given == wanted, || format!("a view must have {part} exactly if the policy's shape does"))
        })
    }
}

/// A batch of situations, one to a row, with the parts that the [`PolicyShape`] names.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct View {
    /// The observation.
    pub observation: Inputs,
    /// The state.
    pub state: Option<Tensor>,
    /// The embedding of the guide's goal.
    pub guide: Option<Tensor>,
    /// `[rows, actions]` each. A discrete prior, times its strength, is added to the logits. A continuous one is an
    /// action: at a strength of one, an untrained worker's mean is that action, and the larger it is, the less the noise.
    pub action_priors: Vec<Tensor>,
    /// `[rows, actions]`: one for the discrete actions that the worker may take, if it may not take all.
    pub action_mask: Option<Tensor>,
}

impl View {
    /// A view of the state alone.
    pub fn of_state(state: &Tensor) -> Self {
        Self { state: Some(state.clone()), ..Self::default() }
    }

    pub(crate) fn rows(&self) -> Result<usize> {
        Ok(self.state.as_ref().or(self.guide.as_ref()).map_or(Ok(self.observation.rows()), |part| part.dim(0))?)
    }

    /// A network's inputs: the observation, then the state, `guide` and `goal`, each times its input gain.
    pub(crate) fn inputs(
        &self,
        config: &PolicyConfig,
        guide: Option<&Tensor>,
        goal: Option<&Tensor>,
        pass: &Pass,
    ) -> Result<Inputs> {
        let parts = [(self.state.as_ref(), config.state_scale), (guide, config.guide_scale), (goal, config.goal_scale)];
        let scaled = parts.into_iter().filter_map(|(part, gain)| Some(part? * f64::from(gain)));
        let scaled = scaled.collect::<Result<Vec<_>, _>>()?;
        self.observation.with(&scaled.iter().collect::<Vec<_>>(), pass)
    }
}

/// Which rows get a new goal from the manager.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub enum Renew<'a> {
    /// None: the worker keeps its goal.
    #[default]
    Keep,
    /// All: a segment ends here and the next begins.
    All,
    /// Those where this column is one, so that each row has segments of its own lengths.
    Rows(&'a Tensor),
}

/// What the manager is to do in a step. A policy without a hierarchy ignores it.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct ActOptions<'a> {
    /// The goal states in force. With none, all rows get a goal.
    pub goal: Option<&'a Tensor>,
    /// Which rows get a new one.
    pub renew: Renew<'a>,
    /// A column that is one where the manager is shown no goal from the guide, to train Eq. 8's empty branch.
    pub hide_guide: Option<&'a Tensor>,
    /// λ of Eq. 8; zero turns classifier-free guidance off.
    pub guidance_scale: f32,
    /// The worker takes its likeliest action instead of drawing one, with or without a hierarchy.
    pub greedy: bool,
}

/// `new` in the rows where the column `mask` is one, and `old` elsewhere.
pub(crate) fn blend(mask: &Tensor, new: &Tensor, old: &Tensor, pass: &Pass) -> Result<Tensor> {
    pass.add(&pass.scale_rows(new, mask)?, &pass.scale_rows(old, &mask.affine(-1.0, 1.0)?)?)
}
