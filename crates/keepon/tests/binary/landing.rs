//! Clones and the landing queue.

mod checkouts;
mod kills;
mod lanes;
mod morning;
mod repositories;
mod review;

use std::sync::Mutex;
use std::sync::mpsc;

use keepon_script::{Reply, Request};
use serde_json::json;

use crate::rig::{Ended, Rig, bash, call, cast, say, steps, until, worker};

const MAKE: &str = "echo {id} >> {id}.txt";

impl Rig {
    /// The ids of the tasks on `main`, oldest first.
    fn landed_tasks(&self) -> String {
        let ids = self.git(&["log", "--reverse", "--format=%(trailers:key=Task,valueonly)", "main"]);
        ids.split_whitespace().collect::<Vec<_>>().join(" ")
    }

    fn commit_file(&self, name: &str, content: &str) {
        self.write(name, content);
        self.git(&["add", name]);
        self.git(&["commit", "-qm", name]);
    }

    /// A command that makes the file `mark` in the project's parent, and then waits at the gate `go`.
    fn pause_at(&self, mark: &str) -> String {
        format!("touch '{}/{mark}'; {}", self.root.display(), self.gate("go"))
    }

    fn reach(&self, mark: &str) {
        until(mark, || self.root.join(mark).exists());
    }

    #[track_caller]
    fn work_alone(&self) -> Ended {
        self.keepon(&["run", "--workers", "1"])
    }
}

#[test]
fn a_task_lands_as_one_commit_that_it_then_names() {
    let mut rig = Rig::new();
    rig.board(json!([{"id": "a", "subject": "--amend $(touch x)\n\nTask: b"}]));
    rig.model(worker(&["git commit -q --allow-empty -m Step && git checkout -q --detach", MAKE]));
    rig.work_alone().ok().says("land unchecked");
    assert_eq!(rig.git(&["log", "--format=%s"]), "--amend $(touch x) Task: b\nStart");
    let task = rig.task("a");
    assert_eq!((&task["commit"], &task["branch"]), (&json!(rig.git(&["rev-parse", "main"])), &json!(null)));
    assert_eq!((rig.landed_tasks(), rig.git(&["branch", "--list", "keepon/*"])), ("a".into(), String::new()));
}

#[test]
fn a_person_ends_a_task_while_it_is_worked_on_or_checked() {
    for (verb, in_check) in [("cancel", false), ("done", false), ("cancel", true), ("done", true)] {
        let mut rig = Rig::new();
        let pause = rig.pause_at("paused");
        rig.board(json!(["a"]));
        rig.settings(json!({"team": {"check": format!("[ ! -e a.txt ] || {{ {pause}; }}")}}));
        rig.model(steps([
            bash("echo a > a.txt"),
            if in_check { call("complete_task", json!({"id": "a"})) } else { bash(&pause) },
        ]));
        let host = rig.start(&["run", "--workers", "1"]);
        rig.reach("paused");
        rig.keepon(&["task", verb, "a"]).ok();
        host.wait().ok();
        assert_eq!(rig.last_request().new_events("task_withdrawn").len(), 1);
        assert_eq!((rig.landed_tasks(), rig.git(&["show", "keepon/a:a.txt"])), (String::new(), "a".into()));
        assert_eq!(rig.task("a")["branch"], "keepon/a");
        until("the check to end", || !rig.has_processes());
    }
}

#[test]
fn a_reply_to_a_task_that_was_withdrawn_meanwhile_never_runs() {
    let mut rig = Rig::new();
    rig.board(json!(["a"]));
    let (release, released) = mpsc::channel::<()>();
    let released = Mutex::new(released);
    rig.model(move |request| match request.events("task_withdrawn").is_empty() {
        true => {
            released.lock().unwrap().recv().unwrap();
            bash("touch stray")
        }
        false => say("Fine."),
    });
    let host = rig.start(&["run", "--workers", "1"]);
    until("the request", || !rig.requests().is_empty());
    rig.keepon(&["task", "cancel", "a"]).ok();
    release.send(()).unwrap();
    host.wait().ok();
    assert_eq!((rig.exists("stray"), rig.requests().len()), (false, 2));
}

