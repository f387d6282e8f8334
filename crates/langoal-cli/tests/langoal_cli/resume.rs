//! `langoal train`: however a run ends, nothing is lost.

use std::fs;
use std::path::Path;

use tempfile::tempdir;

use crate::program::{fails, succeeds};
use crate::trained::{
    DREAMER, LANGOAL, Running, assert_same_once_extended, assert_same_run, checkpoints, copy_of, files, lines, on,
    text, train, trained,
};

/// Runs a command that must succeed, and returns its stderr.
#[track_caller]
fn notes(mut command: std::process::Command) -> String {
    fails(&mut command, 0)
}

#[test]
fn a_seed_gives_the_same_run_in_another_process_on_other_threads() {
    assert_same_run(trained("--obs pixels --threads 2 --checkpoint-every 1e6").path(), &LANGOAL);
    let last = lines(&LANGOAL, "metrics.jsonl").pop().unwrap();
    for learned in ["model/loss_goal", "goals/kl", "manager/return", "worker/return", "worker_real/return"] {
        assert!(last[learned].is_number(), "the comparison does not cover {learned}");
    }
}

#[test]
fn another_seed_gives_another_run() {
    let other = files(trained("--agent dreamer --seed 1").path());
    assert_ne!(text(&other, "stats.jsonl"), text(&DREAMER, "stats.jsonl"));
}

#[cfg(unix)]
mod signals {
    use nix::sys::signal::Signal;
    use tempfile::TempDir;

    use super::*;

    /// A run that `signal` reached after so many iterations and before its last, and how the process ended.
    fn interrupted(signal: Signal, iterations: usize) -> (TempDir, std::process::Output) {
        let attempt = |_| {
            let dir = tempdir().unwrap();
            let output = Running::until(&mut train(dir.path(), "--obs pixels"), dir.path(), iterations).stop(signal);
            // On a busy machine the run can outpace this thread.
            (checkpoints(dir.path()).last().unwrap().1 < 800).then_some((dir, output))
        };
        (0..5).find_map(attempt).expect("the signal never stopped the run")
    }

    fn saves_and_resumes(signal: Signal, iterations: usize) {
        let (dir, output) = interrupted(signal, iterations);
        let stderr = String::from_utf8(output.stderr).unwrap();
        let saved = checkpoints(dir.path()).pop().unwrap().1;
        assert!(output.status.code() == Some(1) && stderr.contains(&format!("saved at step {saved}")), "{stderr}");
        let logged = lines(&files(dir.path()), "metrics.jsonl").pop().unwrap()["step"].as_u64().unwrap();
        assert!(saved >= logged, "saved at {saved}, after logging {logged}");
        assert!(notes(train(dir.path(), "--obs pixels")).contains(&format!("resuming from step {saved}")));
        assert_same_run(dir.path(), &LANGOAL);
    }

    #[test]
    fn ctrl_c_saves_first() {
        saves_and_resumes(Signal::SIGINT, 1);
    }

    #[test]
    fn sigterm_saves_first() {
        saves_and_resumes(Signal::SIGTERM, 5);
    }

    #[test]
    fn a_killed_run_goes_back_to_its_checkpoint_and_logs_nothing_twice() {
        let (dir, output) = interrupted(Signal::SIGKILL, 6);
        assert_eq!(output.status.code(), None);
        // What a kill in the middle of a line and of a checkpoint leaves.
        let stats = dir.path().join("stats.jsonl");
        fs::write(&stats, fs::read_to_string(&stats).unwrap() + "{\"length\": 1").unwrap();
        crate::made_up::write(dir.path().join("checkpoints/.langoal-partial-x/state.cbor"), "half");
        assert!(notes(train(dir.path(), "--obs pixels")).contains("resuming from step"));
        assert_same_run(dir.path(), &LANGOAL);
        assert!(!dir.path().join("checkpoints/.langoal-partial-x").exists());
    }

    #[test]
    fn a_file_that_cannot_be_written_is_named_and_the_last_checkpoint_stays() {
        let dir = trained("--agent dreamer --steps 300");
        let before = checkpoints(dir.path());
        let resume = train(dir.path(), "--agent dreamer");
        // Room for the logs, and not for the weights.
        let mut limited = std::process::Command::new("sh");
        limited.args(["-c", "ulimit -f 40 && exec \"$@\"", "sh"]).arg(resume.get_program()).args(resume.get_args());
        let error = fails(&mut limited, 1);
        assert!(error.contains("error: cannot write") && error.contains("is kept"), "{error}");
        assert_eq!(checkpoints(dir.path()), before);
        assert!(files(dir.path()).keys().all(|path| !path.to_string_lossy().contains("partial")));
        notes(resume);
        assert_same_once_extended(dir.path(), before[1].1, &DREAMER);
    }
}

