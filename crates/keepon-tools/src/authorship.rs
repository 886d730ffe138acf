//! Which uncommitted changes in the project folder are not the session's: those that were there at its first look, and
//! those made while none of its calls ran.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::time::{Duration, SystemTime};

use keepon_agent::Invocation;
use keepon_commands::{Commands, off_thread};
use keepon_settings::Mode;
use keepon_store::{AgentId, Result};
use serde::{Deserialize, Serialize};

const THEIRS: &str = "the person's changed files";
const ACTIVITY: &str = "when calls changed files";
/// Calls that follow each other faster than this share a look, unless they could discard something.
const FRESH: Duration = Duration::from_secs(1);
/// A file's times come from a clock that lags by up to a tick.
const TICK: Duration = Duration::from_millis(10);
const PATIENCE: Duration = Duration::from_secs(10);

/// Times are the system's, since they are compared with those of files.
#[derive(Default, Serialize, Deserialize)]
struct Activity {
    looked: Option<SystemTime>,
    /// From and to, for the calls since that look.
    calls: Vec<(SystemTime, SystemTime)>,
    /// A job in the background makes files at any time, so new ones are then taken for the session's.
    has_background_jobs: bool,
}

impl Activity {
    fn accounts_for(&self, changed: SystemTime, is_tracked: bool) -> bool {
        self.looked.is_some_and(|looked| {
            changed + TICK < looked
                || (self.has_background_jobs && !is_tracked)
                || self.calls.iter().any(|(from, to)| changed + TICK >= *from && changed <= *to)
        })
    }
}

pub(crate) struct Authorship {
    commands: Rc<Commands>,
    /// As of the last look. `None` if git gave no answer.
    pub theirs: RefCell<Option<Vec<PathBuf>>>,
}

impl Authorship {
    pub fn new(commands: Rc<Commands>) -> Self {
        Self { commands, theirs: RefCell::new(None) }
    }

    /// The agent that keeps the facts, if this call may change the project folder where discarding can ask.
    fn keeper(&self, call: Invocation<'_>) -> Result<Option<AgentId>> {
        let applies = matches!(call.pending.call.name.as_str(), "bash" | "write_file" | "edit_file")
            && self.commands.folders.project.git_dir.is_some()
            && self.commands.mode(&call.agent.session)? != Mode::Bypass
            && self.commands.workplace(call.agent)?.slot.is_none();
        applies.then(|| Ok(call.store.lead(&call.agent.session)?.id)).transpose()
    }

    /// Brings `theirs` up to date before a call is judged.
    pub async fn look(&self, call: Invocation<'_>) -> Result<()> {
        let Some(keeper) = self.keeper(call)? else { return Ok(()) };
        let (store, project, now) = (call.store, self.commands.folders.project.clone(), SystemTime::now());
        let command = call.input["command"].as_str().unwrap_or_default();
        let mut words = command.split(|letter: char| !letter.is_alphanumeric());
        let may_discard = words.any(|word| ["git", "rm", "unlink", "shred"].contains(&word));
        let looked = store.fact::<Activity>(keeper, ACTIVITY)?.and_then(|activity| activity.looked);
        if !may_discard && looked.is_some_and(|looked| looked <= now && now < looked + FRESH) {
            return Ok(());
        }
        let look = move || {
            let has_stash = project.git_dir.iter().any(|git| git.join("logs/refs/stash").exists());
            let dated = |(name, is_tracked): (String, bool)| {
                Some((changed_at(&project.checkout.join(&name))?, name, is_tracked))
            };
            Some((Vec::from_iter(project.changed_files().ok()?.into_iter().filter_map(dated)), has_stash))
        };
        let Ok(Some((files, has_stash))) = tokio::time::timeout(PATIENCE, off_thread(look)).await else {
            self.theirs.replace(None);
            return Ok(());
        };
        let mut activity: Activity = store.fact(keeper, ACTIVITY)?.unwrap_or_default();
        let before: BTreeSet<String> = store.fact(keeper, THEIRS)?.unwrap_or_default();
        let theirs = files
            .into_iter()
            .filter(|(at, name, is_tracked)| before.contains(name) || !activity.accounts_for(*at, *is_tracked));
        let mut theirs = BTreeSet::from_iter(theirs.map(|(_, name, _)| name));
        self.theirs
            .replace(Some(theirs.iter().map(|name| self.commands.folders.project.checkout.join(name)).collect()));
        // What was stashed is theirs again when it comes back.
        theirs.extend(before.iter().filter(|_| has_stash).cloned());
        activity.calls.retain(|(_, to)| *to + TICK >= now);
        activity.looked = Some(now);
        store.write(|tx| {
            if theirs != before {
                tx.set_fact(keeper, THEIRS, &theirs)?;
            }
            tx.set_fact(keeper, ACTIVITY, &activity)
        })
    }

    /// What has changed from `began` until now is the work of this call or of its hooks.
    pub fn note(&self, call: Invocation<'_>, began: SystemTime) -> Result<()> {
        let Some(keeper) = self.keeper(call)? else { return Ok(()) };
        let mut activity: Activity = call.store.fact(keeper, ACTIVITY)?.unwrap_or_default();
        let now = SystemTime::now();
        match activity.calls.last_mut().filter(|(_, to)| *to + TICK >= began) {
            Some(last) => *last = (last.0.min(began), now),
            None => activity.calls.push((began, now)),
        }
        activity.has_background_jobs |= call.input["run_in_background"] == true || call.input["service"] == true;
        call.store.write(|tx| tx.set_fact(keeper, ACTIVITY, &activity))
    }
}

/// Unlike the time of the last write, this one cannot be set, and a rename moves it.
fn changed_at(file: &Path) -> Option<SystemTime> {
    let facts = file.symlink_metadata().ok()?;
    SystemTime::UNIX_EPOCH
        .checked_add(Duration::new(facts.ctime().try_into().ok()?, facts.ctime_nsec().try_into().ok()?))
}
