//! One rule in Claude Code's syntax.

use std::path::Path;

use keepon_settings::RuleKind;

use crate::pattern::{PathPattern, Wildcard};

#[derive(Clone, Debug)]
pub(crate) struct Rule {
    pub kind: RuleKind,
    pub text: String,
    pub target: Target,
}

#[derive(Clone, Debug)]
pub(crate) enum Target {
    /// Every use of the tools that match, by their canonical names.
    Tool(Wildcard),
    Command(Wildcard),
    Unsandboxed,
    Read(Vec<PathPattern>),
    Edit(Vec<PathPattern>),
    Domain(Wildcard),
    Agent(Wildcard),
    /// An allow rule that Claude Code accepts and never consults.
    Nothing,
}

/// keepon's other tools, and what Claude Code calls them where that differs by more than case and `_`.
const OTHER_TOOLS: &str = "job_output kill_job glob grep ls todo_write create_tasks list_tasks get_task claim_task \
    complete_task update_task schedule_cron list_crons cancel_cron spawn_teammate list_teammates request_shutdown \
    send_message submit_plan review_plan load_skill remember web_search";
const GUARDED_TOOLS: [&str; 6] = ["Bash", "Read", "Edit", "Write", "WebFetch", "Agent"];

/// One name for a tool, whether keepon or Claude Code spelled it, in whatever case.
pub(crate) fn canonical(tool: &str) -> String {
    let lower = tool.to_lowercase();
    if lower.starts_with("mcp_") {
        return lower.replace(|c: char| !c.is_ascii_alphanumeric() && c != '-' && c != '*', "_");
    }
    let plain = lower.replace('_', "");
    let name = match plain.as_str() {
        "shell" => "bash",
        "readfile" => "read",
        "editfile" | "multiedit" => "edit",
        "writefile" => "write",
        "task" | "subagent" => "agent",
        "skill" => "loadskill",
        "bashoutput" | "taskoutput" => "joboutput",
        "killshell" | "killbash" | "taskstop" => "killjob",
        "taskcreate" => "createtasks",
        "tasklist" => "listtasks",
        "taskget" => "gettask",
        "taskupdate" => "updatetask",
        "croncreate" => "schedulecron",
        "cronlist" => "listcrons",
        "crondelete" => "cancelcron",
        other => other,
    };
    name.into()
}

impl Rule {
    pub(crate) fn parse(mut kind: RuleKind, text: &str, base: &Path, home: &Path) -> Result<Self, String> {
        let shuts = kind != RuleKind::Allow;
        let (name, spec) = split(text.trim(), shuts)?;
        let tool = canonical(name);
        if shuts {
            check_tool(name, &tool)?;
        }
        let paths = |spec| PathPattern::parse(spec, base, home, shuts);
        let target = match (tool.as_str(), spec.filter(|spec| *spec != "*")) {
            (_, None) => whole_tool(&tool, shuts),
            ("bash", Some(spec)) => command(spec, shuts)?,
            ("read" | "grep" | "glob", Some(spec)) => Target::Read(paths(spec)?),
            (_, Some(_)) if name == "Write" && !shuts => Target::Nothing,
            ("edit" | "write", Some(spec)) => Target::Edit(paths(spec)?),
            ("webfetch", Some(spec)) => Target::Domain(domain(spec)?),
            ("agent", Some(spec)) if !spec.contains(':') => Target::Agent(Wildcard::new(&spec.to_lowercase())),
            (_, Some(_)) if shuts => {
                // The arguments of other tools are not looked at, so a person judges each use.
                kind = RuleKind::Ask;
                whole_tool(&tool, shuts)
            }
            (_, Some(_)) => Target::Nothing,
        };
        Ok(Self { kind, text: text.trim().into(), target })
    }

    pub(crate) fn shuts(&self) -> bool {
        self.kind != RuleKind::Allow
    }

