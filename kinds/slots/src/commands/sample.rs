//! What `paceline check` says about a series' answer, from a live call or a saved reply.

use jiff::Timestamp;
use paceline_cli::{check::Report, output::count};
use paceline_config::Budget;
use paceline_upstream::{Reply, UpstreamError};
use reqwest::header::HeaderMap;

use crate::{
    config::{Missing, Reading, Rows, SOLE_VALUE, Series},
    records::Row,
    source::{Answer, Found, Next, Pages, Source, rows::Dropped},
};

/// A live call asks for this many of the newest slots at most, and follows this many pages.
const SLOTS: u64 = 3;
const PAGES: usize = 5;
const SHOWN: usize = 20;

/// Fetches the newest slots that are due, and stores nothing.
pub async fn live(
    source: &Source,
    series: &Series,
    budget: &Budget,
    what: &str,
    report: &Report,
) -> Result<(), UpstreamError> {
    let now = report.env.now();
    let range =
        series.slot.slots(series.history_from(now), series.due_until(now)).last(series.batch.min(SLOTS));
    let (mut pages, mut quoted) = (Pages::new(series, range), String::new());
    while pages.has_more() && pages.count < PAGES {
        report.take_turn(budget).await;
        let credentials = source.sign_in().await?;
        let reply = source.fetch(&mut pages, &credentials).await?;
        quoted = reply.quote(&|text| source.redact(text, &credentials));
    }
    let (is_whole, calls) = (!pages.has_more(), pages.count as u64);
    let answer = pages.finish()?;
    let Some(rows) = series.rows() else {
        explain_value(series, &answer, &format!(" at {}", range.start()), &quoted, what, report);
        return Ok(());
    };
    let more = if is_whole { "" } else { ", and there are more" };
    report.pass(what, format_args!("{} for {range}, in {}{more}", count_rows(&answer), count(calls, "page")));
    show(&answer, SHOWN, report);
    if answer.slots.is_empty() {
        let dropped = match answer.dropped == Dropped::default() {
            true => String::new(),
            false => format!(" ({})", answer.dropped),
        };
        report.warn(
            what,
            format_args!(
                "that range has no rows{dropped}. If it was not empty, check `rows` and the request"
            ),
        );
        report.detail(format_args!("The reply: {quoted}"));
    }
    if let Some(why) =
        answer.blank.as_ref().err().filter(|_| is_whole && (answer.slots.len() as u64) < range.len())
    {
        report.warn(what, format_args!("a worker would try again: {why}"));
    }
    explain_names(rows, &answer, what, report);
    Ok(())
}

/// Reads a saved reply as if it were the first page of all time.
pub async fn saved(series: &Series, body: &str, what: &str, report: &Report) -> Result<(), UpstreamError> {
    let ever = series.slot.slots(Timestamp::UNIX_EPOCH, Timestamp::constant(253_000_000_000, 0));
    let (mut pages, reply) = (Pages::new(series, ever), Reply::new(200, HeaderMap::new(), body));
    pages.add_saved(&report.env, &reply).await?;
    let (next, answer) = (pages.next().cloned(), pages.finish()?);
    let Some(rows) = series.rows() else {
        explain_value(series, &answer, "", &reply.quote(&str::to_owned), what, report);
        return Ok(());
    };
    report
        .pass(what, format_args!("{} in {}", count_rows(&answer), count(answer.slots.len() as u64, "slot")));
    show(&answer, usize::MAX, report);
    match next {
        Some(Next::Fields(fields)) => report.detail(format_args!("next: {fields}")),
        Some(Next::Link(link)) => report.detail(format_args!("next: {}", serde_json::Value::from(link))),
        None => {}
    }
    explain_names(rows, &answer, what, report);
    Ok(())
}

fn all_rows(answer: &Answer) -> impl Iterator<Item = (&Timestamp, &Row)> {
    answer.slots.iter().flat_map(|(slot, content)| content.rows.iter().flatten().map(move |row| (slot, row)))
}

fn count_rows(answer: &Answer) -> String {
    count(all_rows(answer).count() as u64, "row")
}

fn show(answer: &Answer, most: usize, report: &Report) {
    all_rows(answer).take(most).for_each(|(slot, row)| report.detail(format_args!("{slot} {row}")));
    match all_rows(answer).count().saturating_sub(most) {
        0 => {}
        more => report.detail(format_args!("and {more} more")),
    }
}

/// Points out a `total` or `no_sum` that names no value.
fn explain_names(rows: &Rows, answer: &Answer, what: &str, report: &Report) {
    let named = rows
        .total
        .iter()
        .filter(|name| *name != SOLE_VALUE)
        .map(|name| ("total", name))
        .chain(rows.no_sum.iter().map(|name| ("no_sum", name)));
    for (key, name) in named.filter(|_| !answer.slots.is_empty()) {
        if !all_rows(answer).any(|(_, row)| row.values.contains_key(name)) {
            report.warn(what, format_args!("no row has the value {name:?}, which `{key}` names"));
        }
    }
}

/// Points out a value that may not be the one that was meant.
fn explain_value(series: &Series, answer: &Answer, when: &str, reply: &str, what: &str, report: &Report) {
    let (Reading::Value(pointer), Some(Found { value, was_absent, picked_from })) =
        (&series.reading, &answer.found)
    else {
        return;
    };
    let value =
        if *was_absent && series.missing == Missing::Empty { "empty".into() } else { value.to_string() };
    report.pass(what, format_args!("{value}{when}"));
    if *was_absent {
        report.warn(
            what,
            format_args!(
                "the value at {pointer} is absent, and was taken as {value}. If that window was not empty, check \
                 `value` and the request"
            ),
        );
    }
    if let Some((list, length)) = picked_from {
        let place = if list.is_empty() { "in the reply".to_owned() } else { format!("at {list}") };
        report.warn(
            what,
            format_args!(
                "{pointer} picks one of {length} results {place} and drops the rest, and their order may \
                 change. Ask for a single result, such as a sum, or take them all with `rows`"
            ),
        );
    }
    if *was_absent || picked_from.is_some() {
        report.detail(format_args!("The reply: {reply}"));
    }
}
