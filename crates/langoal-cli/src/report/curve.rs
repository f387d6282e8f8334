//! A quantity over the course of a run, in equal parts of the step budget.

use langoal::figure;
use serde::{Deserialize, Serialize};

/// One value for each part of the budget, where there was anything to measure.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Curve(Vec<Option<f64>>);

impl Curve {
    /// Keeps four digits of each value: more than a plot shows, and few enough to store.
    pub fn new(values: impl IntoIterator<Item = Option<f64>>) -> Self {
        let round = |value: f64| format!("{value:.3e}").parse().ok().filter(|value: &f64| value.is_finite());
        Self(values.into_iter().map(|value| value.and_then(round)).collect())
    }

    pub fn of_means(parts: &[Mean]) -> Self {
        Self::new(parts.iter().map(|part| part.get()))
    }

    pub fn is_empty(&self) -> bool {
        self.0.iter().all(Option::is_none)
    }

    /// Each value with the step at which its part ends.
    pub fn points(&self, budget: u64) -> impl Iterator<Item = (u64, f64)> {
        let end = move |part: usize| (u128::from(budget) * (part as u128 + 1) / self.0.len() as u128) as u64;
        self.0.iter().enumerate().filter_map(move |(part, value)| Some((end(part), (*value)?)))
    }
}

/// Which of `parts` equal parts of the budget holds a step. Steps beyond the budget go in the last.
pub fn part_of(step: u64, budget: u64, parts: usize) -> usize {
    let part = u128::from(step.saturating_sub(1)) * parts as u128 / u128::from(budget.max(1));
    part.min(parts as u128 - 1) as usize
}

/// A running weighted mean.
#[derive(Clone, Copy, Default)]
pub struct Mean {
    sum: f64,
    weight: f64,
}

impl Mean {
    pub fn add(&mut self, value: f64) {
        self.add_total(value, 1.0);
    }

    /// Adds `weight` values at once, given their sum.
    pub fn add_total(&mut self, sum: f64, weight: f64) {
        self.sum += sum;
        self.weight += weight;
    }

    pub fn get(self) -> Option<f64> {
        Some(self.sum / self.weight).filter(|mean| mean.is_finite())
    }
}

/// A figure across seeds.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Spread {
    pub mean: f64,
    /// The sample standard deviation, which one seed does not have.
    pub std: Option<f64>,
    pub n: usize,
}

impl Spread {
    pub fn of(values: impl IntoIterator<Item = f64>) -> Option<Self> {
        let values: Vec<f64> = values.into_iter().collect();
        let n = values.len();
        let mean = values.iter().sum::<f64>() / n as f64;
        // A sum of squares could overflow.
        let distance = values.iter().fold(0.0, |distance, value| (value - mean).hypot(distance));
        (n > 0).then(|| Self { mean, std: (n > 1).then(|| distance / ((n - 1) as f64).sqrt()), n })
    }

    pub fn times(self, factor: f64) -> Self {
        Self { mean: self.mean * factor, std: self.std.map(|std| std * factor), n: self.n }
    }

    /// One standard deviation below and above the mean.
    pub fn range(self) -> [f64; 2] {
        [-1.0, 1.0].map(|sign| self.mean + sign * self.std.unwrap_or(0.0))
    }

    /// As in `23.8 ± 3.6`.
    pub fn show(self, decimals: usize) -> String {
        match self.std {
            Some(std) => format!("{} ± {}", figure(self.mean, decimals), figure(std, decimals)),
            None => figure(self.mean, decimals),
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn a_step_is_drawn_at_the_end_of_its_own_part(budget in 1..1u64 << 40, at in 0.0..=1.0, parts in 1..60usize) {
            let step = ((budget as f64 * at) as u64).max(1);
            let part = part_of(step, budget, parts);
            let curve = Curve::new((0..parts).map(|index| (index == part).then_some(1.0)));
            let (end, _) = curve.points(budget).next().unwrap();
            prop_assert!(end + 1 >= step && end <= budget && end <= step + budget / parts as u64);
        }

        #[test]
        fn the_spread_of_two_seeds_is_their_distance_over_root_two(a in -1e3..1e3f64, b in -1e3..1e3f64) {
            let spread = Spread::of([a, b]).unwrap();
            prop_assert!((spread.mean - (a + b) / 2.0).abs() < 1e-9);
            prop_assert!((spread.std.unwrap() - (a - b).abs() / 2f64.sqrt()).abs() < 1e-9);
        }
    }
}
