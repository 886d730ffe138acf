//! Mail between machines. An agent elsewhere has a stand-in in each session that writes to it or hears from it, so that
//! requests, answers and timeouts work as they do within one.

use serde::{Deserialize, Serialize};

use super::membership::Membership;
use super::records::DELETED;
use super::wire::{Record, RecordKind, Write};
use crate::{Agent, Db, Error, Kind, Mail, NewAgent, News, Profile, Result, Tx, message_id, refuse};

/// The fact of a stand-in that holds the session of the agent that it stands for.
const HOME: &str = "home";

/// Stored in this JSON shape. The receiver's machine deletes it as it delivers it.
#[derive(Serialize, Deserialize)]
struct Letter {
    to: Address,
    from: Sender,
    content: String,
}

#[derive(Clone, Serialize, Deserialize)]
struct Address {
    machine: String,
    session: String,
    agent: String,
}

#[derive(Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Sender {
    Person,
    Program {
        name: String,
    },
    /// `id` is the message's on the sender's machine, and `reply_to` one on the receiver's.
    Agent {
        address: Address,
        id: String,
        expects_reply: bool,
        reply_to: Option<String>,
    },
}

impl Db {
    /// Whom `name@machine` means: that agent of a live host there, else of the newest session that has one.
    fn address(&self, given: &str, home: Option<&str>) -> Result<Address> {
        let (hub, hosts) = (self.membership()?, self.host_summaries()?);
        let members = hosts.iter().flat_map(|host| host.agents.iter().map(move |agent| (host, agent)));
        let members: Vec<_> = members.filter(|(_, agent)| matches!(agent.kind, Kind::Lead | Kind::Teammate)).collect();
        let named = members
            .iter()
            .filter(|(host, agent)| format!("{}@{}", agent.name, host.machine).eq_ignore_ascii_case(given));
        if let Some((host, agent)) =
            named.max_by_key(|(host, _)| (hub.is_live(&host.session), Some(&*host.session) == home))
        {
            return Ok(Address {
                machine: host.machine.clone(),
                session: host.session.clone(),
                agent: agent.name.clone(),
            });
        }
        let live = members.iter().filter(|(host, _)| hub.is_live(&host.session));
        let known: Vec<_> = live.take(50).map(|(host, agent)| format!("{}@{}", agent.name, host.machine)).collect();
        refuse!(
            "no agent is named `{given}`. On the hub are: {}",
            if known.is_empty() { "none".into() } else { known.join(", ") }
        )
    }

    /// Whether a live host other than the session's has yet to take a letter or an answer.
    pub fn has_news_under_way(&self, hub: &Membership, session: &str) -> Result<bool> {
        let letters = self.contents::<Letter>(RecordKind::Letter)?.into_iter().map(|(_, letter)| letter.to.session);
        let answers = self.questions()?.into_iter().filter(|question| question.answer.is_some());
        Ok(letters.chain(answers.map(|question| question.session)).any(|to| to != session && hub.is_live(&to)))
    }
}

/// A letter is written once, and never over its own deletion.
pub(super) fn outgoing_letter(record: &Record, draft: Option<&str>) -> Option<Write> {
    match draft? {
        DELETED => record.body.is_some().then(|| record.replaced(None, None)),
        draft => (record.version == 0).then(|| record.replaced(Some(draft.into()), None)),
    }
}

