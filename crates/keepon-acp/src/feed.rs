//! The event log, and replies as they arrive, as updates. A replay goes the same way as a turn that is under way.

use std::collections::{HashMap, VecDeque};
use std::path::PathBuf;

use agent_client_protocol_schema::v1::{
    CompactionStatus, CompactionUpdate, ContentChunk, MessageId, Notice, NoticeSeverity, SessionId, SessionMessage,
    SessionNotification, SessionUpdate, SubagentUpdate, ToolCallStatus,
};
use keepon_store::{Agent, ApprovalKind, Event, LEAD, Logged, News, Status, Verdict};
use keepon_text::shorten;

use crate::calls::{Call, one_line, with_status};
use crate::order::Abilities;
use crate::speech::Speech;
use crate::teammates::{self, Stretch, session_of};

const LONGEST_NOTE: usize = 4000;

pub struct Feed {
    session: String,
    /// Where the lead works.
    folder: PathBuf,
    abilities: Abilities,
    threads: HashMap<String, Thread>,
    /// The prompts that the client has sent, and so shows already.
    pub echoes: VecDeque<String>,
    /// Notes are for the moment, and a replay leaves them out.
    pub is_replay: bool,
    /// What is yet to be sent.
    pub updates: Vec<SessionNotification>,
}

/// What is kept of one agent.
#[derive(Default)]
struct Thread {
    /// The agent in whose session its child session was announced.
    parent: Option<String>,
    speech: Speech,
    /// Those with no result, by the provider's id, and whether each has been shown as running.
    calls: Vec<(String, Call, bool)>,
    has_asked: bool,
    stretch: Stretch,
}

impl Feed {
    pub fn new(session: String, folder: PathBuf, abilities: Abilities) -> Self {
        let (echoes, updates) = Default::default();
        let threads = HashMap::from([(LEAD.into(), Thread::default())]);
        Self { session, folder, abilities, threads, echoes, is_replay: false, updates }
    }

    /// For a client that knows nothing of the session.
    pub fn start_over(&mut self) {
        *self = Self::new(self.session.clone(), self.folder.clone(), self.abilities);
    }

    /// After a replay that was not sent: child sessions are announced again when they next do something.
    pub fn forget_children(&mut self) {
        self.threads.retain(|name, _| name == LEAD);
    }

    pub fn knows(&self, agent: &str) -> bool {
        self.threads.contains_key(agent)
    }

    /// Comes before anything of the agent's, and after its `parent`.
    pub fn meet(&mut self, agent: &Agent, parent: &str) {
        self.threads.insert(agent.name.clone(), Thread { parent: Some(parent.into()), ..Thread::default() });
        if self.abilities.child_sessions {
            self.show(parent, SessionUpdate::SubagentUpdate(teammates::announcement(agent)));
        }
    }

    pub fn has_a_session(&self, agent: &str) -> bool {
        agent == LEAD || self.abilities.child_sessions && self.knows(agent)
    }

    /// The session in which the client sees the agent's doings.
    pub fn session_for(&self, agent: &str) -> SessionId {
        session_of(&self.session, if self.has_a_session(agent) { agent } else { LEAD })
    }

    /// The call that the client has been shown under the provider's id `id`.
    pub fn call(&self, agent: &str, id: &str) -> Option<&Call> {
        self.threads.get(agent)?.calls.iter().find(|(own, ..)| own == id).map(|(_, call, _)| call)
    }

    pub fn show(&mut self, agent: &str, update: SessionUpdate) {
        let is_between = matches!(update, SessionUpdate::ToolCall(_) | SessionUpdate::UserMessageChunk(_));
        if is_between && self.has_a_session(agent) {
            self.thread(agent).speech.pause();
        }
        self.updates.push(SessionNotification::new(self.session_for(agent), update));
    }

    fn thread(&mut self, agent: &str) -> &mut Thread {
        self.threads.entry(agent.into()).or_default()
    }

    /// The client shows a prompt of its own.
    pub fn prompted(&mut self) {
        self.thread(LEAD).speech.pause();
    }

    pub fn begin(&mut self, agent: &str, after: i64) {
        self.thread(agent).speech.begin(after);
    }

    pub fn stream(&mut self, agent: &str, text: String, is_thought: bool) {
        if self.has_a_session(agent)
            && let Some(update) = self.thread(agent).speech.stream(text, is_thought)
        {
            self.show(agent, update);
        }
    }

    /// keepon's own words, as a message.
    pub fn say(&mut self, text: &str) {
        let id = format!("note-{:x}", fastrand::u64(..));
        let update = self.thread(LEAD).speech.chunk(id, text);
        self.show(LEAD, update);
    }

    /// A line for the person, which no model sees.
    pub fn note(&mut self, severity: NoticeSeverity, text: &str) {
        let text = shorten(text.trim(), LONGEST_NOTE);
        if self.is_replay || text.is_empty() {
        } else if self.abilities.notices {
            let title = one_line(text.lines().next().unwrap_or_default());
            let more = (title != text).then_some(text);
            self.show(LEAD, SessionUpdate::Notice(Notice::new(severity, title).description(more)));
        } else {
            self.say(&format!("> keepon: {}", text.replace('\n', "\n> ")));
        }
    }

