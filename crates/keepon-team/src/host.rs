//! The host's own loop. It sleeps until a commit, a nudge, a deadline or the end of a chore, then runs one round.

use std::pin::pin;
use std::rc::Rc;
use std::time::Duration;

use keepon_agent::{Engine, Reached, Tool};
use keepon_model::Provider;
use keepon_store::{
    AgentId, Ending, Exit, Halt, Job, JobKind, JobStatus, Millis, OnAsk, Result, Session, State, Trouble,
};
use keepon_tools::{Site, Toolbox};
use tokio::sync::Notify;
use tokio::time::{Instant, sleep_until};

use crate::chores::{Chore, Chores, Ended};
use crate::crew::{Attendance, Crew, Team, Watcher};
use crate::mirror::Mirror;
use crate::prompt::Prompter;
use crate::worktrees::Worktrees;
use crate::{landing, notifications, opening, roster, run_check, takeover, tools, upkeep, verdict};

/// Timers stop while a laptop sleeps, so the wall clock is looked at this often.
const MINUTE: Duration = Duration::from_secs(60);
const MIRROR_DELAY: Duration = Duration::from_millis(400);

/// What a host is made of. The caller holds the session's lock.
pub struct Parts {
    pub site: Rc<Site>,
    pub session: String,
    pub attendance: Attendance,
    pub provider: Rc<dyn Provider>,
    /// Those of MCP servers.
    pub more_tools: Vec<Rc<dyn Tool>>,
    pub watcher: Watcher,
    pub seed: u64,
}

pub struct Host {
    team: Rc<Team>,
    crew: Rc<Crew>,
    engine: Rc<Engine>,
    chores: Chores,
    mirror: Mirror,
    stirred: Rc<Notify>,
    /// An agent was stopped by a failure while a person watched, and goes on when the lead does.
    stalled: bool,
    mirror_failed: bool,
}

impl Host {
    /// Brings in the teammates that the flags ask for. A refusal is a mistake in the flags or the settings.
    pub async fn new(parts: Parts) -> Result<Self> {
        let Parts { site, session, attendance, provider, more_tools, watcher, seed } = parts;
        let (store, flags) = (Rc::clone(&site.store), site.flags.borrow().clone());
        let team = Rc::new(Team {
            worktrees: Worktrees::new(Rc::clone(&site)),
            site: Rc::clone(&site),
            session,
            attendance,
            claiming_stopped: false.into(),
        });
        let toolbox =
            Toolbox::new(Rc::clone(&site), [keepon_tools::tools(&site), tools::all(&team), more_tools].concat());
        toolbox.check_names(flags.tools.as_deref().unwrap_or_default()).map_err(keepon_store::Error::Refused)?;
        if flags.team || flags.workers.is_some() || store.has_teammates(&team.session)? {
            team.worktrees.enable(&team.session).await?;
            store.write(|tx| roster::apply(&team, tx, &site.settings.agents))?;
        }
        let stirred = Rc::new(Notify::new());
        let notify = Rc::clone(&stirred);
        store.observe(move |change| {
            if change.stirred {
                notify.notify_one();
            }
        });
        let mut host = Self {
            engine: Rc::new(Engine::new(store, provider, &site.settings, seed)),
            crew: Rc::new(Crew { team: Rc::clone(&team), toolbox, prompter: Prompter::default(), watcher }),
            mirror: Mirror::new(site.folders.project.main(), &team.session),
            chores: Chores::default(),
            team,
            stirred,
            stalled: false,
            mirror_failed: false,
        };
        host.chore(Chore::Opening, async |team| opening::open(&team).await);
        if flags.team {
            host.chore(Chore::Roster, async |team| Ok(roster::follow(&team).await?));
        }
        Ok(host)
    }

    /// Notified when another process has changed the store.
    pub fn doorbell(&self) -> Rc<Notify> {
        Rc::clone(&self.stirred)
    }

    /// Runs the session until it ends or `stop` resolves, and stores how it ended. Dropping the future is a kill.
    pub async fn run(mut self, stop: impl Future<Output = Ending>) -> Ending {
        let ending = tokio::select! {
            biased;
            ending = stop => ending,
            ending = self.serve() => ending,
        };
        self.chores.abort_all().await;
        match self.close(&ending).await {
            Err(halt) if ending.exit == Exit::Done => halt.into_ending(),
            _ => ending,
        }
    }

    async fn serve(&mut self) -> Ending {
        let ending = match self.rounds().await {
            Ok(ending) | Err(Halt::End(ending)) => ending,
            Err(halt) => halt.into_ending(),
        };
        if ending.exit == Exit::Limit && matches!(self.reached(), Some(Reached::Cost { .. } | Reached::Steps(_))) {
            self.engine.requests_settled().await;
        }
        ending
    }

