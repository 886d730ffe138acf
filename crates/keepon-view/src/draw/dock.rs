//! What stands under the transcript: activity, todos, queued words, a question, the editor and its menu.

use keepon_store::{State as Doing, Status};
use keepon_text::count;

use super::pieces::{beneath, rule, styled, todo};
use super::question;
use crate::state::{Menu, State};
use crate::text::{Row, clip, hang, pad, plain, ticking};
use crate::theme::{ACCENT, CHOSEN, FAINT, PLAIN, SPECIAL, WARN};
use crate::view::SPIN;

const SPINNER: [&str; 10] = ["⠋", "⠙", "⠹", "⠸", "⠼", "⠴", "⠦", "⠧", "⠇", "⠏"];
const MENU_ROWS: usize = 7;
const TODO_ROWS: usize = 5;
const OUTPUT_ROWS: usize = 3;
const QUEUED_ROWS: usize = 3;

pub struct Dock {
    /// No more than fit.
    pub rows: Vec<Row>,
    /// Row and column.
    pub cursor: Option<(usize, usize)>,
}

pub fn lay_out(state: &mut State, width: usize, height: usize) -> Dock {
    state.geometry.editor_width = width.saturating_sub(4);
    state.geometry.question_overflows = false;
    let choosing = state.question.as_ref().is_some_and(|question| !question.refusing) && state.editor.is_empty();
    let Dock { rows: mut below, cursor } =
        if choosing { Dock { rows: Vec::new(), cursor: None } } else { editor(state, width, height) };
    below.extend(menu(&state.menu, width, MENU_ROWS.min(height / 3)));
    let room = height.saturating_sub(below.len());
    let mut rows = vec![Row::default()];
    if state.question.is_some() {
        rows.extend(queued(state, width));
        rows.extend(question::rows(state, choosing, width, room.saturating_sub(rows.len() + room / 6)));
    } else {
        rows.extend(activity(state, width));
        rows.extend(output(state, width));
        rows.extend(todos(state, width));
        rows.extend(queued(state, width));
        rows.truncate(room / 2 + 1);
    }
    rows.drain(..rows.len().saturating_sub(room));
    let cursor = cursor.map(|(row, column)| (row + rows.len(), column));
    rows.extend(below);
    rows.truncate(height);
    Dock { rows, cursor }
}

fn editor(state: &State, width: usize, height: usize) -> Dock {
    let (lines, (row, column)) = state.editor.layout(state.geometry.editor_width);
    let most = (height / 3).max(1);
    let first = (row + 1).saturating_sub(most);
    let refusing = state.question.as_ref().is_some_and(|question| question.refusing);
    let name = clip(&state.agent.name, 30);
    let (title, style, hint) = match () {
        _ if refusing => ("why not? enter sends · esc goes back".into(), WARN, "Say what to do instead, or nothing"),
        _ if state.editor.shown().starts_with('!') => ("shell".into(), SPECIAL, ""),
        _ if !state.shows_lead() => (format!("to {name} · esc goes back to the lead"), ACCENT, "Send a message"),
        _ if state.is_working() => (String::new(), FAINT, "Type to steer the next step"),
        _ => (String::new(), FAINT, "Say what to do"),
    };
    let mut rows = vec![rule(styled(title, style), style, width)];
    for (index, line) in lines.iter().enumerate().skip(first).take(most) {
        let text = if state.editor.is_empty() { styled(hint, FAINT) } else { styled(line, PLAIN) };
        rows.push(vec![styled(if index == 0 { "❯ " } else { "  " }, CHOSEN), text].into());
    }
    let more = if lines.len() > most { format!("line {} of {}", row + 1, lines.len()) } else { String::new() };
    rows.push(rule(styled(more, FAINT), style, width));
    Dock { rows, cursor: Some((row - first + 1, column + 2)) }
}

