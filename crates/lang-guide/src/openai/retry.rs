//! How long to wait before the next attempt.

use std::time::{Duration, SystemTime};

use ureq::http::HeaderMap;

/// A server that asks for a longer wait is taken to be mistaken.
const LONGEST_WAIT_SECONDS: f64 = 300.0;

/// The wait that the server asks for, if it is a sensible one.
pub(crate) fn requested_wait(headers: &HeaderMap, now: SystemTime) -> Option<Duration> {
    let header = |name: &str| headers.get(name)?.to_str().ok().map(str::trim);
    let number = |name: &str| header(name)?.parse::<f64>().ok();
    let until_date =
        || Some(httpdate::parse_http_date(header("retry-after")?).ok()?.duration_since(now).ok()?.as_secs_f64());
    [number("retry-after-ms").map(|ms| ms / 1000.0), number("retry-after"), until_date()]
        .into_iter()
        .flatten()
        .find(|seconds| (0.0..=LONGEST_WAIT_SECONDS).contains(seconds))
        .and_then(|seconds| Duration::try_from_secs_f64(seconds).ok())
}

/// The wait that an error's body names: `"retryDelay": "41s"`, `retry in 41.5 seconds`, `try again in 1m30s`.
pub(super) fn wait_in_words(body: &str) -> Option<Duration> {
    /// How far after its cue a number may start.
    const REACH: usize = 20;
    let body = body[..body.floor_char_boundary(16 * 1024)].to_ascii_lowercase();
    let cues = ["retry", "again", "wait"].into_iter().flat_map(|cue| body.match_indices(cue));
    let waits = cues.filter_map(|(at, _)| {
        let gap = body[at..].find(|c: char| c.is_ascii_digit()).filter(|&gap| gap <= REACH)?;
        seconds(&body[at + gap..]).or_else(|| {
            let is_field = body[at..at + gap].contains("after\"");
            body[at + gap..].split([',', '}', '"']).next()?.trim().parse().ok().filter(|_| is_field)
        })
    });
    let longest = waits.filter(|&seconds| seconds <= LONGEST_WAIT_SECONDS).reduce(f64::max)?;
    Duration::try_from_secs_f64(longest).ok()
}

/// The length of the numbers with units that `text` starts with.
fn seconds(mut text: &str) -> Option<f64> {
    let mut total = None;
    loop {
        let rest = text.trim_start_matches(|c: char| c.is_ascii_digit() || c == '.');
        let Ok(number) = text[..text.len() - rest.len()].parse::<f64>() else { return total };
        let rest = rest.trim_start();
        text = rest.trim_start_matches(char::is_alphabetic);
        let unit = match &rest[..rest.len() - text.len()] {
            "ms" | "milliseconds" => 0.001,
            "s" | "sec" | "secs" | "second" | "seconds" => 1.0,
            "m" | "min" | "minute" | "minutes" => 60.0,
            "h" | "hour" | "hours" => 3600.0,
            _ => return total,
        };
        *total.get_or_insert(0.0) += number * unit;
    }
}

/// The wait after so many attempts: it doubles four times, and up to a quarter is taken off to spread clients out.
/// Rate limits are mostly by the minute, so a 429 is given longer.
pub(crate) fn backoff(first: Duration, attempts: u32, status: Option<u16>) -> Duration {
    let first = first.min(Duration::from_secs(3600)) * if status == Some(429) { 4 } else { 1 };
    let wait = first * (1 << attempts.saturating_sub(1).min(4));
    wait.mul_f64(1.0 - 0.25 * rand::random::<f64>())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn wait(headers: &[(&'static str, &str)]) -> Option<f64> {
        let headers = headers.iter().map(|&(name, value)| (name.parse().unwrap(), value.parse().unwrap())).collect();
        let now = httpdate::parse_http_date("Tue, 01 Sep 2026 10:00:00 GMT").unwrap();
        requested_wait(&headers, now).map(|wait| wait.as_secs_f64())
    }

    #[test]
    fn milliseconds_come_before_seconds_and_dates() {
        assert_eq!(wait(&[("retry-after-ms", "250"), ("retry-after", "7")]), Some(0.25));
        assert_eq!(wait(&[("retry-after-ms", "soon"), ("retry-after", "1.5")]), Some(1.5));
        assert_eq!(wait(&[("retry-after", "Tue, 01 Sep 2026 10:00:30 GMT")]), Some(30.0));
    }

    #[test]
    fn a_negative_or_absurd_wait_is_ignored() {
        for value in ["-1", "1e300", "NaN", "inf", "", "Tue, 01 Sep 2026 09:00:00 GMT", "Fri, 31 Dec 9999 23:59:59 GMT"]
        {
            assert_eq!(wait(&[("retry-after", value)]), None, "{value}");
        }
    }

    #[test]
    fn a_wait_is_found_in_the_words_of_a_body() {
        for (body, seconds) in [
            (r#"{"details": [{"@type": "RetryInfo", "retryDelay": "41s"}]}"#, Some(41.0)),
            ("Please retry in 41.5s.", Some(41.5)),
            ("Limit 30000, used 29000. Please try again in 1m30s.", Some(90.0)),
            ("Try again in 250ms", Some(0.25)),
            ("Please wait 12 seconds before retrying", Some(12.0)),
            (r#"{"retry_after": 7, "limit": 60}"#, Some(7.0)),
            ("Try again in 7h12m", None),
            ("Try again later. 20 requests a minute", None),
        ] {
            assert_eq!(wait_in_words(body).map(|wait| wait.as_secs_f64()), seconds, "{body}");
        }
    }

    #[test]
    fn the_default_retries_of_a_bare_429_outlast_a_minute() {
        let config = crate::OpenAiConfig::new("any");
        let waits = (1..=config.retries).map(|attempts| backoff(config.backoff, attempts, Some(429)));
        assert!(waits.sum::<Duration>() > Duration::from_secs(70));
    }

    #[test]
    fn the_backoff_doubles_from_half_a_second_to_eight() {
        for (attempts, full) in [(1, 0.5), (2, 1.0), (5, 8.0), (u32::MAX, 8.0)] {
            let wait = backoff(Duration::from_millis(500), attempts, None).as_secs_f64();
            assert!((0.75 * full..=full).contains(&wait), "{wait} after {attempts}");
        }
    }
}
