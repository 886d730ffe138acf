//! Turns any history into one that the APIs accept, borrowing all of its text.
//!
//! Messages added at the end leave earlier turns as they were sent, so the prompt cache hits and thinking
//! signatures hold. That is why two replies in a row are not merged: the second one answered the stand-in turn that
//! closed the first, and that turn has to stay.

use std::borrow::Cow;
use std::collections::{HashMap, VecDeque};
use std::sync::LazyLock;

use serde_json::{Value, json};

use crate::names::{self, Tool, Unique};
use crate::{Api, Block, Image, Message, Request, Role, ToolResult};

const GO_ON: &str = "Continue.";
const NO_RESULT: &str = "Error: this call was interrupted, and has no result.";
const NO_OUTPUT: &str = "(no output)";
static NO_INPUT: LazyLock<Value> = LazyLock::new(|| json!({}));

/// Turns alternate, are never empty, and the first and the last are the user's.
#[derive(Hash)]
pub(crate) enum Turn<'a> {
    User(UserTurn<'a>),
    Assistant(Vec<Said<'a>>),
}

#[derive(Default, Hash)]
pub(crate) struct UserTurn<'a> {
    /// One for each call of the turn before, in its order.
    pub answers: Vec<Answer<'a>>,
    pub parts: Vec<Heard<'a>>,
}

#[derive(Clone, Copy, Hash)]
pub(crate) enum Heard<'a> {
    Text(&'a str),
    Image(&'a Image),
}

#[derive(Hash)]
pub(crate) enum Said<'a> {
    Text { text: &'a str, extra: Option<&'a Value> },
    Call { id: Cow<'a, str>, name: Cow<'a, str>, input: &'a Value, extra: Option<&'a Value> },
    Thinking(&'a Value),
}

#[derive(Hash)]
pub(crate) struct Answer<'a> {
    pub id: Cow<'a, str>,
    result: Option<&'a ToolResult>,
}

impl<'a> Answer<'a> {
    pub fn is_error(&self) -> bool {
        self.result.is_none_or(|result| result.is_error)
    }

    pub fn text(&self) -> &'a str {
        self.result.map_or(NO_RESULT, |result| if is_blank(&result.text) { NO_OUTPUT } else { &result.text })
    }

    /// The text for an API with no error flag.
    pub fn worded(&self) -> Cow<'a, str> {
        let text = self.text();
        let says_so = text.get(..5).is_some_and(|start| start.eq_ignore_ascii_case("error"));
        if self.is_error() && !says_so { format!("Error: {text}").into() } else { text.into() }
    }

    pub fn images(&self) -> impl Iterator<Item = &'a Image> + use<'a> {
        self.result.into_iter().flat_map(|result| &result.images).filter(|image| is_showable(image))
    }
}

/// Servers written in Python count the separators U+001C to U+001F as white space too.
pub(crate) fn is_blank(text: &str) -> bool {
    text.chars().all(|c| c.is_whitespace() || c.is_control())
}

fn is_showable(image: &Image) -> bool {
    !image.data.is_empty() && matches!(&*image.media_type, "image/png" | "image/jpeg" | "image/gif" | "image/webp")
}

/// All of `provider/model` but its last part, so that the vendors behind one router stay apart.
fn vendor(name: &str) -> &str {
    name.rsplit_once('/').map_or(name, |(vendor, _)| vendor)
}

/// A provider's `api` setting can change under a stored history, so the origin alone does not settle this.
fn can_replay(api: Api, data: &Value) -> bool {
    let filled = |key: &str| data[key].as_str().is_some_and(|text| !text.is_empty()) || data[key].get(0).is_some();
    match (api, data["type"].as_str()) {
        (Api::OpenaiChat, kind) => kind.is_none() && data.is_object(),
        (_, None) | (Api::Anthropic, Some("reasoning")) => false,
        (Api::OpenaiResponses, Some("thinking" | "redacted_thinking")) => false,
        // Nothing is stored on the server, so an item with only an id would not be found.
        (Api::OpenaiResponses, Some("reasoning")) => filled("encrypted_content") || filled("content"),
        _ => true,
    }
}

pub(crate) fn repair<'a>(request: &Request<'a>, tools: &[Tool<'a>]) -> Vec<Turn<'a>> {
    let api = request.model.api;
    let name = request.model.name();
    let mut repair = Repair {
        api,
        turns: Vec::new(),
        open: UserTurn::default(),
        waiting: HashMap::new(),
        ids: Unique::new(if api == Api::OpenaiChat { 40 } else { 64 }),
    };
    for message in request.messages {
        match message.role {
            Role::User => repair.hear(message),
            Role::Assistant => repair.say(message, message.origin.as_deref().map(vendor) == Some(vendor(&name)), tools),
        }
    }
    repair.close_user_turn();
    repair.turns
}

struct Repair<'a> {
    api: Api,
    turns: Vec<Turn<'a>>,
    open: UserTurn<'a>,
    /// For a stored call id, the places in `open.answers` that have no result yet.
    waiting: HashMap<&'a str, VecDeque<usize>>,
    ids: Unique<'a>,
}

impl<'a> Repair<'a> {
    fn hear(&mut self, message: &'a Message) {
        for block in &message.blocks {
            match block {
                Block::Text { text, .. } if !is_blank(text) => self.open.parts.push(Heard::Text(text)),
                Block::Image(image) if is_showable(image) => self.open.parts.push(Heard::Image(image)),
                Block::Result(result) => {
                    if let Some(place) = self.waiting.get_mut(&*result.call_id).and_then(VecDeque::pop_front) {
                        self.open.answers[place].result = Some(result);
                    }
                }
                _ => {}
            }
        }
    }

    fn say(&mut self, message: &'a Message, own: bool, tools: &[Tool<'a>]) {
        // Thinking that nothing follows is refused, and a reply with nothing else counts as empty.
        let Some(last) = message.blocks.iter().rposition(|block| match block {
            Block::Text { text, .. } => !is_blank(text),
            block => matches!(block, Block::Call(_)),
        }) else {
            return;
        };
        self.close_user_turn();
        let kept = |extra: &'a Option<Value>| extra.as_ref().filter(|_| own);
        let mut said = Vec::new();
        for block in &message.blocks[..=last] {
            match block {
                Block::Text { text, extra } if !is_blank(text) => said.push(Said::Text { text, extra: kept(extra) }),
                Block::Thinking { data, .. } if own && can_replay(self.api, data) => said.push(Said::Thinking(data)),
                Block::Call(call) => {
                    let id = self.ids.take(&call.id);
                    self.waiting.entry(&call.id).or_default().push_back(self.open.answers.len());
                    self.open.answers.push(Answer { id: id.clone(), result: None });
                    let input = if call.input.is_object() { &call.input } else { &NO_INPUT };
                    let name = names::call_name(tools, &call.name);
                    said.push(Said::Call { id, name, input, extra: kept(&call.extra) });
                }
                _ => {}
            }
        }
        self.turns.push(Turn::Assistant(said));
    }

    fn close_user_turn(&mut self) {
        let mut turn = std::mem::take(&mut self.open);
        if turn.answers.is_empty() && turn.parts.is_empty() {
            turn.parts.push(Heard::Text(GO_ON));
        }
        self.waiting = HashMap::new();
        self.turns.push(Turn::User(turn));
    }
}
