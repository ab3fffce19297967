//! A header value that names a wait, as a length of time or as an instant, in every form that servers send.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use jiff::Timestamp;
use paceline_messages::time;
use reqwest::header::HeaderMap;

/// What a small bare number counts.
#[derive(Clone, Copy)]
pub(super) enum Unit {
    Seconds,
    Milliseconds,
}

/// When a reply was sent: by its own `Date`, so that the two clocks need not agree, or else `now`.
pub(super) fn sent(headers: &HeaderMap, now: SystemTime) -> SystemTime {
    let dates = headers.get_all("date").into_iter();
    dates.filter_map(|date| httpdate::parse_http_date(date.to_str().ok()?).ok()).next().unwrap_or(now)
}

/// How long `value` asks us to wait, counted from `sent`. `None` if it asks for nothing usable (junk,
/// zero, a past instant). The result has no upper bound: the caller caps it.
pub(super) fn parse(value: &str, unit: Unit, sent: SystemTime) -> Option<Duration> {
    let value = value.trim();
    let wait = if value.bytes().all(|b| b.is_ascii_digit() || b == b'.') {
        number(value.parse().ok()?, unit, sent)?
    } else if let Some(instant) = instant(value) {
        instant.duration_since(sent).ok()?
    } else {
        time::duration(value)?.try_into().ok()?
    };
    (!wait.is_zero()).then_some(wait)
}

/// Unix time is told from a length by its size: a billion seconds is the year 2001, or a wait of 31 years.
fn number(number: f64, unit: Unit, sent: SystemTime) -> Option<Duration> {
    // The cast saturates, which is what a thirty-digit value needs.
    let rounded_up = |millis: f64| Duration::from_millis(millis.ceil() as u64);
    let since_epoch = match (number, unit) {
        (1e9..1e11, _) => rounded_up(number * 1e3),
        (1e12..1e14, _) => rounded_up(number),
        (_, Unit::Seconds) => return Some(rounded_up(number * 1e3)),
        (_, Unit::Milliseconds) => return Some(rounded_up(number)),
    };
    (UNIX_EPOCH + since_epoch).duration_since(sent).ok()
}

fn instant(value: &str) -> Option<SystemTime> {
    httpdate::parse_http_date(value).ok().or_else(|| {
        let millis = value.parse::<Timestamp>().ok()?.as_millisecond();
        Some(UNIX_EPOCH + Duration::from_millis(millis.try_into().ok()?))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_form_gives_the_right_wait() {
        let sent = httpdate::parse_http_date("Wed, 03 Dec 2025 10:23:00 GMT").unwrap();
        for (value, millis) in [
            ("120", Some(120_000)),
            (" 0.249 ", Some(249)),
            ("0.0001", Some(1)),
            ("6m0s", Some(360_000)),
            ("1h2m3.5s", Some(3_723_500)),
            ("20ms", Some(20)),
            ("1764757417", Some(37_000)),
            ("1764757417.25", Some(37_250)),
            ("1764757417250", Some(37_250)),
            ("2025-12-03T10:23:37Z", Some(37_000)),
            ("2025-12-03T19:23:37.5+09:00", Some(37_500)),
            ("Wed, 03 Dec 2025 10:23:37 GMT", Some(37_000)),
            ("Wednesday, 03-Dec-25 10:23:37 GMT", Some(37_000)),
            ("Wed Dec  3 10:23:37 2025", Some(37_000)),
            (&"9".repeat(30), Some(u64::MAX)),
            (&"9".repeat(400), Some(u64::MAX)),
            ("Wed, 03 Dec 2025 10:00:00 GMT", None),
            ("1764757379", None),
            ("0", None),
            ("0s", None),
            ("-5", None),
            ("-5s", None),
            ("NaN", None),
            ("1.2.3", None),
            ("", None),
        ] {
            assert_eq!(parse(value, Unit::Seconds, sent), millis.map(Duration::from_millis), "{value:?}");
        }
    }
}
