//! `submit_plan` and `review_plan`.

use keepon_agent::{Answer, Invocation, Tool, ToolError, spec};
use keepon_model::ToolSpec;
use keepon_store::{Agent, ApprovalKind, Kind, News, OnAsk, Output, Verdict, refuse};
use keepon_tools::PLAN_APPROVED;
use schemars::JsonSchema;
use serde::Deserialize;

use super::arguments::{Id, leads};

pub(super) struct SubmitPlan;

#[derive(Deserialize, JsonSchema)]
struct SubmitArgs {
    plan: String,
}

#[async_trait::async_trait(?Send)]
impl Tool for SubmitPlan {
    fn spec(&self) -> ToolSpec {
        let description =
            "Submit your plan for approval, if you were told that you need one. It waits for the verdict.";
        spec::<SubmitArgs>("submit_plan", description)
    }

    fn reads_only(&self) -> bool {
        true
    }

    fn offered_to(&self, agent: &Agent) -> bool {
        agent.kind == Kind::Teammate
    }

    /// Runs once to ask, and again when the question has been answered.
    async fn run(&self, call: Invocation<'_>) -> Result<Answer, ToolError> {
        let (agent, id, SubmitArgs { plan }) = (call.agent, call.pending.id, call.args()?);
        let flags = call.store.flags(&agent.session)?;
        call.transact(|tx| {
            let Some(question) = tx.approvals_for(id, ApprovalKind::Plan)?.pop() else {
                if plan.trim().is_empty() {
                    refuse!("The plan is empty: say what you will change, and how you will check it.");
                }
                let reviewer = tx.overseer(agent)?;
                if !tx.hears_of_the_team(&reviewer)? && flags.on_ask == Some(OnAsk::Deny) {
                    refuse!("Nobody is there to approve a plan. End your turn, with the plan as your last text.");
                }
                let question = tx.ask(agent, id, ApprovalKind::Plan, &plan, &[])?;
                let request = News::PlanRequest { id: question.to_string(), from: agent.name.clone(), plan };
                return Ok(tx.post(reviewer.id, &request).map(drop)?);
            };
            let verdict = match (question.verdict, tx.held_task(agent.id)?) {
                (Verdict::Approved, Some(task)) => {
                    tx.approve_plan(&task.id).map(|()| "Your plan is approved. Go ahead.")
                }
                (Verdict::Approved, None) => {
                    tx.set_fact(agent.id, PLAN_APPROVED, &true).map(|()| "Your plan is approved. Go ahead.")
                }
                _ => Ok("Your plan is rejected. Revise it, and submit it again."),
            }?;
            let feedback = question.feedback.map(|feedback| format!("\nFeedback: {feedback}")).unwrap_or_default();
            Ok(tx.answer(id, &Output::text(format!("{verdict}{feedback}")))?)
        })
    }
}

pub(super) struct ReviewPlan;

#[derive(Deserialize, JsonSchema)]
struct ReviewArgs {
    id: Id,
    approve: bool,
    feedback: Option<String>,
}

#[async_trait::async_trait(?Send)]
impl Tool for ReviewPlan {
    fn spec(&self) -> ToolSpec {
        spec::<ReviewArgs>("review_plan", "Answer a <plan_request>. The teammate waits until you do.")
    }

    fn offered_to(&self, agent: &Agent) -> bool {
        leads(agent)
    }

    async fn run(&self, call: Invocation<'_>) -> Result<Answer, ToolError> {
        let ReviewArgs { id, approve, feedback } = call.args()?;
        call.commit(|tx| {
            // Only plans: a question of permission is for a person, never a model.
            let mut plans = tx.open_approvals(Some(&call.agent.session))?;
            plans.retain(|open| open.kind == ApprovalKind::Plan);
            let Some(plan) = plans.iter().find(|plan| plan.id.to_string() == *id) else {
                let open: Vec<_> = plans.iter().map(|plan| format!("{} from {}", plan.id, plan.agent)).collect();
                refuse!(
                    "No plan {} awaits review; a person may have answered it. Open plans: [{}]",
                    &*id,
                    open.join(", ")
                );
            };
            if approve {
                tx.approve(plan.id, false, feedback.as_deref())
            } else {
                tx.deny(plan.id, feedback.as_deref())
            }?;
            Ok(format!("{} has your verdict.", plan.agent))
        })
    }
}
