//! `query` arrives whole, and `check` points out what would otherwise be silently wrong.

use super::mock::*;
use crate::harness::*;

const KEY: &str = "k9Qx+Zt/7w==";

/// Takes only [`KEY`], and echoes a wrong one in both spellings.
async fn keyed() -> Mock {
    Mock::start(|call, _| match call.values("key") {
        keys if keys == [KEY] && call.case() != "echo" => answer(200, &[], COUNT),
        keys => answer(401, &[], format!("bad key {keys:?} in {}", call.uri)),
    })
    .await
}

#[tokio::test]
async fn a_query_arrives_whole_and_its_secrets_stay_hidden() {
    let (rig, mock) = (Rig::new().await, keyed().await);
    rig.write("conf/key", KEY);
    let series = r#"
        path = "/count?as=is%20"
        [tenants.t.series.s.query]
        key = "${file:key}"
        at = "{from_unix}/{to_unix}"
        "match[]" = ['a{b=~".+"} & #50% é', 2, 0.5, true]
        none = []"#;

    let output = check(&rig, &format!("{}/fine", mock.url), "", series).await.success().says("t/s: 54");
    assert_silent_on(&output, "warn");
    let call = &mock.calls("fine")[0];
    assert_eq!(call.values("match[]"), [r#"a{b=~".+"} & #50% é"#, "2", "0.5", "true"]);
    let bounds: Vec<i64> = call.values("at")[0].split('/').map(|bound| bound.parse().unwrap()).collect();
    assert_eq!(bounds[1] - bounds[0], 5);
    let query = call.uri.query().unwrap();
    assert!(query.starts_with("as=is%20&at=") && !query.contains('+') && !query.contains("none"), "{query}");

    let echoed = check(&rig, &format!("{}/echo", mock.url), "", series).await;
    assert_silent_on(&echoed.exits(1).says("key=[secret]"), "k9Qx");
}

#[tokio::test]
async fn check_says_what_to_write_when_a_path_would_be_mangled() {
    let (rig, mock) = (Rig::new().await, keyed().await);
    let run = async |series: &str, key: &str| {
        check_command(&rig, &mock.url, "", series).env("VENDOR_KEY", key).run().await
    };
    let path = "path = '/count?from={from}&key=${VENDOR_KEY}'";

    let mangled = run(path, KEY).await.exits(1).says("a secret with a `+`").says("`query`").says("%2B");
    assert_silent_on(&mangled, "k9Qx");
    assert_silent_on(&mangled, "`headers`");
    assert_silent_on(&run(path, "k9Qx%2BZt/7w==").await.success(), "warn");

    for promql in ["path = '/q?at={to}&q=a+b'", "method = 'POST'\nbody = 'q=a+b'"] {
        let offline = check_command(&rig, &mock.url, "", promql).line("--offline").run().await;
        offline.success().says("a `+`, which the upstream will read as a space");
    }
    run("path = '/count?key=${VENDOR_KEY}'", "k9Qx%2BZt/7w==").await.success().says("no placeholder");
}

#[tokio::test]
async fn check_shows_the_reply_when_a_value_is_absent_or_one_of_several() {
    const ROUTES: &str =
        r#"{"result": [{"value": [1, "3914.4"]}, {"value": [1, "7"]}, {"value": [1, "0"]}]}"#;
    let (rig, mock) = (Rig::new().await, Mock::start(|_, _| answer(200, &[], ROUTES)).await);

    let typo = check(&rig, &mock.url, "", "value = '/results/0/value/1'\nmissing = 'zero'").await;
    typo.success().says("t/s: 0").says("is absent, and was taken as 0").says(ROUTES);

    let first = check(&rig, &mock.url, "", "value = '/result/0/value/1'").await;
    let first = first.success().says("t/s: 3914.4").says("one of 3 results at /result").says(ROUTES);
    assert_silent_on(&first, "absent");
}
