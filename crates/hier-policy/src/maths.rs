//! LanGoal's rewards, returns and losses, as plain functions.

use candle_core::Tensor;
use fused_nn::{Backend, to_vec};

use crate::Result;

/// Sums in eight lanes, which the compiler vectorises.
fn sum_pairs(a: &[f32], b: &[f32], term: impl Fn(f32, f32) -> f32) -> f32 {
    let (a, a_rest) = a.as_chunks::<8>();
    let (b, b_rest) = b.as_chunks::<8>();
    let mut lanes = [0.0; 8];
    for (a, b) in a.iter().zip(b) {
        (0..8).for_each(|i| lanes[i] += term(a[i], b[i]));
    }
    lanes.into_iter().chain(a_rest.iter().zip(b_rest).map(|(a, b)| term(*a, *b))).sum()
}

fn dot(a: &[f32], b: &[f32]) -> f32 {
    sum_pairs(a, b, |a, b| a * b)
}

/// r_goal as Eq. 6 prints it: the cosine, and zero if either vector is.
pub fn cosine(goal: &[f32], state: &[f32]) -> f32 {
    dot(goal, state) / (dot(goal, goal) * dot(state, state)).sqrt().max(1e-12)
}

/// r_goal as in Director: `g·h / max(‖g‖, ‖h‖)²`, which is one only if the lengths match too.
pub fn max_cosine(goal: &[f32], state: &[f32]) -> f32 {
    dot(goal, state) / dot(goal, goal).max(dot(state, state)).max(1e-12)
}

/// r_expl of Eq. 6: `‖a - b‖²`.
pub fn squared_distance(a: &[f32], b: &[f32]) -> f32 {
    sum_pairs(a, b, |a, b| (a - b) * (a - b))
}

fn of_rows(a: &Tensor, b: &Tensor, function: fn(&[f32], &[f32]) -> f32, backend: &Backend) -> Result<Tensor> {
    let (rows, width) = a.dims2()?;
    let [a, b] = [to_vec(a)?, to_vec(b)?];
    backend.matrix(a.chunks(width).zip(b.chunks(width)).map(|(a, b)| function(a, b)).collect(), rows)
}

/// The [`cosine`] of each pair of rows if `plain`, or else their [`max_cosine`], as a column on the device.
pub(crate) fn similarities(goals: &Tensor, states: &Tensor, plain: bool, backend: &Backend) -> Result<Tensor> {
    if backend.is_fused() {
        return of_rows(goals, states, if plain { cosine } else { max_cosine }, backend);
    }
    let [goal, state] = [goals.sqr()?.sum_keepdim(1)?, states.sqr()?.sum_keepdim(1)?];
    let divisor = if plain { (goal * state)?.sqrt()? } else { goal.maximum(&state)? };
    Ok(((goals * states)?.sum_keepdim(1)? / (divisor + 1e-12)?)?)
}

/// The [`squared_distance`] of each pair of rows, as a column on the device.
pub(crate) fn squared_distances(a: &Tensor, b: &Tensor, backend: &Backend) -> Result<Tensor> {
    if backend.is_fused() { of_rows(a, b, squared_distance, backend) } else { Ok((a - b)?.sqr()?.sum_keepdim(1)?) }
}

/// One step of a rollout, as Eq. 10 sees it.
#[derive(Clone, Copy, Debug)]
pub struct Transition {
    /// The reward for the step.
    pub reward: f32,
    /// γ times the probability that the episode goes on after it.
    pub discount: f32,
    /// The value of the state arrived at.
    pub next_value: f32,
    /// The following step belongs to another episode or goal, so only `next_value` stands for the future.
    pub cut: bool,
}

/// Eq. 10 for one sequence: `R[t] = r + γc ((1 - λ) V[t+1] + λ R[t+1])`, ending in the last value.
pub fn lambda_returns(steps: &[Transition], lambda: f32) -> Vec<f32> {
    let mut returns = vec![0.0; steps.len()];
    let mut later = None;
    for (step, out) in steps.iter().zip(&mut returns).rev() {
        let future = later.filter(|_| !step.cut).unwrap_or(step.next_value);
        *out = step.reward + step.discount * ((1.0 - lambda) * step.next_value + lambda * future);
        later = Some(*out);
    }
    returns
}

/// The distance from the 5th to the 95th percentile, whose moving average is S of Eq. 11.
pub fn percentile_range(values: &mut [f32]) -> f32 {
    let Some(last) = values.len().checked_sub(1) else { return 0.0 };
    let mut at = |share: f32| *values.select_nth_unstable_by((last as f32 * share).round() as usize, f32::total_cmp).1;
    at(0.95) - at(0.05)
}

/// PPO's loss for each row. Where the policy has not moved, its gradient is that of `-advantage * log_prob` (Eq. 11).
pub fn clipped_loss(log_probs: &Tensor, old_log_probs: &Tensor, advantages: &Tensor, clip: f32) -> Result<Tensor> {
    let ratio = (log_probs - old_log_probs)?.exp()?;
    let held = (ratio.clamp(1.0 - clip, 1.0 + clip)? * advantages)?;
    Ok((ratio * advantages)?.minimum(&held)?.neg()?)
}

/// Classifier-free guidance (Eq. 8), on logits: `(1 + scale) * with_goal - scale * without`.
pub fn guided_logits(with_goal: &Tensor, without: &Tensor, scale: f32) -> Result<Tensor> {
    Ok(((with_goal * f64::from(1.0 + scale))? - (without * f64::from(scale))?)?)
}

pub(crate) fn variance(samples: &[f32]) -> f32 {
    let count = samples.len().max(1) as f32;
    let mean = samples.iter().sum::<f32>() / count;
    samples.iter().map(|x| (x - mean).powi(2)).sum::<f32>() / count
}

/// `1 - Var(returns - values) / Var(returns)`: one for a perfect critic, and zero for a constant one.
pub(crate) fn explained_variance(values: &[f32], returns: &[f32]) -> f32 {
    let errors: Vec<f32> = returns.iter().zip(values).map(|(target, value)| target - value).collect();
    let total = variance(returns);
    if total > 1e-12 { 1.0 - variance(&errors) / total } else { 0.0 }
}

/// Director's rule for a loss weight: a factor of 1.1 up if `excess` is over 1.1, and down if it is under 1 / 1.1.
pub(crate) fn adapt(weight: f32, excess: f32, most: f32) -> f32 {
    let factor = match excess {
        excess if excess > 1.1 => 1.1,
        excess if excess < 1.0 / 1.1 => 1.0 / 1.1,
        _ => 1.0,
    };
    (weight * factor).clamp(1e-5, most)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn a_device_s_sums_are_the_host_s(values in prop::collection::vec(-2f32..2.0, 60)) {
            let [fused, composed] = [Backend::fused(), Backend::composed(candle_core::Device::Cpu)].map(|backend| {
                let [a, b] = [&values[..30], &values[30..]].map(|half| backend.matrix(half.to_vec(), 3).unwrap());
                let [plain, most] = [true, false].map(|plain| similarities(&a, &b, plain, &backend).unwrap());
                to_vec::<f32>(&Tensor::cat(&[plain, most, squared_distances(&a, &b, &backend).unwrap()], 0).unwrap()).unwrap()
            });
            prop_assert!(fused.iter().zip(composed).all(|(a, b)| (a - b).abs() < 1e-4));
        }
    }
}
