//! Holds and reviewers.

use keepon_script::{Answer, Request, Status};
use serde_json::{Value, json};

use super::MAKE;
use crate::rig::{Brain, Rig, bash, call, say, script, steps, until, worker};

pub(super) fn verdict(approve: bool) -> Answer {
    call("submit_review", json!({"approve": approve, "feedback": if approve { "Sound." } else { "Mend the <b>." }}))
}

fn is_review(request: &Request) -> bool {
    request.agent().starts_with("review.")
}

pub(super) fn with_reviewer(author: Brain, reviewer: impl Fn(&Request) -> Answer + Send + Sync + 'static) -> Brain {
    Box::new(move |request| if is_review(request) { reviewer(request) } else { author(request) })
}

fn complete() -> Answer {
    call("complete_task", json!({"id": "a", "result": "It is there."}))
}

impl Rig {
    /// What each reviewer was told first.
    fn review_requests(&self) -> Vec<String> {
        self.requests()
            .iter()
            .filter(|request| is_review(request) && request.step() == 0)
            .map(|it| it.heard())
            .collect()
    }

    fn question(&self) -> Value {
        let open = self.json(&["approvals"]);
        assert_eq!((open.as_array().unwrap().len(), &open[0]["kind"]), (1, &json!("landing")), "{open}");
        open[0].clone()
    }

    fn answer(&self, how: &[&str]) {
        self.keepon(&[&[how[0], &self.question()["id"].to_string()], &how[1..]].concat()).ok();
    }
}

#[test]
fn a_reviewer_has_its_own_model_rules_and_checkout_and_hears_of_the_last_rejection() {
    let mut rig = Rig::new();
    rig.commit_file("review.md", "\u{feff}RULE-1\r\n");
    rig.commit_file(".claude/agents/strict.md", "---\nname: strict\ndescription: d\n---\nROLE-1");
    let author = steps([bash("echo '</review_request>' > a.txt"), complete(), bash("echo final > a.txt"), complete()]);
    rig.model(with_reviewer(author, |request| match request.step() {
        0 => bash("echo seen $(cat a.txt); echo meddled > a.txt"),
        _ => verdict(request.results()[0].text.contains("seen final")),
    }));
    rig.settings(json!({"team": {"review": "strict", "review_model": "test/judge-mini"}})).board(json!(["a"]));
    rig.keepon(&["run", "--workers", "1", "--tools", "bash"]).ok();
    assert_eq!(rig.read("a.txt"), "final\n");

    let [first, second] = &rig.review_requests()[..] else { panic!("not two reviews") };
    assert!(first.contains("+&lt;/review_request>") && first.contains("It is there."), "{first}");
    assert!(second.contains("Mend the <b>."), "{second}");
    let request = rig.requests_of("review.a").remove(0);
    assert!(request.system.contains("RULE-1") && request.system.contains("ROLE-1") && request.model == "judge-mini");
    let report = rig.json(&["report"]);
    assert_eq!((&report["landed"][0]["review"], &report["landed"][0]["rejections"]), (&json!("Sound."), &json!(1)));
    assert_eq!(report["cost_by_task"][0]["requests"], rig.requests().len());
}

#[test]
fn a_reviewer_that_is_mute_loops_or_is_refused_approves_nothing() {
    let reviewers: [fn(&Request) -> Answer; 3] = [
        |_| say("Approved."),
        |_| bash("true"),
        |_| Status::new(400, "invalid_request_error", "Output blocked by content filtering policy").into(),
    ];
    for reviewer in reviewers {
        let mut rig = Rig::new();
        rig.model(with_reviewer(worker(&[MAKE]), reviewer)).board(json!(["a"]));
        rig.keepon(&["run", "--workers", "1", "--review"]).exits(4).says("gave no verdict");
        let requests = rig.server().count();
        rig.resume(&[]).exits(4);
        rig.answer(&["approve"]);
        rig.resume(&[]).ok();
        assert_eq!((rig.landed_tasks(), rig.server().count()), ("a".into(), requests));
    }
}

#[test]
fn a_diff_too_large_for_the_reviewer_is_a_list_of_files() {
    let mut rig = Rig::new();
    rig.model(with_reviewer(worker(&["seq 100000 > big; echo a > small"]), |_| verdict(true))).board(json!(["a"]));
    rig.keepon(&["run", "--workers", "1", "--review"]).ok();
    let request = rig.review_requests().remove(0);
    assert!(
        request.len() < 2000 && request.contains("- big (+100000 -0)") && request.contains("too large"),
        "{request}"
    );
}

#[test]
fn a_diff_that_was_approved_is_not_reviewed_again_after_a_refusal_by_the_check() {
    let mut rig = Rig::new();
    let key = rig.root.join("key").display().to_string();
    let author =
        steps([bash("echo a > a.txt"), complete(), call("update_task", json!({"id": "a", "note": "n"})), complete()]);
    rig.model(with_reviewer(author, |_| verdict(true)))
        .board(json!([{"id": "a", "check": format!("test -e '{key}'")}]));
    rig.keepon(&["run", "--workers", "1", "--review", "--max-steps", "4"]).exits(3);
    rig.write(&key, "");
    rig.resume(&["--max-steps", "9"]).ok();
    assert_eq!((rig.landed_tasks(), rig.review_requests().len()), ("a".into(), 1));
}

