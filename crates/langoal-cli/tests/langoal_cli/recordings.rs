//! `langoal record`, and `train --recordings`.

use std::path::Path;

use langoal::{Agent, Device, Recording};
use serde_json::Value;
use tempfile::{TempDir, tempdir};

use crate::made_up::write;
use crate::program::{fails, succeeds};
use crate::trained::{DREAMER, Files, LANGOAL, copy_of, files, lines, on, train};

fn recorded(run: &Files) -> TempDir {
    let out = tempdir().unwrap();
    succeeds(on(copy_of(run).path(), "record", "--episodes 3 --out").arg(out.path()));
    out
}

fn load(run: &Files, dir: &Path) -> Vec<Recording> {
    let agent = Agent::load(copy_of(run).path(), &Device::Cpu).unwrap();
    files(dir).keys().map(|name| Recording::load(dir.join(name), agent.spec()).unwrap()).collect()
}

#[test]
fn an_episode_is_the_same_after_saving_and_loading() {
    let dir = recorded(&LANGOAL);
    let episodes = load(&LANGOAL, dir.path());
    assert_eq!(episodes.len(), 3);
    let again = tempdir().unwrap();
    for (index, episode) in episodes.iter().enumerate() {
        assert_eq!(episode.steps().len(), episode.actions().len() + 1);
        assert!(episode.steps()[0].outcome.is_none() && episode.steps().last().unwrap().is_last());
        episode.save(again.path().join(format!("{index}.npz"))).unwrap();
    }
    for (first, second) in episodes.iter().zip(load(&LANGOAL, again.path())) {
        assert_eq!(first.actions(), second.actions());
        for (first, second) in first.steps().iter().zip(second.steps()) {
            let told =
                |step: &langoal::TimeStep| step.outcome.clone().map(|own| (own.reward, own.deeds, own.terminated));
            assert!(first.observation == second.observation && told(first) == told(second));
        }
    }
}

#[test]
fn recorded_steps_are_learned_from_and_reported() {
    let recordings = recorded(&DREAMER);
    let steps: usize = load(&DREAMER, recordings.path()).iter().map(|episode| episode.actions().len()).sum();
    let dir = tempdir().unwrap();
    succeeds(train(dir.path(), "--agent dreamer").arg("--recordings").arg(recordings.path()));
    let run = files(dir.path());
    let first_loss = |run: &Files| {
        lines(run, "metrics.jsonl").iter().find_map(|line| line["model/loss_observation"].as_f64()).unwrap()
    };
    assert!(first_loss(&run) < first_loss(&DREAMER));
    let label = format!("{steps} recorded steps");
    assert!(lines(&run, "final.json")[0]["setting"].as_str().unwrap().contains(&label));
    let report: Value = serde_json::from_str(&succeeds(&mut on(dir.path(), "report", "--json"))).unwrap();
    assert!(report["groups"][0].to_string().contains("recorded"), "{report}");
}

#[test]
fn a_damaged_or_mismatched_file_is_named() {
    let symbolic = recorded(&DREAMER);
    let refusal = |options: &str, recordings: &Path| {
        fails(train(tempdir().unwrap().path(), options).arg("--recordings").arg(recordings), 2)
    };
    let (name, bytes) = files(symbolic.path()).pop_first().unwrap();
    let name = name.to_str().unwrap();
    let message = refusal("--agent dreamer", recorded(&LANGOAL).path());
    assert!(message.contains(".npz") && message.contains("`map`"), "{message}");

    let damaged = tempdir().unwrap();
    assert!(refusal("--agent dreamer", damaged.path()).contains("no .npz file"));
    write(damaged.path().join(name), &bytes[..bytes.len() / 2]);
    assert!(refusal("--agent dreamer", damaged.path()).contains(name));
    assert!(refusal("--agent ppo", symbolic.path()).contains("world model"));
}

#[test]
fn record_overwrites_nothing() {
    let out = tempdir().unwrap();
    write(out.path().join("notes.txt"), "mine");
    assert!(fails(on(copy_of(&DREAMER).path(), "record", "--out").arg(out.path()), 2).contains("new or empty"));
    assert_eq!(files(out.path()).len(), 1);
}
