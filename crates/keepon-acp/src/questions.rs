//! A session's open questions as permission requests. They stay in the store, so `keepon approve` answers them too.

use std::collections::{HashMap, HashSet};
use std::io::Read;
use std::path::Path;

use agent_client_protocol_schema::v1::{
    Error, PermissionOption, PermissionOptionKind, RequestId, RequestPermissionOutcome, RequestPermissionRequest,
    RequestPermissionResponse, SessionUpdate, ToolCall, ToolCallId, ToolCallStatus, ToolCallUpdate,
    ToolCallUpdateFields,
};
use keepon_commands::Folders;
use keepon_store::{Approval, ApprovalKind, LEAD, Result, Store, Verdict};
use serde::Deserialize;
use serde_json::Value;
use tokio::sync::mpsc::UnboundedSender;

use crate::calls::{Call, one_line, verbatim, with_status};
use crate::client::Client;
use crate::feed::Feed;
use crate::order::Order;

const ALLOW: &str = "allow";
const ALWAYS: &str = "always";
const REJECT: &str = "reject";
const MAX_PREVIEW_BYTES: u64 = 1 << 20;

pub struct Questions {
    client: Client,
    answers: UnboundedSender<Order>,
    folders: Folders,
    asked: HashMap<i64, RequestId>,
    /// The calls that stand for questions whose own call the client does not see.
    stand_ins: HashMap<i64, ToolCallId>,
    /// Those that the client has closed with no answer. They are asked again after the next prompt.
    set_aside: HashSet<i64>,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Choice {
    Allow {
        always: bool,
    },
    Reject,
    Cancelled,
    /// Why there is no answer that can be used.
    Unclear(String),
}

impl From<Result<Value, Error>> for Choice {
    fn from(answer: Result<Value, Error>) -> Self {
        let read = |answer: Value| RequestPermissionResponse::deserialize(answer).map_err(|error| error.to_string());
        match answer.map_err(|error| error.message).and_then(read).map(|answer| answer.outcome) {
            Ok(RequestPermissionOutcome::Selected(selected)) => match &*selected.option_id.0 {
                ALLOW => Self::Allow { always: false },
                ALWAYS => Self::Allow { always: true },
                REJECT => Self::Reject,
                other => Self::Unclear(one_line(&format!("{other:?} was not one of the options"))),
            },
            Ok(_) => Self::Cancelled,
            Err(why) => Self::Unclear(one_line(&why)),
        }
    }
}

impl Questions {
    pub fn new(client: Client, answers: UnboundedSender<Order>, folders: Folders) -> Self {
        let (asked, stand_ins, set_aside) = Default::default();
        Self { client, answers, folders, asked, stand_ins, set_aside }
    }

    pub fn are_out(&self) -> bool {
        !self.asked.is_empty()
    }

    pub fn set_aside(&mut self, id: i64) {
        self.asked.remove(&id);
        self.set_aside.insert(id);
    }

    pub fn bring_back(&mut self) {
        self.set_aside.clear();
    }

    pub fn withdraw_all(&mut self) {
        self.asked.drain().for_each(|(_, request)| self.client.withdraw(request));
    }

    /// Takes back what has been settled, and asks what is new. A plan is the lead's to judge, unless it has let it lie.
    pub fn follow(&mut self, store: &Store, session: &str, feed: &mut Feed, is_at_rest: bool) -> Result<()> {
        let open = store.open_approvals(Some(session))?;
        let is_settled = |id: &i64| open.iter().all(|question| question.id != *id);
        self.asked.extract_if(|id, _| is_settled(id)).for_each(|(_, request)| self.client.withdraw(request));
        for (id, call) in self.stand_ins.extract_if(|id, _| is_settled(id)) {
            let is_approved = store.approval(id)?.verdict == Verdict::Approved;
            let status = if is_approved { ToolCallStatus::Completed } else { ToolCallStatus::Failed };
            feed.show(LEAD, SessionUpdate::ToolCallUpdate(with_status(call, status)));
        }
        for question in open.iter().filter(|question| is_at_rest || question.kind != ApprovalKind::Plan) {
            if !self.asked.contains_key(&question.id) && !self.set_aside.contains(&question.id) {
                let request = self.request(store, question, feed)?;
                // The client must know a call before it is asked about it.
                feed.updates.drain(..).for_each(|update| self.client.update(update));
                let (answers, id) = (self.answers.clone(), question.id);
                let on_answer = Box::new(move |answer| drop(answers.send(Order::Answer(id, answer))));
                self.asked.insert(id, self.client.request("session/request_permission", request, on_answer));
            }
        }
        Ok(())
    }

