//! A Markdown file as sections, and the tasks in them.
//!
//! The parser says where headings, code and comments are. Checkboxes are found by the line, since people indent and
//! number them in ways that CommonMark does not take for a list.

use std::ops::Range;
use std::sync::LazyLock;

use keepon_store::{NewTask, Status};
use pulldown_cmark::{CodeBlockKind, Event, Parser, Tag};
use regex::Regex;

use crate::draft::Draft;
use crate::entry::brief;

/// A shorter line was ended on purpose.
const SHORTEST_WRAPPED: usize = 50;

pub fn pattern(source: &str) -> Regex {
    Regex::new(source).expect("the pattern is a constant, and tested")
}

/// A bullet or a number, and a box; or a box alone. What follows is not the rest of a link.
static CHECKBOX: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"^(?:(?:[-*+•–]|[0-9]{1,9}[.)])\s*\[\s*([xX✓✔✅/~?!>*-]?)\x{FE0F}?\s*\]|\[([ xX])\])(?:\s|$|([^(\[:,]))")
});

#[derive(Clone, Copy)]
pub struct Line<'a> {
    pub number: usize,
    pub whole: &'a str,
    /// Without the indentation, and a heading's or a checkbox's marks.
    pub text: &'a str,
    pub kind: Kind,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Heading(usize),
    /// With what is in the box; a space if nothing is.
    Checkbox(char),
    Text,
    Code,
    /// Also the front matter.
    Comment,
    /// An empty line, a rule, or the line under a heading.
    Blank,
}

impl Line<'_> {
    pub fn indent(&self) -> usize {
        let spaces = self.whole.chars().take_while(|c| c.is_whitespace());
        spaces.fold(0, |width, c| if c == '\t' { width / 4 * 4 + 4 } else { width + 1 })
    }

    /// What a remark calls it.
    pub fn name(&self) -> String {
        format!("line {} \"{}\"", self.number, brief(self.text, 40))
    }
}

pub fn lines(text: &str) -> Vec<Line<'_>> {
    let (mut blocks, mut start) = (blocks(text).into_iter().peekable(), 0);
    let mut lines = Vec::new();
    for (whole, number) in text.split('\n').zip(1..) {
        let (first, end) = (start + whole.len() - whole.trim_start().len(), start + whole.len());
        while blocks.next_if(|(range, _)| range.end <= first).is_some() {}
        let block = blocks.peek().filter(|(range, _)| range.start <= first);
        let (whole, text) = (whole.trim_end(), whole.trim());
        let (kind, text) = match block {
            _ if text.is_empty() => (Kind::Blank, text),
            Some((_, kind @ (Kind::Code | Kind::Comment | Kind::Blank))) => (*kind, text),
            _ if let Some((mark, rest)) = checkbox(text) => (Kind::Checkbox(mark), rest),
            Some((range, kind)) if range.start >= start => (*kind, text.trim_matches('#').trim()),
            Some(_) if text.chars().all(|c| c == '=' || c == '-') => (Kind::Blank, text),
            _ => (Kind::Text, text),
        };
        lines.push(Line { number, whole, text, kind });
        start = end + 1;
    }
    lines
}

/// In order, and none inside another.
fn blocks(text: &str) -> Vec<(Range<usize>, Kind)> {
    let front = text.strip_prefix("---\n").and_then(|rest| Some(&rest[..rest.find("\n---\n")?]));
    let front = front.filter(|front| front.lines().all(|line| checkbox(line.trim()).is_none()));
    let skipped = front.map_or(0, |front| front.len() + "---\n\n---\n".len());
    let found = Parser::new(&text[skipped..]).into_offset_iter().filter_map(|(event, range)| {
        let range = range.start + skipped..range.end + skipped;
        let kind = match event {
            Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(_))) => Kind::Code,
            Event::Start(Tag::HtmlBlock) if text[range.clone()].trim_start().starts_with("<!--") => Kind::Comment,
            Event::Start(Tag::Heading { level, .. }) => Kind::Heading(level as usize),
            Event::Rule => Kind::Blank,
            _ => return None,
        };
        Some((range, kind))
    });
    [(0..skipped, Kind::Comment)].into_iter().chain(found).collect()
}

/// The mark in the box that `text` starts with, and what follows it.
pub fn checkbox(text: &str) -> Option<(char, &str)> {
    let found = CHECKBOX.captures(text)?;
    let mark = found.get(1).or(found.get(2))?.as_str().chars().next().unwrap_or(' ');
    Some((mark, text[found.get(3).map_or(found.get(0)?.end(), |first| first.start())..].trim()))
}

pub fn is_ticked(mark: char) -> bool {
    "xX✓✔✅".contains(mark)
}

#[derive(Default)]
pub struct Section<'a> {
    /// The file's start has none.
    pub heading: Option<Line<'a>>,
    pub parent: Option<usize>,
    /// All that belongs to no task.
    pub prose: Vec<Line<'a>>,
}

