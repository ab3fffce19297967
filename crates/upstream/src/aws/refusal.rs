//! AWS's error codes. It answers 400 to a throttle, a denial and a bad request alike, so only the code tells.

use paceline_text as text;
use serde_json::Value;

use super::element;
use crate::{Redact, Reply, UpstreamError};

/// Those that AWS's own clients take for throttling.
const THROTTLES: &[&str] = &[
    "BandwidthLimitExceeded",
    "EC2Throttled",
    "LimitExceeded",
    "PriorRequestNotComplete",
    "ProvisionedThroughputExceeded",
    "RequestLimitExceeded",
    "RequestThrottled",
    "SlowDown",
    "Throttled",
    "Throttling",
    "TooManyRequests",
    "TransactionInProgress",
];

/// The keys are unknown or have expired, so new ones may help.
const BAD_KEYS: &[&str] = &[
    "AuthFailure",
    "ExpiredToken",
    "InvalidAccessKeyId",
    "InvalidClientTokenId",
    "InvalidToken",
    "RequestExpired",
    "TokenRefreshRequired",
    "UnrecognizedClient",
];

const OTHER_DENIALS: &[&str] = &[
    "AccessDenied",
    "AuthorizationHeaderMalformed",
    "IncompleteSignature",
    "InvalidSignature",
    "MissingAuthenticationToken",
    "NotAuthorized",
    "OptInRequired",
    "RequestTimeTooSkewed",
    "SignatureDoesNotMatch",
    "UnauthorizedOperation",
];

pub(super) struct Refusal {
    code: String,
    message: String,
}

impl Refusal {
    /// Reads the code of a failed call, in any of AWS's JSON and XML protocols.
    pub fn of(reply: &Reply) -> Option<Self> {
        if reply.status.is_success() {
            return None;
        }
        let body = String::from_utf8_lossy(&reply.body);
        let json: Value = serde_json::from_str(&body).unwrap_or_default();
        let header = |name: &str| reply.headers.get(name).and_then(|value| value.to_str().ok());
        let member = |pointers: &[&str]| pointers.iter().find_map(|pointer| json.pointer(pointer)?.as_str());

        let code = header("x-amzn-query-error")
            .or_else(|| header("x-amzn-errortype"))
            .or_else(|| member(&["/__type", "/code", "/Code", "/Error/Code"]))
            .or_else(|| element(&body, "Code"))?;
        // It may be written `namespace#Code`, `Code:address` or `Code;Sender`.
        let code = code.split([':', ';']).next()?.rsplit('#').next()?;
        let message =
            member(&["/message", "/Message", "/Error/Message"]).or_else(|| element(&body, "Message"));
        Some(Self { code: code.into(), message: message.unwrap_or("(no message)").into() })
    }

    pub fn blames_keys(&self) -> bool {
        self.is_among(BAD_KEYS)
    }

    /// Fails for a throttle or a denial. Any other code is left to the reply's status.
    pub fn check(&self, reply: &Reply, redact: Redact<'_>) -> Result<(), UpstreamError> {
        if self.is_among(THROTTLES) {
            Err(reply.as_throttle())
        } else if self.blames_keys() || self.is_among(OTHER_DENIALS) {
            let (status, code, message) =
                (reply.status, &self.code, text::excerpt(&redact(&self.message), 300));
            Err(reply
                .throttled_or(UpstreamError::Denied(format!("AWS answered {status}, {code}: {message}"))))
        } else {
            Ok(())
        }
    }

    /// Services differ on whether a code ends in `Exception`.
    fn is_among(&self, codes: &[&str]) -> bool {
        codes.contains(&self.code.strip_suffix("Exception").unwrap_or(&self.code))
    }
}

#[cfg(test)]
mod tests {
    use reqwest::header::HeaderMap;

    use super::*;

    fn judge(status: u16, header: Option<(&'static str, &str)>, body: &str) -> Result<(), UpstreamError> {
        let mut headers = HeaderMap::new();
        if let Some((name, value)) = header {
            headers.insert(name, value.parse().unwrap());
        }
        let reply = Reply::new(status, headers, body);
        Refusal::of(&reply).map_or(Ok(()), |refusal| refusal.check(&reply, &|text| text.to_owned()))
    }

    #[test]
    fn a_throttle_is_found_in_each_protocol() {
        for (header, body) in [
            (None, r#"{"__type": "com.amazonaws.ce#LimitExceededException"}"#),
            (None, r#"{"Error": {"Code": "Throttling"}}"#),
            (None, "<ErrorResponse><Error><Code>Throttling</Code></Error></ErrorResponse>"),
            (Some(("x-amzn-errortype", "ThrottlingException:http://internal.example/")), ""),
            (Some(("x-amzn-query-error", "Throttling;Sender")), "{}"),
        ] {
            assert_eq!(judge(400, header, body), Err(UpstreamError::Throttled(None)), "{header:?} {body}");
        }
    }

    #[test]
    fn a_denial_gives_its_code_and_message() {
        assert_eq!(
            judge(400, None, r#"{"__type": "AccessDeniedException", "Message": "not you"}"#),
            Err(UpstreamError::Denied("AWS answered 400 Bad Request, AccessDeniedException: not you".into()))
        );
    }

    #[test]
    fn other_codes_and_successes_are_left_alone() {
        assert_eq!(judge(400, None, r#"{"__type": "ValidationException", "message": "Throttling"}"#), Ok(()));
        assert_eq!(judge(200, None, r#"{"code": "Throttling"}"#), Ok(()));
    }
}
