//! The quotas that a reply's rate-limit headers describe.

use std::{
    collections::BTreeMap,
    time::{Duration, SystemTime},
};

use reqwest::header::HeaderMap;

use crate::wait::{self, Unit};

/// What is left of one quota.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Remaining {
    /// Tells it from the upstream's other quotas.
    pub name: String,
    pub calls: u64,
    /// How long it is until the quota resets. It has no upper bound.
    pub reset: Duration,
}

impl Remaining {
    /// Every quota for which the headers give both a count and a reset.
    pub fn all(headers: &HeaderMap, now: SystemTime) -> Vec<Self> {
        let families = [("standard", Quotas::standard(headers)), ("x", Quotas::conventional(headers))];
        let describe = |family, ((name, place), quota): (&(String, usize), &Quota<'_>)| {
            let (calls, reset) = (quota.remaining? as u64, quota.reset(wait::sent(headers, now))?);
            Some(Self { name: format!("{family} {name:.40} {place}"), calls, reset })
        };
        let each = families.iter().flat_map(|(family, quotas)| quotas.0.iter().map(move |it| (family, it)));
        each.filter_map(|(family, quota)| describe(family, quota)).collect()
    }
}

/// An upstream may have several, such as one of requests and one of tokens. Each is keyed by its name, and
/// by its place in a list.
#[derive(Default)]
pub(super) struct Quotas<'a>(BTreeMap<(String, usize), Quota<'a>>);

#[derive(Default)]
struct Quota<'a> {
    remaining: Option<f64>,
    /// The spellings of one reset, the best first.
    resets: Vec<&'a str>,
}

impl Quota<'_> {
    /// The lowest count stands. A negative one is none: APIs send -1 for "no limit".
    fn count(&mut self, text: &str) {
        let count = text.trim().parse().ok().filter(|count: &f64| *count >= 0.0);
        self.remaining = self.remaining.into_iter().chain(count).reduce(f64::min);
    }

    fn is_spent(&self) -> bool {
        self.remaining == Some(0.0)
    }

    fn reset(&self, sent: SystemTime) -> Option<Duration> {
        self.resets.iter().find_map(|reset| wait::parse(reset, Unit::Seconds, sent))
    }
}

impl<'a> Quotas<'a> {
    /// The IETF's `RateLimit`, as `"daily";r=0;t=30` or the older `limit=100, remaining=0, reset=30`.
    pub fn standard(headers: &'a HeaderMap) -> Self {
        let mut quotas = Self::default();
        let lines = headers.get_all("ratelimit").into_iter().filter_map(|line| line.to_str().ok());
        for (place, item) in lines.flat_map(|line| line.split(',')).enumerate() {
            for (key, value) in item.split(';').filter_map(|parameter| parameter.split_once('=')) {
                match key.trim() {
                    "r" => quotas.at("", place).count(value),
                    "t" => quotas.at("", place).resets.push(value),
                    "remaining" => quotas.at("", 0).count(value),
                    "reset" => quotas.at("", 0).resets.push(value),
                    _ => {}
                }
            }
        }
        quotas
    }

    /// `X-RateLimit-Remaining` and `X-RateLimit-Reset`, with any prefix and with `Rate-Limit` too. The other
    /// words of a header name its quota, as in `x-ratelimit-reset-tokens` or `vendor-ratelimit-tokens-reset`.
    pub fn conventional(headers: &'a HeaderMap) -> Self {
        let mut quotas = Self::default();
        for (name, value) in headers {
            let name = name.as_str();
            let rest = name.split_once("ratelimit-").or_else(|| name.split_once("rate-limit-"));
            let (Some((_, rest)), Ok(value)) = (rest, value.to_str()) else { continue };
            let (roles, quota): (Vec<_>, Vec<_>) =
                rest.split('-').partition(|word| matches!(*word, "remaining" | "reset" | "after"));
            // Some list a number for each quota. A date has a comma too.
            let is_list = value.split(',').all(|item| item.trim().parse::<f64>().is_ok());
            for (place, value) in value.split(|c| is_list && c == ',').enumerate() {
                let quota = quotas.at(&quota.join("-"), place);
                match roles[..] {
                    ["remaining"] => quota.count(value),
                    ["reset"] => quota.resets.push(value),
                    // A length of time depends on nobody's clock.
                    ["reset", "after"] => quota.resets.insert(0, value),
                    _ => {}
                }
            }
        }
        quotas
    }

    pub fn any_is_spent(&self) -> bool {
        self.0.values().any(Quota::is_spent)
    }

    /// Until every spent quota has reset. If the headers do not tell which that is, until all have.
    pub fn wait(&self, sent: SystemTime) -> Option<Duration> {
        let tells_which = self.0.values().any(|quota| quota.is_spent() && !quota.resets.is_empty());
        let awaited = self.0.values().filter(|quota| quota.is_spent() || !tells_which);
        awaited.filter_map(|quota| quota.reset(sent)).max()
    }

    fn at(&mut self, name: &str, place: usize) -> &mut Quota<'a> {
        self.0.entry((name.to_owned(), place)).or_default()
    }
}

#[cfg(test)]
mod tests {
    use reqwest::header::HeaderName;

    use super::*;

    #[test]
    fn each_quota_with_a_count_and_a_reset_is_read() {
        for (lines, expected) in [
            ("X-RateLimit-Remaining: 7 | X-RateLimit-Reset: 30", vec![(7, 30)]),
            ("RateLimit: a;r=5;t=9, b;r=900;t=4000", vec![(5, 9), (900, 4000)]),
            ("X-RateLimit-Remaining: -1 | X-RateLimit-Reset: 30", vec![]),
            ("X-RateLimit-Remaining: NaN | X-RateLimit-Reset: 30", vec![]),
            ("X-RateLimit-Remaining: 7", vec![]),
        ] {
            let pairs = lines.split(" | ").filter_map(|line| line.split_once(": "));
            let headers =
                pairs.map(|(name, value)| (name.parse::<HeaderName>().unwrap(), value.parse().unwrap()));
            let quotas = Remaining::all(&headers.collect(), SystemTime::UNIX_EPOCH);
            assert_eq!(
                Vec::from_iter(quotas.iter().map(|it| (it.calls, it.reset.as_secs()))),
                expected,
                "{lines}"
            );
        }
    }
}
