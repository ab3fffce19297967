//! Errors and unfinished answers are asked for again, and only a true empty window is zero.

use super::mock::*;
use crate::harness::*;

#[tokio::test]
async fn an_error_or_an_unfinished_reply_is_retried_and_an_empty_window_is_zero() {
    // Each case's first reply, and what must be stored. Its second reply would be 54.
    const CASES: [(&str, u16, &str, &str); 10] = [
        ("graphql", 200, r#"{"errors":[{"extensions":{"code":"THROTTLED"}}]}"#, "54"),
        ("error", 200, r#"{"error":{"message":"backend unavailable"}}"#, "54"),
        ("beside-zero", 200, r#"{"count":0,"errors":["a shard is down"]}"#, "54"),
        ("status", 200, r#"{"status":"error"}"#, "54"),
        ("computing", 202, "{}", "54"),
        ("so-far", 202, r#"{"count":7}"#, "54"),
        ("partial", 206, r#"{"count":7}"#, "54"),
        ("no-content", 204, "", "0"),
        ("empty", 200, r#"{"error":null,"errors":[]}"#, "0"),
        ("tally", 200, r#"{"count":7,"errors":2}"#, "7"),
    ];
    let mock = Mock::start(|call, earlier| {
        let (_, status, body, _) = CASES.into_iter().find(|case| case.0 == call.case()).unwrap();
        if earlier.is_empty() { answer(status, &[], body) } else { answer(200, &[], COUNT) }
    })
    .await;
    let tenants = CASES.map(|case| case.0);
    let rig = mock.rig(&tenants).await;
    tenants.iter().for_each(|tenant| rig.set(&format!("tenants.{tenant}.series.{SERIES}.missing"), "zero"));
    let (_worker, amqp) = (rig.start(Program::SlotWorker).await, rig.amqp().await);

    for tenant in tenants {
        amqp.publish_slots(tenant, slots(1)).await;
    }
    for (tenant, .., expected) in CASES {
        assert_eq!(rig.stored(tenant, 1).await[0].count, expected, "{tenant}");
    }
}
