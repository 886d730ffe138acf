//! Sessions and their meters.

use keepon_model::Usage;

use super::*;

const USAGE: Usage = Usage { input: 10, output: 5, cache_read: 100, cache_write: 0 };

#[test]
fn serve_counts_by_the_day_and_run_for_good() {
    for (kind, cost, steps) in [(SessionKind::Serve, 0.5, 1), (SessionKind::Run, 1.5, 3)] {
        let w = World::new();
        let lead = w.another_session(kind);
        for span in [0, 1, 86_400_000] {
            w.pass(span);
            w.ok(|tx| tx.charge(&lead, "a/b", USAGE, 0.5));
        }
        let session = w.newest_session(kind).unwrap().unwrap();
        assert_eq!((session.meter.cost, session.meter.steps, session.cost), (cost, steps, 1.5));
        assert_eq!((session.usage.cache_read, w.fresh(&lead).context_tokens), (300, 115));
    }
}

#[test]
fn only_time_with_a_host_counts() {
    let w = World::new();
    let ending = Ending::new(Exit::Stopped, "asked to");
    w.pass(1000);
    w.ok(|tx| tx.halt(&w.id, &ending));
    assert_eq!(w.session(&w.id).unwrap().halt.as_ref(), Some(&ending));
    w.ok(|tx| tx.close_session(&w.id, &ending, "bye"));
    w.another_session(SessionKind::Run);
    w.pass(50_000);
    w.ok(|tx| tx.open_session(&w.id, Path::new("/project")));
    w.pass(200);
    let session = w.ok(|tx| tx.read_meter(&w.id));
    assert_eq!((session.meter.elapsed, session.halt, session.ending), (1200, None, None));
    assert_eq!(w.sessions().unwrap()[0].id, w.id);
}

#[test]
fn a_session_has_one_host_and_is_deleted_only_without_it() {
    let w = World::new();
    let ann = w.teammate("ann");
    let call = w.call(&ann, "bash");
    w.start_job(&ann, "make", JobKind::Command);
    w.ok(|tx| {
        tx.ask(&ann, call, ApprovalKind::Plan, "plan", &[])?;
        tx.send_spawn_prompt(&w.lead, &ann, "go")?;
        tx.note(&ann, "hello")?;
        tx.lease_slot(&ann)
    });
    let host = w.lock_session(&w.id).unwrap();
    assert!(matches!(w.lock_session(&w.id), Err(Error::Hosted { pid, .. }) if pid as u32 == std::process::id()));
    w.refuses("still runs", |tx| tx.delete_session(&w.id));
    drop(host);
    w.waiter_for_no_host(&w.id)().unwrap();
    w.ok(|tx| tx.delete_session(&w.id));
    assert!(w.agents(&w.id).unwrap().is_empty() && w.open_approvals(None).unwrap().is_empty());
    assert_eq!((w.last_event().unwrap(), w.last_letter().unwrap(), w.slots().unwrap()[0].agent), (0, 0, None));
    assert!(w.damage().unwrap().is_empty());
}
