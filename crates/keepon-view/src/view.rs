//! Joins the state to the store: takes each input, and reads what has changed.

use std::path::PathBuf;
use std::rc::Rc;
use std::sync::mpsc;
use std::time::Duration;

use keepon_skills::Library;
use keepon_store::{
    Agent, Clock, Event, Job, JobKind, JobStatus, LEAD, Logged, Millis, News, Result, State as Doing, Store,
};

use crate::feed::{Entry, is_interruption};
use crate::input::Input;
use crate::panes::Pane;
use crate::shell::Shell;
use crate::state::{Menu, Partial, Question, State};
use crate::text::diff;
use crate::theme::{BAD, WARN};
use crate::{Leave, Live, ModelInfo, Options, Services, keys, pages, slash};

const EVENTS_AT_ONCE: u32 = 1000;
const SESSIONS_IN_HISTORY: usize = 10;
const MAX_PATH_CHOICES: usize = 30;
const JOB_OUTPUT_CHARS: usize = 30_000;
const LIVE_OUTPUT_CHARS: usize = 1000;
pub const SPIN: Duration = Duration::from_millis(100);

pub struct View {
    pub state: State,
    pub store: Store,
    pub session: String,
    pub folder: PathBuf,
    pub library: Library,
    pub services: Box<dyn Services>,
    pub wake: mpsc::Sender<Input>,
    pub running: Option<Running>,
    /// The last event that was read.
    seen: i64,
    /// The store may have changed since it was read.
    stale: bool,
    /// The name that `state.model` was looked up by.
    model_name: Option<Option<String>>,
    host_ended: bool,
}

impl View {
    pub fn open(options: Options, clock: Rc<dyn Clock>, wake: mpsc::Sender<Input>) -> Result<Self> {
        let Options { store_folder, session, project, folder, watching, library, services, warnings } = options;
        let store = Store::open(&store_folder, clock)?;
        store.hide(services.secrets());
        let mut state = State::new(store.lead(&session)?, watching, store.now());
        for earlier in store.sessions()?.iter().take(SESSIONS_IN_HISTORY).rev() {
            let prompts = store.prompts(store.lead(&earlier.id)?.id)?;
            prompts.into_iter().for_each(|prompt| state.editor.remember(slash::typed(prompt)));
        }
        let place = folder.strip_prefix(project.parent().unwrap_or(&project)).unwrap_or(&folder);
        state.feed_of(LEAD).push(Entry::Welcome { folder: place.display().to_string(), watching });
        let (running, model_name) = (None, None);
        let (seen, stale, host_ended) = (0, true, false);
        let mut view = Self {
            state,
            store,
            session,
            folder,
            library,
            services,
            wake,
            running,
            seen,
            stale,
            model_name,
            host_ended,
        };
        view.read_events()?;
        warnings.into_iter().for_each(|warning| view.state.say(WARN, warning));
        Ok(view)
    }

    pub fn take(&mut self, input: Input) -> Option<Leave> {
        match input {
            Input::Terminal(event) => {
                let action = keys::handle(&mut self.state, event);
                let leave = action.and_then(|action| self.act(action));
                self.offer_completions();
                return leave;
            }
            Input::Signal(signal) => return Some(Leave::Signal(signal)),
            Input::Live(live, time) => self.hear(live, time),
            Input::Bell => self.stale = true,
            Input::ShellEnded(code) => self.shell_ended(code),
            Input::Panic(text) => self.state.say(BAD, format!("A bug in keepon: {text}")),
        }
        None
    }

    fn hear(&mut self, live: Live, time: Millis) {
        if matches!(live, Live::Begin { agent } if self.state.partials.contains_key(&agent)) {
            // The log says what became of the reply that this one replaces.
            self.refresh();
        }
        let partials = &mut self.state.partials;
        match live {
            Live::Begin { agent } => drop(partials.insert(agent, Partial { began: time, ..Partial::default() })),
            Live::Text { agent, text } => partials.get_mut(&agent).into_iter().for_each(|p| p.text += &text),
            Live::Thinking { agent, text } => partials.get_mut(&agent).into_iter().for_each(|p| p.thinking += &text),
            Live::HostEnded { why } => {
                self.host_ended = true;
                self.refresh();
                // The log's last event may have given the same reason.
                let last = self.state.feed().and_then(|feed| feed.items.last()).map(|item| &item.entry);
                if !why.is_empty() && !matches!(last, Some(Entry::Line(_, said)) if *said == why) {
                    self.state.say(BAD, why);
                }
                self.state.say(WARN, "The session has stopped. /resume goes on with it, and /clear starts a new one.");
            }
        }
    }

    fn offer_completions(&mut self) {
        let editor = &self.state.editor;
        // An entry of the history opens no menu, which would take the arrow keys from it.
        let word = slash::word_to_complete(editor.before_cursor()).filter(|_| !editor.is_browsing()).unwrap_or("");
        if word == self.state.menu.word {
            return;
        }
        let choices = match word.split_at_checked(1) {
            Some(("/", name)) => slash::commands(&self.library, name),
            Some((_, path)) => {
                let paths = keepon_files::complete_path(&self.folder, path.trim_start_matches('"'), MAX_PATH_CHOICES);
                paths.into_iter().map(slash::file_choice).collect()
            }
            None => Vec::new(),
        };
        self.state.menu = Menu { word: word.into(), choices, selected: 0 };
    }

