//! A task is refused for the flaw that it was given, or for a conflict with its partner, and for nothing else.

use std::collections::HashSet;

use keepon_model::{Call, ToolResult};

use super::work::{Flaw, TEAM_CHECK, flaw, own_test, shared_file, task_id};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Refusal {
    For(Flaw),
    Conflict,
}

/// `None` for one that nothing in the soak could have earned.
fn read(task: usize, text: &str) -> Option<Refusal> {
    let failed_check = text.split_once("The check `").and_then(|(_, rest)| rest.split_once("` failed"));
    match failed_check {
        Some((TEAM_CHECK, _)) => Some(Refusal::For(Flaw::Litter)),
        Some((command, _)) => command.contains(&own_test(task)).then_some(Refusal::For(Flaw::WrongContent)),
        None if text.contains("A reviewer rejected it") => Some(Refusal::For(Flaw::Draft)),
        None => text.contains("It conflicts with").then_some(Refusal::Conflict),
    }
}

/// The first refusal makes the model mend all, so a conflict can hide a flaw that only a check would find.
fn is_planted(task: usize, refusals: &[Refusal]) -> bool {
    let (before, may_hide) = match refusals {
        [before @ .., Refusal::Conflict] if shared_file(task).is_some() => (before, flaw(task) != Some(Flaw::Draft)),
        all => (all, false),
    };
    before == flaw(task).map(Refusal::For).as_slice() || before.is_empty() && may_hide
}

/// `completions` are all calls of `complete_task`, each teammate's in their order.
pub fn only_those_planted(tasks: usize, completions: &[&(Call, ToolResult)]) {
    let (mut all, mut contested) = (Vec::new(), HashSet::new());
    for task in 0..tasks {
        let own = completions.iter().filter(|(call, result)| result.is_error && call.input["id"] == task_id(task));
        let texts: Vec<_> = own.map(|(_, result)| &result.text).collect();
        let refusals: Option<Vec<_>> = texts.iter().map(|text| read(task, text)).collect();
        let Some(refusals) = refusals.filter(|refusals| is_planted(task, refusals)) else {
            panic!("task t{task} has the flaw {:?}, and its refusals were {texts:#?}", flaw(task));
        };
        if refusals.contains(&Refusal::Conflict) {
            assert!(
                contested.insert(shared_file(task)),
                "task t{task} and its partner were both refused for a conflict"
            );
        }
        all.extend(refusals);
    }
    let count = |wanted| all.iter().filter(|&&refusal| refusal == wanted).count();
    let [own, team, rejections] = [Flaw::WrongContent, Flaw::Litter, Flaw::Draft].map(Refusal::For).map(count);
    println!(
        "{} conflicts, {} failed checks and {rejections} rejections, each of them planted",
        count(Refusal::Conflict),
        own + team
    );
    assert!(own > 0 && team > 0 && rejections > 0, "a kind of flaw was never refused");
}
