//! Hands each of the client's messages to its session, and ends the sessions when the client has gone.

use std::io::{BufReader, Read, Write};
use std::path::PathBuf;
use std::pin::pin;
use std::time::Duration;

use agent_client_protocol_schema::ProtocolVersion;
use agent_client_protocol_schema::v1::{
    AgentCapabilities, CancelNotification, CloseSessionRequest, Error, ErrorCode, Implementation, InitializeRequest,
    InitializeResponse, LoadSessionRequest, McpCapabilities, McpServer, NewSessionRequest, PromptCapabilities,
    PromptRequest, ResumeSessionRequest, SessionCapabilities, SessionCloseCapabilities, SessionConfigOptionValue,
    SessionId, SessionListCapabilities, SessionResumeCapabilities, SetSessionConfigOptionRequest,
    SetSessionModeRequest, SystemPrompt,
};
use keepon_store::Ending;
use keepon_text::shorten;
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::sync::{mpsc, watch};
use tokio::task::JoinSet;
use tokio::time::timeout;

use crate::client::{Client, Responder};
use crate::error::{invalid, not_found, with_code};
use crate::order::{Abilities, Options, Order};
use crate::session::{Handle, Setup};
use crate::wire::{self, Incoming, MAX_LINE_BYTES};
use crate::{listing, mcp, session, teammates};

/// How long the end waits for a session that is still starting, and for a client that does not read.
const GRACE: Duration = Duration::from_secs(3);

/// Serves one client until it goes away, or until `signal` resolves, whose ending it then returns.
pub async fn serve(
    input: impl Read + Send + 'static,
    output: impl Write + Send + 'static,
    options: Options,
    signal: impl Future<Output = Ending>,
) -> Option<Ending> {
    let ((client, mut closed), (read, mut messages)) = (Client::start(output), mpsc::channel(1));
    std::thread::spawn(move || {
        let mut input = BufReader::new(input);
        std::iter::from_fn(|| wire::read(&mut input, MAX_LINE_BYTES))
            .try_for_each(|message| read.blocking_send(message).ok())
    });
    let (stop, mut signal) = (watch::Sender::new(None), pin!(signal));
    let mut server = Server {
        client,
        options,
        abilities: Abilities::default(),
        sessions: Vec::new(),
        listings: JoinSet::new(),
        stop,
    };
    let signalled = loop {
        tokio::select! {
            biased;
            ending = &mut signal => break Some(ending),
            _ = &mut closed => break None,
            message = messages.recv() => match message {
                Some(message) => server.take(message),
                None => break None,
            },
        }
    };
    if signalled.is_none() {
        server.sessions.iter().for_each(|session| drop(session.send(Order::Leave)));
        let listed = std::mem::take(&mut server.listings).join_all();
        let _ = timeout(GRACE, async { tokio::join!(listed, server.all_ended()) }).await;
    }
    server.stop.send_replace(Some(signalled.clone().unwrap_or_else(session::client_has_gone)));
    server.all_ended().await;
    let _ = timeout(GRACE, server.client.written()).await;
    signalled
}

struct Server {
    client: Client,
    options: Options,
    abilities: Abilities,
    sessions: Vec<Handle>,
    listings: JoinSet<()>,
    stop: watch::Sender<Option<Ending>>,
}

/// What `session/new`, `session/load` and `session/resume` have in common.
struct Opening {
    id: Option<SessionId>,
    cwd: PathBuf,
    servers: Vec<McpServer>,
    further: (Vec<PathBuf>, Option<SystemPrompt>),
}

impl Server {
    async fn all_ended(&self) {
        for session in &self.sessions {
            session.ended().await;
        }
    }

    fn take(&mut self, message: Incoming) {
        match message {
            Incoming::Request { id, method, params } if method == "session/list" => {
                let (env, responder) = (self.options.env.clone(), self.client.responder(id));
                let list = move || responder.answer(read(params).and_then(|request| listing::list(&env, request)));
                while self.listings.try_join_next().is_some() {}
                self.listings.spawn_blocking(list);
            }
            Incoming::Request { id, method, params } => {
                let responder = self.client.responder(id);
                match self.understand(&method, params) {
                    Ok(Routed::Answer(answer)) => responder.answer(Ok(answer)),
                    Ok(Routed::To(index, order)) => self.sessions[index].deliver(order(responder)),
                    Err(error) => responder.refuse(error),
                }
            }
            Incoming::Notification { method, params } if method == "session/cancel" => {
                read(params).into_iter().for_each(|CancelNotification { session_id, .. }| self.cancel(&session_id));
            }
            // JSON-RPC forbids an answer to these.
            Incoming::Notification { .. } => {}
            Incoming::Response { id, outcome } => self.client.answered(&id, outcome),
            Incoming::Wrong { id, error } => self.client.responder(id).refuse(error),
        }
    }

