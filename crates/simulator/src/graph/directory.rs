//! The handle by which a test steers one directory: its rooms, meetings and faults, and what it was asked.

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::{Result, ensure};
use jiff::Timestamp;
use jiff::tz::TimeZone;
use paceline_env::Env;
use parking_lot::{Mutex, MutexGuard};
use serde_json::Value;
use tokio_util::sync::{CancellationToken, DropGuard};

use super::api::{Frontend, Subscription};
use super::entra::Grants;
use super::exchange::{Exchange, ItemId, Mailbox, Window};
use super::log::{self, Ring};
use super::{Booking, Delivery, Edit, Fault, ItemIds, Logged, MeetingId, NewMeeting, Quirks, Room, Round};
use super::{Call, stable_guid};

/// One Microsoft 365 organisation, with one app registration. Clones share their state.
#[derive(Clone)]
pub struct Directory {
    pub name: String,
    pub id: String,
    pub client_id: String,
    pub client_secret: String,
    pub(super) env: Env,
    state: Arc<Mutex<State>>,
}

pub(super) struct State {
    pub exchange: Exchange,
    frontends: HashMap<String, Frontend>,
    pub subscriptions: Vec<Subscription>,
    pub grants: Grants,
    faults: Vec<Fault>,
    pub calls: Ring<Logged>,
    pub deliveries: Ring<Delivery>,
}

impl State {
    pub fn frontend(&mut self, address: &str) -> &mut Frontend {
        self.frontends.entry(address.to_lowercase()).or_default()
    }

    pub fn open(&mut self, address: &str) -> Option<(&mut Mailbox, &mut Frontend)> {
        let mailbox = self.exchange.mailbox(address)?;
        let frontend = self.frontends.entry(mailbox.address.clone()).or_default();
        Some((mailbox, frontend))
    }

    /// The first fault that fails this call.
    pub fn fault(&mut self, call: Call, mailbox: Option<&str>) -> Option<Fault> {
        self.faults.iter_mut().find_map(|fault| fault.strikes(call, mailbox).then(|| fault.clone()))
    }
}

/// Keeps a mailbox's replies back until it is dropped.
#[must_use = "dropping it lets the replies go"]
pub struct Hold {
    _release: DropGuard,
}

impl Directory {
    pub(super) fn new(env: &Env, name: &str, zone: TimeZone) -> Self {
        let state = State {
            exchange: Exchange::new(zone),
            frontends: HashMap::new(),
            subscriptions: Vec::new(),
            grants: Grants::default(),
            faults: Vec::new(),
            calls: Ring::default(),
            deliveries: Ring::default(),
        };
        Self {
            name: name.to_owned(),
            id: stable_guid(&format!("directory {name}")).to_string(),
            client_id: stable_guid(&format!("client {name}")).to_string(),
            // It guards nothing, but has to be form-encoded like a real one.
            client_secret: format!("simulated+{name}/secret&="),
            env: env.clone(),
            state: Arc::new(Mutex::new(state)),
        }
    }

    pub(super) fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock()
    }

    pub(super) fn now(&self) -> Timestamp {
        self.env.uncorrected_now()
    }

    /// Adds a room with an empty calendar.
    pub fn add_room(&self, room: Room) {
        self.state().exchange.add(Mailbox::for_room(room));
    }

    pub fn remove_mailbox(&self, address: &str) {
        self.state().exchange.remove(address);
        self.lose_delta_tokens(address);
    }

    pub fn rooms(&self) -> Vec<Room> {
        self.state().exchange.mailboxes().filter_map(|mailbox| mailbox.room.clone()).collect()
    }

    /// The object ID that addresses a mailbox as well as its address does.
    pub fn user_id(&self, address: &str) -> String {
        Mailbox::user_id(address).to_string()
    }

    pub fn book(&self, meeting: NewMeeting) -> Result<MeetingId> {
        let (id, changes) = self.state().exchange.book(meeting, self.now())?;
        self.notify(&changes);
        Ok(id)
    }

    pub fn edit(&self, meeting: MeetingId, edit: Edit) -> Result<()> {
        let changes = self.state().exchange.edit(meeting, edit, self.now())?;
        self.notify(&changes);
        Ok(())
    }

    /// The IDs of the organizer's copy, or of one of its occurrences: what an add-in would be given.
    pub fn item(&self, meeting: MeetingId, occurrence: Option<u16>) -> Result<ItemIds> {
        let organizer = self.state().exchange.meeting(meeting)?.organizer.clone();
        self.item_in(&organizer, meeting, occurrence)
    }

    /// The IDs of the copy in some other mailbox, such as a room's.
    pub fn item_in(&self, mailbox: &str, meeting: MeetingId, occurrence: Option<u16>) -> Result<ItemIds> {
        let state = self.state();
        let meeting = state.exchange.meeting(meeting)?;
        ensure!(occurrence.is_none_or(|index| meeting.occurrence(index).is_some()), "no such occurrence");
        Ok(ItemId::of(Mailbox::user_id(mailbox), meeting, occurrence).spellings())
    }

    /// What occupies a room in `[from, to)`, by start, without cancelled meetings.
    pub fn bookings(&self, room: &str, from: Timestamp, to: Timestamp) -> Vec<Booking> {
        let mut state = self.state();
        state.exchange.mailbox(room).map(|mailbox| mailbox.bookings(Window { from, to })).unwrap_or_default()
    }

    /// The open extensions on a mailbox's copy of a meeting, and on its occurrences.
    pub fn extensions(&self, mailbox: &str, meeting: MeetingId) -> Vec<Value> {
        let mut state = self.state();
        let item = state.exchange.mailbox(mailbox).and_then(|mailbox| mailbox.items.get(&meeting));
        item.map(|item| item.extensions.values().cloned().collect()).unwrap_or_default()
    }

    /// Adds a fault. Where several match a call, the oldest strikes.
    pub fn fail(&self, fault: Fault) {
        self.state().faults.push(fault);
    }

    pub fn clear_faults(&self) {
        self.state().faults.clear();
    }

    /// Removes the faults that name this mailbox.
    pub fn clear_faults_of(&self, mailbox: &str) {
        self.state().faults.retain(|fault| !fault.is_for(mailbox));
    }

    pub fn set_quirks(&self, mailbox: &str, quirks: Quirks) {
        self.state().frontend(mailbox).quirks = quirks;
    }

    /// Evicts every next link and delta link of a mailbox, so that each answers 410.
    pub fn lose_delta_tokens(&self, mailbox: &str) {
        self.state().frontend(mailbox).syncs.forget();
    }

    /// Stops a client mid-round. Replies are made as usual, so they are out of date by the time they leave.
    pub fn hold(&self, mailbox: &str) -> Hold {
        let release = CancellationToken::new();
        self.state().frontend(mailbox).hold = Some(release.clone());
        Hold { _release: release.drop_guard() }
    }

    /// The recent calls that carried one of this directory's tokens, oldest first.
    pub fn calls(&self) -> Vec<Logged> {
        self.state().calls.iter().cloned().collect()
    }

    pub fn calls_to(&self, mailbox: &str) -> Vec<Logged> {
        let mailbox = Some(mailbox.to_lowercase());
        self.state().calls.iter().filter(|call| call.mailbox == mailbox).cloned().collect()
    }

    /// A mailbox's recent delta rounds, in the order in which they began.
    pub fn rounds(&self, mailbox: &str) -> Vec<Round> {
        log::rounds(self.calls_to(mailbox).iter())
    }

    pub fn deliveries(&self) -> Vec<Delivery> {
        self.state().deliveries.iter().cloned().collect()
    }
}
