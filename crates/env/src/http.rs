//! The seam through which every call to an upstream goes.

use std::{fmt, sync::Arc};

use paceline_http::{CallError, Certificates};
use reqwest::{IntoUrl, Method, RequestBuilder, Response};

use crate::{Env, Transport};

/// An HTTP client. It is cheap to clone.
#[derive(Clone)]
pub struct Http {
    pub env: Env,
    transport: Arc<dyn Transport>,
}

impl Env {
    /// A client that trusts `extra` beside the system's certificates. Each has its own connections, so share it.
    pub fn http(&self, extra: &Certificates) -> anyhow::Result<Http> {
        Ok(Http { env: self.clone(), transport: self.0.host.http(extra)? })
    }
}

impl Http {
    /// Begins a request for [`send`](Self::send). It has no timeout until it is given one.
    pub fn request(&self, method: Method, url: impl IntoUrl) -> RequestBuilder {
        self.transport.client().request(method, url)
    }

    pub fn get(&self, url: impl IntoUrl) -> RequestBuilder {
        self.request(Method::GET, url)
    }

    pub fn post(&self, url: impl IntoUrl) -> RequestBuilder {
        self.request(Method::POST, url)
    }

    pub async fn send(&self, request: RequestBuilder) -> Result<Response, CallError> {
        self.transport.send(request.build()?).await
    }
}

impl fmt::Debug for Http {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Http").finish_non_exhaustive()
    }
}
