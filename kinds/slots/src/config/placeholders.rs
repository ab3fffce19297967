//! `{from}`, `{to_unix}`, `{to-1s:%F}`: where a request names the range that it asks for.

use std::ops::Range;

use jiff::{Span, Timestamp, fmt::strtime, tz::TimeZone};

pub const KNOWN: &str = "{from}, {to}, {from_unix}, {to_unix}, {from_unix_ms}, {to_unix_ms}";

struct Placeholder<'a> {
    is_end: bool,
    offset: Option<Span>,
    form: Form<'a>,
}

enum Form<'a> {
    Rfc3339,
    Seconds,
    Milliseconds,
    Formatted(&'a str),
}

/// Whether `text` holds a placeholder.
pub fn are_in(text: &str) -> bool {
    find(text).any(|(_, placeholder)| placeholder.is_ok())
}

/// Fails on what is meant as a placeholder, and is none.
pub fn check(text: &str) -> Result<(), String> {
    find(text).try_for_each(|(at, placeholder)| {
        let written = placeholder?.write(Timestamp::UNIX_EPOCH, &TimeZone::UTC);
        written.map(drop).map_err(|error| format!("the placeholder {}: {error}", &text[at]))
    })
}

/// Puts the bounds of `range` in place of the placeholders, each through `escape`.
pub fn fill(text: &str, range: &Range<Timestamp>, zone: &TimeZone, escape: fn(String) -> String) -> String {
    let (mut filled, mut done) = (String::with_capacity(text.len() + 40), 0);
    for (at, placeholder) in find(text) {
        let write =
            |it: Placeholder<'_>| it.write(if it.is_end { range.end } else { range.start }, zone).ok();
        if let Some(time) = placeholder.ok().and_then(write) {
            filled.extend([&text[done..at.start], &escape(time)]);
            done = at.end;
        }
    }
    filled + &text[done..]
}

fn find(text: &str) -> impl Iterator<Item = (Range<usize>, Result<Placeholder<'_>, String>)> {
    text.match_indices('{').filter_map(|(at, _)| {
        let rest = &text[at + 1..];
        let inner = &rest[..rest.find(['{', '}']).filter(|end| rest[*end..].starts_with('}'))?];
        Some((at..at + inner.len() + 2, parse(inner)?))
    })
}

/// `None` for the other things that stand in braces in JSON, GraphQL and PromQL.
fn parse(inner: &str) -> Option<Result<Placeholder<'_>, String>> {
    let (head, format) = inner.split_once(':').map_or((inner, None), |(head, format)| (head, Some(format)));
    let (name, offset) = head.split_at(head.find(['+', '-']).unwrap_or(head.len()));
    let (bound, unit) = name.split_at(name.find('_').unwrap_or(name.len()));
    let is_word = |text: &str| text.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
    let is_format = |format: &str| format.contains('%') && !format.contains('"');
    if !matches!(bound, "from" | "to") || !is_word(name) || !format.is_none_or(is_format) {
        return None;
    }
    let form = match (unit, format) {
        ("", None) => Form::Rfc3339,
        ("", Some(format)) => Form::Formatted(format),
        ("_unix", None) => Form::Seconds,
        ("_unix_ms", None) => Form::Milliseconds,
        _ => return Some(Err(format!("unknown placeholder {{{inner}}}; the known ones are {KNOWN}"))),
    };
    let Ok(offset) = Some(offset).filter(|text| !text.is_empty()).map(str::parse).transpose() else {
        return Some(Err(format!(
            "the placeholder {{{inner}}}: an offset is a length of time, as in {{to-1s}}"
        )));
    };
    Some(Ok(Placeholder { is_end: bound == "to", offset, form }))
}

impl Placeholder<'_> {
    /// An offset in days moves by the zone's own days.
    fn write(&self, mut time: Timestamp, zone: &TimeZone) -> Result<String, jiff::Error> {
        if let Some(offset) = self.offset {
            time = time.to_zoned_datetime(zone.clone()).checked_add(offset)?.timestamp();
        }
        match self.form {
            Form::Rfc3339 => Ok(time.to_string()),
            Form::Seconds => Ok(time.as_second().to_string()),
            Form::Milliseconds => Ok(time.as_millisecond().to_string()),
            Form::Formatted(format) => strtime::format(format, &time.to_zoned_datetime(zone.clone())),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn offsets_and_formats_follow_the_zone_and_other_braces_stay() {
        let day = "2026-11-01T05:00:00Z".parse().unwrap().."2026-11-02T06:00:00Z".parse().unwrap();
        for (text, filled) in [
            ("{from} {to_unix} {from_unix_ms}", "2026-11-01T05:00:00Z 1793599200 1793509200000"),
            ("{from:%F} {to:%F} {to-1s:%F}", "2026-11-01 2026-11-02 2026-11-01"),
            (
                "{from-1s:%s} {from_unix+1m} {to-1d:%FT%T%:z}",
                "1793509199 1793509260 2026-11-01T00:00:00-05:00",
            ),
            (
                r#"{from:"{from:%Y%m%d}"} {to:5} {total} up{job="a"}"#,
                r#"{from:"20261101"} {to:5} {total} up{job="a"}"#,
            ),
        ] {
            assert_eq!(check(text), Ok(()));
            assert_eq!(fill(text, &day, &TimeZone::get("America/Chicago").unwrap(), |time| time), filled);
        }
    }

    #[test]
    fn a_mistyped_placeholder_is_named() {
        for text in ["{from_ms}", "{to-1x}", "{from:%J}", "{from_unix:%F}"] {
            assert!(check(text).unwrap_err().contains(text), "{text}");
        }
    }
}
