//! What the other processes have last said in their heartbeats.

use std::collections::{BTreeMap, HashMap, HashSet};

use jiff::Timestamp;
use paceline_messages::Queue;
use paceline_store::processes::{OpenCircuit, Process, QueueLoad};

#[derive(Debug, Default)]
pub struct Workers {
    /// For each queue, the open circuit of each subject that has been so for longest. `None` stands for all subjects.
    circuits: HashMap<Queue, BTreeMap<Option<String>, OpenCircuit>>,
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
                let of_queue = workers.circuits.entry(circuit.queue.clone()).or_default();
                if of_queue.get(&circuit.subject).is_none_or(|known| circuit.since < known.since) {
                    of_queue.insert(circuit.subject.clone(), circuit);
                }
            }
            workers.loads.extend(report.loads);
            workers.unfinished.extend(report.unfinished);
        }
        workers
    }

    pub fn failing_since(&self, queue: &Queue, subject: &str) -> Option<Timestamp> {
        let circuits = self.circuits.get(queue)?;
        [None, Some(subject.into())].iter().filter_map(|subject| Some(circuits.get(subject)?.since)).min()
    }

    pub(crate) fn circuits_of(&self, queue: &Queue) -> impl Iterator<Item = &OpenCircuit> + use<'_> {
        self.circuits.get(queue).into_iter().flat_map(BTreeMap::values)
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
