//! `langoal report --tensorboard`.

use std::fs;
use std::path::{Path, PathBuf};

use tempfile::tempdir;

use crate::made_up::{episode, run, write};
use crate::program::{fails, langoal, succeeds};

/// Exports a run, and returns its only event file with the number of losses in it.
fn export(dir: &Path) -> (PathBuf, Vec<u8>, usize) {
    succeeds(langoal().arg("report").arg(dir).arg("--tensorboard"));
    let paths = fs::read_dir(dir).unwrap().map(|entry| entry.unwrap().path());
    let files: Vec<_> = paths.filter(|path| path.to_string_lossy().contains("tfevents")).collect();
    let [file] = &files[..] else { panic!("{files:?}") };
    let bytes = fs::read(file).unwrap();
    let losses = String::from_utf8_lossy(&bytes).matches("model/loss_total").count();
    (file.clone(), bytes, losses)
}

#[test]
fn a_growing_log_is_appended_to_the_same_file() {
    let dir = tempdir().unwrap();
    run(dir.path(), "ppo", 0, 300, 1, "");
    let early = export(dir.path());
    assert_eq!(export(dir.path()), early);
    run(dir.path(), "ppo", 0, 1000, 1, "");
    let late = export(dir.path());
    assert_eq!((early.2, late.2), (3, 10));
    assert!(late.0 == early.0 && late.1.starts_with(&early.1));
}

#[test]
fn a_log_that_was_cut_back_or_a_torn_export_gets_a_later_file() {
    let dir = tempdir().unwrap();
    run(dir.path(), "ppo", 0, 1000, 1, "");
    let first = export(dir.path());
    run(dir.path(), "ppo", 0, 400, 1, "");
    let second = export(dir.path());
    write(&second.0, &second.1[..second.1.len() - 3]);
    let third = export(dir.path());
    assert!(first.0 < second.0 && second.0 < third.0);
    assert_eq!((second.2, third.2, third.1.len()), (4, 4, second.1.len()));
}

#[test]
fn episodes_alone_have_nothing_to_export() {
    let dir = tempdir().unwrap();
    write(dir.path().join("stats.jsonl"), episode(100, 1.0, 1));
    assert!(fails(langoal().arg("report").arg(dir.path()).arg("--tensorboard"), 2).contains("metrics.jsonl"));
}
