//! `$batch`: several reads in one call, each judged by its own status.

use std::{collections::HashMap, time::SystemTime};

use paceline_http as http;
use reqwest::{Method, StatusCode, header::HeaderName};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Value, json, value::RawValue};

use super::{
    Client, Error, ErrorKind, Request,
    client::Reply,
    request::{Target, parse},
};

/// The most parts that Graph takes in one batch.
pub const BATCH_LIMIT: usize = 20;

#[derive(Deserialize)]
struct Answers {
    responses: Vec<Answer>,
}

#[derive(Deserialize)]
struct Answer {
    id: String,
    status: u16,
    headers: Option<HashMap<String, Value>>,
    body: Option<Box<RawValue>>,
}

impl Client {
    /// Sends up to [`BATCH_LIMIT`] reads at once, and gives their results in the order asked.
    pub async fn batch<T: DeserializeOwned>(
        &self,
        requests: &[&Request<T>],
    ) -> Result<Vec<Result<T, Error>>, Error> {
        let batch =
            Request::<()>::new(Method::POST, "/$batch".into()).with_body(pack(requests, &self.prefer)?);
        let reply = self.exchange(&batch).await?;
        // Some documentation has the whole batch answer 424 when a part is throttled.
        if !reply.status.is_success() && reply.status != StatusCode::FAILED_DEPENDENCY {
            return Err(Error::from_reply(reply.status, reply.retry_after, &reply.body));
        }
        unpack(&reply.body, requests.len(), self.http.env.system_time())
    }
}

/// Each part gets its own `Prefer`, since nothing promises that it inherits the batch's.
fn pack<T>(requests: &[&Request<T>], prefer: &str) -> Result<Value, Error> {
    let refuse = |why| Err(Error::new(ErrorKind::Rejected, why));
    if requests.len() > BATCH_LIMIT {
        return refuse("a batch holds at most 20 requests");
    }
    let parts = requests.iter().enumerate().map(|(index, request)| match (&request.target, &request.body) {
        (Target::Path(path), None) => Ok(json!({
            "id": part_id(index),
            "method": request.method.as_str(),
            "url": path,
            "headers": {"Prefer": prefer},
        })),
        _ => refuse("links and writes are not sent in a batch"),
    });
    Ok(json!({"requests": parts.collect::<Result<Vec<_>, _>>()?}))
}

fn unpack<T: DeserializeOwned>(
    body: &[u8],
    asked: usize,
    now: SystemTime,
) -> Result<Vec<Result<T, Error>>, Error> {
    let Answers { responses } = parse(body)?;
    let read = |index| match responses.iter().find(|answer| answer.id == part_id(index)) {
        Some(answer) => answer.to_reply(now)?.read(),
        None => Err(Error::unreadable("a part of the batch has no answer")),
    };
    Ok((0..asked).map(read).collect())
}

fn part_id(index: usize) -> String {
    (index + 1).to_string()
}

impl Answer {
    fn to_reply(&self, now: SystemTime) -> Result<Reply, Error> {
        let status = StatusCode::from_u16(self.status).map_err(Error::unreadable)?;
        // A value may be a JSON number as well as a string.
        let headers = self.headers.iter().flatten().filter_map(|(name, value)| {
            Some((name.parse::<HeaderName>().ok()?, value.to_string().trim_matches('"').parse().ok()?))
        });
        Ok(Reply {
            status,
            retry_after: http::Refusal::classify(status, &headers.collect(), now).wait(),
            body: self.body.as_ref().map(|body| body.get().into()).unwrap_or_default(),
        })
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn parts_are_matched_by_id_and_judged_one_by_one() {
        let body = br#"{"responses": [
            {"id": "3", "status": 200, "body": "third"},
            {"id": "1", "status": 429, "headers": {"retry-after": "0.4"}},
            {"id": "2", "status": 200, "headers": null, "body": "second"}
        ]}"#;
        let parts = unpack::<String>(body, 4, SystemTime::UNIX_EPOCH).unwrap();

        let kind = |index: usize| parts[index].as_ref().unwrap_err().kind;
        assert!(matches!(kind(0), ErrorKind::Throttled(Some(wait)) if wait >= Duration::from_millis(400)));
        assert_eq!((parts[1].as_deref().unwrap(), parts[2].as_deref().unwrap()), ("second", "third"));
        assert_eq!(kind(3), ErrorKind::Unavailable);
    }

    #[test]
    fn a_reply_with_raw_markup_in_it_is_a_passing_failure() {
        let body = br#"{"responses": [{"id": "1", "status": 503, "body": <html>busy</html>}]}"#;
        assert_eq!(
            unpack::<String>(body, 1, SystemTime::UNIX_EPOCH).unwrap_err().kind,
            ErrorKind::Unavailable
        );
    }

    #[test]
    fn more_than_twenty_parts_are_never_sent() {
        let request = Request::<()>::get("/users/a/events/b".into());
        assert_eq!(pack(&[&request; 20], "p").unwrap()["requests"][19]["headers"]["Prefer"], "p");
        assert!(pack(&[&request; 21], "p").is_err());
    }
}
