//! The queue's rows, its checkouts, and what format 1 left of them.

use keepon_git::step::{Commit, Stacked, Work};

use super::*;

fn commit(name: &str) -> Commit {
    Commit { id: name.into(), tree: format!("tree of {name}") }
}

fn checking(name: &str) -> Checking {
    Checking {
        commit: commit(name),
        command: "make".into(),
        setup: String::new(),
        serial: 1,
        is_second: false,
        is_stopping: false,
        line: None,
    }
}

/// A teammate of the same name holds each task, and has handed it in.
fn queued<const N: usize>(w: &World, ids: [&str; N]) -> [Agent; N] {
    ids.map(|id| {
        let agent = w.teammate(id);
        w.ok(|tx| {
            tx.add_tasks(vec![task(id, &[])], None)?;
            tx.claim(id, Claimant::Assignee(&agent))?;
            tx.join_queue(id, &agent, "main", Some("Done."))
        });
        agent
    })
}

fn landings(w: &Db) -> Vec<String> {
    w.tasks().unwrap().iter().map(|task| task.landing_in_words().unwrap_or_default()).collect()
}

#[test]
fn a_tasks_landing_is_rendered_from_its_row() {
    let w = World::new();
    queued(&w, ["a", "b", "c"]);
    let work = Work { base: "tip".into(), head: commit("head") };
    w.ok(|tx| {
        tx.hand_in("a", &work, &[])?;
        tx.line_up("a")?;
        tx.set_stacking("a", Some(&Stacking { onto: commit("tip"), stacked: Stacked::Candidate(commit("a")) }))?;
        tx.start_check(&w.id, &checking("a"))?;
        tx.set_stage("b", &Stage::Waiting { why: "in the way".into(), tip: None })
    });
    assert_eq!(landings(&w), ["checking, place 2", "waiting: in the way", "queued, place 1"]);
    queued(&w, ["d"]);
    assert_eq!(landings(&w)[3], "queued, place 3");
}

#[test]
fn a_task_that_is_taken_away_leaves_the_queue_unless_it_may_have_landed() {
    let w = World::new();
    let [_, b, ..] = queued(&w, ["a", "b", "c", "d"]);
    w.ok(|tx| {
        for id in ["c", "d"] {
            tx.set_stage(id, &Stage::Landing { commit: id.into(), proof: Proof::default() })?;
        }
        tx.give_up("a", Status::Cancelled, None, None)?;
        tx.cut_turn(b.id, "Interrupted.")?;
        tx.give_up("c", Status::Cancelled, None, None)?;
        tx.release_task(&tx.task("d")?, None, "Taken back.")
    });
    let rows = w.queue().unwrap();
    assert_eq!(rows.iter().map(|row| (&*row.task, row.withdrawn)).collect::<Vec<_>>(), [("c", true), ("d", true)]);
    assert_eq!(w.next_for_each_need().unwrap(), [], "it is not handed out again until that is known");
    assert_eq!(w.tasks_to_give_out(10).unwrap(), []);
    let claimed = w.write(|tx| tx.claim("d", Claimant::Outside("eve")));
    assert!(claimed.unwrap_err().to_string().contains("may just have landed"));
    w.ok(|tx| rows.iter().try_for_each(|row| tx.complete_landed(row, Some(&row.task), &Proof::default()).map(drop)));
    let ended = ["c", "d"].map(|id| w.task(id).map(|task| (task.status, task.commit.unwrap())).unwrap());
    assert_eq!(ended, [(Status::Completed, "c".into()), (Status::Completed, "d".into())]);
    assert!(w.task("c").unwrap().notes[0].contains("became cancelled while it was landing"));
    w.ok(|tx| tx.reject("c", Status::Cancelled, "Not wanted.", None));
}

#[test]
fn saved_work_is_forgotten_only_if_it_is_what_landed() {
    let w = World::new();
    queued(&w, ["a", "b"]);
    w.ok(|tx| {
        for (id, saved) in [("a", "handed in"), ("b", "more")] {
            tx.hand_in(id, &Work { base: "base".into(), head: commit("handed in") }, &[])?;
            tx.set_saved(id, Some("a branch"), saved)?;
            tx.complete_landed(&tx.queued(id)?.unwrap(), Some("landed"), &Proof::default())?;
        }
        Ok(())
    });
    assert_eq!(["a", "b"].map(|id| w.task(id).unwrap().saved), [None, Some("more".into())]);
}

