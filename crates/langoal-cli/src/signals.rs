//! Ctrl-C and SIGTERM for the commands that have something to do before they leave. They end any other at once.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::Duration;

use signal_hook::consts::{SIGINT, SIGTERM};

use crate::failure::Failure;
use crate::output::note;

/// The environment variable for the seconds that a run gets to save. A sweep's runs inherit it.
const GRACE: &str = "LANGOAL_GRACE";
const DEFAULT_GRACE: Duration = Duration::from_secs(4);
pub const POLL: Duration = Duration::from_millis(50);

/// How long a run may take to save once a signal has come.
pub fn grace() -> Result<Duration, Failure> {
    let Some(text) = std::env::var_os(GRACE).filter(|text| !text.is_empty()) else { return Ok(DEFAULT_GRACE) };
    let seconds = text.to_str().and_then(|text| text.trim().parse::<u16>().ok());
    let seconds = seconds.ok_or_else(|| Failure::input(format!("{GRACE} must be whole seconds, not {text:?}")))?;
    Ok(Duration::from_secs(seconds.into()))
}

/// Makes a signal raise `stop`. If the process is still there after `grace`, it exits with 1 and says `what_stands`.
///
/// A second signal does not hurry it, as a terminal and a sweep both send one. SIGHUP is left alone, for `nohup`.
pub fn catch(stop: &Arc<AtomicBool>, grace: Duration, what_stands: &'static str) -> Result<(), Failure> {
    for signal in [SIGINT, SIGTERM] {
        signal_hook::flag::register(signal, Arc::clone(stop)).map_err(Failure::other)?;
    }
    let stop = Arc::clone(stop);
    let watchdog = move || {
        while !stop.load(Ordering::SeqCst) {
            thread::sleep(POLL);
        }
        thread::sleep(grace);
        // Writing may block for ever, as on a pipe that nobody reads.
        let _ = thread::Builder::new().spawn(move || {
            let seconds = grace.as_secs();
            note(format_args!("error: not done {seconds} s after the signal ({GRACE} gives longer); {what_stands}"));
        });
        thread::sleep(POLL);
        signal_hook::low_level::exit(1);
    };
    thread::Builder::new().spawn(watchdog).map(drop).map_err(Failure::other)
}
