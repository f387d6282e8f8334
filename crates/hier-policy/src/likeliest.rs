//! The likeliest action, for greedy play and in place of one that is not allowed.

use candle_core::Tensor;
use fused_nn::Pass;

use crate::Result;
use crate::actor_critic::{ActorCritic, Decision};
use crate::head::ActionHead;
use crate::view::blend;

impl ActorCritic {
    /// Gives the worker's `decision` the likeliest action: in every row if `greedy`, and else where it drew one that
    /// is not allowed. The uniform mixture leaves those a small chance.
    pub fn apply_mask(&self, decision: &mut Decision, greedy: bool, pass: &Pass) -> Result<()> {
        let Decision { inputs, distribution, action, log_prob, .. } = decision;
        *action = match &inputs.action_mask {
            _ if greedy => self.likeliest(distribution)?,
            Some(action_mask) => {
                let is_allowed = (&*action * action_mask)?.sum_keepdim(1)?;
                blend(&is_allowed, action, &self.likeliest(distribution)?, pass)?
            }
            None => return Ok(()),
        };
        *log_prob = self.head.log_prob(distribution, action, pass)?;
        Ok(())
    }

    fn likeliest(&self, distribution: &Tensor) -> Result<Tensor> {
        Ok(match self.head {
            ActionHead::Continuous { dims, .. } => distribution.narrow(1, 0, dims)?.contiguous()?,
            ActionHead::Discrete { classes, .. } => {
                let ids = Tensor::arange(0, classes as u32, distribution.device())?.unsqueeze(0)?;
                distribution.argmax_keepdim(1)?.broadcast_eq(&ids)?.to_dtype(distribution.dtype())?
            }
        })
    }
}
