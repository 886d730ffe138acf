//! Shows that the checks can fail: each case breaks one promise in a copy of a real run's record.

mod endings;
mod histories;

use keepon_model::Block;
use keepon_store::{EntryKind, Event, Letter, Logged, News, Source, Status, Task};

use crate::brain::MAIL;
use crate::record::{Record, Story};
use crate::repository::{BROKEN, Made, PROTECTED};
use crate::{checks, failures, mail, world};

/// `None` if the run has nothing of the kind to break.
type Spoil = fn(&mut Record) -> Option<()>;

/// The first entry of this kind that is no notice, with its transcript.
fn entry(record: &mut Record, kind: EntryKind) -> Option<(&mut Story, usize)> {
    record.agents.iter_mut().find_map(|story| {
        let fits = |entry: &keepon_store::Entry| entry.kind == kind && !entry.message.text().starts_with("<notice>");
        story.transcript.iter().position(fits).map(|place| (story, place))
    })
}

fn lose(record: &mut Record, kind: EntryKind) -> Option<()> {
    entry(record, kind).map(|(story, place)| drop(story.transcript.remove(place)))
}

fn double(record: &mut Record, kind: EntryKind) -> Option<()> {
    entry(record, kind).map(|(story, place)| story.transcript.insert(place, story.transcript[place].clone()))
}

fn swap_letters(record: &mut Record) -> Option<()> {
    let is_mail = |letter: &&mut Letter| matches!(letter.news, News::Message { .. });
    record.agents.iter_mut().find_map(|story| {
        let mut mail = story.delivered.iter_mut().filter(is_mail);
        std::mem::swap(mail.next()?, mail.next()?);
        Some(())
    })
}

fn send_twice(record: &mut Record) -> Option<()> {
    let story = record.agents.iter_mut().find(|story| !story.successes("send_message").is_empty())?;
    for block in story.transcript.iter_mut().flat_map(|entry| &mut entry.message.blocks) {
        if let Block::Result(result) = block {
            result.text = result.text.replace("Sent ", "Sent msg_0 to nobody, ");
        }
    }
    Some(())
}

fn claim_twice(record: &mut Record) -> Option<()> {
    let place = record.log.iter().position(|l| matches!(l.event, Event::Task { status: Status::InProgress, .. }))?;
    record.log.insert(place, record.log[place].clone());
    Some(())
}

fn reverse_a_dependency(record: &mut Record) -> Option<()> {
    let later = record.tasks.iter().find(|task| !task.blocked_by.is_empty())?.clone();
    record.tasks.iter_mut().find(|task| task.id == later.blocked_by[0]).map(|task| task.blocked_by.push(later.id))
}

fn hide_from_the_model(record: &mut Record) -> Option<()> {
    let agent =
        record.agents.iter().find(|story| !story.agent.dismissed && !story.successes("complete_task").is_empty());
    let agent = agent?.agent.id;
    record.asked.retain(|asked| asked.agent != agent);
    Some(())
}

fn landed(record: &mut Record) -> Option<&mut Made> {
    record.history.as_mut()?.branch.iter_mut().rfind(|made| made.task.is_some())
}

fn land_twice(record: &mut Record) -> Option<()> {
    let again = landed(record)?.clone();
    record.history.as_mut().map(|history| history.branch.push(again))
}

fn batched(record: &mut Record) -> Option<&mut Task> {
    record.tasks.iter_mut().find(|task| task.checked_with.is_some())
}

/// The first delivered letter of a kind, with its inbox.
fn letter(record: &mut Record, fits: fn(&Letter) -> bool) -> Option<(&mut Story, usize)> {
    record.agents.iter_mut().find_map(|story| story.delivered.iter().position(fits).map(|place| (story, place)))
}

fn double_letter(record: &mut Record, fits: fn(&Letter) -> bool) -> Option<()> {
    letter(record, fits).map(|(story, place)| story.delivered.insert(place, story.delivered[place].clone()))
}

fn leave_mail_unread(record: &mut Record) -> Option<()> {
    let (story, place) = letter(record, |letter| matches!(letter.news, News::Message { .. }))?;
    (!story.agent.dismissed).then(|| story.unread.push(story.delivered[place].clone()))
}

fn forget_the_answers(record: &mut Record) -> Option<()> {
    letter(record, |letter| mail::settles(letter).is_some())?;
    for story in &mut record.agents {
        story.delivered.retain(|it| mail::settles(it).is_none() && !matches!(it.news, News::ShutdownAck { .. }));
    }
    Some(())
}

