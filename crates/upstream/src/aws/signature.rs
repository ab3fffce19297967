//! AWS Signature Version 4.

use std::time::SystemTime;

use aws_credential_types::Credentials;
use aws_sigv4::{
    http_request::{
        PayloadChecksumKind, PercentEncodingMode, SignableBody, SignableRequest, SigningSettings,
        UriPathNormalizationMode, sign,
    },
    sign::v4::SigningParams,
};
use paceline_config::Secret;
use reqwest::{Body, Request, header::HeaderValue};

use super::Keys;
use crate::UpstreamError;

#[derive(PartialEq)]
pub struct Signer {
    pub region: String,
    pub service: String,
}

impl Signer {
    /// Adds the signature's headers. The request must not change afterwards.
    pub fn sign(&self, keys: &Keys, request: &mut Request, now: SystemTime) -> Result<(), UpstreamError> {
        // The cause is left out, since it may quote the address or a header.
        self.try_sign(keys, request, now).ok_or_else(|| {
            UpstreamError::Rejected(
                "the request cannot be signed for AWS; check its address and headers".into(),
            )
        })
    }

    fn try_sign(&self, keys: &Keys, request: &mut Request, now: SystemTime) -> Option<()> {
        let token = keys.session_token.as_ref().map(Secret::expose).map(str::to_owned);
        let (id, secret) = (keys.access_key_id.expose(), keys.secret_access_key.expose());
        let identity = Credentials::new(id, secret, token, None, "upstream").into();
        let params = SigningParams::builder()
            .identity(&identity)
            .region(&self.region)
            .name(&self.service)
            .time(now)
            .settings(self.settings())
            .build()
            .ok()?;
        // Only those that AWS requires are signed. A proxy may rewrite others, such as `traceparent`.
        let headers = request.headers().iter().filter_map(|(name, value)| {
            let name = name.as_str();
            let is_signed = matches!(name, "host" | "content-type") || name.starts_with("x-amz");
            is_signed.then_some((name, str::from_utf8(value.as_bytes()).ok()?))
        });
        let body = SignableBody::Bytes(request.body().and_then(Body::as_bytes).unwrap_or_default());
        let signable =
            SignableRequest::new(request.method().as_str(), request.url().as_str(), headers, body).ok()?;
        let (instructions, _) = sign(signable, &params.into()).ok()?.into_parts();

        for header in instructions.into_parts().0 {
            let mut value = HeaderValue::from_str(header.value()).ok()?;
            value.set_sensitive(true);
            request.headers_mut().insert(header.name(), value);
        }
        Some(())
    }

    /// S3 and OpenSearch Serverless want the body's hash in a header, and S3 takes a path as it is.
    fn settings(&self) -> SigningSettings {
        let mut settings = SigningSettings::default();
        if matches!(self.service.as_str(), "s3" | "aoss") {
            settings.payload_checksum_kind = PayloadChecksumKind::XAmzSha256;
        }
        if self.service == "s3" {
            settings.percent_encoding_mode = PercentEncodingMode::Single;
            settings.uri_path_normalization_mode = UriPathNormalizationMode::Disabled;
        }
        settings
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use reqwest::Method;

    use super::*;

    /// With the keys, time and scope of AWS's published test suite for Signature Version 4.
    fn authorization(mut request: Request) -> String {
        let keys = Keys {
            access_key_id: Secret::new("AKIDEXAMPLE"),
            secret_access_key: Secret::new("wJalrXUtnFEMI/K7MDENG+bPxRfiCYEXAMPLEKEY"),
            session_token: None,
        };
        let signer = Signer { region: "us-east-1".into(), service: "service".into() };
        signer
            .sign(&keys, &mut request, SystemTime::UNIX_EPOCH + Duration::from_secs(1_440_938_160))
            .unwrap();
        assert_eq!(request.headers()["x-amz-date"], "20150830T123600Z");
        request.headers()["authorization"].to_str().unwrap().to_owned()
    }

    #[test]
    fn the_signature_is_the_published_one_whatever_the_trace_headers() {
        let url = "https://example.amazonaws.com/?Param2=value2&Param1=value1";
        let mut request = Request::new(Method::GET, url.parse().unwrap());
        request.headers_mut().insert("traceparent", HeaderValue::from_static("any"));

        assert_eq!(
            authorization(request),
            "AWS4-HMAC-SHA256 Credential=AKIDEXAMPLE/20150830/us-east-1/service/aws4_request, \
             SignedHeaders=host;x-amz-date, \
             Signature=b97d918cfa904a5beff61c982a1b6f458b799221646efd99d3219ec94cdf2500"
        );
    }

    #[test]
    fn the_body_and_the_target_are_signed() {
        let post = |body: &'static str| {
            let mut request = Request::new(Method::POST, "https://example.amazonaws.com/".parse().unwrap());
            request.headers_mut().insert("x-amz-target", HeaderValue::from_static("Service.Operation"));
            *request.body_mut() = Some(body.into());
            authorization(request)
        };

        assert!(post("{}").contains("SignedHeaders=host;x-amz-date;x-amz-target,"));
        assert_ne!(post("{}"), post("[]"));
    }
}
