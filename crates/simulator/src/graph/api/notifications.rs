//! What Graph sends to subscribers: the handshake, bursts of change notifications, and lifecycle events.

use std::time::Duration;

use anyhow::{Result, ensure};
use paceline_env::Http;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::time::Instant;
use url::{Host, Url};

use super::Subscription;
use crate::graph::exchange::{Change, IdFormat};
use crate::graph::{Delivery, Directory};

const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(10);
const DELIVERY_TIMEOUT: Duration = Duration::from_secs(3);
/// Graph keeps trying for hours. This gives up after half a minute.
const RETRY_SECONDS: [u64; 6] = [0, 1, 2, 4, 8, 16];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Lifecycle {
    ReauthorizationRequired,
    /// The subscription is deleted as well.
    SubscriptionRemoved,
    Missed,
}

/// Has the receiver prove that it wants notifications. Graph insists on HTTPS; the simulator takes no
/// credentials, so it insists on loopback instead and cannot be made to call anyone else.
pub async fn handshake(http: &Http, url: &str) -> Result<()> {
    let mut url = Url::parse(url)?;
    let loopback = match url.host() {
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        host => host == Some(Host::Domain("localhost")),
    };
    ensure!(loopback, "the simulator notifies only loopback addresses");
    let token = format!(
        "Validation: Testing client application reachability & more. Request-Id: {}",
        http.env.uuid()
    );
    url.query_pairs_mut().append_pair("validationToken", &token);
    let request = http.post(url).header("content-type", "text/plain; charset=utf-8").body("");
    let response = http.send(request.timeout(HANDSHAKE_TIMEOUT)).await?;
    ensure!(response.status() == 200, "the endpoint answered {}, not 200", response.status());
    let plain =
        response.headers().get("content-type").is_some_and(|kind| kind.as_bytes().starts_with(b"text/plain"));
    ensure!(
        plain && response.text().await? == token,
        "the endpoint did not answer with the token as plain text"
    );
    Ok(())
}

impl Directory {
    /// Tells a mailbox's subscribers of an event in their subscription's life.
    pub fn send_lifecycle(&self, mailbox: &str, event: Lifecycle) {
        for subscription in self.subscribers(mailbox) {
            if event == Lifecycle::SubscriptionRemoved {
                self.state().subscriptions.retain(|each| each.id != subscription.id);
            }
            if let Some(url) = &subscription.lifecycle_notification_url {
                self.post(&subscription, url, json!({"lifecycleEvent": event}));
            }
        }
    }

    pub(in crate::graph) fn notify(&self, changes: &[Change]) {
        for change in changes {
            if self.state().frontend(&change.mailbox).quirks.silent {
                continue;
            }
            // A room's booking assistant touches an item several times, and each touch is notified.
            let echoes = if change.kind == "created" { 3 } else { 2 };
            let id = change.item.spell(IdFormat::Rest);
            let resource = format!("Users/{}/Events/{id}", change.item.mailbox);
            let data = json!({"@odata.type": "#Microsoft.Graph.Event", "@odata.id": resource, "id": id});
            for subscription in self.subscribers(&change.mailbox) {
                let kinds = [change.kind].into_iter().chain(std::iter::repeat_n("updated", echoes));
                for kind in kinds.filter(|kind| subscription.change_type.contains(kind)) {
                    let notification =
                        json!({"changeType": kind, "resource": resource, "resourceData": data});
                    self.post(&subscription, &subscription.notification_url, notification);
                }
            }
        }
    }

    fn subscribers(&self, mailbox: &str) -> Vec<Subscription> {
        let now = self.now();
        let live = |each: &&Subscription| {
            each.mailbox.eq_ignore_ascii_case(mailbox) && each.expiration_date_time > now
        };
        self.state().subscriptions.iter().filter(live).cloned().collect()
    }

    fn post(&self, subscription: &Subscription, url: &str, mut notification: Value) {
        let Some((runtime, http)) = subscription.sender.clone() else { return };
        notification["subscriptionId"] = json!(subscription.id);
        notification["subscriptionExpirationDateTime"] = json!(subscription.expiration_date_time);
        notification["clientState"] = json!(subscription.client_state);
        notification["tenantId"] = json!(self.id);
        let body = json!({"value": [notification]});
        let (directory, url, mailbox) = (self.clone(), url.to_owned(), subscription.mailbox.clone());
        let _runtime = runtime.enter();
        self.env.spawn(async move {
            for wait in RETRY_SECONDS {
                tokio::time::sleep(Duration::from_secs(wait)).await;
                let sent = Instant::now();
                let response = http.send(http.post(&url).json(&body).timeout(DELIVERY_TIMEOUT)).await;
                let status = response.ok().map(|response| response.status().as_u16());
                directory.state().deliveries.push(Delivery {
                    mailbox: mailbox.clone(),
                    status,
                    took: sent.elapsed(),
                });
                if matches!(status, Some(200..300)) {
                    break;
                }
            }
        });
    }
}
