//! The promises, as pure functions of a run's record.

use std::collections::{HashMap, HashSet};

use keepon_model::{Block, Message, Role};
use keepon_store::{Entry, EntryKind, Event, Exit, Kind, Letter, News, Status, Verdict, message_id};

use crate::brain::MAIL;
use crate::record::{Asked, Record, Story, key};
use crate::verdict::fits;
use crate::{Outcome, ensure, landings, meter};

pub fn all(record: &Record) -> Outcome {
    for story in &record.agents {
        let own = || {
            inbox_matches_transcript(story)?;
            requests_match_transcript(story, &record.asked)?;
            let said = story.transcript.iter().filter(|entry| entry.kind != EntryKind::Summary);
            each_call_has_one_result(said.map(|entry| &entry.message))?;
            calls_take_effect_once(story, record)?;
            requests_end_once(story, record)
        };
        own().map_err(|why| format!("{}: {why}", story.agent.name))?;
    }
    mail_arrives_once(record)?;
    tasks_have_one_owner(record)?;
    board_is_finished(record)?;
    landings::all(record)?;
    meter::equals_the_bills(record)?;
    let most = record.asked.iter().map(|asked| asked.in_flight).max().unwrap_or(0);
    ensure!(most <= record.max_requests, "{most} requests were in flight, and {} may be", record.max_requests);
    // The host survives an agent's panic, so it shows only here.
    let is_panic = |event: &&Event| matches!(event, Event::Note { text } if text.contains("a bug in keepon"));
    let panic = record.log.iter().map(|logged| &logged.event).find(is_panic);
    ensure!(panic.is_none(), "an agent panicked: {panic:?}");
    Ok(())
}

/// A history must be valid as it is stored, without the repairs that making a request's body would hide.
pub fn needs_no_repair(messages: &[Message]) -> Outcome {
    let roles: Vec<_> = messages.iter().map(|message| message.role).collect();
    ensure!([roles.first(), roles.last()] == [Some(&Role::User); 2], "it does not begin and end with the user");
    ensure!(!roles.windows(2).any(|pair| pair == [Role::Assistant; 2]), "it has two replies in a row");
    ensure!(messages.iter().all(|m| m.blocks.iter().any(has_content)), "it has an empty message");
    let mut ids = HashSet::new();
    let is_named = messages.iter().flat_map(Message::calls).all(|call| !call.id.is_empty() && ids.insert(&call.id));
    ensure!(is_named, "a call has no id of its own");
    each_call_has_one_result(messages)
}

fn has_content(block: &Block) -> bool {
    match block {
        Block::Text { text, .. } => !text.trim().is_empty(),
        other => !matches!(other, Block::Thinking { .. }),
    }
}

fn each_call_has_one_result<'a>(messages: impl IntoIterator<Item = &'a Message>) -> Outcome {
    let mut open = HashSet::new();
    for message in messages {
        if let [Block::Result(result)] = &message.blocks[..] {
            ensure!(open.remove(&result.call_id), "a result answers no open call: {}", result.call_id);
        } else {
            ensure!(open.is_empty(), "calls have no result: {open:?}");
            open.extend(message.calls().map(|call| &call.id));
        }
    }
    ensure!(open.is_empty(), "calls have no result: {open:?}");
    Ok(())
}

fn inbox_matches_transcript(story: &Story) -> Outcome {
    let posted: Vec<_> = story.delivered.iter().map(|letter| letter.news.render(letter.id)).collect();
    let mut told: Vec<_> = story.told().map(|entry| entry.message.text()).collect();
    // The loop's own notices pass through no inbox.
    told.retain(|text| !text.starts_with("<notice>") || posted.contains(text));
    // A scheduled prompt waits for the turn to end, so other news may overtake it.
    let in_lanes = |texts: Vec<String>| -> (Vec<_>, Vec<_>) {
        texts.into_iter().partition(|text| text.starts_with("<scheduled_prompt"))
    };
    let (posted, told) = (in_lanes(posted), in_lanes(told));
    ensure!(posted == told, "the inbox and the transcript differ:\n{posted:#?}\n{told:#?}");
    let is_mail = |letter: &&Letter| matches!(letter.news, News::Message { .. } | News::Prompt { .. });
    let left = story.unread.iter().find(is_mail).filter(|_| !story.agent.dismissed);
    ensure!(left.is_none(), "mail was never delivered: {left:?}");
    Ok(())
}

