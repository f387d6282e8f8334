//! `langoal sweep` and `langoal report` on runs that are really trained.

use std::fs;

use serde_json::Value;
use tempfile::TempDir;

use crate::program::{fails, succeeds};
use crate::sweep::{listed, sweep, with_file};
use crate::trained::{DREAMER, LANGOAL, TINY, assert_same_once_extended, checkpoints, copy_of, files, lines, on};

/// A sweep file that begins with `top`, over the tiny settings.
fn study(top: &str) -> TempDir {
    let mut tiny: toml::Table = fs::read_to_string(TINY).unwrap().parse().unwrap();
    let steps = tiny.remove("steps").unwrap();
    with_file(&format!("steps = {steps}\n{top}\n{}", toml::Table::from_iter([("set".to_owned(), tiny.into())])))
}

fn report(dir: &std::path::Path) -> Value {
    serde_json::from_str(&succeeds(&mut on(dir, "report", "--json"))).unwrap()
}

#[test]
fn a_sweep_trains_what_is_left_and_its_report_pools_the_seeds() {
    let dir = study("agents = ['Dreamer']\nseeds = [0, 1]");
    let (dir, runs) = (dir.path(), dir.path().join("runs/study"));
    succeeds(&mut sweep(dir, &["--index", "0", "--set", "steps=300"]));
    let step = checkpoints(&runs.join("Dreamer/seed-0")).pop().unwrap().1;
    assert_eq!(listed(dir, &[], 1), [&format!("at step {step}"), "new"]);

    succeeds(&mut sweep(dir, &["--set", "guide.timeout=5"]));
    assert_same_once_extended(&runs.join("Dreamer/seed-0"), step, &DREAMER);
    let finished = files(&runs);
    assert!(fails(&mut sweep(dir, &[]), 0).contains("2 of 2 runs are finished"));
    assert_eq!(listed(dir, &["--set", "model.deter=32"], 1), ["changed: model.deter"; 2]);
    assert!(fails(&mut sweep(dir, &["--index", "1", "--set", "model.deter=32"]), 2).contains("model.deter (was 16"));
    assert!(files(&runs) == finished);

    // How a run was served is no part of its setting.
    succeeds(&mut on(&runs.join("Dreamer/seed-1"), "train", "--set guide.timeout=9 --threads 2"));
    let report = report(&runs);
    let [group] = &report["groups"].as_array().unwrap()[..] else { panic!("{report}") };
    let score =
        |seed| lines(&finished, &format!("Dreamer/seed-{seed}/final.json"))[0]["plain"]["score"].as_f64().unwrap();
    let scores = [0, 1].map(score);
    let figure = |name: &str| group["final"]["score"][name].as_f64().unwrap();
    assert!((figure("mean") - (scores[0] + scores[1]) / 2.0).abs() < 1e-3);
    assert!((figure("std") - (scores[0] - scores[1]).abs() / 2f64.sqrt()).abs() < 1e-3);
    assert_eq!((&group["complete"], &report["warnings"]), (&true.into(), &Value::Array(Vec::new())));
}

#[test]
fn a_misspelt_key_stops_a_sweep_before_it_trains() {
    let dir = study("agents = ['ppo']\nseeds = [0, 1]\n[grid]\npolicy.discont = [0.9]");
    let error = fails(&mut sweep(dir.path(), &[]), 2);
    assert!(error.contains("did you mean `policy.discount`?") && error.contains("nothing was trained"), "{error}");
    assert!(!dir.path().join("runs").exists());
}

#[test]
#[cfg(unix)]
fn a_sweep_that_is_stopped_lets_its_run_save() {
    use crate::trained::Running;

    let dir = study("agents = ['dreamer']");
    let run = dir.path().join("runs/study/dreamer/seed-0");
    let mut command = sweep(dir.path(), &["--set", "steps=1e9", "--set", "checkpoint_every=1e9"]);
    let output = Running::until(&mut command, &run, 1).stop(nix::sys::signal::Signal::SIGTERM);
    let stderr = String::from_utf8(output.stderr).unwrap();
    let saved = checkpoints(&run).pop().unwrap().1;
    assert!(output.status.code() == Some(1) && stderr.contains(&format!("saved at step {saved}")), "{stderr}");
}

#[test]
fn a_report_reads_all_that_the_trainer_writes() {
    let dir = copy_of(&LANGOAL);
    let report = report(dir.path());
    let result = lines(&LANGOAL, "final.json").remove(0);
    let group = &report["groups"][0];
    let episodes = lines(&LANGOAL, "stats.jsonl");
    let close = |figure: &Value, expected: f64| (figure["mean"].as_f64().unwrap() - expected).abs() < 1e-3;
    let rewards = episodes.iter().map(|episode| episode["reward"].as_f64().unwrap());
    assert!(close(&group["pooled"]["reward"], rewards.sum::<f64>() / episodes.len() as f64), "{group}");
    assert!(close(&group["final_test_time"]["length"], result["test_time"]["length"].as_f64().unwrap()), "{group}");
    assert!(group["late_reward"]["mean"].is_number(), "{group}");
    assert!(close(&group["guide_rates"]["feasible"], 1.0), "{group}");

    succeeds(on(dir.path(), "report", "--html").arg(dir.path().join("report.html")));
    let page = fs::read_to_string(dir.path().join("report.html")).unwrap();
    for part in ["rules (not an LLM)", "model/loss_observation", "manager/loss_value"] {
        assert!(page.contains(part), "{part}");
    }
}

#[test]
fn training_exports_every_metric_for_tensorboard() {
    let (_, events) = DREAMER.iter().find(|(path, _)| path.to_string_lossy().contains("tfevents")).unwrap();
    let logged = lines(&DREAMER, "metrics.jsonl").into_iter().filter(|line| line["model/kl"].is_number()).count();
    assert!(logged > 0 && String::from_utf8_lossy(events).matches("model/kl").count() == logged);
}
