//! `langoal sweep`: what a file means, and which of its runs are left to do.

use std::path::Path;
use std::process::Command;

use tempfile::{TempDir, tempdir};

use crate::made_up::{finish, run, write};
use crate::program::{fails, langoal, succeeds};

/// A folder that holds `study.toml`.
pub fn with_file(text: &str) -> TempDir {
    let dir = tempdir().unwrap();
    write(dir.path().join("study.toml"), text);
    dir
}

/// The command for the `study.toml` in `dir`.
pub fn sweep(dir: &Path, arguments: &[&str]) -> Command {
    let mut command = langoal();
    command.current_dir(dir).args(["sweep", "study.toml"]).args(arguments);
    command
}

/// One column of `--list`.
pub fn listed(dir: &Path, arguments: &[&str], column: usize) -> Vec<String> {
    let list = succeeds(sweep(dir, arguments).arg("--list")).replace('\\', "/");
    list.lines().map(|line| line.split('\t').nth(column).unwrap().to_owned()).collect()
}

#[test]
fn the_grid_is_crossed_and_first_seeds_come_first() {
    let dir = with_file("agents = ['ppo', 'dreamer']\nseeds = [7, 3]\n[grid]\nguide.every = [4, 0.5]");
    let settings = ["ppo_guide.every=4", "ppo_guide.every=0.5", "dreamer_guide.every=4", "dreamer_guide.every=0.5"];
    let expected = [7, 3].map(|seed| settings.map(|name| format!("runs/study/{name}/seed-{seed}"))).concat();
    assert_eq!(listed(dir.path(), &[], 2), expected);
    assert_eq!(succeeds(&mut sweep(dir.path(), &["--count"])), "8\n");
    assert_eq!(listed(dir.path(), &["--index", "5"], 2), expected[5..6]);
    assert!(fails(&mut sweep(dir.path(), &["--index", "8"]), 2).contains("0 to 7"));
}

#[test]
fn a_variant_and_the_command_line_replace_the_axes_that_they_set() {
    let dir = with_file(
        "out = 'o'\nagents = ['langoal', 'ppo']\nseeds = [0, 1]\n[variants.default]\n\
         [variants.printed]\nagent = 'langoal'\nseeds = [5]\na.b = true",
    );
    let all = ["o/langoal/seed-0", "o/ppo/seed-0", "o/langoal_printed/seed-5", "o/langoal/seed-1", "o/ppo/seed-1"];
    assert_eq!(listed(dir.path(), &[], 2), all);
    let overridden = listed(dir.path(), &["--set", "agent=random", "--set", "seed=9", "--out", "p"], 2);
    assert_eq!(overridden, ["p/random/seed-9", "p/random_printed/seed-9"]);
}

#[test]
fn a_run_is_finished_only_with_the_wanted_steps_and_settings() {
    let dir = with_file("agents = ['ppo']\nseeds = [0, 1, 2, 3]\nsteps = 1e3\n[set]\nrate = 0.1\nthreads = 64");
    let seed = |seed: u64| dir.path().join(format!("runs/study/ppo/seed-{seed}"));
    run(&seed(0), "ppo", 0, 1000, 1, "rate = 0.10000000149011612");
    run(&seed(1), "ppo", 1, 400, 1, "rate = 0.1");
    run(&seed(2), "ppo", 2, 1000, 1, "rate = 0.2");
    for finished in [0, 2] {
        finish(&seed(finished), 1000, 1.0, None);
    }
    assert_eq!(listed(dir.path(), &[], 1), ["finished", "at step 400", "changed: rate", "new"]);
    assert_eq!(listed(dir.path(), &["--set", "steps=2000"], 1)[0], "at step 1000");
    // This folder is not one that `train` could resume, so success shows that it was skipped.
    succeeds(&mut sweep(dir.path(), &["--index", "0"]));
}

#[test]
fn a_faulty_file_is_refused_with_the_cause() {
    let huge = format!("[grid]\na = {0:?}\nb = {0:?}", (0..101).collect::<Vec<_>>());
    for (text, cause) in [
        ("", "nothing to sweep"),
        ("seeds = [0]\nagents = [ppo]", "line 2"),
        ("version = 2", "version 2"),
        ("obs = 'pixels'", "unknown key `obs`"),
        ("seeds = 3", "`seeds` must be a list"),
        ("seeds = []", "empty list"),
        ("seeds = [-1]", "`seed` must be a whole number"),
        ("seeds = [1, 1]", "share the folder"),
        ("steps = '1M'", "`steps` must be a whole number"),
        ("agents = [1]", "`agent` must be a name"),
        ("[set]\na.b = 1\n[grid]\n'a.b' = [2]", "`a.b` is given twice"),
        (&huge, "more than 10000 runs"),
    ] {
        let error = fails(&mut sweep(with_file(text).path(), &["--count"]), 2);
        assert!(error.contains("study.toml") && error.contains(cause), "{text}: {error}");
    }
}

#[test]
fn a_file_saved_on_windows_means_the_same() {
    assert_eq!(listed(with_file("\u{feff}seeds = [4]\r\n").path(), &[], 2), ["runs/study/default/seed-4"]);
}

#[test]
fn numbers_may_be_quoted_or_have_a_point() {
    let dir = with_file("version = '1'\nsteps = '200_000'\nseeds = ['4', 5.0]");
    assert_eq!(listed(dir.path(), &[], 2), ["runs/study/default/seed-4", "runs/study/default/seed-5"]);
}
