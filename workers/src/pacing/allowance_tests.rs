//! The allowance's decisions, for a budget with a live call every five seconds.

use super::*;

fn at(second: i64) -> Timestamp {
    Timestamp::from_second(1_800_000_000 + second).unwrap()
}

fn live(from: Timestamp, to: Timestamp) -> u64 {
    (to.as_second() / 5 - from.as_second() / 5) as u64
}

/// Takes all that there is. `None` if nothing limits it.
fn drain(allowance: &mut Allowance, second: i64) -> Option<u64> {
    let mut total = 0;
    loop {
        match allowance.take(50, at(second)) {
            Share::Unlimited => return None,
            Share::Calls { count, .. } => total += count,
            Share::Spent { .. } => return Some(total),
        }
    }
}

fn exhaust(allowance: &mut Allowance, second: i64, wait: i64, calls: u64) {
    let refusal = Refusal {
        at: at(second),
        until: at(second + wait),
        is_named: true,
        served_at: Some(at(second)),
        running_since: at(-9000),
    };
    allowance.refused(refusal, &live);
    allowance.open_lesson(at(second)).into_iter().for_each(|lesson| lesson.calls += calls);
}

fn observe(allowance: &mut Allowance, quota: &str, second: i64, remaining: u64, resets: i64) {
    let reading = Reading { at: at(second), remaining, resets: at(resets), is_first: false };
    allowance.observe(quota, reading, &live, at(second));
}

#[test]
fn headers_leave_backfill_what_live_work_will_not_need_of_the_tightest_quota() {
    let mut allowance = Allowance::default();
    observe(&mut allowance, "minute", 4, 119, 60);
    observe(&mut allowance, "hour", 4, 900, 3600);
    assert_eq!(drain(&mut allowance, 4), Some(119 - 12 - 4));
    assert_eq!(allowance.spent_until(at(59)), Some(at(60)));

    observe(&mut allowance, "minute", 64, 119, 120);
    assert_eq!(drain(&mut allowance, 64), Some(900 - 720 - 20 - 103));
    assert_eq!(allowance.spent_until(at(64)), Some(at(3600)));
}

#[test]
fn a_later_reading_lowers_the_allowance_and_never_raises_it() {
    let mut allowance = Allowance::default();
    observe(&mut allowance, "", 4, 119, 60);
    observe(&mut allowance, "", 4, 40, 60);
    observe(&mut allowance, "", 4, 118, 60);
    assert_eq!(drain(&mut allowance, 4), Some(40 - 12 - 2));
}

#[test]
fn a_lesson_holds_in_each_window_until_it_lapses_and_for_longer_once_confirmed() {
    let mut allowance = Allowance::default();
    exhaust(&mut allowance, 10, 50, 111);
    let mut taken = |seconds: [i64; 5]| seconds.map(|second| drain(&mut allowance, second));
    assert_eq!(taken([59, 60, 119, 120, 60 + 30 * 50]), [Some(0), Some(90), Some(0), Some(90), None]);

    exhaust(&mut allowance, 1810, 50, 111);
    assert_eq!(allowance.seconds_for(181, at(1860)), Some(120.0));
    assert_eq!(
        [1860 + 119 * 50, 1860 + 120 * 50].map(|second| drain(&mut allowance, second)),
        [Some(90), None]
    );
}

#[test]
fn a_refusal_after_few_calls_is_believed_only_if_it_repeats_or_its_wait_is_long() {
    let mut allowance = Allowance::default();
    exhaust(&mut allowance, 4, 6, 12);
    assert_eq!(drain(&mut allowance, 10), None);
    exhaust(&mut allowance, 14, 6, 12);
    assert_eq!(drain(&mut allowance, 20), Some(9));

    let mut allowance = Allowance::default();
    exhaust(&mut allowance, 0, 3000, 12);
    assert!(allowance.is_all_reserved(at(3000)));
}

#[test]
fn stray_refusals_do_not_displace_the_lesson_of_a_longer_window() {
    let mut allowance = Allowance::default();
    exhaust(&mut allowance, 4, 2996, 1600);
    (0..10).for_each(|n| exhaust(&mut allowance, 3100 + n * 100, 5, 1 << n));
    assert_eq!(drain(&mut allowance, 6500), Some(900));
}

#[test]
fn refusals_that_name_no_wait_teach_once_they_have_gone_on_for_long() {
    let mut allowance = Allowance::default();
    let are_lessons = [(4, 5), (5, 7), (7, 11), (11, 19), (19, 35), (35, 67)].map(|(second, until)| {
        let refusal = Refusal {
            at: at(second),
            until: at(until),
            is_named: false,
            served_at: Some(at(4)),
            running_since: at(0),
        };
        allowance.refused(refusal, &live)
    });
    assert_eq!(are_lessons, [false, false, false, true, true, true]);
    allowance.open_lesson(at(35)).unwrap().calls += 112;
    assert_eq!([67, 126, 127].map(|second| drain(&mut allowance, second)), [Some(90), Some(0), Some(90)]);
}

#[test]
fn a_fleet_that_began_in_the_middle_of_a_window_still_keeps_a_whole_windows_live_calls() {
    let mut allowance = Allowance::default();
    let refusal =
        Refusal { at: at(3000), until: at(3600), is_named: true, served_at: None, running_since: at(2999) };
    allowance.refused(refusal, &live);
    allowance.open_lesson(at(3000)).unwrap().calls += 1720;
    assert_eq!(drain(&mut allowance, 3600), Some((1720 - 720) * 9 / 10));
}

#[test]
fn two_refusals_are_one_exhaustion_only_if_no_worker_had_a_success_between() {
    let mut allowance = Allowance::default();
    exhaust(&mut allowance, 10, 5, 111);
    let of_a_new_worker =
        Refusal { at: at(90), until: at(95), is_named: true, served_at: None, running_since: at(89) };
    allowance.refused(of_a_new_worker, &live);
    let window = |allowance: &mut Allowance| allowance.open_lesson(at(91)).unwrap().window().as_secs();

    assert!(!allowance.served(at(9), at(0), &live));
    assert_eq!(window(&mut allowance), 3600);
    assert!(allowance.served(at(80), at(0), &live));
    assert_eq!(window(&mut allowance), 10);
}
