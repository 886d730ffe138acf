//! What the program makes of a provider's faults and a model's slips.

use keepon_script::{Answer, Break, Reply, Status};
use serde_json::json;

use crate::rig::{KEY, Rig, bash, call, in_each_dialect, say, steps, until, worker};

fn invalid(message: &str) -> Answer {
    Status::new(400, "invalid_request_error", message).into()
}

fn cut(text: &str) -> Answer {
    Reply::text(text).truncated().into()
}

fn budgets(rig: &Rig) -> Vec<u64> {
    rig.requests().iter().filter_map(|request| request.max_tokens).collect()
}

#[test]
fn passing_faults_repeat_the_request_and_leave_no_trace() {
    in_each_dialect(|mut rig| {
        let half = || Reply::text("Half a thought.").and_call("bash", json!({"command": "touch half"}));
        let statuses = [Status::rate_limited(), Status::overloaded(), Status::new(503, "api_error", "Down")];
        let breaks = [Break::Cut, Break::Eof, Break::Error, Break::Stall].map(|how| Answer::Broken(how, half()));
        rig.settings(json!({"recovery": {"stall_timeout_s": 1}}));
        rig.model(steps(statuses.map(Answer::from).into_iter().chain(breaks)));
        let ended = rig.run(&["--json"]).ok();
        assert!(ended.events("retry").len() >= 7);
        assert!(rig.requests().windows(2).all(|pair| pair[0].body == pair[1].body));
        assert_eq!(ended.events("result")[0]["text"], "done");
        assert!(!rig.exists("half"));
    });
}

#[test]
fn waits_double_and_a_longer_retry_after_wins() {
    let mut rig = Rig::new();
    let told = Status::rate_limited().header("retry-after", "1");
    let faults = [Status::overloaded(), Status::overloaded(), Status::overloaded(), told];
    rig.settings(json!({"recovery": {"base_delay_ms": 20}})).model(steps(faults.map(Answer::from)));
    let retries = rig.run(&["--json"]).ok().events("retry");
    assert_eq!(retries.len(), 4);
    for (retry, allowed) in retries.iter().zip([20..=25, 40..=50, 80..=100, 1000..=1000]) {
        assert!(allowed.contains(&retry["wait_ms"].as_u64().unwrap()), "{retry}");
    }
}

#[test]
fn a_cut_answer_is_asked_for_again_and_then_continued() {
    in_each_dialect(|mut rig| {
        let cut_call = Reply::call("bash", json!({"command": "touch cut"})).truncated();
        rig.model(steps([cut("Dropped"), cut_call.into(), bash("true"), cut("One, "), cut("two, "), say("three.")]));
        assert_eq!(rig.run(&[]).ok().out, "One, two, three.\n");
        assert_eq!(budgets(&rig), [8000, 64000, 64000, 64000, 64000, 64000]);
        assert!(!rig.exists("cut") && !rig.last_request().said().contains("Dropped"));
    });
}

#[test]
fn the_raised_budget_is_the_models_most_and_outlasts_the_process() {
    let mut rig = Rig::new();
    rig.settings(json!({"models": {"test/main": {"max_output": 20_000}}})).model(steps(vec![cut("More. "); 5]));
    rig.run(&[]).exits(1).says("output limit");
    rig.resume(&[]).ok();
    assert_eq!(budgets(&rig), [8000, 20_000, 20_000, 20_000, 20_000, 20_000]);
}

#[test]
fn a_refused_budget_is_lowered_for_good() {
    in_each_dialect(|mut rig| {
        let refusal = invalid("max_tokens: 8000 > 4096, which is the maximum allowed number of output tokens");
        rig.model(steps([refusal, bash("true"), cut("Some")]));
        rig.run(&[]).ok();
        assert_eq!(budgets(&rig), [8000, 4096, 4096, 4096]);
    });
}

#[test]
fn only_three_overloads_in_a_row_bring_in_the_fallback() {
    let mut rig = Rig::new();
    let busy = || Answer::from(Status::overloaded());
    let answers = [busy(), busy(), Status::rate_limited().into(), busy(), busy(), busy(), bash("true")];
    rig.settings(json!({"fallback_model": "test/spare"})).model(steps(answers));
    rig.run(&[]).ok().says("test/spare");
    let models: Vec<_> = rig.requests().iter().map(|request| request.model.clone()).collect();
    assert_eq!(models, ["main", "main", "main", "main", "main", "main", "spare", "spare"]);
}

#[test]
fn giving_up_keeps_the_work_for_the_next_run() {
    let mut rig = Rig::new();
    let answers = [bash("echo ran >> log")].into_iter().chain(vec![Status::overloaded().into(); 3]);
    rig.settings(json!({"recovery": {"max_retries": 2}})).model(steps(answers));
    assert_eq!(rig.run(&[]).exits(1).says("keepon run --continue").out, "");
    assert_eq!(rig.server().count(), 4);
    assert_eq!(rig.resume(&[]).ok().out, "done\n");
    assert_eq!(rig.read("log"), "ran\n");
}

