//! Gathers the rows that a series' program yields, over all the pages of a range, into slots. There is no I/O here.

use std::{
    collections::{BTreeMap, btree_map::Entry},
    ops::Range,
};

use jiff::{Timestamp, tz::TimeZone};
use paceline_text::excerpt;
use serde::Deserialize;
use serde_json::value::RawValue;

use super::stamp;
use crate::{
    config::SOLE_VALUE,
    grid::{Grid, Slot},
    records::{Content, Decimal, Labels, Row},
};

/// The most rows of a range, and the most bytes that they take as JSON.
const MOST_ROWS: usize = 200_000;
const MOST_BYTES: usize = 32 << 20;
/// The most bytes of one slot's rows as JSON, which is more than they take in an item. An item holds 400 KB.
const LARGEST_SLOT: usize = 340_000;

/// Far more of a row than is shown in the end, so that no secret is cut in half before it is struck out.
const QUOTED: usize = 8000;

#[derive(Debug, PartialEq)]
pub enum Error {
    Unreadable(String),
    /// A smaller range may do.
    TooLarge(String),
}

/// How many rows were left out, and why.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Dropped {
    pub outside: usize,
    pub valueless: usize,
}

impl std::fmt::Display for Dropped {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} lay outside the range, and {} had no value", self.outside, self.valueless)
    }
}

pub struct Table {
    grid: Grid,
    zone: TimeZone,
    range: Range<Timestamp>,
    slots: BTreeMap<Timestamp, BTreeMap<Labels, BTreeMap<String, Decimal>>>,
    /// The rows that it has been given, and their bytes.
    given: (usize, usize),
    pub dropped: Dropped,
    /// Whether any gave `value`, and not `values`.
    pub has_sole_value: bool,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "an object with `from` or `to`, and `value` or `values`")]
struct Given<'a> {
    #[serde(borrow)]
    from: Option<&'a RawValue>,
    #[serde(borrow)]
    to: Option<&'a RawValue>,
    #[serde(borrow)]
    labels: Option<BTreeMap<String, &'a RawValue>>,
    /// These two are `Some` even if they are null.
    #[serde(borrow, default, deserialize_with = "present")]
    value: Option<&'a RawValue>,
    #[serde(borrow, default, deserialize_with = "present")]
    values: Option<Option<BTreeMap<String, &'a RawValue>>>,
}

fn present<'de, D: serde::Deserializer<'de>, T: Deserialize<'de>>(
    deserializer: D,
) -> Result<Option<T>, D::Error> {
    T::deserialize(deserializer).map(Some)
}

impl Table {
    pub fn new(grid: Grid, zone: TimeZone, range: Range<Timestamp>) -> Self {
        Self {
            grid,
            zone,
            range,
            slots: BTreeMap::new(),
            given: (0, 0),
            dropped: Dropped::default(),
            has_sole_value: false,
        }
    }

    /// Adds a page's rows, which are JSON with one on each line.
    pub fn add(&mut self, lines: &str) -> Result<(), Error> {
        self.given = (self.given.0 + lines.lines().count(), self.given.1 + lines.len());
        if self.given.0 > MOST_ROWS || self.given.1 > MOST_BYTES {
            return Err(Error::TooLarge(format!("there are over {MOST_ROWS} rows, or over 32 MiB of them")));
        }
        let blame = |why, line| Error::Unreadable(format!("{why}: the row is {}", excerpt(line, QUOTED)));
        lines.lines().try_for_each(|line| self.add_row(line).map_err(|why| blame(why, line)))
    }

    /// The slots that have rows. `total` names the value whose sum is a slot's own.
    pub fn finish(self, total: Option<&str>) -> Result<BTreeMap<Timestamp, Content>, Error> {
        let content = |(slot, groups): (Timestamp, BTreeMap<_, _>)| {
            let rows: Vec<_> = groups.into_iter().map(|(labels, values)| Row { labels, values }).collect();
            if serde_json::to_vec(&rows).map_or(usize::MAX, |json| json.len()) > LARGEST_SLOT {
                let count = rows.len();
                return Err(Error::TooLarge(format!(
                    "the {count} rows of {slot} take over 340 KB; ask for fewer groups"
                )));
            }
            let mut terms = rows.iter().filter_map(|row| row.values.get(total?)).peekable();
            let value = terms.peek().is_some().then(|| Decimal::sum(terms)).transpose();
            let value = value
                .map_err(|why| Error::Unreadable(format!("cannot store the total of {slot}, as {why}")))?;
            Ok((slot, Content { value, rows: Some(rows) }))
        };
        self.slots.into_iter().map(content).collect()
    }

