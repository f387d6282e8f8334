//! Starts the built program and checks how it ends.

use std::process::Command;

/// The program, ready for its arguments.
pub fn langoal() -> Command {
    Command::new(env!("CARGO_BIN_EXE_langoal"))
}

/// Runs a command that must succeed, and returns its stdout.
#[track_caller]
pub fn succeeds(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{}: {}", output.status, String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

/// Runs a command that must exit with `code`, and returns its stderr.
#[track_caller]
pub fn fails(command: &mut Command, code: i32) -> String {
    let output = command.output().unwrap();
    let stderr = String::from_utf8(output.stderr).unwrap();
    assert_eq!(output.status.code(), Some(code), "{stderr}");
    stderr
}

#[test]
fn the_version_goes_to_stdout() {
    assert_eq!(succeeds(langoal().arg("--version")).trim(), concat!("langoal ", env!("CARGO_PKG_VERSION")));
}

#[test]
fn an_unknown_command_is_a_usage_error() {
    assert!(fails(langoal().arg("dance"), 2).contains("dance"));
}

#[test]
#[cfg(target_os = "linux")]
fn an_error_that_cannot_be_shown_still_gives_its_exit_code() {
    let full = || std::fs::File::create("/dev/full").unwrap();
    fails(langoal().args(["report", "absent"]).stderr(full()), 2);
    fails(langoal().arg("dance").stderr(full()), 2);
    assert!(fails(langoal().arg("--help").stdout(full()), 1).contains("cannot write to stdout"));
}
