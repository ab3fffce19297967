//! Charts, holes and backfill.

use futures::{StreamExt, stream};
use serde_json::json;

use super::open;
use crate::harness::*;

/// Stores these slots as an earlier collector would have.
async fn store(rig: &Rig, slots: impl Iterator<Item = i32>) {
    let put = async |n| {
        rig.store.put_point(&metric_name("acme"), slot(n), &true_count(slot(n)).to_string()).await;
    };
    stream::iter(slots).for_each_concurrent(8, put).await;
}

#[tokio::test]
async fn a_hole_is_repaired_with_a_click_and_nothing_else_is_fetched() {
    let rig = Rig::with_tenants(&["acme"]).await;
    rig.set("tenants.acme.time_zone", "Asia/Tokyo");
    let (_services, browser, ()) = tokio::join!(
        async { tokio::join!(rig.start(Program::Api), rig.start(Program::SlotWorker)) },
        Browser::start(&rig),
        store(&rig, (0..180).filter(|n| !(60..72).contains(n) && *n != 150)),
    );

    open(&rig, &browser, &format!("series?tenant=acme&to={}", slot(180))).await;
    browser.shows(".badge", "13 slots absent").await;
    browser.click(".strip button[title*='12 slots, 2025-12-03 19:28:00 to 19:29:00']", "").await;
    browser.shows(".badge", "1 slot absent").await;
    rig.stored("acme", 179).await;
    assert_eq!(rig.source("acme").request_count(), 12);

    // The same by keyboard: from the chart to the list of holes, and on to its button.
    browser.run("document.querySelector('.plot').focus()", json!([])).await;
    browser.press(Key::LEFT).await;
    browser.shows(".marker", &format!("{}\n2025-12-03 19:37:50", true_count(slot(178)))).await;
    browser.lacks(".holes", "pending").await;
    browser.press(&[Key::TAB, Key::ENTER, Key::TAB, Key::ENTER].concat()).await;
    browser.shows(".holes", "180 stored").await;
    browser.shows(".badge", "No holes").await;
    assert_true_counts(&rig.stored("acme", 180).await);
    assert_eq!(rig.source("acme").request_count(), 13);

    // The week before is one hole, and too large to queue unasked.
    browser.click("a", "7d").await;
    browser.click(".strip button[title*='120,780 slots']", "").await;
    browser.shows("dialog", "Queue 120,780 slots").await;
    browser.click("dialog button", "Cancel").await;
    browser.lacks("[aria-disabled]", "").await;
    assert_eq!(rig.amqp().await.depth(&backfill_queue("acme")).await, 0);
    browser.assert_no_errors().await;
}

#[tokio::test]
async fn a_backfill_says_what_it_will_cost_before_it_queues_and_is_followed_to_its_end() {
    let rig = Rig::with_tenants(&["acme"]).await;
    rig.set("tenants.acme.time_zone", "Asia/Tokyo");
    rig.set("tenants.acme.upstreams.ai.rate", "10/s");
    let (_api, browser, ()) = tokio::join!(rig.start(Program::Api), Browser::start(&rig), store(&rig, 0..4));
    open(&rig, &browser, "backfill").await;

    browser.fill("[name=from]", &format!("03/12/2025{}", Key::ENTER)).await;
    browser.shows("[role=alert]", "from:").await;
    browser.fill("[name=from]", &format!("1975-12-03{}", Key::ENTER)).await;
    browser.click(".answer button", "Queue").await;
    browser.shows("dialog", "at the configured rate").await;
    browser.click("dialog button", "Cancel").await;
    browser.fill("[name=from]", "2025-12-03 19:23").await;
    browser.fill("[name=to]", &format!("2025-12-03T10:25:00Z{}", Key::ENTER)).await;
    let plan = browser.shows(".answer", "2025-12-03 19:23:00 to 19:25:00, Asia/Tokyo").await;
    assert!(plan.contains("4 slots") && plan.contains("About 2\u{a0}s"), "{plan}");
    assert_eq!(rig.amqp().await.depth(&backfill_queue("acme")).await, 0);

    browser.click("button", "Queue 20 slots").await;
    assert!(browser.shows(".runs", "4 of 24 slots stored").await.contains("Under way"));
    let _worker = rig.start(Program::SlotWorker).await;
    assert!(browser.shows(".runs", "24 of 24 slots stored").await.contains("Done"));
    assert_true_counts(&rig.stored("acme", 24).await);
    assert_eq!(rig.source("acme").request_count(), 20);

    // One that somebody else has asked for is there too, and can be stopped.
    rig.cli("publish slots --tenant acme --from 2025-01-01 --to 2025-02-01").await.success();
    browser.click(".runs button", "Stop").await;
    browser.click("dialog button", "Stop").await;
    browser.shows(".runs", "Cancelled").await;
    browser.assert_no_errors().await;
}

#[tokio::test]
async fn rows_are_charted_by_group_and_labels_stay_text() {
    let rig = Rig::with_tenants(&["acme"]).await;
    rig.configure(
        r#"
        [tenants.acme.series.usage]
        upstream = "ai"
        slot = "1h"
        total = "requests"
        no_sum = ["latency"]
        rows = '.groups[] | {from: "2025-12-03T10:00:00Z", labels: {model}, values: {requests, latency}}'
        "#,
    );
    let group = |n: u32| json!({"model": format!("<b>m{n}</b>"), "requests": 100 * n, "latency": n});
    let reply = json!({"groups": (1..=9).map(group).collect::<Vec<_>>()});
    rig.source("acme").fail(Failure::reply(Reply::Body(reply.to_string())));
    let (_api, _worker, browser) =
        tokio::join!(rig.start(Program::Api), rig.start(Program::SlotWorker), Browser::start(&rig));
    let hour = "--from 2025-12-03T10:00:00Z --to 2025-12-03T11:00:00Z";
    rig.cli(&format!("publish slots --tenant acme --series usage {hour}")).await.success();

    // The tenant's other series opens on 15 minutes, which would not hold this slot.
    open(&rig, &browser, "series?tenant=acme&to=2025-12-03T18:00:00Z").await;
    assert!(browser.shows(".legend li", "<b>m9</b>").await.ends_with("900"));
    assert!(browser.shows(".legend li", "other (2)").await.ends_with("300"));
    assert_eq!(browser.texts(".bars").await.len(), 8);
    browser.shows(".note", "over 7d").await;

    browser.run("document.querySelector('.plot:has(.bars)').focus()", json!([])).await;
    browser.press(Key::LEFT).await;
    browser.shows(".marker", "2025-12-03").await;
    browser.shows(".plot[aria-valuetext^='<b>m9</b> 900, <b>m8</b> 800']", "").await;

    let choose = "const select = document.querySelector('[name=value]');
        select.value = 'latency';
        select.dispatchEvent(new Event('change'))";
    browser.run(choose, json!([])).await;
    browser.shows(".legend li", "1 to 2").await;
    browser.lacks(".bars", "").await;
    browser.assert_no_errors().await;
}
