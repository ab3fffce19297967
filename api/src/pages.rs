//! Serves the files under `web/`, which are embedded in the binary. They hold no data, so they need no token.

use axum::{
    http::{HeaderMap, HeaderValue, StatusCode, header},
    response::{IntoResponse, Response},
};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use rust_embed::{Embed, EmbeddedFile};

use crate::error::ApiError;

/// Our own scripts, styles and API and nothing else. Trusted Types make the browser refuse text as markup.
const STRICT: HeaderValue = HeaderValue::from_static(
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
     base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
     require-trusted-types-for 'script'; trusted-types 'none'",
);

/// Finds a file by its path under a `web/` folder.
pub type Files = fn(&str) -> Option<EmbeddedFile>;

#[derive(Embed)]
#[folder = "web"]
struct Console;

/// The console's files, and those of each kind of job.
pub struct Pages(Vec<Files>);

impl Pages {
    pub(crate) fn new(of_kinds: impl Iterator<Item = Files>) -> Self {
        Self(of_kinds.chain([Console::get as Files]).collect())
    }

    /// Answers with an embedded file under the strict policy, or with 304 if the browser has it already.
    pub fn serve(&self, name: &str, request: &HeaderMap) -> Result<Response, ApiError> {
        let file = self.0.iter().find_map(|files| files(name)).ok_or_else(no_such_file)?;
        let etag = format!("\"{}\"", BASE64_URL_SAFE_NO_PAD.encode(&file.metadata.sha256_hash()[..12]));
        let content_type = content_type(name).ok_or_else(no_such_file)?;
        // Always revalidated, so that an upgrade never leaves a page with modules of two versions. But Office
        // shows an icon of its own in place of one that it may not keep.
        let caching = if content_type == "image/png" { "max-age=86400" } else { "no-cache" };
        let headers = [
            (header::CONTENT_SECURITY_POLICY, STRICT),
            (header::CONTENT_TYPE, HeaderValue::from_static(content_type)),
            (header::CACHE_CONTROL, HeaderValue::from_static(caching)),
            (header::REFERRER_POLICY, HeaderValue::from_static("no-referrer")),
            (header::X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff")),
        ];
        let mut held = request.get_all(header::IF_NONE_MATCH).iter().filter_map(|tags| tags.to_str().ok());
        Ok(match held.any(|tags| tags.contains(&etag)) {
            true => (StatusCode::NOT_MODIFIED, headers, [(header::ETAG, etag)]).into_response(),
            false => (headers, [(header::ETAG, etag)], file.data).into_response(),
        })
    }
}

fn content_type(name: &str) -> Option<&'static str> {
    Some(match name.rsplit_once('.')?.1 {
        "css" => "text/css; charset=utf-8",
        "html" => "text/html; charset=utf-8",
        "js" => "text/javascript; charset=utf-8",
        "png" => "image/png",
        "svg" => "image/svg+xml",
        _ => return None,
    })
}

pub(crate) fn no_such_file() -> ApiError {
    ApiError::new(StatusCode::NOT_FOUND, "there is no such file")
}
