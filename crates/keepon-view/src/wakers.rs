//! The threads that sleep until a key, a commit or a signal comes, and end when the view does.

use std::io::{self, PipeReader, PipeWriter};
use std::sync::mpsc::Sender;
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use crossterm::event::{self, Event};
use keepon_store::Bell;
use rustix::event::{PollFd, PollFlags, poll};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM, SIGWINCH};
use signal_hook::iterator::{Handle, Signals};

use crate::burst;
use crate::input::Input;

/// crossterm reads nothing at all with a timeout of zero.
const KEY_WAIT: Duration = Duration::from_millis(2);
/// A long paste comes in pieces, which are closer together than this.
const PASTE_GAP: Duration = Duration::from_millis(50);

pub struct Wakers {
    signals: Handle,
    /// Closing it ends the thread that reads keys, which would otherwise take them from the next view.
    stop: Option<PipeWriter>,
    reader: Option<JoinHandle<()>>,
}

impl Wakers {
    pub fn start(bell: Bell, wake: &Sender<Input>) -> io::Result<Self> {
        let mut signals = Signals::new([SIGTERM, SIGHUP, SIGINT, SIGWINCH])?;
        let (handle, sender) = (signals.handle(), wake.clone());
        thread::Builder::new().spawn(move || {
            for signal in &mut signals {
                // Each drawing asks for the size itself.
                let resize = Input::Terminal(Event::Resize(0, 0));
                let _ = sender.send(if signal == SIGWINCH { resize } else { Input::Signal(signal) });
            }
        })?;
        let ((stopped, stop), sender) = (io::pipe()?, wake.clone());
        let reader = thread::Builder::new().spawn(move || {
            if forward(&bell, &stopped, &sender).is_err() {
                let _ = sender.send(Input::Signal(SIGHUP));
            }
        })?;
        Ok(Self { signals: handle, stop: Some(stop), reader: Some(reader) })
    }
}

/// Fails when the terminal has gone.
fn forward(bell: &Bell, stopped: &PipeReader, wake: &Sender<Input>) -> io::Result<()> {
    let (stdin, mut last_paste) = (io::stdin(), None::<Instant>);
    loop {
        let mut sources =
            [PollFd::new(stopped, PollFlags::IN), PollFd::new(bell, PollFlags::IN), PollFd::new(&stdin, PollFlags::IN)];
        rustix::io::retry_on_intr(|| poll(&mut sources, None))?;
        let [stop, rung, keys] = sources.map(|source| source.revents());
        if !stop.is_empty() {
            return Ok(());
        }
        if keys.intersects(PollFlags::HUP | PollFlags::ERR | PollFlags::NVAL) {
            return Err(io::ErrorKind::BrokenPipe.into());
        }
        if !rung.is_empty() {
            bell.wait()?;
            let _ = wake.send(Input::Bell);
        }
        let (goes_on, mut events) = (last_paste.is_some_and(|time| time.elapsed() < PASTE_GAP), Vec::new());
        while !keys.is_empty() && event::poll(KEY_WAIT)? {
            events.push(event::read()?);
        }
        let is_bracketed = events.iter().any(Event::is_paste);
        for event in burst::pasted(events, goes_on) {
            last_paste = (event.is_paste() && !is_bracketed).then(Instant::now);
            let _ = wake.send(Input::Terminal(event));
        }
    }
}

impl Drop for Wakers {
    fn drop(&mut self) {
        self.signals.close();
        self.stop.take();
        // crossterm blocks on half a key sequence, and that must not keep the program from ending.
        let Some(reader) = self.reader.take() else { return };
        for _ in 0..50 {
            if reader.is_finished() {
                return;
            }
            thread::sleep(KEY_WAIT);
        }
    }
}
