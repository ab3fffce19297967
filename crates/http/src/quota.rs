//! The quotas that a reply's rate-limit headers describe.

use std::{
    collections::BTreeMap,
    time::{Duration, SystemTime},
};

use reqwest::header::HeaderMap;

use crate::wait::{self, Unit};

/// An upstream may have several, such as one of requests and one of tokens. Each is keyed by its name, and
/// by its place in a list.
#[derive(Default)]
pub(super) struct Quotas<'a>(BTreeMap<(String, usize), Quota<'a>>);

#[derive(Default)]
struct Quota<'a> {
    is_spent: bool,
    /// The spellings of one reset, the best first.
    resets: Vec<&'a str>,
}

impl<'a> Quotas<'a> {
    /// The IETF's `RateLimit`, as `"daily";r=0;t=30` or the older `limit=100, remaining=0, reset=30`.
    pub fn standard(headers: &'a HeaderMap) -> Self {
        let mut quotas = Self::default();
        let lines = headers.get_all("ratelimit").into_iter().filter_map(|line| line.to_str().ok());
        for (place, item) in lines.flat_map(|line| line.split(',')).enumerate() {
            for (key, value) in item.split(';').filter_map(|parameter| parameter.split_once('=')) {
                match key.trim() {
                    "r" => quotas.at("", place).is_spent |= is_zero(value),
                    "t" => quotas.at("", place).resets.push(value),
                    "remaining" => quotas.at("", 0).is_spent |= is_zero(value),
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
                    ["remaining"] => quota.is_spent |= is_zero(value),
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
        self.0.values().any(|quota| quota.is_spent)
    }

    /// Until every spent quota has reset. If the headers do not tell which that is, until all have.
    pub fn wait(&self, sent: SystemTime) -> Option<Duration> {
        let tells_which = self.0.values().any(|quota| quota.is_spent && !quota.resets.is_empty());
        let awaited = self.0.values().filter(|quota| quota.is_spent || !tells_which);
        awaited
            .filter_map(|quota| quota.resets.iter().find_map(|reset| wait::parse(reset, Unit::Seconds, sent)))
            .max()
    }

    fn at(&mut self, name: &str, place: usize) -> &mut Quota<'a> {
        self.0.entry((name.to_owned(), place)).or_default()
    }
}

/// A negative count is not zero: APIs send -1 for "no limit".
fn is_zero(count: &str) -> bool {
    count.trim().parse() == Ok(0.0_f64)
}
