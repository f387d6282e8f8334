//! One file's way from the hub into the cache, as `huggingface_hub` has it.
//!
//! The requests are not hf-hub's own: its blocking client ignores the platform's certificates, has no time limit, and
//! gives up at a 429.

use std::fmt::Display;
use std::fs::{self, File, TryLockError};
use std::io::{self, BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::sync::mpsc::Sender;
use std::time::{Duration, Instant, SystemTime};

use hf_hub::{Cache, Repo, RepoType};
use ureq::Body;
use ureq::config::RedirectAuthHeaders;
use ureq::http::Response;

use super::download::{Failure, News};
use super::hub::{self, Repository};
use super::variable;
use crate::openai::retry::{backoff, requested_wait};
use crate::secrets::Secrets;
use crate::stop::POLL;

/// Of a request that finds the hub busy, and of a file that is cut short.
const ATTEMPTS: u32 = 5;
const FIRST_WAIT: Duration = Duration::from_millis(250);
const MOST_REDIRECTS: u32 = 10;

struct Client<'a> {
    agent: ureq::Agent,
    endpoint: String,
    token: Option<String>,
    news: &'a Sender<News>,
}

/// What the hub says of a file before it is fetched.
struct Metadata {
    url: String,
    commit: String,
    size: Option<u64>,
}

fn header<'a>(response: &'a Response<Body>, name: &str) -> Option<&'a str> {
    response.headers().get(name)?.to_str().ok()
}

pub(super) fn transfer(repository: &Repository, file: &str, news: &Sender<News>) -> Result<PathBuf, Failure> {
    let endpoint = variable("HF_ENDPOINT").unwrap_or_else(|| "https://huggingface.co".into());
    let endpoint = endpoint.trim().trim_end_matches('/').to_owned();
    let agent = crate::http::agent(&endpoint, Duration::MAX).map_err(|cause| Failure::Other(cause.to_string()))?;
    let client = Client { agent, endpoint, token: hub::token(), news };
    let failed = |cause: io::Error| client.failure("the download failed", cause);

    let _lock = client.lock(repository).map_err(failed)?;
    if let Some(path) = repository.cached(file) {
        return Ok(path);
    }
    let mut metadata = client.metadata(repository, &repository.revision, file)?;
    // The branch may have moved since the model's other files were cached.
    let snapshot = repository.snapshot().and_then(|folder| Some(folder.file_name()?.to_str()?.to_owned()));
    if let Some(commit) = snapshot.filter(|commit| *commit != metadata.commit) {
        metadata = client.metadata(repository, &commit, file)?;
    }
    let Repository { owner, name, revision } = repository;
    let repo = Repo::with_revision(format!("{owner}/{name}"), RepoType::Model, revision.clone());
    let cached = Cache::new(hub::cache_dir()).repo(repo);
    let path = cached.pointer_path(&metadata.commit).join(file);
    let partial = path.with_added_extension("incomplete");
    path.parent().map(fs::create_dir_all).transpose().map_err(failed)?;
    for attempt in 1.. {
        match client.append(&metadata, file, &partial) {
            Ok(()) => break,
            Err(cause) if attempt == ATTEMPTS => return Err(failed(cause)),
            Err(_) => client.wait(FIRST_WAIT).map_err(failed)?,
        }
    }
    fs::rename(&partial, &path).and_then(|()| cached.create_ref(&metadata.commit)).map_err(failed)?;
    Ok(path)
}

