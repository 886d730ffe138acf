//! A session's thread: starts its host, runs the conversation beside it, and tidies up after both.

use std::rc::Rc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use agent_client_protocol_schema::v1::{CloseSessionResponse, Error};
use keepon_host::{Attendance, Backends, Launched, Place, Request, Resume, block_on, launch};
use keepon_store::{Ending, Exit, Flags};
use tokio::sync::{mpsc, oneshot, watch};

use crate::client::Client;
use crate::conversation::{Conversation, Parting, Parts};
use crate::error::{failed, not_found};
use crate::listing::is_used;
use crate::order::{Abilities, Options, Order};
use crate::signs::Signs;

#[derive(Clone)]
pub struct Setup {
    pub place: Place,
    pub options: Options,
    pub client: Client,
    pub abilities: Abilities,
    /// Is given an ending when the process has to end.
    pub stop: watch::Receiver<Option<Ending>>,
}

/// The server's end of a session.
pub struct Handle {
    setup: Setup,
    /// A new session has one before the client hears of it.
    id: Arc<OnceLock<String>>,
    /// The client has been told that it is open, and has not closed it.
    is_open: Arc<AtomicBool>,
    is_closed: bool,
    orders: mpsc::UnboundedSender<Order>,
}

/// Unlike a stop, this ending leaves running commands to be collected by the next host.
pub fn client_has_gone() -> Ending {
    Ending::new(Exit::Blocked, "the editor went away in the middle of a turn")
}

impl Handle {
    pub fn start(setup: Setup, id: Option<String>) -> Self {
        let (orders, mut inbox) = mpsc::unbounded_channel();
        let id = Arc::new(id.map_or_else(OnceLock::new, OnceLock::from));
        let handle =
            Self { setup: setup.clone(), id: Arc::clone(&id), is_open: Arc::default(), is_closed: false, orders };
        let (own, is_open) = (handle.orders.clone(), Arc::clone(&handle.is_open));
        // If there is no thread to be had, the orders are dropped, which answers them.
        let _ = std::thread::Builder::new().spawn(move || {
            let hosted = block_on(host(setup, &id, &is_open, own, &mut inbox));
            if let Err(error) = hosted.unwrap_or_else(|cause| Err(failed(cause))) {
                refuse_all(inbox, &error);
            }
        });
        handle
    }

    pub fn is(&self, id: &str) -> bool {
        let has_failed = self.has_ended() && !self.is_open.load(Ordering::Acquire);
        !self.is_closed && !has_failed && self.id.get().is_some_and(|own| own == id)
    }

    pub fn has_ended(&self) -> bool {
        self.orders.is_closed()
    }

    /// Whether it has ended, and no request can mean it any more.
    pub fn is_over(&self) -> bool {
        self.has_ended() && self.id.get().is_none_or(|id| !self.is(id))
    }

    pub async fn ended(&self) {
        self.orders.closed().await;
    }

    /// Gives the order back if the session has ended.
    pub fn send(&self, order: Order) -> Option<Order> {
        self.orders.send(order).err().map(|unsent| unsent.0)
    }

    /// A session whose host has ended behind the client's back, as by `keepon stop`, gets a new one.
    pub fn deliver(&mut self, order: Order) {
        self.is_closed = matches!(order, Order::Close(_));
        match self.send(order) {
            Some(Order::Close(responder)) => responder.answer(Ok(CloseSessionResponse::new())),
            Some(order) if self.is_open.load(Ordering::Acquire) => {
                let mut setup = self.setup.clone();
                // What the person has chosen since the start still holds.
                setup.options.flags = Flags { model: None, mode: None, ..setup.options.flags };
                *self = Self::start(setup, self.id.get().cloned());
                self.is_open.store(true, Ordering::Release);
                self.send(order);
            }
            _ => {}
        }
    }
}

