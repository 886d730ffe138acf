//! Task ids, and the branch names and commit messages made of them.

const MAX_ID_BYTES: usize = 128;
const MAX_SUBJECT_CHARS: usize = 1000;

/// The branch that holds a task's work until it lands.
pub fn task_branch(id: &str) -> String {
    format!("keepon/{id}")
}

/// Checks that `keepon/<id>` is a valid branch name, which cannot be a folder of another task's.
pub fn check_task_id(id: &str) -> Result<(), String> {
    let Some(fault) = fault(id) else { return Ok(()) };
    let shown: String = id.chars().take(MAX_ID_BYTES).collect();
    Err(format!("the task id {shown:?} cannot be part of a branch's name: {fault}; use letters, digits, - and _"))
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

/// The subject is folded into one line, so that it cannot add a trailer.
pub(crate) fn commit_message(subject: &str, id: &str) -> String {
    let words = subject.split(|c: char| c.is_whitespace() || c.is_control()).filter(|word| !word.is_empty());
    let line: String = words.collect::<Vec<_>>().join(" ").chars().take(MAX_SUBJECT_CHARS).collect();
    format!("{}\n\nTask: {id}", if line.is_empty() { id } else { &line })
}
