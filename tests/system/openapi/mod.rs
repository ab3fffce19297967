//! `/openapi.json`, judged by tools that we did not write.

use std::path::Path;

use serde_json::{Value, json};

use crate::harness::*;

const SCRIPT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/system/openapi/use_client.py");

#[tokio::test]
async fn the_description_is_valid_and_a_client_generated_from_it_works() {
    let rig = Rig::with_tenants(&["acme"]).await;
    rig.store.put_point(&metric_name("acme"), slot(0), "54").await;
    let _api = rig.start(Program::Api).await;
    rig.write("openapi.json", rig.api().anonymous().get("/openapi.json").await.text);
    rig.write("generator.yml", "post_hooks: []");
    let python = || rig.external(Path::new(&required_env("PACELINE_TEST_OPENAPI_PYTHON")));

    python().line("-m openapi_spec_validator openapi.json").run().await.success().says("OK");
    let generate = "-m openapi_python_client generate --path openapi.json --config generator.yml \
                    --meta none --output-path paceline_client --fail-on-warning";
    python().line(generate).run().await.success();
    let arguments = [SCRIPT, &rig.api_port.url(), OPERATOR_TOKEN, &slot_job("acme", slot(1)).to_string()];
    let output = python().args(arguments).env("PYTHONPATH", rig.dir()).run().await.success();

    assert_eq!(
        serde_json::from_str::<Value>(&output.stdout).unwrap(),
        json!({
            "tenants": ["acme"],
            "values": [54],
            "missing": [2],
            "backfilled": 2,
            "published": 1,
            "dead": 0,
            "status": "StatusNow",
            "refusal": "ErrorBody",
        })
    );
    let amqp = rig.amqp().await;
    eventually("the jobs are queued", async || amqp.depth(&backfill_queue("acme")).await == 3).await;
}