    /// Whether it is about every use of the tool with this canonical name.
    pub(crate) fn names_tool(&self, tool: &str) -> bool {
        let Target::Tool(pattern) = &self.target else { return false };
        let names_server = || pattern.head().matches("__").count() == 1 && pattern.is_exact();
        pattern.matches(tool)
            || (tool == "write" && pattern.matches("edit"))
            || (tool.strip_prefix(pattern.head()).is_some_and(|rest| rest.starts_with("__")) && names_server())
    }
}

fn split(text: &str, shuts: bool) -> Result<(&str, Option<&str>), String> {
    let (name, spec) = match text.split_once('(') {
        Some((name, rest)) => (name.trim(), Some(rest.strip_suffix(')').ok_or("end it with `)`")?.trim())),
        None => (text, None),
    };
    let is_name = name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '*')
        && name
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "_-*".contains(c) || (c == '.' && name.starts_with("mcp__")));
    match spec {
        _ if !is_name => Err("begin it with a tool's name, as in Bash(git push:*) or Read(./.env)".into()),
        Some("") => Err(format!("nothing is in the brackets; for every use write {name}")),
        Some(spec) if shuts && closes_early(spec) => {
            Err("it has a `)` too many; give each rule a string of its own".into())
        }
        _ => Ok((name, spec)),
    }
}

fn closes_early(spec: &str) -> bool {
    spec.split_once(')').is_some_and(|(before, _)| !before.contains('('))
}

/// Tools that keepon lacks are fine, but a slip of the pen would leave open what the rule was meant to shut.
fn check_tool(name: &str, tool: &str) -> Result<(), String> {
    let mut known = GUARDED_TOOLS.into_iter().chain(OTHER_TOOLS.split_whitespace());
    if tool.starts_with("mcp__") || tool.contains('*') || known.any(|known| canonical(known) == tool) {
        return Ok(());
    }
    if tool.starts_with("mcp_") {
        return Err("write an MCP tool as mcp__SERVER__TOOL, with two underscores".into());
    }
    match GUARDED_TOOLS.iter().find(|known| strsim::osa_distance(&known.to_lowercase(), tool) == 1) {
        Some(known) => Err(format!("there is no tool {name}; the nearest is {known}")),
        None if name == name.to_lowercase() => {
            Err(format!("there is no tool {name}; for a command write Bash({name}:*)"))
        }
        None => Ok(()),
    }
}

fn whole_tool(tool: &str, shuts: bool) -> Target {
    let anchored = tool.split_once('*').is_none_or(|(head, _)| head.matches("__").count() >= 2);
    if shuts || anchored { Target::Tool(Wildcard::new(tool)) } else { Target::Nothing }
}

fn command(spec: &str, shuts: bool) -> Result<Target, String> {
    match spec.split_once(':').filter(|_| shuts) {
        Some(("unsandboxed" | "dangerouslyDisableSandbox", "true" | "*")) => return Ok(Target::Unsandboxed),
        Some((key @ ("command" | "run_in_background" | "timeout" | "timeout_s" | "description"), value))
            if value != "*" =>
        {
            return Err(format!("rules on the argument `{key}` are not supported; name the command, as in Bash(rm:*)"));
        }
        _ => {}
    }
    let spec = if shuts { spec.split_whitespace().collect::<Vec<_>>().join(" ") } else { spec.into() };
    let prefix = spec.strip_suffix(":*").or(spec.strip_suffix(": *").filter(|_| shuts)).map(str::trim_end);
    Ok(Target::Command(match prefix {
        Some("") => return Err("the command before `:*` is missing".into()),
        Some(prefix) => Wildcard::new(&format!("{prefix} *")),
        None => Wildcard::new(&spec),
    }))
}

fn domain(spec: &str) -> Result<Wildcard, String> {
    let spec = spec.to_lowercase();
    let host = spec.strip_prefix("domain:").and_then(|host| url::Host::parse(host.trim().trim_end_matches('.')).ok());
    let host = host.ok_or("write it as WebFetch(domain:example.com), with no scheme, port or path")?;
    Ok(Wildcard::new(&host.to_string()))
}
