//! Every kind of job. A job says what to do and for whom; it holds no URL and no secret.

use std::fmt;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::{RoomAddress, SeriesName, Slot, SlotWidth, TenantId};

/// A unit of work. On the wire it is a map whose `type` names the variant.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
#[non_exhaustive]
pub enum Job {
    /// `collect_slot`
    CollectSlot(CollectSlot),
    /// `collect_range`
    CollectRange(CollectRange),
    /// `audit_marker`
    #[doc(hidden)]
    AuditMarker(AuditMarker),
    /// `sync_room`
    SyncRoom(SyncRoom),
    /// `discover_rooms`
    #[doc(hidden)]
    DiscoverRooms(DiscoverRooms),
    /// `renew_subscription`
    #[doc(hidden)]
    RenewSubscription(RenewSubscription),
    /// `resolve_link`
    #[doc(hidden)]
    ResolveLink(ResolveLink),
}

impl Job {
    /// The `type` of every job that this version knows.
    #[doc(hidden)]
    pub const TYPES: &[&str] = &[
        "collect_slot",
        "collect_range",
        "audit_marker",
        "sync_room",
        "discover_rooms",
        "renew_subscription",
        "resolve_link",
    ];

    /// Whose job it is.
    pub fn tenant(&self) -> &TenantId {
        match self {
            Self::CollectSlot(job) => &job.tenant,
            Self::CollectRange(job) => &job.tenant,
            Self::AuditMarker(job) => &job.tenant,
            Self::SyncRoom(job) => &job.tenant,
            Self::DiscoverRooms(job) => &job.tenant,
            Self::RenewSubscription(job) => &job.tenant,
            Self::ResolveLink(job) => &job.tenant,
        }
    }
}

/// What the job is about, in a few words for logs and timelines.
impl fmt::Display for Job {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::CollectSlot(job) => write!(f, "{}@{}", job.series, job.slot),
            Self::CollectRange(job) => write!(f, "{}@{}..{}", job.series, job.from, job.to),
            Self::AuditMarker(_) => f.write_str("audit marker"),
            Self::SyncRoom(job) => job.room.fmt(f),
            Self::DiscoverRooms(_) => f.write_str("room discovery"),
            Self::RenewSubscription(job) => write!(f, "subscription of {}", job.room),
            Self::ResolveLink(job) => write!(f, "link {}", job.link),
        }
    }
}

/// Fetch one window of a series and store it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct CollectSlot {
    /// Whose series it is.
    pub tenant: TenantId,
    /// Which series.
    pub series: SeriesName,
    /// Any time inside the slot.
    #[serde(deserialize_with = "lenient_time")]
    pub slot: Timestamp,
    /// The slot width that the publisher assumed. A worker that has another does not guess.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub width: Option<SlotWidth>,
    /// Replace a value that is already stored.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub overwrite: bool,
}

impl CollectSlot {
    /// A job that stores `slot` unless it is stored already.
    pub fn new(tenant: TenantId, series: SeriesName, slot: Slot) -> Self {
        Self { tenant, series, slot: slot.start(), width: Some(slot.width()), overwrite: false }
    }
}

/// Fetch the slots of a series that start in `[from, to)`, in as few calls as its `batch` allows.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct CollectRange {
    /// Whose series it is.
    pub tenant: TenantId,
    /// Which series.
    pub series: SeriesName,
    /// The start of the range.
    #[serde(deserialize_with = "lenient_time")]
    pub from: Timestamp,
    /// The end of the range.
    #[serde(deserialize_with = "lenient_time")]
    pub to: Timestamp,
    /// The slot width that the publisher assumed. A worker that has another does not guess.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub width: Option<SlotWidth>,
    /// With `width`, the time zone in which the publisher assumed whole days to begin, unless that is UTC.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub zone: Option<String>,
    /// Replace the values that are already stored.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub overwrite: bool,
    /// Makes it a revision: it stores no new slot, and reads again those whose `revise` had fallen due at this time.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub revise_at: Option<Timestamp>,
}

impl CollectRange {
    /// A job that stores those slots of the range that are not stored already.
    pub fn new(tenant: TenantId, series: SeriesName, from: Timestamp, to: Timestamp) -> Self {
        Self { tenant, series, from, to, width: None, zone: None, overwrite: false, revise_at: None }
    }
}

/// Sent through a queue by the scheduler of release 0.1.0, to learn when all that was before it has been consumed.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct AuditMarker {
    /// Whose queue it goes through.
    pub tenant: TenantId,
    /// When the audit sent it.
    pub sent_at: Timestamp,
}

impl AuditMarker {
    /// A marker for the audit round that began at `sent_at`.
    pub fn new(tenant: TenantId, sent_at: Timestamp) -> Self {
        Self { tenant, sent_at }
    }
}

/// Bring a room's stored bookings in step with its calendar.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct SyncRoom {
    /// Whose room it is.
    pub tenant: TenantId,
    /// Which room.
    pub room: RoomAddress,
    /// Read the whole calendar, not only what changed.
    #[serde(default)]
    pub full: bool,
}

impl SyncRoom {
    /// A job that syncs `room`.
    pub fn new(tenant: TenantId, room: RoomAddress, full: bool) -> Self {
        Self { tenant, room, full }
    }
}

/// Find the rooms in a tenant's directory.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct DiscoverRooms {
    /// Whose directory it is.
    pub tenant: TenantId,
}

impl DiscoverRooms {
    /// A job that searches `tenant`'s directory.
    pub fn new(tenant: TenantId) -> Self {
        Self { tenant }
    }
}

/// Create or renew a room's subscription to change notifications, or end one that is no longer wanted.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct RenewSubscription {
    /// Whose room it is.
    pub tenant: TenantId,
    /// Which room.
    pub room: RoomAddress,
}

impl RenewSubscription {
    /// A job that sees to the subscription of `room`, if it is due.
    pub fn new(tenant: TenantId, room: RoomAddress) -> Self {
        Self { tenant, room }
    }
}

/// Find the meeting that a stored visitor link means.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ResolveLink {
    /// Whose link it is.
    pub tenant: TenantId,
    /// The link's ID. Nothing about the visitor travels in the job.
    #[serde(with = "uuid::serde::hyphenated")]
    pub link: Uuid,
}

impl ResolveLink {
    /// A job that sees to `link`, if it is due.
    pub fn new(tenant: TenantId, link: Uuid) -> Self {
        Self { tenant, link }
    }
}

fn lenient_time<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<Timestamp, D::Error> {
    let text = match serde_json::Value::deserialize(deserializer)? {
        serde_json::Value::String(text) => text,
        other => other.to_string(),
    };
    crate::time::parse_absolute(&text, None).map_err(serde::de::Error::custom)
}
