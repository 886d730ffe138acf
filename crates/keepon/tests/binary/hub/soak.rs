//! Four machines work a board while hosts are killed, frozen and cut off, the database crashes and the remote goes away.
//! The budget runs out on the way, and is raised.
//!
//! `KEEPON_SOAK=large` makes it 200 tasks. `KEEPON_SEED` chooses the faults. `--nocapture` shows the figures.

use std::collections::BTreeMap;
use std::fs;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use keepon_script::{Answer, Options, Request};
use rustix::process::Signal;
use serde_json::{Value, json};

use super::cluster::Cluster;
use super::wire::Wire;
use crate::rig::{Running, bash, call, say, until};

const MACHINES: [&str; 4] = ["east", "north", "south", "west"];
const WORKERS: usize = 2;
/// US dollars for a token.
const PRICE: f64 = 1e-6;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Fault {
    KillAndResume,
    KillAndTakeOver,
    Freeze,
    Cut,
    DatabaseCrash,
    RemoteAway,
}

const FAULTS: [Fault; 6] =
    [Fault::KillAndResume, Fault::KillAndTakeOver, Fault::Freeze, Fault::Cut, Fault::DatabaseCrash, Fault::RemoteAway];

/// Each seventh task first brings a file that fails the check, and takes it out when it is refused. The task `last`
/// waits for all others, and then for the `gate`, so that no fault comes too late.
fn brain(request: &Request, gate: &str) -> Answer {
    let Some((id, turns)) = request
        .assignment()
        .filter(|_| request.new_events("task_withdrawn").is_empty() || !request.new_events("task_assigned").is_empty())
    else {
        return say("I have no task.");
    };
    let more = match id[1..].parse::<usize>() {
        Ok(number) if number % 7 == 3 => "touch broken",
        Ok(_) => "true",
        Err(_) => gate,
    };
    match turns.iter().flat_map(|turn| &turn.calls).last().map(|call| &*call.name) {
        None => bash(&format!("echo $MACHINE >> {id}.txt; {more}")),
        Some("bash") => call("complete_task", json!({"id": id})),
        Some(_) => bash("rm -f broken"),
    }
}

struct Soak {
    hosts: Vec<Option<Running>>,
    wires: Vec<Wire>,
    cluster: Cluster,
    /// What each request has cost.
    bill: Arc<Mutex<Vec<f64>>>,
    faults: BTreeMap<Fault, usize>,
    takeovers: usize,
}

impl Soak {
    fn start(&mut self, place: usize, how: &[&str]) {
        let mut command = self.cluster.command(MACHINES[place], &[&["run"], how].concat());
        command.env("KEEPON_HUB", self.cluster.database.url(self.wires[place].port));
        let mut host = self.cluster.rig.spawn(&mut command);
        let sql = format!(
            "SELECT count(*) FROM keepon.hosts JOIN keepon.records ON key = session WHERE body::json ->> 'machine' = '{}' AND heard > '{}'",
            MACHINES[place],
            self.cluster.database.sql("SELECT now()")
        );
        // A host that cannot reach the hub or the remote at its start ends, which is not what is tried here.
        until("the host to begin", || host.has_ended() || self.cluster.database.sql(&sql) != "0");
        self.hosts[place] = Some(host);
    }

    fn requests(&self) -> usize {
        self.bill.lock().unwrap().len()
    }

    fn any_runs(&mut self) -> bool {
        self.hosts.iter_mut().flatten().any(|host| !host.has_ended())
    }

    /// Lets the others make `more` requests, as far as they can in a few seconds.
    fn go_on(&mut self, more: usize) {
        let (goal, began) = (self.requests() + more, Instant::now());
        until("the hosts to go on", || self.requests() >= goal || began.elapsed() > Duration::from_secs(3));
    }

    fn end(&mut self, place: usize, kill: bool) -> i32 {
        let host = self.hosts[place].take().unwrap();
        let ended = if kill { host.kill() } else { host.wait() };
        assert!([0, 3, -9].contains(&ended.code), "{}: status {}\n{}", MACHINES[place], ended.code, ended.err);
        self.takeovers += ended.err.matches("is taken over from").count();
        ended.code
    }

