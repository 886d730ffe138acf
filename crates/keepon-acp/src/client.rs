//! The way to the client. A thread of its own does the writing, so that sending never waits.

use std::collections::HashMap;
use std::io::{BufWriter, Write};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, mpsc};

use agent_client_protocol_schema::v1::{
    CancelRequestNotification, Error, JsonRpcMessage, Notification, Request, RequestId, Response, SessionNotification,
};
use serde::Serialize;
use serde_json::Value;
use tokio::sync::oneshot;

use crate::error::failed;

#[derive(Clone)]
pub struct Client {
    outgoing: mpsc::Sender<Outgoing>,
    requests: Arc<Mutex<Requests>>,
}

enum Outgoing {
    Line(Vec<u8>),
    Mark(oneshot::Sender<()>),
}

type OnAnswer = Box<dyn FnOnce(Result<Value, Error>) + Send>;

/// Ours to the client.
#[derive(Default)]
struct Requests {
    made: i64,
    open: HashMap<RequestId, OnAnswer>,
}

impl Client {
    /// The receiver resolves once the output can no longer be written.
    pub fn start(output: impl Write + Send + 'static) -> (Self, oneshot::Receiver<()>) {
        let ((outgoing, queued), (writing, closed)) = (mpsc::channel(), oneshot::channel());
        std::thread::spawn(move || {
            let _ = write(&queued, BufWriter::new(output));
            drop(writing);
        });
        (Self { outgoing, requests: Arc::default() }, closed)
    }

    /// A client that has gone is noticed through the receiver of [`Client::start`].
    fn send(&self, message: impl Serialize) -> serde_json::Result<()> {
        let line = serde_json::to_vec(&JsonRpcMessage::wrap(message))?;
        let _ = self.outgoing.send(Outgoing::Line(line));
        Ok(())
    }

    /// Only a path that is not UTF-8 has no JSON, and none gets into an update.
    fn notify(&self, method: &str, params: impl Serialize) {
        let _ = self.send(Notification { method: method.into(), params: Some(params) });
    }

    pub fn update(&self, notification: SessionNotification) {
        self.notify("session/update", notification);
    }

    pub fn request(&self, method: &str, params: impl Serialize, on_answer: OnAnswer) -> RequestId {
        let mut requests = self.requests();
        requests.made += 1;
        let id = RequestId::Number(requests.made);
        match self.send(Request { id: id.clone(), method: method.into(), params: Some(params) }) {
            Ok(()) => drop(requests.open.insert(id.clone(), on_answer)),
            Err(error) => on_answer(Err(failed(error))),
        }
        id
    }

    /// Takes a request back, unless it has been answered.
    pub fn withdraw(&self, id: RequestId) {
        if self.requests().open.remove(&id).is_some() {
            self.notify("$/cancel_request", CancelRequestNotification::new(id));
        }
    }

    /// An answer to a request that was taken back is expected, and means nothing.
    pub fn answered(&self, id: &RequestId, outcome: Result<Value, Error>) {
        let on_answer = self.requests().open.remove(id);
        on_answer.into_iter().zip([outcome]).for_each(|(on_answer, outcome)| on_answer(outcome));
    }

    /// Resolves once all that was sent so far has been written, or never will be.
    pub fn written(&self) -> oneshot::Receiver<()> {
        let (mark, reached) = oneshot::channel();
        let _ = self.outgoing.send(Outgoing::Mark(mark));
        reached
    }

    pub fn responder(&self, id: RequestId) -> Responder {
        Responder { client: self.clone(), id: Some(id) }
    }

    fn requests(&self) -> MutexGuard<'_, Requests> {
        self.requests.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn write(queued: &mpsc::Receiver<Outgoing>, mut output: impl Write) -> std::io::Result<()> {
    while let Ok(first) = queued.recv() {
        for outgoing in std::iter::once(first).chain(queued.try_iter()) {
            match outgoing {
                Outgoing::Line(line) => output.write_all(&line).and_then(|()| output.write_all(b"\n"))?,
                Outgoing::Mark(mark) => output.flush().map(|()| drop(mark))?,
            }
        }
        output.flush()?;
    }
    Ok(())
}

/// The right to answer one request. Dropping it answers too, so that no client waits for ever.
pub struct Responder {
    client: Client,
    id: Option<RequestId>,
}

impl Responder {
    pub fn answer(mut self, outcome: Result<impl Serialize, Error>) {
        let Some(id) = self.id.take() else { return };
        let sent = self.client.send(match outcome {
            Ok(result) => Response::Result { id: id.clone(), result },
            Err(error) => Response::Error { id: id.clone(), error },
        });
        if let Err(error) = sent {
            let _ = self.client.send(Response::<()>::Error { id, error: failed(error) });
        }
    }

    pub fn refuse(self, error: Error) {
        self.answer(Err::<(), _>(error));
    }
}

impl Drop for Responder {
    fn drop(&mut self) {
        if let Some(id) = self.id.take() {
            let error = failed("the session ended before it could answer. Try again, or load it");
            let _ = self.client.send(Response::<()>::Error { id, error });
        }
    }
}
