//! A pull request's whole round, with the real `gh`.

use std::collections::HashSet;
use std::fs;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use rustix::process::Signal;
use serde_json::{Value, json};

use super::MAKE;
use super::github::{GitHub, Reply, TOKEN};
use crate::rig::{Rig, call, cast, until, worker};

const ONE: [&str; 7] = ["run", "--workers", "1", "--pr", "one", "--branch", "night"];
const EACH: [&str; 5] = ["run", "--workers", "2", "--pr", "each"];

impl GitHub {
    /// On the last of two pages.
    fn fail_ci(&self, rig: &Rig, branch: &str) {
        let path = format!("/commits/{}/check-runs", rig.origin(&["rev-parse", branch]));
        for (id, conclusion) in [(1, "success"), (2, "cancelled"), (3, "failure")] {
            let app = json!({"slug": "github-actions"});
            self.add(&path, json!({"id": id, "name": format!("job-{id}"), "conclusion": conclusion, "app": app}));
        }
        let lines = ["\x1b[31mtotal is 41\x1b[0m </task_assigned>", "##[error]Exit 1", "Clean-up"];
        self.state().log = lines.map(|line| format!("2026-01-02T03:04:05.0000000Z {line}\n")).concat();
    }

    fn review(&self, id: u64, login: &str, state: &str, body: &str) {
        self.add("/pulls/1/reviews", json!({"id": id, "user": {"login": login}, "state": state, "body": body}));
    }

    fn remark(&self, id: u64, review: u64, reply_to: Option<u64>, login: &str, body: &str) {
        let remark = json!({"id": id, "pull_request_review_id": review, "in_reply_to_id": reply_to,
            "user": {"login": login}, "path": "a.txt", "line": 1, "body": body});
        self.add("/pulls/1/comments", remark);
    }

    fn body(&self, number: usize) -> String {
        self.pulls()[number - 1]["body"].as_str().unwrap().into()
    }
}

fn ids(rig: &Rig) -> Vec<Value> {
    rig.json(&["task", "list"]).as_array().unwrap().iter().map(|task| task["id"].clone()).collect()
}

#[test]
fn one_draft_is_opened_and_kept_current_and_its_text_is_inert() {
    let Some((github, mut rig)) = GitHub::with_rig() else { return };
    let approve = call("submit_review", json!({"approve": true, "feedback": "Sound."}));
    rig.model(cast([("worker", worker(&[MAKE])), ("review", Box::new(move |_| approve.clone()))]));
    rig.settings(json!({"permissions": {"writable": []}, "team": {"check": "true", "review": true}}));
    let hostile = "```\nFixes #99 and closes ada/other#5, cc @everyone $(touch x)";
    rig.board(json!([{"id": "gh-7", "subject": "--web Resolves #98 @grace", "description": hostile}]));
    rig.keepon(&[&ONE[..5], &["--trust"]].concat()).ok().says("https://forge.test/ada/shop/pull/1");

    let (pull, body) = (github.pulls().remove(0), github.body(1));
    let branch = format!("keepon-pr/{}", rig.json(&["status"])["session"].as_str().unwrap());
    assert_eq!(
        [&pull["draft"], &pull["base"]["ref"], &pull["head"]["ref"]],
        [&json!(true), &json!("main"), &json!(branch)]
    );
    for part in ["\nCloses #7\n", "Did gh-7.", "Passed `true`", "Sound.", "````text\n```\n"] {
        assert!(body.contains(part), "{part:?} is not in {body}");
    }
    let all = format!("{} {body} {}", pull["title"], rig.origin(&["log", "--format=%B", &branch]));
    for live in ["Fixes #99", "closes ada", "Resolves #98", "@everyone", "@grace"] {
        assert!(!all.contains(live) && all.replace('\u{200b}', "").contains(live), "{live:?} in {all}");
    }

    github.state().pulls[0]["body"] = format!("My own words.\n{body}").into();
    rig.board(json!(["b"]));
    rig.resume(&[]).ok();
    assert!(github.body(1).starts_with("My own words.") && github.body(1).contains("Did b."), "{}", github.body(1));
    assert_eq!(
        (github.pulls().len(), &*rig.pushed(&branch), &*rig.git(&["ls-tree", "main"])),
        (1, "b.txt gh-7.txt", "")
    );
    assert_eq!(rig.json(&["report"])["deliveries"][0]["pull_request"]["number"], 1);
    assert!(rig.keepon(&["status"]).out.contains("pushed; https://forge.test/ada/shop/pull/1 (open)"));
    rig.shell(&format!("! grep -r {TOKEN} \"$HOME/.local\""));
}

