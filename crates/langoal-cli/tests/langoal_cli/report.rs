//! `langoal report`.

use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};

use serde_json::{Value, json};
use tempfile::{TempDir, tempdir};

use crate::made_up::{episode, finish, run, score, write};
use crate::program::{fails, langoal, succeeds};

pub fn report(dir: &Path, arguments: &[&str]) -> Command {
    let mut command = langoal();
    command.current_dir(dir).arg("report").args(arguments);
    command
}

pub fn groups(dir: &Path, arguments: &[&str]) -> Vec<Value> {
    let report: Value = serde_json::from_str(&succeeds(report(dir, arguments).arg("--json"))).unwrap();
    report["groups"].as_array().unwrap().clone()
}

pub fn labels(dir: &Path) -> Vec<String> {
    groups(dir, &["."]).iter().map(|group| group["label"].as_str().unwrap().to_owned()).collect()
}

#[track_caller]
pub fn assert_near(value: &Value, expected: f64) {
    assert!((value.as_f64().unwrap() - expected).abs() < 1e-6, "{value} is not {expected}");
}

#[test]
fn an_enormous_reward_is_shown_with_an_exponent() {
    let dir = tempdir().unwrap();
    for (seed, reward) in [1e300, 3e300].into_iter().enumerate() {
        write(dir.path().join(format!("ppo/{seed}/stats.jsonl")), episode(100, reward, 1));
    }
    let tables = succeeds(&mut report(dir.path(), &[".", "--budget", "100"]));
    assert!(tables.contains("2.00e300 ± 1.41e300"), "{tables}");
}

/// Two finished seeds and an unfinished one of `langoal`, and one of `ppo`.
fn study() -> TempDir {
    let dir = tempdir().unwrap();
    for (seed, steps, unlocked) in [(0, 1000, 11), (1, 1000, 22), (2, 500, 1)] {
        run(
            &dir.path().join(format!("runs/langoal/seed-{seed}")),
            "langoal",
            seed,
            steps,
            unlocked,
            "obs = 'symbolic'",
        );
    }
    finish(&dir.path().join("runs/langoal/seed-0"), 1000, 20.0, Some(21.0));
    finish(&dir.path().join("runs/langoal/seed-1"), 1000, 30.0, Some(33.0));
    run(&dir.path().join("runs/ppo/seed-0"), "ppo", 0, 1000, 3, "obs = 'pixels'");
    dir
}

#[test]
fn each_seed_is_scored_and_then_the_complete_ones_are_averaged() {
    let groups = groups(study().path(), &["runs"]);
    let [langoal, ppo] = &groups[..] else { panic!("{groups:?}") };
    assert_near(&langoal["runs"][0]["pooled"]["score"], 9.049_875_6);
    assert_near(&langoal["pooled"]["score"]["mean"], (score(11) + 100.0) / 2.0);
    assert_near(&langoal["pooled"]["score"]["std"], (100.0 - score(11)) / 2f64.sqrt());
    assert_near(&langoal["pooled"]["reward"]["mean"], 16.5);
    assert_near(&langoal["pooled"]["success"]["wake_up"]["mean"], 50.0);
    assert_near(&langoal["pooled"]["reached_goal"]["mean"], 0.3);
    assert_eq!(langoal["pooled"]["seeds"], json!([0, 1]));
    assert_eq!(langoal["runs"][2]["complete"], false);
    assert_near(&langoal["final"]["score"]["mean"], 25.0);
    assert_near(&langoal["final_test_time"]["score"]["mean"], 27.0);
    assert_near(&langoal["guide_rates"]["valid"]["mean"], 0.5);
    assert_near(&langoal["guide_rates"]["corrected"]["mean"], 0.1);
    assert_near(&langoal["guide_totals"]["calls"]["mean"], 7.0);
    assert_eq!((&ppo["pooled"]["score"]["std"], &ppo["final"]), (&Value::Null, &Value::Null));
}

