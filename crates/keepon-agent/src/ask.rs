//! Asking: deliver the inbox, make the history fit, ask the model, and store what comes of it in one transaction.

use std::time::Duration;

use keepon_model::{Api, Block, Fault, Message, Reply};
use keepon_store::{Event, Halt, News, Phase, Tx};

use crate::compaction;
use crate::exchange::{Exchanged, Rejection};
use crate::history::{size, tokens};
use crate::memo::Setup;
use crate::recovery::{Judgement, MAX_CONTINUATIONS, Standing, judge, silently_truncated};
use crate::repeats::{STOP_AT, WARN_AT};
use crate::step::Step;
use crate::stray_call::is_stray_call;

const GO_ON: &str =
    "Your reply was cut off by the output limit. Go on from exactly where it stopped, with no apology or recap.";
const CALL_CUT: &str = "Your reply was cut off by the output limit, and none of its tool calls ran. \
                        Make them again in smaller pieces: write a long file in several edits.";
const EMPTY: &str = "Your reply was empty. Go on with the work, or say what the outcome is.";
const GARBLED: &str = "Your tool call could not be read, so nothing ran. Make it again as a real tool call, and not as \
                       text, with one JSON object as its arguments.";

impl Step<'_> {
    pub async fn ask(mut self, horizon: i64) -> Result<(), Halt> {
        if !self.open(horizon)? {
            return Ok(());
        }
        if self.memo.restate {
            Box::pin(self.restate_records()).await?;
        }
        if self.estimate() >= self.threshold().max(self.memo.compact_again_at) {
            Box::pin(self.compact(0)).await?;
        }
        let (mut rounds, mut stripped) = (0, Vec::new());
        loop {
            let (window, cause) = match self.exchange(None).await? {
                Exchanged::Reply(reply) => match self.take(reply)? {
                    Some(too_long) => too_long,
                    None => return Ok(()),
                },
                Exchanged::Rejected(Rejection::TooLong { window }, fault) => (window, fault.message),
                Exchanged::Rejected(rejection, fault) if !stripped.contains(&rejection) => {
                    stripped.push(rejection);
                    self.strip(rejection, &fault)?;
                    continue;
                }
                Exchanged::Rejected(_, fault) | Exchanged::Refused(fault) => return self.refused(fault),
                Exchanged::CalledOff => return Ok(()),
            };
            self.log_retry(cause.clone(), rounds + 1, Duration::ZERO)?;
            self.learn_window(window, self.estimate());
            if !Box::pin(self.make_room(&mut rounds)).await? {
                let why = format!(
                    "the prompt, of about {} tokens, does not fit the window of {}, and compaction cannot make it \
                     ({cause}). Go on with a larger model (--model), fewer tools (--tools) or a shorter prompt",
                    self.estimate(),
                    self.model.name()
                );
                self.memo.learn(&self.model).window = None;
                return self.commit(|step, tx| step.give_up_history(tx, why));
            }
        }
    }

    /// Delivers the inbox and applies the repeat guard. Returns whether a request is to follow.
    fn open(&mut self, horizon: i64) -> Result<bool, Halt> {
        let mut going_on = true;
        self.commit(|step, tx| {
            let was_idle = step.agent.phase == Phase::Idle;
            let news = tx.deliver(&step.agent, horizon)?;
            if was_idle && news.is_empty() {
                going_on = false;
                return tx.set_phase(step.agent.id, Phase::Idle);
            }
            step.memo.spoke_this_turn &= !was_idle;
            let prompted = news.iter().any(|letter| matches!(letter.news, News::Prompt { .. }));
            if was_idle || prompted {
                step.memo.reset_guards();
            }
            if prompted && !step.memo.spoke_this_turn {
                step.memo.last_text.clear();
            }
            match step.history.last_step().map_or(0, |(entry, last)| step.memo.repeats.count(entry, last)) {
                WARN_AT => tx.tell(
                    &step.agent,
                    &format!(
                        "You have made the same call {WARN_AT} times and got the same result each time. Try something \
                         else, or end your turn and say what stands in the way. To wait for a job or a teammate, end \
                         your turn: you are woken when there is news. At {STOP_AT} you will be stopped."
                    ),
                ),
                STOP_AT.. => {
                    going_on = false;
                    step.abandon(
                        tx,
                        format!("it made the same call {STOP_AT} times, with the same result each time"),
                        true,
                    )
                }
                _ => Ok(()),
            }
        })?;
        Ok(going_on)
    }

    /// Charges a reply and stores what is kept of it. If the prompt was too long, returns the window and the cause.
    fn take(&mut self, reply: Reply) -> Result<Option<(Option<u64>, String)>, Halt> {
        let last = self.history.last_step().map(|(_, messages)| messages);
        let standing = Standing {
            can_raise: self.memo.can_raise(&self.model),
            continuations: self.memo.continuations,
            empties: self.memo.empties,
            owes_words: self.memo.last_text.is_empty()
                || last.is_none_or(|messages| messages[0].calls().next().is_some()),
            has_replied: last.is_some(),
            stray_call: reply.message.calls().next().is_none()
                && is_stray_call(&reply.message.text(), &self.history.tools),
        };
        let newest =
            (self.model.api == Api::Anthropic).then(|| tokens(last.unwrap_or_default().iter().map(size).sum()));
        let counted = reply.usage.prompt();
        let (judgement, too_long) = match judge(&reply, standing) {
            _ if silently_truncated(counted, self.history.fewest_tokens(), newest) => {
                let cause = format!(
                    "the server read only {counted} tokens of the prompt, without saying so; raise its context length \
                     (for Ollama, OLLAMA_CONTEXT_LENGTH), and set `context_window` to match"
                );
                (Judgement::MakeRoom, Some((Some(counted), cause)))
            }
            Judgement::MakeRoom => {
                (Judgement::MakeRoom, Some((None, "the reply ran into the end of the window".into())))
            }
            other => (other, None),
        };
        self.commit(|step, tx| {
            step.memo.refused = false;
            step.charge(tx, &reply)?;
            // The turn may have been cut while the request was in flight.
            if tx.agent(step.agent.id)?.phase == Phase::Open { step.apply(tx, judgement, reply) } else { Ok(()) }
        })?;
        Ok(too_long)
    }

    fn apply(&mut self, tx: &Tx, judgement: Judgement, reply: Reply) -> keepon_store::Result<()> {
        let Reply { mut message, usage, .. } = reply;
        let retry =
            |agent, cause: &str, attempt| tx.log(agent, &Event::Retry { cause: cause.into(), attempt, wait_ms: 0 });
        match judgement {
            Judgement::Accept => {
                self.history.name_calls(&mut message);
                self.keep(tx, &message)?;
                self.memo.answered_by = Some(Setup::of(&self.model));
                (self.memo.continuations, self.memo.empties) = (0, 0);
                let counted = usage.prompt().saturating_add(usage.output);
                let believable = usage.prompt() >= self.history.fewest_tokens().max(1);
                self.memo.measured = believable.then_some((tx.last_entry(self.agent.id)?, counted));
                if message.calls().next().is_none() { tx.set_phase(self.agent.id, Phase::Ending) } else { Ok(()) }
            }
            Judgement::Raise => {
                self.memo.raised = true;
                retry(
                    &self.agent,
                    &format!("the reply was cut; the output budget is now {}", self.memo.budget(&self.model)),
                    1,
                )
            }
            Judgement::Continue { last } => {
                let advice = if message.calls().next().is_some() { CALL_CUT } else { GO_ON };
                message.blocks.retain(|block| matches!(block, Block::Text { text, .. } if !text.trim().is_empty()));
                if !message.blocks.is_empty() {
                    self.keep(tx, &message)?;
                }
                tx.tell(&self.agent, advice)?;
                self.memo.continuations += 1;
                if last {
                    let why =
                        format!("its reply was still cut by the output limit after {MAX_CONTINUATIONS} continuations");
                    return self.abandon(tx, why, false);
                }
                retry(&self.agent, "the reply was cut; asking for the rest", self.memo.continuations)
            }
            Judgement::AskAgain => {
                self.memo.empties += 1;
                tx.tell(&self.agent, EMPTY)?;
                retry(&self.agent, "the reply was empty", self.memo.empties)
            }
            Judgement::CallAgain { last: false } => {
                self.memo.empties += 1;
                tx.tell(&self.agent, GARBLED)?;
                retry(&self.agent, "the reply held a tool call that could not be read", self.memo.empties)
            }
            Judgement::CallAgain { last: true } => {
                let why = format!(
                    "the tool calls of {} keep coming as text, or malformed. Start its server with a parser for this \
                     model's calls (llama.cpp: --jinja; vLLM: --tool-call-parser), or try another --model",
                    self.model.name()
                );
                self.abandon(tx, why, false)
            }
            Judgement::Silence => {
                if self.memo.empties > 0 {
                    tx.note(&self.agent, "the model's replies stayed empty, so its turn ends without a word")?;
                }
                tx.set_phase(self.agent.id, Phase::Ending)
            }
            Judgement::Mute => {
                let why = format!("{} gives only empty replies; try another --model", self.model.name());
                self.abandon(tx, why, false)
            }
            Judgement::MakeRoom => Ok(()),
            Judgement::Refused(why) => {
                self.give_up_history(tx, format!("the model declined to answer ({why}); put the request another way"))
            }
        }
    }

    fn keep(&mut self, tx: &Tx, message: &Message) -> keepon_store::Result<()> {
        self.memo.record_text(&message.text());
        tx.record_reply(&self.agent, message)
    }

    /// Takes what the provider refused out of the history, for good: else the next request would fail again.
    fn strip(&mut self, rejection: Rejection, fault: &Fault) -> Result<(), Halt> {
        // Thinking is signed with all before it, so it goes whenever anything else does.
        let mut kept = compaction::without_thinking(&self.history.messages);
        if rejection == Rejection::Image {
            kept.iter_mut()
                .for_each(|message| compaction::drop_images(message, &format!("the provider refused it: {fault}")));
        }
        self.log_retry(fault.message.clone(), 1, Duration::ZERO)?;
        self.commit(|step, tx| tx.rewrite_history(step.agent.id, None, &kept))
    }
}
