//! The flags that `keepon`, `run` and `serve` share.

use std::time::Duration;

use clap::Args;
use clap::builder::{NonEmptyStringValueParser, RangedU64ValueParser};
use keepon_host::Resume;
use keepon_settings::Mode;
use keepon_store::{Flags, OnAsk, PullRequests};
use serde_json::Value;

use super::programs::{self, Additions};

#[derive(Args, Clone, Debug, Default)]
pub struct RunArgs {
    /// What to do; `-` reads it from standard input
    pub prompt: Option<String>,
    #[command(flatten)]
    pub flags: RunFlags,
}

#[derive(Args, Clone, Debug, Default)]
pub struct RunFlags {
    /// Go on with the newest session
    #[arg(short = 'c', long = "continue", conflicts_with = "resume")]
    pub continue_newest: bool,
    /// Go on with this session
    #[arg(short, long, value_name = "ID", value_parser = NonEmptyStringValueParser::new())]
    pub resume: Option<String>,
    /// The model, as provider/model
    #[arg(short, long, value_parser = NonEmptyStringValueParser::new())]
    pub model: Option<String>,
    /// What may happen without asking: plan, ask, auto or bypass
    #[arg(long)]
    pub mode: Option<Mode>,
    /// Offer the model only these tools
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    pub tools: Option<Vec<String>>,
    /// A command that must pass; if it fails, its output goes back to the lead
    #[arg(long, value_name = "CMD", value_parser = NonEmptyStringValueParser::new())]
    pub check: Option<String>,
    /// Have a reviewer judge each task before it lands and, in `run`, the outcome of the prompt
    #[arg(long)]
    pub review: bool,
    /// Start the teammates that the settings list under `agents`
    #[arg(long)]
    pub team: bool,
    /// Start this many teammates, who can take any task
    #[arg(long, value_name = "N", value_parser = RangedU64ValueParser::<usize>::new().range(1..=10_000))]
    pub workers: Option<usize>,
    /// Land tasks on this branch, which is made from HEAD if it is new
    #[arg(long, value_name = "NAME", value_parser = branch)]
    pub branch: Option<String>,
    /// Push the branch to `team.remote` as tasks land, never by force
    #[arg(long)]
    pub push: bool,
    /// Push, and keep draft pull requests: `one` for all tasks, or one for `each` set of joined tasks
    #[arg(long, value_name = "one|each")]
    pub pr: Option<PullRequests>,
    /// Stop when the session has cost this many US dollars
    #[arg(long, value_name = "USD", value_parser = cost, allow_negative_numbers = true)]
    pub max_cost: Option<f64>,
    /// Stop after this many model calls
    #[arg(long, value_name = "N", value_parser = RangedU64ValueParser::<u64>::new().range(1..=1_000_000_000))]
    pub max_steps: Option<u64>,
    /// Stop after this long, such as 90s, 15m or 2h
    #[arg(long, value_name = "TIME", value_parser = time)]
    pub max_time: Option<Duration>,
    /// What a question does when nobody is there: exit, wait or deny
    #[arg(long, value_name = "WHAT")]
    pub on_ask: Option<OnAsk>,
    /// Check the settings, print the session's id and return; the host goes on with no terminal
    #[arg(long)]
    pub detach: bool,
    /// This process is the host that `--detach` has started.
    #[arg(long, hide = true, requires = "detach")]
    pub detached_host: bool,
    /// Use the project's hooks, servers and permissions without `keepon trust`
    #[arg(long)]
    pub trust: bool,
    /// Print one JSON event a line
    #[arg(long)]
    pub json: bool,
    /// In `run`, have the lead end with a result that fits this JSON Schema, and print only that
    #[arg(long, value_name = "FILE", value_parser = programs::schema)]
    pub json_schema: Option<Value>,
    #[command(flatten)]
    pub additions: Additions,
}

impl RunFlags {
    pub fn resume(&self) -> Resume {
        match &self.resume {
            Some(id) => Resume::Session(id.clone()),
            None if self.continue_newest => Resume::Newest,
            None => Resume::No,
        }
    }

    /// What the session keeps. `led` and `branch` are the host's to set.
    pub fn flags(&self) -> Flags {
        let names = |tools: &Vec<String>| {
            tools.iter().map(|name| name.trim().to_owned()).filter(|name| !name.is_empty()).collect()
        };
        Flags {
            model: self.model.clone(),
            mode: self.mode.map(|mode| mode.to_string()),
            tools: self.tools.as_ref().map(names),
            check: self.check.clone(),
            team: self.team,
            review: self.review,
            workers: self.workers,
            max_cost: self.max_cost,
            max_steps: self.max_steps,
            max_time_s: self.max_time.map(|time| time.as_secs_f64()),
            on_ask: self.on_ask,
            trust: self.trust,
            named_branch: self.branch.clone(),
            push: self.push,
            pr: self.pr,
            result_schema: self.json_schema.clone(),
            ..self.additions.flags()
        }
    }
}

fn branch(name: &str) -> Result<String, String> {
    if name.split('/').next() == Some("keepon") {
        return Err("the branches under keepon/ hold the unlanded work of tasks; choose another name".into());
    }
    keepon_git::check_branch(name).map(|()| name.into())
}

pub(super) fn cost(text: &str) -> Result<f64, &'static str> {
    let amount = text.trim().trim_start_matches('$').parse::<f64>().ok();
    amount.filter(|amount| amount.is_finite() && *amount > 0.0).ok_or("give an amount above 0, such as 5 or 0.50")
}

fn time(text: &str) -> Result<Duration, String> {
    match keepon_cron::parse_duration(text) {
        Ok(Duration::ZERO) => Err("give a time above 0, such as 90s or 2h".into()),
        other => other.map_err(|error| error.to_string()),
    }
}