    fn understand(&mut self, method: &str, params: Value) -> Result<Routed, Error> {
        let open = |replay| move |responder| Order::Open { replay, responder };
        Ok(match method {
            "initialize" => {
                self.abilities = (&read::<InitializeRequest>(params)?.client_capabilities).into();
                Routed::Answer(Box::new(introduction()))
            }
            "session/new" => {
                let new: NewSessionRequest = read(params)?;
                let further = (new.additional_directories, new.system_prompt);
                to(self.open(Opening { id: None, cwd: new.cwd, servers: new.mcp_servers, further })?, open(false))
            }
            "session/load" => {
                let old: LoadSessionRequest = read(params)?;
                let (id, further) = (Some(old.session_id), (old.additional_directories, old.system_prompt));
                to(self.open(Opening { id, cwd: old.cwd, servers: old.mcp_servers, further })?, open(true))
            }
            "session/resume" => {
                let old: ResumeSessionRequest = read(params)?;
                let (id, further) = (Some(old.session_id), (old.additional_directories, old.system_prompt));
                to(self.open(Opening { id, cwd: old.cwd, servers: old.mcp_servers, further })?, open(false))
            }
            "session/prompt" => {
                let PromptRequest { session_id, prompt, .. } = read(params)?;
                to(self.find(&session_id)?, |responder| Order::Prompt(prompt, responder))
            }
            "session/set_mode" => {
                let SetSessionModeRequest { session_id, mode_id, .. } = read(params)?;
                to(self.find(&session_id)?, move |responder| Order::SetMode(mode_id.to_string(), responder))
            }
            "session/set_config_option" => {
                let SetSessionConfigOptionRequest { session_id, config_id, value, .. } = read(params)?;
                let SessionConfigOptionValue::ValueId { value } = value else {
                    return Err(invalid("`value` must be the name of a mode or a model"));
                };
                let (option, value) = (config_id.to_string(), value.to_string());
                to(self.find(&session_id)?, |responder| Order::SetOption { option, value, responder })
            }
            "session/close" => to(self.find(&read::<CloseSessionRequest>(params)?.session_id)?, Order::Close),
            "authenticate" => {
                return Err(invalid("keepon has no login. Give it a key in its environment or its settings"));
            }
            _ => {
                let why = format!("keepon has no method {:?}", shorten(method, 200));
                return Err(with_code(ErrorCode::MethodNotFound, why));
            }
        })
    }

    /// Starts the session, unless it is open here already.
    fn open(&mut self, Opening { id, cwd, servers, further }: Opening) -> Result<usize, Error> {
        match further {
            (folders, _) if !folders.is_empty() => {
                return Err(invalid("keepon takes no `additionalDirectories`; name them in `permissions.writable`"));
            }
            (_, Some(_)) => {
                return Err(invalid("keepon takes no `systemPrompt`; start it with --append-system-prompt"));
            }
            _ => {}
        }
        let mut place = listing::place_of(&self.options.env, &cwd)?;
        place.added.servers = mcp::entries(servers)?;
        self.sessions.retain(|session| !session.is_over());
        if let Some(index) = id.as_ref().and_then(|id| self.find(id).ok()) {
            match self.sessions[index].has_ended() {
                true => drop(self.sessions.remove(index)),
                false => return Ok(index),
            }
        }
        let (options, client) = (self.options.clone(), self.client.clone());
        let setup = Setup { place, options, client, abilities: self.abilities, stop: self.stop.subscribe() };
        self.sessions.push(Handle::start(setup, id.map(|id| id.to_string())));
        Ok(self.sessions.len() - 1)
    }

    fn find(&self, id: &SessionId) -> Result<usize, Error> {
        self.sessions.iter().position(|session| session.is(&id.0)).ok_or_else(|| {
            let why = format!("no session {:?} is open; use session/new or session/load", shorten(&id.0, 200));
            not_found(why)
        })
    }

    fn cancel(&self, id: &SessionId) {
        let (session, agent) = teammates::parts_of(&id.0);
        let found = self.sessions.iter().filter(|open| open.is(session));
        found.for_each(|open| drop(open.send(Order::Cancel(agent.map(String::from)))));
    }
}

enum Routed {
    Answer(Box<InitializeResponse>),
    /// The session's place in the list, and the order once it has its responder.
    To(usize, Box<dyn FnOnce(Responder) -> Order>),
}

fn to(index: usize, order: impl FnOnce(Responder) -> Order + 'static) -> Routed {
    Routed::To(index, Box::new(order))
}

fn read<T: DeserializeOwned>(params: Value) -> Result<T, Error> {
    serde_path_to_error::deserialize(params)
        .map_err(|error| invalid(format!("wrong parameters: {}", shorten(&error.to_string(), 600))))
}

/// To any version that a client asks for, the answer is the one that keepon speaks.
fn introduction() -> InitializeResponse {
    let sessions = SessionCapabilities::new()
        .list(SessionListCapabilities::new())
        .resume(SessionResumeCapabilities::new())
        .close(SessionCloseCapabilities::new());
    let capabilities = AgentCapabilities::new()
        .load_session(true)
        .prompt_capabilities(PromptCapabilities::new().image(true).embedded_context(true))
        .mcp_capabilities(McpCapabilities::new().http(true))
        .session_capabilities(sessions);
    InitializeResponse::new(ProtocolVersion::V1)
        .agent_capabilities(capabilities)
        .agent_info(Implementation::new("keepon", env!("CARGO_PKG_VERSION")))
}
