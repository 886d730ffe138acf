//! A question or a plan, with its answers.

use keepon_store::ApprovalKind;

use super::pieces::{head, rule, styled};
use crate::state::{Answer, Question, State};
use crate::text::{Row, clip, diff, hang, markdown, plain, revealed};
use crate::theme::{CHOSEN, FAINT, PLAIN, WARN};

/// `choosing`: the keys go to the answers rather than to the editor.
pub fn rows(state: &mut State, choosing: bool, width: usize, height: usize) -> Vec<Row> {
    let Some(question) = &mut state.question else { return Vec::new() };
    let (approval, inner) = (&question.approval, width.saturating_sub(4));
    let (asks, mut text) = match approval.kind {
        ApprovalKind::Plan => ("has a plan", markdown::rows(&approval.summary, inner)),
        ApprovalKind::Landing => ("has work that waits for you", plain(&revealed(&approval.summary), PLAIN, inner)),
        ApprovalKind::Permission => ("asks for permission", plain(&revealed(&approval.summary), PLAIN, inner)),
    };
    let change = question.change.iter().flat_map(|change| change.lines());
    text.extend(change.flat_map(|line| plain(line, diff::sign_style(line), inner)));
    let others = if question.others > 0 { format!(" · {} more waiting", question.others) } else { String::new() };
    let title = clip(&format!("{} {asks}{others}", approval.agent), inner);
    let mut foot = Vec::new();
    if choosing {
        foot.push(Row::default());
        foot.extend(answers(question, width));
        let escape =
            if approval.agent == state.agent.name && state.agent.id == state.lead { " · esc interrupts" } else { "" };
        foot.push(rule(styled(format!("press a number, or ↑ ↓ and enter{escape}"), FAINT), WARN, width));
    } else if !question.refusing {
        foot.push(styled("  Send or clear your draft (ctrl+c) to answer.", FAINT).into());
    }
    let mut room = height.saturating_sub(foot.len() + 1).max(1);
    if text.len() > room {
        room = room.saturating_sub(1).max(1);
        question.top = question.top.min(text.len() - room);
        let place =
            format!("  lines {}-{} of {} · pgup pgdn scroll", question.top + 1, question.top + room, text.len());
        foot.insert(0, styled(place, WARN).into());
        (state.geometry.question_overflows, state.geometry.page_rows) = (true, room);
    } else {
        question.top = 0;
    }
    let text = hang(styled("  ", PLAIN), text.into_iter().skip(question.top).take(room).collect());
    [vec![rule(styled(title, WARN.bold()), WARN, width)], text, foot].concat()
}

fn answers(question: &Question, width: usize) -> Vec<Row> {
    let plan = question.approval.kind == ApprovalKind::Plan;
    let rows = question.answers().iter().enumerate().flat_map(|(index, answer)| {
        let text = match answer {
            Answer::Once if plan => "Yes, go ahead".into(),
            Answer::Once if question.approval.kind == ApprovalKind::Landing => "Yes, let it land".into(),
            Answer::Once => "Yes, once".into(),
            Answer::Always => format!("Yes, and always in this project: {}", question.approval.rules.join(", ")),
            Answer::No => "No, and say why".into(),
        };
        let (mark, style) = if index == question.selected { ("❯", CHOSEN) } else { (" ", PLAIN) };
        let text = head(plain(&revealed(&text), style, width.saturating_sub(5)), 3);
        hang(styled(format!("{mark} {}. ", index + 1), style), text)
    });
    rows.collect()
}
