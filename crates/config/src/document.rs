//! One TOML file, whose keys are taken out one by one, with errors that name the line and never quote it.

use std::{
    fmt::Display,
    ops::Range,
    path::{Path, PathBuf},
    str::FromStr,
};

use serde::{Deserialize, de::DeserializeOwned};
use toml::{
    Spanned,
    de::{DeString, DeTable, DeValue, ValueDeserializer},
};

use crate::{ConfigError, Template, custom_keys::is_own_setting};

/// The keys that are not plain strings, as dotted paths in which `*` is any one name.
#[derive(Clone, Copy, Default)]
pub struct Keys {
    /// These are [`Template`]s in the model. Every other string is expanded on reading.
    pub templates: &'static [&'static str],
    /// These name a file. Like `${file:PATH}`, it is relative to the file that names it, and is watched.
    pub files: &'static [&'static str],
}

/// The keys of a table that nobody has taken yet.
pub struct Table<'a> {
    path: &'a Path,
    text: &'a str,
    entries: DeTable<'a>,
    /// The keys that have been asked for, which an unknown one may be a misspelling of.
    known: Vec<&'static str>,
}

impl<'a> Table<'a> {
    /// Parses `text`, the contents of `path`, and adds the secret files that it names to `files`.
    pub(crate) fn parse(
        path: &'a Path,
        text: &'a str,
        special: &[Keys],
        files: &mut Vec<PathBuf>,
    ) -> Result<Self, ConfigError> {
        let mut table = Self { path, text, entries: DeTable::new(), known: Vec::new() };
        let root = DeTable::parse(text).map_err(|e| {
            let hint = e.span().and_then(|span| look_alike(text, span.start)).unwrap_or_default();
            table.error_at(e.span(), format_args!("{}{hint}", e.message()))
        })?;
        table.entries = root.into_inner();
        let folder = path.parent().unwrap_or(Path::new(""));
        let expanded = Expander { folder, special, keys: Vec::new(), files }.table(&mut table.entries);
        expanded.map_err(|(span, message)| table.error_at(Some(span), message))?;
        Ok(table)
    }

    /// Takes out the value of `key`, which may be a dotted path.
    pub fn take<T: DeserializeOwned>(&mut self, key: &'static str) -> Result<Option<T>, ConfigError> {
        self.take_with(key, T::deserialize)
    }

    pub(crate) fn take_with<T>(
        &mut self,
        key: &'static str,
        read: impl FnOnce(ValueDeserializer<'a>) -> Result<T, toml::de::Error>,
    ) -> Result<Option<T>, ConfigError> {
        self.known.push(key);
        let Some(value) = remove(&mut self.entries, key) else { return Ok(None) };
        // The error of a value that is checked after it is read has no place of its own.
        let span = value.span();
        read(value.into()).map(Some).map_err(|e| self.error_at(e.span().or(Some(span)), reword(e.message())))
    }

    /// Takes out a table of tables, such as `tenants`.
    pub fn take_tables<K: FromStr<Err: Display>>(
        &mut self,
        key: &'static str,
    ) -> Result<Vec<(K, Self)>, ConfigError> {
        self.known.push(key);
        let Some(outer) = remove(&mut self.entries, key) else { return Ok(Vec::new()) };
        let named = |(name, value): (Spanned<DeString<'a>>, _)| {
            let parsed = name.get_ref().parse().map_err(|e| self.error_at(Some(name.span()), e))?;
            Ok((parsed, self.child(value)?))
        };
        self.child(outer)?.entries.into_iter().map(named).collect()
    }

    /// Takes out every key that is left.
    pub(crate) fn take_rest(&mut self) -> Result<toml::Table, ConfigError> {
        let rest = Spanned::new(0..0, DeValue::Table(std::mem::take(&mut self.entries)));
        toml::Table::deserialize(ValueDeserializer::from(rest))
            .map_err(|e| self.error_at(e.span(), e.message()))
    }

    /// Says in which file and under which key a mistake is.
    pub fn blame(&self, error: ConfigError, key: impl Display) -> ConfigError {
        error.at(key).at(self.path.display())
    }

    /// Fails if a key is left.
    pub fn finish(self) -> Result<(), ConfigError> {
        match self.entries.keys().min_by_key(|key| key.span().start) {
            Some(key) => {
                Err(self.error_at(Some(key.span()), unknown(key.get_ref(), self.known.iter().copied())))
            }
            None => Ok(()),
        }
    }

    fn child(&self, value: Spanned<DeValue<'a>>) -> Result<Self, ConfigError> {
        match (value.span(), value.into_inner()) {
            (_, DeValue::Table(entries)) => Ok(Self { entries, known: Vec::new(), ..*self }),
            (span, other) => Err(self.error_at(
                Some(span),
                format_args!("expected a table, but found a value of type {}", other.type_str()),
            )),
        }
    }

    fn error_at(&self, span: Option<Range<usize>>, message: impl ToString) -> ConfigError {
        ConfigError::new(message).at(locate(self.path, self.text, span))
    }
}

fn remove<'a>(table: &mut DeTable<'a>, path: &str) -> Option<Spanned<DeValue<'a>>> {
    let Some((first, rest)) = path.split_once('.') else { return table.remove(path) };
    match table.get_mut(first)?.get_mut() {
        DeValue::Table(inner) => remove(inner, rest),
        _ => None,
    }
}

struct Expander<'a> {
    folder: &'a Path,
    special: &'a [Keys],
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

    fn value(&mut self, value: &mut Spanned<DeValue<'_>>) -> Result<(), (Range<usize>, String)> {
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
        let is_template = self.special.iter().flat_map(|keys| keys.templates).any(is_here);
        Ok(if is_template || is_own_setting(&self.keys) {
            template.source()
        } else if self.special.iter().flat_map(|keys| keys.files).any(is_here) {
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

fn unknown<'a>(key: &str, known: impl Iterator<Item = &'a str>) -> String {
    let likeness = |known: &&str| (strsim::jaro_winkler(&key.to_lowercase(), known) * 1000.0) as u32;
    let hint = known.max_by_key(likeness).map(|known| format!("; the nearest known key is `{known}`"));
    format!("unknown key `{key}`{}", hint.unwrap_or_default())
}

/// Turns serde's wording into ours. It quotes a value of the wrong type, which may be a secret.
pub(crate) fn reword(message: &str) -> String {
    if let Some(rest) = message.strip_prefix("unknown field ") {
        let mut names = rest.split('`').skip(1).step_by(2);
        return unknown(names.next().unwrap_or_default(), names);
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
