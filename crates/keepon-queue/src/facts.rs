//! Reads what [`next`](crate::next::next) decides on.

use keepon_git::step::Commit;
use keepon_store::hub::Membership;
use keepon_store::{CheckKey, CheckVerdict, Proof, Queued, Result, Slot, Stage, Task, Tx};

use crate::checkouts::Checkouts;
use crate::next::{Entry, Facts, Known, Running, Target, TeamCheck};

/// The line as it stands in one transaction. Places in [`Facts`] are places in these lists.
pub(crate) struct Line {
    pub branch: String,
    pub tip: Commit,
    pub rows: Vec<(Queued, Task)>,
    pub lanes: Vec<Slot>,
    pub team_check: TeamCheck,
    team_command: Option<String>,
    setup: String,
    hub: Option<Membership>,
}

impl Line {
    pub fn read(checkouts: &Checkouts, tx: &Tx, branch: &str) -> Result<Option<Self>> {
        let Some(tip) = tx.tip(branch)? else { return Ok(None) };
        let (hub, mut rows) = (tx.hub()?, Vec::new());
        if hub.is_some() && tx.is_behind(branch)? {
            return Ok(None);
        }
        for row in hub.as_ref().map_or_else(|| tx.queue(), |hub| tx.shared_line(hub))? {
            let is_in_line = matches!(row.stage, Stage::InLine | Stage::Landing { .. }) && row.branch == branch;
            // What a dead host has left is taken over first. On a hub it keeps its turn through that.
            if row.session == checkouts.session && matches!(row.stage, Stage::Landing { .. })
                || is_in_line
                    && (row.session == checkouts.session || hub.is_some() || tx.host_of(&row.session)?.is_some())
            {
                let task = tx.task(&row.task)?;
                rows.push((row, task));
            }
        }
        let (team_check, command) = team_check(checkouts, tx)?;
        let (team_command, setup) = (command.map(|command| tx.scrub(command)), tx.scrub(checkouts.setup.clone()));
        Ok(Some(Self {
            branch: branch.into(),
            tip,
            rows,
            lanes: tx.checking_slots()?,
            team_check,
            team_command,
            setup,
            hub,
        }))
    }

    /// The commit and the command of a check, if there is such a check.
    pub fn check(&self, target: Target) -> Option<(&Commit, &str)> {
        let team = self.team_command.as_deref();
        match target {
            Target::Tip => Some(&self.tip).zip(team),
            Target::Team(place) => self.rows[place].0.candidate().zip(team),
            Target::Own(place) => {
                let (row, task) = &self.rows[place];
                let is_the_teams = |own: &&str| Some(*own) == team && self.team_check == TeamCheck::Required;
                row.candidate().zip(task.check.as_deref().filter(|own| !is_the_teams(own)))
            }
        }
    }

