//! One seed's run: host after host on one store, until the board is finished.

use std::cell::RefCell;
use std::fs;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::time::Duration;

use fastrand::Rng;
use keepon_git::Project;
use keepon_host::{Attendance, Backends, Place, Request, Resume, launch};
use keepon_settings::Env;
use keepon_store::{Ending, Exit, Flags, News, SessionKind, Status, Store};
use tokio::task::{LocalSet, spawn_local};
use tokio::time::{Instant, sleep};

use crate::brain::KICKOFF;
use crate::kill::{EPOCH, PausedClock, Switch};
use crate::person::Person;
use crate::provider::Server;
use crate::record::Record;
use crate::repository::Repository;
use crate::scenario::{Scenario, pick};
use crate::verdict::{Provocation, Standing};
use crate::{Outcome, ensure};

/// Longer than all the waits of a scenario together.
const LONGEST_RUN: Duration = Duration::from_secs(6 * 3600);
/// How many hosts may end unfinished after the last fault, kill and deed. Each needs something of the person.
const MOST_CALM_ENDINGS: usize = 12;
/// Ends a seed in which no host comes far enough for the faults to stop.
const MOST_HOSTS: usize = 100;

struct World {
    scenario: Rc<Scenario>,
    home: PathBuf,
    env: Env,
    start: Instant,
    /// Not a host's connection.
    store: Rc<Store>,
    session: String,
    flags: RefCell<Flags>,
    switch: Rc<Switch>,
    server: Rc<Server>,
    repository: Rc<Repository>,
    person: Person,
}

pub fn simulate(seed: u64) -> Outcome<Record> {
    // The store draws a session's id from this thread's generator.
    fastrand::seed(seed);
    let home = tempfile::tempdir_in("/dev/shm").or_else(|_| tempfile::tempdir())?;
    tokio::runtime::Builder::new_current_thread().enable_all().start_paused(true).build()?.block_on(async {
        let world = Rc::new(World::new(Scenario::new(seed), home.path())?);
        let lives = world.finish().await;
        let log = world.store.events(&world.session, 0, u32::MAX)?;
        for logged in log.iter().filter(|_| std::env::var_os("KEEPON_SIM_TRACE").is_some()) {
            let event = serde_json::to_string(&logged.event)?.replace('…', "");
            println!("{:>8} {:<10} {event}", logged.time - EPOCH, logged.agent);
        }
        Ok(Record {
            lives: lives?,
            agents: Record::read_agents(&world.store, &world.session)?,
            tasks: world.store.tasks()?,
            log,
            asked: world.server.asked.take(),
            billed: world.server.billed.take(),
            cost: world.store.session(&world.session)?.cost,
            is_reviewed: world.scenario.settings["team"]["review"] == true,
            sent_from_outside: world.person.sent.take(),
            max_requests: world.scenario.max_requests,
            max_attempts: world.scenario.settings["team"]["max_attempts"].as_u64().unwrap_or_default(),
            commits: world.switch.commits.get(),
            history: world.scenario.queue.map(|_| world.repository.history()),
            lanes: world.scenario.queue.unwrap_or_default().0,
            batch: world.scenario.queue.unwrap_or_default().1,
        })
    })
}

impl World {
    fn new(scenario: Scenario, home: &Path) -> Outcome<Self> {
        let (scenario, start, env) = (Rc::new(scenario), Instant::now(), Env::from_iter([("HOME", home)]));
        fs::create_dir_all(home.join("project"))?;
        fs::create_dir_all(env.config_dir()?)?;
        fs::write(env.config_dir()?.join("config.json"), scenario.settings.to_string())?;
        let store = Rc::new(Store::open(&home.join("state"), Rc::new(PausedClock { start, switch: None }))?);
        let session = store.write(|tx| {
            tx.add_tasks(scenario.board.clone(), None)?;
            tx.create_session(SessionKind::Run, &home.join("project"), &scenario.flags).map(|session| session.id)
        })?;
        let switch = Rc::new(Switch::new(&scenario.kills));
        let repository = Rc::new(Repository::new(scenario.seed, PausedClock { start, switch: None }));
        Ok(Self {
            server: Rc::new(Server::new(scenario.clone(), store.clone(), session.clone(), switch.clone())),
            person: Person::new(scenario.clone(), store.clone(), session.clone(), repository.clone()),
            repository,
            flags: RefCell::new(scenario.flags.clone()),
            home: home.into(),
            scenario,
            env,
            start,
            store,
            session,
            switch,
        })
    }

