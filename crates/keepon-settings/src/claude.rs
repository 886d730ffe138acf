//! What keepon takes from Claude Code's files: rules, hooks and MCP servers.

use std::collections::HashMap;
use std::path::Path;

use serde::Deserialize;
use serde_json::{Map, Value, json, value::RawValue};

use crate::{Error, Mode, file};

type Object = Map<String, Value>;

/// `~/.claude.json` also holds histories and caches.
const MAX_STATE: u64 = 128 * file::MIB;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", expecting = "an object")]
struct SettingsFile {
    permissions: Option<Permissions>,
    hooks: Option<Object>,
    disable_all_hooks: bool,
    disabled_mcpjson_servers: Vec<String>,
}

/// What a file of Claude Code's takes away from other files.
#[derive(Default)]
pub(crate) struct Curbs {
    /// `defaultMode`, which can only tighten.
    pub mode: Option<Mode>,
    /// `disableAllHooks`. `None` for keepon's own files, which it does not reach.
    pub hooks_off: Option<bool>,
    /// `disabledMcpjsonServers`.
    pub servers_off: Vec<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", expecting = "an object")]
struct Permissions {
    allow: Vec<String>,
    ask: Vec<String>,
    deny: Vec<String>,
    additional_directories: Vec<String>,
    default_mode: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", expecting = "an object")]
struct Servers<'a> {
    mcp_servers: Option<Object>,
    /// Left as text, since only one of them is wanted.
    #[serde(default, borrow)]
    projects: HashMap<String, &'a RawValue>,
}

/// A settings file in the shape of keepon's own.
pub(crate) fn settings(path: &Path) -> Result<(Value, Curbs), Error> {
    let SettingsFile { permissions, hooks, disable_all_hooks, disabled_mcpjson_servers } =
        file::parse(path, &file::read(path, file::MAX_SETTINGS)?)?;
    let Permissions { allow, ask, deny, additional_directories, default_mode } = permissions.unwrap_or_default();
    let mode = match default_mode.as_deref() {
        Some("plan") => Some(Mode::Plan),
        Some("default" | "manual" | "dontAsk") => Some(Mode::Ask),
        Some("acceptEdits" | "auto") => Some(Mode::Auto),
        _ => None,
    };
    let permissions = json!({"allow": allow, "ask": ask, "deny": deny, "writable": additional_directories});
    let curbs = Curbs { mode, hooks_off: Some(disable_all_hooks), servers_off: disabled_mcpjson_servers };
    Ok((json!({"permissions": permissions, "hooks": hooks.unwrap_or_default()}), curbs))
}

/// The servers of a project's `.mcp.json`.
pub(crate) fn project_servers(path: &Path) -> Result<Object, Error> {
    let mut content: Object = file::parse(path, &file::read(path, file::MAX_SETTINGS)?)?;
    match content.remove("mcpServers") {
        Some(Value::Object(servers)) => Ok(servers),
        None if content.is_empty() => Ok(content),
        _ => Err(Error::file(path, "needs an object `mcpServers` that holds the servers by name")),
    }
}

/// The servers in `~/.claude.json`: those for all projects, and those for this one.
pub(crate) fn personal_servers(path: &Path, project: &Path) -> Result<(Object, Object), Error> {
    let text = file::read(path, MAX_STATE)?;
    let all: Servers = file::parse(path, &text)?;
    let entry = all.projects.iter().find(|(root, _)| Path::new(root) == project);
    let local: Servers = file::parse(path, entry.map_or("", |(_, entry)| entry.get()))?;
    Ok((all.mcp_servers.unwrap_or_default(), local.mcp_servers.unwrap_or_default()))
}
