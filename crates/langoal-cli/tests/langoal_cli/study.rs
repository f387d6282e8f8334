//! `langoal sweep` and `langoal report` on runs that are really trained.

use std::fs;

use serde_json::Value;
use tempfile::TempDir;

use crate::made_up::write;
use crate::program::{fails, langoal, succeeds};
use crate::report::labels;
use crate::sweep::{listed, sweep, with_file};
use crate::trained::{
    DREAMER, LANGOAL, TINY, assert_same_once_extended, checkpoints, copy_of, files, lines, on, train,
};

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
fn an_edited_domain_is_another_task_to_the_sweep_and_the_report() {
    let dir = study("agents = ['llmv-age']");
    let dir = dir.path();
    let options = ["--set", "domain=rules.toml", "--set", "steps=32"];
    let rules = succeeds(langoal().args(["verify", "--toml"]));
    write(dir.join("rules.toml"), &rules);
    succeeds(&mut sweep(dir, &options));
    write(dir.join("rules.toml"), format!("# A comment changes no rule.\n{rules}"));
    assert_eq!(listed(dir, &options, 1), ["finished"]);

    write(dir.join("rules.toml"), rules.replace("wood = 2", "wood = 9"));
    assert_eq!(listed(dir, &options, 1), ["changed: domain"]);
    assert!(fails(&mut sweep(dir, &options), 2).contains("cannot change its domain"));
    succeeds(sweep(dir, &options).args(["--out", "runs/edited"]));
    let both = labels(dir);
    assert!(both.len() == 2 && both[0] != both[1], "{both:?}");

    // Either the checkpoint or the identity is enough.
    fs::remove_file(dir.join("runs/study/llmv-age/seed-0/identity.json")).unwrap();
    assert_eq!(listed(dir, &options, 1), ["changed: domain"]);
    assert_eq!(labels(dir), both);
}

#[test]
fn a_key_that_is_taken_out_of_a_sweep_goes_back_to_its_default() {
    let dir = study("agents = ['ppo']");
    let dir = dir.path();
    succeeds(&mut sweep(dir, &["--set", "policy.discount=0.5", "--set", "guide.timeout=5"]));
    assert_eq!(listed(dir, &["--set", "policy.discount=0.5"], 1), ["finished"]);
    assert_eq!(listed(dir, &[], 1), ["changed: policy.discount"]);
    assert!(fails(&mut sweep(dir, &[]), 2).contains("policy.discount (was 0.5"));
}

#[test]
fn a_label_names_a_row_and_stays_with_its_run() {
    let dir = tempfile::tempdir().unwrap();
    let run = |name: &str, options: &str| train(&dir.path().join(name), &format!("--agent random {options}"));
    succeeds(&mut run("a", "--label icy"));
    succeeds(&mut run("b", "--label icy --seed 1"));
    succeeds(&mut run("c", "--label dry"));
    succeeds(&mut run("d", ""));
    assert!(fails(&mut run("a", "--label dry"), 2).contains(r#"the label "icy", not "dry""#));
    assert!(fails(&mut run("d", &format!("--label {}", "x".repeat(81))), 2).contains("1 to 80"));
    succeeds(&mut run("a", ""));
    assert_eq!(labels(dir.path()), ["icy", "dry", "random"]);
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
