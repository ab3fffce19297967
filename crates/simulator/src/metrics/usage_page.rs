//! The usage API's wire format, which is OpenAI's: the parameters of a request, and the page that answers it.

use jiff::Timestamp;
use serde::Serialize;

use super::Window;
use super::usage::{Figures, Group, GroupBy, Snapshot};

pub(super) struct UsageQuery {
    start: Timestamp,
    end: Option<Timestamp>,
    /// In seconds.
    width: u32,
    limit: u32,
    group_by: GroupBy,
    /// Where a later page begins.
    page: Option<Timestamp>,
}

#[derive(Serialize)]
pub(super) struct Page {
    object: &'static str,
    data: Vec<Bucket>,
    has_more: bool,
    next_page: Option<String>,
}

#[derive(Serialize)]
struct Bucket {
    object: &'static str,
    start_time: i64,
    end_time: i64,
    results: Vec<Row>,
}

#[derive(Serialize)]
struct Row {
    object: &'static str,
    #[serde(flatten)]
    group: Group,
    #[serde(flatten)]
    figures: Figures,
}

impl UsageQuery {
    /// The error is the text of the API's 400 reply.
    pub fn parse(query: &[(String, String)]) -> Result<Self, &'static str> {
        let parameter =
            |name: &str| query.iter().find(|(key, _)| key == name).map(|(_, value)| value.as_str());
        let start =
            parameter("start_time").and_then(unix).ok_or("start_time is required, in Unix seconds")?;
        let end = parameter("end_time").map(|text| {
            unix(text).filter(|end| *end > start).ok_or("end_time must be Unix seconds after start_time")
        });
        let (width, default_limit, most) = match parameter("bucket_width").unwrap_or("1d") {
            "1m" => (60, 60, 1440),
            "1h" => (3600, 24, 168),
            "1d" => (86_400, 7, 31),
            other => {
                let seconds = other.strip_suffix('s').and_then(|digits| digits.parse::<u32>().ok());
                (seconds.filter(|it| *it > 0).ok_or("bucket_width must be 1m, 1h, 1d or like 5s")?, 60, 1440)
            }
        };
        let limit = parameter("limit").map_or(Some(default_limit), |text| text.parse::<u32>().ok());
        let limit = limit
            .filter(|it| (1..=most).contains(it))
            .ok_or("limit is out of range for this bucket_width")?;
        let page = parameter("page").map(|token| {
            token.strip_prefix("page_").and_then(unix).ok_or("page is not a next_page of this API")
        });
        Ok(Self {
            start,
            end: end.transpose()?,
            width,
            limit,
            group_by: group_by(query)?,
            page: page.transpose()?,
        })
    }

    pub fn window(&self) -> Option<Window> {
        self.end.map(|to| Window { from: self.start, to })
    }

    /// Buckets are aligned to the epoch, and those that have not begun are left out.
    pub fn answer(&self, snapshot: &Snapshot) -> Page {
        let width = i64::from(self.width);
        let first = self.page.unwrap_or(self.start).max(self.start).as_second().div_euclid(width) * width;
        let end = self.end.unwrap_or(Timestamp::MAX).as_second().min(snapshot.at.as_second() + 1);
        let size = snapshot.usage.buckets_in_a_page.map_or(self.limit, |cap| cap.clamp(1, self.limit));
        let mut starts = (first..end).step_by(self.width as usize);
        let row = |(group, figures)| Row { object: "organization.usage.completions.result", group, figures };
        let bucket = |start| Bucket {
            object: "bucket",
            start_time: start,
            end_time: start + width,
            results: snapshot.bucket(start, self.width, self.group_by).into_iter().map(row).collect(),
        };
        let data = starts.by_ref().take(size as usize).map(bucket).collect();
        let next_page = starts.next().map(|start| format!("page_{start}"));
        Page { object: "page", data, has_more: next_page.is_some(), next_page }
    }
}

fn unix(text: &str) -> Option<Timestamp> {
    Timestamp::from_second(text.parse().ok()?).ok()
}

fn group_by(query: &[(String, String)]) -> Result<GroupBy, &'static str> {
    let lists = query.iter().filter(|(key, _)| key == "group_by" || key == "group_by[]");
    let mut by = GroupBy::default();
    for dimension in lists.flat_map(|(_, list)| list.split(',')) {
        match dimension {
            "model" => by.model = true,
            "project_id" => by.project = true,
            _ => return Err("group_by takes model and project_id"),
        }
    }
    Ok(by)
}
