//! Compaction: asks for a summary, and replaces the history with it, the records' facts and the last steps.

mod plan;

use keepon_model::{Block, FaultKind, Message, Role};
use keepon_store::{Event, Halt, News};
use keepon_text::shorten;

pub(crate) use self::plan::{drop_images, without_thinking};
use crate::exchange::{Exchanged, Rejection};
use crate::history::{size, tokens};
use crate::step::Step;

const MAX_ROUNDS: u32 = 3;

const REQUEST: &str = "<compaction_request>
Your history is about to be replaced by a summary that you write now. Call no tool. Write what you need to go on \
without asking again: the goal and its constraints; what is done, with the files changed and why; what you learned \
about the code; what failed, with the exact errors; what you were doing, and the next steps. Keep paths, names, ids and \
commands exact. The person's own words, your task and your todo list are kept for you.
</compaction_request>";

impl Step<'_> {
    pub(crate) async fn compact_on_request(mut self) -> Result<(), Halt> {
        let compacted = self.compact(0).await?;
        self.commit(|step, tx| {
            if !compacted {
                tx.note(&step.agent, "there is nothing to compact yet")?;
            }
            tx.set_compact(step.agent.id, false)
        })
    }

    /// Compacts after a refusal, counting `rounds`. Returns false if no smaller request can be made.
    pub(crate) async fn make_room(&mut self, rounds: &mut u32) -> Result<bool, Halt> {
        if self.history.last_step().is_none() {
            *rounds += 1;
            return Ok(*rounds == 1 && self.cut_earlier_prompts()?);
        }
        // The first refusal may be of a history so short that a summary adds to it, and still earns its retry.
        let refused = if *rounds == 0 { u64::MAX } else { self.estimate() };
        while *rounds < MAX_ROUNDS {
            *rounds += 1;
            if !self.compact(*rounds).await? {
                break;
            }
            if self.estimate() < refused {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// A first prompt that never fitted gives way to the shorter one that has followed it. The newest is never cut,
    /// since the person would not get what they asked for. Returns whether anything was.
    fn cut_earlier_prompts(&mut self) -> Result<bool, Halt> {
        let newest = self.engine.store.prompts(self.agent.id)?.pop().unwrap_or_default();
        let kept = plan::cut_before(&self.history.messages, &newest);
        let is_cut = kept != self.history.messages;
        if is_cut {
            self.commit(|step, tx| {
                tx.note(&step.agent, "an earlier prompt does not fit the window, so the model sees only its two ends")?;
                tx.rewrite_history(step.agent.id, None, &kept)
            })?;
        }
        Ok(is_cut)
    }

    /// Each later `round` keeps less. Returns false if the history has nothing that could go.
    pub(crate) async fn compact(&mut self, round: u32) -> Result<bool, Halt> {
        if !self.history.messages.iter().any(|message| message.role == Role::Assistant) {
            return Ok(false);
        }
        let before = self.estimate();
        let summary = self.summarise(round > 0).await?;
        if self.engine.store.agent(self.agent.id)?.dismiss_at.is_some() && summary.is_none() {
            return Ok(true);
        }
        let room = self.threshold().min(before).saturating_sub(self.history.overhead_tokens());
        // In bytes. The summary, the prompts and the last steps each get about a quarter of the room.
        let share = (room.max(2000) >> round.saturating_sub(1)) as usize;
        let kept = plan::last_steps(&self.history.messages, share, round >= MAX_ROUNDS);
        let mut prompts = self.engine.store.prompts(self.agent.id)?;
        // An earlier prompt that would fill the window by itself cannot be restated whole.
        let most = self.memo.window(&self.model).saturating_mul(if round > 1 { 1 } else { 3 }) as usize;
        prompts.iter_mut().rev().skip(1).filter(|text| text.len() > most).for_each(|text| *text = shorten(text, share));
        let prompts = plan::prompts(prompts, &kept, share);
        let summary = summary.map(|summary| shorten(&summary, share.max(4000)));
        let facts = shorten(&self.around.restate(&self.agent).await?, share.max(8000));
        let head = head(summary.as_deref(), &prompts, &facts);
        let after = self.history.overhead_tokens() + tokens(head.len() as u64 + kept.iter().map(size).sum::<u64>());
        self.memo.compact_again_at = after + self.threshold() / 5;
        // A cap that came of a full window no longer holds, and a true one costs one request to learn again.
        self.memo.learned.output_cap = None;
        self.commit(|step, tx| {
            tx.rewrite_history(step.agent.id, Some(&head), &kept)?;
            tx.estimate_context(step.agent.id, after)?;
            tx.log(
                &step.agent,
                &Event::Compaction { tokens_before: before, tokens_after: after, summarised: summary.is_some() },
            )
        })?;
        Ok(true)
    }

    /// Two tries: the history as it is, which the provider has cached, and then with less of it.
    async fn summarise(&mut self, mut refused: bool) -> Result<Option<String>, Halt> {
        for percent in [90, 50] {
            let window = self.memo.window(&self.model);
            // What the server has refused is larger than its window, whatever the estimate says.
            let whole = self.estimate().max(if refused { window } else { 0 });
            let estimate = whole.min(window / 100 * percent);
            let mut messages = match estimate == whole && percent == 90 {
                true => self.history.messages.clone(),
                false => plan::within(&self.history.messages, self.history.bytes_for(estimate, whole)),
            };
            messages.push(Message::user(vec![Block::text(REQUEST)]));
            match self.exchange(Some(&messages)).await? {
                Exchanged::Reply(reply) => {
                    self.commit(|step, tx| step.charge(tx, &reply))?;
                    let text = reply.message.text().replace("<summary>", "").replace("</summary>", "");
                    if !text.trim().is_empty() {
                        return Ok(Some(text.trim().into()));
                    }
                }
                Exchanged::Rejected(Rejection::TooLong { window }, _) => {
                    refused = true;
                    self.learn_window(window, estimate);
                }
                Exchanged::Rejected(Rejection::Thinking | Rejection::Image, _) => {}
                // No request at all would be answered, so the history is not the cause and must not pay for it.
                Exchanged::Refused(fault) if fault.kind == FaultKind::Fatal && !self.terms.expendable => {
                    return Err(Halt::failed(fault));
                }
                Exchanged::Refused(_) | Exchanged::CalledOff => break,
            }
        }
        Ok(None)
    }
}

fn head(summary: Option<&str>, prompts: &[String], facts: &str) -> String {
    let mut parts = vec!["Your earlier history was compacted to make room. Go on from where you were.".to_owned()];
    if !prompts.is_empty() {
        parts.push(format!("# What you were asked, word for word\n\n{}", prompts.join("\n\n---\n\n")));
    }
    parts.push(match summary {
        Some(summary) => format!("# Your summary\n\n{}", News::escape(summary)),
        None => "No summary could be made. Look at the files and at `git diff` to see how far you got.".into(),
    });
    if !facts.is_empty() {
        parts.push(format!("# From keepon's records\n\n{}", News::escape(facts)));
    }
    parts.join("\n\n")
}
