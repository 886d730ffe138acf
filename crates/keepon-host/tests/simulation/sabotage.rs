//! Shows that the checks can fail: each case breaks one promise in a copy of a real run's record.

use keepon_model::{Block, Message, Role};
use keepon_store::{Ending, EntryKind, Event, Exit, News, Status};

use crate::record::{Record, Story};
use crate::repository::{BROKEN, Made};
use crate::verdict::Standing;
use crate::{checks, world};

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
    let is_mail = |letter: &&mut keepon_store::Letter| matches!(letter.news, News::Message { .. });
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

fn call_a_batch_checked(record: &mut Record) -> Option<()> {
    record.tasks.iter_mut().find(|task| task.checked_with.is_some()).map(|task| task.checked = true)
}

const CASES: [(&str, Spoil); 24] = [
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
    ("is wrongly called checked", call_a_batch_checked),
    ("checks ran at once", |record| record.history.as_mut().map(|history| history.most_at_once = record.lanes + 1)),
    ("the inbox and the transcript differ", |record| lose(record, EntryKind::Event)),
    ("the inbox and the transcript differ", |record| double(record, EntryKind::Event)),
    ("the inbox and the transcript differ", swap_letters),
    ("a request and the transcript differ", |record| record.asked.first_mut()?.shown.pop().map(drop)),
    ("the model was never shown", hide_from_the_model),
    ("calls have no result", |record| lose(record, EntryKind::Result)),
    ("a result answers no open call", |record| double(record, EntryKind::Result)),
    ("the mail that was sent and that arrived differ", send_twice),
    ("is lost", |record| record.sent_from_outside.first_mut().map(|id| *id = -1)),
    ("has two owners", claim_twice),
    ("began too early", reverse_a_dependency),
    ("is pending", |record| record.tasks.first_mut().map(|task| task.status = Status::Pending)),
    ("were in flight", |record| record.asked.first_mut().map(|asked| asked.in_flight = record.max_requests + 1)),
    ("did not end well", |record| record.lives.last_mut().map(|exit| *exit = Some(Exit::Blocked))),
];

#[test]
fn each_broken_promise_is_noticed() {
    let (mut left, mut seeds) = (CASES.to_vec(), 1 << 41..(1 << 41) + 100);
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

#[test]
fn a_wrong_or_early_exit_is_noticed() {
    let record = world::simulate(0).unwrap();
    let judge = |status, exit| {
        let (mut tasks, agents) = (record.tasks.clone(), record.agents.iter().map(|story| story.agent.clone()));
        tasks[0].status = status;
        let (has_questions, claiming_has_stopped, loose_ends) = Default::default();
        let standing = Standing { tasks, agents: agents.collect(), has_questions, claiming_has_stopped, loose_ends };
        standing.judge(&Ending::new(exit, "")).is_ok()
    };
    assert!(judge(Status::Completed, Exit::Done) && judge(Status::Failed, Exit::Failed));
    for status in [Status::Failed, Status::Pending, Status::InProgress] {
        assert!(!judge(status, Exit::Done), "{status}");
    }
}

#[test]
fn a_history_that_needs_repair_is_noticed() {
    let call = keepon_model::Call {
        id: "a".into(),
        name: "x".into(),
        input: serde_json::json!({}),
        malformed: None,
        extra: None,
    };
    let reply = |block| Message { role: Role::Assistant, blocks: vec![block], origin: None };
    let (user, words) = (|| Message::user(vec![Block::text("Go.")]), || reply(Block::text("Yes.")));
    assert!(checks::needs_no_repair(&[user(), words(), user()]).is_ok());
    for history in [
        vec![user(), words()],
        vec![user(), words(), words(), user()],
        vec![user(), reply(Block::text(" ")), user()],
        vec![user(), reply(Block::Call(call)), user()],
    ] {
        assert!(checks::needs_no_repair(&history).is_err(), "{history:?}");
    }
}
