//! The report for a terminal.

use keepon_jobs::printable;
use keepon_text::{shorten, some_of};
use unicode_width::UnicodeWidthStr;

use crate::words::{count, dollars, duration, line, tokens};
use crate::{Failed, Fault, Firing, Host, Landed, Open, Report, Spend, Waiting};

/// The rows of a list that the person may have to act on, and of any other.
const LONG: usize = 20;
const SHORT: usize = 5;

impl Report {
    /// Plain text that ends in a line break. Long lists are cut, and say by how much.
    pub fn text(&self) -> String {
        let flaky: Vec<_> = self.landed.iter().filter(|task| task.flaky.is_some()).collect();
        let flagged: Vec<_> = self.landed.iter().filter(|task| !task.flags.is_empty()).collect();
        let sections = [
            self.heading(),
            section("Waiting for you", &self.waiting, LONG, waiting),
            section("Failed", &self.failed, LONG, failed),
            section("Pushes and pull requests", &self.deliveries, LONG, |it| [line(&it.branch, 80), it.in_words()]),
            section("Last answers of schedules", &self.schedules, LONG, firing),
            section("Landed with flags: look with `keepon task diff ID`", &flagged, LONG, flags),
            section("Landed", &self.landed, LONG, landed),
            section("No longer on the branch", &self.dropped, SHORT, dropped),
            section("Flaky checks, which failed once and then passed on the same files", &flaky, SHORT, flake),
            section("Still open", &self.open, SHORT, open),
            section("Machines", &self.hosts, LONG, host),
            section("Cost by task", &self.cost_by_task, SHORT, spend),
            section("Cost by agent", &self.cost_by_agent, SHORT, spend),
            section("Faults survived", &self.faults, LONG, fault),
        ];
        printable(&sections.concat())
    }

    fn heading(&self) -> String {
        let (status, time, cost) = (self.status.as_str(), duration(self.elapsed_ms), dollars(self.cost_usd));
        let tasks = [(self.landed.len(), "landed"), (self.failed.len(), "failed"), (self.open.len(), "open")];
        let tasks: String = tasks.iter().filter(|tasks| tasks.0 > 0).map(|(n, word)| format!(", {n} {word}")).collect();
        let first = format!("Session {}: {status}. {time}, {cost}{tasks}", self.session);
        let lines = [first, line(&self.title, 80), line(&self.reason, 600)];
        lines.into_iter().filter(|line| !line.is_empty()).map(|line| line + "\n").collect()
    }
}

/// A heading and a table. The last cell of a row is not padded, so it may run on and hold line breaks.
fn section<T, const N: usize>(heading: &str, items: &[T], most: usize, row: fn(&T) -> [String; N]) -> String {
    if items.is_empty() {
        return String::new();
    }
    // Saying that one row is left out takes a row too.
    let most = if items.len() == most + 1 { most + 1 } else { most };
    let rows: Vec<_> = items.iter().take(most).map(row).collect();
    let width = |column: usize| rows.iter().map(|row| row[column].width()).max().unwrap_or(0);
    let mut text = format!("\n{heading}\n");
    for row in &rows {
        let padded = |(column, cell): (usize, &String)| format!("  {cell}{}", " ".repeat(width(column) - cell.width()));
        text += row.iter().enumerate().map(padded).collect::<String>().trim_end();
        text += "\n";
    }
    if items.len() > most {
        text += &format!("  … and {} more\n", items.len() - most);
    }
    text
}

fn landed(task: &Landed) -> [String; 4] {
    let paths: Vec<_> = task.files.iter().map(|file| line(&file.path, 80)).collect();
    let change =
        format!("+{} -{} in {} ({})", task.added, task.removed, some_of(&paths, SHORT), dollars(task.cost_usd));
    let details =
        (!paths.is_empty()).then_some(change).into_iter().chain(task.how_reviewed().map(|words| line(&words, 300)));
    let text: String = details.map(|detail| format!("\n    {detail}")).collect();
    [task.short_commit(), line(&task.how_checked(), 60), line(&task.id, 40), line(&task.subject, 60) + &text]
}

fn flags(task: &&Landed) -> [String; 1] {
    let mut lines: Vec<_> = task.flags.iter().take(SHORT).map(|flag| line(&flag.to_string(), 200)).collect();
    lines.extend((task.flags.len() > SHORT).then(|| format!("… and {} more", task.flags.len() - SHORT)));
    [format!("{}  {}\n    {}", task.id, line(&task.subject, 60), lines.join("\n    "))]
}

fn dropped(task: &Landed) -> [String; 3] {
    [task.short_commit(), line(&task.id, 40), line(&task.subject, 60)]
}

fn flake(task: &&Landed) -> [String; 2] {
    let output = task.flaky.as_deref().unwrap_or_default();
    [line(&task.id, 40), line(&output[output.ceil_char_boundary(output.len().saturating_sub(300))..], 300)]
}

fn failed(task: &Failed) -> [String; 1] {
    let place = task
        .machine
        .as_ref()
        .map(|machine| format!(" of {machine}, and `keepon task diff` shows it"))
        .unwrap_or_default();
    let branch = task.branch.as_ref().map(|branch| format!("\n    Its work is on the branch {branch}{place}"));
    [format!("{}  {}\n    {}{}", task.id, line(&task.subject, 60), line(&task.why, 300), branch.unwrap_or_default())]
}

fn firing(firing: &Firing) -> [String; 1] {
    let answer = shorten(firing.answer.trim(), 2000).replace('\n', "\n    ");
    [format!("{}  {}  {}\n    {answer}", firing.id, firing.when(), line(&firing.prompt, 60))]
}

fn open(task: &Open) -> [String; 2] {
    [line(&task.id, 40), format!("{} ({})", line(&task.subject, 40), line(&task.detail, 200))]
}

fn host(host: &Host) -> [String; 5] {
    [
        line(&host.machine, 40),
        line(&host.session, 40),
        host.status.as_str().into(),
        dollars(host.cost_usd),
        line(&host.reason, 200),
    ]
}

fn spend(spend: &Spend) -> [String; 3] {
    let used = format!("{}, {} tokens", count(spend.requests, "request", "requests"), tokens(spend.tokens));
    // Of another machine's task, only the cost is known.
    [line(&spend.name, 40), dollars(spend.cost_usd), if spend.requests == 0 { String::new() } else { used }]
}

fn fault(fault: &Fault) -> [String; 2] {
    [format!("{}×", fault.count), line(&fault.cause, 100)]
}

fn waiting(item: &Waiting) -> [String; 1] {
    [format!("{}\n    {}", line(&item.what, 600), item.commands.join("\n    "))]
}
