//! The words for why a job waited, was retried, or died. They appear in logs, metrics and `dead list`.

use std::fmt;

macro_rules! reasons {
    ($($(#[$doc:meta])* $variant:ident = $word:literal,)*) => {
        /// Why a job did not succeed.
        #[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum Reason {
            $($(#[$doc])* $variant,)*
        }

        impl Reason {
            /// The word as it is written in headers and records.
            pub const fn as_str(self) -> &'static str {
                match self {
                    $(Self::$variant => $word,)*
                }
            }

            /// `None` for a word that this release does not know.
            pub fn from_word(word: &str) -> Option<Self> {
                match word {
                    $($word => Some(Self::$variant),)*
                    _ => None,
                }
            }
        }
    };
}

reasons! {
    /// The upstream asked us to slow down, or the lane's rate left no room.
    Throttled = "throttled",
    /// An operator paused the lane.
    Paused = "paused",
    /// The series or mailbox is failing, and gets only probes.
    CircuitOpen = "circuit_open",
    /// The upstream refused our credentials.
    Denied = "denied",
    /// The upstream accepts our credentials, but keeps this one mailbox from us.
    Forbidden = "forbidden",
    /// What the job asks for is not there to be had yet.
    NotDue = "not_due",
    /// Another worker has the room.
    Busy = "busy",
    /// The store could not be used.
    StoreDown = "store_down",
    /// The worker or lane was stopping.
    Stopping = "stopping",
    /// The upstream did not answer in time.
    Timeout = "timeout",
    /// The upstream could not be reached, or answered 5xx.
    UpstreamError = "upstream_error",
    /// The reply did not hold what we asked for.
    UnreadableReply = "unreadable_reply",
    /// The upstream refused the request itself.
    Rejected = "rejected",
    /// The body is not a job.
    Undecodable = "undecodable",
    /// The body is over 64 KiB, or what the upstream has for one slot passes a limit.
    TooLarge = "too_large",
    /// The job's type is not one that the queue's workers know.
    UnknownType = "unknown_type",
    /// The job's version is not one that the workers know.
    UnknownVersion = "unknown_version",
    /// The lane has no such series.
    UnknownSeries = "unknown_series",
    /// The tenant has no such room.
    UnknownRoom = "unknown_room",
    /// The job assumes another slot width than the series has, or the series another than its stored values.
    WidthMismatch = "width_mismatch",
    /// The job's tenant is not its queue's.
    TenantMismatch = "tenant_mismatch",
    /// The slot is more than a day away.
    FarFuture = "far_future",
    /// The slot is older than the series' `history`.
    TooOld = "too_old",
    /// A revision found nothing where the stored slot has values.
    Vanished = "vanished",
    /// The handler panicked.
    Panic = "panic",
    /// Too many consumers went down holding the job.
    DeliveryLimit = "delivery_limit",
    /// The job's queue was deleted while the job was delayed.
    QueueMissing = "queue_missing",
    /// The broker dead-lettered the job for a reason of its own, such as a policy.
    Broker = "broker",
    /// The store rejected a request as invalid, or holds a record that cannot be read.
    StoreError = "store_error",
    /// The handler of a custom kind returned an error of its own.
    HandlerError = "handler_error",
}

impl Reason {
    /// Whether a job that died of this may well succeed later with nothing fixed.
    #[doc(hidden)]
    pub const fn is_transient(self) -> bool {
        matches!(
            self,
            Self::Timeout
                | Self::UpstreamError
                | Self::UnreadableReply
                | Self::DeliveryLimit
                | Self::QueueMissing
                | Self::Broker
        )
    }

    #[doc(hidden)]
    #[deprecated = "use `is_transient`"]
    pub const fn is_passing(self) -> bool {
        self.is_transient()
    }
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}
