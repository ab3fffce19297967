//! Reads a slot's value out of a reply. Only a finished, successful answer has one.

use paceline_messages::Reason;
use paceline_upstream::{Redact, Reply, UpstreamError};
use serde_json::value::RawValue;

use super::error_signs::{self, Object, Sign};
use crate::{config::Missing, records::Decimal};

/// How a series reads its replies.
pub struct Reader<'a> {
    pub pointer: &'a str,
    pub missing: Missing,
    /// Whether the request holds a word.
    pub was_asked: &'a dyn Fn(&str) -> bool,
    pub redact: Redact<'a>,
}

/// A value, and what `paceline check` has to say about how it was found.
#[derive(Debug)]
pub struct Found {
    pub value: Decimal,
    /// The reply had no value, which `missing` allows, and the value is zero.
    pub was_absent: bool,
    /// The first list of several results from which the pointer took one.
    pub picked_from: Option<List>,
}

/// A list in a reply: the pointer to it, and its length.
type List = (String, usize);

/// What a pointer met on its way.
#[derive(Default)]
struct Walk<'a> {
    /// `None` if the value is absent or null.
    found: Option<&'a RawValue>,
    /// The objects, from the outside in, each with the member that was asked of it.
    objects: Vec<(Object<'a>, String)>,
    picked_from: Option<List>,
}

impl Reader<'_> {
    pub fn read(&self, reply: &Reply) -> Result<Found, UpstreamError> {
        let body = reply.finished(self.redact)?;
        let unreadable = |why: String| {
            let detail = format!("{why}: {}", reply.quote(self.redact));
            reply.throttled_or(UpstreamError::Transient(Reason::UnreadableReply, detail))
        };
        let (value, picked_from) = self.find(body).map_err(unreadable)?;
        let was_absent = value.is_none();
        if was_absent {
            if self.missing == Missing::Fail || !matches!(reply.status.as_u16(), 200 | 204) {
                return Err(unreadable(format!("the reply has no value at {}", self.pointer)));
            }
            reply.not_throttled()?;
        }
        Ok(Found { value: value.unwrap_or_else(Decimal::zero), was_absent, picked_from })
    }

    /// The number, or numeric string, at the pointer, digit for digit.
    fn find(&self, body: &[u8]) -> Result<(Option<Decimal>, Option<List>), String> {
        let pointer = self.pointer;
        let json = paceline_text::without_bom(body).trim_ascii();
        if json.is_empty() {
            return Ok((None, None));
        }
        let root: &RawValue = serde_json::from_slice(json).map_err(|_| "the reply is not JSON")?;
        let mut walk = Walk::default();
        let shape = walk.follow(root, pointer);
        // An error is the better explanation of whatever else is wrong.
        if let Some(member) = self.error_in(&walk, json.starts_with(b"{")) {
            return Err(format!("the reply's `{member}` says that it is an error or unfinished"));
        }
        shape.map_err(|_| format!("the reply has another shape than {pointer} expects"))?;
        let value = walk.found.map(|raw| {
            let text = serde_json::from_str::<String>(raw.get()).unwrap_or_else(|_| raw.get().to_owned());
            text.parse().map_err(|why| format!("cannot store the value at {pointer}, as {why}"))
        });
        Ok((value.transpose()?, walk.picked_from))
    }

    /// A value that is there gives way only to a certain sign at the top level, outside the member that holds
    /// it: a series may well count errors. An absent one gives way to any sign on the pointer's path.
    fn error_in<'w>(&self, walk: &'w Walk<'_>, root_is_object: bool) -> Option<&'w str> {
        let sign = if walk.found.is_some() {
            let (root, step) = walk.objects.first().filter(|_| root_is_object)?;
            error_signs::strongest(root, Some(step), self.was_asked)
                .filter(|(sign, _)| *sign == Sign::Certain)
        } else {
            walk.objects.iter().find_map(|(object, _)| error_signs::strongest(object, None, self.was_asked))
        };
        sign.map(|(_, member)| member)
    }
}

