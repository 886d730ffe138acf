//! From flags to a running host. Whatever is wrong with the settings comes out here, before any model call.

use std::io;
use std::os::fd::AsFd;
use std::rc::Rc;

use keepon_commands::{Commands, mode_of};
use keepon_hooks::Event;
use keepon_hub::Watch;
use keepon_mcp::Servers;
use keepon_model::{Http, Provider};
use keepon_queue::{Executor, JobExecutor};
use keepon_settings::{Loaded, Mode, Settings};
use keepon_skills::Library;
use keepon_store::{
    Bell, Ending, Exit, Flags, Halt, HostLock, Listener, News, Session, SessionKind, Store, Tx, millis,
};
use keepon_team::{Attendance, Team, TeamParts};
use keepon_tools::{HookRunner, Models, Permissions, Recorder, Roles, Toolbox};
use tokio::io::AsyncReadExt;
use tokio::net::unix::pipe;
use tokio::sync::Notify;

use crate::cron_tools::cron_tools;
use crate::error::Error;
use crate::host::Host;
use crate::joining;
use crate::live::{LiveOutput, Watcher};
use crate::place::Place;
use crate::poster::Poster;
use crate::prompt::Prompter;
use crate::surroundings::HostSurroundings;
use crate::whereabouts::{FolderLook, Glance};

pub struct Request<'a> {
    pub place: &'a Place,
    pub resume: Resume,
    /// Those that were given. A session that goes on keeps its others.
    pub flags: Flags,
    pub prompt: Option<String>,
    pub attendance: Attendance,
    pub watcher: Watcher,
}

/// Which session to host. `serve` always goes on with its own.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Resume {
    No,
    Newest,
    /// An id, or the start of one.
    Session(String),
}

/// What a host reaches the world through. The simulation has its own of each.
pub struct Backends {
    pub store: Rc<Store>,
    pub provider: Rc<dyn Provider>,
    /// `None` runs git and the queue's checks as jobs.
    pub executor: Option<Rc<dyn Executor>>,
    /// Whether prompts describe the project folder, which takes real git and real time.
    pub describes_folder: bool,
    /// For the first of those prompts.
    pub look: Option<FolderLook>,
    pub seed: u64,
}

impl Backends {
    pub fn real(place: &Place) -> Result<Self, Error> {
        keepon_jobs::raise_open_files_limit();
        Ok(Self {
            store: Rc::new(place.store()?),
            provider: Rc::new(Http::new()),
            executor: None,
            describes_folder: true,
            look: None,
            seed: fastrand::u64(..),
        })
    }

    /// For a new session that has its prompt already: git looks at the folder while the host starts.
    pub fn for_a_first_prompt(place: &Place) -> Result<Self, Error> {
        let look = Some(FolderLook::at(&place.project));
        Ok(Self { look, ..Self::real(place)? })
    }
}

pub struct Launched {
    pub store: Rc<Store>,
    pub settings: Rc<Settings>,
    pub roles: Rc<Roles>,
    pub session: String,
    /// The newest event from before this host.
    pub first_event: i64,
    pub warnings: Vec<String>,
    host: Host,
    poster: Option<Poster>,
    servers: Rc<Servers>,
    bell: Bell,
    lock: HostLock,
}

/// Runs `work` on the one thread that all agents share.
pub fn block_on<T>(work: impl Future<Output = T>) -> io::Result<T> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().max_blocking_threads(16).build()?;
    let outcome = tokio::task::LocalSet::new().block_on(&runtime, work);
    // A search must not hold up the exit.
    runtime.shutdown_background();
    Ok(outcome)
}

