//! The rules for a conversation that all three APIs share, checked as its parts come in.

use std::collections::HashSet;
use std::hash::{DefaultHasher, Hash, Hasher};

use serde_json::Value;

use crate::{Call, Role, ToolResult, Turn};

/// Why a hosted service would answer 400.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Invalid(pub String);

pub(crate) type Checked<T = ()> = Result<T, Invalid>;

pub(crate) fn require(holds: bool, rule: &str) -> Checked {
    if holds { Ok(()) } else { Err(Invalid(rule.into())) }
}

fn require_name(name: &str, what: &str) -> Checked {
    let fits = (1..=64).contains(&name.len()) && name.bytes().all(|b| b.is_ascii_alphanumeric() || b"_-".contains(&b));
    if fits { Ok(()) } else { Err(Invalid(format!("{what} {name:?} should match pattern ^[a-zA-Z0-9_-]{{1,64}}$"))) }
}

/// Not a secure hash: it only has to notice an honest change.
pub(crate) fn sign(thinking: &str, digest: u64) -> String {
    let mut hasher = DefaultHasher::new();
    (thinking, digest).hash(&mut hasher);
    format!("{:016x}", hasher.finish())
}

#[derive(Default)]
pub(crate) struct Conversation {
    pub system: String,
    pub tools: Vec<String>,
    pub turns: Vec<Turn>,
    ids: HashSet<String>,
    /// Covers all that comes before the last turn.
    hasher: DefaultHasher,
}

impl Conversation {
    pub fn tool(&mut self, name: &str, schema: &Value) -> Checked {
        require_name(name, "tool name")?;
        require(!self.tools.iter().any(|known| known == name), "tool names must be unique")?;
        let combined = ["oneOf", "anyOf", "allOf"].iter().any(|key| schema.get(key).is_some());
        require(schema["type"] == "object" && !combined, "a tool's schema must be a plain object")?;
        (name, schema).hash(&mut self.hasher);
        self.tools.push(name.into());
        Ok(())
    }

    pub fn instruct(&mut self, text: &str) {
        text.hash(&mut self.hasher);
        add_line(&mut self.system, text);
    }

    pub fn turn(&mut self, role: Role) -> &mut Turn {
        if self.turns.last().is_none_or(|turn| turn.role != role) {
            self.turns.last().hash(&mut self.hasher);
            let (text, thinking) = Default::default();
            self.turns.push(Turn { role, text, thinking, calls: Vec::new(), results: Vec::new(), images: 0 });
        }
        let last = self.turns.len() - 1;
        &mut self.turns[last]
    }

    pub fn text(&mut self, role: Role, text: &str) -> Checked {
        require(!text.trim().is_empty(), "text content blocks must be non-empty")?;
        add_line(&mut self.turn(role).text, text);
        Ok(())
    }

    /// Returns the digest of what came before this turn.
    pub fn think(&mut self, text: &str) -> u64 {
        add_line(&mut self.turn(Role::Assistant).thinking, text);
        self.hasher.finish()
    }

    pub fn call(&mut self, id: &str, name: &str, input: Value) -> Checked {
        require_name(id, "call id")?;
        require_name(name, "tool name")?;
        require(input.is_object(), "the arguments of a call must be a JSON object")?;
        require(self.ids.insert(id.into()), "call ids must be unique")?;
        self.turn(Role::Assistant).calls.push(Call { id: id.into(), name: name.into(), input });
        Ok(())
    }

    pub fn result(&mut self, result: ToolResult) -> Checked {
        let turn = self.turn(Role::User);
        require(turn.text.is_empty(), "tool results must come before any text")?;
        turn.results.push(result);
        Ok(())
    }

    /// Checks the whole, and returns its digest.
    pub fn close(&mut self) -> Checked<u64> {
        let is_user = |turn: Option<&Turn>| turn.is_some_and(|turn| turn.role == Role::User);
        require(is_user(self.turns.first()), "the conversation must start with a user message")?;
        require(is_user(self.turns.last()), "the conversation must end with a user message")?;
        let mut asked = Vec::new();
        for (index, turn) in self.turns.iter().enumerate() {
            let mut answered: Vec<_> = turn.results.iter().map(|result| &result.call_id).collect();
            answered.sort();
            asked.sort();
            if answered != asked {
                return Err(Invalid(format!("turn {index} has results for {answered:?}, after the calls {asked:?}")));
            }
            asked = turn.calls.iter().map(|call| &call.id).collect();
        }
        self.turns.last().hash(&mut self.hasher);
        Ok(self.hasher.finish())
    }
}

pub(crate) fn add_line(text: &mut String, line: &str) {
    if !text.is_empty() {
        text.push('\n');
    }
    text.push_str(line);
}
