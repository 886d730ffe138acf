//! The tools of MCP servers.

use std::rc::Rc;

use keepon_agent::{Answer, Invocation, Tool, ToolError};
use keepon_mcp::{McpTool, Servers};
use keepon_model::ToolSpec;
use keepon_store::{Output, refuse};

pub fn mcp_tools(servers: &Rc<Servers>) -> Vec<Rc<dyn Tool>> {
    (0..servers.tools().len()).map(|place| Rc::new(Mcp { servers: Rc::clone(servers), place }) as _).collect()
}

struct Mcp {
    servers: Rc<Servers>,
    place: usize,
}

impl Mcp {
    fn tool(&self) -> &McpTool {
        &self.servers.tools()[self.place]
    }
}

#[async_trait::async_trait(?Send)]
impl Tool for Mcp {
    fn spec(&self) -> ToolSpec {
        self.tool().spec.clone()
    }

    fn has_a_foreign_schema(&self) -> bool {
        true
    }

    fn reads_only(&self) -> bool {
        self.tool().read_only
    }

    fn full_name(&self) -> Option<String> {
        Some(format!("mcp__{}__{}", self.tool().server, self.tool().original_name))
    }

    async fn run(&self, call: Invocation<'_>) -> Result<Answer, ToolError> {
        if call.pending.noted("sent")? == Some(true) {
            refuse!(
                "Interrupted by a crash or a restart: the call was sent, and its outcome is unknown. It was not sent again, so check what it did before you repeat it."
            );
        }
        call.store.write(|tx| tx.note_call(call.pending.id, "sent", &true))?;
        let keepon_mcp::Output { text, images, is_error } =
            self.servers.call(&self.tool().spec.name, call.input.clone()).await;
        Ok(Answer::Output(Output { text, images, is_error, diff: None }))
    }
}
