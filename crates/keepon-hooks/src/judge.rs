//! What the exit statuses and output of an event's hooks come to.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::Event;

const MAX_CHARS: usize = 10_000;

/// How one hook ended. It has no `code` if it timed out, was killed or could not start.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Ran {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
    /// It ran for a call of an MCP tool.
    pub is_for_mcp: bool,
    /// Its failure counts as an objection.
    pub must_succeed: bool,
}

/// A hook's word on a tool call, from the weakest to the strongest.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Permission {
    Allow,
    Ask,
    Deny,
}

/// The joint answer of an event's hooks.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Ruling {
    /// Why the call, prompt, stop or completion must not go ahead; after a call, what the model is to hear.
    pub block: Option<String>,
    /// For `PreToolUse`: the strongest decision, with its reason. It is `Deny` exactly when `block` is set.
    pub permission: Option<(Permission, String)>,
    /// For `PreToolUse`: the call's new input, in Claude Code's terms.
    pub updated_input: Option<Value>,
    /// After a call: what the model gets in place of the result.
    pub updated_output: Option<String>,
    /// Text for the model.
    pub context: Vec<String>,
    /// Why the agent is to stop altogether. This wins over `block`.
    pub stop: Option<String>,
    /// Text for the person.
    pub messages: Vec<String>,
}

/// Joins the answers of the hooks that ran for one event, in the order of the settings.
pub fn judge(event: Event, runs: &[Ran]) -> Ruling {
    let mut outcome = Ruling::default();
    for ran in runs {
        outcome.take(event, ran);
    }
    if let (Event::PreToolUse, Some(reason)) = (event, &outcome.block) {
        outcome.permission = Some((Permission::Deny, reason.clone()));
        outcome.updated_input = None;
    }
    outcome
}

impl Ruling {
    fn take(&mut self, event: Event, ran: &Ran) {
        let answer = self.answer(event, ran);
        let specific = &answer["hookSpecificOutput"];
        self.context.extend(field(&specific["additionalContext"]));
        self.messages.extend(field(&answer["systemMessage"]));
        if answer["continue"] == false {
            let reason = field(&answer["stopReason"]).unwrap_or_else(|| format!("A {event} hook stopped the agent."));
            self.stop.get_or_insert(reason);
        }
        if matches!(event, Event::PostToolUse | Event::PostToolUseFailure) {
            let updated = ["updatedToolOutput", "updatedMCPToolOutput"]
                .into_iter()
                .filter(|key| *key == "updatedToolOutput" || ran.is_for_mcp);
            self.updated_output = updated
                .map(|key| &specific[key])
                .find(|value| !value.is_null())
                .map(result_text)
                .or(self.updated_output.take());
        }
        let (decision, reason) = decision(event, &answer);
        if ran.code == Some(2) || decision == Some(Permission::Deny) {
            let reason = reason.filter(|_| decision == Some(Permission::Deny)).or_else(|| clipped(&ran.stderr));
            return self.refuse(event, reason.unwrap_or_else(|| format!("A {event} hook objected, with no reason.")));
        }
        if ran.must_succeed && ran.code != Some(0) {
            return self.refuse(event, failure(event, ran));
        }
        if ran.must_succeed && answer.is_null() && ran.stdout.trim_start_matches('\u{feff}').trim().starts_with('{') {
            return self.refuse(event, format!("A {event} hook printed JSON that is not valid."));
        }
        if ran.code != Some(0) && answer.is_null() {
            self.messages.push(failure(event, ran));
        }
        if event == Event::PreToolUse {
            if decision > self.permission.as_ref().map(|(held, _)| *held) {
                self.permission = decision.map(|decision| (decision, reason.unwrap_or_default()));
            }
            if specific["updatedInput"].is_object() {
                self.updated_input = Some(specific["updatedInput"].clone());
            }
        }
    }

    /// The JSON on standard output, or null. Other output is kept as context where the event takes that.
    fn answer(&mut self, event: Event, ran: &Ran) -> Value {
        let stdout = ran.stdout.trim_start_matches('\u{feff}').trim();
        if stdout.starts_with('{') && ran.code.is_some() {
            match serde_json::from_str(stdout) {
                Ok(answer) => return answer,
                Err(error) => self.messages.push(format!("A {event} hook printed JSON that is not valid: {error}")),
            }
        }
        if ran.code == Some(0) && event.takes_plain_context() {
            self.context.extend(clipped(stdout));
        }
        Value::Null
    }

    fn refuse(&mut self, event: Event, reason: String) {
        match &mut self.block {
            _ if !event.can_block() => self.messages.push(reason),
            Some(earlier) => earlier.extend(["\n", &reason]),
            None => self.block = Some(reason),
        }
    }
}

/// The stronger of the answer's two ways to decide, with its reason.
fn decision(event: Event, answer: &Value) -> (Option<Permission>, Option<String>) {
    let read = |word: &Value| match word.as_str()?.to_ascii_lowercase().as_str() {
        "allow" | "approve" => Some(Permission::Allow),
        // To defer is to leave the call for someone else to decide, which here is a stored question.
        "ask" | "defer" => Some(Permission::Ask),
        "deny" | "block" => Some(Permission::Deny),
        _ => None,
    };
    let specific = &answer["hookSpecificOutput"];
    let general = read(&answer["decision"]);
    let for_call = read(&specific["permissionDecision"]).filter(|_| event == Event::PreToolUse);
    let reason = field(&specific["permissionDecisionReason"]).filter(|_| for_call >= general);
    (general.max(for_call), reason.or_else(|| field(&answer["reason"])))
}

/// A result in any of the shapes that Claude Code's tools give theirs.
fn result_text(result: &Value) -> String {
    let inner = ["file", "content", "text"].into_iter().find_map(|key| result.get(key));
    let parts: Vec<_> = match (result, inner) {
        (Value::String(text), _) => return text.clone(),
        (Value::Array(blocks), _) => blocks.iter().map(result_text).collect(),
        _ if result["stdout"].is_string() => {
            ["stdout", "stderr"].into_iter().filter_map(|key| result[key].as_str()).map(String::from).collect()
        }
        (_, Some(inner)) => return result_text(inner),
        _ => return result.to_string(),
    };
    parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("\n")
}

fn failure(event: Event, ran: &Ran) -> String {
    let how = ran.code.map_or("did not finish".to_owned(), |code| format!("failed with status {code}"));
    let detail = clipped(&ran.stderr).map_or(".".to_owned(), |stderr| format!(": {stderr}"));
    format!("A {event} hook {how}{detail}")
}

fn field(value: &Value) -> Option<String> {
    clipped(value.as_str()?)
}

/// The text within its limit, or `None` if it is blank.
fn clipped(text: &str) -> Option<String> {
    let text = text.trim();
    match text.char_indices().nth(MAX_CHARS) {
        Some((end, _)) => Some(format!("{}… (cut)", &text[..end])),
        None => (!text.is_empty()).then(|| text.to_owned()),
    }
}
