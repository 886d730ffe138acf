//! `submit_review`.

use keepon_agent::{Answer, Invocation, Tool, ToolError, spec};
use keepon_model::ToolSpec;
use keepon_store::{Agent, Judgement, Kind, Phase, refuse};
use keepon_text::shorten;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::reviewer::record_judgement;

pub(super) struct SubmitReview;

#[derive(Deserialize, JsonSchema)]
struct Args {
    approve: bool,
    /// For a rejection, each fault with its file and how to see it. For an approval, a sentence or two for the person:
    /// what you checked, and why any flag is harmless
    feedback: Option<String>,
}

#[async_trait::async_trait(?Send)]
impl Tool for SubmitReview {
    fn spec(&self) -> ToolSpec {
        spec::<Args>("submit_review", "Give your verdict. It ends the review.")
    }

    fn reads_only(&self) -> bool {
        true
    }

    fn offered_to(&self, agent: &Agent) -> bool {
        agent.kind == Kind::Reviewer
    }

    async fn run(&self, call: Invocation<'_>) -> Result<Answer, ToolError> {
        let Args { approve, feedback } = call.args()?;
        let feedback = shorten(feedback.as_deref().unwrap_or_default().trim(), 32_000);
        if !approve && feedback.is_empty() {
            refuse!("A rejection needs `feedback`: say what is wrong, so that it can be mended.");
        }
        let judgement = if approve { Judgement::Approved { feedback } } else { Judgement::Rejected { feedback } };
        call.commit(|tx| {
            if !record_judgement(tx, call.agent, &judgement)? {
                refuse!("You have given your verdict already.");
            }
            tx.set_phase(call.agent.id, Phase::Ending)?;
            Ok("Your verdict is recorded.".to_owned())
        })
    }
}
