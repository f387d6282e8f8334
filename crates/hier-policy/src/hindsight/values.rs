//! From values to actions, and to advice for a policy.

use candle_core::Tensor;
use fused_nn::Generator;
use rand::Rng;

use super::layout::{allowed, sigmoid};
use super::{Action, Hindsight};
use crate::{Error, Result};

/// No action counts as losing more steps than this, so that a wrong value cannot rule an action out.
const MOST_STEPS_LOST: f32 = 3.0;
/// Added to values before they are compared. The ratios of smaller ones are noise, which would hinder exploration.
const NEGLIGIBLE: f32 = 1e-4;
/// The logit that a lost step costs, where the values choose by themselves.
const SHARPNESS: f32 = 4.0;

/// The values of a batch of observations, on the host.
///
/// `wanted` lists the goals of each row. The values of several add up, and with none all actions are alike.
pub struct Values<'a> {
    network: &'a Hindsight,
    outputs: Vec<f32>,
    masks: Vec<bool>,
    best_logits: Vec<f32>,
}

/// What the values tell a [`Policy`](crate::Policy).
#[derive(Clone, Debug)]
pub struct Advice {
    /// One of [`View::action_priors`](crate::View::action_priors). For discrete actions it is minus the steps that each
    /// loses against the best, `ln(Q / max Q) / ln γ`, cut at 3. For continuous ones it is the best action, which tends
    /// to zero in a dimension that makes no difference.
    pub prior: Tensor,
    /// Numbers for the policy to read: the best action, one-hot or continuous, the value, and a measure of the steps
    /// that are left. They are zero in a row with no goal.
    pub inputs: Tensor,
}

/// One row's choices, under the goals that it wants.
struct Comparison {
    value: f32,
    /// For each factor and choice, the steps lost against the factor's best; infinite where it is not allowed.
    steps_lost: Vec<f32>,
}

fn least(costs: impl Iterator<Item = f32>) -> usize {
    costs.enumerate().min_by(|a, b| a.1.total_cmp(&b.1)).map_or(0, |(index, _)| index)
}

impl<'a> Values<'a> {
    pub(super) fn new(network: &'a Hindsight, outputs: Vec<f32>, masks: Vec<bool>) -> Self {
        let best_logits = network.layout.best_logits(&outputs, |row| network.layout.mask_row(&masks, row));
        Self { network, outputs, masks, best_logits }
    }

    /// For each row, each goal's value under its best allowed action: 1 if that reaches it, γ if it takes a step more.
    pub fn goal_values(&self) -> Vec<Vec<f32>> {
        let rows = self.best_logits.chunks(self.network.layout.goals);
        rows.map(|row| row.iter().copied().map(sigmoid).collect()).collect()
    }

    /// Each row's best allowed action.
    pub fn best_actions(&self, wanted: &[Vec<usize>]) -> Result<Vec<Action>> {
        self.choose(wanted, |steps_lost| steps_lost)
    }

    /// An allowed action for each row, to explore with: mostly a good one, but any at least now and then.
    pub fn sample_actions(&self, wanted: &[Vec<usize>], rng: &mut Generator) -> Result<Vec<Action>> {
        // Together, the bad choices keep about a sixth of the probability, however many they are.
        let most = (self.network.layout.choices as f32).ln() + 1.5;
        self.choose(wanted, |steps_lost| {
            let gumbel = -(-rng.random::<f32>().max(f32::MIN_POSITIVE).ln()).ln();
            if steps_lost.is_finite() { (SHARPNESS * steps_lost).min(most) - gumbel } else { steps_lost }
        })
    }

