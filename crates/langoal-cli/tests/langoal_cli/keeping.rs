//! No command deletes or overwrites what it did not write, or drops a line of a log.

use std::fs;
use std::path::Path;

use tempfile::tempdir;

use crate::made_up::{episode, write};
use crate::program::{fails, langoal, succeeds};
use crate::trained::{
    DREAMER, Running, TINY, assert_same_once_extended, assert_same_run, checkpoints, copy_of, files, on, text, train,
    trained,
};

#[test]
fn logs_that_no_checkpoint_accounts_for_are_set_aside_each_time() {
    let dir = copy_of(&DREAMER);
    for suffix in ["", "-2"] {
        fs::remove_dir_all(dir.path().join("checkpoints")).unwrap();
        let warnings = fails(&mut on(dir.path(), "train", ""), 0);
        let found = files(dir.path());
        for log in ["stats", "metrics"] {
            let aside = format!("old-{log}{suffix}.jsonl");
            assert_eq!(text(&found, &format!("set-aside/{aside}")), text(&DREAMER, &format!("{log}.jsonl")));
            assert!(warnings.contains(&aside), "{warnings}");
        }
        assert!(dir.path().join(format!("final-step-{}{suffix}.json", checkpoints(dir.path())[1].1)).exists());
        assert_same_run(dir.path(), &DREAMER);
    }
}

#[test]
fn training_removes_only_its_own_files() {
    let dir = trained("--agent dreamer --steps 300");
    let (oldest, _) = checkpoints(dir.path()).remove(0);
    let theirs = [
        "replay/notes.txt",
        "replay/1-2.bin",
        "checkpoints/partial/weights.safetensors",
        "checkpoints/000000-step-1.bak/manifest.json",
        "checkpoints/9-step-plan/notes.txt",
        "config.toml.partial",
        ".lock",
    ];
    let theirs: Vec<_> = theirs.iter().map(|name| dir.path().join(name)).chain([oldest.join("notes.txt")]).collect();
    theirs.iter().for_each(|path| write(path, "theirs"));
    succeeds(&mut train(dir.path(), "--agent dreamer"));
    for path in &theirs {
        assert_eq!(fs::read_to_string(path).unwrap_or_default(), "theirs", "{}", path.display());
    }
    assert_eq!(files(&oldest).len(), 1, "the old checkpoint's own files stay");
}

#[test]
fn a_config_in_the_folder_is_not_replaced() {
    let dir = tempdir().unwrap();
    let config = dir.path().join("config.toml");
    fs::copy(TINY, &config).unwrap();
    let error = fails(on(dir.path(), "train", "--agent ppo --config").arg(&config), 2);
    assert!(error.contains("config.toml belongs to no run"), "{error}");
    assert_eq!(fs::read(&config).unwrap(), fs::read(TINY).unwrap());
}

#[test]
fn a_run_s_config_keeps_its_comments_or_is_set_aside() {
    let dir = copy_of(&DREAMER);
    let config = dir.path().join("config.toml");
    let annotated = format!("# my best run\n{}", text(&DREAMER, "config.toml"));
    write(&config, &annotated);
    succeeds(on(dir.path(), "train", "--config").arg(&config));
    assert_eq!(fs::read_to_string(&config).unwrap(), annotated);
    succeeds(&mut on(dir.path(), "train", "--steps 900"));
    assert_eq!(text(&files(dir.path()), "set-aside/old-config.toml"), annotated);
}

#[test]
fn the_answer_cache_cannot_be_one_of_the_run_s_files() {
    let dir = tempdir().unwrap();
    let mut caches = vec!["run/stats.jsonl", "./run/new/../metrics.jsonl", "run/config.toml", "run/replay/answers"];
    #[cfg(unix)]
    {
        std::os::unix::fs::symlink("run/final.json", dir.path().join("link")).unwrap();
        caches.push("link");
    }
    for cache in caches {
        let options = format!("--agent ellm --guide local --llm-model ./absent --set guide.cache={cache}");
        let error = fails(train(Path::new("run"), &options).current_dir(dir.path()), 2);
        assert!(error.contains("one of the run's own files"), "{cache}: {error}");
    }
    assert!(!dir.path().join("run").exists());
}

