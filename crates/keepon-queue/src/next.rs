//! What the queue does next: a pure function of its rows, the verdicts and the checks that run.
//!
//! Each task is stacked on those before it, so checks can run side by side. But only the first in line is ever judged:
//! all that it is stacked on has landed by then, so it is never refused for another's fault.

use keepon_git::step::{Commit, Stacked};
use keepon_store::{CheckVerdict, Stacking};

#[derive(Clone, Debug)]
pub(crate) struct Facts {
    pub tip: Commit,
    /// `team.check` on the tip alone.
    pub on_tip: Known,
    pub line: Vec<Entry>,
    /// Those of all hosts of this machine.
    pub running: Vec<Running>,
    pub team_check: TeamCheck,
    pub lanes: usize,
    pub batch: usize,
    /// The team is starting, and the person is to hear early of a tip that fails.
    pub wants_tip_checked: bool,
    /// A step on the branch is under way.
    pub is_busy: bool,
    /// A landing of several tasks has hung, and it is not known for which.
    pub lands_singly: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum TeamCheck {
    None,
    Required,
    /// `run --check`, which counts only as long as the tip passes it.
    StandIn,
}

#[derive(Clone, Debug)]
pub(crate) struct Entry {
    /// Else another host moves it, and this one only stacks on it.
    pub is_ours: bool,
    /// This host may run `team.check` on it: its own, and on a hub any.
    pub is_checked_here: bool,
    pub is_landing: bool,
    pub stacking: Option<Stacking>,
    /// The task's own check on its candidate, if it has one.
    pub own: Option<Known>,
    pub team: Known,
    /// It cannot pass by the check of the next: its own is `team.check`, or another host lands the next.
    pub ends_batch: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Known {
    Nothing,
    Running,
    Passed,
    /// It has failed once, and may be flaky.
    Doubtful,
    Failed,
}

#[derive(Clone, Debug)]
pub(crate) struct Running {
    pub is_ours: bool,
    pub is_second: bool,
    pub is_stopping: bool,
    /// Those that its verdict would be one for.
    pub serves: Vec<Target>,
}

/// A check, by the place in line of the candidate that it is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Target {
    Tip,
    Own(usize),
    Team(usize),
}

#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Next {
    /// Find out whether a landing that was cut short took place.
    Settle,
    /// Take the first task out of the line.
    Refuse(Fault),
    /// Land this many.
    Land(usize),
    Stack {
        place: usize,
        onto: Commit,
    },
    /// Stop the check at this place among those that run.
    Stop(usize),
    Check(Target),
    /// Run a failed `team.check` once more, with no other check beside it.
    CheckAgain(Target),
    Rest,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Fault {
    Stacking,
    OwnCheck,
    TeamCheck { tip_fails: bool },
}

impl Entry {
    fn has_candidate(&self) -> bool {
        matches!(self.stacking, Some(Stacking { stacked: Stacked::Candidate(_), .. }))
    }

    fn own_has_passed(&self) -> bool {
        self.own.is_none_or(|own| own == Known::Passed)
    }
}

impl Known {
    /// Of a check that does not run now.
    pub fn of(verdict: Option<&CheckVerdict>) -> Self {
        match verdict {
            None => Self::Nothing,
            Some(CheckVerdict::Passed { .. }) => Self::Passed,
            Some(CheckVerdict::Failed { is_certain: false, .. }) => Self::Doubtful,
            Some(CheckVerdict::Failed { is_certain: true, .. }) => Self::Failed,
        }
    }