    /// An action prior and inputs for a policy.
    pub fn advise(&self, wanted: &[Vec<usize>]) -> Result<Advice> {
        let layout = &self.network.layout;
        let mut prior = Vec::new();
        let mut inputs = Vec::new();
        for (Comparison { value, steps_lost }, goals) in self.compare(wanted)?.into_iter().zip(wanted) {
            let start = inputs.len();
            if layout.continuous {
                let action: Vec<f32> = steps_lost.chunks(layout.choices).map(|lost| self.mean_level(lost)).collect();
                prior.extend(&action);
                inputs.extend(action);
            } else {
                let best = least(steps_lost.iter().copied());
                prior.extend(steps_lost.iter().map(|lost| -lost.min(MOST_STEPS_LOST)));
                inputs.extend((0..layout.choices).map(|action| f32::from(action == best)));
            }
            inputs.extend([value.min(1.0), self.steps(value.min(1.0), 1.0).sqrt() / 2.0]);
            if goals.is_empty() {
                inputs[start..].fill(0.0);
            }
        }
        let backend = self.network.params.backend();
        Ok(Advice { prior: backend.matrix(prior, wanted.len())?, inputs: backend.matrix(inputs, wanted.len())? })
    }

    /// The steps by which `value` is behind `best`.
    fn steps(&self, value: f32, best: f32) -> f32 {
        ((best + NEGLIGIBLE) / (value + NEGLIGIBLE)).ln() / -self.network.config.discount.ln()
    }

    /// The mean of one dimension's levels, under a softmax of the steps that they lose.
    fn mean_level(&self, steps_lost: &[f32]) -> f32 {
        let weights = || steps_lost.iter().map(|lost| (-SHARPNESS * lost).exp());
        let levels = weights().enumerate().map(|(choice, weight)| weight * self.network.layout.level(choice));
        levels.sum::<f32>() / weights().sum::<f32>()
    }

    /// In each row and factor, the choice whose lost steps have the least `cost`.
    fn choose(&self, wanted: &[Vec<usize>], mut cost: impl FnMut(f32) -> f32) -> Result<Vec<Action>> {
        let layout = &self.network.layout;
        let mut choice = |steps_lost: &[f32]| least(steps_lost.iter().map(|lost| cost(*lost)));
        let action = |row: Comparison| match layout.continuous {
            true => {
                Action::Continuous(row.steps_lost.chunks(layout.choices).map(|x| layout.level(choice(x))).collect())
            }
            false => Action::Discrete(choice(&row.steps_lost)),
        };
        Ok(self.compare(wanted)?.into_iter().map(action).collect())
    }

    fn compare(&self, wanted: &[Vec<usize>]) -> Result<Vec<Comparison>> {
        let goals = self.network.layout.goals;
        Error::same_shape("the rows of wanted goals", &[wanted.len()], &[self.best_logits.len() / goals])?;
        wanted.iter().flatten().try_for_each(|&goal| Error::within("a wanted goal", goal, 0, goals - 1))?;
        Error::require(self.best_logits.iter().all(|logit| logit.is_finite()), || {
            "the hindsight values are not finite: check the observation and the weights".into()
        })?;
        Ok(wanted.iter().enumerate().map(|(row, wanted)| self.compare_row(row, wanted)).collect())
    }

    /// A choice is valued with each goal's best choices in the other factors.
    fn compare_row(&self, row: usize, wanted: &[usize]) -> Comparison {
        let layout = &self.network.layout;
        let outputs = &self.outputs[row * layout.width()..];
        let choices = || allowed(layout.choices, layout.mask_row(&self.masks, row));
        let mut value = 0.0;
        let mut steps_lost = vec![f32::INFINITY; layout.factors * layout.choices];
        let mut totals = vec![0.0; layout.choices];
        for (factor, steps_lost) in steps_lost.chunks_mut(layout.choices).enumerate() {
            totals.fill(0.0);
            for &goal in wanted {
                let advantage = |choice| outputs[layout.column(factor, choice) + goal];
                let rest =
                    self.best_logits[row * layout.goals + goal] - choices().map(advantage).fold(f32::MIN, f32::max);
                choices().for_each(|choice| totals[choice] += sigmoid(rest + advantage(choice)));
            }
            value = totals.iter().copied().fold(0.0, f32::max);
            choices().for_each(|choice| steps_lost[choice] = self.steps(totals[choice], value));
        }
        Comparison { value, steps_lost }
    }
}