#[test]
fn an_output_replaces_only_an_earlier_one_of_its_kind() {
    let dir = copy_of(&DREAMER);
    write(dir.path().join("trace.json"), r#"{"seed": 1, "actions": []}"#);
    write(dir.path().join("theirs.jsonl"), episode(10, 1.0, 1));
    write(dir.path().join("index.html"), "<!doctype html><p>theirs");
    write(dir.path().join("notes.gif"), "theirs");
    let command = |arguments: &str| {
        let mut command = langoal();
        command.current_dir(dir.path()).args(arguments.split(' '));
        command
    };
    for arguments in ["replay trace.json --map art/grass.png", "report . --html a --svg b", "watch . --out c.gif"] {
        fs::create_dir_all(dir.path().join("art")).unwrap();
        succeeds(&mut command(arguments));
        succeeds(&mut command(arguments));
    }
    let before = files(dir.path());
    for (arguments, cause) in [
        ("replay trace.json --map trace.json", "does not hold a PNG"),
        ("replay trace.json --textures art --map art/grass.png", "among the textures"),
        ("report theirs.jsonl --html theirs.jsonl", "does not hold a report's page"),
        ("report theirs.jsonl --save ./theirs.jsonl", "does not hold saved results"),
        ("report . --html index.html", "does not hold a report's page"),
        ("report . --svg a", "does not hold a report's picture"),
        ("report . --svg answers.jsonl", "a run's own file"),
        ("report . --html new --save ./new", "two outputs"),
        ("watch . --out notes.gif", "does not hold a GIF"),
    ] {
        let error = fails(&mut command(arguments), 2);
        assert!(error.contains(cause), "{arguments}: {error}");
    }
    assert!(files(dir.path()) == before);
}

#[test]
fn logs_that_an_editor_saved_resume_as_if_it_had_not() {
    let started = files(trained("--agent dreamer --steps 450").path());
    let edits: [fn(&str) -> Vec<u8>; 3] = [
        |log| format!("\u{feff}{}\r\n", log.replace('\n', "\r\n")).into(),
        |log| log.trim_end().into(),
        |log| format!("\u{feff}{log}").encode_utf16().flat_map(u16::to_le_bytes).collect(),
    ];
    for edit in edits {
        let dir = copy_of(&started);
        let (_, step) = checkpoints(dir.path()).pop().unwrap();
        for log in ["stats.jsonl", "metrics.jsonl"] {
            write(dir.path().join(log), edit(text(&started, log)));
        }
        let notes = fails(&mut on(dir.path(), "train", "--steps 800"), 0);
        assert!(!notes.contains("warning"), "{notes}");
        assert_same_once_extended(dir.path(), step, &DREAMER);
    }
}

#[test]
fn a_line_that_was_cut_is_dropped_with_a_warning_and_not_glued_to_the_next() {
    let dir = copy_of(&DREAMER);
    let stats = text(&DREAMER, "stats.jsonl");
    write(dir.path().join("stats.jsonl"), &stats[..stats.len() - 40]);
    let notes = fails(&mut on(dir.path(), "train", "--steps 1600"), 0);
    assert!(notes.contains("has lost lines") && notes.contains("1 line(s) that are torn"), "{notes}");
    let found = files(dir.path());
    assert!(crate::trained::lines(&found, "stats.jsonl").len() >= stats.lines().count());
    assert_eq!(fails(&mut on(dir.path(), "report", ""), 0), "");
}

#[test]
fn a_run_can_be_played_beside_a_trainer_that_saves_often() {
    let dir = tempdir().unwrap();
    let options = "--agent llmv-age --steps 1e9 --checkpoint-every 1 --set train.rollout=8 --set train.envs=1";
    let _trainer = Running::until(&mut train(dir.path(), options), dir.path(), 2);
    for _ in 0..3 {
        let notes = fails(&mut on(dir.path(), "eval", "--episodes 1"), 0);
        assert!(!notes.contains("damaged"), "{notes}");
    }
    for _ in 0..200 {
        langoal::Agent::load(dir.path(), &langoal::Device::Cpu).unwrap();
    }
}
