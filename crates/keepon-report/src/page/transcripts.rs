//! The transcripts, cut to a size that a browser opens at once.

use keepon_model::{Block, Call};
use keepon_store::{Agent, Db, EntryKind, Result};
use keepon_text::{line, printable};

use crate::shell::argument;

const MAX_AGENTS: usize = 48;
/// For all transcripts together, before escaping.
const MAX_BYTES: usize = 2 << 20;
const MAX_STEP_BYTES: usize = 3000;
/// About what the markup around a step takes.
const STEP_OVERHEAD: usize = 120;

pub(super) struct Transcripts {
    pub shown: Vec<Transcript>,
    pub left_out: usize,
}

pub(super) struct Transcript {
    pub name: String,
    pub role: String,
    pub cost: f64,
    pub steps: usize,
    pub head: Vec<ShownBlock>,
    pub left_out: usize,
    pub tail: Vec<ShownBlock>,
    /// The command that prints all of it.
    pub command: String,
}

pub(super) struct ShownBlock {
    /// Who or what speaks. Also its class in the style sheet.
    pub kind: &'static str,
    /// The line that it is folded to, if it is.
    pub summary: Option<String>,
    pub text: String,
}

impl Transcripts {
    pub fn read(db: &Db, agents: &[Agent]) -> Result<Self> {
        let chosen = &agents[..agents.len().min(MAX_AGENTS)];
        let shown = chosen.iter().map(|agent| read(db, agent, MAX_BYTES / chosen.len())).collect::<Result<_>>()?;
        Ok(Self { shown, left_out: agents.len() - chosen.len() })
    }
}

/// Keeps the start, which says what was asked, and more of the end, which says how it went.
fn read(db: &Db, agent: &Agent, bytes: usize) -> Result<Transcript> {
    let entries = db.transcript(agent.id)?;
    let mut steps =
        entries.iter().flat_map(|entry| entry.message.blocks.iter().filter_map(|block| step(entry.kind, block)));
    let (head, tail) = (fill(&mut steps, bytes / 4), fill(&mut steps.by_ref().rev(), bytes * 3 / 4));
    let left_out = steps.count();
    Ok(Transcript {
        name: line(&agent.name, 80),
        role: line(&agent.profile.role, 80),
        cost: agent.cost,
        steps: head.len() + left_out + tail.len(),
        head,
        left_out,
        tail: tail.into_iter().rev().collect(),
        command: format!("keepon transcript {} --session {}", argument(&agent.name), agent.session),
    })
}

fn fill(steps: &mut impl Iterator<Item = ShownBlock>, mut bytes: usize) -> Vec<ShownBlock> {
    let mut taken = Vec::new();
    while bytes > 0
        && let Some(step) = steps.next()
    {
        bytes = bytes.saturating_sub(STEP_OVERHEAD + step.text.len() + step.summary.as_ref().map_or(0, String::len));
        taken.push(step);
    }
    taken
}

fn step(entry: EntryKind, block: &Block) -> Option<ShownBlock> {
    let open = |kind, text: &str| ShownBlock { kind, summary: None, text: excerpt(text) };
    let folded = |kind, text: &str| ShownBlock { summary: Some(line(text, 140)), ..open(kind, text) };
    let step = match (block, entry) {
        (Block::Text { text, .. }, EntryKind::Prompt) => open("prompt", text),
        (Block::Text { text, .. }, EntryKind::Reply) => open("reply", text),
        (Block::Text { text, .. }, EntryKind::Summary) => folded("summary", text),
        (Block::Text { text, .. }, _) => folded("event", text),
        (Block::Thinking { text, .. }, _) => folded("thinking", text),
        (Block::Image(_), _) => open("image", "(left out)"),
        (Block::Call(call), _) => {
            ShownBlock { summary: Some(gist(call)), ..open("call", &format!("{:#}", call.input)) }
        }
        (Block::Result(result), _) => folded(if result.is_error { "error" } else { "result" }, &result.text),
    };
    (!step.text.is_empty()).then_some(step)
}

/// The tool with its first text argument, which is mostly the command, the path or the task.
fn gist(call: &Call) -> String {
    let first = call.input.as_object().and_then(|input| input.values().find_map(|value| value.as_str()));
    line(&format!("{} {}", call.name, first.unwrap_or_default()), 140)
}

/// The start and the end of a long text, saying how much lies between.
pub(super) fn excerpt(text: &str) -> String {
    let text = text.trim();
    if text.len() <= MAX_STEP_BYTES {
        return printable(text);
    }
    let (head, tail) =
        (text.floor_char_boundary(MAX_STEP_BYTES / 2), text.ceil_char_boundary(text.len() - MAX_STEP_BYTES / 2));
    printable(&format!("{}\n[… {} bytes left out …]\n{}", &text[..head], tail - head, &text[tail..]))
}
