//! The HTTP agent that chat requests and downloads share, and the variables that configure them.

use std::time::Duration;

use ureq::tls::{RootCerts, TlsConfig};

use crate::{Error, Result};

/// An agent that gives up in time, shows error bodies, follows no redirect and trusts the platform's certificates.
pub(crate) fn agent(url: &str, timeout: Duration) -> Result<ureq::Agent> {
    let timeout = timeout.min(Duration::from_secs(24 * 3600));
    let proxy = url.parse().ok().and_then(|url| crate::proxy::for_url(&url, variable)).map(|(name, value)| {
        // The value is not quoted, as it may hold a password.
        ureq::Proxy::new(value.trim()).map_err(|_| Error::Config(format!("{name} must look like http://host:3128")))
    });
    // rustls deprecates ring for its lack of post-quantum key exchange. The default provider takes minutes to build.
    #[allow(deprecated)]
    let tls = TlsConfig::builder().unversioned_rustls_crypto_provider(rustls::crypto::ring::default_provider().into());
    let config = ureq::Agent::config_builder()
        .timeout_global(Some(timeout))
        .timeout_connect(Some(timeout.min(Duration::from_secs(10))))
        .http_status_as_error(false)
        .max_redirects(0)
        .proxy(proxy.transpose()?)
        .tls_config(tls.root_certs(RootCerts::PlatformVerifier).build());
    Ok(config.build().new_agent())
}

/// An environment variable; an empty one counts as unset.
pub(crate) fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.trim().is_empty())
}
