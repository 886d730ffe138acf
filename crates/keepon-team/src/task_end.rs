//! What an agent hears when its task is completed, refused or left to wait, and what that does to its turn.

use keepon_store::{Agent, CallId, Kind, News, Output, Phase, Result, Task, Tx};
use keepon_text::shorten;

pub(crate) const COMPLETE_TASK: &str = "complete_task";
pub(crate) const MAX_REFUSALS: usize = 5;

/// An agent's call to complete a task, which is yet to be answered.
pub(crate) struct Completion<'a> {
    pub tx: &'a Tx<'a>,
    pub agent: &'a Agent,
    pub task: &'a Task,
    /// `None` if an interruption has taken it, and the agent gets a notice instead.
    pub call: Option<CallId>,
}

impl Completion<'_> {
    fn answer(&self, output: Output) -> Result<()> {
        match self.call {
            Some(call) => self.tx.answer(call, &output),
            None => self.tx.post(self.agent.id, &News::SentBack { text: output.text }).map(drop),
        }
    }

    /// The agent's work on the task is over.
    pub fn end(&self, text: String) -> Result<()> {
        self.answer(Output::text(text))?;
        end_work(self.tx, self.agent, self.task, self.call)
    }

    /// `how` it landed, and the tasks that became `ready`.
    pub fn accept(&self, how: &str, ready: &[String]) -> Result<()> {
        let ready =
            if ready.is_empty() { String::new() } else { format!(" Now ready: {}.", shorten(&ready.join(", "), 2000)) };
        self.end(format!("Task {} is completed.{how}{ready}", self.task.id))
    }

    /// Counts one more refusal, and returns how many tries are left. A lead has no attempts, and so never runs out.
    pub fn count_refusal(&self) -> Result<Option<usize>> {
        let count = self.tx.count_refusal(&self.task.id)?;
        Ok((self.agent.kind == Kind::Teammate).then(|| MAX_REFUSALS.saturating_sub(count)))
    }

    /// Sends the agent back to work, with a word on what to do `next`. With no tries `left`, the attempt fails.
    pub fn refuse(&self, why: &str, next: &str, left: Option<usize>, max_attempts: u32) -> Result<()> {
        let next = match left {
            None => next.into(),
            Some(0) => "That was the last try: this attempt has failed.".into(),
            Some(1) => format!("{next} You have one try left, so run the checks yourself first."),
            Some(left) => format!("{next} You have {left} tries left."),
        };
        self.answer(Output::error(format!("Task {} is not completed. {why}\n{next}", self.task.id)))?;
        if left == Some(0) {
            let why = format!("complete_task was refused {MAX_REFUSALS} times. {}", shorten(why, 3000));
            self.tx.fail_attempt(self.task, self.agent, &why, max_attempts)?;
            end_work(self.tx, self.agent, self.task, self.call)?;
        }
        Ok(())
    }
}

pub(crate) const MEND_IT: &str = "Mend it, then call complete_task again.";

/// Ends what an agent did for a task that it no longer holds, in the call `last`.
pub(crate) fn end_work(tx: &Tx, agent: &Agent, task: &Task, last: Option<CallId>) -> Result<()> {
    if tx.slot_of(agent.id)?.is_some_and(|slot| slot.task.as_ref() == Some(&task.id)) {
        // They were meant for its clone, and would run in the project folder.
        let is_for_the_folder = |name: &str| ["bash", "write_file", "edit_file", "subagent"].contains(&name);
        let later = tx.pending_calls(agent.id)?.into_iter().filter(|call| Some(call.id) != last);
        for call in later.take_while(|call| call.call.name != "claim_task") {
            if is_for_the_folder(&call.call.name) {
                tx.answer(call.id, &Output::error(format!("Not run: your work on task {} had ended.", task.id)))?;
            }
        }
        if !task.assigned {
            tx.post_quietly(agent.id, &News::notice("With no task, you work in the project folder again."))?;
        }
    }
    // Once an assigned task is over, the model has nothing to be asked.
    if task.assigned && last.is_some() { tx.set_phase(agent.id, Phase::Ending) } else { Ok(()) }
}
