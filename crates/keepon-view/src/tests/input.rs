//! What keys do to the draft and to the store.

use super::*;

/// One pixel.
const GIF: &[u8] = b"GIF89a\x01\0\x01\0\0\0\0,\0\0\0\0\x01\0\x01\0\0\x02\x02D\x01\0;";

#[test]
fn a_paste_is_one_draft() {
    let long = "line\n".repeat(50) + "end";
    for (pasted, sent) in [("a\r\nb\rc\n\td", "a\nb\nc\n\td"), ("\x1b[31mred", "red"), (&long, &long)] {
        let mut rig = Rig::new();
        rig.event(Terminal::Paste(pasted.into()));
        assert_eq!(rig.unread(), []);
        rig.write("\n");
        assert_eq!(rig.unread(), [News::prompt(sent)]);
    }
    let mut rig = Rig::new();
    rig.event(Terminal::Paste(long));
    rig.shows("[Paste 1: 51 lines]");
    rig.key(KeyCode::Backspace);
    assert_eq!(rig.draft(), "");
}

#[test]
fn wide_text_keeps_its_width() {
    let mut rig = Rig::new();
    rig.write("你好👨‍👩‍👧e\u{301}");
    assert_eq!(rig.paint(80, 24).1, (2 + 7, 21));
    rig.key(KeyCode::Left);
    rig.key(KeyCode::Backspace);
    assert_eq!((rig.draft(), rig.paint(80, 24).1), ("你好e\u{301}".into(), (2 + 4, 21)));
    rig.write(&"汉".repeat(40));
    assert_eq!(rig.paint(80, 24).1, (2 + 8, 21));
    rig.key(KeyCode::Up);
    assert_eq!(rig.paint(80, 24).1, (2 + 8, 20));
}

#[test]
fn lines_words_and_history() {
    let mut rig = Rig::new();
    rig.write("one\\\ntwo");
    rig.control('j');
    rig.write("three four");
    rig.control('w');
    rig.control('a');
    rig.control('y');
    assert_eq!(rig.draft(), "one\ntwo\nfourthree ");
    rig.write("\n/mode\nunsent");
    let mut after = |code| {
        rig.key(code);
        rig.draft()
    };
    assert_eq!(after(KeyCode::Up), "/mode ");
    assert_eq!(after(KeyCode::Up), "one\ntwo\nfourthree ");
    assert_eq!(after(KeyCode::Down), "/mode ");
    assert_eq!(after(KeyCode::Down), "unsent");
}

#[test]
fn questions_are_answered_in_place() {
    for (keys, verdict, always, feedback) in [
        ("\n", Verdict::Approved, false, None),
        ("2", Verdict::Approved, true, None),
        ("3\n", Verdict::Denied, false, None),
        ("31 is too many\n", Verdict::Denied, false, Some("1 is too many")),
        ("try 1 or 2\n", Verdict::Pending, false, None),
    ] {
        let mut rig = Rig::new();
        let id = rig.ask(ApprovalKind::Permission, "git push");
        rig.write(keys);
        let approval = rig.host.approval(id).unwrap();
        let added = !rig.host.always_allowed().unwrap().is_empty();
        assert_eq!((approval.verdict, added, approval.feedback.as_deref()), (verdict, always, feedback), "{keys}");
    }
}

#[test]
fn escape_interrupts_only_a_turn() {
    let mut rig = Rig::new();
    rig.key(KeyCode::Esc);
    assert!(!rig.host.agent(rig.lead.id).unwrap().interrupted);
    rig.prompt("go");
    rig.write("a draft");
    rig.key(KeyCode::Esc);
    assert!(rig.host.agent(rig.lead.id).unwrap().interrupted);
    assert_eq!(rig.draft(), "a draft");
}

#[test]
fn leaving_a_watch_stops_nothing() {
    let mut rig = Rig::open(true);
    let _lock = rig.host.lock_session(&rig.lead.session).unwrap();
    rig.prompt("go");
    rig.control('c');
    rig.shows("again to leave");
    rig.control('c');
    assert_eq!(rig.left, Some(Leave::Quit));
    assert!(!rig.host.agent(rig.lead.id).unwrap().interrupted);
}

#[test]
fn it_ticks_only_while_something_works() {
    let mut rig = Rig::new();
    assert_eq!(rig.view.next_tick(), None);
    rig.prompt("go");
    assert!(rig.view.next_tick().is_some());
    rig.ask(ApprovalKind::Permission, "git push");
    assert_eq!(rig.view.next_tick(), None);
    rig.write("1");
    assert!(rig.view.next_tick().is_some());
    rig.live(Live::HostEnded { why: "the disk is full".into() });
    rig.shows("the disk is full");
    assert_eq!(rig.view.next_tick(), None);
}