    async fn rounds(&mut self) -> Result<Ending, Halt> {
        let (mut next_minute, mut mirror_due, mut mirror_delay) = (Instant::now() + MINUTE, None, MIRROR_DELAY);
        let mut timer = pin!(sleep_until(next_minute));
        loop {
            let mut wake = next_minute;
            let round = match self.chores.has(&Chore::Opening) {
                true => self.unless_halted(&self.team.site.store.session(&self.team.session)?, None),
                false => self.round()?,
            };
            match round {
                Ok(Some(time)) => wake = wake.min(Instant::now() + self.until(time)),
                Ok(None) => {}
                Err(ending) => return Ok(ending),
            }
            timer.as_mut().reset(wake.min(mirror_due.unwrap_or(wake)));
            tokio::select! {
                biased;
                (chore, ended) = self.chores.next() => self.ended(chore, ended)?,
                () = self.stirred.notified() => drop(mirror_due.get_or_insert(Instant::now() + mirror_delay)),
                () = &mut timer => {}
            }
            if mirror_due.take_if(|due| *due <= Instant::now()).is_some() {
                let began = Instant::now();
                self.update_mirror()?;
                // A huge board must not keep the host busy with writing it out.
                mirror_delay = MIRROR_DELAY.max(began.elapsed() * 5);
            }
            if next_minute <= Instant::now() {
                next_minute = Instant::now() + MINUTE;
                self.every_minute()?;
                self.update_mirror()?;
            }
        }
    }

    fn until(&self, time: Millis) -> Duration {
        Duration::from_millis((time - self.team.site.store.now()).clamp(1, 60_000) as u64)
    }

    /// Returns when the next round is due, or that the run is over.
    fn round(&mut self) -> Result<Result<Option<Millis>, Ending>> {
        let team = Rc::clone(&self.team);
        let (site, store) = (&team.site, &team.site.store);
        let upkeep::Round { session, cut, dismissing, next, board_version } =
            store.write(|tx| upkeep::round(&team, tx))?;
        if let Some(ending) = session.halt {
            return Ok(Err(ending));
        }
        site.flags.replace(session.flags.clone());
        cut.into_iter().for_each(|agent| self.chores.abort(&Chore::Agent(agent)));
        if dismissing {
            self.engine.announce_dismissal();
        }
        let jobs = site.jobs.attend(&session.id)?;
        self.start_chores(&session)?;
        if team.attendance != Attendance::Headless {
            return Ok(Ok(next));
        }
        if !self.can_move(&session, &jobs)? {
            let ending = verdict::ending(store, &session)?;
            // Another process has just added a task or sent mail, so that verdict is out of date.
            if store.board_version()? != board_version || !store.working_agents(&session.id)?.is_empty() {
                self.stirred.notify_one();
                return Ok(Ok(next));
            }
            if ending.exit != Exit::Done || !run_check::is_due(store, &session)? {
                return Ok(Err(ending));
            }
            self.chore(Chore::Check, async |team| run_check::run(&team, &team.site.store.lead(&team.session)?).await);
        }
        Ok(self.unless_halted(&session, next))
    }

    /// Ends a run that was told to stop or is out of time, and else wakes by the time that it will be.
    fn unless_halted(&self, session: &Session, next: Option<Millis>) -> Result<Option<Millis>, Ending> {
        session.halt.clone().map_or(Ok(()), Err)?;
        let limit = self.team.limits().max_time.filter(|_| self.team.attendance == Attendance::Headless);
        let (Some(limit), now) = (limit, self.team.site.store.now()) else { return Ok(next) };
        match limit - session.meter.at(session.kind, now).elapsed {
            ..=0 => Err(Ending::new(Exit::Limit, Reached::Time(limit).to_string())),
            left => Ok(next.into_iter().chain([now + left]).min()),
        }
    }

    fn start_chores(&mut self, session: &Session) -> Result<()> {
        let store = Rc::clone(&self.team.site.store);
        if self.stalled && store.lead(&session.id)?.state == State::Working {
            self.stalled = false;
            store.write(|tx| opening::wake_stalled(tx, &session.id))?;
        }
        for id in store.working_agents(&session.id)? {
            let (engine, crew) = (&self.engine, &self.crew);
            self.chores.ensure(Chore::Agent(id), || {
                let (engine, crew) = (Rc::clone(engine), Rc::clone(crew));
                async move { engine.drive(&*crew, id).await }
            });
        }
        if store.has_teammates(&session.id)? {
            for other in store.other_holders(&session.id)? {
                if store.host_of(&other)?.is_none() {
                    self.chore(Chore::Takeover(other.clone()), async move |team| {
                        takeover::take_over(&team, &other, None).await
                    });
                }
            }
        }
        if self.team.site.has_hooks(keepon_hooks::Event::Notification) && notifications::are_due(&self.team)? {
            self.chore(Chore::Notifications, async |team| notifications::notify(&team).await);
        }
        Ok(())
    }

    fn chore(&mut self, chore: Chore, work: impl AsyncFnOnce(Rc<Team>) -> Result<(), Halt> + 'static) {
        let team = Rc::clone(&self.team);
        self.chores.ensure(chore, || async move { work(team).await });
    }

