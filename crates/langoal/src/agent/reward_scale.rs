//! Putting a task's rewards into units that the networks can learn, whatever their scale and offset.

use serde::{Deserialize, Serialize};

use crate::config::Config;
use crate::task::Outcome;

/// Rewards whose largest size is within these are left at their scale.
const SIZES: [f64; 2] = [0.5, 20.0];

/// One environment's episode so far.
#[derive(Clone, Default, Serialize, Deserialize)]
struct Episode {
    length: u64,
    /// The discounted sum of its latest rewards, and of as many ones.
    sums: [f64; 2],
}

/// What training has seen of the task's rewards.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct RewardScale {
    /// The least and the most.
    range: Option<[f64; 2]>,
    /// The largest size of a discounted sum, less the offset.
    largest_return: f64,
    /// The shortest episode that has terminated, and the longest of any kind.
    shortest: Option<u64>,
    longest: u64,
    episodes: Vec<Episode>,
}

/// The longest horizon that any critic has, and the largest value that all can predict.
fn discount_and_limit(Config { policy, model, agent, .. }: &Config) -> (f64, f64) {
    let mut discount = policy.discount;
    let mut range = policy.worker.bin_range;
    if policy.hierarchy {
        discount = discount.max(policy.manager_discount);
        range = range.min(policy.manager.bin_range);
    }
    if agent.has_world_model() {
        range = range.min(model.bin_range);
    }
    (discount.into(), f64::from(range).exp_m1())
}

impl RewardScale {
    /// Takes in a step of the environment `row`. Without an `outcome` an episode begins there.
    pub fn observe(&mut self, row: usize, outcome: Option<&Outcome>, config: &Config) {
        self.episodes.resize(self.episodes.len().max(row + 1), Episode::default());
        let episode = &mut self.episodes[row];
        let outcome = outcome.filter(|outcome| outcome.reward.is_finite());
        let Some(&Outcome { reward, terminated, .. }) = outcome else { return *episode = Episode::default() };
        let (discount, _) = discount_and_limit(config);
        episode.length += 1;
        episode.sums = [discount * episode.sums[0] + reward, discount * episode.sums[1] + 1.0];
        let Episode { length, sums: [rewards, ones] } = *episode;
        self.longest = self.longest.max(length);
        if terminated {
            self.shortest = Some(self.shortest.unwrap_or(length).min(length));
        }
        let [least, most] = self.range.unwrap_or([reward; 2]);
        self.range = Some([least.min(reward), most.max(reward)]);
        self.largest_return = self.largest_return.max((rewards - self.offset() * ones).abs());
    }

    /// What all rewards have in common, if that is large beside their spread. Where an episode can end early, it is a
    /// reward for surviving or a cost of time, and is kept. So is an ordinary cost that has never varied: it makes the
    /// untrained values optimistic, which drives the search for an end.
    fn offset(&self) -> f64 {
        let [least, most] = self.range.unwrap_or_default();
        let common = least.max(0.0).min(most);
        let can_end_early = self.shortest.is_some_and(|shortest| shortest < self.longest);
        let is_cost_of_time = least == most && (-SIZES[1]..0.0).contains(&least);
        if can_end_early || is_cost_of_time || 2.0 * common.abs() < most - least { 0.0 } else { common }
    }

    /// An offset and a scale. The agent learns from `(reward - offset) * scale`, whose returns lie within its bins.
    pub fn units(&self, config: &Config) -> [f32; 2] {
        let offset = self.offset();
        let size = self.range.unwrap_or_default().map(|end| (end - offset).abs()).into_iter().fold(0.0, f64::max);
        let scale = if size > f64::from(f32::MIN_POSITIVE) { size.clamp(SIZES[0], SIZES[1]) / size } else { 1.0 };
        let (_, limit) = discount_and_limit(config);
        [offset as f32, scale.min(limit / self.largest_return) as f32]
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::config::{AgentKind, Preset};

    /// The rewards of `episodes`, which each terminate, in the units that they lead to.
    fn scaled(preset: Preset, episodes: &[Vec<f64>]) -> Vec<f32> {
        let config = Config::new(preset, AgentKind::Ppo);
        let mut seen = RewardScale::default();
        for rewards in episodes {
            seen.observe(0, None, &config);
            for (step, &reward) in rewards.iter().enumerate() {
                seen.observe(0, Some(&Outcome::new(reward, step + 1 == rewards.len())), &config);
            }
        }
        let [offset, scale] = seen.units(&config);
        episodes.concat().iter().map(|&reward| (reward as f32 - offset) * scale).collect()
    }

    #[test]
    fn ordinary_rewards_and_a_reward_for_surviving_stay_as_they_are() {
        assert_eq!(scaled(Preset::General, &[vec![0.0, -0.1, 10.0]]), [0.0, -0.1, 10.0]);
        assert_eq!(scaled(Preset::General, &[vec![1.0; 2], vec![1.0; 3]]), [1.0; 5]);
        assert_eq!(scaled(Preset::General, &[vec![-1.0; 3]]), [-1.0; 3]);
    }

    #[test]
    fn returns_are_kept_within_the_bins() {
        let rewards = scaled(Preset::Quick, &[[0.0].into_iter().chain([10.0; 200]).collect()]);
        assert!((rewards[1] / (1.0 - 0.95) - 3f32.exp_m1()).abs() < 0.1, "{}", rewards[1]);
    }

    proptest! {
        #[test]
        fn any_scale_and_offset_come_to_an_ordinary_size(exponent in -9.0..9.0f64, offset in -1000.0..1000.0f64) {
            let episode = [0.0, 1.0, 0.0].map(|reward| (reward + offset) * 10f64.powf(exponent)).to_vec();
            let rewards = scaled(Preset::General, &[episode.clone(), episode]);
            prop_assert!(rewards.iter().all(|reward| reward.abs() < 20.1), "{:?}", rewards);
            prop_assert!(rewards[1] - rewards[0] > 0.3, "{:?}", rewards);
        }
    }
}