    fn request(&mut self, store: &Store, question: &Approval, feed: &mut Feed) -> Result<RequestPermissionRequest> {
        let agent = store.agent_named(&question.session, &question.agent)?;
        let pending = store.pending_call(question.call)?.filter(|_| question.kind == ApprovalKind::Permission);
        let slot = store.slot_of(agent.parent.unwrap_or(agent.id))?.filter(|slot| slot.task.is_some());
        let folder = slot.map_or_else(|| self.folders.start.clone(), |slot| self.folders.slot(slot.number));
        let mut content = vec![verbatim(&question.summary)];
        let mut shown = match &pending {
            Some(pending) => {
                let call = Call::new(0, pending.call.name.clone(), &pending.call.input);
                let as_it_is = |file: &Path| text_of(file).map(|text| store.scrub(text));
                content.extend(call.file(Some(&folder)).and_then(|file| call.preview(file, as_it_is)).map(Into::into));
                call.announcement(Some(&folder))
            }
            None if question.kind == ApprovalKind::Plan => ToolCall::new("", "Go ahead with this plan"),
            None => ToolCall::new("", one_line(question.summary.lines().next().unwrap_or_default())),
        }
        .content(content);
        let asker = match pending.and_then(|pending| feed.call(&agent.name, &pending.call.id)) {
            Some(call) => {
                shown.tool_call_id = call.id.clone();
                agent.name.as_str()
            }
            None => {
                shown.tool_call_id = format!("question-{}", question.id).into();
                shown.title = format!("{}: {}", agent.name, shown.title);
                if self.stand_ins.insert(question.id, shown.tool_call_id.clone()).is_none() {
                    feed.show(LEAD, SessionUpdate::ToolCall(shown.clone()));
                }
                LEAD
            }
        };
        let fields = ToolCallUpdateFields::new().title(shown.title).kind(shown.kind).status(ToolCallStatus::Pending);
        let fields = fields.content(shown.content).locations(shown.locations).raw_input(shown.raw_input);
        let call = ToolCallUpdate::new(shown.tool_call_id, fields);
        Ok(RequestPermissionRequest::new(feed.session_for(asker), call, options(&question.rules)))
    }
}

/// `rules` are those that an answer for good would add.
fn options(rules: &[String]) -> Vec<PermissionOption> {
    let for_good = format!("Always allow {} in this project", rules.join(", "));
    let always =
        (!rules.is_empty()).then(|| PermissionOption::new(ALWAYS, for_good, PermissionOptionKind::AllowAlways));
    let allow = PermissionOption::new(ALLOW, "Allow", PermissionOptionKind::AllowOnce);
    [allow]
        .into_iter()
        .chain(always)
        .chain([PermissionOption::new(REJECT, "Reject", PermissionOptionKind::RejectOnce)])
        .collect()
}

/// It is looked at before it is opened, since opening a FIFO would wait for ever.
fn text_of(file: &Path) -> Option<String> {
    file.metadata().ok().filter(std::fs::Metadata::is_file)?;
    let mut bytes = Vec::new();
    std::fs::File::open(file).ok()?.take(MAX_PREVIEW_BYTES).read_to_end(&mut bytes).ok()?;
    Some(String::from_utf8_lossy(&bytes).into())
}
