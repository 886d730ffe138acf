//! Which of our tools another agent's name stands for.

use crate::table::{TOOLS, Tool, is_same};

fn is_claudes(tool: &Tool, name: &str) -> bool {
    tool.claude.iter().chain(tool.listed).any(|theirs| theirs.eq_ignore_ascii_case(name))
}

/// Our tools for an entry in a role's `tools`, such as `Read` or `Bash(git:*)`. MCP tools and our own names stand
/// for themselves.
pub fn own_tool_names(entry: &str) -> Vec<String> {
    let name = entry.split('(').next().unwrap_or_default().trim();
    let mut own: Vec<_> = TOOLS.iter().filter(|tool| is_claudes(tool, name)).map(|tool| tool.own).collect();
    match own[..] {
        [] => own.push(entry),
        ["bash"] => own.extend(["job_output", "kill_job"]),
        _ => {}
    }
    own.into_iter().map(String::from).collect()
}

/// The same for `--tools`, where `bash` is only itself, and `Bash(git:*)` is no tool, since it means less than one.
pub fn flag_tool_names(entries: &[String]) -> Vec<String> {
    let is_as_given = |entry: &str| entry == "bash" || entry.contains('(');
    entries
        .iter()
        .flat_map(|entry| if is_as_given(entry) { vec![entry.clone()] } else { own_tool_names(entry) })
        .collect()
}

/// The tool among `offered` that a model most likely meant by a name that is none of them.
pub fn equivalent<'a>(name: &str, offered: &[&'a str]) -> Option<&'a str> {
    // Some servers leave a namespace on it, as in `functions.bash`.
    let name = name.rsplit('.').next().unwrap_or(name);
    let is_guess = |tool: &&Tool| is_claudes(tool, name) || tool.guessed.iter().any(|guess| is_same(guess, name));
    let mut meant = [name].into_iter().chain(TOOLS.iter().filter(is_guess).map(|tool| tool.own));
    meant.find_map(|meant| offered.iter().copied().find(|own| is_same(own, meant)))
}
