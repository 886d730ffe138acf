//! The report as one HTML page. Rust computes the drawings, and the templates escape all text.

mod axis;
mod costs;
mod diffs;
mod graph;
mod prose;
mod timeline;
mod transcripts;

use std::collections::HashMap;

use askama::Template;
use keepon_store::{Db, Kind};
use keepon_text::{count, dollars, duration, line, tokens};

use self::costs::Curve;
use self::diffs::Diff;
use self::graph::Graph;
use self::prose::Piece;
use self::timeline::Timeline;
use self::transcripts::Transcripts;
use crate::records::Records;
use crate::shell::argument;
use crate::{Landed, Report, Spend};

/// A list shows this many rows, and folds the rest.
const UNFOLDED: usize = 8;
const MAX_ROWS: usize = 1000;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Store(#[from] keepon_store::Error),
    #[error("cannot write the report's page: {0}")]
    Render(#[from] askama::Error),
}

#[derive(Template)]
#[template(path = "page.html")]
struct Page {
    report: Report,
    title: String,
    project: String,
    started: String,
    models: String,
    last_word: Vec<Piece>,
    agents: usize,
    /// Those with flags come first.
    landed: Vec<Landed>,
    diffs: HashMap<String, Diff>,
    graph: Option<Graph>,
    timeline: Timeline,
    curve: Option<Curve>,
    transcripts: Transcripts,
}

/// A page that runs no script and makes no request.
pub fn html(db: &Db, session: &str) -> Result<String, Error> {
    let records = Records::read(db, session)?;
    let report = Report::of(db, &records)?;
    let mut agents = db.agents(session)?;
    // Where there are too many to show, the short-lived ones go.
    agents.sort_by_key(|agent| agent.kind.runs_an_errand());
    // A review shows as its author's wait.
    let on_the_timeline: Vec<_> = agents.iter().filter(|agent| agent.kind != Kind::Reviewer).cloned().collect();
    let project = records.session.folder.file_name().unwrap_or_default().to_string_lossy();
    let mut landed = report.landed.clone();
    landed.sort_by_key(|task| task.flags.is_empty());
    let page = Page {
        diffs: diffs::read(&records, &landed[..landed.len().min(MAX_ROWS)]),
        landed,
        title: if report.title.is_empty() {
            format!("Work on {}", line(&project, 80))
        } else {
            line(&report.title, 200)
        },
        project: line(&project, 80),
        started: jiff::ZonedDateTime::new(report.started, jiff::tz::TimeZone::system())
            .strftime("%-d %B %Y, %H:%M %Z")
            .to_string(),
        models: line(&Vec::from_iter(records.history.models.iter().map(String::as_str)).join(", "), 120),
        last_word: prose::pieces(&transcripts::excerpt(&records.history.last_word)),
        agents: agents.len(),
        graph: Graph::of(&records.tasks),
        timeline: Timeline::of(&records.history, &on_the_timeline),
        curve: Curve::of(&records.history),
        transcripts: Transcripts::read(db, &agents)?,
        report,
    };
    Ok(page.render()?)
}

/// A list as the page shows it.
struct Folded<'a, T> {
    shown: &'a [T],
    folded: &'a [T],
    left_out: usize,
}

impl Page {
    fn fold<'a, T>(&self, rows: &'a [T]) -> Folded<'a, T> {
        let kept = &rows[..rows.len().min(MAX_ROWS)];
        let (shown, folded) = kept.split_at(kept.len().min(UNFOLDED));
        Folded { shown, folded, left_out: rows.len() - kept.len() }
    }

    fn checked(&self) -> usize {
        self.report.landed.iter().filter(|task| task.checked).count()
    }

    fn flagged(&self) -> usize {
        self.landed.iter().filter(|task| !task.flags.is_empty()).count()
    }

    fn faults(&self) -> usize {
        self.report.faults.iter().map(|fault| fault.count).sum()
    }

    fn total_tokens(&self) -> String {
        tokens(self.report.usage.prompt().saturating_add(self.report.usage.output))
    }

    /// The length of a bar in percent of the longest: by cost, or by tokens where no price is known.
    fn bar(&self, spend: &Spend, all: &[Spend]) -> f64 {
        match all.first() {
            Some(most) if most.cost_usd > 0.0 => (100.0 * spend.cost_usd / most.cost_usd).round(),
            most => (100.0 * spend.tokens as f64 / most.map_or(1, |most| most.tokens.max(1)) as f64).round(),
        }
    }
}
