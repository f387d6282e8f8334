//! Numbers as other tools write them: `38`, `38.0`, `3.8e1` and `"38"` are one number.

use serde::Deserialize;
use serde_json::Value;

/// Below this, every whole number has an exact `f64`.
const EXACT: f64 = (1u64 << 53) as f64;

fn real_from_text(text: &str) -> Option<f64> {
    text.trim().replace('_', "").parse().ok().filter(|number: &f64| number.is_finite())
}

pub fn whole_from_real(number: f64) -> Option<u64> {
    (number.fract() == 0.0 && (0.0..EXACT).contains(&number)).then_some(number as u64)
}

pub fn whole_from_text(text: &str) -> Option<u64> {
    text.trim().parse().ok().or_else(|| whole_from_real(real_from_text(text)?))
}

/// A finite number in JSON.
pub fn real(value: &Value) -> Option<f64> {
    value.as_f64().or_else(|| real_from_text(value.as_str()?))
}

/// A whole number, 0 or more, in JSON.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(try_from = "Value")]
pub struct Whole<T: TryFrom<u64>>(pub T);

impl<T: TryFrom<u64>> TryFrom<Value> for Whole<T> {
    type Error = String;

    fn try_from(value: Value) -> Result<Self, String> {
        let number = match &value {
            Value::String(text) => whole_from_text(text),
            other => other.as_u64().or_else(|| whole_from_real(other.as_f64()?)),
        };
        let number =
            number.ok_or_else(|| format!("expected a whole number, 0 or more, not {:.40}", value.to_string()))?;
        T::try_from(number).map(Self).map_err(|_| format!("{number} is too large"))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn read(json: &str) -> Option<u64> {
        serde_json::from_str(json).ok().map(|Whole(number)| number)
    }

    proptest! {
        #[test]
        fn every_spelling_of_a_whole_number_is_read_and_nothing_else(number in 1..1u64 << 40, large: u64) {
            for json in [format!("{number}.0"), format!("{number:e}"), format!("\" {number}.00\"")] {
                prop_assert_eq!(read(&json), Some(number));
            }
            prop_assert_eq!(read(&format!("\"{large}\"")), Some(large));
            for json in [format!("{number}.5"), format!("-{number}"), format!("\"{number},5\""), format!("{number}e30")] {
                prop_assert_eq!(read(&json), None);
            }
        }
    }
}
