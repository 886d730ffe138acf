//! When a prompt is answered, and with what: a pure function of how things stand.

use agent_client_protocol_schema::v1::{Error, StopReason};
use keepon_store::{Ending, Exit};

use crate::error::failed;

#[derive(Clone, Default)]
pub struct Facts {
    pub is_cancelled: bool,
    /// The host has yet to cut the lead's turn short.
    pub is_interrupting: bool,
    pub is_at_rest: bool,
    /// The client has a question that it has not answered.
    pub is_asking: bool,
    /// A job that this turn has put in the background still runs.
    pub awaits_a_job: bool,
    pub failure: Option<Ending>,
}

/// A turn lasts as long as `run` would, since many clients show nothing that comes after its end.
pub fn end_of(facts: Facts) -> Option<Result<StopReason, Error>> {
    match facts {
        Facts { is_cancelled: true, is_interrupting, .. } => (!is_interrupting).then_some(Ok(StopReason::Cancelled)),
        Facts { is_at_rest: false, .. } | Facts { is_asking: true, .. } => None,
        Facts { failure: Some(ending), .. } => Some(cut_short_by(&ending)),
        Facts { awaits_a_job, .. } => (!awaits_a_job).then_some(Ok(StopReason::EndTurn)),
    }
}

pub fn cut_short_by(ending: &Ending) -> Result<StopReason, Error> {
    match ending.exit {
        Exit::Limit => Ok(StopReason::MaxTurnRequests),
        Exit::Failed => Err(failed(&ending.why)),
        Exit::Done | Exit::Blocked | Exit::Interrupted | Exit::Stopped => Ok(StopReason::Cancelled),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_turn_ends_when_nothing_more_will_come_of_it() {
        let (busy, rest) = (Facts::default, || Facts { is_at_rest: true, ..Facts::default() });
        let failure = |exit| Some(Ending::new(exit, "why"));
        for (facts, expected) in [
            (busy(), None),
            (rest(), Some(Ok(StopReason::EndTurn))),
            (Facts { is_asking: true, ..rest() }, None),
            (Facts { awaits_a_job: true, ..rest() }, None),
            (Facts { failure: failure(Exit::Failed), ..busy() }, None),
            (Facts { failure: failure(Exit::Failed), awaits_a_job: true, ..rest() }, Some(Err(failed("why")))),
            (Facts { failure: failure(Exit::Limit), ..rest() }, Some(Ok(StopReason::MaxTurnRequests))),
            (Facts { is_cancelled: true, is_interrupting: true, ..rest() }, None),
            (Facts { is_cancelled: true, failure: failure(Exit::Failed), ..busy() }, Some(Ok(StopReason::Cancelled))),
        ] {
            assert_eq!(end_of(facts), expected);
        }
    }
}
