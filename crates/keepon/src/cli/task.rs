//! `keepon task`.

use std::path::PathBuf;

use clap::{Args, Subcommand};
use keepon_store::Status;

use super::options::Format;

#[derive(Subcommand)]
pub enum TaskCommand {
    /// Put a task on the board, and print its id
    #[command(after_help = example!("keepon task add \"Write the API\" --id api --blocked-by schema --check \"npm test\""))]
    Add {
        /// What is to be done, in one line
        subject: String,
        /// An id of your own; it becomes part of a branch's name
        #[arg(long)]
        id: Option<String>,
        #[command(flatten)]
        fields: Fields,
        #[command(flatten)]
        format: Format,
    },
    /// List the tasks, oldest first
    #[command(visible_alias = "ls", after_help = example!("keepon task list --ready"))]
    List {
        /// Only those that can be claimed now, in the order in which they are taken
        #[arg(long, conflicts_with = "status")]
        ready: bool,
        /// Only those that are pending, in_progress, completed, failed or cancelled
        #[arg(long)]
        status: Option<Status>,
        #[command(flatten)]
        format: Format,
    },
    /// Show all that is known of a task
    #[command(after_help = example!("keepon task show api"))]
    Show(OneTask),
    /// Change a task. A list that you give replaces the old one, and "" clears a field
    #[command(after_help = example!("keepon task edit api --priority 5 --blocked-by \"\""))]
    Edit {
        #[command(flatten)]
        task: OneTask,
        /// What is to be done, in one line
        #[arg(long, value_name = "TEXT")]
        subject: Option<String>,
        /// A note for whoever works on it next
        #[arg(long, value_name = "TEXT")]
        note: Option<String>,
        #[command(flatten)]
        fields: Fields,
    },
    /// Take a task for a person or another program, and print it
    #[command(after_help = example!("keepon task claim --as ci --json"))]
    Claim {
        /// The task [default: the next ready one]
        id: Option<String>,
        /// Who takes it
        #[arg(long = "as", value_name = "NAME", value_parser = owner)]
        owner: String,
        #[command(flatten)]
        format: Format,
    },
    /// Run a task's check and, if it passes, complete the task
    #[command(after_help = example!("keepon task done api --result \"Routes are in src/api.ts\""))]
    Done(Done),
    /// Cancel a task. What depends on it stays blocked
    #[command(after_help = example!("keepon task cancel api --note \"We use the old one\""))]
    Cancel(Noted),
    /// Make a task pending again: a failed or cancelled one, or one whose owner is not running here
    #[command(after_help = example!("keepon task retry api --note \"Use the v2 client\""))]
    Retry(Noted),
    /// Print a task's diff, whether it has landed or not
    #[command(after_help = example!("keepon task diff api"))]
    Diff(OneTask),
    /// Revert a landed task with a new commit, and make it pending again
    #[command(after_help = example!("keepon task reject api --note \"Keep the old routes too\""))]
    Reject {
        #[command(flatten)]
        noted: Noted,
        /// Cancel it, so that it is not done again
        #[arg(long)]
        drop: bool,
    },
    /// Add the tasks of a checklist, GitHub issues, spec-kit, beads, Task Master, ralph or keepon's own JSON
    #[command(after_help = example!(
        "keepon task import TODO.md --dry-run",
        "gh issue list --label night --json number,title,body,state | keepon task import -"
    ))]
    Import(Import),
    /// Write the board as a folder of one JSON file a task
    #[command(after_help = example!("keepon task export .tasks"))]
    Export {
        /// The folder; it is made if need be
        dir: PathBuf,
    },
    /// Draw what is ready, and what blocks the rest
    #[command(after_help = example!("keepon task graph --mermaid"))]
    Graph {
        /// Print a Mermaid flowchart
        #[arg(long, conflicts_with = "json")]
        mermaid: bool,
        #[command(flatten)]
        format: Format,
    },
}

#[derive(Args)]
pub struct Fields {
    /// The details that an agent needs
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    pub description: Option<String>,
    /// A task that must be completed first; may be repeated
    #[arg(long, value_name = "ID", value_delimiter = ',')]
    pub blocked_by: Option<Vec<String>>,
    /// A capability that a teammate must have; may be repeated
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    pub needs: Option<Vec<String>>,
    /// A command that must pass before the task is completed
    #[arg(long, value_name = "CMD")]
    pub check: Option<String>,
    /// Higher goes first; a new task has 0
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    pub priority: Option<i64>,
}

#[derive(Args)]
pub struct Import {
    /// A file, a folder of JSON files, or `-` for standard input
    pub path: PathBuf,
    /// Show the board that would result, and store nothing
    #[arg(long)]
    pub dry_run: bool,
    /// keepon, checklist, spec-kit, github, beads, task-master or ralph [default: by the content]
    #[arg(long, value_name = "NAME")]
    pub format: Option<keepon_backlog::Format>,
    /// Put this before each id, to keep the list apart from another that has the same ids
    #[arg(long, value_name = "TEXT")]
    pub prefix: Option<String>,
    /// Which of Task Master's lists to read [default: master]
    #[arg(long, value_name = "NAME")]
    pub tag: Option<String>,
    #[command(flatten)]
    pub output: Format,
}

#[derive(Args)]
pub struct OneTask {
    /// The task's id
    pub id: String,
    #[command(flatten)]
    pub format: Format,
}

#[derive(Args)]
pub struct Noted {
    #[command(flatten)]
    pub task: OneTask,
    /// A note for whoever works on it next
    #[arg(long, value_name = "TEXT")]
    pub note: Option<String>,
}

#[derive(Args)]
pub struct Done {
    #[command(flatten)]
    pub task: OneTask,
    /// What came of it, for the tasks that depend on it
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    pub result: Option<String>,
    /// Complete it without running its check
    #[arg(long)]
    pub force: bool,
    /// Refuse unless this owner holds it
    #[arg(long = "as", value_name = "NAME", value_parser = owner)]
    pub owner: Option<String>,
}

fn owner(text: &str) -> Result<String, &'static str> {
    let name = text.trim();
    let fits = (1..=128).contains(&name.len()) && !name.contains(char::is_control);
    fits.then(|| name.into()).ok_or("give a name of 1 to 128 bytes, on one line")
}
