//! What a hook reads on its standard input.

use std::path::PathBuf;

use keepon_names::claude_tool;
use serde_json::{Value, json};

use crate::Event;

/// What every payload tells. Each method builds the payload of one event.
#[derive(Debug, Clone)]
pub struct Context {
    pub session_id: String,
    pub transcript_path: PathBuf,
    pub cwd: PathBuf,
    /// By our name; payloads have Claude Code's.
    pub permission_mode: String,
}

/// A tool call, in our terms.
#[derive(Debug, Clone, Copy)]
pub struct Call<'a> {
    pub id: &'a str,
    pub name: &'a str,
    pub input: &'a Value,
}

impl Context {
    pub fn pre_tool_use(&self, call: Call) -> Value {
        self.tool_payload(Event::PreToolUse, call)
    }

    pub fn post_tool_use(&self, call: Call, output: &str) -> Value {
        let mut payload = self.tool_payload(Event::PostToolUse, call);
        payload["tool_response"] = match call.name {
            "bash" => json!({"stdout": output, "stderr": "", "interrupted": false}),
            "write_file" | "edit_file" => json!({"filePath": payload["tool_input"]["file_path"], "success": true}),
            _ => output.into(),
        };
        payload
    }

    pub fn post_tool_use_failure(&self, call: Call, error: &str) -> Value {
        let mut payload = self.tool_payload(Event::PostToolUseFailure, call);
        payload["error"] = error.into();
        payload
    }

    pub fn user_prompt_submit(&self, prompt: &str) -> Value {
        self.payload(Event::UserPromptSubmit, json!({"prompt": prompt}))
    }

    /// `source` is `startup`, `resume`, `clear` or `compact`.
    pub fn session_start(&self, source: &str) -> Value {
        self.payload(Event::SessionStart, json!({"source": source}))
    }

    /// `active` tells that the agent is only still at work because such a hook sent it back.
    pub fn stop(&self, active: bool, last_message: &str) -> Value {
        self.payload(Event::Stop, json!({"stop_hook_active": active, "last_assistant_message": last_message}))
    }

    pub fn subagent_stop(&self, active: bool, last_message: &str, agent_id: &str, role: &str) -> Value {
        let fields = json!({
            "stop_hook_active": active, "last_assistant_message": last_message, "agent_id": agent_id, "agent_type": role,
        });
        self.payload(Event::SubagentStop, fields)
    }

    pub fn task_completed(&self, id: &str, subject: &str, description: &str, teammate: &str) -> Value {
        let fields =
            json!({"task_id": id, "task_subject": subject, "task_description": description, "teammate_name": teammate});
        self.payload(Event::TaskCompleted, fields)
    }

    /// `kind` is what matchers match, such as `permission_prompt`.
    pub fn notification(&self, kind: &str, message: &str) -> Value {
        self.payload(Event::Notification, json!({"notification_type": kind, "title": "keepon", "message": message}))
    }

    fn tool_payload(&self, event: Event, call: Call) -> Value {
        let (name, input) = claude_tool(call.name, call.input, &self.cwd);
        self.payload(event, json!({"tool_name": name, "tool_input": input, "tool_use_id": call.id}))
    }

    fn payload(&self, event: Event, mut fields: Value) -> Value {
        fields["hook_event_name"] = event.to_string().into();
        fields["session_id"] = self.session_id.as_str().into();
        fields["transcript_path"] = self.transcript_path.to_string_lossy().into();
        fields["cwd"] = self.cwd.to_string_lossy().into();
        fields["permission_mode"] = match self.permission_mode.as_str() {
            "ask" => "default".into(),
            "bypass" => "bypassPermissions".into(),
            same => same.into(),
        };
        fields
    }
}
