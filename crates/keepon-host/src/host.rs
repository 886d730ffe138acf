//! The host's own loop. It sleeps until a commit, a nudge, a deadline or the end of a chore, then runs one round.

use std::pin::pin;
use std::rc::Rc;
use std::time::Duration;

use keepon_agent::{Engine, Limits, Reached};
use keepon_hooks::Event;
use keepon_hub::Watch;
use keepon_model::Provider;
use keepon_store::hub::Allowance;
use keepon_store::{
    AgentId, Ending, Exit, Halt, Job, JobKind, JobStatus, Millis, OnAsk, Result, Session, Stage, State, Trouble,
};
use keepon_team::{Attendance, IssueWatch, Team, apply_roster, awaited_hosts, follow_roster, project_moves, take_over};
use tokio::sync::{Notify, oneshot};
use tokio::time::{Instant, sleep, sleep_until, timeout};

use crate::chores::{Chore, Chores, Ended};
use crate::hub_duty::HubDuty;
use crate::mirror_thread::MirrorThread;
use crate::place::Place;
use crate::surroundings::HostSurroundings;
use crate::{last_delivery, notifications, opening, results, run_check, run_result, run_review, upkeep, verdict};

/// Timers stop while a laptop sleeps, so the wall clock is looked at this often.
const MINUTE: Duration = Duration::from_secs(60);
const MIRROR_DELAY: Duration = Duration::from_millis(400);
/// How long a host that ends waits for git. What takes longer is collected by the next.
const GIT_PATIENCE: Duration = Duration::from_secs(5);
/// How long a host that was told to stop waits for its `Notification` hooks.
const HOOK_PATIENCE: Duration = Duration::from_secs(5);

type RestListener = Box<dyn Fn(Option<&Ending>)>;

/// Whoever makes one holds the session's lock.
pub(crate) struct Host {
    team: Rc<Team>,
    surroundings: Rc<HostSurroundings>,
    engine: Rc<Engine>,
    chores: Chores,
    mirror: MirrorThread,
    hub: Option<Rc<HubDuty>>,
    doorbell: Rc<Notify>,
    /// An agent was stopped by a failure while a person watched, and goes on when the lead does.
    stalled: Option<Ending>,
    pub on_rest: Option<RestListener>,
}

impl Host {
    /// Brings in the teammates that the flags ask for. A refusal is a mistake in the flags or the settings.
    pub async fn new(
        surroundings: HostSurroundings,
        place: &Place,
        provider: Rc<dyn Provider>,
        seed: u64,
        mut watch: Option<Watch>,
    ) -> Result<Self, Halt> {
        let team = Rc::clone(&surroundings.team);
        let (store, flags) = (Rc::clone(&team.store), team.flags()?);
        surroundings
            .toolbox
            .check_names(flags.tools.as_deref().unwrap_or_default())
            .map_err(keepon_store::Error::Refused)?;
        let issues = Box::pin(IssueWatch::start(&team)).await?;
        if flags.team || flags.workers.is_some() || flags.delivers() || store.has_teammates(&team.session)? {
            team.open_queue().await?;
            store.write(|tx| apply_roster(&team, tx, &team.settings.agents))?;
        }
        if let Some(watch) = &mut watch {
            watch.greet().await.map_err(|error| keepon_store::Error::Refused(error.to_string()))?;
        }
        let doorbell = Rc::new(Notify::new());
        let notify = Rc::clone(&doorbell);
        store.observe(move |change| {
            if change.wakes_hosts {
                notify.notify_one();
            }
        });
        let mut host = Self {
            engine: Rc::new(Engine::new(store, provider, &team.settings, seed)),
            surroundings: Rc::new(surroundings),
            mirror: MirrorThread::new(place.project.main(), &team.session),
            hub: watch.map(|watch| Rc::new(HubDuty::new(&team, watch))),
            chores: Chores::default(),
            team,
            doorbell,
            stalled: None,
            on_rest: None,
        };
        host.chore(Chore::Opening, async |team| opening::open(&team).await);
        if let Some(hub) = host.hub.clone() {
            host.chore(Chore::Hub, async move |team| hub.run(&team).await);
        }
        if let Some(issues) = issues {
            host.chore(Chore::Issues, async |team| issues.go_on(&team).await);
        }
        if flags.team && !host.team.settings.given.as_ref().is_some_and(|file| file.has_agents) {
            let place = place.clone();
            host.chore(Chore::Roster, async move |team| Ok(follow_roster(&team, &place.env, place.files()).await?));
        }
        Ok(host)
    }

