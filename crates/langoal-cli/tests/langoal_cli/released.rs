//! Files that a release wrote must open in every later one. Add a folder for each new format, and never change an old one.

use std::path::Path;

use crafter_env::{Action, Game, Rules};
use langoal::{Agent, Device, Recording, crafter};
use serde_json::Value;

use crate::program::{langoal, succeeds};
use crate::trained::{copy_of, files, lines, on, text};

const FORMAT_1: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/released/1");
const FORMAT_2: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/released/2");
/// Also of format 2. The Python module's tests open its MiniGrid run and its pickled agent.
const D0E8C85: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/released/d0e8c85");

#[test]
fn a_run_of_format_1_is_reported_played_and_carried_on() {
    report_play_and_carry_on(FORMAT_1, "run");
}

#[test]
fn a_run_of_format_2_is_reported_played_and_carried_on() {
    report_play_and_carry_on(FORMAT_2, "run");
}

#[test]
fn a_skill_manager_and_a_random_guide_are_carried_on() {
    report_play_and_carry_on(FORMAT_2, "skills");
}

#[test]
fn learned_rules_a_director_and_other_game_rules_evaluate_as_they_did_and_resume() {
    for (release, run) in [(FORMAT_2, "learned"), (D0E8C85, "director"), (D0E8C85, "other_game")] {
        let folder = Path::new(release).join(run);
        let then = lines(&files(&folder), "final.json").remove(0);
        let now: Value = serde_json::from_str(&succeeds(&mut on(&folder, "eval", "--json"))).unwrap();
        assert_eq!([&now["plain"], &now["test_time"]], [&then["plain"], &then["test_time"]], "{run}");
        report_play_and_carry_on(release, run);
    }
}

/// Neither loads the model: the run goes on from its guide's memory, and a new one from the answers in the file.
#[test]
fn a_language_model_s_guide_is_carried_on_and_its_answers_are_replayed() {
    let stored = files(&Path::new(FORMAT_2).join("model"));
    let old = copy_of(&stored);
    let new = tempfile::tempdir().unwrap();
    for dir in [&old, &new] {
        let mut command = on(dir.path(), "train", "--steps 1200 --set guide.replay_only=true");
        command.arg("--config").arg(old.path().join("config.toml"));
        succeeds(command.arg("--set").arg(format!("guide.cache={}", old.path().join("answers.jsonl").display())));
        assert_eq!(text(&files(dir.path()), "transcript.jsonl"), text(&stored, "transcript.jsonl"));
    }
}

#[test]
fn a_recording_keeps_every_step() {
    let spec = crafter::task(&Default::default()).and_then(|task| task.spec()).unwrap();
    let recording = Recording::load(Path::new(FORMAT_2).join("episode.npz"), &spec).unwrap();
    let reward: f64 = recording.steps().iter().filter_map(|step| Some(step.outcome.as_ref()?.reward)).sum();
    assert_eq!((recording.steps().len(), (10.0 * reward).round()), (61, 31.0));
}

/// The snapshot was taken after the first 60 of these actions in world 7.
#[test]
fn a_snapshot_has_the_future_that_it_had() {
    let action = |step: usize| Action::from_index(step * 7 % 6).unwrap();
    let mut played = Game::new(Default::default(), 7).unwrap();
    (0..60).for_each(|step| _ = played.step(action(step)).unwrap());
    let mut restored = Game::from_bytes(&std::fs::read(Path::new(FORMAT_2).join("snapshot.bin")).unwrap()).unwrap();
    assert_eq!(restored, played);
    (60..120).for_each(|step| _ = restored.step(action(step)).unwrap());
    assert_eq!(restored.inventory()[..5], [9, 5, 4, 6, 2]);
}

/// The snapshot is of version 2, and was taken after the first 60 of these actions in world 7.
#[test]
fn a_snapshot_keeps_its_rules() {
    let action = |step: usize| Action::from_index(step * 7 % 9).unwrap();
    let rules = "{place: {table: {uses: {wood: 3}, where: [grass], type: material}}, \
                 items: {wood: {max: 9, initial: 5}}, creatures: {zombie: 0}}";
    let mut played = Game::with_rules(Default::default(), rules.parse::<Rules>().unwrap(), 7).unwrap();
    (0..60).for_each(|step| _ = played.step(action(step)).unwrap());
    let mut restored = Game::from_bytes(&std::fs::read(Path::new(D0E8C85).join("snapshot.bin")).unwrap()).unwrap();
    assert_eq!(restored, played);
    (60..120).for_each(|step| _ = restored.step(action(step)).unwrap());
    assert_eq!(restored.state_crc32(), 2_798_825_995);
}

