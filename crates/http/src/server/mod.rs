//! Serves HTTP so that no client can hold a connection without using it.
//!
//! Each connection has one clock, which runs whenever it is the client's turn: to send a request's head or body,
//! or to take the reply. It decides which clients have stalled, which are dropped when the listener is full, and
//! which a shutdown does not wait for.
#![expect(
    clippy::disallowed_methods,
    reason = "it serves real sockets, and the simulation calls routers itself"
)]

mod stall;

use std::{collections::HashMap, pin::pin, sync::LazyLock, time::Duration};

use axum::{Router, body::Body, extract::Request};
use hyper::{body::Incoming, server::conn::http1, service::service_fn};
use hyper_util::rt::TokioIo;
use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::TcpListener,
    task::{AbortHandle, Id, JoinSet},
    time::sleep,
};
use tokio_util::sync::CancellationToken;
use tower::ServiceExt;

use self::stall::{StallClock, Timed};

/// How long a client may keep us waiting.
const STALL_TIMEOUT: Duration = Duration::from_secs(15);
const STALL_TIMEOUT_AT_SHUTDOWN: Duration = Duration::from_secs(2);
/// A client that has only just connected gets time to send its request, even if the listener is full.
const EVICTABLE_AFTER: Duration = Duration::from_millis(250);
/// The most that is buffered for a connection, and so the largest head of a request.
const BUFFER: usize = 32 << 10;
/// Under a lower limit on open files than this, the caps on connections shrink in proportion.
const AMPLE_FILES: usize = 2048;
const ACCEPT_PAUSE: Duration = Duration::from_millis(50);

/// Serves `router` until `shutdown` fires and the requests in hand are answered.
pub async fn serve(
    listener: TcpListener,
    router: Router,
    max_connections: usize,
    shutdown: CancellationToken,
) {
    let cap = (max_connections * open_files_limit().min(AMPLE_FILES as u64) as usize / AMPLE_FILES).max(1);
    let mut open = Connections::default();
    let accept = async {
        loop {
            match listener.accept().await {
                Ok((stream, _)) => {
                    open.shrink_below(cap).await;
                    let clock = StallClock::start();
                    let task = open.tasks.spawn(serve_client(
                        stream,
                        clock.clone(),
                        router.clone(),
                        shutdown.clone(),
                    ));
                    open.clocks.insert(task.id(), (clock, task));
                }
                Err(error) => {
                    tracing::warn!(%error, "cannot accept a connection");
                    sleep(ACCEPT_PAUSE).await;
                }
            }
        }
    };
    shutdown.run_until_cancelled(accept).await;
    drop(listener);
    while open.tasks.join_next().await.is_some() {}
}

/// How many files and sockets this process may have open. The first call raises the soft limit to the hard one,
/// since containers start with 1,024, and Kubernetes has no setting for it.
pub fn open_files_limit() -> u64 {
    static LIMIT: LazyLock<u64> = LazyLock::new(|| {
        rlimit::increase_nofile_limit(u64::MAX).unwrap_or_else(|error| {
            tracing::warn!(%error, "cannot raise the limit on open files; taking it to be 1024");
            1024
        })
    });
    *LIMIT
}

#[derive(Default)]
struct Connections {
    tasks: JoinSet<()>,
    clocks: HashMap<Id, (StallClock, AbortHandle)>,
}

impl Connections {
    /// Drops the clients that have kept us waiting longest. One whose request is being worked on stays.
    async fn shrink_below(&mut self, cap: usize) {
        loop {
            while let Some(ended) = self.tasks.try_join_next_with_id() {
                self.clocks.remove(&ended.map_or_else(|error| error.id(), |(id, ())| id));
            }
            if self.clocks.len() < cap {
                return;
            }
            let waits = self.clocks.iter().filter_map(|(id, (clock, _))| Some((clock.waited()?, *id)));
            let longest =
                waits.filter(|(waited, _)| *waited >= EVICTABLE_AFTER).max_by_key(|(waited, _)| *waited);
            match longest.and_then(|(_, id)| self.clocks.remove(&id)) {
                Some((_, task)) => {
                    task.abort();
                    metrics::counter!("paceline_limiter_refusals_total", "limiter" => "http_connections")
                        .increment(1);
                    // Lets the task close its socket before the next one is accepted.
                    tokio::task::yield_now().await;
                }
                None => sleep(ACCEPT_PAUSE).await,
            }
        }
    }
}