    /// Returns how each host ended; `None` is a kill.
    async fn finish(self: &Rc<Self>) -> Outcome<Vec<Option<Exit>>> {
        let (mut lives, mut calm_endings, mut dice) = (Vec::new(), 0, Rng::with_seed(self.scenario.seed));
        loop {
            let is_calm = self.server.asked.borrow().len() >= self.scenario.stormy_requests;
            self.person.has_asked_to_stop.set(false);
            let ending = self.live(dice.u64(..)).await?;
            lives.push(ending.as_ref().map(|ending| ending.exit));
            self.server.lives.set(lives.len());
            ensure!(lives.len() <= MOST_HOSTS, "host after host gets nowhere: {ending:?}");
            if let Some(ending) = ending {
                if self.is_finished(&ending, lives.len() - 1)? {
                    return Ok(lives);
                }
                calm_endings += usize::from(is_calm && self.person.next_in().is_none());
                ensure!(calm_endings <= MOST_CALM_ENDINGS, "the board is not finished once faults stop: {ending:?}");
            }
            sleep(Duration::from_millis(pick(&mut dice, &[0, 500, 3000, 3000, 600_000]))).await;
            self.person.act()?;
        }
    }

    /// Judges an ending, and does what a person would do about it.
    fn is_finished(&self, ending: &Ending, life: usize) -> Outcome<bool> {
        let stored = self.store.session(&self.session)?.ending;
        ensure!(stored.as_ref() == Some(ending), "the host ended with {ending:?}, and stored {stored:?}");
        let provocation = Provocation {
            was_asked_to_stop: self.person.has_asked_to_stop.get(),
            asked: &self.server.asked.borrow(),
            life,
            lead: self.store.lead(&self.session)?.id,
        };
        let standing = Standing::read(&self.store, &self.session)?;
        match standing.judge(ending) {
            Err(_) if provocation.explains(ending.exit) => return Ok(false),
            judged => judged?,
        }
        let is_complete = standing.tasks.iter().all(|task| task.status == Status::Completed);
        if !self.person.unblock()? && !is_complete && !standing.claiming_has_stopped {
            let workers = &mut self.flags.borrow_mut().workers;
            *workers = Some(workers.unwrap_or(0) + 1);
        }
        Ok(is_complete && ending.exit == Exit::Done && self.person.next_in().is_none())
    }

    /// Runs one host, with tasks and a connection of its own, and leaves nothing of it.
    async fn live(self: &Rc<Self>, seed: u64) -> Outcome<Option<Ending>> {
        let clock = PausedClock { start: self.start, switch: Some(self.switch.clone()) };
        let (store, switch) = (Rc::new(Store::open(&self.home.join("state"), Rc::new(clock))?), self.switch.clone());
        store.observe(move |_| switch.committed());
        let (connection, tasks) = (Rc::downgrade(&store), LocalSet::new());
        let life = async {
            tokio::select! {
                biased;
                () = self.switch.died.notified() => Ok(None),
                ending = spawn_local(self.clone().host(store, seed)) => Ok(Some(ending??)),
                () = sleep(LONGEST_RUN) => Err("the host hangs".into()),
            }
        };
        let ending = tasks.run_until(life).await;
        drop(tasks);
        ensure!(connection.upgrade().is_none(), "a host's connection outlives it");
        self.switch.dead.set(false);
        self.switch.failure.take().map_or(ending, |why| Err(why.into()))
    }

    /// What `keepon run` does, from the flags to the ending.
    async fn host(self: Rc<Self>, store: Rc<Store>, seed: u64) -> Outcome<Ending> {
        let (cwd, flags) = (self.home.join("project"), self.flags.borrow().clone());
        let project = Project { root: cwd.clone(), checkout: cwd.clone(), git_dir: Some(cwd.join(".git")) };
        let is_kicked_off = store.letters(&self.session, 0)?.iter().any(|letter| letter.news == News::prompt(KICKOFF));
        let request = Request {
            place: &Place { env: self.env.clone(), cwd, project, added: Default::default() },
            resume: Resume::Newest,
            prompt: (flags.led && !is_kicked_off).then(|| KICKOFF.into()),
            flags,
            attendance: Attendance::Headless,
            watcher: Box::new(|_, _| {}),
        };
        let backends = Backends {
            store,
            provider: self.server.clone(),
            executor: Some(self.repository.clone()),
            describes_folder: false,
            look: None,
            seed,
        };
        let host = launch(request, backends).await?;
        let meddle = async {
            while let Some(wait) = self.person.next_in() {
                sleep(wait).await;
                // A dead host may hold the store's lock until it is dropped.
                self.switch.unwind_if_dead();
                self.person.act().unwrap_or_else(|why| self.switch.fail(why.to_string()));
            }
            std::future::pending().await
        };
        Ok(host.run(meddle).await)
    }
}
