//! What a lookup does to a link: its status, when it is next due, and how long it is kept. No I/O.

use std::{ops::RangeInclusive, time::Duration};

use jiff::Timestamp;
use paceline_broker::delay_for;
use paceline_messages::Reason;

use crate::{
    config,
    records::links::{Link, LinkError, LinkStatus, Meeting},
};

/// A link is looked at again after a tenth of its age, within these bounds.
const WAITS: RangeInclusive<Duration> = Duration::from_secs(1)..=Duration::from_mins(5);
/// How often a meeting that is still unsent after `link_timeout` is looked at, until it ends.
const UNSENT_WAIT: Duration = Duration::from_hours(1);

pub const NOT_FOUND: &str = "item_not_found";
const NOT_SENT: &str = "not_sent";

#[derive(Debug)]
pub enum Lookup {
    Found {
        meeting: Meeting,
        /// When the meeting ends, or the next occurrence of its series. `None` if the series is over.
        ends: Option<Timestamp>,
        unsent: bool,
    },
    /// Graph did not return the item, but may soon: Outlook can take minutes to upload an item.
    Absent(LinkError),
    /// Graph could not be asked.
    Unavailable { reason: Reason, detail: String, at_least: Duration },
    /// Asking again would not help.
    Failed(LinkError),
}

/// Returns how long the job should wait, or `None` if it is done.
pub fn advance(
    link: &mut Link,
    lookup: &Lookup,
    settings: &config::Graph,
    now: Timestamp,
) -> Option<Duration> {
    let has = |error: &LinkError, reason| error.reason == reason;
    if link.error.as_ref().is_some_and(|error| has(error, NOT_SENT))
        && matches!(lookup, Lookup::Absent(error) if has(error, NOT_FOUND))
    {
        // The draft has been discarded, so no room will ever have it.
        link.status = LinkStatus::Pending;
    }
    let is_pending = link.status == LinkStatus::Pending;
    let is_late = link.requested_at + settings.link_timeout <= now;
    link.due_at = None;
    let at_least = match lookup {
        Lookup::Found { meeting, ends, unsent } => {
            (link.status, link.meeting) = (LinkStatus::Linked, Some(meeting.clone()));
            link.error =
                unsent.then(|| LinkError::new(NOT_SENT, "the meeting has changes that are not sent yet"));
            if let Some(ends) = ends.map(|ends| ends.max(link.requested_at)) {
                link.keep_until = ends + settings.visitor_retention;
                // Before the link is erased, see whether the meeting has moved or its series goes on.
                link.due_at = Some(ends + settings.visitor_retention / 2).filter(|due| now < *due);
                if *unsent && now < ends {
                    link.due_at = Some(ends.min(now + UNSENT_WAIT));
                }
            }
            // Nothing promises that the iCalUId stays the same when the meeting is sent.
            (*unsent && !is_late).then_some(Duration::ZERO)
        }
        Lookup::Unavailable { reason, detail, at_least } => {
            link.error = Some(LinkError::new(reason.as_str(), detail));
            // Only an answer about the item can end a link. An outage, however long, cannot.
            Some(*at_least)
        }
        Lookup::Absent(error) | Lookup::Failed(error) => {
            link.error = Some(error.clone());
            if link.status == LinkStatus::Linked {
                // One bad answer must not cost a series its visitors, so ask a few more times before erasing.
                link.due_at = Some(now + settings.visitor_retention / 8).filter(|due| *due < link.keep_until);
            }
            (is_pending && !is_late && matches!(lookup, Lookup::Absent(_))).then_some(Duration::ZERO)
        }
    };
    let Some(at_least) = at_least else {
        // Once linked, always linked: a meeting that is missing now may be back.
        if link.status == LinkStatus::Pending {
            link.status =
                if matches!(lookup, Lookup::Failed(_)) { LinkStatus::Failed } else { LinkStatus::Expired };
        }
        return None;
    };
    let age = now.duration_since(link.requested_at).unsigned_abs();
    let wait = delay_for((age / 10).clamp(*WAITS.start(), *WAITS.end()).max(at_least));
    link.due_at = Some(now + wait);
    Some(wait)
}

#[cfg(test)]
mod tests {
    use crate::config::TenantRooms;
    use crate::records::links::{Item, Visitor};

    use super::*;

