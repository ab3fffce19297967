//! Each running process says every few seconds that it is there, and lists its problems.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use paceline_store::{
    Store,
    processes::{Problem, Process, Report},
};

use crate::{Service, supervise};

const BEAT: Duration = Duration::from_secs(5);

/// Keeps this process's record fresh until shutdown, and makes readiness follow the store.
///
/// The first beat, which sets the clock, is tried before this returns. Run the returned future for the rest.
pub async fn heartbeat<R: Fn() -> Report + Send + Sync>(
    store: &Store,
    name: &str,
    service: &Service,
    report: R,
) -> impl Future<Output = ()> + Send + use<R> {
    let host = std::env::var("HOSTNAME").map(|host| host + "-").unwrap_or_default();
    let process = Process::new(name, format!("{host}{:08x}", store.env.random() as u32), store.now());
    let mut heartbeat = Heartbeat {
        store: store.clone(),
        service: service.clone(),
        process,
        up: Arc::default(),
        is_failing: false,
    };
    let up = heartbeat.up.clone();
    service.health.require("the store", move || up.load(Ordering::Relaxed));
    heartbeat.beat(report()).await;
    async move {
        while supervise::sleep(
            if heartbeat.is_failing { BEAT / 5 } else { heartbeat.store.env.stretched(BEAT) },
            &heartbeat.service.shutdown,
        )
        .await
        {
            heartbeat.beat(report()).await;
        }
        // If this fails, the record expires by itself.
        let _ =
            tokio::time::timeout(Duration::from_secs(2), heartbeat.store.remove_process(&heartbeat.process))
                .await;
    }
}

struct Heartbeat {
    store: Store,
    service: Service,
    process: Process,
    up: Arc<AtomicBool>,
    is_failing: bool,
}

impl Heartbeat {
    async fn beat(&mut self, mut report: Report) {
        report
            .problems
            .splice(..0, self.service.config.problem().map(|message| Problem { tenant: None, message }));
        self.process.set_report(report);
        let result = self.store.save_process(&self.process).await;
        match (&result, self.is_failing) {
            (Err(error), false) => tracing::warn!(%error, "waiting for the store"),
            (Ok(()), true) => tracing::info!("the store is back"),
            _ => {}
        }
        self.is_failing = result.is_err();
        self.up.store(result.is_ok(), Ordering::Relaxed);
    }
}