pub async fn launch(request: Request<'_>, backends: Backends) -> Result<Launched, Error> {
    let Request { place, resume, flags: given, prompt, attendance, watcher } = request;
    let Backends { store, provider, executor, describes_folder, look, seed } = backends;
    let (first_event, earlier) = (store.last_event()?, earlier_session(place, &store, &resume, attendance)?);
    let place = place.of(earlier.as_ref())?;
    let own = Flags { led: prompt.is_some() || attendance == Attendance::Interactive, ..given };
    let kept = earlier.as_ref().map(|session| session.flags.clone());
    let mut flags = own.over(kept.unwrap_or_else(|| Flags { branch: place.project.branch(), ..Flags::default() }));
    flags.tools = flags.tools.as_deref().map(keepon_names::flag_tool_names);
    let place = &place.with_flags(&flags);
    let submit_result = crate::run_result::tool(&flags).map_err(Error::Usage)?;
    let mut loaded = settings(place, &store, &mut flags)?;
    loaded.settings.start_with(flags.model.as_deref());
    let (configs, mcp_warnings) = place.mcp_servers(&loaded);
    let Parts { commands, permissions, hooks, roles, warnings } = Parts::new(place, &store, loaded, &flags)?;
    // Such a hook, or a server as it starts, may change the folder.
    let look = look.filter(|_| !hooks.has(Event::SessionStart) && configs.is_empty());
    let glance = look.map(|look| Glance::new(&commands, look));
    let prompt = prompt.map(|text| expand_command(&roles.library, text)).transpose()?;

    let (bell, settings) = (store.listen(Listener::Host)?, Rc::clone(&commands.settings));
    let mut link = joining::link(place, &store, &settings)?;
    if link.is_none() && store.hub()?.is_some() {
        return Err(Error::usage(
            "another host here works with a hub, and these settings name none. Stop it, or set `hub`",
        ));
    }
    if let Some(link) = &mut link {
        if flags.pr.is_some() {
            return Err(Error::usage(
                "--pr does not work on a hub, where all machines land on one branch. Use --branch, and open the pull request from that",
            ));
        }
        // Each landing is a push already.
        flags.push = false;
        link.greet(None).await?;
        let unshared = joining::share_work(place, &store, &settings, flags.branch.as_deref(), false).await?;
        link.words.extend(unshared);
    }
    let opened = store.write(|tx| open(tx, place, &flags, earlier, attendance, prompt))?;
    let (servers, failures) = Servers::start(configs, &place.project.checkout, &settings.key_variables()).await;
    let servers = Rc::new(servers);
    let team = Rc::new(Team::new(TeamParts {
        session: opened.session.clone(),
        attendance,
        commands: Rc::clone(&commands),
        hooks: Rc::clone(&hooks),
        roles: Rc::clone(&roles),
        executor: executor.unwrap_or_else(|| Rc::new(JobExecutor(Rc::clone(&commands)))),
        has_mcp_tools: !servers.tools().is_empty(),
    }));
    let tools = [
        keepon_tools::tools(&commands, &permissions, &roles),
        keepon_team::board_tools(&team),
        cron_tools(attendance),
        keepon_team::team_tools(&team),
        keepon_tools::mcp_tools(&servers),
        Vec::from_iter(submit_result),
    ];
    let surroundings = HostSurroundings {
        describes_folder,
        toolbox: Toolbox::new(permissions, hooks, Recorder::new(Rc::clone(&store), place.history()?), tools.concat()),
        prompter: Prompter::new(Rc::clone(&roles.library), servers.instructions(), place.env.config_dir()?, glance),
        models: Rc::clone(&roles.models),
        live: LiveOutput::new(Rc::clone(&store), watcher),
        team: Rc::clone(&team),
    };
    let (lease, budget) = (millis(settings.hub.lease_s), settings.hub.budget());
    let watch = link.map(|link| Watch { link, session: opened.session.clone(), lease, budget });
    match Host::new(surroundings, place, provider, seed, watch).await {
        Ok(host) => {
            let (Opened { session, lock, .. }, mut warnings) = (opened, [warnings, mcp_warnings, failures].concat());
            let poster = Poster::if_asked_for(&team, place, first_event, &mut warnings)?;
            Ok(Launched { store, settings, roles, session, first_event, warnings, host, poster, servers, bell, lock })
        }
        Err(Halt::Store(keepon_store::Error::Refused(why))) => {
            opened.undo(&store, &why)?;
            Err(Error::Usage(why))
        }
        Err(halt) => Err(Error::Failed(halt.to_string())),
    }
}

