//! The IDs of a meeting: those that belong to one mailbox, and the one that all its copies share.

use std::ops::Range;

use reqwest::Method;
use serde::Deserialize;
use serde_json::json;

use super::{Page, Request, request::segment};

/// How every iCalUId that Exchange makes begins.
const GLOBAL_OBJECT_PREFIX: &str = "040000008200E00074C5B7101A82E008";
/// Where such an iCalUId holds the date of one instance of a series.
const INSTANCE_DATE: Range<usize> = 32..40;

/// The part of an iCalUId that is the same for every copy and every instance of a meeting.
///
/// Graph has been seen both to vary the iCalUId by occurrence and not to. The key is the same either way.
pub fn meeting_key(ical_uid: &str) -> Option<String> {
    let mut key = ical_uid.to_ascii_uppercase();
    if key.starts_with(GLOBAL_OBJECT_PREFIX) && key.get(INSTANCE_DATE).is_some() {
        key.replace_range(INSTANCE_DATE, "00000000");
    }
    Some(key).filter(|key| !key.is_empty())
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Translation {
    /// Absent if this ID could not be translated.
    pub target_id: Option<String>,
}

/// Turns an EWS ID into the ID that the item keeps when it moves between folders.
pub fn translate(mailbox: &str, ews_id: &str) -> Request<Page<Translation>> {
    Request::new(Method::POST, format!("/users/{}/translateExchangeIds", segment(mailbox))).with_body(
        json!({"inputIds": [ews_id], "sourceIdType": "ewsId", "targetIdType": "restImmutableEntryId"}),
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_instance_of_a_series_has_its_masters_key() {
        let uid = |date| format!("{GLOBAL_OBJECT_PREFIX}{date}A0B1C2D3");
        assert_eq!(meeting_key(&uid("07EB0309").to_lowercase()), Some(uid("00000000")));
    }

    #[test]
    fn a_foreign_or_broken_uid_keeps_all_its_characters() {
        let foreign = "0123456789012345678901234567890123456789@CALENDAR.EXAMPLE";
        let cut_short = format!("{GLOBAL_OBJECT_PREFIX}07EB");
        let not_hex = format!("{GLOBAL_OBJECT_PREFIX}会議室です");
        for uid in [foreign, &cut_short, &not_hex] {
            assert_eq!(meeting_key(uid).as_deref(), Some(uid));
        }
        assert_eq!(meeting_key(""), None);
    }
}
