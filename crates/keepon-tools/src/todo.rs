//! `todo_write`: one agent's own list, which a compaction restates.

use keepon_agent::{Answer, Invocation, Tool, ToolError, spec};
use keepon_model::ToolSpec;
use keepon_store::{AgentId, Db, Result, Status};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

const KEY: &str = "todos";

#[derive(Deserialize, JsonSchema)]
struct Args {
    todos: Vec<Todo>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
struct Todo {
    content: String,
    #[schemars(!default, with = "String", extend("enum" = ["pending", "in_progress", "completed"]))]
    #[serde(default)]
    status: Status,
}

/// The agent's list, a line for each item.
pub fn todo_list(db: &Db, agent: AgentId) -> Result<Vec<String>> {
    let todos: Vec<Todo> = db.fact(agent, KEY)?.unwrap_or_default();
    Ok(todos.iter().map(|todo| format!("[{}] {}", todo.status, todo.content)).collect())
}

pub struct TodoWrite;

#[async_trait::async_trait(?Send)]
impl Tool for TodoWrite {
    fn spec(&self) -> ToolSpec {
        let description =
            "Replace your own todo list. Use it for work of several steps, and keep it current: the person sees it.";
        spec::<Args>("todo_write", description)
    }

    fn reads_only(&self) -> bool {
        true
    }

    async fn run(&self, call: Invocation<'_>) -> Result<Answer, ToolError> {
        let Args { todos } = call.args()?;
        let done = todos.iter().filter(|todo| todo.status == Status::Completed).count();
        call.commit(|tx| {
            tx.set_fact(call.agent.id, KEY, &todos)?;
            Ok(format!("The list is saved: {done} of {} completed.", todos.len()))
        })
    }
}
