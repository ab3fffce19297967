//! `[tenants.<name>.series.<name>]`: one metric, how to ask for it, and where it is stored.

use std::time::Duration;

use jiff::Timestamp;
use paceline_config::{ConfigError, Params, Template, Tenant, values};
use paceline_messages::{
    CollectSlot, Job, Lane, Priority, Queue, SeriesName, Slot, SlotWidth, TenantId, UpstreamName, time,
};
use serde::Deserialize;

#[derive(Debug, Clone, PartialEq)]
pub struct Series {
    pub tenant: TenantId,
    pub name: SeriesName,
    pub upstream: UpstreamName,
    pub path: Template,
    pub query: Params,
    pub method: Method,
    pub body: Option<Template>,
    /// A JSON pointer to the value in the reply.
    pub value: String,
    pub missing: Missing,
    pub slot: SlotWidth,
    pub settle: Duration,
    pub start: Option<Timestamp>,
    pub catch_up: Duration,
    pub metric_name: String,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
pub enum Method {
    #[default]
    #[serde(alias = "get")]
    Get,
    #[serde(alias = "post")]
    Post,
}

/// What a reply without the value means.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Missing {
    #[default]
    Fail,
    Zero,
}

const PLACEHOLDERS: [&str; 6] =
    ["{from}", "{to}", "{from_unix}", "{to_unix}", "{from_unix_ms}", "{to_unix_ms}"];

impl Series {
    /// `tenants.acme.series.calls`, for messages.
    pub fn key(&self) -> String {
        format!("tenants.{}.series.{}", self.tenant, self.name)
    }

    pub fn lane(&self) -> Lane {
        Lane::Slots(self.upstream.clone())
    }

    pub fn queue(&self, priority: Priority) -> Queue {
        self.lane().queue(&self.tenant, priority)
    }

    pub fn job(&self, slot: Slot, overwrite: bool) -> Job {
        let mut job = CollectSlot::new(self.tenant.clone(), self.name.clone(), slot);
        job.overwrite = overwrite;
        Job::CollectSlot(job)
    }

    /// The end of the last slot that is due at `now`.
    pub fn due_until(&self, now: Timestamp) -> Timestamp {
        self.slot.first_unsettled(now, self.settle).start()
    }

    /// Whether `text` holds a placeholder.
    pub fn names_a_slot(text: &str) -> bool {
        PLACEHOLDERS.iter().any(|placeholder| text.contains(placeholder))
    }

    /// Puts a slot's bounds in place of the placeholders in a path, a query's value or a body.
    pub fn fill(text: &str, slot: Slot) -> String {
        let used = PLACEHOLDERS.into_iter().filter(|placeholder| text.contains(placeholder));
        used.fold(text.to_owned(), |text, placeholder| {
            let bound = if placeholder.starts_with("{from") { slot.start() } else { slot.end() };
            let value = match placeholder.rsplit_once('_') {
                None => bound.to_string(),
                Some((_, "ms}")) => bound.as_millisecond().to_string(),
                Some(_) => bound.as_second().to_string(),
            };
            text.replace(placeholder, &value)
        })
    }
}

#[derive(Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct SeriesSection {
    upstream: Option<UpstreamName>,
    path: Template,
    query: Params,
    method: Method,
    body: Option<Template>,
    value: String,
    missing: Missing,
    #[serde(deserialize_with = "values::duration")]
    slot: Duration,
    #[serde(deserialize_with = "values::duration")]
    settle: Duration,
    start: Option<String>,
    #[serde(deserialize_with = "values::duration")]
    catch_up: Duration,
    metric_name: Option<String>,
}

impl Default for SeriesSection {
    fn default() -> Self {
        Self {
            upstream: None,
            path: Template::literal("/response_count?from={from}&to={to}"),
            query: Params::default(),
            method: Method::Get,
            body: None,
            value: "/count".into(),
            missing: Missing::Fail,
            slot: Duration::from_secs(5),
            settle: Duration::from_secs(5),
            start: None,
            catch_up: Duration::from_hours(24),
            metric_name: None,
        }
    }
}

impl SeriesSection {
    pub fn build(self, tenant: &Tenant, name: &SeriesName) -> Result<Series, ConfigError> {
        self.check_request().map_err(ConfigError::new)?;
        let upstream = self.upstream.ok_or_else(|| ConfigError::new("missing key `upstream`"))?;
        if !tenant.lanes.contains_key(&Lane::Slots(upstream.clone())) {
            return Err(ConfigError::new(format!(
                "upstream: there is no [tenants.{}.upstreams.{upstream}]",
                tenant.id
            )));
        }
        let whole_seconds = u32::try_from(self.slot.as_secs()).ok().filter(|_| self.slot.subsec_nanos() == 0);
        let slot = whole_seconds.and_then(SlotWidth::from_secs);
        let start = self.start.map(|text| time::parse_absolute(&text, Some(&tenant.time_zone))).transpose();
        let metric_name = self.metric_name.unwrap_or_else(|| match tenant.id.as_str() {
            "default" => name.to_string(),
            tenant => format!("{tenant}#{name}"),
        });
        if !(1..=1024).contains(&metric_name.len()) {
            return Err(ConfigError::new("metric_name: use 1 to 1024 bytes"));
        }
        Ok(Series {
            tenant: tenant.id.clone(),
            name: name.clone(),
            upstream,
            path: self.path,
            query: self.query,
            method: self.method,
            body: self.body,
            value: self.value,
            missing: self.missing,
            slot: slot
                .ok_or_else(|| ConfigError::new("slot: must be a whole number of seconds, at least 1"))?,
            settle: self.settle,
            start: start.map_err(|e| ConfigError::new(e).at("start"))?,
            // Age counts from a slot's start, so with less a wide or slow slot would be too old as soon as it was due.
            catch_up: self.catch_up.max((self.slot + self.settle) * 2),
            metric_name,
        })
    }

    fn check_request(&self) -> Result<(), String> {
        if !(self.value.is_empty() || self.value.starts_with('/')) {
            return Err(format!(
                "value: a JSON pointer starts with /, as in \"/{}\"",
                self.value.replace('.', "/")
            ));
        }
        if self.body.is_some() && self.method != Method::Post {
            return Err("body: needs method = \"POST\"".into());
        }
        let written = self.path.source() + &self.body.as_ref().map(Template::source).unwrap_or_default();
        let request = self.query.values().fold(written.clone(), |all, value| all + "\n" + &value.source());
        let names =
            request.match_indices('{').filter_map(|(at, _)| request[at..].split_inclusive('}').next());
        let mistyped = |name: &&str| {
            let is_word =
                name.trim_matches(['{', '}']).bytes().all(|b| b.is_ascii_alphanumeric() || b == b'_');
            is_word
                && (name.starts_with("{from_") || name.starts_with("{to_"))
                && !PLACEHOLDERS.contains(name)
        };
        let known = PLACEHOLDERS.join(", ");
        if let Some(name) = names.into_iter().find(mistyped) {
            return Err(format!("unknown placeholder {name}; the known ones are {known}"));
        }
        // Without one, every slot would be given the same reply, and that would be stored as history.
        // A variable or a file may hold a whole path or body, but in `query` it is most often just a key.
        if !written.contains("${") && !Series::names_a_slot(&request) {
            return Err(format!("none of path, query and body says which slot to fetch; use one of {known}"));
        }
        Ok(())
    }
}
