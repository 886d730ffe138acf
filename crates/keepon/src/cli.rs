//! The command line. The comments here are the text of `--help`.

/// The help's last lines.
macro_rules! example {
    ($($line:literal),+) => {
        concat!("Example:", $("\n  ", $line),+)
    };
}

mod acp;
mod groups;
mod options;
mod programs;
mod run;
mod task;

use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, CommandFactory, Parser, Subcommand};

use self::acp::AcpFlags;
pub use self::groups::{CronCommand, JobCommand, McpCommand, NewCron};
pub use self::options::{Format, Look, Which};
pub use self::run::{RunArgs, RunFlags};
pub use self::task::{Done, Fields, Import, Noted, OneTask, TaskCommand};
use crate::failure::Failure;

/// A coding agent, or a team of them, that can be left alone. With no command, it opens the interactive view
#[derive(Parser)]
#[command(name = "keepon", version, args_conflicts_with_subcommands = true)]
#[command(after_help = example!("keepon \"Why does the login test fail?\"", "keepon demo"))]
pub struct Cli {
    #[command(subcommand)]
    pub command: Option<Command>,
    #[command(flatten)]
    pub run: RunArgs,
}

#[derive(Subcommand)]
#[command(defer = true)]
pub enum Command {
    /// Work without a person, until nothing can move
    #[command(after_help = example!(
        "keepon run \"Make the tests pass\" --check \"cargo test\" --max-cost 5",
        "keepon run --workers 4",
        "keepon run --continue"
    ))]
    Run(RunArgs),
    /// Stand by: fire schedules and, with --team or --workers, work the board as it fills
    #[command(after_help = example!("keepon serve --workers 2 --max-cost 20"))]
    Serve(RunFlags),
    /// Serve an editor over the Agent Client Protocol, on standard input and output
    #[command(after_help = example!("keepon acp --mode ask"))]
    Acp(AcpFlags),
    /// Open the interactive view on a session that another process hosts
    #[command(after_help = example!("keepon watch"))]
    Watch(Which),
    /// Speak to an agent. The words are kept while no host runs
    #[command(after_help = example!("keepon send \"Use tabs\"", "tail build.log | keepon send --to ada --from ci -"))]
    Send(Send),
    /// Stop the host and the session's commands
    #[command(after_help = example!("keepon stop"))]
    Stop(Which),
    /// Show who does what, what waits, and the cost
    #[command(after_help = example!("keepon status --json"))]
    Status(Look),
    /// List the project's sessions, newest first
    #[command(after_help = example!("keepon sessions"))]
    Sessions(Format),
    /// Print the session's events
    #[command(after_help = example!("keepon log -f"))]
    Log {
        /// Go on printing events as they happen
        #[arg(short, long)]
        follow: bool,
        #[command(flatten)]
        look: Look,
    },
    /// Print all that an agent was told and has said
    #[command(after_help = example!("keepon transcript worker-1"))]
    Transcript {
        /// The agent
        #[arg(default_value = keepon_store::LEAD)]
        name: String,
        /// Instead, each attempt at this task and each review of it
        #[arg(long, value_name = "ID", conflicts_with_all = ["name", "session"])]
        task: Option<String>,
        #[command(flatten)]
        look: Look,
    },
    /// Show what landed, what failed, what waits for you, and the cost
    #[command(after_help = example!("keepon report --html report.html"))]
    Report {
        #[command(flatten)]
        look: Look,
        /// Write one self-contained page
        #[arg(long, value_name = "FILE")]
        html: Option<PathBuf>,
    },
    /// Work with the task board
    #[command(subcommand, after_help = example!("keepon task add \"Write the API\"", "keepon task graph"))]
    Task(TaskCommand),
    /// Look at background jobs, or stop one
    #[command(subcommand, after_help = example!("keepon job output bg_0001"))]
    Job(JobCommand),
    /// Work with schedules
    #[command(subcommand, after_help = example!("keepon cron add \"0 9 * * 1-5\" \"Run the tests\""))]
    Cron(CronCommand),
    /// List the questions that wait for you
    #[command(after_help = example!("keepon approvals"))]
    Approvals {
        /// Only this session's [default: those of all sessions]
        #[arg(long, value_name = "ID")]
        session: Option<String>,
        /// Take back all that `approve --always` has allowed
        #[arg(long, conflicts_with_all = ["session", "json"])]
        forget: bool,
        #[command(flatten)]
        format: Format,
    },
    /// Say yes to a question
    #[command(after_help = example!("keepon approve 3 --always"))]
    Approve {
        /// The question's id
        id: i64,
        /// Allow such calls in this project from now on
        #[arg(long)]
        always: bool,
    },
    /// Say no to a question
    #[command(after_help = example!("keepon deny 3 --reason \"Not on Fridays\""))]
    Deny {
        /// The question's id
        id: i64,
        /// What the agent is told
        #[arg(long, value_name = "TEXT")]
        reason: Option<String>,
    },
    /// Take back what your last turn changed in the project folder; again goes further back
    #[command(after_help = example!("keepon undo"))]
    Undo {
        /// Bring back the turn that was last taken back
        #[arg(long)]
        redo: bool,
        #[command(flatten)]
        format: Format,
    },
    /// Show the project's hooks, servers and permissions, and allow them
    #[command(after_help = example!("keepon trust"))]
    Trust {
        /// Take the trust back
        #[arg(long)]
        revoke: bool,
    },
    /// Look at the MCP servers
    #[command(subcommand, after_help = example!("keepon mcp list"))]
    Mcp(McpCommand),
    /// Write a first .team/config.json
    #[command(after_help = example!("keepon init"))]
    Init,
    /// Check the settings, the key, git, the sandbox and the store. It sends no request
    #[command(after_help = example!("keepon doctor"))]
    Doctor(Format),
    /// Remove old job output, old finished sessions and spare checkouts
    #[command(after_help = example!("keepon gc --older-than 7d --dry-run"))]
    Gc {
        /// Only say what would be removed
        #[arg(long)]
        dry_run: bool,
        /// The age past which output and sessions go
        #[arg(long, value_name = "TIME", default_value = "30d", value_parser = keepon_cron::parse_duration)]
        older_than: Duration,
        #[command(flatten)]
        format: Format,
    },
    /// Print a completion script for a shell
    #[command(after_help = example!("keepon completions bash > ~/.local/share/bash-completion/completions/keepon"))]
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
    /// Take a tour on a scripted model; it needs no key
    #[command(after_help = example!("keepon demo"))]
    Demo(DemoArgs),
}

