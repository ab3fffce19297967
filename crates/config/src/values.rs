//! Readers for the small values that several sections use.

use std::{fmt, time::Duration};

use jiff::tz::TimeZone;
use paceline_messages::time;
use serde::{
    Deserialize, Deserializer,
    de::{Error, Visitor},
};
use url::Url;

use crate::zone;

/// Ten years: long enough for any setting, and short enough that no sum of times overflows.
const LONGEST: Duration = Duration::from_hours(24 * 3660);

pub fn duration<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Duration, D::Error> {
    struct Text;
    impl Visitor<'_> for Text {
        type Value = Duration;

        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str("a length of time such as \"500ms\", \"5s\", \"24h\" or \"7d\"")
        }

        fn visit_str<E: Error>(self, text: &str) -> Result<Duration, E> {
            let length = time::duration(text).and_then(|signed| signed.try_into().ok());
            length.filter(|length| *length <= LONGEST).ok_or_else(|| {
                E::custom(format_args!(
                    "{text:?} is not {}, up to ten years",
                    &self as &dyn serde::de::Expected
                ))
            })
        }
    }
    deserializer.deserialize_str(Text)
}

pub fn some_duration<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Duration>, D::Error> {
    duration(deserializer).map(Some)
}

pub fn durations<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<Duration>, D::Error> {
    #[derive(Deserialize)]
    struct Item(#[serde(deserialize_with = "duration")] Duration);
    Ok(Vec::<Item>::deserialize(deserializer)?.into_iter().map(|item| item.0).collect())
}

pub fn positive_duration<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Duration, D::Error> {
    Some(duration(deserializer)?)
        .filter(|length| !length.is_zero())
        .ok_or_else(|| D::Error::custom("must not be zero"))
}

pub fn time_zone<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<TimeZone>, D::Error> {
    zone::parse(&String::deserialize(deserializer)?).map(Some).map_err(D::Error::custom)
}

/// The error does not quote the text, which may hold a password.
pub fn http_url(text: &str) -> Result<Url, &'static str> {
    let url = Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    url.ok_or("not a URL that starts with https:// or http://")
}