    fn add_row(&mut self, line: &str) -> Result<(), String> {
        if !line.starts_with('{') {
            return Err("a row is an object, and the program yields each by itself".into());
        }
        let given: Given<'_> = serde_json::from_str(line).map_err(|error| {
            let text = error.to_string();
            excerpt(text.rsplit_once(" at line").map_or(&text, |(why, _)| why), QUOTED)
        })?;
        self.has_sole_value |= given.value.is_some();
        let values = match (given.value, given.values) {
            (Some(value), None) => BTreeMap::from([(SOLE_VALUE.into(), value)]),
            (None, Some(values)) => values.unwrap_or_default(),
            _ => return Err("a row has either `value` or `values`".into()),
        };
        let Some(slot) = self.slot_of(given.from, given.to)? else {
            self.dropped.outside += 1;
            return Ok(());
        };
        let label = |(name, json): (String, &RawValue)| match serde_json::from_str(json.get()) {
            Ok(label) if !name.is_empty() => Ok((name, label)),
            _ => {
                Err(format!("a label has a name, and is a string or null; pass {name:?} through `tostring`"))
            }
        };
        let labels: Labels = given.labels.into_iter().flatten().map(label).collect::<Result<_, _>>()?;
        let mut numbers = Vec::new();
        for (name, json) in values {
            let number = if name.is_empty() { Err("it has no name") } else { number(json.get()) };
            let number = number.map_err(|why| format!("cannot store the value {name:?}, as {why}"))?;
            numbers.extend(number.map(|number| (name, number)));
        }
        if numbers.is_empty() {
            self.dropped.valueless += 1;
            return Ok(());
        }
        let known = self.slots.entry(slot.start()).or_default().entry(labels).or_default();
        numbers.into_iter().try_for_each(|(name, number)| match known.entry(name) {
            Entry::Occupied(other) if *other.get() != number => Err(format!(
                "two rows of one slot have the same labels and different values; add the label that tells them apart: \
                 {:?} is {} and {number}",
                other.key(),
                other.get()
            )),
            entry => {
                entry.or_insert(number);
                Ok(())
            }
        })
    }

    /// `None` if the row lies wholly outside the range. One that reaches into it must be exactly a slot, since to
    /// drop it could leave a zero in its place.
    fn slot_of(&self, from: Option<&RawValue>, to: Option<&RawValue>) -> Result<Option<Slot>, String> {
        let time = |json: Option<&RawValue>| json.map(|json| stamp::read(json.get(), &self.zone)).transpose();
        let (width, instant) = (self.grid.duration(), std::time::Duration::from_nanos(1));
        let earlier = |time: Timestamp, by| time.checked_sub(by).unwrap_or(Timestamp::MIN);
        let (slot, start, end) = match (time(from)?, time(to)?) {
            (Some(from), Some(to)) => (self.grid.slot_at(from), from, to),
            (Some(from), None) => match self.grid.slot_at(from) {
                slot if slot.start() == from => (slot, from, slot.end()),
                slot => (slot, from, from.checked_add(width).unwrap_or(Timestamp::MAX)),
            },
            (None, Some(to)) => match self.grid.slot_at(earlier(to, instant)) {
                slot if slot.end() == to => (slot, slot.start(), to),
                slot => (slot, earlier(to, width), to),
            },
            (None, None) => return Err("a row needs `from`, `to` or both".into()),
        };
        if start.max(end) <= self.range.start && start < self.range.start || start.min(end) >= self.range.end
        {
            Ok(None)
        } else if (start, end) == (slot.start(), slot.end()) {
            Ok(Some(slot))
        } else {
            Err(format!(
                "a row is off the grid of {} slots; check `slot` and `time_zone`: it is from {start} to {end}, and the \
                 slot there from {} to {}",
                self.grid,
                slot.start(),
                slot.end()
            ))
        }
    }
}

