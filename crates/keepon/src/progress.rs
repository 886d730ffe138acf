//! Events as lines: for a person on standard error and in `log`, and as JSON for programs.

use std::borrow::Cow;

use keepon_store::{ApprovalKind, Event, LEAD, Logged, Millis, State, Verdict};
use keepon_text::{brief, dollars, duration, printable};
use serde::Serialize;
use serde_json::Value;

use crate::out;

const WIDTH: usize = 160;

/// One line for a person, if the event is worth one.
pub fn line(logged: &Logged) -> Option<String> {
    let text = describe(&logged.event, &logged.agent)?;
    Some(printable(&format!("[{}] {text}", logged.agent)))
}

/// The line that `--json` prints, if the event is a public one.
pub fn json(logged: &Logged) -> Option<String> {
    #[derive(Serialize)]
    struct Line<'a> {
        #[serde(flatten)]
        event: &'a Event,
        time: String,
        agent: &'a str,
    }
    let Logged { event, time, agent, .. } = logged;
    let event = &match event {
        Event::Event { kind, text, .. } => {
            Cow::Owned(Event::Event { kind: kind.clone(), text: text.clone(), news: None })
        }
        other => Cow::Borrowed(other),
    };
    event.is_public().then(|| out::json_text(&Line { event, time: out::timestamp(*time), agent }))?
}

fn describe(event: &Event, agent: &str) -> Option<String> {
    Some(match event {
        Event::Text { text } => brief(text, WIDTH),
        Event::ToolCall { name, input, .. } => format!("> {} {}", brief(name, 80), gist(input)).trim_end().into(),
        Event::ToolResult { name, text, is_error: true, .. } => {
            format!("! {} failed: {}", brief(name, 80), brief(text, WIDTH))
        }
        Event::Retry { cause, attempt, wait_ms } => {
            let wait = duration(Millis::try_from(*wait_ms).unwrap_or(Millis::MAX));
            let when = if *wait_ms == 0 { "now".into() } else { format!("in {wait}") };
            format!("retry {attempt} {when}: {}", brief(cause, 2 * WIDTH))
        }
        Event::Compaction { tokens_before, tokens_after, summarised } => {
            let how = if *summarised { "" } else { ", without a summary" };
            format!("compacted from {tokens_before} to {tokens_after} tokens{how}")
        }
        Event::Event { news: Some(news), .. } => {
            let (title, body) = news.in_words();
            format!("< {}", brief(&format!("{title}: {body}"), WIDTH))
        }
        Event::Event { kind, text, .. } => format!("< {kind}: {}", brief(text, WIDTH)),
        Event::Task { id, subject, status, owner, detail } => {
            let owner = owner.as_deref().filter(|owner| *owner != agent);
            let owner = owner.map(|owner| format!(" ({})", brief(owner, 60))).unwrap_or_default();
            let detail = detail.as_deref().map(|detail| format!(" - {}", brief(detail, WIDTH))).unwrap_or_default();
            format!("task {id} {status}{owner}: {}{detail}", brief(subject, 80))
        }
        Event::AgentState { state: State::Waiting, waiting_for: Some(what) } => {
            format!("waits for {}", brief(what, WIDTH))
        }
        Event::AgentState { state: State::Shutdown, .. } if agent != LEAD => "shut down".into(),
        Event::Approval { id, kind, summary, verdict: Verdict::Pending } => {
            let asks = if *kind == ApprovalKind::Plan { "has a plan" } else { "asks" };
            format!("{asks}: {} - answer with `keepon approve {id}` or `keepon deny {id}`", brief(summary, 2 * WIDTH))
        }
        Event::Approval { id, verdict, .. } => format!("question {id} {verdict}"),
        Event::Usage { usage, total_usd, .. } => {
            let cost = if *total_usd > 0.0 { format!(", {} so far", dollars(*total_usd)) } else { String::new() };
            format!("{} tokens in, {} out{cost}", usage.prompt(), usage.output)
        }
        Event::Note { text } | Event::Paused { reason: text } => brief(text, 2000),
        Event::Recovered => "the last host was killed; going on from its last step".into(),
        Event::ToolResult { .. } | Event::AgentState { .. } | Event::Result { .. } => return None,
    })
}

/// The argument that says most about a call.
fn gist(input: &Value) -> String {
    const TELLING: [&str; 8] = ["command", "pattern", "path", "url", "id", "name", "to", "prompt"];
    match TELLING.iter().find_map(|key| input[key].as_str()) {
        Some(text) => brief(text, WIDTH),
        None if input.as_object().is_some_and(|arguments| arguments.is_empty()) => String::new(),
        None => brief(&input.to_string(), WIDTH),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn logged(event: Value) -> Logged {
        Logged { id: 1, time: 1500, agent: "ada".into(), event: serde_json::from_value(event).unwrap() }
    }

    #[test]
    fn each_event_is_one_clean_line() {
        let call = |input| json!({"type": "tool_call", "id": "1", "name": "bash", "input": input});
        for (event, expected) in [
            (call(json!({"timeout_s": 1, "command": "ls\n\u{1b}[2J-l"})), Some("> bash ls -l")),
            (call(json!({})), Some("> bash")),
            (json!({"type": "text", "text": "\u{1b}]0;title\u{7}a\u{9b}b"}), Some("ab")),
            (json!({"type": "retry", "cause": "529", "attempt": 2, "wait_ms": 1200}), Some("retry 2 in 1.2s: 529")),
            (
                json!({"type": "event", "kind": "message", "text": "", "news": {"type": "message", "from": "bo", "content": "Hi", "expects_reply": false}}),
                Some("< Message from bo: Hi"),
            ),
            (
                json!({"type": "approval", "id": 7, "kind": "permission", "summary": "git push", "verdict": "pending"}),
                Some("asks: git push - answer with `keepon approve 7` or `keepon deny 7`"),
            ),
            (json!({"type": "agent_state", "state": "idle", "waiting_for": null}), None),
        ] {
            assert_eq!(line(&logged(event)), expected.map(|text| format!("[ada] {text}")));
        }
    }

    #[test]
    fn a_long_text_is_cut_between_characters() {
        let line = line(&logged(json!({"type": "text", "text": "写".repeat(100_000)}))).unwrap();
        assert_eq!(line, format!("[ada] {}…", "写".repeat(WIDTH - 1)));
    }

    #[test]
    fn json_has_public_events_only_and_no_control_characters() {
        assert_eq!(
            json(&logged(json!({"type": "text", "text": "a\u{9b}\u{1b}é"}))).unwrap(),
            r#"{"type":"text","text":"a\u009b\u001bé","time":"1970-01-01T00:00:01.500Z","agent":"ada"}"#
        );
        let notice = json!({"type": "event", "kind": "notice", "text": "x", "news": {"type": "notice", "text": "x"}});
        assert!(json(&logged(notice)).unwrap().starts_with(r#"{"type":"event","kind":"notice","text":"x","time""#));
        assert_eq!(json(&logged(json!({"type": "note", "text": "x"}))), None);
    }
}
