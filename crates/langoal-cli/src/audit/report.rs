//! An audit's counts, as a table or as JSON.

use std::collections::BTreeMap;

use langoal::Scene;
use langoal::guide::{Cues, GuideConfig, GuideKind};
use plan_verify::Verifier;
use serde::Serialize;

use super::Args;
use crate::output;

#[derive(Serialize)]
pub struct Report {
    version: u32,
    guide: GuideKind,
    model: Option<String>,
    /// The domain's file, unless the task is Crafter.
    #[serde(skip_serializing_if = "Option::is_none")]
    domain: Option<String>,
    /// The guide in a few words, if it is asked otherwise than by default.
    #[serde(skip_serializing_if = "Option::is_none")]
    asked: Option<String>,
    states: usize,
    /// Where the states came from, if not from play in the worlds of `seed`.
    states_file: Option<String>,
    seed: u64,
    goals: usize,
    rounds: usize,
    cues: Cues,
    /// The goals of the guide's own first answers.
    before: Rates,
    /// The goals of its own last answers. Ranking and the fallback are no part of this.
    after: Rates,
    /// The goals that an agent would get, from any source, checked again here.
    delivered: Rates,
    /// The states in which one of those goals was unreached.
    states_with_new_goal: usize,
    /// The states in which an unreached goal was feasible.
    states_with_new_goal_feasible: usize,
    counts: BTreeMap<String, u64>,
}

#[derive(Serialize)]
struct Rates {
    goals: u64,
    valid: u64,
    feasible: u64,
    valid_rate: Option<f64>,
    feasible_rate: Option<f64>,
}

impl Rates {
    fn new([goals, valid, feasible]: [u64; 3]) -> Self {
        let rate = |count: u64| (goals > 0).then(|| count as f64 / goals as f64);
        Self { goals, valid, feasible, valid_rate: rate(valid), feasible_rate: rate(feasible) }
    }
}

impl Report {
    pub fn new(
        verifier: &Verifier,
        config: &GuideConfig,
        args: &Args,
        scenes: &[Scene],
        advice: &[Vec<String>],
        counts: BTreeMap<String, u64>,
    ) -> Self {
        let mut delivered = [0; 3];
        let mut new = 0;
        let mut new_feasible = 0;
        for (scene, goals) in scenes.iter().zip(advice) {
            let state = scene.state();
            for verdict in verifier.check_each(goals, &state) {
                delivered[0] += 1;
                delivered[1] += u64::from(verdict.is_valid());
                delivered[2] += u64::from(verdict.feasible);
            }
            new += usize::from(
                goals.iter().any(|goal| verifier.domain().goal(goal).is_some() && !state.has_achieved(goal)),
            );
            let feasible = verifier.domain().feasible(&state);
            new_feasible += usize::from(feasible.iter().any(|goal| !state.has_achieved(&goal.name)));
        }
        let rates = |names: [&str; 3]| Rates::new(names.map(|name| counts.get(name).copied().unwrap_or(0)));
        Self {
            version: 1,
            guide: config.kind,
            model: config.model_name().map(Into::into),
            domain: args.subject.file().map(|path| path.display().to_string()),
            asked: (config.exact || config.structured || config.prompts != Default::default())
                .then(|| config.describe()),
            states: scenes.len(),
            states_file: args.load_states.as_ref().map(|path| path.display().to_string()),
            seed: args.seed,
            goals: config.goals,
            rounds: config.rounds,
            cues: config.cues,
            before: rates(["proposed", "valid", "feasible"]),
            after: rates(["final_proposed", "final_valid", "final_feasible"]),
            delivered: Rates::new(delivered),
            states_with_new_goal: new,
            states_with_new_goal_feasible: new_feasible,
            counts,
        }
    }

    pub fn table(&self, config: &GuideConfig) -> String {
        let Self { states, seed, goals, rounds, cues, .. } = self;
        let count = |name: &str| self.counts.get(name).copied().unwrap_or(0);
        let row = |name: &str, rates: &Rates| {
            let percent = |rate: Option<f64>| rate.map_or("-".into(), |rate| format!("{:.1}%", 100.0 * rate));
            format!("{name:<24}{:>6}{:>9}{:>10}", rates.goals, percent(rates.valid_rate), percent(rates.feasible_rate))
        };
        let sources: Vec<String> = (self.counts.iter().filter(|&(_, &count)| count > 0))
            .filter_map(|(name, count)| Some(format!("{} {count}", name.strip_prefix("source_")?)))
            .collect();
        let origin = match &self.states_file {
            Some(file) => {
                let domain = self.domain.as_ref().map(|domain| format!(" in the domain {domain}")).unwrap_or_default();
                output::printable(&format!("from {file}{domain}"))
            }
            None => "of scripted play".into(),
        };
        let counts = self.counts.iter().map(|(name, &count)| (name.clone(), count as f64)).collect();
        let mut lines = vec![
            format!("guide: {}", config.describe_given(&counts)),
            format!("{states} states {origin}, seed {seed}, up to {goals} goal(s) for each"),
            String::new(),
            format!("{:<24}{:>6}{:>9}{:>10}", "", "goals", "valid", "feasible"),
            row("before correction", &self.before),
            row("after correction", &self.after),
            row("delivered to an agent", &self.delivered),
            String::new(),
            format!("states by source: {}", sources.join(", ")),
            format!(
                "states given an unreached goal: {} of the {} that had one feasible",
                self.states_with_new_goal, self.states_with_new_goal_feasible
            ),
        ];
        if self.guide.is_model() {
            lines.push(format!(
                "states that the model corrected: {} (up to {rounds} rounds, cues: {cues})",
                count("corrected")
            ));
            if count("unanswered") > 0 {
                lines.push(format!(
                    "requests that were declined or cut short: {} (--transcript says why)",
                    count("unanswered")
                ));
            }
            let [calls, read, written] = ["calls", "prompt_tokens", "completion_tokens"].map(count);
            lines.push(format!("cost: {calls} calls, {read} prompt tokens, {written} completion tokens"));
        }
        lines.join("\n") + "\n"
    }
}
