//! The landing queue: merge the tip, check the result, add it to the branch as one commit.
//!
//! The stage is noted on the call, so after a kill a check is collected and not run again. The commit's id is stored
//! before it goes on the branch, so after a kill it lands once.

use std::fs::{File, TryLockError};

use keepon_agent::{Answer, ToolError};
use keepon_git::{Outcome, Step};
use keepon_store::{Db, Job, PendingCall, Result, Status, Task, Tx};
use keepon_tools::off_thread;
use serde::{Deserialize, Serialize};

use crate::completion::Completion;
use crate::git::{Git, Setback};
use crate::worktrees::{set_up, stop_jobs};

const STAGE: &str = "stage";
/// How `Task::landing` begins for one that something of the person's holds up.
const WAITING: &str = "waiting: ";

#[derive(Clone, Debug, Serialize, Deserialize)]
enum Stage {
    /// `commit` is `None` where the task changes nothing. `round` makes the keys of its checks.
    Checking { commit: Option<String>, tip: String, lock_files: String, round: u32 },
    /// The slot is yet to be made fit for the agent. `team_check`: that is what failed, in this round.
    Failed { why: String, team_check: Option<u32> },
}

/// Whether the call has the worktree in a state that only it knows how to go on from.
pub(crate) fn is_under_way(call: &PendingCall) -> bool {
    call.noted::<Stage>(STAGE).is_some()
}

/// The tasks that cannot land, each with the reason.
pub(crate) fn waiting(db: &Db, session: &str) -> Result<Vec<(Task, String)>> {
    let reason = |task: Task| Some((task.landing.as_deref()?.strip_prefix(WAITING)?.to_owned(), task));
    Ok(db
        .tasks_of(session, Status::InProgress)?
        .into_iter()
        .filter_map(reason)
        .map(|(why, task)| (task, why))
        .collect())
}

/// Has each waiting task tried again, with no model call.
pub(crate) fn retry_waiting(tx: &Tx, session: &str) -> Result<()> {
    for holder in waiting(tx, session)?.iter().filter_map(|(task, _)| task.holder) {
        tx.pending_calls(holder)?.iter().take(1).try_for_each(|call| tx.unpark(call.id))?;
    }
    Ok(())
}

/// Leaves the call unanswered until the way is clear.
pub(crate) fn wait(tx: &Tx, completion: &Completion, why: &str) -> Result<()> {
    let (call, id) = (completion.call, &completion.task.id);
    if call.pending.noted::<String>("told").as_deref() != Some(why) {
        tx.note(call.agent, format!("task {id} cannot land yet: {why}"))?;
        tx.note_call(call.pending.id, "told", &why)?;
    }
    tx.set_landing(id, Some(&format!("{WAITING}{why}")))?;
    tx.park(call.pending.id, &format!("task {id} to land"))
}

pub(crate) async fn land(completion: &Completion<'_>, number: u32) -> Result<Answer, ToolError> {
    let (call, site) = (completion.call, &completion.team.site);
    call.store.write(|tx| tx.set_landing(&completion.task.id, Some("queued")))?;
    let _place = completion.team.worktrees.queue.lock().await;
    let outcome = async {
        let _turn = turn_among_hosts(call.store)
            .await
            .map_err(|error| Setback::Failed(format!("cannot lock the landing queue: {error}")))?;
        Landing { completion, git: Git::new(site, call.agent, &call.agent.session, number)? }.run().await
    };
    match outcome.await {
        Ok(()) => Ok(Answer::Stored),
        Err(Setback::Halt(halt)) => Err(halt.into()),
        // The slot is not marked ready, so it is opened and swept before the agent works on.
        Err(Setback::Failed(why)) => call.transact(|tx| {
            tx.note_call(call.pending.id, STAGE, &())?;
            completion.refuse(tx, &format!("Git could not land it: {why}"), false)
        }),
    }
}

async fn turn_among_hosts(db: &Db) -> std::io::Result<File> {
    let file = File::create(db.folder().join("queue.lock"))?;
    match file.try_lock() {
        Ok(()) => Ok(file),
        Err(TryLockError::WouldBlock) => off_thread(move || file.lock().map(|()| file)).await,
        Err(TryLockError::Error(error)) => Err(error),
    }
}

