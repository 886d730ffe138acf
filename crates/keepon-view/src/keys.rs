//! What each key does. It changes the state, and returns what has to be done outside of it.

use crossterm::event::{Event, KeyCode, KeyEvent, KeyEventKind, KeyModifiers, MouseButton, MouseEventKind};
use keepon_store::AgentId;

use crate::editor::{Editor, Place};
use crate::panes::{Pane, Target};
use crate::state::{Answer, Scroll, State};

const WHEEL_ROWS: isize = 3;

#[derive(Debug, PartialEq)]
pub enum Action {
    /// Sends or runs the draft.
    Submit,
    Approve {
        id: i64,
        always: bool,
    },
    /// With the draft as the reason.
    Deny(i64),
    Interrupt(AgentId),
    CancelShell,
    NextMode,
    Help,
    List(Pane),
    Open(Target),
    Stop(Target),
    Quit,
}

pub fn handle(state: &mut State, event: Event) -> Option<Action> {
    match event {
        Event::Key(key) if key.kind != KeyEventKind::Release => return press(state, key),
        Event::Paste(text) if state.page.is_none() && state.list.is_none() => state.editor.paste(&text),
        Event::Mouse(mouse) => match mouse.kind {
            MouseEventKind::ScrollUp => scroll(state, -WHEEL_ROWS),
            MouseEventKind::ScrollDown => scroll(state, WHEEL_ROWS),
            MouseEventKind::Down(MouseButton::Left) => drop(click(state, mouse.row.into())),
            _ => {}
        },
        _ => {}
    }
    None
}

fn click(state: &mut State, row: usize) -> Option<()> {
    let index = *state.geometry.items.get(row)?;
    state.feeds.get_mut(&state.agent.name)?.change(index)?.flipped ^= true;
    Some(())
}

fn scroll(state: &mut State, by: isize) {
    if let Some(page) = &mut state.page {
        (page.top, page.at_end) = (page.top.saturating_add_signed(by), false);
    } else if let Some(list) = &mut state.list {
        list.selected = list.selected.saturating_add_signed(by).min(list.rows.len().saturating_sub(1));
    } else if let Some(question) = state.question.as_mut().filter(|_| state.geometry.question_overflows) {
        question.top = question.top.saturating_add_signed(by);
    } else {
        state.scroll.by = state.scroll.by.saturating_add(by);
    }
}

fn press(state: &mut State, key: KeyEvent) -> Option<Action> {
    let leaving = std::mem::take(&mut state.leaving);
    let covered = state.page.is_some() || state.list.is_some();
    let page = state.geometry.page_rows.saturating_sub(1).max(1) as isize;
    match (key.code, key.modifiers.contains(KeyModifiers::CONTROL)) {
        (KeyCode::PageUp, _) => scroll(state, -page),
        (KeyCode::PageDown, _) => scroll(state, page),
        (KeyCode::Char('c' | 't'), true) if covered => (state.page, state.list) = (None, None),
        (KeyCode::Char('t'), true) => return Some(Action::List(Pane::Team)),
        _ if covered => return browse(state, key.code),
        (KeyCode::Char('c'), true) => return cancel(state, leaving),
        (KeyCode::Char('d'), true) if state.editor.is_empty() => return Some(Action::Quit),
        (KeyCode::Char('o'), true) => state.unfolded ^= true,
        (KeyCode::Home, true) => state.scroll = Scroll { top: Some((0, 0)), by: 0 },
        (KeyCode::End, true) => state.scroll = Scroll::default(),
        (KeyCode::BackTab, _) => return Some(Action::NextMode),
        (KeyCode::Esc, _) => return escape(state),
        (KeyCode::Enter, _) if !key.modifiers.is_empty() => state.editor.insert("\n"),
        (KeyCode::Up | KeyCode::Down | KeyCode::Tab | KeyCode::Enter, _) if !state.menu.choices.is_empty() => {
            return choose(state, key.code);
        }
        _ => return converse(state, key),
    }
    None
}

/// Keys on a page or in a pane.
fn browse(state: &mut State, code: KeyCode) -> Option<Action> {
    match code {
        KeyCode::Up | KeyCode::Char('k') => scroll(state, -1),
        KeyCode::Down | KeyCode::Char('j') => scroll(state, 1),
        KeyCode::Home => scroll(state, isize::MIN),
        KeyCode::End => scroll(state, isize::MAX),
        KeyCode::Esc | KeyCode::Char('q') | KeyCode::Enter if state.page.is_some() => state.page = None,
        KeyCode::Esc | KeyCode::Char('q') => state.list = None,
        _ if state.page.is_some() => {}
        KeyCode::Tab | KeyCode::Right => return state.list.as_ref()?.pane.beside(1).map(Action::List),
        KeyCode::BackTab | KeyCode::Left => return state.list.as_ref()?.pane.beside(-1).map(Action::List),
        KeyCode::Enter => return state.list.as_ref()?.target().map(Action::Open),
        KeyCode::Char('x') => return state.list.as_ref()?.target().map(Action::Stop),
        _ => {}
    }
    None
}