#[test]
fn a_fault_that_needs_a_person_is_not_retried() {
    let mut rig = Rig::new();
    for (status, fix) in [
        (Status::new(401, "authentication_error", &format!("{KEY} is wrong")), "SCRIPTED_KEY"),
        (Status::new(429, "insufficient_quota", "No more"), "Add credit"),
        (Status::new(404, "not_found_error", "No such model"), "model's name"),
    ] {
        let ended = rig.model(steps([status.into()])).run(&[]).exits(1).says(fix);
        assert_eq!(rig.server().count(), 1);
        assert!(!ended.err.contains(KEY) && !ended.err.contains("test/main: test/main"), "{}", ended.err);
    }
}

#[test]
fn a_refused_signature_strips_thinking_once() {
    let thought = || Answer::from(Reply::call("bash", json!({"command": "true"})).thinking("Hm."));
    let refusal = || invalid("messages.1.content.0: Invalid `signature` in `thinking` block");
    let mut rig = Rig::new();
    rig.model(steps([thought(), refusal(), thought(), refusal(), refusal()])).run(&[]).exits(1).says("signature");
    let thinking: Vec<_> =
        rig.requests().iter().map(|request| request.turns.iter().any(|turn| !turn.thinking.is_empty())).collect();
    assert_eq!(thinking, [false, true, false, true, false]);
}

#[test]
fn a_models_slips_get_results_that_say_what_to_mend() {
    in_each_dialect(|mut rig| {
        let mut slips = Reply::call("shell", json!({})).and_call("bash", json!({"command": 7}));
        slips.calls.extend([("bash".into(), "{command: ls".into()), ("read_file".into(), "[]".into())]);
        rig.model(steps([slips.into(), call("bash", json!({"command": "echo fine", "timeout_s": null}))]));
        rig.run(&[]).ok();
        let last = rig.last_request();
        for (result, advice) in last.results().iter().zip(["bash, ", "command", "JSON object", "JSON object", "fine"]) {
            assert!(result.text.contains(advice) && result.is_error == (advice != "fine"), "{result:?}");
        }
    });
}

#[test]
fn an_empty_reply_is_asked_again_twice_at_most() {
    in_each_dialect(|mut rig| {
        rig.model(steps([bash("true"), say(""), say(" \n"), Reply::default().thinking("Hm.").into()]));
        rig.run(&[]).ok().says("without a word");
        assert_eq!(rig.server().count(), 4);
    });
}

#[test]
fn a_model_that_never_answers_fails_the_run() {
    in_each_dialect(|mut rig| {
        rig.model(|_| say("")).run(&[]).exits(1).says("only empty replies");
        assert_eq!(rig.server().count(), 3);
        assert_eq!(rig.model(|_| say("Here.")).resume(&[]).ok().out, "Here.\n");
    });
}

#[test]
fn an_old_answer_never_stands_for_a_new_prompt() {
    let mut rig = Rig::new();
    rig.model(steps([say("First."), say(""), say(""), say("")])).run(&[]).ok();
    assert_eq!(rig.resume(&["And then?"]).out, "");
    assert_eq!(rig.server().count(), 4);
}

#[test]
fn repetition_earns_a_warning_and_then_a_stop() {
    let mut rig = Rig::new();
    rig.model(|_| bash("echo same")).run(&[]).exits(3);
    let warned: Vec<_> = rig.requests().iter().map(|request| request.events("notice").len()).collect();
    assert_eq!(warned, [0, 0, 0, 0, 0, 1, 1, 1, 1, 1]);
    rig.model(steps(vec![bash("echo >> log; wc -l < log"); 11])).run(&[]).ok();
}

#[test]
fn a_refused_subagent_does_not_stop_the_session() {
    let mut rig = Rig::new();
    let lead = steps([call("subagent", json!({"prompt": "Look."}))]);
    rig.model(move |request| if request.agent() == "lead" { lead(request) } else { invalid("Blocked for a cause") });
    rig.run(&[]).ok();
    assert!(rig.results()[0].contains("Blocked for a cause"));
}

#[test]
fn a_refused_teammate_loses_its_history_and_goes_on_to_the_next_task() {
    for words in ["Output blocked by content filtering policy", "We do not like it"] {
        let mut rig = Rig::new();
        rig.settings(json!({"team": {"worktrees": false, "max_attempts": 2}}))
            .board(json!([{"id": "a", "priority": 1}, "b"]));
        let work = worker(&["echo {id}-$((1+1))"]);
        rig.model(
            move |request| if request.body.to_string().contains("a-2\\n") { invalid(words) } else { work(request) },
        );
        rig.keepon(&["run", "--workers", "1"]).exits(1);
        let status = |id| rig.json(&["task", "show", id])["status"].clone();
        assert_eq!(["a", "b"].map(status), ["failed", "completed"]);
    }
}

#[test]
fn a_refusal_of_every_request_stops_the_run_and_costs_no_attempt() {
    let mut rig = Rig::new();
    rig.settings(json!({"team": {"worktrees": false, "max_attempts": 1}})).board(json!(["a", "b"]));
    rig.model(|_| invalid("The effort is not known"));
    for _ in 0..2 {
        rig.keepon(&["run", "--workers", "2"]).exits(1).says("The effort is not known");
    }
    rig.model(worker(&[])).resume(&[]).ok();
}