#[test]
fn calls_behind_the_end_of_a_task_do_not_reach_the_project_folder() {
    for (tool, word, status) in [("complete_task", None, 0), ("update_task", Some("failed"), 1)] {
        let mut rig = Rig::new();
        rig.board(json!(["a"]));
        let end = Reply::call(tool, json!({"id": "a", "status": word}));
        let more = end.and_call("bash", json!({"command": "touch stray"}));
        rig.model(steps([more.and_call("send_message", json!({"to": "lead", "content": "Over."})).into()]));
        rig.work_alone().exits(status);
        assert!(!rig.exists("stray") && rig.last_request().news().contains("Over."));
    }
}

#[test]
fn a_broken_tip_makes_a_task_wait_whether_its_agent_insists_or_stops() {
    for insists in [true, false] {
        let mut rig = Rig::new();
        rig.commit_file("broken", "");
        rig.settings(json!({"team": {"check": "! ls broken", "max_attempts": 1}})).board(json!(["a"]));
        let works = worker(&[MAKE]);
        rig.model(move |request| match request.step() {
            1.. if insists => call("complete_task", json!({"id": "a", "result": "Did a."})),
            _ => works(request),
        });
        rig.work_alone().exits(4).says("fails on the branch itself");
        let (asked, task) = (rig.requests().len(), rig.task("a"));
        assert_eq!((&task["attempts"], &task["branch"]), (&json!(0), &json!("keepon/a")));
        rig.resume(&[]).exits(4);
        rig.git(&["rm", "-q", "broken"]);
        rig.git(&["commit", "-qm", "Mend"]);
        rig.resume(&[]).ok();
        assert_eq!((rig.landed_tasks(), rig.requests().len()), ("a".into(), asked));
        assert_eq!(rig.task("a")["result"], "Did a.");
        rig.board(json!(["b"]));
        rig.model(worker(&[MAKE])).resume(&[]).ok();
    }
}

#[test]
fn five_refusals_fail_the_attempt_and_the_next_finds_its_work() {
    let mut rig = Rig::new();
    rig.board(json!([{"id": "a", "check": "touch litter; test $(wc -l < a.txt) = 2"}]));
    rig.model(|request| match request.assignment().unwrap().1.len() {
        1 => bash("echo a >> a.txt"),
        _ => call("complete_task", json!({"id": "a"})),
    });
    rig.work_alone().ok();
    assert_eq!((rig.requests().len(), rig.task("a")["attempts"].clone()), (8, json!(1)));
    assert!(rig.last_request().events("task_assigned")[1].body.contains("refused 5 times"));
    assert_eq!((rig.read("a.txt"), rig.exists("litter")), ("a\na\n".into(), false));
}

#[test]
fn the_persons_index_lock_is_left_and_waited_for() {
    let mut rig = Rig::new();
    rig.board(json!(["a"]));
    let lock = rig.write(".git/index.lock", "theirs");
    rig.model(worker(&[MAKE])).work_alone().exits(4).says("index.lock");
    assert_eq!(rig.read(&lock), "theirs");
    assert_eq!(rig.json(&["status"])["landing"][0]["task"], "a");
    std::fs::remove_file(lock).unwrap();
    rig.resume(&[]).ok();
    assert_eq!((rig.landed_tasks(), rig.requests().len()), ("a".into(), 2));
}

