//! Lays the user's and the project's files over each other.

use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_json::{Value, json};

use crate::check::read_checked;
use crate::project::PROJECT_CONFIG;
use crate::trust::Gate;
use crate::variables::{SWITCHES, is_on};
use crate::{Ambient, Env, Error, Gated, Member, ProjectFiles, Settings, Trust, claude};

const PROJECT_SERVERS: &str = ".mcp.json";
const CLAUDE_SETTINGS: &str = ".claude/settings.json";
const CLAUDE_LOCAL_SETTINGS: &str = ".claude/settings.local.json";

#[derive(Clone, Debug, Default)]
pub struct Loaded {
    /// The paths in `permissions.writable` are absolute.
    pub settings: Settings,
    pub rules: Vec<RuleText>,
    /// Each file's `hooks` object, as written.
    pub hooks: Vec<(PathBuf, Value)>,
    /// Each `mcpServers` object. A later one wins.
    pub mcp: Vec<(PathBuf, Value)>,
    pub gated: Gated,
    pub warnings: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RuleKind {
    Allow,
    Ask,
    Deny,
}

/// A permission rule that is not parsed yet.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RuleText {
    pub kind: RuleKind,
    pub text: String,
    pub file: PathBuf,
    /// What a leading `/` in a path is relative to.
    pub base: PathBuf,
}

/// One file, in the shape of keepon's settings.
struct Layer {
    file: PathBuf,
    base: PathBuf,
    content: Value,
    curbs: claude::Curbs,
    access: claude::Access,
}

impl Layer {
    fn own(base: &Path, file: PathBuf) -> Result<Self, Error> {
        let (curbs, access) = Default::default();
        Ok(Self { content: read_checked(&file)?, file, base: base.into(), curbs, access })
    }

    fn claude(base: &Path, file: PathBuf) -> Result<Self, Error> {
        let (content, curbs, access) = claude::settings(&file)?;
        Ok(Self { file, base: base.into(), content, curbs, access })
    }

    /// `heeded` says whether what Claude Code's file has on the provider counts.
    fn has_key_command(&self, heeded: bool) -> bool {
        let mut providers = self.content["providers"].as_object().into_iter().flatten();
        providers.any(|(_, provider)| provider["key_command"].is_string())
            || heeded && (self.access.api_key_helper.is_some() || self.access.aws_credential_export.is_some())
    }

    fn rules(&self) -> impl Iterator<Item = RuleText> {
        let lists = [(RuleKind::Allow, "allow"), (RuleKind::Ask, "ask"), (RuleKind::Deny, "deny")];
        lists.into_iter().flat_map(move |(kind, key)| {
            let texts = self.content["permissions"][key].as_array().into_iter().flatten().filter_map(Value::as_str);
            texts.map(move |text| RuleText {
                kind,
                text: text.into(),
                file: self.file.clone(),
                base: self.base.clone(),
            })
        })
    }
}

pub fn load(env: &Env, files: ProjectFiles, trust: Trust) -> Result<Loaded, Error> {
    let home = env.home().ok();
    let mut loaded = Loaded::default();
    let (config, personal) = (env.config_dir()?, home.as_ref().map(|home| home.join(".claude")));
    let mut layers = vec![Layer::own(&config, config.join("config.json"))?];
    layers.extend(personal.map(|folder| Layer::claude(&folder, folder.join("settings.json"))).transpose()?);
    let own = combine(&layers)?.permissions;

    let mut gate = Gate::default();
    let mut project = Vec::new();
    for name in [PROJECT_CONFIG, CLAUDE_SETTINGS, CLAUDE_LOCAL_SETTINGS] {
        // In the home folder, the project's file is the personal one.
        let file = files.find(name);
        if layers.iter().all(|layer| layer.file != file) {
            let layer = if name == PROJECT_CONFIG { Layer::own } else { Layer::claude }(files.checkout, file)?;
            gate.access(name, &layer.access);
            project.push((gate.sift(name, &layer.content, &own), layer));
        }
    }
    let mut shared = loaded.or_warn(claude::project_servers(&files.find(PROJECT_SERVERS)));
    for layer in layers.iter().chain(project.iter().map(|(_, layer)| layer)) {
        shared.retain(|name, _| !layer.curbs.servers_off.contains(name));
    }
    gate.servers(PROJECT_SERVERS, &shared);
    let (gated, trusted, warning) = gate.close(&trust);
    let access_is_trusted = gated.trusted;
    loaded.gated = gated;
    loaded.warnings.extend(warning);

    let personal_files = layers.len();
    layers.extend(project.into_iter().map(|(content, layer)| if trusted { layer } else { Layer { content, ..layer } }));
    // A project's files cannot turn off the person's own hooks, which may be guards.
    if let Some(place) = layers.iter().position(|layer| layer.curbs.hooks_off == Some(true)) {
        let silenced = layers[place.min(personal_files)..].iter_mut().filter(|layer| layer.curbs.hooks_off.is_some());
        silenced.for_each(|layer| layer.content["hooks"] = json!({}));
    }
    loaded.settings = combine(&layers)?;
    let (heeded, ignored) = layers.split_at(if access_is_trusted { layers.len() } else { personal_files });
    // The person's own command must not pick up a program or a module from a project that they have only cloned.
    let folder = match layers.iter().enumerate().rfind(|(place, layer)| layer.has_key_command(*place < heeded.len())) {
        Some((place, _)) if place >= personal_files => Some(files.checkout.into()),
        Some(_) => home.clone(),
        None => None,
    };
    loaded.settings.ambient = Ambient { folder, ..ambient(env, heeded, ignored) };
    layers.into_iter().for_each(|layer| loaded.take(layer));
    for path in &mut loaded.settings.permissions.writable {
        *path = match path.strip_prefix("~") {
            Ok(rest) => env.home()?.join(rest),
            Err(_) => files.checkout.join(&*path),
        };
    }
    loaded.gather_servers(home.as_deref(), files, if trusted { shared.into() } else { json!({}) });
    Ok(loaded)
}

