//! What the model sees of a transcript: a cache of the store, and its size.

use std::collections::HashSet;
use std::rc::Rc;

use keepon_model::{Block, Message, Role, ToolSpec, Written};
use keepon_store::{Agent, Db, Result};

/// About what providers charge for an image of the largest size that they keep.
const IMAGE_BYTES: u64 = 1600 * 4;

pub(crate) struct History {
    pub system: String,
    pub tools: Rc<[ToolSpec]>,
    pub messages: Vec<Message>,
    pub written: Written,
    /// For each message, its entry and its size in bytes.
    sizes: Vec<(i64, u64)>,
    /// The bytes of the system prompt and the tools.
    overhead: u64,
    words: u64,
    call_ids: HashSet<String>,
    start: i64,
}

/// Without a count from the server, err towards more.
pub(crate) fn tokens(bytes: u64) -> u64 {
    bytes * 2 / 7
}

pub(crate) fn size(message: &Message) -> u64 {
    let of = |block: &Block| match block {
        Block::Text { text, .. } | Block::Thinking { text, .. } => text.len() as u64,
        Block::Image(_) => IMAGE_BYTES,
        Block::Call(call) => call.input.to_string().len() as u64,
        Block::Result(result) => result.text.len() as u64 + result.images.len() as u64 * IMAGE_BYTES,
    };
    message.blocks.iter().map(|block| of(block) + 60).sum()
}

/// A run of very short words, such as `0 0 0`, may take fewer tokens than it has words.
fn words(text: &str) -> u64 {
    text.split_ascii_whitespace().count().min(text.len() / 5) as u64
}

impl History {
    pub fn new(system: String, tools: Rc<[ToolSpec]>) -> Self {
        let overhead = (system.len() + serde_json::to_vec(&*tools).map_or(0, |json| json.len())) as u64;
        let words = words(&system);
        Self {
            system,
            tools,
            messages: Vec::new(),
            written: Written::default(),
            sizes: Vec::new(),
            overhead,
            words,
            call_ids: HashSet::new(),
            start: 0,
        }
    }

    /// Reads what has been stored since the last time.
    pub fn refresh(&mut self, db: &Db, agent: &Agent) -> Result<()> {
        if agent.window_start != self.start {
            *self = Self {
                start: agent.window_start,
                ..Self::new(std::mem::take(&mut self.system), Rc::clone(&self.tools))
            };
        }
        for entry in db.entries(agent.id, self.sizes.last().map_or(self.start, |(id, _)| id + 1))? {
            for block in &entry.message.blocks {
                match block {
                    Block::Text { text, .. } => self.words += words(text),
                    Block::Result(result) => self.words += words(&result.text),
                    Block::Call(call) => drop(self.call_ids.insert(call.id.clone())),
                    Block::Image(_) | Block::Thinking { .. } => {}
                }
            }
            self.sizes.push((entry.id, size(&entry.message)));
            self.messages.push(entry.message);
        }
        Ok(())
    }

    pub fn overhead_tokens(&self) -> u64 {
        tokens(self.overhead)
    }

    /// How many bytes of messages make a request of `wanted` tokens, if all of them make one of `whole`.
    pub fn bytes_for(&self, wanted: u64, whole: u64) -> u64 {
        let bytes: u64 = self.sizes.iter().map(|(_, bytes)| bytes).sum();
        let [wanted, whole] = [wanted, whole].map(|tokens| tokens.saturating_sub(self.overhead_tokens()));
        bytes.saturating_mul(wanted.min(whole)) / whole.max(1)
    }

    /// The size of the next request. `measured` is an entry, and the server's count up to it.
    pub fn estimate(&self, measured: Option<(i64, u64)>) -> u64 {
        let (entry, counted) =
            measured.filter(|(entry, _)| *entry >= self.start).unwrap_or((0, self.overhead_tokens()));
        let since: u64 = self.sizes.iter().rev().take_while(|(id, _)| *id > entry).map(|(_, bytes)| bytes).sum();
        counted.saturating_add(tokens(since))
    }

    /// A word is at least one token, so a server that counts fewer has not read it all.
    pub fn fewest_tokens(&self) -> u64 {
        self.words
    }

    /// The newest reply's entry, and the messages from that reply on.
    pub fn last_step(&self) -> Option<(i64, &[Message])> {
        let place = self.messages.iter().rposition(|message| message.role == Role::Assistant)?;
        Some((self.sizes[place].0, &self.messages[place..]))
    }

    /// Some servers give no call ids, or the same ones again. Results are paired by id, so each must be its own.
    pub fn name_calls(&self, reply: &mut Message) {
        let mut taken = HashSet::new();
        for block in &mut reply.blocks {
            let Block::Call(call) = block else { continue };
            let mut spare = (self.call_ids.len()..).map(|number| format!("call_{}_{number}", self.start));
            while call.id.is_empty() || self.call_ids.contains(&call.id) || !taken.insert(call.id.clone()) {
                call.id = spare.next().unwrap_or_default();
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use keepon_model::Call;

    use super::*;

    #[test]
    fn each_call_gets_an_id_of_its_own() {
        let mut history = History::new(String::new(), Rc::new([]));
        history.call_ids.insert("old".into());
        let call = |id: &str| Call {
            id: id.into(),
            name: "x".into(),
            input: serde_json::json!({}),
            malformed: None,
            extra: None,
        };
        let mut reply = Message::user(["a", "a", "", "old"].map(|id| Block::Call(call(id))).into());
        history.name_calls(&mut reply);
        assert_eq!(reply.calls().map(|call| &call.id).collect::<Vec<_>>(), ["a", "call_0_1", "call_0_2", "call_0_3"]);
    }
}
