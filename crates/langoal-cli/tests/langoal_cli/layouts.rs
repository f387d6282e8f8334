//! `langoal report` on what other programs write.

use crafter_env::Achievement;
use serde_json::{Value, json};
use tempfile::tempdir;

use crate::made_up::{episode, run, score, write};
use crate::program::{fails, succeeds};
use crate::report::{assert_near, groups, labels, report};

#[test]
fn each_method_has_its_own_row_however_its_seeds_are_laid_out() {
    for layout in ["M/S", "M-s0S", "M_seedS", "M-S", "seed-S/M", "M/S/train", "M/2025010S-093000", "all/M/run_S/logs"] {
        let dir = tempdir().unwrap();
        for (method, unlocked) in [("dreamerv2", 4), ("dreamerv3", 9)] {
            for seed in ["1", "2"] {
                let folder = layout.replace('S', seed).replace('M', method);
                write(dir.path().join(folder).join("stats.jsonl"), episode(100, 1.0, unlocked));
            }
        }
        let groups = groups(dir.path(), &[".", "--budget", "100"]);
        let [older, newer] = &groups[..] else { panic!("{layout}: {:?}", labels(dir.path())) };
        assert!(newer["label"].as_str().unwrap().contains("dreamerv3"), "{layout}");
        assert_eq!(newer["pooled"]["score"]["n"], 2, "{layout}");
        assert_near(&older["pooled"]["score"]["mean"], score(4));
        assert_near(&newer["pooled"]["score"]["mean"], score(9));
    }
}

#[test]
fn a_run_does_not_hide_the_runs_below_it() {
    let dir = tempdir().unwrap();
    run(dir.path(), "ppo", 0, 1000, 1, "");
    write(dir.path().join("peer/stats.jsonl"), episode(100, 1.0, 2));
    write(dir.path().join("peer/better/0/stats.jsonl"), episode(100, 1.0, 3));
    let groups = groups(dir.path(), &["."]);
    assert_eq!(groups.len(), 3);
    for (group, unlocked) in groups.iter().zip(1..) {
        assert_near(&group["pooled"]["score"]["mean"], score(unlocked));
    }
}

/// A run of two episodes in the layout of the reference's published scores.
fn published(task: &str, method: &str, seed: u64, unlocked: usize) -> Value {
    let mut run = json!({"task": task, "method": method, "seed": seed.to_string()});
    run["xs"] = json!([40, 100]);
    run["length"] = json!([40, 60]);
    run["reward"] = json!([1.0, 3.0]);
    for kind in Achievement::ALL {
        run[format!("achievement_{kind}")] = json!(vec![u8::from(kind.index() < unlocked); 2]);
    }
    run
}

#[test]
fn published_scores_give_a_row_for_each_task_and_method() {
    let dir = tempdir().unwrap();
    let mut runs = json!([
        published("reward", "ppo", 0, 2),
        published("reward", "ppo", 1, 4),
        published("reward", "rainbow", 0, 6),
        published("noreward", "ppo", 0, 1),
    ]);
    write(dir.path().join("scores/all.json"), runs.to_string());
    write(dir.path().join("scores/other.json"), "[1, 2]");
    assert_eq!(labels(dir.path()), ["reward-ppo", "reward-rainbow", "noreward-ppo"]);
    let found = groups(dir.path(), &["scores/all.json", "--budget", "100", "--save", "kept.jsonl"]);
    assert_near(&found[0]["pooled"]["score"]["mean"], (score(2) + score(4)) / 2.0);
    assert_near(&found[0]["pooled"]["reward"]["mean"], 2.0);
    assert_eq!(groups(dir.path(), &["kept.jsonl"]), found);

    runs[2]["reward"] = json!([1.0]);
    write(dir.path().join("scores/all.json"), runs.to_string());
    let error = fails(&mut report(dir.path(), &["scores"]), 2);
    assert!(error.contains("rainbow/seed-0: `reward` must list 2 values"), "{error}");
}

#[test]
fn numbers_may_be_spelt_as_other_tools_spell_them() {
    let dir = tempdir().unwrap();
    let plain = episode(100, 1.5, 2);
    let read = |line: &str| {
        write(dir.path().join("stats.jsonl"), line);
        succeeds(&mut report(dir.path(), &["."]))
    };
    let expected = read(&plain);
    assert_eq!(read(&plain.replace(":2,", ":2.0,").replace(":100", ":1e2")), expected);
    assert_eq!(read(&plain.replace(":2,", ":\"2\",").replace(":1.5", ":\"1.5\"")), expected);
    write(dir.path().join("stats.jsonl"), plain.replace(":100", ":100.5"));
    assert!(fails(&mut report(dir.path(), &["."]), 2).contains("line 1: `length`: expected a whole number"));
}

#[test]
fn a_line_that_was_written_onto_a_torn_one_still_counts() {
    let dir = tempdir().unwrap();
    let whole = episode(100, 1.0, 2);
    write(dir.path().join("stats.jsonl"), [&whole, &whole[..50], &whole, &whole].concat());
    assert_eq!(groups(dir.path(), &["."])[0]["runs"][0]["pooled"]["episodes"], 3);
    assert!(fails(&mut report(dir.path(), &["."]), 0).contains("line 2: a record that is cut short"));
}

#[test]
fn a_seed_that_has_only_just_begun_stays_with_its_setting() {
    let dir = tempdir().unwrap();
    run(&dir.path().join("seed-0"), "langoal", 0, 1000, 1, "obs = 'pixels'");
    run(&dir.path().join("seed-1"), "langoal", 1, 0, 0, "obs = 'pixels'");
    assert_eq!(labels(dir.path()), ["langoal"]);
}