fn cancel(state: &mut State, leaving: bool) -> Option<Action> {
    if !state.editor.is_empty() {
        state.editor.finish();
        return None;
    }
    if leaving {
        return Some(Action::Quit);
    }
    state.leaving = true;
    if state.shell.is_some() {
        return Some(Action::CancelShell);
    }
    // Someone who only watches presses Ctrl+C to leave, and that must stop nothing.
    (state.is_mid_turn() && !state.watching).then_some(Action::Interrupt(state.agent.id))
}

fn escape(state: &mut State) -> Option<Action> {
    if !state.menu.choices.is_empty() {
        state.menu.choices.clear();
    } else if let Some(question) = state.question.as_mut().filter(|question| question.refusing) {
        question.refusing = false;
        state.editor.finish();
    } else if state.shell.is_some() {
        return Some(Action::CancelShell);
    } else if !state.shows_lead() {
        return Some(Action::Open(Target::Agent(state.lead)));
    } else if state.is_mid_turn() {
        return Some(Action::Interrupt(state.agent.id));
    } else {
        state.scroll = Scroll::default();
    }
    None
}

/// Keys for the menu of completions.
fn choose(state: &mut State, code: KeyCode) -> Option<Action> {
    let menu = &mut state.menu;
    let count = menu.choices.len();
    match code {
        KeyCode::Up => menu.selected = (menu.selected + count - 1) % count,
        KeyCode::Down => menu.selected = (menu.selected + 1) % count,
        _ => {
            let text = &menu.choices.get(menu.selected)?.text;
            let complete = text.starts_with('/') || text.trim_end() == menu.word;
            state.editor.complete(menu.word.len(), text);
            return (code == KeyCode::Enter && complete).then_some(Action::Submit);
        }
    }
    None
}

fn converse(state: &mut State, key: KeyEvent) -> Option<Action> {
    // A question takes no key from a draft that is being written, so typing on cannot answer it.
    if let Some(question) = state.question.as_mut().filter(|question| !question.refusing && state.editor.is_empty()) {
        let (id, answers) = (question.approval.id, question.answers());
        let picked = match key.code {
            KeyCode::Enter => answers.get(question.selected),
            KeyCode::Char(digit @ '1'..='3') => answers.get(digit as usize - '1' as usize),
            KeyCode::Up | KeyCode::Down => {
                let step = if key.code == KeyCode::Up { answers.len() - 1 } else { 1 };
                question.selected = (question.selected + step) % answers.len();
                return None;
            }
            _ => None,
        };
        if let Some(&answer) = picked {
            question.refusing = answer == Answer::No;
            return (answer != Answer::No).then_some(Action::Approve { id, always: answer == Answer::Always });
        }
    }
    let refused = state.question.as_ref().filter(|question| question.refusing).map(|question| question.approval.id);
    match key.code {
        KeyCode::Enter if state.editor.before_cursor().ends_with('\\') => state.editor.complete(1, "\n"),
        KeyCode::Enter => return Some(refused.map_or(Action::Submit, Action::Deny)),
        KeyCode::Char('?') if state.editor.is_empty() && refused.is_none() => return Some(Action::Help),
        _ => edit(&mut state.editor, key, state.geometry.editor_width),
    }
    None
}

fn edit(editor: &mut Editor, key: KeyEvent, width: usize) {
    let (control, alt) = (key.modifiers.contains(KeyModifiers::CONTROL), key.modifiers.contains(KeyModifiers::ALT));
    match (key.code, control, alt) {
        (KeyCode::Left, false, false) | (KeyCode::Char('b'), true, _) => editor.go(Place::Left),
        (KeyCode::Right, false, false) | (KeyCode::Char('f'), true, _) => editor.go(Place::Right),
        (KeyCode::Left, ..) | (KeyCode::Char('b'), _, true) => editor.go(Place::WordLeft),
        (KeyCode::Right, ..) | (KeyCode::Char('f'), _, true) => editor.go(Place::WordRight),
        (KeyCode::Home, ..) | (KeyCode::Char('a'), true, _) => editor.go(Place::LineStart),
        (KeyCode::End, ..) | (KeyCode::Char('e'), true, _) => editor.go(Place::LineEnd),
        (KeyCode::Backspace, false, false) | (KeyCode::Char('h'), true, _) => editor.delete(Place::Left),
        (KeyCode::Backspace, ..) | (KeyCode::Char('w'), true, _) => editor.delete(Place::WordLeft),
        (KeyCode::Delete, ..) | (KeyCode::Char('d'), true, _) => editor.delete(Place::Right),
        (KeyCode::Char('d'), _, true) => editor.delete(Place::WordRight),
        (KeyCode::Char('u'), true, _) => editor.delete(Place::LineStart),
        (KeyCode::Char('k'), true, _) => editor.delete(Place::LineEnd),
        (KeyCode::Char('y'), true, _) => editor.yank(),
        (KeyCode::Char('j'), true, _) => editor.insert("\n"),
        (KeyCode::Up, ..) | (KeyCode::Char('p'), true, _) if !editor.go_row(-1, width) => editor.older(),
        (KeyCode::Down, ..) | (KeyCode::Char('n'), true, _) if !editor.go_row(1, width) => editor.newer(),
        (KeyCode::Char(c), false, false) if !c.is_control() => editor.insert(c.encode_utf8(&mut [0; 4])),
        _ => {}
    }
}
