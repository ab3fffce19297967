//! Time zones by IANA or Windows name.

use jiff::tz::TimeZone;

/// Windows zones that are newer than the table in `localzone`.
const RECENT: &[(&str, &str)] = &[
    ("South Sudan Standard Time", "Africa/Juba"),
    ("Yukon Standard Time", "America/Whitehorse"),
    ("Qyzylorda Standard Time", "Asia/Qyzylorda"),
    ("Volgograd Standard Time", "Europe/Volgograd"),
];

/// Looks up a name such as `Asia/Tokyo` or `Tokyo Standard Time`.
pub fn parse(name: &str) -> Result<TimeZone, String> {
    let name = name.trim();
    let recent = || RECENT.iter().find(|(windows, _)| *windows == name).map(|(_, iana)| *iana);
    TimeZone::get(name)
        .ok()
        .or_else(|| TimeZone::get(recent().or_else(|| localzone::win_zone_to_iana(name, None))?).ok())
        .ok_or_else(|| {
            format!("unknown time zone {name:?}; use a name such as Asia/Tokyo or Tokyo Standard Time")
        })
}
