//! Mail between agents, and the requests that wait for an answer.

use rusqlite::Row;

use crate::{Agent, AgentId, Db, JobKind, Kind, Millis, News, Result, Tx, message_id, refuse};

const MAX_MESSAGE_BYTES: usize = 64 << 10;
const MAX_UNREAD: usize = 10_000;

#[derive(Clone, Copy, Debug, Default)]
pub struct Mail<'a> {
    pub content: &'a str,
    /// An answer is expected by this time.
    pub deadline: Option<Millis>,
    pub reply_to: Option<&'a str>,
}

/// A request or a spawn prompt that has no answer yet.
#[derive(Clone, Debug)]
pub struct OpenRequest {
    pub id: i64,
    pub asker: AgentId,
    pub askee: String,
    /// False for a spawn prompt.
    pub tracked: bool,
    pub deadline: Option<Millis>,
    sent: Millis,
    /// The askee has sent the asker nothing since, or only questions of its own.
    pub owed: bool,
}

macro_rules! requests {
    ($condition:literal) => {
        concat!(
            "SELECT requests.*, agents.name, inbox.time FROM requests CROSS JOIN agents ON agents.id = askee
             CROSS JOIN inbox ON inbox.id = requests.id WHERE ",
            $condition,
            " ORDER BY requests.id"
        )
    };
}

fn read(row: &Row) -> rusqlite::Result<OpenRequest> {
    Ok(OpenRequest {
        id: row.get("id")?,
        asker: row.get("asker")?,
        askee: row.get("name")?,
        tracked: row.get("tracked")?,
        deadline: row.get("deadline")?,
        sent: row.get("time")?,
        owed: row.get("owed")?,
    })
}

pub(crate) fn check_content(content: &str) -> Result<()> {
    if content.trim().is_empty() {
        refuse!("the message is empty");
    }
    if content.len() > MAX_MESSAGE_BYTES {
        refuse!(
            "the message has {} bytes, and the limit is {MAX_MESSAGE_BYTES}. Put the text in a file, and send its path",
            content.len()
        );
    }
    Ok(())
}

impl Db {
    /// What the agent has asked of others.
    pub fn requests_of(&self, asker: AgentId) -> Result<Vec<OpenRequest>> {
        self.rows(requests!("asker = ?"), [asker], read)
    }

    /// What the agent has read and not answered.
    pub fn requests_to(&self, askee: AgentId) -> Result<Vec<OpenRequest>> {
        self.rows(requests!("askee = ? AND delivered"), [askee], read)
    }

    pub fn next_request_deadline(&self, session: &str) -> Result<Option<Millis>> {
        self.value("SELECT min(deadline) FROM requests WHERE session = ?", [session])
    }
}

