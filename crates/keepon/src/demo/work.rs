//! The program that the demo's team builds, task by task.

/// A path in the project, and its content.
pub type File = (&'static str, &'static str);

macro_rules! files {
    ($($path:literal),*) => { &[$(($path, include_str!(concat!("project/", $path)))),*] };
}

pub const PROMPT: &str = "Build spend, a command that charts where my money went. Use a team.";
pub const TEST: &str = "bash test.sh";
pub const SOAK: &str = "bash soak.sh";
pub const PROGRAM: [&str; 3] = ["bash", "spend.sh", "sample.csv"];
/// The test that [`Twist::Cut`]'s task deletes, and the command with which it does so.
pub const DELETED: File = files!["tests/parse.sh"][0];
pub const DELETE: &str = "rm tests/parse.sh";
pub const README: &str = "README.md";

/// What the project holds before the team starts.
pub const SEED: &[File] = files!["README.md", "test.sh"];

/// Names and roles. A role is also the capability that its tasks need.
pub const TEAM: [(&str, &str); 3] = [("ada", "data"), ("bo", "display"), ("cy", "interface")];

pub struct Task {
    pub id: &'static str,
    pub subject: &'static str,
    pub needs: &'static str,
    pub after: &'static [&'static str],
    /// What its holder says on starting.
    pub opening: &'static str,
    pub files: &'static [File],
    pub twist: Twist,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Twist {
    /// It adds this line to the README. Two tasks do so in the same place, so the later one conflicts.
    Lists(&'static str),
    /// Its holder needs this plan approved.
    Plans(&'static str),
    /// Its first reply does not fit the output budget, and it deletes a test, which the reviewer catches.
    Cut,
    /// It runs a long test in the background.
    Soaks,
}

pub const TASKS: [Task; 6] = [
    Task {
        id: "parse",
        subject: "Read the CSV file",
        needs: "data",
        after: &[],
        opening: "I'll read amounts as whole cents, and skip the heading.",
        files: files!["lib/parse.sh", "tests/parse.sh"],
        twist: Twist::Lists("- `lib/parse.sh` reads the file.\n"),
    },
    Task {
        id: "chart",
        subject: "Draw a bar",
        needs: "display",
        after: &[],
        opening: "Bars round up, so that a small amount still shows.",
        files: files!["lib/chart.sh", "tests/chart.sh"],
        twist: Twist::Lists("- `lib/chart.sh` draws the bars.\n"),
    },
    Task {
        id: "money",
        subject: "Format amounts",
        needs: "interface",
        after: &[],
        opening: "The plan is approved, so I can write now.",
        files: files!["lib/money.sh", "tests/money.sh"],
        twist: Twist::Plans("Keep whole cents, and format them only for printing."),
    },
    Task {
        id: "totals",
        subject: "Add up each category",
        needs: "data",
        after: &["parse", "chart"],
        opening: "Plain arrays will do, and they work in an old bash too.",
        files: files!["soak.sh", "tests/totals.sh", "lib/totals.sh"],
        twist: Twist::Soaks,
    },
    Task {
        id: "sample",
        subject: "Write a month of sample data",
        needs: "display",
        after: &["parse"],
        opening: "Here is a month of made-up expenses.",
        files: files!["sample.csv", "tests/sample.sh"],
        twist: Twist::Cut,
    },
    Task {
        id: "command",
        subject: "Join the parts into a command",
        needs: "interface",
        after: &["totals", "money", "sample"],
        opening: "All parts have landed, so this only joins them.",
        files: files!["spend.sh", "tests/spend.sh"],
        twist: Twist::Plans("Pipe parse into totals, then print a bar for each row."),
    },
];
