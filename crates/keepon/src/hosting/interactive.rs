//! The interactive view on this thread, with its host on another or, for `watch`, in another process.

use std::io::{self, IsTerminal};
use std::path::PathBuf;
use std::process::Command;
use std::sync::mpsc;

use keepon_agent::Live;
use keepon_host::{Attendance, Backends, Place, Request, block_on, launch};
use keepon_model::Delta;
use keepon_settings::Settings;
use keepon_store::{Agent, Ending, Exit, Store};
use keepon_view::{Channel, Leave, ModelInfo, Options, Sender, Services};
use tokio::sync::oneshot;

use crate::cli::{RunArgs, RunFlags};
use crate::failure::Failure;
use crate::out;

pub fn interactive(place: Place, RunArgs { mut prompt, mut flags }: RunArgs) -> Result<u8, Failure> {
    if flags.detach {
        return Err(Failure::usage("the view needs its terminal; use `keepon run --detach`, and then `keepon watch`"));
    }
    require_terminal()?;
    if flags.json {
        return Err(Failure::usage("--json is for `keepon run`; the interactive view draws a screen"));
    }
    if flags.json_schema.is_some() {
        return Err(Failure::usage("--json-schema is for `keepon run`, which prints a result"));
    }
    loop {
        let (session, leave) = host_and_view(&place, &flags, prompt.take())?;
        let is_kept = keep_if_used(&place.store()?, &session)?;
        flags.continue_newest = false;
        flags.resume = match leave {
            Leave::New => None,
            Leave::Resume(other) => Some(other).filter(|other| is_kept || *other != session),
            Leave::Quit | Leave::Signal(_) => {
                if is_kept {
                    out::note(format!("To go on: keepon --resume {session}"));
                }
                return Ok(status(&leave));
            }
        };
    }
}

pub fn watch(place: Place, mut session: String) -> Result<u8, Failure> {
    require_terminal()?;
    loop {
        match view(&place, &session, true, Vec::new(), Channel::new())? {
            Leave::Resume(other) => session = other,
            leave => return Ok(status(&leave)),
        }
    }
}

fn require_terminal() -> Result<(), Failure> {
    match io::stdin().is_terminal() && io::stdout().is_terminal() {
        true => Ok(()),
        false => Err(Failure::usage(keepon_view::Error::NoTerminal)),
    }
}

fn status(leave: &Leave) -> u8 {
    if let Leave::Signal(signal) = leave { 128 + *signal as u8 } else { 0 }
}

/// A session in which nothing happened would only hide the last real one from `--continue`.
fn keep_if_used(store: &Store, session: &str) -> Result<bool, Failure> {
    let is_used = !store.session(session)?.title.is_empty() || store.session(session)?.meter.steps > 0;
    Ok(is_used || store.write(|tx| tx.delete_session(session)).is_err())
}

fn host_and_view(place: &Place, flags: &RunFlags, prompt: Option<String>) -> Result<(String, Leave), Failure> {
    let channel = Channel::new();
    let (sender, (started, start), (stop, stopped)) = (channel.sender(), mpsc::channel(), oneshot::channel::<()>());
    let host = async move || {
        let live = sender.clone();
        let watcher = Box::new(move |agent: &Agent, piece: Live<'_>| show(&live, agent, piece));
        let request = Request {
            place,
            resume: flags.resume(),
            flags: flags.flags(),
            prompt,
            attendance: Attendance::Interactive,
            watcher,
        };
        let mut launched = launch(request, Backends::real(place)?).await?;
        let _ = started.send((launched.session.clone(), std::mem::take(&mut launched.warnings)));
        let closed = async {
            let _ = stopped.await;
            Ending::new(Exit::Stopped, "the view was closed")
        };
        sender.send(keepon_view::Live::HostEnded { why: launched.run(closed).await.why });
        Ok::<_, Failure>(())
    };
    std::thread::scope(|scope| {
        let host = scope.spawn(|| block_on(host())?);
        let viewed = start
            .recv()
            .ok()
            .map(|(session, warnings)| Ok((view(place, &session, false, warnings, channel)?, session)));
        drop(stop);
        host.join().map_err(|_| {
            Failure::failed("a bug in keepon ended the host; `keepon --continue` goes on from its last step")
        })??;
        let viewed: Result<_, Failure> = viewed.ok_or_else(|| Failure::failed("the host did not start"))?;
        viewed.map(|(leave, session)| (session, leave))
    })
}

fn show(sender: &Sender, agent: &Agent, piece: Live<'_>) {
    let agent = agent.id;
    sender.send(match piece {
        Live::Sent { .. } => keepon_view::Live::Begin { agent },
        Live::Delta(Delta::Text(text)) => keepon_view::Live::Text { agent, text: text.into() },
        Live::Delta(Delta::Thinking(text)) => keepon_view::Live::Thinking { agent, text: text.into() },
    });
}

fn view(
    place: &Place,
    session: &str,
    watching: bool,
    warnings: Vec<String>,
    channel: Channel,
) -> Result<Leave, Failure> {
    let store = place.store()?;
    let session = store.session(session)?;
    let place = &place.of(Some(&session))?.with_flags(&session.flags);
    let loaded = place.settings(&store, session.flags.trust)?;
    let (library, settings) = (place.library(&loaded)?.0, loaded.settings);
    let needs_price = session.flags.max_cost.is_some() || settings.needs_prices();
    let options = Options {
        store_folder: store.folder().into(),
        project: place.project.checkout.clone(),
        library,
        services: Box::new(FromSettings {
            settings,
            place: place.clone(),
            folder: session.folder.clone(),
            needs_price,
        }),
        folder: session.folder,
        session: session.id,
        watching,
        warnings,
    };
    drop(store);
    keepon_view::run(options, channel).map_err(Failure::failed)
}

struct FromSettings {
    settings: Settings,
    place: Place,
    folder: PathBuf,
    needs_price: bool,
}

impl Services for FromSettings {
    fn model(&self, name: Option<&str>) -> Result<ModelInfo, String> {
        let model = self.settings.resolve(&self.place.env, name).map_err(|error| error.to_string())?;
        if self.needs_price && model.price.is_none() {
            return Err(keepon_tools::ModelError::NoPrice(model.name()).to_string());
        }
        Ok(ModelInfo { name: model.name(), context_window: model.context_window })
    }

    fn default_mode(&self) -> String {
        self.settings.permissions.mode.to_string()
    }

    fn command(&self, command: &str) -> Command {
        let mut bash = Command::new("bash");
        bash.args(["-c", "--", command]).current_dir(&self.folder).envs(self.settings.variables());
        for name in self.settings.key_variables() {
            bash.env_remove(name);
        }
        bash
    }

    fn undo(&self, redo: bool) -> Result<String, String> {
        crate::undo::take_back(&self.place, redo).map(|(_, words)| words).map_err(|failure| failure.message)
    }

    fn secrets(&self) -> Vec<String> {
        let variables = self.settings.key_variables();
        let given = variables.iter().filter_map(|name| self.place.env.get(name));
        given.chain(self.settings.written_secrets()).map(String::from).collect()
    }
}
