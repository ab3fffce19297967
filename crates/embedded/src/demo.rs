//! The tenants that `paceline dev` shows when it is given no config.

use paceline_config::{self as config, Config, ConfigError};

/// The demo config, with each `{name}` in it replaced by its value.
pub fn config(values: &[(&str, &str)], kinds: &config::Kinds) -> Result<Config, ConfigError> {
    let fill = |text: String, (name, value): &(&str, &str)| text.replace(&format!("{{{name}}}"), value);
    config::parse("the demo config", &values.iter().fold(include_str!("demo.toml").to_owned(), fill), kinds)
}
