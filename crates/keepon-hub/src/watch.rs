//! A host's standing link: it tells of each change here, wakes for each one elsewhere, and renews the leases.

use std::convert::Infallible;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicI64, Ordering};
use std::time::Duration;

use keepon_store::hub::{Occasion, Speaker, Wants};
use keepon_store::{Ending, Millis, Tx};
use tokio::sync::{Notify, oneshot};
use tokio::time::{Instant, sleep, sleep_until};

use crate::address::Address;
use crate::error::Error;
use crate::link::{Link, Told};
use crate::server::Server;

/// Where no notification arrives, as behind a pooler, the host looks this often.
const DEAF_LOOK: Duration = Duration::from_secs(1);
const FIRST_RETRY: Duration = Duration::from_millis(200);
const LONGEST_RETRY: Duration = Duration::from_secs(5);

pub struct Watch {
    pub link: Link,
    pub session: String,
    pub lease: Millis,
    pub budget: Option<f64>,
}

/// What the listening connection has heard.
#[derive(Default)]
struct Heard {
    /// Anything at all, since it was made.
    works: AtomicBool,
    version: AtomicI64,
    bell: Notify,
}

impl Watch {
    /// Before any agent runs, so that none goes on with a task that the machine has lost.
    pub async fn greet(&mut self) -> Result<(), Error> {
        let Self { link, session, lease, budget } = self;
        link.greet(Some(Speaker { session, wants: &Wants::default(), lease: *lease, budget: *budget, ending: None }))
            .await?;
        Ok(self.pass_words_on()?)
    }

    /// The host has ended: its last changes are sent, and its leases are free at once.
    pub async fn say_farewell(&mut self, ending: &Ending) -> Result<(), Error> {
        let (Self { link, session, lease, budget }, ending) = (self, Some(ending));
        link.flush(Some(Speaker { session, wants: &Wants::default(), lease: *lease, budget: *budget, ending })).await
    }

    /// Runs until the store fails or the hub is too new. `changed` is notified when there may be something to tell.
    pub async fn run(
        &mut self,
        changed: &Notify,
        wants: impl Fn(&Tx) -> keepon_store::Result<Wants>,
    ) -> Result<Infallible, Error> {
        let (heard, address, project) =
            (Arc::new(Heard::default()), self.link.address.clone(), self.link.store.hub_cursor()?.0);
        tokio::select! {
            never = listen(&address, &project, &heard) => match never {},
            failed = self.exchanges(changed, wants, &heard) => failed,
        }
    }

    async fn exchanges(
        &mut self,
        changed: &Notify,
        wants: impl Fn(&Tx) -> keepon_store::Result<Wants>,
        heard: &Heard,
    ) -> Result<Infallible, Error> {
        let (store, between_beats) = (self.link.store.clone(), Duration::from_millis(self.lease as u64 / 3));
        let (mut next_beat, mut next_look, mut retry) = (Instant::now(), Instant::now(), FIRST_RETRY);
        loop {
            let (began, mut is_beat) = (Instant::now(), false);
            let told = store.write(|tx| {
                // A timer stops while a laptop sleeps, and the lease does not.
                is_beat = next_beat <= began || !tx.is_heard(&self.session)?;
                let wants = wants(tx)?;
                let speaker = Some(Speaker {
                    session: &self.session,
                    wants: &wants,
                    lease: self.lease,
                    budget: self.budget,
                    ending: None,
                });
                let tell =
                    tx.prepare_tell(&self.link.name, speaker, if is_beat { Occasion::Beat } else { Occasion::Change })?;
                Ok::<_, keepon_store::Error>(tell.map(|tell| Told { tell, at: tx.now }))
            })?;
            let is_behind = heard.version.swap(0, Ordering::Relaxed) > store.hub_cursor()?.2;
            let is_deaf = !heard.works.load(Ordering::Relaxed);
            if told.is_none() && !is_behind && !(is_deaf && next_look <= began) {
                tokio::select! {
                    () = changed.notified() => {}
                    () = heard.bell.notified() => {}
                    () = sleep_until(if is_deaf { next_look.min(next_beat) } else { next_beat }) => {}
                }
                continue;
            }
            let has_told = told.is_some();
            match self.link.exchange(told, false).await {
                Ok(is_back) => {
                    (next_look, retry) = (Instant::now() + DEAF_LOOK, FIRST_RETRY);
                    next_beat = if has_told { began + between_beats } else { next_beat };
                    self.link.words.extend(is_back.then(|| "in touch with the hub again".into()));
                    self.pass_words_on()?;
                }
                Err(away @ Error::Away { .. }) => {
                    if store.write(|tx| tx.lose_touch(&self.session))? {
                        self.link.words.push(format!("{away}. Nothing is claimed or landed until it is back"));
                        self.pass_words_on()?;
                    }
                    sleep(retry.min(between_beats)).await;
                    retry = LONGEST_RETRY.min(retry * 2);
                }
                Err(error) => return Err(error),
            }
        }
    }

    fn pass_words_on(&mut self) -> keepon_store::Result<()> {
        let store = &self.link.store;
        self.link.words.drain(..).try_for_each(|words| store.write(|tx| tx.note(&tx.lead(&self.session)?, words)))
    }
}

/// On a connection of its own: behind a pooler, one that also sends statements would hear its own and seem to work.
async fn listen(address: &Address, project: &str, heard: &Arc<Heard>) -> Infallible {
    loop {
        let ((alive, closed), shared, project) = (oneshot::channel::<()>(), Arc::clone(heard), project.to_owned());
        let on_notice = move |payload: &str| {
            let _alive = &alive;
            shared.works.store(true, Ordering::Relaxed);
            if let Some((version, _)) = payload.split_once(' ').filter(|(_, name)| *name == project) {
                shared.version.fetch_max(version.parse().unwrap_or(i64::MAX), Ordering::Relaxed);
                shared.bell.notify_one();
            }
        };
        // What goes wrong here goes wrong with the exchanges too, which say so.
        if let Ok(server) = Server::connect(address, on_notice).await
            && server.listen().await.is_ok()
        {
            // Else it would go on looking each second until the project next changes.
            if let Ok(other) = Server::connect(address, |_| ()).await {
                let _ = other.sound().await;
            }
            // What was written before it listened was not announced to it.
            heard.version.store(i64::MAX, Ordering::Relaxed);
            heard.bell.notify_one();
            let _ = closed.await;
        }
        heard.works.store(false, Ordering::Relaxed);
        heard.bell.notify_one();
        sleep(LONGEST_RETRY).await;
    }
}