impl Tx<'_> {
    /// Whom an address means. `*` is the lead and the teammates, without those that were told to shut down.
    pub fn receivers(&self, session: &str, address: &str) -> Result<Vec<Agent>> {
        if address == "*" {
            let is_member = |agent: &Agent| matches!(agent.kind, Kind::Lead | Kind::Teammate) && !agent.dismissed;
            return Ok(self.present_agents(session)?.into_iter().filter(is_member).collect());
        }
        if address.contains('@') && self.hub()?.is_some() {
            return Ok(vec![self.stand_in_named(session, address)?]);
        }
        let to = self.agent_named(session, address)?;
        if matches!(to.kind, Kind::Subagent | Kind::Reviewer) || (to.kind == Kind::Firing && to.dismissed) {
            refuse!("{} was started for one errand, and takes no mail. Write to the lead or a teammate", to.name);
        }
        Ok(vec![to])
    }

    /// Mail from a program outside the session. Returns its id.
    pub fn send_from_outside(&self, from: &str, to: &Agent, content: &str) -> Result<i64> {
        self.admit(to, content)?;
        self.post(
            to.id,
            &News::Message { from: from.into(), content: content.into(), expects_reply: false, reply_to: None },
        )
    }

    /// Returns the message's id. Mail that asks nothing answers the oldest open request of its receiver, if it names none.
    pub fn send(&self, from: &Agent, to: &Agent, mail: Mail) -> Result<i64> {
        self.admit(to, mail.content)?;
        let open: Vec<_> = self.requests_to(from.id)?.into_iter().filter(|request| request.asker == to.id).collect();
        let answered = open.iter().filter(|request| request.tracked).find(|request| match mail.reply_to {
            Some(id) => id == message_id(request.id),
            None => mail.deadline.is_none(),
        });
        for request in &open {
            match !request.tracked || answered.is_some_and(|answered| answered.id == request.id) {
                true => self.run("DELETE FROM requests WHERE id = ?", [request.id])?,
                // Neither a question nor the answer to another request settles this one: the end of a turn does.
                false if answered.is_some() || mail.deadline.is_some() => 0,
                false => self.run("UPDATE requests SET owed = 0 WHERE id = ?", [request.id])?,
            };
        }
        let reply_to = mail.reply_to.map(String::from).or(answered.map(|request| message_id(request.id)));
        let (content, expects_reply) = (mail.content.into(), mail.deadline.is_some());
        let id = self.post(to.id, &News::Message { from: from.name.clone(), content, expects_reply, reply_to })?;
        if expects_reply {
            self.open_request(id, from, to, mail.deadline)?;
        }
        Ok(id)
    }

    /// A new teammate's first words, which its last text answers.
    pub fn send_spawn_prompt(&self, from: &Agent, to: &Agent, content: &str) -> Result<()> {
        let id = self.send(from, to, Mail { content, ..Mail::default() })?;
        self.open_request(id, from, to, None)
    }

    fn open_request(&self, id: i64, from: &Agent, to: &Agent, deadline: Option<Millis>) -> Result<()> {
        let values = (id, &from.session, from.id, to.id, deadline.is_some(), deadline);
        self.run(
            "INSERT INTO requests (id, session, asker, askee, tracked, deadline) VALUES (?, ?, ?, ?, ?, ?)",
            values,
        )
        .map(drop)
    }

    fn admit(&self, to: &Agent, content: &str) -> Result<()> {
        check_content(content)?;
        if self.count("SELECT count(*) FROM inbox WHERE agent = ? AND delivered = 0", [to.id])? >= MAX_UNREAD {
            refuse!("{} has {MAX_UNREAD} unread messages. Wait until it has read them", to.name);
        }
        Ok(())
    }

    /// Sends `text` as the answer to all that the agent has read and still owes an answer to.
    ///
    /// "I will wait for the build" is no answer, so a request stays open while the agent awaits something that it
    /// began afterwards. What it began before does not count, or two agents could wait for each other.
    pub fn answer_requests(&self, agent: &Agent, text: &str) -> Result<()> {
        let content = &text[..text.floor_char_boundary(MAX_MESSAGE_BYTES)];
        let (jobs, asked) = (self.live_jobs_of(agent)?, self.requests_of(agent.id)?);
        let is_in_hand = |request: &OpenRequest| {
            jobs.iter().any(|job| job.holds_the_run() && job.started >= request.sent)
                || asked.iter().any(|own| own.deadline.is_some() && own.id > request.id)
        };
        for request in self.requests_to(agent.id)?.into_iter().filter(|request| request.owed && !is_in_hand(request)) {
            if self.has_unread_outcome(agent, &request)? {
                continue;
            }
            self.run("DELETE FROM requests WHERE id = ?", [request.id])?;
            let reply_to = request.tracked.then(|| message_id(request.id));
            let answer =
                News::Message { from: agent.name.clone(), content: content.into(), expects_reply: false, reply_to };
            self.post(request.asker, &answer)?;
        }
        Ok(())
    }

    /// Whether something that the agent began after `request` ended while it was saying that it would wait.
    fn has_unread_outcome(&self, agent: &Agent, request: &OpenRequest) -> Result<bool> {
        let since = message_id(request.id);
        for letter in self.unread(agent.id)? {
            let is_outcome = match &letter.news {
                News::Message { reply_to: Some(id), .. } | News::RequestTimeout { id, .. } => {
                    (id.len(), id) > (since.len(), &since)
                }
                News::TaskNotification { task_id, .. } => {
                    let job = self.job_named(&agent.session, task_id)?;
                    job.kind == JobKind::Command && !job.stop_requested && job.started >= request.sent
                }
                _ => false,
            };
            if is_outcome {
                return self.has_waking_news(agent.id);
            }
        }
        Ok(false)
    }

    /// Tells each asker whose deadline has passed. The request stays open for a late answer.
    pub fn expire_requests(&self, session: &str) -> Result<()> {
        for request in self.rows(requests!("requests.session = ? AND deadline <= ?"), (session, self.now), read)? {
            self.run("UPDATE requests SET deadline = NULL WHERE id = ?", [request.id])?;
            self.post(request.asker, &News::RequestTimeout { id: message_id(request.id), to: request.askee })?;
        }
        Ok(())
    }
}
