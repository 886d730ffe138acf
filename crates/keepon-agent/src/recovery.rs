//! The recovery table, as pure functions: how long to wait, when to give up, and what to make of a reply.

use std::time::Duration;

use keepon_model::{Block, Reply, Stop};
use keepon_settings::Recovery;
use keepon_store::Millis;

const LONGEST_BACKOFF: Duration = Duration::from_secs(32);
const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(24 * 3600);
pub(crate) const MAX_CONTINUATIONS: u32 = 3;
const MAX_EMPTIES: u32 = 2;
/// A server that leaves less room than this for output has in truth been sent too long a prompt.
const SMALLEST_BUDGET: u32 = 256;

/// A request's run of failures.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Outage {
    pub failures: u32,
    pub lasted: Millis,
    pub retry_after: Option<Duration>,
}

/// The wait before the next try, or `None` to give up. `jitter` is from 0 to 1.
pub(crate) fn backoff(policy: &Recovery, patience: Millis, outage: Outage, jitter: f64) -> Option<Duration> {
    if outage.failures > policy.max_retries && outage.lasted >= patience {
        return None;
    }
    let doubled = policy.base_delay_ms.saturating_mul(1 << outage.failures.saturating_sub(1).min(32));
    let wait = Duration::from_millis(doubled).min(LONGEST_BACKOFF).mul_f64(1.0 + jitter / 4.0);
    Some(wait.max(outage.retry_after.unwrap_or_default().min(LONGEST_RETRY_AFTER)))
}

/// The budget to try after `refused` was, or `None` if there is no room left.
pub(crate) fn lower_budget(refused: u32, allowed: Option<u32>) -> Option<u32> {
    Some(allowed.filter(|&allowed| allowed < refused).unwrap_or(refused / 2))
        .filter(|&budget| budget >= SMALLEST_BUDGET)
}

/// What to change in a request that is alone over the account's tokens for a minute.
#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Cutback {
    Budget(u32),
    Window(u64),
}

/// The minute is shared out as a quarter for the output, and the rest for the prompt.
pub(crate) fn fit_a_minute(budget: u32, limit: u64, excess: u64) -> Cutback {
    match u32::try_from(limit / 4) {
        Ok(share) if (SMALLEST_BUDGET..budget).contains(&share) && excess < u64::from(budget) => Cutback::Budget(share),
        _ => Cutback::Window(limit / 4 * 3),
    }
}

/// Whether a server has dropped the start of the prompt without a word.
///
/// `fewest` is a floor for the whole prompt. A count near `newest`, the size of what this request added, is a server
/// that leaves cached tokens out; a tiny one is a server that does not count at all.
pub(crate) fn silently_truncated(counted: u64, fewest: u64, newest: Option<u64>) -> bool {
    counted >= 1000 && counted < fewest / 10 * 9 && newest.is_none_or(|newest| counted > newest * 2)
}

/// What `judge` needs to know besides the reply.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Standing {
    pub can_raise: bool,
    pub continuations: u32,
    pub empties: u32,
    /// The model has results or an unanswered prompt before it, so silence is no answer.
    pub owes_words: bool,
    /// The history has a reply in it.
    pub has_replied: bool,
    /// The reply has no call, and its text is one.
    pub stray_call: bool,
}

#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Judgement {
    /// Store it. The turn goes on if it has calls.
    Accept,
    /// Drop it, raise the budget and send the same messages.
    Raise,
    /// Keep its text, and ask for the rest. `last`: no further request follows.
    Continue {
        last: bool,
    },
    AskAgain,
    /// Drop it, and say that its call could not be read. `last`: no further request follows.
    CallAgain {
        last: bool,
    },
    /// It is empty, and that ends the turn.
    Silence,
    /// It is empty, like all before it: no work was done.
    Mute,
    /// Drop it, compact and ask again.
    MakeRoom,
    Refused(String),
}

pub(crate) fn judge(reply: &Reply, standing: Standing) -> Judgement {
    let has_content = reply.message.blocks.iter().any(|block| match block {
        Block::Text { text, .. } => !text.trim().is_empty(),
        Block::Call(_) => true,
        Block::Image(_) | Block::Result(_) | Block::Thinking { .. } => false,
    });
    match &reply.stop {
        Stop::Refused(why) => Judgement::Refused(why.clone()),
        Stop::WindowFull => Judgement::MakeRoom,
        Stop::Cut if standing.can_raise => Judgement::Raise,
        Stop::Cut => Judgement::Continue { last: standing.continuations >= MAX_CONTINUATIONS },
        Stop::Garbled => Judgement::CallAgain { last: standing.empties >= MAX_EMPTIES },
        Stop::Finished if standing.stray_call => Judgement::CallAgain { last: standing.empties >= MAX_EMPTIES },
        Stop::Finished if has_content => Judgement::Accept,
        Stop::Finished if standing.owes_words && standing.empties < MAX_EMPTIES => Judgement::AskAgain,
        Stop::Finished if standing.has_replied => Judgement::Silence,
        Stop::Finished => Judgement::Mute,
    }
}

