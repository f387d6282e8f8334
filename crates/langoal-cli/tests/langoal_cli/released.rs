//! Files that a release wrote must open in every later one. Add a folder for each new format, and never change an old one.

use std::path::Path;

use langoal::{Agent, Device, crafter};
use serde_json::Value;

use crate::program::{langoal, succeeds};
use crate::trained::{copy_of, files, lines, on, text};

const FORMAT_1: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/released/1");
const FORMAT_2: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/released/2");

#[test]
fn a_run_of_format_1_is_reported_played_and_carried_on() {
    report_play_and_carry_on(FORMAT_1);
}

#[test]
fn a_run_of_format_2_is_reported_played_and_carried_on() {
    report_play_and_carry_on(FORMAT_2);
}

fn report_play_and_carry_on(format: &str) {
    let stored = files(&Path::new(format).join("run"));
    let dir = copy_of(&stored);
    let then = lines(&stored, "final.json").remove(0);
    let report: Value = serde_json::from_str(&succeeds(&mut on(dir.path(), "report", "--json"))).unwrap();
    assert_eq!(report["groups"][0]["final"]["score"]["mean"], then["plain"]["score"]);
    assert_eq!(Agent::load(dir.path(), &Device::Cpu).unwrap().config().model.deter, 8);
    let now: Value = serde_json::from_str(&succeeds(&mut on(dir.path(), "eval", "--json"))).unwrap();
    assert_eq!(now["step"], then["step"]);

    succeeds(&mut on(dir.path(), "train", "--steps 2200"));
    let extended = files(dir.path());
    for log in ["stats.jsonl", "metrics.jsonl"] {
        let old = text(&stored, log);
        let new = text(&extended, log);
        assert!(!old.is_empty() && new.len() > old.len() && new.starts_with(old), "{log}");
    }
    assert!(lines(&extended, "final.json")[0]["step"].as_u64() >= Some(2200));
}

/// The agent's action probabilities on the frames of a fixed walk, under goals that change every ten steps.
fn probabilities_on_fixed_frames(agent: &Agent) -> langoal::Result<Vec<Vec<f32>>> {
    let mut env = crafter::task(agent.config())?.env()?;
    env.reset(7)?;
    let mut actor = agent.actor(0);
    let mut rows = Vec::new();
    for goal in ["collect wood", "collect sapling", "place plant"] {
        actor.follow(goal, None)?;
        for action in [1, 1, 5, 3, 5, 5, 2, 4, 5, 10] {
            actor.act(&env.observe()?)?;
            rows.push(actor.probabilities()?);
            env.step(action)?;
        }
    }
    Ok(rows)
}

/// `probabilities.json` was computed by the code that wrote the weights. It holds every input gain and feature order.
#[test]
fn exported_weights_mean_what_they_did() {
    for (format, name) in [(FORMAT_1, "symbolic"), (FORMAT_1, "pixels"), (FORMAT_2, "run")] {
        let folder = Path::new(format).join(name);
        let found = probabilities_on_fixed_frames(&Agent::load(&folder, &Device::Cpu).unwrap()).unwrap();
        let stored = std::fs::read(folder.join("probabilities.json")).unwrap();
        let stored: Vec<Vec<f32>> = serde_json::from_slice(&stored).unwrap();
        let [found, stored] = [found.concat(), stored.concat()];
        assert_eq!(found.len(), stored.len());
        let error = found.iter().zip(&stored).map(|(a, b)| (a - b).abs()).fold(0.0, f32::max);
        assert!(error < 1e-4, "{name}: a probability moved by {error}");
    }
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
    for format in [FORMAT_1, FORMAT_2] {
        let file = Path::new(format).join("domain.toml");
        let stored: toml::Table = std::fs::read_to_string(&file).unwrap().parse().unwrap();
        let read: toml::Table = succeeds(langoal().args(["verify", "--toml", "--domain"]).arg(&file)).parse().unwrap();
        for key in ["goals", "vitals", "threats"] {
            assert_eq!(read.get(key), stored.get(key), "{key}");
        }
    }
}

#[test]
fn a_transcript_is_shown_in_the_report() {
    let dir = copy_of(&files(&Path::new(FORMAT_2).join("run")));
    std::fs::copy(Path::new(FORMAT_2).join("transcript.jsonl"), dir.path().join("transcript.jsonl")).unwrap();
    let page = dir.path().join("report.html");
    succeeds(on(dir.path(), "report", "--html").arg(&page));
    assert!(std::fs::read_to_string(page).unwrap().contains("Possible goals: collect drink"));
}
