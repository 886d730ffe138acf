//! Each screen at 80×24.

use insta::assert_snapshot;
use keepon_model::Usage;
use ratatui::style::Color;
use serde_json::json;

use super::*;

const DIFF: &str = "--- src/cart.rs\n+++ src/cart.rs\n@@ -11,3 +11,3 @@\n fn total(items: &[Item]) -> u32 {\n\
                    -    items.iter().map(|i| i.price).sum()\n+    items.iter().map(|i| i.price * i.count).sum()\n }\n";

fn bug_fix() -> Rig {
    let mut rig = Rig::new();
    rig.prompt("The cart total ignores quantities");
    rig.host(|tx, lead| {
        step(tx, lead, "grep", json!({"pattern": "fn total"}), Output::text("src/cart.rs:11"))?;
        step(
            tx,
            lead,
            "read_file",
            json!({"path": "src/cart.rs"}),
            Output::text("     1\tuse crate::Item;\n     2\t"),
        )?;
        let edited = Output { diff: Some(DIFF.into()), ..Output::text("Edited") };
        step(tx, lead, "edit_file", json!({"path": "src/cart.rs", "old_text": "a", "new_text": "b"}), edited)?;
        let tests = Output::text("Compiling shop\nrunning 2 tests\ntest empty ... ok\ntest total ... ok\n2 passed");
        step(tx, lead, "bash", json!({"command": "cargo test"}), tests)?;
        tx.charge(lead, "acme/large", Usage { input: 23_000, output: 1200, ..Usage::default() }, 0.0871)
    });
    rig
}

fn team() -> Rig {
    let mut rig = Rig::new();
    rig.prompt("Build the shop");
    rig.host(|tx, lead| {
        let mate = |name| tx.create_agent(&lead.session, &NewAgent::new(name, Kind::Teammate, Profile::default()));
        let (ada, bo) = (mate("ada")?, mate("bo")?);
        mate("cy")?;
        let task = |id: &str, subject: &str, after: &[&str]| NewTask {
            id: Some(id.into()),
            subject: subject.into(),
            description: "Keep to the style of the code around it.".into(),
            blocked_by: after.iter().map(|&id| id.into()).collect(),
            ..NewTask::default()
        };
        let tasks =
            [("schema", "Write the schema"), ("api", "Serve the cart"), ("zh", "翻译界面"), ("docs", "Document it")];
        let mut tasks: Vec<_> = tasks.iter().map(|(id, subject)| task(id, subject, &[])).collect();
        tasks.push(task("ship", "Release", &["api", "zh"]));
        tx.add_tasks(tasks, Some(lead))?;
        tx.claim("schema", Claimant::Assignee(&ada))?;
        tx.complete("schema", Some(&ada), Some("Done"), true)?;
        tx.claim("api", Claimant::Assignee(&ada))?;
        tx.claim("zh", Claimant::Assignee(&bo))?;
        tx.send(lead, &ada, Mail { content: "Use port 8080", ..Mail::default() })?;
        tx.deliver(&ada, i64::MAX)?;
        step(tx, &ada, "read_file", json!({"path": "api.rs"}), Output::error("api.rs does not exist"))?;
        tx.charge(&ada, "acme/large", Usage { input: 9000, output: 500, ..Usage::default() }, 0.31)?;
        let job =
            tx.record_job(&bo, &NewJob { key: "k", kind: JobKind::Command, command: "npm run build", spec: &0 })?;
        tx.move_to_background(&job)?;
        tx.rest(&bo)?;
        let (cron, timezone) = (Some("0 9 * * 1-5"), Some("UTC"));
        tx.add_schedule(NewSchedule { cron, timezone, prompt: "Triage new issues", ..NewSchedule::default() })?;
        end_turn(tx, lead)
    });
    rig.pass(75_000);
    rig
}

#[test]
fn start_menu_and_help() {
    let mut rig = Rig::new();
    assert_snapshot!("start", rig.screen());
    rig.write("/");
    assert_snapshot!("menu", rig.screen());
    rig.write("he\n");
    assert_snapshot!("help", rig.screen());
    rig.key(KeyCode::End);
    rig.shows("/review");
}

