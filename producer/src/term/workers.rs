//! What the other processes have last said in their heartbeats.

use std::collections::{BTreeMap, HashMap, HashSet};

use jiff::Timestamp;
use paceline_messages::Queue;
use paceline_store::processes::{Process, QueueLoad};

#[derive(Debug, Default)]
pub struct Workers {
    /// For each queue, the subjects whose circuits are open and since when. `None` stands for all of them.
    circuits: HashMap<Queue, BTreeMap<Option<String>, Timestamp>>,
    pub(crate) loads: Vec<QueueLoad>,
    unfinished: HashSet<String>,
    /// Whether every process is known to be of this format or a later one. That is not known before the first reading.
    are_current: bool,
}

impl Workers {
    pub(crate) fn new(processes: Vec<Process>) -> Self {
        let mut workers = Self { are_current: !processes.iter().any(Process::is_older), ..Self::default() };
        for Process { report, .. } in processes {
            for circuit in report.circuits {
                let since = workers.circuits.entry(circuit.queue).or_default().entry(circuit.subject);
                since.and_modify(|since| *since = circuit.since.min(*since)).or_insert(circuit.since);
            }
            workers.loads.extend(report.loads);
            workers.unfinished.extend(report.unfinished);
        }
        workers
    }

    pub fn failing_since(&self, queue: &Queue, subject: &str) -> Option<Timestamp> {
        let circuits = self.circuits.get(queue)?;
        [None, Some(subject.into())].iter().filter_map(|subject| circuits.get(subject)).min().copied()
    }

    pub(crate) fn is_all_failing(&self, queue: &Queue) -> bool {
        self.circuits.get(queue).is_some_and(|circuits| circuits.contains_key(&None))
    }

    /// Whether jobs of the queue may be waiting in a worker or a delay queue. An older worker would not say.
    pub fn may_hold_jobs_of(&self, queue: &Queue) -> bool {
        !self.are_current || !self.unfinished.is_empty() && self.unfinished.contains(&queue.to_string())
    }

    pub fn has_older_process(&self) -> bool {
        !self.are_current
    }
}
