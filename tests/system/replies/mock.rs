//! An upstream that answers as a test tells it to, header by header and byte by byte.

use std::sync::{Arc, Mutex};

use axum::Router;
use axum::http::{HeaderMap, Response, Uri};
use jiff::Timestamp;
use tokio_util::task::AbortOnDropHandle;
use url::form_urlencoded;

use crate::harness::{Launch, Output, Program, Rig};

pub const COUNT: &str = r#"{"count": 54}"#;

pub type Answer = Response<axum::body::Body>;

#[derive(Debug, Clone)]
pub struct Call {
    pub at: Timestamp,
    pub uri: Uri,
    pub headers: HeaderMap,
    pub body: String,
}

impl Call {
    /// The first segment of the path, which tells a test's cases apart.
    pub fn case(&self) -> &str {
        self.uri.path().split('/').nth(1).unwrap()
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name).map(|value| value.to_str().unwrap())
    }

    /// The decoded values of one name, in the query or in a form.
    pub fn values(&self, name: &str) -> Vec<String> {
        let texts = [self.uri.query().unwrap_or_default(), &self.body];
        let pairs = texts.into_iter().flat_map(|text| form_urlencoded::parse(text.as_bytes()));
        pairs.filter(|(key, _)| key == name).map(|(_, value)| value.into_owned()).collect()
    }
}

pub struct Mock {
    pub url: String,
    calls: Arc<Mutex<Vec<Call>>>,
    _server: AbortOnDropHandle<()>,
}

impl Mock {
    /// `respond` is given each call, and the earlier ones of its case.
    pub async fn start(respond: impl Fn(&Call, &[Call]) -> Answer + Clone + Send + Sync + 'static) -> Self {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let calls = Arc::new(Mutex::new(Vec::<Call>::new()));
        let log = calls.clone();
        let router = Router::new().fallback(move |uri: Uri, headers: HeaderMap, body: String| {
            let call = Call { at: Timestamp::now(), uri, headers, body };
            let mut log = log.lock().unwrap();
            let earlier: Vec<_> = log.iter().filter(|other| other.case() == call.case()).cloned().collect();
            let answer = respond(&call, &earlier);
            log.push(call);
            std::future::ready(answer)
        });
        let server = tokio::spawn(async { axum::serve(listener, router).await.unwrap() });
        Self { url, calls, _server: AbortOnDropHandle::new(server) }
    }

    pub fn calls(&self, case: &str) -> Vec<Call> {
        self.calls.lock().unwrap().iter().filter(|call| call.case() == case).cloned().collect()
    }

    /// A rig with a tenant for each case, whose upstream is this one.
    pub async fn rig(&self, cases: &[&str]) -> Rig {
        let rig = Rig::with_tenants(cases).await;
        for case in cases {
            rig.set(&format!("tenants.{case}.upstreams.ai.base_url"), format!("{}/{case}", self.url));
        }
        rig
    }
}

pub fn answer(status: u16, headers: &[(&str, &str)], body: impl Into<axum::body::Body>) -> Answer {
    let start = Response::builder().status(status);
    headers.iter().fold(start, |reply, (name, value)| reply.header(*name, *value)).body(body.into()).unwrap()
}

/// `paceline check` of one series, with these further keys, and with no broker or store.
pub fn check_command(rig: &Rig, base_url: &str, upstream: &str, series: &str) -> Launch {
    let config = format!(
        "[tenants.t.upstreams.u]\nbase_url = '{base_url}'\n{upstream}\n[tenants.t.series.s]\nupstream = 'u'\n{series}"
    );
    rig.launch(Program::Cli).line("check --config").args([rig.write("conf/one.toml", config)])
}

pub async fn check(rig: &Rig, base_url: &str, upstream: &str, series: &str) -> Output {
    check_command(rig, base_url, upstream, series).run().await
}

#[track_caller]
pub fn assert_silent_on(output: &Output, words: &str) {
    assert!(!output.text().contains(words), "it said {words:?}:\n{}", output.text());
}