/// Reads `agents` again. The project's list replaces the user's.
pub fn roster(env: &Env, files: ProjectFiles) -> Result<Vec<Member>, Error> {
    for file in [files.config(), env.config_dir()?.join("config.json")] {
        if let Some(agents) = read_checked(&file)?.get("agents") {
            return Vec::deserialize(agents).map_err(|error| Error::file(&file, error));
        }
    }
    Ok(Vec::new())
}

impl Loaded {
    fn take(&mut self, layer: Layer) {
        self.rules.extend(layer.rules());
        if let Some(mode) = layer.curbs.mode.filter(|mode| *mode < self.settings.permissions.mode) {
            self.settings.permissions.mode = mode;
            let file = layer.file.display();
            self.warnings.push(format!("defaultMode in {file} makes the mode `{mode}`, unless --mode gives another"));
        }
        if is_filled(&layer.content["hooks"]) {
            self.hooks.push((layer.file, layer.content["hooks"].clone()));
        }
    }

    fn gather_servers(&mut self, home: Option<&Path>, files: ProjectFiles, shared: Value) {
        self.mcp.push((files.find(PROJECT_SERVERS), shared));
        if let Some(file) = home.map(|home| home.join(".claude.json")) {
            let (personal, local) = self.or_warn(claude::personal_servers(&file, files.main));
            self.mcp.insert(0, (file.clone(), personal.into()));
            self.mcp.push((file, local.into()));
        }
        self.mcp.retain(|(_, servers)| is_filled(servers));
    }

    /// A list of servers shuts nothing, so the run can go on without a broken one.
    fn or_warn<T: Default>(&mut self, servers: Result<T, Error>) -> T {
        servers.unwrap_or_else(|error| {
            self.warnings.push(format!("{error}; its MCP servers are left out"));
            T::default()
        })
    }
}

/// A later file wins.
fn ambient(env: &Env, heeded: &[Layer], ignored: &[Layer]) -> Ambient {
    let accesses = || heeded.iter().map(|layer| &layer.access);
    let variables = accesses().flat_map(|access| access.variables.clone()).collect();
    let env = env.with(&variables);
    let chooses_a_cloud = |layer: &Layer| {
        SWITCHES.iter().any(|(switch, _)| layer.access.variables.get(*switch).is_some_and(|value| is_on(value)))
    };
    Ambient {
        api_key_helper: accesses().rev().find_map(|access| access.api_key_helper.clone()),
        aws_credential_export: accesses().rev().find_map(|access| access.aws_credential_export.clone()),
        cloud_awaits_trust: ignored.iter().any(chooses_a_cloud),
        bedrock_is_on: SWITCHES.iter().any(|(switch, cloud)| *cloud == Some("bedrock") && env.is_on(switch)),
        variables,
        ..Ambient::default()
    }
}

fn is_filled(object: &Value) -> bool {
    object.as_object().is_some_and(|object| !object.is_empty())
}

fn combine(layers: &[Layer]) -> Result<Settings, Error> {
    let mut merged = json!({});
    let mut settings = Settings::default();
    for layer in layers {
        merge(&mut merged, &layer.content, false);
        settings = Settings::deserialize(&merged).map_err(|error| Error::file(&layer.file, error))?;
    }
    Ok(settings)
}

/// Objects merge by key. Lists under `permissions` and `hooks` add up, and others are replaced.
fn merge(under: &mut Value, over: &Value, lists_add: bool) {
    match (under, over) {
        (Value::Object(under), Value::Object(over)) => {
            for (key, value) in over {
                let lists_add = lists_add || key == "permissions" || key == "hooks";
                merge(under.entry(key).or_insert(Value::Null), value, lists_add);
            }
        }
        (Value::Array(under), Value::Array(over)) if lists_add => under.extend_from_slice(over),
        (under, over) => *under = over.clone(),
    }
}
