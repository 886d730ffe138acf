//! One session's side of the talk with a client: carries out its orders through the store, and answers its prompts.

use std::rc::Rc;

use agent_client_protocol_schema::v1::{
    AvailableCommandsUpdate, ContentBlock, Error, LoadSessionResponse, NewSessionResponse, NoticeSeverity,
    PromptResponse, SessionUpdate, SetSessionConfigOptionResponse, SetSessionModeResponse, StopReason, Usage,
};
use keepon_host::{Launched, Place};
use keepon_skills::Library;
use keepon_store::{Agent, ApprovalKind, Ending, Exit, Flags, LEAD, Millis, News, Phase, Store, Tx, Verdict};
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender};
use tokio::sync::oneshot;

use crate::choices::{Choices, MODE};
use crate::client::{Client, Responder};
use crate::error::{failed, invalid};
use crate::feed::Feed;
use crate::order::{Abilities, Order};
use crate::outlet::{Outlet, Shown};
use crate::prompt::{self, Prompt};
use crate::questions::{Choice, Questions};
use crate::signs::Signs;
use crate::slash::{self, Command, Meaning};
use crate::turn::{self, Facts};

pub struct Parts {
    pub place: Place,
    pub undo: fn(&Place, bool) -> Result<String, String>,
    pub client: Client,
    pub abilities: Abilities,
    pub signs: Rc<Signs>,
    /// To this session.
    pub own: UnboundedSender<Order>,
}

pub enum Parting {
    Left { in_mid_turn: bool },
    Closed(Responder),
    Stopped(Ending),
}

pub struct Conversation {
    store: Rc<Store>,
    session: String,
    place: Place,
    undo: fn(&Place, bool) -> Result<String, String>,
    library: Rc<Library>,
    outlet: Outlet,
    questions: Questions,
    /// From the start. They are shown with the first prompt, since clients drop what comes between turns.
    warnings: Vec<String>,
    /// The newest event from before this host, until the client has been brought up to it.
    past: Option<i64>,
    /// The id is yet to be told to the client.
    is_new: bool,
    turns: Vec<Turn>,
}

/// A prompt that has not been answered.
struct Turn {
    responder: Responder,
    began: Millis,
    is_cancelled: bool,
}

impl Conversation {
    pub fn new(launched: &mut Launched, is_new: bool, parts: Parts) -> Result<Self, keepon_host::Error> {
        let Parts { place, undo, client, abilities, signs, own } = parts;
        let (store, session) = (Rc::clone(&launched.store), launched.session.clone());
        let place = place.of(Some(&store.session(&session)?))?;
        let outlet = Outlet {
            store: Rc::clone(&store),
            session: session.clone(),
            client: client.clone(),
            signs,
            choices: Choices { settings: Rc::clone(&launched.settings), models: Rc::clone(&launched.roles.models) },
            feed: Feed::new(session.clone(), place.cwd.clone(), abilities),
            seen: 0,
            shown: Shown::default(),
        };
        Ok(Self {
            questions: Questions::new(client, own, place.folders()?),
            library: Rc::clone(&launched.roles.library),
            warnings: std::mem::take(&mut launched.warnings),
            past: Some(launched.first_event),
            turns: Vec::new(),
            store,
            session,
            place,
            undo,
            outlet,
            is_new,
        })
    }

    pub async fn run(&mut self, orders: &mut UnboundedReceiver<Order>) -> Parting {
        let signs = Rc::clone(&self.outlet.signs);
        let mut written: Option<oneshot::Receiver<()>> = None;
        loop {
            let step = tokio::select! {
                biased;
                order = orders.recv() => self.carry_out(order.unwrap_or(Order::Leave)).await,
                // While the client has not read the last batch, the next waits in the log.
                _ = async { written.as_mut()?.await.ok() }, if written.is_some() => {
                    written = None;
                    continue;
                }
                () = signs.news.notified(), if written.is_none() && self.past.is_none() => {
                    let reported = self.report();
                    written = Some(self.outlet.client.written());
                    reported.map(|()| None)
                }
            };
            match step {
                Ok(None) => {}
                Ok(Some(parting)) => return parting,
                Err(error) => return Parting::Stopped(Ending::new(Exit::Failed, error.message)),
            }
        }
    }

