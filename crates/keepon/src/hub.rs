//! A command's visit to the hub: it looks before the command, and tells of its changes afterwards.

use std::rc::Rc;

use keepon_git::step::{Repo, Share, Shared};
use keepon_host::Place;
use keepon_hub::Link;
use keepon_settings::{Loaded, Settings};
use keepon_store::Store;
use keepon_text::count;
use tokio::runtime::Runtime;

use crate::failure::Failure;
use crate::out;

/// What a command does where the hub cannot be used.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum IfAway {
    /// It is about what the hub holds, so an old answer would mislead.
    Refuse,
    /// It is about this machine too, and says that the rest may be old.
    GoOn,
}

pub struct Visit {
    link: Link,
    runtime: Runtime,
    store: Rc<Store>,
    place: Place,
    settings: Settings,
}

/// Runs a command of the project in the current folder. It gets a visit where there is a hub, and that answers.
pub fn with_hub<T>(
    if_away: IfAway,
    command: impl FnOnce(&Place, &Rc<Store>, Option<&mut Visit>) -> Result<T, Failure>,
) -> Result<T, Failure> {
    let place = Place::find()?;
    let store = Rc::new(place.store()?);
    let mut visit = match Visit::begin(&place, &store) {
        Err(failure) if if_away == IfAway::GoOn => {
            out::note(format!(
                "{}\nOther machines are shown as they were last seen, and hear of this later.",
                failure.message
            ));
            None
        }
        visit => visit?,
    };
    let outcome = command(&place, &store, visit.as_mut());
    if let Some(Err(failure)) = visit.as_mut().map(Visit::flush) {
        out::note(format!(
            "{}\nThe change is kept, and goes with this machine's next keepon command.",
            failure.message
        ));
    }
    outcome
}

impl Visit {
    pub fn begin(place: &Place, store: &Rc<Store>) -> Result<Option<Self>, Failure> {
        if !keepon_host::may_have_a_hub(place, store)? {
            return Ok(None);
        }
        let Loaded { settings, gated, .. } = place.settings(store, false)?;
        let Some(link) = keepon_host::link(place, store, &settings)? else {
            if !gated.trusted && place.settings(store, true)?.settings.hub.project.is_some() {
                out::note("this is the board of this machine alone: `hub` is ignored until you run `keepon trust`");
            }
            return Ok(None);
        };
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let mut visit = Self { link, runtime, store: Rc::clone(store), place: place.clone(), settings };
        visit.runtime.block_on(visit.link.greet(None)).map_err(keepon_host::Error::from)?;
        visit.share(None, false)?.into_iter().for_each(out::note);
        visit.flush().map(|()| Some(visit))
    }

    /// Tells the hub of what has changed here.
    pub fn flush(&mut self) -> Result<(), Failure> {
        let flushed = self.runtime.block_on(self.link.flush(None));
        self.link.words.drain(..).for_each(out::note);
        Ok(flushed.map_err(keepon_host::Error::from)?)
    }

    fn share(&self, branch: Option<&str>, fetch: bool) -> Result<Option<String>, Failure> {
        Ok(self.runtime.block_on(keepon_host::share_work(&self.place, &self.store, &self.settings, branch, fetch))?)
    }

    /// Fetches the remote's branch and the other machines' work. Returns what went wrong.
    pub fn fetch(&self, branch: Option<&str>) -> Result<Option<String>, Failure> {
        self.share(branch, true)
    }

    pub fn repo(&self, branch: Option<&str>) -> Result<Repo, Failure> {
        Ok(keepon_host::shared_repo(&self.place, &self.settings, branch)?)
    }

    /// For `doctor`. To delete a ref that is not there takes the right to push, and changes nothing.
    pub fn try_the_remote(&self) -> Result<String, Failure> {
        let (repo, remote) = (self.repo(None)?, &self.settings.team.remote);
        match keepon_git::run(
            &repo,
            Share { push: Vec::new(), delete: vec![("doctor".into(), "0".repeat(40))], fetch: true },
        )? {
            Shared::Yes { tip, .. } => {
                Ok(format!("{remote} takes pushes, and its {} is at {:.10}", repo.branch, tip.id))
            }
            Shared::Away { why } | Shared::Refused { why } => Err(Failure::failed(format!("{remote}: {why}"))),
        }
    }

    /// For `doctor`.
    pub fn in_words(&self) -> Result<String, Failure> {
        let (hub, others) = (self.store.hub()?.unwrap_or_default(), count(self.store.hosts_elsewhere()?.len(), "host"));
        Ok(format!(
            "project {}, as the machine {}; {}; {others} elsewhere",
            hub.project,
            hub.machine.name,
            self.link.protection()
        ))
    }
}
