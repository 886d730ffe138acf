//! Keeps a client up to date with one session: reads the log and the store, and sends what it has not seen.

use std::rc::Rc;

use agent_client_protocol_schema::v1::{
    ConfigOptionUpdate, Cost, CurrentModeUpdate, Error, SessionInfoUpdate, SessionUpdate, UsageUpdate,
};
use keepon_settings::Mode;
use keepon_store::{LEAD, Logged, Result, Store};

use crate::choices::Choices;
use crate::client::Client;
use crate::error::failed;
use crate::feed::Feed;
use crate::signs::{Piece, Signs};

/// The events that are sent before the client has to have read them.
const BATCH: u32 = 128;

pub struct Outlet {
    pub store: Rc<Store>,
    pub session: String,
    pub client: Client,
    pub signs: Rc<Signs>,
    pub choices: Choices,
    pub feed: Feed,
    /// The newest event that the feed has had.
    pub seen: i64,
    pub shown: Shown,
}

/// What the client was last told of the things that are no events.
#[derive(Default)]
pub struct Shown {
    pub choice: Option<(Mode, String)>,
    title: String,
    /// The lead's tokens, and the session's cost.
    usage: (u32, f64),
}

impl Outlet {
    /// Takes a batch of the events up to `until`. Returns whether those were all.
    pub fn take_events(&mut self, until: i64) -> Result<bool> {
        let mut events = self.store.events(&self.session, self.seen, BATCH)?;
        events.retain(|logged| logged.id <= until);
        let is_all = events.len() < BATCH as usize;
        for logged in events {
            let Logged { id, agent, .. } = &logged;
            self.seen = *id;
            self.introduce(agent)?;
            self.feed.take(logged);
        }
        Ok(is_all)
    }

    /// Takes what has been logged and streamed, in the order in which it happened. Returns whether that was all.
    pub fn take_news(&mut self) -> Result<bool> {
        let signs = Rc::clone(&self.signs);
        let mut pieces = signs.pieces.borrow_mut();
        loop {
            match pieces.pop_front() {
                Some(Piece::Words { agent, is_thought, text }) => self.feed.stream(&agent, text, is_thought),
                Some(Piece::Began { agent, after }) if self.take_events(after)? => {
                    self.introduce(&agent)?;
                    self.feed.begin(&agent, after);
                }
                Some(not_yet) => {
                    pieces.push_front(not_yet);
                    return Ok(false);
                }
                None => return self.take_events(i64::MAX),
            }
        }
    }

    fn introduce(&mut self, name: &str) -> Result<()> {
        if !self.feed.knows(name)
            && let Some(agent) = self.store.find_agent(&self.session, name)?
        {
            let parent =
                agent.parent.map(|id| self.store.agent(id)).transpose()?.map_or(LEAD.into(), |parent| parent.name);
            self.introduce(&parent)?;
            self.feed.meet(&agent, &parent);
        }
        Ok(())
    }

    /// The title, the usage, and the mode and the model, which other processes can set too.
    pub fn take_changes(&mut self) -> Result<(), Error> {
        let session = self.store.session(&self.session).map_err(failed)?;
        let (mode, model) = (self.choices.mode(&session.flags)?, self.choices.model(&session.flags));
        // Another process may have chosen a model that this one has no key for. The next request says so.
        let Ok(model) = model else { return Ok(()) };
        let choice = (mode, model.name());
        if let Some((old_mode, _)) = self.shown.choice.replace(choice.clone()).filter(|old| *old != choice) {
            let options = ConfigOptionUpdate::new(self.choices.options(&session.flags)?);
            self.feed.show(LEAD, SessionUpdate::ConfigOptionUpdate(options));
            if old_mode != mode {
                self.feed.show(LEAD, SessionUpdate::CurrentModeUpdate(CurrentModeUpdate::new(mode.as_str())));
            }
        }
        if self.shown.title != session.title {
            self.shown.title = session.title.clone();
            self.feed.show(LEAD, SessionUpdate::SessionInfoUpdate(SessionInfoUpdate::new().title(session.title)));
        }
        let usage = (self.store.lead(&self.session).map_err(failed)?.context_tokens, session.cost);
        if std::mem::replace(&mut self.shown.usage, usage) != usage {
            let cost = (model.price.is_some() || session.cost > 0.0).then(|| Cost::new(session.cost, "USD"));
            let update = UsageUpdate::new(usage.0.into(), model.context_window).cost(cost);
            self.feed.show(LEAD, SessionUpdate::UsageUpdate(update));
        }
        Ok(())
    }

    pub fn flush(&mut self) {
        self.feed.updates.drain(..).for_each(|update| self.client.update(update));
    }
}
