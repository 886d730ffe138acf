//! What a decision comes to, and how several make one.

use keepon_settings::RuleKind;

use crate::rule::Rule;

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
