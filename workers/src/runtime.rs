//! Runs a worker's lanes, and reports on them in its heartbeat.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::{Arc, Weak},
};

use paceline_config::{Config, ConfigError, Tenant};
use paceline_messages::{Priority, TenantId};
use paceline_service::{Fleet, Service, heartbeat, open_files_limit, supervise};
use paceline_store::processes::{Problem, Report};
use paceline_telemetry as telemetry;
use parking_lot::Mutex;
use tokio::sync::Semaphore;

use crate::{Handler, LaneSpec, intake::Intake, lane, pacing::Pacers};

/// The prefetch that all lanes of a process may add up to, beyond the little that each always has.
const SHARED_PREFETCH: usize = 4096;
/// How many lanes may be reading their records at once. A thousand that all start together would time out,
/// and then all try again together.
const UPKEEP_TURNS: usize = 32;
/// How many store requests the jobs of all lanes may have in flight, for the same reason.
const STORE_TURNS: usize = 128;

/// Which tenants a worker serves.
#[derive(Debug, Clone, Default, clap::Args)]
pub struct Pool {
    /// Serve only this tenant (repeatable)
    #[arg(long = "tenant", value_name = "ID")]
    only: Vec<TenantId>,
    /// Serve every tenant but this one (repeatable)
    #[arg(long = "except-tenant", value_name = "ID")]
    except: Vec<TenantId>,
}

impl Pool {
    fn serves(&self, tenant: &TenantId) -> bool {
        (self.only.is_empty() || self.only.contains(tenant)) && !self.except.contains(tenant)
    }
}

/// What the lanes of one process share.
pub(crate) struct Runtime {
    pub fleet: Fleet,
    pub pacers: Pacers,
    pub prefetch: Arc<Semaphore>,
    pub upkeep: Arc<Semaphore>,
    pub store_turns: Semaphore,
    pub intakes: Mutex<Vec<Weak<Intake>>>,
    problems: Mutex<BTreeSet<Problem>>,
}

/// Serves the lanes that `lanes_of` finds in each tenant of `pool`, following the config, until shutdown.
pub async fn run<H: Handler>(
    name: &str,
    fleet: Fleet,
    service: Service,
    pool: Pool,
    lanes_of: impl Fn(&Arc<Tenant>) -> Vec<Result<LaneSpec<H>, ConfigError>>,
) {
    let upkeep = Arc::new(Semaphore::new(UPKEEP_TURNS));
    let runtime = Arc::new(Runtime {
        pacers: Pacers::new(fleet.clone(), upkeep.clone()),
        upkeep,
        store_turns: Semaphore::new(STORE_TURNS),
        fleet,
        // Each job in flight may hold a socket.
        prefetch: Arc::new(Semaphore::new(SHARED_PREFETCH.min((open_files_limit() / 2) as usize))),
        intakes: Mutex::default(),
        problems: Mutex::default(),
    });
    let broker = runtime.fleet.broker.clone();
    service.health.require("the broker", move || broker.is_connected());

    let wanted = |config: &Config| {
        let (mut lanes, mut problems) = (BTreeMap::new(), BTreeSet::new());
        for tenant in config.tenants.values().filter(|tenant| pool.serves(&tenant.id)) {
            for lane in lanes_of(tenant) {
                match lane {
                    Ok(spec) => {
                        drop(lanes.insert(spec.lane.queue(&spec.tenant, Priority::Live), Arc::new(spec)))
                    }
                    Err(error) => drop(
                        problems
                            .insert(Problem { tenant: Some(tenant.id.clone()), message: error.to_string() }),
                    ),
                }
            }
        }
        let strangers = pool.only.iter().filter(|tenant| !config.tenants.contains_key(*tenant));
        problems.extend(strangers.map(|tenant| Problem {
            tenant: None,
            message: format!("--tenant {tenant} is not in the config"),
        }));
        runtime.flag(problems);
        lanes
    };
    let serve_lane = {
        let runtime = runtime.clone();
        move |_, spec, stop| lane::run(runtime.clone(), spec, stop)
    };
    // Flag problems before the first beat, so that they are in it.
    wanted(&service.config.current());
    let heartbeat = heartbeat(&runtime.fleet.store, name, &service, || runtime.report()).await;
    tokio::join!(heartbeat, supervise::follow(&runtime.fleet, service.shutdown.clone(), wanted, serve_lane));
}

impl Runtime {
    fn flag(&self, problems: BTreeSet<Problem>) {
        let mut known = self.problems.lock();
        for problem in problems.difference(&known) {
            tracing::error!(
                tenant = problem.tenant.as_ref().map(TenantId::as_str),
                "not serving: {}",
                problem.message
            );
        }
        *known = problems;
    }

    fn report(&self) -> Report {
        let now = self.fleet.store.now();
        let mut intakes = self.intakes.lock();
        intakes.retain(|intake| intake.strong_count() > 0);
        let open = |intake: Arc<Intake>| {
            let set_aside = intake.lane.set_aside.iter().filter(|_| intake.priority == Priority::Live);
            let mut open = intake.circuits.lock().report(&intake.queue, now);
            open.extend(set_aside.flat_map(|set_aside| set_aside.report(&intake.queue, now)));
            open
        };
        let load = |intake: Arc<Intake>| intake.tally.lock().report(&intake.queue);
        let loads = intakes.iter().filter_map(Weak::upgrade).filter_map(load);
        Report {
            // Only gauges use these, and they make the record cost more to write.
            loads: loads.filter(|_| telemetry::metrics_are_on()).collect(),
            problems: self.problems.lock().iter().cloned().collect(),
            circuits: intakes.iter().filter_map(Weak::upgrade).flat_map(open).collect(),
        }
    }
}
