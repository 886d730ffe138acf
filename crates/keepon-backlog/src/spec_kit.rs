//! spec-kit's `tasks.md`: numbered tasks in phases, done in their order, but for neighbours marked `[P]`.

use std::collections::HashMap;
use std::ops::RangeInclusive;
use std::sync::LazyLock;

use keepon_store::{NewTask, Status};
use regex::Regex;

use crate::backlog::{Backlog, Format};
use crate::draft::{Draft, labelled, paragraphs};
use crate::outline::{Kind, Line, Outline, Point, checkbox, is_ticked, pattern};

const ID: &str = r"T[0-9]{3,}[A-Za-z]?(?:\.[0-9]+)?";

/// The id, bold or in brackets or plain; the labels; and the rest.
static HEAD: LazyLock<Regex> = LazyLock::new(|| {
    let labels = r"(?:[\s*:]*\[(?:P|US[^\]]{0,30})\])*";
    pattern(&format!(
        r"^(?:✅|\[[ xX]\])?\s*(\*\*)?\[?({ID})\]?({labels})(\*\*)?(?:[:.]?(\*\*)?\s+(?:[-–—]\s+)?(.*)|$)"
    ))
});
static SPAN: LazyLock<Regex> = LazyLock::new(|| pattern(&format!(r"({ID})(?:\s*(?:[-–]|to|through)\s*({ID}))?")));
static WAITS: LazyLock<Regex> = LazyLock::new(|| {
    pattern(&format!(r"(?i:depends on|dependencies|blocked by|requires|after)[\s*:]+({})", id_list()))
});
static BLOCKS: LazyLock<Regex> =
    LazyLock::new(|| pattern(&format!(r"({0})\s+(blocks?|before|depends? on)\s+({0})", id_list())));
static DONE: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?i)^[-*\s]*status[\s*:]+(?:✅|\[x\]|done\b|completed?\b)"));

fn id_list() -> String {
    format!(r"{ID}(?:(?:[\s,&–-]|and|to|through)+{ID})*")
}

struct Head<'a> {
    id: &'a str,
    is_parallel: bool,
    story: String,
    subject: String,
}

fn head(text: &str) -> Option<Head<'_>> {
    let found = HEAD.captures(text)?;
    let labels: Vec<_> = found[3].split('[').filter_map(|label| Some(label.split_once(']')?.0)).collect();
    let rest = found.get(6).map_or("", |rest| rest.as_str());
    let is_still_bold = found.get(1).is_some() && found.get(4).or(found.get(5)).is_none();
    let mut subject = if is_still_bold { rest.replacen("**", "", 1) } else { rest.into() };
    let mut labels = Vec::from_iter(labels.into_iter().map(String::from));
    while let Some((label, rest)) = subject.strip_prefix('[').and_then(|text| text.split_once(']'))
        && (label == "P" || label.starts_with("US"))
        && labels.len() < 8
    {
        labels.push(label.into());
        subject = rest.trim_start().into();
    }
    let is_parallel = labels.iter().any(|label| label == "P") || subject.ends_with("[P]");
    labels.retain(|label| label != "P");
    let subject = subject.trim_end_matches("[P]").trim().into();
    Some(Head { id: found.get(2)?.as_str(), is_parallel, story: labels.join(", "), subject })
}

fn is_numbered_box(line: &Line) -> bool {
    matches!(line.kind, Kind::Checkbox(_)) && HEAD.is_match(line.text)
}

/// Early versions left the form to the model, which often gave each task a heading.
fn is_numbered_heading(line: &Line) -> bool {
    matches!(line.kind, Kind::Heading(_)) && HEAD.is_match(line.text)
}

pub fn fits(lines: &[Line]) -> bool {
    let numbered = lines.iter().filter(|line| is_numbered_box(line) || is_numbered_heading(line)).count();
    let is_plain =
        |line: &&Line| matches!(line.kind, Kind::Checkbox(_)) && line.indent() == 0 && !is_numbered_box(line);
    numbered >= 3 || numbered > lines.iter().filter(is_plain).count()
}

pub fn read(lines: &[Line]) -> Result<Backlog, String> {
    let is_task = if lines.iter().any(is_numbered_box) { is_numbered_box } else { is_numbered_heading };
    let outline = Outline::of(lines, |line, _| is_task(line));
    if outline.points.is_empty() {
        return Err("it has no line such as `- [ ] T001 What to do`".into());
    }
    let (mut draft, counts) = (Draft::default(), outline.counts());
    let contexts = contexts(&outline, &counts, &mut draft);
    let (mut before, mut together) = (Vec::new(), Vec::new());
    let mut group = None;
    for (point, head) in outline.points.iter().filter_map(|point| Some((point, head(point.head.text)?))) {
        let mut around = Vec::from_iter(outline.upwards(point.section).map(|place| contexts[place].clone()));
        around.reverse();
        let around = labelled("From the list that this task is part of", &paragraphs(around));
        let description = paragraphs([point.text(), labelled("Story", &head.story), around]);
        let subject = if head.subject.is_empty() { head.id.into() } else { head.subject };
        let task = NewTask { id: Some(head.id.into()), subject, description, ..NewTask::default() };
        point.add(&mut draft, task, mark(point))?;

        let own = head.is_parallel.then_some(point.section);
        if (own.is_none() || own != group) && !together.is_empty() {
            before = std::mem::take(&mut together);
        }
        group = own;
        // One that has ended is passed over, or what follows it would not wait for what came before it.
        if draft.tasks.last().is_some_and(|task| matches!(task.status, Status::Pending | Status::InProgress)) {
            before.iter().try_for_each(|blocker: &&str| draft.derive_link(head.id, blocker))?;
            together.push(head.id);
        }
    }
    link_as_written(&outline, &mut draft)?;
    Ok(draft.finish(Format::SpecKit))
}

