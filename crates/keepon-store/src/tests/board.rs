//! The board, by example and against a plain list of tasks.

use super::*;

#[derive(Clone, Debug, PartialEq)]
struct Plain {
    id: String,
    status: Status,
    blocked_by: Vec<String>,
    priority: i64,
    attempts: u32,
    holder: Option<AgentId>,
}

fn unblocked(board: &[Plain], task: &Plain) -> bool {
    task.blocked_by.iter().all(|id| board.iter().any(|other| &other.id == id && other.status == Status::Completed))
}

/// Its ids are distinct, and its tasks can be put in an order.
fn sound(board: &[Plain]) -> bool {
    let mut placed = std::collections::HashSet::new();
    while let Some(next) =
        board.iter().find(|task| !placed.contains(&task.id) && task.blocked_by.iter().all(|id| placed.contains(id)))
    {
        placed.insert(&next.id);
    }
    placed.len() == board.len()
}

/// Tries one operation on the store and on `board`. Returns whether it should be allowed, and how it went.
fn step(w: &World, rng: &mut fastrand::Rng, board: &mut Vec<Plain>, agent: &Agent) -> (bool, Result<()>) {
    let size = board.len();
    let blockers =
        |rng: &mut fastrand::Rng| (0..rng.usize(..2)).map(|_| format!("t{}", rng.usize(..size + 2))).collect();
    if size == 0 || rng.u8(..10) == 0 {
        let mut batch = Vec::new();
        for n in 0..rng.usize(1..4) {
            let id = format!("t{}", if rng.u8(..20) == 0 { 0 } else { size + n });
            let (mut blocked_by, priority): (Vec<_>, _) = (blockers(rng), rng.i64(-1..2));
            blocked_by.extend(blockers(rng));
            blocked_by.dedup();
            batch.push(NewTask { blocked_by: blocked_by.clone(), priority, ..task(&id, &[]) });
            board.push(Plain { id, status: Status::Pending, blocked_by, priority, attempts: 0, holder: None });
        }
        return (sound(board), w.write(|tx| tx.add_tasks(batch, Some(agent)).map(drop)));
    }
    let place = rng.usize(..size);
    let (id, was, free) = (board[place].id.clone(), board[place].status, unblocked(board, &board[place]));
    let (mine, stored) = (board[place].holder == Some(agent.id), w.task(&id).unwrap());
    let plain = &mut board[place];
    let (status, allowed, outcome) = match rng.u8(..12) {
        0 => {
            (plain.blocked_by, plain.priority) = (blockers(rng), rng.i64(-1..2));
            let (blocked_by, priority) = (Some(plain.blocked_by.clone()), Some(plain.priority));
            let edit = TaskEdit { blocked_by, priority, ..TaskEdit::default() };
            return (sound(board), w.write(|tx| tx.edit_task(&id, edit, None).map(drop)));
        }
        1..5 => {
            let outcome = w.write(|tx| tx.claim(&id, Claimant::Agent(agent)).map(drop));
            (Status::InProgress, was == Status::Pending && free, outcome)
        }
        5 => (Status::Completed, mine, w.write(|tx| tx.complete(&id, Some(agent), None, true).map(drop))),
        6 => {
            let allowed = was == Status::InProgress || (free && matches!(was, Status::Pending | Status::Failed));
            (Status::Completed, allowed, w.write(|tx| tx.complete(&id, None, None, false).map(drop)))
        }
        7 | 8 => {
            plain.attempts += 1;
            let status = if plain.attempts >= 2 { Status::Failed } else { Status::Pending };
            (status, mine, w.write(|tx| tx.fail_attempt(&stored, agent, "stuck", 2).map(drop)))
        }
        9 => (Status::Pending, was == Status::InProgress, w.write(|tx| tx.release_task(&stored, None, "moved"))),
        10 => {
            let allowed = !matches!(was, Status::Completed | Status::Cancelled);
            (Status::Cancelled, allowed, w.write(|tx| tx.give_up(&id, Status::Cancelled, None, None)))
        }
        _ => {
            plain.attempts = 0;
            let allowed = matches!(was, Status::Failed | Status::Cancelled);
            (Status::Pending, allowed, w.write(|tx| tx.retry(&id, None, Some("again"))))
        }
    };
    (plain.status, plain.holder) = (status, (status == Status::InProgress).then_some(agent.id));
    (allowed, outcome)
}

#[test]
fn the_board_agrees_with_a_plain_list() {
    for seed in 0..8 {
        let (w, mut rng, mut board) = (World::new(), fastrand::Rng::with_seed(seed), Vec::new());
        let team = [w.teammate("ann"), w.teammate("bob")];
        let everything = || (w.tasks().unwrap(), w.last_event().unwrap(), w.board_version().unwrap());
        for turn in 0..250 {
            let (before, mut next, agent) = (everything(), board.clone(), &team[rng.usize(..2)]);
            match step(&w, &mut rng, &mut next, agent) {
                (true, Ok(())) => board = next,
                (false, Err(Error::Refused(_))) => assert_eq!(everything(), before),
                other => panic!("seed {seed}, turn {turn}: {other:?}"),
            }
            let plain = |Task { id, status, blocked_by, priority, attempts, holder, .. }| Plain {
                id,
                status,
                blocked_by,
                priority,
                attempts,
                holder,
            };
            assert_eq!(w.tasks().unwrap().into_iter().map(plain).collect::<Vec<_>>(), board, "seed {seed}");
            let mut ready = board.clone();
            ready.retain(|task| task.status == Status::Pending && unblocked(&board, task));
            ready.sort_by_key(|task| -task.priority);
            assert_eq!(w.ready_tasks(999).unwrap().into_iter().map(plain).collect::<Vec<_>>(), ready, "seed {seed}");
        }
    }
}