    fn strike(&mut self, fault: Fault, place: usize) {
        let (machine, away) = (MACHINES[place], self.cluster.rig.root.join("away.git"));
        if self.hosts[place].as_mut().is_none_or(Running::has_ended) {
            return;
        }
        *self.faults.entry(fault).or_default() += 1;
        match fault {
            Fault::KillAndResume | Fault::KillAndTakeOver => drop(self.end(place, true)),
            Fault::Freeze => self.hosts[place].as_ref().unwrap().signal(Signal::STOP),
            Fault::Cut => self.wires[place].cut(),
            Fault::DatabaseCrash => self.cluster.database.crash(),
            Fault::RemoteAway => fs::rename(&self.cluster.remote, &away).unwrap(),
        }
        if matches!(fault, Fault::KillAndTakeOver | Fault::Freeze | Fault::Cut) {
            self.cluster.database.let_leases_run_out(machine);
        }
        self.go_on(if fault == Fault::KillAndResume { 0 } else { 4 });
        match fault {
            Fault::KillAndResume | Fault::KillAndTakeOver => self.start(place, &["--continue"]),
            Fault::Freeze => self.hosts[place].as_ref().unwrap().signal(Signal::CONT),
            Fault::Cut => self.wires[place].mend(),
            Fault::DatabaseCrash => self.cluster.database.start(),
            Fault::RemoteAway => fs::rename(&away, &self.cluster.remote).unwrap(),
        }
    }

    /// Strikes after each few requests until all hosts have ended or only the last task is left, and returns their statuses.
    fn night(&mut self, how: &[&str], dice: &mut fastrand::Rng, tasks: usize) -> Vec<i32> {
        (0..MACHINES.len()).for_each(|place| self.start(place, how));
        let mut moved = (0, Instant::now());
        while self.any_runs() {
            let landed = self.cluster.landed().len();
            moved = if landed > moved.0 { (landed, Instant::now()) } else { moved };
            assert!(moved.1.elapsed() < Duration::from_secs(300), "nothing has landed since the task number {landed}");
            if landed >= tasks && self.faults.len() == FAULTS.len() {
                self.cluster.rig.open("last");
                break;
            }
            // Faults that come faster than tasks land would show nothing.
            let (goal, began) = (self.requests() + dice.usize(4..12), Instant::now());
            until("the hosts to move", || {
                self.requests() >= goal
                    || !self.any_runs()
                    || began.elapsed().as_secs() > if landed < tasks { 10 } else { 0 }
            });
            // Not a wait for anything: it moves the fault off the request, into whatever follows.
            std::thread::sleep(Duration::from_millis(dice.u64(..400)));
            let rarest = FAULTS.iter().min_by_key(|fault| (self.faults.get(fault), dice.u8(..)));
            self.strike(*rarest.unwrap(), dice.usize(..MACHINES.len()));
        }
        (0..MACHINES.len()).map(|place| self.end(place, false)).collect()
    }
}

