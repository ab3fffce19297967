//! Counts this replica's accepted backfill calls over the last day, for when a quota runs out.

use std::collections::VecDeque;

use jiff::Timestamp;

/// The width of a bucket in seconds, and how far back such buckets reach.
const SCALES: [(i64, i64); 2] = [(1, 120), (60, 25 * 3600)];

/// For each scale, the start and the count of each bucket that has any calls.
#[derive(Debug, Default)]
pub struct CallLog([VecDeque<(i64, u64)>; 2]);

impl CallLog {
    pub fn add(&mut self, now: Timestamp) {
        for (buckets, (width, reach)) in self.0.iter_mut().zip(SCALES) {
            let start = now.as_second() / width * width;
            match buckets.back_mut().filter(|(last, _)| *last >= start) {
                Some((_, count)) => *count += 1,
                None => buckets.push_back((start, 1)),
            }
            while buckets.front().is_some_and(|(first, _)| *first < start - reach) {
                buckets.pop_front();
            }
        }
    }

    /// The calls from the start of the bucket that `time` is in.
    pub fn since(&self, time: Timestamp, now: Timestamp) -> u64 {
        let scale = usize::from(now.as_second() - time.as_second() > SCALES[0].1);
        let is_recent = |(start, _): &&(i64, u64)| start + SCALES[scale].0 > time.as_second();
        self.0[scale].iter().filter(is_recent).map(|(_, count)| count).sum()
    }
}