fn report_play_and_carry_on(format: &str, run: &str) {
    let stored = files(&Path::new(format).join(run));
    let dir = copy_of(&stored);
    let then = lines(&stored, "final.json").remove(0);
    let report: Value = serde_json::from_str(&succeeds(&mut on(dir.path(), "report", "--json"))).unwrap();
    assert_eq!(report["groups"][0]["final"]["score"]["mean"], then["plain"]["score"]);
    assert_eq!(Agent::load(dir.path(), &Device::Cpu).unwrap().config().model.deter, 8);
    let now: Value = serde_json::from_str(&succeeds(&mut on(dir.path(), "eval", "--json"))).unwrap();
    assert_eq!(now["step"], then["step"]);

    succeeds(&mut on(dir.path(), "train", "--steps 2200"));
    let extended = files(dir.path());
    for log in ["stats.jsonl", "metrics.jsonl"] {
        let old = text(&stored, log);
        let new = text(&extended, log);
        assert!(!old.is_empty() && new.len() > old.len() && new.starts_with(old), "{log}");
    }
    assert!(lines(&extended, "final.json")[0]["step"].as_u64() >= Some(2200));
}

/// The agent's action probabilities on the frames of a fixed walk, under goals that change every ten steps.
fn probabilities_on_fixed_frames(agent: &Agent) -> langoal::Result<Vec<Vec<f32>>> {
    let mut env = crafter::task(agent.config())?.env()?;
    env.reset(7)?;
    let mut actor = agent.actor(0);
    let mut rows = Vec::new();
    for goal in ["collect wood", "collect sapling", "place plant"] {
        actor.follow(goal, None)?;
        for action in [1, 1, 5, 3, 5, 5, 2, 4, 5, 10] {
            actor.act(&env.observe()?)?;
            rows.push(actor.probabilities()?);
            env.step(action)?;
        }
    }
    Ok(rows)
}

/// `probabilities.json` was computed by the code that wrote the weights. It holds every input gain and feature order.
#[test]
fn exported_weights_mean_what_they_did() {
    for (format, name) in [(FORMAT_1, "symbolic"), (FORMAT_1, "pixels"), (FORMAT_2, "run")] {
        let folder = Path::new(format).join(name);
        let found = probabilities_on_fixed_frames(&Agent::load(&folder, &Device::Cpu).unwrap()).unwrap();
        let stored = std::fs::read(folder.join("probabilities.json")).unwrap();
        let stored: Vec<Vec<f32>> = serde_json::from_slice(&stored).unwrap();
        let [found, stored] = [found.concat(), stored.concat()];
        assert_eq!(found.len(), stored.len());
        let error = found.iter().zip(&stored).map(|(a, b)| (a - b).abs()).fold(0.0, f32::max);
        assert!(error < 1e-4, "{name}: a probability moved by {error}");
    }
}

#[test]
fn saved_results_give_the_score_of_their_run() {
    let score = |format: &str, name: &str| {
        let printed = succeeds(langoal().arg("report").arg(Path::new(format).join(name)).arg("--json"));
        serde_json::from_str::<Value>(&printed).unwrap()["groups"][0]["pooled"]["score"]["mean"].as_f64().unwrap()
    };
    for format in [FORMAT_1, FORMAT_2] {
        assert!(score(format, "run") > 0.0 && (score(format, "results.jsonl") - score(format, "run")).abs() < 1e-3);
    }
}

#[test]
fn a_domain_file_keeps_every_goal_and_recipe() {
    for format in [FORMAT_1, FORMAT_2] {
        let file = Path::new(format).join("domain.toml");
        let stored: toml::Table = std::fs::read_to_string(&file).unwrap().parse().unwrap();
        let read: toml::Table = succeeds(langoal().args(["verify", "--toml", "--domain"]).arg(&file)).parse().unwrap();
        for key in ["goals", "vitals", "threats"] {
            assert_eq!(read.get(key), stored.get(key), "{key}");
        }
    }
}

#[test]
fn a_transcript_is_shown_in_the_report() {
    let dir = copy_of(&files(&Path::new(FORMAT_2).join("run")));
    std::fs::copy(Path::new(FORMAT_2).join("transcript.jsonl"), dir.path().join("transcript.jsonl")).unwrap();
    let page = dir.path().join("report.html");
    succeeds(on(dir.path(), "report", "--html").arg(&page));
    assert!(std::fs::read_to_string(page).unwrap().contains("Possible goals: collect drink"));
}
