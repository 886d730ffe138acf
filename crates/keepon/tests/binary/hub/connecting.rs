//! Reaching the database, and moving a board there.

use std::fs;
use std::process::Stdio;

use serde_json::json;

use super::cluster::Cluster;
use super::database::{PASSWORD, free_port};
use crate::rig::{bash, call, installed, script, until, worker};

#[test]
fn a_board_moves_to_the_hub_with_its_history_its_unlanded_work_and_its_schedules() {
    let Some(mut cluster) = Cluster::before_the_hub() else { return };
    let give_up = call("update_task", json!({"id": "half", "status": "failed", "note": "Out of ideas."}));
    cluster.rig.model(script([bash("echo laptop > half.txt"), give_up]));
    let clash = json!({"id": "clash", "subject": "The laptop's", "blockedBy": ["half"]});
    cluster.rig.board(json!([{"id": "old", "status": "completed", "result": "Long ago."}, "half", clash, {"id": "after", "blockedBy": ["clash"]}]));
    cluster.rig.keepon(&["run", "--workers", "1"]).exits(1);
    cluster.rig.keepon(&["cron", "add", "--id", "daily", "0 9 * * *", "Look."]).ok();
    let before = [cluster.task("old"), cluster.task("half")];
    assert_eq!(cluster.database.sql("SELECT count(*) FROM pg_namespace WHERE nspname = 'keepon'"), "0");

    cluster.rig.settings(json!({"hub": {"project": "shop", "machine": "laptop"}}));
    cluster.keepon("east", &["task", "add", "East's", "--id", "clash"]).ok();
    cluster.rig.keepon(&["task", "list"]).ok().says("this machine's is now `clash-laptop`");
    let on_east = |args: &[&str]| {
        serde_json::from_str::<serde_json::Value>(&cluster.keepon("east", &[args, &["--json"]].concat()).ok().out)
            .unwrap()
    };
    for mut task in before {
        task["owner"] = task["owner"].as_str().map(|name| format!("{name}@laptop")).into();
        assert_eq!(on_east(&["task", "show", task["id"].as_str().unwrap()]), task);
    }
    assert_eq!(on_east(&["task", "show", "after"])["blockedBy"], json!(["clash-laptop"]));
    assert_eq!(
        [on_east(&["task", "show", "clash"]), cluster.task("clash")].map(|task| task["subject"].clone()),
        ["East's"; 2]
    );
    assert_eq!(on_east(&["cron", "list"]), cluster.rig.json(&["cron", "list"]));

    cluster.rig.model(worker(&["echo $MACHINE >> {id}.txt"])).keepon(&["task", "retry", "half"]).ok();
    cluster.work("east").wait().ok();
    assert_eq!((cluster.landed().len(), cluster.git(&["show", "main:half.txt"])), (4, "laptop\neast".into()));

    // Any machine's copy can fill a database that was lost.
    let board = cluster.rig.json(&["task", "list"]);
    cluster.database.sql("DROP SCHEMA keepon CASCADE");
    cluster.rig.keepon(&["task", "list"]).ok().says("the hub has lost what it had");
    let on_west: serde_json::Value =
        serde_json::from_str(&cluster.keepon("west", &["task", "list", "--json"]).ok().out).unwrap();
    assert_eq!(
        on_west.as_array().unwrap().iter().filter(|task| task["status"] == "completed").count(),
        board.as_array().unwrap().len()
    );
}

