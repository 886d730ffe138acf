//! `keepon job`, `keepon cron` and `keepon mcp`.

use std::path::PathBuf;

use clap::{Args, Subcommand};

use super::options::{Format, Look, Which};

#[derive(Subcommand)]
pub enum JobCommand {
    /// List the session's background jobs
    #[command(visible_alias = "ls", after_help = example!("keepon job list"))]
    List(Look),
    /// Print what a job has written so far
    #[command(after_help = example!("keepon job output bg_0001"))]
    Output {
        /// The job's id
        id: String,
        #[command(flatten)]
        look: Look,
    },
    /// Stop a job and all that it started
    #[command(after_help = example!("keepon job kill bg_0001"))]
    Kill {
        /// The job's id
        id: String,
        #[command(flatten)]
        which: Which,
    },
}

#[derive(Subcommand)]
pub enum CronCommand {
    /// Add a schedule for `keepon serve` to fire, and print its id
    #[command(
        override_usage = "keepon cron add [OPTIONS] <EXPR> <PROMPT>\n       keepon cron add [OPTIONS] --at <WHEN> <PROMPT>"
    )]
    #[command(after_help = example!(
        "keepon cron add \"0 9 * * 1-5\" \"Run the tests, and report what fails\"",
        "keepon cron add --at +90m \"See if the deploy has finished\""
    ))]
    Add(NewCron),
    /// List the schedules, soonest first
    #[command(visible_alias = "ls", after_help = example!("keepon cron list"))]
    List(Format),
    /// Remove a schedule
    #[command(after_help = example!("keepon cron rm cron_000001"))]
    Rm {
        /// The schedule's id
        id: String,
    },
    /// Fire a schedule now: in `keepon serve` if that runs, else here, printing its answer
    #[command(after_help = example!("keepon cron run cron_000001"))]
    Run {
        /// The schedule's id
        id: String,
    },
    /// Print the next times at which an expression fires
    #[command(after_help = example!("keepon cron next \"30 2 * * *\" --tz Europe/Berlin --count 3"))]
    Next {
        /// Five fields: minute, hour, day of month, month, day of week
        expr: String,
        /// Start after this time [default: now]
        #[arg(long, value_name = "TIME")]
        from: Option<String>,
        /// An IANA time zone [default: the local one]
        #[arg(long, value_name = "ZONE")]
        tz: Option<String>,
        /// How many times
        #[arg(long, value_name = "N", default_value_t = 5, value_parser = clap::value_parser!(u32).range(1..=100_000))]
        count: u32,
        #[command(flatten)]
        format: Format,
    },
    /// Add the schedules of a .scheduled_tasks.json
    #[command(after_help = example!("keepon cron import .scheduled_tasks.json"))]
    Import {
        /// A file, or `-` for standard input [default: the project's .scheduled_tasks.json and .claude/scheduled_tasks.json]
        path: Option<PathBuf>,
    },
    /// Write the durable schedules as a .scheduled_tasks.json
    #[command(after_help = example!("keepon cron export .scheduled_tasks.json"))]
    Export {
        /// The file [default: standard output]
        path: Option<PathBuf>,
    },
}

#[derive(Args)]
pub struct NewCron {
    /// Five cron fields in quotes, then the prompt; with --at, only the prompt
    #[arg(value_name = "WORDS", required = true)]
    pub words: Vec<String>,
    /// Fire once, at a time or after a delay such as +90s
    #[arg(long, value_name = "WHEN")]
    pub at: Option<String>,
    /// An IANA time zone [default: the local one]
    #[arg(long, value_name = "ZONE")]
    pub tz: Option<String>,
    /// Fire only the next time that the expression matches
    #[arg(long)]
    pub once: bool,
    /// An id of your own
    #[arg(long)]
    pub id: Option<String>,
    #[command(flatten)]
    pub format: Format,
}

#[derive(Subcommand)]
pub enum McpCommand {
    /// Start each server, and show its state and its tools
    #[command(visible_alias = "ls", after_help = example!("keepon mcp list"))]
    List {
        /// Start the project's servers without `keepon trust`
        #[arg(long)]
        trust: bool,
        #[command(flatten)]
        format: Format,
    },
}
