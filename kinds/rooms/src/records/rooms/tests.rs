use super::*;

const LEASE: Duration = Duration::from_secs(30);

fn at(second: i64) -> Timestamp {
    Timestamp::from_second(1_800_000_000 + second).unwrap()
}

fn ask(second: i64) -> ClaimRequest {
    ClaimRequest { at: at(second), full: false, by_hand: false }
}

fn room() -> Room {
    Room::new("fuji@acme.example".parse().unwrap())
}

fn granted(claim: Claim) -> u64 {
    let Claim::Granted(token) = claim else { panic!("{claim:?}") };
    token
}

/// A room whose last fresh round began at 0, and whose last round began at 100.
fn synced_room() -> Room {
    let synced = Synced {
        at: at(100),
        snapshot: Snapshot::default(),
        delta_link: None,
        window: at(0)..at(1),
        opened_at: at(0),
        basis: String::new(),
    };
    Room { synced: Some(synced), ..room() }
}

#[test]
fn a_request_is_served_only_by_a_round_that_began_after_it() {
    assert_eq!(synced_room().claim(ask(99), at(200), LEASE), Claim::Merged);
    granted(synced_room().claim(ask(101), at(200), LEASE));
}

#[test]
fn a_request_for_a_full_round_is_not_served_by_an_ordinary_one() {
    granted(synced_room().claim(ClaimRequest { full: true, ..ask(99) }, at(200), LEASE));
    assert_eq!(synced_room().claim(ClaimRequest { full: true, ..ask(-1) }, at(200), LEASE), Claim::Merged);
}

#[test]
fn the_job_of_a_crashed_worker_is_not_merged_into_its_own_claim() {
    let mut room = room();
    granted(room.claim(ask(5), at(10), LEASE));

    assert_eq!(room.claim(ask(4), at(11), LEASE), Claim::Merged);
    assert_eq!(room.claim(ask(5), at(11), LEASE), Claim::Busy);
    granted(room.claim(ask(5), at(40), LEASE));
}

#[test]
fn a_claim_ends_with_its_lease_whether_or_not_another_follows() {
    let mut room = room();
    let first = granted(room.claim(ask(0), at(0), LEASE));
    assert!(room.is_held_by(first, at(29)) && !room.is_held_by(first, at(30)));

    let second = granted(room.claim(ask(1), at(30), LEASE));
    // Not even by a clock that stood still.
    assert!(second > first && !room.is_held_by(first, at(29)));
}

#[test]
fn a_job_dated_in_the_future_does_not_swallow_the_jobs_until_then() {
    let mut room = room();
    granted(room.claim(ask(9000), at(0), LEASE));
    granted(room.claim(ask(50), at(50), LEASE));
}
