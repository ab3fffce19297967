//! The figures of the usage API: a function of the source, the bucket, the group and the time of asking.

use std::collections::BTreeMap;
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

/// Each model's name, its requests in an average hour, and the input tokens of an average request.
const MODELS: [(&str, u64, u64); 4] =
    [("gpt-4o-mini", 5200, 420), ("gpt-4o", 2600, 1100), ("gpt-4.1", 1300, 2300), ("o3", 500, 3400)];
/// Each project's name, and its percentage of the requests.
const PROJECTS: [(&str, u64); 2] = [("proj_chat", 70), ("proj_search", 30)];
/// The load in each hour of the UTC day, as a percentage of the average.
const DAY: [u64; 24] = [
    45, 36, 31, 30, 34, 44, 62, 88, 120, 148, 163, 166, 155, 162, 172, 168, 154, 134, 112, 96, 84, 74, 63, 53,
];

/// How a source's usage API behaves. This type is also the JSON of its control route.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Usage {
    /// Caps a page below the request's `limit`.
    pub buckets_in_a_page: Option<u32>,
    /// Ages, from a bucket's end, at each of which every group's figures rise.
    #[serde(rename = "corrections_ms", with = "milliseconds")]
    pub corrections: Vec<Duration>,
    /// The starts of buckets that now have no results.
    pub vanished: Vec<Timestamp>,
}

impl Usage {
    /// What a source does until it is told otherwise.
    pub(super) fn initial() -> Self {
        Self { corrections: vec![Duration::from_mins(5)], ..Self::default() }
    }
}

/// The dimensions that a request groups by.
#[derive(Clone, Copy, Default)]
pub(super) struct GroupBy {
    pub model: bool,
    pub project: bool,
}

/// A dimension that was not asked for is `None`.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub(super) struct Group {
    pub model: Option<&'static str>,
    pub project_id: Option<&'static str>,
}

#[derive(Default, Serialize)]
pub(super) struct Figures {
    pub num_model_requests: u64,
    pub input_tokens: u64,
    pub input_cached_tokens: u64,
    pub output_tokens: u64,
}

/// A source's usage as it stands at one moment.
pub(super) struct Snapshot {
    pub source: String,
    pub usage: Usage,
    pub at: Timestamp,
    /// How long after its end a bucket is whole.
    pub lag: SignedDuration,
}

impl Snapshot {
    /// The groups of the bucket that starts at this Unix second and is `width` seconds wide.
    pub fn bucket(&self, start: i64, width: u32, by: GroupBy) -> BTreeMap<Group, Figures> {
        let mut groups = BTreeMap::<Group, Figures>::new();
        if self.usage.vanished.iter().any(|gone| gone.as_second() == start) {
            return groups;
        }
        let (end, width) = (start + i64::from(width), u64::from(width.max(1)));
        let age = self.at.as_duration() - SignedDuration::from_secs(end);
        let has_passed = |due: &&Duration| !age.is_negative() && age.unsigned_abs() >= **due;
        let corrections = self.usage.corrections.iter().filter(has_passed).count() as u64;
        let to_come = (self.lag - age).as_secs().max(0).unsigned_abs().min(width);
        let load = load(start, end);
        let bucket =
            self.source.bytes().fold(mix(start.cast_unsigned(), width), |seed, b| mix(seed, b.into()));

        for (rank, (model, hourly, prompt)) in (0..).zip(MODELS) {
            let seed = mix(bucket, rank);
            // The two smaller models are idle in one bucket of five.
            if rank >= 2 && seed.is_multiple_of(5) {
                continue;
            }
            for (project, share) in PROJECTS {
                let noise = 80 + mix(seed, share) % 41;
                let whole = 1 + hourly * share * noise * load / 1_000_000 * width / 3600;
                let accrued = (u128::from(whole) * u128::from(width - to_come) / u128::from(width)) as u64;
                let requests = accrued.max(1) + corrections * (1 + whole / 40);
                let group =
                    Group { model: by.model.then_some(model), project_id: by.project.then_some(project) };
                let figures = groups.entry(group).or_default();
                let input = prompt * (90 + mix(seed, noise) % 21) / 100;
                figures.num_model_requests += requests;
                figures.input_tokens += requests * input;
                figures.input_cached_tokens += requests * (input / 4);
                figures.output_tokens += requests * (120 + input / 6);
            }
        }
        groups
    }
}

/// The mean load over a span of Unix seconds, as a percentage. Weekends are quieter.
fn load(start: i64, end: i64) -> u64 {
    let of_hour = |hour: i64| {
        // Day 0 was a Thursday.
        let is_weekend = matches!(hour.div_euclid(24).rem_euclid(7), 2 | 3);
        DAY[hour.rem_euclid(24) as usize] * if is_weekend { 55 } else { 100 } / 100
    };
    let first = start.div_euclid(3600);
    let hours = ((end - 1).div_euclid(3600) - first + 1).clamp(1, 168);
    (first..first + hours).map(of_hour).sum::<u64>() / hours.unsigned_abs()
}

/// SplitMix64's finalizer, which unlike the standard hasher is the same in every release.
fn mix(seed: u64, value: u64) -> u64 {
    let mut bits = seed.wrapping_add(value.wrapping_add(1).wrapping_mul(0x9e37_79b9_7f4a_7c15));
    bits = (bits ^ (bits >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    bits = (bits ^ (bits >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    bits ^ (bits >> 31)
}

mod milliseconds {
    use std::time::Duration;

    use serde::{Deserialize, Deserializer, Serializer};

    pub fn serialize<S: Serializer>(ages: &[Duration], serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(ages.iter().map(|age| u64::try_from(age.as_millis()).unwrap_or(u64::MAX)))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<Duration>, D::Error> {
        Ok(Vec::<u64>::deserialize(deserializer)?.into_iter().map(Duration::from_millis).collect())
    }
}
