//! The calls that backfills, repair and revisions take, beside the fewest that their `batch` allows.

use std::time::Duration;

use jiff::Timestamp;

use crate::harness::*;
use crate::report::{row, table};

const HOUR: Duration = Duration::from_hours(1);
const NOT_LIVE: &str = "start = '2100-01-01'";

/// One tenant's usage by model, from the simulator.
struct Case<'a> {
    rig: &'a Rig,
    tenant: &'static str,
    width: Duration,
    batch: u32,
}

pub async fn run() {
    let rig = Rig::new().await;
    let case = |tenant, width, batch| Case { rig: &rig, tenant, width, batch };
    let (month, paced, history) =
        (case("month", HOUR, 168), case("paced", HOUR, 7), case("history", HOUR, 24));
    let (origin, revised) =
        (Timestamp::constant(1_767_225_600, 0), case("revised", Duration::from_secs(1), 100));
    month.add(NOT_LIVE);
    paced.add(NOT_LIVE);
    rig.set("tenants.paced.upstreams.ai.rate", "10/s");
    revised.add(&format!("{NOT_LIVE}\nsettle = '1s'\nrevise = ['100s']"));
    rig.setup().await;
    let _fleet = rig.start_fleet().await;
    table("Calls to the upstream", &["Work", "Slots", "`batch`", "Fewest calls", "Calls"]);

    let hours = |count: u32| Vec::from_iter((0..count).map(|number| origin + HOUR * number));
    month.measure("Thirty days of hourly usage by model", &hours(720), month.fill(&hours(720))).await;
    let scattered =
        Vec::from_iter(hours(720).into_iter().filter(|slot| slot.as_second() / 3600 % 11 % 7 == 0));
    for slot in &scattered {
        rig.store.delete_point(&metric_name(month.tenant), *slot).await;
    }
    month.measure("Repairing scattered holes in them", &scattered, month.fill(&scattered)).await;
    paced.measure("Sixty days, metered at `10/s`", &hours(1440), paced.fill(&hours(1440))).await;

    let newest = Timestamp::from_second((Timestamp::now().as_second() - 5) / 3600 * 3600).unwrap();
    let past = Vec::from_iter((1..=720).rev().map(|number| newest - HOUR * number));
    let catch_up = async {
        history.add(&format!("start = '{}'\ncatch_up = '32d'", past[0]));
        eventually("history is whole", async || rig.store.count(&metric_name(history.tenant)).await >= 720)
            .await;
    };
    history.measure("A `start` 30 days back, with its trial call and live slot", &past, catch_up).await;

    let recent = Timestamp::now().as_second() - 90;
    let recent = Vec::from_iter((0..45).map(|number| Timestamp::from_second(recent + number).unwrap()));
    revised.fill(&recent).await;
    let path = format!("/v1/tenants/revised/series/{SERIES}?from={}", recent[44]);
    let is_final = async || rig.api().get(&path).await.expect(200)["points"][0]["final"] == true;
    // A revision may wait for a tenth of its age, so no batch can have more than eleven slots.
    let work = eventually("the last is final", is_final);
    Case { batch: 11, ..revised }.measure("Revising one-second slots at 100 s", &recent, work).await;
}

impl Case<'_> {
    fn add(&self, keys: &str) {
        let Self { rig, tenant, width, batch } = self;
        let seconds = width.as_secs();
        rig.configure(&format!(
            "tenants.{tenant}.upstreams.ai.base_url = '{}/{tenant}'
             [tenants.{tenant}.series.{SERIES}]
             upstream = 'ai'
             path = '/organization/usage/completions?start_time={{from_unix}}&end_time={{to_unix}}'
             query = {{ bucket_width = '{seconds}s', limit = 168, group_by = 'model' }}
             slot = '{seconds}s'
             batch = {batch}
             rows = '.data[] as $b | $b.results[] | {{from: $b.start_time, labels: {{model}}, value: .num_model_requests}}'
             next = 'select(.has_more) | {{page: .next_page}}'
             {keys}",
            rig.simulator_url
        ));
    }

    async fn fill(&self, slots: &[Timestamp]) {
        let (from, to) = (slots[0], slots[slots.len() - 1] + self.width);
        self.rig
            .cli(&format!("publish slots --tenant {} --from {from} --to {to} --wait", self.tenant))
            .await
            .success();
    }

    /// `slots` are those that `work` needs, oldest first.
    async fn measure(&self, what: &str, slots: &[Timestamp], work: impl Future<Output = ()>) {
        let (source, mut fewest, mut covered) = (self.rig.source(self.tenant), 0, Timestamp::MIN);
        for slot in slots {
            if *slot >= covered {
                (fewest, covered) = (fewest + 1, *slot + self.width * self.batch);
            }
        }
        let before = source.request_count();
        work.await;
        row(&[&what, &slots.len(), &self.batch, &fewest, &(source.request_count() - before)]);
    }
}
