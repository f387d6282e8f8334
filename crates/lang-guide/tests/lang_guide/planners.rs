//! The guides that are no language models, in a dungeon with a key, a door and a chest.

use candle_core::Device;
use lang_guide::guide::{Guide, GuideBuilder, GuideConfig, GuideKind, Scene};
use plan_verify::{Domain, Verifier};

const DUNGEON: &str = r#"
    items = ["charm"]
    stations = ["key", "door", "chest", "bell", "well"]
    goals = [
        { name = "open chest", near = ["chest"], after = ["open door"] },
        { name = "open door", near = ["door"], uses = { key = 1 } },
        { name = "take key", near = ["key"], gives = { key = 1 } },
        { name = "ring bell", near = ["bell"] },
        { name = "make wish", near = ["well"], uses = { charm = 1 } },
    ]"#;

pub fn dungeon() -> Verifier {
    Verifier::new(Domain::from_toml(DUNGEON).unwrap())
}

fn guide(kind: GuideKind, goals: usize, seed: u64) -> Box<dyn Guide> {
    let config = GuideConfig { kind, goals, ..GuideConfig::default() };
    GuideBuilder::new(dungeon()).build(&config, seed, &Device::Cpu).unwrap()
}

pub fn scene(keys: u32, nearby: &[(&str, u32)], achieved: &[&str]) -> Scene {
    let mut scene = Scene::default();
    scene.inventory = vec![("key".into(), keys)];
    scene.nearby = nearby.iter().map(|&(thing, distance)| (thing.into(), distance)).collect();
    scene.achieved = achieved.iter().map(|&goal| goal.into()).collect();
    scene
}

fn planned(scene: Scene) -> Vec<String> {
    guide(GuideKind::Rules, 1, 0).advise(&[scene]).unwrap().remove(0)
}

#[test]
fn rules_take_the_closest_step_that_can_be_done_now() {
    assert_eq!(planned(scene(0, &[("door", 1), ("bell", 2), ("key", 5)], &[])), ["ring bell"]);
    assert_eq!(planned(scene(0, &[("door", 1), ("key", 2), ("bell", 5)], &[])), ["take key"]);
    assert_eq!(planned(scene(1, &[("key", 1), ("door", 6)], &["take key"])), ["open door"]);
}

#[test]
fn rules_repeat_a_reached_goal_that_the_route_needs() {
    assert_eq!(planned(scene(0, &[("key", 3)], &["take key"])), ["take key"]);
}

#[test]
fn rules_search_for_what_is_out_of_view_and_leave_what_no_goal_supplies() {
    assert_eq!(planned(scene(0, &[("door", 1), ("chest", 2)], &["ring bell"])), ["take key"]);
    assert_eq!(planned(scene(0, &[("well", 1)], &["ring bell", "take key", "open door"])), ["open chest"]);
    assert!(planned(scene(0, &[("well", 1)], &["ring bell", "take key", "open door", "open chest"])).is_empty());
}

#[test]
fn rules_aim_only_at_the_goals_that_the_scene_calls_unreached() {
    let mut scene = scene(0, &[("bell", 1), ("key", 5)], &[]);
    scene.unreached = vec!["open chest".into()];
    assert_eq!(guide(GuideKind::Rules, 3, 0).advise(&[scene]).unwrap(), [["take key"]]);
}

#[test]
fn a_tasks_own_planner_replaces_the_routes_and_is_judged() {
    let builder = GuideBuilder::new(dungeon()).planner(|_| |_: &Scene, _| vec!["open door".into(), "ring bell".into()]);
    let mut guide = builder.build(&GuideConfig::default(), 0, &Device::Cpu).unwrap();
    assert_eq!(guide.advise(&[scene(0, &[("key", 1)], &[])]).unwrap(), [["open door"]]);
    assert_eq!(["source_rules", "valid", "feasible"].map(|name| guide.counts()[name]), [1.0, 1.0, 0.0]);
}

#[test]
fn random_draws_evenly_from_the_useful_goals_alone() {
    // Taking the key is feasible but done, and opening the chest is not feasible.
    let scene = scene(1, &[("door", 1), ("key", 2), ("bell", 3), ("chest", 4)], &["take key"]);
    let mut guide = guide(GuideKind::Random, 1, 0);
    let drawn = guide.advise(&vec![scene; 1000]).unwrap().concat();
    let [doors, bells] = ["open door", "ring bell"].map(|goal| drawn.iter().filter(|drawn| *drawn == goal).count());
    assert!(doors + bells == 1000 && (450..550).contains(&doors), "{doors} and {bells}");
    assert_eq!(["source_random", "source_rules", "feasible"].map(|name| guide.counts()[name]), [1000.0, 0.0, 1000.0]);
}

#[test]
fn random_follows_its_seed_and_carries_on_from_a_saved_state() {
    let scenes = vec![scene(1, &[("door", 1), ("key", 2), ("bell", 3)], &[]); 20];
    let mut first = guide(GuideKind::Random, 2, 7);
    let advice = first.advise(&scenes).unwrap();
    assert!(advice.iter().all(|goals| goals.len() == 2 && goals[0] != goals[1]));
    assert_eq!(advice, guide(GuideKind::Random, 2, 7).advise(&scenes).unwrap());
    assert_ne!(advice, guide(GuideKind::Random, 2, 8).advise(&scenes).unwrap());

    let mut resumed = guide(GuideKind::Random, 2, 7);
    resumed.restore(&first.save()).unwrap();
    assert_eq!(resumed.advise(&scenes).unwrap(), first.advise(&scenes).unwrap());
    assert_eq!(resumed.counts(), first.counts());
}
