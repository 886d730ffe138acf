//! The queue's decisions, for lines that are written as text.

use super::Target::{Own, Team, Tip};
use super::*;

fn commit(number: usize) -> Commit {
    Commit { id: format!("c{number}"), tree: format!("t{number}") }
}

fn known(letter: char) -> Known {
    match letter {
        '.' => Known::Nothing,
        'r' => Known::Running,
        'P' => Known::Passed,
        'd' => Known::Doubtful,
        'F' => Known::Failed,
        other => panic!("{other}"),
    }
}

/// A word for each task: what is known of `team.check`, then of its own check if it has one. `?` is not stacked, `x` is
/// in conflict, and a word in brackets is another host's. The tip passes, and there are four lanes.
fn line(words: &str) -> Facts {
    let (mut top, mut line, mut running) = (0, Vec::new(), Vec::new());
    for (place, word) in words.split_whitespace().enumerate() {
        let (is_ours, letters) = (!word.starts_with('['), word.trim_matches(['[', ']']).chars().collect::<Vec<_>>());
        let onto = commit(top);
        let (stacked, team) = match letters[0] {
            '?' => (None, Known::Nothing),
            'x' => (Some(Stacked::Conflict { files: vec![], tasks: vec![] }), Known::Nothing),
            letter => {
                top += 1;
                (Some(Stacked::Candidate(commit(top))), known(letter))
            }
        };
        let own = letters.get(1).copied().map(known);
        for (known, target) in [(Some(team), Team(place)), (own, Own(place))] {
            if known == Some(Known::Running) {
                running.push(Running { is_ours, is_second: false, is_stopping: false, serves: vec![target] });
            }
        }
        let stacking = stacked.map(|stacked| Stacking { onto, stacked });
        line.push(Entry {
            is_ours,
            is_checked_here: is_ours,
            is_landing: false,
            stacking,
            own,
            team,
            ends_batch: false,
        });
    }
    Facts {
        tip: commit(0),
        on_tip: Known::Passed,
        line,
        running,
        team_check: TeamCheck::Required,
        lanes: 4,
        batch: 1,
        wants_tip_checked: false,
        is_busy: false,
        lands_singly: false,
    }
}

#[track_caller]
fn expect<const N: usize>(change: impl Fn(&mut Facts), cases: [(&str, Next); N]) {
    for (words, expected) in cases {
        let mut facts = line(words);
        change(&mut facts);
        assert_eq!(next(&facts), expected, "{words}");
    }
}

#[test]
fn tasks_are_stacked_checked_side_by_side_and_landed_in_order() {
    expect(
        |_| {},
        [
            ("", Next::Rest),
            ("?", Next::Stack { place: 0, onto: commit(0) }),
            ("r x ?", Next::Stack { place: 2, onto: commit(1) }),
            ("r .", Next::Check(Team(1))),
            ("r r r r .", Next::Rest),
            ("r P", Next::Rest),
            ("P P r P", Next::Land(2)),
            ("..", Next::Check(Own(0))),
            (".r", Next::Rest),
            (".P", Next::Check(Team(0))),
            ("Pr", Next::Rest),
            ("r x .", Next::Check(Team(2))),
        ],
    );
    expect(
        |facts| facts.team_check = TeamCheck::None,
        [(". .P ..", Next::Land(2)), (". x .", Next::Land(1)), (".r .", Next::Rest)],
    );
    expect(|facts| facts.tip = commit(9), [("P P", Next::Stack { place: 0, onto: commit(9) })]);
    expect(|facts| facts.lands_singly = true, [("P P", Next::Land(1))]);
    expect(|facts| (facts.lands_singly, facts.batch) = (true, 4), [(". P P", Next::Land(2))]);
}

#[test]
fn only_the_first_task_is_refused() {
    expect(
        |_| {},
        [
            ("x", Next::Refuse(Fault::Stacking)),
            (".F", Next::Refuse(Fault::OwnCheck)),
            ("F", Next::Refuse(Fault::TeamCheck { tip_fails: false })),
            ("r x", Next::Rest),
            ("r F", Next::Rest),
            ("r .F", Next::Rest),
            ("P F P", Next::Land(1)),
        ],
    );
}

