//! Posts each notification to `notify.url`, beside the host: a server that is slow or away holds nothing up.

use std::cell::Cell;
use std::pin::pin;
use std::rc::Rc;
use std::time::Duration;

use keepon_store::{Ending, Event, Logged, Result};
use keepon_team::Team;
use keepon_web::Webhook;
use tokio::sync::Notify;
use tokio::time::timeout;

use crate::notifications::notification;
use crate::place::Place;

/// The lead's fact that holds the last event that was posted. A kill may repeat a post, and loses none.
const POSTED: &str = "posted";
/// How long a host that has ended waits for its last posts.
const PATIENCE: Duration = Duration::from_secs(8);

pub(crate) struct Poster {
    team: Rc<Team>,
    webhook: Webhook,
    /// The project's name, since one topic may serve several.
    project: String,
    seen: Cell<i64>,
}

impl Poster {
    /// What came before `first_event` is posted only if an earlier host was killed before it could.
    pub fn if_asked_for(
        team: &Rc<Team>,
        place: &Place,
        first_event: i64,
        warnings: &mut Vec<String>,
    ) -> Result<Option<Self>> {
        let url = team.settings.notify.url(&place.env).map_err(|problem| warnings.push(problem));
        let Ok(Some(url)) = url else { return Ok(None) };
        let project = place.project.main().file_name().unwrap_or_default().to_string_lossy().into();
        let seen = team.store.fact(team.store.lead(&team.session)?.id, POSTED)?.flatten().unwrap_or(first_event);
        let poster = Self { team: Rc::clone(team), webhook: Webhook::new(url), project, seen: Cell::new(seen) };
        poster.record(Some(seen), None).map(|()| Some(poster))
    }

    /// Posts while `host` runs, and then how it ended. If the store fails, the host says so itself.
    pub async fn beside(self, host: impl Future<Output = Ending>) -> Ending {
        let (changed, is_over) = (Rc::new(Notify::new()), Cell::new(false));
        let bell = Rc::clone(&changed);
        self.team.store.observe(move |_| bell.notify_one());
        let (mut host, mut posting) = (pin!(host), pin!(self.follow(&changed, &is_over)));
        let ending = tokio::select! {
            ending = &mut host => ending,
            _ = &mut posting => return host.await,
        };
        is_over.set(true);
        changed.notify_one();
        let late = timeout(PATIENCE, posting).await.is_err();
        let _ = self.record(None, late.then(|| format!("no answer came within {} s of the end", PATIENCE.as_secs())));
        ending
    }

    async fn follow(&self, changed: &Notify, is_over: &Cell<bool>) -> Result<()> {
        loop {
            let events = self.team.store.events(&self.team.session, self.seen.get(), 100)?;
            match (events.is_empty(), is_over.get()) {
                (true, true) => return Ok(()),
                (true, false) => changed.notified().await,
                (false, _) => tokio::task::yield_now().await,
            }
            for logged in events {
                if let Some((kind, message)) = notification(&self.team, &logged) {
                    let text = format!("{}: {}{message}", self.project, self.standing(&logged)?);
                    let posted = self.webhook.post(kind, &self.team.session, &text).await;
                    self.record(Some(logged.id), posted.err())?;
                }
                self.seen.set(logged.id);
            }
        }
    }

    /// For an ending, a line with the board and the cost, which a person with only a phone cannot look up.
    fn standing(&self, logged: &Logged) -> Result<String> {
        let Event::Result { cost_usd, .. } = logged.event else { return Ok(String::new()) };
        let counts = self.team.store.task_counts()?.into_iter().filter(|(_, count)| *count > 0);
        let counts: String =
            counts.map(|(status, count)| format!("{count} {}, ", status.as_str().replace('_', " "))).collect();
        Ok(format!("{counts}{} spent.\n", keepon_text::dollars(cost_usd)))
    }

    /// `None` says that no post is owed.
    fn record(&self, posted: Option<i64>, failure: Option<String>) -> Result<()> {
        self.team.store.write(|tx| {
            let lead = tx.lead(&self.team.session)?;
            if let Some(why) = failure {
                tx.note(&lead, format!("a notification was not posted to `notify.url`: {why}"))?;
            }
            tx.set_fact(lead.id, POSTED, &posted)
        })
    }
}
