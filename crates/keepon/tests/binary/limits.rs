//! Limits, `--check`, and what `--continue` keeps.

use keepon_script::{Answer, Break, Dialect, Reply, Request};
use serde_json::json;

use crate::rig::{Brain, Rig, bash, call, cast, in_each_dialect, say, steps, until};

fn tireless() -> Brain {
    Box::new(|request: &Request| bash(&format!("echo {}", request.step())))
}

#[test]
fn a_step_limit_counts_subagents_and_holds_until_it_is_raised() {
    let mut rig = Rig::new();
    rig.model(cast([("lead.", tireless()), ("lead", steps([call("subagent", json!({"prompt": "Dig."}))]))]));
    rig.run(&["--max-steps", "3"]).exits(3).says("--max-steps");
    rig.resume(&[]).exits(3);
    assert_eq!(rig.server().count(), 3);
    rig.resume(&["--max-steps", "5"]).exits(3);
    assert_eq!(rig.server().count(), 5);
}

#[test]
fn an_answer_on_the_last_step_is_done() {
    Rig::new().model(steps([bash("true")])).run(&["--max-steps", "2"]).ok();
}

#[test]
fn a_cost_limit_needs_a_price_and_is_passed_by_one_request_at_most() {
    let mut rig = Rig::new();
    rig.model(tireless()).run(&["--max-cost", "1"]).exits(2).says("price");
    assert_eq!(rig.server().count(), 0);
    rig.settings(json!({"models": {"test/main": {"price": {"input": 100, "output": 0}}}, "limits": {"max_cost": 1}}));
    let spent = rig.run(&["--json"]).exits(3).events("result")[0]["cost_usd"].as_f64().unwrap();
    let last = rig.last_request().tokens as f64 * 100.0 / 1e6;
    assert!(spent >= 1.0 && spent - last < 1.0, "{spent}, of which {last} last");
    let count = rig.server().count();
    rig.resume(&[]).exits(3);
    assert_eq!(rig.server().count(), count);
}

#[test]
fn a_cost_limit_holds_where_the_server_counts_no_tokens() {
    let mut rig = Rig::speaking(Dialect::Chat);
    rig.settings(json!({"models": {"test/main": {"price": {"input": 100, "output": 0}}}}));
    rig.model(|request| {
        let reply = Reply::call("bash", json!({"command": format!("echo {}", request.step())}));
        Reply { uncounted: true, ..reply }.into()
    });
    rig.run(&["--max-cost", "1", "--max-steps", "10"]).exits(3).says("cost limit");
}

#[test]
fn broken_streams_are_charged_and_reach_the_cost_limit() {
    in_each_dialect(|mut rig| {
        rig.settings(json!({"models": {"test/main": {"price": {"input": 100, "output": 0}}}}));
        rig.model(|_| Answer::Broken(Break::Cut, Reply::text("word ".repeat(100))));
        let spent = rig.run(&["--max-cost", "1", "--json"]).exits(3).events("result")[0]["cost_usd"].as_f64().unwrap();
        let billed = rig.requests().iter().map(|request| request.tokens).sum::<u64>() as f64 * 100.0 / 1e6;
        // Only Messages gives its count before the end.
        let slack = if rig.dialect == Dialect::Messages { 1e-9 } else { billed / 4.0 };
        assert!((spent - billed).abs() < slack, "{spent} against {billed}");
    });
}

#[test]
fn the_way_on_names_a_limit_above_what_is_spent() {
    let mut rig = Rig::new();
    rig.model(tireless()).run(&["--max-steps", "3"]).exits(3);
    rig.resume(&["--max-steps", "1"]).exits(3).says("--continue --max-steps 6");
}

#[test]
fn the_time_limit_stops_every_command() {
    let mut rig = Rig::new();
    rig.model(steps([call("bash", json!({"command": "sleep 600", "run_in_background": true})), bash("sleep 600")]));
    rig.run(&["--max-time", "1s"]).exits(3).says("--max-time");
    until("the commands to end", || !rig.has_processes());
    let count = rig.server().count();
    rig.resume(&[]).exits(3);
    assert_eq!(rig.server().count(), count);
    rig.model(steps([])).resume(&["--max-time", "1h"]).ok();
}

#[test]
fn a_failing_check_goes_back_three_times() {
    let mut rig = Rig::new();
    rig.model(steps([])).run(&["--check", "test -e fixed || { echo still $((1+1)) bugs; false; }"]).exits(1);
    assert_eq!(rig.server().count(), 4);
    assert_eq!(rig.last_request().heard().matches("still 2 bugs").count(), 3);
    rig.model(steps([bash("touch fixed")])).resume(&[]).ok();
}

#[test]
fn continuing_finished_work_repeats_the_result_for_free() {
    let mut rig = Rig::new();
    rig.model(steps([say("Forty-two.")])).resume(&[]).exits(2);
    rig.run(&["--check", "echo >> checked"]).ok();
    assert_eq!(rig.resume(&[]).ok().out, "Forty-two.\n");
    assert_eq!((rig.server().count(), rig.read("checked").len()), (1, 1));
}

#[test]
fn a_session_keeps_the_flags_that_are_not_given_again() {
    let mut rig = Rig::new();
    rig.model(steps([])).run(&["--model", "test/other", "--tools", "bash,grep"]).ok();
    rig.resume(&["More."]).ok();
    assert_eq!(rig.last_request().model, "other");
    rig.resume(&["More.", "--model", "test/third"]).ok();
    assert_eq!((&*rig.last_request().model, &*rig.last_request().tools.join(",")), ("third", "bash,grep"));
}
