//! Reports of played sessions.

mod browser;
mod sessions;

use keepon_store::{Exit, Flags, SessionKind, Status, TaskEdit};
use keepon_text::{duration, line};
use serde_json::json;

use self::sessions::{MARKUP, Play, big_board, retry, small_team, task};
use crate::{HostState, Report, html};

fn gather(play: &Play) -> Report {
    Report::gather(&play.store, &play.id).unwrap()
}

#[test]
fn the_text_tells_what_a_team_did() {
    let play = small_team();
    assert_eq!(gather(&play).text().replace(&play.id, "ID"), include_str!("tests/small_team.txt"));
}

#[test]
fn the_json_names_the_ending_and_the_whole_commit() {
    let report = serde_json::to_value(gather(&small_team())).unwrap();
    assert_eq!([&report["status"], &report["started"]], ["failed", "2027-01-15T08:00:00Z"]);
    assert_eq!(report["landed"][0]["commit"], "81be77d4".repeat(5));
    assert_eq!(report["faults"][0], json!({ "kind": "kill", "cause": "the host was killed", "count": 1 }));
}

#[test]
fn a_big_board_is_cut_in_the_text_and_whole_in_the_graph() {
    let play = big_board(300);
    let (report, page) = (gather(&play), html(&play.store, &play.id).unwrap());
    assert_eq!(report.landed.len() + report.failed.len() + report.open.len(), 300);
    assert_eq!(report.cost_by_task.iter().map(|spend| spend.cost_usd).sum::<f64>(), report.cost_usd);
    assert!(report.text().contains(&format!("… and {} more", report.landed.len() - 20)));
    assert!(report.text().lines().count() < 80);
    assert!((0..300).all(|n| page.contains(&format!("<title>mod-{n} ("))));
}

#[test]
fn a_huge_session_makes_a_bounded_page_that_says_what_it_left_out() {
    let chain = (1..3000).map(|n| task(&format!("t{n}"), "Next", &[&format!("t{}", n - 1)]));
    let play = Play::new("Go", chain.chain([task("t0", "First", &[])]).collect());
    (0..60).for_each(|n| drop(play.teammate(&format!("w{n}"), "")));
    (0..100).for_each(|n| play.step(1, &play.lead, &format!("{} end of {n}.", "长".repeat(9000))));
    let page = html(&play.store, &play.id).unwrap();
    for words in ["1500 more tasks", "13 more agents", "13 more transcripts", "steps are left out", "bytes left out"] {
        assert!(page.contains(words), "{words}");
    }
    assert!(page.contains("end of 0.") && page.contains("end of 99.") && page.len() < 1 << 20);
}

#[test]
fn no_markup_or_terminal_code_passes() {
    let text = format!("\x1b]0;title\x07\x1b[2J\u{9b}{MARKUP}");
    let play = Play::new(&text, vec![task("a", &text, &[]), task("b", &text, &[]), task("c", &text, &["b"])]);
    let agent = play.teammate("ann", &text);
    play.claim(&agent, "a");
    play.after(1, |tx| tx.log(&agent, &retry(&text)));
    play.step(1, &agent, &text);
    play.land(&agent, "a", 1, true);
    play.after(1, |tx| tx.give_up("b", Status::Failed, Some(&agent), Some(&text)));
    play.end(Exit::Failed, &text, &text);
    let (text, page) = (gather(&play).text(), html(&play.store, &play.id).unwrap());
    assert!(text.contains(MARKUP) && !(text + &page).contains(|c: char| c.is_control() && c != '\n'));
    assert!(["<img", "<b id", "<script", "href", "url("].iter().all(|markup| !page.contains(markup)));
}

#[test]
fn a_retry_is_survived_only_once_an_answer_follows() {
    let play = Play::new("Go", Vec::new());
    play.after(1, |tx| tx.log(&play.lead, &retry("overloaded")));
    assert_eq!(gather(&play).faults, []);
    play.step(1, &play.lead, "ok");
    assert_eq!(gather(&play).faults.len(), 1);
}

#[test]
fn the_outcome_follows_the_host() {
    let play = Play::new("Go", Vec::new());
    let outcome = || (gather(&play).status, gather(&play).waiting.len());
    let host = play.store.lock_session(&play.id).unwrap();
    assert_eq!(outcome(), (HostState::Running, 0));
    drop(host);
    assert_eq!(outcome(), (HostState::Killed, 1));
    play.end(Exit::Done, "", "");
    assert_eq!(outcome(), (HostState::Ended(Exit::Done), 0));
    assert!(!html(&play.store, &play.id).unwrap().contains("NaN"));
}

#[test]
fn an_edit_does_not_replace_the_reason_of_a_failure() {
    let play = small_team();
    let before = gather(&play);
    play.after(999, |tx| tx.edit_task("pdf", TaskEdit { note: Some("Try Noto".into()), ..TaskEdit::default() }, None));
    assert_eq!(gather(&play).text(), before.text());
}

#[test]
fn a_later_session_takes_no_credit_and_names_what_blocks_it() {
    let play = small_team();
    let flags = Flags { workers: Some(2), ..Flags::default() };
    let later = play.after(1, |tx| tx.create_session(SessionKind::Serve, play.home.path(), &flags));
    let report = Report::gather(&play.store, &later.id).unwrap();
    assert_eq!((report.landed.len(), report.failed.len(), report.open.len()), (0, 0, 3));
    let commands: Vec<_> = report.waiting.iter().flat_map(|waiting| &waiting.commands).collect();
    assert_eq!(commands, ["keepon task retry pdf", "keepon serve"]);
}

#[test]
fn lines_spans_and_arguments_read_well() {
    for (text, shown) in [("a\r\n b", "a b"), ("abcde", "abcde"), ("abcdef", "abcd…"), ("长长长", "长长…"), ("", "")]
    {
        assert_eq!(line(text, 5), shown);
    }
    for (span, shown) in [(0, "0s"), (1250, "1.2s"), (61_000, "1m 1s"), (7_200_000, "2h"), (90_000_000, "1d 1h")] {
        assert_eq!(duration(span), shown);
    }
    assert_eq!(crate::shell::argument("it's$x"), r"'it'\''s$x'");
}
