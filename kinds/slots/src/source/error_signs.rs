//! The ways in which a JSON object says that the call failed or is unfinished, though its status is 200.

use std::collections::HashMap;

use serde_json::{Value, value::RawValue};

pub type Object<'a> = HashMap<String, &'a RawValue>;

/// Values of `status` that do not go with a finished answer.
const BAD_STATUSES: [&str; 10] = [
    "error",
    "fail",
    "failed",
    "failure",
    "pending",
    "processing",
    "computing",
    "queued",
    "inprogress",
    "notready",
];

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Sign {
    /// It may be data. A value beside it stands, but the lack of one is no empty window.
    Possible,
    /// No value beside it can be trusted.
    Certain,
}

/// The member of `object` that is the strongest sign, leaving out the one named `except`.
///
/// `was_asked` says whether the request holds a word. A `status` that it holds may only echo a filter.
pub fn strongest<'a>(
    object: &'a Object<'_>,
    except: Option<&str>,
    was_asked: &dyn Fn(&str) -> bool,
) -> Option<(Sign, &'a str)> {
    let members = object.iter().filter(|(name, _)| Some(name.as_str()) != except);
    members.filter_map(|(name, value)| Some((sign(name, value, was_asked)?, name.as_str()))).max()
}

fn sign(name: &str, raw: &RawValue, was_asked: &dyn Fn(&str) -> bool) -> Option<Sign> {
    // What cannot be parsed is nested too deep or too large a number, and so is not empty.
    let value = || serde_json::from_str(raw.get()).unwrap_or(Value::Bool(true));
    let certain_if = |condition: bool| condition.then_some(Sign::Certain);
    match folded(name).as_str() {
        "error" => certain_if(!is_empty(&value())),
        "errors" => match value() {
            errors if is_empty(&errors) => None,
            // A tally, as in {"requests": 100, "errors": 3}.
            errors if number(&errors).is_some() => Some(Sign::Possible),
            _ => Some(Sign::Certain),
        },
        "errormessage" => (!is_empty(&value())).then_some(Sign::Possible),
        "success" | "ok" => certain_if(raw.get() == "false"),
        "timedout" | "ispartial" | "incompleteresults" => certain_if(raw.get() == "true"),
        "shards" if name == "_shards" => certain_if(!is_empty(&value()["failed"])),
        "status" => match value().as_str()? {
            status if folded(status) == "running" => Some(Sign::Possible),
            status if !BAD_STATUSES.contains(&folded(status).as_str()) => None,
            status if was_asked(status) => Some(Sign::Possible),
            _ => Some(Sign::Certain),
        },
        _ => None,
    }
}

/// `timed_out`, `timedOut` and `TIMED-OUT` are one word.
fn folded(word: &str) -> String {
    word.chars().filter(|c| !"_- ".contains(*c)).map(|c| c.to_ascii_lowercase()).collect()
}

/// The ways to say "no error", `{"code": 0, "message": ""}` among them.
fn is_empty(value: &Value) -> bool {
    match value {
        Value::Null | Value::Bool(false) => true,
        Value::String(text) if text.trim().is_empty() => true,
        Value::Array(items) => items.is_empty(),
        Value::Object(members) => members.values().all(is_empty),
        _ => number(value) == Some(0.0),
    }
}

fn number(value: &Value) -> Option<f64> {
    value.as_f64().or_else(|| value.as_str()?.parse().ok())
}
