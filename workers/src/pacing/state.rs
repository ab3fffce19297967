//! One replica's view of a budget, and every decision that follows from it: who gets a permit now, and
//! what to ask of the store next. Time is passed in, and nothing here waits or does I/O.

use std::{collections::VecDeque, num::NonZeroU32, time::Duration};

use fastrand::Rng;
use governor::{
    Quota, RateLimiter,
    middleware::NoOpMiddleware,
    state::{InMemoryState, NotKeyed},
};
use jiff::{SignedDuration, Timestamp};
use paceline_config::Budget;
use paceline_messages::{Priority, Queue, Reason};
use paceline_store::StoreError;
use tokio::sync::oneshot;

use super::{
    Grant, RuntimeClock,
    budgets::{BudgetRecord, Claim},
    meter::Meter,
    throttle::Throttle,
    waiters::{Answer, Waiters},
};
use crate::{Outcome, retry};

const fn millis(count: i64) -> SignedDuration {
    SignedDuration::from_millis(count)
}

/// Live work reserves this much of the budget's time at once, and up to `LIVE_REACH` ahead.
const LIVE_BATCH: SignedDuration = millis(200);
const LIVE_REACH: SignedDuration = millis(1000);
/// No reservation reaches this far ahead, unless it was made by a wrong clock.
const IMPLAUSIBLE: SignedDuration = millis(5000);
/// Backfill reserves only this much, and only this far ahead, so a live job never queues behind much of it.
const BACKFILL_REACH: SignedDuration = millis(25);
/// A permit expires this long after it could last have been used. Otherwise a stalled worker would burst on waking.
const LAPSE: SignedDuration = millis(40);
/// While busy, the record is reread this often, in case a hint was lost…
const REREAD: SignedDuration = millis(1000);
/// …and no call starts on a view that is older than this.
const STALE: SignedDuration = millis(2000);
/// Jobs wait in the worker through a pause up to this long. For a longer one they go back to their queue.
const SHORT_PAUSE: SignedDuration = millis(3000);
/// A `Retry-After` beyond this is taken for a mistake.
pub const LONGEST_PAUSE: Duration = Duration::from_hours(24);

/// What the driver should do next.
#[derive(Debug)]
pub enum Step {
    Send(StoreRequest),
    /// Sleep until this time, or until the state changes.
    Sleep(Option<Timestamp>),
}

#[derive(Debug)]
pub enum StoreRequest {
    Read,
    Claim(Reservation),
    ReportThrottle { seen: u64, throttle: Throttle },
    ReportAccepted { episode: u64, share: f64 },
}

#[derive(Debug, Clone, Copy)]
pub struct Reservation {
    pub claim: Claim,
    count: i32,
    interval: SignedDuration,
    /// How long after its instant a permit may be used.
    validity: SignedDuration,
}

type Spacer = RateLimiter<NotKeyed, InMemoryState, RuntimeClock, NoOpMiddleware<Duration>>;

struct Permit {
    at: Timestamp,
    lapses: Timestamp,
}

impl Permit {
    /// One that was reserved before the clock was set back is void: the fleet has given its instant to another.
    fn is_valid(&self, now: Timestamp) -> bool {
        (self.at - IMPLAUSIBLE..=self.lapses).contains(&now)
    }
}

pub struct LimiterState {
    budget: Budget,
    pub record: BudgetRecord,
    /// When the request that gave `record` was sent, and when it was answered.
    read: Option<(Timestamp, Timestamp)>,
    /// When a hint last said that the record had changed.
    invalidated_at: Timestamp,
    failure: Option<(Timestamp, StoreError)>,
    round_trip: SignedDuration,
    /// A throttling that is not in the store yet, and the episode in which its call began.
    unreported: Option<(u64, Throttle)>,
    used_at: Timestamp,
    /// After losing a race for the budget, backfill makes no claim until this, so that replicas do not all poll it.
    yield_until: Timestamp,
    permits: VecDeque<Permit>,
    /// Keeps permits that fell due during a stall from leaving all at once.
    spacer: Option<Spacer>,
    waiters: Waiters,
    meter: Meter,
    /// The latest episode in which a call of this replica succeeded.
    served_in: Option<u64>,
    jitter: Rng,
}

impl LimiterState {
    pub fn new(budget: Budget, seed: u64) -> Self {
        Self {
            spacer: spacer(&budget),
            budget,
            record: BudgetRecord::default(),
            read: None,
            invalidated_at: Timestamp::UNIX_EPOCH,
            failure: None,
            round_trip: SignedDuration::ZERO,
            unreported: None,
            used_at: Timestamp::UNIX_EPOCH,
            yield_until: Timestamp::UNIX_EPOCH,
            permits: VecDeque::new(),
            waiters: Waiters::default(),
            meter: Meter::default(),
            served_in: None,
            jitter: Rng::with_seed(seed),
        }
    }

    pub fn enqueue(
        &mut self,
        queue: &Queue,
        priority: Priority,
        now: Timestamp,
    ) -> oneshot::Receiver<Answer> {
        self.used_at = now;
        self.waiters.push(queue, priority)
    }

