//! How fast a lane may call its upstream.

use std::{fmt, num::NonZeroU32, str::FromStr, time::Duration};

use paceline_messages::{Lane, TenantId, time};
use serde::Deserialize;

/// Calls in a period, written `100/s`, `600/min`, `1000/h`, `5000/day` or `50/10s`.
#[derive(Debug, Clone, Copy, PartialEq, PartialOrd, Deserialize)]
#[serde(try_from = "String")]
pub struct Rate(f64);

impl Rate {
    pub fn per_second(self) -> f64 {
        self.0
    }

    /// Writes calls a second in the unit that suits them, such as `30/min`.
    pub fn describe(per_second: f64) -> String {
        Self(per_second).to_string()
    }
}

impl FromStr for Rate {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let read = || {
            let (calls, period) = text.split_once('/')?;
            let period = time::duration(period).or_else(|| time::duration(&format!("1{}", period.trim())))?;
            Some(calls.trim().parse::<f64>().ok()? / period.as_secs_f64())
        };
        let sane = 1.0 / Duration::from_hours(24).as_secs_f64()..=1e6;
        read().filter(|rate| sane.contains(rate)).map(Self).ok_or_else(|| {
            format!("{text:?} is not a rate; write it as \"100/s\" or \"600/min\", from 1/day to 1000000/s")
        })
    }
}

impl TryFrom<String> for Rate {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl fmt::Display for Rate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let units = [(1.0, "s"), (60.0, "min"), (3600.0, "h")];
        let (seconds, unit) =
            units.into_iter().find(|(seconds, _)| self.0 * seconds >= 1.0).unwrap_or((86_400.0, "day"));
        write!(f, "{}/{unit}", (self.0 * seconds * 100.0).round() / 100.0)
    }
}

/// One allowance of calls, held by the whole fleet.
#[derive(Debug, Clone, PartialEq)]
pub struct Budget {
    /// `<tenant>.<lane>` for a lane's own, `@<name>` for a shared one.
    pub name: String,
    pub rate: Option<Rate>,
    /// How many calls may start at once after a quiet spell. By default, a tenth of a second's worth.
    pub burst: Option<NonZeroU32>,
}

impl Budget {
    pub fn new(
        tenant: &TenantId,
        lane: &Lane,
        shared: Option<&str>,
        rate: Option<Rate>,
        burst: Option<NonZeroU32>,
    ) -> Self {
        Self {
            name: shared.map_or_else(|| format!("{tenant}.{lane}"), |name| format!("@{name}")),
            rate,
            burst,
        }
    }

    pub fn is_shared(&self) -> bool {
        self.name.starts_with('@')
    }

    /// The burst that applies while calls are paced at `rate` a second.
    pub fn burst_at(&self, rate: f64) -> u32 {
        self.burst.map_or((rate / 10.0) as u32, NonZeroU32::get).max(1)
    }

    /// Takes on the limits that another user of the same budget gives. `false` if the two disagree.
    pub(super) fn merge(&mut self, other: &Self) -> bool {
        self.rate = self.rate.or(other.rate);
        self.burst = self.burst.or(other.burst);
        other.rate.is_none_or(|rate| self.rate == Some(rate))
            && other.burst.is_none_or(|burst| self.burst == Some(burst))
    }
}
