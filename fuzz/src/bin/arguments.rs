//! Any JSON as a call's arguments: what has been understood once stays as it is from then on.
#![no_main]

use keepon_names::{respelled, understand};
use serde_json::{Value, json};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Ok(input) = serde_json::from_slice::<Value>(bytes) else { return };
    let [text, number, switch] = ["string", "integer", "boolean"].map(|kind| json!({"type": kind}));
    let todo = json!({"type": "object", "properties": {"content": text, "status": text}});
    for (name, properties) in [
        (
            "bash",
            json!({"command": text, "timeout_s": {"type": "number"}, "run_in_background": switch, "unsandboxed": switch}),
        ),
        ("read_file", json!({"path": text, "offset": number, "limit": number})),
        ("edit_file", json!({"path": text, "old_text": text, "new_text": text, "replace_all": switch})),
        (
            "grep",
            json!({"pattern": text, "path": text, "glob": text, "context": number, "ignore_case": switch, "files_only": switch}),
        ),
        ("todo_write", json!({"todos": {"type": "array", "items": todo}})),
    ] {
        respelled(name, &input);
        let schema = json!({"type": "object", "properties": properties});
        let Ok(own) = understand(name, &input, &schema) else { continue };
        assert_eq!(understand(name, &own, &schema), Ok(own));
    }
});
