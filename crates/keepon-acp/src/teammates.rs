//! The agents besides the lead: child sessions for a client that knows those, and for any other a call while they work.

use std::collections::VecDeque;

use agent_client_protocol_schema::v1::{
    IdleStateUpdate, RequiresActionStateUpdate, RunningStateUpdate, SessionCancelCapabilities, SessionId,
    SessionUpdate, StateUpdate, SubagentSessionCapabilities, SubagentUpdate, ToolCall, ToolCallId, ToolCallStatus,
    ToolCallUpdate, ToolCallUpdateFields,
};
use keepon_store::{Agent, Event, LEAD, State, Status};

use crate::calls::{Call, one_line, verbatim, with_status};

const SHOWN_LINES: usize = 12;

pub fn session_of(session: &str, agent: &str) -> SessionId {
    SessionId::new(if agent == LEAD { session.into() } else { format!("{session}/{agent}") })
}

/// The session, and the agent if it is a child's id.
pub fn parts_of(id: &str) -> (&str, Option<&str>) {
    id.split_once('/').map_or((id, None), |(session, agent)| (session, Some(agent)))
}

pub fn announcement(agent: &Agent) -> SubagentUpdate {
    let role = Some(agent.profile.role.as_str()).filter(|role| !role.is_empty()).unwrap_or(agent.kind.as_str());
    SubagentUpdate::new(session_of(&agent.session, &agent.name))
        .title(agent.name.clone())
        .description(one_line(role))
        .capabilities(SubagentSessionCapabilities::new().cancel(SessionCancelCapabilities::new()))
}

pub fn state_of(state: State, has_asked: bool) -> StateUpdate {
    match state {
        State::Waiting if has_asked => StateUpdate::RequiresAction(RequiresActionStateUpdate::new()),
        State::Working | State::Waiting => StateUpdate::Running(RunningStateUpdate::new()),
        State::Idle | State::Shutdown => StateUpdate::Idle(IdleStateUpdate::new()),
    }
}

/// A stretch of one agent's work as a call, which shows the last things that it did.
#[derive(Default)]
pub struct Stretch {
    call: Option<ToolCallId>,
    lines: VecDeque<String>,
}

impl Stretch {
    pub fn take(&mut self, agent: &str, id: i64, event: &Event) -> Vec<SessionUpdate> {
        let line = match event {
            Event::AgentState { state: State::Idle | State::Shutdown, .. } => {
                self.lines.clear();
                let ended = self.call.take().map(|call| with_status(call, ToolCallStatus::Completed));
                return Vec::from_iter(ended.map(SessionUpdate::ToolCallUpdate));
            }
            Event::Text { text } => one_line(text),
            Event::ToolCall { name, input, .. } => format!("> {}", Call::new(id, name.clone(), input).title()),
            Event::ToolResult { name, text, is_error: true, .. } => one_line(&format!("! {name} failed: {text}")),
            Event::Retry { cause, attempt, .. } => one_line(&format!("Retry {attempt}: {cause}")),
            Event::Event { news: Some(news), .. } => one_line(&format!("< {}", news.in_words().0)),
            Event::Task { id, subject, status: Status::Completed, .. } if self.call.is_some() => {
                one_line(&format!("Task {id} is done: {subject}"))
            }
            _ => return Vec::new(),
        };
        if self.lines.len() == SHOWN_LINES {
            self.lines.pop_front();
        }
        self.lines.push_back(line);
        let content = vec![verbatim(&self.lines.make_contiguous().join("\n"))];
        vec![match &self.call {
            Some(call) => SessionUpdate::ToolCallUpdate(ToolCallUpdate::new(
                call.clone(),
                ToolCallUpdateFields::new().content(content),
            )),
            None => {
                let call = self.call.insert(format!("agent-{id}").into()).clone();
                let title = format!("Agent {agent}");
                SessionUpdate::ToolCall(ToolCall::new(call, title).status(ToolCallStatus::InProgress).content(content))
            }
        }]
    }
}
