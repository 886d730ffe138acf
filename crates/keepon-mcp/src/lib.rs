//! The MCP client: one set of servers, shared by all agents of a host.

mod config;
mod connection;
mod http;
mod names;
mod output;
mod process;
mod schema;
mod secrets;
mod server;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::path::Path;

use futures_util::future::join_all;
use keepon_model::ToolSpec;
use process::Surroundings;
use rmcp::model::Tool;
use serde_json::Value;
use server::Server;

pub use config::{ServerConfig, configure};
pub use output::Output;
pub use schema::acceptable as acceptable_schema;
pub use server::{ServerStatus, State};

/// Every request to the model carries every description, and generated ones can run to many pages.
const MAX_DESCRIPTION_CHARS: usize = 4_000;
const MAX_INSTRUCTIONS: usize = 8_000;

/// A server's tool, as the model is offered it.
#[derive(Clone, Debug)]
pub struct McpTool {
    pub spec: ToolSpec,
    /// What the server says of the tool; nothing checks it.
    pub read_only: bool,
    pub server: String,
    pub original_name: String,
}

/// What a server says on how to use these tools of its own.
#[derive(Clone, Debug)]
pub struct Instructions {
    pub server: String,
    pub tools: Vec<String>,
    pub text: String,
}

/// Dropping this ends the servers too, with less patience than [`Servers::shutdown`].
#[derive(Default)]
pub struct Servers {
    servers: Vec<Server>,
    tools: Vec<McpTool>,
}

impl Servers {
    /// Starts all servers at once. Returns a line for each one that failed.
    ///
    /// Servers do not inherit `hidden_variables`, though an entry's own `env` can set one.
    pub async fn start(configs: Vec<ServerConfig>, cwd: &Path, hidden_variables: &[String]) -> (Self, Vec<String>) {
        let surroundings = Surroundings { cwd: cwd.to_owned(), hidden_variables: hidden_variables.to_vec() };
        let servers: Vec<_> = configs.into_iter().map(|config| Server::new(config, surroundings.clone())).collect();
        let mut failures = Vec::new();
        // Sorted, so that the prompt cache does not depend on the order in which a server lists its tools.
        let mut listed = BTreeMap::new();
        for (server, started) in servers.iter().zip(join_all(servers.iter().map(Server::start)).await) {
            match started {
                Ok(tools) => listed.extend(tools.into_iter().map(|tool| ((server.name(), tool.name.clone()), tool))),
                Err(line) => failures.push(line),
            }
        }
        let pairs: Vec<_> = listed.keys().map(|(server, tool)| (*server, tool.as_ref())).collect();
        let named = names::assign(&pairs).into_iter().zip(&listed);
        let tools = named.map(|(name, ((server, _), tool))| offer(name, server, tool)).collect();
        (Self { servers, tools }, failures)
    }

    /// The tools that the servers listed when they first started.
    pub fn tools(&self) -> &[McpTool] {
        &self.tools
    }

    /// The advice of each server that gives some and has tools.
    pub fn instructions(&self) -> Vec<Instructions> {
        let of = |server: &Server| {
            let tools: Vec<_> = self
                .tools
                .iter()
                .filter(|tool| tool.server == server.name())
                .map(|tool| tool.spec.name.clone())
                .collect();
            let text = server.instructions().filter(|text| !text.trim().is_empty() && !tools.is_empty())?;
            Some(Instructions {
                server: server.name().into(),
                tools,
                text: keepon_text::shorten(text.trim(), MAX_INSTRUCTIONS),
            })
        };
        self.servers.iter().filter_map(of).collect()
    }

    /// Calls a tool by the name in its spec. Dropping the future tells the server to cancel the call.
    pub async fn call(&self, name: &str, input: Value) -> Output {
        let tool = self.tools.iter().find(|tool| tool.spec.name == name);
        let server = tool.and_then(|tool| self.servers.iter().find(|server| server.name() == tool.server));
        let (Some(tool), Some(server)) = (tool, server) else {
            return Output::error(format!("No MCP server offers {name} now. Its server may have failed to start."));
        };
        match input {
            Value::Object(arguments) => server.call(&tool.original_name, arguments).await,
            _ => Output::error(format!("The arguments of {name} must be a JSON object.")),
        }
    }

    pub fn status(&self) -> Vec<ServerStatus> {
        let status = |server: &Server| {
            let tools = self.tools.iter().filter(|tool| tool.server == server.name());
            server.status(tools.map(|tool| tool.spec.name.clone()).collect())
        };
        self.servers.iter().map(status).collect()
    }

    /// Ends all servers at once: closes their input, then signals their process groups.
    pub async fn shutdown(&self) {
        join_all(self.servers.iter().map(Server::shutdown)).await;
    }
}

fn offer(name: String, server: &str, tool: &Tool) -> McpTool {
    let description = tool.description.as_deref().or(tool.title.as_deref()).unwrap_or(&tool.name);
    let description = description.chars().take(MAX_DESCRIPTION_CHARS).collect();
    McpTool {
        spec: ToolSpec { name, description, schema: schema::acceptable(&tool.input_schema) },
        read_only: tool.annotations.as_ref().is_some_and(|notes| notes.read_only_hint == Some(true)),
        server: server.to_owned(),
        original_name: tool.name.to_string(),
    }
}