#[test]
fn the_tables_name_the_conditions_of_every_score() {
    let text = succeeds(&mut report(study().path(), &["runs"]));
    let rows: Vec<String> = text.lines().map(|line| line.split_whitespace().collect::<Vec<_>>().join(" ")).collect();
    for expected in [
        "## Pooled protocol",
        "Steps: 1k.",
        "| langoal | symbolic | rules (not an LLM) | n=2 (0, 1) | 54.52 ± 64.31 | 16.50 ± 7.78 | 16.50 ± 7.78 | 30.0 ± 0.0 |",
        "| ppo | pixels (own tiles) | none | n=1 (0) | 0.88 | 3.00 | 3.00 | - |",
        "## Final protocol",
        "Observation: symbolic. Guide: rules (not an LLM). Steps: 1k. Seeds: n=2 (0, 1).",
        "| langoal + test-time techniques | 50 | 27.00 ± 8.49 | 6.50 ± 0.00 | 25.0 ± 0.0 |",
        "| langoal/seed-2 | langoal | incomplete: 50% of 1k | 2 | 500 | 4 | 0.23 | - |",
    ] {
        assert!(rows.iter().any(|row| row == expected), "no line `{expected}` in\n{text}");
    }
}

#[test]
fn a_model_is_not_credited_with_the_answers_of_its_fallback() {
    let dir = tempdir().unwrap();
    run(dir.path(), "ellm", 0, 1000, 1, "");
    write(dir.path().join("config.toml"), "agent = 'ellm'\nsteps = 1000\nguide = {kind = 'local', model = 'tiny'}");
    let counts = json!({"step": 1000, "guide/questions": 8, "guide/source_model": 2, "guide/source_fallback": 6});
    write(dir.path().join("metrics.jsonl"), counts.to_string());
    let text = succeeds(&mut report(dir.path(), &["."]));
    assert!(text.contains("Guide: local tiny, at times rules."), "{text}");
    assert!(text.contains("| fallback % | model % |") && text.contains("75.0 |    25.0 |"), "{text}");
}

#[test]
fn a_setting_with_no_complete_run_is_shown_and_flagged() {
    let dir = study();
    let output = report(dir.path(), &["runs/langoal/seed-2"]).output().unwrap();
    assert!(String::from_utf8_lossy(&output.stdout).contains("langoal (incomplete)"));
    assert!(String::from_utf8_lossy(&output.stderr).contains("seed-2 is incomplete: 500 of 1000 steps"));
}

#[test]
fn an_evaluation_from_before_the_budget_was_raised_is_not_final() {
    let dir = tempdir().unwrap();
    run(dir.path(), "ppo", 0, 700, 3, "");
    finish(dir.path(), 500, 20.0, None);
    let group = &groups(dir.path(), &["."])[0];
    assert_eq!((&group["complete"], &group["final"]), (&json!(false), &Value::Null));
}

#[test]
fn the_references_episodes_count_up_to_the_budget() {
    let dir = tempdir().unwrap();
    let lines = [episode(600, 1.0, 2), episode(400, 3.0, 0), episode(1, 22.0, 22)];
    write(dir.path().join("ppo/0/stats.jsonl"), lines.concat());
    write(dir.path().join("ppo/1/stats.jsonl"), &lines[0]);
    let group = &groups(dir.path(), &["ppo", "--budget", "1e3"])[0];
    assert_near(&group["pooled"]["score"]["mean"], 51f64.powf(2.0 / 22.0) - 1.0);
    assert_near(&group["pooled"]["reward"]["mean"], 2.0);
    assert_near(&group["late_reward"]["mean"], 3.0);
    assert_eq!((&group["label"], &group["runs"][1]["complete"]), (&json!("ppo"), &json!(false)));
    assert_eq!(groups(dir.path(), &["ppo/0/stats.jsonl"])[0]["complete"], false);
}