    /// Notified when another process has changed the store.
    pub fn doorbell(&self) -> Rc<Notify> {
        Rc::clone(&self.doorbell)
    }

    /// Runs the session until it ends or `stop` resolves, and stores how it ended. Dropping the future is a kill.
    pub async fn run(mut self, stop: impl Future<Output = Ending>) -> Ending {
        let mut stop = pin!(stop);
        let (ending, was_stopped) = tokio::select! {
            biased;
            ending = &mut stop => (ending, true),
            ending = self.serve() => (ending, false),
        };
        self.chores.abort_all().await;
        let closed = self.close(&ending).await;
        // A hook is a job, so one that is no longer waited for still runs to its end.
        let patience = async {
            if !was_stopped && !self.must_stop_all(&ending) {
                stop.await;
            }
            sleep(HOOK_PATIENCE).await;
        };
        let notified = tokio::select! {
            biased;
            notified = notifications::notify(&self.team), if self.team.hooks.has(Event::Notification) => notified,
            () = patience, if self.team.hooks.has(Event::Notification) => Ok(()),
            else => Ok(()),
        };
        match closed.and(notified) {
            Err(halt) if ending.exit == Exit::Done => halt.into_ending(),
            _ => ending,
        }
    }

    async fn serve(&mut self) -> Ending {
        let ending = self.work().await;
        let is_cut_short = matches!(ending.exit, Exit::Limit | Exit::Failed) && !self.must_stop_all(&ending);
        if !is_cut_short {
            return ending;
        }
        match self.team.flags().map(|flags| flags.pushes()) {
            Ok(true) => Box::pin(last_delivery::make(&self.team, &mut self.chores, &self.doorbell, ending)).await,
            Ok(false) => ending,
            Err(error) => ending.and_then_failed(&error),
        }
    }

    async fn work(&mut self) -> Ending {
        let ending = match self.rounds().await {
            Ok(ending) | Err(Halt::End(ending)) => ending,
            Err(halt) => halt.into_ending(),
        };
        if ending.exit != Exit::Limit {
            return ending;
        }
        match self.is_spent() {
            Ok(true) => {}
            Ok(false) => return ending,
            Err(error) => return ending.and_then_failed(&error),
        }
        // The replies that are on their way are paid for, and so are awaited.
        tokio::select! {
            biased;
            () = self.engine.requests_settled() => ending,
            halted = self.halted() => match halted {
                Ok(halted) if halted.exit == Exit::Limit => ending,
                Ok(halted) => halted,
                Err(error) => ending.and_then_failed(&error),
            },
        }
    }

    /// Resolves once the run is told to stop, or is out of time.
    async fn halted(&self) -> Result<Ending> {
        loop {
            match self.unless_halted(&self.team.store.session(&self.team.session)?, None) {
                Ok(next) => drop(timeout(next.map_or(MINUTE, |time| self.until(time)), self.doorbell.notified()).await),
                Err(ending) => return Ok(ending),
            }
        }
    }

    /// Signals, `stop` and `--max-time` stop all of the session's commands, also after another limit.
    fn must_stop_all(&self, ending: &Ending) -> bool {
        let is_out_of_time = |session: Session| self.unless_halted(&Session { halt: None, ..session }, None).is_err();
        matches!(ending.exit, Exit::Interrupted | Exit::Stopped)
            || ending.exit == Exit::Limit && self.team.store.session(&self.team.session).is_ok_and(is_out_of_time)
    }

