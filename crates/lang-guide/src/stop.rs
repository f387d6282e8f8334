//! Ending slow work when a flag is raised.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};

use crate::{Error, Result};

/// How often a wait looks at the flag. A signal handler can set a flag, but cannot wake a thread.
pub(crate) const POLL: Duration = Duration::from_millis(50);

/// A flag that any thread may raise. The default one is shared with nobody.
#[derive(Clone, Default)]
pub(crate) struct Stop(pub Arc<AtomicBool>);

impl Stop {
    pub fn raise(&self) {
        self.0.store(true, Ordering::Relaxed);
    }

    pub fn check(&self) -> Result<()> {
        if self.0.load(Ordering::Relaxed) { Err(Error::Stopped) } else { Ok(()) }
    }

    pub fn sleep(&self, duration: Duration) -> Result<()> {
        let started = Instant::now();
        while let Some(left) = duration.checked_sub(started.elapsed()) {
            self.check()?;
            std::thread::sleep(left.min(POLL));
        }
        self.check()
    }

    /// The next message, or `None` once every sender has gone. A message that has arrived is never lost.
    pub fn receive<T>(&self, messages: &Receiver<T>) -> Result<Option<T>> {
        loop {
            match messages.recv_timeout(POLL) {
                Ok(message) => return Ok(Some(message)),
                Err(RecvTimeoutError::Disconnected) => return Ok(None),
                Err(RecvTimeoutError::Timeout) => self.check()?,
            }
        }
    }
}
