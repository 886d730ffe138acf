//! `schedule_cron`, `list_crons` and `cancel_cron`.

use std::rc::Rc;

use keepon_agent::{Answer, Invocation, NoArgs, Tool, ToolError, spec};
use keepon_model::ToolSpec;
use keepon_store::{Agent, NewSchedule, refuse};
use keepon_team::{Attendance, IdArgs, is_member};
use keepon_text::shorten;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::schedules::is_served;

pub(crate) fn cron_tools(attendance: Attendance) -> Vec<Rc<dyn Tool>> {
    vec![Rc::new(ScheduleCron(attendance)), Rc::new(ListCrons), Rc::new(CancelCron)]
}

struct ScheduleCron(Attendance);

#[derive(Deserialize, JsonSchema)]
struct Args {
    prompt: String,
    /// Five fields
    cron: Option<String>,
    /// Instead of cron: RFC 3339, or a delay such as +90s
    at: Option<String>,
    recurring: Option<bool>,
    /// Outlives this session; a fresh agent gets only the prompt
    #[serde(default)]
    durable: bool,
    /// IANA name; local by default
    timezone: Option<String>,
}

#[async_trait::async_trait(?Send)]
impl Tool for ScheduleCron {
    fn spec(&self) -> ToolSpec {
        let description = "Have a prompt come to you later, or again and again, as a <scheduled_prompt>. The session stays alive until it has fired or is cancelled.";
        spec::<Args>("schedule_cron", description)
    }

    fn offered_to(&self, agent: &Agent) -> bool {
        is_member(agent)
    }

    async fn run(&self, call: Invocation<'_>) -> Result<Answer, ToolError> {
        fn given(text: &Option<String>) -> Option<&str> {
            text.as_deref().filter(|text| !text.trim().is_empty())
        }
        let args: Args = call.args()?;
        let new = NewSchedule {
            id: None,
            cron: given(&args.cron),
            at: given(&args.at),
            prompt: &args.prompt,
            recurring: args.recurring,
            timezone: given(&args.timezone),
            owner: (!args.durable).then_some(call.agent),
        };
        call.commit(|tx| {
            let schedule = tx.add_schedule(new)?;
            let mut text =
                format!("Scheduled {}: {}, next at {}.", schedule.id, schedule.in_words(), schedule.next_text());
            if args.durable && self.0 == Attendance::Headless && !is_served(tx)? {
                text += " It is durable, so it fires only while `keepon serve` runs, which it does not now.";
                tx.note(call.agent, &text)?;
            }
            Ok(text)
        })
    }
}

struct ListCrons;

#[async_trait::async_trait(?Send)]
impl Tool for ListCrons {
    fn spec(&self) -> ToolSpec {
        spec::<NoArgs>("list_crons", "List the schedules.")
    }

    fn reads_only(&self) -> bool {
        true
    }

    fn offered_to(&self, agent: &Agent) -> bool {
        is_member(agent)
    }

    async fn run(&self, call: Invocation<'_>) -> Result<Answer, ToolError> {
        let all = [call.store.schedules(Some(&call.agent.session))?, call.store.schedules(None)?].concat();
        let lines = all.iter().map(|schedule| {
            let durable = if schedule.session.is_none() { ", durable" } else { "" };
            format!(
                "{} [{}{durable}; next at {}] {}\n",
                schedule.id,
                schedule.in_words(),
                schedule.next_text(),
                shorten(&schedule.prompt, 300)
            )
        });
        Ok(Answer::text(if all.is_empty() {
            "There are no schedules.".into()
        } else {
            shorten(&lines.collect::<String>(), 30_000)
        }))
    }
}

struct CancelCron;

#[async_trait::async_trait(?Send)]
impl Tool for CancelCron {
    fn spec(&self) -> ToolSpec {
        spec::<IdArgs>("cancel_cron", "Remove a schedule.")
    }

    fn offered_to(&self, agent: &Agent) -> bool {
        is_member(agent)
    }

    async fn run(&self, call: Invocation<'_>) -> Result<Answer, ToolError> {
        let IdArgs { id } = call.args()?;
        call.commit(|tx| {
            if tx
                .schedule(&id)?
                .and_then(|schedule| schedule.session)
                .is_some_and(|session| session != call.agent.session)
            {
                refuse!("Schedule {} belongs to another session.", &*id);
            }
            tx.remove_schedule(&id)?;
            Ok(format!("Schedule {} is cancelled.", &*id))
        })
    }
}
