//! Histories that outgrow the window.

use keepon_script::{Answer, Options, Reply, Request, Status};
use serde_json::json;

use crate::rig::{Rig, SUMMARY, bash, call, in_each_dialect, say, steps};

/// Steps of about 3,000 tokens each.
fn filler(count: usize) -> impl Iterator<Item = Answer> {
    (0..count).map(|step| {
        let command = format!("seq -s ' ' 100000 101700; echo {step} >> log");
        Reply::call("bash", json!({"command": command})).thinking("On we go.").into()
    })
}

fn serve(rig: &mut Rig, window: u64, summary: Answer, answers: impl IntoIterator<Item = Answer>) {
    let work = steps(answers);
    let brain = move |request: &Request| if request.is_compaction() { summary.clone() } else { work(request) };
    rig.serve(Options { window: Some(window), ..Options::default() }, brain);
}

fn summaries(rig: &Rig) -> usize {
    rig.requests().iter().filter(|request| request.is_compaction()).count()
}

#[test]
fn a_window_smaller_than_believed_is_learned() {
    in_each_dialect(|mut rig| {
        serve(&mut rig, 20_000, say(SUMMARY), filler(16));
        rig.run(&[]).ok();
        assert_eq!(rig.read("log").lines().count(), 16);
        assert!(summaries(&rig) >= 2 && rig.server().overflows() <= 3, "{} overflows", rig.server().overflows());
    });
}

#[test]
fn the_records_are_restated_and_the_transcript_keeps_all() {
    let mut rig = Rig::new();
    let records = [
        bash("echo early-$((6*7))"),
        call("todo_write", json!({"todos": [{"content": "Paint the shed", "status": "pending"}]})),
        call("bash", json!({"command": "sleep 600", "service": true})),
    ];
    rig.settings(json!({"compact_at": 15_000})).model(steps(records.into_iter().chain(filler(8))));
    assert!(!rig.run(&["--json"]).ok().events("compaction").is_empty());
    let heard = rig.last_request().heard();
    for kept in ["Do the work.", "So far all went well.", "Paint the shed", "bg_0001"] {
        assert!(heard.contains(kept), "{kept} is not in {heard}");
    }
    assert!(!rig.last_request().body.to_string().contains("early-42"));
    assert!(rig.keepon(&["transcript"]).ok().out.contains("early-42"));
}

#[test]
fn the_work_goes_on_without_a_summary() {
    let mut rig = Rig::new();
    rig.settings(json!({"recovery": {"max_retries": 1}, "models": {"test/main": {"context_window": 20_000}}}));
    let too_long = Status::new(400, "invalid_request_error", "prompt is too long: 20001 tokens > 20000 maximum");
    for summary in [Status::new(400, "content_filter", "No").into(), too_long.into(), say(""), bash("touch stray")] {
        serve(&mut rig, 20_000, summary, filler(6));
        assert_eq!(rig.run(&["--json"]).ok().events("compaction")[0]["summarised"], false);
        assert!(rig.last_request().heard().contains("Do the work.") && !rig.exists("stray"));
    }
}

#[test]
fn one_step_larger_than_the_window_is_cut_to_fit() {
    in_each_dialect(|mut rig| {
        let loud = (0..6).fold(Reply::default(), |reply, _| reply.and_call("bash", json!({"command": "seq 99999"})));
        let todos: Vec<_> = (0..3000).map(|item| json!({"content": format!("Item {item}")})).collect();
        serve(&mut rig, 16_000, say(SUMMARY), [loud.into(), call("todo_write", json!({"todos": todos}))]);
        assert_eq!(rig.run(&[]).ok().out, "done\n");
    });
}

#[test]
fn three_rounds_are_tried_each_smaller_than_the_last() {
    let mut rig = Rig::new();
    let refusal = Answer::from(Status::new(400, "invalid_request_error", "prompt is too long"));
    rig.model(steps(filler(8).chain(vec![refusal; 9]))).run(&[]).exits(1).says("does not fit");
    let requests = rig.requests();
    let sizes: Vec<_> = requests.iter().filter(|it| !it.is_compaction()).skip(8).map(|it| it.tokens).collect();
    assert!(sizes.len() == 4 && sizes.is_sorted_by(|earlier, later| earlier > later), "{sizes:?}");
}

#[test]
fn a_request_that_cannot_shrink_is_not_sent_again() {
    let mut rig = Rig::new();
    let refusal = Answer::from(Status::new(400, "invalid_request_error", "prompt is too long"));
    rig.model(steps([bash("true")].into_iter().chain(vec![refusal; 9]))).run(&[]).exits(1);
    assert_eq!(rig.server().count() - summaries(&rig), 3);
}

#[test]
fn a_compaction_that_frees_little_is_not_repeated() {
    let mut rig = Rig::new();
    let answers = (0..8).map(|step| bash(&format!("echo {step}")));
    rig.settings(json!({"compact_at": 15_000})).model(steps(answers));
    rig.keepon(&["run", &"Mind this. ".repeat(6000)]).ok();
    assert_eq!(summaries(&rig), 1);
}

#[test]
fn of_too_many_prompts_the_first_and_the_newest_stay() {
    let mut rig = Rig::new();
    let prompt = |number: usize| format!("Prompt {number}: {}", "word ".repeat(1200));
    rig.settings(json!({"compact_at": 12_000})).model(steps([])).keepon(&["run", &prompt(0)]).ok();
    for number in 1..8 {
        rig.resume(&[&prompt(number)]).ok();
    }
    let heard = rig.last_request().heard();
    assert!(heard.contains(prompt(0).trim()) && heard.contains(prompt(7).trim()) && !heard.contains("Prompt 1:"));
}

#[test]
fn many_short_words_are_not_taken_for_a_truncated_prompt() {
    let mut rig = Rig::speaking(keepon_script::Dialect::Chat);
    rig.model(steps((0..3).map(|step| bash(&format!("yes {step} | head -n 14000 | tr '\\n' ' '")))));
    assert!(rig.run(&["--json"]).ok().events("retry").is_empty());
}

#[test]
fn an_outage_or_an_unknown_model_during_a_summary_costs_no_history() {
    for fault in [Status::new(503, "api_error", "Down"), Status::new(404, "not_found_error", "Gone")] {
        let mut rig = Rig::new();
        rig.settings(json!({"recovery": {"max_retries": 1}, "compact_at": 15_000}));
        serve(&mut rig, 100_000, fault.into(), [bash("echo early-$((6*7))")].into_iter().chain(filler(8)));
        assert!(rig.run(&["--json"]).exits(1).events("compaction").is_empty());
        rig.model(steps([])).resume(&[]).ok();
        assert!(rig.requests()[0].is_compaction() && rig.requests()[0].body.to_string().contains("early-42"));
    }
}

#[test]
fn a_first_prompt_that_never_fitted_gives_way_to_a_shorter_one() {
    let mut rig = Rig::new();
    serve(&mut rig, 16_000, say(SUMMARY), filler(8));
    rig.keepon(&["run", &"Mind this. ".repeat(9000)]).exits(1).says("does not fit").says("shorter prompt");
    rig.resume(&[]).exits(1);
    assert_eq!(rig.server().count(), 0);
    rig.resume(&["Only this."]).ok().says("only its two ends");
    assert!(summaries(&rig) > 0 && rig.last_request().heard().contains("Only this."));
}
