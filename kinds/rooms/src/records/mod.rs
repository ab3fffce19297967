//! What rooms keep in the store: a module for each record, with its type, keys, version and queries.

pub mod bookings;
pub mod links;
pub mod rooms;
pub mod subscriptions;

use std::ops::Deref;

use paceline_messages::TenantId;
use paceline_store::{Store, state::Key};

/// The store with this kind's queries.
#[derive(Clone, Copy)]
pub struct Records<'a>(&'a Store);

impl Deref for Records<'_> {
    type Target = Store;

    fn deref(&self) -> &Store {
        self.0
    }
}

pub trait StoreRecords {
    fn records(&self) -> Records<'_>;
}

impl StoreRecords for Store {
    fn records(&self) -> Records<'_> {
        Records(self)
    }
}

/// A key in the partition that holds all of a tenant's rooms, bookings and visitors. It is apart from the
/// tenant's other state, so that writing large calendars cannot slow its budgets down.
fn key(tenant: &TenantId, sk: impl Into<String>) -> Key {
    Key::new(format!("rooms#{tenant}"), sk)
}