    /// An error ends the session. One that only spoils the order is its answer.
    async fn carry_out(&mut self, order: Order) -> Result<Option<Parting>, Error> {
        if self.past.is_some() && !matches!(order, Order::Open { .. }) {
            self.go_through_the_past(false).await.map_err(failed)?;
        }
        self.outlet.signs.news.notify_one();
        match order {
            Order::Open { replay, responder } => self.open(replay, responder).await?,
            Order::Prompt(blocks, responder) => match self.prompt(blocks).await {
                Ok(true) => self.turns.push(Turn { responder, began: self.store.now(), is_cancelled: false }),
                Ok(false) => {
                    self.outlet.flush();
                    responder.answer(Ok(PromptResponse::new(StopReason::EndTurn)));
                }
                Err(error) => responder.refuse(error),
            },
            Order::Cancel(None) => self.cancel().map_err(failed)?,
            Order::Cancel(Some(name)) => {
                let child = self.store.find_agent(&self.session, &name).map_err(failed)?;
                child.map_or(Ok(()), |child| self.store.write(|tx| interrupt(tx, &child))).map_err(failed)?;
            }
            Order::SetMode(mode, responder) => {
                responder.answer(self.choose(MODE, &mode).map(|_| SetSessionModeResponse::new()))
            }
            Order::SetOption { option, value, responder } => {
                let options = self.choose(&option, &value).and_then(|flags| self.outlet.choices.options(&flags));
                responder.answer(options.map(SetSessionConfigOptionResponse::new));
            }
            Order::Answer(question, answer) => self.answer(question, answer.into()).map_err(failed)?,
            Order::Close(responder) => return self.cancel().map(|()| Some(Parting::Closed(responder))).map_err(failed),
            Order::Leave => {
                return self.is_in_mid_turn().map(|in_mid_turn| Some(Parting::Left { in_mid_turn })).map_err(failed);
            }
        }
        Ok(None)
    }

    fn is_in_mid_turn(&self) -> keepon_store::Result<bool> {
        let agents = self.store.present_agents(&self.session)?;
        Ok(!self.turns.is_empty() || agents.iter().any(|agent| agent.phase != Phase::Idle))
    }

    async fn open(&mut self, replay: bool, responder: Responder) -> Result<(), Error> {
        if replay || self.past.is_some() {
            self.go_through_the_past(replay).await.map_err(failed)?;
        }
        let (flags, choices) = (self.store.flags(&self.session).map_err(failed)?, &self.outlet.choices);
        let (modes, options) = (choices.modes(&flags)?, choices.options(&flags)?);
        self.outlet.shown = Shown::default();
        self.outlet.shown.choice = Some((choices.mode(&flags)?, choices.model(&flags)?.name()));
        match std::mem::take(&mut self.is_new) {
            true => {
                responder.answer(Ok(NewSessionResponse::new(self.session.clone()).modes(modes).config_options(options)))
            }
            // An answer to `session/resume` has the same fields.
            false => responder.answer(Ok(LoadSessionResponse::new().modes(modes).config_options(options))),
        }
        let commands = AvailableCommandsUpdate::new(slash::available(&self.library));
        self.outlet.feed.show(LEAD, SessionUpdate::AvailableCommandsUpdate(commands));
        self.outlet.flush();
        Ok(())
    }

    /// Even where none of it is sent, the feed has to know the calls that are still open.
    async fn go_through_the_past(&mut self, is_sent: bool) -> keepon_store::Result<()> {
        let until = self.past.take().unwrap_or(self.outlet.seen);
        self.outlet.feed.start_over();
        (self.outlet.seen, self.outlet.feed.is_replay) = (0, true);
        loop {
            let is_all = self.outlet.take_events(until)?;
            if is_sent {
                self.outlet.flush()
            } else {
                self.outlet.feed.updates.clear()
            }
            if is_all {
                break;
            }
            let _ = self.outlet.client.written().await;
        }
        if !is_sent {
            self.outlet.feed.forget_children();
        }
        self.outlet.feed.is_replay = false;
        Ok(())
    }

    /// Returns whether it has set the lead to work.
    async fn prompt(&mut self, blocks: Vec<ContentBlock>) -> Result<bool, Error> {
        let Prompt { words, context, images } = prompt::read(blocks)?;
        let lead = self.store.lead(&self.session).map_err(failed)?.id;
        self.outlet.feed.prompted();
        match slash::meaning(&self.library, words)? {
            Meaning::Words(words) => {
                let text = words + &context;
                let news = News::Prompt { text: text.clone(), images };
                self.store.write(|tx| tx.post(lead, &news)).map_err(|error| match error {
                    keepon_store::Error::Refused(why) => invalid(why),
                    other => failed(other),
                })?;
                self.outlet.feed.echoes.push_back(self.store.scrub(text));
            }
            Meaning::Command(Command::Compact) if self.store.last_entry(lead).map_err(failed)? == 0 => {
                self.outlet.feed.say("There is no history to compact yet.");
                return Ok(false);
            }
            Meaning::Command(Command::Compact) => self.store.write(|tx| tx.set_compact(lead, true)).map_err(failed)?,
            Meaning::Command(command) => {
                let (undo, place) = (self.undo, self.place.clone());
                let (Ok(words) | Err(words)) =
                    keepon_commands::off_thread(move || undo(&place, command == Command::Redo)).await;
                self.outlet.feed.say(&words.replace('\n', "  \n"));
                return Ok(false);
            }
        }
        self.warnings.drain(..).for_each(|warning| self.outlet.feed.note(NoticeSeverity::Warning, &warning));
        self.outlet.signs.trouble.take();
        self.outlet.signs.is_at_rest.set(false);
        self.questions.bring_back();
        Ok(true)
    }

