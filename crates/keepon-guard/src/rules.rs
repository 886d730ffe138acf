//! All the rules in force.

use std::path::{Path, PathBuf};

use keepon_settings::{RuleKind, RuleText};

use crate::rule::{Rule, canonical};

#[derive(Debug, thiserror::Error)]
#[error("{origin}: the rule {rule:?} is broken: {}", fix.replace(char::is_control, " "))]
pub struct Error {
    origin: String,
    rule: String,
    fix: String,
}

#[derive(Clone, Debug, Default)]
pub struct Rules {
    rules: Vec<Rule>,
    home: PathBuf,
}

impl Rules {
    pub fn parse(texts: &[RuleText], home: &Path) -> Result<Self, Error> {
        let mut rules = Self { rules: Vec::new(), home: home.into() };
        for RuleText { kind, text, file, base } in texts {
            rules.add(*kind, text, base, &file.to_string_lossy())?;
        }
        Ok(rules)
    }

    /// The same, but a broken allow rule only earns a line, since to leave it out loses no guard.
    pub fn parse_leniently(texts: &[RuleText], home: &Path) -> Result<(Self, Vec<String>), Error> {
        let (mut rules, mut skipped) = (Self { rules: Vec::new(), home: home.into() }, Vec::new());
        for RuleText { kind, text, file, base } in texts {
            match rules.add(*kind, text, base, &file.to_string_lossy()) {
                Err(error) if *kind == RuleKind::Allow => skipped.push(format!("{error} (it is skipped)")),
                added => added?,
            }
        }
        Ok((rules, skipped))
    }

    /// Adds a rule from `approve --always`.
    pub fn allow(&mut self, rule_text: &str, project_root: &Path) -> Result<(), Error> {
        self.add(RuleKind::Allow, rule_text, project_root, "approve --always")
    }

    /// Whether every use of the tool is denied, so that the model should not be offered it.
    pub fn hides(&self, tool_name: &str) -> bool {
        let tool = canonical(tool_name);
        let searches = matches!(tool.as_str(), "grep" | "glob");
        self.of(RuleKind::Deny).any(|rule| rule.names_tool(&tool) || (searches && rule.names_tool("read")))
    }

    pub(crate) fn all(&self) -> impl Iterator<Item = &Rule> {
        self.rules.iter()
    }

    pub(crate) fn of(&self, kind: RuleKind) -> impl Iterator<Item = &Rule> {
        self.all().filter(move |rule| rule.kind == kind)
    }

    fn add(&mut self, kind: RuleKind, text: &str, base: &Path, origin: &str) -> Result<(), Error> {
        let broken = |fix| Error { origin: origin.into(), rule: text.into(), fix };
        self.rules.push(Rule::parse(kind, text, base, &self.home).map_err(broken)?);
        Ok(())
    }
}