    pub fn key(&self, target: Target) -> Option<CheckKey<'_>> {
        self.check(target).map(|(commit, command)| CheckKey { tree: &commit.tree, command, setup: &self.setup })
    }

    pub fn verdict(&self, tx: &Tx, target: Target) -> Result<Option<CheckVerdict>> {
        self.key(target).map_or(Ok(None), |key| tx.check_verdict(key))
    }

    fn serves(&self, lane: &Slot, target: Target) -> bool {
        lane.checking.as_ref().zip(self.key(target)).is_some_and(|(check, key)| {
            !check.is_stopping
                && (&*check.commit.tree, &*check.command, &*check.setup) == (key.tree, key.command, key.setup)
        })
    }

    fn runs_elsewhere(&self, tx: &Tx, target: Target) -> Result<bool> {
        let Some((hub, key)) = self.hub.as_ref().zip(self.key(target)) else { return Ok(false) };
        Ok(tx.checker(hub, key)?.is_some_and(|checker| checker.is_elsewhere))
    }

    fn known(&self, tx: &Tx, target: Target) -> Result<Known> {
        if self.lanes.iter().any(|lane| self.serves(lane, target)) || self.runs_elsewhere(tx, target)? {
            return Ok(Known::Running);
        }
        Ok(Known::of(self.verdict(tx, target)?.as_ref()))
    }

    /// What is not stored is left as if nothing were under way.
    pub fn facts(&self, checkouts: &Checkouts, tx: &Tx) -> Result<Facts> {
        let team = &checkouts.commands.settings.team;
        let entry = |(place, (row, task)): (usize, &(Queued, Task))| {
            Ok(Entry {
                is_ours: row.session == checkouts.session,
                is_checked_here: row.session == checkouts.session || self.hub.is_some(),
                is_landing: matches!(row.stage, Stage::Landing { .. }),
                stacking: row.stacking.clone(),
                own: self.check(Target::Own(place)).map(|_| self.known(tx, Target::Own(place))).transpose()?,
                team: self.known(tx, Target::Team(place))?,
                ends_batch: task.check.is_some() && task.check == self.team_command
                    || self.rows.get(place + 1).is_some_and(|(next, _)| next.session != row.session),
            })
        };
        let targets =
            || (0..self.rows.len()).flat_map(|place| [Target::Own(place), Target::Team(place)]).chain([Target::Tip]);
        let running = |lane: &Slot| Running {
            is_ours: lane.session.as_ref() == Some(&checkouts.session)
                && lane.checking.as_ref().is_some_and(|check| check.line.as_ref() == Some(&self.branch)),
            is_second: lane.checking.as_ref().is_some_and(|check| check.is_second),
            is_stopping: lane.checking.as_ref().is_some_and(|check| check.is_stopping),
            serves: targets().filter(|&target| self.serves(lane, target)).collect(),
        };
        Ok(Facts {
            tip: self.tip.clone(),
            on_tip: self.known(tx, Target::Tip)?,
            line: self.rows.iter().enumerate().map(entry).collect::<Result<_>>()?,
            running: self.lanes.iter().map(running).collect(),
            team_check: self.team_check,
            lanes: team.parallel_checks.unwrap_or(checkouts.default_lanes),
            batch: team.batch,
            wants_tip_checked: false,
            is_busy: false,
            lands_singly: false,
        })
    }

    /// How the task at `place` was checked, in a run of `count` that has passed.
    pub fn proof(&self, tx: &Tx, place: usize, count: usize) -> Result<Proof> {
        let has_own = self.rows[place].1.check.is_some();
        Ok(match self.verdict(tx, Target::Team(place))? {
            Some(CheckVerdict::Passed { flaky }) => Proof { checked: true, checked_with: None, flaky },
            None if self.team_check != TeamCheck::None => {
                let mut checked_with = None;
                for later in (place + 1..count).rev() {
                    if self.verdict(tx, Target::Team(later))?.is_some() {
                        checked_with = Some(self.rows[later].0.task.clone());
                    }
                }
                Proof { checked: false, checked_with, flaky: None }
            }
            None | Some(CheckVerdict::Failed { .. }) => Proof { checked: has_own, ..Proof::default() },
        })
    }
}

pub(crate) fn team_check(checkouts: &Checkouts, tx: &Tx) -> Result<(TeamCheck, Option<String>)> {
    let commands = &checkouts.commands;
    if let Some(command) = &commands.settings.team.check {
        return Ok((TeamCheck::Required, Some(command.clone())));
    }
    let Some(command) = tx.flags(&checkouts.session)?.check else { return Ok((TeamCheck::None, None)) };
    // It means what it does in the folder where the run was started.
    let below = commands.folders.start.strip_prefix(&commands.folders.project.checkout).ok();
    let command = match below.map(|below| below.to_string_lossy()).filter(|below| !below.is_empty()) {
        Some(below) => format!("cd './{}' || exit\n{command}", below.replace('\'', r"'\''")),
        None => command,
    };
    Ok((TeamCheck::StandIn, Some(command)))
}
