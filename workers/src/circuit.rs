//! Tells an outage from a bad job, for each *subject* (what a call is about) and for the queue as a whole.
//!
//! While a circuit is open, only a probe now and then reaches the upstream, and failures cost no
//! attempts. Only a job's first failure counts towards opening one. So a job that fails again and again
//! among healthy ones still runs out of attempts, as it should. A quiet lane has too few jobs for that to
//! tell, so a job's last attempt opens the circuit unless something shows that the upstream is up.
//!
//! A run of permanent refusals opens a circuit too, once a control call has shown that the whole subject is refused.

use std::{
    collections::{BTreeMap, HashSet},
    time::Duration,
};

use jiff::Timestamp;
use paceline_messages::{Queue, Reason};
use paceline_store::processes::OpenCircuit;

use crate::rejections::Rejections;

/// A circuit opens after this many failures in a row…
const RUN: u32 = 5;
/// …or after two that are this far apart, which is how an outage looks on a quiet lane.
const SLOW_RUN: Duration = Duration::from_secs(3);
const PROBE_EVERY: std::ops::RangeInclusive<Duration> = Duration::from_secs(1)..=Duration::from_secs(15);
/// A refusal seldom ends by itself, and an edit of the config starts the lane afresh.
const PROBE_REFUSED_EVERY: Duration = Duration::from_mins(3);
/// A circuit that nothing has probed for this long is no longer reported, so that it is sent work again.
pub const REPORTED_FOR: Duration = Duration::from_mins(6);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Admission {
    Call,
    Probe,
    /// Ask again after this long.
    Refused(Duration),
}

/// What a job found out.
#[derive(Debug, Clone, Copy)]
pub enum Evidence<'a> {
    Up,
    Down { weight: Weight, cause: &'a str },
    Nothing,
}

/// How much a failure says about the upstream.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Weight {
    /// The job has failed before, so the fault may well be its own.
    Repeated,
    First,
    /// The upstream denies access. It weighs as a first failure, and only a person can end it.
    Denial,
    /// Nothing has succeeded for as long as a job's attempts last.
    Outage,
    /// The upstream refuses the whole subject, for this reason.
    Refusal(Reason),
}

/// How much of the queue to consume.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Flow {
    Running,
    Probing,
    Stopped,
}

#[derive(Debug)]
pub struct Circuits {
    subject_count: usize,
    subjects: BTreeMap<String, Circuit>,
    /// The run of failures over all subjects. It opens only once every one of them is in `failing`.
    whole: Option<Circuit>,
    failing: HashSet<String>,
    /// The subject of the latest success and its time, unless that subject has failed since.
    last_success: Option<(String, Timestamp)>,
    pub rejections: Rejections,
}

#[derive(Debug)]
struct Circuit {
    failures: u32,
    first: Timestamp,
    latest: Timestamp,
    cause: String,
    refusal: Option<Reason>,
    is_denied: bool,
    open: bool,
    probing: bool,
}

impl Circuit {
    fn new(now: Timestamp) -> Self {
        Self {
            failures: 0,
            first: now,
            latest: now,
            cause: String::new(),
            refusal: None,
            is_denied: false,
            open: false,
            probing: false,
        }
    }

    fn age(&self) -> Duration {
        self.latest.duration_since(self.first).unsigned_abs()
    }

    fn fail(&mut self, weight: Weight, may_open: bool, cause: &str, now: Timestamp) {
        if weight != Weight::Repeated || self.open {
            self.failures += 1;
            self.latest = now;
            cause.clone_into(&mut self.cause);
            self.refusal = if let Weight::Refusal(reason) = weight { Some(reason) } else { None };
            self.is_denied = weight == Weight::Denial;
            let is_run = self.failures >= RUN || self.failures >= 2 && self.age() >= SLOW_RUN;
            self.open |= may_open && (is_run || weight == Weight::Outage || self.refusal.is_some());
        }
    }

