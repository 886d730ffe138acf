//! The configured hooks, and which of them an event sets off.

use std::collections::HashSet;
use std::time::Duration;

use regex::Regex;

use crate::Event;

/// A command to run with the payload on its standard input and `CLAUDE_PROJECT_DIR` set.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Hook {
    pub argv: Vec<String>,
    pub timeout: Duration,
    /// `if`: a permission rule that the tool call has to match.
    pub condition: Option<String>,
    /// `async`: nothing waits for it, and its answer decides nothing.
    pub background: bool,
    /// `"onFailure": "block"`.
    pub must_succeed: bool,
    /// It has `args`, so no shell fills in its variables.
    pub is_exec: bool,
    /// Those of its plugin.
    pub variables: Vec<(String, String)>,
}

/// Fills in `${NAME}` for these variables, in one pass.
pub fn fill(word: &str, variables: &[(String, String)]) -> String {
    let mut pieces = word.split("${");
    let first = pieces.next().unwrap_or_default().to_owned();
    pieces.fold(first, |text, piece| {
        let value = |(name, rest)| variables.iter().find(|(own, _)| own == name).map(|(_, value)| (&**value, rest));
        let (value, rest) = piece.split_once('}').and_then(value).unwrap_or(("${", piece));
        text + value + rest
    })
}

/// The hooks of all settings files, in their order.
#[derive(Debug, Clone, Default)]
pub struct Hooks {
    pub(crate) groups: Vec<Group>,
}

#[derive(Debug, Clone)]
pub(crate) struct Group {
    pub event: Event,
    pub matcher: Matcher,
    pub hooks: Vec<Hook>,
    /// They run only for agents with this role.
    pub role: Option<String>,
}

impl Hooks {
    pub fn has(&self, event: Event) -> bool {
        self.groups.iter().any(|group| group.event == event && !group.hooks.is_empty())
    }

    pub fn count(&self) -> usize {
        self.groups.iter().map(|group| group.hooks.len()).sum()
    }

    /// The hooks to run for an agent with this role, each once. `subject` has the names that a matcher may match: a tool's in Claude Code and
    /// here, a session's source, a subagent's role or a notification's type.
    pub fn matching(&self, event: Event, subject: &[&str], role: &str) -> Vec<Hook> {
        let former_name = subject.contains(&"Agent").then_some("Task");
        let names: Vec<_> = subject.iter().copied().chain(former_name).collect();
        let groups = self.groups.iter().filter(|group| group.event == event && group.matcher.matches(&names));
        let groups = groups.filter(|group| group.role.as_ref().is_none_or(|own| own == role));
        let mut seen = HashSet::new();
        let hooks = groups.flat_map(|group| &group.hooks);
        hooks
            .filter(|hook| {
                seen.insert((&hook.argv, &hook.condition, hook.background, hook.must_succeed, &hook.variables))
            })
            .cloned()
            .collect()
    }
}

#[derive(Debug, Clone)]
pub(crate) enum Matcher {
    All,
    Names(Vec<String>),
    Pattern(Regex),
}

impl Matcher {
    pub fn new(text: &str) -> Result<Self, regex::Error> {
        let text = text.trim();
        if matches!(text, "" | "*") {
            Ok(Self::All)
        } else if text.chars().all(|c| c.is_ascii_alphanumeric() || "_- ,|".contains(c)) {
            Ok(Self::Names(text.split([',', '|']).map(|name| name.trim().to_owned()).collect()))
        } else {
            Regex::new(text).map(Self::Pattern)
        }
    }

    fn matches(&self, subject: &[&str]) -> bool {
        match self {
            Self::All => true,
            Self::Names(names) => names.iter().any(|name| subject.iter().any(|one| one.eq_ignore_ascii_case(name))),
            Self::Pattern(pattern) => subject.iter().any(|name| pattern.is_match(name)),
        }
    }
}
