//! The rows of one item of a transcript.

use super::calls;
use super::pieces::{beneath, head, styled, tail};
use crate::feed::Entry;
use crate::state::Partial;
use crate::text::{Row, clip, hang, markdown, plain};
use crate::theme::{ACCENT, BAD, BOLD, CHOSEN, FAINT, PLAIN, SPECIAL, WARN};

const PROMPT_ROWS: usize = 12;
const NEWS_ROWS: usize = 4;
const SHELL_ROWS: usize = 20;
const THINKING_ROWS: usize = 3;

pub fn rows(entry: &Entry, open: bool, width: usize) -> Vec<Row> {
    let (inner, under) = (width.saturating_sub(2), width.saturating_sub(4));
    let most = |rows| if open { usize::MAX } else { rows };
    match entry {
        Entry::Welcome { folder, watching } => welcome(folder, *watching, width),
        Entry::Prompt(text) => hang(styled("❯ ", CHOSEN), head(plain(text, BOLD, inner), most(PROMPT_ROWS))),
        Entry::Reply(text) => reply(text, width),
        Entry::Call { name, input, outcome } => calls::rows(name, input, outcome.as_ref(), open, width),
        Entry::News { title, body, quiet: true } if !open => {
            vec![styled(format!("◆ {}", clip(&format!("{title}: {body}"), inner)), FAINT).into()]
        }
        Entry::News { title, body, .. } => {
            let title = vec![styled("◆ ", SPECIAL), styled(clip(title, inner), BOLD)].into();
            [vec![title], beneath(head(plain(body, PLAIN, under), most(NEWS_ROWS)))].concat()
        }
        // Most of it is the same instructions each time.
        Entry::Assignment { title, body } => {
            let title = hang(styled("◆ ", SPECIAL), plain(title, BOLD, inner));
            [title, beneath(head(plain(body, PLAIN, under), most(0)))].concat()
        }
        Entry::Retry(text) => hang(styled("• ", WARN), head(plain(text, WARN, inner), most(PROMPT_ROWS))),
        Entry::Shell { command, output, ending } => {
            let mut body = tail(plain(output, PLAIN, under), most(SHELL_ROWS));
            match ending.as_deref() {
                Some("") if body.is_empty() => body.push(styled("no output", FAINT).into()),
                Some(ending) => body.extend(plain(ending, BAD, under)),
                None => {}
            }
            [hang(styled("! ", SPECIAL), plain(command, BOLD, inner)), beneath(body)].concat()
        }
        Entry::Line(style, text) => hang(styled("• ", *style), head(plain(text, *style, inner), most(PROMPT_ROWS))),
    }
}

fn reply(text: &str, width: usize) -> Vec<Row> {
    hang(styled("● ", PLAIN), markdown::rows(text, width.saturating_sub(2)))
}

/// The text so far, or until there is any the end of the thinking.
pub fn partial(Partial { thinking, text, .. }: &Partial, width: usize) -> Vec<Row> {
    let mut rows = reply(text, width);
    if rows.is_empty() {
        let end = &thinking[thinking.floor_char_boundary(thinking.len().saturating_sub(4096))..];
        rows = plain(end, FAINT.italic(), width.saturating_sub(2));
        rows.retain(|row| row.width() > 0);
        rows = hang(styled("∴ ", FAINT), rows.split_off(rows.len().saturating_sub(THINKING_ROWS)));
    }
    if !rows.is_empty() {
        rows.insert(0, Row::default());
    }
    rows
}

fn welcome(folder: &str, watching: bool, width: usize) -> Vec<Row> {
    let lead = match watching {
        true => "Watching a session that another process runs. Leaving stops nothing.",
        false => "Say what to do. Ask for a team when the work is large.",
    };
    let title = format!(" {} · {}", env!("CARGO_PKG_VERSION"), clip(folder, width.saturating_sub(18)));
    let mut rows = vec![vec![styled("keepon", CHOSEN), styled(title, FAINT)].into()];
    rows.extend(plain(lead, PLAIN, width.saturating_sub(2)));
    let tips = [("/", "commands"), ("@", "files"), ("!", "shell"), ("ctrl+t", "team"), ("?", "help")];
    rows.push(
        tips.iter().flat_map(|(key, what)| [styled(*key, ACCENT), styled(format!(" {what}   "), FAINT)]).collect(),
    );
    rows.iter_mut().for_each(|row: &mut Row| row.spans.insert(0, styled("▌ ", ACCENT)));
    rows
}
