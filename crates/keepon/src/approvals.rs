//! `keepon approvals`, `approve` and `deny`: the questions that only a person answers.

use keepon_host::Place;
use keepon_store::{Approval, ApprovalKind, Store};
use keepon_text::{count, visible};

use crate::cli::Format;
use crate::failure::Failure;
use crate::{out, steer};

pub fn list(place: &Place, store: &Store, session: Option<String>, format: Format) -> Result<(), Failure> {
    let session = session.map(|given| place.session(store, Some(&given))).transpose()?.map(|session| session.id);
    let mut open = store.open_approvals(session.as_deref())?;
    open.extend(if session.is_none() { store.approvals_elsewhere(false)? } else { Vec::new() });
    if format.json {
        return out::json(&open);
    }
    let questions: Vec<_> = open.iter().map(in_words).collect();
    out::say(if open.is_empty() { "No question waits.".into() } else { questions.join("\n\n") })?;
    match store.always_allowed()?.as_slice() {
        [] => Ok(()),
        rules => {
            out::say(format!("\nAlways allowed, until `keepon approvals --forget`:\n{}", quoted(&rules.join("\n"))))
        }
    }
}

/// The whole question, never cut short, with the commands that answer it.
pub fn in_words(question: &Approval) -> String {
    let Approval { id, agent, session, kind, summary, rules, .. } = question;
    let asks = if *kind == ApprovalKind::Plan { "has a plan" } else { "asks" };
    let mut text = format!("Question {id}: {agent} {asks} (session {session})\n{}\n", quoted(summary));
    text += &format!("  yes:    keepon approve {id}\n");
    if !rules.is_empty() {
        text += &format!("  always: keepon approve {id} --always   allows {}\n", visible(&rules.join(", ")));
    }
    text + &format!("  no:     keepon deny {id} --reason TEXT")
}

fn quoted(text: &str) -> String {
    text.lines().map(|line| format!("  | {}", visible(line))).collect::<Vec<_>>().join("\n")
}

pub fn approve(store: &Store, id: i64, always: bool) -> Result<(), Failure> {
    let question = store.write(|tx| tx.approve(id, always, None))?;
    let verdict = match question.rules.as_slice() {
        _ if !always => "Approved.".into(),
        [] => "Approved, this once: no rule can stand for it.".into(),
        rules => format!("Approved, and from now on: {}", visible(&rules.join(", "))),
    };
    answered(store, &question, &verdict)
}

pub fn deny(store: &Store, id: i64, reason: Option<String>) -> Result<(), Failure> {
    answered(store, &store.write(|tx| tx.deny(id, reason.as_deref()))?, "Denied.")
}

fn answered(store: &Store, question: &Approval, verdict: &str) -> Result<(), Failure> {
    out::say(verdict)?;
    if let Some(command) = steer::way_on_anywhere(store, &question.session)? {
        out::note(format!("No host runs. {command} goes on from here."));
    }
    Ok(())
}

pub fn forget(place: &Place) -> Result<(), Failure> {
    let rules = place.store()?.write(|tx| {
        let rules = tx.always_allowed()?;
        tx.forget_always_allowed().map(|()| rules)
    })?;
    out::say(format!("Forgot {}.", count(rules.len(), "rule")))
}

#[cfg(test)]
mod tests {
    #[test]
    fn no_part_of_a_question_is_hidden() {
        let shown = keepon_text::printable(&super::quoted("rm -r src #\rls\n\u{1b}]0;x"));
        assert_eq!(shown, "  | rm -r src #\\rls\n  | \\u{1b}]0;x");
    }
}
