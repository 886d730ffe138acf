//! `docs/events.schema.json` says what `--json` prints: no less, and no more.

use std::collections::BTreeSet;

use boon::{Compiler, Schemas};
use keepon_script::Status as Http;
use keepon_store::{ApprovalKind, Event, Exit, State, Status, Verdict};
use serde_json::{Value, json};

use crate::rig::{Rig, bash, call, cast, say, steps, worker};

fn published() -> Value {
    serde_json::from_str(include_str!("../../../../docs/events.schema.json")).unwrap()
}

/// The published schema allows further fields, for later versions. This one allows none.
pub fn expect_to_fit(lines: &[Value]) {
    let (mut schema, mut compiler, mut schemas) = (published(), Compiler::new(), Schemas::new());
    schema["unevaluatedProperties"] = false.into();
    schema["$defs"]["result"]["properties"]["usage"]["additionalProperties"] = false.into();
    compiler.enable_format_assertions();
    compiler.add_resource("file:///events.json", schema).unwrap();
    let root = compiler.compile("file:///events.json", &mut schemas).unwrap();
    for line in lines {
        schemas.validate(line, root).unwrap_or_else(|error| panic!("{line}\n{error}"));
    }
}

#[test]
fn the_schema_has_every_public_type_and_every_word() {
    let schema = published();
    // Serde lists all variants in its error, so a new one fails here until it is described or named as private.
    let error = serde_json::from_value::<Event>(json!({"type": "?"})).unwrap_err().to_string();
    let mut types: BTreeSet<_> = error.split('`').skip(3).step_by(2).collect();
    let private = [
        json!({"type": "note", "text": ""}),
        json!({"type": "paused", "reason": ""}),
        json!({"type": "recovered"}),
        json!({"type": "usage", "model": "", "usage": keepon_model::Usage::default(), "cost_usd": 0, "total_usd": 0}),
    ];
    for event in &private {
        assert!(types.remove(event["type"].as_str().unwrap()));
        assert!(!serde_json::from_value::<Event>(event.clone()).unwrap().is_public());
    }
    assert_eq!(types, schema["$defs"].as_object().unwrap().keys().map(String::as_str).collect());
    for (event, field, words) in [
        ("task", "status", json!(Status::ALL)),
        ("agent_state", "state", json!(State::ALL)),
        ("approval", "kind", json!(ApprovalKind::ALL)),
        ("approval", "verdict", json!(Verdict::ALL)),
        ("result", "status", json!(Exit::ALL)),
    ] {
        assert_eq!(schema["$defs"][event]["properties"][field]["enum"], words);
    }
}

#[test]
fn real_runs_print_every_type_and_field_of_the_schema_and_no_other() {
    let mut rig = Rig::new();
    let lead = steps([
        Http::overloaded().into(),
        call("write_file", json!({"path": "a", "content": "a"})),
        bash("seq 9000"),
        bash("seq 9001"),
        bash("touch asked"),
        say("The team works."),
        call("submit_result", json!({})),
    ]);
    rig.settings(json!({"compact_at": 12_000, "permissions": {"ask": ["Bash(touch asked)"]}}));
    rig.model(cast([("lead", lead), ("worker", worker(&["touch {id}"]))])).board(json!(["t"]));
    let schema = rig.write(rig.root.join("schema.json"), "{}");
    let mut out = rig.run(&["--json", "--workers", "1", "--json-schema", schema.to_str().unwrap()]).exits(4).out;
    rig.keepon(&["approve", "1"]).ok();
    out += &rig.resume(&["--json"]).ok().out;
    out += &rig.keepon(&["log", "--json"]).ok().out;
    let lines: Vec<Value> = out.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    expect_to_fit(&lines);
    for (kind, event) in published()["$defs"].as_object().unwrap() {
        for field in event["properties"].as_object().unwrap().keys() {
            assert!(
                lines.iter().any(|line| line["type"] == *kind && line.get(field).is_some()),
                "no {kind} has {field}"
            );
        }
    }
}
