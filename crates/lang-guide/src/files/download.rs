//! Downloads from the hub, which report their progress, give up when they stall, and can be stopped.

use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, PoisonError, RwLock};
use std::time::{Duration, Instant};

use super::hub::Repository;
#[cfg(feature = "hub")]
use super::transfer::transfer;
use super::variable;
use crate::stop::{POLL, Stop};
use crate::{Error, Result};

/// How long a download may go without a byte, unless `HF_HUB_DOWNLOAD_TIMEOUT` gives the seconds.
const STALL_SECONDS: u64 = 30;

/// How far the download of one file has come.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Download {
    /// The model and the file, as `owner/name/file`.
    pub file: String,
    /// The bytes so far.
    pub bytes: u64,
    /// The size of the file.
    pub total: u64,
    /// Whether this is the last report, after success or failure.
    pub ended: bool,
}

type Observer = Arc<dyn Fn(&Download) + Send + Sync>;

static OBSERVER: RwLock<Option<Observer>> = RwLock::new(None);
/// The calls to [`stop_downloads`] so far.
static STOPS: AtomicU64 = AtomicU64::new(0);

/// Has every download of this process report to `observer`, in place of any earlier one, as for a progress bar.
pub fn on_download(observer: impl Fn(&Download) + Send + Sync + 'static) {
    *OBSERVER.write().unwrap_or_else(PoisonError::into_inner) = Some(Arc::new(observer));
}

/// Ends the downloads that are under way in this process with [`Error::Stopped`]. The next load resumes them.
pub fn stop_downloads() {
    STOPS.fetch_add(1, Ordering::Relaxed);
}

#[cfg_attr(not(feature = "hub"), expect(dead_code))]
pub(super) enum Failure {
    /// The model has no such file.
    Absent,
    Other(String),
}

/// What a transfer tells the thread that waits for it.
#[cfg_attr(not(feature = "hub"), expect(dead_code))]
pub(super) enum News {
    /// It waits on purpose, which is no stall.
    Waiting,
    Progress {
        bytes: u64,
        total: u64,
    },
    End(Result<PathBuf, Failure>),
}

#[cfg(not(feature = "hub"))]
fn transfer(_: &Repository, _: &str, _: &mpsc::Sender<News>) -> Result<PathBuf, Failure> {
    Err(Failure::Other("this build cannot download, as it lacks the `hub` feature".into()))
}

/// A blocked socket cannot be interrupted, so the transfer has a thread of its own, which a stop or a stall leaves
/// behind. The outer error is a stop.
pub(super) fn fetch(repository: &Repository, file: &str, stop: &Stop) -> Result<Result<PathBuf, Failure>> {
    stop.check()?;
    let stops = STOPS.load(Ordering::Relaxed);
    let (sender, receiver) = mpsc::channel();
    let request = (repository.clone(), file.to_owned());
    std::thread::spawn(move || sender.send(News::End(transfer(&request.0, &request.1, &sender))));

    let seconds = variable("HF_HUB_DOWNLOAD_TIMEOUT").and_then(|seconds| seconds.trim().parse().ok());
    let seconds = seconds.unwrap_or(STALL_SECONDS);
    let observer = OBSERVER.read().unwrap_or_else(PoisonError::into_inner).clone();
    let file = format!("{}/{}/{file}", repository.owner, repository.name);
    let mut state = Download { file, bytes: 0, total: 0, ended: false };
    let mut last_news = Instant::now();
    let outcome = loop {
        match receiver.recv_timeout(POLL) {
            Ok(News::End(result)) => break Ok(result),
            Ok(News::Waiting) => last_news = Instant::now(),
            Ok(News::Progress { bytes, total }) => {
                state = Download { bytes, total, ..state };
                last_news = Instant::now();
                observer.iter().for_each(|observer| observer(&state));
            }
            Err(RecvTimeoutError::Disconnected) => break Ok(Err(Failure::Other("the download failed".into()))),
            Err(RecvTimeoutError::Timeout) => {}
        }
        if stop.check().is_err() || STOPS.load(Ordering::Relaxed) != stops {
            break Err(Error::Stopped);
        }
        if last_news.elapsed() > Duration::from_secs(seconds) {
            break Ok(Err(Failure::Other(format!("the download stalled for {seconds} s (HF_HUB_DOWNLOAD_TIMEOUT)"))));
        }
    };
    state.ended = true;
    observer.iter().filter(|_| state.bytes > 0).for_each(|observer| observer(&state));
    outcome
}