    pub fn accepted(&mut self, grant: Grant, now: Timestamp) {
        self.served_in = self.served_in.max(Some(grant.episode));
        match self.record.episode.checked_sub(grant.episode) {
            Some(0) => self.meter.succeeded(now),
            Some(1) => self.meter.succeeded_late(),
            _ => {}
        }
    }

    /// The latest episode in which a call is known to have succeeded, on any replica.
    pub fn last_served(&self) -> Option<u64> {
        let reported = self.record.throttle.as_ref().filter(|throttle| throttle.accepted > 0.0);
        self.served_in.max(reported.and(self.record.episode.checked_sub(1)))
    }

    pub fn throttled(
        &mut self,
        grant: Option<Grant>,
        retry_after: Option<Duration>,
        now: Timestamp,
    ) -> Timestamp {
        let previous = self.record.throttle.as_ref();
        let in_a_row =
            previous.filter(|_| self.meter.is_empty()).map_or(0, |throttle| throttle.failed_pauses() + 1);
        let wait = retry_after.unwrap_or_else(|| retry::backoff(in_a_row + 1, self.jitter.f64()));
        if wait > LONGEST_PAUSE {
            tracing::warn!(
                asked_s = wait.as_secs(),
                "capped an absurd Retry-After at 24 hours; `paceline resume --lift-throttle` ends it"
            );
        }
        let throttle = Throttle::new(previous, self.rate(now), now, wait.min(LONGEST_PAUSE));
        let until = throttle.asked_until();
        if self.unreported.as_ref().is_none_or(|(_, other)| other.until_ms < throttle.until_ms) {
            self.unreported = Some((grant.map_or(self.record.episode, |grant| grant.episode), throttle));
        }
        until
    }

    /// Stops all calls until the record has been read again.
    pub fn invalidate(&mut self, now: Timestamp) {
        self.invalidated_at = now;
    }

    pub fn is_open(&self, now: Timestamp) -> bool {
        self.read.is_some()
            && self.failure.is_none()
            && self.paused_until(now).is_none_or(|end| end <= now + SHORT_PAUSE)
    }

    pub fn batch(&self, now: Timestamp) -> usize {
        self.rate(now).map_or(0, |rate| (rate * LIVE_BATCH.as_secs_f64()) as usize)
    }

    /// Gives waiting jobs the permits that are due, or turns them away. Returns when to call it again.
    pub fn grant_due(&mut self, now: Timestamp) -> Option<Timestamp> {
        if let Some((_, error)) = &self.failure {
            self.waiters.answer_all(&Err(error.clone().into()));
            return None;
        }
        if let Some(end) = self.paused_until(now) {
            self.permits.clear();
            if self.is_open(now) {
                return Some(end);
            }
            self.waiters.answer_all(&Err(Outcome::hand_back(
                Reason::Throttled,
                format_args!("the lane is paused until {end:.3}"),
            )));
            return Some(end - SHORT_PAUSE);
        }
        if !self.read.is_some_and(|(sent, answered)| sent >= self.invalidated_at && now < answered + STALE) {
            return None;
        }
        let grant = Ok(Grant { episode: self.record.episode });
        if self.rate(now).is_none() {
            self.waiters.answer_all(&grant);
        }
        while let Some(permit) = self.permits.front().filter(|_| !self.waiters.is_empty()) {
            if permit.is_valid(now) {
                if now < permit.at {
                    return Some(permit.at);
                }
                if self.spacer.as_ref().is_some_and(|spacer| spacer.check().is_err()) {
                    return Some(now + millis(1));
                }
                self.waiters.answer_next(&grant);
            }
            self.permits.pop_front();
        }
        None
    }

    pub fn next_step(&mut self, now: Timestamp) -> Step {
        if let Some(again) = self.failure.as_ref().map(|(at, _)| *at + REREAD).filter(|again| *again > now) {
            return Step::Sleep(Some(again));
        }
        if let Some((seen, throttle)) = self.unreported.clone() {
            return Step::Send(StoreRequest::ReportThrottle { seen, throttle });
        }
        if self.meter.unreported > 0.0 {
            return Step::Send(StoreRequest::ReportAccepted {
                episode: self.record.episode,
                share: std::mem::take(&mut self.meter.unreported),
            });
        }
        let Some((sent, answered)) = self.read.filter(|_| self.failure.is_none()) else {
            return Step::Send(StoreRequest::Read);
        };
        let claim_at = match self.reservation(now) {
            Some((at, reservation)) if at <= now => return Step::Send(StoreRequest::Claim(reservation)),
            other => other.map(|(at, _)| at),
        };
        let pause = self.record.throttle.as_ref().filter(|throttle| throttle.pause_end() > now);
        let read_at = match pause {
            // A replica that has made calls must learn of a new episode, to add its share.
            _ if sent < self.invalidated_at
                && (pause.is_some() || !self.waiters.is_empty() || !self.meter.is_empty()) =>
            {
                Some(now)
            }
            // The pause is stretched only until some replica reports a success, so look once the plain one ends.
            Some(throttle) if sent < throttle.asked_until() => {
                Some(throttle.asked_until().min(answered + REREAD * 5))
            }
            Some(_) => Some(answered + REREAD),
            None => (!self.waiters.is_empty() || self.used_at > answered + REREAD).then(|| answered + REREAD),
        };
        match read_at {
            Some(at) if at <= now => Step::Send(StoreRequest::Read),
            _ => Step::Sleep([claim_at, read_at, self.paused_until(now)].into_iter().flatten().min()),
        }
    }

