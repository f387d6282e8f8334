//! A weak control: any useful goal.

use std::collections::BTreeMap;

use plan_verify::Verifier;
use rand::SeedableRng;
use rand::seq::SliceRandom;
use rand_pcg::Pcg64;

use super::counts::{Counts, load_state, save_state};
use super::{Guide, GuideError, Scene};

const STATE_FORMAT: &str = "random guide, version 1";

/// Draws uniformly, without replacement, from [`Domain::useful`](plan_verify::Domain::useful).
pub(super) struct RandomGuide {
    verifier: Verifier,
    goals: usize,
    rng: Pcg64,
    counts: Counts,
}

impl RandomGuide {
    pub fn new(verifier: Verifier, goals: usize, seed: u64) -> Self {
        Self { verifier, goals, rng: Pcg64::seed_from_u64(seed), counts: Counts::default() }
    }
}

impl Guide for RandomGuide {
    fn advise(&mut self, scenes: &[Scene]) -> Result<Vec<Vec<String>>, GuideError> {
        let advise = |scene: &Scene| {
            let state = scene.state();
            let mut useful = self.verifier.domain().useful(&state);
            let (drawn, _) = useful.partial_shuffle(&mut self.rng, self.goals);
            let goals: Vec<String> = drawn.iter().map(|goal| goal.phrase()).collect();
            self.counts.add_useful(goals.len());
            goals
        };
        Ok(scenes.iter().map(advise).collect())
    }

    fn counts(&self) -> BTreeMap<String, f64> {
        self.counts.to_map_as("source_random")
    }

    fn set_verifier(&mut self, verifier: &Verifier) {
        self.verifier = verifier.clone();
    }

    fn save(&self) -> Vec<u8> {
        save_state(STATE_FORMAT, &(&self.rng, &self.counts))
    }

    fn restore(&mut self, state: &[u8]) -> Result<(), GuideError> {
        let (rng, counts) = load_state(STATE_FORMAT, state)?;
        self.rng = rng;
        self.counts = counts;
        Ok(())
    }
}
