//! The calls that backfill may still make under an upstream's quota, so that live work keeps what it will need.
//!
//! It is one record beside the budget's. A quota is known from rate-limit headers, or learned from running out
//! of it. Time is passed in, and only `read`, `revise` and `forget` do I/O.

use std::{collections::BTreeMap, time::Duration};

use jiff::{SignedDuration, Timestamp};
use paceline_config::Budget;
use paceline_messages::TenantId;
use paceline_store::{
    Result, Store,
    revise::Revisable,
    state::{Key, Record},
};
use serde::{Deserialize, Serialize};

use super::lesson::{Lesson, MOST_REPEATS, ROUNDING, usual_window};

/// Live calls that fell due this recently may not have been made yet.
const ON_THEIR_WAY: SignedDuration = SignedDuration::from_secs(3);
/// A refusal this soon after a pause, with no success between, is of the same exhaustion. Pauses can be stretched.
const SAME_EXHAUSTION: SignedDuration = SignedDuration::from_secs(90);
/// A reset that is further off than this is taken for a mistake.
pub(super) const LONGEST_WINDOW: Duration = Duration::from_hours(32 * 24);

/// Counts the live calls that fall due between two times.
pub(super) type LiveCalls<'a> = &'a dyn Fn(Timestamp, Timestamp) -> u64;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Allowance {
    /// The windows that headers have described, by the name of their quota.
    reported: BTreeMap<String, Window>,
    /// Oldest first. For each length of window, the last credible one counts.
    lessons: Vec<Lesson>,
    /// When an operator had all this forgotten. Workers may still hold readings from before that.
    pub(super) forgotten_at: Option<Timestamp>,
}

/// Backfill's part of one window of one quota.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
struct Window {
    ends: Timestamp,
    seconds: i64,
    granted: u64,
    left: u64,
}

/// What a reply's headers said about one quota.
#[derive(Debug, Clone, Copy)]
pub(super) struct Reading {
    pub at: Timestamp,
    pub remaining: u64,
    pub resets: Timestamp,
    /// Whether it is this worker's first of the window. The call that brought it may not have been counted.
    pub is_first: bool,
}

#[derive(Debug, Clone, Copy)]
pub(super) struct Refusal {
    pub at: Timestamp,
    /// The end of the pause, and whether the upstream named it.
    pub until: Timestamp,
    pub is_named: bool,
    /// When this worker last had a call accepted.
    pub served_at: Option<Timestamp>,
    /// Since when it has served the budget. Live calls that fell due before that may never have been made.
    pub running_since: Timestamp,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Share {
    Unlimited,
    Calls { count: u64, until: Timestamp },
    Spent { until: Timestamp },
}

impl Record for Allowance {
    const VERSION: u32 = 1;
}

impl Revisable for Allowance {
    fn expires(&self) -> Option<Timestamp> {
        let lessons = self.lessons.iter().map(|lesson| lesson.lapses(MOST_REPEATS));
        let readings = self.forgotten_at.map(|time| time + LONGEST_WINDOW);
        Some(lessons.chain(self.reported.values().map(|it| it.ends)).chain(readings).max()? + SAME_EXHAUSTION)
    }
}

impl Allowance {
    /// Until when backfill must wait, if it has had its part of a quota.
    pub fn spent_until(&self, now: Timestamp) -> Option<Timestamp> {
        self.windows(now).filter(|window| window.left == 0).map(|window| window.ends).max()
    }

    /// Whether live work needs all of a quota.
    pub fn is_all_reserved(&self, now: Timestamp) -> bool {
        self.windows(now).any(|window| window.granted == 0)
    }

    /// How long it is until the window in which the last of `calls` can be made. `None` if that is this one.
    pub fn seconds_for(&self, calls: u64, now: Timestamp) -> Option<f64> {
        let seconds = |window: Window| {
            let whole_windows = calls.checked_sub(window.left + 1)?.checked_div(window.granted)?;
            Some(window.ends.duration_since(now).as_secs_f64() + whole_windows as f64 * window.seconds as f64)
        };
        self.windows(now).filter_map(seconds).reduce(f64::max)
    }

