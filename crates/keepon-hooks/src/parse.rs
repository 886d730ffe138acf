//! Reading the `hooks` object of settings files.

use std::path::{Path, PathBuf};
use std::time::Duration;

use serde_json::Value;

use crate::hooks::{Group, Matcher};
use crate::{Event, Hook, Hooks};

/// A longer timeout means no limit in practice, and is shortened so that adding it to a time cannot overflow.
const MAX_TIMEOUT_S: f64 = 365.0 * 86_400.0;

/// A setting in the wrong shape. It is an error, since passing over a hook could open what it was meant to shut.
#[derive(Debug, thiserror::Error)]
#[error("{}: `{key}` must be {expected}", file.display())]
pub struct Error {
    pub file: PathBuf,
    pub key: String,
    pub expected: String,
}

impl Hooks {
    /// Reads each file's `hooks` object. The warnings name events and types of hook that are not supported.
    pub fn parse(files: &[(PathBuf, Value)]) -> Result<(Self, Vec<String>), Error> {
        let (mut groups, mut warnings) = (Vec::new(), Vec::new());
        for (file, value) in files.iter().filter(|(_, value)| !value.is_null()) {
            let root = Node { file, key: "hooks".to_owned(), value };
            for name in value.as_object().ok_or_else(|| root.wrong("an object with a key for each event"))?.keys() {
                let node = root.get(name);
                let Some(event) = Event::ALL.into_iter().find(|event| event.to_string().eq_ignore_ascii_case(name))
                else {
                    warnings.push(node.skipped("this event is not supported"));
                    continue;
                };
                for node in node.items(r#"a list such as [{"matcher": "Bash", "hooks": […]}]"#)? {
                    groups.push(group(&node, event, &mut warnings)?);
                }
            }
        }
        Ok((Self { groups }, warnings))
    }

    /// Adds the hooks of a plugin, which get its `variables`, or of a `role`. Broken ones earn a warning.
    pub fn extend(
        &mut self,
        file: &Path,
        hooks: &Value,
        variables: &[(String, String)],
        role: Option<&str>,
    ) -> Vec<String> {
        let (more, warnings) = Self::parse(&[(file.to_owned(), hooks.clone())])
            .unwrap_or_else(|error| (Self::default(), vec![format!("{error}, so none of that file's hooks will run")]));
        for mut group in more.groups {
            group.role = role.map(str::to_owned);
            group.hooks.iter_mut().for_each(|hook| hook.variables = variables.to_vec());
            if role.is_some() && group.event == Event::Stop {
                group.event = Event::SubagentStop;
            }
            self.groups.push(group);
        }
        warnings
    }
}

fn group(node: &Node, event: Event, warnings: &mut Vec<String>) -> Result<Group, Error> {
    let matcher = node.get("matcher");
    let text = matcher.text()?.filter(|_| event.has_subject()).unwrap_or_default();
    let matcher = Matcher::new(text).map_err(|error| {
        let cause = error.to_string().lines().last().unwrap_or_default().to_owned();
        matcher.wrong(&format!("names such as Edit|Write, or a regular expression ({cause})"))
    })?;
    let mut hooks = Vec::new();
    for node in node.get("hooks").items(r#"a list such as [{"type": "command", "command": "…"}]"#)? {
        match node.get("type").text()? {
            Some(kind) if !kind.eq_ignore_ascii_case("command") => {
                warnings.push(node.skipped(&format!("its type is {kind:?}, and only \"command\" is supported")));
            }
            _ if node.value["shell"] == "powershell" => warnings.push(node.skipped("PowerShell is not supported")),
            _ => hooks.push(hook(&node, event)?),
        }
    }
    Ok(Group { event, matcher, hooks, role: None })
}

fn hook(node: &Node, event: Event) -> Result<Hook, Error> {
    let default = if event == Event::UserPromptSubmit { 30.0 } else { 600.0 };
    let seconds = |value: &Value| value.as_f64().filter(|&seconds| seconds > 0.0);
    let timeout = node.get("timeout").optional(seconds, "a number of seconds above 0")?.unwrap_or(default);
    let flag = |key| node.get(key).optional(Value::as_bool, "true or false");
    let blocks = |value: &Value| match value.as_str()?.to_ascii_lowercase().as_str() {
        "block" => Some(true),
        "continue" => Some(false),
        _ => None,
    };
    let blocks = node.get("onFailure").optional(blocks, r#""block" or "continue""#)?;
    Ok(Hook {
        argv: argv(node)?,
        timeout: Duration::from_secs_f64(timeout.min(MAX_TIMEOUT_S)),
        condition: node.get("if").text()?.map(str::to_owned),
        background: flag("async")? == Some(true) || flag("asyncRewake")? == Some(true),
        // Where failing would only send an agent back to work, it could never end.
        must_succeed: blocks == Some(true)
            && !matches!(event, Event::Stop | Event::SubagentStop | Event::TaskCompleted),
        is_exec: !node.value["args"].is_null(),
        variables: Vec::new(),
    })
}

fn argv(node: &Node) -> Result<Vec<String>, Error> {
    let command = node.get("command");
    let command = command.text()?.filter(|text| !text.trim().is_empty()).ok_or_else(|| command.wrong("a command"))?;
    let texts = |value: &Value| value.as_array()?.iter().map(|item| item.as_str().map(str::to_owned)).collect();
    let arguments: Option<Vec<String>> = node.get("args").optional(texts, "a list of strings")?;
    Ok(match arguments {
        Some(arguments) => [command.to_owned()].into_iter().chain(arguments).collect(),
        None => ["sh", "-c", command].map(str::to_owned).into(),
    })
}

/// A value that knows where it stands, for messages.
struct Node<'a> {
    file: &'a Path,
    key: String,
    value: &'a Value,
}

impl<'a> Node<'a> {
    fn get(&self, key: &str) -> Self {
        Self { file: self.file, key: format!("{}.{}", self.key, key.escape_debug()), value: &self.value[key] }
    }

    fn items(&self, expected: &str) -> Result<Vec<Self>, Error> {
        let items = self.value.as_array().ok_or_else(|| self.wrong(expected))?.iter().enumerate();
        Ok(items.map(|(index, value)| Self { file: self.file, key: format!("{}[{index}]", self.key), value }).collect())
    }

    fn optional<T>(&self, read: impl Fn(&'a Value) -> Option<T>, expected: &str) -> Result<Option<T>, Error> {
        if self.value.is_null() { Ok(None) } else { read(self.value).map(Some).ok_or_else(|| self.wrong(expected)) }
    }

    fn text(&self) -> Result<Option<&'a str>, Error> {
        self.optional(Value::as_str, "a string")
    }

    fn wrong(&self, expected: &str) -> Error {
        Error { file: self.file.to_owned(), key: self.key.clone(), expected: expected.to_owned() }
    }

    fn skipped(&self, reason: &str) -> String {
        format!("{}: `{}` will not run: {reason}", self.file.display(), self.key)
    }
}