#[test]
fn a_board_does_not_move_before_what_has_landed_is_pushed() {
    let Some(mut cluster) = Cluster::before_the_hub() else { return };
    cluster.rig.model(worker(&["ls > {id}.txt"])).board(json!(["a"]));
    cluster.rig.keepon(&["run", "--workers", "1"]).ok();
    cluster.rig.board(json!([{"id": "b", "blockedBy": ["a"]}]));
    cluster.rig.settings(json!({"hub": {"project": "shop"}}));
    cluster.rig.keepon(&["task", "list"]).exits(2).says("task `a` has landed here and is not on the remote");
    assert_eq!(cluster.keepon("east", &["task", "list", "--json"]).ok().out.trim(), "[]");

    cluster.rig.git(&["push", "-q", "origin", "main"]);
    cluster.rig.git(&["commit", "-q", "--allow-empty", "-m", "Not for the team"]);
    cluster.rig.keepon(&["run", "--workers", "1", "--pr", "one"]).exits(2).says("--pr does not work on a hub");
    cluster.rig.keepon(&["run", "--workers", "1", "--push"]).ok().says("main has commits that origin lacks");
    assert_eq!(cluster.git(&["log", "--format=%s", "main"]), "Do b\nDo a\nStart");
    assert_eq!(cluster.git(&["show", "main:b.txt"]), "a.txt\nb.txt");
}

#[test]
fn projects_share_a_database_and_a_newer_format_is_refused_untouched() {
    let Some(mut cluster) = Cluster::new() else { return };
    let mut first = ["a", "b", "c", "d"].map(|name| cluster.command(name, &["task", "add", "First use"]));
    let ids = first.each_mut().map(|command| cluster.rig.spawn(command)).map(|add| add.wait().ok().out);
    assert_eq!(ids.iter().collect::<std::collections::HashSet<_>>().len(), 4);
    assert_eq!(cluster.rig.json(&["task", "list"]).as_array().unwrap().len(), 4);

    cluster.rig.settings(json!({"hub": {"project": "other"}}));
    cluster.rig.keepon(&["task", "list"]).exits(2).says("belongs to the hub's project `shop`");
    assert_eq!(cluster.keepon("e", &["task", "list", "--json"]).ok().out.trim(), "[]");

    cluster.database.sql("UPDATE keepon.format SET version = 99");
    cluster.keepon("f", &["task", "add", "Too late"]).exits(2).says("newer keepon (format 99");
    assert_eq!(cluster.database.sql("SELECT count(*) FROM keepon.machines"), "6");
}

#[test]
fn the_password_reaches_no_message_command_or_file() {
    let Some(mut cluster) = Cluster::new() else { return };
    let leak = cluster.rig.write(cluster.rig.root.join("leak"), format!("password={PASSWORD}"));
    cluster.rig.model(script([bash(&format!("env; cat '{}'", leak.display()))])).run(&[]).ok();
    assert!(!cluster.rig.results()[0].contains("KEEPON_HUB") && !cluster.rig.results()[0].contains(PASSWORD));
    for file in fs::read_dir(cluster.rig.home.join(".local/state/keepon"))
        .unwrap()
        .flatten()
        .flat_map(|project| project.path().read_dir().unwrap())
    {
        assert!(!String::from_utf8_lossy(&fs::read(file.unwrap().path()).unwrap_or_default()).contains(PASSWORD));
    }

    let wrong = cluster.database.url(cluster.database.port).replace(PASSWORD, "WRONG-7");
    for args in [&["run", "Go."][..], &["task", "list"]] {
        let ended = cluster.rig.spawn(cluster.rig.command(args).env("KEEPON_HUB", &wrong)).wait();
        assert!(!ended.exits(2).says("KEEPON_HUB").says("password authentication failed").err.contains("WRONG-7"));
    }
    assert!(cluster.rig.keepon(&["doctor"]).ok().out.contains("origin takes pushes"));
    cluster.database.crash();
    cluster.rig.keepon(&["status"]).ok().says("as they were last seen");
    cluster.rig.keepon(&["doctor"]).exits(1).says("KEEPON_HUB");
}

