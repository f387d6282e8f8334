//! Orders to the agent that is built in: `watch --goal` and `eval --obedience`.

use langoal::{Observation, crafter};
use serde_json::Value;
use tempfile::tempdir;

use crate::program::{fails, langoal, succeeds};
use crate::trained::{DREAMER, copy_of, on};

#[test]
fn the_built_in_agent_does_what_it_is_ordered_to() {
    let printed = succeeds(langoal().args(["eval", "--obedience", "--episodes", "48", "--json"]));
    let result: Value = serde_json::from_str(&printed).unwrap();
    let [ordered, other] = ["ordered", "other"].map(|key| result[key].as_f64().unwrap());
    assert!(ordered > 70.0 && ordered > other + 40.0, "{ordered} against {other}");
}

#[test]
fn an_order_in_other_words_is_followed() {
    let agent = langoal_cli::trained_agent().unwrap();
    let mut env = crafter::task(agent.config()).unwrap().env().unwrap();
    let sapling = agent.spec().deeds.iter().position(|deed| deed == "collect_sapling").unwrap();
    let mut saplings = |order: &str| {
        let mut count = 0;
        for seed in 0..8 {
            env.reset(seed).unwrap();
            let mut actor = agent.actor(seed);
            actor.follow(order, None).unwrap();
            let mut step = || {
                let action = actor.act(&env.observe().unwrap()).unwrap();
                env.step(action).unwrap()
            };
            count += usize::from((0..32).any(|_| step().deeds.contains(&sapling)));
        }
        count
    };
    let [ordered, other] = ["pick up a sapling", "chop a tree"].map(&mut saplings);
    assert!(ordered >= other + 4, "{ordered} against {other}");
}

#[test]
fn an_order_for_what_comes_by_chance_is_counted_exactly() {
    let agent = langoal_cli::trained_agent().unwrap();
    let mut env = crafter::task(agent.config()).unwrap().env().unwrap();
    let sapling = agent.spec().deeds.iter().position(|deed| deed == "collect_sapling").unwrap();
    for seed in 0..3 {
        env.reset(seed).unwrap();
        let mut actor = agent.actor(seed);
        actor.follow("collect 3 saplings", None).unwrap();
        let mut collected = 0;
        let is_reached = (0..150).any(|_| {
            let action = actor.act(&env.observe().unwrap()).unwrap();
            if actor.order().unwrap().is_reached() {
                return true;
            }
            collected += usize::from(env.step(action).unwrap().deeds.contains(&sapling));
            false
        });
        assert_eq!((is_reached, collected), (true, 3), "in world {seed}");
    }
}

#[test]
fn an_actor_refuses_other_textures_and_none_of_its_own_frames_by_day_or_night() {
    let agent = langoal_cli::trained_agent().unwrap();
    let mut env = crafter::task(agent.config()).unwrap().env().unwrap();
    let mut actor = agent.actor(0);
    for seed in 0..4 {
        env.reset(seed).unwrap();
        let mut upside_down = env.observe().unwrap().bytes("image").unwrap().to_vec();
        upside_down[..49 * 64 * 3].as_chunks_mut::<{ 64 * 3 }>().0.reverse();
        actor.reset();
        let refusal = actor.act(&Observation::new().with_bytes("image", &[64, 64, 3], upside_down)).unwrap_err();
        assert!(refusal.to_string().contains("other textures"), "{refusal}");
        // Only an episode's first frames are checked, so each step is made one.
        for step in 0..300 {
            actor.reset();
            actor.act(&env.observe().unwrap()).unwrap();
            let action = if step < 150 { step * step % 7 } else { 6 };
            if env.step(action).unwrap().is_last() {
                break;
            }
        }
    }
}

#[test]
fn watch_follows_an_order_offline_and_refuses_a_negated_one() {
    let dir = tempdir().unwrap();
    let watch = |name: &str, order: &str| {
        let mut command = langoal();
        command.args(["watch", "--steps", "20", "--scale", "1", "--goal", order, "--out"]).arg(dir.path().join(name));
        command.env("HF_HUB_OFFLINE", "1").env("HF_HUB_CACHE", dir.path());
        command
    };
    succeeds(&mut watch("drink.gif", "drink some water"));
    succeeds(&mut watch("same.gif", "collect_drink"));
    succeeds(&mut watch("wood.gif", "collect wood"));
    let [drink, same, wood] =
        ["drink.gif", "same.gif", "wood.gif"].map(|name| std::fs::read(dir.path().join(name)).unwrap());
    assert!(drink == same && drink != wood);

    assert!(fails(&mut watch("refused.gif", "do not collect wood"), 2).contains("is refused"));
    assert!(!dir.path().join("refused.gif").exists());
}

#[test]
fn an_unguided_agent_takes_no_orders() {
    let dir = copy_of(&DREAMER);
    assert!(fails(&mut on(dir.path(), "eval", "--obedience"), 2).contains("guided agent"));
    let mut watch = on(dir.path(), "watch", "--goal collect_wood --out");
    assert!(fails(watch.arg(dir.path().join("a.gif")), 2).contains("follows no goals"));
}
