//! The promises, as pure functions of a run's record.

use std::collections::{HashMap, HashSet};

use keepon_model::{Block, Message, Role};
use keepon_store::{Entry, EntryKind, Event, Kind, Letter, News, Status, Verdict};

use crate::record::{Asked, Record, Story};
use crate::verdict::fits;
use crate::{Outcome, ensure, failures, landings, mail, meter};

/// What the hardest compaction keeps of each end of a text, in bytes.
const KEPT_END: usize = 96;
/// Room for what says that the middle is left out, in a text that has been cut several times.
const LONGEST_GAP: usize = 120;

/// The error has a complaint of each check that has one.
pub fn all(record: &Record) -> Outcome {
    let mut complaints = Vec::new();
    for story in &record.agents {
        let said = story.transcript.iter().filter(|entry| entry.kind != EntryKind::Summary);
        let own = [
            inbox_matches_transcript(story),
            requests_match_transcript(story, &record.asked),
            each_call_has_one_result(said.map(|entry| &entry.message)),
            calls_take_effect_once(story, record),
            mail::requests_end_once(story, record),
        ];
        complaints.extend(own.into_iter().filter_map(Result::err).map(|why| format!("{}: {why}", story.agent.name)));
    }
    let shared = [
        mail::arrives_once,
        tasks_have_one_owner,
        tasks_go_to_whom_they_fit,
        completions_are_told_once,
        failures::have_planted_causes,
        landings::all,
        meter::equals_the_bills,
        requests_keep_to_the_cap,
        nothing_panicked,
    ];
    complaints.extend(shared.iter().filter_map(|check| check(record).err()).map(|why| why.to_string()));
    ensure!(complaints.is_empty(), "{}", complaints.join("\n"));
    Ok(())
}

fn requests_keep_to_the_cap(record: &Record) -> Outcome {
    let most = record.asked.iter().map(|asked| asked.in_flight).max().unwrap_or(0);
    ensure!(most <= record.max_requests, "{most} requests were in flight, and {} may be", record.max_requests);
    Ok(())
}

/// The host survives an agent's panic, so it shows only in the log.
fn nothing_panicked(record: &Record) -> Outcome {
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
/// It shows them whole, unless the agent has been told that a prompt was too long.
fn requests_match_transcript(story: &Story, asked: &[Asked]) -> Outcome {
    let with_id = |entry: &Entry| (entry.id, entry.message.text());
    let told: Vec<_> = story.told().map(with_id).collect();
    let summaries: Vec<_> =
        story.transcript.iter().filter(|entry| entry.kind == EntryKind::Summary).map(with_id).collect();
    let (mut seen, mut may_cut) = (0, false);
    for asked in asked.iter().filter(|asked| asked.agent == story.agent.id && !asked.is_compaction) {
        let shows = |shown: &String, text: &String| shown == text || may_cut && is_cut_from(shown, text);
        let so_far: Vec<_> = told.iter().take_while(|(id, _)| *id <= asked.last_entry).map(|(_, text)| text).collect();
        let summary = summaries.iter().rfind(|(id, _)| *id <= asked.last_entry);
        let shown = match (summary, asked.shown.split_first()) {
            (None, _) => &asked.shown[..],
            (Some((_, summary)), Some((first, rest))) if shows(first, summary) => rest,
            (Some(_), _) => return Err(format!("a request lacks the newest summary: {:#?}", asked.shown).into()),
        };
        let hidden = if summary.is_some() { so_far.len().saturating_sub(shown.len()) } else { 0 };
        let is_faithful = hidden + shown.len() == so_far.len()
            && shown.iter().zip(&so_far[hidden..]).all(|(shown, text)| shows(shown, text));
        ensure!(is_faithful, "a request and the transcript differ:\n{shown:#?}\n{so_far:#?}");
        let skipped = so_far.get(seen..hidden).unwrap_or_default();
        ensure!(skipped.iter().all(|text| text.starts_with("<notice>")), "a compaction hid from the model {skipped:?}");
        seen = so_far.len();
        may_cut |= asked.was_too_long();
    }
    let unseen = told[seen..].iter().find(|(_, text)| !text.starts_with("<notice>")).filter(|_| !story.agent.dismissed);
    ensure!(unseen.is_none(), "the model was never shown {unseen:?}");
    Ok(())
}

/// Whether `shown` is the two ends of `text`, and says so between them.
fn is_cut_from(shown: &str, text: &str) -> bool {
    let head = shown.bytes().zip(text.bytes()).take_while(|(one, other)| one == other).count();
    let tail = shown.bytes().rev().zip(text.bytes().rev()).take_while(|(one, other)| one == other).count();
    head.min(tail) >= KEPT_END && shown.len() <= head + tail + LONGEST_GAP && shown.contains("bytes left out")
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

/// Replays the board from the event log.
fn tasks_have_one_owner(record: &Record) -> Outcome {
    let (mut owners, mut completed, mut waiting) = (HashMap::new(), HashSet::new(), HashSet::new());
    let mut last_owners = HashMap::new();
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
                last_owners.insert(id, owner);
            }
            Status::Completed => {
                let was_landing = last_owners.get(id).copied().filter(|_| was_taken_too_late(record, id));
                let by = before.or(was_landing).and_then(Option::as_ref);
                ensure!(by == Some(&logged.agent), "task {id} was completed by {}, not its owner", logged.agent);
                completed.insert(id);
            }
            Status::Pending | Status::Failed | Status::Cancelled => {}
        }
    }
    Ok(())
}

/// The branch had the task's commit, or was getting it, when the task was cancelled or taken from its owner.
fn was_taken_too_late(record: &Record, id: &str) -> bool {
    let Some(began) = record.history.as_ref().and_then(|history| history.landing_began.get(id)) else { return false };
    let changes = record.log.iter().rev().filter_map(|logged| match &logged.event {
        Event::Task { id: own, status, .. } if own == id => Some((*status, logged.time)),
        _ => None,
    });
    let first_since_its_claim = changes.take_while(|(status, _)| *status != Status::InProgress).last();
    first_since_its_claim.is_some_and(|(status, time)| status != Status::Completed && time >= *began)
}

fn tasks_go_to_whom_they_fit(record: &Record) -> Outcome {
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

fn completions_are_told_once(record: &Record) -> Outcome {
    let completions: Vec<_> = record.agents.iter().flat_map(|story| story.successes("complete_task")).collect();
    for task in &record.tasks {
        let id = &task.id;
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
            || was_taken_too_late(record, id)
            || unread.any(|text| text.contains(&format!("Task {id} is completed")));
        ensure!(count == 1 || count == 0 && may_be_silent, "the completion of task {id} was told {count} times");
    }
    Ok(())
}