#[test]
fn a_larger_budget_gives_the_run_that_had_it_from_the_start() {
    for (options, whole) in [("--agent dreamer", &*DREAMER), ("--agent ppo", &files(trained("--agent ppo").path()))] {
        let dir = trained(&format!("{options} --steps 450"));
        let early = fs::read(dir.path().join("final.json")).unwrap();
        let step = checkpoints(dir.path()).pop().unwrap().1;
        // The folder supplies the other settings.
        succeeds(&mut on(dir.path(), "train", "--steps 800"));
        assert_same_once_extended(dir.path(), step, whole);
        assert_eq!(fs::read(dir.path().join(format!("final-step-{step}.json"))).unwrap(), early);
    }
}

#[test]
fn a_finished_run_is_left_as_it_is() {
    let dir = copy_of(&DREAMER);
    succeeds(&mut train(dir.path(), "--agent dreamer"));
    assert!(files(dir.path()) == *DREAMER);
}

fn flip_a_bit(path: &Path) {
    let mut bytes = fs::read(path).unwrap();
    let middle = bytes.len() / 2;
    bytes[middle] ^= 1;
    fs::write(path, bytes).unwrap();
}

#[test]
fn a_damaged_newest_checkpoint_falls_back_with_a_warning() {
    type Harm = fn(&Path);
    let empty: Harm = |path| fs::write(path, "").unwrap();
    let remove: Harm = |path| fs::remove_file(path).unwrap();
    let newest_replay = DREAMER.keys().rfind(|path| path.starts_with("replay")).unwrap();
    for (name, harm) in [
        (Path::new("weights.safetensors"), flip_a_bit as Harm),
        (Path::new("optimizer.safetensors"), remove),
        (Path::new("state.cbor"), flip_a_bit),
        (Path::new("manifest.json"), empty),
        (&Path::new("../..").join(newest_replay), flip_a_bit),
    ] {
        let dir = copy_of(&DREAMER);
        let [(_, previous), (newest, last)] = &checkpoints(dir.path())[..] else { panic!("two checkpoints are kept") };
        harm(&newest.join(name));
        let stderr = notes(train(dir.path(), "--agent dreamer"));
        let warning = stderr.lines().find(|line| line.starts_with("warning: a checkpoint is damaged"));
        assert!(warning.is_some_and(|line| line.contains(name.file_name().unwrap().to_str().unwrap())), "{stderr}");
        assert!(stderr.contains(&format!("resuming from step {previous}")), "{stderr}");
        assert!(dir.path().join(format!("final-step-{last}.json")).exists());
        assert_same_run(dir.path(), &DREAMER);
    }
}

#[test]
fn with_no_whole_checkpoint_the_run_is_refused_and_left_as_it_is() {
    let dir = copy_of(&DREAMER);
    checkpoints(dir.path()).iter().for_each(|(folder, _)| flip_a_bit(&folder.join("weights.safetensors")));
    let before = files(dir.path());
    assert!(fails(&mut train(dir.path(), "--agent dreamer"), 2).contains("no checkpoint is whole"));
    assert!(files(dir.path()) == before);
}

#[test]
fn a_checkpoint_of_a_later_format_is_not_taken_for_damage() {
    let dir = copy_of(&DREAMER);
    let manifest = checkpoints(dir.path()).pop().unwrap().0.join("manifest.json");
    fs::write(manifest, r#"{"version": 99}"#).unwrap();
    let before = files(dir.path());
    assert!(fails(&mut train(dir.path(), "--agent dreamer"), 2).contains("format version 99"));
    assert!(files(dir.path()) == before);
}

#[test]
fn a_nan_stops_the_run_by_name_and_the_last_checkpoint_stays() {
    let dir = tempdir().unwrap();
    // The first update comes in the third iteration, and the second in the fifth.
    let options = "--agent dreamer --checkpoint-every 1 --set train.ratio=0.25 --set train.optimizer.rate=1e30";
    let error = fails(&mut train(dir.path(), options), 1);
    assert!(error.contains("diverged: `model.") && error.contains("is kept"), "{error}");
    let (newest, _) = checkpoints(dir.path()).pop().unwrap();
    for name in ["weights.safetensors", "optimizer.safetensors"] {
        for (key, tensor) in candle_core::safetensors::load(newest.join(name), &candle_core::Device::Cpu).unwrap() {
            let values = tensor.to_dtype(candle_core::DType::F32).unwrap().flatten_all().unwrap();
            assert!(values.to_vec1::<f32>().unwrap().iter().all(|value| value.is_finite()), "{key}");
        }
    }
    assert!(!dir.path().join("final.json").exists());
    succeeds(&mut on(dir.path(), "eval", ""));
}

#[test]
fn two_processes_cannot_share_a_folder() {
    let dir = tempdir().unwrap();
    let first = Running::until(&mut train(dir.path(), "--agent dreamer --steps 1e9"), dir.path(), 1);
    assert!(fails(&mut train(dir.path(), "--agent dreamer"), 1).contains("in use by another process"));
    assert!(fs::read_to_string(dir.path().join("config.toml")).unwrap().contains("steps = 1000000000"));
    // The lock ends with its process, even one that is killed.
    drop(first);
    let logged = fs::read_to_string(dir.path().join("metrics.jsonl")).unwrap().lines().count();
    Running::until(&mut train(dir.path(), "--agent dreamer --steps 1e9"), dir.path(), logged + 1);
}
