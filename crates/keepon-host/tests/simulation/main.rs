//! A seeded simulation of a whole team: the real host, queue and store on a paused clock, with a model that misbehaves,
//! a repository in memory, a person who interferes, and kills at random commits.
//!
//! `KEEPON_SIM_SEEDS` is how many seeds run, and `KEEPON_SIM_FIRST` the first. `KEEPON_SIM_TRACE=1` prints each event.

mod brain;
mod checks;
mod failures;
mod kill;
mod landings;
mod mail;
mod meter;
mod person;
mod provider;
mod record;
mod repository;
mod sabotage;
mod scenario;
mod verdict;
mod world;

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};
use std::thread;

const DEFAULT_SEEDS: u64 = 200;
/// From this many seeds on, each kind of thing that the simulation is meant to cause must have happened.
const SEEDS_THAT_COVER_ALL: u64 = 200;

type Outcome<T = ()> = Result<T, Box<dyn std::error::Error>>;

/// Fails the seed unless the condition holds.
macro_rules! ensure {
    ($holds:expr, $($text:tt)*) => {
        let holds: bool = $holds;
        if !holds {
            return Err(format!($($text)*).into());
        }
    };
}
pub(crate) use ensure;

fn number(variable: &str, default: u64) -> u64 {
    let parse = |text: String| text.parse().unwrap_or_else(|_| panic!("{variable} must be a number, not {text:?}"));
    std::env::var(variable).map_or(default, parse)
}

fn totals_of(seed: u64) -> Outcome<BTreeMap<String, u64>> {
    let record = std::panic::catch_unwind(|| world::simulate(seed)).map_err(|_| "it panicked")??;
    checks::all(&record)?;
    Ok(record.totals())
}

#[test]
fn every_seed_keeps_the_promises() {
    let (first, count) = (number("KEEPON_SIM_FIRST", 0), number("KEEPON_SIM_SEEDS", DEFAULT_SEEDS));
    let (taken, totals, failed) = (AtomicU64::new(0), Mutex::new(BTreeMap::new()), Mutex::new(Vec::new()));
    let work = || {
        while let Some(place) = Some(taken.fetch_add(1, Ordering::Relaxed)).filter(|&place| place < count) {
            let seed = first.wrapping_add(place);
            if place > 0 && place % 500 == 0 {
                println!("at seed {seed}, with {} failed", failed.lock().unwrap().len());
            }
            match totals_of(seed) {
                Ok(own) => own.into_iter().for_each(|(what, n)| *totals.lock().unwrap().entry(what).or_insert(0) += n),
                Err(why) => {
                    println!(
                        "seed {seed} failed: {why}\n  KEEPON_SIM_FIRST={seed} KEEPON_SIM_SEEDS=1 KEEPON_SIM_TRACE=1 \
                         cargo test -p keepon-host --test simulation every_seed"
                    );
                    failed.lock().unwrap().push(seed);
                }
            }
        }
    };
    thread::scope(|scope| {
        for _ in 0..thread::available_parallelism().map_or(1, usize::from) {
            scope.spawn(work);
        }
    });
    let (totals, failed) = (totals.into_inner().unwrap(), failed.into_inner().unwrap());
    println!("{count} seeds from {first}, {} failed: {totals:#?}", failed.len());
    assert!(failed.is_empty(), "these seeds failed: {failed:?}");
    for what in record::expected_totals().filter(|_| count >= SEEDS_THAT_COVER_ALL) {
        assert!(totals.contains_key(&what), "no seed led to `{what}`, so nothing was checked about it");
    }
}

#[test]
fn a_seed_gives_the_same_run_each_time() {
    // Seeds that no other test runs: a seed names its folder, which the model sees, and gets another if that is taken.
    for seed in 1 << 40..(1 << 40) + 6 {
        let [one, other] = [seed; 2].map(|seed| world::simulate(seed).unwrap());
        assert!(one.log == other.log && one.asked == other.asked, "seed {seed} ran in two ways");
    }
}
