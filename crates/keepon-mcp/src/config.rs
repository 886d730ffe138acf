//! Reads `mcpServers` entries in Claude Code's format.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fmt;
use std::path::PathBuf;
use std::time::Duration;

use reqwest::Url;
use reqwest::header::{HeaderName, HeaderValue};
use serde_json::{Map, Value};

use crate::secrets::Secrets;

const DEFAULT_CALL_TIMEOUT: Duration = Duration::from_secs(600);

#[derive(Clone)]
pub struct ServerConfig {
    pub name: String,
    pub(crate) transport: Transport,
    pub(crate) call_timeout: Duration,
    pub(crate) secrets: Secrets,
}

#[derive(Clone)]
pub enum Transport {
    Stdio(Program),
    Http { url: Url, headers: HashMap<HeaderName, HeaderValue> },
}

#[derive(Clone)]
pub struct Program {
    pub command: String,
    pub args: Vec<String>,
    pub env: Vec<(String, String)>,
}

impl ServerConfig {
    /// Its program gets these too, where its own `env` has no other value.
    pub fn with_variables(mut self, variables: &BTreeMap<String, String>) -> Self {
        if let Transport::Stdio(program) = &mut self.transport {
            program.env.splice(..0, variables.clone());
        }
        self
    }
}

/// Leaves out all that may hold a secret.
impl fmt::Debug for ServerConfig {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ServerConfig").field("name", &self.name).finish_non_exhaustive()
    }
}

/// No variant holds a value from the entry, which is why entries are not read with serde: its errors quote them.
#[derive(Debug, thiserror::Error)]
enum Broken {
    #[error("the entry must be an object with `command`, or with `type` and `url`")]
    NotAnObject,
    #[error("`{0}` must be {1}")]
    Field(&'static str, &'static str),
    #[error("it has a `url` but no `type`; add \"type\": \"http\"")]
    UrlWithoutType,
    #[error("the header {0:?} has a character that HTTP does not allow in its name or value")]
    Header(String),
}

/// Reads each file's `mcpServers` object, lowest precedence first; a later entry replaces an earlier one whole.
/// Returns the servers, and at most one warning for each entry.
pub fn configure(
    layers: &[(PathBuf, Value)],
    env: &dyn Fn(&str) -> Option<String>,
) -> (Vec<ServerConfig>, Vec<String>) {
    let (mut configs, mut warnings) = (Vec::new(), Vec::new());
    let mut entries = BTreeMap::new();
    for (path, layer) in layers {
        match layer {
            Value::Object(servers) => entries.extend(servers.iter().map(|(name, entry)| (name, (path, entry)))),
            Value::Null => {}
            _ => warnings.push(format!("{}: `mcpServers` must be an object of servers by name", path.display())),
        }
    }
    for (name, (path, entry)) in entries {
        let mut reader = Reader { env, secrets: Secrets::default(), unset: BTreeSet::new() };
        let mut problems = Vec::new();
        match reader.entry(name, entry) {
            Ok(config) => configs.push(config),
            Err(broken) => problems.push(format!("is left out: {broken}")),
        }
        if !reader.unset.is_empty() {
            let unset = Vec::from_iter(reader.unset).join(", ");
            problems.push(format!("uses {unset}, which is not set; set it, or write ${{NAME:-default}}"));
        }
        if !problems.is_empty() {
            warnings.push(format!("{}: MCP server {name:?} {}", path.display(), problems.join("; it ")));
        }
    }
    (configs, warnings)
}

type Entry = Map<String, Value>;

struct Reader<'a> {
    env: &'a dyn Fn(&str) -> Option<String>,
    secrets: Secrets,
    unset: BTreeSet<String>,
}

