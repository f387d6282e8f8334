//! Learned rules, play from frames alone, and wishes, through the program.

use std::fs;

use plan_verify::Domain;
use serde_json::Value;
use tempfile::tempdir;

use crate::program::{fails, langoal, succeeds};
use crate::trained::{DREAMER, copy_of, on, train, trained};

#[test]
fn learned_rules_are_written_as_a_domain_file_that_another_run_can_be_given() {
    let run = trained("--domain learned --steps 3000");
    let text = succeeds(langoal().args(["verify", "--toml", "--domain"]).arg(run.path()));
    let domain = Domain::from_toml(&text).unwrap();
    assert_eq!(domain.goal("collect sapling").unwrap().recipe.gives["sapling"], 1);
    assert!(domain.goal("collect diamond").unwrap().recipe.gives.is_empty());

    let other = tempdir().unwrap();
    let [file, page] = ["rules.toml", "report.html"].map(|name| other.path().join(name));
    fs::write(&file, text).unwrap();
    assert!(succeeds(train(&other.path().join("run"), "").arg("--domain").arg(&file)).contains("rules from a file"));
    succeeds(on(run.path(), "report", "--html").arg(&page));
    assert!(fs::read_to_string(page).unwrap().contains("collect sapling"));
}

#[test]
fn the_built_in_agent_plays_from_frames_alone_and_an_unguided_one_is_told_why_it_cannot() {
    let printed = succeeds(langoal().args(["eval", "--frames-only", "--episodes", "16", "--json"]));
    let result: Value = serde_json::from_str(&printed).unwrap();
    assert!(result["plain"]["score"].as_f64().unwrap() > 35.0, "{result}");
    assert!(result["setting"].as_str().unwrap().contains("learned rules"), "{result}");
    assert!(fails(&mut on(copy_of(&DREAMER).path(), "eval", "--frames-only"), 2).contains("guided agent"));
}

#[test]
fn an_order_is_preceded_by_what_it_needs() {
    let dir = tempdir().unwrap();
    let mut watch = langoal();
    watch.args(["watch", "--scale", "1", "--goal", "make a wood pickaxe", "--out"]).arg(dir.path().join("a.gif"));
    let said = String::from_utf8(watch.output().unwrap().stderr).unwrap();
    let places = ["collect_wood", "place_table", "make_wood_pickaxe"].map(|deed| said.find(deed));
    assert!(places[0].is_some() && places.is_sorted(), "{said}");
}
