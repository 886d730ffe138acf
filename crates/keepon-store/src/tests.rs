//! The store through its public operations, on a fake clock.

mod agents;
mod board;
mod calls;
mod files;
mod jobs;
mod mail;
mod queue;
mod schedules;
mod sessions;

use std::cell::Cell;
use std::fmt::Debug;
use std::ops::Deref;
use std::path::Path;
use std::rc::Rc;

use keepon_model::{Block, Call, Message, Role};
use serde_json::json;
use tempfile::TempDir;

use crate::*;

struct FakeClock(Cell<Millis>);

impl Clock for FakeClock {
    fn now(&self) -> Millis {
        self.0.get()
    }
}

/// A store with one session, whose lead was given a prompt.
struct World {
    store: Store,
    clock: Rc<FakeClock>,
    id: String,
    lead: Agent,
    _home: TempDir,
}

impl Deref for World {
    type Target = Store;

    fn deref(&self) -> &Store {
        &self.store
    }
}

impl World {
    fn new() -> Self {
        let home = TempDir::new().unwrap();
        let clock = Rc::new(FakeClock(Cell::new(time("2027-01-01T05:00:00Z"))));
        let store = Store::open(&home.path().join("state"), clock.clone()).unwrap();
        let flags = Flags { led: true, ..Flags::default() };
        let id = store.write(|tx| tx.create_session(SessionKind::Run, Path::new("/project"), &flags)).unwrap().id;
        let lead = store.lead(&id).unwrap();
        Self { store, clock, id, lead, _home: home }
    }

    #[track_caller]
    fn ok<T>(&self, work: impl FnOnce(&Tx) -> Result<T>) -> T {
        self.write(work).unwrap()
    }

    #[track_caller]
    fn refuses<T: Debug>(&self, words: &str, work: impl FnOnce(&Tx) -> Result<T>) {
        match self.write(work) {
            Err(Error::Refused(why)) => assert!(why.contains(words), "`{why}` lacks `{words}`"),
            other => panic!("expected a refusal with `{words}`, got {other:?}"),
        }
    }

    fn pass(&self, span: Millis) {
        self.clock.0.update(|now| now + span);
    }

    fn another_connection(&self) -> Store {
        Store::open(self.folder(), self.clock.clone()).unwrap()
    }

    fn another_session(&self, kind: SessionKind) -> Agent {
        self.ok(|tx| tx.lead(&tx.create_session(kind, Path::new("/project"), &Flags::default())?.id))
    }

    fn teammate(&self, name: &str) -> Agent {
        self.ok(|tx| tx.create_agent(&self.id, &NewAgent::new(name, Kind::Teammate, Profile::default())))
    }

    fn fresh(&self, agent: &Agent) -> Agent {
        self.agent(agent.id).unwrap()
    }

    /// Delivers what is due, and ends the turn.
    fn read(&self, agent: &Agent) -> Vec<News> {
        let letters = self.ok(|tx| tx.deliver(&self.fresh(agent), i64::MAX));
        self.ok(|tx| tx.set_phase(agent.id, Phase::Idle).and_then(|()| tx.rest(&self.fresh(agent))));
        letters.into_iter().map(|letter| letter.news).collect()
    }

    /// Records a reply with one more call.
    fn call(&self, agent: &Agent, name: &str) -> CallId {
        let call = Call { id: name.into(), name: name.into(), input: json!({}), malformed: None, extra: None };
        let blocks = vec![Block::text("On it."), Block::Call(call)];
        self.ok(|tx| tx.record_reply(agent, &Message { role: Role::Assistant, blocks, origin: None }));
        self.pending_calls(agent.id).unwrap().last().unwrap().id
    }

    fn results(&self, agent: &Agent) -> Vec<String> {
        let blocks = self.transcript(agent.id).unwrap().into_iter().flat_map(|entry| entry.message.blocks);
        blocks.filter_map(|block| if let Block::Result(result) = block { Some(result.text) } else { None }).collect()
    }

    fn start_job(&self, agent: &Agent, key: &str, kind: JobKind) -> Job {
        self.ok(|tx| tx.record_job(agent, &NewJob { key, kind, command: key, spec: &key }))
    }
}

fn last_answer(schedule: &str, text: &str) -> LastAnswer {
    LastAnswer { schedule: schedule.into(), prompt: text.into(), time: 0, text: text.into(), is_error: false }
}

fn time(text: &str) -> Millis {
    text.parse::<jiff::Timestamp>().unwrap().as_millisecond()
}

fn task(id: &str, blocked_by: &[&str]) -> NewTask {
    let blocked_by = blocked_by.iter().map(|&id| id.into()).collect();
    NewTask { id: Some(id.into()), subject: format!("Do {id}"), blocked_by, ..NewTask::default() }
}
