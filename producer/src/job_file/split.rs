//! Finds the jobs in a file's text, one at a time, and keeps none of them.

use std::{
    fmt,
    ops::{ControlFlow, Range},
};

use serde::{
    Deserializer as _,
    de::{self, SeqAccess, Visitor},
};
use serde_json::{Deserializer, value::RawValue};

use crate::{Error, Result};

/// Tells `visit` where each top-level value is, with arrays opened, until it breaks with an error. Line breaks do
/// not matter, so pretty-printed jobs work too.
pub fn each_value(text: &str, mut visit: impl FnMut(Range<usize>) -> ControlFlow<Error>) -> Result<()> {
    let mut visit = |value: &RawValue| {
        let start = value.get().as_ptr().addr() - text.as_ptr().addr();
        visit(start..start + value.get().len())
    };
    let mut values = Deserializer::from_str(text).into_iter::<&RawValue>();
    loop {
        // The parser notices an unclosed job only on a later line, so the error also says where the job began.
        let start = text.len() - text[values.byte_offset()..].trim_start().len();
        let invalid = |error: serde_json::Error| {
            let line = line_at(text, start);
            Error::Invalid(format!(
                "nothing was sent, since what starts on line {line} is not valid JSON: {error}"
            ))
        };
        let stopped = match values.next().transpose().map_err(invalid)? {
            None => return Ok(()),
            Some(array) if array.get().starts_with('[') => {
                let mut elements = Elements { visit: &mut visit, stopped: None };
                let read = Deserializer::from_str(array.get()).deserialize_seq(&mut elements);
                elements.stopped.or(read.err().map(invalid))
            }
            Some(job) => visit(job).break_value(),
        };
        if let Some(error) = stopped {
            return Err(error);
        }
    }
}

pub fn line_at(text: &str, offset: usize) -> usize {
    text[..offset].matches('\n').count() + 1
}

struct Elements<F> {
    visit: F,
    stopped: Option<Error>,
}

impl<'de, F: FnMut(&RawValue) -> ControlFlow<Error>> Visitor<'de> for &mut Elements<F> {
    type Value = ();

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("an array")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut array: A) -> Result<(), A::Error> {
        while let Some(element) = array.next_element::<&RawValue>()? {
            if let ControlFlow::Break(error) = (self.visit)(element) {
                self.stopped = Some(error);
                return Err(de::Error::custom("stopped"));
            }
        }
        Ok(())
    }
}
