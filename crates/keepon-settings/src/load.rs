//! Lays the person's, the project's and the organisation's files over each other.

use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_json::{Map, Value, json};

use crate::check::read_checked;
use crate::error::printable;
use crate::layer::{Layer, Origin, combine};
use crate::project::PROJECT_CONFIG;
use crate::servers::Servers;
use crate::settings::GivenFile;
use crate::variables::SWITCHES;
use crate::vetting::vet;
use crate::{Ambient, Env, Error, Gated, Member, Plugin, ProjectFiles, RuleKind, RuleText, Settings, Trust, plugins};

const CLAUDE_SETTINGS: [&str; 2] = [".claude/settings.json", ".claude/settings.local.json"];

#[derive(Clone, Debug, Default)]
pub struct Loaded {
    /// The paths in `permissions.writable` and `readable` are absolute.
    pub settings: Settings,
    /// The settings files that are there.
    pub files: Vec<PathBuf>,
    pub rules: Vec<RuleText>,
    /// Each file's `hooks` object, as written.
    pub hooks: Vec<(PathBuf, Value)>,
    /// Each `mcpServers` object. A later one wins.
    pub mcp: Vec<(PathBuf, Value)>,
    pub plugins: Vec<Plugin>,
    /// The project's roles whose hooks await trust.
    pub untrusted_roles: Vec<PathBuf>,
    /// The files that switch off the hooks of the person's own roles, and those of the project's.
    pub role_hooks_off: (Option<PathBuf>, Option<PathBuf>),
    pub gated: Gated,
    /// For each start: what is broken or awaits trust, and guards that will not hold.
    pub warnings: Vec<String>,
    /// For `doctor`: all else that is not used, with the reason.
    pub unused: Vec<String>,
}

/// What counts beside the settings files of the person and the project.
#[derive(Clone, Copy, Default)]
pub struct Extras<'a> {
    /// The folder of an organisation's files.
    pub managed: Option<&'a Path>,
    /// The project's roles that have hooks, which need trust like any others.
    pub roles: &'a [(PathBuf, Value)],
    /// The file of `--settings`, which is the person's own and wins over the project's.
    pub given: Option<&'a Path>,
    /// An editor's MCP servers, as entries of `.mcp.json`.
    pub servers: Option<&'a Map<String, Value>>,
}

pub fn load(env: &Env, files: ProjectFiles, trust: Trust) -> Result<Loaded, Error> {
    load_with(env, files, trust, Extras::default())
}

pub fn load_with(env: &Env, files: ProjectFiles, trust: Trust, extras: Extras) -> Result<Loaded, Error> {
    let mut loaded = Loaded::default();
    let mut layers = read_layers(env, files, extras)?;
    let mut servers = Servers::read(env, files, extras.managed, &layers, &mut loaded.warnings);
    let vetted = vet(&mut layers, &mut servers, files, extras.roles, &trust)?;
    (loaded.gated, loaded.untrusted_roles) = (vetted.gated, vetted.untrusted_roles);
    loaded.warnings.splice(..0, vetted.warnings);

    loaded.plugins = plugins::enabled(env, files, &layers, &mut loaded.warnings, &mut loaded.unused);
    loaded.silence_hooks(&mut layers);
    loaded.settings = combine(&layers)?;
    // The person's own command must not pick up a program or a module from a project that they have only cloned.
    let asks = layers.iter().rfind(|layer| layer.has_key_command());
    let folder =
        asks.and_then(|layer| if layer.is_the_projects() { Some(files.checkout.into()) } else { env.home().ok() });
    loaded.settings.ambient =
        Ambient { folder, cloud_awaits_trust: vetted.cloud_awaits_trust, ..ambient(env, &layers) };
    let given = layers.iter().rfind(|layer| Some(&*layer.file) == extras.given);
    loaded.settings.given =
        given.map(|layer| GivenFile { path: layer.file.clone(), has_agents: layer.content.get("agents").is_some() });
    servers.of_the_editor = extras.servers.cloned().unwrap_or_default();
    loaded.mcp = servers.in_use(&loaded.plugins, &layers, &mut loaded.unused, &mut loaded.warnings);
    let only_managed = layers.iter().find(|layer| layer.origin == Origin::Managed && layer.curbs.only_managed_rules);
    let only_managed = only_managed.map(|layer| layer.file.clone());
    layers.into_iter().for_each(|layer| loaded.take(layer, only_managed.as_deref()));
    loaded.sift_variables();
    let permissions = &mut loaded.settings.permissions;
    for path in permissions.writable.iter_mut().chain(&mut permissions.readable) {
        *path = match path.strip_prefix("~") {
            Ok(rest) => env.home()?.join(rest),
            Err(_) => files.checkout.join(&*path),
        };
    }
    loaded.warnings.iter_mut().chain(&mut loaded.unused).for_each(|line| *line = printable(line));
    Ok(loaded)
}

