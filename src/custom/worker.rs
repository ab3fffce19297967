//! One custom kind, as the worker's engine sees it.

use std::{fmt, sync::Arc, time::Duration};

use async_trait::async_trait;
use paceline_config::{
    ConfigError, Tenant,
    custom::{self, OwnSettings, Resolved, Section},
};
use paceline_env::{Env, Http};
use paceline_http::Certificates;
use paceline_messages::{
    KindName, Lane, TenantId,
    codec::{self, DecodeError},
};
use paceline_service::{Fleet, Service};
use paceline_workers::{self as workers, JobError, LONGEST_DEADLINE, LaneSpec, Outcome, Pool};
use serde::Deserialize;

use super::{context::Context, kind::Kind};

/// A [`Kind`] whose types are hidden, so that several fit in one list.
#[async_trait]
pub trait AnyKind: Send + Sync {
    fn check_settings(&self, own: &OwnSettings) -> Result<(), ConfigError>;

    fn check_resolved(&self, own: &Resolved) -> Result<(), ConfigError>;

    fn check_job(&self, body: &[u8]) -> Result<(), DecodeError>;

    async fn work(self: Arc<Self>, fleet: Fleet, service: Service, pool: Pool);
}

#[async_trait]
impl<K: Kind> AnyKind for K {
    fn check_settings(&self, own: &OwnSettings) -> Result<(), ConfigError> {
        own.check::<K::Settings>()
    }

    fn check_resolved(&self, own: &Resolved) -> Result<(), ConfigError> {
        own.read::<K::Settings>().map(drop)
    }

    fn check_job(&self, body: &[u8]) -> Result<(), DecodeError> {
        <Job<K> as workers::Job>::decode(body).map(drop)
    }

    async fn work(self: Arc<Self>, fleet: Fleet, service: Service, pool: Pool) {
        let env = fleet.env.clone();
        let lanes_of = |tenant: &Arc<Tenant>| {
            let ours = custom::sections(tenant).filter(|(name, _)| name.as_str() == K::NAME);
            let lane = |(name, section)| {
                lane(self.clone(), &env, tenant, name, section)
                    .map_err(|error| error.at(format_args!("tenants.{}.kinds.{}", tenant.id, K::NAME)))
            };
            ours.map(lane).collect()
        };
        workers::run(&format!("{}-worker", K::NAME), fleet, service, pool, lanes_of).await;
    }
}

fn lane<K: Kind>(
    kind: Arc<K>,
    env: &Env,
    tenant: &Tenant,
    name: &KindName,
    section: &Section,
) -> Result<LaneSpec<Handler<K>>, ConfigError> {
    let (lane, resolved) = (Lane::Custom(name.clone()), section.own.resolve()?);
    // With HTTP/2, tenants that shared a client would share one connection and its limit on calls in flight.
    let http = env.http(&Certificates::default()).map_err(|error| ConfigError::new(format!("{error:#}")))?;
    Ok(LaneSpec {
        tenant: tenant.id.clone(),
        lane: lane.clone(),
        budget: tenant.lanes[&lane].clone(),
        max_attempts: section.max_attempts,
        deadline: LONGEST_DEADLINE,
        subjects: 1,
        handler: Handler { kind, lane, http, timeout: section.timeout, settings: resolved.read()?, resolved },
    })
}

struct Handler<K: Kind> {
    kind: Arc<K>,
    lane: Lane,
    http: Http,
    timeout: Duration,
    settings: K::Settings,
    /// What `settings` was read from.
    resolved: Resolved,
}

impl<K: Kind> PartialEq for Handler<K> {
    fn eq(&self, other: &Self) -> bool {
        (self.timeout, &self.resolved) == (other.timeout, &other.resolved)
    }
}

impl<K: Kind> workers::Handler for Handler<K> {
    type Job = Job<K>;

    async fn handle(&self, job: Job<K>, engine: &workers::Context) -> Outcome {
        let (Self { lane, http, timeout, .. }, secrets) = (self, &self.resolved.secrets);
        let id = engine.env().correlation_id();
        let context = Context { engine, tenant: &job.tenant, lane, http, timeout: *timeout, secrets, id };
        let Err(mut failure) = self.kind.handle(job.fields, &self.settings, &context).await else {
            return Outcome::Done("done");
        };
        if let Outcome::Wait(cause, _) | Outcome::Retry(cause) | Outcome::Dead(cause) = &mut failure.outcome {
            let detail = secrets.iter().fold(cause.detail.clone(), |text, secret| secret.redact(&text));
            *cause = JobError::new(cause.reason, detail);
        }
        failure.outcome
    }
}

struct Job<K: Kind> {
    tenant: TenantId,
    fields: K::Job,
}

impl<K: Kind> workers::Job for Job<K> {
    fn decode(body: &[u8]) -> Result<Self, DecodeError> {
        let mut value = codec::to_value(body)?;
        let bad = |why: String| codec::malformed(format_args!("bad kinds.{} job: {why}", K::NAME));
        let given = codec::type_of(&value)?;
        if given.strip_prefix("kinds.") != Some(K::NAME) {
            return Err(bad(format!("its type is {given:?}")));
        }
        let tenant = TenantId::deserialize(&value["tenant"]).map_err(|e| bad(format!("tenant: {e}")))?;
        if let Some(fields) = value.as_object_mut() {
            fields.retain(|key, _| !["type", "tenant", "v", "correlation_id"].contains(&key.as_str()));
        }
        let fields = K::Job::deserialize(value).map_err(|e| bad(e.to_string()))?;
        Ok(Self { tenant, fields })
    }

    fn tenant(&self) -> &TenantId {
        &self.tenant
    }
}

impl<K: Kind> fmt::Display for Job<K> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&paceline_text::excerpt(&self.fields.to_string(), 200))
    }
}
