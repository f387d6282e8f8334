//! Where requests go, and the HTTP agent that takes them there.

use std::time::Duration;

use ureq::http::Uri;
use ureq::tls::{RootCerts, TlsConfig};

use crate::files::variable;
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

/// An agent that gives up in time, shows error bodies, follows no redirect and trusts the platform's certificates.
pub(crate) fn agent(url: &str, timeout: Duration) -> Result<ureq::Agent> {
    let timeout = timeout.min(Duration::from_secs(24 * 3600));
    let proxy = url.parse().ok().and_then(|url| super::proxy::for_url(&url, variable)).map(|(name, value)| {
        // The value is not quoted, as it may hold a password.
        ureq::Proxy::new(value.trim()).map_err(|_| Error::Config(format!("{name} must look like http://host:3128")))
    });
    let config = ureq::Agent::config_builder()
        .timeout_global(Some(timeout))
        .timeout_connect(Some(timeout.min(Duration::from_secs(10))))
        .http_status_as_error(false)
        .max_redirects(0)
        .proxy(proxy.transpose()?)
        .tls_config(TlsConfig::builder().root_certs(RootCerts::PlatformVerifier).build());
    Ok(config.build().new_agent())
}
