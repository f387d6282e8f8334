//! How long to wait before the next attempt.

use std::time::{Duration, SystemTime};

use ureq::http::HeaderMap;

/// A server that asks for a longer wait is taken to be mistaken.
const LONGEST_WAIT_SECONDS: f64 = 300.0;

/// The wait that the server asks for, if it is a sensible one.
pub(super) fn requested_wait(headers: &HeaderMap, now: SystemTime) -> Option<Duration> {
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

/// The wait after so many attempts: it doubles four times, and up to a quarter is taken off to spread clients out.
pub(super) fn backoff(first: Duration, attempts: u32) -> Duration {
    let wait = first.min(Duration::from_secs(3600)) * (1 << attempts.saturating_sub(1).min(4));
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
    fn the_backoff_doubles_from_half_a_second_to_eight() {
        for (attempts, full) in [(1, 0.5), (2, 1.0), (5, 8.0), (u32::MAX, 8.0)] {
            let wait = backoff(Duration::from_millis(500), attempts).as_secs_f64();
            assert!((0.75 * full..=full).contains(&wait), "{wait} after {attempts}");
        }
    }
}