    fn day(days: u64) -> Timestamp {
        Timestamp::UNIX_EPOCH + Duration::from_hours(24 * days)
    }

    fn settings() -> config::Graph {
        let config = crate::parse_config(
            "test",
            "[tenants.t.graph]\ndirectory_id='d'\nclient_id='c'\nclient_secret='s'",
        );
        config.unwrap().tenants["t"].graph().cloned().unwrap()
    }

    fn pending() -> Link {
        Link {
            id: uuid::Uuid::nil(),
            item: Item { mailbox: "aiko@acme.example".into(), ews_id: None, rest_id: "A1".into() },
            room: None,
            visitor_id: "V-100".into(),
            visitor: Visitor::default(),
            owner: None,
            correlation_id: uuid::Uuid::nil().into(),
            requested_at: day(0),
            status: LinkStatus::Pending,
            error: None,
            meeting: None,
            removed: false,
            due_at: Some(day(0)),
            keep_until: day(31),
        }
    }

    fn found(ends: u64, unsent: bool) -> Lookup {
        let meeting =
            Meeting { graph_event_id: "A1".into(), ical_uid: "U".into(), key: "U".into(), occurrence: None };
        Lookup::Found { meeting, ends: Some(day(ends)), unsent }
    }

    fn absent() -> Lookup {
        Lookup::Absent(LinkError::new(NOT_FOUND, ""))
    }

    #[test]
    fn an_item_that_never_appears_is_sought_for_a_day_and_then_expires_with_its_reason() {
        let (mut link, settings, mut now, mut tries) = (pending(), settings(), day(0), 0);
        while let Some(wait) = advance(&mut link, &absent(), &settings, now) {
            (now, tries) = (now + wait, tries + 1);
            assert_eq!((link.status, link.due_at), (LinkStatus::Pending, Some(now)));
        }
        assert!(now >= day(1) && tries < 400, "{tries} tries until {now}");
        assert_eq!((link.status, &*link.error.unwrap().reason), (LinkStatus::Expired, "item_not_found"));
    }

    #[test]
    fn a_link_is_kept_for_as_long_as_its_meeting_is_put_off() {
        let mut link = pending();
        assert_eq!(advance(&mut link, &found(2, false), &settings(), day(0)), None);
        assert_eq!((link.due_at, link.keep_until), (Some(day(17)), day(32)));

        advance(&mut link, &found(90, false), &settings(), day(17));
        assert_eq!((link.due_at, link.keep_until), (Some(day(105)), day(120)));

        advance(&mut link, &found(90, false), &settings(), day(105));
        assert_eq!((link.due_at, link.keep_until), (None, day(120)));
    }

    #[test]
    fn an_unsent_meeting_is_linked_at_once_and_watched() {
        let mut link = pending();
        assert!(advance(&mut link, &found(2, true), &settings(), day(0)).is_some());
        assert_eq!(link.status, LinkStatus::Linked);
    }

    #[test]
    fn a_meeting_that_goes_missing_never_unlinks_its_visitor() {
        let mut link = pending();
        advance(&mut link, &found(2, false), &settings(), day(0));
        assert_eq!(advance(&mut link, &absent(), &settings(), day(17)), None);
        assert!(link.status == LinkStatus::Linked && link.meeting.is_some());

        let again = link.due_at.unwrap();
        assert!(again < link.keep_until);
        advance(&mut link, &found(90, false), &settings(), again);
        assert_eq!(link.keep_until, day(120));
    }

    #[test]
    fn an_outage_longer_than_the_timeout_expires_nothing() {
        let mut link = pending();
        let outage =
            Lookup::Unavailable { reason: Reason::Denied, detail: String::new(), at_least: Duration::ZERO };
        assert!(advance(&mut link, &outage, &settings(), day(3)).is_some());
        assert_eq!(link.status, LinkStatus::Pending);
    }

    #[test]
    fn a_draft_is_watched_past_the_timeout_and_its_link_expires_if_it_is_discarded() {
        let mut link = pending();
        advance(&mut link, &found(9, true), &settings(), day(2));
        assert_eq!(link.due_at, Some(day(2) + UNSENT_WAIT));

        advance(&mut link, &absent(), &settings(), day(3));
        assert_eq!((link.status, link.due_at), (LinkStatus::Expired, None));
    }
}
