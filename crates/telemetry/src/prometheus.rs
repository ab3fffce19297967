//! `/metrics`. Until it is served, recording a metric does nothing.

use std::time::Duration;

use axum::{
    http::{StatusCode, header::CONTENT_TYPE},
    routing::get,
};
use metrics_exporter_prometheus::PrometheusBuilder;
use paceline_http::server;
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;

use crate::{Health, catalog, log_writer};

const MAX_CONNECTIONS: usize = 128;
const SECONDS: &[f64] = &[0.005, 0.025, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 15.0, 60.0, 300.0, 3600.0];
const TEXT_FORMAT: &str = "text/plain; version=0.0.4; charset=utf-8";

/// Starts recording metrics, and returns the future that serves them and the probes.
pub fn serve(
    service: &str,
    listener: TcpListener,
    health: &mut Health,
) -> anyhow::Result<impl Future<Output = ()> + use<>> {
    let recorder = PrometheusBuilder::new().set_buckets(SECONDS)?.install_recorder()?;
    health.serves_metrics = true;
    catalog::describe();
    log_writer::dropped_lines().increment(0);
    // Not `service`, which is a label that the Prometheus operator sets.
    metrics::gauge!("paceline_build_info", "program" => service.to_owned(), "version" => env!("CARGO_PKG_VERSION"))
        .set(1);

    let (scraped, health) = (recorder.clone(), health.clone());
    let routes = health.clone().routes().route(
        "/metrics",
        get(move || {
            let (recorder, health) = (scraped.clone(), health.clone());
            // With many tenants this is megabytes of text, which must not hold up a thread that paces calls.
            let text = tokio::task::spawn_blocking(move || recorder.render() + &health.render_gauges());
            async {
                let text = text.await.map_err(|_| StatusCode::INTERNAL_SERVER_ERROR);
                text.map(|text| ([(CONTENT_TYPE, TEXT_FORMAT)], text))
            }
        }),
    );
    Ok(async move {
        // Without upkeep, histogram samples pile up between scrapes.
        let upkeep = async {
            loop {
                tokio::time::sleep(Duration::from_secs(5)).await;
                recorder.run_upkeep();
            }
        };
        tokio::select! {
            // Probes are answered until the process ends, so this is never told to shut down.
            () = server::serve(listener, routes, MAX_CONNECTIONS, CancellationToken::new()) => {}
            () = upkeep => {}
        }
    })
}
