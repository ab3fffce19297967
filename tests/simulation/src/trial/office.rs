//! One tenant's staff: they book, move and cancel meetings, and link visitors to them.

use std::{collections::BTreeMap, time::Duration};

use fastrand::Rng;
use jiff::{Timestamp, ToSpan};
use paceline_simulator::graph::{Directory, Edit, MeetingId, NewMeeting, Room};
use serde_json::json;

use super::{Link, Tenant, Trial};

const HOUR: Duration = Duration::from_hours(1);
/// The calendars' truth is noted up to this far from the present.
const HORIZON: Duration = Duration::from_hours(30 * 24);

pub struct Office<'a> {
    trial: Trial<'a>,
    tenant: &'a Tenant,
    directory: Directory,
    organizer: String,
    random: Rng,
    /// The meetings that may still be changed, with their starts.
    upcoming: BTreeMap<MeetingId, Timestamp>,
}

impl<'a> Office<'a> {
    /// Begins with series that keep their local time when the clocks change, and a meeting that is under way.
    pub(super) fn open(trial: Trial<'a>, tenant: &'a Tenant, random: Rng) -> Self {
        let (directory, organizer) =
            (tenant.directory(trial.world), format!("organizer@{}.example", tenant.name));
        let (rooms, now) = (tenant.rooms(), trial.world.now());
        rooms.iter().for_each(|room| directory.add_room(Room::new(room, room)));
        let (zone, date) = (trial.plan.zone(), trial.plan.zone().to_datetime(now).date());
        let [today, tomorrow] =
            [date, date + 1.day()].map(|day| zone.to_timestamp(day.into()).expect("the day has a midnight"));
        for meeting in [
            NewMeeting::new(&organizer, &rooms[0], today + HOUR * 9, today + HOUR * 10).repeating(1, 20),
            NewMeeting::new(&organizer, &rooms[0], today, tomorrow).all_day().repeating(3, 6),
            NewMeeting::new(&organizer, &rooms[rooms.len() - 1], now - HOUR, now + HOUR * 24),
        ] {
            directory.book(meeting).expect("the meeting is sound");
        }
        let office = Self { trial, tenant, directory, organizer, random, upcoming: BTreeMap::new() };
        office.note_calendars();
        office
    }

    pub async fn work(mut self) {
        while self.trial.next_turn().await {
            let soon = self.trial.world.now() + HOUR;
            self.upcoming.retain(|_, start| *start > soon);
            let meeting = self.random.choice(self.upcoming.keys()).copied();
            match meeting.zip(Some(self.random.u8(..4))) {
                Some((meeting, 0)) => self.link(meeting).await,
                Some((meeting, 1 | 2)) => self.edit(meeting),
                _ => self.book(),
            }
        }
    }

    fn book(&mut self) {
        let start = self.some_time();
        let mut meeting = NewMeeting::new(&self.organizer, "", start, start + HOUR);
        meeting.rooms = self.some_rooms();
        if self.random.u8(..4) == 0 {
            meeting = meeting.repeating(1, 3);
        }
        self.upcoming.insert(self.directory.book(meeting).expect("the meeting is sound"), start);
        self.note_calendars();
    }

    fn edit(&mut self, meeting: MeetingId) {
        // A link to a meeting that has gone would stay pending for a day.
        let is_ours = |link: &Link| link.tenant == self.tenant.name && link.meeting == meeting;
        let has_visitors = self.trial.notes.borrow().links.iter().any(is_ours);
        let edit = match self.random.u8(..if has_visitors { 2 } else { 4 }) {
            0 => {
                let start = self.some_time();
                self.upcoming.insert(meeting, start);
                Edit::Move { start, end: start + HOUR }
            }
            1 => Edit::SetRooms { rooms: self.some_rooms() },
            ending => {
                self.upcoming.remove(&meeting);
                if ending == 2 { Edit::Cancel } else { Edit::Delete }
            }
        };
        self.directory.edit(meeting, edit).expect("the edit is sound");
        self.note_calendars();
    }

    async fn link(&self, meeting: MeetingId) {
        let tenant = self.tenant.name;
        let number = self.trial.notes.borrow().links.iter().filter(|link| link.tenant == tenant).count();
        let (visitor, correlation_id) = (format!("{tenant}-{number}"), format!("link-{tenant}-{number}"));
        let item = self.directory.item(meeting, None).expect("the meeting exists").ews;
        let body =
            json!({"tenant": tenant, "organizer": self.organizer, "ewsItemId": item, "visitorId": visitor});
        self.trial.insist(&correlation_id, "/link", &body).await;
        self.trial.notes.borrow_mut().links.push(Link { tenant, meeting, visitor, correlation_id });
    }

    fn some_rooms(&mut self) -> Vec<String> {
        let count = 1 + usize::from(self.random.u8(..3) == 0);
        self.random.choose_multiple(self.tenant.rooms(), count)
    }

    fn some_time(&mut self) -> Timestamp {
        let hour = self.trial.world.now().as_second() / 3600 + self.random.i64(3..72);
        Timestamp::from_second(hour * 3600).expect("it is a time")
    }

    fn note_calendars(&self) {
        let (now, mut notes) = (self.trial.world.now(), self.trial.notes.borrow_mut());
        for room in self.tenant.rooms() {
            let bookings = self.directory.bookings(&room, now - HORIZON, now + HORIZON);
            notes.calendars.entry(room).or_default().push((now, bookings));
        }
    }
}
