//! Who takes part in a trial and at what pace, and the config that tells the fleet about them.

use std::{ops::RangeInclusive, time::Duration};

use jiff::{Timestamp, tz::TimeZone};
use paceline_simulator::{graph::Directory, metrics::Auth};

use crate::world::{OPERATOR, Role, UPSTREAMS, World};

pub const SETTLE: Duration = Duration::from_secs(5);
pub const BURST: u32 = 2;
const ZONE: &str = "America/New_York";

pub struct Plan {
    /// On the grid of slots.
    pub start: Timestamp,
    pub replicas: Vec<Role>,
    pub tenants: Vec<Tenant>,
    pub slot: Duration,
    pub audit_every: Duration,
    pub sync_every: Duration,
    pub lease: Duration,
    /// How often each user does something: reads, edits a calendar, or asks for a backfill.
    pub users_act_every: Duration,
    /// When the upstreams first make trouble, with the fleet healthy.
    pub first_trouble: Duration,
    /// How long after that the random faults begin.
    pub calm: Duration,
    pub faults: u32,
    /// From one fault to the next, in milliseconds.
    pub fault_gap: RangeInclusive<u64>,
}

#[derive(Default)]
pub struct Tenant {
    pub name: &'static str,
    pub series: &'static [&'static str],
    /// Calls a second.
    pub rate: Option<u32>,
    /// How many slots each of its backfills asks for.
    pub backfill: u32,
    /// Whether those are jobs published straight to the broker, which no ledger covers, and not requests.
    pub by_hand: bool,
    pub room_names: &'static [&'static str],
    pub notifications: bool,
    /// Whether its metric API ever fails.
    pub has_outages: bool,
    /// Whether that ever answers 429.
    pub is_throttled: bool,
}

impl Plan {
    /// Short slots, several replicas of each service, and faults that overlap.
    pub fn busy(faults: u32, bulk: u32) -> Self {
        use Role::*;
        let tenant =
            |name, rate, backfill| Tenant { name, series: &["calls"], rate, backfill, ..Tenant::default() };
        Self {
            start: "2027-06-01T14:00:00Z".parse().unwrap(),
            replicas: vec![
                Scheduler, Scheduler, SlotWorker, SlotWorker, SlotWorker, RoomWorker, RoomWorker, Api,
            ],
            tenants: vec![
                // Takes the bulk of the backfill, as fast as the fleet can go.
                Tenant {
                    series: &["calls", "errors"],
                    room_names: &["fuji", "aso"],
                    notifications: true,
                    ..tenant("acme", None, bulk)
                },
                // Always has more to do than its rate allows.
                Tenant { room_names: &["etna"], has_outages: true, ..tenant("globex", Some(2), 20) },
                // Has a backlog too. Its 429s lower its rate, so it is no test of the configured one.
                Tenant { has_outages: true, is_throttled: true, ..tenant("umbrella", Some(4), 30) },
                // Has an upstream that never fails, and a backlog that stays lost if a worker loses it.
                Tenant { by_hand: true, ..tenant("initech", Some(2), 10) },
            ],
            slot: Duration::from_secs(5),
            audit_every: Duration::from_secs(10),
            sync_every: Duration::from_secs(10),
            lease: Duration::from_secs(5),
            users_act_every: Duration::from_secs(5),
            first_trouble: Duration::from_secs(10),
            calm: Duration::from_secs(20),
            faults,
            fault_gap: 500..=6000,
        }
    }

    /// Seven days and a little, during which New York's clocks go forward. A fault strikes every five hours, just
    /// as slots fall due.
    pub fn week() -> Self {
        use Role::*;
        let gap = Duration::from_hours(5);
        Self {
            start: "2027-03-11T05:00:00Z".parse().unwrap(),
            replicas: vec![Scheduler, SlotWorker, RoomWorker, Api],
            tenants: vec![
                Tenant {
                    name: "acme",
                    series: &["calls", "errors", "tokens"],
                    rate: Some(2),
                    backfill: 4,
                    by_hand: false,
                    room_names: &["fuji", "aso"],
                    notifications: true,
                    has_outages: true,
                    is_throttled: true,
                },
                // Has only a token, which the other's data must refuse.
                Tenant { name: "initech", ..Tenant::default() },
            ],
            slot: Duration::from_hours(1),
            audit_every: Duration::from_mins(10),
            sync_every: Duration::from_mins(15),
            lease: Duration::from_secs(30),
            users_act_every: Duration::from_mins(50),
            first_trouble: Duration::from_hours(1) + SETTLE - Duration::from_secs(1),
            calm: gap,
            faults: 33,
            fault_gap: gap.as_millis() as u64..=gap.as_millis() as u64,
        }
    }

