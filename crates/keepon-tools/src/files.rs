//! `read_file`, `write_file` and `edit_file`.

use std::path::Path;
use std::rc::Rc;

use keepon_agent::{Answer, Invocation, Tool, ToolError, spec};
use keepon_commands::{Commands, Workplace, off_thread};
use keepon_files::{Cause, Change, Content, Seen, relative};
use keepon_guard::{Disk, RealDisk};
use keepon_model::{Image, ToolSpec};
use keepon_store::{Agent, News, Output, Tx, refuse};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The fact that holds what the agent last saw of this file.
fn seen_key(path: &Path) -> String {
    format!("seen {}", RealDisk.resolve(path).display())
}

fn refusal(place: &Workplace) -> impl Fn(keepon_files::Error) -> ToolError {
    |error| ToolError::refused(error.relative_to(&place.cwd))
}

pub struct ReadFile(pub Rc<Commands>);

#[derive(Deserialize, JsonSchema)]
struct ReadArgs {
    path: String,
    /// First line, from 1
    offset: Option<usize>,
    /// Number of lines
    limit: Option<usize>,
}

#[async_trait::async_trait(?Send)]
impl Tool for ReadFile {
    fn spec(&self) -> ToolSpec {
        spec::<ReadArgs>("read_file", "Read a text file, with line numbers, or look at an image.")
    }

    fn reads_only(&self) -> bool {
        true
    }

    async fn run(&self, call: Invocation<'_>) -> Result<Answer, ToolError> {
        let ReadArgs { path, offset, limit } = call.args()?;
        let place = self.0.workplace(call.agent)?;
        let (path, target) = (place.resolve(&path), place.resolve(&path));
        let read = off_thread(move || keepon_files::read(&target, offset, limit)).await.map_err(refusal(&place))?;
        let output = match read.content {
            Content::Text(text) => Output::text(text),
            Content::Image { media_type, base64 } => Output {
                images: vec![Image { media_type, data: base64 }],
                ..Output::text(format!("The image {}", relative(&path, &place.cwd).display()))
            },
        };
        call.transact(|tx| {
            let key = seen_key(&path);
            tx.set_fact(call.agent.id, &key, &read.seen.and(tx.fact(call.agent.id, &key)?))?;
            post_nested_instructions(tx, call.agent, &place, &path)?;
            Ok(tx.answer(call.pending.id, &output)?)
        })
    }
}

/// A subfolder's `AGENTS.md` reaches an agent when it first reads or writes there, and again after a compaction.
fn post_nested_instructions(tx: &Tx, agent: &Agent, place: &Workplace, file: &Path) -> keepon_store::Result<()> {
    let (instructions, warnings) = keepon_skills::nested_instructions(&place.workspace, &place.cwd, file);
    let notices = instructions
        .iter()
        .map(|found| (format!("Instructions from {}:\n\n{}", found.path.display(), found.text), true));
    for (text, for_model) in notices.chain(warnings.into_iter().map(|warning| (warning, false))) {
        let key = format!("told {}", text.lines().next().unwrap_or_default());
        if tx.fact(agent.id, &key)? != Some(agent.window_start) {
            tx.set_fact(agent.id, &key, &agent.window_start)?;
            if for_model { tx.post_quietly(agent.id, &News::notice(text)) } else { tx.note(agent, text) }?;
        }
    }
    Ok(())
}

pub struct WriteFile(pub Rc<Commands>);

#[derive(Deserialize, JsonSchema)]
struct WriteArgs {
    path: String,
    content: String,
}

#[async_trait::async_trait(?Send)]
impl Tool for WriteFile {
    fn spec(&self) -> ToolSpec {
        spec::<WriteArgs>("write_file", "Create a file, or replace all of one that you have read.")
    }

