//! The shell, file, web, skill and MCP tools, and what stands around every tool: permissions and hooks.

mod authorship;
mod files;
mod hooks;
mod knowledge;
mod mcp;
mod models;
mod permission;
mod recorder;
mod roles;
mod search;
mod shell;
mod subagent;
mod todo;
mod toolbox;
mod web;

use std::rc::Rc;

use keepon_agent::Tool;
use keepon_commands::Commands;

pub use hooks::{HookRun, HookRunner};
pub use mcp::mcp_tools;
pub use models::{ModelError, Models};
pub use permission::{PLAN_APPROVED, Permissions};
pub use recorder::Recorder;
pub use roles::Roles;
pub use todo::todo_list;
pub use toolbox::Toolbox;

/// The tools that need no team, in the order in which a model is offered them.
pub fn tools(commands: &Rc<Commands>, permissions: &Rc<Permissions>, roles: &Rc<Roles>) -> Vec<Rc<dyn Tool>> {
    let (commands, permissions) = (|| Rc::clone(commands), || Rc::clone(permissions));
    vec![
        Rc::new(shell::Bash(commands())),
        Rc::new(shell::JobOutput),
        Rc::new(shell::KillJob(commands())),
        Rc::new(files::ReadFile(commands())),
        Rc::new(files::WriteFile(commands())),
        Rc::new(files::EditFile(commands())),
        Rc::new(search::Glob(permissions())),
        Rc::new(search::Grep(permissions())),
        Rc::new(todo::TodoWrite),
        Rc::new(subagent::Subagent(Rc::clone(roles))),
        Rc::new(web::WebFetch(permissions())),
        Rc::new(knowledge::LoadSkill(Rc::clone(&roles.library))),
        Rc::new(knowledge::Remember(commands().folders.notes())),
    ]
}
