//! The interactive view and its real host, on a pseudo-terminal.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{Read, Write};
use std::num::NonZero;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command};
use std::sync::{Arc, Mutex};

use keepon_script::{Answer, Break, Reply};
use rustix::fs::{Mode, OFlags};
use rustix::io::{FdFlags, fcntl_setfd};
use rustix::process::{Pid, Signal, ioctl_tiocsctty, kill_process, setsid};
use rustix::pty::{OpenptFlags, grantpt, openpt, ptsname, unlockpt};
use rustix::termios::{LocalModes, Winsize, tcgetattr, tcsetwinsize};
use vt100::{MouseProtocolMode, Parser, Screen};

use crate::rig::{Rig, bash, say, steps, until};

const ESCAPE: &str = "\x1b";
const CONTROL_D: &str = "\x04";

struct Terminal {
    keyboard: File,
    device: File,
    parser: Arc<Mutex<Parser>>,
}

impl Terminal {
    fn new() -> Self {
        let keyboard = File::from(openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY).unwrap());
        fcntl_setfd(&keyboard, FdFlags::CLOEXEC).and(grantpt(&keyboard)).and(unlockpt(&keyboard)).unwrap();
        let (name, flags) = (ptsname(&keyboard, []).unwrap(), OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC);
        let device = File::from(rustix::fs::open(OsStr::from_bytes(name.as_bytes()), flags, Mode::empty()).unwrap());
        tcsetwinsize(&device, Winsize { ws_row: 24, ws_col: 80, ws_xpixel: 0, ws_ypixel: 0 }).unwrap();
        let [rows, columns] = [24, 80].map(|size| NonZero::new(size).unwrap());
        let parser = Arc::new(Mutex::new(Parser::new(rows, columns, 0)));
        let (mut output, screen, mut bytes) = (keyboard.try_clone().unwrap(), Arc::clone(&parser), [0; 4096]);
        std::thread::spawn(move || {
            while let Ok(count @ 1..) = output.read(&mut bytes) {
                screen.lock().unwrap().process(&bytes[..count]);
            }
        });
        Self { keyboard, device, parser }
    }

    fn start(&self, rig: &Rig, args: &[&str]) -> Child {
        self.attach(rig.command(args))
    }

    fn attach(&self, mut command: Command) -> Child {
        let device = || self.device.try_clone().unwrap();
        command.env("TERM", "xterm-256color").stdin(device()).stdout(device()).stderr(device());
        // SAFETY: between fork and exec this makes two system calls, and allocates nothing.
        unsafe { command.pre_exec(|| Ok(setsid().and_then(|_| ioctl_tiocsctty(rustix::stdio::stdin()))?)) };
        command.spawn().unwrap()
    }

    fn screen(&self) -> Screen {
        self.parser.lock().unwrap().screen().clone()
    }

    fn press(&self, keys: &str) {
        (&self.keyboard).write_all(keys.as_bytes()).unwrap();
    }

    #[track_caller]
    fn shows(&self, text: &str) {
        until(text, || self.screen().contents().contains(text));
    }

    /// Expects the program to end with `code`, and the terminal to be as a shell needs it.
    #[track_caller]
    fn is_given_back(&self, mut program: Child, code: i32) {
        until("the view to end", || program.try_wait().unwrap().is_some());
        assert_eq!(program.wait().unwrap().code(), Some(code));
        until("the main screen", || !self.screen().alternate_screen() && !self.screen().hide_cursor());
        let screen = self.screen();
        assert!(!screen.bracketed_paste() && screen.mouse_protocol_mode() == MouseProtocolMode::None);
        let modes = tcgetattr(&self.keyboard).unwrap().local_modes;
        assert!(modes.contains(LocalModes::ICANON | LocalModes::ECHO | LocalModes::ISIG));
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        if std::thread::panicking() {
            println!("the screen:\n{}", self.screen().contents());
        }
    }
}

#[test]
fn a_person_prompts_answers_interrupts_and_resumes() {
    let mut rig = Rig::new();
    let endless = Answer::Broken(Break::Stall, Reply::text("Once upon a time. ".repeat(9)));
    let command = bash(&format!("echo $((6 * 7)) so far; touch made; {}", rig.gate("never")));
    rig.model(steps([command, endless, say("Short it is."), say("Welcome back.")]));
    let terminal = Terminal::new();

    let view = terminal.start(&rig, &["--mode", "ask"]);
    terminal.shows("Say what to do");
    terminal.press("Make a file 文件\r");
    terminal.shows("1. Yes, once");
    assert!(!rig.exists("made"));
    terminal.press("1");
    terminal.shows("42 so far");
    until("the command to go on", || rig.exists("made"));
    terminal.press(ESCAPE);
    terminal.shows("• Interrupted");

    terminal.press("Tell a story\r");
    terminal.shows("Once upon");
    terminal.press("Keep it short\r");
    terminal.shows("queued ❯ Keep it short");
    terminal.press(ESCAPE);
    terminal.shows("Short it is.");
    terminal.shows("Once upon");
    terminal.press(CONTROL_D);
    terminal.is_given_back(view, 0);
    terminal.shows("keepon --resume");
    until("the command to be stopped", || !rig.has_processes());

    let view = terminal.start(&rig, &["--continue"]);
    terminal.shows("Short it is.");
    terminal.press("I am back\r");
    terminal.shows("Welcome back.");
    kill_process(Pid::from_child(&view), Signal::TERM).unwrap();
    terminal.is_given_back(view, 143);

    let last = rig.last_request();
    assert!(last.heard().contains("Make a file 文件") && last.results()[0].is_error);
    assert_eq!((rig.requests().len(), last.said().trim()), (4, "Short it is."));
}

#[test]
fn a_person_pastes_suspends_and_undoes() {
    let mut rig = Rig::new();
    rig.model(steps([bash("touch made"), say("Made it.")]));
    let terminal = Terminal::new();
    let mut shell = rig.program("bash");
    shell.args(["--norc", "--noediting", "-i"]).env("PS1", "ready> ").env("KEEPON", env!("CARGO_BIN_EXE_keepon"));
    let shell = terminal.attach(shell);
    terminal.shows("ready>");
    terminal.press("\"$KEEPON\"\r");
    terminal.shows("Say what to do");
    terminal.press("one\rtwo\r\tthree");
    terminal.shows("three");
    terminal.press("\x1a");
    terminal.shows("Stopped");
    assert!(!terminal.screen().alternate_screen() && rig.requests().is_empty());
    terminal.press("fg\r");
    terminal.shows("three");
    terminal.press("\r");
    terminal.shows("Made it.");
    assert!(rig.requests()[0].heard().contains("one\ntwo\n"));
    until("the turn to be saved", || rig.exists("made") && rig.keepon(&["undo"]).code == 0);
    terminal.press("/redo\r");
    terminal.shows("Restored: made");
    assert!(rig.exists("made"));
    terminal.press(CONTROL_D);
    until("the main screen", || !terminal.screen().alternate_screen());
    terminal.shows("keepon --resume");
    terminal.press("exit\r");
    terminal.is_given_back(shell, 0);
}
