//! The jobs that wait for a permit: live ones first, and within a priority each queue in turn.

use std::collections::VecDeque;

use paceline_messages::{Priority, Queue};
use tokio::sync::oneshot;

use crate::Outcome;

/// Permission to make one call.
#[derive(Debug, Clone, Copy)]
pub struct Grant {
    /// The throttling episode in which it was given.
    pub episode: u64,
}

pub type Answer = Result<Grant, Outcome>;
type Line = (Queue, VecDeque<oneshot::Sender<Answer>>);

#[derive(Default)]
pub struct Waiters {
    /// Live, then backfill. The line at the front is served next, and none is empty.
    lines: [VecDeque<Line>; 2],
}

impl Waiters {
    pub fn push(&mut self, queue: &Queue, priority: Priority) -> oneshot::Receiver<Answer> {
        let (sender, receiver) = oneshot::channel();
        let lines = &mut self.lines[priority as usize];
        match lines.iter_mut().find(|(other, _)| other == queue) {
            Some((_, line)) => line.push_back(sender),
            None => lines.push_back((queue.clone(), VecDeque::from([sender]))),
        }
        receiver
    }

    pub fn count(&self, priority: Priority) -> usize {
        self.lines[priority as usize].iter().map(|(_, line)| line.len()).sum()
    }

    pub fn is_empty(&self) -> bool {
        self.lines.iter().all(VecDeque::is_empty)
    }

    /// Answers the next job that is still waiting. `false` if there is none.
    pub fn answer_next(&mut self, answer: &Answer) -> bool {
        for lines in &mut self.lines {
            while let Some((queue, mut line)) = lines.pop_front() {
                let answered = line.pop_front().is_some_and(|waiter| waiter.send(answer.clone()).is_ok());
                if !line.is_empty() {
                    lines.push_back((queue, line));
                }
                if answered {
                    return true;
                }
            }
        }
        false
    }

    pub fn answer_all(&mut self, answer: &Answer) {
        while self.answer_next(answer) {}
    }

    /// Forgets the jobs that have stopped waiting, so that no permits are reserved for them.
    pub fn prune(&mut self) {
        for lines in &mut self.lines {
            lines.retain_mut(|(_, line)| {
                line.retain(|waiter| !waiter.is_closed());
                !line.is_empty()
            });
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn live_jobs_go_first_and_a_flooded_queue_only_takes_its_turn() {
        let mut waiters = Waiters::default();
        let arrivals = [
            ("a", Priority::Backfill),
            ("a", Priority::Live),
            ("a", Priority::Live),
            ("a", Priority::Live),
            ("b", Priority::Live),
        ];
        let answers = arrivals
            .map(|(tenant, priority)| waiters.push(&format!("{tenant}.rooms").parse().unwrap(), priority));
        (0..5).for_each(|episode| assert!(waiters.answer_next(&Ok(Grant { episode }))));
        assert_eq!(answers.map(|mut answer| answer.try_recv().unwrap().unwrap().episode), [4, 0, 2, 3, 1]);
    }
}
