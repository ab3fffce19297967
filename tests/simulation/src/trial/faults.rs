//! Runs the fleet, and breaks it and its upstreams at random. Each fault heals by itself.

use std::{cell::RefCell, collections::BTreeSet, time::Duration};

use fastrand::Rng;
use futures::{StreamExt, stream::FuturesUnordered};
use jiff::SignedDuration;
use paceline_simulator::{
    graph::Fault as GraphFault,
    metrics::{Failure, Faults, Quota, Reply},
};
use tokio::time::sleep;

use super::{Tenant, Trial};
use crate::world::{
    EVERYONE, Replica, Role,
    history::{Domain, Kind},
};

/// What every 429 but a quota's asks for, in seconds. It is long enough to show a replica that does not stop.
const RETRY_AFTER: &str = "5";
const SKEW: SignedDuration = SignedDuration::from_secs(30);
/// The broker drops the connection of a process that has been silent for this long.
const BROKER_PATIENCE: Duration = Duration::from_secs(20);

/// Whom a fault may strike.
#[derive(Clone, Copy)]
enum Aim {
    AnyReplica,
    One(Role),
    Everyone,
    Tenant(fn(&Tenant) -> bool),
}

/// Each kind of fault, its aim, and the most seconds that it lasts.
const DECK: [(Kind, Aim, u64); 30] = {
    use {Aim::*, Kind::*};
    let (failing, throttled) = (Tenant(|it| it.has_outages), Tenant(|it| it.is_throttled));
    let office = Tenant(|it| !it.room_names.is_empty());
    [
        (Crash, AnyReplica, 12),
        (Crash, One(Role::SlotWorker), 12),
        (Crash, One(Role::Scheduler), 30),
        (Restart, AnyReplica, 5),
        (Freeze, AnyReplica, 40),
        (FreezeOnClaim, One(Role::RoomWorker), 30),
        (ClockJump, AnyReplica, 15),
        (StartWithWrongClock, AnyReplica, 15),
        (BrokerDown, AnyReplica, 30),
        (BrokerDown, Everyone, 15),
        (LostMessages, One(Role::Scheduler), 15),
        (LostMessages, Everyone, 15),
        (WipedBroker, Everyone, 10),
        (PurgedQueues, Everyone, 1),
        (DuplicatedMessages, Everyone, 15),
        (LostConfirms, AnyReplica, 15),
        (LostHints, Everyone, 30),
        (StoreDown, Everyone, 15),
        (StoreDown, AnyReplica, 15),
        (StoreThrottles, AnyReplica, 8),
        (LostStoreReplies, AnyReplica, 8),
        (LateStoreRequests, AnyReplica, 7),
        (RetryAfter, throttled, 7),
        (Kind::Quota, throttled, 30),
        (Outage, failing, 100),
        (Hang, failing, 8),
        (WrongReplies, failing, 8),
        (GraphThrottles, office, 8),
        (GraphOutage, office, 60),
        (LostDeltaTokens, office, 1),
    ]
};

pub struct Saboteur<'a> {
    trial: Trial<'a>,
    random: RefCell<Rng>,
    /// The latest process in each of the plan's places.
    replicas: RefCell<Vec<Replica>>,
    /// The places whose process is being stopped or started, or has a wrong clock.
    disturbed: RefCell<BTreeSet<usize>>,
    /// The upstreams that have a fault.
    failing: RefCell<BTreeSet<(&'static str, Domain)>>,
}

impl<'a> Saboteur<'a> {
    /// Starts the fleet.
    pub(super) fn new(trial: Trial<'a>, random: Rng) -> Self {
        let replicas = trial.plan.replicas.iter().map(|role| trial.world.start(*role)).collect();
        Self {
            trial,
            random: RefCell::new(random),
            replicas: RefCell::new(replicas),
            disturbed: RefCell::default(),
            failing: RefCell::default(),
        }
    }

    pub fn replicas(&self) -> Vec<Replica> {
        self.replicas.borrow().clone()
    }