#[test]
fn a_slot_gets_its_copies_and_is_set_up_again_for_a_new_lock_file() {
    let mut rig = Rig::new();
    rig.commit_file(".gitignore", ".env\n");
    rig.write(".env", "port");
    let setup = "echo $KEEPON_SLOT $(cat .env deps.lock 2>/dev/null) >> \"$KEEPON_PROJECT_DIR/../setups\"";
    rig.settings(json!({"team": {"copy": [".env"], "setup": setup}})).board(json!(["a", "b", "c", "d"]));
    rig.model(worker(&["echo {id} > {id}.txt; [ {id} != b ] || echo ' v2' > deps.lock"])).work_alone().ok();
    assert_eq!(rig.read("../setups"), "1 port\n1 port v2\n");
}

#[test]
fn with_no_clone_the_model_is_never_asked_and_no_attempt_is_lost() {
    let mut rig = Rig::new();
    rig.settings(json!({"team": {"setup": "echo no network; test -e \"$KEEPON_PROJECT_DIR/../up\""}}))
        .board(json!(["a"]));
    rig.model(worker(&[MAKE])).work_alone().exits(1).says("no checkout can be made").says("no network");
    assert_eq!((rig.requests().len(), rig.standings(), &rig.task("a")["attempts"]), (0, "a:pending".into(), &json!(0)));
    rig.open("up");
    rig.resume(&[]).ok();
}

#[test]
fn a_new_host_goes_on_with_a_dead_ones_work_even_if_its_branch_is_gone() {
    for branch_goes in [false, true] {
        let mut rig = Rig::new();
        rig.board(json!(["a"]));
        rig.git(&["checkout", "-qb", "old"]);
        rig.model(worker(&[&format!("echo first > a.txt; {}", rig.pause_at("paused"))]));
        let first = rig.start(&["run", "--workers", "1"]);
        rig.reach("paused");
        first.kill();
        rig.git(&["checkout", "-q", "main"]);
        if branch_goes {
            rig.git(&["branch", "-qD", "old"]);
        }
        rig.model(worker(&[MAKE])).work_alone().ok().says("taken over");
        assert_eq!((rig.read("a.txt"), rig.landed_tasks()), ("first\na\n".into(), "a".into()));
        until("the old command to end", || !rig.has_processes());
    }
}

#[test]
fn work_passes_from_a_teammate_that_is_shut_down_to_the_next() {
    let mut rig = Rig::new();
    rig.settings(json!({"team": {"shutdown_grace_s": 0.1}})).board(json!(["a"]));
    let spawn = |name| call("spawn_teammate", json!({"name": name}));
    let stop = Reply::call("bash", json!({"command": rig.gate("paused")}));
    let lead = steps([spawn("ada"), stop.and_call("request_shutdown", json!({"name": "ada"})).into(), spawn("bo")]);
    let stuck = worker(&[&format!("echo first > a.txt; {}", rig.pause_at("paused"))]);
    rig.model(cast([("lead", lead), ("ada", stuck), ("bo", worker(&[MAKE]))])).run(&[]).ok();
    let heard = rig.requests_of("lead").pop().unwrap();
    assert_eq!(heard.events("shutdown_ack")[0].attribute("forced"), Some("true"));
    assert_eq!((rig.read("a.txt"), rig.task("a")["attempts"].clone()), ("first\na\n".into(), json!(0)));
}

#[test]
fn two_hosts_share_one_queue() {
    let mut rig = Rig::new();
    let check = "cd \"$KEEPON_PROJECT_DIR/..\"; mkdir checking || touch clash; sleep 0.1; rmdir checking";
    rig.settings(json!({"team": {"check": check}})).board(json!(["a", "b"]));
    rig.model(worker(&[&format!("{MAKE}; {}", rig.pause_at("{id}"))]));
    let hosts = [(); 2].map(|()| rig.start(&["run", "--workers", "1"]));
    ["a", "b"].iter().for_each(|id| rig.reach(id));
    rig.open("go");
    let statuses = hosts.map(|host| host.wait().code);
    assert!(statuses.contains(&0) && statuses.iter().all(|status| [0, 4].contains(status)), "{statuses:?}");
    assert_eq!((rig.standings(), rig.exists("../clash")), ("a:completed b:completed".into(), false));
    assert_eq!(rig.git(&["rev-list", "--count", "main"]), "3");
}

