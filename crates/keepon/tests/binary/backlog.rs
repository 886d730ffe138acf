//! `task import` on other tools' lists, through the program.

use std::fs::File;

use serde_json::json;

use crate::rig::Rig;

#[test]
fn a_dry_run_shows_the_board_and_stores_nothing() {
    let rig = Rig::new();
    rig.board(json!(["old"]));
    rig.write("TODO.md", "\u{feff}- [ ] First\r\n\tKeep the API.\r\nA remark.\r\n- [X] Second\r\n");
    let shown = rig.keepon(&["task", "import", "TODO.md", "--dry-run"]).ok().says("line 3 \"A remark.\"").out;
    assert!(
        shown.contains("Do old") && shown.ends_with("Would import 2 tasks from a Markdown checklist.\n"),
        "{shown}"
    );
    let foreseen = rig.json(&["task", "import", "TODO.md", "--dry-run"]);
    assert_eq!(rig.standings(), "old:pending");
    assert_eq!(rig.json(&["task", "import", "TODO.md"])["added"], json!(["task_1", "task_2"]));
    assert_eq!(rig.json(&["task", "list"]), foreseen["board"]);
    assert_eq!(rig.task("task_1")["description"], "Keep the API.");
    assert_eq!(rig.json(&["task", "import", "TODO.md"])["known"], 2);
}

#[test]
fn issues_come_from_standard_input() {
    let rig = Rig::new();
    let issues = json!([{"number": 7, "title": "--help", "body": "B", "state": "OPEN"}, {"number": 3, "title": "Old"}]);
    let input = File::open(rig.write("issues", issues.to_string())).unwrap();
    let ended = rig.spawn(rig.command(&["task", "import", "-"]).stdin(input)).wait().ok();
    assert_eq!(ended.out, "Imported 2 tasks from a list of GitHub issues.\n");
    assert_eq!(rig.standings(), "gh-3:pending gh-7:pending");
}

#[test]
fn a_list_that_cannot_be_stored_whole_is_not_stored_at_all() {
    let rig = Rig::new();
    let task = |id: u8, after: u8| json!({"id": id, "title": "A", "details": "", "dependencies": [after]});
    rig.write("ring.json", json!({"tasks": [task(1, 2), task(2, 3), task(3, 2)]}).to_string());
    rig.write("long.md", format!("- [ ] Short\n- [ ] Long\n  {}", "word ".repeat(60_000)));
    rig.write("twice.md", "- [ ] T001 A\n- [ ] T002 B\n- [ ] T002 C\n");
    for (file, cause) in [("ring.json", "2 -> 3 -> 2"), ("long.md", "line 2"), ("twice.md", "`T002` is given to two")] {
        rig.keepon(&["task", "import", file, "--dry-run"]).exits(1).says(cause);
        rig.keepon(&["task", "import", file]).exits(1).says(file).says(cause);
    }
    assert_eq!(rig.standings(), "");
}

#[test]
fn a_second_feature_goes_beside_the_first_with_a_prefix() {
    let rig = Rig::new();
    rig.write("specs/cart/tasks.md", "- [ ] T001 Cart\n");
    rig.write("specs/tax/tasks.md", "- [ ] T001 Rates\n- [ ] T002 Sums\n");
    rig.keepon(&["task", "import", "specs/cart"]).ok().says("import these by name: specs/cart/tasks.md");
    rig.keepon(&["task", "import", "specs/cart/tasks.md"]).ok();
    rig.keepon(&["task", "import", "specs/tax/tasks.md"]).exits(1).says("--prefix");
    rig.keepon(&["task", "import", "specs/tax/tasks.md", "--prefix", "tax-"]).ok();
    assert_eq!(rig.standings(), "T001:pending tax-T001:pending tax-T002:pending");
    assert_eq!(rig.task("tax-T002")["blockedBy"], json!(["tax-T001"]));
}
