//! Strings with `${VAR}` and `${file:PATH}` in them, and the secrets that they resolve to.

use std::{
    fmt,
    path::{Path, PathBuf},
};

use paceline_text as text;
use percent_encoding::percent_decode_str;
use serde::Deserialize;
use url::Url;

use crate::{ConfigError, redact, values};

/// A string whose references have not been looked up yet. Its literal text may be secret too.
#[derive(Clone, PartialEq, Eq, Deserialize)]
#[serde(try_from = "String")]
pub struct Template(Vec<Part>);

#[derive(Clone, PartialEq, Eq)]
enum Part {
    Literal(String),
    Variable(String),
    File(PathBuf),
}

impl Template {
    /// A template that stands for exactly this text.
    pub fn literal(text: impl Into<String>) -> Self {
        Self(vec![Part::Literal(text.into())])
    }

    /// Reads the environment and the files now.
    pub fn resolve(&self) -> Result<Secret, ConfigError> {
        let mut secret = Secret::new("");
        for part in &self.0 {
            let found = match part {
                Part::Literal(text) => {
                    secret.value += text;
                    continue;
                }
                Part::Variable(name) => std::env::var(name)
                    .ok()
                    .filter(|value| !value.is_empty())
                    .ok_or_else(|| ConfigError::new(format!("the environment variable {name} is not set")))?,
                Part::File(path) => {
                    read_secret(path).map_err(|e| e.at(format_args!("cannot read {}", path.display())))?
                }
            };
            secret.value += &found;
            secret.looked_up.push(found);
        }
        Ok(secret)
    }

    /// The text, if it refers to nothing, so that it can be checked as soon as it is read.
    pub fn as_literal(&self) -> Option<&str> {
        match self.0.as_slice() {
            [Part::Literal(text)] => Some(text),
            _ => None,
        }
    }

    /// Makes relative file names relative to `folder`, and lists the files.
    pub(super) fn anchor(&mut self, folder: &Path, files: &mut Vec<PathBuf>) {
        for part in &mut self.0 {
            if let Part::File(path) = part {
                *path = folder.join(&path);
                files.push(path.clone());
            }
        }
    }

    /// The text that parses to this template.
    pub fn source(&self) -> String {
        let write = |part: &Part| match part {
            Part::Literal(text) => text.replace("${", "$${"),
            Part::Variable(name) => format!("${{{name}}}"),
            Part::File(path) => format!("${{file:{}}}", path.display()),
        };
        self.0.iter().map(write).collect()
    }
}

fn read_secret(path: &Path) -> Result<String, ConfigError> {
    let text = text::decode(&std::fs::read(path).map_err(ConfigError::new)?).map_err(ConfigError::new)?;
    Some(text.trim().to_owned())
        .filter(|text| !text.is_empty())
        .ok_or_else(|| ConfigError::new("the file is empty"))
}

impl TryFrom<String> for Template {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, &'static str> {
        let (mut parts, mut literal, mut rest) = (Vec::new(), String::new(), text.as_str());
        while let Some((before, after)) = rest.split_once("${") {
            if let Some(before) = before.strip_suffix('$') {
                literal.extend([before, "${"]);
                rest = after;
                continue;
            }
            let (reference, after) =
                after.split_once('}').ok_or("a ${ is never closed; write $${ for a literal one")?;
            parts.push(Part::Literal(std::mem::take(&mut literal) + before));
            parts.push(match reference.strip_prefix("file:") {
                Some(path) => Part::File(path.into()),
                None if !reference.is_empty()
                    && reference.bytes().all(|b| b.is_ascii_alphanumeric() || b == b'_') =>
                {
                    Part::Variable(reference.into())
                }
                None => return Err("write ${VAR}, ${file:PATH}, or $${ for a literal ${"),
            });
            rest = after;
        }
        parts.push(Part::Literal(literal + rest));
        Ok(Self(parts))
    }
}

impl fmt::Debug for Template {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("[template]")
    }
}

/// Text that never prints.
#[derive(Clone, PartialEq, Eq)]
pub struct Secret {
    value: String,
    /// The pieces that came from variables and files.
    looked_up: Vec<String>,
}

impl Secret {
    pub fn new(value: impl Into<String>) -> Self {
        Self { value: value.into(), looked_up: Vec::new() }
    }

    pub fn expose(&self) -> &str {
        &self.value
    }

    /// The pieces that came from variables and files, for text that is otherwise no secret.
    pub fn looked_up(&self) -> impl Iterator<Item = Self> {
        self.looked_up.iter().map(Self::new)
    }

    pub fn to_url(&self) -> Result<Url, ConfigError> {
        values::http_url(&self.value).map_err(ConfigError::new)
    }

    /// Removes the secret from `text`, such as an error page that echoes our request. That includes
    /// the key in `Bearer <key>` or `?key=<key>`, and their encoded forms.
    pub fn redact(&self, text: &str) -> String {
        let words = self.value.split([' ', '=', '&', '?']).filter(|word| word.len() >= 8);
        let pieces = std::iter::once(&self.value).chain(&self.looked_up).map(String::as_str).chain(words);
        pieces.filter(|piece| piece.len() >= 4).fold(text.to_owned(), |text, piece| {
            // One that was encoded for a `path` may come back decoded.
            let decoded = percent_decode_str(piece).decode_utf8_lossy();
            let text = redact::strike(&text, piece);
            if decoded == piece { text } else { redact::strike(&text, &decoded) }
        })
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("[secret]")
    }
}
