//! A value for each header that names a wait, with the reply's `Date` on a second line: a wait is never zero,
//! nor shorter than asked.
#![no_main]

use std::time::{Duration, UNIX_EPOCH};

use paceline_http::Refusal;
use reqwest::header::{HeaderMap, HeaderName, HeaderValue};

libfuzzer_sys::fuzz_target!(|text: &str| {
    let (value, date) = text.split_once('\n').unwrap_or((text, ""));
    for name in ["retry-after-ms", "retry-after", "ratelimit", "x-ratelimit-reset"] {
        let mut map = HeaderMap::new();
        for (name, value) in [(name, value), ("date", date)] {
            map.extend(HeaderValue::from_str(value).ok().map(|value| (HeaderName::from_static(name), value)));
        }
        let now = UNIX_EPOCH + Duration::from_secs(1_800_000_000);
        let wait = Refusal::classify(reqwest::StatusCode::TOO_MANY_REQUESTS, &map, now).wait();

        assert_ne!(wait, Some(Duration::ZERO));
        // Larger numbers are Unix time.
        if let ("retry-after" | "x-ratelimit-reset", Ok(seconds @ 1..1_000_000_000)) =
            (name, value.parse::<u64>())
            && !value.starts_with('+')
        {
            assert_eq!(wait, Some(Duration::from_secs(seconds)));
        }
    }
});
