//! Recipes against real servers: what a fleet stores by ranges equals what the server says of each slot alone.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde_json::{Value, json};

use super::recipe;
use crate::harness::*;

/// The width of these recipes' slots, in seconds.
const WIDTH: i64 = 300;
const SLOTS: i64 = 13;
/// It does not divide [`SLOTS`], so the last range is short.
const BATCH: i64 = 5;

/// A slot's numbers, by their row's labels and their name.
type Numbers = BTreeMap<(String, String), f64>;

fn first_slot() -> i64 {
    (Timestamp::now().as_second() / 3600 - 6) * 3600
}

fn time(second: i64) -> Timestamp {
    Timestamp::from_second(second).unwrap()
}

/// Times and values that rise unevenly. They lie on both edges of each slot and beyond both ends of the range,
/// and leave a gap of two slots.
fn samples(first: i64) -> impl Iterator<Item = (i64, f64)> {
    let slots = (-2..SLOTS + 2).filter(|slot| !(7..9).contains(slot));
    let offsets = slots.flat_map(|slot| [0, 1, 150, WIDTH - 1].map(|offset| slot * WIDTH + offset));
    offsets.zip(1..).map(move |(offset, n)| (first + offset, f64::from(n * n) / 4.0))
}

fn number(value: &Value) -> f64 {
    value.as_f64().unwrap_or_else(|| serde_json::from_str(value.as_str().unwrap()).unwrap())
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn stored_numbers(point: &Value) -> Numbers {
    let mut numbers = Numbers::new();
    for row in list(&point["rows"]) {
        for (name, value) in row["values"].as_object().unwrap() {
            numbers.insert((row["labels"].to_string(), name.clone()), number(value));
        }
    }
    numbers
}

/// Backfills a recipe's series from the server at `url`, and compares each slot with `ask`'s answer for its start.
async fn assert_stores_answers(
    rig: &Rig,
    (name, series): (&str, &str),
    url: &str,
    first: i64,
    ask: impl AsyncFn(i64) -> Numbers,
) {
    rig.configure(&recipe(rig, name).await);
    rig.set(&format!("tenants.acme.upstreams.{name}.base_url"), url);
    rig.set(&format!("tenants.acme.series.{series}.start"), "2100-01-01T00:00:00Z");
    rig.set(&format!("tenants.acme.series.{series}.batch"), BATCH);
    rig.setup().await;
    let worker = rig.launch(Program::SlotWorker);
    let _worker =
        worker.env("CLOUDWATCH_KEY_ID", "dummy").env("CLOUDWATCH_SECRET", "dummy-secret").start().await;
    let _others = tokio::join!(rig.start(Program::Scheduler), rig.start(Program::Api));

    let (from, to) = (time(first), time(first + SLOTS * WIDTH));
    let publish = format!("publish slots --tenant acme --series {series} --from {from} --to {to} --wait");
    rig.cli(&publish).await.success();

    // Wider than the backfill, since nothing may be stored beside it.
    let (from, to) = (time(first - 2 * WIDTH), time(first + (SLOTS + 2) * WIDTH));
    let page =
        rig.api().get(&format!("/v1/tenants/acme/series/{series}?from={from}&to={to}")).await.expect(200);
    let stored: Vec<_> = list(&page["points"])
        .iter()
        .map(|point| (point["slot"].as_str().unwrap().parse::<Timestamp>().unwrap(), stored_numbers(point)))
        .collect();
    let mut answers = Vec::new();
    for start in (0..SLOTS).map(|slot| first + slot * WIDTH) {
        answers.push((time(start), ask(start).await));
    }
    assert_eq!(stored, answers);
    let empty = answers.iter().filter(|(_, numbers)| numbers.is_empty()).count();
    assert_eq!(empty, 2, "only the gap should be empty: {answers:?}");
}

#[tokio::test]
async fn prometheus_rows_equal_its_own_answers() {
    let (rig, port, first) = (Rig::new().await, Port::reserve(), first_slot());
    let mut text = String::from("# TYPE prometheus_http_requests counter\n");
    for (job, factor) in [("api", 1.0), ("web", 3.0)] {
        for (at, value) in samples(first) {
            text += &format!("prometheus_http_requests_total{{job=\"{job}\"}} {} {at}\n", value * factor);
        }
    }
    rig.write("samples.txt", text + "# EOF\n");
    rig.external("promtool")
        .line("tsdb create-blocks-from openmetrics samples.txt tsdb")
        .run()
        .await
        .success();
    rig.write("prometheus.yml", "{}");
    let flags = format!("--config.file prometheus.yml --storage.tsdb.path tsdb --web.listen-address {port}");
    let mut server = rig.external("prometheus").line(&flags).spawn();
    server.serves(&format!("{}/-/ready", port.url())).await;

    let ask = async |start: i64| -> Numbers {
        let query = "sum by (job) (increase(prometheus_http_requests_total[5m]))";
        let request = http()
            .get(format!("{}/api/v1/query", port.url()))
            .query(&[("query", query), ("time", (start + WIDTH).to_string().as_str())]);
        let reply = Response::to(request).await.expect(200);
        let entry = |row: &Value| ((row["metric"].to_string(), "value".to_owned()), number(&row["value"][1]));
        list(&reply["data"]["result"]).iter().map(entry).collect()
    };
    assert_stores_answers(&rig, ("prometheus", "requests"), &port.url(), first, ask).await;
}

#[tokio::test]
async fn influxdb_rows_equal_its_own_answers() {
    let (rig, port, backups, first) = (Rig::new().await, Port::reserve(), Port::reserve(), first_slot());
    // Debian's build and InfluxData's name the switch for usage reports differently.
    let config = format!(
        r#"
        reporting-enabled = false
        reporting-disabled = true
        bind-address = "{backups}"
        [meta]
        dir = "influx/meta"
        [data]
        dir = "influx/data"
        wal-dir = "influx/wal"
        [monitor]
        store-enabled = false
        [http]
        bind-address = "{port}"
        "#
    );
    rig.write("influxdb.conf", config);
    let mut server = rig.external("influxd").line("-config influxdb.conf").spawn();
    server.serves(&format!("{}/ping", port.url())).await;
    let query = async |text: &str| {
        let request = http().post(format!("{}/query?db=telegraf", port.url())).form(&[("q", text)]);
        Response::to(request).await.expect(200)
    };
    query("CREATE DATABASE telegraf").await;
    let lines = samples(first).map(|(at, watts)| {
        format!("power,site=oslo watts={watts} {at}\npower,site=rome watts=-{watts} {at}\n")
    });
    let write = http().post(format!("{}/write?db=telegraf&precision=s", port.url()));
    Response::to(write.body(lines.collect::<String>())).await.expect(204);

    let ask = async |start: i64| -> Numbers {
        let bounds = format!("time >= {start}s AND time < {}s", start + WIDTH);
        let reply =
            query(&format!("SELECT mean(watts), max(watts) FROM power WHERE {bounds} GROUP BY site")).await;
        let mut numbers = Numbers::new();
        for series in list(&reply["results"][0]["series"]) {
            for (name, column) in [("mean", 1), ("max", 2)] {
                let key = (series["tags"].to_string(), name.to_owned());
                numbers.insert(key, number(&series["values"][0][column]));
            }
        }
        numbers
    };
    assert_stores_answers(&rig, ("influxdb", "power"), &port.url(), first, ask).await;
}

/// moto reads the service from the signature's scope, and does not verify it.
async fn call_moto(url: &str, action: &str, body: Value) -> Value {
    let scope = "dummy/20260101/us-east-1/monitoring/aws4_request";
    let request = http()
        .post(url)
        .header(
            "authorization",
            format!("AWS4-HMAC-SHA256 Credential={scope}, SignedHeaders=host, Signature=0"),
        )
        .header("content-type", "application/x-amz-json-1.0")
        .header("x-amz-target", format!("GraniteServiceVersion20100801.{action}"));
    Response::to(request.body(body.to_string())).await.expect(200)
}

#[tokio::test]
async fn cloudwatch_rows_equal_motos_own_answers() {
    let (rig, url, first) = (Rig::new().await, required_env("PACELINE_TEST_MOTO_URL"), first_slot());
    let metrics = [("calls", "Invocations", "Sum"), ("longest", "Duration", "Maximum")];
    let dimensions = json!([{"Name": "FunctionName", "Value": "checkout"}]);
    for (_, metric, _) in metrics {
        let datum = |(at, value): (i64, f64)| json!({"MetricName": metric, "Dimensions": dimensions, "Timestamp": at, "Value": value});
        let data: Vec<_> = samples(first).map(datum).collect();
        call_moto(&url, "PutMetricData", json!({"Namespace": "AWS/Lambda", "MetricData": data})).await;
    }

    let ask = async |start: i64| -> Numbers {
        let mut numbers = Numbers::new();
        for (name, metric, statistic) in metrics {
            let request = json!({
                "Namespace": "AWS/Lambda", "MetricName": metric, "Dimensions": dimensions,
                "StartTime": start, "EndTime": start + WIDTH, "Period": WIDTH, "Statistics": [statistic],
            });
            let reply = call_moto(&url, "GetMetricStatistics", request).await;
            if let Some(point) = list(&reply["Datapoints"]).first() {
                let key = (json!({"function": "checkout"}).to_string(), name.to_owned());
                numbers.insert(key, number(&point[statistic]));
            }
        }
        numbers
    };
    assert_stores_answers(&rig, ("cloudwatch", "lambda"), &url, first, ask).await;
}
