//! A host with no terminal, and what it posts to `notify.url`.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

use rustix::process::{Pid, Signal, getsid};
use serde_json::{Value, json};

use crate::rig::{Rig, bash, call, say, script, steps, until, worker};

const TOPIC: &str = "topic-0123456789";

/// A server that keeps each post, and answers with the next of its statuses, then with 200. For 0 it never answers.
struct Phone {
    url: String,
    posts: Arc<Mutex<Vec<(String, Value)>>>,
}

impl Phone {
    fn new(statuses: &'static [u16]) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let phone = Self { url: format!("http://{}/{TOPIC}", listener.local_addr().unwrap()), posts: Arc::default() };
        let posts = Arc::clone(&phone.posts);
        std::thread::spawn(move || {
            let mut unanswered = Vec::new();
            for (mut socket, status) in listener.incoming().flatten().zip(statuses.iter().chain([200].iter().cycle())) {
                let post = receive(&socket);
                posts.lock().unwrap().push(post);
                match status {
                    0 => unanswered.push(socket),
                    _ => drop(write!(socket, "HTTP/1.1 {status} X\r\ncontent-length: 0\r\n\r\n")),
                }
            }
        });
        phone
    }

    fn all(&self, field: &str) -> Vec<String> {
        self.posts.lock().unwrap().iter().map(|(_, body)| body[field].as_str().unwrap().into()).collect()
    }
}

fn receive(socket: &TcpStream) -> (String, Value) {
    let (mut reader, mut head) = (BufReader::new(socket), String::new());
    while !head.ends_with("\r\n\r\n") {
        assert!(reader.read_line(&mut head).unwrap() > 0);
    }
    let length = head.lines().find_map(|line| line.strip_prefix("content-length: ")).unwrap().parse().unwrap();
    let body = serde_json::from_reader(reader.take(length)).unwrap();
    (head, body)
}

fn until_no_host(rig: &Rig) {
    until("the host to end", || rig.json(&["status"])["pid"].is_null());
}