#[test]
fn a_bad_batch_is_refused_by_name() {
    let w = World::new();
    for (words, batch) in [
        ("a -> b -> a", vec![task("a", &["b"]), task("b", &["a"])]),
        ("`ghost`", vec![task("a", &[]), task("b", &["ghost"])]),
        ("`a` is in use", vec![task("a", &[]), task("a", &[])]),
        ("a b", vec![task("a b", &[])]),
        ("no subject", vec![NewTask::default()]),
    ] {
        w.refuses(words, |tx| tx.add_tasks(batch, None));
        assert!(!w.has_tasks().unwrap());
    }
    let unnamed = NewTask { id: None, ..task("x", &[]) };
    assert_eq!(w.ok(|tx| tx.add_tasks(vec![unnamed, task("task_1", &[])], None)), ["task_2", "task_1"]);
}

#[test]
fn a_task_goes_from_claim_to_commit() {
    let w = World::new();
    let (ann, bob) = (w.teammate("ann"), w.teammate("bob"));
    w.ok(|tx| tx.add_tasks(vec![task("b", &["a"]), task("a", &[])], None));
    w.refuses("a (pending)", |tx| tx.claim("b", Claimant::Outside("ci")));
    assert!(w.ok(|tx| tx.claim("a", Claimant::Assignee(&ann))).assigned);
    assert_eq!(w.free_teammates(&w.id).unwrap().iter().map(|agent| agent.id).collect::<Vec<_>>(), [bob.id]);
    assert_eq!(w.other_holders("another").unwrap(), [w.id.as_str()]);
    assert_eq!(w.ok(|tx| Ok([tx.count_reminder("a")?, tx.count_reminder("a")?, tx.count_refusal("a")?])), [1, 2, 1]);
    w.ok(|tx| {
        tx.approve_plan("a")?;
        tx.set_branch("a", Some("keepon/a"))
    });
    let held = w.held_tasks(ann.id).unwrap().remove(0);
    assert!(held.plan_approved && held.branch.is_some());
    assert_eq!(w.ok(|tx| tx.complete("a", Some(&ann), Some("done"), true)), ["b"]);
    let done = w.tasks_of(&w.id, Status::Completed).unwrap().remove(0);
    assert_eq!((done.result.as_deref(), done.checked), (Some("done"), true));
    assert_eq!((w.task_counts().unwrap()[&Status::Pending], w.tasks_with(Status::Pending, 9).unwrap().len()), (1, 1));
    assert!(w.has_unheard(&w.id, false).unwrap() && !w.has_unheard(&w.id, true).unwrap());
    assert_eq!(w.ok(|tx| tx.take_unheard(&w.id))[0].text, "done");
    assert_eq!(w.ok(|tx| tx.take_unheard(&w.id)), []);
}

#[test]
fn a_copy_that_is_out_of_date_cannot_reopen_a_task() {
    let w = World::new();
    let ann = w.teammate("ann");
    let old = w.ok(|tx| tx.add_tasks(vec![task("a", &[])], None).and_then(|_| tx.claim("a", Claimant::Agent(&ann))));
    w.ok(|tx| tx.complete("a", None, None, false));
    w.refuses("completed", |tx| tx.fail_attempt(&old, &ann, "late", 3));
    w.refuses("completed", |tx| tx.release_task(&old, None, "late"));
}

#[test]
fn only_a_holder_that_knew_of_its_task_hears_of_the_withdrawal() {
    for (knew, news) in [(true, vec!["task_withdrawn"]), (false, vec![])] {
        let w = World::new();
        let ann = w.teammate("ann");
        w.ok(|tx| {
            tx.add_tasks(vec![task("a", &[])], None)?;
            tx.claim("a", Claimant::Assignee(&ann))?;
            tx.post(ann.id, &News::TaskAssigned { id: "a".into(), text: "Do a".into() })
        });
        if knew {
            w.read(&ann);
            w.call(&ann, "bash");
        }
        w.ok(|tx| tx.give_up("a", Status::Cancelled, None, None));
        assert!(w.pending_calls(ann.id).unwrap().is_empty());
        assert_eq!(w.read(&ann).iter().map(News::kind).collect::<Vec<_>>(), news);
    }
}

#[test]
fn each_list_of_needs_offers_its_first_ready_task() {
    let w = World::new();
    let needing = |id, need: &str, priority| NewTask { needs: vec![need.into()], priority, ..task(id, &[]) };
    let batch = vec![
        needing("a", "sql", 0),
        needing("b", "", 0),
        needing("c", "ios", 0),
        needing("d", "ios", 1),
        needing("e", "", 0),
    ];
    w.ok(|tx| tx.add_tasks(batch, None));
    let offered = || w.next_for_each_need().unwrap().into_iter().map(|task| task.id).collect::<Vec<_>>();
    assert_eq!(offered(), ["d", "a", "b"]);
    let ada = w.teammate("ada");
    w.ok(|tx| tx.set_slot_task(tx.lease_slot(&ada)?.number, Some("b")));
    assert_eq!(offered(), ["d", "a", "e"], "a task whose work is still in a clone is passed over");
    let further: Vec<_> = w.tasks_to_give_out(3).unwrap().into_iter().map(|task| task.id).collect();
    assert_eq!(further, ["d", "a", "c"]);
    for claimant in [Claimant::Agent(&ada), Claimant::Assignee(&ada)] {
        assert!(w.write(|tx| tx.claim("b", claimant)).unwrap_err().to_string().contains("still being saved"));
    }
}
