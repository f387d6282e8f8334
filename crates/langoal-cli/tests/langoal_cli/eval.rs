//! `langoal eval`.

use serde_json::Value;
use tempfile::tempdir;

use crate::made_up::write;
use crate::program::{fails, succeeds};
use crate::trained::{DREAMER, LANGOAL, checkpoints, copy_of, files, on, text};

#[test]
fn it_repeats_the_run_s_own_evaluation_and_changes_nothing() {
    let dir = copy_of(&LANGOAL);
    let printed = succeeds(&mut on(dir.path(), "eval", "--json --threads 2"));
    assert_eq!(printed, text(&LANGOAL, "final.json"));
    assert!(files(dir.path()) == *LANGOAL);
    let result: Value = serde_json::from_str(&printed).unwrap();
    assert!(result["setting"].as_str().unwrap().contains("pixels, guide rules (a planner, not a language model)"));
    for protocol in ["plain", "test_time"] {
        assert!(["score", "reward", "reached_goal"].iter().all(|key| result[protocol][key].is_number()), "{result}");
    }
}

#[test]
fn it_plays_as_many_episodes_as_asked() {
    let dir = copy_of(&DREAMER);
    let table = succeeds(&mut on(dir.path(), "eval", "--episodes 5"));
    assert!(table.contains("5 episodes on fresh worlds") && !table.contains("test-time"), "{table}");
    let shares = table.lines().filter_map(|line| line.split_once(" %")?.1.trim().parse::<f64>().ok());
    assert_eq!(shares.filter(|share| share % 20.0 == 0.0).count(), 22, "{table}");
    assert!(fails(&mut on(dir.path(), "eval", "--episodes 0"), 2).contains("eval.episodes"));
}

#[test]
fn it_passes_over_a_damaged_checkpoint_and_leaves_it_there() {
    let dir = copy_of(&DREAMER);
    let [(_, previous), (newest, _)] = &checkpoints(dir.path())[..] else { panic!("two checkpoints are kept") };
    write(newest.join("weights.safetensors"), "");
    let before = files(dir.path());
    let output = on(dir.path(), "eval", "--json").output().unwrap();
    assert_eq!(serde_json::from_slice::<Value>(&output.stdout).unwrap()["step"], *previous);
    assert!(String::from_utf8_lossy(&output.stderr).contains("warning: a checkpoint is damaged"));
    assert!(files(dir.path()) == before);
}

#[test]
fn it_needs_neither_replay_nor_optimizer() {
    let mut kept = DREAMER.clone();
    kept.retain(|path, _| {
        !path.starts_with("replay") && !path.ends_with("optimizer.safetensors") && !path.ends_with("state.cbor")
    });
    assert_eq!(succeeds(&mut on(copy_of(&kept).path(), "eval", "--json")), text(&DREAMER, "final.json"));
}

#[test]
fn a_folder_without_an_agent_is_refused() {
    let dir = tempdir().unwrap();
    assert!(fails(&mut on(dir.path(), "eval", ""), 2).contains("is not a run"));
    write(dir.path().join("config.toml"), text(&DREAMER, "config.toml"));
    assert!(fails(&mut on(dir.path(), "eval", ""), 2).contains("no checkpoint"));
}
