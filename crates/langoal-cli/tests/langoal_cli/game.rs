//! `replay`, `play` and `--game`.

use std::path::PathBuf;
use std::process::Command;

use crafter_env::{Item, Material, Rules};
use langoal::{Settings, crafter};
use proptest::prelude::*;
use proptest::sample::select;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::program::{fails, langoal, succeeds};
use crate::trained::{on, train};

const OTHER_RECIPES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../examples/other_recipes.yaml");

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
        (r#"{"seed": 3, "actions": [1.5]}"#, "1.5"),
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

fn rules_file(folder: &TempDir, table: &str) -> PathBuf {
    let path = folder.path().join("rules.yaml");
    std::fs::write(&path, table).unwrap();
    path
}

#[test]
fn replay_plays_under_other_rules_and_warns_of_what_they_rule_out() {
    let folder = TempDir::new().unwrap();
    let barren = rules_file(&folder, "collect: {grass: {probability: 0}}");
    let output = replay(&folder, TRACE).arg("--game").arg(barren).output().unwrap();
    assert_eq!(column(str::from_utf8(&output.stdout).unwrap(), "reward"), json!(vec![0.0; 12]));
    assert!(str::from_utf8(&output.stderr).unwrap().contains("unreachable: collect_sapling, eat_plant, place_plant"));
}

#[test]
fn every_command_names_a_bad_table() {
    let folder = TempDir::new().unwrap();
    let bad = rules_file(&folder, "make: {wood_sword: {uses: {wod: 1}}}");
    for command in ["train --dry-run", "eval", "play"] {
        let message = fails(langoal().args(command.split(' ')).arg("--game").arg(&bad), 2);
        assert!(message.contains("rules.yaml") && message.contains("make.wood_sword.uses"), "{message}");
    }
}

#[test]
fn a_run_keeps_its_rules_and_its_scores_are_labelled() {
    let folder = TempDir::new().unwrap();
    let run = folder.path().join("run");
    let file = rules_file(&folder, "{items: {wood: {initial: 9}}, place: {table: {uses: {wood: 1}}}}");
    let output = succeeds(train(&run, "--agent random").arg("--game").arg(&file));
    let label = &output[.."other rules 01234567".len()];
    assert!(label.starts_with("other rules "), "{output}");
    assert!(succeeds(&mut on(&run, "report", "")).contains(label));

    let tables = |options: &str| {
        let result: Value = serde_json::from_str(&succeeds(on(&run, "eval", options).current_dir(&folder))).unwrap();
        (result["plain"]["success"]["place_table"].as_f64().unwrap(), result["setting"].to_string().contains(label))
    };
    rules_file(&folder, "{}");
    assert!(fails(train(&run, "--agent random").arg("--game").arg(&file), 2).contains("cannot change game"));
    succeeds(&mut train(&run, "--agent random"));
    assert_eq!(tables("--json --episodes 10"), (100.0, true));
    assert!(matches!(tables("--json --episodes 10 --game rules.yaml"), (..50.0, false)));
}

#[test]
fn the_given_domain_follows_the_rules() {
    let config = Settings::new().with("game", OTHER_RECIPES).config().unwrap();
    let rules = crafter::game(&config).unwrap();
    assert_eq!(rules.warning(), None);
    let usual = crafter::domain();
    let other = crafter::domain_for(&rules).unwrap();
    let changed = other.goals().iter().zip(usual.goals()).filter(|(other, usual)| other.recipe != usual.recipe);
    assert_eq!(changed.count(), 5);
    assert_eq!(other.goal("place_table").unwrap().recipe.uses["wood"], 3);
    assert_eq!(other.goal("collect_coal").unwrap().after, ["make_stone_pickaxe"]);

    let table = "{items: {wood: {initial: 2}}, collect: {sand: {require: {}, receive: {coal: 2}, leaves: path}}}";
    let other = crafter::domain_for(&table.parse().unwrap()).unwrap();
    let [table, coal] = ["place_table", "collect_coal"].map(|name| other.goal(name).unwrap());
    assert!(table.after.is_empty() && coal.after.is_empty());
    assert_eq!((coal.recipe.gives["coal"], coal.alternatives.len()), (1, 2));
}

/// A section, the name of an entry, and the entry.
fn any_entry() -> impl Strategy<Value = (&'static str, &'static str, Value)> {
    let item = |slots: std::ops::Range<usize>| select(Item::ALL[slots].to_vec()).prop_map(Item::name);
    let material = || select(Material::ALL.to_vec()).prop_map(Material::name);
    let amounts = |slots| prop::collection::btree_map(item(slots), 0..4, 0..3);
    let materials = || prop::collection::vec(material(), 0..3);
    prop_oneof![
        (item(0..16), 1..4).prop_map(|(name, max)| ("items", name, json!({"max": max, "initial": 1}))),
        (select(vec!["stone", "table", "furnace", "plant"]), amounts(0..16), materials())
            .prop_map(|(name, uses, on)| ("place", name, json!({"uses": uses, "where": on}))),
        (item(10..16), amounts(0..16), materials(), 0..3).prop_map(|(name, uses, near, gives)| (
            "make",
            name,
            json!({"uses": uses, "nearby": near, "gives": gives})
        )),
        (material(), amounts(0..16), amounts(4..10), material()).prop_map(|(name, held, got, left)| (
            "collect",
            name,
            json!({"require": held, "receive": got, "leaves": left})
        )),
    ]
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(0), ..Default::default() })]

    #[test]
    fn any_rules_give_a_domain(entries in prop::collection::vec(any_entry(), 1..12)) {
        let mut table = json!({});
        entries.into_iter().for_each(|(section, name, entry)| table[section][name] = entry);
        let rules: Rules = table.to_string().parse().unwrap();
        let domain = crafter::domain_for(&rules).unwrap();
        let ruled_out = domain.goals().iter().filter(|goal| goal.recipe.near.contains("nowhere"));
        prop_assert_eq!(ruled_out.count(), rules.unreachable().len());
    }
}
