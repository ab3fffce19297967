//! A throttle is recognised whatever its status, and its wait in whichever header it is named.

use jiff::{SignedDuration, Timestamp};

use super::mock::*;
use crate::harness::*;

/// Far longer than the backoff that an unread header would give.
const WAIT: SignedDuration = SignedDuration::from_secs(5);

fn refuse(case: &str, reset: Timestamp) -> Answer {
    let (epoch, spent) = ((reset.as_second() + 1).to_string(), ("x-ratelimit-remaining", "0"));
    match case {
        "github" => answer(403, &[spent, ("x-ratelimit-reset", &epoch)], "rate limit exceeded"),
        "secondary" => answer(403, &[("retry-after", "5")], ""),
        "bad-request" => answer(400, &[("retry-after", "5")], ""),
        "graphql" => answer(200, &[("retry-after", "5")], r#"{"errors":[{"type":"RATE_LIMITED"}]}"#),
        "looks-empty" => answer(200, &[spent, ("x-ratelimit-reset", &epoch)], "{}"),
        "datadog" => answer(429, &[("x-ratelimit-reset", "5")], ""),
        "millis" => answer(429, &[("retry-after-ms", "5000")], ""),
        "ietf" => answer(429, &[("ratelimit", "\"default\";r=0;t=5")], ""),
        "openai" => answer(429, &[("x-ratelimit-reset-requests", "0m5s")], ""),
        other => panic!("{other}"),
    }
}

#[tokio::test]
async fn no_call_comes_before_the_reset_however_it_is_named() {
    let tenants = [
        "github",
        "secondary",
        "bad-request",
        "graphql",
        "looks-empty",
        "datadog",
        "millis",
        "ietf",
        "openai",
    ];
    let mock = Mock::start(|call, earlier| match earlier {
        [] => refuse(call.case(), call.at + WAIT),
        // The last call of a quota still has its value.
        _ => answer(200, &[("x-ratelimit-remaining", "0"), ("x-ratelimit-reset", "600")], COUNT),
    })
    .await;
    let rig = mock.rig(&tenants).await;
    for tenant in tenants {
        // With one attempt, a job that was charged for the refusal would be dead.
        rig.set(&format!("tenants.{tenant}.upstreams.ai.max_attempts"), 1);
        rig.set(&format!("tenants.{tenant}.series.{SERIES}.missing"), "zero");
    }
    let (_worker, amqp) = (rig.start(Program::SlotWorker).await, rig.amqp().await);

    for tenant in tenants {
        amqp.publish_slots(tenant, slots(1)).await;
    }
    for tenant in tenants {
        assert_eq!(rig.stored(tenant, 1).await[0].count, "54", "{tenant}");
        let times: Vec<_> = mock.calls(tenant).iter().map(|call| call.at).collect();
        assert!(times.len() == 2 && times[1] >= times[0] + WAIT, "{tenant}: {times:?}");
    }
    assert_eq!(amqp.depth("dead").await, 0);
}
