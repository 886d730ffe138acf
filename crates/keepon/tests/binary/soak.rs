//! A team works a board while a fifth of its requests fail and its host is killed again and again. Each task is
//! reviewed, four checks run at once, and the branch is pushed to a bare remote.
//!
//! `KEEPON_SOAK=large` makes it 8 teammates, 500 tasks and 1,000 kills. `KEEPON_SEED` chooses the faults, the moments of
//! the kills and the model API (seeds 0, 1 and 2 cover all three). `--nocapture` shows the figures.

mod answers;
mod audit;
mod faults;
mod refusals;
mod work;

use std::collections::HashSet;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use keepon_script::{Dialect, Options};
use serde_json::json;

use self::faults::{BAD_KEY, FALLBACK, FAULTS, WINDOW, Weather};
use self::work::{TEAM_CHECK, Work};
use crate::rig::{Rig, until};

const BRANCH: &str = "night";
/// From the project folder.
const REMOTE: &str = "../origin.git";

#[derive(Clone, Copy)]
struct Size {
    workers: usize,
    tasks: usize,
    kills: usize,
}

impl Size {
    fn chosen() -> Self {
        match std::env::var("KEEPON_SOAK").as_deref() {
            Err(_) | Ok("quick") => Self { workers: 4, tasks: 32, kills: 12 },
            Ok("large") => Self { workers: 8, tasks: 500, kills: 1000 },
            Ok(other) => panic!("KEEPON_SOAK is {other:?}; it can be quick or large"),
        }
    }
}

/// All that the provider has seen and done.
struct Provider {
    weather: Weather,
    /// Each message that was in a request, with the agent whose request it was.
    heard: HashSet<(String, String)>,
}

#[derive(Default)]
struct Tally {
    kills: usize,
    refusals: usize,
    /// What was sent from outside while no host ran, and to whom.
    posted: Vec<(String, String)>,
}

#[test]
fn nothing_is_lost_or_done_twice() {
    let seed: u64 = std::env::var("KEEPON_SEED").map_or(0, |seed| seed.parse().expect("KEEPON_SEED is a number"));
    let (size, dialect, mut dice) = (Size::chosen(), Dialect::ALL[seed as usize % 3], fastrand::Rng::with_seed(seed));
    println!("seed {seed}, {dialect:?}: {} teammates, {} tasks", size.workers, size.tasks);
    let mut rig = Rig::speaking(dialect);
    let provider = set_up(&mut rig, size, dice.fork());

    let began = Instant::now();
    let tally = host_to_the_end(&rig, size, &provider, &mut dice);
    let (took, Provider { weather, heard }) = (began.elapsed(), &*provider.lock().unwrap());
    println!("{} kills and {} resumes after a fatal error, in {took:.1?}", tally.kills, tally.refusals);
    println!("{} requests, {} of them to the fallback", weather.requests, weather.to_fallback);
    println!("{} faults: {:?}", weather.failed(), weather.counts);
    println!("{} more prompts did not fit the window", rig.server().overflows());

    assert_eq!(rig.server().rejected(), [""; 0], "invalid requests");
    audit::all(&rig, size, heard, tally.posted);
    assert!(tally.kills * 2 >= size.kills, "the work ended before most of the kills");
    let missed: Vec<_> = FAULTS.iter().filter(|(fault, _)| !weather.counts.contains_key(fault)).collect();
    assert!(missed.is_empty(), "faults that never came: {missed:?}");
    let overloads = weather.overloads_before_fallback.expect("the fallback was never asked");
    assert!(overloads >= 3, "the fallback was asked after {overloads} overloads");
}

fn set_up(rig: &mut Rig, size: Size, dice: fastrand::Rng) -> Arc<Mutex<Provider>> {
    let work = Work { workers: size.workers, ledger: rig.write(audit::ledger(rig), "") };
    rig.git(&["clone", "-q", "--bare", "--config", "core.logAllRefUpdates=true", ".", REMOTE]);
    rig.git(&["remote", "add", "origin", REMOTE]);
    rig.board((0..size.tasks).map(|task| work.task(task)).collect());
    rig.settings(json!({
        "fallback_model": format!("test/{FALLBACK}"),
        "models": {"test/main": {"max_output": 64_000}},
        "recovery": {"stall_timeout_s": 1},
        "team": {"idle_timeout_s": 1, "check": TEAM_CHECK, "parallel_checks": 4, "review": true},
        "permissions": {"writable": [work.ledger.parent()]},
    }));
    let provider = Arc::new(Mutex::new(Provider { weather: Weather::new(dice), heard: HashSet::new() }));
    let shared = Arc::clone(&provider);
    rig.serve(Options { window: Some(WINDOW), forget: true }, move |request| {
        let messages = request.events("message");
        let ids: HashSet<_> = messages.iter().map(|message| message.attribute("id")).collect();
        assert_eq!(ids.len(), messages.len(), "a message is in one request twice: {messages:#?}");
        let mut provider = shared.lock().unwrap();
        provider.heard.extend(messages.iter().map(|message| (request.agent().into(), message.body.into())));
        provider.weather.answer(request, &work)
    });
    provider
}

/// Starts host after host, until one ends with status 0.
fn host_to_the_end(rig: &Rig, size: Size, provider: &Mutex<Provider>, dice: &mut fastrand::Rng) -> Tally {
    let requests = || provider.lock().unwrap().weather.requests;
    // A task takes more requests than this, so all moments come. Two that are close hit a host that is still resuming.
    let mut moments: Vec<_> = (0..size.kills).map(|_| dice.usize(1..size.tasks * 5)).collect();
    moments.sort_unstable();
    let (mut tally, workers) = (Tally::default(), size.workers.to_string());
    let mut args = ["run", "--workers", &workers, "--branch", BRANCH, "--push"].to_vec();
    loop {
        let mut host = rig.start(&args);
        args = ["run", "--continue"].into();
        let moment = moments.get(tally.kills).copied().unwrap_or(usize::MAX);
        while !host.has_ended() && requests() < moment {
            let seen = requests();
            assert!(seen < size.tasks * 30, "the team goes round in circles");
            until("the team to move", || host.has_ended() || requests() > seen);
        }
        // Not a wait for anything: it moves the kill off the request, into whatever follows.
        std::thread::sleep(Duration::from_micros(dice.u64(..100_000)));
        let ended = host.kill();
        match ended.code {
            0 => return tally,
            -9 => tally.kills += 1,
            _ => {
                let ended = ended.exits(1);
                assert!(ended.err.rsplit("keepon: ").next().unwrap().contains(BAD_KEY), "{}", ended.err);
                tally.refusals += 1;
            }
        }
        if dice.u8(..4) == 0 {
            let (to, text) =
                (format!("worker-{}", dice.usize(1..=size.workers)), format!("post-{}", tally.posted.len()));
            rig.keepon(&["send", "--to", &to, "--from", "ci", &text]).ok();
            tally.posted.push((to, text));
        }
    }
}