/// `None` for null, NaN and the infinities, which some write as `1e9999`.
fn number(json: &str) -> Result<Option<Decimal>, &'static str> {
    let string = serde_json::from_str::<String>(json).ok();
    let text = string.as_deref().unwrap_or(json);
    if json == "null" || text.len() < 20 && text.trim().parse::<f64>().is_ok_and(|number| !number.is_finite())
    {
        return Ok(None);
    }
    text.parse().map(Some)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{at, series};

    /// The slots of a minute, from rows whose `@N` is that many seconds into it.
    fn read(rows: &[&str]) -> Result<Vec<String>, Error> {
        let mut table = Table::new(series("slot = '20s'").slot, TimeZone::UTC, at(0)..at(60));
        for row in rows {
            let at = |text: String, second: i64| {
                text.replace(&format!("@{second},"), &format!("{},", at(second).as_second()))
            };
            table.add(&(-40..=80).fold(row.to_string(), at))?;
        }
        let describe = |(slot, content): (Timestamp, Content)| {
            let rows = content.rows.iter().flatten().map(|row| format!("; {row}"));
            format!("{}: {content}{}", slot.duration_since(at(0)).as_secs(), String::from_iter(rows))
        };
        Ok(table.finish(Some("n"))?.into_iter().map(describe).collect())
    }

    #[test]
    fn rows_merge_by_slot_and_labels_and_those_outside_or_without_a_value_are_dropped() {
        let slots = read(&[
            r#"{"from": @0, "labels": {"m": "b"}, "values": {"n": "0.1"}}"#,
            r#"{"to": @20, "labels": {"m": null}, "values": {"n": 0.2, "x": null}}"#,
            r#"{"from": @0, "to": @20, "labels": {"m": "b"}, "values": {"n": 0.10, "x": 1}}"#,
            r#"{"from": @20, "values": {"n": "NaN", "x": "+Inf", "y": 1e9999}}"#,
            r#"{"from": @40, "value": 7}"#,
            r#"{"to": @0, "value": 1}"#,
            r#"{"from": @60, "value": 1}"#,
            r#"{"from": @61, "value": 1}"#,
        ]);
        assert_eq!(
            slots.unwrap(),
            [r#"0: 0.3 in 2 rows; {m=null} n=0.2; {m="b"} n=0.1 x=1"#, "40: 1 row; {} value=7"]
        );
    }

    #[test]
    fn nothing_is_added_up_picked_or_moved_silently() {
        for (rows, why) in [
            (&[r#"{"from": @0, "value": 1}"#, r#"{"from": @0, "value": 2}"#][..], "different values"),
            (&[r#"{"from": @5, "value": 1}"#], "off the grid"),
            (&[r#"{"from": @-5, "value": 1}"#], "off the grid"),
            (&[r#"{"to": @65, "value": 1}"#], "off the grid"),
            (&[r#"{"from": @-20, "to": @20, "value": 1}"#], "off the grid"),
            (&[r#"{"from": @0, "to": @0, "value": 1}"#], "off the grid"),
            (&[r#"{"from": null, "value": 1}"#], "needs `from`"),
            (&[r#"{"from": @0, "lables": {}, "value": 1}"#], "unknown field `lables`"),
            (&[r#"{"from": @0, "labels": {"code": 200}, "value": 1}"#], "tostring"),
            (&[r#"{"from": @0, "value": "1,5"}"#], "not a finite decimal"),
            (&[r#"{"from": @0, "value": true}"#], "not a finite decimal"),
            (&[r#"{"from": @0, "labels": {}}"#], "either `value` or `values`"),
            (&["[1800000000, null, null, 5]"], "is an object"),
        ] {
            assert!(
                matches!(read(rows), Err(Error::Unreadable(text)) if text.contains(why)),
                "{:?}",
                read(rows)
            );
        }
    }

    #[test]
    fn a_slot_that_no_item_holds_is_too_large() {
        let row =
            |number| format!(r#"{{"from": 1800000000, "labels": {{"id": "{number:0100}"}}, "value": 1}}"#);
        assert!(read(&[&Vec::from_iter((0..2000).map(row)).join("\n")]).is_ok());
        assert!(matches!(read(&[&Vec::from_iter((0..3000).map(row)).join("\n")]), Err(Error::TooLarge(_))));
    }
}
