//! Sessions to report on, played through the store's operations on a fake clock.

use std::cell::Cell;
use std::path::Path;
use std::rc::Rc;

use keepon_model::{Block, Call, Message, Role, Usage};
use keepon_store::*;
use serde_json::json;
use tempfile::TempDir;

pub const MARKUP: &str = "<img src=x> & </title></text><b id=\"leak\">bold</b>";

struct FakeClock(Cell<Millis>);

impl Clock for FakeClock {
    fn now(&self) -> Millis {
        self.0.get()
    }
}

pub struct Play {
    pub store: Store,
    pub id: String,
    pub lead: Agent,
    pub home: TempDir,
    clock: Rc<FakeClock>,
}

pub fn task(id: &str, subject: &str, blocked_by: &[&str]) -> NewTask {
    let blocked_by = blocked_by.iter().map(|&id| id.into()).collect();
    NewTask { id: Some(id.into()), subject: subject.into(), blocked_by, ..NewTask::default() }
}

pub fn retry(cause: &str) -> Event {
    Event::Retry { cause: cause.into(), attempt: 1, wait_ms: 500 }
}

impl Play {
    pub fn new(prompt: &str, tasks: Vec<NewTask>) -> Self {
        let (home, clock) = (TempDir::new().unwrap(), Rc::new(FakeClock(Cell::new(1_800_000_000_000))));
        let store = Store::open(home.path(), clock.clone()).unwrap();
        let create = |tx: &Tx| tx.create_session(SessionKind::Run, Path::new("/home/me/ledger"), &Flags::default());
        let lead = store.lead(&store.write(create).unwrap().id).unwrap();
        let play = Self { store, id: lead.session.clone(), lead, home, clock };
        play.after(0, |tx| {
            tx.post(play.lead.id, &News::prompt(prompt))?;
            tx.deliver(&play.lead, i64::MAX)?;
            tx.add_tasks(tasks, Some(&play.lead))
        });
        play
    }

    pub fn after<T>(&self, seconds: i64, work: impl FnOnce(&Tx) -> Result<T>) -> T {
        self.clock.0.update(|now| now + seconds * 1000);
        self.store.write(work).unwrap()
    }

    pub fn teammate(&self, name: &str, role: &str) -> Agent {
        let profile = Profile { role: role.into(), ..Profile::default() };
        self.after(0, |tx| tx.create_agent(&self.id, &NewAgent::new(name, Kind::Teammate, profile)))
    }

    pub fn claim(&self, agent: &Agent, id: &str) {
        self.after(1, |tx| tx.wake(agent.id).and_then(|()| tx.claim(id, Claimant::Assignee(agent))));
    }

    /// One request for 25 cents, whose reply makes a call.
    pub fn call(&self, seconds: i64, agent: &Agent, command: &str) -> CallId {
        let input = json!({ "command": command });
        let call = Call { id: "c".into(), name: "bash".into(), input, malformed: None, extra: None };
        let blocks = vec![Block::text("Let me see where this stands."), Block::Call(call)];
        self.after(seconds, |tx| {
            tx.charge(agent, "a/b", Usage { input: 4000, output: 1000, cache_read: 35_000, cache_write: 0 }, 0.25)?;
            tx.record_reply(agent, &Message { role: Role::Assistant, blocks, origin: None })?;
            Ok(tx.pending_calls(agent.id)?[0].id)
        })
    }

    pub fn step(&self, seconds: i64, agent: &Agent, output: &str) {
        let call = self.call(seconds, agent, "cargo test");
        self.after(0, |tx| tx.answer(call, &Output::text(output)));
    }

    pub fn land(&self, agent: &Agent, id: &str, commit: u32, checked: bool) {
        self.step(20, agent, "test result: ok. 41 passed");
        self.after(1, |tx| {
            tx.join_queue(id, agent, "main", Some("Done."))?;
            let proof = keepon_store::Proof { checked, ..Default::default() };
            tx.complete_landed(&tx.queued(id)?.unwrap(), Some(&format!("{commit:08x}").repeat(5)), &proof)?;
            tx.rest(agent)
        });
    }

    pub fn fail(&self, agent: &Agent, id: &str, why: &str) {
        self.after(5, |tx| {
            tx.set_branch(id, Some(&format!("keepon/{id}")))?;
            tx.fail_attempt(&tx.task(id)?, agent, why, 2)?;
            tx.rest(agent)
        });
    }

    pub fn end(&self, exit: Exit, why: &str, last_word: &str) {
        self.after(2, |tx| tx.close_session(&self.id, &Ending::new(exit, why), last_word));
    }
}