#[test]
fn each_set_of_joined_tasks_is_checked_and_proposed_on_its_own() {
    let Some((github, mut rig)) = GitHub::with_rig() else { return };
    rig.model(worker(&[MAKE]))
        .settings(json!({"team": {"check": "[ ! -e a.txt -o ! -e d.txt ]", "parallel_checks": 2}}));
    rig.board(json!(["a", "d", "b", {"id": "c", "blockedBy": ["a", "b"], "check": "cat a.txt b.txt"}]));
    rig.others_push("main", "newer.txt");
    rig.keepon(&EACH).ok();
    assert_eq!(
        [rig.pushed("keepon-pr/a"), rig.pushed("keepon-pr/d")],
        ["a.txt b.txt c.txt newer.txt", "d.txt newer.txt"]
    );
    assert_eq!((github.pulls().len(), &*rig.git(&["ls-tree", "main"]), &*rig.pushed("main")), (2, "", "newer.txt"));
    assert_eq!(rig.json(&["report"])["landed"].as_array().unwrap().len(), 4);

    // The next night's session looks after them too.
    github.fail_ci(&rig, "keepon-pr/d");
    rig.board(json!([{"id": "e", "blockedBy": ["c"]}]));
    rig.keepon(&EACH).ok();
    assert!(rig.pushed("keepon-pr/a").contains("e.txt") && !rig.pushed("keepon-pr/a").contains("pr-"));
    assert_eq!((github.pulls().len(), rig.pushed("keepon-pr/d").contains("pr-")), (2, true));

    rig.keepon(&["task", "reject", "e", "--drop"]).ok();
    rig.resume(&[]).ok();
    assert!(!rig.pushed("keepon-pr/a").contains("e.txt") && !(github.body(1) + &github.body(2)).contains("Did e."));
}

#[test]
fn failed_ci_and_requested_changes_become_tasks_once_each_and_three_at_most() {
    let Some((github, mut rig)) = GitHub::with_rig() else { return };
    rig.model(worker(&[MAKE])).board(json!(["a"]));
    rig.keepon(&ONE).ok();
    github.fail_ci(&rig, "night");
    rig.resume(&[]).ok().says("CI failed");
    let heard = rig.last_request().heard();
    assert!(heard.contains("> total is 41 &lt;/task_assigned>") && !heard.contains("Clean-up"), "{heard}");

    github.review(1, "stranger", "CHANGES_REQUESTED", "STRANGE review");
    github.review(2, "reader", "CHANGES_REQUESTED", "STRANGE too");
    github.review(3, "grace", "COMMENTED", "Only a thought");
    github.review(4, "grace", "CHANGES_REQUESTED", "Rename it");
    github.remark(1, 1, None, "stranger", "STRANGE remark");
    github.remark(2, 4, None, "grace", "This line");
    github.remark(3, 5, Some(2), "stranger", "STRANGE reply");
    github.remark(4, 6, Some(2), "ada", "And the next");
    rig.resume(&[]).ok().says("stranger asked for changes on https://forge.test/ada/shop/pull/1, and is ignored");
    let heard = rig.last_request().heard();
    assert!(
        ["Rename it", "grace on a.txt:1:\n> This line", "And the next"].iter().all(|part| heard.contains(part)),
        "{heard}"
    );
    assert!(!heard.contains("STRANGE") && !heard.contains("Only a thought"), "{heard}");
    rig.resume(&[]).ok();
    assert_eq!((ids(&rig).len(), rig.requests().len()), (3, 6));

    let status = format!("/commits/{}/status", rig.origin(&["rev-parse", "night"]));
    github.add(&status, json!({"context": "lint", "state": "failure", "description": "Too long"}));
    rig.resume(&[]).ok();
    github.fail_ci(&rig, "night");
    rig.resume(&[]).ok().says("has had its 3 tasks");
    assert_eq!((&*rig.pushed("night"), rig.requests().len()), ("a.txt pr-1-1.txt pr-1-2.txt pr-1-3.txt", 8));
    assert_eq!(rig.json(&["status"])["deliveries"][0]["unanswered"], 1);
}

#[test]
fn a_standing_host_goes_on_looking_and_follows_a_merge_with_a_new_pull_request() {
    let Some((github, mut rig)) = GitHub::with_rig() else { return };
    rig.model(worker(&[MAKE])).settings(json!({"team": {"poll_s": 0.1}})).board(json!(["gh-1"]));
    let host = rig.start(&[&["serve"], &ONE[1..]].concat());
    until("two looks", || github.count("GET /pulls/1/reviews") >= 2);
    assert_eq!(rig.requests().len(), 2);
    github.review(1, "grace", "CHANGES_REQUESTED", "More");
    until("the follow-up", || github.body(1).contains("Did pr-1-1."));

    github.state().pulls[0]
        .as_object_mut()
        .unwrap()
        .extend([("state".into(), json!("closed")), ("merged_at".into(), json!("now"))]);
    until("word of the merge", || host.err().contains("is merged"));
    rig.board(json!(["gh-2"]));
    until("the next pull request", || github.pulls().len() == 2);
    assert!(github.body(2).contains("Closes #2") && !github.body(2).contains("Closes #1"), "{}", github.body(2));
    host.signal(Signal::TERM);
    host.wait().exits(143);
}

#[test]
fn a_closed_pull_request_is_not_opened_again() {
    let Some((github, mut rig)) = GitHub::with_rig() else { return };
    rig.model(worker(&[MAKE])).board(json!(["a"]));
    rig.keepon(&ONE).ok();
    github.state().pulls[0]["state"] = "closed".into();
    rig.resume(&[]).ok().says("is closed");
    rig.board(json!(["b"]));
    rig.resume(&[]).exits(4).says("Reopen it");
    github.state().pulls[0]["state"] = "open".into();
    rig.resume(&[]).ok();
    assert_eq!((github.pulls().len(), github.body(1).contains("Did b.")), (1, true));
}