#[test]
fn a_budget_that_would_be_ignored_is_refused() {
    assert!(fails(&mut report(study().path(), &["runs", "--budget", "500"]), 2).contains("--budget"));
}

#[test]
fn a_torn_last_line_is_skipped_and_any_other_damage_is_named() {
    let dir = tempdir().unwrap();
    let whole = episode(100, 1.0, 2);
    let stats = dir.path().join("stats.jsonl");
    for (contents, episodes) in [
        (format!("{whole}{}", &whole[..50]), 1),
        (format!("\u{feff}{whole}\n{}", whole.trim_end()).replace('\n', "\r\n"), 2),
    ] {
        write(&stats, contents);
        assert_eq!(groups(dir.path(), &["."])[0]["runs"][0]["pooled"]["episodes"], episodes);
    }
    for damaged in [whole[..50].to_owned() + "\n", whole.replace("achievement_wake_up", "other"), "x".repeat(2 << 20)] {
        write(&stats, format!("{whole}{damaged}{whole}"));
        assert!(fails(&mut report(dir.path(), &["."]), 2).contains("stats.jsonl, line 2"));
    }
}

#[test]
fn a_run_with_no_episode_yet_is_listed_without_a_score() {
    let dir = tempdir().unwrap();
    run(dir.path(), "langoal", 0, 0, 0, "");
    assert_eq!(groups(dir.path(), &[".", "--html", "a.html", "--svg", "a.svg"])[0]["pooled"], Value::Null);
    assert!(!fs::read_to_string(dir.path().join("a.html")).unwrap().contains("NaN"));
}

#[test]
fn a_path_without_results_is_an_input_error() {
    let dir = tempdir().unwrap();
    assert!(fails(&mut report(dir.path(), &["absent"]), 2).contains("cannot read absent"));
    assert!(fails(&mut report(dir.path(), &["."]), 2).contains("no stats.jsonl"));
}

#[test]
fn labels_say_what_differs() {
    let dir = tempdir().unwrap();
    for (name, agent, settings) in [
        ("a", "ppo", "rate = 0.5"),
        ("b16", "langoal", "obs = 'pixels'\nguide.every = 16"),
        ("b4", "langoal", "obs = 'pixels'\nguide.every = 4"),
        ("c", "langoal", "obs = 'symbolic'\nguide.every = 4\nencoder = 'grid'"),
    ] {
        run(&dir.path().join(name), agent, 0, 1000, 1, settings);
    }
    let expected = ["ppo", "langoal, pixels, guide.every=4", "langoal, pixels, guide.every=16", "langoal, symbolic"];
    assert_eq!(labels(dir.path()), expected);
}

#[test]
fn a_variant_of_many_keys_goes_by_its_name() {
    let dir = tempdir().unwrap();
    run(&dir.path().join("langoal/seed-0"), "langoal", 0, 1000, 1, "a = 0\nb = 0\nc = 0");
    run(&dir.path().join("langoal_as-printed/seed-0"), "langoal", 0, 1000, 1, "a = 1\nb = 1\nc = 1");
    assert_eq!(labels(dir.path()), ["langoal", "langoal, as-printed"]);
}

#[test]
fn a_seed_is_never_counted_twice() {
    let dir = study();
    run(&dir.path().join("again"), "langoal", 2, 1000, 5, "obs = 'symbolic'");
    let group = &groups(dir.path(), &["runs", "runs/langoal/seed-0/stats.jsonl", "again"])[0];
    assert_eq!(group["pooled"]["seeds"], json!([0, 1, 2]));
    assert_near(&group["runs"][2]["pooled"]["score"], score(5));
}

