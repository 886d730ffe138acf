//! The decision: deny rules, then plan mode, then ask rules, then allow rules and the mode.

use std::path::Path;

use keepon_settings::{Mode, RuleKind};

use crate::access::Access;
use crate::files::Files;
use crate::rule::{Rule, Target, canonical};
use crate::{Action, Scene, Verdict, command};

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
