//! The plugins that Claude Code has installed, and where the parts of each are.

use std::collections::BTreeMap;
use std::path::{Component, Path, PathBuf};

use serde::Deserialize;
use serde_json::{Map, Value, json};

use crate::layer::{Layer, Origin};
use crate::{Env, Error, ProjectFiles, file};

type Object = Map<String, Value>;

/// What a plugin may have that keepon does not use: the manifest's key, and the usual place.
const OTHER_PARTS: [(&str, &str); 6] = [
    ("lspServers", ".lsp.json"),
    ("outputStyles", "output-styles"),
    ("monitors", "monitors"),
    ("settings", "settings.json"),
    ("userConfig", ""),
    ("bin", "bin"),
];

#[derive(Clone, Debug, Default)]
pub struct Plugin {
    /// `name@marketplace`.
    pub id: String,
    pub name: String,
    pub root: PathBuf,
    /// Where it keeps what outlasts an update.
    pub data: PathBuf,
    pub skills: Vec<PathBuf>,
    pub commands: Vec<PathBuf>,
    pub agents: Vec<PathBuf>,
    pub hooks: Vec<(PathBuf, Value)>,
    pub(crate) servers: Vec<(PathBuf, Object)>,
    /// Only a file of the project's switches it on.
    pub(crate) is_the_projects: bool,
    pub(crate) is_managed: bool,
}

#[derive(Default, Deserialize)]
#[serde(default, expecting = "an object")]
struct Register {
    plugins: BTreeMap<String, Installs>,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "a list of objects, each with an `installPath`")]
enum Installs {
    Several(Vec<Install>),
    One(Install),
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Install {
    install_path: PathBuf,
    project_path: Option<PathBuf>,
}

impl Installs {
    /// The copy that was installed for this project, else the one for all, else any.
    fn root(&self, files: ProjectFiles) -> Option<&Path> {
        let all = match self {
            Self::Several(all) => all.as_slice(),
            Self::One(one) => std::slice::from_ref(one),
        };
        let distance =
            |install: &&Install| install.project_path.as_ref().map_or(1, |path| if files.is_at(path) { 0 } else { 2 });
        all.iter().min_by_key(distance).map(|install| &*install.install_path)
    }
}

/// The plugins that the layers switch on.
pub(crate) fn enabled(
    env: &Env,
    files: ProjectFiles,
    layers: &[Layer],
    warnings: &mut Vec<String>,
    unused: &mut Vec<String>,
) -> Vec<Plugin> {
    let Ok(folder) = env.claude_dir().map(|claude| claude.join("plugins")) else { return Vec::new() };
    let register = read::<Register>(&folder.join("installed_plugins.json"));
    let installed =
        register.map_err(|error| warnings.push(format!("{error}; no plugin is used"))).unwrap_or_default().plugins;
    let entries = || layers.iter().flat_map(|layer| layer.plugins.iter().map(move |(id, is_on)| (id, (*is_on, layer))));
    let mut wanted = BTreeMap::from_iter(entries());
    wanted.retain(|_, (is_on, _)| *is_on);
    unused.extend(
        installed
            .keys()
            .filter(|id| !wanted.contains_key(id))
            .map(|id| format!("the plugin {id}: it is not switched on here")),
    );
    let mut plugins = Vec::new();
    for (id, (_, layer)) in wanted {
        let Some(root) = installed.get(id).and_then(|installs| installs.root(files)).filter(|root| root.is_dir())
        else {
            warnings.push(format!(
                "the plugin {id} in {} is not installed; install it with Claude Code",
                layer.file.display()
            ));
            continue;
        };
        let mut plugin = Plugin {
            id: id.clone(),
            root: root.into(),
            data: folder.join("data").join(id.replace(|c: char| !c.is_ascii_alphanumeric() && c != '_', "-")),
            is_the_projects: !entries().any(|(other, (is_on, by))| other == id && is_on && !by.is_the_projects()),
            is_managed: layer.origin == Origin::Managed,
            ..Plugin::default()
        };
        match plugin.find_parts(warnings, unused) {
            Ok(()) => plugins.push(plugin),
            Err(error) => warnings.push(format!("the plugin {id} is left out: {error}")),
        }
    }
    plugins
}

fn read<T: for<'a> Deserialize<'a>>(path: &Path) -> Result<T, Error> {
    file::parse(path, &file::read(path, file::MAX_SETTINGS)?)
}

impl Plugin {
    /// What its texts and commands may name.
    pub fn variables(&self) -> Vec<(String, String)> {
        let both = [("CLAUDE_PLUGIN_ROOT", &self.root), ("CLAUDE_PLUGIN_DATA", &self.data)];
        both.map(|(name, path)| (name.into(), path.to_string_lossy().into())).into()
    }

