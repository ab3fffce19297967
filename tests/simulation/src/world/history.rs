//! Everything that crossed the edge of a process, in true time. The judges read it, and the digest sums it up.

use std::{
    collections::BTreeMap,
    fmt,
    hash::{DefaultHasher, Hash, Hasher},
};

use jiff::Timestamp;
use serde_json::Value;

#[derive(Default)]
pub struct History {
    pub calls: Vec<Call>,
    /// The slots and the rooms' records that the store accepted.
    pub writes: Vec<Write>,
    pub lines: Vec<Line>,
    pub faults: Vec<Fault>,
    /// Panics, and replicas that ended when or how they should not have.
    pub failures: Vec<String>,
    pub store_requests: u64,
    pub usage: BTreeMap<&'static str, Usage>,
    /// What was put into the tenants' ledgers, by sort key.
    pub ledger_writes: BTreeMap<String, Writes>,
    digest: DefaultHasher,
    is_verbose: bool,
}

/// What one process has asked of the store and the broker.
#[derive(Debug, Clone, Copy, Default)]
pub struct Usage {
    pub store_requests: u64,
    pub bytes_read: usize,
    pub published: usize,
}

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Writes {
    pub count: u64,
    pub most_bytes: usize,
}

/// A replica's call to a metric API or to Microsoft 365.
#[derive(Hash)]
pub struct Call {
    pub at: Timestamp,
    pub process: &'static str,
    /// The path and query, percent-decoded.
    pub target: String,
    pub headers: BTreeMap<String, String>,
    pub body: String,
    /// `None` unless the caller lived and waited to read it.
    pub answer: Option<Answer>,
}

#[derive(Hash)]
pub struct Answer {
    /// When the caller read it.
    pub at: Timestamp,
    pub status: u16,
    pub retry_after: Option<i64>,
}

#[derive(Clone)]
pub struct Write {
    pub at: Timestamp,
    pub process: &'static str,
    /// Without DynamoDB's type tags.
    pub item: Value,
}

#[derive(Hash)]
pub struct Line {
    pub at: Timestamp,
    pub process: &'static str,
    pub correlation_id: Option<String>,
    /// The level, the message, and the fields of the event and its spans.
    pub text: String,
}

#[derive(Hash)]
pub struct Fault {
    pub kind: Kind,
    /// A process, a tenant, or everyone.
    pub target: &'static str,
    pub began: Timestamp,
    pub ended: Option<Timestamp>,
}

/// docs/simulation.md describes each.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Kind {
    Crash,
    Restart,
    Freeze,
    FreezeOnClaim,
    ClockJump,
    StartWithWrongClock,

    BrokerDown,
    LostMessages,
    DuplicatedMessages,
    LostConfirms,
    LostHints,
    PurgedQueues,
    WipedBroker,

    StoreDown,
    StoreThrottles,
    LostStoreReplies,
    LateStoreRequests,

    RetryAfter,
    Quota,
    Outage,
    Hang,
    WrongReplies,
    GraphThrottles,
    GraphOutage,
    LostDeltaTokens,
}

/// What a fault strikes.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Domain {
    Process,
    Clock,
    Broker,
    Store,
    MetricApi,
    Graph,
}

impl Kind {
    pub fn domain(self) -> Domain {
        use Kind::*;
        match self {
            Crash | Restart | Freeze | FreezeOnClaim => Domain::Process,
            ClockJump | StartWithWrongClock => Domain::Clock,
            BrokerDown | LostMessages | DuplicatedMessages | LostConfirms | LostHints | PurgedQueues
            | WipedBroker => Domain::Broker,
            StoreDown | StoreThrottles | LostStoreReplies | LateStoreRequests => Domain::Store,
            RetryAfter | Quota | Outage | Hang | WrongReplies => Domain::MetricApi,
            GraphThrottles | GraphOutage | LostDeltaTokens => Domain::Graph,
        }
    }
}

impl History {
    pub(super) fn new(is_verbose: bool) -> Self {
        Self { is_verbose, ..Self::default() }
    }

    pub fn digest(&self) -> u64 {
        self.digest.finish()
    }

    /// The faults that were in force at some time from `from` to `to`.
    pub fn faults_in(&self, from: Timestamp, to: Timestamp) -> impl Iterator<Item = &Fault> {
        self.faults.iter().filter(move |fault| fault.began <= to && fault.ended.is_none_or(|end| from <= end))
    }

    /// Adds to the digest an event that is not kept.
    pub(super) fn note(&mut self, event: impl Hash) {
        event.hash(&mut self.digest);
    }

    pub(super) fn add_call(&mut self, call: Call) -> usize {
        self.note(&call);
        self.show(call.at, call.process, format_args!("calls {}", call.target));
        self.calls.push(call);
        self.calls.len() - 1
    }

    pub(super) fn add_answer(&mut self, call: usize, answer: Answer) {
        self.note(&answer);
        if answer.status >= 400 {
            let Call { process, target, .. } = &self.calls[call];
            self.show(answer.at, process, format_args!("gets {} from {target}", answer.status));
        }
        self.calls[call].answer = Some(answer);
    }

    pub(super) fn add_write(&mut self, write: Write) {
        self.note((write.at, write.process, &write.item));
        self.writes.push(write);
    }

    pub(super) fn add_line(&mut self, line: Line) {
        self.note(&line);
        let id = line.correlation_id.as_ref().map(|id| format!(" [cid={id}]")).unwrap_or_default();
        self.show(line.at, line.process, format_args!("{}{id}", line.text));
        self.lines.push(line);
    }

    pub(super) fn add_fault(&mut self, fault: Fault) -> usize {
        self.note(&fault);
        self.show(fault.began, fault.target, format_args!("FAULT {:?} begins", fault.kind));
        self.faults.push(fault);
        self.faults.len() - 1
    }

    pub(super) fn end_fault(&mut self, index: usize, now: Timestamp) {
        self.faults[index].ended = Some(now);
        let Fault { kind, target, .. } = self.faults[index];
        self.show(now, target, format_args!("FAULT {kind:?} ends"));
    }

    pub(super) fn add_failure(&mut self, failure: String) {
        println!("{failure}");
        self.failures.push(failure);
    }

    fn show(&self, at: Timestamp, who: &str, what: fmt::Arguments<'_>) {
        if self.is_verbose {
            println!("{at:.3} {who} {what}");
        }
    }
}

impl Call {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name).map(String::as_str)
    }

    pub fn status(&self) -> Option<u16> {
        self.answer.as_ref().map(|answer| answer.status)
    }
}

impl Write {
    pub fn is_point(&self) -> bool {
        self.item.get("metricName").is_some()
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?} of {} from {:.3}", self.kind, self.target, self.began)?;
        self.ended.map_or(Ok(()), |ended| write!(f, " for {:#}", self.began.duration_until(ended)))
    }
}
