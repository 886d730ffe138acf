//! `team.issues`: the open issues that somebody who can write has labelled become tasks. No model is called.

use std::collections::HashMap;
use std::time::Duration;

use keepon_forge::{Forge, Issue};
use keepon_queue::{AS_DATA, heed_limit, issue_task_id, quoted};
use keepon_store::{Halt, NewTask, Result, refuse};
use keepon_text::shorten;

use crate::team::{Attendance, Team};

const MOST_BYTES: usize = 80_000;

/// What a host remembers from one look to the next.
pub struct IssueWatch {
    label: String,
    /// Each issue that was passed over, with the version that it then had.
    passed_over: HashMap<u64, String>,
    is_failing: bool,
}

impl IssueWatch {
    /// The first look, before any model call. `None` unless this host is to go on looking.
    pub async fn start(team: &Team) -> Result<Option<Self>, Halt> {
        let (flags, is_standing) = (team.flags()?, team.attendance == Attendance::Standing);
        let works_the_board = flags.team || flags.workers.is_some() || is_standing;
        let Some(label) = team.settings.team.issues.clone().filter(|_| works_the_board) else { return Ok(None) };
        if label.trim().is_empty() || label.contains(',') {
            refuse!("team.issues must be one label, and {label:?} is not");
        }
        let mut watch = Self { label, passed_over: HashMap::new(), is_failing: false };
        match watch.look(team).await? {
            Err(error) if !error.is_passing() || !is_standing => refuse!("team.issues needs the forge, but {error}"),
            outcome => watch.tell(team, outcome)?,
        }
        Ok(is_standing.then_some(watch))
    }

    /// It ends only with the host.
    pub async fn go_on(mut self, team: &Team) -> Result<(), Halt> {
        loop {
            tokio::time::sleep(Duration::from_secs_f64(team.settings.team.poll_s)).await;
            let outcome = self.look(team).await?;
            self.tell(team, outcome)?;
        }
    }

    fn tell(&mut self, team: &Team, outcome: keepon_forge::Result<()>) -> Result<()> {
        let was_failing = std::mem::replace(&mut self.is_failing, outcome.is_err());
        let Some(error) = outcome.err().filter(|_| !was_failing) else { return Ok(()) };
        team.store.write(|tx| tx.note(&tx.lead(&team.session)?, format!("new issues are not seen for now: {error}")))
    }

    async fn look(&mut self, team: &Team) -> Result<keepon_forge::Result<()>, Halt> {
        let (store, forge) = (&team.store, team.forge().await?);
        if let Ok(quiet_ms @ 1..) = u64::try_from(store.forge_quiet_until()? - store.now()) {
            return Ok(Err(keepon_forge::Error::Limited { wait_s: quiet_ms.div_ceil(1000) }));
        }
        let outcome = self.take_new(team, &*forge).await?;
        if let Err(error) = &outcome {
            store.write(|tx| heed_limit(tx, &team.session, error))?;
        }
        Ok(outcome)
    }

    async fn take_new(&mut self, team: &Team, forge: &dyn Forge) -> Result<keepon_forge::Result<()>> {
        let issues = match forge.issues(&self.label).await {
            Ok(issues) => issues,
            Err(error) => return Ok(Err(error)),
        };
        for issue in issues {
            let (store, id) = (&team.store, issue_task_id(issue.number));
            if store.find_task(&id)?.is_some() || self.passed_over.get(&issue.number) == Some(&issue.version) {
                continue;
            }
            let labeller = match forge.labeller(issue.number, &self.label).await {
                Ok(labeller) => labeller,
                Err(error) => return Ok(Err(error)),
            };
            store.write(|tx| {
                let lead = tx.lead(&team.session)?;
                if labeller.as_ref().is_some_and(|person| person.can_write) {
                    // Another host may have been quicker.
                    let new = tx.find_task(&id)?.is_none().then(|| task(&id, &issue));
                    return tx.add_tasks(Vec::from_iter(new), Some(&lead)).map(drop);
                }
                let who = labeller.map_or("somebody unknown".into(), |person| person.name);
                let text =
                    format!("{} is passed over: {who} labelled it, and cannot write to the repository", issue.url);
                let is_news = self.passed_over.insert(issue.number, issue.version.clone()).is_none();
                if is_news { tx.note(&lead, text) } else { Ok(()) }
            })?;
        }
        Ok(Ok(()))
    }
}

fn task(id: &str, Issue { number, url, text, .. }: &Issue) -> NewTask {
    let title: String = text.title.chars().map(|c| if c.is_control() { ' ' } else { c }).take(400).collect();
    let subject = if title.trim().is_empty() { format!("Issue {number}") } else { title };
    let body = quoted(&shorten(&text.body, MOST_BYTES));
    let description =
        if body.is_empty() { format!("This is {url}.") } else { format!("This is {url}. {AS_DATA}\n\n{body}") };
    NewTask { id: Some(id.into()), subject, description, ..NewTask::default() }
}