    async fn rounds(&mut self) -> Result<Ending, Halt> {
        let (mut next_minute, mut mirror_due) = (Instant::now() + MINUTE, None);
        let mut timer = pin!(sleep_until(next_minute));
        loop {
            let mut wake = next_minute;
            let round = match self.chores.has(&Chore::Opening) {
                true => self.unless_halted(&self.team.store.session(&self.team.session)?, None),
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
                () = self.doorbell.notified() => drop(mirror_due.get_or_insert(Instant::now() + MIRROR_DELAY)),
                () = &mut timer => {}
            }
            if mirror_due.take_if(|due| *due <= Instant::now()).is_some() {
                self.update_mirror()?;
            }
            if next_minute <= Instant::now() {
                next_minute = Instant::now() + MINUTE;
                self.every_minute()?;
                self.update_mirror()?;
            }
        }
    }

    fn until(&self, time: Millis) -> Duration {
        Duration::from_millis((time - self.team.store.now()).clamp(1, 60_000) as u64)
    }

    /// Returns when the next round is due, or that the run is over.
    fn round(&mut self) -> Result<Result<Option<Millis>, Ending>> {
        let team = Rc::clone(&self.team);
        let (store, is_branch_busy) = (&team.store, self.chores.is_branch_busy());
        let upkeep::Round { session, cut, dismissing, next, board_version, acts } =
            store.write(|tx| upkeep::round(&team, tx, is_branch_busy))?;
        if let Some(ending) = session.halt {
            return Ok(Err(ending));
        }
        cut.into_iter().for_each(|agent| self.chores.abort(&Chore::Agent(agent)));
        if dismissing {
            self.engine.announce_dismissal();
        }
        if let Some(hub) = &self.hub {
            hub.changed.notify_one();
            self.engine.announce_grant();
        }
        let jobs = team.commands.jobs.attend(&session.id)?;
        team.queue().inspect(|queue| self.chores.follow(queue, acts));
        self.start_chores(&session)?;
        let recorder = Rc::clone(&self.surroundings.toolbox.recorder);
        if recorder.is_at_rest(&store.working_agents(&session.id)?, &jobs) {
            self.chore(Chore::Snapshot, async move |team| Ok(recorder.finish(&team.session).await?));
        }
        if team.attendance != Attendance::Headless {
            return self.tell_of_rest(board_version).map(|()| Ok(next));
        }
        if !self.can_move(&session, &jobs)? {
            let ending = verdict::ending(&team, &session)?;
            // The queue has just moved, or another process has added a task or sent mail, so that verdict is out of date.
            if store.board_version()? != board_version || !store.working_agents(&session.id)?.is_empty() {
                self.doorbell.notify_one();
                return Ok(Ok(next));
            }
            if ending.exit != Exit::Done {
                return Ok(Err(ending));
            } else if run_result::is_missing(store, &session)? {
                self.chore(Chore::Check, async |team| run_result::remind(&team.store, &team.session));
            } else if run_check::is_due(store, &session)? && !run_review::has_a_reviewer(store, &session)? {
                self.chore(Chore::Check, async |team| run_check::run(&team, &team.store.lead(&team.session)?).await);
            } else if run_review::is_due(store, &session)? {
                self.chore(Chore::Check, async |team| run_review::advance(&team).await);
            } else {
                return Ok(Err(ending));
            }
        }
        Ok(self.unless_halted(&session, next))
    }

    fn tell_of_rest(&self, board_version: i64) -> Result<()> {
        let (Some(listener), store) = (&self.on_rest, &self.team.store) else { return Ok(()) };
        if store.board_version()? != board_version {
            self.doorbell.notify_one();
        } else if !self.chores.any_moves() && !store.queue_of(&self.team.session)?.iter().any(|row| row.stage.moves()) {
            listener(self.stalled.as_ref());
        }
        Ok(())
    }

