//! Strict JSON, in and out. jaq's own reader and writer allow more, such as comments and `NaN`.

use jaq_json::{Num, Val};
use serde::de::IgnoredAny;

use crate::{
    Error,
    limits::{DEEPEST_VALUE, LARGEST_INPUT, LARGEST_OUTPUT, MIB, MOST_DIGITS},
};

pub fn check_size(input: &[u8]) -> Result<(), Error> {
    if input.len() > LARGEST_INPUT {
        return Err(Error::OverLimit(format!("the reply is over jq's limit of {} MiB", LARGEST_INPUT / MIB)));
    }
    Ok(())
}

pub fn read(input: &[u8]) -> Result<Val, Error> {
    check_size(input)?;
    if !str::from_utf8(input).is_ok_and(is_json) {
        return Err(Error::NotJson);
    }
    check_shape(input)?;
    jaq_json::read::parse_single(input).map_err(|_| Error::NotJson)
}

/// Does not recurse, so any depth is safe.
fn is_json(text: &str) -> bool {
    serde_json::from_str::<IgnoredAny>(text).is_ok()
}

/// `json` must be valid.
fn check_shape(json: &[u8]) -> Result<(), Error> {
    let (mut depth, mut digits, mut in_string) = (0, 0, false);
    let mut bytes = json.iter();
    while let Some(byte) = bytes.next() {
        match byte {
            b'"' => in_string = !in_string,
            b'\\' => _ = bytes.next(),
            _ if in_string => {}
            b'[' | b'{' => depth += 1,
            b']' | b'}' => depth -= 1,
            _ => {}
        }
        digits = if !in_string && byte.is_ascii_digit() { digits + 1 } else { 0 };
        if depth > DEEPEST_VALUE {
            return Err(too_deep("the reply"));
        }
        if digits > MOST_DIGITS {
            return Err(Error::OverLimit(format!(
                "a number in the reply is over jq's limit of {MOST_DIGITS} digits"
            )));
        }
    }
    Ok(())
}

fn too_deep(what: &str) -> Error {
    Error::OverLimit(format!("{what} is nested beyond jq's limit of {DEEPEST_VALUE} levels"))
}

/// Collects the outputs of one call's programs.
#[derive(Default)]
pub struct Writer {
    text: String,
    taken: usize,
}

impl Writer {
    pub fn line(&mut self, value: &Val) -> Result<(), Error> {
        self.value(value, 0)?;
        self.push("\n")
    }

    /// The lines since the last `take`. They still count against the limit.
    pub fn take(&mut self) -> String {
        self.taken += self.text.len();
        std::mem::take(&mut self.text)
    }

    fn value(&mut self, value: &Val, depth: usize) -> Result<(), Error> {
        match value {
            Val::Null => self.push("null"),
            Val::Bool(truth) => self.push(if *truth { "true" } else { "false" }),
            Val::Num(number) => self.push(&number_text(number)),
            Val::TStr(bytes) | Val::BStr(bytes) => self.string(bytes),
            Val::Arr(_) | Val::Obj(_) if depth == DEEPEST_VALUE => Err(too_deep("the output")),
            Val::Arr(items) => {
                self.push("[")?;
                for (index, item) in items.iter().enumerate() {
                    self.push(if index == 0 { "" } else { "," })?;
                    self.value(item, depth + 1)?;
                }
                self.push("]")
            }
            Val::Obj(members) => {
                self.push("{")?;
                for (index, (key, member)) in members.iter().enumerate() {
                    let Val::TStr(key) = key else {
                        return Err(Error::Failed("an object's key is not a string: use `tostring`".into()));
                    };
                    self.push(if index == 0 { "" } else { "," })?;
                    self.string(key)?;
                    self.push(":")?;
                    self.value(member, depth + 1)?;
                }
                self.push("}")
            }
        }
    }

    fn string(&mut self, bytes: &[u8]) -> Result<(), Error> {
        self.check_room(bytes.len())?;
        self.push(&serde_json::to_string(&String::from_utf8_lossy(bytes)).expect("a string can be written"))
    }

    fn push(&mut self, text: &str) -> Result<(), Error> {
        self.check_room(text.len())?;
        self.text.push_str(text);
        Ok(())
    }

    fn check_room(&self, bytes: usize) -> Result<(), Error> {
        if self.taken + self.text.len() + bytes > LARGEST_OUTPUT {
            return Err(Error::OverLimit(format!(
                "the output is over jq's limit of {} MiB",
                LARGEST_OUTPUT / MIB
            )));
        }
        Ok(())
    }
}

fn number_text(number: &Num) -> String {
    match number {
        Num::Float(float) if !float.is_finite() => "null".into(),
        // As jq does, so that `.millis / 1000` is an integer.
        Num::Float(float) if float.fract() == 0.0 && float.abs() < 1e17 => (*float as i64).to_string(),
        // A program or `tonumber` can give a spelling that JSON lacks, such as 007.5.
        Num::Dec(text) if !is_json(text) => {
            let (sign, digits) = text.strip_prefix('-').map_or(("", text.as_str()), |digits| ("-", digits));
            let digits = digits.trim_start_matches('0');
            let zero = if digits.starts_with(|first: char| first.is_ascii_digit()) { "" } else { "0" };
            let plain = format!("{sign}{zero}{digits}");
            if is_json(&plain) { plain } else { number_text(&Num::from_dec_str(text)) }
        }
        other => other.to_string(),
    }
}
