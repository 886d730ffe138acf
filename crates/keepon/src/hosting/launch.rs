//! From flags to a running host. Whatever is wrong with the settings comes out here, before any model call.

use std::io;
use std::os::fd::AsFd;
use std::rc::Rc;

use keepon_mcp::Servers;
use keepon_model::Http;
use keepon_settings::Loaded;
use keepon_store::{Bell, Ending, Exit, Flags, HostLock, Listener, News, Session, SessionKind, Store};
use keepon_team::{Attendance, Host, Parts, Watcher};
use keepon_tools::{Folders, Site};
use tokio::io::AsyncReadExt;
use tokio::net::unix::pipe;
use tokio::sync::Notify;

use crate::cli::RunFlags;
use crate::failure::Failure;
use crate::place::Place;

pub struct Request<'a> {
    pub place: &'a Place,
    pub flags: &'a RunFlags,
    pub prompt: Option<String>,
    pub attendance: Attendance,
    pub watcher: Watcher,
}

pub struct Launched {
    pub site: Rc<Site>,
    pub session: String,
    /// The newest event from before this host.
    pub first_event: i64,
    pub warnings: Vec<String>,
    host: Host,
    servers: Rc<Servers>,
    bell: Bell,
    lock: HostLock,
}

/// Runs `work` on the one thread that all agents share.
pub fn block_on<T>(work: impl Future<Output = Result<T, Failure>>) -> Result<T, Failure> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().max_blocking_threads(16).build()?;
    let outcome = tokio::task::LocalSet::new().block_on(&runtime, work);
    // A search, or a wait for another host's landing, must not hold up the exit.
    runtime.shutdown_background();
    outcome
}

pub async fn launch(request: Request<'_>) -> Result<Launched, Failure> {
    let Request { place, flags: given, prompt, attendance, watcher } = request;
    keepon_jobs::raise_open_files_limit();
    let store = Rc::new(place.store()?);
    let (first_event, earlier) = (store.last_event()?, earlier_session(place, &store, given, attendance)?);
    let own = Flags { led: prompt.is_some() || attendance == Attendance::Interactive, ..given.flags() };
    let kept = earlier.as_ref().map(|session| session.flags.clone());
    let flags = own.over(kept.unwrap_or_else(|| Flags { branch: place.project.branch(), ..Flags::default() }));
    let loaded = place.settings(&store, flags.trust)?;
    let (configs, mcp_warnings) = crate::mcp::configured(place, &loaded);
    let (site, warnings) = site(place, &store, earlier.as_ref(), loaded, flags)?;
    let prompt = prompt.map(|text| expand_command(&site, text)).transpose()?;

    let (session, is_new) = match earlier {
        Some(session) => (session.id, false),
        None => create_session(&site, attendance)?,
    };
    let bell = store.listen(Listener::Host)?;
    // In one transaction, so that a `keepon stop` which sees the lock comes after the opening, which clears old ones.
    let lock = store.write(|tx| {
        let lock = tx.lock_session(&session)?;
        tx.open_session(&session, &site.folders.start).map(|()| lock)
    })?;
    let (servers, failures) = Servers::start(configs, &place.project.checkout, &site.settings.key_variables()).await;
    let servers = Rc::new(servers);
    let parts = Parts {
        site: Rc::clone(&site),
        session: session.clone(),
        is_new,
        attendance,
        provider: Rc::new(Http::new()),
        more_tools: keepon_tools::mcp_tools(&servers),
        watcher,
        seed: fastrand::u64(..),
    };
    match Host::new(parts).await.and_then(|host| admit(&site, &session, prompt).map(|()| host)) {
        Ok(host) => {
            let warnings = [warnings, mcp_warnings, failures].concat();
            Ok(Launched { site, session, first_event, warnings, host, servers, bell, lock })
        }
        Err(keepon_store::Error::Refused(why)) => {
            drop(lock);
            let ending = Ending::new(Exit::Failed, &why);
            store.write(
                |tx| if is_new { tx.delete_session(&session) } else { tx.close_session(&session, &ending, "") },
            )?;
            Err(Failure::usage(why))
        }
        Err(error) => Err(error.into()),
    }
}

