//! Trains real runs with tiny networks, and looks into their folders.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::LazyLock;
use std::time::Duration;

use serde_json::Value;
use tempfile::{TempDir, tempdir};

use crate::made_up::write;
use crate::program::{langoal, succeeds};

pub const TINY: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/langoal_cli/tiny.toml");

/// The bytes of every file in a folder, by relative path.
pub type Files = BTreeMap<PathBuf, Vec<u8>>;

/// The `langoal` agent on pixels, left alone to its end.
pub static LANGOAL: LazyLock<Files> = LazyLock::new(|| files(trained("--obs pixels").path()));
/// The `dreamer` agent on symbols, which is quicker as it loads no encoder.
pub static DREAMER: LazyLock<Files> = LazyLock::new(|| files(trained("--agent dreamer").path()));

/// A command on the run in `dir`.
pub fn on(dir: &Path, command: &str, options: &str) -> Command {
    let mut program = langoal();
    program.arg(command).args((command == "train").then_some("--out")).arg(dir).args(options.split_whitespace());
    program.env_remove("OPENAI_API_KEY").env_remove("OPENAI_BASE_URL");
    program
}

/// Starts or resumes a tiny run in `dir`.
pub fn train(dir: &Path, options: &str) -> Command {
    let mut command = on(dir, "train", options);
    command.args(["--config", TINY]);
    command
}

#[track_caller]
pub fn trained(options: &str) -> TempDir {
    let dir = tempdir().unwrap();
    succeeds(&mut train(dir.path(), options));
    dir
}

pub fn files(dir: &Path) -> Files {
    let mut files = Files::new();
    let mut pending = vec![dir.to_owned()];
    while let Some(path) = pending.pop() {
        if path.is_dir() {
            pending.extend(fs::read_dir(path).unwrap().map(|entry| entry.unwrap().path()));
        } else {
            files.insert(path.strip_prefix(dir).unwrap().into(), fs::read(&path).unwrap());
        }
    }
    files
}

pub fn copy_of(files: &Files) -> TempDir {
    let dir = tempdir().unwrap();
    files.iter().for_each(|(path, bytes)| write(dir.path().join(path), bytes));
    dir
}

pub fn text<'a>(files: &'a Files, name: &str) -> &'a str {
    str::from_utf8(&files[Path::new(name)]).unwrap()
}

pub fn lines(files: &Files, name: &str) -> Vec<Value> {
    text(files, name).lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

/// The folders of the run's checkpoints with their steps, oldest first.
pub fn checkpoints(dir: &Path) -> Vec<(PathBuf, u64)> {
    let named = |entry: fs::DirEntry| {
        let name = entry.file_name().into_string().ok()?;
        let (number, step) = name.split_once("-step-")?;
        number.parse::<u64>().ok().and(Some((entry.path(), step.parse().ok()?)))
    };
    let mut found: Vec<_> = fs::read_dir(dir.join("checkpoints")).unwrap().flatten().filter_map(named).collect();
    found.sort();
    found
}

/// Checks that the run in `dir` has the logs, the evaluation and the last weights of `expected`, byte for byte.
#[track_caller]
pub fn assert_same_run(dir: &Path, expected: &Files) {
    let found = files(dir);
    assert_eq!(text(&found, "metrics.jsonl"), text(expected, "metrics.jsonl"));
    assert_same_results(&found, expected);
}

/// The same for a run that first ended at `step`. Its `episode/` means there stop at the budget that it had then.
#[track_caller]
pub fn assert_same_once_extended(dir: &Path, step: u64, expected: &Files) {
    let found = files(dir);
    let metrics = |files: &Files| {
        let mut lines = lines(files, "metrics.jsonl");
        let last = lines.iter_mut().find(|line| line["step"] == step).unwrap();
        last.as_object_mut().unwrap().retain(|key, _| !key.starts_with("episode/"));
        lines
    };
    assert_eq!(metrics(&found), metrics(expected));
    assert_same_results(&found, expected);
}

#[track_caller]
fn assert_same_results(found: &Files, expected: &Files) {
    for name in ["stats.jsonl", "final.json"] {
        assert!(!text(expected, name).is_empty(), "{name} is empty");
        assert_eq!(text(found, name), text(expected, name), "{name}");
    }
    let weights = |files: &Files| {
        let whole = |path: &Path| path.ends_with("weights.safetensors") && !path.to_string_lossy().contains("damaged");
        files.iter().rfind(|(path, _)| whole(path)).unwrap().1.clone()
    };
    assert!(weights(found) == weights(expected), "the weights differ");
}

/// A process in the background, which is killed if its test fails.
pub struct Running(Option<Child>);

impl Running {
    /// Returns once the run in `dir` has logged so many iterations.
    pub fn until(command: &mut Command, dir: &Path, iterations: usize) -> Self {
        let logged = || fs::read_to_string(dir.join("metrics.jsonl")).unwrap_or_default().matches('\n').count();
        Self::when(command, || logged() >= iterations)
    }

    /// Returns once `ready` holds.
    pub fn when(command: &mut Command, ready: impl Fn() -> bool) -> Self {
        let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        while child.try_wait().unwrap().is_none() && !ready() {
            std::thread::sleep(Duration::from_millis(2));
        }
        assert!(ready(), "{:?}", child.wait_with_output());
        Self(Some(child))
    }

    #[cfg(unix)]
    pub fn stop(mut self, signal: nix::sys::signal::Signal) -> std::process::Output {
        let mut child = self.0.take().unwrap();
        // Once it has been waited for, its id may be another process's.
        if child.try_wait().unwrap().is_none() {
            nix::sys::signal::kill(nix::unistd::Pid::from_raw(child.id() as i32), signal).unwrap();
        }
        child.wait_with_output().unwrap()
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.0.iter_mut().for_each(|child| _ = child.kill().and_then(|()| child.wait()));
    }
}
