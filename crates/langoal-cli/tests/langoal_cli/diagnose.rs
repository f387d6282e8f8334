//! `langoal diagnose`.

use std::collections::BTreeMap;

use crate::program::{fails, succeeds};
use crate::trained::{DREAMER, LANGOAL, copy_of, files, on, trained};

#[test]
fn it_measures_the_parts_that_an_agent_has_and_changes_nothing() {
    let dir = copy_of(&LANGOAL);
    let found: BTreeMap<String, f64> =
        serde_json::from_str(&succeeds(&mut on(dir.path(), "diagnose", "--json"))).unwrap();
    // A worker that has barely been trained ends as near to the goal that it was not given.
    assert!((found["worker/nearer_to_own_goal"] - 0.5).abs() < 0.1, "{found:?}");
    assert!(found["after_01/unchanged"] > found["after_08/unchanged"] && found["gain/real"] > 0.0, "{found:?}");
    assert!(found.contains_key("manager/changes_with_guide"));
    assert!(files(dir.path()) == *LANGOAL);

    let table = succeeds(&mut on(copy_of(&DREAMER).path(), "diagnose", ""));
    assert!(table.contains("after_08/predicted") && !table.contains("worker/"), "{table}");
}

#[test]
fn an_agent_without_a_world_model_is_refused() {
    assert!(fails(&mut on(trained("--agent ppo").path(), "diagnose", ""), 2).contains("has no world model"));
}