#[test]
fn calls_fold_and_open() {
    let mut rig = bug_fix();
    assert_snapshot!("calls", rig.screen());
    assert!(!rig.screen().contains("use crate::Item"));
    rig.control('o');
    assert_snapshot!("calls_unfolded", rig.screen());
    rig.control('o');
    let row = rig.screen().lines().position(|line| line.contains("Read")).unwrap() as u16;
    let kind = crossterm::event::MouseEventKind::Down(crossterm::event::MouseButton::Left);
    rig.event(Terminal::Mouse(crossterm::event::MouseEvent { kind, column: 3, row, modifiers: KeyModifiers::NONE }));
    rig.shows("use crate::Item");
}

#[test]
fn a_streamed_reply_is_replaced_by_the_stored_one() {
    let text = "## Fixed\n\nThe total now counts `quantity`:\n\n```rust\nlet total = 2; // sum\n```\n\n\
                1. One\n   - nested\n2. Two\n\n| test | result |\n|---|---|\n| 总计 | ok |";
    let mut rig = Rig::new();
    rig.prompt("Explain");
    let agent = rig.lead.id;
    rig.live(Live::Begin { agent });
    rig.live(Live::Thinking { agent, text: "Hmm, the cart".into() });
    rig.shows("∴ Hmm, the cart");
    rig.live(Live::Text { agent, text: text.into() });
    rig.pass(2000);
    assert_snapshot!("streaming", rig.screen());
    rig.host(|tx, lead| reply(tx, lead, Block::text("Stored")));
    rig.live(Live::Text { agent, text: "a piece that was still on its way".into() });
    let screen = rig.screen();
    assert!(screen.contains("● Stored") && !screen.contains("Fixed") && !screen.contains("piece"), "{screen}");
}

#[test]
fn todos_steering_and_a_retry() {
    let mut rig = Rig::new();
    rig.prompt("Fix the cart");
    let todo = |content, status| json!({"content": content, "status": status});
    let todos = [todo("Find the bug", "completed"), todo("Mend it", "in_progress"), todo("Add a test", "pending")];
    rig.host(|tx, lead| {
        step(tx, lead, "todo_write", json!({"todos": todos}), Output::text("ok"))?;
        tx.log(lead, &Event::Retry { cause: "the provider is overloaded (529)".into(), attempt: 2, wait_ms: 8000 })
    });
    rig.write("and keep the API\n");
    rig.pass(3000);
    assert_snapshot!("retry", rig.screen());
    rig.pass(5000);
    rig.host(|tx, lead| tx.deliver(lead, i64::MAX));
    let screen = rig.screen();
    assert!(!screen.contains("queued") && !screen.contains("retry 2 in") && screen.contains("❯ and keep the API"));
}

#[test]
fn questions_and_plans() {
    let mut rig = bug_fix();
    rig.ask(ApprovalKind::Permission, "Run: git push origin main");
    assert_snapshot!("question", rig.screen());
    rig.write("3open a pull request");
    assert_snapshot!("refusal", rig.screen());
    rig.write("\n");
    rig.ask(ApprovalKind::Plan, &(1..=30).map(|n| format!("{n}. Step **{n}**\n")).collect::<String>());
    assert_snapshot!("plan", rig.screen());
    (0..3).for_each(|_| rig.key(KeyCode::PageDown));
    rig.shows("30. Step 30");
}

#[test]
fn a_question_about_an_edit_shows_it() {
    let mut rig = Rig::new();
    rig.host(|tx, lead| {
        let input = json!({"path": "a.py", "old_text": "def f():\n    return 1", "new_text": "def f():\n    return 2"});
        tx.ask(lead, call(tx, lead, "edit_file", input)?, ApprovalKind::Permission, "Edit a.py", &[])
    });
    rig.shows("  Edit a.py\n    def f():\n  -     return 1\n  +     return 2\n\n❯ 1. Yes, once\n  2. No");
}

#[test]
fn panes() {
    let mut rig = team();
    assert_snapshot!("lead_of_a_team", rig.screen());
    rig.control('t');
    for name in ["team", "board", "jobs", "schedules"] {
        assert_snapshot!(name, rig.screen());
        rig.key(KeyCode::Tab);
    }
    rig.key(KeyCode::Tab);
    rig.key(KeyCode::Enter);
    assert_snapshot!("task", rig.screen());
    rig.key(KeyCode::Esc);
    rig.key(KeyCode::Tab);
    rig.key(KeyCode::Enter);
    rig.shows("bg_0001 (running): npm run build");
    rig.write("qx");
    rig.shows("stopping");
    rig.write("q/cost\n");
    assert_snapshot!("cost", rig.screen());
}

