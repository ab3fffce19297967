//! The sections that the whole fleet shares: `[broker]`, `[store]` and `[scheduler]`.

use std::{path::PathBuf, time::Duration};

use serde::{Deserialize, Deserializer, de::Error};
use url::Url;

use crate::{Template, values};

#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Broker {
    /// The nodes of one cluster, tried in turn.
    #[serde(deserialize_with = "one_or_more")]
    pub url: Vec<Template>,
    #[serde(deserialize_with = "prefix")]
    pub prefix: String,
    /// Certificates in PEM, which are trusted beside the system's.
    pub ca_file: Option<PathBuf>,
}

impl Default for Broker {
    fn default() -> Self {
        Self { url: Vec::new(), prefix: "paceline".into(), ca_file: None }
    }
}

#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Store {
    #[serde(deserialize_with = "endpoint")]
    pub endpoint: Option<Url>,
    /// Overrides the region from the AWS chain.
    pub region: Option<String>,
    #[serde(deserialize_with = "table")]
    pub metrics_table: String,
    #[serde(deserialize_with = "table")]
    pub state_table: String,
}

impl Default for Store {
    fn default() -> Self {
        Self {
            endpoint: None,
            region: None,
            metrics_table: "ai_metrics".into(),
            state_table: "paceline".into(),
        }
    }
}

#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Scheduler {
    /// How often each lane's stored slots are compared with the grid.
    #[serde(deserialize_with = "values::positive_duration")]
    pub audit_every: Duration,
    /// A queue that holds this many jobs gets no more from the scheduler for now.
    pub max_depth: std::num::NonZeroU32,
    /// How long a dead letter is kept.
    #[serde(deserialize_with = "values::positive_duration")]
    pub keep_dead_letters: Duration,
}

impl Default for Scheduler {
    fn default() -> Self {
        Self {
            audit_every: Duration::from_secs(60),
            keep_dead_letters: Duration::from_hours(30 * 24),
            max_depth: const { std::num::NonZeroU32::new(5000).unwrap() },
        }
    }
}

fn one_or_more<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<Template>, D::Error> {
    #[derive(Deserialize)]
    #[serde(untagged, expecting = "expected a URL or a list of URLs")]
    enum Urls {
        One(Template),
        Many(Vec<Template>),
    }
    Ok(match Urls::deserialize(deserializer)? {
        Urls::One(url) => vec![url],
        Urls::Many(urls) => urls,
    })
}

fn prefix<'de, D: Deserializer<'de>>(deserializer: D) -> Result<String, D::Error> {
    let prefix = plain_name(deserializer, 1..=64)?;
    if prefix == "amq" || prefix.starts_with("amq.") {
        return Err(D::Error::custom("RabbitMQ reserves names that start with \"amq.\""));
    }
    Ok(prefix)
}

fn table<'de, D: Deserializer<'de>>(deserializer: D) -> Result<String, D::Error> {
    plain_name(deserializer, 3..=255)
}

fn plain_name<'de, D: Deserializer<'de>>(
    deserializer: D,
    length: std::ops::RangeInclusive<usize>,
) -> Result<String, D::Error> {
    let name = String::deserialize(deserializer)?;
    if length.contains(&name.len()) && name.bytes().all(|b| b.is_ascii_alphanumeric() || b"_-.".contains(&b))
    {
        return Ok(name);
    }
    Err(D::Error::custom(format!("use {} to {} letters, digits, _, - and .", length.start(), length.end())))
}

fn endpoint<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Url>, D::Error> {
    values::http_url(&String::deserialize(deserializer)?).map(Some).map_err(D::Error::custom)
}
