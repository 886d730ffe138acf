//! One life of a server, from the handshake to its end.

use std::error::Error;
use std::time::Duration;

use rmcp::model::{ClientCapabilities, ClientConfig, Implementation, ProtocolVersion, Tool};
use rmcp::service::{ClientInitializeError, ClientLifecycleMode, ClientServiceExt, RunningService};
use rmcp::transport::IntoTransport;
use rmcp::{RoleClient, ServiceError};
use tokio::time::{Instant, sleep, timeout_at};

use crate::config::Transport;
use crate::http;
use crate::process::{Ending, Process, Surroundings};

const START_TIMEOUT: Duration = Duration::from_secs(30);
const PROBE_TIMEOUT: Duration = Duration::from_secs(3);
const MAX_TOOL_PAGES: usize = 200;
/// The time for a last message to get out, where rmcp gives no way to wait for it.
pub const FAREWELL: Duration = Duration::from_millis(100);

type Service = RunningService<RoleClient, ClientConfig>;

/// Its text may hold secrets.
#[derive(Debug, thiserror::Error)]
pub enum Cause {
    #[error("cannot run `{0}`: {1}; check its `command`")]
    Spawn(String, std::io::Error),
    #[error("no answer within {} s", START_TIMEOUT.as_secs())]
    Silent,
    #[error("it closed the connection")]
    Closed,
    #[error("it wants authorization; put a token in its `headers` (OAuth sign-in is not supported)")]
    Unauthorized,
    #[error("{0}")]
    Refused(String),
    #[error("cannot list its tools: {0}")]
    Listing(String),
}

pub struct Failure {
    pub cause: Cause,
    pub ending: Ending,
}

impl From<Cause> for Failure {
    fn from(cause: Cause) -> Self {
        Self { cause, ending: Ending::default() }
    }
}

pub struct Connection {
    pub service: Service,
    process: Option<Process>,
}

impl Connection {
    pub async fn open(transport: &Transport, surroundings: &Surroundings) -> Result<(Self, Vec<Tool>), Failure> {
        let deadline = Instant::now() + START_TIMEOUT;
        let connection = Self::negotiate(transport, surroundings, deadline).await?;
        match timeout_at(deadline, connection.list_tools()).await.unwrap_or(Err(Cause::Silent)) {
            Ok(tools) => Ok((connection, tools)),
            Err(cause) => Err(Failure { cause, ending: connection.close().await }),
        }
    }

    /// Over stdio the older protocol's `initialize` goes first, which a new server answers or refuses. The other
    /// order kills some old servers, and cannot tell one that ignores `server/discover` from one that starts slowly.
    async fn negotiate(transport: &Transport, surroundings: &Surroundings, deadline: Instant) -> Result<Self, Failure> {
        let connect = |lifecycle, deadline| Self::connect(transport, surroundings, lifecycle, deadline);
        let discover = || ClientLifecycleMode::Discover { preferred_versions: vec![ProtocolVersion::V_2026_07_28] };
        if matches!(transport, Transport::Http { .. })
            && let Ok(connection) = connect(discover(), Instant::now() + PROBE_TIMEOUT).await
        {
            return Ok(connection);
        }
        match connect(ClientLifecycleMode::Initialize, deadline).await {
            Err(first @ Failure { cause: Cause::Refused(_), .. }) => {
                connect(discover(), deadline).await.map_err(|_| first)
            }
            connected => connected,
        }
    }

    async fn connect(
        transport: &Transport,
        surroundings: &Surroundings,
        lifecycle: ClientLifecycleMode,
        deadline: Instant,
    ) -> Result<Self, Failure> {
        match transport {
            Transport::Stdio(program) => {
                let (process, pipes) = Process::spawn(program, surroundings)
                    .map_err(|error| Cause::Spawn(program.command.clone(), error))?;
                match shake_hands(pipes, lifecycle, deadline).await {
                    Ok(service) => Ok(Self { service, process: Some(process) }),
                    Err(cause) => Err(Failure { cause, ending: process.stop().await }),
                }
            }
            Transport::Http { url, headers } => {
                let transport = http::transport(url, headers).map_err(Cause::Refused)?;
                Ok(Self { service: shake_hands(transport, lifecycle, deadline).await?, process: None })
            }
        }
    }

    async fn list_tools(&self) -> Result<Vec<Tool>, Cause> {
        let has_tools = self.service.peer_info().is_some_and(|info| info.capabilities.tools.is_some());
        match self.service.list_all_tools_with_max_pages(MAX_TOOL_PAGES).await {
            Ok(list) => Ok(list.items),
            Err(ServiceError::McpError(_)) if !has_tools => Ok(Vec::new()),
            Err(error) => Err(Cause::Listing(explain(&error))),
        }
    }

    pub fn protocol(&self) -> Option<String> {
        self.service.peer_info().map(|info| info.protocol_version.to_string())
    }

    pub fn is_open(&self) -> bool {
        !self.service.is_closed() && !self.service.is_transport_closed()
    }

    /// Calls in flight fail.
    pub async fn close(&self) -> Ending {
        self.service.cancellation_token().cancel();
        match &self.process {
            Some(process) => process.stop().await,
            None => {
                // rmcp now asks the server to delete the session.
                sleep(FAREWELL).await;
                Ending::default()
            }
        }
    }
}

async fn shake_hands<E: Error + Send + Sync + 'static, A>(
    transport: impl IntoTransport<RoleClient, E, A>,
    lifecycle: ClientLifecycleMode,
    deadline: Instant,
) -> Result<Service, Cause> {
    let client =
        ClientConfig::new(ClientCapabilities::default(), Implementation::new("keepon", env!("CARGO_PKG_VERSION")))
            .with_protocol_version(ProtocolVersion::LATEST_WITH_INITIALIZE);
    let served = timeout_at(deadline, client.serve_with_lifecycle(transport, lifecycle)).await;
    served.map_err(|_| Cause::Silent)?.map_err(|error| match error {
        error if error.is_authorization_required() => Cause::Unauthorized,
        ClientInitializeError::ConnectionClosed(_) => Cause::Closed,
        ClientInitializeError::TransportError { error, .. } if error.error.is::<std::io::Error>() => Cause::Closed,
        ClientInitializeError::TransportError { error, .. } => Cause::Refused(http::explain(&error)),
        error => Cause::Refused(error.to_string()),
    })
}

pub fn explain(error: &ServiceError) -> String {
    match error {
        ServiceError::McpError(error) => error.to_string(),
        ServiceError::TransportSend(error) => http::explain(error),
        ServiceError::TransportClosed => Cause::Closed.to_string(),
        ServiceError::ResponseTooLarge { max_line_length } => format!("its answer is over {max_line_length} bytes"),
        error => error.to_string(),
    }
}