#[test]
fn each_task_lands_once_and_checked_and_the_budget_holds() {
    let Some(mut cluster) = Cluster::new() else { return };
    let tasks = if std::env::var("KEEPON_SOAK").as_deref() == Ok("large") { 200 } else { 24 };
    let seed: u64 = std::env::var("KEEPON_SEED").map_or(0, |seed| seed.parse().expect("KEEPON_SEED is a number"));
    let (bill, passed, budget) =
        (Arc::new(Mutex::new(Vec::new())), cluster.rig.root.join("passed"), tasks as f64 * 3000.0 * PRICE);
    let (billed, gate) = (Arc::clone(&bill), cluster.rig.gate("last"));
    cluster.rig.serve(Options { window: None, forget: true }, move |request| {
        billed.lock().unwrap().push(request.tokens as f64 * PRICE);
        brain(request, &gate)
    });
    cluster.rig.settings(json!({
        "hub": {"max_cost": budget, "lease_s": 6},
        "models": {"test/main": {"price": {"input": PRICE * 1e6, "output": 0}}},
        "team": {"check": format!("[ ! -e broken ] && git rev-parse HEAD^{{tree}} >> '{}'", passed.display()), "parallel_checks": 1},
    }));
    let task = |number: usize| json!({"id": format!("t{number}"), "blockedBy": Vec::from_iter(number.checked_sub(11).map(|before| format!("t{before}")))});
    let last = json!({"id": "last", "blockedBy": Vec::from_iter((0..tasks).map(|number| format!("t{number}")))});
    cluster.rig.board((0..tasks).map(task).chain([last]).collect());
    let wires = MACHINES.map(|_| Wire::to(cluster.database.port)).into();
    let mut soak =
        Soak { cluster, wires, hosts: MACHINES.map(|_| None).into(), bill, faults: BTreeMap::new(), takeovers: 0 };
    let (mut dice, began) = (fastrand::Rng::with_seed(seed), Instant::now());

    assert_eq!(soak.night(&["--workers", &WORKERS.to_string()], &mut dice, tasks), [3; 4]);
    let costs = soak.bill.lock().unwrap().clone();
    let (spent, dearest) = (costs.iter().sum::<f64>(), costs.iter().copied().fold(0.0, f64::max));
    let status =
        |machine| serde_json::from_str::<Value>(&soak.cluster.keepon(machine, &["status", "--json"]).ok().out).unwrap();
    let metered: f64 = MACHINES.map(|machine| status(machine)["cost_usd"].as_f64().unwrap()).iter().sum();
    let kills: usize =
        [Fault::KillAndResume, Fault::KillAndTakeOver].iter().filter_map(|fault| soak.faults.get(fault)).sum();
    println!(
        "seed {seed}: a budget of ${budget:.3}; ${metered:.3} counted and ${spent:.3} billed, at ${dearest:.4} a request at most"
    );
    assert!(metered > budget * 0.9 && metered <= budget + (MACHINES.len() * WORKERS) as f64 * dearest);
    // A request is lost to a kill, or dropped when its task is withdrawn.
    assert!(spent - metered <= (kills * WORKERS + soak.takeovers) as f64 * dearest + 1e-9);

    soak.cluster.rig.settings(json!({"hub": {"max_cost": 1000}}));
    assert_eq!(soak.night(&["--continue"], &mut dice, tasks), [0; 4]);
    println!(
        "{tasks} tasks, {} requests and {} take-overs in {:.0?}; faults: {:?}",
        soak.requests(),
        soak.takeovers,
        began.elapsed(),
        soak.faults
    );
    audit(&soak.cluster, tasks, &soak.cluster.rig.read(&passed));
    assert!(soak.takeovers > 0);
}

fn audit(cluster: &Cluster, tasks: usize, passed: &str) {
    let mut landed = cluster.landed();
    assert_eq!(landed.pop().unwrap(), "last");
    landed.sort_by_key(|id| id[1..].parse::<usize>().unwrap());
    assert_eq!(landed, Vec::from_iter((0..tasks).map(|number| format!("t{number}"))));
    assert_eq!(cluster.git(&["log", "--format=%H", "main", "--", "broken"]), "");
    let board = cluster.rig.json(&["task", "list"]);
    for line in cluster
        .git(&["log", "--format=%H %T %(trailers:key=Task,valueonly,separator=)", "--min-parents=1", "main"])
        .lines()
    {
        let [commit, tree, id] = Vec::from_iter(line.split(' '))[..] else { panic!("{line}") };
        let task = board.as_array().unwrap().iter().find(|task| task["id"] == id).unwrap();
        assert!(passed.contains(tree), "{id} landed with a tree that passed no check");
        assert_eq!(
            (&task["status"], &task["commit"], &task["attempts"]),
            (&json!("completed"), &json!(commit), &json!(0)),
            "{id}"
        );
    }
    assert_eq!(cluster.git(&["for-each-ref", "--format=%(refname)"]), "refs/heads/main");
}
