//! The tools of the board and the team, each list in the order in which a model is offered them.

pub(crate) mod arguments;
mod board;
mod complete;
mod mail;
mod members;
mod plan;
mod review;

use std::rc::Rc;

use keepon_agent::Tool;

use crate::team::Team;

pub fn board_tools(team: &Rc<Team>) -> Vec<Rc<dyn Tool>> {
    let team = || Rc::clone(team);
    vec![
        Rc::new(board::CreateTasks(team())),
        Rc::new(board::ListTasks),
        Rc::new(board::GetTask),
        Rc::new(board::ClaimTask(team())),
        Rc::new(complete::CompleteTask(team())),
        Rc::new(board::UpdateTask(team())),
    ]
}

pub fn team_tools(team: &Rc<Team>) -> Vec<Rc<dyn Tool>> {
    let team = || Rc::clone(team);
    vec![
        Rc::new(members::SpawnTeammate(team())),
        Rc::new(members::ListTeammates),
        Rc::new(members::RequestShutdown(team())),
        Rc::new(mail::SendMessage(team())),
        Rc::new(plan::SubmitPlan),
        Rc::new(plan::ReviewPlan),
        Rc::new(review::SubmitReview),
    ]
}
