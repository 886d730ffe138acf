//! How a tool's call and its result look to a client.

use std::path::{Path, PathBuf};

use agent_client_protocol_schema::v1::{
    Diff, Plan, PlanEntry, PlanEntryPriority, PlanEntryStatus, ToolCall, ToolCallContent, ToolCallId, ToolCallLocation,
    ToolCallStatus, ToolCallUpdate, ToolCallUpdateFields, ToolKind,
};
use keepon_store::Status;
use serde_json::Value;

use crate::diff;

const TITLE_CHARS: usize = 200;

pub struct Call {
    /// A provider's ids can come again after a compaction, so this one is made of the event's.
    pub id: ToolCallId,
    pub name: String,
    pub input: Value,
}

impl Call {
    pub fn new(event: i64, name: String, input: &Value) -> Self {
        Self { id: format!("call-{event}").into(), input: keepon_names::respelled(&name, input), name }
    }

    fn text(&self, key: &str) -> Option<&str> {
        self.input[key].as_str()
    }

    pub fn title(&self) -> String {
        let with = |verb: &str, key| self.text(key).map(|text| format!("{verb}{text}"));
        let title = match self.name.as_str() {
            "bash" => with("", "command"),
            "read_file" => with("Read ", "path"),
            "write_file" => with("Write ", "path"),
            "edit_file" => with("Edit ", "path"),
            "glob" => with("Find ", "pattern"),
            "grep" => with("Search for ", "pattern"),
            "web_fetch" => with("Fetch ", "url"),
            "subagent" => with("Subagent: ", "prompt"),
            "todo_write" => Some("Update the plan".into()),
            name => ["name", "id", "to"].iter().find_map(|key| with(&format!("{name} "), key)),
        };
        one_line(title.as_deref().filter(|title| !title.trim().is_empty()).unwrap_or(&self.name))
    }

    fn kind(&self) -> ToolKind {
        match self.name.as_str() {
            "bash" | "kill_job" => ToolKind::Execute,
            "read_file" | "job_output" | "load_skill" => ToolKind::Read,
            "write_file" | "edit_file" => ToolKind::Edit,
            "glob" | "grep" => ToolKind::Search,
            "web_fetch" => ToolKind::Fetch,
            "todo_write" => ToolKind::Think,
            _ => ToolKind::Other,
        }
    }

    /// The file that it reads or writes, if the path says which. `folder` is where its agent works.
    pub fn file(&self, folder: Option<&Path>) -> Option<PathBuf> {
        let path = Path::new(self.text("path").filter(|_| matches!(self.kind(), ToolKind::Read | ToolKind::Edit))?);
        let path = folder.filter(|_| !path.starts_with("~")).map_or_else(|| path.into(), |folder| folder.join(path));
        (path.is_absolute() && path.to_str().is_some()).then(|| path.components().collect())
    }

    pub fn announcement(&self, folder: Option<&Path>) -> ToolCall {
        ToolCall::new(self.id.clone(), self.title())
            .name(self.name.clone())
            .kind(self.kind())
            .locations(Vec::from_iter(self.file(folder).map(ToolCallLocation::new)))
            .raw_input(self.input.clone())
    }

    /// What an edit is about to do. `content` gives the file as it is, if it is there.
    pub fn preview(&self, file: PathBuf, content: impl FnOnce(&Path) -> Option<String>) -> Option<Diff> {
        match self.name.as_str() {
            "write_file" => Some(Diff::new(&file, self.text("content")?).old_text(content(&file))),
            "edit_file" => Some(Diff::new(file, self.text("new_text")?).old_text(self.text("old_text")?.to_owned())),
            _ => None,
        }
    }

    pub fn result(&self, text: &str, is_error: bool, diff: Option<&str>) -> ToolCallUpdate {
        let status = if is_error { ToolCallStatus::Failed } else { ToolCallStatus::Completed };
        let fields = ToolCallUpdateFields::new().status(status);
        let fields = match diff.filter(|diff| !diff.is_empty()).map(|diff| (diff, diff::read(diff))) {
            Some((_, Some(diff::Edit { path, hunks }))) => {
                let places = Vec::from_iter(hunks.iter().map(|hunk| ToolCallLocation::new(path).line(hunk.line)));
                let shown =
                    |hunk: diff::Hunk| Diff::new(path, hunk.new).old_text(Some(hunk.old).filter(|old| !old.is_empty()));
                fields.locations(places).content(Vec::from_iter(hunks.into_iter().map(|hunk| shown(hunk).into())))
            }
            Some((cut, None)) => fields.content(vec![verbatim(text), verbatim(cut)]),
            None => fields.content(vec![verbatim(text)]),
        };
        ToolCallUpdate::new(self.id.clone(), fields)
    }

    /// The todo list, if this call saves one. The protocol knows no item that has failed.
    pub fn plan(&self) -> Option<Plan> {
        let todos = match self.input.get("todos").filter(|_| self.name == "todo_write")? {
            Value::String(text) => serde_json::from_str(text).ok()?,
            list => list.clone(),
        };
        let entry = |todo: &Value| {
            let status = match todo["status"].as_str().and_then(|status| status.parse().ok()) {
                Some(Status::InProgress) => PlanEntryStatus::InProgress,
                Some(Status::Completed) => PlanEntryStatus::Completed,
                _ => PlanEntryStatus::Pending,
            };
            PlanEntry::new(todo["content"].as_str().unwrap_or_default(), PlanEntryPriority::Medium, status)
        };
        Some(Plan::new(todos.as_array()?.iter().map(entry).collect()))
    }
}

pub fn with_status(id: ToolCallId, status: ToolCallStatus) -> ToolCallUpdate {
    ToolCallUpdate::new(id, ToolCallUpdateFields::new().status(status))
}

/// Clients read text as Markdown, which output is not.
pub fn verbatim(text: &str) -> ToolCallContent {
    let longest = text.split(|letter| letter != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest.max(2) + 1);
    format!("{fence}\n{}\n{fence}", text.trim_end()).into()
}

pub fn one_line(text: &str) -> String {
    keepon_text::visible(&keepon_text::clip(text.trim(), TITLE_CHARS).replace(char::is_whitespace, " "))
}