/// A lead and three teammates, who meet every kind of fault and leave every kind of thing for the person.
pub fn small_team() -> Play {
    let tasks = vec![
        task("schema", "Add the invoice tables", &[]),
        task("money", "Round money in one place", &[]),
        task("api", "Serve invoices over HTTP", &["schema", "money"]),
        task("pdf", "Render an invoice as PDF", &["money"]),
        task("docs", "Describe the new endpoints", &["api", "schema"]),
        task("deploy", "Migrate the staging database", &["api"]),
        task("mail", "Send invoices by mail", &["pdf", "api"]),
    ];
    let play = Play::new("Add invoices to the billing service", tasks);
    play.step(40, &play.lead, "test result: ok. 30 passed");
    let [ada, bo, cy] = [("ada", "backend"), ("bo", "documents"), ("cy", "reviewer")].map(|(n, r)| play.teammate(n, r));
    play.after(5, |tx| tx.rest(&play.lead));
    play.claim(&ada, "schema");
    play.claim(&bo, "money");
    for agent in [&ada, &bo] {
        play.after(20, |tx| tx.log(agent, &retry("the provider is overloaded (529)")));
    }
    play.land(&bo, "money", 0x3fa9_c210, true);
    play.claim(&bo, "pdf");
    play.land(&ada, "schema", 0x81be_77d4, true);
    play.claim(&ada, "api");
    play.step(60, &bo, "error: no font covers U+20B9");
    play.fail(&bo, "pdf", "the check timed out");
    play.claim(&cy, "pdf");
    play.after(8 * 3600, |tx| tx.log(&play.lead, &Event::Recovered));
    play.after(50, |tx| {
        tx.log(&ada, &Event::Compaction { tokens_before: 160_000, tokens_after: 9000, summarised: true })
    });
    play.land(&ada, "api", 0xc04d_19ee, false);
    play.claim(&ada, "deploy");
    play.claim(&bo, "docs");
    let push = play.call(30, &ada, "git push staging");
    play.after(0, |tx| {
        tx.ask(&ada, push, ApprovalKind::Permission, "git push staging", &[]).and_then(|_| tx.rest(&ada))
    });
    play.step(30, &cy, "error: no font covers U+20B9");
    play.fail(&cy, "pdf", "\x1b[31mno font covers U+20B9\x1b[0m");
    play.step(20, &bo, "test result: ok. 44 passed");
    play.after(5, |tx| {
        tx.join_queue("docs", &bo, "main", None)?;
        tx.set_stage(
            "docs",
            &keepon_store::Stage::Waiting { why: "your changes to README.md are in the way".into(), tip: None },
        )
    });
    play.after(9, |tx| tx.wake(play.lead.id));
    play.step(20, &play.lead, "test result: ok. 44 passed");
    play.end(
        Exit::Failed,
        "task pdf failed",
        "Invoices are stored and served. The PDF needs a font with the rupee sign.",
    );
    play
}

/// Eight workers on a board of ten layers, with a few tasks that never pass.
pub fn big_board(size: usize) -> Play {
    let (mut rng, layer) = (fastrand::Rng::with_seed(7), size / 10);
    let new = |n: usize| {
        let near = |_| (n / layer - 1) * layer + (n % layer + rng.usize(..5)).saturating_sub(2).min(layer - 1);
        let blocked_by = (0..if n < layer { 0 } else { 1 + n % 2 }).map(near).map(|n| format!("mod-{n}")).collect();
        NewTask { blocked_by, ..task(&format!("mod-{n}"), &format!("Port module {n} to the new API"), &[]) }
    };
    let play = Play::new("Port every module to the new storage API", (0..size).map(new).collect());
    play.after(30, |tx| tx.rest(&play.lead));
    let workers: Vec<_> = (1..=8).map(|n| play.teammate(&format!("worker-{n}"), "")).collect();
    while play.store.task_counts().unwrap()[&Status::InProgress] + play.store.ready_tasks(1).unwrap().len() > 0 {
        let worker = &workers[rng.usize(..8)];
        match play.store.held_task(worker.id).unwrap() {
            Some(_) if rng.u8(..25) == 0 => play.after(9, |tx| tx.log(worker, &retry("rate limited (429)"))),
            Some(task) if task.id.ends_with("71") => play.fail(worker, &task.id, "three tests still fail"),
            Some(task) => play.land(worker, &task.id, rng.u32(..), true),
            None => {}
        }
        if let (None, [task]) = (play.store.held_task(worker.id).unwrap(), &play.store.ready_tasks(1).unwrap()[..]) {
            play.claim(worker, &task.id);
        }
    }
    play.end(Exit::Failed, "some tasks failed", "");
    play
}