#[derive(Args)]
pub struct Send {
    /// What to say; `-` reads it from standard input
    pub text: String,
    /// The agent, or `*` for the lead and all teammates
    #[arg(long, value_name = "NAME", default_value = keepon_store::LEAD)]
    pub to: String,
    /// Send it as mail from this program, and not as your own words
    #[arg(long, value_name = "NAME")]
    pub from: Option<String>,
    #[command(flatten)]
    pub which: Which,
}

impl Cli {
    /// Parses the arguments. A first prompt that looks like a command is a slip, and must not start a model.
    pub fn read() -> Result<Self, Failure> {
        let parsed = Self::try_parse();
        let word = match &parsed {
            Ok(_) if std::env::args_os().any(|argument| argument == "--") => None,
            Ok(cli) => cli.run.prompt.clone(),
            Err(_) => std::env::args_os().nth(1).and_then(|word| word.into_string().ok()),
        };
        match word.as_deref().and_then(|word| Some((word, meant(word)?))) {
            Some((word, command)) if word != command => Err(Failure::usage(format!(
                "`{word}` is not a command. Did you mean `keepon {command}`? For a prompt, write `keepon -- {word}`"
            ))),
            Some((word, _)) if parsed.is_ok() => {
                Err(Failure::usage(format!("flags go after the command: write `keepon {word}` and then the flags")))
            }
            _ => parsed.map_err(|error| from_claude_code(&error).unwrap_or_else(|| exit_with(&error))),
        }
    }
}