/// In the run's first request, before which nothing can have been too long.
fn long_text(record: &mut Record) -> Option<&mut String> {
    record.asked.first_mut()?.shown.iter_mut().find(|text| text.len() > 220)
}

fn change_the_end_of_a_long_text(record: &mut Record) -> Option<()> {
    long_text(record)?.pop().map(drop)
}

fn cut_a_text_for_no_reason(record: &mut Record) -> Option<()> {
    long_text(record).map(|text| *text = keepon_text::shorten(text, 200))
}

/// The place of a request that shows a summary and news.
fn after_a_compaction(record: &Record) -> Option<usize> {
    record.asked.iter().position(|asked| {
        let is_news = |text: &String| !text.starts_with("<notice>");
        !asked.is_compaction && asked.shown[0].contains("was compacted") && asked.shown[1..].iter().any(is_news)
    })
}

fn compact_away_the_news(record: &mut Record) -> Option<()> {
    let mut asked = record.asked[after_a_compaction(record)?].clone();
    asked.shown.truncate(1);
    record.asked = vec![asked];
    Some(())
}

fn moved_to(record: &mut Record, wanted: Status) -> Option<&mut Logged> {
    record.log.iter_mut().find(|logged| matches!(logged.event, Event::Task { status, .. } if status == wanted))
}

fn claim_a_second_task(record: &mut Record) -> Option<()> {
    let claim = moved_to(record, Status::InProgress).filter(|logged| logged.agent != keepon_store::LEAD)?.clone();
    let mut second = claim.clone();
    let Event::Task { id, .. } = &mut second.event else { return None };
    *id = record.tasks.iter().find(|task| task.id != *id && task.blocked_by.is_empty())?.id.clone();
    record.log = vec![claim, second];
    Some(())
}

fn ask_for_a_skill_that_nobody_has(record: &mut Record) -> Option<()> {
    let (story, _) = letter(record, |letter| matches!(letter.news, News::TaskAssigned { .. }))?;
    (story.agent.profile.source != Source::Worker).then_some(())?;
    record.tasks.iter_mut().for_each(|task| task.needs = vec!["juggling".into()]);
    Some(())
}

fn complete_twice(record: &mut Record) -> Option<()> {
    let has_completed =
        |story: &&Story| story.successes("complete_task").iter().any(|(_, it)| it.text.contains(" is completed"));
    record.agents.iter().find(has_completed).cloned().map(|twin| record.agents.push(twin))
}

/// The first attempt fails in the moment that it begins.
fn fail_a_sound_attempt(record: &mut Record) -> Option<()> {
    let claim = moved_to(record, Status::InProgress)?.clone();
    let mut failure = claim.clone();
    let Event::Task { status, .. } = &mut failure.event else { return None };
    *status = Status::Failed;
    record.asked.retain(|asked| asked.last_event > claim.id);
    record.log = vec![claim, failure];
    Some(())
}

fn fail_a_task_with_attempts_left(record: &mut Record) -> Option<()> {
    let Event::Task { id, .. } = moved_to(record, Status::Failed)?.event.clone() else { return None };
    let gave_up = record.log.iter().any(|logged| failures::gives_up(&logged.event, &id));
    (!gave_up).then(|| record.max_attempts += 1)
}

