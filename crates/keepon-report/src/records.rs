//! What a report is made from.

use keepon_git::Project;
use keepon_store::{Db, Exit, Result, Session, Status, Task};
use serde::Serialize;

use crate::history::History;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Running,
    /// Its host is gone, and recorded no ending.
    Killed,
    #[serde(untagged)]
    Ended(Exit),
}

impl Outcome {
    pub(crate) fn as_str(self) -> &'static str {
        match self {
            Self::Running => "running",
            Self::Killed => "killed",
            Self::Ended(Exit::Limit) => "at a limit",
            Self::Ended(exit) => exit.as_str(),
        }
    }
}

/// What is read from the store once, for the report and for the page's drawings.
pub(crate) struct Records {
    pub session: Session,
    pub history: History,
    /// The tasks that the session touched and, if it works the board, all that are not completed.
    pub tasks: Vec<Task>,
}

impl Records {
    pub fn read(db: &Db, session: &str) -> Result<Self> {
        let session = db.session(session)?;
        let history = History::read(db, &session)?;
        let works_the_board = session.flags.team || session.flags.workers.is_some() || !history.tasks.is_empty();
        let mut tasks = if works_the_board { db.tasks()? } else { Vec::new() };
        tasks.retain(|task| task.status != Status::Completed || history.tasks.contains_key(&task.id));
        Ok(Self { session, history, tasks })
    }

    /// `None` if the session's folder is in no repository, or gone.
    pub fn repository(&self) -> Option<keepon_git::History> {
        keepon_git::History::of(&Project::find(&self.session.folder).ok()?)
    }

    pub fn own_tasks(&self, status: Status) -> impl Iterator<Item = &Task> {
        self.tasks.iter().filter(move |task| {
            let own =
                task.session.as_ref().map_or(self.history.tasks.contains_key(&task.id), |id| *id == self.session.id);
            task.status == status && own
        })
    }
}
