//! Our tools under Claude Code's names, and back.

use std::path::{Component, Path, PathBuf};

use serde_json::{Map, Value};

struct Tool {
    own: &'static str,
    claude: &'static str,
    /// Each argument's name here and there.
    keys: &'static [(&'static str, &'static str)],
}

const PATH: (&str, &str) = ("path", "file_path");

const TOOLS: [Tool; 10] = [
    Tool {
        own: "bash",
        claude: "Bash",
        keys: &[
            ("command", "command"),
            ("timeout_s", "timeout"),
            ("run_in_background", "run_in_background"),
            ("service", "service"),
            ("unsandboxed", "dangerouslyDisableSandbox"),
        ],
    },
    Tool { own: "read_file", claude: "Read", keys: &[PATH, ("offset", "offset"), ("limit", "limit")] },
    Tool { own: "write_file", claude: "Write", keys: &[PATH, ("content", "content")] },
    Tool {
        own: "edit_file",
        claude: "Edit",
        keys: &[PATH, ("old_text", "old_string"), ("new_text", "new_string"), ("replace_all", "replace_all")],
    },
    Tool { own: "glob", claude: "Glob", keys: &[("pattern", "pattern"), ("path", "path")] },
    Tool { own: "grep", claude: "Grep", keys: &[("pattern", "pattern"), ("path", "path"), ("glob", "glob")] },
    Tool { own: "web_fetch", claude: "WebFetch", keys: &[("url", "url")] },
    Tool { own: "subagent", claude: "Agent", keys: &[("prompt", "prompt"), ("agent", "subagent_type")] },
    Tool { own: "todo_write", claude: "TodoWrite", keys: &[("todos", "todos")] },
    Tool { own: "load_skill", claude: "Skill", keys: &[("name", "skill")] },
];

/// A call as a script written for Claude Code expects it. Tools that it does not have pass unchanged.
pub fn claude_tool(name: &str, input: &Value, cwd: &Path) -> (String, Value) {
    let Some(tool) = TOOLS.iter().find(|tool| tool.own == name) else { return (name.to_owned(), input.clone()) };
    let convert = |key: &str, value: &Value| match (key, value.as_str(), value.as_f64()) {
        ("path", Some(path), _) => absolute(cwd, path).to_string_lossy().into(),
        ("timeout_s", _, Some(seconds)) => ((seconds * 1000.0) as u64).into(),
        _ => value.clone(),
    };
    let mut fields = rename(input, tool.keys.iter().copied(), convert);
    if name == "edit_file" {
        fields.entry("replace_all").or_insert(false.into());
    }
    (tool.claude.to_owned(), fields.into())
}

/// The arguments for our tool `name` from a hook's `updatedInput`, less those that the tool does not have.
pub fn own_input(name: &str, updated: &Value) -> Value {
    let Some(tool) = TOOLS.iter().find(|tool| tool.own == name) else { return updated.clone() };
    let convert = |key: &str, value: &Value| match (key, value.as_f64()) {
        ("timeout", Some(milliseconds)) => ((milliseconds / 1000.0).ceil() as u64).into(),
        _ => value.clone(),
    };
    rename(updated, tool.keys.iter().map(|&(own, claude)| (claude, own)), convert).into()
}

/// Our tools for an entry in a role's `tools`, such as `Read` or `Bash(git:*)`. Empty if Claude Code's name has no
/// counterpart, as for MCP tools and our own names, which stand for themselves.
pub fn own_tool_names(claude_name: &str) -> &'static [&'static str] {
    let name = claude_name.split('(').next().unwrap_or_default().trim().to_ascii_lowercase();
    match name.as_str() {
        "bash" => &["bash", "job_output", "kill_job"],
        "bashoutput" | "taskoutput" => &["job_output"],
        "killshell" | "killbash" | "taskstop" => &["kill_job"],
        "multiedit" => &["edit_file"],
        "ls" => &["glob"],
        "task" => &["subagent"],
        "taskcreate" => &["create_tasks"],
        "tasklist" => &["list_tasks"],
        "taskget" => &["get_task"],
        "taskupdate" => &["update_task", "claim_task", "complete_task"],
        "croncreate" => &["schedule_cron"],
        "cronlist" => &["list_crons"],
        "crondelete" => &["cancel_cron"],
        "sendmessage" => &["send_message"],
        _ => {
            let tool = TOOLS.iter().find(|tool| tool.claude.eq_ignore_ascii_case(&name));
            tool.map_or(&[], |tool| std::slice::from_ref(&tool.own))
        }
    }
}

/// Only the listed keys are carried over, so that a stray `file_path` cannot show a hook another file than is used.
fn rename<'a>(
    input: &Value,
    keys: impl Iterator<Item = (&'a str, &'a str)>,
    convert: impl Fn(&str, &Value) -> Value,
) -> Map<String, Value> {
    keys.filter_map(|(from, to)| Some((to.to_owned(), convert(from, input.get(from)?)))).collect()
}

/// Without `.` or `..`, since scripts compare paths as text.
fn absolute(cwd: &Path, path: &str) -> PathBuf {
    let mut absolute = PathBuf::new();
    for component in cwd.join(path).components() {
        if component == Component::ParentDir {
            absolute.pop();
        } else {
            absolute.push(component);
        }
    }
    absolute
}
