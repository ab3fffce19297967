//! Charts, holes and backfill.

use futures::{StreamExt, stream};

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
    browser.run("document.querySelector('.plot').focus()", serde_json::json!([])).await;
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