    /// Whether anything can still happen without a person, or the run has been told to wait for one.
    fn can_move(&self, session: &Session, jobs: &[Job]) -> Result<bool> {
        let (store, id) = (&self.team.site.store, &session.id);
        if self.chores.any_moves() || jobs.iter().any(Job::holds_the_run) || !store.agents_to_stop(id)?.is_empty() {
            return Ok(true);
        }
        for owner in store.schedules(Some(id))?.iter().filter_map(|schedule| schedule.agent) {
            if store.pending_calls(owner)?.is_empty() {
                return Ok(true);
            }
        }
        let needs_a_person = !store.open_approvals(Some(id))?.is_empty() || !landing::waiting(store, id)?.is_empty();
        Ok(if needs_a_person {
            session.flags.on_ask == Some(OnAsk::Wait)
        } else {
            store.next_request_deadline(id)?.is_some()
        })
    }

    fn ended(&mut self, chore: Chore, ended: Ended) -> Result<(), Halt> {
        let store = &self.team.site.store;
        match (ended, chore) {
            (Ended::Well, _) => Ok(()),
            (Ended::Halted(Halt::End(ending)), Chore::Agent(id)) if self.team.attendance == Attendance::Interactive => {
                self.stalled = true;
                Ok(store.write(|tx| {
                    tx.note(&tx.agent(id)?, format!("{}\nSend a message to try again.", ending.why))?;
                    tx.set_state(id, State::Waiting, Some("a message from you"))
                })?)
            }
            (Ended::Halted(halt), _) => Err(halt),
            (Ended::Panicked(what), Chore::Agent(id)) => self.recover(id, &what),
            (Ended::Panicked(what), _) => Err(Halt::failed(format!("a bug in keepon: {what}"))),
        }
    }

    /// A panic costs one agent its turn. A second one, in ending that turn, ends the run.
    fn recover(&self, id: AgentId, what: &str) -> Result<(), Halt> {
        let (store, why) = (&self.team.site.store, format!("a bug in keepon: {what}"));
        if store.agent(id)?.trouble.is_some() {
            return Err(Halt::failed(why));
        }
        Ok(store.write(|tx| {
            tx.cancel_calls(id, &format!("Interrupted by {why}"))?;
            tx.abandon_turn(id, &Trouble { why, limit: false })
        })?)
    }

    fn every_minute(&self) -> Result<()> {
        self.team.site.store.write(|tx| {
            // So that a kill does not give the time back.
            if self.team.limits().max_time.is_some() {
                tx.read_meter(&self.team.session)?;
            }
            tx.follow_clock_back()?;
            landing::retry_waiting(tx, &self.team.session)
        })
    }

    fn reached(&self) -> Option<Reached> {
        let store = &self.team.site.store;
        let session = store.session(&self.team.session).ok()?;
        self.team.limits().reached(&session.meter.at(session.kind, store.now()))
    }

    /// The files are only views, so one that cannot be written earns a line and stops nothing.
    fn update_mirror(&mut self) -> Result<()> {
        let store = &self.team.site.store;
        match self.mirror.update(store) {
            Err(error) if !std::mem::replace(&mut self.mirror_failed, true) => store.write(|tx| {
                tx.note(
                    &tx.lead(&self.team.session)?,
                    format!("the files under .team/ cannot be kept current: {error}"),
                )
            }),
            _ => Ok(()),
        }
    }

    async fn close(&mut self, ending: &Ending) -> Result<(), Halt> {
        let team = Rc::clone(&self.team);
        let (site, store, id) = (&team.site, &team.site.store, &team.session);
        let is_out_of_time = ending.exit == Exit::Limit && matches!(self.reached(), Some(Reached::Time(_)));
        let stop_all = is_out_of_time || matches!(ending.exit, Exit::Interrupted | Exit::Stopped);
        let mut jobs = store.live_jobs(id)?;
        jobs.retain(|job| {
            stop_all
                || job.doomed
                || job.status != JobStatus::Running
                || matches!(job.kind, JobKind::Service | JobKind::Git)
        });
        let doomed = store
            .write(|tx| jobs.iter().filter(|job| job.kind == JobKind::Service).try_for_each(|job| tx.doom_job(job.id)));
        // They are stopped even if the store can no longer be written.
        site.jobs.stop(&jobs).await?;
        doomed?;
        self.update_mirror()?;
        let lead = store.lead(id)?;
        let has_finished = lead.phase == keepon_store::Phase::Idle;
        let text = if has_finished { keepon_agent::last_text(store, lead.id)? } else { String::new() };
        store.write(|tx| tx.close_session(id, ending, &text))?;
        if site.has_hooks(keepon_hooks::Event::Notification) && !stop_all || is_out_of_time {
            notifications::notify(&team).await?;
        }
        Ok(())
    }
}
