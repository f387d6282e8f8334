//! `replay` and `play`.

use std::path::PathBuf;
use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;

use crate::program::{fails, langoal, succeeds};

/// The first steps of an episode recorded from `crafter==1.8.3`.
const TRACE: &str = r#"{
    "seed": 3, "episode": 2, "length": 1200, "actions": [5, 5, 5, 5, 5, 5, 5, 5, 5, 5, 5],
    "reward": [0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 1.0],
    "state_crc32": [4250096461, 612373517, 2352497098, 2471290431, 2471290431, 1152724517, 3108337380, 1857863422, 958065880, 2607093231, 2196344583, 513751798],
    "frame_crc32": [2261457803, 872747347, 3676536516, 375921624, 3516722750, 3639437505, 546640798, 3693472553, 3930571955, 3518581728, 3232601404, 1410665934]
}"#;

fn replay(folder: &TempDir, trace: &str) -> Command {
    let path = folder.path().join("trace.json");
    std::fs::write(&path, trace).unwrap();
    let mut command = langoal();
    command.arg("replay").arg(path);
    command
}

fn column(output: &str, key: &str) -> Value {
    output.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()[key].take()).collect()
}

fn recorded(key: &str) -> Value {
    serde_json::from_str::<Value>(TRACE).unwrap()[key].take()
}

#[test]
fn replay_prints_the_reference_s_rewards_and_states() {
    let output = succeeds(&mut replay(&TempDir::new().unwrap(), &format!("\u{feff}{TRACE}")));
    assert_eq!(column(&output, "reward"), recorded("reward"));
    assert_eq!(column(&output, "state_crc32"), recorded("state_crc32"));
}

#[test]
#[ignore = "needs CRAFTER_ASSETS, the `assets` folder of the Python package"]
fn replay_prints_the_reference_s_frames_with_its_textures() {
    let assets = PathBuf::from(std::env::var_os("CRAFTER_ASSETS").expect("CRAFTER_ASSETS is set"));
    let output = succeeds(replay(&TempDir::new().unwrap(), TRACE).arg("--textures").arg(assets));
    assert_eq!(column(&output, "frame_crc32"), recorded("frame_crc32"));
}

#[test]
fn replay_reads_whole_numbers_however_they_are_spelt() {
    let folder = TempDir::new().unwrap();
    let play = |trace| succeeds(&mut replay(&folder, trace));
    assert_eq!(
        play(r#"{"seed": "3", "episode": 2.0, "length": 1e3, "area": [32.0, "32"], "actions": [5.0, "1"]}"#),
        play(r#"{"seed": 3, "episode": 2, "length": 1000, "area": [32, 32], "actions": [5, 1]}"#)
    );
    assert!(fails(&mut replay(&folder, r#"{"seed": 3, "actions": [1.5]}"#), 2).contains("not 1.5"));
}

#[test]
fn replay_saves_the_map() {
    let folder = TempDir::new().unwrap();
    let map = folder.path().join("map.png");
    succeeds(replay(&folder, r#"{"seed": 1, "actions": []}"#).arg("--map").arg(&map));
    assert!(std::fs::read(map).unwrap().starts_with(b"\x89PNG"));
}

#[test]
fn replay_names_what_is_wrong_with_a_trace() {
    let folder = TempDir::new().unwrap();
    for (trace, cause) in [
        (r#"{"seed": 0, "actions": [0, 17]}"#, "actions[1]: action 17 is out of range"),
        (r#"{"seed": 0, "length": 2, "actions": [0, 0, 0]}"#, "ended after 2 of its 3 actions"),
        (r#"{"seed": 0, "episode": 0, "actions": []}"#, "the first is 1"),
        (r#"{"seed": 0, "area": [0, 4], "actions": []}"#, "the area's width is 0"),
        (r#"{"actions": []}"#, "missing field `seed`"),
        ("", "not a trace"),
    ] {
        let message = fails(&mut replay(&folder, trace), 2);
        assert!(message.contains(cause) && message.contains("trace.json"), "{message}");
    }
    assert!(fails(langoal().arg("replay").arg("absent.json"), 2).contains("absent.json"));
    assert!(fails(replay(&folder, TRACE).arg("--textures").arg(folder.path()), 2).contains("water.png"));
}

#[test]
fn play_refuses_a_pipe() {
    assert!(fails(langoal().arg("play"), 2).contains("needs a terminal"));
}