#[test]
fn a_teammate_takes_a_message() {
    let mut rig = team();
    rig.write("/team\nj\nuse 9090 instead\n");
    assert_snapshot!("teammate", rig.screen());
    let ada = rig.host.agent_named(&rig.lead.session, "ada").unwrap();
    assert_eq!(rig.host.unread(ada.id).unwrap()[0].news, News::prompt("use 9090 instead"));
    rig.key(KeyCode::Esc);
    assert!(rig.view.state.shows_lead() && !rig.host.agent(ada.id).unwrap().interrupted);
}

#[test]
fn resume() {
    let mut rig = Rig::new();
    rig.prompt("Today's work");
    let other = rig.host(|tx, _| {
        let other = tx.create_session(SessionKind::Run, "/".as_ref(), &Flags::default())?.id;
        tx.post(tx.lead(&other)?.id, &News::prompt("Fix the login form"))?;
        tx.close_session(&other, &Ending::new(Exit::Done, ""), "").map(|()| other)
    });
    rig.pass(4_000_000);
    rig.write("/resume\n");
    assert_snapshot!("resume", rig.screen());
    rig.key(KeyCode::Enter);
    assert_eq!(rig.left, Some(Leave::Resume(other)));
}

#[test]
fn diff() {
    let mut rig = Rig::new();
    rig.write("!git init -q && echo old >a && git add . && git -c user.name=n -c user.email=e commit -qm m\n");
    rig.await_shell();
    rig.write("/diff\n");
    rig.await_shell();
    rig.shows("There are no uncommitted changes");
    rig.write("!echo new >a; touch b\n");
    rig.await_shell();
    rig.write("/diff\n");
    rig.await_shell();
    assert_snapshot!("diff", rig.screen());
}

#[test]
fn watching_without_a_host() {
    let mut rig = Rig::open(true);
    rig.write("hello\n");
    assert_snapshot!("watch", rig.screen());
    assert_eq!(rig.view.next_tick(), None);
}

#[test]
fn no_color() {
    let mut rig = bug_fix();
    let coloured =
        |rig: &mut Rig| rig.paint(80, 24).0.content.iter().any(|c| (c.fg, c.bg) != (Color::Reset, Color::Reset));
    assert!(coloured(&mut rig));
    rig.painter = Painter::new(false);
    assert!(!coloured(&mut rig));
}

#[test]
fn every_screen_fits_any_size() {
    let sizes = |rig: &mut Rig| {
        for (width, height) in [(0, 0), (1, 1), (2, 3), (5, 2), (7, 7), (20, 5), (80, 1), (1, 40), (200, 60)] {
            assert_eq!(rig.paint(width, height).0.content.len(), usize::from(width * height));
        }
    };
    let mut rig = team();
    rig.host(|tx, lead| reply(tx, lead, Block::text("> - 汉字\n\n|a|b|\n|-|-|\n|汉|y|\n\n```js\nx\n```\n---")));
    for keys in ["/", "help\n", "q/team\n", "q/board\n", "\n", "qq汉字 🙂"] {
        rig.write(keys);
        sizes(&mut rig);
    }
    rig.ask(ApprovalKind::Permission, "one\ntwo\nthree");
    sizes(&mut rig);
    rig.control('c');
    sizes(&mut rig);
}

#[test]
fn a_long_transcript_scrolls() {
    let mut rig = Rig::new();
    rig.host(|tx, lead| (0..10_000).try_for_each(|n| tx.log(lead, &Event::Text { text: format!("Step {n}.") })));
    let end = rig.screen();
    assert!(end.contains("Step 9999."));
    rig.key(KeyCode::PageUp);
    let earlier = rig.screen();
    assert!(earlier.contains("Step 9990.") && !earlier.contains("Step 9999.") && earlier.contains("more below"));
    rig.key(KeyCode::PageDown);
    assert_eq!(rig.screen(), end);
    rig.event(Terminal::Key(KeyEvent::new(KeyCode::Home, KeyModifiers::CONTROL)));
    let start = rig.screen();
    assert!(start.contains("Step 0."));
    rig.host(|tx, lead| tx.note(lead, "News does not move the screen"));
    assert_eq!(rig.screen(), start);
}
