//! Numbers as other tools write them: `38`, `38.0`, `3.8e1` and `"38"` are one number.

use serde_json::Value;

/// Below this, every whole number has an exact `f64`.
const EXACT: f64 = (1u64 << 53) as f64;

fn real_from_text(text: &str) -> Option<f64> {
    text.trim().replace('_', "").parse().ok().filter(|number: &f64| number.is_finite())
}

fn whole_from_real(number: f64) -> Option<u64> {
    (number.fract() == 0.0 && (0.0..EXACT).contains(&number)).then_some(number as u64)
}

pub fn whole_from_text(text: &str) -> Option<u64> {
    text.parse().ok().or_else(|| whole_from_real(real_from_text(text)?))
}

/// A finite number in JSON.
pub fn real(value: &Value) -> Option<f64> {
    value.as_f64().or_else(|| real_from_text(value.as_str()?))
}

/// A whole number, 0 or more, in JSON.
pub fn whole(value: &Value) -> Option<u64> {
    value.as_u64().or_else(|| whole_from_real(real(value)?))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    proptest! {
        #[test]
        fn every_spelling_of_a_whole_number_is_read_and_nothing_else(number in 1..1u64 << 40) {
            let read = |json: &str| super::whole(&serde_json::from_str(json).unwrap());
            for json in [format!("{number}.0"), format!("{number:e}"), format!("\"{number}\"")] {
                prop_assert_eq!(read(&json), Some(number));
            }
            for json in [format!("{number}.5"), format!("-{number}"), format!("\"{number},5\""), format!("{number}e30")] {
                prop_assert_eq!(read(&json), None);
            }
        }
    }
}