/// The line that names a task, and the lines under it.
pub struct Point<'a> {
    pub head: Line<'a>,
    pub body: Vec<Line<'a>>,
    pub section: usize,
}

pub struct Outline<'a> {
    pub sections: Vec<Section<'a>>,
    pub points: Vec<Point<'a>>,
}

impl<'a> Outline<'a> {
    /// `is_task` is asked of each line, and told whether it stands under a task already.
    pub fn of(lines: &[Line<'a>], is_task: impl Fn(&Line, bool) -> bool) -> Self {
        let mut outline = Self { sections: vec![Section::default()], points: Vec::new() };
        let mut is_open = false;
        for line in lines {
            let section = outline.sections.len() - 1;
            let under = outline.points.last_mut().filter(|point| is_open && point.holds(line));
            is_open = true;
            match (under, line.kind) {
                (under, _) if is_task(line, under.is_some()) => {
                    outline.points.push(Point { head: *line, body: Vec::new(), section });
                }
                (Some(point), _) => point.body.push(*line),
                (None, Kind::Heading(level)) => {
                    let is_above = |&place: &usize| match outline.sections[place].heading {
                        Some(Line { kind: Kind::Heading(other), .. }) => other < level,
                        _ => true,
                    };
                    let parent = outline.upwards(section).find(is_above);
                    outline.sections.push(Section { heading: Some(*line), parent, prose: Vec::new() });
                    is_open = false;
                }
                (None, _) => {
                    outline.sections[section].prose.push(*line);
                    is_open = false;
                }
            }
        }
        outline
    }

    /// A section, and those that it is in.
    pub fn upwards(&self, section: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(Some(section), |&place| self.sections[place].parent)
    }

    /// For each section, how many tasks are in it or below it.
    pub fn counts(&self) -> Vec<usize> {
        let mut counts = vec![0; self.sections.len()];
        self.points.iter().flat_map(|point| self.upwards(point.section)).for_each(|place| counts[place] += 1);
        counts
    }
}

impl Point<'_> {
    fn holds(&self, line: &Line) -> bool {
        match (self.head.kind, line.kind) {
            (Kind::Heading(own), Kind::Heading(other)) => other > own,
            (Kind::Heading(_), _) => true,
            _ if line.whole.is_empty() => true,
            // One space more is a slip, and no nesting.
            (_, Kind::Checkbox(_)) => line.indent() > self.head.indent() + 1,
            _ => line.indent() > self.head.indent(),
        }
    }

    /// The rest of a sentence that an editor has wrapped, which is then no longer among the lines under it.
    pub fn take_wrapped(&mut self) -> String {
        let goes_on = |(line, next): &(&Line, &Line)| {
            let is_cut = line.text.len() >= SHORTEST_WRAPPED && !line.text.ends_with(['.', '!', '?', ':']);
            is_cut && next.kind == Kind::Text && next.text.starts_with(|c: char| c.is_lowercase() || "(`".contains(c))
        };
        let count = [&self.head].into_iter().chain(&self.body).zip(&self.body).take_while(goes_on).count();
        self.body.drain(..count).flat_map(|line| [" ", line.text]).collect()
    }

    /// The lines under it, moved to the margin. Each step of indentation is two spaces, but in code.
    pub fn text(&self) -> String {
        let (mut steps, mut margin) = (Vec::<usize>::new(), 0);
        let write = |line: &Line| {
            if line.whole.is_empty() {
                return String::new();
            }
            if line.kind != Kind::Code || steps.is_empty() {
                steps.truncate(steps.partition_point(|&step| step < line.indent()));
                steps.push(line.indent());
                margin = line.indent();
            }
            let start = "  ".repeat(steps.len() - 1) + &" ".repeat(line.indent().saturating_sub(margin));
            match line.kind {
                Kind::Checkbox(mark) => {
                    format!("{start}- [{}] {}", if is_ticked(mark) { 'x' } else { mark }, line.text)
                }
                _ => start + line.whole.trim_start(),
            }
        };
        Vec::from_iter(self.body.iter().map(write)).join("\n").trim_matches('\n').into()
    }

    /// Adds `task` with the status that `mark` stands for.
    pub fn add(&self, draft: &mut Draft, mut task: NewTask, mark: char) -> Result<(), String> {
        let is_struck = task.subject.len() > 2 && task.subject.starts_with('~') && task.subject.ends_with('~');
        match mark {
            _ if is_ticked(mark) => task.status = Status::Completed,
            _ if mark == '-' || is_struck => task.status = Status::Cancelled,
            '/' => task.status = Status::InProgress,
            ' ' => {}
            _ => draft.put_off(&mut task, &format!("[{mark}]")),
        }
        if task.status == Status::Completed && self.body.iter().any(|line| line.kind == Kind::Checkbox(' ')) {
            draft.remarks.add("Completed as ticked, though a step under it is not", self.head.name());
        }
        draft.add(task).map_err(|problem| format!("line {}: {problem}", self.head.number))
    }
}
