//! What keepon takes from Claude Code's files: rules, hooks, variables, plugins, MCP servers and the way to its provider.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;

use serde::Deserialize;
use serde_json::{Map, Value, json, value::RawValue};

use crate::server_pattern::Pattern;
use crate::{Error, Mode, ProjectFiles, file, variables};

type Object = Map<String, Value>;

/// `~/.claude.json` also holds histories and caches.
const MAX_STATE: u64 = 128 * file::MIB;

/// The keys that keepon acts on.
const READ: [&str; 20] = [
    "$schema",
    "permissions",
    "permissions.allow",
    "permissions.ask",
    "permissions.deny",
    "permissions.additionalDirectories",
    "permissions.defaultMode",
    "permissions.disableBypassPermissionsMode",
    "hooks",
    "disableAllHooks",
    "disabledMcpjsonServers",
    "apiKeyHelper",
    "awsCredentialExport",
    "env",
    "enabledPlugins",
    "allowManagedHooksOnly",
    "allowManagedPermissionRulesOnly",
    "allowedMcpServers",
    "allowManagedMcpServersOnly",
    "deniedMcpServers",
];

/// The keys that forbid something, and that keepon does not enforce.
const GUARDS: [&str; 13] = [
    "sandbox",
    "disableAutoMode",
    "permissions.disableAutoMode",
    "availableModels",
    "deniedModels",
    "allowedProviders",
    "strictPluginOnlyCustomization",
    "strictKnownMarketplaces",
    "allowedMarketplaces",
    "blockedMarketplaces",
    "policyHelper",
    "processWrapper",
    "forceLoginOrgUUID",
];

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
    enabled_plugins: Option<Object>,
    allow_managed_hooks_only: bool,
    allow_managed_permission_rules_only: bool,
    allowed_mcp_servers: Option<Vec<Pattern>>,
    denied_mcp_servers: Vec<Pattern>,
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
    pub servers_allowed: Option<Vec<Pattern>>,
    pub servers_denied: Vec<Pattern>,
    pub no_bypass: bool,
    pub only_managed_hooks: bool,
    pub only_managed_rules: bool,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", expecting = "an object")]
struct Permissions {
    allow: Vec<String>,
    ask: Vec<String>,
    deny: Vec<String>,
    additional_directories: Vec<String>,
    default_mode: Option<String>,
    disable_bypass_permissions_mode: Value,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", expecting = "an object")]
struct State<'a> {
    mcp_servers: Option<Object>,
    #[serde(default)]
    disabled_mcp_servers: Vec<String>,
    #[serde(default)]
    disabled_mcpjson_servers: Vec<String>,
    /// Left as text, since few of them are wanted.
    #[serde(default, borrow)]
    projects: HashMap<String, &'a RawValue>,
}

/// The keys of a file that keepon does nothing with.
#[derive(Default)]
pub(crate) struct Leftovers {
    pub guards: Vec<String>,
    pub others: Vec<String>,
}

pub(crate) struct Read {
    /// In the shape of keepon's own settings.
    pub content: Value,
    pub curbs: Curbs,
    pub access: Access,
    pub plugins: Vec<(String, bool)>,
    pub leftovers: Leftovers,
}

pub(crate) fn settings(path: &Path) -> Result<Read, Error> {
    let text = file::read(path, file::MAX_SETTINGS)?;
    let read: SettingsFile = file::parse(path, &text)?;
    let Permissions { allow, ask, deny, additional_directories, default_mode, disable_bypass_permissions_mode } =
        read.permissions.unwrap_or_default();
    let mode = match default_mode.as_deref() {
        Some("plan") => Some(Mode::Plan),
        Some("default" | "manual" | "dontAsk") => Some(Mode::Ask),
        Some("acceptEdits" | "auto") => Some(Mode::Auto),
        Some("bypassPermissions") => Some(Mode::Bypass),
        _ => None,
    };
    let curbs = Curbs {
        mode,
        no_bypass: disable_bypass_permissions_mode == "disable" || disable_bypass_permissions_mode == true,
        hooks_off: Some(read.disable_all_hooks),
        only_managed_hooks: read.allow_managed_hooks_only,
        only_managed_rules: read.allow_managed_permission_rules_only,
        servers_off: read.disabled_mcpjson_servers,
        servers_allowed: read.allowed_mcp_servers,
        servers_denied: read.denied_mcp_servers,
    };
    let as_text = |(name, value): (String, Value)| (name, value.as_str().map_or_else(|| value.to_string(), Into::into));
    let env: BTreeMap<_, String> =
        read.env.into_iter().flatten().filter(|(_, value)| !value.is_null()).map(as_text).collect();
    let given = |line: Option<String>| line.filter(|line| !line.trim().is_empty());
    let access = Access {
        api_key_helper: given(read.api_key_helper),
        aws_credential_export: given(read.aws_credential_export),
        variables: env.clone().into_iter().filter(|(name, _)| variables::bears_on_claude(name)).collect(),
    };
    let permissions = json!({"allow": allow, "ask": ask, "deny": deny, "writable": additional_directories});
    Ok(Read {
        content: json!({"permissions": permissions, "hooks": read.hooks.unwrap_or_default(), "env": env}),
        curbs,
        access,
        plugins: read.enabled_plugins.into_iter().flatten().map(|(id, is_on)| (id, is_on == true)).collect(),
        leftovers: leftovers(&file::parse(path, &text)?),
    })
}

fn leftovers(all: &Object) -> Leftovers {
    let inner = all.get("permissions").and_then(Value::as_object).into_iter().flatten();
    let keys = all
        .iter()
        .map(|(key, value)| (key.clone(), value))
        .chain(inner.map(|(key, value)| (format!("permissions.{key}"), value)));
    let is_guard =
        |(key, value): &(String, &Value)| GUARDS.contains(&&**key) && **value != false && value["enabled"] != false;
    let (guards, others): (Vec<_>, Vec<_>) = keys.filter(|(key, _)| !READ.contains(&&**key)).partition(is_guard);
    let names = |entries: Vec<(String, &Value)>| entries.into_iter().map(|(key, _)| key).collect();
    Leftovers { guards: names(guards), others: names(others) }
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

/// What `~/.claude.json` says of servers.
#[derive(Default)]
pub(crate) struct PersonalServers {
    /// For all projects.
    pub all: Object,
    pub local: Object,
    pub off: Vec<String>,
}

pub(crate) fn personal_servers(path: &Path, files: ProjectFiles) -> Result<PersonalServers, Error> {
    let text = file::read(path, MAX_STATE)?;
    let state: State = file::parse(path, &text)?;
    let mut servers = PersonalServers { all: state.mcp_servers.unwrap_or_default(), ..PersonalServers::default() };
    for (_, entry) in BTreeMap::from_iter(state.projects.iter().filter(|(root, _)| files.is_at(Path::new(root)))) {
        let local: State = file::parse(path, entry.get())?;
        servers.local.extend(local.mcp_servers.unwrap_or_default());
        servers.off.extend(local.disabled_mcp_servers.into_iter().chain(local.disabled_mcpjson_servers));
    }
    Ok(servers)
}
