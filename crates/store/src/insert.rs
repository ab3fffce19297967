//! Adding an item to the metrics table, unless its key is there already.

use aws_sdk_dynamodb::{
    config::http::HttpResponse, operation::put_item::PutItemError, types::ReturnValuesOnConditionCheckFailure,
};
use serde::{Deserialize, Serialize};

use crate::{Item, Result, Store, StoreError};

const IS_ABSENT: &str = "attribute_not_exists(metricName) AND attribute_not_exists(slotTime)";

#[derive(Debug, PartialEq)]
pub enum Insertion<T = Item> {
    Stored,
    /// This was there already, and has been left alone.
    Present(T),
}

impl Store {
    pub async fn insert(&self, item: impl Fn() -> Item) -> Result<Insertion> {
        self.with_backoff(|| async {
            match self.insert_directly(&item).await {
                Some(result) => result,
                // The AWS client's future is large, and seldom needed.
                None => Box::pin(self.insert_by_client(item())).await,
            }
        })
        .await
    }

    async fn insert_directly(&self, item: impl FnOnce() -> Item) -> Option<Result<Insertion>> {
        #[derive(Serialize)]
        #[serde(rename_all = "PascalCase")]
        struct Put<'a> {
            table_name: &'a str,
            item: serde_dynamo::Item,
            condition_expression: &'a str,
            return_values_on_condition_check_failure: &'a str,
        }
        #[derive(Deserialize)]
        #[serde(rename_all = "PascalCase")]
        struct Answer {
            item: Option<serde_dynamo::Item>,
        }

        let body = || {
            serde_json::to_vec(&Put {
                table_name: &self.metrics_table,
                item: item().into(),
                condition_expression: IS_ABSENT,
                return_values_on_condition_check_failure: "ALL_OLD",
            })
        };
        let read = |reply: &HttpResponse| {
            // Read even on success, or a proxy's page with status 200 would pass for a write.
            let Answer { item } = serde_json::from_slice(reply.body().bytes()?).ok()?;
            let present = || Insertion::Present(item.map(Item::from).unwrap_or_default());
            Some(if reply.status().is_success() { Insertion::Stored } else { present() })
        };
        self.direct_put.put(body, read, self.env.system_time()).await
    }

    async fn insert_by_client(&self, item: Item) -> Result<Insertion> {
        let put = self.client.put_item().table_name(&*self.metrics_table).set_item(Some(item));
        let put = put
            .condition_expression(IS_ABSENT)
            .return_values_on_condition_check_failure(ReturnValuesOnConditionCheckFailure::AllOld);
        let capture = self.direct_put.capture();
        let result = match put.customize().interceptor(capture.clone()).send().await {
            Ok(_) => Ok(Insertion::Stored),
            Err(error) => match error.as_service_error() {
                Some(PutItemError::ConditionalCheckFailedException(failed)) => {
                    Ok(Insertion::Present(failed.item.clone().unwrap_or_default()))
                }
                _ => Err(error.into()),
            },
        };
        if matches!(result, Ok(_) | Err(StoreError::Throttled(_))) {
            self.direct_put.adopt(capture).await;
        }
        result
    }
}
