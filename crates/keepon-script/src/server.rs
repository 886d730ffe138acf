//! The server: a thread for each connection, and a record of what came.

use std::collections::HashMap;
use std::io::{self, BufReader};
use std::net::{Ipv4Addr, Shutdown, SocketAddr, TcpListener, TcpStream};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::Duration;

use crate::cloud::{self, Cloud};
use crate::socket::{self, Incoming};
use crate::{Answer, Break, Dialect, Invalid, Request, Status, parse, render};

#[derive(Clone, Copy, Debug, Default)]
pub struct Options {
    /// The context window in tokens. A longer prompt is refused, and does not reach the brain.
    pub window: Option<u64>,
    /// Count requests without keeping them, for long runs.
    pub forget: bool,
}

/// It listens on a free loopback port until it is dropped.
pub struct Server {
    address: SocketAddr,
    shared: Arc<Shared>,
}

struct Shared {
    brain: Box<dyn Fn(&Request) -> Answer + Send + Sync>,
    options: Options,
    record: Mutex<Record>,
    arrived: Condvar,
}

#[derive(Default)]
struct Record {
    requests: Vec<Arc<Request>>,
    count: usize,
    rejected: Vec<String>,
    overflows: usize,
    connections: usize,
    open: HashMap<usize, Arc<TcpStream>>,
    closed: bool,
}

impl Server {
    pub fn start(brain: impl Fn(&Request) -> Answer + Send + Sync + 'static) -> io::Result<Self> {
        Self::start_with(Options::default(), brain)
    }

    pub fn start_with(
        options: Options,
        brain: impl Fn(&Request) -> Answer + Send + Sync + 'static,
    ) -> io::Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        let address = listener.local_addr()?;
        let shared = Shared { brain: Box::new(brain), options, record: Mutex::default(), arrived: Condvar::new() };
        let shared = Arc::new(shared);
        let accepting = Arc::clone(&shared);
        thread::Builder::new().spawn(move || accepting.accept(&listener))?;
        Ok(Self { address, shared })
    }

    /// `http://127.0.0.1:PORT`.
    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    /// The value of `base_url` in keepon's settings.
    pub fn base_url(&self, dialect: Dialect) -> String {
        self.url() + if dialect == Dialect::Messages { "" } else { "/v1" }
    }

    /// The requests that reached the brain, in order.
    pub fn requests(&self) -> Vec<Arc<Request>> {
        self.shared.record().requests.clone()
    }

    /// How many requests reached the brain, kept or not.
    pub fn count(&self) -> usize {
        self.shared.record().count
    }

    /// Why requests were refused as invalid. A brain's panic is listed too.
    pub fn rejected(&self) -> Vec<String> {
        self.shared.record().rejected.clone()
    }

    /// How many prompts did not fit the window.
    pub fn overflows(&self) -> usize {
        self.shared.record().overflows
    }

    /// How many connections have been made.
    pub fn connections(&self) -> usize {
        self.shared.record().connections
    }

    /// Blocks until `count` requests have reached the brain. False if `patience` ran out first.
    #[must_use]
    pub fn wait_for(&self, count: usize, patience: Duration) -> bool {
        let waited =
            self.shared.arrived.wait_timeout_while(self.shared.record(), patience, |record| record.count < count);
        waited.unwrap_or_else(PoisonError::into_inner).0.count >= count
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let mut record = self.shared.record();
        record.closed = true;
        for socket in record.open.values() {
            let _ = socket.shutdown(Shutdown::Both);
        }
        // Only a connection wakes the thread in `accept`. The lock keeps it from closing the port before this one.
        let _ = TcpStream::connect_timeout(&self.address, Duration::from_secs(1));
    }
}

impl Shared {
    fn record(&self) -> MutexGuard<'_, Record> {
        self.record.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn accept(self: Arc<Self>, listener: &TcpListener) {
        for socket in listener.incoming() {
            let mut record = self.record();
            if record.closed {
                return;
            }
            let Ok(socket) = socket.map(Arc::new) else { continue };
            record.connections += 1;
            let (id, shared, served) = (record.connections, Arc::clone(&self), Arc::clone(&socket));
            let serving = thread::Builder::new().spawn(move || {
                // Every connection ends in an error: the client hangs up, or the script breaks it.
                let _ = shared.serve(&served);
                shared.record().open.remove(&id);
            });
            if serving.is_ok() {
                record.open.insert(id, socket);
            }
        }
    }

    fn serve(&self, socket: &TcpStream) -> io::Result<()> {
        socket.set_nodelay(true)?;
        let mut reader = BufReader::new(socket);
        loop {
            self.respond(socket, socket::receive(&mut reader)?)?;
        }
    }