/// A session is started for the sake of an order, so the first one is waited for.
fn refuse_all(mut inbox: mpsc::UnboundedReceiver<Order>, error: &Error) {
    let first = inbox.blocking_recv();
    inbox.close();
    for order in first.into_iter().chain(std::iter::from_fn(|| inbox.try_recv().ok())) {
        match order {
            Order::Open { responder, .. }
            | Order::Prompt(_, responder)
            | Order::SetMode(_, responder)
            | Order::SetOption { responder, .. }
            | Order::Close(responder) => responder.refuse(error.clone()),
            Order::Cancel(_) | Order::Answer(..) | Order::Leave => {}
        }
    }
}

/// An error means that no order has been taken.
async fn host(
    setup: Setup,
    id: &OnceLock<String>,
    is_open: &AtomicBool,
    own: mpsc::UnboundedSender<Order>,
    inbox: &mut mpsc::UnboundedReceiver<Order>,
) -> Result<(), Error> {
    let mut stop = setup.stop.clone();
    let mut stopped = async || stop.wait_for(Option::is_some).await.ok().and_then(|ending| ending.clone());
    let (mut launched, signs) = tokio::select! {
        started = start(&setup, id.get()) => started?,
        _ = stopped() => return Err(failed("keepon was stopped while the session was starting")),
    };
    let (store, session) = (Rc::clone(&launched.store), launched.session.clone());
    let Setup { place, options, client, abilities, .. } = setup;
    let parts = Parts { place, undo: options.undo, client, abilities, signs, own };
    let mut conversation = Conversation::new(&mut launched, id.get().is_none(), parts).map_err(failed)?;
    id.get_or_init(|| session.clone());
    is_open.store(true, Ordering::Release);

    let ((end, ended), (over, is_over)) = (oneshot::channel(), oneshot::channel::<()>());
    let hosting = async {
        let ending = launched.run(async { ended.await.unwrap_or_else(|_| client_has_gone()) }).await;
        drop(over);
        ending
    };
    let talking = async {
        let parting = tokio::select! {
            biased;
            ending = stopped() => Parting::Stopped(ending.unwrap_or_else(client_has_gone)),
            _ = is_over => return None,
            parting = conversation.run(inbox) => parting,
        };
        let _ = end.send(match &parting {
            Parting::Left { in_mid_turn: true } => client_has_gone(),
            Parting::Left { in_mid_turn: false } => Ending::new(Exit::Done, ""),
            Parting::Closed(_) => Ending::new(Exit::Stopped, "the editor closed the session"),
            Parting::Stopped(ending) => ending.clone(),
        });
        Some(parting)
    };
    let (ending, parting) = tokio::join!(hosting, talking);
    // A session in which nothing happened would only hide the last real one from `--continue`.
    let is_unused = parting.is_some() && store.session(&session).is_ok_and(|session| !is_used(&session));
    if parting.is_none() {
        // So that a request which follows the answers below starts a new host.
        inbox.close();
    }
    conversation.finish(&ending);
    if is_unused && store.write(|tx| tx.delete_session(&session)).is_ok() {
        let _ = std::fs::remove_dir_all(store.jobs_folder(&session));
    }
    if let Some(Parting::Closed(responder)) = parting {
        responder.answer(Ok(CloseSessionResponse::new()));
    }
    Ok(())
}

async fn start(setup: &Setup, id: Option<&String>) -> Result<(Launched, Rc<Signs>), Error> {
    let backends = Backends::real(&setup.place).map_err(failed)?;
    // `launch` would take the start of an id too.
    match id.map(|id| backends.store.session(id)) {
        Some(Err(keepon_store::Error::Refused(why))) => return Err(not_found(keepon_text::shorten(&why, 400))),
        other => drop(other.transpose().map_err(failed)?),
    }
    let signs = Rc::new(Signs::default());
    let request = Request {
        place: &setup.place,
        resume: id.cloned().map_or(Resume::No, Resume::Session),
        flags: setup.options.flags.clone(),
        prompt: None,
        attendance: Attendance::Interactive,
        watcher: signs.watcher(&backends.store),
    };
    let mut launched = launch(request, backends).await.map_err(failed)?;
    signs.follow(&mut launched).map_err(failed)?;
    Ok((launched, signs))
}
