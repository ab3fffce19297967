//! One simulated upstream: its faults, its tokens, and the log of what it was asked.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use paceline_env::Env;
use parking_lot::Mutex;
use serde::Serialize;

use super::faults::{Auth, Failure, Faults, Meter, Quota, Reply};
use super::usage::{GroupBy, Snapshot, Usage};
use super::window::{Window, count_at};

/// Older requests leave the log, so that a simulator can run for weeks.
const LOG_CAPACITY: usize = 50_000;

/// A request for a count or for usage, as the source saw it.
#[derive(Clone, Debug, Serialize)]
pub struct Request {
    /// When it arrived, before any latency.
    pub at: Timestamp,
    pub method: String,
    pub path: String,
    /// Percent-decoded.
    pub query: String,
    pub body: String,
    /// Names are in lower case.
    pub headers: BTreeMap<String, String>,
    /// `None` if it named no valid window.
    pub window: Option<Window>,
    /// `None` if it was left hanging.
    pub status: Option<u16>,
}

impl Request {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name).map(String::as_str)
    }

    fn bearer(&self) -> Option<&str> {
        self.header("authorization")?.strip_prefix("Bearer ")
    }

    /// The start of the window that it asked for.
    pub fn slot(&self) -> Option<Timestamp> {
        self.window.map(|window| window.from)
    }
}

/// What a source has decided to do with a request.
pub(super) enum Verdict<T> {
    /// What was asked and when, with the requests and seconds that are left of the quota, if it tells of them.
    Answer(T, Timestamp, Option<(u32, u64)>),
    BadRequest(&'static str),
    Fail(Failure),
}

/// A handle on one source. Clones share its state.
#[derive(Clone)]
pub struct Source {
    env: Env,
    name: Arc<str>,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
struct State {
    faults: Faults,
    usage: Usage,
    meter: Meter,
    token_expiries: HashMap<String, Timestamp>,
    tokens_issued: u64,
    log: VecDeque<Request>,
    received: u64,
}

impl Source {
    pub(super) fn new(env: &Env, name: &str) -> Self {
        let state = State { usage: Usage::initial(), ..State::default() };
        Self { env: env.clone(), name: name.into(), state: Arc::new(Mutex::new(state)) }
    }

    pub fn usage(&self) -> Usage {
        self.state.lock().usage.clone()
    }

    /// Replaces the initial behaviour, which is one correction five minutes after a bucket's end.
    pub fn set_usage(&self, usage: Usage) {
        self.state.lock().usage = usage;
    }

    /// What the usage API says of a bucket at `at`: each model's `num_model_requests`. Empty only if it has vanished.
    pub fn true_usage(&self, start: Timestamp, width: Duration, at: Timestamp) -> BTreeMap<String, u64> {
        let width = width.as_secs().try_into().unwrap_or(u32::MAX);
        let groups =
            self.snapshot(at).bucket(start.as_second(), width, GroupBy { model: true, project: false });
        groups
            .iter()
            .filter_map(|(group, it)| Some((group.model?.to_owned(), it.num_model_requests)))
            .collect()
    }

    pub(super) fn snapshot(&self, at: Timestamp) -> Snapshot {
        let state = self.state.lock();
        let lag = SignedDuration::from_millis(state.faults.partial_for_ms.unwrap_or(0).into());
        Snapshot { source: self.name.to_string(), usage: state.usage.clone(), at, lag }
    }

    pub(super) fn count(&self, window: Window, at: Timestamp) -> u32 {
        match self.state.lock().faults.partial_for_ms {
            Some(lag) => window.count_so_far(at - SignedDuration::from_millis(lag.into())),
            None => count_at(window.to),
        }
    }

    pub fn faults(&self) -> Faults {
        self.state.lock().faults.clone()
    }

    pub fn set_faults(&self, faults: Faults) {
        self.state.lock().faults = faults;
    }

    /// Removes every fault, the demand for credentials included.
    pub fn heal(&self) {
        self.set_faults(Faults::default());
    }

    /// Adds a failure, after those that are there.
    pub fn fail(&self, failure: Failure) {
        self.state.lock().faults.failures.push(failure);
    }

    pub fn set_latency(&self, latency: Duration) {
        self.state.lock().faults.latency_ms = latency.as_millis().try_into().unwrap_or(u64::MAX);
    }

