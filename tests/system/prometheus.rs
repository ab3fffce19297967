//! Real input: the shipped example collects from a real Prometheus server.

use jiff::Timestamp;

use crate::harness::*;

const CPU: &str = r#"sum(rate(process_cpu_seconds_total{job="prometheus"}[1m]))"#;

/// Prometheus's own answer to an instant query.
async fn ask(port: &Port, query: &str, time: Timestamp) -> Option<String> {
    let request = http()
        .get(format!("{}/api/v1/query", port.url()))
        .query(&[("query", query), ("time", &time.to_string())]);
    Response::to(request).await.expect(200)["data"]["result"][0]["value"][1].as_str().map(str::to_owned)
}

#[tokio::test]
async fn the_example_stores_what_prometheus_answers() {
    let rig = Rig::new().await;
    let port = Port::reserve();
    let job =
        format!("{{job_name: prometheus, scrape_interval: 1s, static_configs: [{{targets: ['{port}']}}]}}");
    rig.write("prometheus.yml", format!("scrape_configs: [{job}]"));
    let flags = format!("--config.file prometheus.yml --storage.tsdb.path tsdb --web.listen-address {port}");
    let mut prometheus = rig.external("prometheus").line(&flags).spawn();
    prometheus.serves(&format!("{}/-/ready", port.url())).await;
    eventually("Prometheus has scraped itself twice", async || ask(&port, CPU, Timestamp::now()).await).await;

    rig.configure(include_str!("../../examples/prometheus.toml"));
    // Were either + to arrive as a space, this would be a syntax error or an empty result.
    rig.configure(
        r#"
        [tenants.ops.series.plus]
        upstream = "prometheus"
        path = "/api/v1/query"
        query = { time = "{to}", query = 'count(up{job=~".+"}) + 41' }
        value = "/data/result/0/value/1"
        missing = "zero"
        "#,
    );
    for series in ["cpu_cores", "failed_queries", "plus"] {
        rig.set(&format!("tenants.ops.series.{series}.start"), open_slot().to_string());
    }
    rig.setup().await;
    let _scheduler = rig.start(Program::Scheduler).await;
    let _worker = rig.launch(Program::SlotWorker).env("PROMETHEUS_URL", port.url()).start().await;
    for metric in ["ops#cpu_cores", "ops#failed_queries", "ops#plus"] {
        eventually(&format!("{metric} has four points"), async || rig.store.count(metric).await >= 4).await;
    }

    let cpu = rig.store.points("ops#cpu_cores").await;
    println!("{cpu:#?}");
    assert_no_holes(&cpu);
    for point in &cpu {
        assert_eq!(Some(point.count.clone()), ask(&port, CPU, point.slot + SLOT_WIDTH).await, "{point:?}");
    }
    assert!(cpu.iter().any(|point| point.count != cpu[0].count), "a constant series proves little: {cpu:?}");
    assert!(rig.store.points("ops#failed_queries").await.iter().all(|point| point.count == "0"));
    assert!(rig.store.points("ops#plus").await.iter().all(|point| point.count == "42"));
}