/// Answers one connection's requests, until the client leaves or stalls.
async fn serve_client(
    stream: impl AsyncRead + AsyncWrite + Unpin,
    clock: StallClock,
    router: Router,
    shutdown: CancellationToken,
) {
    let answer = service_fn(|request: Request<Incoming>| {
        let (clock, router) = (clock.clone(), router.clone());
        clock.reset();
        async move {
            let response = router.oneshot(request.map(|body| Body::new(Timed::new(body, &clock)))).await;
            clock.reset();
            clock.run();
            response
        }
    });
    let mut connection = pin!(
        http1::Builder::new()
            .header_read_timeout(None)
            .max_buf_size(BUFFER)
            .serve_connection(TokioIo::new(Timed::new(stream, &clock)), answer)
    );
    tokio::select! {
        biased;
        _ = connection.as_mut() => return,
        () = clock.reaches(STALL_TIMEOUT) => return,
        () = shutdown.cancelled() => connection.as_mut().graceful_shutdown(),
    }
    tokio::select! {
        biased;
        _ = connection => {}
        () = clock.reaches(STALL_TIMEOUT_AT_SHUTDOWN) => {}
    }
}

#[cfg(test)]
mod tests {
    use axum::{
        body::to_bytes,
        routing::{get, post},
    };
    use tokio::{
        io::{AsyncReadExt, AsyncWriteExt, DuplexStream},
        task::JoinHandle,
        time::timeout,
    };

    use super::*;

    const UPLOAD: &str = "POST /upload HTTP/1.1\r\nconnection: close\r\ncontent-length: 33554432\r\n\r\n";
    const STALLS: [&str; 5] =
        ["", "GET /large HT", UPLOAD, "GET /other HTTP/1.1\r\n\r\n", "GET /large HTTP/1.1\r\n\r\n"];

    async fn connect(sent: &str, shutdown: &CancellationToken) -> (DuplexStream, JoinHandle<()>) {
        let upload = async |body: Body| to_bytes(body, usize::MAX).await.unwrap().len().to_string();
        let router = Router::new()
            .route("/upload", post(upload))
            .route("/large", get(async || vec![b'x'; 1 << 20]))
            .route("/long", get(async || sleep(Duration::from_mins(20)).await));
        let (mut client, server) = tokio::io::duplex(16 << 10);
        let task = tokio::spawn(serve_client(server, StallClock::start(), router, shutdown.clone()));
        client.write_all(sent.as_bytes()).await.unwrap();
        (client, task)
    }

    async fn reply(mut client: DuplexStream) -> String {
        let mut reply = String::new();
        client.read_to_string(&mut reply).await.unwrap();
        reply
    }

    #[tokio::test(start_paused = true)]
    async fn a_client_that_stalls_at_any_step_is_dropped() {
        for sent in STALLS {
            let (_client, task) = connect(sent, &CancellationToken::new()).await;
            assert!(timeout(Duration::from_secs(16), task).await.is_ok(), "{sent}");
        }
    }

    #[tokio::test(start_paused = true)]
    async fn a_trickle_is_a_stall_even_after_a_fast_start() {
        for sent in ["GET / HTTP/1.1\r\nx: ".to_owned(), UPLOAD.to_owned() + &"x".repeat(1 << 20)] {
            let (mut client, _task) = connect(&sent, &CancellationToken::new()).await;
            let trickle = async {
                while client.write_all(&[b'x'; 100]).await.is_ok() {
                    sleep(Duration::from_secs(1)).await;
                }
            };
            assert!(timeout(Duration::from_secs(18), trickle).await.is_ok());
        }
    }

    #[tokio::test(start_paused = true)]
    async fn a_slow_upload_and_a_slow_download_are_served() {
        let (mut client, _task) = connect(UPLOAD, &CancellationToken::new()).await;
        for _ in 0..256 {
            sleep(Duration::from_secs(10)).await;
            client.write_all(&[b'x'; 128 << 10]).await.unwrap();
        }
        assert!(reply(client).await.ends_with("33554432"));

        let (mut client, _task) = connect(STALLS[4], &CancellationToken::new()).await;
        for _ in 0..64 {
            sleep(Duration::from_secs(1)).await;
            client.read_exact(&mut [0; 16 << 10]).await.unwrap();
        }
    }

    #[tokio::test(start_paused = true)]
    async fn a_shutdown_waits_for_a_long_request_and_for_no_stalled_client() {
        let shutdown = CancellationToken::new();
        let (working, _task) = connect("GET /long HTTP/1.1\r\n\r\n", &shutdown).await;
        sleep(Duration::from_mins(10)).await;
        let stalled = futures::future::join_all(STALLS.map(|sent| connect(sent, &shutdown))).await;
        sleep(Duration::from_secs(1)).await;

        shutdown.cancel();

        sleep(Duration::from_secs(3)).await;
        assert!(stalled.iter().all(|(_, task)| task.is_finished()));
        assert!(reply(working).await.starts_with("HTTP/1.1 200"));
    }
}
