//! Keeps one task running for each thing that the config asks for.

use std::{collections::BTreeMap, fmt::Display, panic::AssertUnwindSafe, time::Duration};

use futures::FutureExt;
use paceline_config::Config;
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use crate::Fleet;

/// Runs `run(key, spec, stop)` for every entry that `wanted` derives from the config, until `shutdown`.
///
/// After a reload only the tasks whose spec changed are replaced; the rest notice nothing. A task
/// that panics or returns early is started again. This returns once all of them have wound down.
pub async fn follow<K, S, F>(
    fleet: &Fleet,
    shutdown: CancellationToken,
    mut wanted: impl FnMut(&Config) -> BTreeMap<K, S>,
    run: impl Fn(K, S, CancellationToken) -> F + Clone + Send + 'static,
) where
    K: Ord + Clone + Display + Send + 'static,
    S: PartialEq + Clone + Send + 'static,
    F: Future<Output = ()> + Send + 'static,
{
    let (tasks, mut config) = (TaskTracker::new(), fleet.config.clone());
    let mut running = BTreeMap::new();
    loop {
        let specs = wanted(&config.current());
        // Dropping an entry's guard stops its task.
        running.retain(|key, (spec, _guard)| specs.get(key) == Some(spec));
        for (key, spec) in specs {
            running.entry(key.clone()).or_insert_with(|| {
                let stop = shutdown.child_token();
                fleet.env.spawn(tasks.track_future(keep_running(
                    key,
                    spec.clone(),
                    stop.clone(),
                    run.clone(),
                )));
                (spec, stop.drop_guard())
            });
        }
        if shutdown.run_until_cancelled(config.changed()).await.is_none() {
            break;
        }
    }
    tasks.close();
    tasks.wait().await;
}

/// Runs one task until `stop`, and starts it again if it panics or returns early.
pub async fn keep_running<K: Clone + Display, S: Clone, F: Future<Output = ()> + Send>(
    key: K,
    spec: S,
    stop: CancellationToken,
    run: impl Fn(K, S, CancellationToken) -> F,
) {
    while !stop.is_cancelled() {
        // Unboxed, each layer around a large task would keep a copy of it on the stack. Hiding its type also
        // keeps the compiler within its recursion limit.
        let task = run(key.clone(), spec.clone(), stop.clone()).boxed();
        if AssertUnwindSafe(task).catch_unwind().await.is_err() {
            tracing::error!(task = %key, "task panicked; starting it again");
        }
        sleep(Duration::from_secs(1), &stop).await;
    }
}

/// Sleeps, and returns whether to go on: `false` as soon as `stop` fires.
pub async fn sleep(duration: Duration, stop: &CancellationToken) -> bool {
    stop.run_until_cancelled(tokio::time::sleep(duration)).await.is_some()
}
