//! Logs and counts the records that a listing has had to skip.

use std::collections::BTreeSet;

use parking_lot::Mutex;

use crate::StoreError;

/// How many records are remembered as logged. Listings are polled, and would otherwise repeat the line each time.
const REMEMBERED: usize = 1000;

pub(crate) struct Unreadable {
    logged: Mutex<BTreeSet<(String, String)>>,
    met: metrics::Counter,
}

impl Unreadable {
    pub fn new() -> Self {
        Self { logged: Mutex::default(), met: metrics::counter!("paceline_store_unreadable_records_total") }
    }

    pub fn report(&self, pk: &str, sk: &str, error: &StoreError) {
        self.met.increment(1);
        let mut logged = self.logged.lock();
        if logged.len() == REMEMBERED {
            logged.clear();
        }
        if logged.insert((pk.into(), sk.into())) {
            tracing::error!(pk, sk, %error, "passing over an unreadable record");
        }
    }
}
