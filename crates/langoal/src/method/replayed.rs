//! DreamerV3's critic loss on replayed sequences.

use fused_nn::{Generator, Inputs, Pass};
use hier_policy::{Experience, Policy, Replayed, View};
use rssm::{Posterior, State, Transition};

use super::learn::experiences;
use crate::Result;
use crate::agent::Agent;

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
    let (imagined, _) = experiences(agent, policy, &states, &starts, rng)?;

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
