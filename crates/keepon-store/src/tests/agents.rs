//! Agents, their prompts and their histories.

use keepon_model::ToolSpec;

use super::*;

#[test]
fn a_dismissed_teammate_is_revived_by_mail_alone() {
    let w = World::new();
    assert!(!w.has_teammates(&w.id).unwrap());
    let ann = w.teammate("ann");
    w.refuses("in use", |tx| tx.create_agent(&w.id, &NewAgent::new("ANN", Kind::Teammate, Profile::default())));
    w.refuses("lead, ann", |tx| tx.agent_named(&w.id, "bob"));
    assert_eq!((w.idle_since(&w.id).unwrap(), w.team_size(&w.id).unwrap()), (Some(w.now()), 1));
    w.ok(|tx| tx.request_dismissal(ann.id, 5).and_then(|()| tx.interrupt(w.lead.id)));
    assert_eq!(w.agents_to_stop(&w.id).unwrap().len(), 2);
    w.ok(|tx| tx.dismiss(ann.id, "bye").and_then(|()| tx.rest(&tx.agent(ann.id)?)));
    w.ok(|tx| tx.post(ann.id, &News::TaskReminder { id: "a".into(), text: "well?".into() }));
    assert_eq!(w.agents_in(&w.id, State::Shutdown, Kind::Teammate).unwrap().len(), 1);
    assert!(w.team_is_quiet(&w.id).unwrap() && w.team_size(&w.id).unwrap() == 0);
    w.ok(|tx| tx.send_from_outside("ci", &ann, "wake up"));
    assert!(!w.team_is_quiet(&w.id).unwrap() && w.team_size(&w.id).unwrap() == 1);
    w.ok(|tx| tx.reinstate(ann.id, &Profile { role: "tester".into(), ..Profile::default() }));
    assert_eq!(w.fresh(&ann).profile.role, "tester");
}

#[test]
fn a_prompt_is_fixed_until_the_tools_change() {
    let w = World::new();
    let tools = [ToolSpec { name: "bash".into(), description: "Runs".into(), schema: json!({}) }];
    w.ok(|tx| tx.fix_prompt(w.lead.id, "first", &tools).and_then(|()| tx.fix_prompt(w.lead.id, "second", &[])));
    let (system, toolset) = w.prompt(w.lead.id).unwrap().unwrap();
    assert_eq!((system.as_str(), w.toolset(toolset).unwrap()), ("first", tools.to_vec()));
    w.ok(|tx| tx.set_flags(&w.id, &Flags { tools: Some(vec![]), ..Flags::default() }));
    assert_eq!(w.prompt(w.lead.id).unwrap(), None);
}

#[test]
fn a_compaction_moves_the_window_and_keeps_the_transcript() {
    let w = World::new();
    let trouble = Trouble { why: "too long".into(), limit: false };
    w.ok(|tx| {
        tx.tell(&w.lead, "old")?;
        tx.set_fact(w.lead.id, "budget", &64_000)?;
        tx.set_compact(w.lead.id, true)?;
        tx.abandon_turn(w.lead.id, &trouble)?;
        tx.rewrite_history(w.lead.id, Some("summary"), &[Message::user(vec![Block::text("kept")])])
    });
    let lead = w.fresh(&w.lead);
    let kinds = |entries: Result<Vec<Entry>>| entries.unwrap().iter().map(|entry| entry.kind).collect::<Vec<_>>();
    assert_eq!(kinds(w.entries(lead.id, lead.window_start)), [EntryKind::Summary, EntryKind::Copy]);
    assert_eq!(kinds(w.transcript(lead.id)), [EntryKind::Event, EntryKind::Summary]);
    assert_eq!((lead.compact, lead.trouble, w.fact(lead.id, "budget").unwrap()), (true, Some(trouble), Some(64_000)));
}

#[test]
fn mail_alone_is_not_work() {
    let w = World::new();
    for (tool, worked) in [("send_message", false), ("bash", true)] {
        w.call(&w.lead, tool);
        assert_eq!(w.worked_since(&w.id, 0, "send_message").unwrap(), worked);
    }
}