    /// Takes up to `wanted` calls. As a window runs out it gives fewer at once, so that few are stranded in a worker.
    pub(super) fn take(&mut self, wanted: u64, now: Timestamp) -> Share {
        if let Some(until) = self.spent_until(now) {
            return Share::Spent { until };
        }
        let least =
            self.windows(now).map(|it| (it.left, it.ends)).reduce(|a, b| (a.0.min(b.0), a.1.min(b.1)));
        let Some((left, until)) = least else { return Share::Unlimited };
        let count = wanted.min(left.div_ceil(8));
        if count > 0 {
            self.reported.retain(|_, window| window.ends > now);
            self.reported.values_mut().for_each(|window| window.left -= count);
            for index in self.in_force(now) {
                let lesson = &mut self.lessons[index];
                let ends = lesson.window_end(now);
                let before = if lesson.taken_until == ends { lesson.taken } else { 0 };
                (lesson.taken, lesson.taken_until) = (before + count, ends);
            }
        }
        Share::Calls { count, until }
    }

    /// The first reading of a window sets its allowance. Later ones can only lower it, since they do not show
    /// the calls that workers have taken and not yet made.
    pub(super) fn observe(&mut self, quota: &str, reading: Reading, live: LiveCalls<'_>, now: Timestamp) {
        if reading.resets <= now || Some(reading.at) < self.forgotten_at {
            return;
        }
        let margin = 2 + reading.remaining / 50;
        let spare =
            reading.remaining.saturating_sub(live(reading.at - ON_THEIR_WAY, reading.resets) + margin);
        match self.reported.get_mut(quota).filter(|window| window.ends > now) {
            Some(window) if reading.resets + ROUNDING < window.ends => {}
            Some(window) => window.left = window.left.saturating_sub(reading.is_first.into()).min(spare),
            None => {
                let seconds = usual_window(reading.resets.duration_since(reading.at)).as_secs();
                let window = Window { ends: reading.resets, seconds, granted: spare, left: spare };
                self.reported.insert(quota.to_owned(), window);
            }
        }
    }

    /// Begins a lesson, or adds to the one that is under way. Returns whether the workers should add their calls.
    pub(super) fn refused(&mut self, refusal: Refusal, live: LiveCalls<'_>) -> bool {
        let Refusal { at, until, is_named, served_at, running_since } = refusal;
        let goes_on = |lesson: &Lesson| {
            at < lesson.resumes || served_at < Some(lesson.resumes) && at < lesson.resumes + SAME_EXHAUSTION
        };
        let mut lesson = self.lessons.pop_if(|lesson| goes_on(lesson)).unwrap_or_else(|| {
            self.drop_old_lessons(at);
            Lesson { began: at, ..Lesson::default() }
        });
        if lesson.began < at && lesson.resumes <= at {
            lesson.bridged = Some((lesson.resumes, at));
        }
        lesson.spent_until = lesson.spent_until.max(if is_named { until } else { at });
        lesson.resumes = lesson.resumes.max(until);
        let (window, made_until) = (lesson.window(), lesson.began - ON_THEIR_WAY);
        let made = live((lesson.resumes - window).max(running_since).min(made_until), made_until);
        lesson.held_up = live(lesson.resumes, lesson.resumes + window).saturating_sub(made);
        let is_brief = lesson.is_brief();
        self.lessons.push(lesson);
        !is_brief
    }

