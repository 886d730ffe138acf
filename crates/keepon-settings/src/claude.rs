//! What keepon takes from Claude Code's files: rules, hooks, MCP servers and the way to its provider.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;

use serde::Deserialize;
use serde_json::{Map, Value, json, value::RawValue};

use crate::{Error, Mode, file, variables};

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
    api_key_helper: Option<String>,
    aws_credential_export: Option<String>,
    env: Option<Object>,
}

/// What a file of Claude Code's says of its provider. It has no `Debug`, since it may hold keys.
#[derive(Default)]
pub(crate) struct Access {
    pub api_key_helper: Option<String>,
    pub aws_credential_export: Option<String>,
    pub variables: BTreeMap<String, String>,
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
pub(crate) fn settings(path: &Path) -> Result<(Value, Curbs, Access), Error> {
    let SettingsFile {
        permissions,
        hooks,
        disable_all_hooks,
        disabled_mcpjson_servers,
        api_key_helper,
        aws_credential_export,
        env,
    } = file::parse(path, &file::read(path, file::MAX_SETTINGS)?)?;
    let Permissions { allow, ask, deny, additional_directories, default_mode } = permissions.unwrap_or_default();
    let mode = match default_mode.as_deref() {
        Some("plan") => Some(Mode::Plan),
        Some("default" | "manual" | "dontAsk") => Some(Mode::Ask),
        Some("acceptEdits" | "auto") => Some(Mode::Auto),
        _ => None,
    };
    let permissions = json!({"allow": allow, "ask": ask, "deny": deny, "writable": additional_directories});
    let curbs = Curbs { mode, hooks_off: Some(disable_all_hooks), servers_off: disabled_mcpjson_servers };
    let env = env.into_iter().flatten().filter(|(name, value)| variables::bears_on_claude(name) && !value.is_null());
    let given = |line: Option<String>| line.filter(|line| !line.trim().is_empty());
    let access = Access {
        api_key_helper: given(api_key_helper),
        aws_credential_export: given(aws_credential_export),
        variables: env
            .map(|(name, value)| (name, value.as_str().map_or_else(|| value.to_string(), Into::into)))
            .collect(),
    };
    Ok((json!({"permissions": permissions, "hooks": hooks.unwrap_or_default()}), curbs, access))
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
