//! Takes the terminal, runs the view on it, and gives it back whatever happens.

use std::io::{self, BufWriter, IsTerminal, Stdout, Write};
use std::rc::Rc;
use std::sync::mpsc::{Receiver, Sender};
use std::sync::{Mutex, MutexGuard, Once, PoisonError};
use std::thread::{self, ThreadId};
use std::time::{Duration, Instant};

use crossterm::event::{Event, KeyCode, KeyModifiers};
use crossterm::terminal::{disable_raw_mode, enable_raw_mode};
use keepon_store::{Listener, SystemClock};
use ratatui::Terminal;
use ratatui::backend::CrosstermBackend;
use signal_hook::consts::SIGHUP;

use crate::draw::Painter;
use crate::input::Input;
use crate::view::View;
use crate::wakers::Wakers;
use crate::{Channel, Error, Leave, Options};

/// The alternate screen, bracketed paste, clicks and the wheel, and keys that tell Shift+Enter from Enter. crossterm's
/// own mouse capture would also report every movement, and so keep an idle view awake.
const ENTER: &str = "\x1b[?1049h\x1b[2J\x1b[?2004h\x1b[?1000h\x1b[?1006h\x1b[>1u";
const LEAVE: &str = "\x1b[<u\x1b[?1006l\x1b[?1000l\x1b[?2004l\x1b[0m\x1b[?1049l\x1b[?25h";

/// The least time between two drawings. All that comes within it is drawn at once.
const FRAME: Duration = Duration::from_millis(25);

/// The thread that has the terminal, and the way to wake it.
static HOLDER: Mutex<Option<(ThreadId, Sender<Input>)>> = Mutex::new(None);

type Screen = Terminal<CrosstermBackend<BufWriter<Stdout>>>;

/// Shows the session until the person leaves.
pub fn run(options: Options, channel: Channel) -> Result<Leave, Error> {
    if !io::stdin().is_terminal() || !io::stdout().is_terminal() {
        return Err(Error::NoTerminal);
    }
    let Channel { sender, receiver } = channel;
    let mut view = View::open(options, Rc::new(SystemClock), sender.clone())?;
    let _wakers = Wakers::start(view.store.listen(Listener::View)?, &sender)?;
    let _taken = Taken::new(sender)?;
    let mut screen = Terminal::new(CrosstermBackend::new(BufWriter::with_capacity(64 << 10, io::stdout())))?;
    let left = show(&mut view, &mut screen, &receiver);
    if screen.show_cursor().is_err() {
        // The terminal has gone. Dropping the screen would try to say so on it, and panic.
        std::mem::forget(screen);
        return Ok(left.unwrap_or(Leave::Signal(SIGHUP)));
    }
    Ok(left?)
}

fn show(view: &mut View, screen: &mut Screen, inputs: &Receiver<Input>) -> io::Result<Leave> {
    let mut painter = Painter::new(std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty()));
    loop {
        view.update();
        screen.draw(|frame| painter.draw(frame, &mut view.state))?;
        let next_frame = Instant::now() + FRAME;
        let mut input = match view.next_tick() {
            Some(tick) => inputs.recv_timeout(tick).ok(),
            None => inputs.recv().ok(),
        };
        let latest = Instant::now() + FRAME;
        while let Some(next) = input {
            if is_control(&next, 'z') {
                suspend()?;
                screen.resize(screen.size()?.into())?;
            } else if is_control(&next, 'l') {
                screen.resize(screen.size()?.into())?;
            } else if let Some(leave) = view.take(next) {
                return Ok(leave);
            }
            let now = Instant::now();
            input =
                (now < latest).then(|| inputs.recv_timeout(next_frame.saturating_duration_since(now)).ok()).flatten();
        }
    }
}

fn is_control(input: &Input, letter: char) -> bool {
    let Input::Terminal(Event::Key(key)) = input else { return false };
    (key.code, key.modifiers) == (KeyCode::Char(letter), KeyModifiers::CONTROL)
}

/// Gives the terminal to the shell until `fg`. With no shell to go back to, the system ignores the signal.
fn suspend() -> io::Result<()> {
    write_now(LEAVE)?;
    disable_raw_mode()?;
    rustix::process::kill_current_process_group(rustix::process::Signal::TSTP)?;
    enable_raw_mode()?;
    write_now(ENTER)
}

struct Taken;

impl Taken {
    fn new(wake: Sender<Input>) -> io::Result<Self> {
        static HOOK: Once = Once::new();
        HOOK.call_once(catch_panics);
        enable_raw_mode()?;
        *holder() = Some((thread::current().id(), wake));
        let taken = Self;
        write_now(ENTER)?;
        Ok(taken)
    }
}

impl Drop for Taken {
    fn drop(&mut self) {
        give_back();
    }
}

fn holder() -> MutexGuard<'static, Option<(ThreadId, Sender<Input>)>> {
    HOLDER.lock().unwrap_or_else(PoisonError::into_inner)
}

fn write_now(codes: &str) -> io::Result<()> {
    io::stdout().write_all(codes.as_bytes())?;
    io::stdout().flush()
}

fn give_back() {
    if holder().take().is_some() {
        let _ = write_now(LEAVE);
        let _ = disable_raw_mode();
    }
}

/// The view's own panic is printed on a restored terminal. Another thread's becomes a line in the transcript.
fn catch_panics() {
    let print = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        let holder = holder().clone();
        match holder {
            Some((thread, wake)) if thread != thread::current().id() => {
                drop(wake.send(Input::Panic(panic.to_string())))
            }
            _ => {
                give_back();
                print(panic);
            }
        }
    }));
}
