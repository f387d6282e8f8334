//! The networks of one level: an actor, and a value head for each reward.

use candle_core::Tensor;
use fused_nn::{InputShape, Inputs, Linear, Mlp, Noise, Params, Pass, Stem, TwoHot};

use crate::head::ActionHead;
use crate::{LevelConfig, Result};

/// Taken from the logit of an action that is not allowed.
const MASK_PENALTY: f64 = 40.0;

/// A first layer and a residual stack on it.
pub(crate) struct Trunk {
    stem: Stem,
    rest: Option<Mlp>,
}

impl Trunk {
    pub fn new(params: &Params, shape: &InputShape, hidden: usize, layers: usize) -> Result<Self> {
        let rest = || Mlp::new(params, hidden, hidden, layers - 1);
        let stem = Stem::new(&params.scope("stem"), shape, hidden)?;
        Ok(Self { stem, rest: (layers > 1).then(rest).transpose()? })
    }

    pub fn forward(&self, inputs: &Inputs, pass: &Pass) -> Result<Tensor> {
        let first = self.stem.forward(inputs, pass)?;
        let Some(rest) = &self.rest else { return Ok(first) };
        pass.add(&rest.forward(&first, pass)?, &first)
    }
}

pub(crate) struct Critic {
    trunk: Trunk,
    head: Linear,
}

impl Critic {
    pub fn new(params: &Params, config: &LevelConfig, shape: &InputShape, streams: usize) -> Result<Self> {
        let trunk = Trunk::new(params, shape, config.hidden, config.layers)?;
        Ok(Self { trunk, head: Linear::scaled(&params.scope("values"), config.hidden, streams * config.bins, 0.0)? })
    }

    pub fn forward(&self, inputs: &Inputs, pass: &Pass) -> Result<Tensor> {
        self.head.forward(&self.trunk.forward(inputs, pass)?, pass)
    }
}

/// What an actor reads.
#[derive(Clone, Debug)]
pub(crate) struct ActorInputs {
    pub features: Inputs,
    pub action_priors: Vec<Tensor>,
    /// One for the actions that may be taken, if not all may.
    pub action_mask: Option<Tensor>,
}

impl ActorInputs {
    pub fn stack(batches: &[&Self]) -> Result<Self> {
        let stack = |part: &dyn Fn(&Self) -> Option<&Tensor>| {
            let parts: Option<Vec<&Tensor>> = batches.iter().map(|batch| part(batch)).collect();
            parts.map(|parts| Tensor::cat(&parts, 0)).transpose()
        };
        let priors = 0..batches.first().map_or(0, |batch| batch.action_priors.len());
        let priors = priors.filter_map(|index| stack(&|batch| batch.action_priors.get(index)).transpose());
        Ok(Self {
            features: Inputs::stack(batches.iter().map(|batch| &batch.features))?,
            action_priors: priors.collect::<Result<_, _>>()?,
            action_mask: stack(&|batch| batch.action_mask.as_ref())?,
        })
    }

    pub fn select(&self, rows: &[u32]) -> Result<Self> {
        let select = |part| select_rows(part, rows);
        Ok(Self {
            features: self.features.select(rows)?,
            action_priors: self.action_priors.iter().map(select).collect::<Result<_>>()?,
            action_mask: self.action_mask.as_ref().map(select).transpose()?,
        })
    }
}

pub(crate) fn select_rows(matrix: &Tensor, rows: &[u32]) -> Result<Tensor> {
    Ok(matrix.contiguous()?.index_select(&Tensor::new(rows, matrix.device())?, 0)?)
}

/// What a level did in one step, kept to learn from.
#[derive(Clone, Debug)]
pub(crate) struct Decision {
    pub inputs: ActorInputs,
    pub distribution: Tensor,
    pub action: Tensor,
    pub log_prob: Tensor,
    pub value_logits: Tensor,
}

/// A level's reward streams, and how they map to its value heads.
pub(crate) struct Streams {
    /// The name and weight of each. The task's comes first.
    pub named: Vec<(String, f32)>,
    /// The weighted rewards are added, and share one value head.
    pub summed: bool,
}

impl Streams {
    /// The weight of each value head's advantage.
    pub fn head_weights(&self) -> Vec<f32> {
        if self.summed { vec![1.0] } else { self.named.iter().map(|(_, weight)| *weight).collect() }
    }

    /// Each value head's rewards, from each stream's.
    pub fn head_rewards(&self, rewards: Vec<Vec<f32>>) -> Vec<Vec<f32>> {
        if !self.summed {
            return rewards;
        }
        let total = |at: usize| rewards.iter().zip(&self.named).map(|(stream, (_, weight))| stream[at] * weight).sum();
        vec![(0..rewards[0].len()).map(total).collect()]
    }
}

