//! The last line: mode, model, context, cost, and on its right what most needs saying.

use keepon_store::{Kind, State as Doing};
use keepon_text::{count, dollars, tokens};
use ratatui::text::Span;

use super::pieces::styled;
use crate::state::State;
use crate::text::{Row, clip, ticking};
use crate::theme::{ACCENT, BAD, FAINT, GOOD, PLAIN, WARN};

pub fn row(state: &State, width: usize) -> Row {
    let mode = match state.mode.as_str() {
        "bypass" => BAD,
        "auto" => GOOD,
        _ => ACCENT,
    };
    let used = u64::from(state.agent.context_tokens);
    let context = match (used * 100).checked_div(state.model.context_window) {
        Some(percent) => styled(format!("{percent}% context"), if percent >= 70 { WARN } else { FAINT }),
        None => styled(format!("{} tokens", tokens(used)), FAINT),
    };
    let (mode, cost) = (styled(format!("  {}", clip(&state.mode, 8)), mode), format!(" · {}", dollars(state.cost)));
    let news = news(state);
    let fixed = mode.width() + context.width() + cost.chars().count() + news.width() + 9;
    let name = clip(&state.model.name, usize::MAX);
    let room = width.saturating_sub(fixed).max(8);
    let name = if name.len() > room { clip(name.rsplit('/').next().unwrap_or_default(), room) } else { name };
    let mut row = Row::from(vec![mode, styled(format!(" · {name} · "), FAINT), context, styled(cost, FAINT)]);
    let gap = width.saturating_sub(row.width() + news.width() + 1).max(2);
    row.spans.extend([styled(" ".repeat(gap), PLAIN), news]);
    row
}

fn news(state: &State) -> Span<'static> {
    let covered = state.list.is_some() || state.page.is_some();
    if state.leaving {
        return styled("ctrl+c again to leave", WARN);
    }
    if let Some(retry) = state.retry() {
        return styled(
            format!("retry {} in {}", retry.attempt, ticking((retry.until - state.now).saturating_add(999))),
            WARN,
        );
    }
    if covered && state.question.is_some() {
        return styled("a question waits (esc)", WARN);
    }
    if !covered && state.scroll.top.is_some() {
        return styled("↓ more below (ctrl+end)", ACCENT);
    }
    let team: Vec<_> = state.team.iter().filter(|agent| agent.kind != Kind::Lead).collect();
    let busy = team.iter().filter(|agent| matches!(agent.state, Doing::Working | Doing::Waiting)).count();
    let parts = [
        (!team.is_empty()).then(|| format!("team {busy}/{} busy", team.len())),
        (state.running_jobs > 0).then(|| count(state.running_jobs, "job")),
        state.watching.then(|| "watching".into()),
    ];
    match parts.into_iter().flatten().collect::<Vec<_>>().join(" · ") {
        none if none.is_empty() => styled(if covered { "" } else { "? for help" }, FAINT),
        some => styled(some, ACCENT),
    }
}
