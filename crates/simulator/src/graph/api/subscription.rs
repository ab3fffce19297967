//! One subscription to a mailbox's changes.

use jiff::Timestamp;
use paceline_env::Http;
use serde::{Deserialize, Serialize};
use tokio::runtime::Handle;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Subscription {
    #[serde(skip_deserializing)]
    pub id: String,
    pub resource: String,
    pub change_type: String,
    pub notification_url: String,
    pub lifecycle_notification_url: Option<String>,
    pub client_state: Option<String>,
    pub expiration_date_time: Timestamp,
    #[serde(skip)]
    pub mailbox: String,
    /// How often it was renewed or reauthorized.
    #[serde(skip)]
    pub renewals: u32,
    /// Notifications are sent from here, since a calendar may be edited from any thread.
    #[serde(skip)]
    pub(super) sender: Option<(Handle, Http)>,
}
