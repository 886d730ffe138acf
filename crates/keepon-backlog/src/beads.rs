//! beads: `.beads/issues.jsonl`, and the output of `bd export` and of `bd list`, `ready` and `show` with `--json`.

use std::collections::{HashMap, HashSet};

use jiff::Timestamp;
use keepon_store::{NewTask, Status};

use crate::backlog::{Backlog, Format};
use crate::draft::{Draft, labelled, name, paragraphs, rank, urgency};
use crate::entry::{Entry, brief, fold, scalar};
use crate::list::List;

/// Those that are read, and then those that say nothing of the work.
const KNOWN: &str = "type id title description design acceptancecriteria notes specid externalref labels comments status \
    priority issuetype assignee closereason dependencies parent deferuntil createdat updatedat owner createdby \
    closedat startedat closedbysession contenthash sourcerepo sourcerepopath compactionlevel originalsize \
    dependencycount dependentcount commentcount dependents estimatedminutes revision";
const TEXTS: [(&str, &str); 6] = [
    ("Design", "design"),
    ("Acceptance criteria", "acceptance_criteria"),
    ("Notes", "notes"),
    ("Specification", "spec_id"),
    ("See also", "external_ref"),
    ("Labels", "labels"),
];
/// beads' priority for an issue that nobody has ranked.
const USUAL_PRIORITY: i64 = 2;
/// How far beads itself hands a parent's blockers down.
const MAX_DEPTH: usize = 50;

struct Bead {
    task: NewTask,
    created: Option<Timestamp>,
    updated: Option<Timestamp>,
    parent: Option<String>,
    /// Why beads would not offer it, whatever else gets done.
    put_off: Option<String>,
    is_marked_blocked: bool,
}

/// Whether this is a line of an export that is no issue, such as a memory or the header.
pub fn is_record(entry: &Entry) -> bool {
    !entry.has("title")
        && (entry.has("_schema") || entry.word("_type").is_ok_and(|kind| kind.as_deref() == Some("memory")))
}

pub fn read(list: &List, now: Timestamp) -> Result<Backlog, String> {
    let mut draft = Draft::default();
    let mut beads: Vec<Bead> = list.map(|entry| bead(entry, now, &mut draft))?.into_iter().flatten().collect();
    drop_older_versions(&mut beads, &mut draft);
    // The file is in the order of its ids, which are hashes.
    beads.sort_by_key(|bead| bead.created);
    let open: HashMap<String, &Bead> = (beads.iter().filter(|bead| bead.task.status != Status::Completed))
        .map(|bead| (name(&bead.task), bead))
        .collect();
    for bead in beads.iter().filter(|bead| bead.task.status != Status::Completed) {
        let id = name(&bead.task);
        let above = |bead: &Bead| open.get(bead.parent.as_ref()?).copied();
        for ancestor in std::iter::successors(above(bead), |bead| above(bead)).take(MAX_DEPTH) {
            ancestor.task.blocked_by.iter().try_for_each(|blocker| draft.derive_link(&id, blocker))?;
        }
        if let Some(parent) = above(bead) {
            draft.derive_link(&name(&parent.task), &id)?;
        }
    }
    let parents: HashSet<_> = beads.iter().filter_map(|bead| bead.parent.clone()).collect();
    let open: HashSet<String> = open.into_keys().collect();
    for Bead { mut task, put_off, is_marked_blocked, .. } in beads {
        let has_no_cause = is_marked_blocked && !task.blocked_by.iter().any(|blocker| open.contains(blocker));
        if let Some(why) = put_off.or(has_no_cause.then(|| "blocked".into())) {
            draft.put_off(&mut task, &why);
        }
        if parents.contains(&name(&task)) {
            let rest = "Its parts are tasks of their own, and come first. Do only what they have left.";
            task.description = paragraphs([task.description, rest.into()]);
        }
        let id = name(&task);
        draft.add(task).map_err(|problem| format!("{}: {problem}", brief(&id, 40)))?;
    }
    Ok(draft.finish(Format::Beads))
}

/// A merge in git can leave two lines for one issue.
fn drop_older_versions(beads: &mut Vec<Bead>, draft: &mut Draft) {
    let mut newest = HashMap::new();
    for (place, bead) in beads.iter().enumerate() {
        let kept = newest.entry(name(&bead.task)).or_insert((bead.updated, place));
        *kept = (bead.updated, place).max(*kept);
    }
    let mut places = 0..;
    beads.retain(|bead| {
        let is_newest = newest.get(&name(&bead.task)).map(|kept| kept.1) == places.next();
        if !is_newest {
            draft.remarks.add("Left out, as older lines for the same issue", name(&bead.task));
        }
        is_newest
    });
}

