//! What a child asks of the operating system. Only Linux offers all of it.

use std::{fs, io, time::Duration};

use crate::limits::Budget;

/// Call it before starting threads, since on Linux each has its own priority.
#[cfg(unix)]
pub fn confine(budget: &Budget) -> io::Result<()> {
    use rustix::process::{Resource, Rlimit, getrlimit, nice, setrlimit};

    let lower = |resource, to: u64| {
        let limit = Some(getrlimit(resource).current.map_or(to, |current| current.min(to)));
        setrlimit(resource, Rlimit { current: limit, maximum: limit })
    };
    lower(Resource::Core, 0)?;
    let _ = nice(budget.niceness);
    #[cfg(target_os = "linux")]
    {
        use rustix::process::{DumpableBehavior, set_dumpable_behavior};

        lower(Resource::Data, budget.memory as u64)?;
        // When the machine is out of memory, the kernel should pick this process and not its parent.
        let _ = fs::write("/proc/self/oom_score_adj", "1000");
        // A core dump that is piped to a program ignores the limit above.
        let _ = set_dumpable_behavior(DumpableBehavior::NotDumpable);
    }
    Ok(())
}

#[cfg(not(unix))]
pub fn confine(_: &Budget) -> io::Result<()> {
    Ok(())
}

#[cfg(unix)]
pub fn cpu_time() -> Duration {
    rustix::time::clock_gettime(rustix::time::ClockId::ProcessCPUTime).try_into().unwrap_or_default()
}

/// Elapsed time stands in for it.
#[cfg(not(unix))]
pub fn cpu_time() -> Duration {
    static START: std::sync::LazyLock<tokio::time::Instant> =
        std::sync::LazyLock::new(tokio::time::Instant::now);
    START.elapsed()
}

/// Bytes of heap and stack that are resident, if that is known.
pub fn memory_in_use() -> Option<usize> {
    let status = fs::read_to_string("/proc/self/status").ok()?;
    let line = status.lines().find_map(|line| line.strip_prefix("RssAnon:"))?;
    line.split_whitespace().next()?.parse().ok().map(|kib: usize| kib * 1024)
}