fn menu(menu: &Menu, width: usize, most: usize) -> Vec<Row> {
    let shown = menu.choices.iter().enumerate().skip((menu.selected + 1).saturating_sub(most)).take(most);
    let label = if menu.word.starts_with('/') { (width * 2 / 5).min(30) } else { width.saturating_sub(2) };
    let rows = shown.map(|(index, choice)| {
        let (mark, style, about) = if index == menu.selected { ("❯ ", CHOSEN, ACCENT) } else { ("  ", PLAIN, FAINT) };
        let about = styled(clip(&choice.about, width.saturating_sub(label + 3)), about);
        vec![styled(format!("{mark}{} ", pad(&choice.label, label)), style), about].into()
    });
    rows.collect()
}

fn activity(state: &State, width: usize) -> Option<Row> {
    let agent = &state.agent;
    let (doing, since, key) = if let Some(since) = state.shell {
        ("Running your command", since, " · esc cancels")
    } else if state.is_working() {
        let since = agent.since.max(state.feed().map_or(0, |feed| feed.interrupted));
        (doing(state), since, if state.shows_lead() { " · esc interrupts" } else { " · ctrl+c interrupts" })
    } else {
        let text = match &agent.waiting_for {
            _ if !state.hosted => "No host runs this session. What you send is kept until one does.".into(),
            Some(what) if agent.state == Doing::Waiting => format!("Waiting for {what}"),
            _ if agent.state == Doing::Shutdown => format!("{} has shut down", agent.name),
            _ => return None,
        };
        return Some(styled(format!("◐ {}", clip(&text, width.saturating_sub(2))), WARN).into());
    };
    let turn = (state.now / SPIN.as_millis() as i64).unsigned_abs() as usize % SPINNER.len();
    let detail = format!(" {}{key}", ticking(state.now - since));
    Some(vec![styled(format!("{} {doing}…", SPINNER[turn]), ACCENT), styled(detail, FAINT)].into())
}

fn output(state: &State, width: usize) -> Vec<Row> {
    let mut rows = plain(state.output.trim_end(), FAINT, width.saturating_sub(4));
    beneath(rows.split_off(rows.len().saturating_sub(OUTPUT_ROWS)))
}

fn doing(state: &State) -> &'static str {
    match (state.partial(), state.feed().and_then(|feed| feed.running_tool())) {
        _ if state.agent.interrupted => "Interrupting",
        _ if state.retry().is_some() || state.agent.waiting_for.is_some() => "Waiting to retry",
        (_, Some("bash")) => "Running",
        (_, Some("subagent")) => "Waiting for a subagent",
        (_, Some(_)) => "Working",
        _ if state.agent.compact => "Compacting",
        (Some(partial), _) if !partial.text.is_empty() => "Writing",
        _ => "Thinking",
    }
}

/// The list while some of it is left to do, from just before the first open item.
fn todos(state: &State, width: usize) -> Vec<Row> {
    let all = state.feed().map_or(&[][..], |feed| &feed.todos);
    let Some(open) = all.iter().position(|todo| todo.status != Status::Completed) else { return Vec::new() };
    let most = if all.len() > TODO_ROWS { TODO_ROWS - 1 } else { all.len() };
    let shown = all.iter().skip(open.saturating_sub(1).min(all.len() - most)).take(most);
    let mut rows: Vec<_> = shown.map(|item| todo(item, width.saturating_sub(2))).collect();
    if all.len() > most {
        let done = all.iter().filter(|todo| todo.status == Status::Completed).count();
        rows.push(styled(format!("… {done} of {} done", all.len()), FAINT).into());
    }
    hang(styled("  ", PLAIN), rows)
}

fn queued(state: &State, width: usize) -> Vec<Row> {
    let hidden = state.queued.len().saturating_sub(QUEUED_ROWS);
    let earlier = (hidden > 0).then(|| styled(format!("  {} queued", count(hidden, "earlier message")), FAINT).into());
    let row =
        |text: &String| vec![styled("  queued ❯ ", FAINT), styled(clip(text, width.saturating_sub(11)), PLAIN)].into();
    earlier.into_iter().chain(state.queued.iter().skip(hidden).map(row)).collect()
}
