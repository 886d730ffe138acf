//! A list against a board that has tasks already.

use keepon_store::{NewTask, Status};

use super::{board, expect_remark, tasks};
use crate::{OnBoard, Options, Plan, plan, read};

fn second(first: &str, text: &str, prefix: &str) -> Result<Plan, String> {
    fn on_board(task: &NewTask) -> OnBoard<'_> {
        let id = task.id.as_deref().unwrap_or(&task.description);
        OnBoard { id, subject: &task.subject, description: &task.description, status: Status::Pending }
    }
    let mut backlog = read(text, Options::default())?;
    backlog.prefix_ids(prefix);
    plan(backlog, &Vec::from_iter(tasks(first).iter().map(on_board)))
}

#[test]
fn an_edited_checklist_adds_only_its_new_lines() {
    let first = "## Web\n- [ ] Test\n## API\n- [ ] Ship\n  - [ ] Tag";
    let plan = second(first, "## CLI\n- [ ] Test\n## Web\n- [x] Test\n## API\n- [ ] Ship\n  - [x] Tag", "").unwrap();
    assert_eq!((plan.known, plan.new.len(), plan.new[0].description.as_str()), (2, 1, "Listed under: CLI"));
    expect_remark(&plan, "has them as done", &["Listed under: Web"]);
}

#[test]
fn another_list_with_the_same_ids_needs_a_prefix() {
    let (first, other) = ("- [ ] T001 A\n- [ ] T002 B\n- [ ] T003 C", "- [ ] T001 X\n- [ ] T002 Y");
    assert!(second(first, other, "").unwrap_err().contains("T001, T002. If this is another list"));
    assert_eq!(board(&second(first, other, "b-").unwrap().new), "b-T001:pending b-T002:pending<b-T001");
    let grown = second(first, &format!("{first}, reworded\n- [ ] T004 D"), "").unwrap();
    assert_eq!(board(&grown.new), "T004:pending<T003");
    expect_remark(&grown, "words them differently", &["T003"]);
}

#[test]
fn an_issue_may_wait_for_one_on_the_board() {
    let later = r#"{"number":2,"title":"B","blockedBy":{"nodes":[{"number":1,"state":"OPEN"}]}}"#;
    assert_eq!(board(&second(r#"{"number":1,"title":"A"}"#, later, "").unwrap().new), "gh-2:pending<gh-1");
}