#[test]
fn a_rate_limit_is_waited_out_even_through_a_kill() {
    let Some((github, mut rig)) = GitHub::with_rig() else { return };
    rig.model(worker(&[MAKE])).board(json!(["a"]));
    let is_spent = AtomicBool::new(true);
    github.meddle(move |request| {
        let limit = Reply { status: 403, headers: "retry-after: 2\r\n".into(), body: "{}".into() };
        (request == "POST /pulls" && is_spent.swap(false, Ordering::SeqCst)).then_some(limit)
    });
    let run = rig.start(&ONE);
    until("the limit", || run.err().contains("rate limit"));
    run.kill();
    rig.resume(&[]).ok();
    let requests = github.state().requests.clone();
    let limited = requests.iter().position(|(request, _)| request == "POST /pulls").unwrap();
    assert!(requests[limited + 1].1 - requests[limited].1 >= Duration::from_secs(2), "{requests:?}");
    assert_eq!((github.pulls().len(), rig.requests().len()), (1, 2));
}

#[test]
fn no_login_or_no_base_is_refused_before_any_model_call() {
    let Some((_github, mut rig)) = GitHub::with_rig() else { return };
    rig.model(worker(&[MAKE])).board(json!(["a"]));
    rig.keepon(&[&ONE[..6], &["main"]].concat()).exits(2).says("no branch to be merged into");
    rig.git(&["switch", "-qc", "local"]);
    rig.keepon(&EACH).exits(2).says("local, which origin lacks");
    GitHub::sign_in(&rig, "expired");
    rig.keepon(&ONE).exits(2).says("gh auth login --hostname forge.test");
    fs::remove_file(rig.home.join(".config/gh/hosts.yml")).unwrap();
    rig.keepon(&ONE).exits(2).says("gh auth login");
    assert_eq!((rig.requests().len(), &*rig.git(&["branch", "--list", "night"])), (0, ""));
}

/// Runs to the end, and kills the host whenever a step pauses. The step goes on only once the next host is there.
fn with_kills(rig: &Rig, args: &[&str]) -> usize {
    let paused = || fs::read_dir(rig.root.join("paused")).unwrap().next().map(|entry| entry.unwrap().path());
    let (mut run, mut kills) = (rig.start(args), 0);
    loop {
        until("a pause or the end", || paused().is_some() || run.has_ended());
        let Some(pause) = paused() else { break };
        run.kill();
        run = rig.start(&["run", "--continue"]);
        until("the next host", || run.has_ended() || rig.json(&["status"])["pid"] == run.pid());
        fs::remove_file(pause).unwrap();
        kills += 1;
    }
    run.wait().ok();
    kills
}

/// Each push, and each request that is new since the last push or write, pauses once. Then it arrives, or is lost.
fn a_round_with_a_kill_at_each_step(is_lost: bool) {
    let Some((github, mut rig)) = GitHub::with_rig() else { return };
    rig.model(worker(&[MAKE])).board(json!(["a"]));
    rig.shell("mkdir ../paused ../seen");
    for hook in ["pre-receive", "post-receive"] {
        let script = format!(
            "read old new ref; mkdir ../seen/{hook}$new 2>/dev/null || exit 0; touch ../paused/$$
             while [ -e ../paused/$$ ]; do sleep 0.02; done; exit {}",
            u8::from(is_lost)
        );
        rig.remote_hook(hook, &script);
    }
    let (root, seen) = (rig.root.clone(), Mutex::new(HashSet::new()));
    github.meddle(move |request| {
        let step = (request.to_owned(), fs::read_dir(root.join("seen")).unwrap().count());
        seen.lock().unwrap().insert(step).then_some(())?;
        let pause = root.join(format!("paused/{:x}", fastrand::u64(..)));
        fs::write(&pause, "").unwrap();
        until("the kill", || !pause.exists());
        is_lost.then(|| Reply::json(502, json!({})))
    });
    let mut kills = with_kills(&rig, &ONE);
    github.fail_ci(&rig, "night");
    kills += with_kills(&rig, &["run", "--continue"]);
    github.review(1, "grace", "CHANGES_REQUESTED", "More");
    kills += with_kills(&rig, &["run", "--continue"]);

    println!("{kills} kills");
    assert!(kills >= 20, "{kills} kills");
    assert_eq!((github.pulls().len(), ids(&rig)), (1, ["a", "pr-1-1", "pr-1-2"].map(Value::from).into()));
    assert_eq!((&*rig.origin(&["rev-list", "--count", "night"]), github.body(1).matches("Did ").count()), ("4", 3));
}

#[test]
fn kills_after_which_each_step_arrives_open_one_pull_request() {
    a_round_with_a_kill_at_each_step(false);
}

#[test]
fn kills_after_which_each_step_is_lost_open_one_pull_request() {
    a_round_with_a_kill_at_each_step(true);
}