    fn respond(&self, socket: &TcpStream, incoming: Incoming) -> io::Result<()> {
        let cloud = cloud::of_path(&incoming.path);
        let Some(dialect) = Dialect::from_path(&incoming.path).or(cloud.map(|_| Dialect::Messages)) else {
            return refuse(socket, Dialect::Chat, &Status::new(404, "not_found_error", "No such path"));
        };
        let Some(body) = incoming.body else {
            return refuse(socket, dialect, &Status::new(413, "request_too_large", "The request is too large"));
        };
        let body = match cloud {
            Some((cloud, model)) => cloud::unwrap(cloud, model, &body),
            None => Ok(body),
        };
        let request = match body.and_then(|body| parse(dialect, &body)) {
            Ok(request) if request.body["stream"] == true => {
                Arc::new(Request { path: incoming.path, headers: incoming.headers, ..request })
            }
            Ok(_) => return self.reject(socket, dialect, "this server only streams".into()),
            Err(Invalid(reason)) => return self.reject(socket, dialect, reason),
        };
        if let Some(window) = self.options.window.filter(|&window| request.tokens > window) {
            self.record().overflows += 1;
            return overflow(socket, &request, window);
        }
        let serial = self.keep(&request);
        match catch_unwind(AssertUnwindSafe(|| (self.brain)(&request))) {
            Ok(answer) => play(socket, &request, &answer, serial),
            Err(_) => self.reject(socket, dialect, format!("the brain panicked on request {serial}")),
        }
    }

    fn keep(&self, request: &Arc<Request>) -> usize {
        let mut record = self.record();
        record.count += 1;
        if !self.options.forget {
            record.requests.push(Arc::clone(request));
        }
        self.arrived.notify_all();
        record.count
    }

    fn reject(&self, socket: &TcpStream, dialect: Dialect, reason: String) -> io::Result<()> {
        let status = Status::new(400, "invalid_request_error", &reason);
        self.record().rejected.push(reason);
        refuse(socket, dialect, &status)
    }
}

fn refuse(socket: &TcpStream, dialect: Dialect, status: &Status) -> io::Result<()> {
    let body = render::error_body(dialect, &status.kind, &status.message);
    socket::send_json(socket, status.code, &status.headers, &body.to_string())
}

fn overflow(socket: &TcpStream, request: &Request, window: u64) -> io::Result<()> {
    let Request { dialect, tokens, .. } = *request;
    let (kind, message) = match dialect {
        Dialect::Messages => {
            ("invalid_request_error", format!("prompt is too long: {tokens} tokens > {window} maximum"))
        }
        Dialect::Chat => {
            ("context_length_exceeded", format!("This model's maximum context length is {window} tokens."))
        }
        // This API says so in a stream with status 200, and does not name the window.
        Dialect::Responses => {
            let event =
                render::error_event(dialect, "context_length_exceeded", "Your input exceeds the context window.");
            return stream(socket, request, &[event], true);
        }
    };
    refuse(socket, dialect, &Status::new(400, kind, &message))
}

fn stream(socket: &TcpStream, request: &Request, events: &[String], end: bool) -> io::Result<()> {
    if !matches!(cloud::of_path(&request.path), Some((Cloud::Bedrock, _))) {
        return socket::send_events(socket, "text/event-stream", events, end);
    }
    let frames = events.iter().map(|event| cloud::frame(event)).collect::<io::Result<Vec<_>>>()?;
    socket::send_events(socket, "application/vnd.amazon.eventstream", &frames, end)
}

fn play(mut socket: &TcpStream, request: &Request, answer: &Answer, serial: usize) -> io::Result<()> {
    let (reply, trouble) = match answer {
        Answer::Status(status) => return refuse(socket, request.dialect, status),
        Answer::Reply(reply) => (reply, None),
        Answer::Broken(how, reply) => (reply, Some(*how)),
    };
    let mut events = render::events(request, reply, serial);
    if trouble.is_some() {
        // Rounded so that even an empty reply loses its stop reason.
        events.truncate((events.len() - 1) / 2);
    }
    if trouble == Some(Break::Error) {
        let kind = if request.dialect == Dialect::Messages { "overloaded_error" } else { "server_error" };
        events.push(render::error_event(request.dialect, kind, "The server could not finish the reply"));
    }
    let ends = !matches!(trouble, Some(Break::Cut | Break::Stall));
    stream(socket, request, &events, ends)?;
    if trouble == Some(Break::Stall) {
        io::copy(&mut socket, &mut io::sink())?;
    }
    if ends { Ok(()) } else { Err(io::ErrorKind::ConnectionAborted.into()) }
}