    /// Ends a run that was told to stop or is out of time, and else wakes by the time that it will be.
    fn unless_halted(&self, session: &Session, next: Option<Millis>) -> Result<Option<Millis>, Ending> {
        session.halt.clone().map_or(Ok(()), Err)?;
        let limit = Limits::new(&session.flags, &self.team.settings.limits)
            .max_time
            .filter(|_| self.team.attendance == Attendance::Headless);
        let (Some(limit), now) = (limit, self.team.store.now()) else { return Ok(next) };
        match limit - session.meter.at(session.kind, now).elapsed {
            ..=0 => Err(Ending::new(Exit::Limit, Reached::Time(limit).to_string())),
            left => Ok(next.into_iter().chain([now + left]).min()),
        }
    }

    fn start_chores(&mut self, session: &Session) -> Result<()> {
        let store = Rc::clone(&self.team.store);
        if self.stalled.is_some() && store.lead(&session.id)?.state == State::Working {
            self.stalled = None;
            store.write(|tx| opening::wake_stalled(tx, &session.id))?;
        }
        for id in store.working_agents(&session.id)? {
            let (engine, around) = (&self.engine, &self.surroundings);
            self.chores.ensure(Chore::Agent(id), || {
                let (engine, around) = (Rc::clone(engine), Rc::clone(around));
                async move { engine.drive(&*around, id).await }
            });
        }
        if store.has_teammates(&session.id)? {
            store.other_holders(&session.id)?.into_iter().try_for_each(|other| self.attend_to(other))?;
        }
        if self.team.hooks.has(Event::Notification) && notifications::are_due(&self.team)? {
            self.chore(Chore::Notifications, async |team| notifications::notify(&team).await);
        }
        Ok(())
    }

    /// Takes over from another session once it has no host. A kill sends no nudge, so a live host's lock is waited for.
    fn attend_to(&mut self, other: String) -> Result<()> {
        let (watch, takeover) = (Chore::Watch(other.clone()), Chore::Takeover(other.clone()));
        if self.chores.has(&watch) || self.chores.has(&takeover) {
            return Ok(());
        }
        match self.team.store.host_of(&other)? {
            None => self.chore(takeover, async move |team| take_over(&team, &other, None).await),
            Some(_) => self.chore(watch, async move |team| {
                let ((ended, end), wait) = (oneshot::channel(), team.store.waiter_for_no_host(&other));
                std::thread::spawn(move || ended.send(wait()));
                Ok(end.await.unwrap_or(Ok(()))?)
            }),
        }
        Ok(())
    }

    fn chore(&mut self, chore: Chore, work: impl AsyncFnOnce(Rc<Team>) -> Result<(), Halt> + 'static) {
        let team = Rc::clone(&self.team);
        self.chores.ensure(chore, || async move { work(team).await });
    }

    /// Whether anything can still happen without a person, or the run has been told to wait for one.
    fn can_move(&self, session: &Session, jobs: &[Job]) -> Result<bool> {
        let (store, id) = (&self.team.store, &session.id);
        if self.chores.any_moves() || jobs.iter().any(Job::holds_the_run) || !store.agents_to_stop(id)?.is_empty() {
            return Ok(true);
        }
        for owner in store.schedules(Some(id))?.iter().filter_map(|schedule| schedule.agent) {
            if store.pending_calls(owner)?.is_empty() {
                return Ok(true);
            }
        }
        let rows = store.queue_of(id)?;
        if rows.iter().any(|row| row.stage.moves()) || self.team.queue().is_some_and(|queue| queue.deliveries.moves()) {
            return Ok(true);
        }
        let waits_for_people = session.flags.on_ask == Some(OnAsk::Wait);
        if self.hub.is_some()
            && (store.write(|tx| project_moves(&self.team, tx))?
                || waits_for_people && !store.approvals_elsewhere(true)?.is_empty())
        {
            return Ok(true);
        }
        if !store.open_approvals(Some(id))?.is_empty() {
            return Ok(waits_for_people);
        }
        if rows.iter().any(|row| matches!(row.stage, Stage::Waiting { .. })) {
            // Another host may be waiting for that task, so it is not waited for in turn.
            return Ok(waits_for_people || store.next_request_deadline(id)?.is_some());
        }
        Ok(store.next_request_deadline(id)?.is_some() || !awaited_hosts(store, id)?.is_empty())
    }

