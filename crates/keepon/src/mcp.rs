//! `keepon mcp list`.

use keepon_host::Place;
use keepon_mcp::{Servers, State};
use keepon_text::{brief, count};

use crate::cli::Format;
use crate::failure::Failure;
use crate::out;

/// Status 1 says that a server failed to start.
pub fn list(place: &Place, trust: bool, format: Format) -> Result<u8, Failure> {
    let loaded = place.settings(&place.store()?, trust)?;
    let (configs, warnings) = place.mcp_servers(&loaded);
    loaded.warnings.iter().chain(&warnings).for_each(out::note);
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let all = runtime.block_on(async {
        let (servers, failures) = Servers::start(configs, &place.project.root, &loaded.settings.key_variables()).await;
        failures.iter().for_each(out::note);
        let all = servers.status();
        servers.shutdown().await;
        all
    });
    if format.json {
        out::json(&all)?;
    } else if all.is_empty() && !loaded.gated.trusted {
        out::say("No MCP server is in use. Those of this project need `keepon trust`.")?;
    } else if all.is_empty() {
        out::say("No MCP server is in use. Name some in the project's .mcp.json.")?;
    } else {
        out::lines(all.iter().map(|server| {
            let tools: String = server.tools.iter().map(|tool| format!("\n  {tool}")).collect();
            let count = count(server.tools.len(), "tool");
            format!("{} ({}): {}, {count}{tools}", brief(&server.name, 80), server.transport, server.state)
        }))?;
    }
    Ok(all.iter().any(|server| server.state != State::Connected).into())
}
