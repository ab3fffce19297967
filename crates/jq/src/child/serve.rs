//! A child's `main`. One thread reads calls, one evaluates them, and one keeps the time, so that the child ends with
//! its parent or its budget whatever the program is doing.

use std::{
    io::{self, Read, Write},
    process,
    sync::mpsc::{self, Receiver, RecvTimeoutError, Sender},
    thread,
    time::Duration,
};

use super::{FLAG, OUT_OF_TIME, confine, wire};
use crate::{
    evaluate,
    limits::{Budget, LARGE, MIB, SMALL},
};

const STACK: usize = 32 * MIB;
const LONGEST_IDLE: Duration = Duration::from_secs(120);
const CLOCK_INTERVAL: Duration = Duration::from_millis(20);
/// An allocator keeps what it has freed, so a child that has grown past this is replaced.
const LARGEST_IDLE_MEMORY: usize = 48 * MIB;

/// If this process was started as a jq child, serves until its input closes and exits. Otherwise returns at once.
pub fn serve_if_child() {
    let mut arguments = std::env::args_os().skip(1);
    if arguments.next().is_none_or(|first| first != FLAG) {
        return;
    }
    let budget = if arguments.next().is_some_and(|name| name == SMALL.name) { &SMALL } else { &LARGE };
    if let Err(error) = serve(budget) {
        let _ = writeln!(io::stderr(), "{error}");
        process::exit(1);
    }
    process::exit(0);
}

fn serve(budget: &'static Budget) -> io::Result<()> {
    confine::confine(budget)?;
    // A panic is reported in the answer.
    std::panic::set_hook(Box::new(|_| {}));

    let (calls, received) = mpsc::channel();
    let (clock, events) = mpsc::channel();
    thread::Builder::new().spawn(move || process::exit(keep_time(budget, &events)))?;
    thread::Builder::new().stack_size(STACK).spawn(move || answer_calls(&received, &clock))?;

    let mut input = io::stdin().lock();
    let mut length = wire::Length::default();
    while input.read_exact(&mut length).is_ok() {
        let mut body = vec![0; wire::length(length)];
        input.read_exact(&mut body)?;
        calls.send(body).map_err(io::Error::other)?;
    }
    Ok(())
}

/// Sends the CPU time to `clock` before and after each call.
fn answer_calls(calls: &Receiver<Vec<u8>>, clock: &Sender<Duration>) -> Option<()> {
    let mut output = io::stdout().lock();
    for body in calls {
        clock.send(confine::cpu_time()).ok()?;
        let answer = wire::with_call(&body, evaluate)?;
        let is_reusable = confine::memory_in_use().is_none_or(|bytes| bytes <= LARGEST_IDLE_MEMORY);
        output.write_all(&wire::encode_answer(&answer, is_reusable)).and_then(|()| output.flush()).ok()?;
        clock.send(confine::cpu_time()).ok()?;
    }
    Some(())
}

/// Returns the exit code, when the child should end.
fn keep_time(budget: &Budget, events: &Receiver<Duration>) -> i32 {
    while let Ok(start) = events.recv_timeout(LONGEST_IDLE) {
        while events.recv_timeout(CLOCK_INTERVAL) == Err(RecvTimeoutError::Timeout) {
            if confine::cpu_time().saturating_sub(start) > budget.cpu {
                return OUT_OF_TIME;
            }
        }
    }
    0
}
