//! A Markdown checklist: a task for each checkbox that is not under another.

use keepon_store::NewTask;

use crate::backlog::{Backlog, Format};
use crate::draft::{Draft, labelled, paragraphs};
use crate::outline::{Kind, Line, Outline, Point, checkbox};

pub fn read(lines: &[Line]) -> Result<Backlog, String> {
    let mut outline = Outline::of(lines, |line, is_under| matches!(line.kind, Kind::Checkbox(_)) && !is_under);
    let (mut draft, counts) = (Draft::default(), outline.counts());
    let wrapped = Vec::from_iter(outline.points.iter_mut().map(Point::take_wrapped));
    for (point, wrapped) in outline.points.iter().zip(wrapped) {
        let Kind::Checkbox(mark) = point.head.kind else { continue };
        if point.head.text.is_empty() {
            draft.remarks.add("Left out, as checkboxes with no words", format!("line {}", point.head.number));
            continue;
        }
        // A heading over all of them is the list's title, and tells no task from another.
        let apart = outline.upwards(point.section).filter(|&place| counts[place] < outline.points.len());
        let mut headings = Vec::from_iter(apart.filter_map(|place| Some(outline.sections[place].heading?.text)));
        headings.reverse();
        let description = paragraphs([point.text(), labelled("Listed under", &headings.join(" > "))]);
        point.add(
            &mut draft,
            NewTask { subject: point.head.text.to_owned() + &wrapped, description, ..NewTask::default() },
            mark,
        )?;
    }
    for section in &outline.sections {
        let has_words = |line: &Line| line.kind != Kind::Blank;
        for passage in section.prose.chunk_by(|a, b| a.number + 1 == b.number && has_words(a) && has_words(b)) {
            let is_box = |line: &&Line| checkbox(line.text.trim_start_matches(['>', ' '])).is_some();
            for line in passage.iter().filter(is_box) {
                draft.remarks.add("Left out, as checkboxes in code, a comment or a quotation", line.name());
            }
            if has_words(&passage[0]) {
                draft.remarks.add("Left out, as text that is not indented under a checkbox", passage[0].name());
            }
        }
    }
    let idle =
        outline.sections.iter().zip(counts).filter_map(|(section, count)| section.heading.filter(|_| count == 0));
    idle.for_each(|heading| draft.remarks.add("Left out, as headings with no checkbox under them", heading.name()));
    Ok(draft.finish(Format::Checklist))
}
