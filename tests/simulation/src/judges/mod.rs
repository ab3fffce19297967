//! The promises, judged from what crossed the edges of the processes and from what the users saw. The judges share
//! no logic with the product.

mod pacing;
mod privacy;
mod rooms;
mod slots;
mod tracing;

use std::{collections::BTreeMap, time::Duration};

use jiff::Timestamp;
use serde_json::Value;

use crate::{
    trial::{Notes, Plan, Slot},
    world::{
        Point, World,
        history::{Call, Domain, History, Write},
    },
};

/// A replica that corrects its clock may be this far out.
const CLOCK_ERROR: Duration = Duration::from_secs(2);
const BREACHES_SHOWN: usize = 5;

type Judge = fn(&Evidence<'_>, &mut Verdict);

const JUDGES: [(&str, Judge); 9] = [
    ("P1 No holes", slots::no_holes),
    ("P2 Once", slots::once),
    ("P3 Polite", pacing::polite),
    ("P4 Isolated", pacing::isolated),
    ("P5 True rooms", rooms::true_rooms),
    ("P6 Traceable", tracing::traceable),
    ("P7 Private", privacy::private),
    ("P8 Never silently wrong", slots::never_silently_wrong),
    ("No crashes", tracing::no_crashes),
];

pub struct Evidence<'a> {
    world: &'a World,
    plan: &'a Plan,
    history: &'a History,
    notes: &'a Notes,
    points: BTreeMap<Slot, Point>,
    point_writes: BTreeMap<Slot, Vec<&'a Write>>,
    /// The state table's items.
    state: Vec<Value>,
}

impl<'a> Evidence<'a> {
    pub fn gather(world: &'a World, plan: &'a Plan, history: &'a History, notes: &'a Notes) -> Self {
        let mut point_writes = BTreeMap::<_, Vec<_>>::new();
        for write in history.writes.iter().filter(|write| write.is_point()) {
            let (metric, slot, _) = Point::of(&write.item);
            point_writes.entry((metric.to_owned(), slot)).or_default().push(write);
        }
        let (points, state) = (world.database.points(), world.database.state());
        Self { world, plan, history, notes, points, point_writes, state }
    }

    /// The calls to metric APIs, each with its tenant and slot.
    fn slot_calls(&self) -> impl Iterator<Item = (&'a Call, &'a str, Slot)> {
        self.history.calls.iter().filter_map(|call| {
            let (tenant, query) = call.target.strip_prefix('/')?.split_once("/response_count?series=")?;
            let (series, rest) = query.split_once("&from=")?;
            Some((call, tenant, (format!("{tenant}#{series}"), rest.split_once('&')?.0.parse().ok()?)))
        })
    }

    fn graph_calls(&self) -> impl Iterator<Item = &'a Call> {
        self.history.calls.iter().filter(|call| call.target.starts_with("/graph/"))
    }

    /// How many clocks were wrong from just before `from` until `to`.
    fn wrong_clocks(&self, from: Timestamp, to: Timestamp) -> usize {
        self.history
            .faults_in(from - CLOCK_ERROR, to)
            .filter(|fault| fault.kind.domain() == Domain::Clock)
            .count()
    }

    /// The stored link of a visitor.
    fn link(&self, visitor: &str) -> Option<&Value> {
        self.state.iter().find(|item| item["visitor_id"] == visitor)
    }
}

#[derive(Default)]
pub struct Verdict {
    counts: Vec<String>,
    /// Each with the time near which to look for its cause, if it has one.
    breaches: Vec<(Option<Timestamp>, String)>,
}

impl Verdict {
    /// Says how much was looked at. A check that had nothing to look at fails.
    fn count(&mut self, number: usize, what: &str) {
        self.note(number, what);
        self.require(number > 0, None, || format!("there were no {what} to judge"));
    }

    /// Likewise, for what not every run has.
    fn note(&mut self, number: usize, what: &str) {
        self.counts.push(format!("{number} {what}"));
    }

    fn require(&mut self, holds: bool, at: impl Into<Option<Timestamp>>, breach: impl FnOnce() -> String) {
        if !holds {
            self.breaches.push((at.into(), breach()));
        }
    }
}

/// Whether nothing is left that more time could put right.
pub fn is_finished(evidence: &Evidence<'_>) -> bool {
    let mut verdict = Verdict::default();
    slots::accounted_for(evidence, &mut verdict);
    rooms::up_to_date(evidence, &mut verdict);
    verdict.breaches.is_empty()
}

/// Prints each judge's verdict, and returns the number of breaches.
pub fn report(evidence: &Evidence<'_>) -> usize {
    let mut total = 0;
    for (promise, judge) in JUDGES {
        let mut verdict = Verdict::default();
        judge(evidence, &mut verdict);
        let word = if verdict.breaches.is_empty() { "held" } else { "BROKEN" };
        println!("{promise:<24}{word:<8}{}", verdict.counts.join(", "));
        for (at, breach) in verdict.breaches.iter().take(BREACHES_SHOWN) {
            println!("    {}{breach}", at.map(|at| format!("{at:.3} ")).unwrap_or_default());
        }
        if verdict.breaches.len() > BREACHES_SHOWN {
            println!("    and {} more", verdict.breaches.len() - BREACHES_SHOWN);
        }
        if let Some((Some(at), _)) = verdict.breaches.first() {
            for fault in evidence.history.faults_in(*at - Duration::from_secs(10), *at) {
                println!("    before the first: {fault}");
            }
        }
        total += verdict.breaches.len();
    }
    total
}

fn seconds(from: Timestamp, to: Timestamp) -> f64 {
    from.duration_until(to).as_secs_f64()
}

fn time(value: &Value) -> Option<Timestamp> {
    value.as_str()?.parse().ok()
}

fn elements(array: &Value) -> &[Value] {
    array.as_array().unwrap_or_else(|| panic!("{array} is no array"))
}

fn name((metric, start): &Slot) -> String {
    format!("{metric}@{start}")
}
