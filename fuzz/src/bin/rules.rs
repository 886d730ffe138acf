//! Any text as a rule and as a command, a path and an address. Commands are only judged: nothing runs.
#![no_main]

use std::path::{Component, Path, PathBuf};

use keepon_guard::{Action, Disk, Mode, RuleKind, RuleText, Rules, Scene, Verdict, decide};

const HOME: &str = "/home/a";
const PROJECT: &str = "/home/a/project";

libfuzzer_sys::fuzz_target!(|text: &str| {
    // The first line is tried as a rule, on the rest.
    let (rule, rest) = text.split_once('\n').unwrap_or((text, text));
    for kind in [RuleKind::Allow, RuleKind::Deny] {
        let Some(rules) = parse(kind, rule) else { continue };
        let path = Path::new(rest);
        for action in [command(rest), Action::Read(path), Action::Edit(path), Action::Fetch { url: rest }] {
            judge(Mode::Ask, &rules, &action);
        }
    }
    let mut rules = parse(RuleKind::Deny, "Read(.env)").unwrap();
    // What `approve --always` stores must be readable, and must allow the command.
    if let Verdict::Ask { always, by_rule: false, .. } = judge(Mode::Auto, &rules, &command(text)) {
        always.iter().for_each(|rule| rules.allow(rule, PROJECT.as_ref()).unwrap());
        assert_eq!(judge(Mode::Auto, &rules, &command(text)), Verdict::Allow, "after {always:?}");
    }
    // Nothing that follows a denied command may hide it.
    let rules = parse(RuleKind::Deny, "Bash(git push:*)").unwrap();
    assert_ne!(judge(Mode::Bypass, &rules, &command(&format!("git push\n{text}"))), Verdict::Allow);
});

fn command(command: &str) -> Action<'_> {
    Action::Command { command, unsandboxed: false }
}

fn parse(kind: RuleKind, text: &str) -> Option<Rules> {
    Rules::parse(&[RuleText { kind, text: text.into(), file: "f".into(), base: PROJECT.into() }], HOME.as_ref()).ok()
}

fn judge(mode: Mode, rules: &Rules, action: &Action) -> Verdict {
    let (project, home, disk) = (Path::new(PROJECT), Path::new(HOME), &EmptyDisk);
    let (workspace, cwd, protected, writable) = (project, project, &[], &[]);
    let sandbox_available = true;
    decide(
        &Scene {
            own_repository: false,
            mode,
            rules,
            workspace,
            cwd,
            project,
            home,
            protected,
            writable,
            private: &[],
            readable: &[],
            hosts: None,
            theirs: None,
            sandbox_available,
            disk,
        },
        action,
    )
}

struct EmptyDisk;

impl Disk for EmptyDisk {
    fn resolve(&self, path: &Path) -> PathBuf {
        path.components().fold(PathBuf::new(), |mut path, part| {
            match part {
                Component::ParentDir => drop(path.pop()),
                part => path.push(part),
            }
            path
        })
    }

    fn is_ignored(&self, _: &Path, path: &Path) -> bool {
        path.ends_with("target")
    }

    fn is_temporary(&self, path: &Path) -> bool {
        path.starts_with("/tmp")
    }

    fn exists(&self, _: &Path) -> bool {
        false
    }

    fn expand(&self, _: &Path, _: &str) -> Vec<PathBuf> {
        Vec::new()
    }
}
