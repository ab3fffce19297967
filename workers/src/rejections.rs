//! Notices a subject that the upstream refuses again and again in one way, as it does when the path is wrong.

use std::{collections::HashMap, time::Duration};

use jiff::Timestamp;

/// This many items in a row make a run. The ones before the last become dead letters.
const RUN: usize = 3;
/// A control call that the upstream answers vouches for its subject for this long.
const VOUCHED_FOR: Duration = Duration::from_secs(15);

#[derive(Debug, Default)]
pub struct Rejections(HashMap<String, Run>);

#[derive(Debug, Default)]
struct Run {
    way: String,
    items: Vec<String>,
    vouched_until: Timestamp,
}

impl Rejections {
    /// `item` was refused in this `way`, and with `is_final` its job has no attempt left. Returns whether the
    /// subject as a whole is in doubt.
    pub fn add(&mut self, subject: &str, item: String, way: &str, is_final: bool, now: Timestamp) -> bool {
        let run = self.0.entry(subject.to_owned()).or_default();
        if is_final && run.way != way {
            (run.way, run.items) = (way.to_owned(), Vec::new());
        }
        if is_final && run.items.len() < RUN && !run.items.contains(&item) {
            run.items.push(item);
        }
        run.way == way && run.items.len() >= RUN && now >= run.vouched_until
    }

    /// The upstream serves other items of the subject, so the fault lies with those that it refused.
    pub fn vouch_for(&mut self, subject: &str, now: Timestamp) {
        self.0.insert(subject.to_owned(), Run { vouched_until: now + VOUCHED_FOR, ..Run::default() });
    }

    pub fn end(&mut self, subject: &str) {
        self.0.get_mut(subject).into_iter().for_each(|run| run.items.clear());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn add(rejections: &mut Rejections, item: u32, way: &str) -> bool {
        rejections.add("series", item.to_string(), way, true, Timestamp::UNIX_EPOCH)
    }

    #[test]
    fn only_different_items_that_are_refused_alike_with_no_success_between_make_a_run() {
        let mut rejections = Rejections::default();
        let calls = [(1, "404"), (1, "404"), (2, "404"), (3, "400"), (4, "400")];
        assert!(calls.iter().all(|(item, way)| !add(&mut rejections, *item, way)));
        rejections.end("series");
        assert_eq!([5, 6, 7, 5].map(|item| add(&mut rejections, item, "400")), [false, false, true, true]);

        rejections.vouch_for("series", Timestamp::UNIX_EPOCH);
        assert!((8..20).all(|item| !add(&mut rejections, item, "400")));
    }
}
