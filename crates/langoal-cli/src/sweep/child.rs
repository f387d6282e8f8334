//! Runs this program as a child process, and lets it save before the sweep stops.

use std::io;
use std::path::PathBuf;
use std::process::{Child, Command, ExitStatus};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use crate::failure::Failure;
use crate::signals;

/// How much longer than its run a sweep may take to leave.
const MARGIN: Duration = Duration::from_millis(500);

/// Starts children one at a time and passes SIGINT and SIGTERM on to them.
pub struct Supervisor {
    program: PathBuf,
    stop: Arc<AtomicBool>,
}

impl Supervisor {
    pub fn new() -> Result<Self, Failure> {
        // Asked once: after a rebuild has replaced the file, Linux names it with " (deleted)" at the end.
        let program = std::env::current_exe().map_err(failed)?;
        let stop = Arc::new(AtomicBool::new(false));
        signals::catch(&stop, signals::grace()? + MARGIN, "the same command resumes the sweep")?;
        Ok(Self { program, stop })
    }

    /// This program, ready for its arguments.
    pub fn command(&self) -> Command {
        Command::new(&self.program)
    }

    /// Runs `command` to its end. A signal makes this an error, once the child has saved and left.
    pub fn run(&self, command: &mut Command) -> Result<ExitStatus, Failure> {
        let stopped = || Failure::other("the sweep was stopped by a signal; the same command resumes it");
        if self.stopping() {
            return Err(stopped());
        }
        let mut child = command.spawn().map_err(failed)?;
        let status = loop {
            if let Some(status) = child.try_wait().map_err(failed)? {
                break status;
            }
            if self.stopping() {
                ask_to_stop(&child);
                break child.wait().map_err(failed)?;
            }
            std::thread::sleep(Duration::from_millis(20));
        };
        if self.stopping() && !status.success() { Err(stopped()) } else { Ok(status) }
    }

    fn stopping(&self) -> bool {
        self.stop.load(Ordering::SeqCst)
    }
}

fn failed(error: io::Error) -> Failure {
    Failure::other(format!("cannot run `train`: {error}"))
}

#[cfg(unix)]
fn ask_to_stop(child: &Child) {
    use nix::sys::signal::{Signal, kill};
    // The child has not been waited for, so the id is still its own. If it has just left, there is nothing to do.
    let _ = kill(nix::unistd::Pid::from_raw(child.id() as i32), Signal::SIGTERM);
}

/// On Windows, Ctrl-C reaches every process of the console.
#[cfg(not(unix))]
fn ask_to_stop(_: &Child) {}
