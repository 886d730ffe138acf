//! What a branch that is delivered needs next: a pure function of its row, its tip and the time.

use keepon_forge::PullState;
use keepon_git::step::Commit;
use keepon_store::{Delivery, Intake, Millis, Retry};

use crate::next::Known;

/// A run that has nothing else to do waits for this many tries.
const PATIENT_TRIES: u32 = 4;
const LONGEST_PAUSE_MS: Millis = 300_000;

#[derive(Clone, Copy)]
pub(crate) struct Facts<'a> {
    pub delivery: &'a Delivery,
    pub tip: &'a Commit,
    pub now: Millis,
    /// The forge is not to be asked before this.
    pub quiet_until: Millis,
}

/// What goes over the network, the most urgent first. A host does one at a time.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Errand {
    Fetch,
    Push {
        commit: String,
    },
    /// Open the pull request, or bring its text up to date.
    Publish,
    /// For failed CI, requests for changes, and its end.
    Look,
}

#[derive(Debug, PartialEq)]
pub(crate) struct Due {
    pub errand: Errand,
    pub at: Millis,
    /// A headless run does not end before it is done.
    pub is_awaited: bool,
}

/// What becomes of commits that have been fetched.
#[derive(Debug, PartialEq)]
pub(crate) enum Taking {
    /// With the merge that has passed its check, if one was needed.
    TakeIn {
        checked: Option<String>,
    },
    Check {
        is_second: bool,
    },
    Wait,
    Fail,
}

/// The next errand to the remote, and the next to the forge.
pub(crate) fn errands(facts: Facts) -> impl Iterator<Item = Due> + use<> {
    [to_the_remote(facts), to_the_forge(facts)].into_iter().flatten()
}

fn to_the_remote(Facts { delivery, tip, .. }: Facts) -> Option<Due> {
    let is_unpushed = delivery.is_unpushed(tip);
    let errand = match delivery.intake {
        Intake::Done if is_unpushed => Errand::Push { commit: tip.id.clone() },
        Intake::FetchDue { hold_until } if hold_until > 0 || is_unpushed || !delivery.is_over() => Errand::Fetch,
        _ => return None,
    };
    let (at, failures) = standing(delivery.push_trouble.as_ref(), tip);
    Some(Due { errand, at, is_awaited: failures < if is_unpushed { PATIENT_TRIES } else { 1 } })
}

fn to_the_forge(Facts { delivery, tip, quiet_until, .. }: Facts) -> Option<Due> {
    let (retry_at, failures) = standing(delivery.forge_trouble.as_ref(), tip);
    let (at, is_awaited) = (retry_at.max(quiet_until), failures < PATIENT_TRIES);
    if delivery.is_undescribed() && !delivery.is_unpushed(tip) {
        return Some(Due { errand: Errand::Publish, at, is_awaited });
    }
    delivery.pull.as_ref().filter(|pull| pull.state == PullState::Open && delivery.base.is_some())?;
    let (at, is_awaited) = delivery.look_at.map_or((at, is_awaited), |time| (at.max(time), false));
    Some(Due { errand: Errand::Look, at, is_awaited })
}

/// When to try again, and the failures so far. A new tip gets a new try at once.
fn standing(trouble: Option<&Retry>, tip: &Commit) -> (Millis, u32) {
    trouble.filter(|retry| retry.tip == tip.id).map_or((0, 0), |retry| (retry.at, retry.failures))
}

/// After one more failure. The first is tried again at once.
pub(crate) fn retry(earlier: Option<&Retry>, tip: &Commit, why: String, now: Millis) -> Retry {
    let before = standing(earlier, tip).1;
    let pause = (((1 << before.min(16)) - 1) * 1000).min(LONGEST_PAUSE_MS);
    Retry { why, failures: before.saturating_add(1), tip: tip.id.clone(), at: now + pause }
}

