//! A budget is the one item through which the whole fleet shares an upstream's allowance: the next
//! instant at which a call is free, and the latest throttling episode.

use jiff::{SignedDuration, Timestamp};
use paceline_config::Budget;
use paceline_messages::{Lane, TenantId};
use paceline_store::{
    Result, Store,
    lanes::LaneRecord,
    state::{Conditional, Key, Record, Write},
};
use serde::{Deserialize, Serialize};

use super::throttle::Throttle;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct BudgetRecord {
    /// In microseconds since the epoch. Every permit before it has been given out.
    pub next_free_us: i64,
    /// Counts throttling episodes, so that the 429s of one episode cut the rate only once.
    pub episode: u64,
    pub throttle: Option<Throttle>,
}

impl Record for BudgetRecord {
    const VERSION: u32 = 1;
}

impl BudgetRecord {
    pub fn next_free(&self) -> Timestamp {
        Timestamp::from_microsecond(self.next_free_us).unwrap_or(Timestamp::MAX)
    }

    /// When the pause ends, if one is in force.
    pub fn paused_until(&self, now: Timestamp) -> Option<Timestamp> {
        self.throttle.as_ref().map(Throttle::pause_end).filter(|end| *end > now)
    }

    /// The calls a second that the fleet may make: the configured rate, or less after throttling.
    pub fn rate(&self, budget: &Budget, now: Timestamp) -> Option<f64> {
        let learned = self.throttle.as_ref().and_then(|throttle| throttle.rate(now));
        budget.rate.map(|rate| rate.per_second()).into_iter().chain(learned).reduce(f64::min)
    }
}

/// Where a budget is stored. A tenant's own budget goes when the tenant is purged; a shared one stays.
pub fn key(tenant: &TenantId, budget: &Budget) -> Key {
    let sk = format!("budget#{}", budget.name);
    if budget.is_shared() { Key::new(sk, "budget") } else { Key::of_tenant(tenant, sk) }
}

/// The topic of the hint that a budget has changed.
pub fn topic(budget: &Budget) -> String {
    format!("budget {}", budget.name)
}

/// A stretch of a budget's time that a worker asks for.
#[derive(Debug, Clone, Copy)]
pub struct Claim {
    /// It starts here if the budget is idle, and otherwise at the next free instant.
    pub earliest: Timestamp,
    /// It is refused if it would start later than this.
    pub latest: Timestamp,
    pub length: SignedDuration,
    /// A next free instant beyond this was left by a slower rate or a wrong clock, and counts as idle.
    pub implausible: Timestamp,
}

impl Claim {
    pub fn finds_idle(&self, record: &BudgetRecord) -> bool {
        !(self.earliest..=self.implausible).contains(&record.next_free())
    }
}

pub async fn read(store: &Store, key: Key) -> Result<BudgetRecord> {
    Ok(store.get(key).await?.unwrap_or_default())
}

/// The two records that can stop a lane: its own, and its budget's.
pub async fn read_with_lane(
    store: &Store,
    tenant: &TenantId,
    lane: &Lane,
    budget: &Budget,
) -> Result<(LaneRecord, BudgetRecord)> {
    tokio::try_join!(store.lane(tenant, lane), read(store, key(tenant, budget)))
}

/// Moves the next free instant past `claim`. If applied, the claim ends at the record's new one.
///
/// DynamoDB has no `max()`, so there is one update for an idle budget and one for a busy one, and
/// `known` picks which to try. Neither depends on the exact value, so busy workers never conflict.
pub async fn claim(
    store: &Store,
    key: Key,
    known: &BudgetRecord,
    claim: Claim,
) -> Result<Conditional<BudgetRecord>> {
    let write = store.write(key).value(":earliest", claim.earliest.as_microsecond());
    if claim.finds_idle(known) {
        // Only the very value that was seen may be set back. To a request that arrives seconds late, a true one
        // would look implausible too.
        let write = match known.next_free() > claim.implausible {
            true => write.when("#next_free_us < :earliest OR #next_free_us = :seen OR attribute_not_exists(#next_free_us)").value(":seen", known.next_free_us),
            false => write.when("attribute_not_exists(#next_free_us) OR #next_free_us < :earliest"),
        };
        return write
            .value(":end", (claim.earliest + claim.length).as_microsecond())
            .update("SET #next_free_us = :end")
            .await;
    }
    let write = write
        .when("#next_free_us BETWEEN :earliest AND :latest")
        .value(":latest", claim.latest.as_microsecond());
    write.value(":length", claim.length.as_micros() as i64).update("ADD #next_free_us :length").await
}

/// Records a throttled call that began during episode `seen`. The first report opens the next
/// episode. The others, which were in flight with it, can only make its pause longer.
pub async fn report_throttle(
    store: &Store,
    key: Key,
    seen: u64,
    throttle: &Throttle,
) -> Result<BudgetRecord> {
    let open = store
        .write(key.clone())
        .when("attribute_not_exists(#episode) OR #episode = :seen")
        .value(":seen", seen);
    let open = open.value(":next", seen + 1).value(":throttle", throttle);
    match open.update::<BudgetRecord>("SET #episode = :next, #throttle = :throttle").await? {
        Conditional::Refused(Some(record))
            if record.throttle.as_ref().is_some_and(|t| t.until_ms < throttle.until_ms) =>
        {
            let extend =
                store.write(key).when("#throttle.#until_ms < :until").value(":until", throttle.until_ms);
            current(extend, "SET #throttle.#until_ms = :until").await
        }
        other => Ok(other.current().unwrap_or_default()),
    }
}

/// Adds one worker's share to the calls a second that were being accepted when `episode` began.
pub async fn report_accepted(store: &Store, key: Key, episode: u64, share: f64) -> Result<BudgetRecord> {
    let write = store
        .write(key)
        .when("#episode = :episode AND attribute_exists(#throttle)")
        .value(":episode", episode);
    // Rounded, since a sum of full-length floats could outgrow DynamoDB's 38 digits.
    current(
        write.value(":share", (share * 1e6).ceil() / 1e6),
        "SET #throttle.#accepted = #throttle.#accepted + :share",
    )
    .await
}

/// Forgets the latest throttling, with its pause and its lowered rate; with `episode`, only if none came after that.
pub async fn lift_throttle(store: &Store, key: Key, episode: Option<u64>) -> Result<()> {
    let mut write = store.write(key).value(":one", 1);
    if let Some(episode) = episode {
        write = write.when("#episode <= :episode").value(":episode", episode);
    }
    current(write, "REMOVE #throttle, #next_free_us ADD #episode :one").await.map(drop)
}

async fn current(write: Write<'_>, expression: &str) -> Result<BudgetRecord> {
    Ok(write.update(expression).await?.current().unwrap_or_default())
}
