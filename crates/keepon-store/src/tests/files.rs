//! The store on disk: its format, its modes, what it never holds, and its bells.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use super::*;

#[test]
fn a_newer_or_damaged_store_is_refused_untouched() {
    let World { store, clock, _home, .. } = World::new();
    let (folder, path) = (store.folder().to_owned(), store.folder().join("store.db"));
    drop(store);
    let good = fs::read(&path).unwrap();
    // The header keeps the format's number in bytes 60 to 63.
    let newer = [&good[..63], &[99], &good[64..]].concat();
    for (bytes, words) in [(newer, "newer keepon"), (vec![b'x'; 9000], "damaged"), (good[..5000].to_vec(), "damaged")] {
        fs::write(&path, &bytes).unwrap();
        let error = Store::open(&folder, clock.clone()).err().unwrap().to_string();
        assert!(error.contains(words) && error.contains("store.db"), "{error}");
        assert!(fs::read(&path).unwrap() == bytes);
    }
}

#[test]
fn only_the_user_can_read_the_store() {
    let w = World::new();
    let _bell = w.listen(Listener::Host).unwrap();
    for name in ["", "store.db", "store.db-wal", "store.db-shm", "bells"] {
        assert_eq!(fs::metadata(w.folder().join(name)).unwrap().permissions().mode() & 0o077, 0, "{name}");
    }
}

#[test]
fn connections_that_start_together_claim_each_task_once() {
    let home = TempDir::new().unwrap();
    let work = || {
        let store = Store::open(home.path(), Rc::new(SystemClock)).unwrap();
        let tasks = vec![NewTask { id: None, ..task("x", &[]) }; 20];
        store.write(|tx| tx.add_tasks(tasks, None)).unwrap();
        let claim = |tx: &Tx| tx.claim(&tx.ready_tasks(1)?[0].id, Claimant::Outside("ci"));
        (0..20).map(|_| store.write(claim).unwrap().id).collect::<Vec<_>>()
    };
    let claimed: std::collections::BTreeSet<_> = std::thread::scope(|scope| {
        [(); 4].map(|()| scope.spawn(work)).into_iter().flat_map(|thread| thread.join().unwrap()).collect()
    });
    assert_eq!(claimed.len(), 80);
}

#[test]
fn a_hidden_key_never_reaches_the_disk() {
    const KEY: &str = "made-up-key-0123456789";
    let w = World::new();
    w.hide([KEY.into(), "local".into()]);
    let ann = w.teammate("ann");
    let call = w.call(&ann, "bash");
    let key = || Some(KEY.to_owned());
    w.ok(|tx| {
        tx.post(w.lead.id, &News::prompt(format!("local {KEY}")))?;
        tx.deny(tx.ask(&ann, call, ApprovalKind::Permission, KEY, &[KEY.into()])?, Some(KEY))?;
        tx.answer(call, &Output::text(KEY))?;
        tx.reinstate(ann.id, &Profile { instructions: KEY.into(), ..Profile::default() })?;
        let new = NewTask { subject: KEY.into(), description: KEY.into(), notes: vec![KEY.into()], ..task("a", &[]) };
        tx.add_tasks(vec![NewTask { check: key(), result: key(), ..new }], Some(&ann))?;
        let edit = TaskEdit { subject: key(), description: key(), check: key(), note: key(), ..TaskEdit::default() };
        tx.edit_task("a", edit, None)?;
        let held = tx.claim("a", Claimant::Agent(&ann))?;
        tx.fail_attempt(&held, &ann, KEY, 1)?;
        let schedule = tx.add_schedule(NewSchedule { at: Some("+1s"), prompt: KEY, ..NewSchedule::default() })?;
        tx.set_last_answer(w.lead.id, &last_answer(&schedule.id, KEY))?;
        tx.halt(&w.id, &Ending::new(Exit::Failed, KEY))
    });
    w.read(&w.lead);
    assert_eq!(w.prompts(w.lead.id).unwrap(), ["local [key hidden by keepon]"]);
    for name in ["store.db", "store.db-wal"] {
        assert!(!String::from_utf8_lossy(&fs::read(w.folder().join(name)).unwrap()).contains(KEY), "{name}");
    }
}

#[test]
fn a_host_is_rung_when_another_connection_gives_it_work() {
    let w = World::new();
    let (bell, other) = (w.listen(Listener::Host).unwrap(), w.another_connection());
    let (view, seen) = (other.listen(Listener::View).unwrap(), Rc::new(Cell::new(Change::default())));
    let observed = seen.clone();
    w.observe(move |change| observed.set(change));
    w.ok(|tx| tx.post(w.lead.id, &News::prompt("its own")));
    assert_eq!(seen.get(), Change { wakes_hosts: true, logged: true });
    view.wait().unwrap();
    other.write(|tx| tx.note(&w.lead, "only to show")).unwrap();
    assert!(bell.wait().is_err());
    other.write(|tx| tx.post(w.lead.id, &News::prompt("work"))).unwrap();
    assert!(bell.wait().is_ok() && bell.wait().is_err());
    drop((bell, view));
    assert_eq!(fs::read_dir(w.folder().join("bells")).unwrap().count(), 0);
}

#[test]
fn projects_with_one_name_get_different_folders() {
    let [a, b] = ["/a/my app", "/b/my app"].map(|path| Store::folder_name(Path::new(path)));
    assert!(a != b && a.starts_with("my-app-"));
}
