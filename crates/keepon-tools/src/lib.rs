//! The shell, file, web, skill and MCP tools, and what stands around every tool: permissions, sandbox and hooks.

mod files;
mod hooks;
mod jobs;
mod knowledge;
mod mcp;
mod permission;
mod sandbox;
mod search;
mod shell;
mod site;
mod subagent;
mod todo;
mod toolbox;
mod web;

use std::rc::Rc;

use keepon_agent::Tool;

pub use hooks::HookRun;
pub use jobs::{Finished, Jobs};
pub use permission::PLAN_APPROVED;
pub use site::{Desk, Folders, Site, SiteError};
pub use subagent::role_profile;
pub use todo::todo_list;
pub use toolbox::Toolbox;

/// The tools that need no team, in the order in which a model is offered them.
pub fn tools(site: &Rc<Site>) -> Vec<Rc<dyn Tool>> {
    let site = || Rc::clone(site);
    vec![
        Rc::new(shell::Bash(site())),
        Rc::new(shell::JobOutput),
        Rc::new(shell::KillJob(site())),
        Rc::new(files::ReadFile(site())),
        Rc::new(files::WriteFile(site())),
        Rc::new(files::EditFile(site())),
        Rc::new(search::Glob(site())),
        Rc::new(search::Grep(site())),
        Rc::new(todo::TodoWrite),
        Rc::new(subagent::Subagent(site())),
        Rc::new(web::WebFetch(site())),
        Rc::new(knowledge::LoadSkill(site())),
        Rc::new(knowledge::Remember(site())),
    ]
}

pub use mcp::mcp_tools;

/// Runs work that waits for the disk off the thread that all agents share.
pub async fn off_thread<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    match tokio::task::spawn_blocking(work).await {
        Ok(value) => value,
        Err(error) => std::panic::resume_unwind(error.try_into_panic().unwrap_or_else(|cancelled| Box::new(cancelled))),
    }
}
