//! Keeping the requests in flight to what the server has room for.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Condvar, Mutex, PoisonError};

/// Counts the requests of one batch that are in flight.
#[derive(Default)]
pub(super) struct Gate {
    in_flight: Mutex<usize>,
    freed: Condvar,
}

impl Gate {
    /// Calls `send` once fewer than `limit` others are in flight, and gives it the limit as it stands then.
    pub fn pass<T>(&self, limit: &AtomicUsize, send: impl FnOnce(usize) -> T) -> T {
        let lock = || self.in_flight.lock().unwrap_or_else(PoisonError::into_inner);
        let mut allowed = 0;
        let is_full = |in_flight: &mut usize| {
            allowed = limit.load(Ordering::Relaxed);
            *in_flight >= allowed
        };
        *self.freed.wait_while(lock(), is_full).unwrap_or_else(PoisonError::into_inner) += 1;
        let outcome = send(allowed);
        *lock() -= 1;
        self.freed.notify_all();
        outcome
    }
}
