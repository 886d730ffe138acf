//! The forms in which keepon's own tasks and schedules arrive.

use keepon_store::{NewTask, Status};

use super::{error, tasks};
use crate::{ImportedSchedule, natural_order, schedules};

#[test]
fn every_form_gives_the_same_tasks() {
    let one = NewTask { id: Some("1".into()), subject: "A".into(), status: Status::InProgress, ..NewTask::default() };
    let two = NewTask { id: Some("2".into()), subject: "B".into(), blocked_by: vec!["1".into()], ..NewTask::default() };
    for text in [
        r#"[{"id":"1","subject":"A","status":"in_progress"},{"id":"2","subject":"B","blockedBy":["1"]}]"#,
        r#"{"Tasks":[{"ID":1,"Subject":"A","Status":"In Progress"},{"id":2.0,"title":"B","dependencies":[1]}]}"#,
        "{\"id\":1,\"subject\":\"A\",\"status\":\"inProgress\",\"owner\":\"\",\"x\":{\"y\":[]},\"tasks\":[]}\r\n\r\n\
         {\"id\":\" 2 \",\"subject\":\"B\",\"blocked_by\":1,\"status\":null,\"needs\":null,\"priority\":\"0\"}\r\n",
    ] {
        assert_eq!(tasks(text), [one.clone(), two.clone()], "{text}");
    }
}

#[test]
fn an_error_names_the_place_and_the_cause() {
    let deep = format!("{{\"subject\":{}{}}}", "[".repeat(100_000), "]".repeat(100_000));
    for (text, expected) in [
        (" \n", "it is empty"),
        ("{\"subject\":\"A\"}\n{\"subj", "at line 2"),
        ("[\n{\"subject\":\"A\"},\n{\"id\":\"b\"}]", "line 3: entry 2: a task needs a `subject`"),
        ("// Tasks\n[]", "JSON has no comments"),
        ("[{\"subject\":\"A\"},\n]", "a comma after the last item"),
        ("{\"subject\":\"é\",\"priority\":NaN}", "it reads `NaN}`"),
        ("[\"A\"]", "expected an object"),
        (r#"{"subject":"A","status":"later"}"#, "`later` is not one of"),
        (r#"{"subject":"A","priority":1.5}"#, "`priority` must be a whole number, not 1.5"),
        (r#"{"subject":"A","attempts":-1}"#, "`attempts`"),
        (r#"{"subject":"A","id":"a/b"}"#, "\"a/b\""),
        (r#"{"subject":"A","Subject":"B"}"#, "`subject` is given twice"),
        (&deep, "`subject` must be text"),
    ] {
        let error = error(text);
        assert!(error.contains(expected), "{error}");
    }
}

#[test]
fn schedules_are_read_as_leniently() {
    let found = schedules(r#"{"tasks":[{"id":7,"Cron":" 0 9 * * * ","prompt":"Go","recurring":"False","at":null}]}"#);
    let (id, cron) = (Some("7".into()), Some("0 9 * * *".into()));
    let expected = ImportedSchedule { id, cron, prompt: "Go".into(), recurring: Some(false), ..Default::default() };
    assert_eq!(found.unwrap(), [expected]);
    assert!(schedules(r#"[{"cron":"* * * * *"}]"#).unwrap_err().contains("`prompt`"));
}

#[test]
fn files_are_ordered_as_people_count() {
    let mut names = ["task_10.json", "b.json", "task_2.json", "10.json", "task_003.json", "9.json"];
    names.sort_by(|a, b| natural_order(a, b));
    assert_eq!(names, ["9.json", "10.json", "b.json", "task_2.json", "task_003.json", "task_10.json"]);
}