#[cfg(test)]
mod tests {
    use keepon_model::{Message, Role, Usage};

    use super::*;

    #[test]
    fn waits_double_up_to_a_cap_until_retries_and_patience_are_spent() {
        let wait = |failures, lasted, patience, retry_after: Option<u64>, jitter| {
            let outage = Outage { failures, lasted, retry_after: retry_after.map(Duration::from_secs) };
            backoff(&Recovery::default(), patience, outage, jitter).map(|wait| wait.as_millis())
        };
        assert_eq!([1, 2, 3, 7, 10].map(|n| wait(n, 0, 0, None, 0.0)), [500, 1000, 2000, 32_000, 32_000].map(Some));
        assert_eq!(wait(1, 0, 0, None, 1.0), Some(625));
        assert_eq!(wait(1, 0, 0, Some(90), 0.0), Some(90_000));
        assert_eq!(wait(7, 0, 0, Some(1), 0.0), Some(32_000));
        assert_eq!(wait(1, 0, 0, Some(1 << 40), 0.0), Some(86_400_000));
        assert_eq!(wait(11, 0, 0, None, 0.0), None);
        assert_eq!(wait(u32::MAX, 59_999, 60_000, None, 0.0), Some(32_000));
        assert_eq!(wait(11, 60_000, 60_000, None, 0.0), None);
    }

    #[test]
    fn a_refused_budget_only_goes_down() {
        assert_eq!(lower_budget(8000, Some(4096)), Some(4096));
        assert_eq!(lower_budget(8000, Some(9000)), Some(4000));
        assert_eq!(lower_budget(8000, Some(8000)), Some(4000));
        assert_eq!(lower_budget(8000, None), Some(4000));
        assert_eq!(lower_budget(8000, Some(40)), None);
    }

    #[test]
    fn the_budget_gives_way_first_when_a_request_is_too_large_for_a_minute() {
        assert_eq!(fit_a_minute(32_000, 30_000, 6_000), Cutback::Budget(7_500));
        assert_eq!(fit_a_minute(7_500, 30_000, 1_000), Cutback::Window(22_500));
        assert_eq!(fit_a_minute(32_000, 30_000, 32_000), Cutback::Window(22_500));
    }

    #[test]
    fn truncation_is_told_from_poor_counting() {
        assert!(silently_truncated(4096, 9000, None));
        assert!(!silently_truncated(9000, 9000, None));
        assert!(!silently_truncated(10, 9000, None));
        assert_eq!([8099, 8100].map(|counted| silently_truncated(counted, 9000, None)), [true, false]);
        assert_eq!([4000, 4001].map(|counted| silently_truncated(counted, 9000, Some(2000))), [false, true]);
    }

    #[test]
    fn each_kind_of_reply_has_its_judgement() {
        use Judgement::*;
        let fresh = Standing { owes_words: true, ..Standing::default() };
        let (after, cut) =
            (|empties| Standing { empties, ..fresh }, |continuations| Standing { continuations, ..fresh });
        for (text, stop, standing, expected) in [
            ("Done.", Stop::Finished, fresh, Accept),
            ("Half", Stop::Cut, Standing { can_raise: true, ..fresh }, Raise),
            ("Half", Stop::Cut, cut(2), Continue { last: false }),
            ("Half", Stop::Cut, cut(3), Continue { last: true }),
            ("Half", Stop::WindowFull, fresh, MakeRoom),
            ("", Stop::Refused("policy".into()), fresh, Refused("policy".into())),
            ("", Stop::Garbled, after(1), CallAgain { last: false }),
            ("", Stop::Garbled, after(2), CallAgain { last: true }),
            ("<tool_call>", Stop::Finished, Standing { stray_call: true, ..after(1) }, CallAgain { last: false }),
            ("<tool_call>", Stop::Finished, Standing { stray_call: true, ..after(2) }, CallAgain { last: true }),
            (" \n", Stop::Finished, after(1), AskAgain),
            ("", Stop::Finished, after(2), Mute),
            ("", Stop::Finished, Standing { has_replied: true, ..after(2) }, Silence),
            ("", Stop::Finished, Standing { has_replied: true, ..Standing::default() }, Silence),
        ] {
            let message = Message { role: Role::Assistant, ..Message::user(vec![Block::text(text)]) };
            let reply = Reply { message, stop, usage: Usage::default(), cost: None };
            assert_eq!(judge(&reply, standing), expected, "{text:?} with {standing:?}");
        }
    }
}
