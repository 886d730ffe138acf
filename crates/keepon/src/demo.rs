//! `keepon demo`: a team builds a small program on a scripted model, through the faults that a long night brings.

mod narration;
mod script;
mod stage;
mod tour;
mod work;

use std::path::Path;

use keepon_report::Report;
use keepon_script::Server;
use keepon_store::Store;

use self::script::Pace;
use self::stage::Stage;
use self::tour::{HOST_LOG, Tour};
use self::work::{PROGRAM, PROMPT};
use crate::cli::DemoArgs;
use crate::failure::Failure;
use crate::out;
use crate::signals::stop_signal;

pub fn run(args: DemoArgs) -> Result<u8, Failure> {
    let pace = if args.fast { Pace::FAST } else { Pace::READABLE };
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(show(pace))
}

async fn show(pace: Pace) -> Result<u8, Failure> {
    let interruption = stop_signal()?;
    let server = Server::start(script::brain(pace))?;
    let mut stage = Stage::build(&server)?;
    let store = stage.place()?.store()?;
    out::say(format!(
        "The model in this demo is a script: its replies and its prices are made up.\n\
         The host, tools, clones, checks and the kill are real. All of it stays in\n{}\n\n\
         $ keepon run \"{PROMPT}\"\n",
        stage.root.display()
    ))?;
    let mut tour = Tour::start(&stage, &store)?;
    let ended = tokio::select! {
        biased;
        ending = interruption => Err(Failure { status: ending.code(), message: "the demo was stopped, and its folder removed".into() }),
        ended = tour.follow(pace) => ended,
    };
    tour.stop().await?;
    let status = ended?;
    stage.keep();
    if !status.success() {
        let log = stage.root.join(HOST_LOG);
        return Err(Failure::failed(format!("the demo's host ended with {status}; {} says why", log.display())));
    }
    conclude(&stage, &store).map(|()| 0)
}

fn conclude(stage: &Stage, store: &Store) -> Result<(), Failure> {
    let session = stage.place()?.session(store, None)?.id;
    let page = stage.root.join("report.html");
    let html = keepon_report::html(store, &session).map_err(Failure::failed)?;
    std::fs::write(&page, html).map_err(Failure::file("write", &page))?;
    let [shell, arguments @ ..] = PROGRAM;
    out::say(format!("\n$ {}\n{}", PROGRAM.join(" "), stage.output(shell, &arguments)?))?;
    out::say(format!("$ keepon report\n{}", Report::gather(store, &session)?.text()))?;
    out::say(format!(
        "The report as a page, with the task graph, a timeline and the transcripts:\n  {}\n\n\
         Look at the project:\n  cd {} && git log --stat\n  XDG_STATE_HOME={} keepon transcript ada\n\n\
         Start for real, in a project of yours:\n  export ANTHROPIC_API_KEY=...   # or OPENAI_API_KEY\n  keepon",
        page.display(),
        quoted(&stage.project),
        quoted(&stage.state()),
    ))
}

/// `path` as one word of a shell command.
fn quoted(path: &Path) -> String {
    let text = path.display().to_string();
    let is_plain = text.chars().all(|c| c.is_alphanumeric() || "/._-".contains(c));
    if is_plain { text } else { format!("'{}'", text.replace('\'', r"'\''")) }
}