impl Client<'_> {
    fn failure(&self, what: &str, cause: impl Display) -> Failure {
        Failure::Other(Secrets::new(&self.endpoint, self.token.as_deref()).hide_in_error(&format!("{what} ({cause})")))
    }

    /// Nobody listens to a download that was given up, and this error ends it.
    fn tell(&self, news: News) -> io::Result<()> {
        self.news.send(news).map_err(|_| io::ErrorKind::BrokenPipe.into())
    }

    fn wait(&self, duration: Duration) -> io::Result<()> {
        let started = Instant::now();
        while started.elapsed() < duration {
            self.tell(News::Waiting)?;
            std::thread::sleep(POLL);
        }
        Ok(())
    }

    /// Waits until no other process is fetching this model. A cache that cannot be locked is used without a lock.
    fn lock(&self, repository: &Repository) -> io::Result<Option<File>> {
        let folder = hub::cache_dir().join(".locks").join(repository.folder_name());
        let Ok(file) = fs::create_dir_all(&folder).and_then(|()| File::create(folder.join("lang-guide.lock"))) else {
            return Ok(None);
        };
        while matches!(file.try_lock(), Err(TryLockError::WouldBlock)) {
            self.wait(POLL)?;
        }
        Ok(Some(file))
    }

    /// A GET of the bytes `from` a place on, which follows redirects, or else a HEAD. It waits while the hub is busy.
    fn request(&self, url: &str, from: Option<u64>) -> io::Result<Response<Body>> {
        let mut attempt = 0;
        loop {
            let mut request = if from.is_some() { self.agent.get(url) } else { self.agent.head(url) };
            if let Some(token) = &self.token {
                request = request.header("authorization", format!("Bearer {token}"));
            }
            if let Some(from @ 1..) = from {
                request = request.header("range", format!("bytes={from}-"));
            }
            let config = request.header("accept-encoding", "identity").config();
            let config = config.max_redirects(from.map_or(0, |_| MOST_REDIRECTS));
            let request = config.redirect_auth_headers(RedirectAuthHeaders::SameHost).build();
            let response = request.call().map_err(io::Error::other)?;
            let status = response.status().as_u16();
            attempt += 1;
            if !matches!(status, 408 | 429 | 500 | 502..=504) || attempt == ATTEMPTS {
                return Ok(response);
            }
            // The hub gives the seconds until its limit is lifted as `"resolvers";r=0;t=55`.
            let lifted = header(&response, "ratelimit").and_then(|limit| limit.rsplit_once(";t=")?.1.parse().ok());
            let lifted = lifted.filter(|&seconds| status == 429 && seconds <= 300).map(Duration::from_secs);
            let asked = requested_wait(response.headers(), SystemTime::now()).or(lifted);
            self.wait(asked.unwrap_or_else(|| backoff(FIRST_WAIT, attempt, Some(status))))?;
        }
    }

    /// A renamed repository redirects within the hub. The reply that names the commit may redirect to a store.
    fn metadata(
        &self,
        Repository { owner, name, .. }: &Repository,
        revision: &str,
        file: &str,
    ) -> Result<Metadata, Failure> {
        let mut url = format!("{}/{owner}/{name}/resolve/{}/{file}", self.endpoint, revision.replace('/', "%2F"));
        let origin = self.endpoint.split('/').take(3).collect::<Vec<_>>().join("/");
        let mut commit = None;
        let mut size = None;
        for _ in 0..MOST_REDIRECTS {
            let response =
                self.request(&url, None).map_err(|cause| self.failure("the hub cannot be reached", cause))?;
            let status = response.status();
            match (status.as_u16(), header(&response, "x-error-code")) {
                (404, None | Some("EntryNotFound")) => return Err(Failure::Absent),
                (401 | 403 | 404, _) => return Err(self.failure("the hub lacks it, or asks for HF_TOKEN", status)),
                (400.., _) => return Err(self.failure("the hub does not serve it now", status)),
                _ => {}
            }
            let length = header(&response, "content-length").filter(|_| status.is_success());
            size = header(&response, "x-linked-size").or(length).and_then(|size| size.parse().ok());
            commit = header(&response, "x-repo-commit").map(String::from).or(commit);
            let location = header(&response, "location").filter(|_| status.is_redirection());
            match location.map(|to| to.strip_prefix(&origin).unwrap_or(to)).filter(|to| to.starts_with('/')) {
                Some(path) => url = format!("{origin}{path}"),
                None => break,
            }
        }
        let commit = commit.filter(|commit| !commit.is_empty() && commit.chars().all(|c| c.is_ascii_hexdigit()));
        Ok(Metadata {
            url,
            commit: commit.ok_or_else(|| self.failure("the download failed", "the hub names no commit"))?,
            size,
        })
    }

    /// Fetches what `partial` lacks of `file`.
    fn append(&self, metadata: &Metadata, file: &str, partial: &Path) -> io::Result<()> {
        let mut out = File::options().create(true).append(true).open(partial)?;
        let response = self.request(&metadata.url, Some(out.metadata()?.len()))?;
        let status = response.status();
        // The server sends all of it again, or finds that the part is too long.
        if matches!(status.as_u16(), 200 | 416) {
            File::create(partial)?;
        }
        if !status.is_success() {
            return Err(io::Error::other(status.to_string()));
        }
        let mut bytes = out.metadata()?.len();
        let size = metadata.size.or(response.body().content_length().map(|rest| bytes + rest));
        let mut body = BufReader::with_capacity(1 << 18, response.into_body().into_reader());
        while let piece @ [_, ..] = body.fill_buf()? {
            let length = piece.len();
            bytes += length as u64;
            self.tell(News::Progress { bytes, total: size.unwrap_or(0) })?;
            out.write_all(piece)?;
            body.consume(length);
        }
        match size.map_or_else(|| hub::is_whole(partial, file), |size| bytes == size) {
            true => Ok(()),
            false => Err(io::Error::other(format!("the file is not whole after {bytes} bytes"))),
        }
    }
}
