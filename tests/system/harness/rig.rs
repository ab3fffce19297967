//! One test's world: its own queue prefix, store, simulator, config file and folder.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use paceline_simulator::Simulator;
use serde_json::Value;
use tempfile::TempDir;
use tokio_util::sync::DropGuard;

use super::config::Config;
use super::process::read_lossy;
use super::*;

/// How much of each process's log a failing test prints.
const LOG_TAIL: usize = 40;

/// Create it before the processes that use it, so that it is dropped after them.
pub struct Rig {
    pub prefix: String,
    pub broker_url: String,
    pub store: Store,
    pub simulator: Simulator,
    pub simulator_url: String,
    pub api_port: Port,
    pub(super) config: Mutex<Config>,
    shares_broker: bool,
    _simulator: DropGuard,
    dir: TempDir,
}

/// The three services that slots need.
pub struct Fleet {
    pub scheduler: Process,
    pub worker: Process,
    pub api: Process,
}

impl Rig {
    /// The usual start: these tenants (see [`Rig::add_tenant`]) on the shared broker, with tables and queues made.
    pub async fn with_tenants(tenants: &[&str]) -> Self {
        let rig = Self::new().await;
        tenants.iter().for_each(|tenant| rig.add_tenant(tenant));
        rig.setup().await;
        rig
    }

    /// On the shared broker, with no tenants, tables or queues yet.
    pub async fn new() -> Self {
        Self::create(shared_broker_url(), true).await
    }

    /// The same on a broker of the test's own, which need not be running.
    pub async fn on(broker: &Broker) -> Self {
        Self::create(broker.url.clone(), false).await
    }

    async fn create(broker_url: String, shares_broker: bool) -> Self {
        let dir = TempDir::with_prefix("rig-").unwrap();
        let simulator = Simulator::new(&paceline_env::Env::real());
        let (simulator_url, _simulator) = simulator::serve(simulator.clone());
        let rig = Self {
            prefix: format!("test-{:08x}", rand::random::<u32>()),
            broker_url,
            store: Store::stopped(dir.path()),
            simulator,
            simulator_url,
            api_port: Port::reserve(),
            config: Mutex::default(),
            shares_broker,
            _simulator,
            dir,
        };
        rig.write_base_config();
        rig.store.start().await;
        rig
    }

    /// The home and working folder of the rig's processes.
    pub fn dir(&self) -> &Path {
        self.dir.path()
    }

    /// Writes a file in that folder. It appears whole, since a service may be watching it.
    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> PathBuf {
        let (draft, path) = (self.dir().join(".draft"), self.dir().join(name));
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&draft, contents).unwrap();
        fs::rename(draft, &path).unwrap();
        path
    }

    /// The simulated upstream of the tenant with this name.
    pub fn source(&self, name: &str) -> Source {
        self.simulator.metrics().source(name)
    }

    /// A new connection to the broker.
    pub async fn amqp(&self) -> Amqp {
        Amqp::connect(&self.broker_url, &self.prefix).await
    }

    /// A client of the rig's API, with the operator's token.
    pub fn api(&self) -> Api {
        Api::at(self.api_port.url()).with_token(OPERATOR_TOKEN)
    }

    /// Any program, in the clean environment and told nothing about the rig.
    pub fn external(&self, program: impl AsRef<Path>) -> Launch {
        Launch::new(program.as_ref(), self.dir())
    }

    /// One of ours, pointed at the rig's config and API, for a test to add flags or variables to.
    pub fn launch(&self, program: Program) -> Launch {
        let launch = self.external(program.path()).env("PACELINE_CONFIG", self.config_path());
        match program {
            Program::Cli => {
                launch.env("PACELINE_URL", self.api_port.url()).env("PACELINE_TOKEN", OPERATOR_TOKEN)
            }
            _ => launch.observed(),
        }
    }

    /// Starts a service, and waits until it is ready.
    pub async fn start(&self, program: Program) -> Process {
        let mut process = self.launch(program).start().await;
        if program == Program::Api {
            process.serves(&format!("{}/readyz", self.api_port.url())).await;
        }
        process
    }

    pub async fn start_many(&self, program: Program, replicas: usize) -> Vec<Process> {
        futures::future::join_all((0..replicas).map(|_| self.start(program))).await
    }

    pub async fn start_fleet(&self) -> Fleet {
        let (scheduler, worker, api) = tokio::join!(
            self.start(Program::Scheduler),
            self.start(Program::SlotWorker),
            self.start(Program::Api)
        );
        Fleet { scheduler, worker, api }
    }

    /// Runs `paceline` with the words of `line`.
    pub async fn cli(&self, line: &str) -> Output {
        self.launch(Program::Cli).line(line).run().await
    }

    pub async fn setup(&self) {
        self.cli("setup").await.success();
    }

    /// The points of a tenant's usual series.
    pub async fn points(&self, tenant: &str) -> Vec<Point> {
        self.store.points(&metric_name(tenant)).await
    }

    /// Waits until that series has at least `count` points, and gives them all.
    pub async fn stored(&self, tenant: &str, count: usize) -> Vec<Point> {
        eventually(&format!("{tenant} has {count} points"), async || {
            let stored = self.store.count(&metric_name(tenant)).await;
            if stored >= count { Ok(()) } else { Err(stored) }
        })
        .await;
        self.points(tenant).await
    }

    /// Waits until `dead list` has at least `count` rows, and gives them all. It needs a scheduler and the API.
    pub async fn dead_letters(&self, count: usize) -> Vec<Value> {
        eventually(&format!("{count} dead letters are listed"), async || {
            let rows = self.cli("dead list --json").await.success().rows();
            if rows.len() >= count { Ok(rows) } else { Err(rows) }
        })
        .await
    }

    /// The log of every process that the rig has spawned, by file name, in order of starting.
    pub fn logs(&self) -> Vec<(String, String)> {
        let paths = fs::read_dir(self.dir()).unwrap().map(|entry| entry.unwrap().path());
        let mut logs: Vec<_> = paths
            .filter(|path| path.extension().is_some_and(|extension| extension == "log"))
            .map(|path| (path.file_name().unwrap().display().to_string(), read_lossy(&path)))
            .collect();
        logs.sort();
        logs
    }
}

impl Drop for Rig {
    fn drop(&mut self) {
        if std::thread::panicking() {
            for (name, log) in self.logs() {
                let lines: Vec<_> = log.lines().collect();
                let tail = &lines[lines.len().saturating_sub(LOG_TAIL)..];
                eprintln!(
                    "---- {name}: the last {} of {} lines\n{}",
                    tail.len(),
                    lines.len(),
                    tail.join("\n")
                );
            }
        }
        if self.shares_broker {
            let config = self.config.get_mut().unwrap_or_else(PoisonError::into_inner);
            amqp::delete_queues(&self.broker_url, &self.prefix, std::mem::take(&mut config.queues));
        }
    }
}
