//! Sets the process's clock by the `Date` header of the store's reply.

use aws_sdk_dynamodb::{
    config::{
        ConfigBag, Intercept, RuntimeComponents, interceptors::BeforeDeserializationInterceptorContextRef,
    },
    error::BoxError,
};
use jiff::Timestamp;
use paceline_env::Env;

/// An interceptor for one request that is about to be sent.
#[derive(Debug)]
pub(crate) struct ReadDate {
    env: Env,
    sent: Timestamp,
}

impl ReadDate {
    pub fn new(env: &Env) -> Self {
        Self { env: env.clone(), sent: env.now() }
    }
}

impl Intercept for ReadDate {
    fn name(&self) -> &'static str {
        "date"
    }

    fn read_after_transmit(
        &self,
        context: &BeforeDeserializationInterceptorContextRef<'_>,
        _: &RuntimeComponents,
        _: &mut ConfigBag,
    ) -> Result<(), BoxError> {
        let date =
            context.response().headers().get("date").and_then(|date| httpdate::parse_http_date(date).ok());
        if let Some(date) = date.and_then(|date| Timestamp::try_from(date).ok()) {
            self.env.correct_clock(self.sent, date);
        }
        Ok(())
    }
}