    /// Applies the store's reply to a request that was sent at `sent`.
    pub fn apply_reply(
        &mut self,
        request: &StoreRequest,
        answer: Result<(BudgetRecord, bool), StoreError>,
        sent: Timestamp,
        now: Timestamp,
    ) {
        let (record, applied) = match answer {
            Ok(answer) => answer,
            Err(error) => return self.failure = Some((now, error)),
        };
        if self.read.is_some() && record.episode != self.record.episode {
            self.meter.end_episode(record.throttle.as_ref().map_or(now, Throttle::began));
            self.permits.clear();
        }
        self.round_trip =
            (self.round_trip * 3 + now.duration_since(sent).clamp(SignedDuration::ZERO, STALE)) / 4;
        (self.record, self.read, self.failure) = (record, Some((sent, now)), None);
        match request {
            StoreRequest::Claim(Reservation { claim, count, interval, validity }) if applied => {
                let instants =
                    (0..*count).map(|index| self.record.next_free() - claim.length + *interval * index);
                self.permits.extend(instants.map(|at| Permit { at, lapses: at + *validity }));
            }
            StoreRequest::Claim(reservation) if self.record.next_free() > reservation.claim.latest => {
                self.yield_until = now + millis(self.jitter.i64(0..150));
            }
            StoreRequest::ReportThrottle { throttle, .. } => {
                self.unreported.take_if(|(_, pending)| pending == throttle);
            }
            _ => {}
        }
    }

    /// The permits that the waiting jobs lack, and from when they may be asked for.
    fn reservation(&mut self, now: Timestamp) -> Option<(Timestamp, Reservation)> {
        let rate = self.rate(now).filter(|_| self.paused_until(now).is_none())?;
        self.waiters.prune();
        self.permits.retain(|permit| permit.is_valid(now));
        let (live, reserved) = (self.waiters.count(Priority::Live), self.permits.len());
        let (lacking, batch, reach, not_before) = if live > reserved {
            (live - reserved, LIVE_BATCH, LIVE_REACH, now)
        } else {
            let lacking = (live + self.waiters.count(Priority::Backfill)).saturating_sub(reserved);
            (lacking, BACKFILL_REACH, BACKFILL_REACH, self.yield_until)
        };
        if lacking == 0 {
            return None;
        }
        let interval = SignedDuration::from_micros((1e6 / rate).ceil() as i64);
        let count = lacking.min((rate * batch.as_secs_f64()).ceil() as usize) as i32;
        // An idle budget has `burst` permits to give at once, which is the same as starting in the past.
        let credit = interval * (self.budget.burst_at(rate).min(100_000) as i32 - 1);
        let arrival = now + self.round_trip;
        let claim = Claim {
            earliest: arrival - credit,
            latest: arrival + reach,
            length: interval * count,
            implausible: arrival + interval * 2 + IMPLAUSIBLE,
        };
        // Ask for the next run just before this one is used up, and once the budget is within reach.
        let used_up = self.permits.back().map(|last| last.at - BACKFILL_REACH - self.round_trip);
        let within_reach =
            (!claim.finds_idle(&self.record)).then(|| self.record.next_free() - reach - self.round_trip);
        let at = used_up.into_iter().chain(within_reach).fold(not_before, Timestamp::max);
        Some((at, Reservation { claim, count, interval, validity: credit + LAPSE.max(interval / 4) }))
    }

    fn rate(&self, now: Timestamp) -> Option<f64> {
        self.record.rate(&self.budget, now)
    }

    fn paused_until(&self, now: Timestamp) -> Option<Timestamp> {
        let unreported =
            self.unreported.as_ref().map(|(_, throttle)| throttle.asked_until()).filter(|end| *end > now);
        self.record.paused_until(now).max(unreported)
    }
}

fn spacer(budget: &Budget) -> Option<Spacer> {
    let rate = budget.rate?.per_second();
    // Timers fire a millisecond or two late, and without an allowance for that the lane would run below its rate.
    let burst = NonZeroU32::new(budget.burst_at(rate).min(100_000) + (rate * 0.003).ceil() as u32)?;
    let quota = Quota::with_period(Duration::from_secs_f64(1.0 / rate))?.allow_burst(burst);
    Some(RateLimiter::direct_with_clock(quota, RuntimeClock::default()))
}

#[cfg(test)]
#[path = "state_tests.rs"]
mod tests;
