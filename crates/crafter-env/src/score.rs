//! The benchmark's score.

use serde::{Deserialize, Serialize};

use crate::{Achievement, EpisodeStats, Error};

/// The Crafter score of success rates in percent: `exp(mean(ln(1 + rate))) - 1`, from 0 to 100.
///
/// ```
/// let half = std::array::from_fn(|index| if index < 11 { 100.0 } else { 0.0 });
/// assert!((crafter_env::score(&half) - 9.05).abs() < 0.005);
/// ```
pub fn score(success: &[f64; Achievement::COUNT]) -> f64 {
    (success.iter().map(|rate| rate.ln_1p()).sum::<f64>() / Achievement::COUNT as f64).exp_m1()
}

/// The results of a set of episodes. Over several seeds, average each seed's [`score`](Self::score).
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Summary {
    /// How many episodes were counted.
    pub episodes: usize,
    /// Their steps in all.
    pub steps: u64,
    /// The percentage of them that reached each achievement, by [`Achievement::index`].
    pub success: [f64; Achievement::COUNT],
    /// The [`score()`] of those rates.
    pub score: f64,
    /// Their mean reward.
    pub reward: f64,
    /// Their mean length.
    pub length: f64,
}

impl Summary {
    /// Counts all of `episodes`.
    ///
    /// # Errors
    /// [`Error::NoEpisodes`] if there are none.
    pub fn of(episodes: &[EpisodeStats]) -> Result<Self, Error> {
        if episodes.is_empty() {
            return Err(Error::NoEpisodes);
        }
        let count = episodes.len() as f64;
        let steps: u64 = episodes.iter().map(|episode| u64::from(episode.length)).sum();
        let success = std::array::from_fn(|index| {
            100.0 * episodes.iter().filter(|episode| episode.achievements[index] > 0).count() as f64 / count
        });
        let reward = episodes.iter().map(|episode| episode.reward).sum::<f64>() / count;
        Ok(Self {
            episodes: episodes.len(),
            steps,
            success,
            score: score(&success),
            reward,
            length: steps as f64 / count,
        })
    }

    /// The official, pooled protocol: the training episodes, given in the order in which they ended, for as long as
    /// their lengths add up to `budget` steps or fewer.
    ///
    /// # Errors
    /// [`Error::NoEpisodes`] if none ended within the budget.
    pub fn pooled(training: &[EpisodeStats], budget: u64) -> Result<Self, Error> {
        let ends = training.iter().scan(0, |steps, episode| {
            *steps += u64::from(episode.length);
            Some(*steps)
        });
        Self::of(&training[..ends.take_while(|&end| end <= budget).count()])
    }
}
