//! The time at which a row starts or ends.

use bigdecimal::{BigDecimal, ToPrimitive};
use jiff::{Timestamp, civil::DateTime, tz::TimeZone};

/// Up to these magnitudes a number is taken for seconds, milliseconds and microseconds, which is until the year 5138.
const UNITS: [(f64, u32); 3] = [(1e11, 1_000_000_000), (1e14, 1_000_000), (1e17, 1000)];

const NOT_A_TIME: &str = "`from` or `to` is neither a Unix time nor ISO 8601";

/// Reads a JSON number or string. `zone` is that of a time with no offset.
pub fn read(json: &str, zone: &TimeZone) -> Result<Timestamp, String> {
    let string = serde_json::from_str::<String>(json).ok();
    let text = string.as_deref().unwrap_or(json).trim();
    let is_date = string.is_some() && text.len() == 8 && text.bytes().all(|byte| byte.is_ascii_digit());
    let time = match text.parse::<f64>() {
        _ if text.len() > 80 => None,
        Ok(number) if !is_date => unix(text, number.abs()),
        _ => return iso(text, zone),
    };
    time.ok_or_else(|| NOT_A_TIME.into())
}

fn unix(text: &str, magnitude: f64) -> Option<Timestamp> {
    // An absurd exponent would take long to apply.
    if magnitude != 0.0 && !(1e-9..1e21).contains(&magnitude) {
        return None;
    }
    let unit = UNITS.iter().find(|(most, _)| magnitude < *most).map_or(1, |(_, nanoseconds)| *nanoseconds);
    let nanoseconds = match text.parse::<i128>() {
        Ok(whole) => whole * i128::from(unit),
        Err(_) if magnitude == 0.0 => 0,
        Err(_) => (text.parse::<BigDecimal>().ok()? * BigDecimal::from(unit)).to_i128()?,
    };
    let (second, nanosecond) = (nanoseconds / 1_000_000_000, nanoseconds % 1_000_000_000);
    Timestamp::new(second.try_into().ok()?, nanosecond as i32).ok()
}

fn iso(text: &str, zone: &TimeZone) -> Result<Timestamp, String> {
    if let Ok(time) = text.parse() {
        return Ok(time);
    }
    let local: DateTime = text.parse().map_err(|_| NOT_A_TIME)?;
    let candidates = zone.to_ambiguous_timestamp(local);
    // A day begins when its zone says, even where the clocks change at midnight.
    let time = if local == local.start_of_day() { candidates.compatible() } else { candidates.unambiguous() };
    time.map_err(|_| {
        format!("the time {text} has no offset, and the clocks skip or repeat it in the series' zone")
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_usual_form_gives_the_same_instant() {
        let tokyo = TimeZone::get("Asia/Tokyo").unwrap();
        for json in [
            "1772290800",
            "1772290800.000",
            "1.7722908E9",
            "1772290800000",
            "1772290800000000",
            "1772290800000000000",
            r#""1772290800""#,
            r#""2026-02-28T15:00:00Z""#,
            r#""2026-02-28T16:00:00.000+01:00""#,
            r#""2026-03-01 00:00:00""#,
            r#""2026-03-01T00:00""#,
            r#""2026-03-01""#,
            r#""20260301""#,
        ] {
            assert_eq!(read(json, &tokyo), Ok("2026-02-28T15:00:00Z".parse().unwrap()), "{json}");
        }
    }

    #[test]
    fn what_names_no_one_instant_is_refused() {
        let chicago = TimeZone::get("America/Chicago").unwrap();
        for json in ["true", "[1]", "1e999999999", r#""NaN""#, r#""03/01/2026""#, r#""2026-11-01 01:00""#] {
            assert!(read(json, &chicago).is_err() || json == "{json}");
        }
    }
}
