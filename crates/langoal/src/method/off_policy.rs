//! What an action critic learns from: replayed steps, at their posterior states.

use candle_core::Tensor;
use hier_policy::Transitions;
use rssm::Batch;

use crate::Result;
use crate::agent::Agent;
use crate::perception::ImaginedPerception;

/// The transitions in a block on the CPU. Its activations stay in the cache, and each thread gets some blocks.
const BLOCK: usize = 128;

pub(super) fn transitions(agent: &Agent, batch: &Batch) -> Result<Vec<Transitions>> {
    let perception = ImaginedPerception::new(agent, 0);
    let length = agent.config.train.length;
    let mut blocks = Vec::new();
    for (states, data) in batch.sequences()? {
        let count = data.rewards.len() / length;
        let size = if agent.backend().is_fused() { BLOCK.div_ceil(length) } else { count };
        for sequences in Vec::from_iter(0..count).chunks(size) {
            let at_step = |step: usize| sequences.iter().map(move |sequence| (step * count + sequence) as u32);
            let rows: Vec<u32> = (0..=length).flat_map(at_step).collect();
            let taken = &rows[..length * sequences.len()];
            let reward = |&row: &u32| if data.first[row as usize] { f32::NAN } else { data.rewards[row as usize] };
            blocks.push(Transitions {
                view: agent.worker_view(perception.percept(&states.select(&rows)?, None), None, &[])?,
                actions: data.actions.index_select(&Tensor::new(taken, data.actions.device())?, 0)?,
                rewards: taken.iter().map(reward).collect(),
                terminal: taken.iter().map(|&row| data.terminal[row as usize]).collect(),
            });
        }
    }
    Ok(blocks)
}
