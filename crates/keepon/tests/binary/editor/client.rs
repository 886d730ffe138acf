//! A client of `keepon acp`.

use std::io::Write;
use std::process::Stdio;

use serde_json::{Value, json};

use crate::rig::{Ended, Rig, Running, until};

pub struct Editor {
    pub running: Running,
    input: std::io::PipeWriter,
    place: Value,
    sent: u64,
}

impl Editor {
    pub fn start(rig: &Rig) -> Self {
        Self::with(rig, &[], json!({}))
    }

    pub fn with(rig: &Rig, flags: &[&str], capabilities: Value) -> Self {
        let (theirs, input) = std::io::pipe().unwrap();
        let running =
            rig.spawn(rig.command(&[&["acp"], flags].concat()).current_dir(&rig.home).stdin(Stdio::from(theirs)));
        let mut editor = Self { running, input, place: json!({"cwd": rig.project, "mcpServers": []}), sent: 0 };
        let hello = editor.call("initialize", json!({"protocolVersion": 7, "clientCapabilities": capabilities}));
        assert_eq!(hello["result"]["protocolVersion"], 1);
        editor
    }

    pub fn write(&mut self, line: &str) {
        self.input.write_all(format!("{line}\n").as_bytes()).unwrap();
    }

    /// Sends a request, and returns its id.
    pub fn ask(&mut self, method: &str, params: Value) -> u64 {
        self.sent += 1;
        self.write(&json!({"jsonrpc": "2.0", "id": self.sent, "method": method, "params": params}).to_string());
        self.sent
    }

    pub fn cancel(&mut self, session: &str) {
        self.write(
            &json!({"jsonrpc": "2.0", "method": "session/cancel", "params": {"sessionId": session}}).to_string(),
        );
    }

    /// All whole lines so far. Each must be JSON.
    pub fn lines(&self) -> Vec<Value> {
        let out = self.running.out();
        out.split_inclusive('\n')
            .filter(|line| line.ends_with('\n'))
            .map(|line| serde_json::from_str(line).unwrap())
            .collect()
    }

    #[track_caller]
    pub fn wait_for(&self, what: &str, is_it: impl Fn(&Value) -> bool) -> Value {
        until(what, || self.lines().iter().any(&is_it));
        self.lines().into_iter().find(is_it).unwrap()
    }

    #[track_caller]
    pub fn answer(&self, id: u64) -> Value {
        self.wait_for("an answer", |line| line["id"] == id && line.get("method").is_none())
    }

    #[track_caller]
    pub fn call(&mut self, method: &str, params: Value) -> Value {
        let id = self.ask(method, params);
        self.answer(id)
    }

    #[track_caller]
    pub fn open(&mut self) -> String {
        let answer = self.call("session/new", self.place.clone());
        answer["result"]["sessionId"].as_str().unwrap_or_else(|| panic!("{answer}")).into()
    }

    /// `method` is `session/load` or `session/resume`.
    #[track_caller]
    pub fn reopen(&mut self, method: &str, session: &str) -> Value {
        let mut params = self.place.clone();
        params["sessionId"] = session.into();
        self.call(method, params)
    }

    pub fn prompt(&mut self, session: &str, text: &str) -> u64 {
        self.ask("session/prompt", json!({"sessionId": session, "prompt": [{"type": "text", "text": text}]}))
    }

    /// The stop reason of a prompt's answer, or its error.
    #[track_caller]
    pub fn end_of(&self, prompt: u64) -> String {
        let answer = self.answer(prompt);
        answer["result"]["stopReason"].as_str().map_or_else(|| answer["error"].to_string(), String::from)
    }

    #[track_caller]
    pub fn turn(&mut self, session: &str, text: &str) -> String {
        let prompt = self.prompt(session, text);
        self.end_of(prompt)
    }

    /// Waits for the permission request with this id, which counts from 1.
    #[track_caller]
    pub fn question(&self, id: u64) -> Value {
        self.wait_for("a question", |line| line["id"] == id && line["method"] == "session/request_permission")["params"]
            .clone()
    }

    #[track_caller]
    pub fn choose(&mut self, id: u64, kind: &str) {
        let question = self.question(id);
        let option = question["options"].as_array().unwrap().iter().find(|option| option["kind"] == kind).unwrap();
        let result = json!({"outcome": {"outcome": "selected", "optionId": option["optionId"]}});
        self.write(&json!({"jsonrpc": "2.0", "id": id, "result": result}).to_string());
    }

    pub fn updates(&self, session: &str, kind: &str) -> Vec<Value> {
        let updates = self.lines().into_iter().map(|line| line["params"].clone());
        let updates =
            updates.filter(|params| params["sessionId"] == session && params["update"]["sessionUpdate"] == kind);
        updates.map(|params| params["update"].clone()).collect()
    }

    pub fn text(&self, session: &str, kind: &str) -> String {
        self.updates(session, kind)
            .iter()
            .map(|update| update["content"]["text"].as_str().unwrap().to_owned())
            .collect()
    }

    pub fn said(&self, session: &str) -> String {
        self.text(session, "agent_message_chunk")
    }

    /// Closes the program's input, and waits for its end.
    #[track_caller]
    pub fn leave(self) -> Ended {
        drop(self.input);
        self.running.wait()
    }
}
