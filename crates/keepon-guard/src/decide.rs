//! The decision: deny rules, then plan mode, then ask rules, then allow rules and the mode.

use std::path::{Path, PathBuf};

use keepon_sandbox::Host;
use keepon_settings::{Mode, RuleKind};

use crate::files::{Access, Files};
use crate::rule::{Rule, Target, canonical};
use crate::{Disk, Rules, command};

/// A relative path is relative to the scene's `cwd`.
#[derive(Clone, Copy, Debug)]
pub enum Action<'a> {
    Read(&'a Path),
    Edit(&'a Path),
    Command {
        command: &'a str,
        unsandboxed: bool,
    },
    Fetch {
        url: &'a str,
    },
    Mcp {
        name: &'a str,
        /// As the server spells it, before it was made fit for a model.
        full_name: &'a str,
        read_only: bool,
    },
    Agent {
        name: &'a str,
    },
    /// The board, mail, schedules and the like.
    Other {
        tool: &'a str,
        changes: bool,
    },
}

/// All paths are absolute.
#[derive(Clone, Copy)]
pub struct Scene<'a> {
    pub mode: Mode,
    pub rules: &'a Rules,
    /// The project's root, or the agent's clone.
    pub workspace: &'a Path,
    /// The workspace is a clone, whose stash, branches and settings are the agent's own.
    pub own_repository: bool,
    pub cwd: &'a Path,
    pub project: &'a Path,
    pub home: &'a Path,
    /// keepon's own settings and state, and git's settings and hooks.
    pub protected: &'a [PathBuf],
    pub writable: &'a [PathBuf],
    /// What `permissions.strict` closes, and what is opened again in it. Their links are resolved.
    pub private: &'a [PathBuf],
    pub readable: &'a [PathBuf],
    /// The only hosts that may be reached.
    pub hosts: Option<&'a [Host]>,
    /// The files with uncommitted changes that the session did not make, if that is known.
    pub theirs: Option<&'a [PathBuf]>,
    pub sandbox_available: bool,
    pub disk: &'a dyn Disk,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Verdict {
    Allow,
    Ask {
        why: String,
        /// The narrowest rules that would allow it. None can when `by_rule` is set.
        always: Vec<String>,
        /// An ask rule named it, or a deny or ask rule might, so no hook may allow it.
        by_rule: bool,
    },
    /// `why` is for the model.
    Deny {
        why: String,
    },
}

pub fn decide(scene: &Scene, action: &Action) -> Verdict {
    match *action {
        Action::Read(path) => Files::new(scene).shut(Access::Read, &scene.cwd.join(path)),
        Action::Edit(path) => edit(scene, &scene.cwd.join(path)),
        Action::Command { command, unsandboxed } => command::decide(scene, command, unsandboxed),
        Action::Fetch { url } => fetch(scene, url),
        Action::Mcp { name, full_name, read_only } => {
            let names = [name, full_name].map(canonical);
            let free = if read_only { Mode::Plan } else { Mode::Bypass };
            by_name(scene, name, name, free, |rule| names.iter().any(|tool| rule.names_tool(tool)))
        }
        Action::Agent { name } => by_name(scene, &format!("the agent {name}"), "Agent", Mode::Plan, |rule| {
            rule.names_tool("agent")
                || matches!(&rule.target, Target::Agent(agent) if agent.matches(&name.to_lowercase()))
        }),
        Action::Other { tool, changes } => {
            let name = canonical(tool);
            by_name(scene, tool, tool, if changes { Mode::Ask } else { Mode::Plan }, |rule| rule.names_tool(&name))
        }
    }
}

fn edit(scene: &Scene, path: &Path) -> Verdict {
    let files = Files::new(scene);
    let shut = files.shut(Access::Edit, path);
    shut.and(match scene.mode {
        Mode::Plan => Verdict::planning(&format!("editing {}", path.display())),
        Mode::Bypass => Verdict::Allow,
        Mode::Ask | Mode::Auto => files.edit(path),
    })
}

fn fetch(scene: &Scene, url: &str) -> Verdict {
    let parsed = url::Url::parse(url).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    let Some(host) = parsed.as_ref().and_then(|url| url.host_str()).map(|host| host.trim_end_matches('.')) else {
        return Verdict::Deny {
            why: "That is not a web address. Give a whole URL that begins with https:// or http://.".into(),
        };
    };
    let port = parsed.as_ref().and_then(url::Url::port_or_known_default).unwrap_or_default();
    if scene.hosts.is_some_and(|hosts| !hosts.iter().any(|listed| listed.matches(host, port))) {
        let way = "For a server that you started, use a command. Else go on without it, or ask the user to list it.";
        return Verdict::Deny { why: format!("Refused: {host}:{port} is not in `permissions.hosts`. {way}") };
    }
    let always = format!("WebFetch(domain:{})", host.replace('*', "_"));
    by_name(scene, &format!("fetching from {host}"), &always, Mode::Auto, |rule| {
        rule.names_tool("webfetch") || matches!(&rule.target, Target::Domain(domain) if domain.matches(host))
    })
}

/// For an action that needs no question from the mode `free` on.
fn by_name(scene: &Scene, what: &str, always: &str, free: Mode, names: impl Fn(&Rule) -> bool) -> Verdict {
    let shut = Verdict::of_rules(scene.rules.all().filter(|rule| names(rule)), what);
    shut.and(match scene.mode {
        mode if mode >= free => Verdict::Allow,
        Mode::Plan => Verdict::planning(what),
        _ if scene.rules.of(RuleKind::Allow).any(names) => Verdict::Allow,
        mode => Verdict::ask(format!("{what} needs approval in {mode} mode"), always.into()),
    })
}

impl Verdict {
    pub(crate) fn ask(why: String, always: String) -> Self {
        Self::Ask { why, always: vec![always], by_rule: false }
    }

    pub(crate) fn planning(what: &str) -> Self {
        let way = "Go on with reading (read_file, grep, glob, and commands such as ls and git log), and put changes in your plan.";
        Self::Deny { why: format!("Refused: plan mode allows only reading, and so not {what}. {way}") }
    }

    /// What the deny and ask rules among these, which all name `what`, make of it.
    pub(crate) fn of_rules<'a>(rules: impl Iterator<Item = &'a Rule>, what: &str) -> Self {
        let way = "Do not try it another way. Go on without it, or tell the user what you need.";
        Self::all(rules.map(|Rule { kind, text, .. }| match kind {
            RuleKind::Allow => Self::Allow,
            RuleKind::Ask => {
                Self::Ask { why: format!("the rule {text} asks about {what}"), always: vec![], by_rule: true }
            }
            RuleKind::Deny => Self::Deny { why: format!("Refused: the user's rule {text} denies {what}. {way}") },
        }))
    }

    pub(crate) fn all(verdicts: impl IntoIterator<Item = Self>) -> Self {
        verdicts.into_iter().fold(Self::Allow, Self::and)
    }

    /// The stricter of two. Two questions become one, which gives the first reason.
    pub(crate) fn and(self, other: Self) -> Self {
        match (self, other) {
            (deny @ Self::Deny { .. }, _) | (_, deny @ Self::Deny { .. }) => deny,
            (ruled @ Self::Ask { by_rule: true, .. }, _) | (_, ruled @ Self::Ask { by_rule: true, .. }) => ruled,
            (Self::Allow, verdict) | (verdict, Self::Allow) => verdict,
            (Self::Ask { why, mut always, .. }, Self::Ask { always: mut more, .. }) => {
                more.retain(|rule| !always.contains(rule));
                always.append(&mut more);
                Self::Ask { why, always, by_rule: false }
            }
        }
    }
}
