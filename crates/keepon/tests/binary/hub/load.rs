//! Measures what many hosts ask of the database. It is a benchmark, and runs only by name:
//! `cargo test --release --test binary hub::load -- --ignored --nocapture`.

use std::time::{Duration, Instant};

use serde_json::json;

use super::cluster::Cluster;
use crate::rig::{until, worker};

const TASKS: usize = 100;
const IDLE: Duration = Duration::from_secs(60);

/// The statements that tell and that look, and the milliseconds that each kind took, since the log was `from` bytes long.
fn statements(log: &str, from: usize) -> [(usize, f64); 2] {
    ["keepon.tell(", "keepon.look("].map(|function| {
        let lines = log[from..].lines().filter(|line| line.contains(function));
        let milliseconds = |line: &str| line.split("duration: ").nth(1)?.split(' ').next()?.parse::<f64>().ok();
        lines.fold((0, 0.0), |(count, time), line| {
            (count + usize::from(line.contains(" execute ")), time + milliseconds(line).unwrap_or(0.0))
        })
    })
}

#[test]
#[ignore = "a benchmark"]
fn statements_for_each_task_and_each_idle_host() {
    let hosts: usize = std::env::var("KEEPON_HOSTS").map_or(50, |hosts| hosts.parse().unwrap());
    let mut cluster = Cluster::new().unwrap();
    cluster.database.configure("max_connections = 300\nlog_min_duration_statement = 0\nlog_parameter_max_length = 0");
    cluster.database.crash();
    cluster.database.start();
    cluster
        .rig
        .model(worker(&["echo x > {id}.txt"]))
        .settings(json!({"team": {"check": "true", "parallel_checks": 1}}));
    let count = |sql: &str| cluster.database.sql(&format!("SELECT count(*) FROM {sql}")).parse::<usize>().unwrap();
    cluster.rig.keepon(&["task", "list"]).ok();
    let _hosts: Vec<_> =
        (0..hosts).map(|number| cluster.start(&format!("m{number}"), &["serve", "--workers", "1"])).collect();
    until("all hosts", || count("keepon.records WHERE kind = 'host'") == hosts);
    std::thread::sleep(Duration::from_secs(10));

    let from = cluster.database.log().len();
    std::thread::sleep(IDLE);
    let [(tells, _), (looks, _)] = statements(&cluster.database.log(), from);
    println!(
        "{hosts} idle hosts: {:.1} statements a minute each",
        (tells + looks) as f64 / hosts as f64 * 60.0 / IDLE.as_secs_f64()
    );

    let (from, began) = (cluster.database.log().len(), Instant::now());
    cluster.rig.board((0..TASKS).map(|number| format!("t{number}")).collect());
    let completed =
        || count("keepon.records WHERE kind = 'task' AND body::json -> 'progress' ->> 'status' = 'completed'");
    while completed() < TASKS {
        assert!(began.elapsed() < Duration::from_secs(1800), "{} tasks have landed", completed());
        std::thread::sleep(Duration::from_secs(1));
    }
    println!("{TASKS} tasks in {:.0?}", began.elapsed());
    for (kind, (count, time)) in ["tell", "look"].into_iter().zip(statements(&cluster.database.log(), from)) {
        println!("{kind}: {:.1} for each task, {:.2} ms each", count as f64 / TASKS as f64, time / count as f64);
    }
    assert_eq!(cluster.landed().len(), TASKS);
}
