//! The wire contract of Paceline: what a job is, how it is written, which queue it goes to, and the
//! correlation ID that travels with it. This crate does no I/O.
//!
//! What these pages show keeps working in later releases. Hidden items are for the fleet's own use, and may change.
//!
//! ```
//! use paceline_messages::{Job, codec};
//!
//! let typed = br#"{"type": "collect_slot", "tenant": "acme", "series": "calls", "slot": "2025-12-03T10:23:00Z"}"#;
//! let job: Job = codec::decode(typed)?;
//!
//! assert_eq!(job.tenant().as_str(), "acme");
//! assert_eq!(codec::decode(&codec::encode(&job))?, job);
//! # Ok::<(), codec::DecodeError>(())
//! ```
#![warn(missing_docs)]

pub mod codec;
pub mod correlation;
pub mod headers;
mod job;
mod names;
mod queue;
mod reason;
mod slot;
pub mod time;

pub use correlation::CorrelationId;
pub use headers::Headers;
#[doc(hidden)]
pub use job::{AuditMarker, DiscoverRooms, RenewSubscription, ResolveLink};
pub use job::{CollectRange, CollectSlot, Job, SyncRoom};
pub use names::{InvalidName, KindName, RoomAddress, SeriesName, TenantId, UpstreamName};
pub use queue::{Lane, Priority, Queue};
pub use reason::Reason;
pub use slot::{Slot, SlotRange, SlotWidth};
