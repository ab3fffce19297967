//! Other ways to run: with no config file, over TLS, and all in one process.

use std::path::Path;

use serde_json::json;

use crate::harness::*;

#[tokio::test]
async fn with_no_file_the_fleet_takes_over_a_collectors_table() {
    // With no file there is no choosing the queue prefix, so this test cannot share a broker.
    let broker = Broker::running(&[]).await;
    let rig = Rig::on(&broker).await;
    let keys = [("metricName", "HASH"), ("slotTime", "RANGE")];
    let table = json!({
        "TableName": METRICS_TABLE,
        "BillingMode": "PAY_PER_REQUEST",
        "KeySchema": keys.map(|(name, kind)| json!({"AttributeName": name, "KeyType": kind})),
        "AttributeDefinitions": keys.map(|(name, _)| json!({"AttributeName": name, "AttributeType": "S"})),
    });
    rig.store.call("CreateTable", table).await;
    rig.store.put_point(SERIES, slot(0), "12345").await;
    let launch = |program| {
        rig.launch(program)
            .without_env("PACELINE_CONFIG")
            .env("AI_API_BASE_URL", &rig.simulator_url)
            .env("AI_METRICS_TABLE_NAME", METRICS_TABLE)
            .env("AMQP_URL", &broker.url)
            .env("AWS_ENDPOINT_URL", &rig.store.url)
            .env("PACELINE_TOKEN", OPERATOR_TOKEN)
            .env("PACELINE_LISTEN", rig.api_port.to_string())
    };

    launch(Program::Cli).line("setup").run().await.success();
    let _fleet = futures::future::join_all(
        [Program::Scheduler, Program::SlotWorker, Program::Api].map(|it| launch(it).start()),
    )
    .await;

    eventually("a live slot is stored", async || rig.store.count(SERIES).await >= 2).await;
    let points = rig.store.points(SERIES).await;
    assert_eq!(points[0].count, "12345");
    assert_true_counts(&points[1..]);
    let export = format!("export --tenant default --series {SERIES} --from {} --to {}", slot(0), slot(1));
    rig.cli(&export).await.success().says("12345");
}

#[tokio::test]
async fn amqps_works_with_a_trusted_certificate_and_with_no_other() {
    let broker = Broker::stopped().await;
    let rig = Rig::on(&broker).await;
    let new_certificate = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2";
    for rest in [
        "-subj /CN=authority -keyout ca.key -out ca.pem",
        "-subj /CN=stranger -keyout stranger.key -out stranger.pem",
        "-subj /CN=broker -keyout broker.key -out broker.pem -CA ca.pem -CAkey ca.key \
         -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE",
    ] {
        rig.external("openssl").line(new_certificate).line(rest).run().await.success();
    }
    let (port, dir) = (Port::reserve(), rig.dir().display());
    broker
        .start(&[
            &format!("listeners.ssl.1 = {port}"),
            &format!("ssl_options.certfile = {dir}/broker.pem"),
            &format!("ssl_options.keyfile = {dir}/broker.key"),
            "ssl_options.verify = verify_none",
        ])
        .await;
    rig.add_tenant("acme");
    rig.set("broker.url", format!("amqps://guest:guest@{port}/%2f"));
    // This variable stands in for the system's certificates.
    let with_system =
        |authority: &str, program| rig.launch(program).env("SSL_CERT_FILE", rig.dir().join(authority));
    let setup = async |authority| with_system(authority, Program::Cli).line("setup --wait 0").run().await;

    setup("stranger.pem").await.exits(1).says("certificate");
    for (file, complaint) in [("absent.pem", "No such file"), ("ca.key", "expected certificates in PEM")] {
        rig.set("broker.ca_file", file);
        setup("ca.pem").await.exits(2).says("broker.ca_file").says(file).says(complaint);
    }
    rig.set("broker.ca_file", "stranger.pem");
    setup("ca.pem").await.success();

    // The path is relative to the config file, not to the working folder.
    rig.set("broker.ca_file", "authority.pem");
    rig.write("etc/authority.pem", std::fs::read(rig.dir().join("ca.pem")).unwrap());
    let config = rig.write("etc/paceline.toml", std::fs::read(rig.config_path()).unwrap());
    let _worker =
        with_system("stranger.pem", Program::SlotWorker).env("PACELINE_CONFIG", config).start().await;
    rig.amqp().await.publish_slots("acme", slots(3)).await;
    assert_true_counts(&rig.stored("acme", 3).await);
}