#[test]
fn the_lead_is_warned_of_its_own_uncommitted_edits() {
    let mut rig = Rig::new();
    let plan = call("create_tasks", json!({"tasks": [{"subject": "Build on it"}]}));
    let (lead, works) = (steps([bash("touch draft.txt"), plan]), worker(&[]));
    rig.model(move |request: &Request| if request.agent() == "lead" { lead(request) } else { works(request) });
    rig.run(&["--workers", "1"]).ok();
    assert!(rig.requests_of("lead")[2].new_events("notice")[0].body.contains("draft.txt"));
}

#[test]
fn gc_takes_checkouts_and_sessions_but_no_work() {
    let mut rig = Rig::new();
    rig.board(json!(["a"]));
    rig.model(steps([bash("echo a > a.txt"), call("update_task", json!({"id": "a", "status": "failed"}))]));
    rig.work_alone().exits(1);
    let gc = ["gc", "--older-than", "0s"];
    let planned = rig.json(&[&gc[..], &["--dry-run"]].concat());
    assert_eq!((&planned[0]["kind"], &planned[1]["kind"]), (&json!("worktree"), &json!("session")));
    let planned_folder = planned[0]["id"].as_str().unwrap().to_owned();
    assert!(rig.exists(&planned_folder));
    assert_eq!((rig.json(&gc), rig.json(&gc), rig.json(&["sessions"])), (planned, json!([]), json!([])));
    assert!(!rig.exists(planned_folder));
    rig.keepon(&["task", "retry", "a"]).ok();
    rig.model(worker(&[MAKE])).work_alone().ok();
    assert_eq!(rig.read("a.txt"), "a\na\n");
}

#[test]
fn a_job_is_stopped_before_the_commit_and_a_service_serves_the_check() {
    let mut rig = Rig::new();
    let (up, gate) = (rig.root.join("up"), rig.gate("never"));
    let job = format!("trap 'echo late > late.txt; exit' TERM; touch '{}'; {gate}", up.display());
    let service = format!("{}; touch '{}/served'; {gate}", rig.gate("asked"), rig.root.display());
    let check = format!("[ -e late.txt ] || exit 0; touch '{}/asked'; {}", rig.root.display(), rig.gate("served"));
    rig.settings(json!({"team": {"check": check}})).board(json!(["a"]));
    rig.model(steps([
        call("bash", json!({"command": job, "run_in_background": true})),
        call("bash", json!({"command": service, "service": true})),
        bash(&rig.gate("up")),
        call("complete_task", json!({"id": "a"})),
    ]));
    rig.work_alone().ok();
    assert_eq!((rig.read("late.txt"), rig.requests().len()), ("late\n".into(), 4));
}

#[test]
fn the_tip_alone_and_an_empty_task_are_checked_with_their_own_dependencies() {
    let mut rig = Rig::new();
    rig.commit_file(".gitignore", "installed\n");
    rig.commit_file("p.lock", "1\n");
    rig.settings(json!({"team": {"setup": "cp p.lock installed", "check": "cmp p.lock installed && ! ls broken"}}));
    let complete = || call("complete_task", json!({"id": "a"}));
    let undo = format!("cat installed; git reset -q --hard main; {}", rig.pause_at("undone"));
    rig.model(steps([bash("echo 2 > p.lock; touch broken"), complete(), bash(&undo), complete()])).board(json!(["a"]));
    let host = rig.start(&["run", "--workers", "1"]);
    rig.reach("undone");
    rig.commit_file("p.lock", "3\n");
    rig.open("go");
    host.wait().ok();
    let results = rig.results();
    assert!(results[1].contains("It passes on main alone") && results[2].trim() == "2", "{results:?}");
    assert_eq!(results.len(), 3);
}
