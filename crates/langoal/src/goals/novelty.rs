//! r_expl for the skill manager: a count-based bonus for deeds that few episodes have.

use serde::{Deserialize, Serialize};

/// Each episode's weight in the moving averages.
const RATE: f32 = 0.01;
const MOST_BONUS: f32 = 2.0;

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Novelty {
    /// For each deed, the share of recent episodes in which it was done.
    shares: Vec<f32>,
}

impl Novelty {
    /// `Σ min(2, 1 / √share - 1)` over the `first_deeds` of an episode, given as bits.
    pub fn bonus(&self, first_deeds: u64) -> f32 {
        let done = self.shares.iter().enumerate().filter(|(deed, _)| first_deeds >> deed & 1 == 1);
        done.map(|(_, share)| (share.sqrt().recip() - 1.0).min(MOST_BONUS)).sum()
    }

    /// Counts an episode in which the bits `done` of `deeds` deeds were done.
    pub fn add_episode(&mut self, done: u64, deeds: usize) {
        self.shares.resize(deeds, 0.0);
        for (deed, share) in self.shares.iter_mut().enumerate() {
            *share += RATE * ((done >> deed & 1) as f32 - *share);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_deed_pays_more_the_fewer_episodes_have_it() {
        let mut novelty = Novelty::default();
        (0..2000).for_each(|episode| novelty.add_episode(if episode % 4 == 0 { 0b011 } else { 0b001 }, 3));
        let [always, sometimes, never] = [0b001, 0b010, 0b100].map(|deed| novelty.bonus(deed));
        assert!(always < 0.01 && (sometimes - 1.0).abs() < 0.05 && never == MOST_BONUS, "{always} {sometimes} {never}");
    }
}