#[test]
fn a_project_s_own_hub_setting_needs_trust() {
    let Some(cluster) = Cluster::before_the_hub() else { return };
    let is_set_up = || cluster.database.sql("SELECT count(*) FROM pg_namespace WHERE nspname = 'keepon'") == "1";
    cluster.rig.write(".team/config.json", r#"{"hub": {"project": "shop"}}"#);
    cluster.rig.keepon(&["task", "add", "One"]).ok().says("keepon trust");
    assert!(!is_set_up());
    cluster.rig.keepon(&["trust"]).ok();
    cluster.rig.keepon(&["task", "list"]).ok();
    assert!(is_set_up());
    cluster.rig.write(".team/config.json", r#"{"hub": {"project": "shop", "lease_s": 5}}"#);
    cluster.rig.keepon(&["task", "list"]).exits(2).says("keepon trust");
}

#[test]
fn verify_full_checks_the_issuer_and_the_name() {
    let Some((mut cluster, openssl)) = Cluster::new().zip(installed("openssl")) else { return };
    let new = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 2";
    for rest in [
        "-subj /CN=authority -keyout ca.key -out ca.crt",
        "-subj /CN=stranger -keyout other.key -out other.crt",
        "-subj /CN=localhost -keyout data/server.key -out data/server.crt -CA ca.crt -CAkey ca.key \
         -addext subjectAltName=DNS:localhost -addext basicConstraints=CA:FALSE",
    ] {
        cluster.database.run(&openssl, &Vec::from_iter(new.split_whitespace().chain(rest.split_whitespace())));
    }
    let connect = |cluster: &Cluster, host: &str, mode: &str, roots: &str| {
        let (url, roots) = (cluster.database.url(cluster.database.port), cluster.database.folder().join(roots));
        let url = format!("{}?sslmode={mode}&sslrootcert={}", url.replace("127.0.0.1", host), roots.display());
        cluster
            .rig
            .spawn(cluster.rig.command(&["task", "list"]).env("KEEPON_HUB", url + "&channel_binding=require"))
            .wait()
    };
    connect(&cluster, "localhost", "require", "ca.crt").exits(2).says("does not support TLS");
    cluster.database.configure("ssl = on");
    cluster.database.crash();
    cluster.database.start();
    connect(&cluster, "localhost", "verify-full", "ca.crt").ok();
    connect(&cluster, "127.0.0.1", "verify-ca", "ca.crt").ok();
    connect(&cluster, "127.0.0.1", "verify-full", "ca.crt").exits(2).says("not valid for name");
    connect(&cluster, "localhost", "verify-full", "other.crt").exits(2).says("UnknownIssuer");
    connect(&cluster, "localhost", "verify-full", "none.crt").exits(2).says("none.crt");
    cluster.rig.keepon(&["task", "list"]).ok();
}

#[test]
fn machines_work_together_behind_pgbouncer_in_transaction_mode() {
    let Some((mut cluster, pgbouncer)) = Cluster::new().zip(installed("pgbouncer")) else { return };
    let (port, folder) = (free_port(), cluster.database.folder().to_owned());
    let settings = format!(
        "[databases]\npostgres = host=127.0.0.1 port={}\n[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\n\
         unix_socket_dir =\npool_mode = transaction\ndefault_pool_size = 2\nauth_type = scram-sha-256\nauth_file = users\n",
        cluster.database.port
    );
    fs::write(folder.join("pool.ini"), settings).unwrap();
    fs::write(folder.join("users"), format!("\"keepon\" \"{PASSWORD}\"\n")).unwrap();
    let _pool = cluster.rig.spawn(cluster.database.command(&pgbouncer).arg("pool.ini").stdin(Stdio::null()));
    until("the pooler", || std::net::TcpStream::connect(("127.0.0.1", port)).is_ok());
    cluster.rig.env.push(("KEEPON_HUB".into(), cluster.database.url(port)));

    // With no look between its signs of life, a host would hear of the other's task only in twenty minutes.
    let wait = format!("[ {{id}} = b ] || {}", cluster.rig.gate("both run"));
    cluster.rig.model(worker(&[&wait, "echo $MACHINE > {id}.txt"]));
    cluster.rig.settings(json!({"hub": {"lease_s": 3600}})).board(json!(["a", {"id": "b", "blockedBy": ["a"]}]));
    let runs = ["east", "west"].map(|machine| cluster.work(machine));
    until("both hosts", || cluster.rig.json(&["status"])["agents"].as_array().unwrap().len() == 4);
    cluster.rig.open("both run");
    runs.into_iter().for_each(|run| drop(run.wait().ok()));
    assert_eq!(cluster.landed(), ["a", "b"]);
}
