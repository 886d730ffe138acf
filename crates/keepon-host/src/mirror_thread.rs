//! Keeps the [`Mirror`] on a thread of its own, since a huge board or a slow disk must not hold up the host.

use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::mpsc::{self, Receiver, Sender, SyncSender};
use std::time::{Duration, Instant};

use keepon_commands::off_thread;
use keepon_store::{Db, Result, Store, SystemClock};

use crate::mirror::Mirror;

/// How long a host that ends waits for the files. The next host brings them up to date.
const PATIENCE: Duration = Duration::from_secs(5);
/// After an update, the thread rests for this many times as long as that took.
const REST: u32 = 5;

pub(crate) struct MirrorThread {
    project: PathBuf,
    session: String,
    /// There is none until there is something to show.
    writer: Option<Writer>,
}

struct Writer {
    wake: SyncSender<()>,
    /// Dropping it ends the thread's rests.
    may_rest: Sender<()>,
    /// Holds the first failure, and is closed once the thread has ended.
    failure: Receiver<String>,
}

impl MirrorThread {
    pub fn new(project: &Path, session: &str) -> Self {
        Self { project: project.into(), session: session.into(), writer: None }
    }

    /// Asks for an update, and does not wait for it. Returns, once, why an earlier one has failed.
    pub fn update(&mut self, db: &Db) -> Result<Option<String>> {
        if self.writer.is_none() && (db.has_tasks()? || db.has_teammates(&self.session)?) {
            let ((wake, woken), (failed, failure)) = (mpsc::sync_channel(1), mpsc::channel());
            let (mirror, folder) = (Mirror::new(&self.project, &self.session), db.folder().to_owned());
            let (may_rest, rest) = mpsc::channel();
            std::thread::spawn(move || follow(mirror, &folder, &woken, &rest, &failed));
            self.writer = Some(Writer { wake, may_rest, failure });
        }
        let Some(writer) = &self.writer else { return Ok(None) };
        // If the channel is full, an update is yet to start.
        let _ = writer.wake.try_send(());
        Ok(writer.failure.try_recv().ok())
    }

    /// Waits for the updates that were asked for. Returns a failure that [`Self::update`] has not.
    pub async fn finish(&mut self) -> Option<String> {
        let writer = self.writer.take()?;
        off_thread(move || writer.finish()).await
    }
}

impl Drop for MirrorThread {
    /// Another host of this process may follow, and the files must have one writer.
    fn drop(&mut self) {
        self.writer.take().and_then(Writer::finish);
    }
}

impl Writer {
    fn finish(self) -> Option<String> {
        drop((self.wake, self.may_rest));
        std::iter::from_fn(|| self.failure.recv_timeout(PATIENCE).ok()).last()
    }
}

fn follow(mut mirror: Mirror, folder: &Path, woken: &Receiver<()>, rest: &Receiver<()>, failed: &Sender<String>) {
    let store = match Store::open(folder, Rc::new(SystemClock)) {
        Ok(store) => store,
        Err(error) => return drop(failed.send(error.to_string())),
    };
    let mut has_failed = false;
    while woken.recv().is_ok() {
        let began = Instant::now();
        if let Err(error) = mirror.update(&store)
            && !std::mem::replace(&mut has_failed, true)
        {
            let _ = failed.send(error.to_string());
        }
        let _ = rest.recv_timeout(began.elapsed() * REST);
    }
}