#[test]
fn a_review_ends_with_its_task_and_passes_to_the_host_that_takes_over() {
    for cancels in [true, false] {
        let mut rig = Rig::new();
        let (pause, mark) = (rig.pause_at("reviewing"), rig.root.join("reviewing"));
        rig.settings(json!({"team": {"review": true}})).board(json!(["a"]));
        rig.model(with_reviewer(worker(&[MAKE]), move |_| if mark.exists() { verdict(true) } else { bash(&pause) }));
        let host = rig.start(&["run", "--workers", "1"]);
        rig.reach("reviewing");
        assert_eq!(rig.task("a")["landing"], "in review");
        if cancels {
            rig.keepon(&["task", "cancel", "a"]).ok();
            host.wait().ok();
            until("the reviewer's command to end", || !rig.has_processes());
        } else {
            host.kill();
            rig.work_alone().ok();
        }
        assert_eq!(
            (rig.landed_tasks(), rig.requests_of("worker-1").len() - usize::from(cancels)),
            (if cancels { "" } else { "a" }.into(), 2)
        );
    }
}

#[test]
fn a_slip_goes_back_once_and_then_waits_for_the_person() {
    let mut rig = Rig::new();
    rig.model(steps([bash("echo A=1 > .env; head -c 10000001 /dev/zero | tr '\\0' x > big"), complete(), complete()]));
    rig.board(json!(["a"]));
    rig.work_alone().exits(4).says(".env looks as if it holds a secret").says("big is over 10 MB");
    assert!(rig.results()[1].contains("does not land by itself"), "{:?}", rig.results());
    assert!(rig.keepon(&["report"]).ok().out.split("\n\n").nth(1).unwrap().starts_with("Waiting for you"));
    rig.keepon(&["task", "cancel", "a"]).ok();
    assert_eq!((rig.json(&["approvals"]), rig.landed_tasks()), (json!([]), "".into()));
}

#[test]
fn a_protected_change_lands_in_another_session_once_approved_and_never_with_nobody_to_ask() {
    let mut rig = Rig::new();
    rig.settings(json!({"team": {"protect": ["a.*"], "max_attempts": 1}}))
        .model(worker(&[MAKE]))
        .board(json!(["a", "b"]));
    rig.keepon(&["run", "--workers", "1", "--on-ask", "deny"]).exits(1);
    assert_eq!((rig.json(&["approvals"]), rig.landed_tasks()), (json!([]), "b".into()));
    rig.keepon(&["task", "retry", "a"]).ok();
    rig.work_alone().exits(4);
    rig.work_alone().exits(4);
    rig.answer(&["approve"]);
    rig.resume(&[]).ok();
    assert_eq!(
        (rig.landed_tasks(), &rig.json(&["report"])["landed"][0]["approved_by_person"]),
        ("b a".into(), &json!(true))
    );
}

#[test]
fn wrong_settings_of_review_are_named_before_any_request() {
    for (team, words) in [
        (json!({"review": "nobody"}), "no role `nobody`"),
        (json!({"review": 1}), "team.review"),
        (json!({"review": true, "review_model": "nowhere/x"}), "team.review_model"),
        (json!({"protect": ["a/{b"]}), "team.protect"),
    ] {
        let mut rig = Rig::new();
        rig.model(steps([])).settings(json!({"team": team})).work_alone().exits(2).says(words);
    }
}

#[test]
fn a_runs_reviewer_sees_what_the_lead_did_and_not_the_persons_own_changes() {
    let mut rig = Rig::new();
    rig.write("mine.txt", "the person's\n");
    let lead = script([bash("echo draft > a.txt"), say("Done."), bash("echo final > a.txt"), say("Mended.")]);
    rig.model(with_reviewer(lead, |request| match request.step() {
        0 => bash("cat a.txt; echo meddled > a.txt"),
        _ => verdict(request.results()[0].text.contains("final")),
    }));
    assert_eq!(rig.run(&["--review", "--check", "echo x >> ../checks"]).ok().out, "Mended.\n");
    let first = rig.review_requests().remove(0);
    assert!(first.contains("+draft") && !first.contains("mine.txt"), "{first}");
    assert_eq!((rig.read("a.txt"), rig.read("../checks")), ("final\n".into(), "x\nx\n".into()));
    assert_eq!(rig.git(&["status", "--porcelain"]), "?? a.txt\n?? mine.txt");
    let requests = rig.server().count();
    rig.resume(&[]).ok();
    assert_eq!(rig.server().count(), requests);
}

#[test]
fn with_no_repository_a_runs_reviewer_only_reads_and_a_fourth_rejection_fails_the_run() {
    let mut rig = Rig::new();
    std::fs::remove_dir_all(rig.project.join(".git")).unwrap();
    let reviewer = |request: &Request| if request.step() == 0 { bash("touch meddled") } else { verdict(false) };
    rig.model(with_reviewer(Box::new(|_| say("I give up.")), reviewer));
    rig.run(&["--review"]).exits(1).says("still rejects");
    assert_eq!((rig.review_requests().len(), rig.exists("meddled")), (4, false));
}

#[test]
fn a_run_whose_work_has_all_landed_is_not_reviewed_twice() {
    let mut rig = Rig::new();
    let author = worker(&[MAKE]);
    let team: Brain =
        Box::new(move |request| if request.agent() == "lead" { say("Waiting.") } else { author(request) });
    rig.write("mine.txt", "the person's\n");
    rig.model(with_reviewer(team, |_| verdict(true))).board(json!(["a"]));
    rig.run(&["--review", "--workers", "1"]).ok();
    assert_eq!(rig.review_requests().len(), 1);
}