#[test]
fn the_queues_checkouts_are_never_an_agents() {
    let w = World::new();
    let ann = w.teammate("ann");
    w.ok(|tx| tx.start_check(&w.id, &checking("a")).and_then(|()| tx.set_checking(1, None)));
    assert_eq!(w.ok(|tx| tx.lease_slot(&ann)).number, 2);
    w.ok(|tx| tx.set_slot_aside(2, "broken"));
    assert_eq!(w.ok(|tx| tx.lease_slot(&ann)).number, 3);
    w.ok(|tx| ["b", "c"].into_iter().try_for_each(|name| tx.start_check(&w.id, &checking(name))));
    assert_eq!(w.checking_slots().unwrap().iter().map(|slot| slot.number).collect::<Vec<_>>(), [1, 4]);
}

#[test]
fn a_retry_forgets_the_failed_checks_alone() {
    let w = World::new();
    let key = |tree| CheckKey { tree, command: "make", setup: "" };
    let passed = CheckVerdict::Passed { flaky: None };
    w.ok(|tx| {
        tx.set_check_verdict(key("good"), &passed)?;
        tx.set_check_verdict(key("bad"), &CheckVerdict::Failed { output: String::new(), is_certain: true })?;
        tx.add_tasks(vec![NewTask { status: Status::Failed, ..task("a", &[]) }], None)?;
        tx.retry("a", None, None)
    });
    assert_eq!(["good", "bad"].map(|tree| w.check_verdict(key(tree)).unwrap()), [Some(passed), None]);
}

#[test]
fn each_state_of_format_1s_landing_becomes_a_row() {
    let folder = TempDir::new().unwrap();
    let old = rusqlite::Connection::open(folder.path().join("store.db")).unwrap();
    old.execute_batch(include_str!("../schema/1.sql")).unwrap();
    old.execute_batch(
        r#"PRAGMA user_version = 1;
        INSERT INTO sessions (id, kind, folder, flags, created, updated, opened, usage, meter)
            VALUES ('s', 'run', '/', '{"branch": "main"}', 0, 0, 0, '{}', '{}');
        INSERT INTO agents (id, session, name, kind, profile, since) VALUES (9, 's', 'lead', 'lead', '{}', 0);
        CREATE TEMP TABLE old (n, id, status, progress, candidate);
        INSERT INTO old VALUES (1, 'queued', 'in_progress', 'queued', NULL), (2, 'checking', 'in_progress', 'checking', NULL),
            (3, 'landing', 'in_progress', 'checking', 'abc'), (4, 'waiting', 'in_progress', 'waiting: a.txt', 'def'),
            (5, 'refused', 'in_progress', 'refused: the tip', NULL), (6, 'cancelled', 'cancelled', NULL, '123'),
            (7, 'working', 'in_progress', NULL, NULL);
        INSERT INTO agents (id, session, name, kind, profile, since) SELECT n, 's', id, 'teammate', '{}', 0 FROM old;
        INSERT INTO slots (number, session, agent, task) SELECT n, 's', n, id FROM old;
        INSERT INTO tasks (id, subject, description, status, blocked_by, unmet, needs, priority, attempts, notes, session,
            holder, progress, candidate, check_command)
            SELECT id, id, '', status, '[]', 0, '[]', 0, 0, '[]', 's', nullif(n, 6), progress, candidate, 'make' FROM old;
        INSERT INTO calls (agent, call)
            SELECT n, json_object('name', 'complete_task', 'input', json_object('result', 'Did ' || id)) FROM old WHERE n < 5;
        INSERT INTO facts VALUES (5, 'refused call', '{"result": "Did refused"}');"#,
    )
    .unwrap();
    let store = Store::open(folder.path(), Rc::new(SystemClock)).unwrap();
    let landing =
        |commit: &str| Stage::Landing { commit: commit.into(), proof: Proof { checked: true, ..Proof::default() } };
    let rows = store.queue().unwrap();
    assert_eq!(
        rows.iter().map(|row| (&*row.task, row.stage.clone(), row.author, row.withdrawn)).collect::<Vec<_>>(),
        [
            ("checking", Stage::Joined, 2, false),
            ("landing", landing("abc"), 3, false),
            ("waiting", Stage::Waiting { why: "a.txt".into(), tip: None }, 4, false),
            ("refused", Stage::Returned, 5, false),
            ("cancelled", landing("123"), 9, true),
            ("queued", Stage::Joined, 1, false),
        ]
    );
    assert!(rows.iter().all(|row| row.withdrawn || row.result == Some(format!("Did {}", row.task))));
    assert!(store.slots().unwrap().iter().all(|slot| slot.stage == SlotStage::Worktree));
}
