//! Long work on other threads, while the calling thread runs all Python code and watches for signals.
//!
//! Environments, guides and callbacks may be bound to their thread, as SQLite and OpenGL are.

use std::ffi::CString;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::{self, ThreadId};
use std::time::Duration;

use langoal::{Error, Result};
use pyo3::exceptions::{PyRuntimeError, PyUserWarning};
use pyo3::prelude::*;

use crate::exception;

/// The longest that a signal waits to be seen.
const POLL: Duration = Duration::from_millis(100);

type Job = Box<dyn FnOnce() + Send>;

/// The thread that called into this module, as the work sees it.
pub struct Caller {
    thread: ThreadId,
    /// `None` says that the work is over.
    jobs: Sender<Option<Job>>,
    interruption: Mutex<Interruption>,
}

#[derive(Default)]
struct Interruption {
    /// What a signal handler, a callback or a warning has raised.
    raised: Option<PyErr>,
    stop: Arc<AtomicBool>,
}

/// Tells the caller that the work is over, also if it panics.
struct Finish<'a>(&'a Caller);

impl Drop for Finish<'_> {
    fn drop(&mut self) {
        let _ = self.0.jobs.send(None);
    }
}

impl Caller {
    /// Does `work` in a new pool of `threads`. The global pool is never used, since a forked child has none of its threads.
    pub fn serve<T: Send>(
        py: Python<'_>,
        threads: usize,
        work: impl FnOnce(&Arc<Self>) -> Result<T> + Send,
    ) -> PyResult<T> {
        let (jobs, receiver) = mpsc::channel();
        let receiver = Mutex::new(receiver);
        let caller = Arc::new(Self { thread: thread::current().id(), jobs, interruption: Mutex::default() });
        let outcome = thread::scope(|scope| {
            let worker = thread::Builder::new().spawn_scoped(scope, || {
                let _finish = Finish(&caller);
                langoal::fused_nn::thread_pool(threads)?.install(|| work(&caller))
            })?;
            loop {
                match py.detach(|| receiver.lock().unwrap_or_else(PoisonError::into_inner).recv_timeout(POLL)) {
                    Ok(Some(job)) => job(),
                    Err(RecvTimeoutError::Timeout) => {}
                    Ok(None) | Err(RecvTimeoutError::Disconnected) => break,
                }
                py.check_signals().unwrap_or_else(|raised| caller.interrupt(raised));
                // Models are loaded before there is a trainer to stop.
                if caller.is_interrupted() {
                    lang_guide::stop_downloads();
                }
            }
            py.detach(|| worker.join()).map_err(|_| PyRuntimeError::new_err("the trainer panicked"))
        })?;
        match (outcome, caller.interruption().raised.take()) {
            (Ok(_) | Err(Error::Stopped | Error::Encoder(lang_guide::Error::Stopped)), Some(raised)) => Err(raised),
            (outcome, _) => outcome.map_err(exception),
        }
    }

    fn interruption(&self) -> MutexGuard<'_, Interruption> {
        self.interruption.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Ends the work as soon as it can save, and then raises `raised`.
    pub fn interrupt(&self, raised: PyErr) {
        let mut interruption = self.interruption();
        interruption.raised.get_or_insert(raised);
        interruption.stop.store(true, Ordering::Relaxed);
    }

    pub fn is_interrupted(&self) -> bool {
        self.interruption().raised.is_some()
    }

    /// Raises `stop` when the work is interrupted, or at once if it has been.
    pub fn stop_on(&self, stop: Arc<AtomicBool>) {
        let mut interruption = self.interruption();
        stop.store(interruption.raised.is_some(), Ordering::Relaxed);
        interruption.stop = stop;
    }

    /// Has the calling thread run `job`, with the GIL.
    pub fn post(&self, job: Job) {
        // The receiver outlives the work.
        let _ = self.jobs.send(Some(job));
    }

    /// The result of `call` on the calling thread.
    pub fn call<T: Send + 'static>(
        &self,
        call: impl FnOnce(Python<'_>) -> PyResult<T> + Send + 'static,
    ) -> PyResult<T> {
        if thread::current().id() == self.thread {
            return Python::attach(call);
        }
        let (sender, receiver) = mpsc::channel();
        self.post(Box::new(move || drop(sender.send(Python::attach(call)))));
        receiver.recv().map_err(|_| PyRuntimeError::new_err("the calling thread has gone"))?
    }

    /// Shows each of `warnings` at the user's call. One that the filters make an error interrupts the work.
    pub fn warn(&self, warnings: &[String]) {
        for warning in warnings {
            let text = CString::new(warning.replace('\0', "")).unwrap_or_default();
            let shown = self.call(move |py| PyErr::warn(py, &py.get_type::<PyUserWarning>(), &text, 2));
            shown.unwrap_or_else(|raised| self.interrupt(raised));
        }
    }
}
