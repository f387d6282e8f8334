//! What `langoal report` gives a paper: labels, tables as CSV, and figures as files.

use std::fs;
use std::path::Path;

use tempfile::tempdir;

use crate::made_up::{episode, finish, run, score, write};
use crate::program::{fails, succeeds};
use crate::report::{groups, labels, report};

fn read(dir: &Path, name: &str) -> String {
    fs::read_to_string(dir.join(name)).unwrap()
}

#[test]
fn a_setting_is_labelled_by_its_name_or_its_folder() {
    let dir = tempdir().unwrap();
    // The first two differ in nothing that a run records.
    for (name, agent) in [("new", "langoal"), ("old", "langoal"), ("other", "ppo")] {
        run(&dir.path().join(name), agent, 0, 1000, 1, "");
    }
    let arguments = [".", "--label", "new", "Ours", "--label", "ppo", "PPO", "--save", "new/kept.jsonl"];
    let labelled = groups(dir.path(), &arguments);
    assert_eq!(labelled.iter().map(|group| &group["label"]).collect::<Vec<_>>(), ["Ours", "langoal", "PPO"]);
    assert_eq!(groups(dir.path(), &["new/kept.jsonl"]), labelled);
    let text = succeeds(&mut report(dir.path(), &arguments));
    assert!(text.lines().any(|row| row.starts_with("| Ours ") && row.contains("| langoal |")), "{text}");
    assert!(fails(&mut report(dir.path(), &[".", "--label", "pop", "PPO"]), 2).contains(r#""langoal", "ppo""#));
    assert!(fails(&mut report(dir.path(), &[".", "--label", "ppo", " "]), 2).contains("1 to 80"));
}

#[test]
fn a_long_label_gives_way_to_its_folder_or_is_cut_in_the_legend() {
    let dir = tempdir().unwrap();
    let settings = |value| format!("hindsight.values.optimizer.rate = {value}\npolicy.worker.entropy = {value}");
    for (value, name) in [(1, "slow"), (2, "fast")] {
        run(&dir.path().join(format!("apart/ppo_{name}/0")), "ppo", 0, 1000, 1, &settings(value));
        run(&dir.path().join(format!("together/{name}")), "ppo", 0, 1000, 1, &settings(value));
    }
    assert_eq!(labels(&dir.path().join("apart")), ["ppo, fast", "ppo, slow"]);
    succeeds(&mut report(dir.path(), &["together", "--figures", "out"]));
    assert!(read(dir.path(), "out/episode-reward.svg").contains(">ppo, hindsight.value…cy.worker.entropy=2<"));
}

#[test]
fn tables_are_csv_with_whole_numbers_and_every_condition_and_text_stays_text() {
    let dir = tempdir().unwrap();
    for (seed, unlocked) in [(0, 11), (1, 22)] {
        run(&dir.path().join(format!("runs/{seed}")), "ppo", seed, 1000, unlocked, "obs = 'symbolic'");
    }
    for _ in 0..2 {
        succeeds(&mut report(dir.path(), &["runs", "--csv", "out", "--label", "ppo", "=A1, \"b\""]));
    }
    let pooled = read(dir.path(), "out/pooled-protocol.csv");
    let [header, row] = pooled.lines().collect::<Vec<_>>()[..] else { panic!("{pooled}") };
    assert!(header.contains("Steps,Seeds,Score %,Score % std,Reward,Reward std"), "{header}");
    let figures = row.strip_prefix(r#""'=A1, ""b""",,ppo,symbolic,none,,1k,"n=2 (0, 1)","#).expect(row);
    let mean: f64 = figures.split(',').next().unwrap().parse().unwrap();
    assert!((mean - (score(11) + 100.0) / 2.0).abs() < 1e-9);
    assert!(read(dir.path(), "out/curves.csv").contains(",model/loss_total,100,2,5,0\n"));

    write(dir.path().join("mine/curves.csv"), "a,b\n");
    assert!(fails(&mut report(dir.path(), &["runs", "--csv", "mine"]), 2).contains("does not hold a report's table"));
    assert_eq!(fs::read_dir(dir.path().join("mine")).unwrap().count(), 1);
}

#[test]
fn each_figure_is_a_file_with_its_own_legend_and_each_task_has_its_own() {
    let dir = tempdir().unwrap();
    run(&dir.path().join("runs/a"), "ppo", 0, 1000, 3, "");
    write(dir.path().join("runs/a/metrics.jsonl"), r#"{"step": 1000, "../x": 1, "x": 2, "eval/reward": 3}"#);
    run(&dir.path().join("runs/b"), "dreamer", 0, 1000, 3, "");
    write(dir.path().join("runs/b/stats.jsonl"), r#"{"length": 1000, "reward": -900}"#);
    succeeds(&mut report(dir.path(), &["runs", "--figures", "out", "--html", "a.html"]));
    let crafter = read(dir.path(), "out/episode-reward-crafter.svg");
    assert!(crafter.starts_with("<svg xmlns=") && crafter.contains(">ppo<") && !crafter.contains("dreamer"));
    for name in ["x", "x-2", "validation-reward-crafter", "success-pooled", "episode-reward-own-no-achievements"] {
        assert!(dir.path().join(format!("out/{name}.svg")).exists(), "{name}");
    }
    let on_the_page = read(dir.path(), "a.html").matches(r#"role="img""#).count();
    assert_eq!(fs::read_dir(dir.path().join("out")).unwrap().count(), on_the_page);
}

#[test]
fn an_output_is_never_named_after_another_format() {
    let dir = tempdir().unwrap();
    write(dir.path().join("stats.jsonl"), episode(100, 1.0, 1));
    for output in [["--svg", "x.pdf"], ["--svg", "x.PNG"], ["--html", "x.pdf"], ["--save", "x.csv"], ["--csv", "x.csv"]]
    {
        assert!(fails(report(dir.path(), &["."]).args(output), 2).contains(output[1]));
        assert!(!dir.path().join(output[1]).exists());
    }
}

#[test]
fn techniques_that_changed_nothing_get_no_row() {
    let dir = tempdir().unwrap();
    run(dir.path(), "langoal", 0, 1000, 1, "");
    finish(dir.path(), 1000, 20.0, Some(20.0));
    let text = succeeds(&mut report(dir.path(), &["."]));
    assert!(text.contains("techniques changed no result of langoal.") && !text.contains("+ test-time"), "{text}");
}

#[test]
fn a_scripted_prior_and_the_user_s_functions_are_named_beside_the_score() {
    let dir = tempdir().unwrap();
    for name in ["a", "b"] {
        run(&dir.path().join(name), "langoal", 0, 1000, 1, "grounding.action_prior = 2.0");
    }
    let identity = r#"{"version": 1, "functions": {"rewards": ["novelty"], "captioner": true}}"#;
    write(dir.path().join("b/identity.json"), identity);
    assert_eq!(labels(dir.path()), ["langoal, no bonus", "langoal, with novelty"]);
    let given = groups(dir.path(), &["b"])[0]["outside_knowledge"].to_string();
    for part in ["a scripted action prior", "the intrinsic reward novelty", "a custom captioner"] {
        assert!(given.contains(part), "{given}");
    }
    let text = succeeds(&mut report(dir.path(), &["b"]));
    assert!(text.contains("Trained with: the intrinsic reward novelty and a custom captioner."), "{text}");
}
