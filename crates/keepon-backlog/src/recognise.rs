//! Tells a list's format from its content, and hands it to that format's reader.

use jiff::Timestamp;

use crate::backlog::{Backlog, Format};
use crate::draft::UNREAD_FIELDS;
use crate::entry::{Entry, brief};
use crate::list::List;
use crate::outline::{self, Kind, Line};
use crate::{beads, checklist, github, native, ralph, spec_kit, task_master};

/// What stands around a list, and says nothing of the work.
const AROUND: &str = "tasks issues data features stories userstories meta metadata version schemaversion $schema total \
    limit offset hasmore";

#[derive(Clone, Copy, Debug, Default)]
pub struct Options<'a> {
    /// `None` goes by the content.
    pub format: Option<Format>,
    /// Which of Task Master's lists to read.
    pub tag: Option<&'a str>,
    /// For tasks that are put off until a date.
    pub now: Timestamp,
}

/// An error names the line, where there is one.
pub fn read(text: &str, options: Options) -> Result<Backlog, String> {
    let mut backlog = match options.format {
        Some(Format::Checklist | Format::SpecKit) => markdown(text, options.format)?.ok_or(NO_CHECKBOX)?,
        Some(_) => json(&List::parse(text, list_keys)?, options)?,
        None => match List::parse(text, list_keys) {
            Ok(list) => json(&list, options)?,
            Err(problem) if text.trim().is_empty() || text.trim_start().starts_with('{') => return Err(problem),
            Err(problem) => {
                let has_json = || text.lines().any(|line| line.trim_start().starts_with(['[', '{']));
                markdown(text, None)?.ok_or_else(|| if has_json() { problem } else { UNKNOWN.into() })?
            }
        },
    };
    if options.tag.is_some() && backlog.format != Format::TaskMaster {
        return Err(format!("--tag is for Task Master's lists, and this is {}", backlog.format));
    }
    backlog.remarks.tidy();
    Ok(backlog)
}

const NO_CHECKBOX: &str = "it has no line such as `- [ ] What to do`, outside of code and comments";
const UNKNOWN: &str = "it is not JSON, and has no line such as `- [ ] What to do` outside of code and comments. \
    `gh issue list` needs `--json number,title,body,state`, and `bd list` needs `--json`";

/// `None` if it lists no tasks.
fn markdown(text: &str, format: Option<Format>) -> Result<Option<Backlog>, String> {
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    let lines = outline::lines(&text);
    let is_task = |line: &Line| matches!(line.kind, Kind::Checkbox(_)) && !line.text.is_empty();
    match format {
        Some(Format::SpecKit) => spec_kit::read(&lines).map(Some),
        None if spec_kit::fits(&lines) => spec_kit::read(&lines).map(Some),
        _ if lines.iter().any(is_task) => checklist::read(&lines).map(Some),
        _ => Ok(None),
    }
}

/// An entry may have such a key too, for its parts.
fn list_keys(entry: &Entry) -> &'static [&'static str] {
    match (entry.has("subject prompt issue_type"), entry.has("title")) {
        (true, _) => &[],
        (false, true) => &["userStories", "stories", "tasks"],
        (false, false) => &["userStories", "stories", "tasks", "features", "issues", "data"],
    }
}

fn json(list: &List, options: Options) -> Result<Backlog, String> {
    let mut backlog = match options.format.unwrap_or_else(|| format_of(list)) {
        Format::Ralph => return ralph::read(list),
        Format::GitHub => github::read(list)?,
        Format::Beads => beads::read(list, options.now)?,
        Format::TaskMaster => task_master::read(list, options.tag)?,
        Format::Keepon | Format::Checklist | Format::SpecKit => native::read(list)?,
    };
    let unread = list.wrappers.iter().flat_map(|wrapper| wrapper.others(AROUND));
    unread.for_each(|(name, _)| backlog.remarks.add(UNREAD_FIELDS, brief(name, 40)));
    Ok(backlog)
}

/// keepon's own format takes `title` too and passes over other keys, so a field that another tool lacks speaks for it.
fn format_of(list: &List) -> Format {
    let sample = list.sample();
    let any_has = |keys| sample.iter().any(|entry| entry.has(keys));
    let all_have_ids = sample.iter().all(|entry| entry.has("id") || beads::is_record(entry));
    let are_issues = any_has("number") || any_has("body state") && !any_has("id");
    match () {
        () if any_has("subject") => Format::Keepon,
        () if list.wrappers.iter().any(|wrapper| wrapper.has("userStories stories")) => Format::Ralph,
        () if any_has("needs check") => Format::Keepon,
        () if any_has("passes") => Format::Ralph,
        () if are_issues && !any_has("description status dependencies dependsOn priority") => Format::GitHub,
        () if sample.iter().any(task_master::has_tags) => Format::TaskMaster,
        () if !all_have_ids || any_has("dependsOn") => Format::Keepon,
        () if any_has("issue_type") || sample.iter().any(beads::is_record) => Format::Beads,
        () if any_has("details testStrategy subtasks") && !any_has("blockedBy owner") => Format::TaskMaster,
        () => Format::Keepon,
    }
}
