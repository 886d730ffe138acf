//! `keepon sessions`, `log` and `transcript`: what has happened.

use keepon_host::Place;
use keepon_model::Block;
use keepon_store::{Agent, Entry, Event, Listener, Logged, Session};
use keepon_text::{brief, dollars};
use serde_json::{Value, json};

use crate::cli::{Format, Look};
use crate::failure::Failure;
use crate::{out, progress};

const PAGE: u32 = 500;

/// `running`, how the last host ended, or `killed` if it never said.
pub fn state(session: &Session, host: Option<i32>) -> &'static str {
    match (host, &session.ending) {
        (Some(_), _) => "running",
        (None, Some(ending)) => ending.exit.as_str(),
        (None, None) => "killed",
    }
}

pub fn sessions(place: &Place, format: Format) -> Result<(), Failure> {
    let store = place.store()?;
    let with_host = |session: Session| Ok((store.host_of(&session.id)?, session));
    let all = store.sessions()?.into_iter().map(with_host).collect::<Result<Vec<_>, Failure>>()?;
    if format.json {
        let one = |(pid, session): &(Option<i32>, Session)| {
            json!({
                "id": session.id, "kind": session.kind, "state": state(session, *pid), "pid": pid,
                "title": session.title, "folder": session.folder.to_string_lossy(),
                "created": out::timestamp(session.created), "updated": out::timestamp(session.updated),
                "cost_usd": session.cost, "usage": session.usage,
            })
        };
        return out::json(&all.iter().map(one).collect::<Vec<_>>());
    }
    if all.is_empty() {
        return out::say("No session yet. Start one with `keepon run PROMPT`.");
    }
    let rows = all.into_iter().map(|(pid, session)| {
        let (state, updated) = (state(&session, pid).into(), out::local_time(session.updated));
        [session.id, session.kind.to_string(), state, updated, dollars(session.cost), session.title]
    });
    out::table(["ID", "KIND", "STATE", "UPDATED", "COST", "TITLE"], rows)
}

pub fn log(place: &Place, look: &Look, follow: bool) -> Result<(), Failure> {
    let store = place.store()?;
    let session = place.session(&store, look.which.session.as_deref())?.id;
    // Listening starts before reading, so that no event falls between the two.
    let bell = follow.then(|| store.listen(Listener::View)).transpose()?;
    let mut after = 0;
    loop {
        let page = store.events(&session, after, PAGE)?;
        out::lines(page.iter().filter_map(if look.json { progress::json } else { dated }))?;
        match (page.last(), &bell) {
            (Some(last), _) => after = last.id,
            (None, Some(bell)) => bell.wait()?,
            (None, None) => return Ok(()),
        }
    }
}

fn dated(logged: &Logged) -> Option<String> {
    let line = match &logged.event {
        Event::Result { status, reason, cost_usd, .. } => {
            format!("the host ended: {status}, {}. {}", dollars(*cost_usd), brief(reason, 2000))
        }
        _ => progress::line(logged)?,
    };
    Some(format!("{} {}", out::local_time(logged.time), line.trim_end()))
}

pub fn transcript(place: &Place, look: &Look, name: &str) -> Result<(), Failure> {
    let store = place.store()?;
    let session = place.session(&store, look.which.session.as_deref())?;
    let entries = store.transcript(store.agent_named(&session.id, name)?.id)?;
    if look.json {
        return out::json(&entries.iter().map(entry_json).collect::<Vec<_>>());
    }
    out::lines(entries.iter().map(entry_text))
}

pub fn task_transcript(place: &Place, id: &str, as_json: bool) -> Result<(), Failure> {
    let store = place.store()?;
    let (task, parts) = (store.task(id)?, store.transcripts_of(id)?);
    if as_json {
        let tagged = |agent: &Agent, entry| {
            let mut value = entry_json(entry);
            (value["agent"], value["session"]) = (json!(agent.name), json!(agent.session));
            value
        };
        let all = parts.iter().flat_map(|(agent, entries)| entries.iter().map(|entry| tagged(agent, entry)));
        return out::json(&all.collect::<Vec<_>>());
    }
    if parts.is_empty() {
        let whole = task
            .owner
            .zip(task.session)
            .map(|(owner, session)| format!(" Try `keepon transcript {owner} --session {session}`."));
        return out::say(format!("No agent's work on task {id} is recorded.{}", whole.unwrap_or_default()));
    }
    out::lines(parts.iter().flat_map(|(agent, entries)| {
        [format!("=== {} (session {})\n", agent.name, agent.session)].into_iter().chain(entries.iter().map(entry_text))
    }))
}

fn entry_json(Entry { time, kind, message, .. }: &Entry) -> Value {
    json!({"time": out::timestamp(*time), "kind": kind, "role": message.role, "blocks": message.blocks})
}

fn entry_text(entry: &Entry) -> String {
    let blocks: Vec<_> = entry.message.blocks.iter().filter_map(block_text).collect();
    format!("--- {} {}\n{}\n", entry.kind, out::local_time(entry.time), blocks.join("\n").trim_end())
}

fn block_text(block: &Block) -> Option<String> {
    Some(match block {
        Block::Text { text, .. } => text.clone(),
        Block::Image(image) => format!("[{}]", image.media_type),
        Block::Call(call) => format!("> {} {}", call.name, call.input),
        Block::Result(result) => {
            let images: String = result.images.iter().map(|image| format!("\n[{}]", image.media_type)).collect();
            format!("{}{}{images}", if result.is_error { "[error] " } else { "" }, result.text)
        }
        Block::Thinking { text, .. } if text.trim().is_empty() => return None,
        Block::Thinking { text, .. } => format!("[thinking] {text}"),
    })
}