    /// A worker that met two refusals knows only of its own successes between them. If another had one, they were
    /// two exhaustions, and the lesson begins again at the second. Returns what `refused` does.
    pub(super) fn served(&mut self, at: Timestamp, running_since: Timestamp, live: LiveCalls<'_>) -> bool {
        let is_disproved = |lesson: &mut Lesson| {
            lesson.bridged.is_some_and(|(resumed, _)| (resumed..lesson.resumes).contains(&at))
        };
        let Some(Lesson { bridged: Some((_, refused)), resumes, spent_until, .. }) =
            self.lessons.pop_if(is_disproved)
        else {
            return false;
        };
        let is_named = spent_until == resumes;
        self.refused(
            Refusal { at: refused, until: resumes, is_named, served_at: Some(at), running_since },
            live,
        )
    }

    /// The lesson whose pause has not ended, so that workers may still add their calls to it.
    pub(super) fn open_lesson(&mut self, now: Timestamp) -> Option<&mut Lesson> {
        self.lessons.last_mut().filter(|lesson| now < lesson.resumes && !lesson.is_brief())
    }

    fn drop_old_lessons(&mut self, now: Timestamp) {
        let mut later = BTreeMap::<_, usize>::new();
        self.lessons.reverse();
        self.lessons.retain(|lesson| {
            let count = later.entry(lesson.window()).or_default();
            let is_kept = lesson.calls > 0 && now < lesson.lapses(MOST_REPEATS) && *count < MOST_REPEATS;
            *count += usize::from(is_kept);
            is_kept
        });
        self.lessons.reverse();
    }

    /// The places of the lessons that limit backfill now.
    fn in_force(&self, now: Timestamp) -> Vec<usize> {
        let mut by_window = BTreeMap::new();
        for (index, lesson) in self.lessons.iter().enumerate() {
            let repeats = self.lessons[..index].iter().filter(|earlier| earlier.is_like(lesson)).count();
            if lesson.is_credible(repeats) && now < lesson.lapses(repeats) {
                by_window.insert(lesson.window(), index);
            }
        }
        by_window.into_values().collect()
    }

    fn windows(&self, now: Timestamp) -> impl Iterator<Item = Window> {
        let learned = self.in_force(now).into_iter().map(move |index| {
            let lesson = &self.lessons[index];
            let (ends, granted) = (lesson.window_end(now), lesson.allowance());
            let taken = if lesson.taken_until == ends { lesson.taken } else { 0 };
            let left = if now < lesson.resumes { 0 } else { granted.saturating_sub(taken) };
            Window { ends, seconds: lesson.window().as_secs(), granted, left }
        });
        self.reported.values().copied().filter(move |window| window.ends > now).chain(learned)
    }
}

fn key(tenant: &TenantId, budget: &Budget) -> Key {
    let sk = format!("allowance#{}", budget.name);
    if budget.is_shared() { Key::new(sk, "allowance") } else { Key::of_tenant(tenant, sk) }
}

pub async fn read(store: &Store, tenant: &TenantId, budget: &Budget) -> Result<Allowance> {
    Ok(store.get(key(tenant, budget)).await?.unwrap_or_default())
}

/// Applies `change`. If nothing changes, this only reads.
pub(super) async fn revise<T>(
    store: &Store,
    tenant: &TenantId,
    budget: &Budget,
    change: impl Fn(&mut Allowance) -> T,
) -> Result<T> {
    let change = |stored: &mut Option<Allowance>| {
        let mut allowance = stored.take().unwrap_or_default();
        let answer = change(&mut allowance);
        *stored = Some(allowance).filter(|allowance| *allowance != Allowance::default());
        answer
    };
    store.revise(key(tenant, budget), change).await
}

/// Forgets all that is known of the budget's quotas.
pub async fn forget(store: &Store, tenant: &TenantId, budget: &Budget) -> Result<()> {
    let forgotten = Allowance { forgotten_at: Some(store.now()), ..Allowance::default() };
    revise(store, tenant, budget, |allowance| allowance.clone_from(&forgotten)).await
}

#[cfg(test)]
#[path = "allowance_tests.rs"]
mod tests;
