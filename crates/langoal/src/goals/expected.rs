//! r_LLM in imagination, where v_inv gives only a probability for each caption.

use lang_guide::guidance_reward;

use super::GoalRules;

/// One imagined row's record of which goals still pay.
pub(crate) struct ExpectedPayouts {
    /// For each caption, the probability that its goals have not been paid yet.
    unpaid: Vec<f32>,
}

impl ExpectedPayouts {
    /// The record at a real step, from its [`Transition::spent`](rssm::Transition::spent).
    pub fn new(spent: u128, captions: usize) -> Self {
        Self { unpaid: (0..captions).map(|caption| f32::from(spent >> caption & 1 == 0)).collect() }
    }

    /// The expected reward under a goal with these `cosines` to the captions. `outcomes` holds the probability of each
    /// possible caption, and its cosine with the goal.
    ///
    /// A goal pays in full only so often in an episode, so the reward is scaled by the probability that it still does.
    pub fn pay(&mut self, rules: &GoalRules, cosines: &[f32], outcomes: impl Iterator<Item = (f32, f32)>) -> f32 {
        let class = nearest_caption(cosines);
        if class + 1 == self.unpaid.len() {
            return 0.0;
        }
        let mut chance = 0.0;
        let mut reward = 0.0;
        for (probability, cosine) in outcomes {
            let paid = guidance_reward(cosine, rules.threshold);
            if paid > 0.0 {
                chance += probability;
                reward += probability * paid;
            }
        }
        let unpaid = self.unpaid[class];
        if rules.payouts > 0 {
            self.unpaid[class] *= 1.0 - chance / rules.payouts as f32;
        }
        (unpaid + (1.0 - unpaid) * rules.repeat_share) * reward
    }
}

/// The caption with the highest of a goal's `cosines`.
pub(crate) fn nearest_caption(cosines: &[f32]) -> usize {
    (0..cosines.len()).max_by(|&a, &b| cosines[a].total_cmp(&cosines[b])).unwrap_or(0)
}
