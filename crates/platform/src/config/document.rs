//! One TOML file as a typed value, with errors that name the line and never quote it.

use std::{
    ops::Range,
    path::{Path, PathBuf},
};

use serde::de::DeserializeOwned;
use toml::de::{DeTable, DeValue, Deserializer};

use super::{ConfigError, Template};

/// The keys whose values are [`Template`]s in the model. Every other string is expanded on reading.
const DEFERRED: &[&str] = &[
    "broker.url",
    "api.tokens.token",
    "tenants.*.upstreams.*.base_url",
    "tenants.*.upstreams.*.headers.*",
    "tenants.*.upstreams.*.oauth.*",
    "tenants.*.upstreams.*.oauth.params.*",
    "tenants.*.upstreams.*.basic.*",
    "tenants.*.series.*.path",
    "tenants.*.series.*.query.*",
    "tenants.*.series.*.body",
    "tenants.*.graph.client_secret",
    "tenants.*.graph.certificate",
];

/// The keys that name a file. Like `${file:PATH}`, it is relative to the file that names it, and is watched.
const FILES: &[&str] = &["broker.ca_file", "tenants.*.upstreams.*.ca_file"];

/// Parses `text`, the contents of `path`, and adds the secret files that it names to `files`.
pub fn parse<T: DeserializeOwned>(
    path: &Path,
    text: &str,
    files: &mut Vec<PathBuf>,
) -> Result<T, ConfigError> {
    let located =
        |span: Option<Range<usize>>, message: &str| ConfigError::new(message).at(locate(path, text, span));
    let mut root = DeTable::parse(text).map_err(|e| {
        let hint = e.span().and_then(|span| look_alike(text, span.start)).unwrap_or_default();
        located(e.span(), &format!("{}{hint}", e.message()))
    })?;
    let mut expander = Expander { folder: path.parent().unwrap_or(Path::new("")), keys: Vec::new(), files };
    expander.table(root.get_mut()).map_err(|(span, message)| located(Some(span), &message))?;
    T::deserialize(Deserializer::from(root)).map_err(|e| located(e.span(), &reword(e.message())))
}

struct Expander<'a> {
    folder: &'a Path,
    keys: Vec<String>,
    files: &'a mut Vec<PathBuf>,
}

impl Expander<'_> {
    fn table(&mut self, table: &mut DeTable<'_>) -> Result<(), (Range<usize>, String)> {
        for (key, value) in table.iter_mut() {
            self.keys.push(key.get_ref().to_string());
            self.value(value)?;
            self.keys.pop();
        }
        Ok(())
    }

    fn value(&mut self, value: &mut toml::Spanned<DeValue<'_>>) -> Result<(), (Range<usize>, String)> {
        let span = value.span();
        let text = match value.get_mut() {
            DeValue::Table(table) => return self.table(table),
            DeValue::Array(items) => return items.iter_mut().try_for_each(|item| self.value(item)),
            DeValue::String(text) => self.expand(text).map_err(|e| (span, e.to_string()))?,
            // A date without quotes means the same as with them.
            DeValue::Datetime(date) => date.to_string(),
            _ => return Ok(()),
        };
        *value.get_mut() = DeValue::String(text.into());
        Ok(())
    }

    fn expand(&mut self, text: &str) -> Result<String, ConfigError> {
        let mut template = Template::try_from(text.to_owned()).map_err(ConfigError::new)?;
        template.anchor(self.folder, self.files);
        let is_here = |pattern: &&str| {
            pattern.split('.').count() == self.keys.len()
                && pattern.split('.').zip(&self.keys).all(|(wanted, key)| wanted == "*" || wanted == key)
        };
        Ok(if DEFERRED.iter().any(is_here) {
            template.source()
        } else if FILES.iter().any(is_here) {
            let path = self.folder.join(template.resolve()?.expose());
            self.files.push(path.clone());
            path.display().to_string()
        } else {
            template.resolve()?.expose().to_owned()
        })
    }
}

/// `paceline.toml, line 12 (rate)`
fn locate(path: &Path, text: &str, span: Option<Range<usize>>) -> String {
    let Some(before) = span.and_then(|span| text.get(..span.start)) else {
        return path.display().to_string();
    };
    let number = before.matches('\n').count() + 1;
    let key = before.rsplit('\n').next().and_then(|line| line.split_once(" =")).map(|(key, _)| key.trim());
    let key = key.filter(|key| key.bytes().all(|b| b.is_ascii_lowercase() || b"_.".contains(&b)));
    format!("{}, line {number}{}", path.display(), key.map(|key| format!(" ({key})")).unwrap_or_default())
}

/// Names a character on the line of `offset` that only looks like TOML's, as in text pasted from a document.
fn look_alike(text: &str, offset: usize) -> Option<String> {
    let start = text.get(..offset)?.rfind('\n').map_or(0, |end| end + 1);
    text[start..].lines().next()?.chars().find_map(|c| {
        let what = match c {
            '“' | '”' | '‘' | '’' => "a curly quote",
            c if c.is_whitespace() && !c.is_ascii() => "a special space",
            _ => return None,
        };
        Some(format!("; the line has {what} (U+{:04X}), so type a plain one", u32::from(c)))
    })
}

/// Turns serde's wording into ours. It quotes a value of the wrong type, which may be a secret.
fn reword(message: &str) -> String {
    if let Some(rest) = message.strip_prefix("unknown field ") {
        let mut names = rest.split('`').skip(1).step_by(2);
        let unknown = names.next().unwrap_or_default();
        let likeness = |known: &&str| (strsim::jaro_winkler(&unknown.to_lowercase(), known) * 1000.0) as u32;
        let hint = names.max_by_key(likeness).map(|known| format!("; the nearest known key is `{known}`"));
        return format!("unknown key `{unknown}`{}", hint.unwrap_or_default());
    }
    if let Some((found, expected)) =
        message.strip_prefix("invalid type: ").and_then(|rest| rest.rsplit_once(", expected "))
    {
        return format!(
            "expected {expected}, but found a value of type {}",
            found.split(' ').next().unwrap_or_default()
        );
    }
    message.replace("missing field", "missing key")
}