    /// As Esc does in the view, it stops the lead and its subagents. Teammates and background jobs go on.
    fn cancel(&mut self) -> keepon_store::Result<()> {
        self.turns.iter_mut().for_each(|turn| turn.is_cancelled = true);
        let echoes = &mut self.outlet.feed.echoes;
        self.store.write(|tx| {
            let lead = tx.lead(&self.session)?;
            for letter in tx.unread(lead.id)? {
                let is_ours = |sent: &String| matches!(&letter.news, News::Prompt { text, .. } if text == sent);
                if echoes.iter().rposition(is_ours).and_then(|place| echoes.remove(place)).is_some() {
                    tx.discard(letter.id)?;
                }
            }
            interrupt(tx, &lead)
        })
    }

    fn choose(&self, option: &str, value: &str) -> Result<Flags, Error> {
        let flags = self.outlet.choices.with(self.store.flags(&self.session).map_err(failed)?, option, value)?;
        self.store.write(|tx| tx.set_flags(&self.session, &flags)).map_err(failed)?;
        Ok(flags)
    }

    fn answer(&mut self, id: i64, choice: Choice) -> keepon_store::Result<()> {
        self.questions.set_aside(id);
        let question = self.store.approval(id)?;
        let asker = self.store.agent_named(&self.session, &question.agent)?;
        let holds_the_lead = question.kind == ApprovalKind::Permission
            && self.store.family(self.store.lead(&self.session)?.id)?.contains(&asker.id);
        let decided = match choice {
            _ if question.verdict != Verdict::Pending => return Ok(()),
            Choice::Allow { always } => self.store.write(|tx| tx.approve(id, always, None)),
            Choice::Reject => self.store.write(|tx| tx.deny(id, None)),
            Choice::Cancelled if holds_the_lead => return self.cancel(),
            Choice::Cancelled => return Ok(()),
            Choice::Unclear(why) => {
                let words =
                    format!("the editor gave no answer ({why}). Use `keepon approve {id}` or `keepon deny {id}`");
                self.outlet.feed.note(NoticeSeverity::Error, &words);
                return Ok(());
            }
        };
        match decided {
            // Another process has just answered it.
            Ok(_) | Err(keepon_store::Error::Refused(_)) => Ok(()),
            Err(error) => Err(error),
        }
    }

    /// Sends what is new and, once that is all, answers the prompts whose turn is over.
    fn report(&mut self) -> Result<(), Error> {
        let signs = Rc::clone(&self.outlet.signs);
        if !self.outlet.take_news().map_err(failed)? {
            signs.news.notify_one();
            self.outlet.flush();
            return Ok(());
        }
        self.outlet.take_changes()?;
        self.outlet.feed.show_running();
        let is_interrupting = self.store.lead(&self.session).map_err(failed)?.interrupted;
        let is_at_rest = signs.is_at_rest.get();
        if !is_interrupting {
            self.questions.follow(&self.store, &self.session, &mut self.outlet.feed, is_at_rest).map_err(failed)?;
        }
        self.outlet.flush();
        let jobs = self.store.live_jobs(&self.session).map_err(failed)?;
        for turn in std::mem::take(&mut self.turns) {
            let facts = Facts {
                is_cancelled: turn.is_cancelled,
                is_interrupting,
                is_at_rest,
                is_asking: self.questions.are_out(),
                awaits_a_job: jobs.iter().any(|job| job.holds_the_run() && job.started >= turn.began),
                failure: signs.stall.borrow().clone().or_else(|| signs.trouble.borrow().clone()),
            };
            match turn::end_of(facts) {
                Some(end) => self.end(turn, end),
                None => self.turns.push(turn),
            }
        }
        Ok(())
    }

    fn end(&self, turn: Turn, end: Result<StopReason, Error>) {
        let usage = self.store.session(&self.session).ok().map(|session| {
            let tokens = session.usage;
            Usage::new(tokens.prompt().saturating_add(tokens.output), tokens.input, tokens.output)
                .cached_read_tokens(tokens.cache_read)
                .cached_write_tokens(tokens.cache_write)
        });
        let hidden = |error: Error| failed(self.store.scrub(error.message));
        turn.responder.answer(end.map(|reason| PromptResponse::new(reason).usage(usage)).map_err(hidden));
    }

    /// The host has ended. One last batch is sent, and what is beyond it stays in the log.
    pub fn finish(mut self, ending: &Ending) {
        if self.past.is_none() && !self.outlet.feed.is_replay && self.outlet.take_news().is_ok() {
            self.outlet.flush();
        }
        self.questions.withdraw_all();
        for turn in std::mem::take(&mut self.turns) {
            let end = if turn.is_cancelled { Ok(StopReason::Cancelled) } else { turn::cut_short_by(ending) };
            self.end(turn, end);
        }
    }
}

fn interrupt(tx: &Tx, agent: &Agent) -> keepon_store::Result<()> {
    if agent.phase != Phase::Idle || agent.compact { tx.interrupt(agent.id) } else { Ok(()) }
}
