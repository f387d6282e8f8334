//! Where requests go.

use ureq::http::Uri;

use crate::{Error, Result};

const PATH: &str = "/chat/completions";

pub(super) struct Endpoint {
    pub url: String,
}

impl Endpoint {
    pub fn new(base: &str) -> Result<Self> {
        // The URL is not quoted, as it may hold a password.
        let bad = |problem: &str| Error::Config(format!("the server's URL {problem}"));
        let example = "must look like http://localhost:8080/v1";
        let uri: Uri = base.trim().parse().map_err(|_| bad(example))?;
        let (Some(scheme @ ("http" | "https")), Some(authority)) = (uri.scheme_str(), uri.authority()) else {
            return Err(bad(example));
        };
        if authority.as_str().contains('@') {
            return Err(bad("must not hold a user or a password: put the key in OPENAI_API_KEY"));
        }
        if authority.host().is_empty() || (authority.as_str() != authority.host() && authority.port().is_none()) {
            return Err(bad(example));
        }
        let path = match uri.path().trim_end_matches('/') {
            "" => "/v1",
            path => path.strip_suffix(PATH).unwrap_or(path),
        };
        let query = uri.query().map(|query| format!("?{query}")).unwrap_or_default();
        Ok(Self { url: format!("{scheme}://{authority}{path}{PATH}{query}") })
    }

    /// The URL without its query, where some services take a key.
    pub fn shown(&self) -> &str {
        self.url.split_once(['?', '&']).map_or(&self.url, |(shown, _)| shown)
    }
}
