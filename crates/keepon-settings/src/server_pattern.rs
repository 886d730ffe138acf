//! How Claude Code's lists name an MCP server.

use serde::Deserialize;
use serde_json::Value;

/// An entry of `allowedMcpServers` or `deniedMcpServers`.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase", expecting = "an object")]
pub(crate) struct Pattern {
    server_name: Option<String>,
    server_command: Option<Vec<String>>,
    server_url: Option<String>,
}

impl Pattern {
    pub fn matches(&self, name: &str, server: &Value) -> bool {
        let words = [&server["command"]].into_iter().chain(server["args"].as_array().into_iter().flatten());
        let url = self.server_url.as_ref().zip(server["url"].as_str());
        self.server_name.as_ref().is_some_and(|own| is_same(own, name))
            || self.server_command.as_ref().is_some_and(|command| words.eq(command))
            || url.is_some_and(|(pattern, url)| wildmatch::WildMatch::new_case_insensitive(pattern).matches(url))
    }
}

/// Claude Code's lists have `plugin:a:b` for the server whose tools begin with `plugin_a_b`.
pub(crate) fn is_same(listed: &str, name: &str) -> bool {
    listed == name || listed.replace(':', "_") == name
}
