//! What a compaction keeps, as pure functions. Sizes are in bytes.

use keepon_model::{Block, Message, Role};
use keepon_text::shorten;
use serde_json::Value;

use crate::history::size;

const KEPT_STEPS: usize = 4;
/// What is left of a result or an argument that has to go.
const STUB: usize = 200;
/// What is left of a prompt that never fitted.
const PROMPT_STUB: usize = 2_000;

pub(crate) fn without_thinking(messages: &[Message]) -> Vec<Message> {
    let mut messages = messages.to_vec();
    messages.iter_mut().for_each(|message| message.blocks.retain(|block| !matches!(block, Block::Thinking { .. })));
    messages.retain(|message| !message.blocks.is_empty());
    messages
}

pub(crate) fn drop_images(message: &mut Message, why: &str) {
    for block in &mut message.blocks {
        match block {
            Block::Image(_) => *block = Block::text(format!("[An image is left out: {why}]")),
            Block::Result(result) if !result.images.is_empty() => {
                result.images.clear();
                result.text += &format!("\n[The image is left out: {why}]");
            }
            _ => {}
        }
    }
}

fn total(messages: &[Message]) -> usize {
    messages.iter().map(size).sum::<u64>() as usize
}

/// Cuts each result and argument to `most`, and with `texts` each text too.
fn trim(message: &mut Message, most: usize, texts: bool) {
    drop_images(message, "there was no room");
    for block in &mut message.blocks {
        match block {
            Block::Result(result) => result.text = shorten(&result.text, most),
            Block::Call(call) => {
                for value in call.input.as_object_mut().into_iter().flat_map(|input| input.values_mut()) {
                    let text = value.as_str().map_or_else(|| value.to_string(), String::from);
                    if text.len() > most {
                        *value = Value::String(shorten(&text, most));
                    }
                }
            }
            Block::Text { text, .. } if texts || message.role == Role::Assistant => *text = shorten(text, most),
            _ => {}
        }
    }
}

/// The last few steps that fit `room`. The newest is always there, with all the news that followed it: the model has
/// not seen that yet, so it is cut only as a `last_resort`.
pub(super) fn last_steps(messages: &[Message], room: usize, last_resort: bool) -> Vec<Message> {
    let replies = (0..messages.len()).rev().filter(|&place| messages[place].role == Role::Assistant);
    let starts: Vec<_> = replies.take(KEPT_STEPS).collect();
    let start = starts.iter().rev().find(|&&start| total(&messages[start..]) <= room).or(starts.first());
    let mut kept = without_thinking(&messages[start.copied().unwrap_or(0)..]);
    if total(&kept) > room * 2 {
        let blocks: usize = kept.iter().map(|message| message.blocks.len()).sum();
        kept.iter_mut().for_each(|message| trim(message, (room * 2 / blocks).max(STUB), last_resort));
    }
    kept
}

/// The history in about `room`: old tool output goes first, and then the oldest steps after the first message.
pub(super) fn within(messages: &[Message], room: u64) -> Vec<Message> {
    let mut messages = without_thinking(messages);
    let mut bytes = total(&messages) as u64;
    for message in &mut messages {
        if bytes > room {
            bytes -= size(message);
            trim(message, STUB, false);
            bytes += size(message);
        }
    }
    let mut end = messages.len().min(1);
    while end < messages.len() && (bytes > room || (end > 1 && messages[end].role != Role::Assistant)) {
        bytes -= size(&messages[end]);
        end += 1;
    }
    messages.drain(end.min(1)..end);
    messages
}

/// The messages, with all before the one that says `newest` cut short.
pub(super) fn cut_before(messages: &[Message], newest: &str) -> Vec<Message> {
    let mut messages = messages.to_vec();
    let place = messages.iter().rposition(|message| message.text() == newest).unwrap_or(0);
    messages[..place].iter_mut().for_each(|message| trim(message, PROMPT_STUB, true));
    messages
}

/// The prompts to restate: all that `kept` lacks or, if they pass `room`, the first and the newest.
pub(super) fn prompts(mut all: Vec<String>, kept: &[Message], room: usize) -> Vec<String> {
    let texts: Vec<_> = kept.iter().filter(|message| message.role == Role::User).map(Message::text).collect();
    let least = usize::from(all.last().is_some_and(|newest| !texts.contains(newest)));
    all.retain(|prompt| !texts.contains(prompt));
    let mut left = room.saturating_sub(all.first().map_or(0, String::len));
    let fitting =
        all.iter().skip(1).rev().take_while(|prompt| left.checked_sub(prompt.len()).map(|rest| left = rest).is_some());
    let newest = all.len().saturating_sub(fitting.count().max(least));
    if newest > 1 {
        all.splice(1..newest, [format!("[{} prompts are left out here]", newest - 1)]);
    }
    all
}

#[cfg(test)]
mod tests {
    use keepon_model::{Call, ToolResult};

    use super::*;

    fn history(steps: usize, output: usize) -> Vec<Message> {
        let mut messages = vec![Message::user(vec![Block::text("First.")])];
        for id in (0..steps).map(|n| n.to_string()) {
            let call =
                Call { id: id.clone(), name: "x".into(), input: serde_json::json!({}), malformed: None, extra: None };
            let thinking = Block::Thinking { text: "hm".into(), data: Value::Null };
            messages.push(Message { role: Role::Assistant, blocks: vec![thinking, Block::Call(call)], origin: None });
            let result = ToolResult { call_id: id, text: "x".repeat(output), images: vec![], is_error: false };
            messages.push(Message::user(vec![Block::Result(result)]));
        }
        messages
    }

    #[test]
    fn keeps_whole_steps_without_thinking() {
        let kept = last_steps(&history(9, 1000), 2600, false);
        assert_eq!(kept.iter().flat_map(Message::calls).map(|call| &call.id).collect::<Vec<_>>(), ["7", "8"]);
        assert!(kept.iter().all(|message| message.blocks.len() == 1));
    }

    #[test]
    fn unseen_news_outlasts_a_huge_result() {
        let mut messages = history(2, 50_000);
        messages.push(Message::user(vec![Block::text("news ".repeat(1000))]));
        let kept = last_steps(&messages, 1000, false);
        assert_eq!(kept.last(), messages.last());
        assert!(total(&kept) < 7000);
    }

    #[test]
    fn old_output_goes_before_old_steps() {
        let messages = history(10, 5000);
        let shrunk = within(&messages, 16_000);
        assert_eq!((shrunk.len(), shrunk.last()), (messages.len(), messages.last()));
        let cut = within(&messages, 1500);
        assert!(total(&cut) <= 1500 && cut[0] == messages[0] && cut[1].role == Role::Assistant);
    }

    #[test]
    fn too_many_prompts_leave_the_first_and_the_newest() {
        let all = || ["aaaa", "bbbb", "cccc", "dddd", "eeee"].map(String::from).to_vec();
        assert_eq!(prompts(all(), &[], 100), all());
        assert_eq!(prompts(all(), &[], 12), ["aaaa", "[2 prompts are left out here]", "dddd", "eeee"]);
        assert_eq!(prompts(all(), &[], 0), ["aaaa", "[3 prompts are left out here]", "eeee"]);
        let kept = [Message::user(vec![Block::text("eeee")])];
        assert_eq!(prompts(all(), &kept, 0), ["aaaa", "[3 prompts are left out here]"]);
    }
}
