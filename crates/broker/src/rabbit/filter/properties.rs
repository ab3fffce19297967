//! Reduces a message's properties to the few that Paceline reads, each of a bounded size.
//!
//! Everything else is stepped over by its length and never parsed, so its depth and contents cannot matter. The
//! result fits the smallest frame that AMQP allows.

use paceline_messages::headers::{BODY_SIZE, CORRELATION_ID, NAMES};

use crate::rabbit::wire::{DEATH_FIELDS, DEATHS, value_limit};

// The flags of the properties up to the last one that we read, in the order in which they are written.
const CONTENT_TYPE: u16 = 1 << 15;
const CONTENT_ENCODING: u16 = 1 << 14;
const HEADERS: u16 = 1 << 13;
const DELIVERY_MODE: u16 = 1 << 12;
const PRIORITY: u16 = 1 << 11;
const CORRELATION: u16 = 1 << 10;

/// Appends the properties that stand in for `received`. `whole_size` is set if the body is being cut short.
pub fn rewrite(received: &[u8], whole_size: Option<u64>, out: &mut Vec<u8>) {
    let (table, correlation_id) = split(received).unwrap_or_default();
    let size = whole_size.map(u64::to_be_bytes);
    let mut kept = [None; NAMES.len()];
    let mut deaths = None;
    for (name, value) in entries(table) {
        if name == DEATHS.as_bytes() {
            deaths = Some(value);
        } else if let Some(index) = position(name).filter(|_| value.is_scalar()) {
            kept[index] = Some(value);
        }
    }

    out.extend(HEADERS.to_be_bytes());
    with_length(out, |out| {
        for (name, value) in NAMES.into_iter().zip(kept) {
            let value = match name {
                // The property becomes the header, whose value may be any bytes.
                CORRELATION_ID => value.or(correlation_id.map(|bytes| Value { kind: b'S', bytes })),
                BODY_SIZE => size.as_ref().map(|bytes| Value { kind: b'l', bytes }).or(value),
                _ => value,
            };
            if let Some(value) = value {
                write_scalar(name, value, out);
            }
        }
        if let Some(latest) = deaths.and_then(first_table) {
            write_death(latest, out);
        }
    });
}

/// Appends what `write` does, after its length in four bytes.
pub fn with_length(out: &mut Vec<u8>, write: impl FnOnce(&mut Vec<u8>)) {
    let start = out.len();
    out.extend([0; 4]);
    write(out);
    let length = (out.len() - start - 4) as u32;
    out[start..start + 4].copy_from_slice(&length.to_be_bytes());
}

fn position(name: &[u8]) -> Option<usize> {
    NAMES.iter().position(|ours| ours.as_bytes().eq_ignore_ascii_case(name))
}

/// The table of headers, and the `correlation_id` property.
fn split(properties: &[u8]) -> Option<(&[u8], Option<&[u8]>)> {
    let mut reader = Reader(properties);
    let flags = u16::from_be_bytes(reader.array()?);
    let has = |flag: u16| flags & flag != 0;
    for _ in [CONTENT_TYPE, CONTENT_ENCODING].into_iter().filter(|flag| has(*flag)) {
        reader.short()?;
    }
    let table = if has(HEADERS) { reader.long()? } else { &[] };
    reader.take(usize::from(has(DELIVERY_MODE)) + usize::from(has(PRIORITY)))?;
    Some((table, if has(CORRELATION) { reader.short() } else { None }))
}

/// A table's entries, as far as they can be told apart.
fn entries(table: &[u8]) -> impl Iterator<Item = (&[u8], Value<'_>)> {
    let mut reader = Reader(table);
    std::iter::from_fn(move || Some((reader.short()?, reader.value()?)))
}

fn first_table(array: Value<'_>) -> Option<&[u8]> {
    let first = Reader(array.bytes).value()?;
    (array.kind == b'A' && first.kind == b'F').then_some(first.bytes)
}

fn write_death(death: &[u8], out: &mut Vec<u8>) {
    write_name(DEATHS, b'A', out);
    with_length(out, |out| {
        out.push(b'F');
        with_length(out, |out| {
            for field in DEATH_FIELDS {
                let found =
                    entries(death).find(|(name, value)| *name == field.as_bytes() && value.is_scalar());
                if let Some((_, value)) = found {
                    write_scalar(field, value, out);
                }
            }
        });
    });
}

fn write_scalar(name: &str, Value { kind, bytes }: Value<'_>, out: &mut Vec<u8>) {
    write_name(name, kind, out);
    if matches!(kind, b'S' | b'x') {
        with_length(out, |out| out.extend_from_slice(&bytes[..bytes.len().min(value_limit(name))]));
    } else {
        out.extend_from_slice(bytes);
    }
}

fn write_name(name: &str, kind: u8, out: &mut Vec<u8>) {
    out.push(name.len() as u8);
    out.extend_from_slice(name.as_bytes());
    out.push(kind);
}

/// A field's type, and its contents without any length.
#[derive(Clone, Copy)]
struct Value<'a> {
    kind: u8,
    bytes: &'a [u8],
}

impl Value<'_> {
    /// Whether it is text, bytes or a whole number of the kinds that we read.
    fn is_scalar(self) -> bool {
        matches!(self.kind, b'S' | b'x' | b'I' | b'l' | b'L')
    }
}

struct Reader<'a>(&'a [u8]);

impl<'a> Reader<'a> {
    fn take(&mut self, count: usize) -> Option<&'a [u8]> {
        self.0.split_off(..count)
    }

    fn array<const N: usize>(&mut self) -> Option<[u8; N]> {
        self.take(N)?.try_into().ok()
    }

    fn short(&mut self) -> Option<&'a [u8]> {
        let [length] = self.array()?;
        self.take(length.into())
    }

    fn long(&mut self) -> Option<&'a [u8]> {
        let length = u32::from_be_bytes(self.array()?);
        self.take(length as usize)
    }

    /// The types are RabbitMQ's, which differ from the standard's: `s` is a number, and `x` is bytes.
    fn value(&mut self) -> Option<Value<'a>> {
        let [kind] = self.array()?;
        let bytes = match kind {
            b'V' => self.take(0),
            b't' | b'b' | b'B' => self.take(1),
            b's' | b'u' | b'U' => self.take(2),
            b'I' | b'i' | b'f' => self.take(4),
            b'D' => self.take(5),
            b'l' | b'L' | b'd' | b'T' => self.take(8),
            b'S' | b'x' | b'A' | b'F' => self.long(),
            _ => None,
        }?;
        Some(Value { kind, bytes })
    }
}
