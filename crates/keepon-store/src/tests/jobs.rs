//! Jobs and slots.

use super::*;

#[test]
fn a_background_job_is_recorded_and_reported_once() {
    let w = World::new();
    let job = w.start_job(&w.lead, "make", JobKind::Command);
    assert_eq!(w.start_job(&w.lead, "make", JobKind::Command).id, job.id);
    assert_eq!(w.job_spec::<String>(job.id).unwrap(), "make");
    assert!(w.job_folder(&job).starts_with(w.jobs_folder(&w.id)) && w.unattended_jobs(&w.id).unwrap().is_empty());
    assert_eq!(w.ok(|tx| tx.admit_background_job(&w.id).and_then(|()| tx.move_to_background(&job))), "bg_0001");
    assert_eq!(w.awaited(&w.lead).unwrap().as_deref(), Some("bg_0001"));
    w.refuses("bg_0001", |tx| tx.job_named(&w.id, "bg_9"));
    for status in [JobStatus::Completed, JobStatus::Killed] {
        w.ok(|tx| tx.finish_job(job.id, status, Some(0), true, || "built".into()));
    }
    assert!(matches!(w.read(&w.lead)[..], [News::TaskNotification { status: JobStatus::Completed, .. }]));
    assert_eq!((w.live_jobs(&w.id).unwrap().len(), w.old_jobs(w.now() + 1).unwrap().len()), (1, 0));
    w.ok(|tx| tx.mark_job_gone(job.id));
    assert_eq!((w.live_jobs(&w.id).unwrap().len(), w.old_jobs(w.now() + 1).unwrap().len()), (0, 1));
    w.ok(|tx| tx.delete_job(job.id));
    assert!(w.background_jobs(&w.id).unwrap().is_empty());
}

#[test]
fn a_job_that_keepon_stopped_wakes_nobody() {
    let w = World::new();
    let job = w.start_job(&w.lead, "serve", JobKind::Service);
    w.ok(|tx| tx.move_to_background(&job).and_then(|_| tx.request_stop_of_jobs(w.lead.id, true)));
    w.ok(|tx| tx.finish_job(job.id, JobStatus::Killed, None, false, String::new));
    assert!(w.unread(w.lead.id).unwrap().len() == 1 && !w.has_waking_news(w.lead.id).unwrap());
}

#[test]
fn a_slot_is_reused_only_when_it_holds_no_work() {
    let w = World::new();
    let _host = w.lock_session(&w.id).unwrap();
    let [ann, bob, cy, di] = ["ann", "bob", "cy", "di"].map(|name| w.teammate(name));
    let lease = |agent| w.ok(|tx| tx.lease_slot(agent)).number;
    assert_eq!([lease(&ann), lease(&bob), lease(&ann)], [1, 2, 1]);
    w.ok(|tx| tx.set_slot_task(1, Some("a")).and_then(|()| tx.set_slot_setup(2, Some("digest"))));
    w.ok(|tx| tx.dismiss(ann.id, "bye").and_then(|()| tx.dismiss(bob.id, "bye")));
    assert_eq!([lease(&cy), lease(&di)], [2, 3]);
    assert_eq!(w.slot_of(cy.id).unwrap().unwrap().set_up.as_deref(), Some("digest"));
    assert_eq!(w.slot_with("a").unwrap().unwrap().agent, Some(ann.id));
    w.ok(|tx| tx.delete_slot(2));
    assert_eq!(lease(&bob), 2);
}
