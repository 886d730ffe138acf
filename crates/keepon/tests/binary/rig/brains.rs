//! Scripted models, and the answers that they are made of.

use std::collections::VecDeque;
use std::sync::Mutex;

use keepon_script::{Answer, Reply, Request};
use serde_json::{Value, json};

pub const SUMMARY: &str = "<summary>So far all went well.</summary>";

pub type Brain = Box<dyn Fn(&Request) -> Answer + Send + Sync>;

pub fn say(text: &str) -> Answer {
    Reply::text(text).into()
}

pub fn call(tool: &str, input: Value) -> Answer {
    Reply::call(tool, input).into()
}

pub fn bash(command: &str) -> Answer {
    call("bash", json!({"command": command}))
}

/// Gives one answer for each request, and then "done".
pub fn steps(answers: impl IntoIterator<Item = Answer>) -> Brain {
    let left = Mutex::new(VecDeque::from_iter(answers));
    Box::new(move |_| left.lock().unwrap().pop_front().unwrap_or_else(|| say("done")))
}

/// Like [`steps`], but goes by the replies in the history, so a request sent again after a kill gets the same answer.
pub fn script(answers: impl IntoIterator<Item = Answer>) -> Brain {
    let answers = Vec::from_iter(answers);
    Box::new(move |request| answers.get(request.step()).cloned().unwrap_or_else(|| say("done")))
}

/// A brain for each agent, by the start of its name: the first that fits answers. Any other agent says "done".
pub fn cast<const N: usize>(brains: [(&'static str, Brain); N]) -> Brain {
    Box::new(move |request| {
        let brain = brains.iter().find(|(name, _)| request.agent().starts_with(name));
        brain.map_or_else(|| say("done"), |(_, brain)| brain(request))
    })
}

/// For each assigned task, runs `commands` with `{id}` filled in, and completes it with the result "Did ID.".
/// It keeps no state, and gives up if the completion is refused.
pub fn worker(commands: &[&str]) -> Brain {
    let commands: Vec<String> = commands.iter().map(|&command| command.into()).collect();
    Box::new(move |request| {
        let Some((id, turns)) = request.assignment() else { return say("I have no task.") };
        let made: usize = turns.iter().map(|turn| turn.calls.len()).sum();
        match commands.get(made) {
            Some(command) => bash(&command.replace("{id}", id)),
            None if made == commands.len() => call("complete_task", json!({"id": id, "result": format!("Did {id}.")})),
            None => say("I give up."),
        }
    })
}
