//! Any bytes as an editor's input: each line is one message at most, whatever its ending. And any edit's diff reads back.
#![no_main]

#[path = "../../../crates/keepon-acp/src"]
#[allow(dead_code)]
mod acp {
    pub mod diff;
    pub mod error;
    pub mod wire;
}

use acp::{diff, error, wire};

fn messages(mut bytes: &[u8]) -> Vec<wire::Incoming> {
    std::iter::from_fn(|| wire::read(&mut bytes, 2000)).collect()
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let lines = bytes.split(|byte| *byte == b'\n');
    assert_eq!(messages(bytes), lines.clone().flat_map(messages).collect::<Vec<_>>());
    if lines.clone().all(|line| line.len() < 1990) {
        assert_eq!(messages(bytes), messages(&lines.collect::<Vec<_>>().join(&b"\r\n"[..])));
    }

    let text = String::from_utf8_lossy(bytes);
    diff::read(&text);
    let (old, new) = text.split_at(text.floor_char_boundary(text.len() / 2));
    let unified = similar::TextDiff::from_lines(old, new).unified_diff().header("/a", "/a").to_string();
    match diff::read(&unified) {
        Some(edit) => assert!(edit.hunks.iter().all(|hunk| old.contains(&hunk.old) && new.contains(&hunk.new))),
        // A carriage return alone ends a line there, and such a diff is shown as it is.
        None => assert!(old == new || text.contains('\r')),
    }
});
