//! Training the heads that predict from the percept what the environment and the guide give: masks and goals.

use fused_nn::{Inputs, Optimizer, OptimizerConfig, to_vec};
use hier_policy::Metrics;

use super::Collected;
use crate::Result;
use crate::agent::{Agent, Classifier};

const RATE: f32 = 2e-3;
/// The optimizer's steps on each fresh rollout.
const MINIBATCHES: usize = 4;

/// The optimizers of the v head and of the mask head, where the agent has them.
pub(super) struct HeadLearner(pub [Option<Optimizer>; 2]);

impl HeadLearner {
    pub fn new(agent: &Agent) -> Result<Self> {
        let config = OptimizerConfig { rate: RATE, ..agent.config.policy.worker.optimizer.clone() };
        let optimizer = |head: &Option<Classifier>| head.as_ref().map(|head| Optimizer::new(&head.params, &config));
        Ok(Self([optimizer(&agent.networks.goal_head).transpose()?, optimizer(&agent.networks.mask_head).transpose()?]))
    }

    pub fn learn(&mut self, agent: &Agent, collected: &Collected, rate_scale: f32) -> Result<Metrics> {
        let mut metrics = Metrics::new();
        if self.0.iter().all(Option::is_none) {
            return Ok(metrics);
        }
        let seen = &collected.seen[1..];
        let inputs = Inputs::stack(seen.iter().map(|seen| &seen.head_inputs))?;
        let goals: Vec<u8> = seen.iter().flat_map(|seen| &seen.goals).map(|&goal| goal as u8).collect();
        let mut masks: Vec<u8> = Vec::new();
        for own in seen.iter().filter(|_| agent.networks.mask_head.is_some()) {
            let flags = own.action_mask.as_ref().map(to_vec::<f32>).transpose()?;
            let flags = flags.unwrap_or_else(|| vec![1.0; own.goals.len() * agent.spec.actions]);
            masks.extend(flags.into_iter().map(|flag| flag as u8));
        }
        // At an episode's last step, the goal and the mask mean nothing.
        let transitions = seen.iter().flat_map(|seen| &seen.transitions);
        let rows: Vec<u32> = (0..).zip(transitions).filter(|(_, own)| !own.last).map(|(row, _)| row).collect();

        let heads = [("goal", &agent.networks.goal_head, goals), ("mask", &agent.networks.mask_head, masks)];
        for ((name, head, targets), optimizer) in heads.into_iter().zip(&mut self.0) {
            let (Some(head), Some(optimizer)) = (head, optimizer) else { continue };
            let width = targets.len() / inputs.rows();
            for rows in rows.chunks(rows.len().div_ceil(MINIBATCHES).max(1)) {
                let own = rows.iter().flat_map(|&row| &targets[row as usize * width..][..width]).copied().collect();
                let (grads, loss) = head.gradients(&inputs.select(rows)?, own)?;
                optimizer.step(&[grads], rate_scale)?;
                metrics.entry(format!("{name}_head/loss")).or_insert(loss);
            }
        }
        Ok(metrics)
    }
}
