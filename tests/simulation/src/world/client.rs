//! The API as its users call it, and the jobs that they publish by hand.

use std::time::Duration;

use jiff::Timestamp;
use paceline_broker::{Broker, Message};
use paceline_env::Transport;
use paceline_messages::Headers;
use reqwest::{Method, RequestBuilder};
use serde_json::{Value, json};

use super::{API, World, network::Network};

/// The operator's token. A config must list it.
pub const OPERATOR: &str = "token-of-the-operator";

const TIMEOUT: Duration = Duration::from_secs(30);

#[derive(Debug, Clone)]
pub struct Reply {
    pub status: u16,
    pub body: Value,
}

impl World {
    /// `None` if no answer came.
    pub async fn get_as(&'static self, token: &str, path: &str) -> Option<Reply> {
        self.send(self.request(Method::GET, token, path)).await
    }

    /// As the operator, under the correlation ID `id`.
    pub async fn post_as(&'static self, id: &str, path: &str, body: &Value) -> Option<Reply> {
        self.send(self.request(Method::POST, OPERATOR, path).header("x-correlation-id", id).json(body)).await
    }

    /// As the operator, on a fleet that must be able to answer.
    pub async fn get(&'static self, path: &str) -> Value {
        succeeded(path, self.get_as(OPERATOR, path).await)
    }

    /// Likewise.
    pub async fn post(&'static self, path: &str, body: Value) -> Value {
        succeeded(path, self.send(self.request(Method::POST, OPERATOR, path).json(&body)).await)
    }

    /// Every dead letter that the API lists.
    pub async fn dead_letters(&'static self) -> Vec<Value> {
        let (mut letters, mut query) = (Vec::new(), String::new());
        loop {
            let page = self.get(&format!("/v1/dead{query}")).await;
            letters.extend(page["letters"].as_array().expect("a page has letters").iter().cloned());
            let Some(next) = page["next"].as_str() else { return letters };
            query = format!(
                "?after={}",
                percent_encoding::utf8_percent_encode(next, percent_encoding::NON_ALPHANUMERIC)
            );
        }
    }

    /// Publishes jobs for a series' slots straight to the broker, so that nothing else knows of them.
    pub async fn publish_by_hand(
        &self,
        queue: &str,
        series: &str,
        id: &str,
        slots: impl IntoIterator<Item = Timestamp>,
    ) {
        let (tenant, _) = queue.split_once('.').expect("a queue has a tenant");
        let message = |slot| {
            let job = json!({"type": "collect_slot", "tenant": tenant, "series": series, "slot": slot, "correlation_id": id});
            Message { body: job.to_string().into(), headers: Headers::default() }
        };
        let (queue, jobs) =
            (queue.parse().expect("it is a queue"), Vec::from_iter(slots.into_iter().map(message)));
        self.broker.publish(&queue, &jobs).await.expect("the broker itself never fails");
    }

    fn request(&self, method: Method, token: &str, path: &str) -> RequestBuilder {
        self.client.request(method, format!("{API}{path}")).bearer_auth(token).timeout(TIMEOUT)
    }

    async fn send(&'static self, request: RequestBuilder) -> Option<Reply> {
        let network = Network { world: self, process: "user" };
        let reply = network.send(request.build().expect("the request is sound")).await.ok()?;
        Some(Reply {
            status: reply.status().as_u16(),
            body: reply.json().await.expect("the API answers in JSON"),
        })
    }
}

fn succeeded(path: &str, reply: Option<Reply>) -> Value {
    match reply {
        Some(Reply { status: 200..300, body }) => body,
        other => panic!("{path} gave {other:?}"),
    }
}
