//! Reads the rows, and the way to the next page, out of one reply. Only a finished, successful answer has any.

use std::collections::BTreeMap;

use paceline_env::Env;
use paceline_messages::Reason;
use paceline_text::excerpt;
use paceline_upstream::{Redact, Reply, UpstreamError};
use serde_json::value::RawValue;

use super::error_signs::{self, Object, Sign};
use crate::config::Rows;

/// What a series' `next` asks for.
#[derive(Debug, Clone, PartialEq)]
pub enum Next {
    /// A JSON object, to merge into the first request.
    Fields(String),
    Link(String),
}

#[derive(Default)]
pub struct Page {
    /// As JSON, with one on each line.
    pub rows: String,
    pub next: Option<Next>,
    /// Why a slot for which it has no rows cannot be taken for empty, if it cannot.
    pub doubt: Option<String>,
}

pub struct Reader<'a> {
    pub env: &'a Env,
    pub tenant: &'a str,
    pub rows: &'a Rows,
    /// What asked for this page.
    pub sent: Option<&'a Next>,
    /// Whether the request holds a word.
    pub was_asked: &'a (dyn Fn(&str) -> bool + Sync),
    pub redact: Redact<'a>,
}

impl Reader<'_> {
    pub async fn read(&self, reply: &Reply) -> Result<Page, UpstreamError> {
        let json = paceline_text::without_bom(reply.finished(self.redact)?).trim_ascii();
        let unreadable = |why: String| {
            let detail = format!("{}: {}", excerpt(&(self.redact)(&why), 300), reply.quote(self.redact));
            reply.throttled_or(UpstreamError::Transient(Reason::UnreadableReply, detail))
        };
        let mut page = Page::default();
        if json.is_empty() && self.sent.is_some() && reply.status != 204 {
            return Err(unreadable("a later page is empty".into()));
        } else if !json.is_empty() {
            let programs: Vec<_> =
                [&self.rows.program].into_iter().chain(&self.rows.next).map(String::as_str).collect();
            let sent = if let Some(Next::Fields(fields)) = self.sent { fields } else { "{}" };
            let call = paceline_jq::Call { owner: self.tenant, programs: &programs, input: json, sent };
            let mut outputs = match paceline_jq::run(self.env, call).await {
                Ok(outputs) => outputs.into_iter(),
                Err(paceline_jq::Error::NotJson) => return Err(unreadable("the reply is not JSON".into())),
                Err(paceline_jq::Error::Failed(why)) => return Err(unreadable(format!("jq failed: {why}"))),
                Err(paceline_jq::Error::OverLimit(why)) => {
                    return Err(UpstreamError::Transient(Reason::TooLarge, why));
                }
                Err(error) => {
                    return Err(UpstreamError::Transient(Reason::UnreadableReply, error.to_string()));
                }
            };
            page.rows = outputs.next().unwrap_or_default();
            page.next = next_of(&outputs.next().unwrap_or_default()).map_err(unreadable)?;
        }
        let object: Object<'_> = serde_json::from_slice(json).unwrap_or_default();
        if let Some((sign, member)) = error_signs::strongest(&object, None, self.was_asked) {
            let why = format!("the reply's `{member}` says that it is an error or unfinished");
            // A program that names the member has judged it, or counts errors.
            if page.rows.is_empty() || sign == Sign::Certain && !reads_member(&self.rows.program, member) {
                return Err(unreadable(why));
            }
            page.doubt = Some(why);
        } else if !matches!(reply.status.as_u16(), 200 | 204) {
            page.doubt = Some(format!("the upstream answered {}", reply.status));
        }
        if page.rows.is_empty() {
            reply.not_throttled()?;
        }
        Ok(page)
    }
}

/// Whether a program has `.name` or `"name"`, as opposed to jq's own `error`.
fn reads_member(program: &str, name: &str) -> bool {
    program.match_indices(name).any(|(at, _)| {
        let goes_on = program[at + name.len()..].starts_with(|c: char| c.is_alphanumeric() || c == '_');
        program[..at].ends_with(['.', '"']) && !goes_on
    })
}

fn next_of(outputs: &str) -> Result<Option<Next>, String> {
    match Vec::from_iter(outputs.lines().take(2))[..] {
        [] | ["null" | r#""""#] => Ok(None),
        [one] if serde_json::from_str::<BTreeMap<String, &RawValue>>(one).is_ok() => {
            Ok(Some(Next::Fields(one.into())))
        }
        [one] => serde_json::from_str(one)
            .map(|link| Some(Next::Link(link)))
            .map_err(|_| "`next` must yield an object, a link, null or nothing".into()),
        _ => Err("`next` yields more than one result".into()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn raising_an_error_is_not_reading_the_replys() {
        assert!(
            reads_member(r#"if .error then error("x") end"#, "error")
                && reads_member(r#".["error"]"#, "error")
        );
        assert!(!reads_member(r#"if .errorCode then error("x") end"#, "error"));
    }
}
