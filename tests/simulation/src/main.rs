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

use std::{process::ExitCode, sync::OnceLock};

use libtest_mimic::{Arguments, Failed, Trial};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// One fault of each kind.
const SHORT: [&str; 2] = ["--faults", "30"];
const SEEDS: usize = 3;

fn main() -> ExitCode {
    if std::env::args().nth(1).as_deref() == Some("run") {
        return runner::main(std::env::args().skip(2).collect());
    }
    let seeds = (1..=SEEDS)
        .map(|seed| Trial::test(format!("seed_{seed}_breaks_no_promise"), move || short(seed).map(drop)));
    let scenarios = scenarios::all().into_iter().filter(|(name, _)| !name.starts_with("heavy::"));
    let scenarios =
        scenarios.map(|(name, _)| Trial::test(name, move || digest(&["--scenario", name], 1).map(drop)));
    let mut tests: Vec<_> = seeds.chain(scenarios).collect();
    // Elsewhere std does not take its hash keys from `getrandom`.
    if cfg!(target_os = "linux") {
        tests.push(Trial::test("one_seed_gives_the_same_digest_twice", || {
            assert_eq!(digest(&SHORT, 1)?, short(1)?);
            Ok(())
        }));
    }
    tests.push(Trial::test("two_seeds_give_different_digests", || {
        assert_ne!(short(1)?, short(2)?);
        Ok(())
    }));
    libtest_mimic::run(&Arguments::from_args(), tests).exit_code()
}

/// The digest of a short trial, which is run once for all the tests that ask.
fn short(seed: usize) -> Result<u64, Failed> {
    static DIGESTS: [OnceLock<Result<u64, Failed>>; SEEDS] = [const { OnceLock::new() }; SEEDS];
    DIGESTS[seed - 1].get_or_init(|| digest(&SHORT, seed as u64)).clone()
}

/// The digest of a run that passes.
fn digest(args: &[&str], seed: u64) -> Result<u64, Failed> {
    let run = runner::in_child(args, seed);
    run.summary.filter(|summary| summary.breaches == 0).map(|summary| summary.digest).ok_or(run.output.into())
}