    fn ended(&mut self, chore: Chore, ended: Ended) -> Result<(), Halt> {
        let store = &self.team.store;
        match (ended, chore) {
            (Ended::Well, _) => Ok(()),
            (Ended::Halted(Halt::End(ending)), Chore::Agent(id)) if self.team.attendance == Attendance::Interactive => {
                self.stalled = Some(ending.clone());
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
        let (store, why) = (&self.team.store, format!("a bug in keepon: {what}"));
        if store.agent(id)?.trouble.is_some() {
            return Err(Halt::failed(why));
        }
        Ok(store.write(|tx| {
            tx.cancel_calls(id, &format!("Interrupted by {why}"))?;
            tx.abandon_turn(id, &Trouble { why, limit: false })
        })?)
    }

    fn every_minute(&self) -> Result<()> {
        self.team.queue().inspect(|queue| queue.retry_waiting());
        self.team.store.write(|tx| {
            // So that a kill does not give the time back.
            if Limits::new(&tx.flags(&self.team.session)?, &self.team.settings.limits).max_time.is_some() {
                tx.read_meter(&self.team.session)?;
            }
            tx.follow_clock_back()
        })
    }

    /// Whether a limit on money or steps is reached.
    fn is_spent(&self) -> Result<bool> {
        let store = &self.team.store;
        let session = store.session(&self.team.session)?;
        let reached = Limits::new(&session.flags, &self.team.settings.limits)
            .reached(&session.meter.at(session.kind, store.now()));
        Ok(matches!(reached, Some(Reached::Cost { .. } | Reached::Steps(_)))
            || matches!(store.allowance(&session.id, session.cost)?, Allowance::Spent { .. }))
    }

    fn update_mirror(&mut self) -> Result<()> {
        let failure = self.mirror.update(&self.team.store)?;
        self.note_mirror_failure(failure)
    }

    /// The files are only views, so one that cannot be written earns a line and stops nothing.
    fn note_mirror_failure(&self, failure: Option<String>) -> Result<()> {
        let Some(why) = failure else { return Ok(()) };
        let words = format!("the files under .team/ cannot be kept current: {why}");
        self.team.store.write(|tx| tx.note(&tx.lead(&self.team.session)?, words))
    }

    async fn close(&mut self, ending: &Ending) -> Result<(), Halt> {
        let team = Rc::clone(&self.team);
        let (store, id) = (&team.store, &team.session);
        let stop_all = self.must_stop_all(ending);
        let (git, mut jobs): (Vec<_>, Vec<_>) =
            store.live_jobs(id)?.into_iter().partition(|job| job.kind == JobKind::Git);
        jobs.retain(|job| {
            stop_all || job.stop_requested || job.status != JobStatus::Running || job.kind == JobKind::Service
        });
        let requested = store.write(|tx| {
            jobs.iter().filter(|job| job.kind == JobKind::Service).try_for_each(|job| tx.request_stop(job.id))
        });
        // They are stopped even if the store can no longer be written.
        team.commands.jobs.stop(&jobs).await?;
        requested?;
        if let Some(queue) = team.queue() {
            queue.close().await?;
        }
        timeout(GIT_PATIENCE, team.commands.jobs.stop(&git)).await.unwrap_or(Ok(()))?;
        if let Some(hub) = &self.hub {
            hub.leave_work(&team).await?;
        }
        timeout(GIT_PATIENCE, self.surroundings.toolbox.recorder.finish(id)).await.unwrap_or(Ok(()))?;
        self.update_mirror()?;
        let failure = self.mirror.finish().await;
        self.note_mirror_failure(failure)?;
        // First, since the result is the log's last event.
        if let Some(hub) = &self.hub
            && let Some(words) = hub.say_farewell(ending).await
        {
            store.write(|tx| tx.note(&tx.lead(id)?, words))?;
        }
        let changed = self.surroundings.toolbox.recorder.changed_files(id, GIT_PATIENCE).await?;
        let results = results::gather(store, id, ending, changed)?;
        Ok(store.write(|tx| tx.close_session(id, ending, results))?)
    }
}