    /// Returns when the last fault has healed.
    pub async fn run(&self) {
        let Trial { world, plan, .. } = self.trial;
        let mut next = plan.start + plan.first_trouble;
        world.sleep_until(next).await;
        self.trouble_upstreams().await;
        next += plan.calm;

        let (mut deck, mut in_force) = (Vec::new(), FuturesUnordered::new());
        for _ in 0..plan.faults {
            wait_beside(world.sleep_until(next), &mut in_force).await;
            let random = &mut self.random.borrow_mut();
            // Each comes up once before any comes up twice.
            if deck.is_empty() {
                deck.extend(DECK);
                random.shuffle(&mut deck);
            }
            let (kind, aim, longest) = deck.pop().expect("it has been dealt");
            in_force.push(self.strike(kind, aim, Duration::from_millis(random.u64(1000..=longest * 1000))));
            next += Duration::from_millis(random.u64(plan.fault_gap.clone()));
        }
        wait_beside(world.sleep_until(next), &mut in_force).await;
        in_force.count().await;
    }

    /// With the fleet healthy, one tenant is throttled, another's upstream hangs, and a mailbox is throttled.
    async fn trouble_upstreams(&self) {
        tokio::join!(
            self.strike(Kind::RetryAfter, Aim::Tenant(|it| it.is_throttled), Duration::from_secs(2)),
            self.strike(
                Kind::Hang,
                Aim::Tenant(|it| it.has_outages && !it.is_throttled),
                Duration::from_secs(8)
            ),
            self.strike(Kind::GraphThrottles, Aim::Tenant(|it| it.notifications), Duration::from_secs(8)),
        );
    }

    /// A fault that finds no target is left out, and is not counted.
    async fn strike(&self, kind: Kind, aim: Aim, lasting: Duration) {
        let (world, plan) = (self.trial.world, self.trial.plan);
        let role = match aim {
            Aim::AnyReplica => None,
            Aim::One(role) => Some(role),
            Aim::Everyone => {
                let _fault = world.begin(kind, EVERYONE);
                match kind {
                    Kind::WipedBroker => return world.wipe_broker(lasting).await,
                    Kind::PurgedQueues => world.purge_queues().await,
                    _ => {}
                }
                return sleep(lasting).await;
            }
            Aim::Tenant(is_fit) => {
                let is_free =
                    |tenant: &&Tenant| !self.failing.borrow().contains(&(tenant.name, kind.domain()));
                let Some(tenant) = self.pick(plan.tenants.iter().filter(|it| is_fit(it)).filter(is_free))
                else {
                    return;
                };
                self.failing.borrow_mut().insert((tenant.name, kind.domain()));
                self.strike_upstream(kind, tenant, lasting).await;
                self.failing.borrow_mut().remove(&(tenant.name, kind.domain()));
                return;
            }
        };
        let is_fit = |place: &usize| {
            role.is_none_or(|role| plan.replicas[*place] == role) && !self.disturbed.borrow().contains(place)
        };
        let Some(place) = self.pick((0..plan.replicas.len()).filter(is_fit)) else { return };
        if matches!(kind.domain(), Domain::Process | Domain::Clock) {
            self.disturbed.borrow_mut().insert(place);
            self.strike_process(kind, place, lasting).await;
            self.disturbed.borrow_mut().remove(&place);
        } else {
            let _fault = world.begin(kind, self.replicas.borrow()[place].name);
            sleep(lasting).await;
        }
    }