fn exit_with(error: &clap::Error) -> ! {
    if error.use_stderr() {
        let words = error.to_string();
        let cause = words.split("\n\n").next().unwrap_or_default().trim_start_matches("error: ");
        crate::failed_start::announce(&Failure::usage(cause));
    }
    error.exit()
}

/// Names keepon's way to say a flag that Claude Code's users type from habit.
fn from_claude_code(error: &clap::Error) -> Option<Failure> {
    let flag = error.get(clap::error::ContextKind::InvalidArg)?.to_string();
    let ours = match flag.as_str() {
        "-p" | "--print" => "`keepon run PROMPT`",
        "--permission-mode" => "--mode plan, ask, auto or bypass",
        "--dangerously-skip-permissions" => "--mode bypass",
        "--output-format" => "`keepon run --json`",
        "--max-turns" => "--max-steps",
        _ => return None,
    };
    Some(Failure::usage(format!("there is no flag {flag}; use {ours}")))
}

/// The command that `word` is, or nearly is.
fn meant(word: &str) -> Option<String> {
    if !(2..=16).contains(&word.len()) || word.starts_with('-') || word.contains(char::is_whitespace) {
        return None;
    }
    let (word, slips) = (word.to_lowercase(), (word.len() / 3).min(2));
    let cli = Cli::command();
    let names = cli.get_subcommands().map(clap::Command::get_name).chain(["help"]);
    let (distance, name) = names.map(|name| (strsim::damerau_levenshtein(&word, name), name)).min()?;
    (distance <= slips).then(|| name.into())
}

pub fn completions(shell: clap_complete::Shell) -> Result<(), Failure> {
    // The generator panics if a write fails, so it gets memory to write to.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "keepon", &mut script);
    crate::out::say(String::from_utf8_lossy(&script).trim_end())
}

#[derive(clap::Args)]
pub struct DemoArgs {
    /// Leave out the pauses that make it readable
    #[arg(long)]
    pub fast: bool,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_command_is_well_formed_and_has_an_example() {
        Cli::command().debug_assert();
        let mut all = Cli::command();
        all.build();
        let mut open = vec![all];
        while let Some(command) = open.pop() {
            assert!(command.get_after_help().is_some(), "{} has no example", command.get_name());
            open.extend(command.get_subcommands().filter(|inner| inner.get_name() != "help").cloned());
        }
    }

    #[test]
    fn a_slip_is_told_from_a_prompt() {
        for (word, command) in
            [("stauts", Some("status")), ("tasks", Some("task")), ("Run", Some("run")), ("hi", None), ("run it", None)]
        {
            assert_eq!(meant(word).as_deref(), command, "{word}");
        }
    }

    #[test]
    fn a_flag_of_claude_code_is_answered_with_ours() {
        let answer = |flag| from_claude_code(&Cli::try_parse_from(["keepon", flag, "x"]).err()?);
        assert!(answer("-p").unwrap().message.contains("keepon run"));
        assert!(answer("--nonsense").is_none());
    }

    #[test]
    fn wrong_limits_are_refused() {
        let parse = |flags: &str| Cli::try_parse_from(["keepon"].into_iter().chain(flags.split(' ')));
        for flags in ["--max-cost -1", "--max-cost NaN", "--max-cost inf", "--max-time soon", "--continue --resume a"] {
            assert!(parse(flags).is_err(), "{flags}");
        }
        let flags = parse("--max-time 2h --tools bash,,grep").unwrap().run.flags.flags();
        assert_eq!((flags.max_time_s, flags.tools.unwrap()), (Some(7200.0), vec!["bash".into(), "grep".into()]));
    }
}