/// A later one wins.
fn read_layers(env: &Env, files: ProjectFiles, extras: Extras) -> Result<Vec<Layer>, Error> {
    let config = env.config_dir()?;
    let mut layers = vec![Layer::own(Origin::Personal, &config, config.join("config.json"))?];
    if let Ok(folder) = env.claude_dir() {
        layers.push(Layer::claude(Origin::Personal, &folder, folder.join("settings.json"))?);
    }
    layers.push(Layer::own(Origin::Project, files.checkout, files.find(PROJECT_CONFIG))?);
    let top = CLAUDE_SETTINGS.map(|name| (Origin::Project, files.checkout, files.find(name)));
    let below = CLAUDE_SETTINGS.map(|name| (Origin::Folder, files.start, files.start.join(name)));
    for (origin, base, file) in top.into_iter().chain(below.into_iter().filter(|_| files.start != files.checkout)) {
        // In the home folder, the project's file is the personal one.
        if layers.iter().all(|layer| layer.file != file) {
            layers.push(Layer::claude(origin, base, file)?);
        }
    }
    if let Some(file) = extras.given {
        file.metadata()
            .map_err(|cause| Error::file(file, format!("cannot be read: {cause}. Give --settings a file")))?;
        layers.push(Layer::own(Origin::Personal, files.checkout, file.into())?);
    }
    if let Some(folder) = extras.managed {
        let parts = folder.join("managed-settings.d").read_dir().into_iter().flatten().flatten();
        let is_shown = |part: &std::fs::DirEntry| !part.file_name().as_encoded_bytes().starts_with(b".");
        let mut parts: Vec<_> = parts.filter(is_shown).map(|part| part.path()).collect();
        parts.retain(|part| part.extension().is_some_and(|extension| extension == "json"));
        parts.sort();
        for file in [folder.join("managed-settings.json")].into_iter().chain(parts) {
            layers.push(Layer::claude(Origin::Managed, files.checkout, file)?);
        }
    }
    Ok(layers)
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
    /// A file switches off the hooks of its own rank and below: a project's cannot reach the person's guards.
    fn silence_hooks(&mut self, layers: &mut [Layer]) {
        let rank = |layer: &Layer| match layer.origin {
            Origin::Project | Origin::Folder => 0,
            Origin::Personal => 1,
            Origin::Managed => 2,
        };
        let reach = |layer: &Layer| match layer.curbs.hooks_off {
            Some(true) => Some(rank(layer)),
            _ => (layer.origin == Origin::Managed && layer.curbs.only_managed_hooks).then_some(1),
        };
        let strongest = layers.iter().filter_map(|layer| Some((reach(layer)?, layer.file.clone()))).max();
        let Some((reach, by)) = strongest else { return };
        let mut off = Vec::new();
        for layer in layers.iter_mut().filter(|layer| layer.curbs.hooks_off.is_some() && rank(layer) <= reach) {
            off.extend(is_filled(&layer.content["hooks"]).then(|| layer.file.clone()));
            layer.content["hooks"] = json!({});
        }
        for plugin in self.plugins.iter_mut().filter(|plugin| reach > 0 || plugin.is_the_projects) {
            if !(plugin.is_managed && reach < 2) {
                off.extend(plugin.hooks.drain(..).map(|(file, _)| file));
            }
        }
        self.unused.extend(
            off.iter().map(|file| format!("the hooks in {}: {} switches them off", file.display(), by.display())),
        );
        self.role_hooks_off = ((reach > 0).then(|| by.clone()), Some(by));
    }

    fn take(&mut self, layer: Layer, only_managed_rules: Option<&Path>) {
        let (file, permissions) = (layer.file.display(), &mut self.settings.permissions);
        self.files.extend(layer.file.exists().then(|| layer.file.clone()));
        for rule in layer.rules() {
            match only_managed_rules.filter(|_| rule.kind == RuleKind::Allow && layer.origin != Origin::Managed) {
                Some(by) => {
                    self.unused.push(format!("the rule {} in {file}: only {} may allow", rule.text, by.display()))
                }
                None => self.rules.push(rule),
            }
        }
        if let Some(mode) = layer.curbs.mode.filter(|mode| *mode < permissions.mode) {
            permissions.mode = mode;
            self.warnings.push(format!("defaultMode in {file} makes the mode `{mode}`, unless --mode gives another"));
        } else if layer.curbs.mode.is_some_and(|mode| mode > permissions.mode) {
            self.unused.push(format!("`defaultMode` in {file}: it can only make keepon's mode stricter"));
        }
        if layer.curbs.no_bypass {
            self.settings.bypass_closed_by = Some(layer.file.clone());
        }
        if !layer.leftovers.guards.is_empty() {
            let keys = layer.leftovers.guards.join("`, `");
            self.warnings.push(format!("`{keys}` in {file} will not hold: keepon does not enforce it"));
        }
        if !layer.leftovers.others.is_empty() {
            self.unused
                .push(format!("`{}` in {file}: keepon has no such setting", layer.leftovers.others.join("`, `")));
        }
        if is_filled(&layer.content["hooks"]) {
            self.hooks.push((layer.file, layer.content["hooks"].clone()));
        }
    }

    fn sift_variables(&mut self) {
        let keys = self.settings.key_variables();
        self.settings.env.retain(|name, value| {
            let is_usable = !name.is_empty() && !name.contains(['=', '\0']) && !value.contains('\0');
            if !is_usable {
                self.warnings.push(format!("{name:?} in `env` is skipped: no variable can have that name or value"));
            } else if keys.contains(name) {
                self.unused.push(format!("{name} in `env`, for commands: they never get a provider's key"));
            } else if name.to_ascii_uppercase().ends_with("_PROXY") {
                self.unused.push(format!("{name} in `env`, for keepon's own requests: export it where keepon starts"));
            }
            is_usable
        });
    }
}

/// A later file wins.
fn ambient(env: &Env, layers: &[Layer]) -> Ambient {
    let accesses = || layers.iter().map(|layer| &layer.access);
    let variables = accesses().flat_map(|access| access.variables.clone()).collect();
    let env = env.with(&variables);
    Ambient {
        api_key_helper: accesses().rev().find_map(|access| access.api_key_helper.clone()),
        aws_credential_export: accesses().rev().find_map(|access| access.aws_credential_export.clone()),
        bedrock_is_on: SWITCHES.iter().any(|(switch, cloud)| *cloud == Some("bedrock") && env.is_on(switch)),
        variables,
        ..Ambient::default()
    }
}

fn is_filled(object: &Value) -> bool {
    object.as_object().is_some_and(|object| !object.is_empty())
}