    fn find_parts(&mut self, warnings: &mut Vec<String>, unused: &mut Vec<String>) -> Result<(), Error> {
        let file = self.root.join(".claude-plugin/plugin.json");
        let manifest: Value = read(&file)?;
        self.name = manifest["name"].as_str().unwrap_or(self.id.split('@').next().unwrap_or_default()).into();
        let parts = Parts { root: &self.root.clone(), file: &file, manifest: &manifest };
        let mut warn = |error: Error| warnings.push(format!("part of the plugin {} is left out: {error}", self.id));

        // Skills add to those in the usual place. Commands and agents stand in for them.
        let usual = |name: &str| Some(parts.root.join(name)).filter(|path| path.exists());
        self.skills = usual("skills").into_iter().chain(parts.paths("skills", &mut warn)).collect();
        if self.skills.is_empty() && usual("SKILL.md").is_some() {
            self.skills.push(self.root.clone());
        }
        [self.commands, self.agents] = ["commands", "agents"].map(|key| match manifest.get(key) {
            Some(_) => parts.paths(key, &mut warn),
            None => Vec::from_iter(usual(key)),
        });
        self.hooks = parts
            .objects("hooks", "hooks/hooks.json", &mut warn)
            .into_iter()
            .map(|(file, hooks)| (file, hooks.into()))
            .collect();
        for (file, servers) in parts.objects("mcpServers", ".mcp.json", &mut warn) {
            let own =
                servers.into_iter().map(|(name, entry)| (format!("plugin_{}_{name}", self.name), self.server(entry)));
            self.servers.push((file, own.collect()));
        }
        let has =
            |(key, place): &&(&str, &str)| manifest.get(key).is_some() || (!place.is_empty() && usual(place).is_some());
        let others: Vec<_> = OTHER_PARTS.iter().filter(has).map(|(key, _)| *key).collect();
        if !others.is_empty() {
            unused.push(format!("`{}` of the plugin {}: keepon has no use for it", others.join("`, `"), self.id));
        }
        Ok(())
    }

    /// The entry with the plugin's variables filled in, and set for its program.
    fn server(&self, mut entry: Value) -> Value {
        let variables = self.variables();
        fill(&mut entry, &variables);
        if entry["command"].is_string() && entry["env"].is_null() {
            entry["env"] = json!({});
        }
        if let Some(env) = entry.get_mut("env").and_then(Value::as_object_mut) {
            env.extend(variables.into_iter().map(|(name, value)| (name, value.into())));
        }
        entry
    }
}

fn fill(value: &mut Value, variables: &[(String, String)]) {
    match value {
        Value::String(text) => {
            variables.iter().for_each(|(name, value)| *text = text.replace(&format!("${{{name}}}"), value))
        }
        Value::Array(items) => items.iter_mut().for_each(|item| fill(item, variables)),
        Value::Object(fields) => fields.values_mut().for_each(|field| fill(field, variables)),
        _ => {}
    }
}

struct Parts<'a> {
    root: &'a Path,
    file: &'a Path,
    manifest: &'a Value,
}

impl Parts<'_> {
    fn entries(&self, key: &str) -> &[Value] {
        match &self.manifest[key] {
            Value::Null => &[],
            Value::Array(entries) => entries,
            one => std::slice::from_ref(one),
        }
    }

    fn path(&self, key: &str, entry: &Value) -> Result<PathBuf, Error> {
        let is_inside =
            |path: &&Path| path.components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir));
        let path = entry
            .as_str()
            .map(Path::new)
            .filter(is_inside)
            .map(|path| self.root.join(path).components().collect::<PathBuf>());
        let wrong =
            || Error::file(self.file, format!("`{key}` has {entry}, which is no path of anything inside the plugin"));
        path.filter(|path| path.exists()).ok_or_else(wrong)
    }

    fn paths(&self, key: &str, warn: &mut impl FnMut(Error)) -> Vec<PathBuf> {
        self.entries(key).iter().filter_map(|entry| self.path(key, entry).map_err(&mut *warn).ok()).collect()
    }

    /// The objects in the `usual` file, in the files that the manifest names, and in the manifest itself. Each may
    /// stand under `key` or bare.
    fn objects(&self, key: &str, usual: &str, warn: &mut impl FnMut(Error)) -> Vec<(PathBuf, Object)> {
        let usual = self.root.join(usual);
        let mut found = vec![read(&usual).map(|object| (usual.clone(), object))];
        for entry in self.entries(key) {
            match (entry, self.path(key, entry)) {
                (Value::Object(object), _) => found.push(Ok((self.file.to_owned(), object.clone()))),
                (_, Ok(path)) if path == usual => {}
                (_, path) => found.push(path.and_then(|path| Ok((path.clone(), read(&path)?)))),
            }
        }
        let inner = |(file, object): (PathBuf, Object)| {
            (file, object.get(key).and_then(Value::as_object).cloned().unwrap_or(object))
        };
        found
            .into_iter()
            .filter_map(|found| found.map_err(&mut *warn).ok())
            .map(inner)
            .filter(|(_, object)| !object.is_empty())
            .collect()
    }
}