impl<'a> Walk<'a> {
    /// Walks the raw text, because parsing into a `Value` would round numbers to floats. A step into something
    /// that is no container is an error, and never a zero.
    fn follow(&mut self, mut node: &'a RawValue, pointer: &str) -> serde_json::Result<()> {
        let mut walked = 0;
        for step in pointer.split('/').skip(1) {
            let next = match step.parse::<usize>() {
                _ if node.get() == "null" => None,
                Ok(index) if node.get().starts_with('[') => {
                    let items: Vec<&RawValue> = serde_json::from_str(node.get())?;
                    let item = items.get(index).copied();
                    // A later scalar is a column, as in Prometheus's [time, value], and no choice among results.
                    if items.len() > 1
                        && item.is_some_and(|item| index == 0 || item.get().starts_with(['{', '[']))
                    {
                        self.picked_from.get_or_insert_with(|| (pointer[..walked].to_owned(), items.len()));
                    }
                    item
                }
                _ => {
                    let object: Object<'a> = serde_json::from_str(node.get())?;
                    let name = step.replace("~1", "/").replace("~0", "~");
                    let member = object.get(&name).copied();
                    self.objects.push((object, name));
                    member
                }
            };
            let Some(next) = next else { return Ok(()) };
            node = next;
            walked += 1 + step.len();
        }
        self.found = Some(node).filter(|node| node.get() != "null");
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use reqwest::header::HeaderMap;

    use super::*;

    /// The request is taken to hold the filter `status=queued`.
    fn judge(reply: &Reply, pointer: &str, missing: Missing) -> Result<Found, UpstreamError> {
        Reader { pointer, missing, was_asked: &|word| word == "queued", redact: &str::to_owned }.read(reply)
    }

    /// The value, or the words of a failure that is retried.
    fn read(status: u16, body: &str, pointer: &str, missing: Missing) -> Result<String, String> {
        match judge(&Reply::new(status, HeaderMap::new(), body), pointer, missing) {
            Ok(reading) => Ok(reading.value.to_string()),
            Err(UpstreamError::Transient(Reason::UnreadableReply, why)) => Err(why),
            Err(other) => panic!("{status} {body} is not retried: {other:?}"),
        }
    }

    #[test]
    fn the_value_is_found_with_every_digit() {
        for (body, pointer, expected) in [
            (r#"{"count": 12345678901234567890.5}"#, "/count", "12345678901234567890.5"),
            (r#"{"data": {"result": [{"value": [17.1, "0.30"]}]}}"#, "/data/result/0/value/1", "0.30"),
            (r#"{"a/b": {"0": 7}}"#, "/a~1b/0", "7"),
            ("\u{feff} 54\n", "", "54"),
        ] {
            assert_eq!(read(200, body, pointer, Missing::Fail).as_deref(), Ok(expected));
        }
    }

    #[test]
    fn only_an_absent_value_can_mean_zero() {
        for absent in ["{}", r#"{"a": null}"#, r#"{"a": []}"#, r#"{"a": [null]}"#, ""] {
            assert_eq!(read(200, absent, "/a/0", Missing::Zero).as_deref(), Ok("0"), "{absent}");
            assert!(read(200, absent, "/a/0", Missing::Fail).unwrap_err().contains("no value at /a/0"));
        }
        for wrong in ["<html>", r#"{"a": "busy"}"#, r#"{"a": ["NaN"]}"#, r#"{"a": [true]}"#, r#"{"a": [1"#] {
            assert!(read(200, wrong, "/a/0", Missing::Zero).is_err(), "{wrong}");
        }
    }

    #[test]
    fn only_a_finished_answer_has_a_value_and_only_a_200_or_204_can_be_empty() {
        for status in 200..300 {
            let value = read(status, r#"{"n": 5}"#, "/n", Missing::Zero);
            assert_eq!(value.is_ok(), [200, 201, 203, 204].contains(&status), "{status}");
            assert_eq!(
                read(status, "", "/n", Missing::Zero).is_ok(),
                [200, 204].contains(&status),
                "{status}"
            );
        }
    }

    #[test]
    fn an_error_in_a_200_is_never_a_number() {
        for sign in [
            r#""error": {"message": "backend unavailable"}"#,
            r#""error": "busy""#,
            r#""error": true"#,
            r#""error": 17"#,
            r#""Errors": [{"extensions": {"code": "THROTTLED"}}]"#,
            r#""errors": {"base": ["no"]}"#,
            r#""status": "error""#,
            r#""status": "IN_PROGRESS""#,
            r#""success": false"#,
            r#""ok": false"#,
            r#""timed_out": true"#,
            r#""isPartial": true"#,
            r#""_shards": {"total": 5, "failed": 1}"#,
        ] {
            for rest in ["", r#", "n": null"#, r#", "n": 0"#, r#", "n": 31"#] {
                for missing in [Missing::Fail, Missing::Zero] {
                    let why = read(200, &format!("{{{sign}{rest}}}"), "/n", missing).unwrap_err();
                    assert!(why.contains("an error or unfinished") && why.contains(sign), "{why}");
                }
            }
        }
    }

    #[test]
    fn an_empty_error_is_none() {
        let empties = ["null", "false", r#""""#, "[]", "{}", "0", r#""0""#, r#"{"code": 0, "message": ""}"#];
        for empty in empties {
            let fine = format!(r#""error": {empty}, "errors": {empty}, "status": "success", "ok": true"#);
            assert_eq!(read(200, &format!(r#"{{{fine}, "n": 5}}"#), "/n", Missing::Fail).as_deref(), Ok("5"));
            assert_eq!(read(200, &format!("{{{fine}}}"), "/n", Missing::Zero).as_deref(), Ok("0"));
        }
    }

    #[test]
    fn a_series_may_count_errors() {
        for (body, pointer) in [
            (r#"{"errors": 3}"#, "/errors"),
            (r#"{"error": "3"}"#, "/error"),
            (r#"{"errors": {"4xx": 9, "5xx": 3}}"#, "/errors/5xx"),
            (r#"{"errors": [{"total": 3}]}"#, "/errors/0/total"),
            (r#"{"requests": 3, "errors": 1}"#, "/requests"),
            (r#"{"status": "queued", "jobs": 3}"#, "/jobs"),
            (r#"[{"error": "timeout", "times": 3}]"#, "/0/times"),
        ] {
            assert_eq!(read(200, body, pointer, Missing::Fail).as_deref(), Ok("3"), "{body}");
        }
        for body in [r#"{"errors": [{"message": "no"}]}"#, r#"{"errors": [{"total": 0}], "error": "no"}"#] {
            assert!(read(200, body, "/errors/0/total", Missing::Zero).is_err(), "{body}");
        }
    }

    #[test]
    fn a_window_is_not_empty_beside_anything_that_may_be_an_error() {
        for body in [
            r#"{"results": [{"statement_id": 0, "error": "database not found"}]}"#,
            r#"{"errorMessage": "Task timed out"}"#,
            r#"{"errors": 1}"#,
            r#"{"status": "queued"}"#,
            r#"{"status": "Running", "results": []}"#,
        ] {
            assert!(read(200, body, "/results/0/n", Missing::Zero).is_err(), "{body}");
        }
    }

    #[test]
    fn a_spent_quota_throttles_only_a_reply_with_no_value() {
        let mut headers = HeaderMap::new();
        headers.insert("x-ratelimit-remaining", 0.into());
        headers.insert("x-ratelimit-reset", 9.into());
        let judge = |status, body| judge(&Reply::new(status, headers.clone(), body), "/n", Missing::Zero);

        assert_eq!(judge(200, r#"{"n": 5}"#).unwrap().value.to_string(), "5");
        for (status, body) in [
            (200, "{}"),
            (204, ""),
            (200, "<html>"),
            (200, r#"{"n": 0, "errors": ["x"]}"#),
            (202, ""),
            (403, ""),
        ] {
            let throttled = UpstreamError::Throttled(Some(Duration::from_secs(9)));
            assert_eq!(judge(status, body).unwrap_err(), throttled, "{status} {body}");
        }
    }

    #[test]
    fn taking_one_of_several_results_is_noticed() {
        let picked = |body, pointer| {
            judge(&Reply::new(200, HeaderMap::new(), body), pointer, Missing::Fail).unwrap().picked_from
        };
        assert_eq!(picked(r#"{"r": [{"v": [1, "2"]}]}"#, "/r/0/v/1"), None);
        assert_eq!(picked(r#"{"r": [{"v": [1, "2"]}, {}, {}]}"#, "/r/0/v/1"), Some(("/r".into(), 3)));
        assert_eq!(picked(r#"{"r": [{"v": [1, 2]}]}"#, "/r/0/v/0"), Some(("/r/0/v".into(), 2)));
    }
}