fn bead(entry: &Entry, now: Timestamp, draft: &mut Draft) -> Result<Option<Bead>, String> {
    if is_record(entry) {
        let key = entry.word("key")?.unwrap_or("the header".into());
        draft.remarks.add("Left out, as records that are no issues", brief(&key, 40));
        return Ok(None);
    }
    let id = entry.word("id")?.ok_or("an issue needs an `id`")?;
    let (status, kind) =
        (entry.word("status")?.unwrap_or("open".into()), entry.word("issue_type")?.unwrap_or_default());
    let (state, is_set) = (fold(&status), |key| entry.flag(key).map(|flag| flag == Some(true)));
    if state == "tombstone" {
        draft.remarks.add("Left out, as deleted", id);
        return Ok(None);
    }
    let is_machinery = ["message", "event", "agent", "role", "rig"].contains(&&*fold(&kind));
    if is_machinery || state == "pinned" || is_set("pinned")? || is_set("is_template")? || is_set("ephemeral")? {
        draft.remarks.add("Left out, as pinned notes, templates, messages or the like", id);
        return Ok(None);
    }
    draft.name_unread(entry, KNOWN);
    let mut bead = Bead {
        task: task(entry, id)?,
        created: time(entry, "created_at")?,
        updated: time(entry, "updated_at")?,
        parent: entry.word("parent")?,
        put_off: time(entry, "defer_until")?.filter(|until| *until > now).map(|until| format!("deferred to {until}")),
        is_marked_blocked: state == "blocked",
    };
    link(entry, &mut bead, draft)?;
    match state.as_str() {
        "closed" | "done" | "completed" => (bead.task.status, bead.put_off) = (Status::Completed, None),
        _ if fold(&kind) == "gate" => bead.put_off = Some("a gate".into()),
        "open" | "blocked" => {}
        "inprogress" | "hooked" => (bead.task.status, bead.put_off) = (Status::InProgress, None),
        // `deferred`, and the statuses that a project has made up.
        _ => bead.put_off = Some(status),
    }
    Ok(Some(bead))
}

fn task(entry: &Entry, id: String) -> Result<NewTask, String> {
    let mut texts = vec![entry.prose("description")?];
    for (label, key) in TEXTS {
        texts.push(labelled(label, &entry.prose(key)?));
    }
    for comment in entry.entries("comments")? {
        let author = comment.word("author")?.unwrap_or("somebody".into());
        texts.push(labelled(&format!("Comment by {author}"), &comment.prose("text")?));
    }
    let priority = |word: String| urgency(&word).map_or_else(|| rank(&word).map(|rank| USUAL_PRIORITY - rank), Ok);
    Ok(NewTask {
        id: Some(id),
        subject: entry.word("title")?.ok_or("an issue needs a `title`")?,
        description: paragraphs(texts),
        priority: entry.word("priority")?.map_or(Ok(0), priority)?,
        owner: entry.word("assignee")?,
        result: entry.word("close_reason")?,
        ..NewTask::default()
    })
}

/// An export names the other issue, and `bd show` gives all of it.
fn link(entry: &Entry, bead: &mut Bead, draft: &mut Draft) -> Result<(), String> {
    for value in entry.values("dependencies")? {
        let Ok(link) = Entry::of(value) else {
            bead.task.blocked_by.push(scalar("dependencies", value)?.trim().into());
            continue;
        };
        let other = link.word("depends_on_id")?.or(link.word("id")?).ok_or("a dependency needs a `depends_on_id`")?;
        let kind = link.word("dependency_type")?.or(link.word("type")?).unwrap_or("blocks".into());
        match fold(&kind).as_str() {
            "blocks" | "waitsfor" => bead.task.blocked_by.push(other),
            "parentchild" => bead.parent = Some(other),
            "conditionalblocks" => bead.put_off = Some(format!("only if {other} fails")),
            _ => draft.remarks.add("Left out, as kinds of link that block nothing", brief(&kind, 40)),
        }
    }
    Ok(())
}

fn time(entry: &Entry, key: &str) -> Result<Option<Timestamp>, String> {
    // Some versions wrote SQLite's times, which are in UTC and do not say so.
    let parse = |word: String| {
        let time = word.parse().or_else(|_| format!("{word}Z").parse());
        time.map_err(|_| format!("`{key}` must be a time such as 2030-01-31T09:00:00Z, not {}", brief(&word, 40)))
    };
    entry.word(key)?.map(parse).transpose()
}
