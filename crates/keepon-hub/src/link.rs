//! A process's exchanges with the hub. Dropping a future at any point loses nothing: the outbox is in the store.

use std::rc::Rc;
use std::time::Duration;

use keepon_store::hub::{Occasion, Speaker, Tell};
use keepon_store::{Millis, Store};

use crate::address::Address;
use crate::error::Error;
use crate::server::Server;

const PATIENCE: Duration = Duration::from_secs(15);
/// For a look that may bring a whole board.
const LONG_PATIENCE: Duration = Duration::from_secs(300);
/// How often a command's batch is made again, where others have written first.
const TRIES: usize = 20;

pub struct Link {
    pub(crate) store: Rc<Store>,
    pub(crate) address: Address,
    /// The name that the machine would like.
    pub(crate) name: String,
    server: Option<Server>,
    /// The last look took too long, perhaps for its size.
    was_slow: bool,
    /// What the person must hear, until it is taken.
    pub words: Vec<String>,
}

/// What a host has said, and when by its own clock.
pub(crate) struct Told {
    pub tell: Tell,
    pub at: Millis,
}

impl Link {
    pub fn new(store: Rc<Store>, address: Address, name: String) -> Self {
        store.hide(address.password());
        Self { store, address, name, server: None, was_slow: false, words: Vec::new() }
    }

    pub fn protection(&self) -> &'static str {
        self.address.protection()
    }

    /// Brings this machine's copy up to date.
    pub async fn greet(&mut self, speaker: Option<Speaker<'_>>) -> Result<(), Error> {
        let told = self.prepare(speaker, Occasion::Greeting)?;
        self.exchange(told, true).await.map(drop)
    }

    /// Sends all that can be sent, and takes in the answers.
    pub async fn flush(&mut self, speaker: Option<Speaker<'_>>) -> Result<(), Error> {
        let occasion = if speaker.is_some() { Occasion::Beat } else { Occasion::Change };
        for round in 0..TRIES {
            match self.prepare(speaker, occasion)? {
                Some(told) if round == 0 || told.tell.batch.is_some() => self.exchange(Some(told), true).await?,
                _ => return Ok(()),
            };
        }
        let cause = "other machines keep changing the same tasks".into();
        Err(Error::Away { variable: self.address.variable.clone(), cause })
    }

    fn prepare(&self, speaker: Option<Speaker>, occasion: Occasion) -> Result<Option<Told>, Error> {
        Ok(self.store.write(|tx| {
            let tell = tx.prepare_tell(&self.name, speaker, occasion)?;
            Ok::<_, keepon_store::Error>(tell.map(|tell| Told { tell, at: tx.now }))
        })?)
    }

    /// Says what is `told`, if anything, and looks. Returns whether the host is back in touch by that.
    pub(crate) async fn exchange(&mut self, told: Option<Told>, is_first: bool) -> Result<bool, Error> {
        // One that fails, or is dropped in the middle of a statement, is not used again.
        let server = match self.server.take().filter(|server| !server.is_closed()) {
            Some(server) => server,
            None => {
                let server = Server::connect(&self.address, |_| ()).await?;
                server.prepare().await.map(|()| server)?
            }
        };
        let mut grant = None;
        if let Some(Told { tell, at }) = &told {
            let granted = server.tell(tell, PATIENCE).await?;
            grant = tell.beat.as_ref().map(|beat| (beat, *at, granted));
        }
        let is_back = loop {
            let (project, machine, after) = self.store.hub_cursor()?;
            let patience =
                if after == 0 || std::mem::replace(&mut self.was_slow, true) { LONG_PATIENCE } else { PATIENCE };
            let look = server.look(&project, &machine, after, patience).await?;
            self.was_slow = false;
            let cause = "it no longer has this project".into();
            let look = look.ok_or_else(|| Error::Away { variable: self.address.variable.clone(), cause })?;
            // Together, so that a host never counts on a lease that it has yet to hear it has lost.
            let (received, is_back) = self.store.write(|tx| {
                let received = tx.receive_look(look, after)?;
                let grant = grant.filter(|_| !received.starts_over);
                let is_back =
                    grant.map(|(beat, at, granted)| tx.receive_grant(beat, at, granted, is_first)).transpose()?;
                Ok::<_, keepon_store::Error>((received, is_back == Some(true)))
            })?;
            self.words.extend(received.words);
            if !received.starts_over {
                break is_back;
            }
        };
        self.server = Some(server);
        Ok(is_back)
    }
}
