//! What a host that ends puts into its `result` event.

use std::collections::BTreeSet;

use keepon_store::{Db, Ending, Exit, Phase, Result, Results, Status};

use crate::run_result;

/// `files` are those that the session has changed in the project folder. What its tasks have landed is added.
pub(crate) fn gather(db: &Db, session: &str, ending: &Ending, mut files: BTreeSet<String>) -> Result<Results> {
    for task in db.tasks_of(session, Status::Completed)?.iter().filter(|task| task.commit.is_some()) {
        for change in db.review(&task.id)?.unwrap_or_default().findings.files {
            files.extend(change.from.into_iter().chain([change.path]));
        }
    }
    let lead = db.lead(session)?;
    Ok(Results {
        text: if lead.phase == Phase::Idle { keepon_agent::last_text(db, lead.id)? } else { String::new() },
        files: files.into_iter().collect(),
        output: if ending.exit == Exit::Done { run_result::standing(db, session)? } else { None },
    })
}
