//! `langoal train`: its settings, and what it refuses before it starts.

use std::path::Path;

use crafter_env::EpisodeStats;
use tempfile::tempdir;

use crate::made_up::write;
use crate::program::{fails, langoal, succeeds};
use crate::trained::{DREAMER, assert_same_run, copy_of, files, on, text, train};

/// The error for `options`, which must leave nothing behind.
#[track_caller]
fn refusal(options: &str) -> String {
    let dir = tempdir().unwrap();
    let error = fails(&mut train(dir.path(), options), 2);
    assert!(files(dir.path()).keys().all(|path| path == Path::new(".lock")), "{options}");
    error
}

#[test]
fn the_episodes_are_in_the_reference_s_format_and_within_the_budget() {
    let episodes: Vec<EpisodeStats> = text(&DREAMER, "stats.jsonl").lines().map(|line| line.parse().unwrap()).collect();
    assert!((1..=800).contains(&episodes.iter().map(|episode| episode.length).sum::<u32>()));
}

#[test]
fn a_run_s_config_repeats_it_elsewhere() {
    let first = copy_of(&DREAMER);
    let second = tempdir().unwrap();
    succeeds(on(second.path(), "train", "--config").arg(first.path().join("config.toml")));
    assert_same_run(second.path(), &DREAMER);
    assert_eq!(text(&files(second.path()), "config.toml"), text(&DREAMER, "config.toml"));
}

#[test]
fn a_setting_that_cannot_change_is_refused_by_name() {
    let dir = copy_of(&DREAMER);
    for (options, cause) in [
        ("--seed 5", "seed (was 0, now 5)"),
        ("--agent ppo", "agent (was \"dreamer\", now \"ppo\")"),
        ("--obs pixels --steps 2000", "obs (was"),
        ("--preset cpu", "preset (was"),
        ("--set model.deter=32", "model.deter (was 16, now 32)"),
        ("--steps 100", "steps (100) is below the 800"),
    ] {
        let error = fails(&mut on(dir.path(), "train", options), 2);
        assert!(error.contains(cause), "{options}: {error}");
    }
    assert!(files(dir.path()) == *DREAMER);
}

#[test]
fn a_config_that_was_edited_under_its_checkpoints_is_refused_by_name() {
    let dir = copy_of(&DREAMER);
    write(dir.path().join("config.toml"), text(&DREAMER, "config.toml").replace("deter = 16", "deter = 32"));
    for command in ["train", "eval"] {
        assert!(fails(&mut on(dir.path(), command, ""), 2).contains("model.deter (was 16, now 32)"));
    }
}

#[test]
fn someone_else_s_logs_are_not_written_over() {
    let dir = tempdir().unwrap();
    write(dir.path().join("stats.jsonl"), "theirs\n");
    assert!(fails(&mut train(dir.path(), "--agent ppo"), 2).contains("no config.toml"));
    assert_eq!(text(&files(dir.path()), "stats.jsonl"), "theirs\n");
}

#[test]
fn a_wrong_setting_is_refused_with_what_would_be_right() {
    for (options, cause) in [
        ("--set train.ration=8", "did you mean `train.ratio`?"),
        ("--set deter=64", "did you mean `model.deter`?"),
        ("--set train.ratio", "KEY=VALUE"),
        ("--set train.ratio=nan", "finite number"),
        ("--set train.rollout=12", "multiple of train.interval (8)"),
        ("--steps 0", "steps (0) must be from 1"),
        ("--steps many", "whole number"),
        ("--agent dremer", "dreamer"),
        ("--device tpu", "cpu, cuda"),
        ("--llm-model some/model", "--guide local"),
        ("--guide openai", "--llm-model"),
        ("--agent dreamer --set model.blocks=3", "blocks"),
        ("--agent ppo --textures no-such-folder", "no-such-folder"),
    ] {
        let error = refusal(options);
        assert!(error.contains(cause), "{options}: {error}");
    }
}

#[test]
fn a_faulty_config_file_is_refused_with_the_cause() {
    let dir = tempdir().unwrap();
    let file = dir.path().join("mine.toml");
    for (contents, cause) in [
        ("[trian]\nratio = 8", "did you mean `train.ratio`?"),
        ("seed = 1\nagent = ppo", "line 2"),
        ("version = 2", "version is 2"),
        (&"#".repeat(2 << 20), "over 1 MiB"),
    ] {
        write(&file, contents);
        let error = fails(langoal().args(["train", "--dry-run", "--config"]).arg(&file), 2);
        assert!(error.contains(cause), "{error}");
    }
}

#[test]
fn a_config_too_large_for_the_machine_is_refused_before_it_allocates() {
    let error = refusal("--agent dreamer --set model.deter=65536 --set model.hidden=65536 --set model.head_layers=32");
    assert!(error.contains("GiB of memory") && error.contains("the machine has"), "{error}");
}

#[test]
#[cfg(not(feature = "cuda"))]
fn a_device_that_the_build_lacks_names_its_feature() {
    assert!(refusal("--device cuda").contains("--features cuda"));
}

#[test]
fn a_missing_encoder_is_named_and_only_guided_agents_need_it() {
    let dir = tempdir().unwrap();
    let cache = tempdir().unwrap();
    let offline = |options| {
        let mut command = train(dir.path(), options);
        command.env("HF_HUB_CACHE", cache.path()).env("HF_HUB_OFFLINE", "1");
        command
    };
    let error = fails(&mut offline("--agent langoal"), 2);
    assert!(error.contains("all-MiniLM-L6-v2") && error.contains("HF_HUB_OFFLINE"), "{error}");
    assert!(error.contains("language.encoder") && error.contains("Give a folder"), "{error}");
    succeeds(&mut offline("--agent ppo --steps 1"));
}

#[test]
fn a_dry_run_gives_the_costs_and_writes_nothing() {
    let dir = tempdir().unwrap();
    let run = dir.path().join("run");
    let costs = succeeds(&mut train(&run, "--agent dreamer --steps 1e9 --dry-run"));
    assert!(!run.exists());
    let field = |name: &str| costs.lines().find_map(|line| line.strip_prefix(name)).expect(name).trim();
    assert!(field("memory").contains("GiB") && field("LLM calls").starts_with("at most 0,"), "{costs}");
    assert!(field("ETA").contains("measured") && !field("ETA").starts_with("0:"), "{costs}");
    let real = fails(&mut train(&run, "--agent dreamer --steps 1"), 0);
    assert!(real.contains(&format!(" {} parameters", field("parameters"))), "{costs}{real}");
}