#[tokio::test]
async fn a_broker_url_may_end_in_a_slash_and_a_wrong_virtual_host_says_what_to_write() {
    let rig = Rig::new().await;
    let node = rig.broker_url.strip_suffix("/%2f").unwrap();
    rig.set("broker.url", format!("{node}/"));
    rig.setup().await;

    rig.set("broker.url", format!("{node}/nonesuch"));
    rig.cli("check").await.exits(1).says("nonesuch").says("write /%2f");
}

/// `paceline`, told nothing about any broker, store or API.
pub fn unaided(rig: &Rig, line: &str) -> Launch {
    rig.external(Program::Cli.path()).line(line)
}

/// Starts `dev`, and waits until it has said where to look.
pub async fn dev(rig: &Rig, config: Option<&Path>) -> Process {
    let launch = unaided(rig, &format!("dev --listen {} --data dev-data", rig.api_port));
    let mut dev = launch.args(config.iter().flat_map(|path| [Path::new("--config"), path])).spawn();
    dev.serves(&format!("{}/readyz", rig.api_port.url())).await;
    eventually("it prints its address", async || (dev.stdout() + &dev.log()).contains(&rig.api_port.url()))
        .await;
    dev
}

#[tokio::test]
async fn dev_needs_nothing_else_and_keeps_its_data_over_a_restart() {
    let rig = Rig::new().await;
    rig.store.kill();
    rig.add_tenant("acme");
    ["broker", "store", "api"].into_iter().for_each(|section| rig.unset(section));
    let range = format!("--tenant acme --series {SERIES} --from {} --to {}", slot(0), slot(3));
    let export = async || unaided(&rig, &format!("export {range} --format csv")).run().await.success().stdout;
    let expected = "slot,value\n2025-12-03T10:23:00Z,54\n2025-12-03T10:23:05Z,59\n2025-12-03T10:23:10Z,64\n";

    let mut first = dev(&rig, Some(&rig.config_path())).await;
    unaided(&rig, &format!("publish slots {range}")).run().await.success();
    eventually("the range is stored", async || export().await == expected).await;
    assert!(first.terminate().await.success());

    let _second = dev(&rig, Some(&rig.config_path())).await;
    assert_eq!(export().await, expected);
    assert_eq!(rig.source("acme").request_count(), 3);
    unaided(&rig, "dev --listen 127.0.0.1:0 --data dev-data")
        .run()
        .await
        .exits(1)
        .says("another `paceline dev`");
}

#[tokio::test]
async fn dev_with_no_config_collects_its_demo() {
    let rig = Rig::new().await;
    rig.store.kill();
    let dev = dev(&rig, None).await;

    let export = format!("export --tenant acme --series {SERIES} --from -1m --to now --format csv");
    let (slot, value) = eventually("the demo has a point", async || {
        let csv = unaided(&rig, &export).run().await.success().stdout;
        let (slot, value) = csv.lines().nth(1)?.split_once(',')?;
        Some((slot.parse().unwrap(), value.to_owned()))
    })
    .await;
    assert_eq!(value, true_count(slot).to_string());

    let token = std::fs::read_to_string(rig.dir().join("dev-data/token")).unwrap();
    eventually("the demo's rooms are synced and expect visitors", async || {
        let api = rig.api().with_token(&token);
        let rooms = api.get("/v1/tenants/acme/rooms").await.expect(200);
        let known = rooms["rooms"].as_array().unwrap().iter().filter(|room| room["state"] != "unknown");
        let visits = api.get("/v1/tenants/acme/visitors?from=-1d").await.expect(200);
        known.count() == 6 && visits["visitors"][0]["name"].is_string()
    })
    .await;

    eventually("the demo has days of usage by model", async || {
        let path = "/v1/tenants/acme/series/tokens?from=-4d&to=-1d";
        let reply = rig.api().with_token(&token).get(path).await.expect(200);
        reply["points"].as_array().unwrap().len() == 72
            && reply["points"][0]["rows"][0]["labels"]["model"].is_string()
    })
    .await;
    assert!(!dev.log().contains("INFO"), "routine lines scroll the links away:\n{}", dev.log());
}

#[tokio::test]
async fn the_simulator_runs_alone() {
    let rig = Rig::new().await;
    let port = Port::reserve();
    let mut simulator = unaided(&rig, &format!("simulate --listen {port}")).spawn();
    let path = "/response_count?from=2025-12-03T10:23:00Z&to=2025-12-03T10:23:05Z";
    simulator.serves(&(port.url() + path)).await;

    assert_eq!(Api::at(port.url()).get(path).await.expect(200)["count"], 54);
    assert!(simulator.terminate().await.success());
}