#[test]
fn nothing_is_checked_on_top_of_a_failure() {
    expect(
        |_| {},
        [
            ("r d .", Next::Rest),
            ("r dr", Next::Rest),
            ("r d r", Next::Stop(1)),
            ("r .F r", Next::Stop(1)),
            ("r r", Next::Rest),
        ],
    );
    expect(|facts| facts.running[0].serves.clear(), [("r", Next::Stop(0)), ("[r]", Next::Rest)]);
}

#[test]
fn a_failure_is_tried_again_alone_and_then_held_against_the_tip() {
    expect(|_| {}, [("d", Next::CheckAgain(Team(0))), ("d r", Next::Stop(0)), ("d [r]", Next::Rest)]);
    expect(|facts| facts.running[0].is_second = true, [("r .", Next::Rest)]);
    for (on_tip, expected) in [
        (Known::Nothing, Next::Check(Tip)),
        (Known::Running, Next::Rest),
        (Known::Doubtful, Next::CheckAgain(Tip)),
        (Known::Failed, Next::Refuse(Fault::TeamCheck { tip_fails: true })),
    ] {
        expect(|facts| facts.on_tip = on_tip, [("F", expected)]);
    }
}

#[test]
fn a_batch_is_checked_at_its_end_and_halved_if_it_fails() {
    expect(
        |facts| facts.batch = 4,
        [
            (". . . . . .", Next::Check(Team(3))),
            (". . . r . .", Next::Check(Team(5))),
            (". .r .", Next::Rest),
            (". . . P . .", Next::Land(4)),
            (". . . . P", Next::Check(Team(3))),
            ("P . . . P", Next::Land(5)),
            (". [r]", Next::Check(Team(0))),
            (". . . d", Next::Check(Team(1))),
            (". P . d", Next::Land(2)),
            (". d", Next::Check(Team(0))),
            (". . .F .", Next::Check(Team(1))),
            (". x .", Next::Check(Team(0))),
            (". [.] P", Next::Check(Team(0))),
        ],
    );
    expect(|facts| (facts.batch, facts.line[0].ends_batch) = (4, true), [(". P", Next::Check(Team(0)))]);
}

#[test]
fn the_flags_check_counts_only_while_the_tip_passes_it() {
    for (on_tip, words, expected) in [
        (Known::Nothing, "P", Next::Land(1)),
        (Known::Nothing, "d", Next::Check(Tip)),
        (Known::Passed, "d", Next::CheckAgain(Team(0))),
        (Known::Passed, "F", Next::Refuse(Fault::TeamCheck { tip_fails: false })),
        (Known::Doubtful, "d d", Next::Land(1)),
        (Known::Doubtful, "P d", Next::Land(1)),
        (Known::Doubtful, "r d .", Next::Check(Team(2))),
    ] {
        expect(|facts| (facts.team_check, facts.on_tip) = (TeamCheck::StandIn, on_tip), [(words, expected)]);
    }
}

#[test]
fn the_tip_is_checked_at_the_start_where_a_lane_is_free() {
    let starting = |facts: &mut Facts| (facts.wants_tip_checked, facts.on_tip) = (true, Known::Nothing);
    expect(starting, [("", Next::Check(Tip)), (".", Next::Check(Team(0))), ("r r r r", Next::Rest)]);
    expect(|facts| facts.on_tip = Known::Nothing, [("", Next::Rest)]);
    expect(|facts| facts.wants_tip_checked = true, [("", Next::Rest)]);
}

#[test]
fn another_hosts_tasks_are_only_stacked_on() {
    expect(
        |_| {},
        [
            ("[P] P", Next::Rest),
            ("[F]", Next::Rest),
            ("[?] ?", Next::Rest),
            ("[.] ?", Next::Stack { place: 1, onto: commit(1) }),
            ("[.] .", Next::Check(Team(1))),
            ("P [P] P", Next::Land(1)),
        ],
    );
}

#[test]
fn a_landing_that_nobody_is_making_is_settled_first() {
    expect(|facts| facts.line[0].is_landing = true, [("P P", Next::Settle), ("[P] P", Next::Rest)]);
    expect(
        |facts| (facts.line[0].is_landing, facts.is_busy) = (true, true),
        [("P P ?", Next::Rest), ("P .", Next::Check(Team(1)))],
    );
}
