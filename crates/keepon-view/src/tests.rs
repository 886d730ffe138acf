//! Drives the view with keys over a real store, and reads the screen.

mod input;
mod screens;
mod texts;

use std::cell::Cell;
use std::fs;
use std::process::Command;
use std::rc::Rc;
use std::sync::mpsc;

use crossterm::event::{Event as Terminal, KeyCode, KeyEvent, KeyModifiers};
use keepon_model::{Block, Call, Message, Role};
use keepon_skills::Library;
use keepon_store::*;
use ratatui::backend::TestBackend;
use ratatui::buffer::Buffer;
use serde_json::Value;
use tempfile::TempDir;
use unicode_width::UnicodeWidthStr;

use crate::draw::Painter;
use crate::input::Input;
use crate::view::View;
use crate::{Leave, Live, ModelInfo, Options, Services};

const KEY: &str = "sk-not-a-real-key-0123456789";

struct Time(Cell<Millis>);

impl Clock for Time {
    fn now(&self) -> Millis {
        self.0.get()
    }
}

struct Settings(std::path::PathBuf);

impl Services for Settings {
    fn model(&self, name: Option<&str>) -> Result<ModelInfo, String> {
        match name.unwrap_or("acme/large") {
            name if name.starts_with("acme/") => Ok(ModelInfo { name: name.into(), context_window: 200_000 }),
            name => Err(format!("there is no provider for {name}")),
        }
    }

    fn undo(&self, redo: bool) -> Result<String, String> {
        if redo { Err("there is nothing to redo".into()) } else { Ok("Took back a turn.".into()) }
    }

    fn default_mode(&self) -> String {
        "auto".into()
    }

    fn command(&self, command: &str) -> Command {
        let mut bash = Command::new("bash");
        bash.args(["-c", command]).current_dir(&self.0).env_clear().env("PATH", std::env::var_os("PATH").unwrap());
        bash
    }

    fn secrets(&self) -> Vec<String> {
        vec![KEY.into()]
    }
}

/// A view, and a second connection that plays its host.
struct Rig {
    view: View,
    painter: Painter,
    host: Store,
    lead: Agent,
    time: Rc<Time>,
    inputs: mpsc::Receiver<Input>,
    left: Option<Leave>,
    _home: TempDir,
}

impl Rig {
    fn new() -> Self {
        Self::open(false)
    }

    fn open(watching: bool) -> Self {
        let home = TempDir::new().unwrap();
        let (project, store_folder) = (home.path().join("shop"), home.path().join("state"));
        fs::create_dir_all(project.join(".claude/commands")).unwrap();
        fs::write(project.join(".claude/commands/review.md"), "Review $ARGUMENTS with care").unwrap();
        let time = Rc::new(Time(Cell::new(1_900_000_000_000)));
        let host = Store::open(&store_folder, time.clone()).unwrap();
        let session = host.write(|tx| tx.create_session(SessionKind::Run, &project, &Flags::default())).unwrap().id;
        let lead = host.lead(&session).unwrap();
        let (library, warnings) = Library::discover(keepon_skills::Sources::new(home.path(), &project));
        let (services, folder) = (Box::new(Settings(project.clone())), project.clone());
        let options = Options { store_folder, session, project, folder, watching, library, services, warnings };
        let (wake, inputs) = mpsc::channel();
        let view = View::open(options, time.clone(), wake).unwrap();
        Self { view, painter: Painter::new(true), host, lead, time, inputs, left: None, _home: home }
    }

    fn pass(&self, millis: Millis) {
        self.time.0.update(|now| now + millis);
    }

    fn host<T>(&mut self, work: impl FnOnce(&Tx, &Agent) -> Result<T>) -> T {
        let value = self.host.write(|tx| work(tx, &tx.agent(self.lead.id)?)).unwrap();
        self.view.take(Input::Bell);
        self.view.update();
        value
    }

    fn live(&mut self, live: Live) {
        self.view.take(Input::Live(live, self.time.now()));
    }

    fn event(&mut self, event: Terminal) {
        self.left = self.view.take(Input::Terminal(event));
    }

    fn key(&mut self, code: KeyCode) {
        self.event(Terminal::Key(code.into()));
    }

    fn control(&mut self, letter: char) {
        self.event(Terminal::Key(KeyEvent::new(KeyCode::Char(letter), KeyModifiers::CONTROL)));
    }

    /// A line break stands for Enter.
    fn write(&mut self, text: &str) {
        text.chars().for_each(|c| self.key(if c == '\n' { KeyCode::Enter } else { KeyCode::Char(c) }));
    }

    /// The person says this, and the lead reads it.
    fn prompt(&mut self, text: &str) {
        self.write(&format!("{text}\n"));
        self.host(|tx, lead| tx.deliver(lead, i64::MAX));
    }

    fn ask(&mut self, kind: ApprovalKind, summary: &str) -> i64 {
        self.host(|tx, lead| {
            let call = call(tx, lead, "bash", serde_json::json!({"command": "git push origin main"}))?;
            let id = tx.ask(lead, call, kind, summary, &["Bash(git push:*)".into()])?;
            tx.rest(lead).map(|()| id)
        })
    }

    fn await_shell(&mut self) {
        self.view.take(self.inputs.recv().unwrap());
    }

    fn unread(&self) -> Vec<News> {
        self.host.unread(self.lead.id).unwrap().into_iter().map(|letter| letter.news).collect()
    }

    fn draft(&self) -> String {
        self.view.state.editor.draft()
    }

    fn paint(&mut self, width: u16, height: u16) -> (Buffer, (u16, u16)) {
        let mut terminal = ratatui::Terminal::new(TestBackend::new(width, height)).unwrap();
        self.view.update();
        let buffer = terminal.draw(|frame| self.painter.draw(frame, &mut self.view.state)).unwrap().buffer.clone();
        (buffer, terminal.get_cursor_position().unwrap().into())
    }

    fn screen(&mut self) -> String {
        let (buffer, _) = self.paint(80, 24);
        let line = |cells: &[ratatui::buffer::Cell]| {
            let (mut line, mut at) = (String::new(), 0);
            while let Some(cell) = cells.get(at) {
                line += cell.symbol();
                at += cell.symbol().width().max(1);
            }
            line.trim_end().replace(env!("CARGO_PKG_VERSION"), "x.y.z")
        };
        buffer.content.chunks(80).map(line).collect::<Vec<_>>().join("\n")
    }

    #[track_caller]
    fn shows(&mut self, text: &str) {
        let screen = self.screen();
        assert!(screen.contains(text), "no {text:?} in\n{screen}");
    }
}

fn reply(tx: &Tx, agent: &Agent, block: Block) -> Result<()> {
    tx.record_reply(agent, &Message { role: Role::Assistant, blocks: vec![block], origin: None })
}

fn call(tx: &Tx, agent: &Agent, name: &str, input: Value) -> Result<CallId> {
    let id = format!("call_{}", tx.last_event()?);
    reply(tx, agent, Block::Call(Call { id, name: name.into(), input, malformed: None, extra: None }))?;
    Ok(tx.pending_calls(agent.id)?.last().unwrap().id)
}

fn step(tx: &Tx, agent: &Agent, name: &str, input: Value, output: Output) -> Result<()> {
    tx.answer(call(tx, agent, name, input)?, &output)
}

fn end_turn(tx: &Tx, agent: &Agent) -> Result<()> {
    tx.set_phase(agent.id, Phase::Idle)?;
    tx.rest(agent)
}
