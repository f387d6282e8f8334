//! Maps values to positions in a chart, with ticks at round numbers.

/// A range of values that ends on ticks.
#[derive(Debug)]
pub struct Axis {
    /// At least two, rising.
    pub ticks: Vec<f64>,
    log: bool,
}

impl Axis {
    /// About five even steps that cover `low` to `high`.
    pub fn linear(low: f64, high: f64) -> Self {
        let [low, high] = [low, high].map(|end| if end.is_nan() { 0.0 } else { end.clamp(-1e100, 1e100) });
        let size = low.abs().max(high.abs());
        let (low, high) = if size < 1e-100 || high < low {
            (0.0, 1.0)
        } else if high - low < 1e-3 * size {
            (low - 0.1 * size, high + 0.1 * size)
        } else {
            (low, high)
        };
        let rough = (high - low) / 6.0;
        let power = 10f64.powf(rough.log10().floor());
        let step = [1.0, 2.0, 5.0].map(|digit| digit * power).into_iter().find(|&step| step >= rough);
        let step = step.unwrap_or(10.0 * power);
        let first = (low / step + 1e-9).floor() as i64;
        let last = (high / step - 1e-9).ceil() as i64;
        Self { ticks: (first..=last).map(|tick| tick as f64 * step).collect(), log: false }
    }

    /// The powers of ten from `10^low` to `10^high`.
    pub fn log(low: i32, high: i32) -> Self {
        Self { ticks: (low..=high).map(|power| 10f64.powi(power)).collect(), log: true }
    }

    /// Where a value lies, from 0 at the first tick to 1 at the last. Values beyond them stop there.
    pub fn place(&self, value: f64) -> f64 {
        let low = self.ticks[0];
        let high = self.ticks[self.ticks.len() - 1];
        let value = value.max(low).min(high);
        if self.log { (value / low).ln() / (high / low).ln() } else { (value - low) / (high - low) }
    }
}

/// A tick's text, such as `0.25`, `400k` or `1M`.
pub fn tick_text(value: f64) -> String {
    let tidy = |value: f64| format!("{value:.5e}").parse().unwrap_or(value);
    match value.abs() {
        0.0 => "0".into(),
        ..1e-4 | 1e10.. => format!("{:e}", tidy(value)),
        1e6.. => format!("{}M", tidy(value / 1e6)),
        1e3.. => format!("{}k", tidy(value / 1e3)),
        _ => tidy(value).to_string(),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn ticks_fall_on_round_numbers() {
        let texts = |axis: Axis| axis.ticks.into_iter().map(tick_text).collect::<Vec<_>>().join(" ");
        assert_eq!(texts(Axis::linear(0.0, 1e6)), "0 200k 400k 600k 800k 1M");
        assert_eq!(texts(Axis::linear(-0.07, 0.29)), "-0.1 0 0.1 0.2 0.3");
        assert_eq!(texts(Axis::log(-2, 2)), "0.01 0.1 1 10 100");
    }

    proptest! {
        #[test]
        fn any_range_gets_a_few_ticks_and_any_value_a_place(ends in [prop::num::f64::ANY; 3]) {
            let axis = Axis::linear(ends[0], ends[1]);
            prop_assert!((2..=9).contains(&axis.ticks.len()), "{axis:?}");
            prop_assert!((0.0..=1.0).contains(&axis.place(ends[2])));
        }

        #[test]
        fn the_ticks_cover_the_range(low in -1e6..1e6, width in 0.0..1e6) {
            let ticks = Axis::linear(low, low + width).ticks;
            prop_assert!(ticks[0] <= low + 1e-3 && ticks[ticks.len() - 1] >= low + width - 1e-3);
        }
    }
}
