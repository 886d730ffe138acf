//! `keepon doctor`: all that a run needs, checked without sending a request to a model.

use std::collections::BTreeSet;
use std::fmt::Display;
use std::rc::Rc;

use keepon_git::step::{Inspect, Repo};
use keepon_host::Place;
use keepon_settings::{Loaded, Mode, Permissions, Settings, Trust};
use keepon_skills::{Library, Sources};
use keepon_store::Store;
use keepon_text::{brief, count, some_of};
use serde::Serialize;

use crate::cli::Format;
use crate::failure::Failure;
use crate::hub::Visit;
use crate::out;

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
enum Verdict {
    Ok,
    Warning,
    Error,
}

#[derive(Serialize)]
struct Finding {
    name: &'static str,
    status: Verdict,
    detail: String,
}

#[derive(Default)]
struct Findings(Vec<Finding>);

impl Findings {
    fn add(&mut self, name: &'static str, status: Verdict, detail: impl Display) {
        self.0.push(Finding { name, status, detail: detail.to_string() });
    }

    fn check(&mut self, name: &'static str, outcome: Result<String, impl Display>) {
        match outcome {
            Ok(detail) => self.add(name, Verdict::Ok, detail),
            Err(problem) => self.add(name, Verdict::Error, problem),
        }
    }

    fn list(&mut self, name: &'static str, items: impl Iterator<Item = impl Display>) {
        let items: Vec<_> = items.map(|item| item.to_string()).collect();
        if !items.is_empty() {
            self.add(name, Verdict::Ok, format!("{}: {}", items.len(), items.join(", ")));
        }
    }

    fn warn(&mut self, name: &'static str, warnings: &[String]) {
        warnings.iter().for_each(|warning| self.add(name, Verdict::Warning, warning));
    }
}

pub fn run(place: &Place, format: Format) -> Result<u8, Failure> {
    let mut found = Findings::default();
    let store = place.store().map_err(Failure::from);
    let loaded = match &store {
        Ok(store) => place.settings(store, false).map_err(Failure::from),
        Err(_) => place.settings_with(Trust::Digest(None)).map_err(Failure::from),
    };
    match &loaded {
        Ok(loaded) => check_settings(&mut found, place, loaded),
        Err(failure) => found.add("settings", Verdict::Error, &failure.message),
    }
    check_sandbox(&mut found, &loaded.as_ref().map(|loaded| loaded.settings.permissions.clone()).unwrap_or_default());
    let wrong_settings = found.0.iter().any(|finding| finding.status == Verdict::Error);
    check_machine(&mut found, place, &loaded.map(|loaded| loaded.settings).unwrap_or_default());
    let store = store.map(Rc::new);
    if let Ok(store) = &store {
        check_hub(&mut found, place, store);
    }
    found.check("store", store.and_then(|store| check_store(&store)).map_err(|failure| failure.message));

    if format.json {
        out::json(&found.0)?;
    } else {
        out::lines(found.0.iter().map(|Finding { name, status, detail }| {
            let word = match status {
                Verdict::Ok => "ok",
                Verdict::Warning => "warning",
                Verdict::Error => "ERROR",
            };
            format!("{word:<8} {name:<9} {detail}")
        }))?;
    }
    match found.0.iter().find(|finding| finding.status == Verdict::Error) {
        Some(first) => Err(Failure { status: if wrong_settings { 2 } else { 1 }, message: first.detail.clone() }),
        None => Ok(0),
    }
}

fn check_settings(found: &mut Findings, place: &Place, loaded: &Loaded) {
    let settings = &loaded.settings;
    let check = settings.team.check.as_ref().map_or("no team.check".into(), |check| format!("team.check `{check}`"));
    let (mode, agents) = (settings.permissions.mode, count(settings.agents.len(), "agent"));
    found.add("settings", Verdict::Ok, format!("mode {mode}, {agents}, {check}"));
    found.warn("settings", &loaded.warnings);

    check_setup(found, place, loaded);
    match settings.notify.url(&place.env).map(|_| settings.notify.destination()) {
        Ok(Some(destination)) => found.add("notify", Verdict::Ok, format!("posts to {destination} (not tried)")),
        Ok(None) => found.add("notify", Verdict::Ok, "no `notify.url`, so nothing is posted"),
        Err(problem) => found.add("notify", Verdict::Warning, problem),
    }

    found.check("model", check_model(place, settings, None));
    let of_agents = settings.agents.iter().filter_map(|agent| agent.model.as_ref());
    for name in settings.fallback_model.iter().chain(of_agents).collect::<BTreeSet<_>>() {
        found.check("model", check_model(place, settings, Some(name)));
    }
}

/// All that was found: what is used, and why the rest is not.
fn check_setup(found: &mut Findings, place: &Place, loaded: &Loaded) {
    found.list("files", loaded.files.iter().map(|file| file.display()));
    found.list("env", loaded.settings.variables().keys());
    found.list("plugins", loaded.plugins.iter().map(|plugin| &plugin.id));
    match place.rules(loaded) {
        Ok((_, skipped)) => {
            found.add("rules", Verdict::Ok, count(loaded.rules.len() - skipped.len(), "rule"));
            found.warn("rules", &skipped);
        }
        Err(error) => found.add("rules", Verdict::Error, error),
    }
    let (library, warnings) = place.library(loaded).unwrap_or_default();
    let (instructions, unread) =
        keepon_skills::instructions(library.sources(), &place.env.config_dir().unwrap_or_default());
    found.list("prompt", instructions.iter().map(|file| file.path.display()));
    found.list("skills", library.skills().iter().map(|skill| &skill.name));
    found.list("roles", library.roles().iter().map(|role| &role.name));
    found.warn("files", &[unread, warnings].concat());
    match keepon_host::hooks(loaded, &library) {
        Ok((hooks, warnings)) => {
            found.add("hooks", Verdict::Ok, count(hooks.count(), "hook"));
            found.warn("hooks", &warnings);
        }
        Err(error) => found.add("hooks", Verdict::Error, error),
    }
    let (servers, warnings) = place.mcp_servers(loaded);
    if !servers.is_empty() {
        let names = Vec::from_iter(servers.iter().map(|server| &*server.name)).join(", ");
        found.add(
            "mcp",
            Verdict::Ok,
            format!("{} ({names}); `keepon mcp list` tries them", count(servers.len(), "server")),
        );
    }
    found.warn("mcp", &warnings);
    found.warn("unused", &loaded.unused);
    found.warn("unused", library.unused());
    found.warn("unused", &without_counterpart(&library));
}

