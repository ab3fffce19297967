//! A message's body and headers: whatever is read as a job means the same after we have republished it.
#![no_main]

use paceline_messages::{CorrelationId, Headers, codec};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    match codec::decode(bytes) {
        Ok(job) => assert_eq!(codec::decode(&codec::encode(&job)), Ok(job)),
        // The error goes into a header and a log line, so the input must not be able to fill it.
        Err(error) => assert!(error.to_string().chars().count() < 1000),
    }
    if let Some(id) = codec::correlation_id(bytes).and_then(|text| text.parse::<CorrelationId>().ok()) {
        assert!(id.as_str().len() <= 128 && id.as_str().bytes().all(|byte| matches!(byte, b' '..=b'~')));
    }

    let text = String::from_utf8_lossy(bytes);
    let pairs = text.lines().filter_map(|line| line.split_once(':'));
    let headers = Headers::from_pairs(pairs.map(|(name, value)| (name, value.to_owned())));
    assert_eq!(Headers::from_pairs(headers.to_pairs()), headers);
});
