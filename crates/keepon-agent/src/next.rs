//! What an agent does next: a pure function of what is stored.

use keepon_store::Phase;

pub(crate) struct Facts {
    pub phase: Phase,
    pub calls: Vec<CallFacts>,
    pub waking_news: bool,
    pub compaction_wanted: bool,
    /// It has been asked to shut down.
    pub leaving: bool,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct CallFacts {
    pub parked: bool,
    pub side_by_side: bool,
    /// Its command has been started.
    pub begun: bool,
}

#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Next {
    /// Run or collect the call at this place.
    Call(usize),
    Compact,
    /// Deliver the inbox and ask the model.
    Ask,
    EndTurn,
    Rest,
}

pub(crate) fn next(facts: &Facts) -> Next {
    if !facts.calls.is_empty() {
        let runnable = runnable(&facts.calls).filter(|&place| !facts.leaving || facts.calls[place].begun);
        return runnable.map_or(Next::Rest, Next::Call);
    }
    match facts.phase {
        Phase::Ending => Next::EndTurn,
        _ if facts.leaving => Next::Rest,
        _ if facts.compaction_wanted => Next::Compact,
        Phase::Open => Next::Ask,
        Phase::Idle if facts.waking_news => Next::Ask,
        Phase::Idle => Next::Rest,
    }
}

/// Calls take effect in their order, so a parked one holds up the rest, unless all of them run side by side.
fn runnable(calls: &[CallFacts]) -> Option<usize> {
    let place = calls.iter().position(|call| !call.parked)?;
    (place == 0 || calls[..=place].iter().all(|call| call.side_by_side)).then_some(place)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn facts(phase: Phase, calls: &[CallFacts]) -> Facts {
        Facts { phase, calls: calls.into(), waking_news: false, compaction_wanted: false, leaving: false }
    }

    #[test]
    fn decides_from_the_facts() {
        let plain = CallFacts::default();
        let parked = CallFacts { parked: true, ..plain };
        let side = |call| CallFacts { side_by_side: true, ..call };
        let leaving = |facts| Facts { leaving: true, ..facts };
        let woken = |facts| Facts { waking_news: true, ..facts };
        for (facts, expected) in [
            (facts(Phase::Idle, &[]), Next::Rest),
            (woken(facts(Phase::Idle, &[])), Next::Ask),
            (facts(Phase::Open, &[]), Next::Ask),
            (woken(facts(Phase::Ending, &[])), Next::EndTurn),
            (facts(Phase::Ending, &[plain]), Next::Call(0)),
            (woken(facts(Phase::Open, &[parked, plain])), Next::Rest),
            (facts(Phase::Open, &[side(parked), side(plain)]), Next::Call(1)),
            (facts(Phase::Open, &[side(parked), plain]), Next::Rest),
            (Facts { compaction_wanted: true, ..facts(Phase::Idle, &[]) }, Next::Compact),
            (leaving(facts(Phase::Open, &[])), Next::Rest),
            (leaving(facts(Phase::Open, &[plain])), Next::Rest),
            (leaving(facts(Phase::Open, &[CallFacts { begun: true, ..plain }])), Next::Call(0)),
        ] {
            assert_eq!(next(&facts), expected);
        }
    }
}
