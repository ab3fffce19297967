//! What one slot holds, and its form in an item.

use std::{collections::BTreeMap, fmt};

use aws_sdk_dynamodb::types::AttributeValue;
use paceline_store::Item;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::Decimal;

const VALUE: &str = "count";
const ROWS: &str = "breakdown";

pub type Labels = BTreeMap<String, Option<String>>;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Content {
    /// The one value, or the total of the rows.
    pub value: Option<Decimal>,
    /// In the order of their labels. `None` if the slot has just one value.
    pub rows: Option<Vec<Row>>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Row {
    #[schema(value_type = BTreeMap<String, Option<String>>)]
    pub labels: Labels,
    /// With every digit that is stored.
    #[schema(value_type = BTreeMap<String, f64>)]
    pub values: BTreeMap<String, Decimal>,
}

impl Content {
    /// Whether it is what a slot gets for which the upstream had nothing.
    pub fn is_blank(&self) -> bool {
        self.rows.as_ref().is_none_or(Vec::is_empty)
            && self.value.as_ref().is_none_or(|it| *it == Decimal::zero())
    }

    pub(super) fn attributes(&self) -> impl Iterator<Item = (&'static str, Option<AttributeValue>)> {
        let number = |value: &Decimal| AttributeValue::N(value.to_string());
        let text =
            |label: &Option<String>| label.clone().map_or(AttributeValue::Null(true), AttributeValue::S);
        let row = move |Row { labels, values }: &Row| {
            let labels = labels.iter().map(|(name, label)| (name.clone(), text(label))).collect();
            let values = values.iter().map(|(name, value)| (name.clone(), number(value))).collect();
            AttributeValue::M(Item::from([
                ("labels".into(), AttributeValue::M(labels)),
                ("values".into(), AttributeValue::M(values)),
            ]))
        };
        let rows = self.rows.as_ref().map(|rows| AttributeValue::L(rows.iter().map(row).collect()));
        [(VALUE, self.value.as_ref().map(number)), (ROWS, rows)].into_iter()
    }

    pub(super) fn of(item: &Item) -> Self {
        let number = |value: &AttributeValue| value.as_n().or(value.as_s()).ok()?.parse().ok();
        let row = |row: &AttributeValue| {
            let part = |name| row.as_m().ok()?.get(name)?.as_m().ok();
            Some(Row {
                labels: part("labels")?
                    .iter()
                    .map(|(name, it)| (name.clone(), it.as_s().ok().cloned()))
                    .collect(),
                values: part("values")?
                    .iter()
                    .filter_map(|(name, it)| Some((name.clone(), number(it)?)))
                    .collect(),
            })
        };
        let rows = item.get(ROWS).and_then(|rows| rows.as_l().ok());
        Self {
            value: item.get(VALUE).and_then(number),
            rows: rows.map(|rows| rows.iter().filter_map(row).collect()),
        }
    }
}

impl From<Decimal> for Content {
    fn from(value: Decimal) -> Self {
        Self { value: Some(value), rows: None }
    }
}

/// `54`, `54 in 3 rows`, `3 rows` or `nothing`.
impl fmt::Display for Content {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let rows = self.rows.as_ref().map_or(0, Vec::len);
        let noun = if rows == 1 { "row" } else { "rows" };
        match (&self.value, rows) {
            (None, 0) => f.write_str("nothing"),
            (None, _) => write!(f, "{rows} {noun}"),
            (Some(value), 0) => value.fmt(f),
            (Some(value), _) => write!(f, "{value} in {rows} {noun}"),
        }
    }
}

/// `{model="large"} requests=12`
impl fmt::Display for Row {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let label = |(name, label): (&String, &Option<String>)| {
            format!("{}={}", name.escape_debug(), serde_json::Value::from(label.as_deref()))
        };
        write!(f, "{{{}}}", Vec::from_iter(self.labels.iter().map(label)).join(", "))?;
        self.values.iter().try_for_each(|(name, value)| write!(f, " {}={value}", name.escape_debug()))
    }
}