    fn is_probe_due(&self, now: Timestamp) -> bool {
        let longest = if self.refusal.is_some() { PROBE_REFUSED_EVERY } else { *PROBE_EVERY.end() };
        !self.probing && now >= self.latest + (self.age() / 2).clamp(*PROBE_EVERY.start(), longest)
    }

    fn is_reported(&self, now: Timestamp) -> bool {
        let rest = if self.refusal.is_some() { PROBE_REFUSED_EVERY } else { Duration::ZERO };
        self.open && now < self.latest + rest + REPORTED_FOR
    }

    /// Whether a call may go out as the probe.
    fn take_probe(&mut self, now: Timestamp) -> bool {
        let is_due = self.is_probe_due(now);
        self.probing |= is_due;
        is_due
    }

    /// The longer the outage, the less often its jobs are delivered again.
    fn wait(&self) -> Duration {
        (self.age() / 4).max(*PROBE_EVERY.start())
    }
}

impl Circuits {
    pub fn new(subject_count: usize) -> Self {
        Self {
            subject_count,
            subjects: BTreeMap::new(),
            whole: None,
            failing: HashSet::new(),
            last_success: None,
            rejections: Rejections::default(),
        }
    }

    pub fn flow(&self, now: Timestamp) -> Flow {
        match self.whole.as_ref().filter(|whole| whole.open) {
            None => Flow::Running,
            Some(whole) if whole.probing || whole.is_probe_due(now) => Flow::Probing,
            Some(_) => Flow::Stopped,
        }
    }

    pub fn admit(&mut self, subject: &str, now: Timestamp) -> Admission {
        match self.governing(subject).map(|circuit| circuit.take_probe(now)) {
            None => Admission::Call,
            Some(true) => Admission::Probe,
            Some(false) => Admission::Refused(self.wait(subject).unwrap_or_default()),
        }
    }

    /// How long a job for `subject` should stay away, or `None` if its circuit is closed.
    pub fn wait(&self, subject: &str) -> Option<Duration> {
        if self.whole.as_ref().is_some_and(|whole| whole.open) {
            // The queue is not being consumed, so the job can do its waiting there.
            return Some(Duration::ZERO);
        }
        self.subjects.get(subject).filter(|circuit| circuit.open).map(Circuit::wait)
    }

    pub fn record(&mut self, subject: &str, was_probe: bool, evidence: Evidence<'_>, now: Timestamp) {
        if was_probe {
            self.subjects
                .get_mut(subject)
                .into_iter()
                .chain(&mut self.whole)
                .for_each(|circuit| circuit.probing = false);
        }
        match evidence {
            Evidence::Up => {
                self.close(subject);
                let (last, at) = self.last_success.get_or_insert_default();
                subject.clone_into(last);
                *at = now;
            }
            Evidence::Down { weight, cause } => {
                self.last_success.take_if(|(last, _)| last == subject);
                if weight != Weight::Repeated {
                    self.failing.insert(subject.to_owned());
                    self.subjects.entry(subject.to_owned()).or_insert_with(|| Circuit::new(now));
                    self.whole.get_or_insert_with(|| Circuit::new(now));
                }
                let all_failing = self.failing.len() >= self.subject_count;
                self.subjects
                    .get_mut(subject)
                    .into_iter()
                    .for_each(|circuit| circuit.fail(weight, true, cause, now));
                self.whole.iter_mut().for_each(|whole| whole.fail(weight, all_failing, cause, now));
            }
            Evidence::Nothing => {}
        }
    }

    /// Whether `subject` has succeeded after `time`, and not failed since.
    pub fn has_succeeded(&self, subject: &str, time: Timestamp) -> bool {
        self.last_success.as_ref().is_some_and(|(last, at)| last == subject && *at > time)
    }