impl Tx<'_> {
    /// The person's words, or with `from` a program's mail, for an agent on any machine. Returns that agent's session.
    pub fn send_elsewhere(&self, to: &str, from: Option<&str>, content: &str) -> Result<String> {
        crate::mail::check_content(content)?;
        let to = self.address(to, None)?;
        let (session, from) =
            (to.session.clone(), from.map_or(Sender::Person, |name| Sender::Program { name: name.into() }));
        self.post_letter(&Letter { to, from, content: content.into() }).map(|()| session)
    }

    fn post_letter(&self, letter: &Letter) -> Result<()> {
        self.draft(RecordKind::Letter, &format!("{:032x}", fastrand::u128(..)), letter)
    }

    /// The stand-in that takes the session's mail for `name@machine`.
    pub(crate) fn stand_in_named(&self, session: &str, given: &str) -> Result<Agent> {
        let known = self.find_agent(session, given)?;
        let home = known.as_ref().map(|agent| self.fact::<Address>(agent.id, HOME)).transpose()?.flatten();
        match (self.address(given, home.as_ref().map(|home| &*home.session)), known) {
            // Such as a firing that has written, and that no summary lists as a member.
            (Err(Error::Refused(_)), Some(known)) => Ok(known),
            (address, _) => self.stand_in(session, &address?),
        }
    }

    fn stand_in(&self, session: &str, address: &Address) -> Result<Agent> {
        let name = format!("{}@{}", address.agent, address.machine);
        let agent = match self.find_agent(session, &name)? {
            Some(agent) => agent,
            None => self.create_agent(session, &NewAgent::new(&name, Kind::StandIn, Profile::default()))?,
        };
        self.run("UPDATE agents SET state = 'shutdown' WHERE id = ?", [agent.id])?;
        self.set_fact(agent.id, HOME, address).map(|()| agent)
    }

    /// Sends on what has been posted to a stand-in as the item `id`.
    pub(crate) fn forward(&self, stand_in: &Agent, id: i64, news: &News) -> Result<()> {
        self.run("UPDATE inbox SET delivered = 1 WHERE id = ?", [id])?;
        let (News::Message { from, content, expects_reply, reply_to }, Some(to)) =
            (news, self.fact(stand_in.id, HOME)?)
        else {
            return Ok(());
        };
        let reply_to = reply_to
            .as_deref()
            .map(|id| Ok::<_, Error>(self.fact(stand_in.id, id)?.unwrap_or(id.to_owned())))
            .transpose()?;
        let machine = self.hub()?.map(|hub| hub.machine.name).unwrap_or_default();
        let address = Address { machine, session: stand_in.session.clone(), agent: from.clone() };
        let from = Sender::Agent { address, id: message_id(id), expects_reply: *expects_reply, reply_to };
        self.post_letter(&Letter { to, from, content: content.clone() })
    }

    /// It is delivered in the transaction that moves this machine past its version, and so once.
    pub(super) fn receive_letter(&self, hub: &Membership, record: &Record) -> Result<Option<String>> {
        let Some(letter) = record.content::<Letter>()?.filter(|letter| letter.to.machine == hub.machine.name) else {
            return Ok(None);
        };
        self.draft(RecordKind::Letter, &record.key, &())?;
        let Err(error) = self.deliver_letter(&letter) else { return Ok(None) };
        let Error::Refused(why) = error else { return Err(error) };
        let words = format!("A message to {} was not delivered: {why}", hub.qualify(&letter.to.agent));
        if let Sender::Agent { address, .. } = letter.from {
            self.post_letter(&Letter {
                to: address,
                from: Sender::Program { name: "keepon".into() },
                content: words.clone(),
            })?;
        }
        Ok(Some(format!("{words}\n{}", letter.content)))
    }

    fn deliver_letter(&self, Letter { to, from, content }: &Letter) -> Result<()> {
        self.session(&to.session)?;
        let to = self.agent_named(&to.session, &to.agent)?;
        let (address, theirs, expects_reply, reply_to) = match from {
            Sender::Person => return self.post(to.id, &News::prompt(content)).map(drop),
            Sender::Program { name } => return self.send_from_outside(name, &to, content).map(drop),
            Sender::Agent { address, id, expects_reply, reply_to } => {
                (address, id, *expects_reply, reply_to.as_deref())
            }
        };
        let from = self.stand_in(&to.session, address)?;
        let id = self.send(&from, &to, Mail { content, deadline: expects_reply.then_some(self.now), reply_to })?;
        // The asker's own machine keeps the time.
        self.run("UPDATE requests SET deadline = NULL WHERE id = ?", [id])?;
        self.set_fact(from.id, &message_id(id), theirs)
    }
}
