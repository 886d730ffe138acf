//! `send_message`, and the guard against agents that only write to each other.

use std::rc::Rc;

use keepon_agent::{Answer, Invocation, Tool, ToolError, spec};
use keepon_model::ToolSpec;
use keepon_store::{Agent, Ending, Exit, Mail, Result, Trouble, Tx, message_id, millis, refuse};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::arguments::{Id, is_member};
use crate::team::{Attendance, Team};

const NAME: &str = "send_message";
const DEFAULT_TIMEOUT_S: f64 = 600.0;
const MAX_IDLE_EXCHANGES: u32 = 10;

pub(super) struct SendMessage(pub Rc<Team>);

#[derive(Deserialize, JsonSchema)]
struct Args {
    /// A name, or * for all
    to: String,
    content: String,
    /// The answer, or a <request_timeout>, comes later
    #[serde(default)]
    expects_reply: bool,
    timeout_s: Option<f64>,
    /// The id of the message that this answers
    reply_to: Option<Id>,
}

/// How many times in a row an agent has answered news with nothing but mail, while nobody did any work.
#[derive(Default, Serialize, Deserialize)]
struct Chatter {
    count: u32,
    /// The event log's end at its last message.
    since: i64,
}

#[async_trait::async_trait(?Send)]
impl Tool for SendMessage {
    fn spec(&self) -> ToolSpec {
        spec::<Args>(NAME, "Send mail to another agent. It returns at once.")
    }

    fn reads_only(&self) -> bool {
        true
    }

    fn offered_to(&self, agent: &Agent) -> bool {
        is_member(agent)
    }

    async fn run(&self, call: Invocation<'_>) -> Result<Answer, ToolError> {
        let (agent, args) = (call.agent, call.args::<Args>()?);
        call.commit(|tx| {
            let timeout = millis(args.timeout_s.filter(|seconds| *seconds > 0.0).unwrap_or(DEFAULT_TIMEOUT_S));
            let deadline = args.expects_reply.then_some(tx.now + timeout);
            let mail = Mail {
                content: &args.content,
                deadline,
                reply_to: args.reply_to.as_deref().filter(|id| !id.is_empty()),
            };
            let receivers = receivers(tx, agent, args.to.trim())?;
            if self.is_endless(tx, agent)? {
                return Ok("Not sent: this exchange goes on and on with no work done, and has been stopped.".into());
            }
            let sent =
                receivers.iter().map(|to| Ok(format!("{} to {}", message_id(tx.send(agent, to, mail)?), to.name)));
            let sent = keepon_text::shorten(&sent.collect::<Result<Vec<_>>>()?.join(", "), 4000);
            Ok(format!(
                "Sent {sent}.{}",
                if args.expects_reply { " End your turn to wait for the answer." } else { "" }
            ))
        })
    }
}

fn receivers(tx: &Tx, from: &Agent, to: &str) -> Result<Vec<Agent>> {
    let mut all = tx.receivers(&from.session, to)?;
    all.retain(|agent| agent.id != from.id);
    if all.is_empty() {
        refuse!("There is nobody but you to get it. list_teammates shows the team.");
    }
    Ok(all)
}

impl SendMessage {
    /// Counts this message, and stops the exchange if it is one too many.
    fn is_endless(&self, tx: &Tx, agent: &Agent) -> Result<bool> {
        let Chatter { mut count, since } = tx.fact(agent.id, "chatter")?.unwrap_or_default();
        if tx.worked_since(&agent.session, since, NAME)? {
            count = 0;
        }
        count += u32::from(tx.heard_since(agent, since)?);
        let endless = count > MAX_IDLE_EXCHANGES;
        tx.set_fact(agent.id, "chatter", &Chatter { count: if endless { 0 } else { count }, since: tx.last_event()? })?;
        if endless {
            let why = format!(
                "{} was woken {MAX_IDLE_EXCHANGES} times in a row only to send mail, while no agent did any work",
                agent.name
            );
            match self.0.attendance {
                Attendance::Headless => tx.halt(&agent.session, &Ending::new(Exit::Limit, why))?,
                Attendance::Standing | Attendance::Interactive => {
                    tx.abandon_turn(agent.id, &Trouble { why, limit: true })?
                }
            }
        }
        Ok(endless)
    }
}
