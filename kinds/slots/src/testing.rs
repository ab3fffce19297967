//! What the unit tests share.

use std::sync::Arc;

use jiff::Timestamp;
use paceline_config::{Config, ConfigError, Kinds};

use crate::{
    config::{Series, TenantSlots},
    kind::Slots,
};

pub fn config_kinds() -> Kinds {
    Arc::new([Arc::new(Slots) as _])
}

pub fn parse_config(name: &str, text: &str) -> Result<Config, ConfigError> {
    paceline_config::parse(name, text, &config_kinds())
}

pub fn series(settings: &str) -> Series {
    let text = format!(
        "[tenants.a]\nupstreams.u.base_url = 'http://x'\n[tenants.a.series.s]\nupstream = 'u'\n{settings}"
    );
    parse_config("test", &text).unwrap().tenants["a"].series()["s"].clone()
}

pub fn at(second: i64) -> Timestamp {
    Timestamp::from_second(1_800_000_000 + second).unwrap()
}
