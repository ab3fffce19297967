//! Writes the log from a thread of its own, so that a pipe which nobody reads cannot stall the work.

use std::{io::Write, time::Duration};

use parking_lot::{Condvar, Mutex};

/// How many bytes may wait, which is some 30,000 lines. Beyond that, lines are dropped and counted.
const BUFFERED: usize = 8 << 20;
/// After a write, lines gather for this long, so that a busy process does not wake the thread for each.
const GATHER: Duration = Duration::from_millis(5);
const FLUSH_TIMEOUT: Duration = Duration::from_secs(2);

static BUFFER: Mutex<Buffer> = Mutex::new(Buffer { lines: String::new(), dropped: 0, is_writing: false });
static FILLED: Condvar = Condvar::new();
static DRAINED: Condvar = Condvar::new();

struct Buffer {
    lines: String,
    dropped: u64,
    is_writing: bool,
}

pub(super) fn start() {
    std::thread::spawn(|| {
        loop {
            write_next();
            std::thread::sleep(GATHER);
        }
    });
}

pub(super) fn push(line: &str) {
    let mut buffer = BUFFER.lock();
    if buffer.lines.len() < BUFFERED {
        buffer.lines.push_str(line);
        FILLED.notify_one();
    } else {
        buffer.dropped += 1;
        dropped_lines().increment(1);
    }
}

pub(super) fn dropped_lines() -> metrics::Counter {
    metrics::counter!("paceline_log_lines_dropped_total")
}

/// Waits, for two seconds at most, until what has been logged is written. Call it before the process ends.
pub fn flush_logs() {
    let is_behind = |buffer: &mut Buffer| buffer.is_writing || !buffer.lines.is_empty();
    DRAINED.wait_while_for(&mut BUFFER.lock(), is_behind, FLUSH_TIMEOUT);
}

fn write_next() {
    let (lines, dropped) = {
        let mut buffer = BUFFER.lock();
        buffer.is_writing = false;
        DRAINED.notify_all();
        FILLED.wait_while(&mut buffer, |buffer| buffer.lines.is_empty());
        buffer.is_writing = true;
        (std::mem::take(&mut buffer.lines), std::mem::take(&mut buffer.dropped))
    };
    if dropped > 0 {
        tracing::warn!(dropped, "dropped log lines, since standard error was not being read");
    }
    // If this fails there is nowhere to say so.
    let _ = std::io::stderr().write_all(lines.as_bytes());
}
