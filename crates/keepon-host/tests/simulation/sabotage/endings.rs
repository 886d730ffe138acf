//! Endings that a host must not come to.

use keepon_store::{Agent, Ending, Exit, Kind, Source, State, Status};

use crate::provider::Mishap;
use crate::record::Asked;
use crate::verdict::{Provocation, Standing};
use crate::world;

fn teammate(standing: &mut Standing) -> &mut Agent {
    standing.agents.iter_mut().find(|agent| agent.kind == Kind::Teammate).expect("the run has a teammate")
}

fn leave_a_task_ready(standing: &mut Standing) {
    (standing.tasks[0].status, standing.tasks[0].ready) = (Status::Pending, true);
    let agent = teammate(standing);
    (agent.dismissed, agent.profile.source) = (false, Source::Worker);
}

type Spoil = fn(&mut Standing);

const CASES: &[(&str, Exit, Spoil)] = &[
    ("should be done", Exit::Failed, |_| {}),
    ("should be failed", Exit::Done, |it| it.tasks[0].status = Status::Failed),
    ("should be failed", Exit::Done, |it| it.claiming_has_stopped = true),
    ("should be blocked", Exit::Done, |it| it.tasks[0].status = Status::Pending),
    ("should be blocked", Exit::Done, |it| it.has_questions = true),
    ("a task is in the queue", Exit::Done, |it| it.tasks[0].queue_place = Some(1)),
    ("leaving", Exit::Done, |it| it.loose_ends.push("a request".into())),
    ("is working", Exit::Done, |it| teammate(it).state = State::Working),
    ("is waiting", Exit::Done, |it| teammate(it).state = State::Waiting),
    ("a task is still held", Exit::Done, |it| it.tasks[0].status = Status::InProgress),
    ("could take a task", Exit::Blocked, leave_a_task_ready),
];

#[test]
fn a_wrong_or_early_exit_is_noticed() {
    let record = world::simulate(0).unwrap();
    let (tasks, agents) = (record.tasks, record.agents.into_iter().map(|story| story.agent).collect());
    let (has_questions, claiming_has_stopped, loose_ends) = Default::default();
    let finished = Standing { tasks, agents, has_questions, claiming_has_stopped, loose_ends };
    finished.judge(&Ending::new(Exit::Done, "")).unwrap();
    for (complaint, exit, spoil) in CASES {
        let mut standing = finished.clone();
        spoil(&mut standing);
        let why = standing.judge(&Ending::new(*exit, "")).expect_err(complaint).to_string();
        assert!(why.contains(complaint), "`{complaint}` was expected, not: {why}");
    }
}

#[test]
fn only_what_was_done_to_a_host_excuses_its_end() {
    let record = world::simulate(0).unwrap();
    let [lead, other] = [0, 1].map(|place| record.agents[place].agent.id);
    let asked = |agent, life, mishap| Asked { agent, life, mishap, is_compaction: false, ..record.asked[0].clone() };
    let (outage, refusal) = (Some(Mishap::Overload), Some(Mishap::Refusal));
    for (asked, is_excused) in [
        (vec![], false),
        (vec![asked(other, 1, outage), asked(lead, 1, None)], true),
        (vec![asked(other, 1, outage), asked(other, 1, None)], false),
        (vec![asked(other, 0, outage)], false),
        (vec![asked(other, 1, refusal)], false),
        (vec![asked(lead, 0, refusal)], true),
        (vec![asked(lead, 0, refusal), asked(lead, 1, Some(Mishap::Lazy))], false),
    ] {
        let provocation = Provocation { was_asked_to_stop: false, asked: &asked, life: 1, lead };
        let excused = [Exit::Failed, Exit::Stopped, Exit::Done].map(|exit| provocation.explains(exit));
        assert_eq!(excused, [is_excused, false, false]);
    }
    assert!(Provocation { was_asked_to_stop: true, asked: &[], life: 1, lead }.explains(Exit::Stopped));
}
