//! Does one job: fetches a window of a metric from its API, and stores it once.

mod collect;
mod fetch;
mod probe;
mod widths;

use std::{sync::Arc, time::Duration};

use jiff::Timestamp;
use paceline_config::{ConfigError, Tenant};
use paceline_env::Http;
use paceline_http::Certificates;
use paceline_messages::{Job, Lane, Reason, UpstreamName};
use paceline_service::{Fleet, Service};
use paceline_workers::{Context, Handler, LONGEST_DEADLINE, LaneSpec, Outcome, Pool};

use crate::{config::TenantSlots, source::Source};

pub const SERVICE: &str = "paceline-slot-worker";

/// Runs the slot worker until shutdown.
pub async fn run(fleet: Fleet, service: Service, pool: Pool) -> anyhow::Result<()> {
    let client = fleet.env.http(&Certificates::default())?;
    let lanes_of = |tenant: &Arc<Tenant>| {
        tenant.upstreams().keys().map(|upstream| lane(&client, tenant, upstream)).collect()
    };
    paceline_workers::run(SERVICE, fleet, service, pool, lanes_of).await;
    Ok(())
}

fn lane(client: &Http, tenant: &Tenant, name: &UpstreamName) -> Result<LaneSpec<SlotHandler>, ConfigError> {
    let (upstream, lane) = (&tenant.upstreams()[name], Lane::Slots(name.clone()));
    Ok(LaneSpec {
        tenant: tenant.id.clone(),
        lane: lane.clone(),
        budget: tenant.lanes[&lane].clone(),
        max_attempts: upstream.max_attempts,
        // Time for signing in, a call and a control call, and for the waits for permits and for the store.
        deadline: (upstream.timeout * 4 + Duration::from_mins(5)).min(LONGEST_DEADLINE),
        subjects: tenant.series_of(name).count(),
        handler: SlotHandler {
            lane,
            source: Source::new(client.clone(), tenant, name)?,
            widths: widths::Widths::default(),
        },
    })
}

#[derive(PartialEq)]
struct SlotHandler {
    lane: Lane,
    source: Source,
    widths: widths::Widths,
}

impl Handler for SlotHandler {
    type Job = Job;

    async fn handle(&self, job: Job, context: &Context) -> Outcome {
        match job {
            Job::CollectSlot(job) => collect::run(&self.source, &self.widths, &job, context)
                .await
                .map_or_else(|outcome| outcome, Outcome::Done),
            Job::AuditMarker(marker) => {
                let noted = context
                    .store()
                    .note_marker(&marker.tenant, &self.lane, context.priority(), marker.sent_at)
                    .await;
                noted.map_or_else(Outcome::from, |()| Outcome::Done("passed the audit's marker"))
            }
            _ => Outcome::dead(Reason::UnknownType, "a slots queue takes only collect_slot jobs"),
        }
    }

    fn credentials(&self, now: Timestamp) -> Option<String> {
        probe::series_to_try(&self.source, now).map(|_| self.source.credentials_digest())
    }

    async fn try_credentials(&self, context: &Context) -> Outcome {
        probe::try_credentials(&self.source, context).await
    }
}
