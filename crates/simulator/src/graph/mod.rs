//! A stand-in for Microsoft Graph and its sign-in service, as awkward as the real ones.
//!
//! | Folder | Job |
//! |---|---|
//! | `exchange` | The state: meetings, and each mailbox's own copy of them |
//! | `api` | Graph's HTTP surface over that state, under `/graph/v1.0` |
//! | `entra` | Sign-in, OpenID discovery and users' tokens, under `/login` |
//! | `outlook` | A stand-in for Office.js, on which the add-in runs without Outlook |
//!
//! Tests steer it through a [`Directory`], and people through `/_sim/graph`. It shares no model with the Graph
//! client, so that a misreading of the wire format has to be made twice to go unnoticed.

mod api;
mod control;
mod directory;
mod entra;
mod exchange;
mod faults;
mod log;
mod office;
mod outlook;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::sync::Arc;

use axum::Router;
use jiff::tz::TimeZone;
use paceline_env::Env;
use parking_lot::RwLock;

pub use api::{Lifecycle, Subscription};
pub use directory::{Directory, Hold};
pub use entra::{Signature, UserToken};
pub use exchange::{Booking, Edit, ItemIds, MeetingId, NewMeeting, Recurrence, Room, Stage};
pub use faults::{Fault, Quirks, SeriesLayout};
pub use log::{Call, Delivery, Logged, Round, SignIn};
pub use office::{Office, Visit};

/// Any number of Microsoft 365 directories. Clones share their state.
#[derive(Clone)]
pub struct GraphSimulator {
    env: Env,
    directories: Arc<RwLock<BTreeMap<String, Directory>>>,
}

impl GraphSimulator {
    pub fn new(env: &Env) -> Self {
        Self { env: env.clone(), directories: Arc::default() }
    }

    /// Serves `/graph/v1.0`, `/login` and `/_sim/graph`.
    pub fn router(&self) -> Router {
        api::routes().merge(entra::routes()).merge(control::routes()).with_state(self.clone())
    }

    /// Makes an empty directory whose people work in `zone`, replacing any of that name. Its IDs and
    /// credentials follow from the name.
    pub fn add_directory(&self, name: &str, zone: TimeZone) -> Directory {
        let directory = Directory::new(&self.env, name, zone);
        self.directories.write().insert(directory.id.clone(), directory.clone());
        directory
    }

    /// Finds a directory by its ID or its name.
    pub fn directory(&self, key: &str) -> Option<Directory> {
        let directories = self.directories.read();
        directories.get(key).or_else(|| directories.values().find(|each| each.name == key)).cloned()
    }

    fn directories(&self) -> Vec<Directory> {
        self.directories.read().values().cloned().collect()
    }
}

/// A GUID that is the same on every run.
fn stable_guid(of: &str) -> uuid::Uuid {
    uuid::Uuid::new_v5(&uuid::Uuid::NAMESPACE_OID, of.as_bytes())
}

/// The scheme and host by which the caller reached us, for the links that we hand back.
fn origin(headers: &axum::http::HeaderMap) -> String {
    let host = headers.get("host").and_then(|host| host.to_str().ok());
    format!("http://{}", host.unwrap_or("localhost"))
}