/// `check` is what is known of `team.check` on the merge, where there is one to pass.
pub(crate) fn taking(intake: &Intake, check: Option<Known>) -> Option<Taking> {
    Some(match (intake, check) {
        (Intake::Done | Intake::FetchDue { .. }, _) => return None,
        (Intake::Fetched { .. }, _) => Taking::TakeIn { checked: None },
        (Intake::Merged { merge, .. }, None | Some(Known::Passed)) => {
            Taking::TakeIn { checked: Some(merge.id.clone()) }
        }
        (Intake::Merged { .. }, Some(Known::Nothing)) => Taking::Check { is_second: false },
        (Intake::Merged { .. }, Some(Known::Doubtful)) => Taking::Check { is_second: true },
        (Intake::Merged { .. }, Some(Known::Running)) => Taking::Wait,
        (Intake::Merged { .. }, Some(Known::Failed)) => Taking::Fail,
    })
}

/// Whether nothing may be stacked or land on the branch for now. Else each landing would make its merge stale.
pub(crate) fn holds_the_line(Facts { delivery, now, .. }: Facts) -> bool {
    match delivery.intake {
        Intake::Done => false,
        Intake::FetchDue { hold_until } => now < hold_until,
        Intake::Fetched { .. } | Intake::Merged { .. } => true,
    }
}

#[cfg(test)]
mod tests {
    use keepon_forge::Pull;

    use super::*;

    fn commit(id: &str) -> Commit {
        Commit { id: id.into(), tree: id.into() }
    }

    fn due(delivery: &Delivery, tip: &str, quiet_until: Millis) -> Vec<(Errand, Millis, bool)> {
        let all = errands(Facts { delivery, tip: &commit(tip), now: 0, quiet_until });
        all.map(|due| (due.errand, due.at, due.is_awaited)).collect()
    }

    #[test]
    fn a_pull_request_follows_its_push_and_is_then_only_looked_at() {
        let mut delivery = Delivery { base: Some("main".into()), ..Delivery::default() };
        assert_eq!(due(&delivery, "a", 0), []);
        delivery.has_work = true;
        assert_eq!(due(&delivery, "a", 9), [(Errand::Push { commit: "a".into() }, 0, true)]);
        delivery.shared = Some("a".into());
        assert_eq!(due(&delivery, "a", 9), [(Errand::Publish, 9, true)]);
        let pull = Pull { number: 1, url: String::new(), state: PullState::Open, head: "a".into() };
        (delivery.described, delivery.pull) = (Some("a".into()), Some(pull.clone()));
        assert_eq!(due(&delivery, "a", 0), [(Errand::Look, 0, true)]);
        delivery.look_at = Some(60);
        assert_eq!(due(&delivery, "a", 0), [(Errand::Look, 60, false)]);
        delivery.pull = Some(Pull { state: PullState::Closed, ..pull });
        assert_eq!(due(&delivery, "a", 0), []);
    }

    #[test]
    fn a_failing_push_waits_longer_each_time_and_stops_holding_the_run() {
        let (mut delivery, mut seen) = (Delivery { has_work: true, ..Delivery::default() }, Vec::new());
        for _ in 0..40 {
            delivery.push_trouble = Some(retry(delivery.push_trouble.as_ref(), &commit("a"), String::new(), 0));
            seen.extend(due(&delivery, "a", 0).into_iter().map(|(_, at, is_awaited)| (at, is_awaited)));
        }
        assert_eq!(seen[..4], [(0, true), (1000, true), (3000, true), (7000, false)]);
        assert_eq!(seen[39], (LONGEST_PAUSE_MS, false));
        assert_eq!(due(&delivery, "b", 0), [(Errand::Push { commit: "b".into() }, 0, true)]);
    }

    #[test]
    fn nothing_is_pushed_before_the_merge_has_passed() {
        let intake = Intake::Merged { theirs: commit("t"), merge: commit("m") };
        assert_eq!(due(&Delivery { intake: intake.clone(), has_work: true, ..Delivery::default() }, "a", 0), []);
        for known in [Known::Nothing, Known::Running, Known::Doubtful, Known::Failed] {
            assert!(!matches!(taking(&intake, Some(known)), Some(Taking::TakeIn { .. })));
        }
        assert_eq!(taking(&intake, Some(Known::Passed)), Some(Taking::TakeIn { checked: Some("m".into()) }));
    }
}
