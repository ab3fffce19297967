//! The ID itself: which texts pass, and how it is read from and written to maps.

use std::{fmt, str::FromStr, sync::Arc};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::{InvalidName, headers};

/// Printable ASCII of 1 to 128 characters, so it is safe in any header, log line or store key.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct CorrelationId(pub(super) Arc<str>);

/// Where an ID came from, as far as its shape tells.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Format {
    /// `YYYYMMDD_UNIXTIME_NNNN`, minted by a client or the scheduler at this time.
    Minted(Timestamp),
    /// A UUID, as made when work arrives without an ID.
    Uuid,
    /// Someone else's scheme.
    Other,
}

/// The ID that a piece of work goes by.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Accepted {
    /// The offered ID, or a new UUID.
    pub id: CorrelationId,
    /// Why the offered ID was replaced, for the caller to warn about.
    pub refused: Option<InvalidName>,
}

impl CorrelationId {
    /// A new UUID v4.
    pub fn random() -> Self {
        Uuid::new_v4().into()
    }

    /// Takes the offered ID if there is a valid one, and makes one otherwise.
    pub fn accept(offered: Option<&str>) -> Accepted {
        match offered.map(str::parse) {
            Some(Ok(id)) => Accepted { id, refused: None },
            other => Accepted { id: Self::random(), refused: other.and_then(Result::err) },
        }
    }

    /// Gets or creates the ID for `X-Correlation-ID`, in any letter case.
    pub fn from_headers<K: AsRef<str>, V: AsRef<[u8]>>(pairs: impl IntoIterator<Item = (K, V)>) -> Accepted {
        Self::accept(find(pairs, headers::CORRELATION_ID).as_deref())
    }

    /// The valid ID under `key` in a map, in any letter case.
    pub fn extract<K: AsRef<str>, V: AsRef<[u8]>>(
        map: impl IntoIterator<Item = (K, V)>,
        key: &str,
    ) -> Option<Self> {
        find(map, key)?.parse().ok()
    }

    /// Puts the ID into a map under `key`.
    pub fn inject(&self, map: &mut impl Extend<(String, String)>, key: &str) {
        map.extend([(key.to_owned(), self.to_string())]);
    }

    /// Tells minted IDs from UUIDs.
    pub fn format(&self) -> Format {
        let digits = |part: &str, count| part.len() == count && part.bytes().all(|b| b.is_ascii_digit());
        match self.0.split('_').collect::<Vec<_>>()[..] {
            [date, time, serial] if digits(date, 8) && digits(time, 10) && digits(serial, 4) => time
                .parse()
                .ok()
                .and_then(|s| Timestamp::from_second(s).ok())
                .map_or(Format::Other, Format::Minted),
            [text] if text.len() == 36 && Uuid::try_parse(text).is_ok() => Format::Uuid,
            _ => Format::Other,
        }
    }

    /// The ID as text.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

fn find<K: AsRef<str>, V: AsRef<[u8]>>(pairs: impl IntoIterator<Item = (K, V)>, key: &str) -> Option<String> {
    let (_, value) = pairs.into_iter().find(|(name, _)| name.as_ref().eq_ignore_ascii_case(key))?;
    Some(String::from_utf8_lossy(value.as_ref()).into_owned())
}

impl From<Uuid> for CorrelationId {
    fn from(uuid: Uuid) -> Self {
        Self(uuid.to_string().into())
    }
}

impl FromStr for CorrelationId {
    type Err = InvalidName;

    fn from_str(text: &str) -> Result<Self, InvalidName> {
        if text.len() <= 128 && !text.trim().is_empty() && text.bytes().all(|b| matches!(b, b' '..=b'~')) {
            Ok(Self(text.into()))
        } else {
            Err(InvalidName::new("correlation ID", text, "use 1 to 128 printable ASCII characters"))
        }
    }
}

impl TryFrom<String> for CorrelationId {
    type Error = InvalidName;

    fn try_from(text: String) -> Result<Self, InvalidName> {
        text.parse()
    }
}

impl fmt::Display for CorrelationId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;

    #[test]
    fn a_printable_id_passes_and_anything_else_becomes_a_uuid() {
        assert_eq!(CorrelationId::accept(Some("ticket #4/b")).id.as_str(), "ticket #4/b");
        assert_eq!(CorrelationId::accept(None).refused, None);
        for bad in ["", "line\nbreak", "日本", &"x".repeat(129)] {
            let accepted = CorrelationId::accept(Some(bad));
            assert_eq!((accepted.id.format(), accepted.refused.is_some()), (Format::Uuid, true), "{bad:?}");
        }
    }

    #[test]
    fn the_formats_are_told_apart() {
        let format = |text: &str| text.parse::<CorrelationId>().unwrap().format();
        assert_eq!(
            format("20260209_1770632130_0001"),
            Format::Minted("2026-02-09T10:15:30Z".parse().unwrap())
        );
        assert_eq!(format("20260209_1770632130_1"), Format::Other);
    }

    #[test]
    fn an_id_goes_through_a_map_under_any_key() {
        let (id, mut map) = (CorrelationId::random(), BTreeMap::new());
        id.inject(&mut map, "Request-Id");
        assert_eq!(CorrelationId::extract(&map, "request-id"), Some(id));
        assert_eq!(CorrelationId::extract(&map, "other"), None);
    }
}
