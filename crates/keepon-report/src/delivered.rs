//! The branches that a session pushes, and their pull requests.

use keepon_forge::Pull;
use keepon_store::{Db, Delivery, Response, Result};
use serde::Serialize;

#[derive(Clone, Debug, Serialize)]
pub struct Delivered {
    pub branch: String,
    /// The remote has all that has landed on it.
    pub pushed: bool,
    pub pull_request: Option<Pull>,
    /// The tasks that were made of failed CI and requests for changes.
    pub follow_ups: Vec<String>,
    /// How many more of those came, and were left to the person.
    pub unanswered: usize,
    /// Why the last push or call of the forge failed.
    pub trouble: Option<String>,
}

impl Delivered {
    /// A branch that nothing has landed on yet is left out.
    pub fn list(db: &Db, session: &str) -> Result<Vec<Self>> {
        let mut all = db.deliveries_with_work_of(session)?;
        all.retain(|delivery| delivery.has_work || delivery.pull.is_some());
        all.into_iter().map(|delivery| Self::of(db, delivery)).collect()
    }

    fn of(db: &Db, delivery: Delivery) -> Result<Self> {
        let left = delivery.heard.iter().filter(|heard| heard.response == Response::LeftToThePerson).count();
        Ok(Self {
            pushed: db.tip(&delivery.branch)?.is_some_and(|tip| !delivery.is_unpushed(&tip)),
            follow_ups: delivery.follow_ups().map(|(_, id)| id.clone()).collect(),
            unanswered: if delivery.is_over() { 0 } else { left },
            trouble: delivery.push_trouble.or(delivery.forge_trouble).map(|retry| retry.why),
            pull_request: delivery.pull,
            branch: delivery.branch,
        })
    }

    /// One line, without the branch.
    pub fn in_words(&self) -> String {
        let parts = [
            Some(if self.pushed { "pushed" } else { "not pushed" }.into()),
            self.pull_request.as_ref().map(|pull| format!("{} ({})", pull.url, pull.state.as_str())),
            (!self.follow_ups.is_empty()).then(|| format!("follow-ups: {}", self.follow_ups.join(", "))),
            (self.unanswered > 0).then(|| format!("{} more left to you", self.unanswered)),
            self.trouble.as_ref().map(|why| keepon_text::line(why, 300)),
        ];
        parts.into_iter().flatten().collect::<Vec<_>>().join("; ")
    }
}
