//! Condenses `metrics.jsonl` into curves and the guide's totals.

use std::collections::BTreeMap;
use std::path::Path;

use super::curve::{Curve, Mean, part_of};
use super::logs::{Metrics, read_metrics};
use super::summary::RECORDED;
use crate::files::FileError;

const PARTS: usize = 20;
const MAX_KEYS: usize = 256;

/// One of the verifier's rates: a `guide/` counter as a share of another.
pub struct Rate {
    pub title: &'static str,
    pub counter: &'static str,
    pub of: &'static str,
}

pub const RATES: [Rate; 5] = [
    Rate { title: "Valid %", counter: "valid", of: "proposed" },
    Rate { title: "Feasible %", counter: "feasible", of: "proposed" },
    Rate { title: "Valid after %", counter: "final_valid", of: "final_proposed" },
    Rate { title: "Feasible after %", counter: "final_feasible", of: "final_proposed" },
    Rate { title: "Corrected %", counter: "corrected", of: "questions" },
];

/// What a run's log says.
#[derive(Default)]
pub struct Training {
    /// The last step that was logged.
    pub step: u64,
    /// The mean of `goal/reached` over the run.
    pub reached_goal: Option<f64>,
    /// The last value of each `guide/` counter, without that prefix.
    pub guide: Metrics,
    /// The steps of recorded play that the run also learned from.
    pub recorded_steps: Option<f64>,
    pub curves: BTreeMap<String, Curve>,
    pub torn: Option<usize>,
}

impl Training {
    pub fn read(run: &Path, budget: u64) -> Result<Self, FileError> {
        let mut training = Self::default();
        let mut means: BTreeMap<String, [Mean; PARTS]> = BTreeMap::new();
        let mut counters = vec![Metrics::new(); PARTS];
        let mut reached = Mean::default();
        training.torn = read_metrics(run, |step, metrics| {
            let part = part_of(step, budget, PARTS);
            if let Some(share) = metrics.get("goal/reached") {
                let steps = step.saturating_sub(training.step) as f64;
                reached.add_total(share * steps, steps);
            }
            training.step = step;
            for (key, value) in metrics {
                if let Some(counter) = key.strip_prefix("guide/") {
                    counters[part].insert(counter.into(), value);
                } else if key == RECORDED {
                    training.recorded_steps = Some(value);
                // The episodes' own curves come from stats.jsonl, which has every one of them.
                } else if !key.starts_with("episode/") && (means.len() < MAX_KEYS || means.contains_key(&key)) {
                    means.entry(key).or_default()[part].add(value);
                }
            }
        })?;
        for (part, latest) in counters.into_iter().enumerate() {
            let gain = |key: &str| Some(latest.get(key)? - training.guide.get(key).unwrap_or(&0.0));
            for Rate { counter, of, .. } in RATES {
                if let (Some(count), Some(all)) = (gain(counter), gain(of)) {
                    means.entry(format!("guide/{counter}")).or_default()[part].add_total(count, all);
                }
            }
            training.guide.extend(latest);
        }
        training.reached_goal = reached.get();
        training.curves = means.into_iter().map(|(key, parts)| (key, Curve::of_means(&parts))).collect();
        Ok(training)
    }
}