/// Each request shows the newest events in their order, with no gap or repeat, and with all that none has shown yet.
fn requests_match_transcript(story: &Story, asked: &[Asked]) -> Outcome {
    let keyed = |entry: &Entry| (entry.id, key(&entry.message.text()));
    let told: Vec<_> = story.told().map(keyed).collect();
    let summaries: Vec<_> =
        story.transcript.iter().filter(|entry| entry.kind == EntryKind::Summary).map(keyed).collect();
    let mut seen = 0;
    for asked in asked.iter().filter(|asked| asked.agent == story.agent.id && !asked.is_compaction) {
        let so_far = told.iter().take_while(|(id, _)| *id <= asked.last_entry);
        let so_far: Vec<_> = so_far.map(|(_, key)| key.clone()).collect();
        let has_summary = summaries.iter().any(|(_, key)| asked.shown.first() == Some(key));
        let shown = &asked.shown[usize::from(has_summary)..];
        let is_faithful = if has_summary { so_far.ends_with(shown) } else { so_far == shown };
        ensure!(is_faithful, "a request and the transcript differ:\n{shown:#?}\n{so_far:#?}");
        let skipped = so_far.get(seen..so_far.len() - shown.len()).unwrap_or_default();
        ensure!(skipped.iter().all(|key| key.starts_with("<notice>")), "the model was never shown {skipped:?}");
        seen = so_far.len();
    }
    let unseen = told[seen..].iter().find(|(_, key)| !key.starts_with("<notice>")).filter(|_| !story.agent.dismissed);
    ensure!(unseen.is_none(), "the model was never shown {unseen:?}");
    Ok(())
}

fn calls_take_effect_once(story: &Story, record: &Record) -> Outcome {
    let fired = story.delivered.iter().filter(|letter| matches!(letter.news, News::ScheduledPrompt { .. })).count();
    let made = story.successes("schedule_cron").len();
    ensure!(fired == made, "{made} schedules fired {fired} times");
    let children = record.agents.iter().filter(|other| other.agent.parent == Some(story.agent.id));
    let parent_calls: Vec<_> = children.map(|child| child.agent.parent_call).collect();
    let distinct = parent_calls.iter().collect::<HashSet<_>>().len();
    ensure!(distinct == parent_calls.len(), "one call started two subagents");
    ensure!(story.successes("subagent").len() <= distinct, "a result came from no subagent");
    Ok(())
}

/// Whoever asks gets an answer or a timeout, unless it is shut down first.
fn requests_end_once(story: &Story, record: &Record) -> Outcome {
    let name = &story.agent.name;
    let letters = || record.agents.iter().flat_map(Story::letters);
    let was_shut_down = letters().any(|letter| matches!(&letter.news, News::ShutdownAck { from, .. } if from == name));
    for request in letters() {
        if matches!(&request.news, News::Message { from, expects_reply: true, .. } if from == name) {
            let (wanted, mut answers, mut timeouts) = (message_id(request.id), 0, 0);
            for letter in story.letters() {
                answers += u32::from(matches!(&letter.news, News::Message { reply_to: Some(id), .. } if *id == wanted));
                timeouts += u32::from(matches!(&letter.news, News::RequestTimeout { id, .. } if *id == wanted));
            }
            let is_settled = timeouts <= 1 && (answers + timeouts > 0 || was_shut_down);
            ensure!(is_settled, "request {wanted} got {answers} answers and {timeouts} timeouts");
        }
    }
    Ok(())
}

