//! The command line. The comments here are the text of `--help`.

mod run;

use std::path::PathBuf;

use clap::{Args, CommandFactory, Parser, Subcommand};

pub use self::run::{RunArgs, RunFlags};
use crate::demo::DemoArgs;
use crate::failure::Failure;
use crate::place::Place;

/// The help's last lines.
macro_rules! example {
    ($($line:literal),+) => {
        concat!("Example:", $("\n  ", $line),+)
    };
}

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
    /// Open the interactive view on a session that another process hosts
    #[command(after_help = example!("keepon watch"))]
    Watch(Which),
    /// Show what landed, what failed, what waits for you, and the cost
    #[command(after_help = example!("keepon report --html report.html"))]
    Report {
        #[command(flatten)]
        look: Look,
        /// Write one self-contained page
        #[arg(long, value_name = "FILE")]
        html: Option<PathBuf>,
    },
    /// Take a tour on a scripted model; it needs no key
    #[command(after_help = example!("keepon demo"))]
    Demo(DemoArgs),
}

#[derive(Args)]
pub struct Which {
    /// The session's id, or the start of it [default: the one with a host, else the newest]
    #[arg(long, value_name = "ID")]
    pub session: Option<String>,
}

impl Which {
    pub fn id(&self, place: &Place) -> Result<String, Failure> {
        Ok(place.session(&place.store()?, self.session.as_deref())?.id)
    }
}

#[derive(Args)]
pub struct Look {
    #[command(flatten)]
    pub which: Which,
    /// Print JSON
    #[arg(long)]
    pub json: bool,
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
            _ => Ok(parsed.unwrap_or_else(|error| error.exit())),
        }
    }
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
