//! What the policies learn from in an update: rollouts that are imagined from replayed states.

use fused_nn::{Generator, Inputs, Pass};
use hier_policy::{Experience, Policy, Replayed, View};
use rssm::{Posterior, State, Transition};

use crate::Result;
use crate::agent::Agent;
use crate::play::imagine;

/// Rollouts from `states`, which `transitions` led to, with each level's rewards and returns.
pub(super) fn experiences(
    agent: &Agent,
    policy: &Policy,
    states: &State,
    transitions: &[Transition],
    rng: &mut Generator,
) -> Result<Vec<Experience>> {
    let train = &agent.config.train;
    // On the CPU a few dozen shares keep the threads busy, and large ones multiply faster. A GPU takes them whole.
    let shard = if agent.backend().is_fused() { train.shard.max(train.starts.div_ceil(32)) } else { usize::MAX };
    let weight = if train.worker_real { train.imagined_weight } else { 1.0 };
    agent.backend().sharded(transitions.len(), shard, rng, |range, rng| {
        let start = states.select(&range.clone().map(|row| row as u32).collect::<Vec<_>>())?;
        let rollout = imagine(agent, start, &transitions[range], rng)?;
        Ok(policy.experience(&rollout, train.imagined.lambda, rng)?.with_worker_weight(weight))
    })
}

/// The last steps of each sequence, for the critic's loss on replay, and the rollouts that are imagined from them.
///
/// As in DreamerV3, the sequences share `train.starts` equally. The loss needs two steps of each.
pub(super) fn replayed(
    agent: &Agent,
    policy: &Policy,
    posterior: &Posterior,
    pass: &Pass,
    rng: &mut Generator,
) -> Result<(Replayed, Vec<Experience>)> {
    let train = &agent.config.train;
    let steps = train.starts.div_ceil(train.batch).max(2).min(train.length);
    let rows = (train.length - steps) * posterior.sequences..posterior.transitions.len();
    let deter = pass.rows(&posterior.states.deter, rows.clone())?;
    let stoch = pass.rows(&posterior.states.stoch, rows.clone())?;
    let transitions = &posterior.transitions[rows.clone()];

    let living: Vec<u32> = (0..transitions.len() as u32).filter(|&row| !transitions[row as usize].terminal).collect();
    let starts: Vec<Transition> = living.iter().map(|&row| transitions[row as usize].clone()).collect();
    let states = State::new(deter.detach(), stoch.detach(), Inputs::default()).select(&living)?;
    let imagined = experiences(agent, policy, &states, &starts, rng)?;

    let mut replayed = Replayed::default();
    replayed.view = View::of_state(&deter);
    replayed.view.observation.dense = Some(stoch);
    replayed.sequences = posterior.sequences;
    replayed.rewards = posterior.rewards[rows].into();
    replayed.terminal = transitions.iter().map(|transition| transition.terminal).collect();
    replayed.first = transitions.iter().map(|transition| transition.first).collect();
    replayed.imagined_returns = vec![0.0; transitions.len()];
    for (&row, &value) in living.iter().zip(imagined.iter().flat_map(Experience::start_returns)) {
        replayed.imagined_returns[row as usize] = value;
    }
    Ok((replayed, imagined))
}
