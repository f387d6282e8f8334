//! Keeping keys out of files and messages.

use percent_encoding::percent_decode_str;

const HIDDEN: &str = "[key]";
/// Shorter keys are the placeholders that local servers take, and hiding them would garble ordinary words.
const SHORTEST_KEY: usize = 7;
/// In an error a garbled word does no harm, so shorter parts of a URL are hidden there.
const SHORTEST_IN_ERROR: usize = 4;

/// `url` without its user, password, fragment and query, but for a parameter that names a version, such as Azure's
/// `api-version`. Services take keys under many names, so every other parameter counts as a secret.
///
/// The URL need not be well formed. A secret in its path cannot be recognised.
///
/// ```
/// let url = "https://me:hunter2@example.com/v1?code=abc123&api-version=2024-10-21";
/// assert_eq!(lang_guide::url_without_secrets(url), "https://example.com/v1?api-version=2024-10-21");
/// ```
pub fn url_without_secrets(url: &str) -> String {
    split(url).0
}

/// The public part of a URL, and the parts that were taken out of it.
fn split(url: &str) -> (String, Vec<&str>) {
    let (scheme, rest) = match url.split_once("://") {
        Some((scheme, rest)) if scheme.trim_start().chars().all(char::is_alphabetic) => (format!("{scheme}://"), rest),
        _ => (String::new(), url),
    };
    let authority = rest.split(['/', '?', '#']).next().unwrap_or(rest);
    let host = authority.rsplit(['@', ']']).next().unwrap_or(authority);
    // What looks like a bad port is the start of a password with an unescaped `/`, `?` or `#`.
    let has_bad_port = host.split_once(':').is_some_and(|(_, port)| port.trim().parse::<u16>().is_err());
    let user_end = if has_bad_port { rest.rfind('@') } else { authority.rfind('@') };
    let (user, rest) = user_end.map_or(("", rest), |at| (&rest[..at], &rest[at + 1..]));
    let (rest, fragment) = rest.split_once('#').unwrap_or((rest, ""));
    let (place, query) = rest.split_once(['?', '&']).unwrap_or((rest, ""));

    let is_public = |parameter: &&str| {
        parameter.split_once('=').is_some_and(|(name, _)| name.to_ascii_lowercase().ends_with("version"))
    };
    let (public, mut secrets): (Vec<&str>, Vec<&str>) = query.split(['&', '?', ';']).partition(is_public);
    secrets.extend(user.split(':').chain([fragment]));
    secrets.retain(|secret| !secret.is_empty());
    let separator = if public.is_empty() { "" } else { "?" };
    (format!("{scheme}{place}{separator}{}", public.join("&")), secrets)
}

/// The secrets of a client, which a server may send back.
pub(crate) struct Secrets {
    in_replies: Vec<String>,
    in_errors: Vec<String>,
}

impl Secrets {
    pub fn new(url: &str, key: Option<&str>) -> Self {
        let parts = split(url).1;
        let values = parts.iter().map(|part| match part.split_once('=') {
            Some((_, value)) if !value.trim_matches('=').is_empty() => value,
            _ => part,
        });
        let decoded = |value: &str| percent_decode_str(value).decode_utf8_lossy().into_owned();
        let mut values: Vec<String> = values.flat_map(|value| [value.to_owned(), decoded(value)]).collect();
        values.extend(key.filter(|key| key.len() >= SHORTEST_KEY).map(String::from));

        // However a server escapes a secret, its runs of letters and digits stay as they are.
        let runs = values.iter().flat_map(|value| value.split(|c: char| !c.is_alphanumeric()));
        let mut in_errors: Vec<String> = runs.filter(|run| run.len() >= SHORTEST_KEY).map(String::from).collect();
        in_errors.extend(values.iter().filter(|value| value.len() >= SHORTEST_IN_ERROR).cloned());
        in_errors.extend(parts.iter().filter(|part| part.contains('=')).map(|part| part.to_string()));
        values.retain(|value| value.len() >= SHORTEST_KEY);
        for secrets in [&mut values, &mut in_errors] {
            secrets.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
        }
        Self { in_replies: values, in_errors }
    }

    pub fn hide_in_reply(&self, text: &str) -> String {
        hide(text, &self.in_replies)
    }

    pub fn hide_in_error(&self, text: &str) -> String {
        hide(text, &self.in_errors)
    }
}

fn hide(text: &str, secrets: &[String]) -> String {
    secrets.iter().fold(text.to_owned(), |text, secret| {
        let mut hidden = String::new();
        let mut end = 0;
        for (at, found) in text.to_ascii_lowercase().match_indices(&secret.to_ascii_lowercase()) {
            hidden.extend([&text[end..at], HIDDEN]);
            end = at + found.len();
        }
        hidden + &text[end..]
    })
}