    pub fn zone(&self) -> TimeZone {
        TimeZone::get(ZONE).expect("the zones are bundled")
    }

    pub fn offices(&self) -> impl Iterator<Item = &Tenant> {
        self.tenants.iter().filter(|tenant| !tenant.room_names.is_empty())
    }

    /// Prepares the upstreams, and configures the fleet for them.
    pub fn set_up(&self, world: &World) {
        let readers = self.tenants.iter().map(|tenant| {
            format!("{{ token = '{}', role = 'reader', tenant = '{}' }}", tenant.token(), tenant.name)
        });
        world.configure(&format!(
            "scheduler.audit_every = '{}s'
             api.tokens = [{{ token = '{OPERATOR}', role = 'operator' }}, {}]",
            self.audit_every.as_secs(),
            readers.collect::<Vec<_>>().join(", ")
        ));
        for tenant in &self.tenants {
            world.configure(&format!("tenants.{}.time_zone = '{ZONE}'", tenant.name));
            if !tenant.series.is_empty() {
                self.set_up_series(world, tenant);
            }
        }
        for tenant in self.offices() {
            self.set_up_office(world, tenant);
        }
    }

    fn set_up_series(&self, world: &World, tenant: &Tenant) {
        let (name, key) = (tenant.name, tenant.key());
        let source = world.upstreams().metrics().source(name);
        source.require(Auth::ApiKey(key.clone()));
        if tenant.by_hand {
            world.spare(&tenant.backfill_queue());
        }
        // So a slot that is fetched early is stored with the wrong count.
        source.set_partial_for(SETTLE / 2);
        let pace =
            tenant.rate.map(|rate| format!(", rate = '{rate}/s', burst = {BURST}")).unwrap_or_default();
        world.configure(&format!(
            "tenants.{name}.upstreams.source = {{ base_url = '{UPSTREAMS}/{name}', headers.x-api-key = '{key}', timeout = '4s'{pace} }}"
        ));
        let (slot, settle, start) = (self.slot.as_secs(), SETTLE.as_secs(), self.start);
        for series in tenant.series {
            let path = format!("/response_count?series={series}&from={{from}}&to={{to}}");
            world.configure(&format!(
                "tenants.{name}.series.{series} = {{ upstream = 'source', path = '{path}', slot = '{slot}s', settle = '{settle}s', start = '{start}' }}"
            ));
        }
    }

    fn set_up_office(&self, world: &World, tenant: &Tenant) {
        let Directory { id, client_id, client_secret, .. } =
            world.upstreams().graph().add_directory(tenant.name, self.zone());
        let settings = [
            format!("directory_id = '{id}', client_id = '{client_id}', client_secret = '{client_secret}'"),
            format!("base_url = '{UPSTREAMS}/graph/v1.0', login_url = '{UPSTREAMS}/login'"),
            format!("rooms = {:?}, notifications = {}", tenant.rooms(), tenant.notifications),
            format!("every = '{}s', lease = '{}s'", self.sync_every.as_secs(), self.lease.as_secs()),
            "timeout = '4s', page_size = 10".to_owned(),
        ];
        world.configure(&format!("tenants.{}.graph = {{ {} }}", tenant.name, settings.join(", ")));
    }
}

impl Tenant {
    pub fn key(&self) -> String {
        format!("key-of-{}", self.name)
    }

    pub fn token(&self) -> String {
        format!("token-of-{}", self.name)
    }

    pub fn backfill_queue(&self) -> String {
        format!("{}.slots.source.backfill", self.name)
    }

    pub fn rooms(&self) -> Vec<String> {
        self.room_names.iter().map(|room| format!("{room}@{}.example", self.name)).collect()
    }

    pub fn metrics(&self) -> impl Iterator<Item = String> {
        self.series.iter().map(|series| format!("{}#{series}", self.name))
    }

    pub fn directory(&self, world: &World) -> Directory {
        world.upstreams().graph().directory(self.name).expect("the tenant has an office")
    }
}