/// The inboxes hold exactly the mail whose sending was acknowledged.
fn mail_arrives_once(record: &Record) -> Outcome {
    let (mut sent, mut arrived) = (Vec::new(), Vec::new());
    for story in &record.agents {
        for (call, result) in story.successes("send_message") {
            let receipts = result.text.strip_prefix("Sent ").and_then(|rest| rest.split('.').next());
            for receipt in receipts.into_iter().flat_map(|receipts| receipts.split(", ")) {
                sent.push((receipt.to_owned(), story.agent.name.as_str(), call.input["content"].as_str()));
            }
        }
        for letter in story.letters() {
            if let News::Message { from, content, .. } = &letter.news
                && content.starts_with(MAIL)
            {
                let receipt = format!("{} to {}", message_id(letter.id), story.agent.name);
                arrived.push((receipt, from.as_str(), Some(content.as_str())));
            }
        }
    }
    sent.sort();
    arrived.sort();
    ensure!(sent == arrived, "the mail that was sent and that arrived differ:\n{sent:#?}\n{arrived:#?}");
    for id in &record.sent_from_outside {
        ensure!(record.agents.iter().flat_map(Story::letters).any(|letter| letter.id == *id), "letter {id} is lost");
    }
    Ok(())
}

/// Replays the board from the event log.
fn tasks_have_one_owner(record: &Record) -> Outcome {
    let (mut owners, mut completed, mut waiting) = (HashMap::new(), HashSet::new(), HashSet::new());
    for logged in &record.log {
        waiting.extend(waits(&logged.event));
        let Event::Task { id, status, owner, .. } = &logged.event else { continue };
        let task = record.tasks.iter().find(|task| task.id == *id).ok_or(format!("task {id} is lost"))?;
        ensure!(!completed.contains(id), "task {id} changed after it was completed");
        let before = owners.remove(id);
        waiting.remove(id.as_str());
        match status {
            Status::InProgress => {
                ensure!(before.is_none(), "task {id} has two owners: {before:?} and {owner:?}");
                ensure!(task.blocked_by.iter().all(|id| completed.contains(id)), "task {id} began too early");
                let is_teammate = owner.as_deref() != Some(keepon_store::LEAD);
                let holds_another =
                    owners.iter().any(|(id, other): (&&String, _)| *other == owner && !waiting.contains(id.as_str()));
                ensure!(!is_teammate || !holds_another, "{owner:?} holds two tasks");
                owners.insert(id, owner);
            }
            Status::Completed => {
                let by = before.and_then(Option::as_ref);
                ensure!(by == Some(&logged.agent), "task {id} was completed by {}, not its owner", logged.agent);
                completed.insert(id);
            }
            Status::Pending | Status::Failed | Status::Cancelled => {}
        }
    }
    for story in &record.agents {
        for letter in story.letters() {
            let News::TaskAssigned { id, .. } = &letter.news else { continue };
            let is_fit = record.tasks.iter().any(|task| task.id == *id && fits(&story.agent, task));
            ensure!(is_fit && story.agent.kind == Kind::Teammate, "task {id} does not fit {}", story.agent.name);
        }
    }
    Ok(())
}

/// The task that now waits for the person, and so has freed its teammate.
fn waits(event: &Event) -> Option<&str> {
    match event {
        Event::Note { text } => Some(text.strip_prefix("task ")?.split_once(" cannot land yet")?.0),
        Event::Approval { summary, verdict: Verdict::Pending, .. } => {
            summary.strip_prefix("land task ")?.split(' ').next()
        }
        _ => None,
    }
}

fn board_is_finished(record: &Record) -> Outcome {
    let completions: Vec<_> = record.agents.iter().flat_map(|story| story.successes("complete_task")).collect();
    for task in &record.tasks {
        let (id, status) = (&task.id, task.status);
        let count = completions
            .iter()
            .filter(|(_, result)| result.text.starts_with(&format!("Task {id} is completed")))
            .count();
        // No call of the model's is open when a task lands that has waited, or that the host has handed in for it.
        let is_unannounced = |event: &Event| {
            waits(event) == Some(id)
                || matches!(event, Event::Event { text, .. } if text.contains(&format!("Task {id} is completed")))
        };
        let mut unread = record.agents.iter().flat_map(|story| &story.unread).map(|letter| letter.news.render(0));
        let may_be_silent = record.log.iter().any(|logged| is_unannounced(&logged.event))
            || unread.any(|text| text.contains(&format!("Task {id} is completed")));
        let is_right = status == Status::Completed && (count == 1 || count == 0 && may_be_silent);
        ensure!(is_right, "task {id} is {status}, after {count} completions");
    }
    ensure!(record.lives.last() == Some(&Some(Exit::Done)), "the last host did not end well");
    Ok(())
}