pub(crate) struct ActorCritic {
    pub config: LevelConfig,
    pub shape: InputShape,
    pub streams: Streams,
    pub head: ActionHead,
    pub bins: TwoHot,
    critic: Critic,
    own_trunk: Option<Trunk>,
    actor: Linear,
    /// Each action prior's gate and fixed strength.
    priors: Vec<(Linear, f32)>,
}

impl ActorCritic {
    pub fn new(
        params: &Params,
        config: &LevelConfig,
        shape: InputShape,
        head: ActionHead,
        streams: Streams,
        action_priors: &[f32],
    ) -> Result<Self> {
        let actor = params.scope("actor");
        let gate = |(index, &strength): (usize, &f32)| {
            let name = if index == 0 { "gate".into() } else { format!("gate{index}") };
            Ok((Linear::scaled(&actor.scope(name), config.hidden, 1, 0.01)?, strength))
        };
        Ok(Self {
            config: config.clone(),
            bins: TwoHot::new(config.bins, config.bin_range, params.backend())?,
            critic: Critic::new(&params.scope("critic"), config, &shape, streams.head_weights().len())?,
            own_trunk: (!config.shared)
                .then(|| Trunk::new(&actor, &shape, config.hidden, config.layers))
                .transpose()?,
            actor: Linear::scaled(&actor, config.hidden, head.outputs(), 0.01)?,
            priors: action_priors.iter().enumerate().map(gate).collect::<Result<_>>()?,
            shape,
            head,
            streams,
        })
    }

    /// The logits of the action and of the values.
    pub fn forward(&self, inputs: &ActorInputs, pass: &Pass) -> Result<(Tensor, Tensor)> {
        let hidden = self.critic.trunk.forward(&inputs.features, pass)?;
        let own = self.own_trunk.as_ref().map(|trunk| trunk.forward(&inputs.features, pass)).transpose()?;
        let actor_hidden = own.as_ref().unwrap_or(&hidden);
        let mut logits = self.actor.forward(actor_hidden, pass)?;
        for ((gate, fixed), prior) in self.priors.iter().zip(&inputs.action_priors) {
            let strength = (gate.forward(actor_hidden, pass)? + f64::from(*fixed))?;
            logits = (logits + self.head.prior_outputs(prior)?.broadcast_mul(&strength)?)?;
        }
        if let Some(action_mask) = &inputs.action_mask {
            logits = (logits + action_mask.affine(MASK_PENALTY, -MASK_PENALTY)?)?;
        }
        Ok((logits, self.critic.head.forward(&hidden, pass)?))
    }

    /// The actor's outputs before any prior or mask.
    pub fn actor_outputs(&self, features: &Inputs, pass: &Pass) -> Result<Tensor> {
        self.actor.forward(&self.own_trunk.as_ref().unwrap_or(&self.critic.trunk).forward(features, pass)?, pass)
    }

    pub fn value_logits(&self, features: &Inputs, pass: &Pass) -> Result<Tensor> {
        self.critic.forward(features, pass)
    }

    /// The expected values in `logits`, as a column for each value head.
    pub fn values(&self, logits: &Tensor) -> Result<Vec<Vec<f32>>> {
        let heads = logits.dim(1)? / self.config.bins;
        let means = self.bins.means(logits)?;
        Ok((0..heads).map(|head| means.iter().skip(head).step_by(heads).copied().collect()).collect())
    }

    /// Samples an action, or scores a `given` one.
    ///
    /// `unconditioned` holds the inputs without the guide's goal and the scale, for classifier-free guidance.
    pub fn decide(
        &self,
        inputs: ActorInputs,
        unconditioned: Option<(&ActorInputs, f32)>,
        given: Option<&Tensor>,
        noise: &Noise,
        pass: &Pass,
    ) -> Result<Decision> {
        let (mut logits, value_logits) = self.forward(&inputs, pass)?;
        if let Some((without, scale)) = unconditioned {
            logits = crate::maths::guided_logits(&logits, &self.forward(without, pass)?.0, scale)?;
        }
        let distribution = self.head.distribution(&logits, pass)?;
        let action = match given {
            Some(action) => action.clone(),
            None => self.head.sample(&distribution, noise, pass)?,
        };
        let log_prob = self.head.log_prob(&distribution, &action, pass)?;
        Ok(Decision { inputs, distribution, action, log_prob, value_logits })
    }
}