impl Reader<'_> {
    fn entry(&mut self, name: &str, entry: &Value) -> Result<ServerConfig, Broken> {
        let entry = entry.as_object().ok_or(Broken::NotAnObject)?;
        let kind = field(entry, "type").map(|kind| kind.as_str().unwrap_or_default().to_ascii_lowercase());
        let transport = match kind.as_deref() {
            None if field(entry, "url").is_some() => return Err(Broken::UrlWithoutType),
            None | Some("stdio") => self.stdio(entry)?,
            Some("http" | "streamable-http") => self.http(entry)?,
            Some(_) => {
                return Err(Broken::Field("type", "\"stdio\" or \"http\" (\"sse\" and \"ws\" are not supported)"));
            }
        };
        let call_timeout = match field(entry, "timeout").map(Value::as_u64) {
            None => DEFAULT_CALL_TIMEOUT,
            Some(Some(milliseconds @ 1..)) => Duration::from_millis(milliseconds),
            Some(_) => return Err(Broken::Field("timeout", "a whole number of milliseconds, above 0")),
        };
        Ok(ServerConfig { name: name.to_owned(), transport, call_timeout, secrets: self.secrets.clone() })
    }

    fn stdio(&mut self, entry: &Entry) -> Result<Transport, Broken> {
        let command = entry.get("command").and_then(Value::as_str).map(|command| self.expand(command));
        let command = command.filter(|command| !command.is_empty());
        let command = command.ok_or(Broken::Field("command", "the name or path of a program"))?;
        let args = match field(entry, "args") {
            None => Some(Vec::new()),
            Some(args) => args.as_array().and_then(|args| args.iter().map(|arg| self.text(arg)).collect()),
        };
        let args = args.ok_or(Broken::Field("args", "a list of strings"))?;
        Ok(Transport::Stdio(Program { command, args, env: self.pairs(entry, "env")? }))
    }

    fn http(&mut self, entry: &Entry) -> Result<Transport, Broken> {
        let url = entry.get("url").and_then(Value::as_str).and_then(|url| Url::parse(&self.expand(url)).ok());
        let url = url.filter(|url| matches!(url.scheme(), "http" | "https"));
        let url = url.ok_or(Broken::Field("url", "an http:// or https:// address"))?;
        // HTTP errors quote the URL, where percent-encoding may have changed a secret's spelling.
        self.secrets.add(url.as_str(), "its `url`".to_owned());
        let mut headers = HashMap::new();
        for (name, value) in self.pairs(entry, "headers")? {
            self.secrets.add(&value, format!("<{name}>"));
            let (Ok(header), Ok(mut value)) = (HeaderName::try_from(&name), HeaderValue::try_from(value.trim())) else {
                return Err(Broken::Header(name));
            };
            value.set_sensitive(true);
            headers.insert(header, value);
        }
        Ok(Transport::Http { url, headers })
    }

    fn pairs(&mut self, entry: &Entry, key: &'static str) -> Result<Vec<(String, String)>, Broken> {
        let Some(pairs) = field(entry, key) else { return Ok(Vec::new()) };
        let pair = |(name, value): (&String, &Value)| Some((name.clone(), self.text(value)?));
        let pairs = pairs.as_object().and_then(|pairs| pairs.iter().map(pair).collect());
        pairs.ok_or(Broken::Field(key, "an object whose values are strings"))
    }

    /// People write ports and switches without quotes.
    fn text(&mut self, value: &Value) -> Option<String> {
        match value {
            Value::String(text) => Some(self.expand(text)),
            Value::Number(_) | Value::Bool(_) => Some(value.to_string()),
            _ => None,
        }
    }

    /// Replaces `${NAME}` and `${NAME:-default}`, once: a value is never searched for more of them.
    fn expand(&mut self, mut text: &str) -> String {
        let mut expanded = String::new();
        while let Some((before, rest)) = text.split_once("${")
            && let Some((reference, after)) = rest.split_once('}')
        {
            expanded.push_str(before);
            expanded.push_str(&self.look_up(reference).unwrap_or_else(|| format!("${{{reference}}}")));
            text = after;
        }
        expanded + text
    }

    fn look_up(&mut self, reference: &str) -> Option<String> {
        let (name, default) = reference.split_once(":-").map_or((reference, None), |(name, or)| (name, Some(or)));
        let starts_well = name.starts_with(|c: char| !c.is_ascii_digit());
        if !starts_well || !name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_') {
            return None;
        }
        let value = (self.env)(name).filter(|value| !value.is_empty() || default.is_none());
        match &value {
            Some(value) => self.secrets.add(value.trim(), format!("${{{name}}}")),
            None if default.is_none() => self.unset.extend([format!("${{{name}}}")]),
            None => {}
        }
        value.or(default.map(str::to_owned))
    }
}

fn field<'a>(entry: &'a Entry, key: &str) -> Option<&'a Value> {
    entry.get(key).filter(|value| !value.is_null())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn read(layers: &[Value]) -> (Vec<ServerConfig>, Vec<String>) {
        let layers: Vec<_> = layers.iter().map(|layer| (PathBuf::from(".mcp.json"), layer.clone())).collect();
        configure(&layers, &|name| match name {
            "TOKEN" => Some("hunter2\n${EMPTY}".to_owned()),
            "EMPTY" => Some(String::new()),
            _ => None,
        })
    }

    #[test]
    fn variables_expand_once() {
        for (arg, expected, warnings) in [
            ("a${TOKEN:-x}é", "ahunter2\n${EMPTY}é", 0),
            ("${NONE:-a:-b}${EMPTY:-c}${EMPTY}", "a:-bc", 0),
            ("${NONE}${OTHER}", "${NONE}${OTHER}", 1),
            ("$TOKEN ${} ${1:-a} ${a[1]} ${", "$TOKEN ${} ${1:-a} ${a[1]} ${", 0),
        ] {
            let (configs, warned) = read(&[json!({"s": {"command": "c", "args": [arg, 80]}})]);
            assert!(matches!(&configs[0].transport, Transport::Stdio(run) if run.args == [expected, "80"]), "{arg}");
            assert_eq!(warned.len(), warnings, "{warned:?}");
        }
    }

    #[test]
    fn a_broken_entry_is_one_warning_without_secrets() {
        for (entry, cause) in [
            (json!("hunter2"), "must be an object"),
            (json!({}), "`command`"),
            (json!({"command": "c", "args": "hunter2"}), "`args`"),
            (json!({"command": "c", "env": ["${TOKEN}"]}), "`env`"),
            (json!({"command": "c", "timeout": 0}), "`timeout`"),
            (json!({"url": "http://localhost"}), "no `type`"),
            (json!({"type": "sse", "url": "http://localhost"}), "not supported"),
            (json!({"type": "http", "url": "${TOKEN}"}), "`url`"),
            (json!({"type": "http", "url": "${NONE}/mcp"}), "${NONE}, which is not set"),
            (json!({"type": "HTTP", "url": "http://localhost", "headers": {"Key": "${TOKEN}"}}), "\"Key\""),
        ] {
            let (configs, warnings) = read(&[json!({"bad": entry, "good": {"command": "c"}})]);
            let [warning] = &warnings[..] else { panic!("{warnings:?}") };
            assert!(
                warning.contains("\"bad\"") && warning.contains(cause) && !warning.contains("hunter2"),
                "{warning}"
            );
            assert_eq!(configs.len(), 1);
        }
    }

    #[test]
    fn a_later_entry_replaces_an_earlier_one_whole() {
        let (configs, warnings) = read(&[json!({"s": {"timeout": 5}}), json!([]), json!({"s": {"command": "c"}})]);
        assert_eq!((configs.len(), configs[0].call_timeout, warnings.len()), (1, DEFAULT_CALL_TIMEOUT, 1));
    }
}
