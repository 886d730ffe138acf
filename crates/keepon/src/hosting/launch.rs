//! From flags to a running host. Whatever is wrong with the settings comes out here, before any model call.

use std::io;
use std::os::fd::AsFd;
use std::rc::Rc;

use keepon_mcp::Servers;
use keepon_model::Http;
use keepon_settings::Loaded;
use keepon_store::{Bell, Ending, Exit, Flags, HostLock, Listener, News, Session, SessionKind, Store, Tx};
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
    let place = &place.of(earlier.as_ref())?;
    let own = Flags { led: prompt.is_some() || attendance == Attendance::Interactive, ..given.flags() };
    let kept = earlier.as_ref().map(|session| session.flags.clone());
    let mut flags = own.over(kept.unwrap_or_else(|| Flags { branch: place.project.branch(), ..Flags::default() }));
    let mut loaded = settings(place, &store, &mut flags)?;
    loaded.settings.start_with(flags.model.as_deref());
    let (configs, mcp_warnings) = crate::mcp::configured(place, &loaded);
    let (site, warnings) = site(place, &store, loaded, flags)?;
    let prompt = prompt.map(|text| expand_command(&site, text)).transpose()?;

    let bell = store.listen(Listener::Host)?;
    let opened = store.write(|tx| open(tx, &site, earlier, attendance, prompt))?;
    let (servers, failures) = Servers::start(configs, &place.project.checkout, &site.settings.key_variables()).await;
    let servers = Rc::new(servers);
    let parts = Parts {
        site: Rc::clone(&site),
        session: opened.session.clone(),
        attendance,
        provider: Rc::new(Http::new()),
        more_tools: keepon_tools::mcp_tools(&servers),
        watcher,
        seed: fastrand::u64(..),
    };
    match Host::new(parts).await {
        Ok(host) => {
            let (Opened { session, lock, .. }, warnings) = (opened, [warnings, mcp_warnings, failures].concat());
            Ok(Launched { site, session, first_event, warnings, host, servers, bell, lock })
        }
        Err(keepon_store::Error::Refused(why)) => {
            store.write(|tx| opened.undo(tx, &why))?;
            Err(Failure::usage(why))
        }
        Err(error) => Err(error.into()),
    }
}

/// `--trust` holds for the rest of a session, but only while the project's files ask for the same things.
fn settings(place: &Place, store: &Store, flags: &mut Flags) -> Result<Loaded, Failure> {
    if flags.trust || flags.trusted.is_some() {
        let all = place.settings(store, true)?;
        flags.trust |= flags.trusted.as_ref() == Some(&all.gated.digest);
        if flags.trust {
            flags.trusted = Some(all.gated.digest.clone());
            return Ok(all);
        }
    }
    place.settings(store, false)
}

fn earlier_session(
    place: &Place,
    store: &Store,
    flags: &RunFlags,
    attendance: Attendance,
) -> Result<Option<Session>, Failure> {
    let kind = kind_of(attendance);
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

fn site(place: &Place, store: &Rc<Store>, loaded: Loaded, flags: Flags) -> Result<(Rc<Site>, Vec<String>), Failure> {
    let folders = Folders { project: place.project.clone(), start: place.cwd.clone(), data: place.data_folder()? };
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

/// A session that this process has locked.
struct Opened {
    session: String,
    lock: HostLock,
    /// `None` for a new session.
    old_flags: Option<Flags>,
    prompt: Option<i64>,
}

/// All in one transaction: a kill cannot part a session from its prompt, a `keepon stop` that sees the lock comes after
/// the opening, which clears old ones, and two `serve` that start together get the same session.
fn open(
    tx: &Tx,
    site: &Site,
    earlier: Option<Session>,
    attendance: Attendance,
    prompt: Option<String>,
) -> keepon_store::Result<Opened> {
    let (kind, flags) = (kind_of(attendance), site.flags.borrow());
    let (session, old_flags) = match if kind == SessionKind::Serve { tx.newest_session(kind)? } else { earlier } {
        Some(session) => (session.id, Some(session.flags)),
        None => (tx.create_session(kind, &site.folders.start, &flags)?.id, None),
    };
    let lock = tx.lock_session(&session)?;
    tx.open_session(&session, &site.folders.start)?;
    tx.set_flags(&session, &flags)?;
    let prompt = prompt.map(|text| tx.post(tx.lead(&session)?.id, &News::prompt(text))).transpose()?;
    Ok(Opened { session, lock, old_flags, prompt })
}

fn kind_of(attendance: Attendance) -> SessionKind {
    if attendance == Attendance::Standing { SessionKind::Serve } else { SessionKind::Run }
}

impl Opened {
    /// The host has refused the flags, so neither they nor the prompt are kept.
    fn undo(self, tx: &Tx, why: &str) -> keepon_store::Result<()> {
        drop(self.lock);
        let Some(flags) = self.old_flags else { return tx.delete_session(&self.session) };
        self.prompt.map_or(Ok(()), |letter| tx.discard(letter))?;
        tx.set_flags(&self.session, &flags)?;
        tx.close_session(&self.session, &Ending::new(Exit::Failed, why), "")
    }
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
