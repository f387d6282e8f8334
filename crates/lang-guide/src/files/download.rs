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
    use std::fs::{self, File};
    use std::io::{self, Write};
    use std::sync::mpsc::{self, RecvTimeoutError, Sender};
    use std::time::{Duration, Instant};

    use hf_hub::{Cache, Repo, RepoType};
    use ureq::config::RedirectAuthHeaders;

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

    /// A file that tells how much of it has been written.
    struct Reported {
        file: File,
        bytes: u64,
        total: u64,
        news: Sender<News>,
    }

    impl Write for Reported {
        fn write(&mut self, buffer: &[u8]) -> io::Result<usize> {
            let written = self.file.write(buffer)?;
            self.bytes += written as u64;
            // Nobody listens to a download that was given up, and this error ends it.
            self.news
                .send(News::Progress { bytes: self.bytes, total: self.total })
                .map_err(|_| io::ErrorKind::BrokenPipe)?;
            Ok(written)
        }

        fn flush(&mut self) -> io::Result<()> {
            self.file.flush()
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
        std::thread::spawn(move || sender.send(News::End(download(&request.0, &request.1, sender.clone()))));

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

    /// Fetches a file into hf-hub's cache. The request is not hf-hub's own, since its small client ignores the platform's
    /// certificates.
    fn download(repository: &Repository, file: &str, news: Sender<News>) -> Result<PathBuf, Failure> {
        let Repository { owner, name, revision } = repository;
        let cache = Cache::new(hub::cache_dir());
        let token = variable("HF_TOKEN").or_else(|| cache.token());
        let endpoint = variable("HF_ENDPOINT").unwrap_or_else(|| "https://huggingface.co".into());
        let endpoint = endpoint.trim().trim_end_matches('/');
        let secrets = Secrets::new(endpoint, token.as_deref());
        let told = |what: &str, cause: &dyn std::fmt::Display| secrets.hide_in_error(&format!("{what} ({cause})"));
        let unreachable = |cause: &dyn std::fmt::Display| Failure::Other(told("the hub cannot be reached", cause));
        let failed = |cause: &dyn std::fmt::Display| Failure::Other(told("the download failed", cause));

        let url = format!("{endpoint}/{owner}/{name}/resolve/{}/{file}", revision.replace('/', "%2F"));
        let agent = crate::http::agent(&url, Duration::MAX).map_err(|cause| unreachable(&cause))?;
        let authorized = |request: ureq::RequestBuilder<_>| match &token {
            Some(token) => request.header("authorization", format!("Bearer {}", token.trim())),
            None => request,
        };
        // The hub names the commit, and then redirects to a store that does not.
        let head = authorized(agent.head(&url)).call().map_err(|cause| unreachable(&cause))?;
        if matches!(head.status().as_u16(), 401 | 403 | 404) {
            return Err(Failure::Absent(told("the hub lacks it, or asks for HF_TOKEN", &head.status())));
        }
        let request = authorized(agent.get(&url)).config().max_redirects(10).http_status_as_error(true);
        let request = request.redirect_auth_headers(RedirectAuthHeaders::SameHost).build();
        let response = request.call().map_err(|cause| failed(&cause))?;
        let commit =
            [&head, &response].into_iter().find_map(|reply| reply.headers().get("x-repo-commit")?.to_str().ok());
        let commit = commit.filter(|commit| !commit.is_empty() && commit.chars().all(|c| c.is_ascii_hexdigit()));
        let commit = commit.ok_or_else(|| failed(&"the hub names no commit"))?.to_owned();

        let cached = cache.repo(Repo::with_revision(format!("{owner}/{name}"), RepoType::Model, revision.clone()));
        let path = cached.pointer_path(&commit).join(file);
        let partial = path.with_added_extension("incomplete");
        let total = response.body().content_length().unwrap_or(0);
        let store = || {
            path.parent().map(fs::create_dir_all).transpose()?;
            let mut file = Reported { file: File::create(&partial)?, bytes: 0, total, news };
            io::copy(&mut io::BufReader::with_capacity(1 << 18, response.into_body().into_reader()), &mut file)?;
            fs::rename(&partial, &path)?;
            cached.create_ref(&commit)
        };
        store().map_err(|cause| failed(&cause))?;
        Ok(path)
    }
}