/// What follows from the settings alone, before there is a session.
struct Parts {
    commands: Rc<Commands>,
    permissions: Rc<Permissions>,
    hooks: Rc<HookRunner>,
    roles: Rc<Roles>,
    /// A line for each file that is passed over.
    warnings: Vec<String>,
}

impl Parts {
    fn new(place: &Place, store: &Rc<Store>, loaded: Loaded, flags: &Flags) -> Result<Self, Error> {
        let ((rules, rule_warnings), (library, library_warnings)) = (place.rules(&loaded)?, place.library(&loaded)?);
        let (hooks, hook_warnings) = crate::setup::hooks(&loaded, &library)?;
        for plugin in &loaded.plugins {
            // A hook or a server that needs it says so itself.
            let _ = std::fs::create_dir_all(&plugin.data);
        }
        let (folders, settings, env) = (place.folders()?, Rc::new(loaded.settings), &place.env);
        let models = Models::new(Rc::clone(&settings), env.clone());
        models.get(flags, None).map_err(Error::usage)?;
        let for_subagents = models.for_subagents();
        for (key, name) in [
            ("fallback_model", &settings.fallback_model),
            ("team.model", &settings.team.model),
            ("CLAUDE_CODE_SUBAGENT_MODEL", &for_subagents),
        ] {
            if let Some(name) = name {
                models.get(flags, Some(name)).map_err(|error| Error::usage(format!("{key}: {error}")))?;
            }
        }
        check_review(&settings, flags, &models, &library).map_err(Error::usage)?;
        let mode = mode_of(flags, &settings).map_err(Error::usage)?;
        let wants_bypass = flags
            .mode
            .as_deref()
            .map_or(settings.permissions.mode == Mode::Bypass, |mode| mode.parse() == Ok(Mode::Bypass));
        let closed = settings.bypass_closed_by.iter().filter(|_| wants_bypass);
        let closed = closed.map(|by| format!("the mode is `auto`, since {} forbids `bypass`", by.display())).collect();
        let commands = Rc::new(Commands::new(Rc::clone(store), settings, rules, env.clone(), folders));
        let permissions = Permissions::new(Rc::clone(&commands));
        let exposed = commands.policy.review(mode).map_err(Error::Usage)?;
        Ok(Self {
            permissions: Rc::new(permissions),
            hooks: Rc::new(HookRunner::new(Rc::clone(&commands), hooks)),
            roles: Rc::new(Roles { library: Rc::new(library), models: Rc::new(models) }),
            warnings: [loaded.warnings, rule_warnings, hook_warnings, library_warnings, closed, exposed].concat(),
            commands,
        })
    }
}

fn check_review(settings: &Settings, flags: &Flags, models: &Models, library: &Library) -> Result<(), String> {
    let team = &settings.team;
    keepon_review::check_patterns(&team.protect).map_err(|error| format!("team.protect: {error}"))?;
    if let Some(model) = team.review_model.as_ref().filter(|_| flags.review || team.review.is_on()) {
        models.get(flags, Some(model)).map_err(|error| format!("team.review_model: {error}"))?;
    }
    match team.review.role().filter(|name| library.role(name).is_none()) {
        Some(name) => {
            Err(format!("team.review: there is no role `{name}`. Add .claude/agents/{name}.md, or write true"))
        }
        None => Ok(()),
    }
}

