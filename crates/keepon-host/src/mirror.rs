//! The read-only files under `.team/`. All of them can be made again from the store.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{self, BufWriter, Read, Write};
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};

use keepon_store::{Agent, AgentId, Db, Letter, News, Standing, message_id};
use serde::Serialize;
use serde_json::{Value, json};

const LOOKED_AT_IN_TURN: usize = 32;

pub(crate) struct Mirror {
    root: PathBuf,
    session: String,
    board_version: Option<i64>,
    last_letter: i64,
    identities: HashMap<AgentId, String>,
    standings: HashMap<AgentId, Standing>,
    looked_at: usize,
}

impl Mirror {
    pub fn new(project: &Path, session: &str) -> Self {
        Self {
            root: project.into(),
            session: session.into(),
            board_version: None,
            last_letter: 0,
            identities: HashMap::new(),
            standings: HashMap::new(),
            looked_at: 0,
        }
    }

    pub fn update(&mut self, db: &Db) -> Result<(), Box<dyn std::error::Error>> {
        if !db.has_tasks()? && !db.has_teammates(&self.session)? {
            return Ok(());
        }
        if !self.root.join(".team/.gitignore").exists() {
            *self = Self::new(&self.root, &self.session);
            replace(&self.folder(".team")?.join(".gitignore"), |file| file.write_all(b"*\n!config.json\n"))?;
        }
        let (version, board) = (db.board_version()?, self.folder(".team/shared")?.join("taskboard.json"));
        if self.board_version != Some(version) || !board.exists() {
            #[derive(Serialize)]
            struct Board {
                tasks: Vec<keepon_store::Task>,
            }
            let tasks = db.tasks()?;
            replace(&board, |file| Ok(serde_json::to_writer_pretty(file, &Board { tasks })?))?;
            self.board_version = Some(version);
        }
        let letters = db.letters(&self.session, self.last_letter)?;
        let mut lines: HashMap<AgentId, String> = HashMap::new();
        letters.iter().for_each(|letter| *lines.entry(letter.agent).or_default() += &line(letter));
        let standings = db.standings(&self.session)?;
        // An edited profile or a deleted file changes no standing, so a few of the others are looked at in turn.
        let first = self.looked_at % standings.len().max(1);
        for (place, (id, standing)) in standings.iter().enumerate() {
            let has_its_turn = (place + standings.len() - first) % standings.len() < LOOKED_AT_IN_TURN;
            if has_its_turn || lines.contains_key(id) || self.standings.get(id) != Some(standing) {
                self.update_agent(db, &db.agent(*id)?, lines.get(id).map_or("", String::as_str))?;
            }
        }
        self.looked_at = first + LOOKED_AT_IN_TURN;
        self.standings = standings.into_iter().collect();
        self.last_letter = letters.last().map_or(self.last_letter, |letter| letter.id);
        Ok(())
    }

    fn update_agent(&mut self, db: &Db, agent: &Agent, lines: &str) -> Result<(), Box<dyn std::error::Error>> {
        let identity = json!({
            "name": agent.name, "role": agent.profile.role, "capabilities": agent.profile.capabilities, "model": agent.profile.model,
            "session": agent.session, "state": agent.state, "task": db.held_task(agent.id)?.map(|task| task.id),
        });
        let identity = format!("{identity:#}\n");
        let known = self.identities.get(&agent.id);
        let folder = format!(".team/agents/{}", agent.name);
        let is_there = |file| self.root.join(&folder).join(file).exists();
        if known == Some(&identity) && lines.is_empty() && is_there("identity.json") && is_there("inbox.jsonl") {
            return Ok(());
        }
        let folder = self.folder(&folder)?;
        let inbox = folder.join("inbox.jsonl");
        match known {
            None => catch_up(&inbox, lines)?,
            Some(_) if inbox.exists() => open_inbox(&inbox)?.write_all(lines.as_bytes())?,
            Some(_) => catch_up(
                &inbox,
                &db.letters(&self.session, 0)?
                    .iter()
                    .filter(|letter| letter.agent == agent.id)
                    .map(line)
                    .collect::<String>(),
            )?,
        }
        replace(&folder.join("identity.json"), |file| file.write_all(identity.as_bytes()))?;
        self.identities.insert(agent.id, identity);
        Ok(())
    }

    /// A cloned project could make any of these a link to a place that keepon must not write to.
    fn folder(&self, relative: &str) -> io::Result<PathBuf> {
        let mut path = self.root.clone();
        for part in relative.split('/') {
            path.push(part);
            match path.symlink_metadata() {
                Ok(found) if found.is_dir() => {}
                Ok(_) => return Err(io::Error::other(format!("{} is not a plain folder", path.display()))),
                Err(_) => fs::create_dir_all(&path)?,
            }
        }
        Ok(path)
    }
}

fn line(letter: &Letter) -> String {
    let from = match &letter.news {
        News::Prompt { .. } => "user",
        News::Message { from, .. } | News::PlanRequest { from, .. } | News::ShutdownAck { from, .. } => from,
        _ => "keepon",
    };
    let mut payload = json!(letter.news);
    if let Value::Object(fields) = &mut payload {
        fields.retain(|key, _| !["type", "from", "images"].contains(&key.as_str()));
    }
    let timestamp = jiff::Timestamp::from_millisecond(letter.time).unwrap_or_default();
    format!(
        "{}\n",
        json!({"id": message_id(letter.id), "from": from, "timestamp": timestamp, "type": letter.news.kind(), "payload": payload})
    )
}

fn open_inbox(path: &Path) -> io::Result<File> {
    File::options()
        .read(true)
        .append(true)
        .create(true)
        .custom_flags(rustix::fs::OFlags::NOFOLLOW.bits() as i32)
        .open(path)
}

/// Makes the file hold `all`, by appending where it can, so that `tail -f` repeats nothing.
fn catch_up(path: &Path, all: &str) -> io::Result<()> {
    let (mut file, mut present) = (open_inbox(path)?, Vec::new());
    file.read_to_end(&mut present)?;
    match all.as_bytes().strip_prefix(present.as_slice()) {
        Some(rest) => file.write_all(rest),
        None => file.set_len(0).and_then(|()| file.write_all(all.as_bytes())),
    }
}

/// A reader sees the old file or the new one, whole.
fn replace(path: &Path, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> io::Result<()> {
    let folder = path.parent().unwrap_or(path);
    let mut file =
        BufWriter::new(tempfile::Builder::new().permissions(fs::Permissions::from_mode(0o666)).tempfile_in(folder)?);
    write(&mut file)?;
    file.into_inner()?.persist(path)?;
    Ok(())
}