    async fn strike_process(&self, kind: Kind, place: usize, lasting: Duration) {
        let (world, replica) = (self.trial.world, self.replicas.borrow()[place].clone());
        if kind == Kind::FreezeOnClaim && !self.until_it_claims(&replica).await {
            return;
        }
        let skew = if self.random.borrow_mut().bool() { SKEW } else { -SKEW };
        let start = |skew| {
            let successor = world.start_with_clock(replica.role, skew);
            self.replicas.borrow_mut()[place] = successor.clone();
            successor
        };
        if kind == Kind::StartWithWrongClock {
            drop(world.begin(Kind::Crash, replica.name));
            replica.kill();
            let successor = start(skew);
            let _fault = world.begin(kind, successor.name);
            sleep(lasting).await;
            return successor.set_clock(SignedDuration::ZERO);
        }
        let _fault = world.begin(kind, replica.name);
        match kind {
            Kind::Crash | Kind::Restart => {
                if kind == Kind::Restart {
                    replica.terminate().await;
                }
                replica.kill();
                sleep(lasting).await;
                start(SignedDuration::ZERO);
            }
            Kind::Freeze | Kind::FreezeOnClaim => {
                replica.freeze();
                sleep(lasting.min(BROKER_PATIENCE)).await;
                let _dropped =
                    (lasting > BROKER_PATIENCE).then(|| world.begin(Kind::BrokerDown, replica.name));
                sleep(lasting.saturating_sub(BROKER_PATIENCE)).await;
                replica.thaw();
            }
            Kind::ClockJump => {
                replica.set_clock(skew);
                sleep(lasting).await;
                replica.set_clock(SignedDuration::ZERO);
            }
            other => unreachable!("{other:?} strikes no process"),
        }
    }

    /// Waits until a room worker holds a room. `false` if it takes up none in a whole cycle.
    async fn until_it_claims(&self, worker: &Replica) -> bool {
        let world = self.trial.world;
        let claims = async {
            loop {
                let write = world.next_write().await;
                if write.process == worker.name && write.item["claimed_until"].is_string() {
                    return;
                }
            }
        };
        tokio::time::timeout(self.trial.plan.sync_every * 2, claims).await.is_ok()
    }

    async fn strike_upstream(&self, kind: Kind, tenant: &Tenant, lasting: Duration) {
        let world = self.trial.world;
        let _fault = world.begin(kind, tenant.name);
        if kind.domain() == Domain::Graph {
            let (directory, room) =
                (tenant.directory(world), self.pick(tenant.rooms()).expect("it has rooms"));
            match kind {
                Kind::GraphThrottles => directory.fail(GraphFault::throttled(RETRY_AFTER).mailbox(&room)),
                Kind::GraphOutage => directory.fail(GraphFault::error(503, "ServiceUnavailable")),
                _ => directory.lose_delta_tokens(&room),
            }
            sleep(lasting).await;
            return directory.clear_faults();
        }
        let source = world.upstreams().metrics().source(tenant.name);
        let healthy: Faults = source.faults();
        match kind {
            Kind::RetryAfter => {
                // A single refusal must stop the replicas that did not get it.
                let times = if self.random.borrow_mut().bool() { 1 } else { u32::MAX };
                source.fail(Failure::status(429).retry_after(RETRY_AFTER).times(times));
            }
            Kind::Quota => source.set_quota(Quota::per(10, Duration::from_secs(10))),
            Kind::Outage => source.fail(Failure::status(503)),
            Kind::Hang => source.fail(Failure::reply(Reply::Hang)),
            _ => {
                let error = Reply::Body(r#"{"error": {"code": 500, "message": "try again"}}"#.into());
                let replies = [Reply::Html, Reply::NoValue, error];
                replies.into_iter().for_each(|reply| source.fail(Failure::reply(reply).share(0.3)));
            }
        }
        sleep(lasting).await;
        source.set_faults(healthy);
    }

    fn pick<T>(&self, among: impl IntoIterator<Item = T>) -> Option<T> {
        self.random.borrow_mut().choice(among.into_iter().collect::<Vec<_>>())
    }
}

/// Waits for `wait`, while the faults that are in force run their course.
async fn wait_beside(
    wait: impl Future<Output = ()>,
    faults: &mut FuturesUnordered<impl Future<Output = ()>>,
) {
    let run = async {
        while faults.next().await.is_some() {}
        std::future::pending().await
    };
    tokio::select! {
        () = wait => {}
        () = run => {}
    }
}
