//! One configured server, through all its lives: calls, deadlines and restarts.

use std::cell::{Cell, RefCell};
use std::rc::{Rc, Weak};

use futures_util::future::join_all;
use rmcp::ServiceError;
use rmcp::model::{CallToolRequestParams, Tool};
use serde::Serialize;
use serde_json::{Map, Value, json};
use tokio::sync::Mutex;
use tokio::time::{sleep, timeout};

use crate::Output;
use crate::config::{ServerConfig, Transport};
use crate::connection::{Connection, FAREWELL, explain};
use crate::process::{Ending, Surroundings};

const MAX_CAUSE_CHARS: usize = 600;
const MAX_STDERR_CHARS: usize = 400;
const NOT_REPEATED: &str =
    "The call may have taken effect, and was not repeated. The next call starts the server again.";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum State {
    Connected,
    /// It died or hung; the next call starts it again.
    Disconnected,
    /// The last attempt to start it failed.
    Failed,
    Stopped,
}

impl std::fmt::Display for State {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}

pub struct Server {
    config: ServerConfig,
    surroundings: Surroundings,
    current: RefCell<Option<Rc<Connection>>>,
    /// Connections that were given up on, and live on until their other calls have ended.
    retired: RefCell<Vec<Weak<Connection>>>,
    /// Held during a restart, so that calls which find the server dead start it once.
    starting: Mutex<()>,
    failed: Cell<bool>,
    stopped: Cell<bool>,
}

impl Server {
    pub fn new(config: ServerConfig, surroundings: Surroundings) -> Self {
        Self {
            config,
            surroundings,
            current: RefCell::default(),
            retired: RefCell::default(),
            starting: Mutex::default(),
            failed: Cell::new(false),
            stopped: Cell::new(false),
        }
    }

    pub fn name(&self) -> &str {
        &self.config.name
    }

    /// How to use the server, in its own words.
    pub fn instructions(&self) -> Option<String> {
        self.current.borrow().as_ref()?.service.peer_info()?.instructions.clone()
    }

    /// The error is a line for a person or a model.
    pub async fn start(&self) -> Result<Vec<Tool>, String> {
        // Boxed, as the handshake's large future would otherwise be part of every call's.
        let opened = Box::pin(Connection::open(&self.config.transport, &self.surroundings)).await;
        self.failed.set(opened.is_err());
        let (connection, tools) =
            opened.map_err(|failure| self.report(&format!("did not start: {}", failure.cause), &failure.ending))?;
        if !self.stopped.get() {
            self.current.replace(Some(Rc::new(connection)));
        }
        Ok(tools)
    }

    pub async fn call(&self, tool: &str, arguments: Map<String, Value>) -> Output {
        let connection = match self.connection().await {
            Ok(connection) => connection,
            Err(line) => return Output::error(format!("{line}\nThe call was not sent.")),
        };
        let request = CallToolRequestParams::new(tool.to_owned()).with_arguments(arguments);
        let what = match timeout(self.config.call_timeout, connection.service.call_tool(request)).await {
            Ok(Ok(result)) => return Output::from_result(&json!(result)),
            Ok(Err(error)) if self.is_lost(&error) => format!("failed: {}", explain(&error)),
            Ok(Err(error)) => {
                let cause = self.config.secrets.line(&explain(&error));
                return Output::error(format!("The call to MCP server {:?} failed: {cause}", self.name()));
            }
            Err(_) => {
                // Dropping the call has queued its cancellation.
                sleep(FAREWELL).await;
                format!("did not answer within its `timeout` of {:?}", self.config.call_timeout)
            }
        };
        let ending = self.retire(connection).await;
        Output::error(format!("{}\n{NOT_REPEATED}", self.report(&what, &ending)))
    }

    fn is_lost(&self, error: &ServiceError) -> bool {
        match error {
            ServiceError::TransportClosed | ServiceError::TransportSend(_) | ServiceError::Cancelled { .. } => true,
            // Many HTTP servers answer a session that they have forgotten with one of these, in place of a 404.
            ServiceError::McpError(error) => {
                matches!((&self.config.transport, error.code.0), (Transport::Http { .. }, -32000 | -32001 | -32600))
            }
            _ => false,
        }
    }

    fn open_connection(&self) -> Option<Rc<Connection>> {
        self.current.borrow().clone().filter(|connection| connection.is_open())
    }

    async fn connection(&self) -> Result<Rc<Connection>, String> {
        let _starting = self.starting.lock().await;
        if self.open_connection().is_none() && !self.stopped.get() {
            if let Some(dead) = self.current.take() {
                dead.close().await;
            }
            self.start().await?;
        }
        self.open_connection().ok_or_else(|| format!("MCP server {:?} has stopped.", self.name()))
    }

    /// Sends no more calls to `connection`, and ends it unless other agents' calls may yet be answered there.
    async fn retire(&self, connection: Rc<Connection>) -> Ending {
        self.current.borrow_mut().take_if(|current| Rc::ptr_eq(current, &connection));
        self.retired.borrow_mut().retain(|retired| retired.strong_count() > 0);
        self.retired.borrow_mut().push(Rc::downgrade(&connection));
        if Rc::strong_count(&connection) > 1 && connection.is_open() {
            return Ending::default();
        }
        connection.close().await
    }

    pub async fn shutdown(&self) {
        self.stopped.set(true);
        let connections: Vec<_> =
            self.retired.take().iter().filter_map(Weak::upgrade).chain(self.current.take()).collect();
        join_all(connections.iter().map(|connection| connection.close())).await;
    }

    pub fn status(&self, tools: Vec<String>) -> ServerStatus {
        let connection = self.open_connection();
        let state = match connection {
            Some(_) => State::Connected,
            None if self.failed.get() => State::Failed,
            None if self.stopped.get() => State::Stopped,
            None => State::Disconnected,
        };
        let transport = match self.config.transport {
            Transport::Stdio(_) => "stdio",
            Transport::Http { .. } => "http",
        };
        let protocol = connection.and_then(|connection| connection.protocol());
        ServerStatus { name: self.name().to_owned(), transport, state, protocol, tools }
    }

    /// Secrets are hidden before anything is cut, since half of one would not be recognised.
    fn report(&self, what: &str, ending: &Ending) -> String {
        let mut line = format!("MCP server {:?} {:.MAX_CAUSE_CHARS$}", self.name(), self.config.secrets.line(what));
        if let Some(status) = ending.status {
            line += &format!(" ({status})");
        }
        let stderr = self.config.secrets.line(&ending.stderr);
        if !stderr.is_empty() {
            line += "; its standard error ends: ";
            line.extend(stderr.chars().skip(stderr.chars().count().saturating_sub(MAX_STDERR_CHARS)));
        }
        line
    }
}

#[derive(Clone, Debug, Serialize)]
pub struct ServerStatus {
    pub name: String,
    /// `stdio` or `http`.
    pub transport: &'static str,
    pub state: State,
    /// The protocol revision in use while the server is connected.
    pub protocol: Option<String>,
    /// The names under which the model is offered the server's tools.
    pub tools: Vec<String>,
}
