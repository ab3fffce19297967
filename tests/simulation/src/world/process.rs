//! A simulated process: a group of tasks with a clock of its own, which can be frozen or dropped at any await.

use std::{
    cell::Cell,
    collections::HashMap,
    sync::{Arc, atomic::Ordering},
    task::{Context, Waker},
    time::Duration,
};

use jiff::{SignedDuration, Timestamp};
use paceline::internal::Kinds;
use paceline_broker::SharedBroker;
use paceline_config::{self as config, ConfigError, Watched};
use paceline_env::{Env, Host, Process as State, Transport};
use paceline_http::Certificates;
use paceline_producer::scheduler;
use paceline_service::{Fleet, Service};
use paceline_workers::{Kind as _, Pool};
use parking_lot::Mutex;
use tokio::task;
use tokio_util::sync::CancellationToken;

use super::{World, broker::Connection, network::Network, store};

/// How long a real process has to wind down.
const GRACE: Duration = Duration::from_secs(25);
/// Tasks that have ended leave their wakers behind. At this many, all are woken, and the living sign up again.
const WAKERS_KEPT: usize = 4096;

thread_local! {
    static CURRENT: Cell<&'static str> = const { Cell::new("") };
}

/// The process whose task was polled last.
pub fn current() -> &'static str {
    CURRENT.get()
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Scheduler,
    SlotWorker,
    RoomWorker,
    Api,
}

struct Process {
    world: &'static World,
    name: &'static str,
    skew: Mutex<SignedDuration>,
    tasks: Mutex<(State, HashMap<task::Id, Waker>)>,
}

/// The environment of someone who is not of the fleet, and whom no fault strikes.
pub fn outsider(world: &'static World, name: &'static str) -> Env {
    Env::on(Process::new(world, name, SignedDuration::ZERO))
}

impl Process {
    fn new(world: &'static World, name: &'static str, skew: SignedDuration) -> Arc<Self> {
        Arc::new(Self {
            world,
            name,
            skew: Mutex::new(skew),
            tasks: Mutex::new((State::Running, HashMap::new())),
        })
    }

    fn set(&self, state: State) {
        let (current, wakers) = &mut *self.tasks.lock();
        if *current != State::Crashed {
            *current = state;
            wakers.drain().for_each(|(_, waker)| waker.wake());
        }
    }
}

impl Host for Process {
    fn now(&self) -> Timestamp {
        self.world.now() + *self.skew.lock()
    }

    fn random(&self) -> u128 {
        self.world.random.lock().u128(..)
    }

    fn http(&self, _: &Certificates) -> anyhow::Result<Arc<dyn Transport>> {
        Ok(Arc::new(Network { world: self.world, process: self.name }))
    }

    fn broker(&self, _: &config::Broker, _: &str) -> Result<SharedBroker, ConfigError> {
        Ok(Connection::open(self.world, self.name))
    }

    fn has_threads(&self) -> bool {
        false
    }

    fn stretch(&self) -> u32 {
        self.world.stretch
    }

    fn poll_process(&self, context: &mut Context<'_>) -> State {
        CURRENT.set(self.name);
        let (state, wakers) = &mut *self.tasks.lock();
        if wakers.len() >= WAKERS_KEPT && *state == State::Running {
            wakers.drain().for_each(|(_, waker)| waker.wake());
        }
        wakers.entry(task::id()).or_insert_with(|| context.waker().clone());
        *state
    }
}

/// One run of one of the four services. Clones stand for the same process.
#[derive(Clone)]
pub struct Replica {
    /// No two processes share one, so a restart gives a new name.
    pub name: &'static str,
    pub role: Role,
    process: Arc<Process>,
    connection: Arc<Connection>,
    shutdown: CancellationToken,
    ended: CancellationToken,
}

impl World {
    pub fn start(&'static self, role: Role) -> Replica {
        self.start_with_clock(role, SignedDuration::ZERO)
    }

    /// Starts a replica whose clock is `skew` ahead.
    pub fn start_with_clock(&'static self, role: Role, skew: SignedDuration) -> Replica {
        let number = self.replicas_started.fetch_add(1, Ordering::Relaxed) + 1;
        let name: &str = format!("{role:?}-{number}").leak();
        let replica = Replica {
            name,
            role,
            process: Process::new(self, name, skew),
            connection: Connection::open(self, name),
            shutdown: CancellationToken::new(),
            ended: CancellationToken::new(),
        };
        let env = Env::on(replica.process.clone());
        task::spawn_local(env.clone().bind(replica.clone().main(env)));
        replica
    }
}

impl Replica {
    async fn main(self, env: Env) {
        let result = self.serve(env).await;
        if result.is_err() || !self.shutdown.is_cancelled() {
            self.process.world.history().add_failure(format!("{} ended by itself: {result:?}", self.name));
        }
        self.kill();
    }

    /// What the service's own `main` does, less its flags, signals and sockets.
    async fn serve(&self, env: Env) -> anyhow::Result<()> {
        let (world, kinds) = (self.process.world, Kinds::built_in());
        let config = Watched::fixed(config::parse("the config", &world.config.lock(), &kinds.for_config())?);
        let store = store::connect(world, self.name, env.clone());
        let fleet = Fleet::new(config.clone(), store, self.connection.clone());
        let service = Service { config, health: Default::default(), shutdown: self.shutdown.clone() };
        match self.role {
            Role::Scheduler => scheduler::run(fleet.clone(), service, kinds.for_producer()).await?,
            Role::SlotWorker => paceline_slots::Slots.work(fleet.clone(), service, Pool::default()).await?,
            Role::RoomWorker => paceline_rooms::Rooms.work(fleet.clone(), service, Pool::default()).await?,
            Role::Api => {
                let (router, upkeep) =
                    paceline_api::start(fleet.clone(), service, kinds.for_producer(), &kinds.for_api())
                        .await?;
                *world.api.lock() = Some((env, router));
                upkeep.await;
            }
        }
        fleet.close().await;
        Ok(())
    }

    /// As `kill -9` does. The broker takes back what it held.
    pub fn kill(&self) {
        self.process.set(State::Crashed);
        self.connection.hang_up();
        self.ended.cancel();
    }

    /// As SIGTERM does. It is a failure if the replica needs more than its grace period, unless a fault holds it up.
    pub async fn terminate(&self) {
        let world = self.process.world;
        let began = world.now();
        self.shutdown.cancel();
        if tokio::time::timeout(GRACE, self.ended.cancelled()).await.is_err() {
            let mut history = world.history();
            if history.faults_in(began, world.now()).all(|fault| fault.kind == super::Kind::Restart) {
                history.add_failure(format!("{} did not stop within {GRACE:?} of {began:.3}", self.name));
            }
        }
        self.kill();
    }

    /// As SIGSTOP does. Time goes on.
    pub fn freeze(&self) {
        self.process.set(State::Frozen);
    }

    pub fn thaw(&self) {
        self.process.set(State::Running);
    }

    pub fn set_clock(&self, skew: SignedDuration) {
        *self.process.skew.lock() = skew;
    }

    /// When it first logged a line that holds `text`.
    pub fn logged(&self, text: &str) -> Option<Timestamp> {
        let history = self.process.world.history();
        history
            .lines
            .iter()
            .find(|line| line.process == self.name && line.text.contains(text))
            .map(|line| line.at)
    }
}