    async fn run(&self, call: Invocation<'_>) -> Result<Answer, ToolError> {
        let WriteArgs { path, content } = call.args()?;
        let place = self.0.workplace(call.agent)?;
        let project = self.0.folders.project.clone();
        change(call, &place, &path, move |path, seen| match keepon_files::plan_write(path, &content, seen) {
            Err(refusal) if matches!(refusal.cause, Cause::Unseen) => {
                // Taken first, so that a change while git answers is noticed.
                let fingerprint = keepon_files::fingerprint(path).ok().flatten();
                let known = fingerprint.filter(|_| project.has_committed(path)).ok_or(refusal)?;
                let change = keepon_files::plan_write(path, &content, Some(&Seen::Whole(known)))?;
                Ok(change.with_remark("You had not read it; `git diff` shows what it held."))
            }
            planned => planned,
        })
        .await
    }
}

pub struct EditFile(pub Rc<Commands>);

#[derive(Deserialize, JsonSchema)]
struct EditArgs {
    path: String,
    old_text: String,
    new_text: String,
    #[serde(default)]
    replace_all: bool,
}

#[async_trait::async_trait(?Send)]
impl Tool for EditFile {
    fn spec(&self) -> ToolSpec {
        let description = "Replace text in a file. old_text must match exactly, without line numbers, and only once \
                           unless replace_all is set.";
        spec::<EditArgs>("edit_file", description)
    }

    async fn run(&self, call: Invocation<'_>) -> Result<Answer, ToolError> {
        let EditArgs { path, old_text, new_text, replace_all } = call.args()?;
        let place = self.0.workplace(call.agent)?;
        change(call, &place, &path, move |path, seen| {
            keepon_files::plan_edit(path, &old_text, &new_text, replace_all, seen)
        })
        .await
    }
}

/// Stored before a write. If the file has this fingerprint after a kill, the write was made.
#[derive(Serialize, Deserialize)]
struct Intent {
    #[serde(rename = "fingerprint")]
    seen: Seen,
    summary: String,
    diff: String,
}

async fn change(
    call: Invocation<'_>,
    place: &Workplace,
    path: &str,
    plan: impl FnOnce(&Path, Option<&Seen>) -> Result<Change, keepon_files::Error> + Send + 'static,
) -> Result<Answer, ToolError> {
    let path = place.resolve(path);
    let key = seen_key(&path);
    let is_made = |intent: &Intent| {
        keepon_files::fingerprint(&path).is_ok_and(|now| now.as_deref() == Some(intent.seen.fingerprint()))
    };
    let intent = match call.pending.noted("intent")?.filter(is_made) {
        Some(intent) => intent,
        None => {
            let seen: Option<Seen> = call.store.fact(call.agent.id, &key)?;
            let target = path.clone();
            let change = off_thread(move || plan(&target, seen.as_ref())).await.map_err(refusal(place))?;
            let intent =
                Intent { seen: change.seen.clone(), summary: change.summary(&place.cwd), diff: change.diff.clone() };
            call.store.write(|tx| {
                spare_keys(tx, &intent.diff)?;
                tx.note_call(call.pending.id, "intent", &intent)
            })?;
            off_thread(move || change.apply()).await.map_err(refusal(place))?;
            intent
        }
    };
    call.transact(|tx| {
        tx.set_fact(call.agent.id, &key, &intent.seen)?;
        post_nested_instructions(tx, call.agent, place, &path)?;
        Ok(tx.answer(call.pending.id, &Output { diff: Some(intent.diff), ..Output::text(intent.summary) })?)
    })
}

/// A model sees a stand-in for each key, so a file that it reads and writes back whole would lose the real one.
fn spare_keys(tx: &Tx, diff: &str) -> keepon_store::Result<()> {
    for line in diff.lines().filter_map(|line| line.strip_prefix('-')) {
        let shown = tx.scrub(line.into());
        if shown != line && diff.contains(&format!("\n+{shown}")) {
            refuse!("Nothing was written: this would replace a key with its stand-in. Use edit_file on other lines.");
        }
    }
    Ok(())
}
