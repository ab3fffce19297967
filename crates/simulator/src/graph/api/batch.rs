//! `$batch`: up to 20 calls that succeed or fail one by one inside a 200, and come back in another order.

use std::collections::{HashMap, HashSet};

use axum::http::{HeaderMap, Method};
use serde::Deserialize;
use serde_json::Value;

use super::{Reply, Request};
use crate::graph::Call;

const MAX_PARTS: usize = 20;

#[derive(Deserialize)]
struct Envelope {
    requests: Vec<WirePart>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct WirePart {
    id: String,
    method: String,
    url: String,
    headers: Option<HashMap<String, String>>,
    body: Option<Value>,
    depends_on: Option<Vec<String>>,
}

pub struct Part {
    pub id: String,
    pub depends_on: Vec<String>,
    pub request: Request,
}

/// Refuses the whole batch, or returns its parts. They inherit no header from it.
pub fn parse(batch: &Request) -> Result<Vec<Part>, Reply> {
    if batch.method != "POST" {
        return Err(batch.unsupported());
    }
    let parts = batch.json::<Envelope>()?.requests;
    if !(1..=MAX_PARTS).contains(&parts.len()) {
        return Err(Reply::bad_request(&format!("A batch must hold from 1 to {MAX_PARTS} requests.")));
    }
    let mut ids = HashSet::new();
    let read = |part: WirePart| {
        let refuse = |why: &str| Reply::bad_request(&format!("Request '{}' {why}.", part.id));
        let depends_on: Vec<_> = part.depends_on.iter().flatten().map(|id| id.to_lowercase()).collect();
        if !depends_on.iter().all(|id| ids.contains(id)) {
            return Err(refuse("depends on a request that does not come before it"));
        }
        if !ids.insert(part.id.to_lowercase()) {
            return Err(refuse("does not have a unique id"));
        }
        let method: Method =
            part.method.to_uppercase().parse().map_err(|_| refuse("has an invalid method"))?;
        let headers = HeaderMap::try_from(&part.headers.clone().unwrap_or_default());
        let headers = headers.map_err(|_| refuse("has an invalid header"))?;
        if part.body.is_some() && !headers.contains_key("content-type") {
            return Err(refuse("has a body and no Content-Type header"));
        }
        let body = part.body.as_ref().map(Value::to_string).unwrap_or_default();
        let mut request = Request::new(method, &part.url, batch.origin.clone(), headers, body.into());
        request.in_batch = true;
        if request.call() == Call::Batch {
            return Err(refuse("is itself a batch"));
        }
        Ok(Part { id: part.id, depends_on, request })
    };
    parts.into_iter().map(read).collect()
}
