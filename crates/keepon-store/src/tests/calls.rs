//! Calls that are answered, held, parked and cancelled, and the questions that park them.

use super::*;

fn ask(w: &World, call: CallId) -> i64 {
    w.ok(|tx| tx.ask(&w.lead, call, ApprovalKind::Permission, "git push", &["Bash(git push:*)".into()]))
}

#[test]
fn a_call_keeps_its_first_result() {
    let w = World::new();
    let (plain, held, open) = (w.call(&w.lead, "a"), w.call(&w.lead, "b"), w.call(&w.lead, "c"));
    w.ok(|tx| tx.hold(held));
    for (call, text) in [(plain, "one"), (plain, "again"), (held, "two"), (held, "again")] {
        w.ok(|tx| tx.answer(call, &Output::text(text)));
    }
    assert_eq!(w.results(&w.lead), ["one"]);
    w.ok(|tx| tx.cut_turn(w.lead.id, "cut").and_then(|()| tx.answer(open, &Output::text("late"))));
    assert_eq!(w.results(&w.lead), ["one", "two", "cut"]);
}

#[test]
fn notes_come_back_under_any_key() {
    let w = World::new();
    let call = w.call(&w.lead, "write_file");
    for key in ["hash", "hook.before", "step[0]"] {
        w.ok(|tx| tx.note_call(call, key, &(key, 1)));
        assert_eq!(w.pending_call(call).unwrap().unwrap().noted(key).unwrap(), Some((key.to_owned(), 1)));
    }
}

#[test]
fn a_subagents_question_holds_up_its_caller_and_no_namesake() {
    let w = World::new();
    let (ada, namesake) = (w.teammate("ada"), w.teammate("scout"));
    let new = NewAgent {
        parent: Some((ada.id, w.call(&ada, "subagent"))),
        ..NewAgent::new("scout.sub-1", Kind::Subagent, Profile::default())
    };
    let subagent = w.ok(|tx| tx.create_agent(&w.id, &new));
    let call = w.call(&subagent, "bash");
    let question = w.ok(|tx| tx.ask(&subagent, call, ApprovalKind::Permission, "git push", &[]));
    let waiting = || [ada.id, namesake.id].map(|agent| w.waits_for_an_answer(agent).unwrap());
    assert_eq!(waiting(), [true, false]);
    w.ok(|tx| tx.deny(question, None));
    assert_eq!(waiting(), [false, false]);
}

#[test]
fn a_question_parks_its_agent_until_the_verdict() {
    let w = World::new();
    let (held, call) = (w.call(&w.lead, "subagent"), w.call(&w.lead, "bash"));
    w.ok(|tx| tx.hold(held).and_then(|()| tx.answer(held, &Output::text("found"))));
    let id = ask(&w, call);
    w.ok(|tx| tx.rest(&w.lead).and_then(|()| tx.post(w.lead.id, &News::prompt("hello"))));
    assert_eq!(w.fresh(&w.lead).waiting_for, Some(format!("approval {id}")));
    assert_eq!(w.open_approvals(Some("another")).unwrap(), []);
    assert_eq!(w.open_approvals(None).unwrap()[0].agent, LEAD);
    w.ok(|tx| tx.approve(id, true, None));
    assert_eq!(w.fresh(&w.lead).state, State::Working);
    assert_eq!(w.always_allowed().unwrap(), ["Bash(git push:*)"]);
    w.refuses("already been approved", |tx| tx.deny(id, None));
    w.refuses("no question", |tx| tx.deny(99, None));
    let again = ask(&w, call);
    w.ok(|tx| tx.deny(again, Some("not now")).and_then(|_| tx.forget_always_allowed()));
    let asked = w.approvals_for(call, ApprovalKind::Permission).unwrap();
    assert_eq!((asked[1].verdict, asked[1].feedback.as_deref()), (Verdict::Denied, Some("not now")));
    assert!(w.always_allowed().unwrap().is_empty());
}

#[test]
fn a_question_ends_with_its_call() {
    for held in [false, true] {
        let w = World::new();
        let call = w.call(&w.lead, "bash");
        let id = ask(&w, call);
        if held {
            w.ok(|tx| tx.hold(call).and_then(|()| tx.answer(call, &Output::error("no"))));
        }
        w.ok(|tx| tx.cancel_calls(w.lead.id, "cut"));
        assert_eq!(w.approval(id).unwrap().verdict, Verdict::Withdrawn);
    }
}

#[test]
fn cancelling_a_call_stops_its_subagent_and_commands() {
    let w = World::new();
    let call = w.call(&w.lead, "subagent");
    let new = NewAgent { parent: Some((w.lead.id, call)), ..NewAgent::new("sub", Kind::Subagent, Profile::default()) };
    let child = w.ok(|tx| tx.park(call, "sub").and_then(|()| tx.create_agent(&w.id, &new)));
    w.refuses("takes no mail", |tx| tx.receivers(&w.id, &child.name));
    w.call(&child, "bash");
    let (command, git) = (w.start_job(&child, "make", JobKind::Command), w.start_job(&w.lead, "merge", JobKind::Git));
    w.ok(|tx| tx.cut_turn(w.lead.id, "cut").and_then(|()| tx.rest(&tx.agent(child.id)?)));
    assert_eq!([w.results(&w.lead), w.results(&child)], [["cut"], ["cut"]]);
    assert!(w.job(command.id).unwrap().stop_requested && !w.job(git.id).unwrap().stop_requested);
    assert_eq!((w.present_agents(&w.id).unwrap().len(), w.agents(&w.id).unwrap().len()), (1, 2));
}
