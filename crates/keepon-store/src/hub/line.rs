//! The queue's line across all machines, in the order in which the hub heard of each task.

use super::membership::Membership;
use super::shared_task::SharedTask;
use super::wire::RecordKind;
use crate::column::Json;
use crate::{Agent, Db, Queued, Result, Stage, Status, Tx};

impl Db {
    /// Rows of this machine are as it has them now. Another's counts as not stacked until its candidate is fetched.
    pub fn shared_line(&self, hub: &Membership) -> Result<Vec<Queued>> {
        let (remote, mut line) = (self.remote()?, Vec::new());
        for record in self.leased(RecordKind::Task)? {
            let (id, holder) = (&record.key, record.holder.as_deref().unwrap_or_default());
            if let Some(row) = self.queued(id)? {
                let turn = self.value::<i64>("SELECT turn FROM queue WHERE task = ?", [id])?;
                line.extend(turn.map(|turn| (turn, row)));
                continue;
            }
            let Some(SharedTask { progress, effort, .. }) = record.content()? else { continue };
            let Some(mut entry) = effort.entry.filter(|entry| entry.is_in_line()) else { continue };
            let is_dropped_here = record.is_leased_to(&hub.machine.name) && self.task(id)?.session.is_some();
            let goes_on = progress.status == Status::InProgress || entry.stage.is_past_recall() && hub.is_live(holder);
            // One host that cannot reach the remote must not hold up the rest.
            if is_dropped_here || !goes_on || self.is_cut_off(holder)? {
                continue;
            }
            if entry.new_commit().is_some_and(|commit| !remote.has(id, commit)) {
                entry.stacking = None;
            }
            // One that is leased here is nobody's until it has been taken up.
            let row = entry.into_row(id, if record.is_leased_to(&hub.machine.name) { "" } else { holder });
            line.push((row.place, row));
        }
        line.sort_by_key(|(turn, _)| *turn);
        Ok(line.into_iter().map(|(_, row)| row).collect())
    }

    /// The task's row as the hub has it.
    pub(crate) fn queued_at_hub(&self, task: &str) -> Result<Option<Queued>> {
        let record = self.record(RecordKind::Task, task)?;
        let entry = record.content::<SharedTask>()?.and_then(|task| task.effort.entry);
        Ok(entry.zip(record.holder).map(|(entry, holder)| entry.into_row(task, &holder)))
    }

    /// 1 is the next to land.
    pub(crate) fn place_at_hub(&self, task: &str) -> Result<Option<usize>> {
        let sql =
            "SELECT count(*) FROM hub_records INDEXED BY hub_records_held WHERE kind = 'task' AND holder IS NOT NULL
                   AND turn <= (SELECT turn FROM hub_records WHERE kind = 'task' AND key = ?)";
        Ok(Some(self.count(sql, [task])?).filter(|&place| place > 0))
    }

    /// Whether the hub has taken this landing from the row's own session. Only then may its commit be pushed, and from
    /// then on whoever takes the task over finishes the same landing.
    pub fn is_landing_confirmed(&self, row: &Queued) -> Result<bool> {
        Ok(self
            .queued_at_hub(&row.task)?
            .is_some_and(|known| (&known.stage, &known.session) == (&row.stage, &row.session)))
    }
}

impl Tx<'_> {
    /// A task has been taken from the session, and a landing that the hub has not confirmed may hold its commit.
    pub(super) fn call_off_landings(&self, session: &str) -> Result<()> {
        for row in self.queue_of(session)? {
            if matches!(row.stage, Stage::Landing { .. }) && !self.is_landing_confirmed(&row)? {
                self.set_stage(&row.task, &Stage::InLine)?;
            }
        }
        Ok(())
    }

    /// Goes on with another machine's row as it stood, in the name of `lead`. It keeps its turn.
    pub(super) fn adopt_row(&self, row: &Queued, lead: &Agent) -> Result<Queued> {
        let turn = matches!(row.stage, Stage::InLine | Stage::Landing { .. }).then_some(row.place);
        let place = self.insert(
            "REPLACE INTO queue (task, session, author, branch, result, stage, work, stacking, turn) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
            (
                &row.task,
                &lead.session,
                lead.id,
                &row.branch,
                &row.result,
                Json(&row.stage),
                row.work.as_ref().map(Json),
                row.stacking.as_ref().map(Json),
                turn,
            ),
        )?;
        self.touch_board()?;
        Ok(Queued { place, session: lead.session.clone(), author: lead.id, ..row.clone() })
    }
}