#[test]
fn commands_change_the_session() {
    let mut rig = Rig::new();
    rig.prompt("go");
    rig.write("/model acme/small\n/mode PLAN\n/compact\n");
    rig.key(KeyCode::BackTab);
    let flags = rig.host.session(&rig.lead.session).unwrap().flags;
    assert_eq!((flags.model.as_deref(), flags.mode.as_deref()), (Some("acme/small"), Some("ask")));
    assert!(rig.host.agent(rig.lead.id).unwrap().compact);
    rig.write("/clear\n");
    assert_eq!(rig.left, Some(Leave::New));
}

#[test]
fn what_is_refused_keeps_its_draft() {
    for (draft, why) in [
        ("/model nobody/x", "no provider for nobody/x"),
        ("/mode fast", "is not a mode"),
        ("/nothing", "There is no command /nothing"),
        ("see @broken.png now", "broken.png"),
    ] {
        let mut rig = Rig::new();
        fs::write(rig.view.folder.join("broken.png"), "text").unwrap();
        rig.write(&format!("{draft}\n"));
        assert_eq!((rig.draft(), rig.unread()), (draft.into(), vec![]));
        rig.control('c');
        rig.shows(why);
    }
}

#[test]
fn own_commands_expand_and_paths_do_not() {
    let mut rig = Rig::new();
    rig.write("/review the cart\n/etc/hosts is wrong\n");
    let [News::Prompt { text, .. }, path] = &rig.unread()[..] else { panic!("not two prompts") };
    assert!(text.ends_with("Review the cart with care"), "{text}");
    assert_eq!(*path, News::prompt("/etc/hosts is wrong"));
    rig.host(|tx, lead| tx.deliver(lead, i64::MAX));
    assert!(rig.screen().contains("❯ /review the cart\n\n❯ /etc"));
}

#[test]
fn paths_complete_and_images_are_attached() {
    let mut rig = Rig::new();
    fs::write(rig.view.folder.join("my shot.gif"), GIF).unwrap();
    rig.write("look at @sho\n");
    assert_eq!(rig.draft(), "look at @\"my shot.gif\" ");
    rig.write("\n");
    let [News::Prompt { images, .. }] = &rig.unread()[..] else { panic!("not one prompt") };
    assert_eq!(images.iter().map(|image| &image.media_type).collect::<Vec<_>>(), ["image/gif"]);
}

#[test]
fn a_command_is_shown_once_and_told_quietly() {
    let mut rig = Rig::new();
    rig.write(&format!("!printf 'o\\033[1mut\\n'; echo {KEY} >&2; exit 3\n"));
    rig.await_shell();
    rig.shows("└ out");
    rig.shows("exit status 3");
    let [News::Notice { text }] = &rig.unread()[..] else { panic!("not one notice") };
    assert!(text.ends_with("out\n[key hidden by keepon]\n(exit status 3)"), "{text}");
    assert!(!rig.host.has_waking_news(rig.lead.id).unwrap());
    rig.prompt("why?");
    assert!(!rig.screen().contains("Notice"));
}

#[test]
fn a_command_can_be_cancelled_and_its_output_is_bounded() {
    let mut rig = Rig::new();
    rig.write("!sleep 600\n");
    rig.key(KeyCode::Esc);
    rig.await_shell();
    rig.shows("cancelled");
    rig.write("!seq 100000\n");
    rig.await_shell();
    let News::Notice { text } = &rig.unread()[1] else { panic!("no notice") };
    assert!(text.len() < 31_000 && text.contains("\n1\n2\n") && text.contains("100000\n(exit"));
}

#[test]
fn an_interrupted_reply_stays_on_the_screen_and_is_said_to_be_so_once() {
    let mut rig = Rig::new();
    rig.prompt("Tell a story");
    rig.live(Live::Begin { agent: rig.lead.id });
    rig.live(Live::Text { agent: rig.lead.id, text: "Once upon".into() });
    rig.pass(5);
    rig.host(|tx, lead| {
        tx.post_quietly(lead.id, &News::notice("The person interrupted your turn."))?;
        tx.note(lead, "interrupted")
    });
    rig.prompt("Go on");
    let screen = rig.screen();
    assert_eq!(["Once upon", "nterrupted"].map(|text| screen.matches(text).count()), [1, 1], "{screen}");
}

#[test]
fn the_tries_at_one_request_share_a_line() {
    let mut rig = Rig::new();
    for attempt in [1, 2, 3, 1] {
        rig.host(|tx, lead| tx.log(lead, &Event::Retry { cause: "busy".into(), attempt, wait_ms: 0 }));
        rig.screen();
    }
    rig.shows("\n\n• Retry 3: busy\n• Retry 1: busy\n");
}