    /// Gives partial counts until `lag` after a window has closed.
    pub fn set_partial_for(&self, lag: Duration) {
        self.state.lock().faults.partial_for_ms = Some(lag.as_millis().try_into().unwrap_or(u32::MAX));
    }

    pub fn set_quota(&self, quota: Quota) {
        self.state.lock().faults.quota = Some(quota);
    }

    pub fn require(&self, auth: Auth) {
        self.state.lock().faults.auth = Some(auth);
    }

    /// Ends every token's life early, without telling its holder.
    pub fn revoke_tokens(&self) {
        self.state.lock().token_expiries.clear();
    }

    pub fn tokens_issued(&self) -> u64 {
        self.state.lock().tokens_issued
    }

    /// The latest requests for counts and usage, in order of arrival. Token requests are not among them.
    pub fn requests(&self) -> Vec<Request> {
        self.state.lock().log.iter().cloned().collect()
    }

    /// How many requests have arrived since the log was cleared, including those that it has dropped.
    pub fn request_count(&self) -> u64 {
        self.state.lock().received
    }

    pub fn clear_requests(&self) {
        let mut state = self.state.lock();
        state.log.clear();
        state.received = 0;
    }

    /// Stamps, judges and logs a request under one lock, so the log's order is the order of judgement.
    pub(super) fn receive<T>(
        &self,
        mut request: Request,
        asked: Result<T, &'static str>,
    ) -> (Verdict<T>, Duration) {
        let mut state = self.state.lock();
        request.at = self.env.uncorrected_now();
        let verdict = match (state.objection(&request, &self.env), asked) {
            (Some(failure), _) => Verdict::Fail(failure),
            (None, Err(complaint)) => Verdict::BadRequest(complaint),
            (None, Ok(asked)) => {
                let remaining = |quota| state.meter.remaining(quota, request.at.as_millisecond());
                Verdict::Answer(asked, request.at, state.faults.quota.as_ref().and_then(remaining))
            }
        };
        request.status = match verdict {
            Verdict::BadRequest(_) => Some(400),
            Verdict::Fail(Failure { reply: Reply::Status(status), .. }) => Some(status),
            Verdict::Fail(Failure { reply: Reply::Hang, .. }) => None,
            Verdict::Answer(..) | Verdict::Fail(_) => Some(200),
        };
        if state.log.len() == LOG_CAPACITY {
            state.log.pop_front();
        }
        state.log.push_back(request);
        state.received += 1;
        (verdict, Duration::from_millis(state.faults.latency_ms))
    }

    /// A new token and its life in seconds, if these are the credentials that the source demands.
    pub(super) fn issue_token(&self, id: &str, secret: &str) -> Option<(String, u32)> {
        let mut state = self.state.lock();
        let life = match &state.faults.auth {
            Some(Auth::Oauth { client_id, client_secret, expires_in })
                if client_id == id && client_secret == secret =>
            {
                *expires_in
            }
            _ => return None,
        };
        let (token, now) = (format!("sim-token-{}", self.env.uuid().simple()), self.env.uncorrected_now());
        state.token_expiries.retain(|_, expiry| *expiry > now);
        state.token_expiries.insert(token.clone(), now + SignedDuration::from_secs(life.into()));
        state.tokens_issued += 1;
        Some((token, life))
    }
}

impl State {
    fn objection(&mut self, request: &Request, env: &Env) -> Option<Failure> {
        match &self.faults.auth {
            Some(Auth::ApiKey(key)) if request.header("x-api-key") != Some(key) => {
                return Some(Failure::status(403));
            }
            Some(Auth::Bearer(key)) if request.bearer() != Some(key) => return Some(Failure::status(401)),
            Some(Auth::Oauth { .. }) if !self.bears_live_token(request) => return Some(Failure::status(401)),
            _ => {}
        }
        for failure in &mut self.faults.failures {
            if failure.strikes(&request.query, &request.body, || env.fraction()) {
                return Some(failure.clone());
            }
        }
        self.meter.charge(self.faults.quota.as_ref()?, request.at.as_millisecond())
    }

    fn bears_live_token(&self, request: &Request) -> bool {
        let token = request.bearer();
        token.and_then(|token| self.token_expiries.get(token)).is_some_and(|expiry| *expiry > request.at)
    }
}