#[test]
fn a_long_wait_shows_and_outlasts_a_restart_but_not_a_new_key() {
    let mut rig = Rig::new();
    rig.model(steps([Status::rate_limited().header("retry-after", "18000").into()]));
    let first = rig.start(&["run", "Go."]);
    let shows =
        || rig.json(&["status"])["agents"][0]["waiting_for"].as_str().is_some_and(|it| it.contains("provider test"));
    until("the wait to show", shows);
    first.kill();
    let second = rig.start(&["run", "--continue"]);
    until("the wait to be taken up", || second.err().contains("still waiting") && shows());
    second.kill();
    assert_eq!(rig.server().count(), 1);
    rig.env.push(("SCRIPTED_KEY".into(), "sk-of-another-account".into()));
    rig.resume(&[]).ok();
}

#[test]
fn one_agents_long_wait_outlasts_a_restart_too() {
    let mut rig = Rig::new();
    rig.model(steps([Status::new(503, "api_error", "Down").header("retry-after", "3600").into()]));
    let waits = || rig.json(&["status"])["agents"][0]["waiting_for"].is_string();
    let first = rig.start(&["run", "Go."]);
    until("the wait to show", waits);
    first.kill();
    // Mail clears what the agent is shown to wait for.
    rig.keepon(&["send", "Are you there?"]).ok();
    assert!(!waits());
    let _second = rig.start(&["run", "--continue"]);
    until("the wait to be taken up", waits);
    assert_eq!(rig.server().count(), 1);
}

#[test]
fn a_teammate_whose_history_was_dropped_is_told_its_brief_again() {
    let mut rig = Rig::new();
    let spawn = call("spawn_teammate", json!({"name": "ada", "prompt": "Mind the shop."}));
    let lead = steps([spawn]);
    let ada = steps([bash("echo bad-$((1+1))"), invalid("Blocked by content filtering")]);
    rig.settings(json!({"team": {"worktrees": false}}));
    rig.model(move |request| if request.agent() == "lead" { lead(request) } else { ada(request) }).run(&[]).ok();
    rig.keepon(&["send", "--to", "ada", "Once more."]).ok();
    rig.resume(&[]).ok();
    let last = rig.requests_of("ada").pop().unwrap();
    assert!(last.heard().contains("Mind the shop.") && !last.body.to_string().contains("bad-2"), "{}", last.heard());
}

#[test]
fn a_call_left_in_the_text_is_asked_for_again_and_is_never_the_answer() {
    let stray = || say("<tool_call>\n<function=bash>\n<parameter=command>true</parameter></function></tool_call>");
    let mut rig = Rig::new();
    rig.model(steps([stray(), bash("touch made")])).run(&[]).ok();
    assert!(rig.exists("made") && rig.last_request().heard().contains("could not be read"));
    assert_eq!(rig.model(move |_| stray()).run(&[]).exits(1).says("keep coming as text").out, "");
    assert_eq!(rig.server().count(), 3);
}

#[test]
fn a_field_that_the_server_names_is_changed_for_good_and_costs_no_retry() {
    let mut rig = Rig::speaking(keepon_script::Dialect::Chat);
    let work = steps([bash("true")]);
    rig.settings(json!({"recovery": {"max_retries": 0}})).model(move |request| match request.body.get("max_tokens") {
        Some(_) => invalid("'max_tokens' is not supported with this model. Use 'max_completion_tokens' instead."),
        None => work(request),
    });
    rig.run(&[]).ok();
    assert_eq!(rig.server().count(), 3);
}

#[test]
fn a_thinking_models_budget_gives_way_to_the_tokens_of_a_minute() {
    let mut rig = Rig::new();
    let words = "Request too large for main on tokens per min (TPM): Limit 30000, Requested 36000.";
    rig.settings(json!({"models": {"test/main": {"effort": "high"}}}));
    rig.model(steps([Status::new(429, "rate_limit_exceeded", words).into(), bash("true")])).run(&[]).ok();
    assert_eq!(budgets(&rig), [32_000, 7500, 7500]);
}

#[test]
fn other_tools_send_no_thinking_that_was_signed_with_the_old() {
    let mut rig = Rig::new();
    rig.model(steps([Reply::text("One.").thinking("Hm.").into()])).run(&["--tools", "bash"]).ok();
    rig.resume(&["--tools", "bash,grep", "More."]).ok();
    assert_eq!((rig.server().count(), rig.server().rejected()), (2, vec![]));
}

#[cfg(target_os = "linux")]
#[test]
fn an_answer_that_cannot_be_written_fails_the_run() {
    let mut rig = Rig::new();
    rig.model(steps([say("Kept.")]));
    let script = ["-c", "\"$0\" run Go. > /dev/full", env!("CARGO_BIN_EXE_keepon")];
    rig.spawn(rig.program("bash").args(script)).wait().exits(1).says("cannot write the output");
    assert_eq!(rig.resume(&[]).ok().out, "Kept.\n");
}
