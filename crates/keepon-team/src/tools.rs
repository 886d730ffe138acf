//! The tools of the board, the clock and the team.

mod board;
mod cron;
mod mail;
mod plan;
pub(crate) mod team;

use std::rc::Rc;

use keepon_agent::Tool;
use keepon_store::{Agent, Kind};
use serde::{Deserialize, Deserializer};
use serde_json::Value;

use crate::completion::CompleteTask;
use crate::crew::Team;

pub(crate) fn all(team: &Rc<Team>) -> Vec<Rc<dyn Tool>> {
    let team = || Rc::clone(team);
    vec![
        Rc::new(board::CreateTasks(team())),
        Rc::new(board::ListTasks),
        Rc::new(board::GetTask),
        Rc::new(board::ClaimTask(team())),
        Rc::new(CompleteTask(team())),
        Rc::new(board::UpdateTask(team())),
        Rc::new(cron::ScheduleCron(team())),
        Rc::new(cron::ListCrons),
        Rc::new(cron::CancelCron),
        Rc::new(team::SpawnTeammate(team())),
        Rc::new(team::ListTeammates),
        Rc::new(team::RequestShutdown(team())),
        Rc::new(mail::SendMessage(team())),
        Rc::new(plan::SubmitPlan(team())),
        Rc::new(plan::ReviewPlan),
    ]
}

/// A subagent does one job for its caller, and is no part of the team.
fn is_member(agent: &Agent) -> bool {
    agent.kind != Kind::Subagent
}

pub(crate) fn leads(agent: &Agent) -> bool {
    matches!(agent.kind, Kind::Lead | Kind::Firing)
}

/// An id, which a model may also write as a number.
pub(crate) struct Id(String);

impl<'de> Deserialize<'de> for Id {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match Value::deserialize(deserializer)? {
            Value::String(text) => Ok(Self(text.trim().into())),
            Value::Number(number) => Ok(Self(number.to_string())),
            _ => Err(serde::de::Error::custom("an id is a string")),
        }
    }
}

impl std::ops::Deref for Id {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

#[derive(Deserialize)]
struct IdArgs {
    id: Id,
}

fn id_schema() -> Value {
    serde_json::json!({"id": {"type": "string"}})
}
