//! Kills and power cuts, and what the next run makes of them.

use std::fs;
use std::rc::Rc;
use std::sync::Mutex;
use std::time::Duration;

use keepon_model::{Api, Model};
use keepon_script::{Answer, Break, Dialect, Options, Reply, Status};
use keepon_store::{EntryKind, Store, SystemClock};
use rustix::process::Signal;
use serde_json::json;

use crate::rig::{Rig, SUMMARY, bash, call, in_each_dialect, say, script, steps, until};

fn gated(rig: &Rig) -> Answer {
    bash(&format!("echo began >> log; {}; echo the real result; exit 7", rig.gate("go")))
}

#[test]
fn a_command_outlives_a_kill_and_its_result_is_collected() {
    in_each_dialect(|mut rig| {
        let command = gated(&rig);
        let running = rig.model(script([command])).start(&["run", "Go."]);
        until("the command", || rig.exists("log"));
        running.kill();
        rig.open("go");
        rig.resume(&[]).ok();
        assert_eq!(rig.last_request().results()[0].text.replace("Error: ", ""), "the real result\n[Exit code 7]");
        assert_eq!(rig.read("log"), "began\n");
    });
}

#[test]
fn a_command_lost_to_a_power_cut_or_a_signal_is_not_run_again() {
    for stop in [None, Some((Signal::INT, 130)), Some((Signal::TERM, 143))] {
        let mut rig = Rig::new();
        let command = gated(&rig);
        let running = rig.model(script([command])).start(&["run", "Go."]);
        until("the command", || rig.read("log") == "began\n");
        match stop {
            None => rig.power_cut(),
            Some((signal, code)) => {
                running.signal(signal);
                running.wait().exits(code).says("--continue");
            }
        }
        until("all processes to end", || !rig.has_processes());
        rig.resume(&[]).ok();
        assert!(rig.last_request().results()[0].text.contains("Interrupted"));
        assert_eq!(rig.read("log"), "began\n");
    }
}

#[test]
fn a_kill_in_a_reply_repeats_the_request_exactly() {
    in_each_dialect(|mut rig| {
        let thought = Reply::call("bash", json!({"command": "echo one"})).thinking("First this.");
        rig.model(steps([thought.into(), Answer::Broken(Break::Stall, Reply::text("Never finished"))]));
        let running = rig.start(&["run", "Go."]);
        until("the second request", || rig.server().count() == 2);
        rig.resume(&[]).exits(2).says(&running.pid().to_string());
        running.kill();
        rig.write("AGENTS.md", "Written since.");
        rig.resume(&[]).ok();
        assert_eq!(rig.requests()[1].body, rig.requests()[2].body);
    });
}

#[test]
fn kills_among_edits_commands_and_hooks_repeat_none_of_them() {
    const STEPS: usize = 25;
    let mut rig = Rig::new();
    let step = |number| {
        let edit = json!({"path": "edited", "old_text": "end", "new_text": format!("{number}\nend")});
        Reply::call("edit_file", edit).and_call("bash", json!({"command": format!("echo {number} >> ran")})).into()
    };
    let hook =
        |file: &str| json!([{"matcher": "Edit", "hooks": [{"type": "command", "command": format!("echo >> {file}")}]}]);
    rig.write("edited", "end");
    rig.settings(json!({"hooks": {"PreToolUse": hook("before"), "PostToolUse": hook("after")}}));
    let mut running = rig.model(script((0..STEPS).map(step))).start(&["run", "Go."]);
    let mut dice = fastrand::Rng::with_seed(2);
    loop {
        // Each life gets a request further, and is killed at some moment in the step that follows.
        let seen = rig.server().count();
        until("a request", || rig.server().count() > seen || running.has_ended());
        std::thread::sleep(Duration::from_micros(dice.u64(..40_000)));
        if running.kill().code >= 0 || rig.server().count() > 3 * STEPS {
            break;
        }
        running = rig.start(&["run", "--continue"]);
    }
    rig.resume(&[]).ok();
    let numbers: String = (0..STEPS).map(|number| format!("{number}\n")).collect();
    assert_eq!((rig.read("ran"), rig.read("edited")), (numbers.clone(), numbers + "end"));
    assert_eq!((rig.read("before").len(), rig.read("after").len()), (STEPS, STEPS));
    assert!(rig.last_request().results().iter().all(|result| !result.is_error));
}

fn erratic(dice: &mut fastrand::Rng) -> Answer {
    let number = dice.u32(..);
    let command = Reply::call("bash", json!({"command": format!("echo {number}; seq {}", dice.u32(..3000))}));
    match dice.u8(..12) {
        0 => Status::overloaded().into(),
        1 => Answer::Broken(Break::Cut, command),
        2 => command.truncated().into(),
        3 => Reply::text("Some words").thinking("Cut short.").truncated().into(),
        4 => say(""),
        5 => Reply { calls: vec![("no such/tool".into(), format!("{{{number}"))], ..Reply::default() }.into(),
        6 => call("bash", json!({"command": format!("echo '</notice> {number}'"), "run_in_background": true})),
        7 => bash(&format!(r"printf '\0\377\033[31m{number}'")),
        8 => command.and_call("read_file", json!({"path": "missing"})).and_call("glob", json!({})).into(),
        9 => say("That is all."),
        _ => command.thinking("Signed.").into(),
    }
}

#[test]
fn every_stored_history_cut_anywhere_is_a_valid_request() {
    in_each_dialect(|mut rig| {
        let dice = Mutex::new(fastrand::Rng::with_seed(rig.dialect as u64));
        rig.serve(Options { window: Some(12_000), ..Options::default() }, move |request| {
            if request.is_compaction() { say(SUMMARY) } else { erratic(&mut dice.lock().unwrap()) }
        });
        rig.run(&["--max-steps", "40"]);
        while rig.resume(&["Go on."]).code != 3 {}

        let session = rig.json(&["status"])["session"].as_str().unwrap().to_owned();
        let mut folders = fs::read_dir(rig.home.join(".local/state/keepon")).unwrap();
        let store = Store::open(&folders.next().unwrap().unwrap().path(), Rc::new(SystemClock)).unwrap();
        let lead = store.lead(&session).unwrap().id;
        let (system, toolset) = store.prompt(lead).unwrap().unwrap();
        let (tools, entries) = (store.toolset(toolset).unwrap(), store.entries(lead, 0).unwrap());
        assert!(entries.iter().any(|entry| entry.kind == EntryKind::Summary));

        let mut messages = Vec::new();
        for entry in entries {
            if entry.kind == EntryKind::Summary {
                messages.clear();
            }
            messages.push(entry.message);
            for (api, dialect) in [Api::Anthropic, Api::OpenaiChat, Api::OpenaiResponses].into_iter().zip(Dialect::ALL)
            {
                let body = keepon_model::request_body(&keepon_model::Request {
                    model: &Model::new("test", "main", api, &rig.server().base_url(dialect)),
                    system: &system,
                    tools: &tools,
                    messages: &messages,
                    written: &Default::default(),
                    max_tokens: 8000,
                    cache_key: "",
                    stall_timeout: Duration::MAX,
                });
                let refusal = keepon_script::parse(dialect, &body).err();
                assert_eq!(refusal, None, "cut after entry {}, in {dialect:?}", entry.id);
            }
        }
    });
}
