//! One trial: the fleet at work for its users, then faults, then time to finish unaided, and the verdict.

mod faults;
mod holes;
mod office;
mod plan;
mod users;

use std::{
    cell::RefCell,
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use fastrand::Rng;
use futures::future::join_all;
use jiff::Timestamp;
use paceline_simulator::graph::{Booking, MeetingId};
use serde_json::Value;
use tokio_util::sync::CancellationToken;

pub use self::plan::{BURST, Plan, SETTLE, Tenant};
use self::{faults::Saboteur, office::Office};
use crate::{
    judges::{self, Evidence},
    world::{Reply, World},
};

/// How long the fleet has to finish its work after the last fault. A circuit whose jobs were lost is taken for open
/// for six minutes.
const PATIENCE: Duration = Duration::from_mins(8);
/// The count of an item that is put in the way of a live slot. No true one is as high.
pub const PLANTED: &str = "999";

/// A metric's name, and the start of one of its slots.
pub type Slot = (String, Timestamp);

/// What the users did and saw.
#[derive(Default)]
pub struct Notes {
    /// The live slots that were due when the last fault ended.
    pub live: BTreeSet<Slot>,
    pub planted: BTreeSet<Slot>,
    /// The slots of the backfills that were accepted, with their requests' correlation IDs.
    pub backfilled: BTreeMap<Slot, String>,
    /// The stored slots that were deleted, and when. None is deleted twice.
    pub deleted: BTreeMap<Slot, Timestamp>,
    /// The slots that `gaps` has called pending, each with the time of the last request that did.
    pub pending: BTreeMap<Slot, Timestamp>,
    /// What each room's calendar truly held, from each change on.
    pub calendars: BTreeMap<String, Vec<(Timestamp, Vec<Booking>)>>,
    pub links: Vec<Link>,
    pub readings: Vec<Reading>,
    /// As the API lists them at the end.
    pub dead_letters: Vec<Value>,
    /// Each office's board at the end.
    pub last_boards: Vec<Reading>,
    /// What `/v1/trace` gives at the end for the first backfill of each tenant.
    pub traces: Vec<(String, Value)>,
}

pub struct Link {
    pub tenant: &'static str,
    pub meeting: MeetingId,
    pub visitor: String,
    pub correlation_id: String,
}

/// One answer of the API.
pub struct Reading {
    pub asked: Timestamp,
    pub answered: Timestamp,
    /// The tenant whose token asked.
    pub reader: &'static str,
    /// The tenant that was asked about.
    pub tenant: &'static str,
    pub subject: Subject,
    pub reply: Reply,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Subject {
    Status,
    Series,
    /// The bookings from one time to another.
    Board(Timestamp, Timestamp),
}

/// What the parts of a trial share.
#[derive(Clone, Copy)]
struct Trial<'a> {
    world: &'static World,
    plan: &'a Plan,
    notes: &'a RefCell<Notes>,
    /// Fires when the last fault has ended. Users finish what they have begun.
    healed: &'a CancellationToken,
}

/// Prints the verdict, and returns the number of breaches.
pub async fn run(world: &'static World, plan: &Plan, seed: u64) -> usize {
    let (notes, healed, mut random) = (RefCell::default(), CancellationToken::new(), Rng::with_seed(!seed));
    let trial = Trial { world, plan, notes: &notes, healed: &healed };
    plan.set_up(world);
    trial.plant();
    let offices: Vec<_> = plan.offices().map(|tenant| Office::open(trial, tenant, random.fork())).collect();
    let saboteur = Saboteur::new(trial, random.fork());
    let sabotage = async {
        saboteur.run().await;
        notes.borrow_mut().live = trial.due_slots();
        healed.cancel();
    };
    tokio::join!(
        sabotage,
        join_all(offices.into_iter().map(Office::work)),
        join_all(plan.tenants.iter().map(|tenant| trial.ask_for_backfills(tenant))),
        trial.read(random.fork()),
        trial.make_and_look_for_holes(random.fork()),
    );

    let healed_at = world.now();
    trial.let_finish().await;
    let finished_in = healed_at.duration_until(world.now()).as_secs();
    join_all(saboteur.replicas().iter().map(|replica| replica.terminate())).await;

    let (history, notes) = (world.history(), notes.borrow());
    println!(
        "{:#} of simulated time and {} store requests. The last look was {finished_in} s after the last fault.",
        jiff::SignedDuration::from_secs(plan.start.duration_until(world.now()).as_secs()),
        history.store_requests
    );
    judges::report(&Evidence::gather(world, plan, &history, &notes))
}

impl Trial<'_> {
    fn plant(self) {
        for metric in self.plan.tenants.iter().flat_map(Tenant::metrics) {
            let slot = self.plan.start + self.plan.slot * 3;
            self.world.database.put_point(&metric, slot, PLANTED);
            self.notes.borrow_mut().planted.insert((metric, slot));
        }
    }

    fn due_slots(self) -> BTreeSet<Slot> {
        let Plan { start, slot, tenants, .. } = self.plan;
        let due =
            (0..).map(|n| *start + *slot * n).take_while(|time| *time + *slot + SETTLE <= self.world.now());
        due.flat_map(|time| tenants.iter().flat_map(Tenant::metrics).map(move |metric| (metric, time)))
            .collect()
    }

    /// Waits until the work is done or patience runs out. Looking is costly, so it is done ever less often.
    async fn let_finish(self) {
        let (deadline, mut pause) =
            (self.world.now() + PATIENCE + self.plan.audit_every * 2, Duration::from_secs(15));
        loop {
            tokio::time::sleep(pause).await;
            self.take_last_look().await;
            let (history, notes) = (self.world.history(), self.notes.borrow());
            let evidence = Evidence::gather(self.world, self.plan, &history, &notes);
            if judges::is_finished(&evidence) || self.world.now() >= deadline {
                return;
            }
            pause = (pause * 3 / 2).min(Duration::from_mins(2));
        }
    }

    /// Sleeps until a user's next turn, and returns whether there is one.
    async fn next_turn(self) -> bool {
        self.healed.run_until_cancelled(tokio::time::sleep(self.plan.users_act_every)).await.is_some()
    }
}
