//! What stands between a hand-in and the line: the holds, the reviewer and the person, in this order.

use keepon_review::Hold;
use keepon_store::{Cause, Judgement, OnAsk, Queued, Refusal, Result, Review, Stage, Tx};

use crate::checkouts::Checkouts;
use crate::words;

#[derive(Debug, PartialEq)]
enum Passage<'a> {
    /// Each of these goes back to the author once.
    SendBack(Vec<&'a Hold>),
    Review,
    Rejected(&'a str),
    Ask,
    Open,
}

fn passage(review: &Review, wants_a_reviewer: bool) -> Passage<'_> {
    let holds = &review.findings.holds;
    let slips: Vec<_> =
        holds.iter().filter(|hold| hold.may_be_a_slip() && !review.sent_back.contains(&hold.path)).collect();
    match &review.judgement {
        _ if review.is_cleared => Passage::Open,
        _ if !slips.is_empty() => Passage::SendBack(slips),
        None if wants_a_reviewer => Passage::Review,
        Some(Judgement::Rejected { feedback }) => Passage::Rejected(feedback),
        Some(Judgement::Missing { .. }) => Passage::Ask,
        None | Some(Judgement::Approved { .. }) if !holds.is_empty() => Passage::Ask,
        None | Some(Judgement::Approved { .. }) => Passage::Open,
    }
}

/// Stores the review as it now stands, and moves the row to what follows from it.
pub(crate) fn admit(checkouts: &Checkouts, tx: &Tx, row: &Queued, review: Review) -> Result<()> {
    let flags = tx.flags(&checkouts.session)?;
    let refuse = |text| tx.set_stage(&row.task, &Stage::Returning { refusal: Refusal { text, cause: Cause::Review } });
    tx.set_review(&row.task, &review)?;
    match passage(&review, flags.review || checkouts.commands.settings.team.review.is_on()) {
        Passage::SendBack(slips) => {
            let sent_back = review.sent_back.iter().chain(slips.iter().map(|hold| &hold.path)).cloned().collect();
            tx.set_review(&row.task, &Review { sent_back, ..review.clone() })?;
            refuse(words::slips(&slips))
        }
        Passage::Review => tx.set_stage(&row.task, &Stage::Reviewing { reviewer: None }),
        Passage::Rejected(feedback) => refuse(words::rejected(feedback)),
        Passage::Ask if flags.on_ask == Some(OnAsk::Deny) => refuse(words::nobody_to_ask(&review)),
        Passage::Ask => tx.ask_to_land(row, &words::question(&tx.task(&row.task)?, &review)),
        Passage::Open => tx.line_up(&row.task),
    }
}

#[cfg(test)]
mod tests {
    use keepon_review::{Findings, HoldKind};

    use super::*;

    fn diff(digest: &str, holds: &[HoldKind]) -> Findings {
        let holds = holds.iter().map(|&kind| Hold { kind, path: "x".into() }).collect();
        Findings { digest: digest.into(), holds, ..Findings::default() }
    }

    fn judged(judgement: Judgement, holds: &[HoldKind]) -> Review {
        Review { judgement: Some(judgement), ..Review::default().of(diff("1", holds)) }
    }

    #[test]
    fn a_slip_goes_back_once_and_the_person_sees_only_reviewed_work() {
        let mut review = Review::default().of(diff("1", &[HoldKind::Secret]));
        assert!(matches!(passage(&review, true), Passage::SendBack(_)));
        review.sent_back.push("x".into());
        assert_eq!([true, false].map(|wants| passage(&review, wants)), [Passage::Review, Passage::Ask]);
        assert_eq!(
            passage(&judged(Judgement::Approved { feedback: "".into() }, &[HoldKind::Protected]), true),
            Passage::Ask
        );
        assert_eq!(passage(&judged(Judgement::Missing { why: "".into() }, &[]), true), Passage::Ask);
    }

    #[test]
    fn an_approval_holds_for_its_own_diff_alone() {
        let approved = judged(Judgement::Approved { feedback: "".into() }, &[]);
        let cleared = Review { is_cleared: true, ..judged(Judgement::Missing { why: "".into() }, &[]) };
        for review in [approved, cleared] {
            assert_eq!(passage(&review.clone().of(diff("1", &[])), true), Passage::Open);
            assert_eq!(passage(&review.of(diff("2", &[])), true), Passage::Review);
        }
        let again = judged(Judgement::Rejected { feedback: "No.".into() }, &[]).of(diff("1", &[]));
        assert_eq!((passage(&again, true), &again.rejections[..]), (Passage::Review, &["No.".to_owned()][..]));
    }
}
