//! Each running process says every few seconds that it is there, and what troubles it.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use futures::TryStreamExt;
use jiff::Timestamp;
use paceline_messages::{Queue, TenantId};
use paceline_platform::{service::Service, supervise, text};
use serde::{Deserialize, Serialize};

use crate::{
    Result, Store,
    state::{Key, Record, encode},
};

const PARTITION: &str = "processes";
const BEAT: Duration = Duration::from_secs(5);
const GONE_AFTER: Duration = Duration::from_secs(20);
/// A report with more problems or circuits than this goes on in further items, each within an item's size.
const PAGE: usize = 100;
/// The most characters of a problem or a cause that are reported.
const LONGEST_TEXT: usize = 400;
/// The most loads. Every beat pays for their bytes, and autoscaling needs only the busiest.
const BUSIEST: usize = 32;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Process {
    pub service: String,
    pub id: String,
    pub version: String,
    pub started_at: Timestamp,
    pub report: Report,
    /// How many items the report takes, if more than one. The others repeat every field but `report`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pages: Option<usize>,
}

impl Record for Process {
    const VERSION: u32 = 1;
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Report {
    pub problems: Vec<Problem>,
    pub circuits: Vec<OpenCircuit>,
    pub loads: Vec<QueueLoad>,
}

/// What a worker is doing for one queue.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct QueueLoad {
    pub queue: Queue,
    /// The jobs that it has taken and not settled.
    pub held: u64,
    /// The budget that they draw on, and their calls a second since the last beat.
    pub budget: String,
    pub rate: f64,
}

/// Something that an operator should mend.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, utoipa::ToSchema)]
pub struct Problem {
    /// The tenant that it affects; none if it affects the fleet.
    #[schema(value_type = Option<String>)]
    pub tenant: Option<TenantId>,
    pub message: String,
}

/// A series or mailbox that gets only probes.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct OpenCircuit {
    pub queue: Queue,
    /// `None` if all of the queue's are failing.
    pub subject: Option<String>,
    pub since: Timestamp,
    pub cause: String,
}

#[derive(Serialize, Deserialize)]
struct WriteCheck {
    at: Timestamp,
}

impl Record for WriteCheck {
    const VERSION: u32 = 1;
}

impl Store {
    /// The processes that have been heard from lately.
    pub async fn processes(&self) -> Result<Vec<Process>> {
        let items: Vec<Process> = self.query(Key::new(PARTITION, "")).try_collect().await?;
        let join = |pages: &[Process]| {
            let mut process = pages[0].clone();
            // The last pages of a report that has shrunk stay until they expire.
            for page in pages.iter().take(process.pages.unwrap_or(1)).skip(1) {
                process.report.problems.extend_from_slice(&page.report.problems);
                process.report.circuits.extend_from_slice(&page.report.circuits);
            }
            process
        };
        Ok(items.chunk_by(|a, b| (&a.service, &a.id) == (&b.service, &b.id)).map(join).collect())
    }

    /// Fails if the store takes no writes, as when its disk is full. It may still be readable then.
    pub async fn check_writable(&self) -> Result<()> {
        let write = self.write(Key::new("fleet", "write check")).expiring(self.now() + GONE_AFTER);
        write.put(&WriteCheck { at: self.now() }).await.map(drop)
    }

    /// Keeps this process's record fresh until shutdown, and makes readiness follow the store.
    ///
    /// The first beat, which sets the clock, is tried before this returns. Run the returned future for the rest.
    pub async fn heartbeat<R: Fn() -> Report + Send + Sync>(
        &self,
        name: &str,
        service: &Service,
        report: R,
    ) -> impl Future<Output = ()> + Send + use<R> {
        let host = std::env::var("HOSTNAME").map(|host| host + "-").unwrap_or_default();
        let process = Process {
            service: name.into(),
            id: format!("{host}{:08x}", uuid::Uuid::new_v4().as_fields().0),
            version: env!("CARGO_PKG_VERSION").into(),
            started_at: self.now(),
            report: Report::default(),
            pages: None,
        };
        let mut heart = Heart {
            store: self.clone(),
            service: service.clone(),
            process,
            up: Arc::default(),
            complained: false,
        };
        let up = heart.up.clone();
        service.health.require("the store", move || up.load(Ordering::Relaxed));
        heart.beat(report()).await;
        async move {
            while supervise::sleep(if heart.complained { BEAT / 5 } else { BEAT }, &heart.service.shutdown)
                .await
            {
                heart.beat(report()).await;
            }
            // If this fails, the record expires by itself.
            let _ = tokio::time::timeout(Duration::from_secs(2), heart.withdraw()).await;
        }
    }
}

struct Heart {
    store: Store,
    service: Service,
    process: Process,
    up: Arc<AtomicBool>,
    complained: bool,
}

impl Heart {
    fn key(&self, page: usize) -> Key {
        let Process { service, id, .. } = &self.process;
        Key::new(
            PARTITION,
            if page == 0 { format!("{service}#{id}") } else { format!("{service}#{id}#{page:06}") },
        )
    }

    async fn withdraw(&self) -> Result<()> {
        for page in (0..self.process.pages.unwrap_or(1)).rev() {
            self.store.write(self.key(page)).delete().await?;
        }
        Ok(())
    }

    async fn beat(&mut self, mut report: Report) {
        report
            .problems
            .splice(..0, self.service.config.problem().map(|message| Problem { tenant: None, message }));
        let problems = report.problems.iter_mut().map(|problem| &mut problem.message);
        for long in problems.chain(report.circuits.iter_mut().map(|circuit| &mut circuit.cause)) {
            *long = text::excerpt(long, LONGEST_TEXT);
        }
        report.loads.sort_by_key(|load| std::cmp::Reverse(load.held + load.rate as u64));
        report.loads.truncate(BUSIEST);
        let pages = report.problems.len().max(report.circuits.len()).div_ceil(PAGE);
        self.process.pages = Some(pages).filter(|pages| *pages > 1);

        let result = self.write(&report).await;
        match (&result, self.complained) {
            (Err(error), false) => tracing::warn!(%error, "waiting for the store"),
            (Ok(()), true) => tracing::info!("the store is back"),
            _ => {}
        }
        self.complained = result.is_err();
        self.up.store(result.is_ok(), Ordering::Relaxed);
    }

    async fn write(&self, report: &Report) -> Result<()> {
        // The first page comes last, so that it never counts pages that are not there yet.
        for page in (0..self.process.pages.unwrap_or(1)).rev() {
            let report = Report {
                problems: report.problems.chunks(PAGE).nth(page).unwrap_or_default().to_vec(),
                circuits: report.circuits.chunks(PAGE).nth(page).unwrap_or_default().to_vec(),
                loads: if page == 0 { report.loads.clone() } else { Vec::new() },
            };
            let process = Process { report, ..self.process.clone() };
            let item = encode(self.key(page), &process, Some(self.store.now() + GONE_AFTER))?;
            let put = self.store.client.put_item().table_name(&*self.store.state_table).set_item(Some(item));
            put.customize().interceptor(self.store.clock.reading()).send().await?;
        }
        Ok(())
    }
}
