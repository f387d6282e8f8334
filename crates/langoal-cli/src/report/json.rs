//! The report for programs.

use serde_json::{Map, Value, json};

use super::group::{Group, Protocol, differing_settings};
use super::summary::Summary;
use super::training::RATES;

const VERSION: u64 = 1;

pub fn report(groups: &[Group], warnings: &[String]) -> Value {
    let keys = differing_settings(groups);
    let groups: Vec<_> = groups.iter().map(|one| group(one, &keys)).collect();
    json!({"version": VERSION, "groups": groups, "warnings": warnings})
}

fn group(group: &Group, differing: &[&str]) -> Value {
    let settings: Map<_, _> = differing.iter().map(|&key| (key.into(), json!(group.setting(key)))).collect();
    let counters = group.counted().flat_map(|run| run.guide.keys());
    let totals: Map<_, _> = counters.map(|name| (name.clone(), json!(group.guide_total(name)))).collect();
    let rates: Map<_, _> =
        RATES.iter().map(|rate| (rate.counter.into(), json!(group.guide_rate(rate.counter, rate.of)))).collect();
    json!({
        "label": group.label,
        "task": group.task(),
        "agent": group.setting("agent"),
        "obs": group.setting("obs"),
        "textures": group.setting("textures"),
        "outside_knowledge": group.outside_knowledge(),
        "guide": group.guide(),
        "steps": group.budget(),
        "settings": settings,
        "complete": group.complete(),
        "pooled": group.scores(Protocol::Pooled),
        "late_reward": group.spread(|run| run.late_reward),
        "final": group.scores(Protocol::Final),
        "final_test_time": group.scores(Protocol::TestTime),
        "guide_totals": totals,
        "guide_rates": rates,
        "runs": group.runs.iter().map(run).collect::<Vec<_>>(),
    })
}

fn run(run: &Summary) -> Value {
    json!({
        "name": run.name,
        "seed": run.seed,
        "steps": run.steps,
        "complete": run.complete,
        "pooled": Protocol::Pooled.outcome(run),
        "late_reward": run.late_reward,
        "final": Protocol::Final.outcome(run),
        "final_test_time": Protocol::TestTime.outcome(run),
    })
}
