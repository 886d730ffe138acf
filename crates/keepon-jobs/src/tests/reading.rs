//! What is kept of output, and how it is shown.

use super::*;

trials![terminal_codes_are_dropped, long_output_is_cut_by_characters, a_flood_keeps_both_ends, unwritable_output];

async fn terminal_codes_are_dropped(_: &Rig) {
    for (raw, clean) in [
        ("\x1b[1;31mred\x1b[0m\tcell\r\n\r\n  \n", "red\tcell\n\n  \n"),
        ("10%\r50%\r\x1b[Kdone\r\x1b[K\nnext", "done\nnext"),
        ("\x1b]8;;http://x\x1b\\link\x1b]8;;\x07", "link"),
        ("a\x1b]never closed\nb", "a\nb"),
        ("\0\x07好\x7f\u{9b}é", "好é"),
    ] {
        assert_eq!(keepon_text::printable(raw), clean);
    }
}

async fn long_output_is_cut_by_characters(rig: &Rig) {
    let dir = rig.path("job");
    assert_eq!(output(&dir, 10), Output::default());
    rig.run("job", &rig.bash(&format!("printf 'a\\xff{}z'", "好".repeat(997)))).await;
    assert!(!output(&dir, 1000).cut && !output(&dir, usize::MAX).cut && output(&dir, 0).cut);
    let Output { text, cut } = output(&dir, 999);
    assert!(cut && text.starts_with("a\u{fffd}好") && text.ends_with("好z") && text.chars().count() <= 999);
    assert!(text.contains(dir.join("output").to_str().unwrap()));
    assert_eq!([tail(&dir, 2), tail(&dir, 0)], ["好z", ""]);
}

async fn a_flood_keeps_both_ends(rig: &Rig) {
    let dir = rig.path("job");
    rig.run("job", &rig.bash("echo HEAD; yes 123456789 | head -c 200000000; echo TAIL")).await;
    let text = rig.text("job");
    assert!(text.starts_with("HEAD\n") && text.ends_with("789\nTAIL\n") && text.contains("[... 19999"), "{text}");
    let on_disk: u64 = fs::read_dir(&dir).unwrap().map(|entry| entry.unwrap().metadata().unwrap().len()).sum();
    assert!((50 << 20..=64 << 20).contains(&on_disk), "{on_disk}");
    let mut copy = Vec::new();
    copy_output(&dir, &mut copy).unwrap();
    let copy = String::from_utf8(copy).unwrap();
    assert!(copy.starts_with("HEAD\n") && copy.ends_with("TAIL\n") && copy.contains("bytes were not kept"));
}

async fn unwritable_output(rig: &Rig) {
    // Every write to /dev/full fails as on a full disk. Without that device, opening the link fails instead.
    fs::create_dir(rig.path("job")).unwrap();
    std::os::unix::fs::symlink("/dev/full", rig.path("job/output")).unwrap();
    assert_eq!(rig.run("job", &rig.bash("seq 200000; exit 4")).await.end, End::Exited(4));
    let Output { text, cut } = output(&rig.path("job"), 1000);
    assert!(cut && text.ends_with("\n200000\n"), "{text}");
}
