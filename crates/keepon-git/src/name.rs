//! Task ids, and the branch names and commit messages made of them.

use crate::error::Error;

const MAX_ID_BYTES: usize = 128;
const MAX_SUBJECT_CHARS: usize = 1000;

/// The branch that holds a task's work until it lands.
pub fn task_branch(id: &str) -> String {
    format!("keepon/{id}")
}

/// The branch for what else a task's clone held: its stash, and its other branches.
pub(crate) fn aside_branch(id: &str) -> String {
    format!("keepon-aside/{id}")
}

pub(crate) const PINS: &str = "refs/keepon/";

/// The refs that keep the person's `git gc` from deleting what a task's clone borrows: its work, and the tip.
pub(crate) fn pins(id: &str) -> [String; 2] {
    ["work", "tip"].map(|name| format!("{PINS}{id}/{name}"))
}

/// The folder of the refs by which the machines of a hub's project share commits, on the remote and here.
pub(crate) fn hub_refs(project: &str) -> String {
    format!("refs/keepon-hub/{project}/")
}

/// The remote's branch, as it was last fetched.
pub(crate) fn hub_tip(branch: &str) -> String {
    format!("refs/keepon-tips/{branch}")
}

pub(crate) fn is_commit_id(text: &str) -> bool {
    matches!(text.len(), 40 | 64) && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

/// Checks that `keepon/<id>` is a valid branch name, which cannot be a folder of another task's.
pub fn check_task_id(id: &str) -> Result<(), String> {
    let Some(fault) = fault(id) else { return Ok(()) };
    let shown: String = id.chars().take(MAX_ID_BYTES).collect();
    Err(format!("the task id {shown:?} cannot be part of a branch's name: {fault}; use letters, digits, - and _"))
}

/// Checks that git takes `name` for a branch, and for nothing else.
pub fn check_branch(name: &str) -> Result<(), String> {
    let reserved = ["HEAD", "@"].contains(&name).then(|| "git gives it another meaning".to_owned());
    let Some(fault) = reserved.or_else(|| name.split('/').find_map(fault)) else { return Ok(()) };
    Err(format!("{name:?} cannot be the name of a branch: {fault}; use letters, digits, -, _ and /"))
}

/// For a full name, which cannot then be an option, a pattern or a refspec that forces.
pub(crate) fn check_ref(name: &str) -> Result<(), Error> {
    let below = name.strip_prefix("refs/").ok_or_else(|| format!("{name:?} is not the full name of a ref"));
    below.and_then(check_branch).map_err(Error::RefName)
}

fn fault(id: &str) -> Option<String> {
    if id.is_empty() {
        return Some("it is empty".into());
    }
    if id.len() > MAX_ID_BYTES {
        return Some(format!("it is longer than {MAX_ID_BYTES} bytes"));
    }
    let letter = id.chars().find(|&c| c.is_control() || c.is_whitespace() || "/\\~^:?*[".contains(c));
    let inside = ["..", "@{"].into_iter().find(|part| id.contains(part));
    let start = ["-", "."].into_iter().find(|part| id.starts_with(part));
    let end = [".", ".lock"].into_iter().find(|part| id.ends_with(part));
    (letter.map(|c| format!("it has {c:?}")))
        .or(inside.map(|part| format!("it has {part:?}")))
        .or(start.map(|part| format!("it starts with {part:?}")))
        .or(end.map(|part| format!("it ends with {part:?}")))
}

/// The subject is folded into one line, and no line of the `paragraphs` can pass for a task's trailer.
pub fn commit_message(subject: &str, paragraphs: &[&str], id: &str) -> String {
    format!("{}Task: {id}\n", message(subject, paragraphs, id))
}

/// It has no trailer, so it is not taken for the task's own commit.
pub fn revert_message(subject: &str, commit: &str, note: Option<&str>) -> String {
    let paragraphs = [&format!("This reverts commit {commit}."), note.unwrap_or_default()];
    message(&format!("Revert \"{subject}\""), &paragraphs, commit).trim_end().to_owned() + "\n"
}

/// `id` stands in for a subject with no words.
fn message(subject: &str, paragraphs: &[&str], id: &str) -> String {
    let words = subject.split(|c: char| c.is_whitespace() || c.is_control()).filter(|word| !word.is_empty());
    let line: String = words.collect::<Vec<_>>().join(" ").chars().take(MAX_SUBJECT_CHARS).collect();
    let mut message = format!("{}\n\n", if line.is_empty() { id } else { &line });
    for paragraph in paragraphs.iter().map(|text| text.trim()).filter(|text| !text.is_empty()) {
        for line in paragraph.lines() {
            let line: String = line.chars().filter(|&c| c == '\t' || !c.is_control()).collect();
            // git takes `---` and a line of scissors for the end of a message.
            let misleads = ["task:", "---", "#"].iter().any(|start| line.to_lowercase().starts_with(start));
            message += &format!("{}{}\n", if misleads { " " } else { "" }, line.trim_end());
        }
        message += "\n";
    }
    message
}