/// Each section's heading and prose, which give its tasks their goal, their test and the feature's documents.
fn contexts(outline: &Outline, counts: &[usize], draft: &mut Draft) -> Vec<String> {
    let mut contexts = Vec::new();
    for (section, &count) in outline.sections.iter().zip(counts) {
        let mut kept = Vec::from_iter(section.heading.map(|heading| heading.whole));
        for line in &section.prose {
            match line.kind {
                Kind::Checkbox(_) => draft.remarks.add("Left out, as checkboxes with no id such as T001", line.name()),
                Kind::Code | Kind::Comment if checkbox(line.text).is_some() => {
                    draft.remarks.add("Left out, as checkboxes in code or a comment", line.name());
                }
                Kind::Text | Kind::Code => kept.push(line.whole),
                _ => {}
            }
        }
        let is_topmost = section.parent.is_some_and(|parent| counts[parent] > 0);
        if let Some(heading) = section.heading.filter(|_| count == 0 && is_topmost) {
            draft.remarks.add("Left out, as sections with no task", heading.name());
        }
        contexts.push(kept.join("\n"));
    }
    contexts
}

fn mark(point: &Point) -> char {
    if let Kind::Checkbox(mark) = point.head.kind {
        return mark;
    }
    let marks =
        point.body.iter().filter_map(|line| if let Kind::Checkbox(mark) = line.kind { Some(mark) } else { None });
    let marks: Vec<_> = marks.collect();
    let is_done = ["✅", "[x]", "[X]"].iter().any(|tick| point.head.text.contains(tick))
        || point.body.iter().any(|line| DONE.is_match(line.text))
        || !marks.is_empty() && marks.into_iter().all(is_ticked);
    if is_done { 'x' } else { ' ' }
}

/// Such as "depends on T012, T013" in a task, and "T008 blocks T009-T011" anywhere.
fn link_as_written(outline: &Outline, draft: &mut Draft) -> Result<(), String> {
    let ids = Vec::from_iter(draft.tasks.iter().map(|task| task.id.clone().unwrap_or_default()));
    let places: HashMap<&str, usize> = ids.iter().map(String::as_str).zip(0..).collect();
    let mut unknown = Vec::new();
    let mut spans = |list: &str| -> Vec<RangeInclusive<usize>> {
        let ends = SPAN.captures_iter(list).filter_map(|found| {
            let place = |group| places.get(found.get(group).or(found.get(1))?.as_str()).copied();
            let span = place(1).zip(place(2)).map(|(first, last)| first..=last);
            unknown.extend(span.is_none().then(|| found[0].to_owned()));
            span
        });
        ends.collect()
    };
    let mut rules = Vec::new();
    for (place, point) in outline.points.iter().enumerate() {
        for found in [&point.head].into_iter().chain(&point.body).flat_map(|line| WAITS.captures_iter(line.text)) {
            rules.push((vec![place..=place], spans(&found[1])));
        }
    }
    let prose = outline.sections.iter().flat_map(|section| &section.prose).filter(|line| line.kind == Kind::Text);
    for found in prose.flat_map(|line| BLOCKS.captures_iter(line.text)) {
        let (left, right) = (spans(&found[1]), spans(&found[3]));
        rules.push(if found[2].starts_with("depend") { (left, right) } else { (right, left) });
    }
    unknown.into_iter().for_each(|id| draft.remarks.add("Left out, as links to tasks that the file lacks", id));
    for (waiters, blockers) in rules.iter().filter(|(_, blockers)| blockers.iter().any(|span| !span.is_empty())) {
        for waiter in waiters.iter().cloned().flatten() {
            for blocker in blockers.iter().cloned().flatten() {
                // The file's order is the one that spec-kit follows, so a link against it counts for nothing.
                draft.derive_link(&ids[waiter], &ids[blocker.min(waiter)])?;
                if blocker > waiter {
                    let link = format!("{} after {}", ids[waiter], ids[blocker]);
                    draft.remarks.add("Left out, as links against the order of the file", link);
                }
            }
        }
    }
    Ok(())
}
