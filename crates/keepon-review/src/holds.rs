//! What keeps a diff from landing by itself.

use ignore::gitignore::{Gitignore, GitignoreBuilder};

use crate::change::{Change, Sign, file_name};
use crate::findings::{Hold, HoldKind, Policy};
use crate::scripts::scripts;

/// In any folder, since a run may start in any. A link in place of a folder counts too.
const SETTINGS: [&str; 7] = [
    ".team",
    ".team/config.json",
    ".claude",
    ".claude/settings.json",
    ".claude/settings.local.json",
    ".claude/hooks",
    ".mcp.json",
];
const SECRET_FILES: [&str; 8] = ["id_rsa", "id_ecdsa", "id_ed25519", ".netrc", ".pypirc", ".p12", ".pfx", ".env"];
/// A `.env.…` file with one of these in its name is meant to be committed.
const PLACEHOLDERS: [&str; 7] = ["example", "sample", "template", "tpl", "dist", "default", "schema"];
/// How well-known keys begin, and the fewest characters that follow.
const TOKENS: [(&str, usize); 8] = [
    ("AKIA", 16),
    ("ghp_", 36),
    ("gho_", 36),
    ("github_pat_", 60),
    ("sk-ant-", 60),
    ("sk-proj-", 60),
    ("sk_live_", 24),
    ("xoxb-", 40),
];

pub(crate) fn protected(patterns: &[String]) -> Result<Gitignore, String> {
    let mut builder = GitignoreBuilder::new("");
    for pattern in patterns {
        let plain = pattern.trim().strip_prefix('.').filter(|rest| rest.starts_with('/')).unwrap_or(pattern.trim());
        builder.add_line(None, plain).map_err(|error| error.to_string())?;
    }
    builder.build().map_err(|error| error.to_string())
}

pub(crate) fn holds(changes: &[Change], policy: &Policy) -> Vec<Hold> {
    let (hooks, protected, mut holds) = (scripts(&policy.hooks), protected(&policy.protect), Vec::new());
    // Patterns that cannot be read protect everything.
    let is_protected =
        |path: &&str| protected.as_ref().map_or(true, |all| all.matched_path_or_any_parents(path, false).is_ignore());
    for change in changes {
        let found = [
            (HoldKind::Settings, change.paths().find(|path| is_setting(path) || hooks.iter().any(|hook| hook == path))),
            (HoldKind::Secret, adds_a_secret(change).then(|| change.path())),
            (HoldKind::Huge, change.is_huge.then(|| change.path())),
            (HoldKind::Protected, change.paths().find(is_protected)),
        ];
        holds.extend(found.into_iter().filter_map(|(kind, path)| Some(Hold { kind, path: path?.into() })));
    }
    holds
}

fn is_setting(path: &str) -> bool {
    let path = format!("/{}", path.to_lowercase());
    SETTINGS.iter().any(|name| path.strip_suffix(name).is_some_and(|rest| rest.ends_with('/')))
        || path.contains("/.claude/hooks/")
}

fn adds_a_secret(change: &Change) -> bool {
    let is_newly_named = change.new_path.as_deref().is_some_and(has_a_secrets_name)
        && !change.old_path.as_deref().is_some_and(has_a_secrets_name);
    let added: Vec<_> = change.only(Sign::Added).collect();
    // Code that only names the marker has no key after it.
    let begins_a_key = |place: usize| {
        let rest = added[place].split_once("PRIVATE KEY").filter(|(before, _)| before.contains("-----BEGIN "));
        rest.is_some_and(|(_, rest)| {
            added[place + 1..].iter().take(4).chain([&rest]).any(|line| has_encoded_bytes(line))
        })
    };
    is_newly_named || (0..added.len()).any(|place| begins_a_key(place) || has_token(added[place]))
}

fn has_a_secrets_name(path: &str) -> bool {
    let name = file_name(path).to_lowercase();
    let is_source = [".js", ".ts", ".mjs", ".py", ".md"].iter().any(|end| name.ends_with(end));
    (SECRET_FILES.iter().any(|end| name.ends_with(end)) || name.starts_with(".env.") && !is_source)
        && !PLACEHOLDERS.iter().any(|word| name.contains(word))
}

fn has_encoded_bytes(line: &str) -> bool {
    line.split(|c: char| !c.is_ascii_alphanumeric() && !"+/=".contains(c)).any(|run| run.len() >= 40)
}

fn has_token(line: &str) -> bool {
    let is_token = |word: &str| {
        let rest =
            TOKENS.iter().find_map(|(start, length)| word.strip_prefix(start).filter(|rest| rest.len() >= *length));
        // A placeholder repeats a few characters.
        let is_varied = |rest: &str| rest.bytes().fold(0_u128, |seen, byte| seen | 1 << byte).count_ones() >= 10;
        rest.is_some_and(|rest| is_varied(rest) && !rest.contains("EXAMPLE"))
    };
    line.split(|c: char| !c.is_ascii_alphanumeric() && !"-_".contains(c)).any(is_token)
}
