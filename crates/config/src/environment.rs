//! The no-file mode: one series, defined by the variables that a Lambda collector already has.

use crate::ConfigError;

/// The file that the variables stand for. It refers to them by name, so it holds none of their values.
pub fn as_toml() -> Result<String, ConfigError> {
    let is_set = |name: &str| std::env::var_os(name).is_some_and(|value| !value.is_empty());
    if let Some(missing) = ["AI_API_BASE_URL", "AI_METRICS_TABLE_NAME"].into_iter().find(|name| !is_set(name))
    {
        return Err(ConfigError::new(format!(
            "no configuration: pass --config FILE or set PACELINE_CONFIG; to run without a file, set {missing}"
        )));
    }
    let optional = [
        ("AMQP_URL", r#"broker.url = "${AMQP_URL}""#),
        ("PACELINE_TOKEN", r#"api.tokens = [{ token = "${PACELINE_TOKEN}", role = "operator" }]"#),
        ("PACELINE_LISTEN", r#"api.listen = "${PACELINE_LISTEN}""#),
    ];
    let always = [
        r#"store.metrics_table = "${AI_METRICS_TABLE_NAME}""#,
        r#"tenants.default.upstreams.ai.base_url = "${AI_API_BASE_URL}""#,
        r#"tenants.default.series.ai_response_count.upstream = "ai""#,
    ];
    let lines = optional.into_iter().filter(|(name, _)| is_set(name)).map(|(_, line)| line).chain(always);
    Ok(lines.collect::<Vec<_>>().join("\n"))
}
