//! Downloads from the hub, which report their progress, give up when they stall, and can be stopped.

use std::path::PathBuf;
use std::sync::{Arc, PoisonError, RwLock};

use super::hub::Repository;
use crate::Result;
use crate::stop::Stop;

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

/// Has every download of this process report to `observer`, in place of any earlier one, as for a progress bar.
pub fn on_download(observer: impl Fn(&Download) + Send + Sync + 'static) {
    *OBSERVER.write().unwrap_or_else(PoisonError::into_inner) = Some(Arc::new(observer));
}

pub(super) enum Failure {
    /// The hub answered, and has no such file for us.
    Absent(String),
    Other(String),
}

#[cfg(not(feature = "hub"))]
pub(super) fn fetch(_: &Repository, _: &str, _: &Stop) -> Result<Result<PathBuf, Failure>> {
    Ok(Err(Failure::Absent("this build cannot download, as it lacks the `hub` feature".into())))
}

#[cfg(feature = "hub")]
pub(super) use with_hub::fetch;

#[cfg(feature = "hub")]
mod with_hub {
    use std::sync::mpsc::{self, RecvTimeoutError, Sender};
    use std::time::{Duration, Instant};

    use hf_hub::HFError;
    use hf_hub::progress::{DownloadEvent, ProgressEvent, ProgressHandler};

    use super::*;
    use crate::files::{hub, variable};
    use crate::secrets::Secrets;
    use crate::stop::POLL;

    /// How long a download may go without a byte, unless `HF_HUB_DOWNLOAD_TIMEOUT` gives the seconds.
    const STALL_SECONDS: u64 = 30;

    enum News {
        Progress { bytes: u64, total: u64 },
        End(Result<PathBuf, Failure>),
    }

    struct Reporter(Sender<News>);

    impl ProgressHandler for Reporter {
        fn on_progress(&self, event: &ProgressEvent) {
            let progress = match event {
                ProgressEvent::Download(DownloadEvent::Progress { files }) => {
                    files.first().map(|file| (file.bytes_completed, file.total_bytes))
                }
                ProgressEvent::Download(DownloadEvent::AggregateProgress { bytes_completed, total_bytes, .. }) => {
                    Some((*bytes_completed, *total_bytes))
                }
                _ => None,
            };
            if let Some((bytes, total)) = progress {
                // Nobody listens to a download that was given up.
                let _ = self.0.send(News::Progress { bytes, total });
            }
        }
    }

    /// A blocked socket cannot be interrupted, so the download has a thread of its own, which a stop or a stall
    /// leaves behind. The outer error is a stop.
    pub(in crate::files) fn fetch(
        repository: &Repository,
        file: &str,
        stop: &Stop,
    ) -> Result<Result<PathBuf, Failure>> {
        stop.check()?;
        let (sender, receiver) = mpsc::channel();
        let request = (repository.clone(), file.to_owned());
        std::thread::spawn(move || sender.send(News::End(download(&request.0, &request.1, Reporter(sender.clone())))));

        let seconds = variable("HF_HUB_DOWNLOAD_TIMEOUT").and_then(|seconds| seconds.trim().parse().ok());
        let seconds = seconds.unwrap_or(STALL_SECONDS);
        let observer = OBSERVER.read().unwrap_or_else(PoisonError::into_inner).clone();
        let file = format!("{}/{}/{file}", repository.owner, repository.name);
        let mut state = Download { file, bytes: 0, total: 0, ended: false };
        let mut last_byte = Instant::now();
        let outcome = loop {
            match receiver.recv_timeout(POLL) {
                Ok(News::End(result)) => break Ok(result),
                Ok(News::Progress { bytes, total }) if bytes > state.bytes => {
                    state.bytes = bytes;
                    state.total = total;
                    last_byte = Instant::now();
                    observer.iter().for_each(|observer| observer(&state));
                }
                Err(RecvTimeoutError::Disconnected) => break Ok(Err(Failure::Other("the download failed".into()))),
                Ok(News::Progress { .. }) | Err(RecvTimeoutError::Timeout) => {}
            }
            if let Err(stopped) = stop.check() {
                break Err(stopped);
            }
            if last_byte.elapsed() > Duration::from_secs(seconds) {
                let reason = format!("the download stalled for {seconds} s (HF_HUB_DOWNLOAD_TIMEOUT)");
                break Ok(Err(Failure::Other(reason)));
            }
        };
        state.ended = true;
        observer.iter().for_each(|observer| observer(&state));
        outcome
    }

    fn download(repository: &Repository, file: &str, reporter: Reporter) -> Result<PathBuf, Failure> {
        let Repository { owner, name, revision } = repository;
        let endpoint = variable("HF_ENDPOINT").unwrap_or_else(|| "https://huggingface.co".into());
        let endpoint = endpoint.trim().trim_end_matches('/');
        let secrets = Secrets::new(endpoint, variable("HF_TOKEN").as_deref());
        let told = |what: &str, cause: &dyn std::fmt::Display| secrets.hide_in_error(&format!("{what} ({cause})"));

        // hf-hub sets no timeout, so a dead network is found out here. Any status shows that the hub is there.
        let probe = format!("{endpoint}/{owner}/{name}/resolve/main/config.json");
        let unreachable = |cause: &dyn std::fmt::Display| Failure::Other(told("the hub cannot be reached", cause));
        let agent = crate::http::agent(&probe, Duration::from_secs(10)).map_err(|cause| unreachable(&cause))?;
        agent.head(&probe).call().map_err(|cause| unreachable(&cause))?;

        let client = hf_hub::HFClient::builder().endpoint(endpoint).cache_dir(hub::cache_dir()).retry_max_attempts(2);
        let downloaded = client.build_sync().and_then(|client| {
            client.model(owner, name).download_file().filename(file).revision(revision).progress(reporter).send()
        });
        downloaded.map_err(|cause| match cause {
            HFError::EntryNotFound { .. } | HFError::Forbidden { .. } => {
                Failure::Absent(told("the hub lacks it", &cause))
            }
            _ => Failure::Other(told("the download failed", &cause)),
        })
    }
}
