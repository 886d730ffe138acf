//! A tool call: one line when folded, with what a person wants at a glance beneath it.

use keepon_text::count;
use serde_json::Value;

use super::pieces::{beneath, head, styled, tail, todo};
use crate::feed::{CallResult, todos};
use crate::text::{Row, Spans, clip, diff, plain, revealed};
use crate::theme::{BAD, BOLD, FAINT, GOOD, PLAIN};

const GLANCE_ROWS: usize = 3;
const DIFF_ROWS: usize = 16;

/// The tool's name for people, and the arguments that say what it is about.
fn label(name: &str) -> (String, &'static [&'static str]) {
    let (label, arguments): (_, &[_]) = match name {
        "bash" => ("Bash", &["command"]),
        "read_file" => ("Read", &["path"]),
        "write_file" => ("Write", &["path"]),
        "edit_file" => ("Edit", &["path"]),
        "glob" => ("Find", &["pattern", "path"]),
        "grep" => ("Search", &["pattern", "path"]),
        "web_fetch" => ("Fetch", &["url"]),
        "todo_write" => ("Update todos", &[]),
        "send_message" => ("Message", &["to", "content"]),
        _ => {
            let mut words = name.trim_start_matches("mcp__").replace("__", ": ").replace('_', " ");
            words.get_mut(..1).into_iter().for_each(str::make_ascii_uppercase);
            return (words, &["name", "id", "prompt", "plan", "query", "path", "url"]);
        }
    };
    (label.into(), arguments)
}

pub fn rows(name: &str, input: &Value, outcome: Option<&CallResult>, open: bool, width: usize) -> Vec<Row> {
    let ((label, arguments), input) = (label(name), &keepon_names::respelled(name, input));
    let subject = arguments.iter().filter_map(|key| input[key].as_str()).collect::<Vec<_>>().join(" · ");
    let mark = match outcome {
        None => styled("○ ", FAINT),
        Some(CallResult { is_error: true, .. }) => styled("✗ ", BAD),
        Some(_) => styled("● ", GOOD),
    };
    let mut title = Row::from(vec![mark, styled(clip(&label, 40) + " ", BOLD)]);
    let figures = figures(name, input, outcome);
    let room = width.saturating_sub(title.width() + figures.iter().map(|span| span.width()).sum::<usize>());
    let shown = clip(&subject, room);
    // Where the title says it all, the arguments are not repeated.
    let told = shown == subject && input.as_object().is_none_or(|all| all.len() <= arguments.len().min(1));
    title.spans.push(styled(shown, PLAIN));
    title.spans.extend(figures);
    let width = width.saturating_sub(4);
    let body = match outcome {
        Some(CallResult { diff: Some(changes), is_error: false, .. }) => {
            head(diff::rows(changes, width), if open { usize::MAX } else { DIFF_ROWS })
        }
        Some(CallResult { is_error: false, .. }) if open && name == "todo_write" => {
            todos(input).iter().map(|item| todo(item, width)).collect()
        }
        _ if open => {
            let result = outcome.map(|result| plain(&result.text, if result.is_error { BAD } else { PLAIN }, width));
            [if told { Vec::new() } else { all_arguments(input, width) }, result.unwrap_or_default()].concat()
        }
        // The rest tells the model how to wait.
        Some(CallResult { text, is_error: false, .. })
            if input["run_in_background"] == true || input["service"] == true =>
        {
            plain(text.split_inclusive(". ").next().unwrap_or_default().trim_end(), FAINT, width)
        }
        Some(result) if name == "bash" => tail(plain(&result.text, FAINT, width), GLANCE_ROWS),
        Some(result) if result.is_error => head(plain(&result.text, BAD, width), GLANCE_ROWS),
        _ => Vec::new(),
    };
    [vec![title], beneath(body)].concat()
}

fn figures(name: &str, input: &Value, outcome: Option<&CallResult>) -> Spans {
    let Some(outcome) = outcome.filter(|outcome| !outcome.is_error) else { return Vec::new() };
    if let Some((added, removed)) = outcome.diff.as_deref().map(diff::counts) {
        return vec![styled(format!("  +{added}"), GOOD), styled(format!(" -{removed}"), BAD)];
    }
    let figure = match name {
        "read_file" | "grep" | "glob" | "web_fetch" => count(outcome.text.lines().count(), "line"),
        "create_tasks" => count(input["tasks"].as_array().map_or(0, Vec::len), "task"),
        _ => return Vec::new(),
    };
    vec![styled(format!("  {figure}"), FAINT)]
}

fn all_arguments(input: &Value, width: usize) -> Vec<Row> {
    let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), revealed);
    let all = input.as_object().into_iter().flatten();
    all.flat_map(|(key, value)| plain(&format!("{key}: {}", text(value)), FAINT, width)).collect()
}
