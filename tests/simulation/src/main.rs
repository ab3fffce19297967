//! The whole fleet on one thread, in simulated time, where a seed fixes the run. See docs/simulation.md.
//!
//! | Folder | Job |
//! |---|---|
//! | `world` | What the production code runs on: processes, store, broker and network, and a history of their use |
//! | `trial` | Tenants, their users, and faults at random |
//! | `judges` | The promises, checked against a trial's history |
//! | `scenarios` | Scripted runs, each named for its guarantee |
//!
//! With `run` as its first argument this is the program behind `scripts/simulation`. Otherwise it is a test binary.

mod entropy;
mod judges;
mod runner;
mod scenarios;
mod trial;
mod world;

use std::process::ExitCode;

use libtest_mimic::{Arguments, Failed, Trial};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// One fault of each kind.
const SHORT: [&str; 2] = ["--faults", "28"];

fn main() -> ExitCode {
    if std::env::args().nth(1).as_deref() == Some("run") {
        return runner::main(std::env::args().skip(2).collect());
    }
    let mut tests = vec![Trial::test("one_seed_gives_the_same_digest_twice_and_another_differs", repeats)];
    tests.extend((1..=3).map(|seed| {
        Trial::test(format!("seed_{seed}_breaks_no_promise"), move || digest(&SHORT, seed).map(drop))
    }));
    tests.extend(
        scenarios::all()
            .into_iter()
            .map(|(name, _)| Trial::test(name, move || digest(&["--scenario", name], 1).map(drop))),
    );
    libtest_mimic::run(&Arguments::from_args(), tests).exit_code()
}

fn repeats() -> Result<(), Failed> {
    let [first, again, other] = [4, 4, 5].map(|seed| digest(&["--faults", "6"], seed));
    let (first, again, other) = (first?, again?, other?);
    assert_eq!(first, again, "one seed ran in two ways");
    assert_ne!(first, other, "two seeds ran alike");
    Ok(())
}

/// The digest of a run that passes.
fn digest(args: &[&str], seed: u64) -> Result<u64, Failed> {
    let run = runner::in_child(args, seed);
    run.summary.filter(|summary| summary.breaches == 0).map(|summary| summary.digest).ok_or(run.output.into())
}
