//! Keeps a snapshot from before the person's turn first changes the project folder, and one from when it rests.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeSet, HashSet};
use std::rc::Rc;
use std::time::Duration;

use keepon_commands::off_thread;
use keepon_store::{Agent, AgentId, Job, JobKind, JobStatus, Kind, Result, Store};
use keepon_undo::{History, MAX_FILE_MIB, Recording, Turn};
use tokio::sync::Mutex;

const TITLE_CHARS: usize = 60;
/// The project fact that lists the files which were last named as left out.
const NAMED: &str = "left out of snapshots";

pub struct Recorder {
    store: Rc<Store>,
    history: History,
    /// Held while a snapshot is made, so that no call changes files meanwhile.
    turnstile: Mutex<()>,
    /// With the id of the prompt that it belongs to.
    open: RefCell<Option<(i64, Recording)>>,
    /// The agents that have changed files during it.
    changers: RefCell<HashSet<AgentId>>,
    turn: RefCell<Option<Turn>>,
    /// The lead's entries up to this one have been looked through for a prompt.
    looked: Cell<i64>,
    /// The turn that has no snapshot, which is not tried for again at each call.
    failed: Cell<Option<i64>>,
}

impl Recorder {
    pub fn new(store: Rc<Store>, history: History) -> Self {
        let (turnstile, open, changers, turn, looked, failed) = Default::default();
        Self { store, history, turnstile, open, changers, turn, looked, failed }
    }

    /// The turn that the agent works for, unless that is being recorded already or cannot be.
    pub(crate) fn unrecorded_turn(&self, agent: &Agent) -> Result<Option<Turn>> {
        let caller = agent.parent.map(|parent| self.store.agent(parent)).transpose()?;
        if caller.as_ref().unwrap_or(agent).kind == Kind::Firing {
            return Ok(None);
        }
        let lead = if agent.kind == Kind::Lead { agent.id } else { self.store.lead(&agent.session)?.id };
        if let Some(prompt) = self.store.last_prompt(lead, self.looked.replace(self.store.last_entry(lead)?))? {
            let words = prompt.message.text().replace(char::is_control, " ");
            let title = words.trim().chars().take(TITLE_CHARS).collect();
            self.turn.replace(Some(Turn { session: agent.session.clone(), id: prompt.id, title }));
        }
        let recorded = self.open.borrow().as_ref().map(|(id, _)| *id);
        if recorded.is_some() {
            self.changers.borrow_mut().insert(agent.id);
        }
        Ok(self.turn.borrow().clone().filter(|turn| ![recorded, self.failed.get()].contains(&Some(turn.id))))
    }

    /// A snapshot that fails costs the undo, never the call.
    pub(crate) async fn record(&self, agent: &Agent) -> Result<()> {
        let _alone = self.turnstile.lock().await;
        let Some(turn) = self.unrecorded_turn(agent)? else { return Ok(()) };
        let (history, earlier, id) = (self.history.clone(), self.open.take(), turn.id);
        let begin = move || earlier.map_or(Ok(()), |(_, earlier)| earlier.finish()).and_then(|()| history.record(turn));
        match off_thread(begin).await {
            Ok(recording) => {
                let left_out = recording.left_out.clone();
                self.open.replace(Some((id, recording)));
                self.changers.borrow_mut().insert(agent.id);
                self.name_left_out(agent, &left_out)
            }
            Err(error) => {
                self.failed.set(Some(id));
                self.store.write(|tx| tx.note(agent, format!("`undo` cannot take this turn back: {error}")))
            }
        }
    }

    fn name_left_out(&self, agent: &Agent, files: &[String]) -> Result<()> {
        let named: Vec<String> = self.store.project_fact(NAMED)?.unwrap_or_default();
        let new: Vec<_> = files.iter().filter(|file| !named.contains(file)).collect();
        if new.is_empty() {
            return Ok(());
        }
        let new = keepon_text::some_of(&new, 20);
        self.store.write(|tx| {
            tx.set_project_fact(NAMED, &files)?;
            tx.note(agent, format!("`undo` does not cover files that are over {MAX_FILE_MIB} MiB or unreadable: {new}"))
        })
    }

    /// A call has ended, so what has changed up to now is the turn's.
    pub(crate) fn beat(&self) {
        self.open.borrow().iter().for_each(|(_, recording)| recording.beat());
    }

    /// Whether a recording is open though nobody in it works or has a command running. What changes now is the person's.
    pub fn is_at_rest(&self, working: &[AgentId], jobs: &[Job]) -> bool {
        let changers = self.changers.borrow();
        let runs = |job: &&Job| job.kind == JobKind::Command && job.status == JobStatus::Running;
        let mut busy = working.iter().copied().chain(jobs.iter().filter(runs).map(|job| job.agent));
        self.open.borrow().is_some() && !busy.any(|agent| changers.contains(&agent))
    }

    /// The files in the project folder that the session's finished recordings have changed.
    pub async fn changed_files(&self, session: &str, patience: Duration) -> Result<BTreeSet<String>> {
        let (history, id) = (self.history.clone(), session.to_owned());
        let why = match tokio::time::timeout(patience, off_thread(move || history.changed_by(&id))).await {
            Ok(Ok(files)) => return Ok(files),
            Ok(Err(error)) => error.to_string(),
            Err(_) => "the last snapshot is taking too long".into(),
        };
        let note = format!("the list of changed files is not complete: {why}");
        self.store.write(|tx| tx.note(&tx.lead(session)?, note)).map(|()| BTreeSet::new())
    }

    pub async fn finish(&self, session: &str) -> Result<()> {
        let _alone = self.turnstile.lock().await;
        let Some((_, recording)) = self.open.take() else { return Ok(()) };
        self.changers.take();
        let Err(error) = off_thread(move || recording.finish()).await else { return Ok(()) };
        self.store.write(|tx| tx.note(&tx.lead(session)?, format!("`undo` may not take this turn back: {error}")))
    }
}
