//! From a network's outputs to a distribution over actions.

use candle_core::Tensor;
use fused_nn::{Backend, Categorical, Gaussian, Noise, Pass};

use crate::Result;

/// A continuous prior's action is scaled by this, which keeps the mean's tanh from saturating.
const MOST_PRIOR_MEAN: f64 = 0.95;
/// Taken from the logit of the deviation where a continuous prior is decided, in proportion to its action's size.
const PRIOR_NARROWING: f64 = 2.0;

pub(crate) enum ActionHead {
    /// `groups` one-hot choices among `classes`.
    Discrete {
        categorical: Categorical,
        groups: usize,
        classes: usize,
    },
    Continuous {
        gaussian: Gaussian,
        dims: usize,
    },
}

impl ActionHead {
    pub fn discrete(groups: usize, classes: usize, unimix: f32, backend: &Backend) -> Result<Self> {
        Ok(Self::Discrete { categorical: Categorical::new(classes, unimix, backend)?, groups, classes })
    }

    pub fn continuous(dims: usize) -> Result<Self> {
        Ok(Self::Continuous { gaussian: Gaussian::new(dims)?, dims })
    }

    /// The columns that the network must give.
    pub fn outputs(&self) -> usize {
        match self {
            Self::Discrete { groups, classes, .. } => groups * classes,
            Self::Continuous { dims, .. } => 2 * dims,
        }
    }

    /// The draws of noise that one sample takes.
    pub fn draws(&self) -> usize {
        match self {
            Self::Discrete { groups, .. } => *groups,
            Self::Continuous { dims, .. } => 2 * dims,
        }
    }

    /// What an action `prior` adds to the network's outputs at a strength of one.
    pub fn prior_outputs(&self, prior: &Tensor) -> Result<Tensor> {
        let Self::Continuous { .. } = self else { return Ok(prior.clone()) };
        let action = (prior.clamp(-1f32, 1f32)? * MOST_PRIOR_MEAN)?;
        let atanh = (((&action + 1.0)? / action.affine(-1.0, 1.0)?)?.log()? * 0.5)?;
        Ok(Tensor::cat(&[atanh, (action.abs()? * -PRIOR_NARROWING)?], 1)?)
    }

    /// Probabilities, or a Gaussian's moments.
    pub fn distribution(&self, outputs: &Tensor, pass: &Pass) -> Result<Tensor> {
        match self {
            Self::Discrete { categorical, .. } => categorical.probs(outputs, pass),
            Self::Continuous { gaussian, .. } => gaussian.moments(outputs, pass),
        }
    }

    pub fn sample(&self, distribution: &Tensor, noise: &Noise, pass: &Pass) -> Result<Tensor> {
        match self {
            Self::Discrete { categorical, .. } => categorical.sample(distribution, noise, pass),
            Self::Continuous { gaussian, .. } => gaussian.sample(distribution, noise),
        }
    }

    pub fn log_prob(&self, distribution: &Tensor, actions: &Tensor, pass: &Pass) -> Result<Tensor> {
        match self {
            Self::Discrete { categorical, .. } => categorical.log_prob(distribution, actions, pass),
            Self::Continuous { gaussian, .. } => gaussian.log_prob(distribution, actions),
        }
    }

    pub fn entropy(&self, distribution: &Tensor, pass: &Pass) -> Result<Tensor> {
        match self {
            Self::Discrete { categorical, .. } => categorical.entropy(distribution, pass),
            Self::Continuous { gaussian, .. } => gaussian.entropy(distribution),
        }
    }

    /// `entropy` on a scale from 0 at its least to 1 at its most.
    pub fn normalize_entropy(&self, entropy: f32) -> f32 {
        let [least, most] = match self {
            Self::Discrete { groups, classes, .. } => [0.0, *groups as f32 * (*classes.max(&2) as f32).ln()],
            Self::Continuous { gaussian, .. } => gaussian.entropy_range(),
        };
        (entropy - least) / (most - least)
    }
}
