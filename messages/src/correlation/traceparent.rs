//! The W3C `traceparent` header, which travels beside the correlation ID.

use std::fmt;

use uuid::Uuid;

/// A position in a distributed trace.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Traceparent {
    trace: u128,
    span: u64,
    flags: u8,
}

impl Traceparent {
    /// The start of a new trace, not sampled.
    pub fn random() -> Self {
        Uuid::new_v4().into()
    }

    /// Reads a header. The standard has an invalid one ignored, hence no error.
    pub fn parse(text: &str) -> Option<Self> {
        let hex = |part: &str, digits| {
            let well_formed =
                part.len() == digits && part.bytes().all(|b| matches!(b, b'0'..=b'9' | b'a'..=b'f'));
            u128::from_str_radix(part, 16).ok().filter(|_| well_formed)
        };
        let ["00", trace, span, flags] = text.split('-').collect::<Vec<_>>()[..] else { return None };
        Self::from_parts(hex(trace, 32)?, hex(span, 16)? as u64, hex(flags, 2)? as u8)
    }

    /// `None` if either ID is zero.
    #[doc(hidden)]
    pub fn from_parts(trace: u128, span: u64, flags: u8) -> Option<Self> {
        (trace != 0 && span != 0).then_some(Self { trace, span, flags })
    }

    /// The trace's ID, the span's ID, and the flags.
    #[doc(hidden)]
    pub fn parts(self) -> (u128, u64, u8) {
        (self.trace, self.span, self.flags)
    }
}

/// The start of a new trace, not sampled, from a random UUID.
impl From<Uuid> for Traceparent {
    fn from(uuid: Uuid) -> Self {
        Self { trace: uuid.as_u128(), span: uuid.as_u64_pair().1, flags: 0 }
    }
}

impl fmt::Display for Traceparent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "00-{:032x}-{:016x}-{:02x}", self.trace, self.span, self.flags)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_valid_header_is_passed_on() {
        let made = Traceparent::random();
        assert_eq!(Traceparent::parse(&made.to_string()), Some(made));
        let zero_trace = format!("00-{}-00000000000000ab-01", "0".repeat(32));
        let upper_case = format!("00-{}-00000000000000ab-01", "A".repeat(32));
        for bad in ["", "00-ab-cd-01", &zero_trace, &upper_case] {
            assert_eq!(Traceparent::parse(bad), None, "{bad}");
        }
    }
}
