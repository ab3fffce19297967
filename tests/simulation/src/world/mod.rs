//! What the production code runs on. There is one world in a run, and it lasts as long as the process.

mod broker;
mod client;
pub mod history;
mod logs;
mod network;
mod process;
mod store;

use std::{
    sync::{OnceLock, atomic::AtomicU32},
    thread,
    time::Duration,
};

use axum::Router;
use jiff::Timestamp;
use paceline_embedded::InProcessBroker;
use paceline_env::Env;
use paceline_simulator::Simulator;
use parking_lot::{Mutex, MutexGuard};
use tokio::{sync::watch, task::LocalSet, time::Instant};

use self::history::{Fault, History, Kind, Write};
pub use self::{
    client::{OPERATOR, Reply},
    network::{API, UPSTREAMS},
    process::{Replica, Role},
    store::{Database, Point},
};
use crate::entropy;

/// The target of a fault that strikes every process.
pub const EVERYONE: &str = "everyone";

#[derive(Clone, Copy)]
pub struct Setup {
    pub seed: u64,
    /// Where the clock begins.
    pub start: Timestamp,
    /// See [`paceline_env::Host::stretch`].
    pub stretch: u32,
    /// Whether to print the history as it is made.
    pub is_verbose: bool,
}

pub struct World {
    stretch: u32,
    start: Timestamp,
    origin: Instant,
    random: Mutex<fastrand::Rng>,
    history: Mutex<History>,
    /// The faults in force, and their targets.
    faults: watch::Sender<Vec<(Kind, &'static str)>>,
    /// The latest write that went into the history.
    written: watch::Sender<Option<Write>>,
    config: Mutex<String>,
    replicas_started: AtomicU32,
    pub database: Database,
    pub broker: InProcessBroker,
    losses: Mutex<broker::Losses>,
    /// It only builds requests.
    client: reqwest::Client,
    upstreams: OnceLock<(Simulator, Router)>,
    /// The API's replica that started last.
    api: Mutex<Option<(Env, Router)>>,
}

impl World {
    /// Runs `work` in a new world. `None` if it panicked.
    pub fn run<T: Send>(setup: Setup, work: impl AsyncFnOnce(&'static Self) -> T + Send) -> Option<T> {
        let run = move || {
            entropy::seed(setup.seed);
            let mut runtime = tokio::runtime::Builder::new_current_thread();
            let runtime = runtime.enable_time().start_paused(true).build().expect("it needs no I/O");
            LocalSet::new().block_on(&runtime, async {
                let world: &'static Self = Box::leak(Box::new(Self::new(setup)));
                logs::capture(world);
                let simulator = Simulator::new(&process::outsider(world, "upstream"));
                world.upstreams.get_or_init(|| (simulator.clone(), simulator.router()));
                store::create_tables(world).await;
                work(world).await
            })
        };
        // Unoptimised futures are large.
        let thread = thread::Builder::new().stack_size(64 << 20);
        thread::scope(|scope| thread.spawn_scoped(scope, run).expect("cannot start a thread").join().ok())
    }

    fn new(Setup { seed, start, stretch, is_verbose }: Setup) -> Self {
        let origin = Instant::now();
        Self {
            stretch,
            start,
            origin,
            random: Mutex::new(fastrand::Rng::with_seed(seed).fork()),
            history: Mutex::new(History::new(is_verbose)),
            faults: watch::Sender::default(),
            written: watch::Sender::default(),
            config: Mutex::new(format!("api.public_url = '{API}'\n")),
            replicas_started: AtomicU32::new(0),
            database: Database::new(start, origin),
            broker: InProcessBroker::default(),
            losses: Mutex::default(),
            client: network::request_builder(),
            upstreams: OnceLock::new(),
            api: Mutex::default(),
        }
    }

    /// The true time.
    pub fn now(&self) -> Timestamp {
        self.start + self.origin.elapsed()
    }

    pub async fn sleep_until(&self, time: Timestamp) {
        tokio::time::sleep(self.now().duration_until(time).try_into().unwrap_or_default()).await;
    }

    pub fn history(&self) -> MutexGuard<'_, History> {
        self.history.lock()
    }

    /// Waits until the store accepts a slot or a room's record.
    pub async fn next_write(&self) -> Write {
        let mut written = self.written.subscribe();
        written.changed().await.expect("the world lasts");
        written.borrow().clone().expect("there has been one")
    }

    pub fn upstreams(&self) -> &Simulator {
        &self.upstreams.get().expect("they are made with the world").0
    }

    /// Adds lines of TOML, with dotted keys, to the config of the replicas that start from now on.
    pub fn configure(&self, lines: &str) {
        *self.config.lock() += &format!("{lines}\n");
    }

    /// Replaces some text in that config.
    pub fn reconfigure(&self, old: &str, new: &str) {
        let mut config = self.config.lock();
        assert!(config.contains(old), "the config has no {old}");
        *config = config.replace(old, new);
    }

    /// Puts a fault on record until the result is dropped. Faults of the store and the broker need nothing more.
    pub fn begin(&'static self, kind: Kind, target: &'static str) -> InForce {
        self.faults.send_modify(|faults| faults.push((kind, target)));
        let index = self.history().add_fault(Fault { kind, target, began: self.now(), ended: None });
        InForce { world: self, fault: (kind, target), index }
    }

    fn is_struck(&self, process: &str, kind: Kind) -> bool {
        self.faults.borrow().iter().any(|fault| *fault == (kind, process) || *fault == (kind, EVERYONE))
    }

    /// Whether a fault that strikes most requests, but not all, strikes this one.
    fn strikes(&self, process: &str, kind: Kind) -> bool {
        self.is_struck(process, kind) && self.random.lock().f64() < 0.7
    }

    fn delay(&self, most_ms: u64) -> Duration {
        Duration::from_millis(self.random.lock().u64(1..=most_ms))
    }
}

#[must_use = "dropping it ends the fault"]
pub struct InForce {
    world: &'static World,
    fault: (Kind, &'static str),
    index: usize,
}

impl Drop for InForce {
    fn drop(&mut self) {
        self.world.history().end_fault(self.index, self.world.now());
        self.world.faults.send_modify(|faults| {
            if let Some(position) = faults.iter().position(|fault| *fault == self.fault) {
                faults.remove(position);
            }
        });
    }
}
