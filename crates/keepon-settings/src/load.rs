//! Lays the user's and the project's files over each other.

use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_json::{Value, json};

use crate::check::read_checked;
use crate::trust::Gate;
use crate::{Env, Error, Gated, Member, Mode, Settings, Trust, claude};

const PROJECT_CONFIG: &str = ".team/config.json";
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
    /// Claude Code's `defaultMode`, which can only tighten.
    ceiling: Option<Mode>,
}

impl Layer {
    fn own(base: &Path, name: &str) -> Result<Self, Error> {
        let file = base.join(name);
        Ok(Self { content: read_checked(&file)?, file, base: base.into(), ceiling: None })
    }

    fn claude(base: &Path, name: &str) -> Result<Self, Error> {
        let file = base.join(name);
        let (content, ceiling) = claude::settings(&file)?;
        Ok(Self { file, base: base.into(), content, ceiling })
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

pub fn project_config(project_root: &Path) -> PathBuf {
    project_root.join(PROJECT_CONFIG)
}

pub fn load(env: &Env, project_root: &Path, trust: Trust) -> Result<Loaded, Error> {
    let home = env.home().ok();
    let mut loaded = Loaded::default();
    let mut layers = vec![Layer::own(&env.config_dir()?, "config.json")?];
    layers.extend(home.as_ref().map(|home| Layer::claude(&home.join(".claude"), "settings.json")).transpose()?);
    let own = combine(&layers)?.permissions;

    let mut gate = Gate::default();
    let mut project = Vec::new();
    for name in [PROJECT_CONFIG, CLAUDE_SETTINGS, CLAUDE_LOCAL_SETTINGS] {
        // In the home folder, the project's file is the personal one.
        if layers.iter().all(|layer| layer.file != project_root.join(name)) {
            let layer = if name == PROJECT_CONFIG { Layer::own } else { Layer::claude }(project_root, name)?;
            project.push((gate.sift(name, &layer.content, &own), layer));
        }
    }
    let shared = loaded.or_warn(claude::project_servers(&project_root.join(PROJECT_SERVERS)));
    gate.servers(PROJECT_SERVERS, &shared);
    let (gated, warning) = gate.close(&trust);
    let trusted = gated.trusted;
    loaded.gated = gated;
    loaded.warnings.extend(warning);

    layers.extend(project.into_iter().map(|(content, layer)| if trusted { layer } else { Layer { content, ..layer } }));
    loaded.settings = combine(&layers)?;
    layers.into_iter().for_each(|layer| loaded.take(layer));
    for path in &mut loaded.settings.permissions.writable {
        *path = match path.strip_prefix("~") {
            Ok(rest) => env.home()?.join(rest),
            Err(_) => project_root.join(&*path),
        };
    }
    loaded.gather_servers(home.as_deref(), project_root, if trusted { shared.into() } else { json!({}) });
    Ok(loaded)
}

/// Reads `agents` again. The project's list replaces the user's.
pub fn roster(env: &Env, project_root: &Path) -> Result<Vec<Member>, Error> {
    for file in [project_config(project_root), env.config_dir()?.join("config.json")] {
        if let Some(agents) = read_checked(&file)?.get("agents") {
            return Vec::deserialize(agents).map_err(|error| Error::file(&file, error));
        }
    }
    Ok(Vec::new())
}

impl Loaded {
    fn take(&mut self, layer: Layer) {
        self.rules.extend(layer.rules());
        if let Some(mode) = layer.ceiling.filter(|mode| *mode < self.settings.permissions.mode) {
            self.settings.permissions.mode = mode;
            let file = layer.file.display();
            self.warnings.push(format!("defaultMode in {file} makes the mode `{mode}`, unless --mode gives another"));
        }
        if is_filled(&layer.content["hooks"]) {
            self.hooks.push((layer.file, layer.content["hooks"].clone()));
        }
    }

    fn gather_servers(&mut self, home: Option<&Path>, project_root: &Path, shared: Value) {
        self.mcp.push((project_root.join(PROJECT_SERVERS), shared));
        if let Some(file) = home.map(|home| home.join(".claude.json")) {
            let (personal, local) = self.or_warn(claude::personal_servers(&file, project_root));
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