#[test]
fn a_detached_run_holds_no_stream_of_its_caller_and_posts_its_ending() {
    let (mut rig, phone) = (Rig::new(), Phone::new(&[]));
    rig.board(json!(["a"]));
    rig.model(worker(&[&rig.gate("go"), "touch {id}.txt"])).settings(json!({"notify": {"url": phone.url}}));
    rig.write(".team/config.json", r#"{"env": {"A": "b"}}"#);
    // This reads both pipes to their end, while the host is at the gate.
    let ended = rig.command(&["run", "--workers", "1", "--detach"]).output().unwrap();
    let status = rig.json(&["status"]);
    assert_eq!(String::from_utf8(ended.stdout).unwrap().trim(), status["session"]);
    assert!(String::from_utf8(ended.stderr).unwrap().contains("keepon trust"), "a warning of the start was hidden");
    let pid = Pid::from_raw(status["pid"].as_i64().unwrap() as i32);
    assert_eq!(getsid(pid).ok(), pid);
    rig.open("go");
    until_no_host(&rig);
    assert!(rig.exists("a.txt"));
    let session = status["session"].as_str().unwrap();
    let expected =
        format!("my project: 1 completed, $0.00 spent.\nThe run is done. See `keepon report --session {session}`.");
    assert_eq!(phone.all("text"), [expected]);
    assert!(phone.posts.lock().unwrap()[0].0.contains("x-message: {{.message}}"));
}

#[test]
fn a_detached_run_reads_its_prompt_first_and_prints_to_a_file() {
    let mut rig = Rig::new();
    rig.model(steps([say("The answer.")]));
    let prompt = File::open(rig.write("../prompt", "From a pipe.")).unwrap();
    let ended = rig.spawn(rig.command(&["run", "--detach", "--json", "--", "-"]).stdin(prompt)).wait().ok();
    let started: Value = serde_json::from_str(&ended.out).unwrap();
    until("the result", || rig.read(started["output"].as_str().unwrap()).contains(r#""text":"The answer.","session""#));
    assert!(rig.last_request().heard().contains("From a pipe."));
}

#[test]
fn a_detached_serve_is_one_of_a_kind_and_stops() {
    let mut rig = Rig::new();
    rig.model(steps([]));
    let started = rig.json(&["serve", "--detach"]);
    assert_eq!(rig.json(&["status"])["pid"], started["pid"]);
    rig.keepon(&["serve", "--detach"]).exits(2).says(&started["pid"].to_string());
    rig.keepon(&["stop"]).ok();
    until("its last words", || rig.read(started["output"].as_str().unwrap()).contains("To go on: keepon serve"));
    assert_eq!(rig.json(&["status"])["state"], "stopped");
}

#[test]
fn a_mistake_ends_a_detached_start_as_any_other() {
    let mut rig = Rig::new();
    rig.model(steps([]));
    assert_eq!(rig.run(&["--detach", "--model", "nobody/none"]).exits(2).says("nobody").out, "");
    rig.run(&["--detach", "--tools", "hammer"]).exits(2).says("hammer");
    rig.run(&["--detach", "--max-cost", "1"]).exits(2).says("price");
    rig.keepon(&["run", "--detach"]).exits(2).says("prompt");
    rig.keepon(&["--detach"]).exits(2).says("keepon run --detach");
    rig.settings(json!({"notify": {"url": TOPIC}}));
    assert!(!rig.run(&["--detach"]).exits(2).says("`notify.url` must begin").err.contains(TOPIC));
    assert_eq!(rig.json(&["sessions"]), json!([]));
}

#[test]
fn an_interrupt_while_it_starts_leaves_no_host() {
    let mut rig = Rig::new();
    rig.model(steps([]));
    rig.write(
        ".mcp.json",
        json!({"mcpServers": {"mute": {"command": "sh", "args": ["-c", "touch begun; cat >/dev/null"]}}}).to_string(),
    );
    let command = rig.start(&["run", "Work.", "--detach", "--trust"]);
    until("the server", || rig.exists("begun"));
    command.signal(Signal::INT);
    command.wait().exits(130).says("while starting");
    assert!(rig.json(&["status"])["pid"].is_null() && rig.requests().is_empty());
}

#[test]
fn a_post_that_fails_is_tried_again_or_named_and_stops_nothing() {
    let (mut rig, phone) = (Rig::new(), Phone::new(&[503, 200, 404]));
    rig.model(steps([])).settings(json!({"notify": {"url": phone.url}}));
    assert!(!rig.run(&[]).ok().err.contains("not posted"));
    let ended = rig.run(&[]).ok().says("not posted to `notify.url`: the server answered 404");
    assert!(!ended.err.contains(TOPIC));
    assert_eq!(phone.all("notification_type"), ["run_done"; 3]);
}

#[test]
fn a_server_that_never_answers_holds_no_work_and_a_kill_loses_no_post() {
    let (mut rig, phone) = (Rig::new(), Phone::new(&[0]));
    rig.board(json!(["a"]));
    let fail = call("update_task", json!({"id": "a", "status": "failed", "note": "<!channel> @here"}));
    let wait = bash(&format!("touch begun; {}", rig.gate("go")));
    rig.model(script([call("claim_task", json!({"id": "a"})), fail, wait]))
        .settings(json!({"notify": {"url": phone.url}}));
    let host = rig.start(&["run", "Work."]);
    until("the post, and the next step", || phone.all("text").len() == 1 && rig.exists("begun"));
    host.kill();
    rig.open("go");
    rig.resume(&[]).ok();
    assert_eq!(phone.all("notification_type"), ["task_failed", "task_failed", "run_done"]);
    let text = phone.all("text").remove(1);
    assert!(text.contains("channel") && !text.contains("<!") && !text.contains("@here"), "{text}");
    rig.resume(&[]).ok();
    assert_eq!(phone.all("notification_type")[3..], ["run_done"]);
}

#[test]
fn a_projects_url_needs_trust_and_reaches_no_output_or_store() {
    let (mut rig, phone) = (Rig::new(), Phone::new(&[]));
    rig.write(".team/config.json", json!({"notify": {"url": phone.url}}).to_string());
    rig.model(script([bash("cat .team/config.json")]));
    let ignored = rig.keepon(&["run", "--team"]).ok().says("notify in .team/config.json");
    assert!(phone.all("text").is_empty());
    let (trust, doctor, run) = (rig.keepon(&["trust"]).ok(), rig.keepon(&["doctor"]).ok(), rig.run(&["--json"]).ok());
    assert!(trust.out.contains("post notifications to 127.0.0.1") && doctor.out.contains("posts to 127.0.0.1"));
    assert_eq!(phone.all("notification_type"), ["run_done"]);
    assert!(rig.results()[0].contains("hidden"), "{:?}", rig.results());
    assert!([ignored, trust, doctor, run].iter().all(|ended| !format!("{ended:?}").contains(TOPIC)));
    let state = fs::read_dir(rig.home.join(".local/state/keepon")).unwrap().next().unwrap().unwrap().path();
    for file in ["store.db", "store.db-wal"] {
        assert!(!String::from_utf8_lossy(&fs::read(state.join(file)).unwrap_or_default()).contains(TOPIC), "{file}");
    }
}

#[test]
fn a_url_in_a_variable_is_kept_from_commands() {
    let (mut rig, phone) = (Rig::new(), Phone::new(&[]));
    rig.model(script([bash("echo \"[$PHONE]\"")])).settings(json!({"notify": {"url": "${PHONE}"}}));
    rig.run(&[]).ok().says("PHONE, which `notify.url` names, is not set");
    rig.env.push(("PHONE".into(), phone.url.clone()));
    rig.run(&[]).ok();
    assert_eq!((rig.results()[0].trim(), phone.all("text").len()), ("[]", 1));
}
