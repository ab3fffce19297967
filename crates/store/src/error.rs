//! What can go wrong with the store.

use std::error::Error;

use aws_sdk_dynamodb::error::{ProvideErrorMetadata, SdkError};
use paceline_text as text;

use crate::credentials::Unavailable;

pub type Result<T, E = StoreError> = std::result::Result<T, E>;

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum StoreError {
    #[error("the store is unreachable: {0}")]
    Unreachable(String),
    #[error("a table is missing from the store; run `paceline setup`")]
    MissingTable,
    #[error("the AWS credentials for the store {0}")]
    Credentials(String),
    #[error("the store is throttling requests: {0}")]
    Throttled(String),
    /// Any other refusal that is not about the request itself, such as denied access or a full disk.
    #[error("the store refused: {0}")]
    Refused(String),
    /// The store will never take this request, for instance because the item is too large.
    #[error("the store rejected the request as invalid: {0}")]
    Invalid(String),
    #[error("cannot use a stored record: {0}")]
    Format(String),
}

impl StoreError {
    /// Whether the same request can succeed once the store has recovered, or an operator has fixed its set-up.
    pub fn is_transient(&self) -> bool {
        !matches!(self, Self::Invalid(_) | Self::Format(_))
    }

    /// The meaning of one of DynamoDB's error codes. An unknown one counts as transient, since waiting loses nothing.
    pub(crate) fn from_code(code: &str, message: &str) -> Self {
        let said = text::excerpt(&format!("{code}: {message}"), 500);
        match code {
            "ResourceNotFoundException" => Self::MissingTable,
            "ProvisionedThroughputExceededException" | "RequestLimitExceeded" | "ThrottlingException" => {
                Self::Throttled(said)
            }
            "ItemCollectionSizeLimitExceededException" | "SerializationException" | "ValidationException" => {
                Self::Invalid(said)
            }
            "ExpiredTokenException"
            | "IncompleteSignatureException"
            | "InvalidSignatureException"
            | "MissingAuthenticationTokenException"
            | "UnrecognizedClientException" => Self::Credentials(format!("were refused: {said}")),
            _ => Self::Refused(said),
        }
    }
}

impl<E: ProvideErrorMetadata + Error + 'static, R: std::fmt::Debug> From<SdkError<E, R>> for StoreError {
    fn from(error: SdkError<E, R>) -> Self {
        let mut causes = std::iter::successors(error.source(), |&cause| cause.source());
        if let Some(unavailable) = causes.find_map(|cause| cause.downcast_ref::<Unavailable>()) {
            return unavailable.clone().into();
        }
        match error.code() {
            Some(code) => Self::from_code(code, error.message().unwrap_or_default()),
            None if matches!(error, SdkError::ServiceError(_)) => {
                Self::Unreachable("something answered, but not as DynamoDB does".into())
            }
            None => Self::Unreachable(text::excerpt(&text::causes(&error), 400)),
        }
    }
}

impl From<Unavailable> for StoreError {
    fn from(error: Unavailable) -> Self {
        Self::Credentials(format!("cannot be loaded: {error}"))
    }
}

impl From<serde_dynamo::Error> for StoreError {
    fn from(error: serde_dynamo::Error) -> Self {
        Self::Format(error.to_string())
    }
}

impl From<aws_sdk_dynamodb::error::BuildError> for StoreError {
    fn from(error: aws_sdk_dynamodb::error::BuildError) -> Self {
        Self::Format(error.to_string())
    }
}