#[test]
fn saved_results_redraw_the_same_report_without_the_runs() {
    let dir = study();
    write(dir.path().join("runs/reference/0/stats.jsonl"), episode(170, 1.1, 2).repeat(9));
    let draw = |source: &str| {
        let text = succeeds(&mut report(dir.path(), &[source, "--html", "a.html", "--svg", "a.svg"]));
        let json = succeeds(&mut report(dir.path(), &[source, "--json", "--save", "kept/study.jsonl"]));
        (
            text,
            json,
            ["a.html", "a.svg", "kept/study.jsonl"].map(|name| fs::read_to_string(dir.path().join(name)).unwrap()),
        )
    };
    let original = draw("runs");
    fs::remove_dir_all(dir.path().join("runs")).unwrap();
    assert_eq!(draw("kept/study.jsonl"), original);
    assert_eq!(draw("kept"), original);

    write(dir.path().join("kept/study.jsonl"), original.2[2].replace(r#""version":1"#, r#""version":2"#));
    assert!(fails(&mut report(dir.path(), &["kept"]), 2).contains("version is 2"));
}

#[test]
fn saving_does_not_drop_results_that_were_not_read() {
    let dir = study();
    succeeds(&mut report(dir.path(), &["runs/langoal", "--save", "kept.jsonl"]));
    assert!(fails(&mut report(dir.path(), &["runs/ppo", "--save", "kept.jsonl"]), 2).contains("langoal/seed-0"));
    succeeds(&mut report(dir.path(), &["kept.jsonl", "runs/ppo", "--save", "kept.jsonl"]));
    assert_eq!(groups(dir.path(), &["kept.jsonl"]), groups(dir.path(), &["runs"]));
    fails(&mut report(dir.path(), &["runs", "--save", "runs/ppo/seed-0/stats.jsonl"]), 2);
}

#[cfg(unix)]
#[test]
fn saved_results_hold_no_credentials_and_no_home_folder() {
    let dir = tempdir().unwrap();
    let settings = "textures = '/home/me/crafter/assets'\nguide.url = 'http://me:secret@localhost/v1?key=secret'";
    run(dir.path(), "langoal", 0, 1000, 1, settings);
    succeeds(&mut report(dir.path(), &[".", "--save", "kept.jsonl"]));
    let saved = fs::read_to_string(dir.path().join("kept.jsonl")).unwrap();
    assert!(saved.contains(r#""crafter/assets""#) && saved.contains(r#""http://localhost/v1""#), "{saved}");
}

#[test]
fn the_page_stands_alone_and_text_stays_text() {
    let dir = study();
    run(&dir.path().join("runs/odd"), "ppo", 0, 1000, 3, "obs = 'pixels'\nnote = \"<script>\\u001b[2J|\"");
    let text = succeeds(&mut report(dir.path(), &["runs", "--html", "a.html", "--svg", "a.svg"]));
    assert!(text.contains(r"note=&lt;script&gt;\u{1b}\[2J\|"), "{text}");
    let [page, picture] = ["a.html", "a.svg"].map(|name| fs::read_to_string(dir.path().join(name)).unwrap());
    for file in [&page, &picture] {
        assert!(file.contains("note=&lt;script&gt;") && !file.contains("<script") && !file.contains('\u{1b}'));
        assert!(file.contains("Episode reward") && file.contains("make iron sword"));
    }
    assert!(!page.contains("http:") && !page.contains("https:") && !page.contains("src="));
    for part in ["Valid %", "model/loss_total", "DreamerV3", "1 incomplete run"] {
        assert!(page.contains(part), "{part}");
    }
}

#[test]
fn only_complete_pixel_runs_of_a_million_steps_stand_beside_the_published_scores() {
    let dir = tempdir().unwrap();
    for (agent, obs, budget, steps) in [
        ("alike", "pixels", 1_000_000, 1_000_000),
        ("privileged", "symbolic", 1_000_000, 1_000_000),
        ("longer", "pixels", 5_000_000, 5_000_000),
        ("unfinished", "pixels", 1_000_000, 900_000),
    ] {
        let run = dir.path().join(agent);
        write(run.join("config.toml"), format!("agent = '{agent}'\nobs = '{obs}'\nsteps = {budget}"));
        write(run.join("stats.jsonl"), episode(steps, 1.0, 11));
    }
    succeeds(&mut report(dir.path(), &[".", "--html", "a.html"]));
    let page = fs::read_to_string(dir.path().join("a.html")).unwrap();
    let (figure, below) = page.split_once(r#"id="published""#).unwrap().1.split_once("</svg>").unwrap();
    assert!(figure.contains("alike"));
    for agent in ["privileged", "longer", "unfinished"] {
        assert!(!figure.contains(agent) && below.contains(&format!("{agent} (it")), "{agent}");
    }
}

#[test]
fn a_run_that_was_given_outside_knowledge_stands_among_its_like_and_says_so() {
    let dir = tempdir().unwrap();
    for (name, settings) in [
        ("plain", "agent = 'ppo'\nguide.kind = 'rules'\ntrain.tile_codes = 0\nreplay.deed_share = 0.35"),
        ("tiled", "agent = 'dreamer'\nguide.kind = 'rules'\ntrain.tile_codes = 64"),
        ("told", "agent = 'director'\nreplay.deed_share = 0.35"),
        ("planned", "agent = 'langoal'\nguide.kind = 'rules'"),
        ("advised", "agent = 'ellm'\nguide = { kind = 'local', verify = false }"),
    ] {
        write(dir.path().join(name).join("config.toml"), format!("obs = 'pixels'\nsteps = 1000000\n{settings}"));
        write(dir.path().join(name).join("stats.jsonl"), episode(1_000_000, 1.0, 11));
    }
    let text = succeeds(&mut report(dir.path(), &[".", "--html", "a.html"]));
    let page = fs::read_to_string(dir.path().join("a.html")).unwrap();
    let figures: Vec<_> = page.split_once(r#"id="published""#).unwrap().1.split("</svg>").collect();
    assert!(figures[0].contains(">ppo<") && figures[0].contains("Rainbow") && !figures[1].contains(">ppo<"));
    for (agent, given) in [
        ("dreamer", "the tile layout"),
        ("director", "each step's achievements"),
        ("langoal", "a hand-tuned planner, the recipes, the game's state"),
        ("ellm", "a language model, the game's state"),
    ] {
        assert!(!figures[0].contains(&format!(">{agent}<")) && figures[1].contains(&format!(">{agent}<")), "{agent}");
        assert!(figures[1].contains(&format!(">given: {given}<")), "{agent}");
        assert!(text.lines().any(|row| row.starts_with(&format!("| {agent} ")) && row.contains(given)), "{text}");
    }
}

#[test]
fn a_model_s_name_cannot_reorder_or_mark_up_any_output() {
    let dir = tempdir().unwrap();
    run(dir.path(), "ellm", 0, 1000, 1, "");
    let model = "<img src=x>\\u202e\\u009b\\n# [a](b)";
    write(
        dir.path().join("config.toml"),
        format!("agent = 'ellm'\nsteps = 1000\nguide = {{kind = 'local', model = \"{model}\"}}"),
    );
    let text = succeeds(&mut report(dir.path(), &["."]));
    assert!(
        text.contains(r"local &lt;img src=x&gt;\u{202e}\u{9b}") && !text.contains("\n# ") && !text.contains("[a]("),
        "{text}"
    );
    assert!(!succeeds(&mut report(dir.path(), &[".", "--json"])).contains(['\u{202e}', '\u{9b}']));
    assert!(groups(dir.path(), &["."])[0]["guide"].as_str().unwrap().contains('\u{202e}'));
}

#[test]
fn a_closed_pipe_is_not_a_failure() {
    let (dir, (reader, writer)) = (study(), std::io::pipe().unwrap());
    drop(reader);
    assert!(report(dir.path(), &["runs"]).stdout(writer).stderr(Stdio::null()).status().unwrap().success());
}