    /// `subject` works, as this replica or another has found.
    pub fn close(&mut self, subject: &str) {
        if self.whole.take().is_some_and(|whole| whole.open) {
            self.subjects.clear();
        }
        self.subjects.remove(subject);
        self.failing.clear();
    }

    pub fn report(&self, queue: &Queue, now: Timestamp) -> Vec<OpenCircuit> {
        let describe = |subject: Option<&String>, circuit: &Circuit| {
            let open = || OpenCircuit {
                queue: queue.clone(),
                subject: subject.cloned(),
                since: circuit.first,
                cause: circuit.cause.clone(),
                refusal: circuit
                    .refusal
                    .or(circuit.is_denied.then_some(Reason::Denied))
                    .map(|reason| reason.to_string()),
            };
            circuit.is_reported(now).then(open)
        };
        match self.whole.as_ref().and_then(|whole| describe(None, whole)) {
            Some(whole) => vec![whole],
            None => self
                .subjects
                .iter()
                .filter_map(|(subject, circuit)| describe(Some(subject), circuit))
                .collect(),
        }
    }

    fn governing(&mut self, subject: &str) -> Option<&mut Circuit> {
        self.whole.iter_mut().chain(self.subjects.get_mut(subject)).find(|circuit| circuit.open)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const FIRST: Evidence = Evidence::Down { weight: Weight::First, cause: "503" };
    const AGAIN: Evidence = Evidence::Down { weight: Weight::Repeated, cause: "503" };

    fn at(second: i64) -> Timestamp {
        Timestamp::from_second(second).unwrap()
    }

    fn after_failures(subject_count: usize, subjects: &[&str]) -> Circuits {
        let mut circuits = Circuits::new(subject_count);
        subjects.iter().cycle().take(10).for_each(|subject| circuits.record(subject, false, FIRST, at(0)));
        circuits
    }

    #[test]
    fn one_bad_series_does_not_close_the_lane_to_the_others() {
        let mut circuits = after_failures(2, &["bad"]);
        assert!(matches!(circuits.admit("bad", at(0)), Admission::Refused(_)));
        assert_eq!((circuits.admit("good", at(0)), circuits.flow(at(0))), (Admission::Call, Flow::Running));
    }

    #[test]
    fn an_outage_gets_one_probe_at_a_time_and_a_good_one_ends_it() {
        let mut circuits = after_failures(2, &["a", "b"]);
        assert_eq!((circuits.flow(at(0)), circuits.flow(at(1))), (Flow::Stopped, Flow::Probing));
        assert_eq!(circuits.admit("a", at(1)), Admission::Probe);
        assert!(matches!(circuits.admit("b", at(9)), Admission::Refused(_)));

        circuits.record("a", true, AGAIN, at(10));
        assert_eq!(circuits.flow(at(14)), Flow::Stopped);
        assert_eq!(circuits.admit("b", at(15)), Admission::Probe);
        circuits.record("b", true, Evidence::Up, at(15));
        assert_eq!((circuits.admit("a", at(15)), circuits.flow(at(15))), (Admission::Call, Flow::Running));
    }

    #[test]
    fn a_probe_that_learns_nothing_gives_way_to_the_next() {
        let mut circuits = after_failures(1, &["a"]);
        assert_eq!(circuits.admit("a", at(1)), Admission::Probe);
        circuits.record("a", true, Evidence::Nothing, at(1));
        assert_eq!(circuits.admit("a", at(1)), Admission::Probe);
    }

    #[test]
    fn one_job_that_keeps_failing_opens_nothing_but_a_second_job_does() {
        let mut circuits = Circuits::new(1);
        circuits.record("a", false, FIRST, at(0));
        (1..20).for_each(|second| circuits.record("a", false, AGAIN, at(second)));
        assert_eq!(circuits.wait("a"), None);
        circuits.record("a", false, FIRST, at(20));
        assert_eq!(circuits.flow(at(20)), Flow::Stopped);
    }
}
