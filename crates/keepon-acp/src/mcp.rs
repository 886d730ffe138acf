//! The client's MCP servers, as the entries of `.mcp.json` that mean the same.

use agent_client_protocol_schema::v1::{Error, McpServer};
use serde_json::{Map, Value, json};

use crate::error::invalid;

/// One of a kind that keepon does not have is kept, so that it is named like any entry that cannot be used.
pub fn entries(servers: Vec<McpServer>) -> Result<Map<String, Value>, Error> {
    let mut entries = Map::new();
    for server in servers {
        let (name, entry) = match server {
            McpServer::Stdio(server) => {
                let env: Value = server.env.into_iter().map(|pair| (pair.name, pair.value)).collect();
                (server.name, json!({"command": server.command.to_string_lossy(), "args": server.args, "env": env}))
            }
            McpServer::Http(server) => {
                let headers: Value = server.headers.into_iter().map(|pair| (pair.name, pair.value)).collect();
                (server.name, json!({"type": "http", "url": server.url, "headers": headers}))
            }
            McpServer::Sse(server) => (server.name, json!({"type": "sse"})),
            _ => return Err(invalid("an MCP server must be reached over stdio or HTTP")),
        };
        if entries.insert(name.clone(), entry).is_some() {
            return Err(invalid(format!("two MCP servers are named {name:?}; rename one")));
        }
    }
    Ok(entries)
}