    /// An agent's calls take effect in their order, so its first one without a result is the one that runs.
    pub fn show_running(&mut self) {
        let mut running = Vec::new();
        for (agent, thread) in self.threads.iter_mut().filter(|(_, thread)| !thread.has_asked) {
            if let Some((_, call, is_shown @ false)) = thread.calls.first_mut() {
                *is_shown = true;
                running.push((agent.clone(), with_status(call.id.clone(), ToolCallStatus::InProgress)));
            }
        }
        running.into_iter().for_each(|(agent, update)| self.show(&agent, SessionUpdate::ToolCallUpdate(update)));
    }

    pub fn take(&mut self, Logged { id, agent, event, .. }: Logged) {
        let by = if agent == LEAD { String::new() } else { format!("{agent}: ") };
        match &event {
            Event::Note { text } => self.note(NoticeSeverity::Warning, &format!("{by}{text}")),
            Event::Task { id, subject, status: Status::Failed, detail, .. } => {
                let why = format!("task {id} failed: {subject}\n{}", detail.as_deref().unwrap_or_default());
                self.note(NoticeSeverity::Error, &why);
            }
            _ if self.has_a_session(&agent) => self.take_in_its_session(&agent, id, event),
            // Not an agent's, but a person's change to the board.
            _ if !self.knows(&agent) => {}
            _ => self
                .thread(&agent)
                .stretch
                .take(&agent, id, &event)
                .into_iter()
                .for_each(|shown| self.show(LEAD, shown)),
        }
    }

    fn take_in_its_session(&mut self, agent: &str, event_id: i64, event: Event) {
        let folder = (agent == LEAD).then(|| self.folder.clone());
        let thread = self.thread(agent);
        match event {
            Event::Text { text } => {
                thread.speech.complete(event_id, &text).into_iter().for_each(|update| self.show(agent, update));
            }
            Event::ToolCall { id, name, input } => {
                let call = Call::new(event_id, name, &input);
                let update = SessionUpdate::ToolCall(call.announcement(folder.as_deref()));
                thread.calls.push((id, call, false));
                self.show(agent, update);
            }
            Event::ToolResult { id, text, is_error, diff, .. } => {
                let Some(place) = thread.calls.iter().position(|(own, ..)| *own == id) else { return };
                let (_, call, _) = thread.calls.remove(place);
                self.show(agent, SessionUpdate::ToolCallUpdate(call.result(&text, is_error, diff.as_deref())));
                call.plan()
                    .filter(|_| !is_error)
                    .into_iter()
                    .for_each(|plan| self.show(agent, SessionUpdate::Plan(plan)));
            }
            Event::Approval { kind: ApprovalKind::Permission, verdict, .. } => {
                thread.has_asked = verdict == Verdict::Pending;
                thread.calls.iter_mut().for_each(|(.., is_shown)| *is_shown = false);
            }
            Event::AgentState { state, .. } => {
                let Some(parent) = thread.parent.clone() else { return };
                let state = teammates::state_of(state, thread.has_asked);
                let update = SubagentUpdate::new(self.session_for(agent)).state(state);
                self.show(&parent, SessionUpdate::SubagentUpdate(update));
            }
            Event::Event { kind, text, .. } if kind == "prompt" => self.take_prompt(agent, event_id, text),
            Event::Event { news: Some(news), .. } => self.take_news(agent, event_id, &news),
            Event::Retry { cause, attempt, wait_ms } => {
                let by = if agent == LEAD { String::new() } else { format!("{agent}: ") };
                let when = if wait_ms < 1000 { String::new() } else { format!(" in {} s", wait_ms / 1000) };
                self.note(NoticeSeverity::Warning, &format!("{by}retry {attempt}{when}: {cause}"));
            }
            Event::Compaction { .. } if self.abilities.compactions => {
                let update = CompactionUpdate::new(format!("compaction-{event_id}"), CompactionStatus::Completed);
                self.show(agent, SessionUpdate::CompactionUpdate(update));
            }
            Event::Compaction { tokens_before, tokens_after, .. } if agent == LEAD => {
                self.note(NoticeSeverity::Info, &format!("compacted from {tokens_before} to {tokens_after} tokens"));
            }
            _ => {}
        }
    }

    fn take_prompt(&mut self, agent: &str, event: i64, text: String) {
        match self.echoes.iter().position(|sent| agent == LEAD && !self.is_replay && *sent == text) {
            Some(place) => drop(self.echoes.remove(place)),
            None => {
                let chunk = ContentChunk::new(text.into()).message_id(MessageId::new(format!("prompt-{event}")));
                self.show(agent, SessionUpdate::UserMessageChunk(chunk));
            }
        }
    }

    /// What explains why an agent goes to work.
    fn take_news(&mut self, agent: &str, event: i64, news: &News) {
        let (title, body) = news.in_words();
        match news {
            News::Message { from, .. } if self.abilities.child_sessions && self.has_a_session(from) => {
                let mail = SessionMessage::new(format!("mail-{event}"))
                    .sender_session_id(self.session_for(from))
                    .recipient_session_id(self.session_for(agent))
                    .content(vec![body.into()]);
                self.show(agent, SessionUpdate::SessionMessage(mail));
            }
            News::Message { from, .. } if self.knows(from) => {}
            News::Message { .. }
            | News::ScheduledPrompt { .. }
            | News::TaskAssigned { .. }
            | News::ReviewRequest { .. } => {
                self.take_prompt(agent, event, format!("{title}\n\n{}", shorten(body, LONGEST_NOTE)));
            }
            _ => {}
        }
    }
}
