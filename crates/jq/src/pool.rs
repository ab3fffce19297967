//! Shares a few children among tenants, so that one's runaway programs keep no other waiting.
//!
//! A call starts in a small child, which has so little time that nothing waits long for one. A call that needs more
//! starts again in a large child. A tenant holds at most one of each, and the tenants that have lately exhausted a
//! large child take turns on one.

use std::{
    collections::BTreeMap,
    sync::{Arc, Weak},
    time::Duration,
};

use paceline_env::Env;
use parking_lot::Mutex;
use tokio::{
    sync::{Mutex as Queue, Semaphore},
    time::Instant,
};

use crate::{
    Call, Error,
    child::{Answer, Child, Ended},
    limits::{self, Budget},
};

const CHILDREN_OF_EACH_SIZE: usize = 2;
/// A larger input would seldom be done within a small child's budget.
const LARGEST_SMALL_INPUT: usize = limits::MIB;
const PENALTY: Duration = Duration::from_secs(3600);

static SMALL: Pool = Pool::new(&limits::SMALL);
static LARGE: Pool = Pool::new(&limits::LARGE);
/// Owners that exhausted a large child, and when they last did.
static OFFENDERS: Mutex<BTreeMap<String, Instant>> = Mutex::new(BTreeMap::new());
static OFFENDERS_QUEUE: Queue<()> = Queue::const_new(());

pub async fn run(env: &Env, call: Call<'_>) -> Answer {
    if call.input.len() <= LARGEST_SMALL_INPUT {
        let _share = SMALL.queue_of(call.owner).lock_owned().await;
        match SMALL.ask(env, call).await {
            Ok(answer) => return answer,
            Err(Ended::Lost(why)) => return Err(Error::Unavailable(why)),
            Err(Ended::Exhausted(_)) => {}
        }
    }

    let _share = LARGE.queue_of(call.owner).lock_owned().await;
    let _offenders_share = if is_offender(call.owner) { Some(OFFENDERS_QUEUE.lock().await) } else { None };
    match LARGE.ask(env, call).await {
        Ok(answer) => answer,
        Err(Ended::Lost(why)) => Err(Error::Unavailable(why)),
        Err(Ended::Exhausted(limit)) => {
            OFFENDERS.lock().insert(call.owner.to_owned(), Instant::now());
            Err(Error::OverLimit(limit))
        }
    }
}

fn is_offender(owner: &str) -> bool {
    let mut offenders = OFFENDERS.lock();
    offenders.retain(|_, since| since.elapsed() < PENALTY);
    offenders.contains_key(owner)
}

/// The children of one size.
struct Pool {
    budget: &'static Budget,
    permits: Semaphore,
    idle: Mutex<Vec<Child>>,
    owners: Mutex<BTreeMap<String, Weak<Queue<()>>>>,
}

impl Pool {
    const fn new(budget: &'static Budget) -> Self {
        Self {
            budget,
            permits: Semaphore::const_new(CHILDREN_OF_EACH_SIZE),
            idle: Mutex::new(Vec::new()),
            owners: Mutex::new(BTreeMap::new()),
        }
    }

    fn queue_of(&self, owner: &str) -> Arc<Queue<()>> {
        let mut owners = self.owners.lock();
        owners.get(owner).and_then(Weak::upgrade).unwrap_or_else(|| {
            owners.retain(|_, queue| queue.strong_count() > 0);
            let queue = Arc::default();
            owners.insert(owner.to_owned(), Arc::downgrade(&queue));
            queue
        })
    }

    async fn ask(&self, env: &Env, call: Call<'_>) -> Result<Answer, Ended> {
        let _permit = self.permits.acquire().await.expect("the semaphore is never closed");
        let idle = self.idle.lock().pop();
        if let Some(child) = idle {
            match self.ask_child(child, call).await {
                // It may have ended while it was idle.
                Err(Ended::Lost(_)) => {}
                result => return result,
            }
        }
        self.ask_child(Child::start(env, self.budget)?, call).await
    }

    /// A child goes back only after a whole answer, so a cancelled call kills it.
    async fn ask_child(&self, child: Child, call: Call<'_>) -> Result<Answer, Ended> {
        let (answer, reusable) = child.ask(call).await?;
        self.idle.lock().extend(reusable);
        Ok(answer)
    }
}
