//! Several limiter states against one simulated budget item and upstream, in simulated time.

use super::*;

const START: Timestamp = Timestamp::constant(1_800_000_000, 0);

struct Replica {
    state: LimiterState,
    jobs: Vec<oneshot::Receiver<Answer>>,
    in_flight: Option<(StoreRequest, Timestamp)>,
}

/// What the store's conditional updates do.
fn apply(record: &mut BudgetRecord, known: &BudgetRecord, request: &StoreRequest) -> bool {
    match request {
        StoreRequest::Claim(Reservation { claim, .. })
            if claim.finds_idle(known)
                && (record.next_free() < claim.earliest || record.next_free() == known.next_free()) =>
        {
            record.next_free_us = (claim.earliest + claim.length).as_microsecond();
        }
        StoreRequest::Claim(Reservation { claim, .. })
            if !claim.finds_idle(known) && (claim.earliest..=claim.latest).contains(&record.next_free()) =>
        {
            record.next_free_us += claim.length.as_micros() as i64;
        }
        StoreRequest::ReportThrottle { seen, throttle } if *seen == record.episode => {
            (record.episode, record.throttle) = (seen + 1, Some(throttle.clone()));
        }
        StoreRequest::ReportAccepted { episode, share } if *episode == record.episode => {
            record.throttle.as_mut().unwrap().accepted += share
        }
        _ => return false,
    }
    true
}

/// Drains an endless backlog, and returns each call's millisecond and whether it was accepted.
fn simulate(
    rate: Option<&str>,
    replicas: usize,
    priority: Priority,
    seconds: i64,
    quota: usize,
) -> Vec<(i64, bool)> {
    let budget = Budget { name: "b".into(), rate: rate.map(|rate| rate.parse().unwrap()), burst: None };
    let new_replica = |_| Replica {
        state: LimiterState { spacer: None, ..LimiterState::new(budget.clone(), 7) },
        jobs: Vec::new(),
        in_flight: None,
    };
    let mut replicas: Vec<_> = (0..replicas).map(new_replica).collect();
    let (queue, mut record, mut calls) =
        ("a.rooms".parse().unwrap(), BudgetRecord::default(), Vec::<(i64, bool)>::new());
    for ms in (0..seconds * 1000).step_by(2) {
        let (now, episode) =
            (START + millis(ms) + SignedDuration::from_micros(ms * 37 % 997), record.episode);
        for Replica { state, jobs, in_flight } in &mut replicas {
            if jobs.len() < 16 {
                jobs.push(state.enqueue(&queue, priority, now));
            }
            if let Some((request, sent)) = in_flight.take_if(|(_, sent)| now >= *sent + millis(5)) {
                let applied = apply(&mut record, &state.record, &request);
                state.apply_reply(&request, Ok((record.clone(), applied)), sent, now);
            }
            state.grant_due(now);
            for answer in
                jobs.extract_if(.., |job| !job.is_empty()).filter_map(|mut job| job.try_recv().unwrap().ok())
            {
                let accepted =
                    calls.iter().rev().take_while(|(at, _)| at / 1000 == ms / 1000).count() < quota;
                calls.push((ms, accepted));
                if accepted {
                    state.accepted(answer, now);
                } else {
                    state.throttled(Some(answer), Some(Duration::from_secs(1)), now);
                }
            }
            if in_flight.is_none()
                && let Step::Send(request) = state.next_step(now)
            {
                *in_flight = Some((request, now));
            }
        }
        if record.episode != episode {
            replicas.iter_mut().for_each(|replica| replica.state.invalidate(now));
        }
    }
    calls
}

#[test]
fn a_rate_is_reached_and_never_passed_at_any_replica_count() {
    for (replicas, priority) in
        [(1, Priority::Live), (8, Priority::Live), (1, Priority::Backfill), (8, Priority::Backfill)]
    {
        let calls = simulate(Some("200/s"), replicas, priority, 5, usize::MAX);
        let busiest = (0..calls.len())
            .map(|i| calls[i..].partition_point(|(at, _)| *at < calls[i].0 + 1000))
            .max()
            .unwrap();
        assert!(
            calls.len() >= 980 && busiest <= 230,
            "{replicas} {priority:?}: {} calls, {busiest} in a second",
            calls.len()
        );
    }
}

#[test]
fn a_slow_rate_is_exact_over_many_replicas() {
    let calls = simulate(Some("30/min"), 8, Priority::Backfill, 19, usize::MAX);
    assert_eq!(calls.len(), 10);
    assert!(calls.windows(2).all(|pair| (1990..2010).contains(&(pair[1].0 - pair[0].0))), "{calls:?}");
}

#[test]
fn an_unknown_limit_is_found_and_mostly_used() {
    let calls = simulate(None, 3, Priority::Live, 80, 100);
    let settled: Vec<_> = calls.iter().filter(|(at, _)| *at >= 20_000).collect();
    let accepted = settled.iter().filter(|(_, accepted)| *accepted).count();
    assert!(
        accepted >= 80 * 60 && (settled.len() - accepted) * 100 < settled.len(),
        "{accepted} of {}",
        settled.len()
    );
}

#[test]
fn permits_lapse_in_a_stall_and_an_absurd_pause_is_capped() {
    let mut state =
        LimiterState::new(Budget { name: "b".into(), rate: "100/s".parse().ok(), burst: None }, 7);
    let jobs: Vec<_> =
        (0..20).map(|_| state.enqueue(&"a.rooms".parse().unwrap(), Priority::Live, START)).collect();
    let mut record = BudgetRecord::default();
    while let Step::Send(request) = state.next_step(START) {
        let applied = apply(&mut record, &state.record, &request);
        state.apply_reply(&request, Ok((record.clone(), applied)), START, START);
    }
    assert_eq!(state.permits.len(), 20);
    state.grant_due(START + millis(500));
    assert!(jobs.iter().all(oneshot::Receiver::is_empty));

    assert_eq!(state.throttled(None, Some(Duration::MAX), START).as_second(), START.as_second() + 86_400);
    assert!(!state.is_open(START));
}

#[test]
fn a_permit_that_was_reserved_before_the_clock_was_set_back_is_never_used() {
    let budget = Budget { name: "b".into(), rate: Some("2/s".parse().unwrap()), burst: None };
    let mut state = LimiterState { spacer: None, ..LimiterState::new(budget, 7) };
    let reserved = START + millis(30_000);
    state.apply_reply(&StoreRequest::Read, Ok((BudgetRecord::default(), true)), reserved, reserved);
    state.permits.push_back(Permit { at: reserved, lapses: reserved + LAPSE });
    let job = state.enqueue(&"a.rooms".parse().unwrap(), Priority::Live, START);

    state.grant_due(START);
    state.grant_due(reserved);
    assert!(job.is_empty());
}