    pub fn has_failed(self) -> bool {
        matches!(self, Self::Doubtful | Self::Failed)
    }
}

impl Facts {
    /// Whether a failed `team.check` counts against nobody.
    fn is_waived(&self) -> bool {
        self.team_check == TeamCheck::StandIn && self.on_tip.has_failed()
    }
}

pub(crate) fn next(facts: &Facts) -> Next {
    let (stack, top) = stack(facts);
    if !facts.is_busy && facts.line.iter().any(|entry| entry.is_ours && entry.is_landing) {
        return Next::Settle;
    }
    let needed = match stack.first().filter(|first| first.is_ours && !first.is_landing).map(|first| judge(facts, first))
    {
        Some(refusal @ Next::Refuse(_)) => return refusal,
        Some(needed) => needed,
        None => Next::Rest,
    };
    if !facts.is_busy {
        if let count @ 1.. = passed(facts, stack) {
            return Next::Land(count);
        }
        if facts.line.get(stack.len()).is_some_and(|entry| entry.is_ours) {
            return Next::Stack { place: stack.len(), onto: top.clone() };
        }
    }
    let (due, end) = due_checks(facts, stack);
    // While tasks are yet to be stacked, any check may turn out to be one for their trees.
    if stack.len() == facts.line.len()
        && let Some(place) = facts.running.iter().position(|check| is_needless(check, end))
    {
        return Next::Stop(place);
    }
    if facts.running.len() >= facts.lanes || facts.running.iter().any(|check| check.is_second) {
        return Next::Rest;
    }
    let is_tip_due =
        facts.wants_tip_checked && facts.team_check == TeamCheck::Required && facts.on_tip == Known::Nothing;
    match needed {
        Next::CheckAgain(_) if !facts.running.is_empty() => Next::Rest,
        Next::Rest => due.first().copied().or(is_tip_due.then_some(Target::Tip)).map_or(Next::Rest, Next::Check),
        needed => needed,
    }
}

/// The tasks at the front that are stacked on the tip and on each other, and the commit on top of them.
fn stack(facts: &Facts) -> (&[Entry], &Commit) {
    let mut top = &facts.tip;
    for (place, entry) in facts.line.iter().enumerate() {
        match entry.stacking.as_ref().filter(|stacking| stacking.onto == *top).map(|stacking| &stacking.stacked) {
            Some(Stacked::Candidate(commit)) => top = commit,
            Some(_) => {}
            None => return (&facts.line[..place], top),
        }
    }
    (&facts.line, top)
}

/// The refusal of the first task, or the check that it takes to decide on one.
fn judge(facts: &Facts, first: &Entry) -> Next {
    if !first.has_candidate() {
        return Next::Refuse(Fault::Stacking);
    }
    if first.own.is_some_and(Known::has_failed) {
        return Next::Refuse(Fault::OwnCheck);
    }
    if !first.team.has_failed() || facts.is_waived() {
        return Next::Rest;
    }
    let is_tip_first = facts.team_check == TeamCheck::StandIn && facts.on_tip != Known::Passed;
    match facts.on_tip {
        _ if first.team == Known::Doubtful && !is_tip_first => Next::CheckAgain(Target::Team(0)),
        Known::Nothing => Next::Check(Target::Tip),
        Known::Running => Next::Rest,
        Known::Doubtful => Next::CheckAgain(Target::Tip),
        Known::Passed => Next::Refuse(Fault::TeamCheck { tip_fails: false }),
        Known::Failed => Next::Refuse(Fault::TeamCheck { tip_fails: true }),
    }
}

/// The length of the longest run that can land.
fn passed(facts: &Facts, stack: &[Entry]) -> usize {
    let mut count = 0;
    for (place, entry) in stack.iter().enumerate() {
        if !entry.is_ours || entry.is_landing || !entry.has_candidate() || !entry.own_has_passed() {
            break;
        }
        match entry.team {
            _ if facts.team_check == TeamCheck::None => count = place + 1,
            Known::Passed => count = place + 1,
            // Only the first: the next is judged by the tip that this one makes.
            Known::Doubtful | Known::Failed if place == 0 && facts.is_waived() => return 1,
            Known::Nothing if !entry.ends_batch && place + 1 - count < facts.batch => {}
            _ => break,
        }
        if facts.lands_singly && count > 0 {
            break;
        }
    }
    count
}

/// The checks to start, the most urgent first, and the place from which all is stacked on a task that has failed.
fn due_checks(facts: &Facts, stack: &[Entry]) -> (Vec<Target>, usize) {
    // The tasks since the last one that has, or is getting, a verdict of `team.check`.
    let (mut due, mut batch) = (Vec::new(), Vec::new());
    let close = |due: &mut Vec<Target>, batch: &mut Vec<usize>, length: usize| {
        let members = &batch[..length];
        let is_ready = members.iter().all(|&place| stack[place].own_has_passed());
        due.extend(members.last().filter(|_| is_ready).map(|&place| Target::Team(place)));
        batch.clear();
    };
    let mut end = stack.len();
    for (place, entry) in stack.iter().enumerate() {
        let whole = batch.len();
        if entry.own.is_some_and(Known::has_failed) {
            end = place;
            break;
        }
        due.extend((entry.is_ours && entry.own == Some(Known::Nothing)).then_some(Target::Own(place)));
        match entry.team {
            _ if facts.team_check == TeamCheck::None => {}
            _ if !entry.has_candidate() => close(&mut due, &mut batch, whole),
            Known::Doubtful | Known::Failed if !facts.is_waived() => {
                close(&mut due, &mut batch, whole.div_ceil(2));
                end = place + 1;
                break;
            }
            Known::Running | Known::Passed if entry.is_checked_here => batch.clear(),
            Known::Nothing if entry.is_checked_here => {
                batch.push(place);
                if entry.ends_batch || batch.len() >= facts.batch {
                    close(&mut due, &mut batch, whole + 1);
                }
            }
            _ => close(&mut due, &mut batch, whole),
        }
    }
    let whole = batch.len();
    close(&mut due, &mut batch, whole);
    (due, end)
}

fn is_needless(check: &Running, end: usize) -> bool {
    let is_needed = |target: &Target| match *target {
        Target::Tip => true,
        Target::Own(place) | Target::Team(place) => place < end,
    };
    check.is_ours && !check.is_stopping && !check.serves.iter().any(is_needed)
}

#[cfg(test)]
mod tests;
