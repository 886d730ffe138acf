//! Histories that the server must refuse.

use keepon_model::{Block, Call, Message, Role, ToolResult};

use crate::checks;

#[test]
fn a_history_that_needs_repair_is_noticed() {
    let reply = |block| Message { role: Role::Assistant, blocks: vec![block], origin: None };
    let call = |id: &str| {
        let input = serde_json::json!({});
        reply(Block::Call(Call { id: id.into(), name: "x".into(), input, malformed: None, extra: None }))
    };
    let result = |id: &str| {
        let result = ToolResult { call_id: id.into(), text: "Done.".into(), images: vec![], is_error: false };
        Message::user(vec![Block::Result(result)])
    };
    let (user, words) = (|| Message::user(vec![Block::text("Go.")]), || reply(Block::text("Yes.")));
    assert!(checks::needs_no_repair(&[user(), call("a"), result("a"), words(), user()]).is_ok());
    for (complaint, history) in [
        ("begin and end with the user", vec![user(), words()]),
        ("two replies in a row", vec![user(), words(), words(), user()]),
        ("an empty message", vec![user(), reply(Block::text(" ")), user()]),
        ("no id of its own", vec![user(), call(""), result("")]),
        ("no id of its own", vec![user(), call("a"), result("a"), call("a"), result("a")]),
        ("calls have no result", vec![user(), call("a"), user()]),
        ("answers no open call", vec![user(), call("a"), result("b")]),
    ] {
        let why = checks::needs_no_repair(&history).expect_err(complaint).to_string();
        assert!(why.contains(complaint), "`{complaint}` was expected, not: {why}");
    }
}
