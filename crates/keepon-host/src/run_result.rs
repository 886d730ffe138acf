//! `--json-schema`: the lead's `submit_result`, and the reminders that send it back before a run can end without one.

use std::rc::Rc;

use keepon_agent::{Answer, Invocation, Tool, ToolError};
use keepon_model::ToolSpec;
use keepon_store::{Agent, AgentId, Db, Flags, Halt, Kind, News, Output, Phase, Result, Session, Store, Trouble};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::result_schema::ResultSchema;

const FACT: &str = "result of the run";
const MAX_REMINDERS: u32 = 2;
/// Without an end to them, a schema that nothing fits would spend all night.
const MAX_MISFITS: u32 = 8;

/// Stored in this JSON shape.
#[derive(Default, Serialize, Deserialize)]
struct State {
    submitted: Option<Submitted>,
    /// These two count from the last result that fitted, or the last run that gave up.
    reminders: u32,
    misfits: u32,
}

#[derive(Serialize, Deserialize)]
struct Submitted {
    value: Value,
    schema: Value,
    /// The lead's last entry then.
    moment: i64,
}

fn state(db: &Db, lead: AgentId) -> Result<State> {
    Ok(db.fact(lead, FACT)?.unwrap_or_default())
}

/// The result, unless the lead has worked on since, or the schema is another now.
pub(crate) fn standing(db: &Db, session: &str) -> Result<Option<Value>> {
    let Some(wanted) = db.flags(session)?.result_schema else { return Ok(None) };
    let lead = db.lead(session)?.id;
    let Some(Submitted { value, schema, moment }) = state(db, lead)?.submitted else { return Ok(None) };
    Ok((schema == wanted && !db.has_gone_on(lead, moment)?).then_some(value))
}

pub(crate) fn is_missing(db: &Db, session: &Session) -> Result<bool> {
    Ok(session.flags.result_schema.is_some() && standing(db, &session.id)?.is_none())
}

/// Nothing else can move: sends the lead back, or gives up.
pub(crate) fn remind(store: &Store, session: &str) -> Result<(), Halt> {
    let gives_up = store.write(|tx| {
        let lead = tx.lead(session)?.id;
        let state = state(tx, lead)?;
        if state.reminders >= MAX_REMINDERS {
            return tx.set_fact(lead, FACT, &State::default()).map(|()| true);
        }
        let text = "You are not done. A program waits for your result: call submit_result with the outcome as it \
                    stands now, even if you have called it before.";
        tx.post(lead, &News::SentBack { text: text.into() })?;
        tx.set_fact(lead, FACT, &State { reminders: state.reminders + 1, ..state }).map(|()| false)
    })?;
    match gives_up {
        true => Err(Halt::failed(format!(
            "after {MAX_REMINDERS} reminders, the lead has given no result for --json-schema"
        ))),
        false => Ok(()),
    }
}

/// The tool, if the session has a schema.
pub(crate) fn tool(flags: &Flags) -> Result<Option<Rc<dyn Tool>>, String> {
    let Some(schema) = flags.result_schema.clone() else { return Ok(None) };
    let compiled = ResultSchema::new(&schema).map_err(|why| format!("--json-schema: {why}"))?;
    Ok(Some(Rc::new(SubmitResult { schema, compiled })))
}

struct SubmitResult {
    schema: Value,
    compiled: ResultSchema,
}

#[async_trait::async_trait(?Send)]
impl Tool for SubmitResult {
    fn spec(&self) -> ToolSpec {
        ToolSpec {
            name: "submit_result".into(),
            description: "Hand in the outcome, once the work is done. It ends your turn.".into(),
            schema: self.schema.as_object().map(keepon_mcp::acceptable_schema).unwrap_or_default(),
        }
    }

    fn reads_only(&self) -> bool {
        true
    }

    fn has_a_foreign_schema(&self) -> bool {
        true
    }

    fn offered_to(&self, agent: &Agent) -> bool {
        agent.kind == Kind::Lead
    }

    async fn run(&self, call: Invocation<'_>) -> Result<Answer, ToolError> {
        let lead = call.agent.id;
        let Err(causes) = self.compiled.check(call.input) else {
            return call.commit(|tx| {
                let (value, schema, moment) = (call.input.clone(), self.schema.clone(), tx.last_entry(lead)?);
                tx.set_fact(
                    lead,
                    FACT,
                    &State { submitted: Some(Submitted { value, schema, moment }), ..State::default() },
                )?;
                tx.set_phase(lead, Phase::Ending)?;
                Ok("Your result is recorded.".into())
            });
        };
        call.transact(|tx| {
            let mut state = state(tx, lead)?;
            state.misfits += 1;
            if state.misfits >= MAX_MISFITS {
                let why = format!("{MAX_MISFITS} results in a row did not fit --json-schema. The last:\n{causes}");
                tx.abandon_turn(lead, &Trouble { why, limit: false })?;
                state = State::default();
            }
            tx.set_fact(lead, FACT, &state)?;
            let text =
                format!("The result does not fit its schema:\n{causes}\nCall submit_result again, with all of it.");
            Ok(tx.answer(call.pending.id, &Output::error(text))?)
        })
    }
}
