//! Which proxy a request goes through, by curl's rules. ureq's own choice ignores the URL's scheme.

use std::net::IpAddr;

use ipnet::IpNet;
use ureq::http::Uri;

/// The name and the value of the variable that gives the proxy for `url`, if there is to be one.
pub(super) fn for_url(url: &Uri, variable: impl Fn(&str) -> Option<String>) -> Option<(String, String)> {
    let either_case = |name: &str| {
        [name.to_owned(), name.to_uppercase()].into_iter().find_map(|name| Some((name.clone(), variable(&name)?)))
    };
    let host = url.host()?.trim_matches(['[', ']', '.']).to_lowercase();
    // To a proxy, localhost is the proxy's own machine.
    let is_local = ["localhost", "127.0.0.1", "::1"].contains(&host.as_str());
    let (_, exceptions) = either_case("no_proxy").unwrap_or_default();
    if is_local || exceptions.to_lowercase().split([',', ' ']).any(|entry| covers(entry.trim(), &host)) {
        return None;
    }
    either_case(&format!("{}_proxy", url.scheme_str()?)).or_else(|| either_case("all_proxy"))
}

/// An entry of `no_proxy` is `*`, a domain with all that is under it, an address or a network.
fn covers(entry: &str, host: &str) -> bool {
    let name = entry.trim_matches(['*', '.', '[', ']']);
    match (host.parse::<IpAddr>(), entry.parse::<IpNet>()) {
        _ if entry == "*" => true,
        (Ok(address), Ok(network)) => network.contains(&address),
        (Ok(address), Err(_)) => name.parse() == Ok(address),
        (Err(_), _) => host.strip_suffix(name).is_some_and(|start| start.is_empty() || start.ends_with('.')),
    }
}

#[cfg(test)]
mod tests {
    fn chosen(url: &str, variables: &[(&str, &str)]) -> Option<String> {
        let variable = |name: &str| variables.iter().find(|set| set.0 == name).map(|set| set.1.to_owned());
        super::for_url(&url.parse().unwrap(), variable).map(|(name, _)| name)
    }

    #[test]
    fn the_scheme_chooses_the_variable() {
        let set = [("HTTPS_PROXY", "a"), ("all_proxy", "b")];
        assert_eq!(chosen("http://gpu.test", &set[..1]), None);
        assert_eq!(chosen("https://gpu.test", &set).unwrap(), "HTTPS_PROXY");
        assert_eq!(chosen("http://gpu.test", &set).unwrap(), "all_proxy");
        assert_eq!(chosen("http://localhost:8080", &set), None);
    }

    #[test]
    fn no_proxy_covers_names_subdomains_and_networks() {
        let set = [("http_proxy", "a"), ("NO_PROXY", "localhost, GPU.test ,.lab.test,,192.0.2.0/25 2001:db8::1")];
        for host in ["gpu.test", "a.gpu.test:80", "lab.test", "192.0.2.9", "[2001:db8::1]"] {
            assert_eq!(chosen(&format!("http://{host}"), &set), None, "{host}");
        }
        for host in ["mygpu.test", "test", "192.0.2.200"] {
            assert!(chosen(&format!("http://{host}"), &set).is_some(), "{host}");
        }
        assert_eq!(chosen("http://any.test", &[("http_proxy", "a"), ("no_proxy", "*")]), None);
    }
}
