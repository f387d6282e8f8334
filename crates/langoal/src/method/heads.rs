//! Training the heads that predict from the percept what the environment and the guide give: masks and goals.

use std::collections::VecDeque;

use candle_core::{Device, Tensor};
use fused_nn::{Generator, Inputs, NamedTensors, Optimizer, OptimizerConfig, generator, to_vec};
use hier_policy::Metrics;
use rand::Rng;

use super::Collected;
use crate::Result;
use crate::agent::{Agent, Classifier};

const RATE: f32 = 2e-3;
/// The optimizer's steps for each fresh rollout.
const UPDATES: usize = 4;
/// A batch holds `ROWS` steps from each of `DRAWS` rollouts.
const DRAWS: usize = 32;
const ROWS: usize = 4;
/// The replay's limits. The steps of one rollout are so alike that, from it alone, a head forgets the rare goals.
const MOST_ROLLOUTS: usize = 64;
const MOST_BYTES: usize = 24 << 20;

/// Steps with their targets.
struct Examples {
    inputs: Inputs,
    /// For each step, the goal and then any mask.
    targets: Vec<u8>,
}

impl Examples {
    fn of(agent: &Agent, collected: &Collected) -> Result<Self> {
        let seen = &collected.seen[1..];
        let width = if agent.networks.mask_head.is_some() { agent.spec.actions } else { 0 };
        let mut rows = Vec::new();
        let mut targets = Vec::new();
        for (t, own) in seen.iter().enumerate() {
            let flags = own.action_mask.as_ref().map(to_vec::<f32>).transpose()?;
            let flags = flags.unwrap_or_else(|| vec![1.0; own.goals.len() * width]);
            // At an episode's last step, the goal and the mask mean nothing.
            for (row, &goal) in own.goals.iter().enumerate().filter(|&(row, _)| !own.transitions[row].last) {
                rows.push((t * own.goals.len() + row) as u32);
                targets.push(goal as u8);
                targets.extend(flags[row * width..][..width].iter().map(|&flag| flag as u8));
            }
        }
        let inputs = Inputs::stack(seen.iter().map(|seen| &seen.head_inputs))?;
        Ok(Self { inputs: if rows.is_empty() { Inputs::default() } else { inputs.select(&rows)? }, targets })
    }

    fn rows_of_targets(&self) -> std::slice::Chunks<'_, u8> {
        self.targets.chunks(self.targets.len() / self.inputs.rows())
    }

    fn bytes(&self) -> usize {
        let parts = [&self.inputs.codes, &self.inputs.dense, &self.inputs.image].into_iter().flatten();
        parts.map(|part| part.elem_count() * part.dtype().size_in_bytes()).sum()
    }
}

fn stored_name(rollout: usize, part: &str) -> String {
    format!("head_replay.{rollout}.{part}")
}

/// The optimizers of the v head and of the mask head, where the agent has them, and the latest rollouts.
pub(super) struct HeadLearner {
    optimizers: [Option<Optimizer>; 2],
    replay: VecDeque<Examples>,
}

impl HeadLearner {
    pub fn new(agent: &Agent) -> Result<Self> {
        let config = OptimizerConfig { rate: RATE, ..agent.config.policy.worker.optimizer.clone() };
        let optimizer = |head: &Option<Classifier>| head.as_ref().map(|head| Optimizer::new(&head.params, &config));
        let optimizers =
            [optimizer(&agent.networks.goal_head).transpose()?, optimizer(&agent.networks.mask_head).transpose()?];
        Ok(Self { optimizers, replay: VecDeque::new() })
    }

    pub fn learn(&mut self, agent: &Agent, collected: &Collected, rate_scale: f32) -> Result<Metrics> {
        let mut metrics = Metrics::new();
        let Some(steps) = self.optimizers.iter().flatten().next().map(Optimizer::steps) else { return Ok(metrics) };
        let fresh = Examples::of(agent, collected)?;
        if fresh.targets.is_empty() {
            return Ok(metrics);
        }
        let most = (MOST_BYTES / fresh.bytes()).clamp(1, MOST_ROLLOUTS);
        self.replay.push_back(fresh);
        self.replay.drain(..self.replay.len().saturating_sub(most));

        let mut rng = generator(agent.config.seed, &format!("heads {steps}"));
        let heads =
            [("goal", &agent.networks.goal_head, 0..1), ("mask", &agent.networks.mask_head, 1..1 + agent.spec.actions)];
        for _ in 0..UPDATES {
            let batch = self.sample(&mut rng)?;
            for ((name, head, columns), optimizer) in heads.iter().zip(&mut self.optimizers) {
                let (Some(head), Some(optimizer)) = (head, optimizer) else { continue };
                let targets = batch.rows_of_targets().flat_map(|row| &row[columns.clone()]).copied().collect();
                let (grads, loss) = head.gradients(&batch.inputs, targets)?;
                optimizer.step(&[grads], rate_scale)?;
                metrics.insert(format!("{name}_head/loss"), loss);
            }
        }
        Ok(metrics)
    }

    fn sample(&self, rng: &mut Generator) -> Result<Examples> {
        let mut inputs = Vec::new();
        let mut targets = Vec::new();
        for _ in 0..DRAWS {
            let own = &self.replay[rng.random_range(0..self.replay.len() as u32) as usize];
            let rows = [(); ROWS].map(|()| rng.random_range(0..own.inputs.rows() as u32));
            inputs.push(own.inputs.select(&rows)?);
            targets.extend(rows.iter().filter_map(|&row| own.rows_of_targets().nth(row as usize)).flatten());
        }
        Ok(Examples { inputs: Inputs::stack(&inputs)?, targets })
    }

    /// The optimizers' moments and the replay.
    pub fn tensors(&self) -> Result<NamedTensors> {
        let mut tensors = NamedTensors::new();
        for optimizer in self.optimizers.iter().flatten() {
            tensors.extend(optimizer.tensors()?);
        }
        for (rollout, Examples { inputs, targets }) in self.replay.iter().enumerate() {
            let targets = &Some(Tensor::new(targets.as_slice(), &Device::Cpu)?);
            let parts =
                [("codes", &inputs.codes), ("dense", &inputs.dense), ("image", &inputs.image), ("targets", targets)];
            tensors
                .extend(parts.into_iter().filter_map(|(name, part)| Some((stored_name(rollout, name), part.clone()?))));
        }
        Ok(tensors)
    }

    pub fn load(&mut self, tensors: &NamedTensors, device: &Device) -> Result<()> {
        self.optimizers.iter_mut().flatten().try_for_each(|optimizer| optimizer.load(tensors))?;
        self.replay.clear();
        while let Some(targets) = tensors.get(&stored_name(self.replay.len(), "targets")) {
            let part = |name| {
                tensors.get(&stored_name(self.replay.len(), name)).map(|part| part.to_device(device)).transpose()
            };
            let inputs = Inputs::new(part("codes")?, part("dense")?, part("image")?);
            self.replay.push_back(Examples { inputs, targets: to_vec(targets)? });
        }
        Ok(())
    }
}
