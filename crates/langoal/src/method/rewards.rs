//! Eq. 6 for imagined steps.
//!
//! ```text
//! manager:  r + r_LLM + r_expl
//! worker:   r + r_LLM + r_goal
//! ```
//!
//! r is the world model's reward head. r_LLM is the cosine between the guide's goal v and v_inv, the model's caption of
//! what was done, where that is above a threshold. [`Policy::experience`](hier_policy::Policy::experience) adds r_goal
//! and r_expl, which need only the states and the manager's goals, and weighs the streams for each level.

use candle_core::Tensor;
use fused_nn::{Pass, to_vec};
use lang_guide::guidance_reward;
use rssm::{Outcomes, State, Transition, WorldModel};

use crate::Result;
use crate::goals::GoalRules;

/// r and the probability of continuing, on arriving at each of `states` but the first.
///
/// `recalls` is the recall of deeds at each, if the agent has one.
pub(super) fn task_rewards(model: &WorldModel, states: &[State], recalls: &[Tensor]) -> Result<Outcomes> {
    let context = match recalls {
        [before @ .., _] => Some(model.context(&Tensor::cat(before, 0)?, &Tensor::cat(&recalls[1..], 0)?)?),
        [] => None,
    };
    Ok(model.outcomes(&State::stack(&states[1..])?, context.as_ref())?)
}

/// What r_LLM is read with.
pub(super) struct Guidance {
    pub rules: GoalRules,
    /// The captions' embeddings.
    pub captions: Tensor,
    /// v_inv is an embedding, and not a probability for each caption.
    pub regresses: bool,
    pub pass: Pass,
}

impl Guidance {
    /// The cosine of each row of `goals` with each caption.
    pub fn cosines(&self, goals: &Tensor) -> Result<Vec<Vec<f32>>> {
        Ok(self.pass.project(goals, &self.captions)?.to_vec2()?)
    }

    /// The expected r_LLM of every transition from `starts` on, time first.
    ///
    /// `goals` holds v for each transition, and `reached` holds v_inv at the end of each span.
    pub fn rewards(&self, goals: &[Tensor], reached: &[Tensor], starts: &[Transition]) -> Result<Vec<f32>> {
        let batch = starts.len();
        let (captions, width) = self.captions.dims2()?;
        let mut rewards = vec![0.0; goals.len() * batch];
        let goals = Tensor::cat(goals, 0)?;
        let cosines = self.cosines(&goals)?;
        let goals: Vec<f32> = if self.regresses { to_vec(&goals)? } else { Vec::new() };
        let mut rows: Vec<_> = starts.iter().map(|start| ExpectedGuidance::new(start.spent, captions)).collect();
        for (index, reached) in Tensor::cat(reached, 0)?.to_vec2::<f32>()?.iter().enumerate() {
            let row = index % batch;
            let last_of_span = ((index / batch + 1) * self.rules.span - 1) * batch + row;
            let cosines = &cosines[last_of_span];
            rewards[last_of_span] = if self.regresses {
                let cosine = reached.iter().zip(&goals[last_of_span * width..]).map(|(a, b)| a * b).sum();
                rows[row].reward(&self.rules, cosines, std::iter::once((1.0, cosine)))
            } else {
                rows[row].reward(&self.rules, cosines, reached.iter().copied().zip(cosines.iter().copied()))
            };
        }
        Ok(rewards)
    }
}

/// One imagined row's record of which goals are still rewarded.
pub(crate) struct ExpectedGuidance {
    /// For each caption, the probability that its goals have not been rewarded yet.
    unrewarded: Vec<f32>,
}

impl ExpectedGuidance {
    /// The record at a real step, from its [`Transition::spent`](rssm::Transition::spent).
    pub fn new(spent: u128, captions: usize) -> Self {
        Self { unrewarded: (0..captions).map(|caption| f32::from(spent >> caption & 1 == 0)).collect() }
    }

    /// The expected reward under a goal with these `cosines` to the captions. `outcomes` holds the probability of each
    /// possible caption, and its cosine with the goal.
    ///
    /// A goal is rewarded in full only so often in an episode, so the reward is scaled by the probability that it still is.
    pub fn reward(&mut self, rules: &GoalRules, cosines: &[f32], outcomes: impl Iterator<Item = (f32, f32)>) -> f32 {
        let class = nearest_caption(cosines);
        if class + 1 == self.unrewarded.len() && !(rules.free_text && cosines[class] <= rules.threshold) {
            return 0.0;
        }
        let mut chance = 0.0;
        let mut reward = 0.0;
        for (probability, cosine) in outcomes {
            let earned = guidance_reward(cosine, rules.threshold);
            if earned > 0.0 {
                chance += probability;
                reward += probability * earned;
            }
        }
        let unrewarded = self.unrewarded[class];
        if rules.payouts > 0 {
            self.unrewarded[class] *= 1.0 - chance / rules.payouts as f32;
        }
        (unrewarded + (1.0 - unrewarded) * rules.repeat_share) * reward
    }
}

/// The caption with the highest of a goal's `cosines`.
pub(super) fn nearest_caption(cosines: &[f32]) -> usize {
    (0..cosines.len()).max_by(|&a, &b| cosines[a].total_cmp(&cosines[b])).unwrap_or(0)
}