fn without_counterpart(library: &Library) -> Vec<String> {
    let tools = library.roles().iter().flat_map(|role| role.tools.iter().flatten());
    let tools: BTreeSet<_> = tools.map(String::as_str).filter(|tool| keepon_names::has_no_counterpart(tool)).collect();
    let tools = (!tools.is_empty()).then(|| format!("{} in the `tools` of roles", Vec::from_iter(tools).join(", ")));
    let Sources { claude, project, .. } = library.sources();
    let folders = BTreeSet::from([claude.clone(), project.join(".claude")]);
    let files = folders
        .iter()
        .flat_map(|folder| ["output-styles", "workflows", "keybindings.json"].map(|name| folder.join(name)));
    let files = files.filter(|file| file.exists()).map(|file| file.display().to_string());
    tools.into_iter().chain(files).map(|what| format!("{what}: keepon has nothing like it")).collect()
}

fn check_model(place: &Place, settings: &Settings, name: Option<&str>) -> Result<String, String> {
    let model = settings.resolve(&place.env, name).map_err(|error| error.to_string())?;
    let name = model.name();
    if model.price.is_none() && settings.limits.max_cost.is_some() {
        return Err(format!("`limits.max_cost` needs a price for {name}; set `models.\"{name}\".price`"));
    }
    let key = model.key.map_or("no key".into(), |key| format!("key from {} (not tried)", key.variable));
    let price = if model.price.is_some() { "" } else { ", no known price" };
    Ok(format!("{name}, a window of {} tokens, {key}{price}", model.context_window))
}

/// One agent works without git, so what is missing here is only a warning.
fn check_machine(found: &mut Findings, place: &Place, settings: &Settings) {
    match inspect(place, settings) {
        _ if !settings.team.worktrees => found.add("git", Verdict::Ok, "not needed: `team.worktrees` is false"),
        Ok(words) => found.add("git", Verdict::Ok, words),
        Err(error) => found.add("git", Verdict::Warning, error),
    }
}

fn check_hub(found: &mut Findings, place: &Place, store: &Rc<Store>) {
    match Visit::begin(place, store) {
        Ok(None) => {}
        Ok(Some(visit)) => {
            found.check("hub", visit.in_words().map_err(|failure| failure.message));
            found.check("remote", visit.try_the_remote().map_err(|failure| failure.message));
        }
        Err(failure) => found.add("hub", Verdict::Error, failure.message),
    }
}

fn check_sandbox(found: &mut Findings, permissions: &Permissions) {
    let support = keepon_sandbox::support();
    found.add("sandbox", if support.closes_paths() { Verdict::Ok } else { Verdict::Warning }, support);
    let limits = [
        (permissions.strict, "`strict` closes credentials".into()),
        (!permissions.network, "commands have no network".into()),
        (
            permissions.hosts.is_some(),
            format!("`hosts` lists {}", count(permissions.hosts.iter().flatten().count(), "host")),
        ),
    ];
    let limits = Vec::from_iter(limits.into_iter().filter(|(is_set, _)| *is_set).map(|(_, words)| words)).join(", ");
    match keepon_commands::unenforceable(permissions) {
        _ if limits.is_empty() => {}
        _ if permissions.mode == Mode::Bypass => {
            found.add(
                "sandbox",
                Verdict::Warning,
                "bypass mode has no sandbox, so `strict`, `network` and `hosts` bind no command",
            );
        }
        Some(why) => found.add("sandbox", Verdict::Error, why),
        None if !permissions.network && !support.tcp && keepon_sandbox::own_network().is_err() => {
            found.add("sandbox", Verdict::Warning, "`permissions.network: false` needs namespaces or Linux 6.7");
        }
        None => found.add("sandbox", Verdict::Ok, limits),
    }
}

fn inspect(place: &Place, Settings { team, .. }: &Settings) -> Result<String, keepon_git::Error> {
    let branch = keepon_git::landing_branch(&place.project, team.branch.as_deref())?;
    let repo = Repo { project: place.project.clone(), branch, settings: Default::default(), hub: None };
    let found = keepon_git::run(&repo, Inspect { has_setup: team.setup.is_some(), copy: team.copy.clone() })?;
    let supplies: Vec<_> = found.supplies.paths().map(|path| path.to_string_lossy()).collect();
    let given = if supplies.is_empty() {
        String::new()
    } else {
        format!("; checkouts get a copy of {}", some_of(&supplies, 5))
    };
    Ok(format!("tasks land on {}{given}", repo.branch))
}

fn check_store(store: &Store) -> Result<String, Failure> {
    let folder = store.folder().display();
    match store.damage().map_err(|error| Failure::failed(format!("{folder}: {error}")))?.first() {
        None => Ok(folder.to_string()),
        Some(damage) => Err(Failure::failed(format!(
            "the store in {folder} is damaged ({}). Restore it from a backup, or move it away to start afresh",
            brief(damage, 200)
        ))),
    }
}
