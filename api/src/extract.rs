//! Extractors whose rejections have our error shape, and times as callers write them.

use axum::{
    body::{Body, Bytes, HttpBody},
    extract::{FromRequest, FromRequestParts, Request},
    http::StatusCode,
};
use futures::TryStreamExt;
use jiff::{Timestamp, tz::TimeZone};
use paceline_messages::time;
use serde::de::DeserializeOwned;

use crate::error::ApiError;

pub struct Path<T>(pub T);
pub struct Query<T>(pub T);
/// A JSON body, whatever its content type says. An empty one is `{}`.
pub struct Json<T>(pub T);

impl<T: DeserializeOwned + Send, S: Send + Sync> FromRequestParts<S> for Path<T> {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut axum::http::request::Parts, state: &S) -> Result<Self, ApiError> {
        let path = axum::extract::Path::from_request_parts(parts, state).await;
        path.map(|path| Self(path.0)).map_err(|e| ApiError::bad_request(e.body_text()))
    }
}

impl<T: DeserializeOwned, S: Send + Sync> FromRequestParts<S> for Query<T> {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut axum::http::request::Parts, _: &S) -> Result<Self, ApiError> {
        axum::extract::Query::try_from_uri(&parts.uri)
            .map(|query| Self(query.0))
            .map_err(|e| ApiError::bad_request(e.body_text()))
    }
}

/// A body that is not read yet, so that memory can be set aside for it first.
pub struct Upload {
    body: Body,
    /// The length that it declares, or else the limit.
    pub most_bytes: usize,
}

impl Upload {
    pub fn new(body: Body, limit: usize) -> Result<Self, ApiError> {
        match body.size_hint().exact().map(usize::try_from) {
            None => Ok(Self { body, most_bytes: limit }),
            Some(Ok(length)) if length <= limit => Ok(Self { body, most_bytes: length }),
            Some(_) => Err(too_large(limit)),
        }
    }

    pub async fn read(self) -> Result<Vec<u8>, ApiError> {
        let (mut chunks, mut bytes) = (self.body.into_data_stream(), Vec::with_capacity(self.most_bytes));
        let broken = |error| ApiError::bad_request(format_args!("the body broke off: {error}"));
        while let Some(chunk) = chunks.try_next().await.map_err(broken)? {
            if bytes.len() + chunk.len() > self.most_bytes {
                return Err(too_large(self.most_bytes));
            }
            bytes.extend_from_slice(&chunk);
        }
        Ok(bytes)
    }
}

fn too_large(limit: usize) -> ApiError {
    ApiError::new(
        StatusCode::PAYLOAD_TOO_LARGE,
        format_args!("the body is over the limit of {} MiB", limit >> 20),
    )
}

impl<T: DeserializeOwned, S: Send + Sync> FromRequest<S> for Json<T> {
    type Rejection = ApiError;

    async fn from_request(request: Request, state: &S) -> Result<Self, ApiError> {
        let body = Bytes::from_request(request, state)
            .await
            .map_err(|e| ApiError::new(e.status(), e.body_text()))?;
        let json = paceline_text::without_bom(&body).trim_ascii();
        let parsed = axum::Json::from_bytes(if json.is_empty() { b"{}" } else { json });
        parsed.map(|json| Self(json.0)).map_err(|e| ApiError::bad_request(e.body_text()))
    }
}

/// Reads the parameter `name` as the command line would, in the tenant's zone if it has no offset.
pub fn time(name: &str, text: &str, zone: &TimeZone, now: Timestamp) -> Result<Timestamp, ApiError> {
    // In a query string, the + of an offset that was not escaped arrives as a space.
    let repaired = text
        .rsplit_once(' ')
        .filter(|(head, offset)| head.contains(':') && offset.starts_with(|c: char| c.is_ascii_digit()));
    let text = repaired.map_or_else(|| text.to_owned(), |(head, offset)| format!("{head}+{offset}"));
    time::parse(&text, zone, now).map_err(|error| ApiError::bad_request(format_args!("{name}: {error}")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_unescaped_plus_keeps_its_meaning() {
        for text in ["2025-12-03T19:23:00 09:00", "2025-12-03 10:23"] {
            assert_eq!(
                time("from", text, &TimeZone::UTC, Timestamp::UNIX_EPOCH).unwrap().to_string(),
                "2025-12-03T10:23:00Z"
            );
        }
    }
}