/// `--trust` holds for the rest of a session, but only while the project's files ask for the same things.
fn settings(place: &Place, store: &Store, flags: &mut Flags) -> Result<Loaded, Error> {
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
    resume: &Resume,
    attendance: Attendance,
) -> Result<Option<Session>, Error> {
    let kind = kind_of(attendance);
    let session = match resume {
        Resume::Session(id) => Some(place.session(store, Some(id))?),
        Resume::No if kind == SessionKind::Run => return Ok(None),
        Resume::No | Resume::Newest => store.newest_session(kind)?,
    };
    match session {
        None if kind == SessionKind::Run => {
            Err(Error::usage("this project has no session to continue. Start one with `keepon run PROMPT`"))
        }
        Some(Session { id, kind: other, .. }) if other != kind => {
            Err(Error::usage(format!("session {id} goes on with `keepon {other} --resume {id}`")))
        }
        session => Ok(session),
    }
}

/// `/name arguments` stands for one of the user's commands or skills, if there is one of that name.
fn expand_command(library: &Library, prompt: String) -> Result<String, Error> {
    let Some(line) = prompt.trim().strip_prefix('/') else { return Ok(prompt) };
    let (name, arguments) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
    match library.skill(name) {
        Some(skill) if skill.user_invocable => library.expand(name, arguments.trim()).map_err(Error::usage),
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
    place: &Place,
    flags: &Flags,
    earlier: Option<Session>,
    attendance: Attendance,
    prompt: Option<String>,
) -> keepon_store::Result<Opened> {
    let kind = kind_of(attendance);
    let (session, old_flags) = match if kind == SessionKind::Serve { tx.newest_session(kind)? } else { earlier } {
        Some(session) => (session.id, Some(session.flags)),
        None => (tx.create_session(kind, &place.cwd, flags)?.id, None),
    };
    let lock = tx.lock_session(&session)?;
    tx.open_session(&session, &place.cwd)?;
    tx.set_flags(&session, flags)?;
    let prompt = prompt.map(|text| tx.post(tx.lead(&session)?.id, &News::prompt(text))).transpose()?;
    Ok(Opened { session, lock, old_flags, prompt })
}

fn kind_of(attendance: Attendance) -> SessionKind {
    if attendance == Attendance::Standing { SessionKind::Serve } else { SessionKind::Run }
}

impl Opened {
    /// The host has refused the flags, so neither they nor the prompt are kept.
    fn undo(self, store: &Store, why: &str) -> keepon_store::Result<()> {
        store.write(|tx| {
            drop(self.lock);
            let Some(flags) = &self.old_flags else { return tx.delete_session(&self.session) };
            self.prompt.map_or(Ok(()), |letter| tx.discard(letter))?;
            tx.set_flags(&self.session, flags)?;
            tx.close_session(&self.session, &Ending::new(Exit::Failed, why), "")
        })?;
        if self.old_flags.is_none() {
            let _ = std::fs::remove_dir_all(store.jobs_folder(&self.session));
        }
        Ok(())
    }
}

impl Launched {
    /// A host that a person attends calls this after each round that leaves nothing under way but background jobs,
    /// with the failure that has stopped an agent, if one has.
    pub fn on_rest(&mut self, listener: impl Fn(Option<&Ending>) + 'static) {
        self.host.on_rest = Some(Box::new(listener));
    }

    /// Hosts the session until it ends or `stop` resolves.
    pub async fn run(self, stop: impl Future<Output = Ending>) -> Ending {
        let Self { host, poster, servers, bell, lock, .. } = self;
        let nudges = relay(&bell, host.doorbell());
        let deaf = async {
            let error = nudges.await.err().map(|error| error.to_string()).unwrap_or_default();
            Ending::new(Exit::Failed, format!("cannot listen for other keepon commands: {error}"))
        };
        let hosting = host.run(async {
            tokio::select! { ending = stop => ending, ending = deaf => ending }
        });
        let ending = match poster {
            Some(poster) => poster.beside(hosting).await,
            None => hosting.await,
        };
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
