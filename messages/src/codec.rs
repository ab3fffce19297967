//! Jobs as bytes. We write MessagePack maps, and read those or JSON, told apart by the first byte.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::Job;

/// The content type of what [`encode`] writes.
pub const CONTENT_TYPE: &str = "application/msgpack";
/// The version that we write, and the one meant when `v` is absent.
pub const VERSION: u64 = 1;
/// The largest body that is read, in bytes.
pub const MAX_BODY: usize = 64 * 1024;
/// The deepest nesting that is read.
pub const MAX_DEPTH: usize = 16;

/// Why a body is not a job.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum DecodeError {
    /// The body has this many bytes, which is over [`MAX_BODY`].
    #[error("the body is too large: {0} bytes, and the limit is 64 KiB")]
    TooLarge(usize),
    /// The body is not a well-formed job.
    #[error("{0}")]
    Malformed(String),
    /// The job may come from a newer release.
    #[error("unknown job type {0:?}; the known ones are {types}", types = Job::TYPES.join(", "))]
    UnknownType(String),
    /// The job may come from a newer release.
    #[error("unknown job version {0}; this release reads version {VERSION}")]
    UnknownVersion(u64),
}

/// Writes a job as a MessagePack map.
pub fn encode(job: &Job) -> Vec<u8> {
    #[derive(Serialize)]
    struct Versioned<'a> {
        v: u64,
        #[serde(flatten)]
        job: &'a Job,
    }
    rmp_serde::to_vec_named(&Versioned { v: VERSION, job }).expect("a job is plain data, written to memory")
}

/// Reads a job from MessagePack or JSON. Unknown fields are ignored.
pub fn decode(body: &[u8]) -> Result<Job, DecodeError> {
    from_value(&to_value(body)?)
}

/// Whether the body starts as a MessagePack map or array does. No JSON text starts so.
#[doc(hidden)]
pub fn is_message_pack(body: &[u8]) -> bool {
    matches!(body.first(), Some(0x80..=0x9f | 0xdc..=0xdf))
}

/// Reads a body as a JSON value, within the limits on size and nesting, whether or not it is a job.
#[doc(hidden)]
pub fn to_value(body: &[u8]) -> Result<Value, DecodeError> {
    if body.len() > MAX_BODY {
        return Err(DecodeError::TooLarge(body.len()));
    }
    let value = if is_message_pack(body) {
        let mut reader = rmp_serde::Deserializer::from_read_ref(body);
        reader.set_max_depth(2 * MAX_DEPTH);
        Value::deserialize(&mut reader).map_err(|e| malformed(format_args!("not valid MessagePack: {e}")))?
    } else {
        serde_json::from_slice(body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(body))
            .map_err(|e| malformed(format_args!("neither MessagePack nor valid JSON: {e}")))?
    };
    if depth(&value) > MAX_DEPTH {
        return Err(malformed(format_args!("nested more than {MAX_DEPTH} deep")));
    }
    Ok(value)
}

/// Reads a job from a value that is already parsed.
#[doc(hidden)]
pub fn from_value(value: &Value) -> Result<Job, DecodeError> {
    let kind = type_of(value)?;
    if !Job::TYPES.contains(&kind) {
        return Err(DecodeError::UnknownType(kind.chars().take(64).collect()));
    }
    Job::deserialize(value).map_err(|e| malformed(format_args!("bad {kind} job: {e}")))
}

/// The `type` of a job, if its version is the one that we read.
#[doc(hidden)]
pub fn type_of(value: &Value) -> Result<&str, DecodeError> {
    let fields = value.as_object().ok_or_else(|| malformed("a job is a map with a \"type\""))?;
    match fields.get("v").filter(|v| !v.is_null()).map(Value::as_u64) {
        None | Some(Some(VERSION)) => {}
        Some(Some(other)) => return Err(DecodeError::UnknownVersion(other)),
        Some(None) => return Err(malformed("\"v\" must be a whole number")),
    }
    fields.get("type").and_then(Value::as_str).ok_or_else(|| malformed("the job has no \"type\""))
}

/// The body's `correlation_id` field, even if the rest is no valid job. An ID in the headers comes first.
pub fn correlation_id(body: &[u8]) -> Option<String> {
    to_value(body).ok()?.get("correlation_id")?.as_str().map(str::to_owned)
}