struct Landing<'a> {
    completion: &'a Completion<'a>,
    git: Git<'a>,
}

impl Landing<'_> {
    async fn run(&self) -> Result<(), Setback> {
        let call = self.completion.call;
        // Read afresh each time: a person may take the task away at any of these waits.
        while let Some(pending) =
            call.store.pending_call(call.pending.id)?.filter(|call| call.output.is_none() && call.waiting_for.is_none())
        {
            match pending.noted(STAGE) {
                None => self.prepare(pending.noted("rounds").unwrap_or(0) + 1).await?,
                Some(Stage::Checking { commit, tip, lock_files, round }) => {
                    match self.check(&lock_files, round).await? {
                        Some(failed) => self.transact(|tx| Ok(self.note(tx, Some(failed))?))?,
                        None => self.put_on_branch(commit, tip).await?,
                    }
                }
                Some(Stage::Failed { why, team_check }) => self.hand_back(&why, team_check).await?,
            }
        }
        Ok(())
    }

    async fn prepare(&self, round: u32) -> Result<(), Setback> {
        let Task { id, subject, .. } = &self.completion.task;
        // An earlier call, cut short, may have landed it already.
        if let Some(commit) = self.git.site.store.task(id)?.candidate
            && self.git.run(Step::IsLanded { commit: commit.clone() }).await? == Outcome::Landed
        {
            return self.landed(Some(&commit));
        }
        // Git would make it again from its last commit, and land that without a word.
        if round == 1 && !self.git.slot().join(".git").exists() {
            return Err(Setback::Failed("your worktree was deleted while the task was in the queue".into()));
        }
        // What they wrote after the commit would be swept away with what the checks leave. A check may need a service.
        stop_jobs(self.git.site, self.git.agent, Job::holds_the_run).await?;
        self.transact(|tx| {
            tx.set_landing(id, Some("checking"))?;
            tx.note_call(self.completion.call.pending.id, "rounds", &round)?;
            Ok(tx.set_slot(self.git.number, Some(id), false)?)
        })?;
        let stage = match self
            .git
            .run(Step::Prepare { slot: self.git.slot(), task: id.clone(), subject: subject.clone() })
            .await?
        {
            Outcome::Candidate { commit, tip, lock_files } => {
                Stage::Checking { commit: Some(commit), tip, lock_files, round }
            }
            Outcome::Empty { tip, lock_files } => Stage::Checking { commit: None, tip, lock_files, round },
            Outcome::Conflict { files } => {
                let why = format!(
                    "It conflicts with what has landed on {} meanwhile, in: {}\nThe merge is in your worktree, with conflict markers. Keep \
                     both sides' intent and remove the markers; `git add` or `git rm` a binary or deleted file.",
                    self.git.branch(),
                    keepon_text::shorten(&files.join(", "), 4000)
                );
                return self.refuse(&why, false);
            }
            other => return Err(Setback::unexpected(other)),
        };
        self.transact(|tx| Ok(self.note(tx, Some(stage))?))
    }

    async fn check(&self, lock_files: &str, round: u32) -> Result<Option<Stage>, Setback> {
        for (part, command) in self.completion.checks() {
            if let Some(why) = self.set_up(lock_files).await? {
                return Ok(Some(Stage::Failed { why, team_check: None }));
            }
            if let Some(why) = self.completion.check(&self.git.desk, &format!("{part} {round}"), command).await? {
                return Ok(Some(Stage::Failed { why, team_check: (part == "team.check").then_some(round) }));
            }
        }
        Ok(None)
    }

    /// Returns what the agent is told if `team.setup` fails.
    async fn set_up(&self, lock_files: &str) -> Result<Option<String>, Setback> {
        match set_up(&self.git, lock_files).await {
            Err(Setback::Failed(why)) => Ok(Some(why)),
            other => other.map(|()| None),
        }
    }

    async fn put_on_branch(&self, commit: Option<String>, tip: String) -> Result<(), Setback> {
        let Some(commit) = commit else { return self.landed(None) };
        let mut still_ours = false;
        self.transact(|tx| {
            still_ours = true;
            Ok(tx.set_candidate(&self.completion.task.id, Some(&commit))?)
        })?;
        if !still_ours {
            return Ok(());
        }
        match self.git.run(Step::Land { commit: commit.clone(), tip }).await? {
            Outcome::Landed => self.landed(Some(&commit)),
            Outcome::Moved => self.transact(|tx| {
                tx.set_candidate(&self.completion.task.id, None)?;
                Ok(self.note(tx, None)?)
            }),
            Outcome::Blocked { why } => {
                // What is written to the worktree while the task waits must not pass for the checks' doing.
                self.git.run(Step::Sweep { slot: self.git.slot(), task: self.completion.task.id.clone() }).await?;
                self.transact(|tx| Ok(wait(tx, self.completion, &why)?))
            }
            other => Err(Setback::unexpected(other)),
        }
    }

    fn landed(&self, commit: Option<&str>) -> Result<(), Setback> {
        self.transact(|tx| {
            let Some(commit) = commit else {
                tx.set_branch(&self.completion.task.id, None)?;
                return self.completion.accept(tx, " It changed no file, so nothing was committed.");
            };
            tx.set_landed(&self.completion.task.id, commit)?;
            self.completion.accept(tx, &format!(" It landed on {} as {commit:.10}.", self.git.branch()))?;
            Ok(retry_waiting(tx, &self.git.agent.session)?)
        })
    }

    /// Clears what the checks left, after finding out whether the branch fails `team.check` without this task too.
    async fn hand_back(&self, why: &str, team_check: Option<u32>) -> Result<(), Setback> {
        let (slot, task, team) = (self.git.slot(), self.completion.task.id.clone(), &self.git.site.settings.team);
        let (Some(round), Some(command)) = (team_check, &team.check) else {
            self.git.run(Step::Sweep { slot, task }).await?;
            return self.refuse(why, false);
        };
        let tip_fails = self.tip_fails(&format!("tip {round}"), command).await?;
        match self.git.run(Step::Open { slot, task, copy: team.copy.clone() }).await? {
            Outcome::Opened { lock_files, .. } => set_up(&self.git, &lock_files).await?,
            other => return Err(Setback::unexpected(other)),
        }
        match tip_fails {
            true => self.refuse(&format!("{why}\nIt also fails on {} without your work.", self.git.branch()), true),
            false => self.refuse(
                &format!("{why}\nIt passes on {} alone, which is now merged into your worktree.", self.git.branch()),
                false,
            ),
        }
    }

    async fn tip_fails(&self, part: &str, command: &str) -> Result<bool, Setback> {
        let job = self.git.site.store.job_with_key(&self.completion.check_key(part, command))?;
        if job.is_none_or(|job| job.exit_code.is_none()) {
            match self.git.run(Step::ShowTip { slot: self.git.slot(), task: self.completion.task.id.clone() }).await? {
                Outcome::Tip { lock_files, .. } if self.set_up(&lock_files).await?.is_some() => return Ok(true),
                Outcome::Tip { .. } => {}
                other => return Err(Setback::unexpected(other)),
            }
        }
        Ok(self.completion.check(&self.git.desk, part, command).await?.is_some())
    }

    fn refuse(&self, why: &str, not_its_own: bool) -> Result<(), Setback> {
        self.transact(|tx| {
            self.note(tx, None)?;
            tx.set_slot(self.git.number, Some(&self.completion.task.id), true)?;
            self.completion.refuse(tx, why, not_its_own)
        })
    }

    fn note(&self, tx: &Tx, stage: Option<Stage>) -> Result<()> {
        tx.note_call(self.completion.call.pending.id, STAGE, &stage)
    }

    fn transact(&self, work: impl FnOnce(&Tx) -> Result<(), ToolError>) -> Result<(), Setback> {
        match self.completion.call.transact(work) {
            Ok(_) => Ok(()),
            Err(ToolError::Refused(why)) => Err(Setback::Failed(why)),
            Err(ToolError::Halt(halt)) => Err(Setback::Halt(halt)),
        }
    }
}
