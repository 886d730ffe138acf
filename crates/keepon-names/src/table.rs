//! The one table of other names.

pub struct Tool {
    pub own: &'static str,
    /// The name that hooks are given, if Claude Code has a tool with the same arguments.
    pub claude: Option<&'static str>,
    /// Further names of Claude Code's, which stand for this tool in a list of tools.
    pub listed: &'static [&'static str],
    /// What other agents call it. These are only answered with the right name.
    pub guessed: &'static [&'static str],
    /// Each argument's name here and in a hook's payload. One that the schema lacks is understood, though not offered.
    pub keys: &'static [(&'static str, &'static str)],
    pub habits: &'static [(&'static str, Habit)],
}

/// What an argument of another agent's means here.
#[derive(Clone, Copy)]
pub enum Habit {
    Means(&'static str),
    /// The same, where ours is in seconds.
    Milliseconds(&'static str),
    /// Each word that it may be, with the switch that this turns on.
    Words(&'static [(&'static str, Option<&'static str>)]),
    /// The folder to run the command in.
    Folder,
    /// A label for people, or a wish on how the result is shown. The call does the same without it.
    Remark,
}

use Habit::{Folder, Means, Milliseconds, Remark, Words};

const PLAIN: Tool = Tool { own: "", claude: None, listed: &[], guessed: &[], keys: &[], habits: &[] };
const PATH: (&str, &str) = ("path", "file_path");
const ONLY_OFF: Habit = Words(&[("false", None)]);
const JOB: &[(&str, Habit)] = &[
    ("task_id", Means("id")),
    ("job_id", Means("id")),
    ("bash_id", Means("id")),
    ("shell_id", Means("id")),
    ("block", ONLY_OFF),
];
const TASK: &[(&str, Habit)] = &[
    ("task_id", Means("id")),
    ("title", Means("subject")),
    ("dependencies", Means("blockedBy")),
    ("activeForm", Remark),
];

pub const TOOLS: &[Tool] = &[
    Tool {
        own: "bash",
        claude: Some("Bash"),
        guessed: &["shell", "shell_command", "exec_command", "local_shell", "run_shell_command", "exec", "run"],
        keys: &[
            ("command", "command"),
            ("timeout_s", "timeout"),
            ("run_in_background", "run_in_background"),
            ("service", "service"),
            ("unsandboxed", "dangerouslyDisableSandbox"),
        ],
        habits: &[
            ("cmd", Means("command")),
            ("timeout", Milliseconds("timeout_s")),
            ("timeout_ms", Milliseconds("timeout_s")),
            ("workdir", Folder),
            ("cwd", Folder),
            ("with_escalated_permissions", Means("unsandboxed")),
            ("sandbox_permissions", Words(&[("use_default", None), ("require_escalated", Some("unsandboxed"))])),
            ("tty", ONLY_OFF),
            ("login", ONLY_OFF),
            ("shell", Words(&[("bash", None), ("/bin/bash", None)])),
            ("description", Remark),
            ("justification", Remark),
            ("prefix_rule", Remark),
            ("yield_time_ms", Remark),
            ("max_output_tokens", Remark),
        ],
        ..PLAIN
    },
    Tool { own: "job_output", listed: &["BashOutput", "TaskOutput"], guessed: &["write_stdin"], habits: JOB, ..PLAIN },
    Tool { own: "kill_job", listed: &["KillShell", "KillBash", "TaskStop"], habits: JOB, ..PLAIN },
    Tool {
        own: "read_file",
        claude: Some("Read"),
        guessed: &["view", "view_image", "cat", "NotebookRead"],
        keys: &[PATH, ("offset", "offset"), ("limit", "limit")],
        ..PLAIN
    },
    Tool {
        own: "write_file",
        claude: Some("Write"),
        guessed: &["create_file"],
        keys: &[PATH, ("content", "content")],
        habits: &[("file_text", Means("content"))],
        ..PLAIN
    },
    Tool {
        own: "edit_file",
        claude: Some("Edit"),
        listed: &["MultiEdit"],
        guessed: &["apply_patch", "str_replace", "str_replace_editor", "str_replace_based_edit_tool", "NotebookEdit"],
        keys: &[PATH, ("old_text", "old_string"), ("new_text", "new_string"), ("replace_all", "replace_all")],
        habits: &[("old_str", Means("old_text")), ("new_str", Means("new_text"))],
    },
    Tool {
        own: "glob",
        claude: Some("Glob"),
        listed: &["LS"],
        guessed: &["list_dir", "list_files", "find"],
        keys: &[("pattern", "pattern"), ("path", "path")],
        habits: &[("dir_path", Means("path"))],
    },
    Tool {
        own: "grep",
        claude: Some("Grep"),
        guessed: &["grep_files", "rg", "search"],
        keys: &[
            ("pattern", "pattern"),
            ("path", "path"),
            ("glob", "glob"),
            ("context", "context"),
            ("ignore_case", "-i"),
            ("files_only", "files_only"),
            ("count", "count"),
            ("before", "-B"),
            ("after", "-A"),
            ("type", "type"),
            ("multiline", "multiline"),
            ("head_limit", "head_limit"),
            ("offset", "offset"),
        ],
        habits: &[
            ("-C", Means("context")),
            ("-l", Means("files_only")),
            ("case_insensitive", Means("ignore_case")),
            ("include", Means("glob")),
            ("limit", Means("head_limit")),
            ("file_path", Means("path")),
            (
                "output_mode",
                Words(&[("content", None), ("files_with_matches", Some("files_only")), ("count", Some("count"))]),
            ),
            ("-n", Remark),
        ],
        ..PLAIN
    },
    Tool {
        own: "web_fetch",
        claude: Some("WebFetch"),
        guessed: &["fetch"],
        keys: &[("url", "url")],
        habits: &[("prompt", Remark)],
        ..PLAIN
    },
    Tool {
        own: "subagent",
        claude: Some("Agent"),
        listed: &["Task"],
        guessed: &["spawn_agent"],
        keys: &[("prompt", "prompt"), ("agent", "subagent_type")],
        habits: &[("description", Remark), ("run_in_background", ONLY_OFF)],
    },
    Tool {
        own: "todo_write",
        claude: Some("TodoWrite"),
        guessed: &["update_plan"],
        keys: &[("todos", "todos")],
        habits: &[
            ("plan", Means("todos")),
            ("step", Means("content")),
            ("explanation", Remark),
            ("activeForm", Remark),
            ("id", Remark),
            ("priority", Remark),
        ],
        ..PLAIN
    },
    Tool { own: "load_skill", claude: Some("Skill"), keys: &[("name", "skill"), ("args", "args")], ..PLAIN },
    Tool { own: "create_tasks", listed: &["TaskCreate"], guessed: &["create_task"], habits: TASK, ..PLAIN },
    Tool { own: "list_tasks", listed: &["TaskList"], ..PLAIN },
    Tool { own: "get_task", listed: &["TaskGet"], habits: TASK, ..PLAIN },
    Tool { own: "update_task", listed: &["TaskUpdate"], habits: TASK, ..PLAIN },
    Tool { own: "claim_task", listed: &["TaskUpdate"], habits: TASK, ..PLAIN },
    Tool { own: "complete_task", listed: &["TaskUpdate"], habits: TASK, ..PLAIN },
    Tool { own: "schedule_cron", listed: &["CronCreate"], ..PLAIN },
    Tool { own: "list_crons", listed: &["CronList"], ..PLAIN },
    Tool { own: "cancel_cron", listed: &["CronDelete"], habits: &[("job_id", Means("id"))], ..PLAIN },
    Tool {
        own: "send_message",
        listed: &["SendMessage"],
        habits: &[("recipient", Means("to")), ("message", Means("content")), ("summary", Remark)],
        ..PLAIN
    },
];

pub fn tool(own: &str) -> &'static Tool {
    TOOLS.iter().find(|tool| tool.own == own).unwrap_or(&PLAIN)
}

/// `filePath` is `file_path`, but `-a` is not `-A`.
pub fn is_same(one: &str, other: &str) -> bool {
    let letters = |name: &'_ str| name.replace('_', "").to_ascii_lowercase();
    one == other || (!one.starts_with('-') && letters(one) == letters(other))
}
