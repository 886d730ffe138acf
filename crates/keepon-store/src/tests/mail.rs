//! Delivery, requests and their answers.

use super::*;

fn answer(from: &str, content: &str, to: Option<i64>) -> News {
    News::Message { from: from.into(), content: content.into(), expects_reply: false, reply_to: to.map(message_id) }
}

fn ask(w: &World, whom: &Agent) -> i64 {
    w.ok(|tx| tx.send(&w.lead, whom, Mail { content: "well?", deadline: Some(tx.now + 1000), reply_to: None }))
}

#[test]
fn news_arrives_once_and_in_order_through_failed_commits() {
    let (w, mut rng) = (World::new(), fastrand::Rng::with_seed(1));
    let other = w.another_connection();
    let sent: Vec<_> = (0..200).map(|n| n.to_string()).collect();
    for text in &sent {
        let newest = other.write(|tx| tx.post(w.lead.id, &News::prompt(text))).unwrap();
        match rng.u8(..4) {
            0 => assert!(w.ok(|tx| tx.deliver(&w.lead, newest - 1)).iter().all(|letter| letter.id < newest)),
            1 => w.refuses("no task", |tx| tx.deliver(&w.lead, newest).and_then(|_| tx.task("ghost"))),
            _ => {}
        }
    }
    w.read(&w.lead);
    assert_eq!(w.prompts(w.lead.id).unwrap(), sent);
    let events = w.events(&w.id, 0, 9999).unwrap();
    assert_eq!(events.iter().filter(|logged| matches!(logged.event, Event::Event { .. })).count(), 200);
    assert_eq!(w.letters(&w.id, w.last_letter().unwrap() - 5).unwrap().len(), 5);
    assert_eq!(w.session(&w.id).unwrap().title, "0");
}

#[test]
fn a_notice_wakes_nobody() {
    let w = World::new();
    let notice = w.ok(|tx| tx.post(w.lead.id, &News::notice("psst")));
    assert!(!w.has_waking_news(w.lead.id).unwrap() && w.working_agents(&w.id).unwrap().is_empty());
    w.ok(|tx| tx.discard(notice).and_then(|()| tx.send_from_outside("ci", &w.lead, "red")));
    assert_eq!(w.working_agents(&w.id).unwrap(), [w.lead.id]);
    assert!(!w.heard_since(&w.lead, 0).unwrap());
    assert_eq!(w.read(&w.lead), [answer("ci", "red", None)]);
    assert!(w.heard_since(&w.lead, 0).unwrap());
    w.refuses("empty", |tx| tx.post(w.lead.id, &News::prompt(" ")));
    w.refuses("limit", |tx| tx.send_from_outside("ci", &w.lead, &"x".repeat(1 << 20)));
}

#[test]
fn each_request_gets_one_answer() {
    let w = World::new();
    let ann = w.teammate("ann");
    let (first, second) = (ask(&w, &ann), ask(&w, &ann));
    w.ok(|tx| tx.answer_requests(&ann, "not read yet"));
    assert_eq!(w.read(&w.lead), []);
    assert_eq!(w.fresh(&w.lead).state, State::Waiting);
    w.read(&ann);
    w.ok(|tx| tx.send(&ann, &w.lead, Mail { content: "yes", ..Mail::default() }));
    w.ok(|tx| tx.answer_requests(&ann, "no").and_then(|()| tx.answer_requests(&ann, "again")));
    assert_eq!(w.read(&w.lead), [answer("ann", "yes", Some(first)), answer("ann", "no", Some(second))]);
    assert_eq!((w.fresh(&w.lead).state, w.next_request_deadline(&w.id).unwrap()), (State::Idle, None));
}

#[test]
fn words_said_before_an_awaited_answer_was_read_are_no_answer() {
    let w = World::new();
    let ann = w.teammate("ann");
    let id = ask(&w, &ann);
    w.read(&ann);
    w.ok(|tx| tx.send(&ann, &w.lead, Mail { content: "which?", deadline: Some(w.now() + 1000), ..Mail::default() }));
    w.read(&w.lead);
    w.ok(|tx| tx.answer_requests(&w.lead, "that").and_then(|()| tx.answer_requests(&ann, "I wait")));
    assert_eq!(w.read(&w.lead), []);
    w.read(&ann);
    w.ok(|tx| tx.answer_requests(&ann, "done"));
    assert_eq!(w.read(&w.lead), [answer("ann", "done", Some(id))]);
}

#[test]
fn saying_i_wait_is_no_answer_when_a_jobs_end_or_a_timeout_arrives_meanwhile() {
    for is_job in [true, false] {
        let w = World::new();
        let (ann, bob) = (w.teammate("ann"), w.teammate("bob"));
        let id = ask(&w, &ann);
        w.read(&ann);
        if is_job {
            let job = w.start_job(&ann, "make", JobKind::Command);
            w.ok(|tx| {
                tx.move_to_background(&job)
                    .and_then(|_| tx.finish_job(job.id, JobStatus::Completed, Some(0), false, String::new))
            });
        } else {
            w.ok(|tx| tx.send(&ann, &bob, Mail { content: "which?", deadline: Some(w.now() + 10), ..Mail::default() }));
            w.pass(10);
            w.ok(|tx| tx.expire_requests(&w.id));
        }
        w.ok(|tx| tx.answer_requests(&ann, "I wait"));
        assert_eq!((w.read(&w.lead), w.read(&ann).len()), (vec![], 1));
        w.ok(|tx| tx.answer_requests(&ann, "done"));
        assert_eq!(w.read(&w.lead), [answer("ann", "done", Some(id))]);
    }
}

#[test]
fn a_timeout_comes_once_and_a_late_answer_still_arrives() {
    let w = World::new();
    let ann = w.teammate("ann");
    let id = ask(&w, &ann);
    assert_eq!(w.next_request_deadline(&w.id).unwrap(), Some(w.now() + 1000));
    let timeout = News::RequestTimeout { id: message_id(id), to: "ann".into() };
    for (span, news) in [(999, vec![]), (1, vec![timeout]), (1000, vec![])] {
        w.pass(span);
        w.ok(|tx| tx.expire_requests(&w.id));
        assert_eq!(w.read(&w.lead), news);
    }
    w.read(&ann);
    w.ok(|tx| tx.answer_requests(&ann, "late"));
    assert_eq!(w.read(&w.lead), [answer("ann", "late", Some(id))]);
}

#[test]
fn the_last_text_answers_a_spawn_prompt_unless_mail_has() {
    for (mails, heard) in [(false, "last text"), (true, "mail")] {
        let w = World::new();
        let ann = w.teammate("ann");
        w.ok(|tx| tx.send_spawn_prompt(&w.lead, &ann, "go"));
        w.read(&ann);
        if mails {
            w.ok(|tx| tx.send(&ann, &w.lead, Mail { content: "mail", ..Mail::default() }));
        }
        w.ok(|tx| tx.answer_requests(&ann, "last text"));
        assert_eq!(w.read(&w.lead), [answer("ann", heard, None)]);
    }
}
