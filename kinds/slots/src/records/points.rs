//! The metrics table: one item for each slot of each series.
//!
//! Other collectors may write to the same table, so the layout is fixed and has no version attribute.

use std::collections::{HashMap, HashSet};

use aws_sdk_dynamodb::{
    operation::query::builders::QueryFluentBuilder,
    types::{AttributeValue, KeysAndAttributes},
};
use futures::{StreamExt, TryFutureExt, TryStreamExt};
use jiff::Timestamp;
use paceline_messages::{CorrelationId, Slot, SlotRange};
use paceline_store::{
    Insertion, Item, Result,
    tables::{METRIC, SLOT},
};

use super::Decimal;
use crate::records::Records;

/// A page of the default size, and the point that shows whether there is another.
const POINTS_IN_A_REPLY: u16 = 1001;
const VALUE: &str = "count";
const CORRELATION_ID: &str = "correlationId";

#[derive(Debug, Clone, PartialEq)]
pub struct Point {
    pub slot: Timestamp,
    pub value: Decimal,
    pub correlation_id: Option<String>,
}

impl Records<'_> {
    /// Stores a slot unless it is stored already. Then the answer has the stored value, if there is one.
    pub async fn insert_point(
        self,
        metric: &str,
        slot: Slot,
        value: &Decimal,
        id: &CorrelationId,
    ) -> Result<Insertion<Option<Decimal>>> {
        Ok(match self.limited(|| self.insert(|| item(metric, slot, value, id))).await? {
            Insertion::Stored => Insertion::Stored,
            Insertion::Present(item) => Insertion::Present(value_of(&item)),
        })
    }

    pub async fn overwrite_point(
        self,
        metric: &str,
        slot: Slot,
        value: &Decimal,
        id: &CorrelationId,
    ) -> Result<()> {
        let put = self.client.put_item().table_name(&*self.metrics_table);
        let put = put.set_item(Some(item(metric, slot, value, id)));
        self.limited(|| self.with_backoff(|| put.clone().send().err_into())).await.map(drop)
    }

    pub async fn has_point(self, metric: &str, slot: Slot) -> Result<bool> {
        let read = self.client.get_item().table_name(&*self.metrics_table).set_key(Some(key(metric, slot)));
        Ok(self.limited(|| read.consistent_read(true).send()).await?.item.is_some())
    }

    /// The slots of `range` that are not stored, in order.
    pub async fn missing_slots(self, metric: &str, range: SlotRange) -> Result<Vec<Slot>> {
        let Some(query) = self.in_range(metric, range) else { return Ok(Vec::new()) };
        let found =
            self.items(query.projection_expression(SLOT)).try_filter_map(async |item| Ok(slot_of(&item)));
        let stored: HashSet<Timestamp> = found.try_collect().await?;
        Ok(range.iter().filter(|slot| !stored.contains(&slot.start())).collect())
    }

    /// The first `limit` points of `range`.
    pub async fn points(self, metric: &str, range: SlotRange, limit: u16) -> Result<Vec<Point>> {
        let Some(query) = self.in_range(metric, range) else { return Ok(Vec::new()) };
        // Parsing one reply of ten thousand items would keep the thread from everyone else.
        let points = self
            .items(query.limit(limit.min(POINTS_IN_A_REPLY).into()))
            .try_filter_map(async |item| Ok(point_of(&item)));
        points.take(limit.into()).try_collect().await
    }

    /// The start of the newest stored slot.
    pub async fn newest_slot(self, metric: &str) -> Result<Option<Timestamp>> {
        let reply = self.limited(|| self.of_metric(metric).scan_index_forward(false).limit(1).send()).await?;
        Ok(reply.items().first().and_then(slot_of))
    }

    /// For each metric, the start of the newest of these slots that is seen to be stored. It asks about a
    /// hundred in one request, and may overlook some: those just written, or that DynamoDB leaves unread.
    pub async fn newest_among(self, candidates: &[(&str, Slot)]) -> Result<HashMap<String, Timestamp>> {
        let mut newest = HashMap::new();
        for batch in candidates.chunks(100) {
            let keys = batch.iter().map(|(metric, slot)| key(metric, *slot)).collect();
            let keys = KeysAndAttributes::builder().set_keys(Some(keys)).build()?;
            let read = self.client.batch_get_item().request_items(&*self.metrics_table, keys);
            let reply = self.limited(|| read.send()).await?;
            for item in reply.responses.into_iter().flat_map(HashMap::into_values).flatten() {
                if let (Some(AttributeValue::S(metric)), Some(slot)) = (item.get(METRIC), slot_of(&item)) {
                    let known = newest.entry(metric.clone()).or_insert(slot);
                    *known = slot.max(*known);
                }
            }
        }
        Ok(newest)
    }

    pub async fn delete_points(self, metric: &str) -> Result<u64> {
        self.delete_found(
            &self.metrics_table,
            self.of_metric(metric).projection_expression("metricName, slotTime"),
        )
        .await
    }

    fn of_metric(self, metric: &str) -> QueryFluentBuilder {
        let query = self
            .client
            .query()
            .table_name(&*self.metrics_table)
            .key_condition_expression("metricName = :metric");
        query.expression_attribute_values(":metric", AttributeValue::S(metric.into())).consistent_read(true)
    }

    fn in_range(self, metric: &str, range: SlotRange) -> Option<QueryFluentBuilder> {
        let (first, last) = (range.iter().next()?, range.iter().next_back()?);
        let query = self
            .of_metric(metric)
            .key_condition_expression("metricName = :metric AND slotTime BETWEEN :first AND :last");
        let query = query.expression_attribute_values(":first", AttributeValue::S(first.to_string()));
        Some(query.expression_attribute_values(":last", AttributeValue::S(last.to_string())))
    }
}

fn key(metric: &str, slot: Slot) -> Item {
    Item::from([
        (METRIC.into(), AttributeValue::S(metric.into())),
        (SLOT.into(), AttributeValue::S(slot.to_string())),
    ])
}

fn item(metric: &str, slot: Slot, value: &Decimal, id: &CorrelationId) -> Item {
    let mut item = key(metric, slot);
    item.insert(VALUE.into(), AttributeValue::N(value.to_string()));
    item.insert(CORRELATION_ID.into(), AttributeValue::S(id.to_string()));
    item
}

fn slot_of(item: &Item) -> Option<Timestamp> {
    item.get(SLOT)?.as_s().ok()?.parse().ok()
}

fn value_of(item: &Item) -> Option<Decimal> {
    let value = item.get(VALUE)?;
    value.as_n().or(value.as_s()).ok()?.parse().ok()
}

fn point_of(item: &Item) -> Option<Point> {
    let correlation_id = item.get(CORRELATION_ID).and_then(|id| id.as_s().ok()).cloned();
    Some(Point { slot: slot_of(item)?, value: value_of(item)?, correlation_id })
}
