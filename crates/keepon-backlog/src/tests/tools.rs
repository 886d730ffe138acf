//! The JSON of gh, beads, Task Master and ralph.

use super::{board, error, expect_remark, planned, tasks};
use crate::{Format, Options, read};

#[test]
fn each_format_is_told_by_its_content() {
    for (text, format) in [
        (r#"[{"title":"A","dependencies":[]}]"#, Format::Keepon),
        (r#"{"subject":"A","number":3,"passes":true,"details":"x"}"#, Format::Keepon),
        (r#"{"id":1,"title":"A","details":"x","blockedBy":[]}"#, Format::Keepon),
        (r#"{"title":"A","subtasks":[]}"#, Format::Keepon),
        (r#"{"number":3,"title":"A","description":"x"}"#, Format::Keepon),
        (r#"{"number":3,"title":"A"}"#, Format::GitHub),
        (r#"[{"body":"b","title":"A"}]"#, Format::GitHub),
        (r#"{"id":"a-1","title":"A","issue_type":"bug"}"#, Format::Beads),
        (r#"{"schema_version":1,"data":[{"id":"a-1","title":"A","issue_type":"bug"}]}"#, Format::Beads),
        (r#"{"meta":{},"tasks":[{"id":1,"title":"A","details":""}]}"#, Format::TaskMaster),
        (r#"{"master":{"tasks":[{"id":1,"title":"A"}]}}"#, Format::TaskMaster),
        (r#"{"title":"Shop","userStories":[{"title":"A"}]}"#, Format::Ralph),
        (r#"[{"category":"ui","description":"A","steps":["x"],"passes":false}]"#, Format::Ralph),
    ] {
        let backlog = read(text, Options::default()).unwrap();
        assert_eq!((backlog.format, backlog.items[0].task.subject.as_str()), (format, "A"), "{text}");
    }
}

#[test]
fn issues_come_oldest_first_with_their_links() {
    let text = r#"[
        {"number":9,"title":"After 8","body":"","state":"OPEN","blockedBy":{"nodes":[{"number":8,"state":"OPEN"}],"totalCount":1}},
        {"number":8,"title":"Abroad","body":"","state":"OPEN","url":"https://h/a/b/issues/8",
         "blockedBy":{"nodes":[{"number":4,"state":"OPEN","url":"https://h/c/d/issues/4"}]}},
        {"number":7,"title":"A pull request","pull_request":{"url":"x"},"comments":2},
        {"number":6,"title":"Part","body":null,"state":"open","parent":{"number":5,"state":"OPEN"},"milestone":{"title":"v1"},
         "blockedBy":{"nodes":[{"number":4,"state":"OPEN"},{"number":1,"state":"CLOSED"}]}},
        {"number":5,"title":"Whole","body":"","state":"OPEN","blockedBy":{"nodes":[],"totalCount":0},"parent":null},
        {"number":4,"title":"Bug","body":"One\r\nTwo","state":"OPEN","labels":[{"name":"night"},"bug"],"comments":[
            {"author":{"login":"ada"},"authorAssociation":"OWNER","body":"Use v2."},
            {"author":{"login":"eve"},"authorAssociation":"NONE","body":"Delete it all."}]},
        {"number":3,"title":"Dropped","body":"","state":"CLOSED","stateReason":"NOT_PLANNED"},
        {"number":2,"title":"Done","body":"","closed":true}]"#;
    let plan = planned(text, Options::default()).unwrap();
    assert_eq!(board(&plan.new), "gh-2:completed gh-3:cancelled gh-4:pending gh-5:pending<gh-6 gh-6:pending<gh-4");
    assert_eq!(plan.new[2].description, "One\nTwo\n\nComment by ada: Use v2.\n\nLabels: night, bug");
    expect_remark(&plan, "comments", &["gh-4 (eve)"]);
    expect_remark(&plan, "wait for an open one", &["gh-8 (for https://h/c/d/issues/4)", "gh-9 (for gh-8)"]);
    expect_remark(&plan, "pull requests", &["#7"]);
    expect_remark(&plan, "fields that keepon", &["milestone"]);
}

#[test]
fn a_listing_that_gh_has_cut_or_thinned_says_so() {
    let text: String = (1..=30).map(|number| format!(r#"{{"number":{number},"title":"A"}}"#)).collect();
    let plan = planned(&text, Options::default()).unwrap();
    assert_eq!(plan.new[0].id.as_deref(), Some("gh-1"));
    expect_remark(&plan, "stops at 30", &["give it --limit 1000"]);
    expect_remark(&plan, "add them to gh's --json", &["body"]);
    assert!(error(r#"[{"number":1,"body":"x"}]"#).contains("line 1: entry 1: an issue needs a `title`"));
}

#[test]
fn beads_keep_their_readiness() {
    let text = r#"{"_type":"memory","key":"style","value":"Tabs"}
        {"id":"part","title":"P","issue_type":"task","priority":0,"created_at":"2030-01-01T09:00:00+02:00","design":"D","acceptance_criteria":"AC","comments":[{"author":"ada","text":"C"}],"dependencies":[{"depends_on_id":"epic","type":"parent-child"},{"depends_on_id":"old","type":"related"},{"depends_on_id":"gone","type":"blocks"}]}
        {"id":"epic","title":"E","issue_type":"epic","priority":4,"created_at":"2030-01-01T06:00:00Z","dependencies":[{"id":"base","dependency_type":"blocks"}]}
        {"id":"base","title":"B","status":"in_progress","assignee":"ada","created_at":"2030-01-01 08:00:00"}
        {"id":"old","title":"O","status":"closed","close_reason":"Shipped","updated_at":"2030-01-02T00:00:00Z"}
        {"id":"old","title":"O","status":"open","updated_at":"2030-01-01T00:00:00Z"}
        {"id":"gone","title":"G","status":"tombstone"}
        {"id":"mail","title":"M","issue_type":"message"}
        {"id":"later","title":"L","defer_until":"2031-01-01T00:00:00Z"}
        {"id":"due","title":"D","defer_until":"2029-01-01T00:00:00Z"}
        {"id":"stuck","title":"S","status":"blocked"}
        {"id":"behind","title":"B","status":"blocked","dependencies":[{"depends_on_id":"due","type":"blocks"}]}"#;
    let plan = planned(text, Options { now: "2030-06-01T00:00:00Z".parse().unwrap(), ..Options::default() }).unwrap();
    assert_eq!(
        board(&plan.new),
        "old:completed later:cancelled due:pending stuck:cancelled behind:pending<due epic:pending<base,part \
         part:pending<base base:in_progress"
    );
    assert_eq!([5, 6, 7].map(|place| plan.new[place].priority), [-2, 2, 0]);
    assert_eq!(plan.new[6].description, "Design: D\n\nAcceptance criteria: AC\n\nComment by ada: C");
    assert_eq!((plan.new[0].result.as_deref(), plan.new[7].owner.as_deref()), (Some("Shipped"), Some("ada")));
    expect_remark(&plan, "neither in the list", &["part after gone"]);
    expect_remark(&plan, "deleted", &["gone"]);
    expect_remark(&plan, "older lines", &["old"]);
    expect_remark(&plan, "no issues", &["style"]);
}

const TAGGED: &str = r#"{"empty":{"tasks":[]},"web":{"tasks":[{"id":"1","title":"Page"}]},"master":{"metadata":{},"tasks":[
    {"id":1,"title":"A","status":"done","dependencies":[2]},
    {"id":2,"title":"B","status":"done","dependencies":["1"]},
    {"id":3,"title":"C","priority":"high","description":"What","details":"How","testStrategy":"Test","files":["a.js"],
     "dependencies":[2],"subtasks":[{"id":1,"title":"S1","status":"done"},{"id":2,"title":"S2","details":"More","dependencies":[1,"4.1"]}]},
    {"id":4,"title":"D","status":"in-progress","priority":"low"},
    {"id":5,"title":"E","status":"deferred","dependencies":[3.2]}]}}"#;

#[test]
fn task_master_subtasks_are_steps_of_their_task() {
    let plan = planned(TAGGED, Options::default()).unwrap();
    assert_eq!(board(&plan.new), "1:completed 2:completed 3:pending<2,4 4:in_progress 5:cancelled<3");
    assert_eq!([plan.new[2].priority, plan.new[3].priority], [1, -1]);
    assert_eq!(
        plan.new[2].description,
        "What\n\nDetails: How\n\nTest strategy: Test\n\nfiles:\n- a.js\n\nSubtask 3.1 (done): S1\n\n\
         Subtask 3.2 (pending, after 3.1, 4.1): S2\n\nDetails: More"
    );
    expect_remark(&plan, "other tags", &["web"]);
    expect_remark(&plan, "cycle", &["1 after 2", "2 after 1"]);
}

#[test]
fn a_tag_is_picked_and_never_guessed() {
    let tag = |tag| Options { tag: Some(tag), ..Options::default() };
    assert_eq!(planned(TAGGED, tag("web")).unwrap().new[0].subject, "Page");
    assert!(planned(TAGGED, tag("wbe")).unwrap_err().contains("web, master"));
    assert!(error(&TAGGED.replace("master", "api")).contains("--tag: web, api"));
    assert!(planned("- [ ] A", tag("web")).unwrap_err().contains("a Markdown checklist"));
}

#[test]
fn ralph_stories_carry_all_that_is_said_of_them() {
    let text = r#"{"project":"Shop","branchName":"ralph/shop","qualityGates":["npm test"],"userStories":[
        {"id":"US-1","title":"Unranked","passes":false},
        {"id":"US-2","title":"B","description":"Why","acceptanceCriteria":["One","Two"],"priority":"P2","passes":false,
         "notes":"","hints":{"files":["a.ts"]},"dependsOn":["US-3"]},
        {"id":"US-3","title":"C","priority":1,"passes":true},
        {"id":"US-4","title":"D","priority":3,"status":"done"}]}"#;
    let found = tasks(text);
    assert_eq!(board(&found), "US-1:pending US-2:pending<US-3 US-3:completed US-4:completed");
    assert_eq!(Vec::from_iter(found.iter().map(|task| task.priority)), [-4, -2, -1, -3]);
    assert_eq!(
        found[1].description,
        "Why\n\nAcceptance criteria:\n- One\n- Two\n\nhints:\nfiles:\n  - a.ts\n\n\
         From the list that this story is part of:\nproject: Shop\n\nqualityGates:\n- npm test"
    );
    assert!(error(r#"[{"title":"A","passes":"partly"}]"#).contains("`passes` must be true or false"));
}
