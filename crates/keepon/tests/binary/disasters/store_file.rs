//! A store that is damaged, or that a newer keepon wrote.

use std::fs;

use serde_json::json;

use crate::rig::{Rig, bash, script};
use crate::stored::{connect, store_path};

const COMMANDS: [&[&str]; 7] = [
    &["run", "--continue"],
    &["run", "More work."],
    &["status"],
    &["task", "list"],
    &["task", "add", "More"],
    &["gc"],
    &["doctor"],
];

fn after_a_session() -> Rig {
    let mut rig = Rig::new();
    rig.model(script([bash("seq 3000")])).board(json!(["a"]));
    rig.run(&[]).ok();
    // Closing the last connection moves all of the log into the file.
    connect(&rig).execute_batch("PRAGMA wal_checkpoint(TRUNCATE)").unwrap();
    rig
}

/// Every command fails with `words`, asks no model and leaves the file alone.
fn all_refuse(rig: &Rig, words: &[&str]) {
    let (before, requests) = (fs::read(store_path(rig)).unwrap(), rig.server().count());
    for command in COMMANDS {
        println!("keepon {command:?}");
        words.iter().fold(rig.keepon(command).exits(1), |ended, word| ended.says(word));
        assert!(fs::read(store_path(rig)).unwrap() == before, "the store was written to");
    }
    assert_eq!(rig.server().count(), requests);
}

#[test]
fn a_damaged_store_is_named_and_left_as_it_is() {
    let rig = after_a_session();
    let (path, sound) = (store_path(&rig), fs::read(store_path(&rig)).unwrap());
    let overwritten = |range: std::ops::Range<usize>| {
        let mut bytes = sound.clone();
        bytes[range].fill(0x55);
        bytes
    };
    for (damage, bytes) in [
        ("its header is overwritten", overwritten(0..100)),
        ("its second half is cut off", sound[..sound.len() / 2].into()),
        ("all but its first page is overwritten", overwritten(4096..sound.len())),
    ] {
        println!("{damage}");
        fs::write(&path, bytes).unwrap();
        all_refuse(&rig, &["damaged", "backup"]);
    }

    // Both ways out that the message names.
    fs::write(&path, &sound).unwrap();
    assert_eq!(rig.resume(&[]).ok().out, "done\n");
    fs::rename(&path, rig.root.join("moved away")).unwrap();
    assert_eq!(rig.run(&[]).ok().out, "done\n");
}

#[test]
fn damage_to_a_transcript_is_found_before_it_is_sent() {
    let rig = after_a_session();
    let sql = "SELECT rootpage, page_size FROM sqlite_schema, pragma_page_size WHERE name = 'entries'";
    let (page, size): (u32, u32) = connect(&rig).query_row(sql, [], |row| row.try_into()).unwrap();
    let mut bytes = fs::read(store_path(&rig)).unwrap();
    bytes[((page - 1) * size) as usize..][..size as usize].fill(0x55);
    fs::write(store_path(&rig), bytes).unwrap();

    let requests = rig.server().count();
    rig.resume(&["Go on."]).exits(1).says("damaged");
    assert_eq!(rig.server().count(), requests);
    rig.keepon(&["doctor"]).exits(1).says("damaged");
    assert_eq!(rig.json(&["task", "list"])[0]["id"], "a", "what is sound can still be got out");
}

#[test]
fn a_store_from_a_newer_keepon_is_refused_untouched() {
    let rig = after_a_session();
    connect(&rig).execute_batch("ALTER TABLE tasks RENAME TO cards; PRAGMA user_version = 1000").unwrap();
    all_refuse(&rig, &["newer keepon", "Upgrade"]);
}
