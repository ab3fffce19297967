//! The API's users: operators who ask for history, and each tenant's readers.

use std::{collections::BTreeSet, time::Duration};

use fastrand::Rng;
use serde_json::{Value, json};

use super::{Reading, Subject, Tenant, Trial};
use crate::world::{Point, Reply};

impl Trial<'_> {
    /// Keeps a tenant supplied with backfill. It lies before the series' start, where the audit does not look.
    pub(super) async fn ask_for_backfills(self, tenant: &Tenant) {
        let (mut to, mut unstored, mut writes_seen) = (self.plan.start, BTreeSet::new(), 0);
        for (number, series) in tenant.series.iter().cycle().enumerate() {
            if tenant.backfill == 0 || !self.next_turn().await {
                return;
            }
            let writes = {
                let history = self.world.history();
                for write in history.writes[writes_seen..].iter().filter(|write| write.is_point()) {
                    let (metric, slot, _) = Point::of(&write.item);
                    unstored.remove(&(metric.to_owned(), slot));
                }
                history.writes.len()
            };
            writes_seen = writes;
            if unstored.len() > 2 * tenant.backfill as usize {
                continue;
            }
            let (from, id) =
                (to - self.plan.slot * tenant.backfill, format!("backfill-{}-{number}", tenant.name));
            let path = format!("/v1/tenants/{}/series/{series}/backfill", tenant.name);
            let slots = (0..tenant.backfill).map(|index| from + self.plan.slot * index);
            match tenant.by_hand {
                true => {
                    self.world.publish_by_hand(&tenant.backfill_queue(), series, &id, slots.clone()).await
                }
                false => self.insist(&id, &path, &json!({"from": from, "to": to})).await,
            }
            for start in slots {
                let slot = (format!("{}#{series}", tenant.name), start);
                unstored.insert(slot.clone());
                self.notes.borrow_mut().backfilled.insert(slot, id.clone());
            }
            to = from;
        }
    }

    /// Repeats a request until it is accepted, as a client must after a 503 or a broken connection.
    pub(super) async fn insist(self, id: &str, path: &str, body: &Value) {
        for _ in 0..600 {
            match self.world.post_as(id, path, body).await {
                Some(Reply { status: 200..300, .. }) => return,
                None | Some(Reply { status: 429 | 503, .. }) => {
                    tokio::time::sleep(Duration::from_secs(1)).await
                }
                Some(refusal) => panic!("{path} refused {body}: {refusal:?}"),
            }
        }
        panic!("{path} never accepted {body}");
    }

    /// Reads boards, series and status with the tenants' own tokens, and with each other's.
    pub(super) async fn read(self, mut random: Rng) {
        let tenants = &self.plan.tenants;
        let collectors: Vec<_> = tenants.iter().filter(|tenant| !tenant.series.is_empty()).collect();
        while self.next_turn().await {
            let tenant = *random.choice(&collectors).expect("some tenant has series");
            let others: Vec<_> = tenants.iter().filter(|other| other.name != tenant.name).collect();
            let stranger = random.choice(others).expect("there are two tenants");
            let mut asks = vec![
                (tenant, tenant, Subject::Status),
                (tenant, tenant, Subject::Series),
                (stranger, tenant, Subject::Series),
            ];
            asks.extend(self.plan.offices().map(|office| (office, office, self.board())));
            for (reader, tenant, subject) in asks {
                let reading = self.ask(reader, tenant, subject).await;
                self.notes.borrow_mut().readings.extend(reading);
            }
        }
    }

    pub(super) async fn take_last_look(self) {
        let (dead_letters, mut boards, mut traces) =
            (self.world.dead_letters().await, Vec::new(), Vec::new());
        for office in self.plan.offices() {
            boards.push(self.ask(office, office, self.board()).await.expect("the API is up"));
        }
        for tenant in self.plan.tenants.iter().filter(|tenant| tenant.backfill > 0 && !tenant.by_hand) {
            let id = format!("backfill-{}-0", tenant.name);
            traces.push((id.clone(), self.world.get(&format!("/v1/trace/{id}")).await));
        }
        let notes = &mut *self.notes.borrow_mut();
        (notes.dead_letters, notes.last_boards, notes.traces) = (dead_letters, boards, traces);
    }

    /// Well inside the board's days, whatever the hour.
    fn board(self) -> Subject {
        let now = self.world.now();
        Subject::Board(now - Duration::from_hours(12), now + Duration::from_hours(6 * 24))
    }

    async fn ask(self, reader: &Tenant, tenant: &Tenant, subject: Subject) -> Option<Reading> {
        let (name, asked) = (tenant.name, self.world.now());
        let path = match subject {
            Subject::Status => "/v1/status".to_owned(),
            Subject::Series => {
                let from = asked - self.plan.slot * 10;
                format!("/v1/tenants/{name}/series/{}?from={from:.0}&to={asked:.0}", tenant.series[0])
            }
            Subject::Board(from, to) => format!("/v1/tenants/{name}/bookings?from={from}&to={to}"),
        };
        let reply = self.world.get_as(&reader.token(), &path).await?;
        Some(Reading { asked, answered: self.world.now(), reader: reader.name, tenant: name, subject, reply })
    }
}