/// Parsers quote the input that they trip on, so the message is cut short.
#[doc(hidden)]
pub fn malformed(why: impl ToString) -> DecodeError {
    DecodeError::Malformed(why.to_string().chars().take(300).collect())
}

fn depth(value: &Value) -> usize {
    match value {
        Value::Array(items) => 1 + items.iter().map(depth).max().unwrap_or(0),
        Value::Object(fields) => 1 + fields.values().map(depth).max().unwrap_or(0),
        _ => 0,
    }
}

#[cfg(test)]
mod tests {
    use jiff::Timestamp;
    use proptest::{prelude::*, test_runner::RngSeed};
    use serde_json::json;

    use super::*;
    use crate::{AuditMarker, CollectSlot, SlotWidth, SyncRoom};

    fn jobs() -> impl Strategy<Value = Job> {
        ("[a-z0-9_-]{1,64}", "[a-z0-9_-]{1,64}", 0..4_000_000_000i64, 1..90_000u32, any::<bool>(), 0..3)
            .prop_map(|(tenant, name, second, width, flag, kind)| {
                let (tenant, time) = (tenant.parse().unwrap(), Timestamp::from_second(second).unwrap());
                let slot = SlotWidth::from_secs(width).unwrap().slot_at(time);
                match kind {
                    0 => Job::CollectSlot(CollectSlot {
                        overwrite: flag,
                        ..CollectSlot::new(tenant, name.parse().unwrap(), slot)
                    }),
                    1 => Job::AuditMarker(AuditMarker::new(tenant, time)),
                    _ => Job::SyncRoom(SyncRoom::new(
                        tenant,
                        format!("{name}@x.example").parse().unwrap(),
                        flag,
                    )),
                }
            })
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn a_job_survives_both_encodings(job in jobs()) {
            prop_assert_eq!(&decode(&encode(&job)).unwrap(), &job);
            prop_assert_eq!(&decode(&serde_json::to_vec(&job).unwrap()).unwrap(), &job);
        }

        #[test]
        fn a_cut_off_job_is_never_taken_for_a_whole_one(job in jobs(), cut in any::<prop::sample::Index>()) {
            let body = encode(&job);
            prop_assert!(decode(&body[..cut.index(body.len())]).is_err());
        }
    }

    #[test]
    fn we_write_a_named_map_that_any_client_can_read() {
        let slot = SlotWidth::from_secs(5).unwrap().slot_at("2025-12-03T10:23:02Z".parse().unwrap());
        let job = Job::CollectSlot(CollectSlot::new("acme".parse().unwrap(), "calls".parse().unwrap(), slot));
        assert_eq!(
            rmp_serde::from_slice::<Value>(&encode(&job)).unwrap(),
            json!({"v": 1, "type": "collect_slot", "tenant": "acme", "series": "calls",
                   "slot": "2025-12-03T10:23:00Z", "width": 5})
        );
    }

    #[test]
    fn typed_json_may_have_a_bom_extra_fields_and_unix_seconds() {
        let body = "\u{feff} {\"type\":\"collect_slot\",\"tenant\":\"a\",\"series\":\"s\",\"slot\":1764757380,\
                    \"note\":[1],\"correlation_id\":\"mine\"}\r\n";
        let decoded = decode(body.as_bytes()).unwrap();
        assert!(matches!(decoded, Job::CollectSlot(job) if job.slot.to_string() == "2025-12-03T10:23:00Z"));
        assert_eq!(correlation_id(body.as_bytes()).as_deref(), Some("mine"));
    }

    #[test]
    fn each_kind_of_bad_body_names_its_cause() {
        let nested_pack = [&[0x81, 0xa1, b'x'][..], &[0x91; 60_000]].concat();
        let nested_json = format!("{{\"x\":{}{}}}", "[".repeat(20), "]".repeat(20));
        for (body, cause) in [
            (&b"\x00\xff"[..], "neither MessagePack nor valid JSON"),
            (&[b' '; MAX_BODY + 1], "too large"),
            (&nested_pack, "depth"),
            (nested_json.as_bytes(), "nested"),
            (b"[]", "a map"),
            (br#"{"type":"dance"}"#, "unknown job type"),
            (br#"{"type":"collect_slot","v":2}"#, "unknown job version 2"),
            (br#"{"type":"collect_slot","tenant":"a","series":"s"}"#, "missing field `slot`"),
        ] {
            let error = decode(body).unwrap_err().to_string();
            assert!(error.contains(cause), "{error}");
        }
    }
}