const CASES: &[(&str, Spoil)] = &[
    ("landed unapproved", |record| {
        record.history.as_ref().filter(|_| !record.is_reviewed).map(drop).map(|()| record.is_reviewed = true)
    }),
    ("was charged wrongly", |record| record.billed.first_mut().map(|bill| bill.cost += 0.01)),
    ("a charge has no bill", |record| record.billed.pop().map(drop)),
    ("was never charged", |record| {
        let place = record.log.iter().rposition(|logged| matches!(logged.event, Event::Usage { .. }));
        place.filter(|_| !record.lives.contains(&None)).map(|place| drop(record.log.remove(place)))
    }),
    ("the meter shows", |record| record.billed.first().map(|bill| bill.cost).map(|cost| record.cost -= cost)),
    ("landed 2 times", land_twice),
    ("though it fails", |record| landed(record).map(|made| drop(made.files.insert("x".into(), BROKEN.into())))),
    ("never saw it", |record| record.history.as_mut().map(|history| history.passed.clear())),
    ("is wrongly called checked", |record| batched(record).map(|task| task.checked = true)),
    ("checks ran at once", |record| record.history.as_mut().map(|history| history.most_at_once = record.lanes + 1)),
    ("the inbox and the transcript differ", |record| lose(record, EntryKind::Event)),
    ("the inbox and the transcript differ", |record| double(record, EntryKind::Event)),
    ("the inbox and the transcript differ", swap_letters),
    ("a request and the transcript differ", |record| record.asked.first_mut()?.shown.pop().map(drop)),
    ("the model was never shown", hide_from_the_model),
    ("calls have no result", |record| lose(record, EntryKind::Result)),
    ("a result answers no open call", |record| double(record, EntryKind::Result)),
    ("the mail that was sent and that arrived differ", send_twice),
    ("letter -1 is lost", |record| record.sent_from_outside.first_mut().map(|id| *id = -1)),
    ("has two owners", claim_twice),
    ("began too early", reverse_a_dependency),
    ("were in flight", |record| record.asked.first_mut().map(|asked| asked.in_flight = record.max_requests + 1)),
    ("an agent panicked", |record| {
        record.log.first_mut().map(|it| it.event = Event::Note { text: "a bug in keepon".into() })
    }),
    ("mail was never delivered", leave_mail_unread),
    ("a request and the transcript differ", change_the_end_of_a_long_text),
    ("a request and the transcript differ", cut_a_text_for_no_reason),
    ("lacks the newest summary", |record| {
        after_a_compaction(record).map(|place| record.asked[place].shown[0].push('!'))
    }),
    ("a compaction hid from the model", compact_away_the_news),
    ("schedules fired", |record| {
        letter(record, |it| matches!(it.news, News::ScheduledPrompt { .. }))
            .map(|(story, place)| drop(story.delivered.remove(place)))
    }),
    ("one call started two subagents", |record| {
        record.agents.iter().find(|story| story.agent.parent.is_some()).cloned().map(|twin| record.agents.push(twin))
    }),
    ("a result came from no subagent", |record| {
        let is_used = record.agents.iter().any(|story| !story.successes("subagent").is_empty());
        is_used.then(|| record.agents.retain(|story| story.agent.parent.is_none()))
    }),
    ("got no answer and no timeout", forget_the_answers),
    ("was answered again", |record| {
        double_letter(
            record,
            |it| matches!(&it.news, News::Message { reply_to: Some(_), content, .. } if !content.starts_with(MAIL)),
        )
    }),
    ("timed out after it had ended", |record| {
        double_letter(record, |it| matches!(it.news, News::RequestTimeout { .. }))
    }),
    ("task t0 is lost", |record| {
        record.tasks.iter().position(|task| task.id == "t0").map(|place| drop(record.tasks.remove(place)))
    }),
    ("changed after it was completed", |record| {
        moved_to(record, Status::Completed).map(|it| it.clone()).map(|again| record.log.push(again))
    }),
    ("not its owner", |record| moved_to(record, Status::Completed).map(|logged| logged.agent = "nobody".into())),
    ("holds two tasks", claim_a_second_task),
    ("does not fit", ask_for_a_skill_that_nobody_has),
    ("was told 2 times", complete_twice),
    ("failed with no planted cause", fail_a_sound_attempt),
    ("failed attempts", fail_a_task_with_attempts_left),
    ("though nothing was wrong with it", |record| {
        let is_refused = record.history.as_ref()?.seen.contains("a conflict") && !record.is_reviewed;
        record.history.as_mut().filter(|_| is_refused).map(|history| history.flawed.clear())
    }),
    ("names another commit", |record| landed(record).map(|made| made.id.push('0'))),
    ("landed unasked", |record| {
        let is_held = record.history.is_some() && record.tasks.iter().any(|task| task.id == PROTECTED);
        is_held.then(|| record.log.retain(|logged| !matches!(logged.event, Event::Approval { .. })))
    }),
    ("checked with what never landed", |record| batched(record).map(|task| task.checked_with = Some("none".into()))),
    ("checked outside its batch", |record| batched(record).map(drop).map(|()| record.batch = 1)),
    ("was charged twice", |record| {
        let charge = record.log.iter().find(|logged| matches!(logged.event, Event::Usage { .. })).cloned();
        charge.map(|again| record.log.push(again))
    }),
];

#[test]
fn each_broken_promise_is_noticed() {
    let (mut left, mut seeds) = (CASES.to_vec(), 1 << 41..(1 << 41) + 300);
    while let Some((complaint, _)) = left.first() {
        let record = world::simulate(seeds.next().unwrap_or_else(|| panic!("no run to try `{complaint}` on"))).unwrap();
        left.retain(|(complaint, spoil)| {
            let mut copy = record.clone();
            let Some(()) = spoil(&mut copy) else { return true };
            let why = checks::all(&copy).expect_err(complaint).to_string();
            assert!(why.contains(complaint), "`{complaint}` was expected, not: {why}");
            false
        });
    }
}
