//! Files that a release wrote must open in every later one. Add a folder for each new format, and never change an old one.

use std::path::Path;

use langoal::{Agent, Device};
use serde_json::Value;

use crate::program::{langoal, succeeds};
use crate::trained::{copy_of, files, lines, on, text};

const FORMAT_1: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/released/1");

#[test]
fn a_run_is_reported_played_and_carried_on() {
    let stored = files(&Path::new(FORMAT_1).join("run"));
    let (dir, then) = (copy_of(&stored), lines(&stored, "final.json").remove(0));
    let report: Value = serde_json::from_str(&succeeds(&mut on(dir.path(), "report", "--json"))).unwrap();
    assert_eq!(report["groups"][0]["final"]["score"]["mean"], then["plain"]["score"]);
    assert_eq!(Agent::load(dir.path(), &Device::Cpu).unwrap().config().model.deter, 8);
    let now: Value = serde_json::from_str(&succeeds(&mut on(dir.path(), "eval", "--json"))).unwrap();
    assert_eq!(now["step"], then["step"]);

    succeeds(&mut on(dir.path(), "train", "--steps 1200"));
    let extended = files(dir.path());
    for log in ["stats.jsonl", "metrics.jsonl"] {
        let (old, new) = (text(&stored, log), text(&extended, log));
        assert!(!old.is_empty() && new.len() > old.len() && new.starts_with(old), "{log}");
    }
    assert!(lines(&extended, "final.json")[0]["step"].as_u64() >= Some(1200));
}

#[test]
fn saved_results_give_the_score_of_their_run() {
    let score = |name: &str| {
        let printed = succeeds(langoal().arg("report").arg(Path::new(FORMAT_1).join(name)).arg("--json"));
        serde_json::from_str::<Value>(&printed).unwrap()["groups"][0]["pooled"]["score"]["mean"].as_f64().unwrap()
    };
    assert!(score("run") > 0.0 && (score("results.jsonl") - score("run")).abs() < 1e-3);
}

#[test]
fn a_domain_file_keeps_every_goal_and_recipe() {
    let file = Path::new(FORMAT_1).join("domain.toml");
    let [stored, read]: [toml::Table; 2] = [
        std::fs::read_to_string(&file).unwrap(),
        succeeds(langoal().args(["verify", "--toml", "--domain"]).arg(&file)),
    ]
    .map(|text| text.parse().unwrap());
    assert_eq!(read["goals"], stored["goals"]);
}