    /// How soon the screen changes by itself. `None` while nothing works or counts down.
    pub fn next_tick(&self) -> Option<Duration> {
        let state = &self.state;
        let timed_pane = state.list.as_ref().is_some_and(|list| list.pane == Pane::Jobs) && state.running_jobs > 0;
        let covered = state.list.is_some() || state.page.is_some();
        if !covered && (state.is_working() || state.shell.is_some()) {
            Some(SPIN)
        } else {
            (state.retry().is_some() || timed_pane && state.hosted).then_some(Duration::from_millis(500))
        }
    }

    /// Brings the state up to date for a drawing.
    pub fn update(&mut self) {
        let before = std::mem::replace(&mut self.state.now, self.store.now());
        // Nothing rings when a host is killed or a job prints, so a screen that ticks anyway looks once a second.
        if self.stale || before / 1000 != self.state.now / 1000 {
            self.refresh();
        }
        self.show_shell_output();
    }

    pub fn refresh(&mut self) {
        self.stale = false;
        if let Err(error) = self.read_events().and_then(|()| self.read_session()) {
            self.state.say(BAD, error.to_string());
        }
    }

    fn read_events(&mut self) -> Result<()> {
        loop {
            let events = self.store.events(&self.session, self.seen, EVENTS_AT_ONCE)?;
            let Some(last) = events.last() else { return Ok(()) };
            self.seen = last.id;
            for logged in events {
                // The board concerns the person, who mostly looks at the lead.
                if logged.agent != LEAD && matches!(logged.event, Event::Task { .. }) {
                    self.state.feed_of(LEAD).take(Logged { agent: LEAD.into(), ..logged.clone() });
                }
                if is_interruption(&logged.event) {
                    self.state.keep_partial(&logged.agent, logged.time);
                }
                self.state.feed_of(&logged.agent).take(logged);
            }
        }
    }

    fn read_session(&mut self) -> Result<()> {
        let (store, state) = (&self.store, &mut self.state);
        let session = store.session(&self.session)?;
        state.hosted = if state.watching { store.host_of(&self.session)?.is_some() } else { !self.host_ended };
        state.agent = store.agent(state.agent.id)?;
        state.team = store.present_agents(&self.session)?;
        state.cost = session.cost;
        state.mode = session.flags.mode.unwrap_or_else(|| self.services.default_mode());
        let works = |id| state.hosted && state.team.iter().any(|one| one.id == id && one.state == Doing::Working);
        state.partials.retain(|&id, _| works(id));
        let jobs = store.live_jobs(&self.session)?;
        state.running_jobs = jobs.iter().filter(|job| job.name.is_some() && job.status == JobStatus::Running).count();
        let in_front = |job: &&Job| {
            job.agent == state.agent.id && job.name.is_none() && matches!(job.kind, JobKind::Command | JobKind::Check)
        };
        let running = jobs.iter().find(in_front).filter(|job| state.is_working() && job.status == JobStatus::Running);
        let output = running.map(|job| keepon_jobs::tail(&store.job_folder(job), LIVE_OUTPUT_CHARS));
        state.output = store.scrub(output.unwrap_or_default());
        let prompt = |news| if let News::Prompt { text, .. } = news { Some(slash::typed(text)) } else { None };
        state.queued = store.unread(state.agent.id)?.into_iter().filter_map(|letter| prompt(letter.news)).collect();
        state.question = pick(store, state.question.take(), &state.agent)?;
        if let Some(list) = &mut state.list {
            list.load(store, &self.session, state.now)?;
        }
        let name = state.agent.profile.model.clone().or(session.flags.model);
        if self.model_name.as_ref() != Some(&name) {
            let unknown = |_| ModelInfo { name: name.clone().unwrap_or("no model".into()), context_window: 0 };
            state.model = self.services.model(name.as_deref()).unwrap_or_else(unknown);
            self.model_name = Some(name);
        }
        match state.page.as_ref().filter(|page| page.at_end).and_then(|page| page.job) {
            Some(job) => self.show_job(job),
            None => Ok(()),
        }
    }

    pub fn show_job(&mut self, id: i64) -> Result<()> {
        let job = self.store.job(id)?;
        let output = keepon_jobs::tail(&self.store.job_folder(&job), JOB_OUTPUT_CHARS);
        self.state.page = Some(pages::job(&job, self.store.scrub(output)));
        Ok(())
    }
}

/// The question on the screen stays there while it is open. Else the open agent's goes first, then the oldest.
fn pick(store: &Store, shown: Option<Question>, agent: &Agent) -> Result<Option<Question>> {
    let open = [store.open_approvals(Some(&agent.session))?, store.approvals_elsewhere(true)?].concat();
    let others = open.len().saturating_sub(1);
    if let Some(shown) = shown.filter(|shown| open.iter().any(|approval| approval.id == shown.approval.id)) {
        return Ok(Some(Question { others, ..shown }));
    }
    let Some(approval) = open.into_iter().min_by_key(|approval| (approval.agent != agent.name, approval.id)) else {
        return Ok(None);
    };
    let change = store.pending_call(approval.call)?.and_then(|pending| diff::proposed(&pending.call));
    Ok(Some(Question { approval, change, others, selected: 0, top: 0, refusing: false }))
}

/// A command of the person's that has not ended.
pub struct Running {
    pub shell: Shell,
    /// The agent that hears of it, and its item in that agent's transcript. `None` for `/diff`.
    pub shown: Option<(Agent, usize)>,
}
