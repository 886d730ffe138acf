//! `team.issues`, with the real `gh`.

use rustix::process::Signal;
use serde_json::json;

use super::MAKE;
use super::github::GitHub;
use crate::rig::{until, worker};

impl GitHub {
    /// Each of the `labellers` has put the label on it in turn.
    fn issue(&self, number: u64, label: &str, labellers: &[&str]) {
        for login in labellers {
            let event = json!({"event": "labeled", "actor": {"login": login}, "label": {"name": label}});
            self.add(&format!("/issues/{number}/events"), event);
        }
        let issue = json!({"number": number, "html_url": format!("https://forge.test/ada/shop/issues/{number}"),
            "title": format!("Mend {number}"), "body": "It is broken.\r\nBadly.", "updated_at": "then", "labels": [{"name": label}]});
        self.add("/issues", issue);
    }
}

#[test]
fn issues_that_a_writer_has_labelled_become_tasks_once_the_project_is_trusted() {
    let Some((github, mut rig)) = GitHub::with_rig() else { return };
    rig.model(worker(&[MAKE])).write(".team/config.json", json!({"team": {"issues": "night & day"}}).to_string());
    github.issue(1, "night & day", &["stranger"]);
    github.issue(2, "night & day", &["ada", "ada", "reader"]);
    github.issue(3, "other", &["ada"]);
    github.issue(4, "night & day", &["ada"]);
    github.state().lists.get_mut("/issues").unwrap()[3]["pull_request"] = json!({});
    github.issue(5, "night & day", &["grace"]);

    rig.keepon(&["run", "--workers", "1"]).ok().says("`keepon trust`: team.issues");
    assert_eq!(github.state().requests.len(), 0);
    rig.keepon(&["run", "--workers", "1", "--trust"]).ok().says("issues/2 is passed over: reader labelled it");
    assert!(rig.last_request().heard().contains("> It is broken.\n> Badly."), "{}", rig.last_request().heard());
    rig.resume(&[]).ok();
    assert_eq!((&*rig.git(&["ls-tree", "--name-only", "main"]), rig.requests().len()), ("gh-5.txt", 2));
    assert_eq!(rig.pushed("main"), "");

    GitHub::sign_in(&rig, "expired");
    rig.resume(&[]).exits(2).says("team.issues needs the forge");
}

#[test]
fn a_standing_host_takes_new_issues_to_their_pull_requests() {
    let Some((github, mut rig)) = GitHub::with_rig() else { return };
    rig.model(worker(&[MAKE])).settings(json!({"team": {"issues": "night", "poll_s": 0.1}}));
    github.issue(1, "night", &["stranger"]);
    let host = rig.start(&["serve", "--workers", "1", "--pr", "each"]);
    until("three looks", || github.count("GET /issues") >= 3);
    assert_eq!((github.count("GET /issues/1/events"), rig.requests().len()), (1, 0));
    github.issue(2, "night", &["ada"]);
    until("the pull request", || github.pulls().len() == 1);
    assert!(github.pulls()[0]["body"].as_str().unwrap().contains("Closes #2"));
    assert_eq!(rig.pushed("keepon-pr/gh-2"), "gh-2.txt");
    host.signal(Signal::TERM);
    host.wait().exits(143);
}
