//! Teaching the manager in hindsight: a state in which a deed happened is a goal state for that deed.

use candle_core::Tensor;
use fused_nn::Generator;
use hier_policy::View;
use rand::Rng;
use rssm::Batch;

use crate::Result;
use crate::agent::Agent;
use crate::perception::ImaginedPerception;

/// How many states are relabelled in an update.
const ROWS: usize = 64;

/// What the manager would have read in some states of `batch`, had the guide asked for one of its deeds; and the
/// recurrent state at that deed. The two are drawn apart, so only the goal tells which deed it is. Some goals are
/// hidden, which teaches Eq. 8's empty branch the deeds in general.
pub(super) fn relabelled(agent: &Agent, batch: &Batch, rng: &mut Generator) -> Result<Option<(View, Tensor)>> {
    let (Some(model), Some(vocabulary)) = (&agent.networks.model, agent.vocabulary()) else { return Ok(None) };
    let at_deeds = batch.draw(ROWS, |transition| transition.events != 0, rng)?;
    let Some(((start, before), (end, after))) = batch.starts(ROWS, rng)?.zip(at_deeds) else { return Ok(None) };
    let goal = |events: u64| match rng.random::<f32>() < agent.config.language.hide {
        true => vocabulary.nothing(),
        false => events.trailing_zeros() as u16,
    };
    let goals: Vec<u16> = after.iter().map(|own| own.events).map(goal).collect();
    let embeddings = goals.iter().flat_map(|&goal| vocabulary.embedding(goal)).copied().collect();
    let embeddings = agent.backend().matrix(embeddings, goals.len())?;

    let mut perception = ImaginedPerception::new(agent, goals.len());
    let state = perception.observe(model, &start, None)?;
    let recall = model.recall_of(before.iter().map(|own| own.recall))?;
    let view = agent.worker_view(perception.percept(&state, recall.as_ref()), Some(embeddings), &goals)?;
    Ok(Some((view, end.deter)))
}