fn earlier_session(
    place: &Place,
    store: &Store,
    flags: &RunFlags,
    attendance: Attendance,
) -> Result<Option<Session>, Failure> {
    let kind = if attendance == Attendance::Standing { SessionKind::Serve } else { SessionKind::Run };
    let session = match &flags.resume {
        Some(id) => Some(place.session(store, Some(id))?),
        None if flags.continue_newest || kind == SessionKind::Serve => store.newest_session(kind)?,
        None => return Ok(None),
    };
    match session {
        None if kind == SessionKind::Run => {
            Err(Failure::usage("this project has no session to continue. Start one with `keepon run PROMPT`"))
        }
        Some(Session { id, kind: other, .. }) if other != kind => {
            Err(Failure::usage(format!("session {id} goes on with `keepon {other} --resume {id}`")))
        }
        session => Ok(session),
    }
}

fn site(
    place: &Place,
    store: &Rc<Store>,
    earlier: Option<&Session>,
    loaded: Loaded,
    flags: Flags,
) -> Result<(Rc<Site>, Vec<String>), Failure> {
    // A session goes on where it began, wherever in the project it is resumed from.
    let began = earlier.map(|session| session.folder.clone()).filter(|folder| folder.is_dir());
    let start = began.unwrap_or_else(|| place.cwd.clone());
    let project = if start == place.cwd { place.project.clone() } else { keepon_git::Project::find(&start)? };
    let folders = Folders { project, start, data: place.data_folder()? };
    let (site, warnings) =
        Site::new(Rc::clone(store), place.env.clone(), folders, loaded, flags).map_err(Failure::usage)?;
    site.model(None).map_err(Failure::usage)?;
    if let Some(fallback) = &site.settings.fallback_model {
        site.model(Some(fallback)).map_err(|error| Failure::usage(format!("fallback_model: {error}")))?;
    }
    Ok((Rc::new(site), warnings))
}

/// `/name arguments` stands for one of the user's commands or skills, if there is one of that name.
fn expand_command(site: &Site, prompt: String) -> Result<String, Failure> {
    let Some(line) = prompt.trim().strip_prefix('/') else { return Ok(prompt) };
    let (name, arguments) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
    match site.library.skill(name) {
        Some(skill) if skill.user_invocable => site.library.expand(name, arguments.trim()).map_err(Failure::usage),
        _ => Ok(prompt),
    }
}

/// Also says whether the session is new: two `serve` that start together get the same one, which only one can lock.
fn create_session(site: &Site, attendance: Attendance) -> keepon_store::Result<(String, bool)> {
    let kind = if attendance == Attendance::Standing { SessionKind::Serve } else { SessionKind::Run };
    site.store.write(|tx| match tx.newest_session(kind)? {
        Some(session) if kind == SessionKind::Serve => Ok((session.id, false)),
        _ => Ok((tx.create_session(kind, &site.folders.start, &site.flags.borrow())?.id, true)),
    })
}

/// Stores the flags and the prompt, now that the host has accepted them.
fn admit(site: &Site, session: &str, prompt: Option<String>) -> keepon_store::Result<()> {
    site.store.write(|tx| {
        tx.set_flags(session, &site.flags.borrow())?;
        prompt.map_or(Ok(()), |text| tx.post(tx.lead(session)?.id, &News::prompt(text)).map(drop))
    })
}

impl Launched {
    /// Hosts the session until it ends or `stop` resolves.
    pub async fn run(self, stop: impl Future<Output = Ending>) -> Ending {
        let Self { host, servers, bell, lock, .. } = self;
        let nudges = relay(&bell, host.doorbell());
        let deaf = async {
            let error = nudges.await.err().map(|error| error.to_string()).unwrap_or_default();
            Ending::new(Exit::Failed, format!("cannot listen for other keepon commands: {error}"))
        };
        let ending = host
            .run(async {
                tokio::select! { ending = stop => ending, ending = deaf => ending }
            })
            .await;
        servers.shutdown().await;
        drop(lock);
        ending
    }
}

async fn relay(bell: &Bell, doorbell: Rc<Notify>) -> io::Result<()> {
    let mut fifo = pipe::Receiver::from_owned_fd(bell.as_fd().try_clone_to_owned()?)?;
    loop {
        if fifo.read(&mut [0; 512]).await? > 0 {
            doorbell.notify_one();
        }
    }
}
